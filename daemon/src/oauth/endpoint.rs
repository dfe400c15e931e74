//! Posting a form to a provider as a client: authentication, DPoP and its nonce.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use gatepost_proto::{Result, Secret};
use http::{Method, header};
use parking_lot::Mutex;
use url::{Url, form_urlencoded};

use super::{ClientKey, Dpop, Failure, Reach, document::ProviderDocument};
use crate::domain::{ClientAuth, Source};

const ASSERTION_TYPE: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// Every other form value is treated as a secret that a refusal must not echo.
const PUBLIC_PARAMS: [&str; 6] =
    ["audience", "client_id", "grant_type", "resource", "scope", "token_type_hint"];

pub type Form = Vec<(String, String)>;

pub fn form<const N: usize>(pairs: [(&str, &str); N]) -> Form {
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}

/// A provider's endpoints as one client sees them.
pub struct TokenEndpoint {
    pub reach: Reach,
    pub source: Source,
    /// The owner's `authorize_params`, for the grants that have no authorization request.
    extra: Form,
    /// The configured secret or key. A registered client's secret is in `source`.
    secret: Option<Secret>,
    key: Option<ClientKey>,
    /// The way of sending the secret that worked last, where the provider does not say which it takes.
    accepted: Mutex<Option<ClientAuth>>,
}

impl TokenEndpoint {
    pub fn new(
        reach: Reach,
        source: Source,
        extra: Form,
        secret: Option<Secret>,
        key: Option<ClientKey>,
    ) -> Self {
        Self { reach, source, extra, secret, key, accepted: Mutex::default() }
    }

    /// The source to keep with a token, so that a refresh need not try both ways.
    pub(super) fn as_accepted(&self) -> Source {
        let mut source = self.source.clone();
        source.client.auth = self.accepted.lock().unwrap_or(source.client.auth);
        source
    }

    /// The owner's parameters never take the place of the protocol's own.
    pub(super) fn with_extra(&self, mut form: Form) -> Form {
        let is_free =
            |name: &str| !name.starts_with("client_") && form.iter().all(|(own, _)| own != name);
        let extra = self.extra.iter().filter(|(name, value)| is_free(name) && !value.is_empty());
        form.extend(Vec::from_iter(extra.cloned()));
        form
    }

    /// Posts to the token endpoint, once more if it asks for a DPoP nonce.
    pub(super) async fn post_grant(&self, mut form: Form) -> Result<ProviderDocument, Failure> {
        if !self.source.grant.needs_person() {
            form = self.with_extra(form);
        }
        form.extend(self.source.resource.clone().map(|resource| ("resource".to_owned(), resource)));
        let url = &self.source.token_endpoint;
        let mut dpop = self.source.dpop_key.as_ref().map(Dpop::new).transpose()?;
        match self.post(url, form.clone(), dpop.as_mut()).await {
            Err(failure) if failure.says(Dpop::NONCE_ERROR) => {
                self.post(url, form, dpop.as_mut()).await
            }
            result => result,
        }
    }

    pub(super) async fn post(
        &self,
        url: &Url,
        form: Form,
        mut dpop: Option<&mut Dpop>,
    ) -> Result<ProviderDocument, Failure> {
        let auth = self.accepted.lock().unwrap_or(self.source.client.auth);
        if auth != ClientAuth::ClientSecretEither {
            return self.post_as(auth, url, form, dpop).await;
        }
        let mut post_as = async |auth: ClientAuth| {
            let reply = self.post_as(auth, url, form.clone(), dpop.as_deref_mut()).await;
            reply.inspect(|_| *self.accepted.lock() = Some(auth))
        };
        match post_as(ClientAuth::ClientSecretBasic).await {
            Err(first) if first.may_lack_secret() => {
                let second = post_as(ClientAuth::ClientSecretPost).await;
                // The refusal that got past the client's identity is the one that says more.
                second.map_err(|second| if second.rejects_client() { first } else { second })
            }
            result => result,
        }
    }

    async fn post_as(
        &self,
        auth: ClientAuth,
        url: &Url,
        mut form: Form,
        dpop: Option<&mut Dpop>,
    ) -> Result<ProviderDocument, Failure> {
        let mut request = self.reach.request(Method::POST, url).await?;
        let client = &self.source.client;
        let secret = client.secret.as_ref().or(self.secret.as_ref()).map(Secret::expose);
        let encode =
            |part: &str| form_urlencoded::byte_serialize(part.as_bytes()).collect::<String>();
        let mut sent: Vec<String> = Vec::new();
        form.retain(|(name, _)| name != "client_id");
        match (client.id.as_deref(), auth, secret, &self.key) {
            (None, ..) => {}
            (Some(id), ClientAuth::ClientSecretBasic, Some(secret), _) => {
                request = request.basic_auth(encode(id), Some(encode(secret)));
                sent.push(BASE64_STANDARD_NO_PAD.encode([id, secret].map(encode).join(":")));
            }
            (Some(id), ClientAuth::ClientSecretPost, Some(secret), _) => {
                form.extend(self::form([("client_id", id), ("client_secret", secret)]));
            }
            (Some(id), ClientAuth::PrivateKeyJwt, _, Some(key)) => form.extend(self::form([
                ("client_id", id),
                ("client_assertion_type", ASSERTION_TYPE),
                ("client_assertion", &key.assertion(id, &self.source.issuer)?),
            ])),
            (Some(id), ..) => form.extend(self::form([("client_id", id)])),
        }
        if let Some(dpop) = &dpop {
            request = request.header(Dpop::HEADER, dpop.proof(&Method::POST, url, None)?);
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(&form).finish();
        let response = request
            .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(header::ACCEPT, "application/json")
            .body(body)
            .send()
            .await?;
        if let Some(dpop) = dpop {
            dpop.nonce = Dpop::nonce_in(response.headers());
        }
        let private = form.iter().filter(|(name, _)| !PUBLIC_PARAMS.contains(&name.as_str()));
        let private = private.map(|(_, value)| value.as_str()).chain(secret);
        sent.extend(private.flat_map(|value| [encode(value), value.to_owned()]));
        ProviderDocument::read(response, &sent.iter().map(String::as_str).collect::<Vec<_>>()).await
    }
}
