//! Client authentication by a signed assertion (RFC 7523, `private_key_jwt`).

use gatepost_proto::{Error, OAuthSettings, Result, Secret};
use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use uuid::Uuid;

const ASSERTION_LIFETIME_SECONDS: i64 = 120;

pub struct ClientKey {
    key: EncodingKey,
    header: Header,
}

impl ClientKey {
    pub fn new(pem: &Secret, oauth: &OAuthSettings) -> Result<Self> {
        let pem = pem.expose().as_bytes();
        let (key, usual) = EncodingKey::from_ec_pem(pem)
            .map(|key| (key, Algorithm::ES256))
            .or_else(|_| EncodingKey::from_rsa_pem(pem).map(|key| (key, Algorithm::RS256)))
            .or_else(|_| EncodingKey::from_ed_pem(pem).map(|key| (key, Algorithm::EdDSA)))
            .map_err(|_| {
                unusable("it is not an EC, RSA or Ed25519 key in unencrypted PKCS #8 PEM")
            })?;
        let algorithm = oauth.signing_algorithm.as_deref().map_or(Ok(usual), str::parse);
        let mut header = Header::new(
            algorithm.map_err(|_| unusable("signing_algorithm is not a JWS algorithm"))?,
        );
        header.kid = oauth.key_id.clone();
        Ok(Self { key, header })
    }

    /// The audience is the issuer alone: an endpoint named by metadata could be another provider's.
    pub(super) fn assertion(&self, client_id: &str, issuer: &str) -> Result<String> {
        let now = Timestamp::now().as_second();
        let claims = json!({
            "iss": client_id,
            "sub": client_id,
            "aud": issuer,
            "iat": now,
            "exp": now + ASSERTION_LIFETIME_SECONDS,
            "jti": Uuid::new_v4().to_string(),
        });
        jsonwebtoken::encode(&self.header, &claims, &self.key)
            .map_err(|_| unusable(&format!("it cannot sign with {:?}", self.header.alg)))
    }
}

fn unusable(cause: &str) -> Error {
    let hint = "convert it with openssl pkcs8 -topk8 -nocrypt, and set oauth.signing_algorithm (--signing-algorithm) to suit it";
    error!(InvalidConfig, "the client's private key cannot be used: {cause}", hint)
}
