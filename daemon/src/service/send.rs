//! Sending a request with a label's credential, which goes nowhere outside its root.

use std::{collections::HashMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use gatepost_proto::{Error, ErrorCode, Name, Result, Secret, text};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::Response;
use url::Url;

use super::{
    secrets::Secrets,
    slots::{Slot, Slots},
};
use crate::{
    domain::{
        Challenge, Definition, TokenSet,
        call::outcome_unknown,
        scopes::{MAX_STEP_UPS, Wishes},
        slot::{Rejection, sign_in_required},
    },
    mcp::upstream::HttpSender,
    oauth::{self, Dpop, Net, NetPath},
};

const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Outbound {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
}

pub struct Sender {
    net: Arc<Net>,
    slots: Arc<Slots>,
    secrets: Secrets,
    /// The latest DPoP nonce of each label's service.
    nonces: Mutex<HashMap<Name, String>>,
}

impl Sender {
    pub fn new(net: Arc<Net>, slots: Arc<Slots>, secrets: Secrets) -> Self {
        Self { net, slots, secrets, nonces: Mutex::default() }
    }

    /// A request that was refused for its token has not run, so it is sent once more with a new one.
    pub async fn send(&self, definition: &Arc<Definition>, request: &Outbound) -> Result<Response> {
        let label = &definition.label;
        let slot = self.slots.of(definition).ok();
        let mut tokens = match &slot {
            // Parts of a service may be open to all.
            Some(slot) => slot
                .token(definition, None)
                .await
                .map(Some)
                .or_else(|error| error.needs_sign_in().then_some(None).ok_or(error))?,
            None => None,
        };
        let mut renewed = false;
        loop {
            let response = self.follow(definition, request.clone(), tokens.as_deref()).await?;
            let challenge = Net::challenge(response.headers());
            let lacks_scope =
                challenge.as_ref().is_some_and(|challenge| challenge.says("insufficient_scope"));
            // Some services turn a stranger away, or send it to their login page, with no challenge.
            let is_turned_away = matches!(response.status().as_u16(), 302 | 303 | 403);
            if is_turned_away
                && tokens.is_none()
                && !definition.settings.oauth.is_empty()
                && slot.is_some()
            {
                return Err(sign_in_required(label));
            }
            if response.status() != StatusCode::UNAUTHORIZED
                && !(lacks_scope && response.status() == StatusCode::FORBIDDEN)
            {
                return Ok(response);
            }
            let has_own_key = definition.has_key_header()
                && !challenge.as_ref().is_some_and(Challenge::names_provider);
            let Some(slot) = slot.as_ref().filter(|_| tokens.is_some() || !has_own_key) else {
                return Err(credential_rejected(label));
            };
            let challenge = challenge.unwrap_or_default();
            slot.note(challenge.clone());
            let Some(used) = tokens else { return Err(sign_in_required(label)) };
            if lacks_scope {
                check_step_up(definition, slot, &used, &challenge)?;
            }
            match (definition.unattended_grant(), renewed, lacks_scope) {
                (None, _, true) => return Err(needs_more_access(label)),
                (None, true, _) => return Err(refused_fresh_token(label)),
                (Some(_), true, _) => return Err(credential_rejected(label)),
                (_, false, _) => renewed = true,
            }
            let definite = challenge.says("invalid_token") || !definition.is_api();
            tokens = Some(
                slot.token(definition, Some(Rejection { token: used.access.clone(), definite }))
                    .await?,
            );
        }
    }

    /// The value of the `Authorization` header that the settings fix, if they do.
    pub async fn static_authorization(&self, definition: &Definition) -> Result<Option<Secret>> {
        let settings = &definition.settings;
        let basic = |pair: &str| Secret::new(format!("Basic {}", BASE64_STANDARD.encode(pair)));
        let decode = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
        let by_header =
            settings.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("authorization"));
        Ok(if let Some(token) = &settings.bearer {
            Some(Secret::new(format!("Bearer {}", self.secrets.fill(token).await?.expose())))
        } else if let Some(pair) = &settings.basic {
            Some(basic(self.secrets.fill(pair).await?.expose()))
        } else if let Some((_, value)) = by_header {
            Some(self.secrets.fill(value).await?)
        } else {
            let url =
                definition.root().map(|root| root.url()).filter(|url| !url.username().is_empty());
            url.map(|url| {
                basic(&format!(
                    "{}:{}",
                    decode(url.username()),
                    decode(url.password().unwrap_or_default())
                ))
            })
        })
    }

    /// Follows redirects inside the root. An approved write to an API goes only where it was shown.
    async fn follow(
        &self,
        definition: &Definition,
        mut request: Outbound,
        tokens: Option<&TokenSet>,
    ) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let mut response = self.transmit(definition, &request, tokens).await?;
            let wants_nonce = Net::challenge(response.headers())
                .is_some_and(|challenge| challenge.says(Dpop::NONCE_ERROR));
            if wants_nonce && response.status() == StatusCode::UNAUTHORIZED {
                response = self.transmit(definition, &request, tokens).await?;
            }
            let may_follow = match response.status().as_u16() {
                301..=303 => request.method.is_safe(),
                307 | 308 => request.method.is_safe() || !definition.is_api(),
                _ => false,
            };
            match Net::redirect(&response)
                .filter(|url| may_follow && definition.root().is_some_and(|root| root.covers(url)))
            {
                Some(url) => request.url = url,
                None => return Ok(response),
            }
        }
        let message = format!("{} redirected more than {MAX_REDIRECTS} times", definition.label);
        Err(Error::new(ErrorCode::ServerError, message, "check the URL"))
    }

    async fn transmit(
        &self,
        definition: &Definition,
        request: &Outbound,
        tokens: Option<&TokenSet>,
    ) -> Result<Response> {
        let label = &definition.label;
        let Outbound { method, mut url, mut headers, body } = request.clone();
        let _ = (url.set_username(""), url.set_password(None));
        let mut set = |name: &str, value: &str| {
            let (Ok(name), Ok(mut value)) =
                (name.parse::<HeaderName>(), value.parse::<HeaderValue>())
            else {
                let message = format!(
                    "the {name} header of {label} would hold a line break or control character"
                );
                return Err(Error::new(
                    ErrorCode::InvalidConfig,
                    message,
                    "keep the credential on one line",
                ));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
            Ok(())
        };
        for (name, value) in &definition.settings.headers {
            set(name, self.secrets.fill(value).await?.expose())?;
        }
        if let Some(fixed) = self.static_authorization(definition).await? {
            set("authorization", fixed.expose())?;
        } else if let Some(tokens) = tokens {
            set("authorization", &format!("{} {}", tokens.scheme(), tokens.access.expose()))?;
            if let Some(key) = tokens.source.dpop_key.as_ref().filter(|_| tokens.dpop_bound) {
                let mut dpop = Dpop::new(key)?;
                dpop.nonce = self.nonces.lock().get(label).cloned();
                set(Dpop::HEADER, &dpop.proof(&method, &url, Some(&tokens.access))?)?;
            }
        }
        let has_credential =
            headers.contains_key("authorization") || !definition.settings.headers.is_empty();
        if has_credential && !definition.root().is_some_and(|root| root.has_beside(&request.url)) {
            let message = format!("{label} asks for its credential at an address outside its root");
            return Err(Error::new(
                ErrorCode::ServerError,
                message,
                "report it to the server's author",
            ));
        }
        let client = self.net.client(&NetPath::of(&definition.settings), &url)?;
        let is_safe = method.is_safe();
        let response = client.request(method, url).headers(headers).body(body).send().await;
        let response = response.map_err(|error| transport_error(label, error, is_safe))?;
        self.nonces
            .lock()
            .extend(Dpop::nonce_in(response.headers()).map(|nonce| (label.clone(), nonce)));
        Ok(response)
    }
}

/// Refuses a step-up that would only ask for the same again.
pub fn check_step_up(
    definition: &Definition,
    slot: &Slot,
    held: &TokenSet,
    challenge: &Challenge,
) -> Result<()> {
    let (label, configured) = (&definition.label, &definition.settings.oauth.scopes);
    let wishes =
        Wishes { configured, challenged: &challenge.scopes, advertised: &[], held: Some(held) };
    let widens = wishes.widen(held);
    if widens && slot.step_ups() < MAX_STEP_UPS {
        return Ok(());
    }
    let hint = if widens {
        format!("gatepost login {label}")
    } else if challenge
        .scopes
        .iter()
        .any(|scope| !configured.is_empty() && !configured.contains(scope))
    {
        format!(
            "the scopes configured for {label} leave it out; its owner can add it to oauth.scopes"
        )
    } else {
        "it was already asked for, so check that this account may have it".to_owned()
    };
    let message = format!(
        "the token of {label} lacks a scope that this request needs: {}",
        text::excerpt(&challenge.scopes.join(" "), 200)
    );
    Err(Error::new(ErrorCode::InsufficientScope, message, hint))
}

pub fn needs_more_access(label: &Name) -> Error {
    let mut error = sign_in_required(label);
    error.message = format!("{label} needs you to sign in again, to grant more access");
    error
}

fn refused_fresh_token(label: &Name) -> Error {
    let mut error = sign_in_required(label);
    error.message = format!(
        "{label} refused a token that was just refreshed, so it needs you to sign in again"
    );
    error
}

fn credential_rejected(label: &Name) -> Error {
    let hint = format!("check that the credential set for {label} is current and may do this");
    Error::new(
        ErrorCode::CredentialRejected,
        format!("{label} refused its configured credential"),
        hint,
    )
}

fn transport_error(label: &Name, error: reqwest::Error, is_safe: bool) -> Error {
    if !is_safe && !error.is_connect() {
        return outcome_unknown(&format!(
            "the connection to {label} broke: {}",
            oauth::cause_of(error)
        ));
    }
    let message = format!("cannot reach {label}: {}", oauth::cause_of(error));
    Error::new(
        ErrorCode::ServerUnavailable,
        message,
        "check its URL and the network, and that it is running",
    )
    .retryable()
}

/// The sender as one HTTP server's connection sees it.
pub struct ServerSender {
    pub sender: Arc<Sender>,
    pub definition: Arc<Definition>,
    pub root: Url,
}

impl HttpSender for ServerSender {
    fn send(
        &self,
        method: Method,
        url: Option<Url>,
        headers: HeaderMap,
        body: Bytes,
    ) -> BoxFuture<'_, Result<Response>> {
        let request =
            Outbound { method, url: url.unwrap_or_else(|| self.root.clone()), headers, body };
        async move { self.sender.send(&self.definition, &request).await }.boxed()
    }

    fn read(&self, response: Response, limit: usize) -> BoxFuture<'_, Result<Option<Vec<u8>>>> {
        oauth::read_body(response, limit)
            .map(|body| body.map_err(|error| transport_error(&self.definition.label, error, false)))
            .boxed()
    }
}
