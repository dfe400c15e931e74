//! Proofs that bind a token to a key (RFC 9449).

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use gatepost_proto::{Error, Result, Secret};
use http::{HeaderMap, Method};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header, jwk::Jwk};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::Url;
use uuid::Uuid;

use crate::domain::issuer::with_path;

/// One key, and the latest nonce of the one party that it is shown to.
pub struct Dpop {
    key: EncodingKey,
    pub nonce: Option<String>,
}

impl Dpop {
    pub const HEADER: &str = "dpop";
    pub const NONCE_ERROR: &str = "use_dpop_nonce";

    pub fn generate_key() -> Result<Secret> {
        let pair =
            EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).map_err(Error::internal)?;
        Ok(Secret::new(BASE64_URL_SAFE_NO_PAD.encode(pair.to_pkcs8v1().map_err(Error::internal)?)))
    }

    pub fn new(key: &Secret) -> Result<Self> {
        let der = BASE64_URL_SAFE_NO_PAD
            .decode(key.expose())
            .map_err(|_| Error::internal("damaged DPoP key"))?;
        Ok(Self { key: EncodingKey::from_ec_der(&der), nonce: None })
    }

    pub fn nonce_in(headers: &HeaderMap) -> Option<String> {
        Some(headers.get("dpop-nonce")?.to_str().ok()?.to_owned())
    }

    pub fn proof(
        &self,
        method: &Method,
        url: &Url,
        access_token: Option<&Secret>,
    ) -> Result<String> {
        let mut header = Header::new(Algorithm::ES256);
        header.typ = Some("dpop+jwt".to_owned());
        header.jwk =
            Some(Jwk::from_encoding_key(&self.key, Algorithm::ES256).map_err(Error::internal)?);
        let mut claims = json!({
            "jti": Uuid::new_v4().to_string(),
            "htm": method.as_str(),
            "htu": with_path(url, url.path()),
            "iat": Timestamp::now().as_second(),
        });
        if let Some(token) = access_token {
            claims["ath"] = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(token.expose())).into();
        }
        if let Some(nonce) = &self.nonce {
            claims["nonce"] = nonce.as_str().into();
        }
        jsonwebtoken::encode(&header, &claims, &self.key).map_err(Error::internal)
    }
}
