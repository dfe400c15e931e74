//! Sending a request with a label's credential, which goes nowhere outside its root.

mod attempt;
mod jar;
mod server;
mod upload;

use std::{collections::HashMap, sync::Arc};

use attempt::{Attempt, LabelState};
use base64::{Engine, prelude::BASE64_STANDARD};
use futures::future::OptionFuture;
use gatepost_proto::{Error, ErrorCode, Name, Result, Secret, text};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use percent_encoding::percent_decode_str;
use reqwest::Response;
pub use server::ServerSender;
pub use upload::Upload;
use url::Url;

use super::secrets::Secrets;
use super::slots::{Slot, Slots};
use crate::domain::{
    Challenge, Definition, MAX_STEP_UPS, Outbound, Rejection, TokenSet, Wishes, sign_in_required,
};
use crate::mcp::SendCheck;
use crate::net::{self, Net};
use crate::service::state::{Aspect, Health};

pub const MAX_REDIRECTS: usize = 5;

/// What goes with one request beside its bytes.
#[derive(Default)]
pub struct SendOptions {
    /// Asked each time before anything leaves.
    pub check: Option<SendCheck>,
    /// The request is not the label's own, so its cookies, query and masks must not shape the answer.
    pub only_lends_credential: bool,
    /// The server may not know the request and answer it with 401, which then says nothing of the token.
    pub is_probe: bool,
    /// The rest of a body of which the request has only the start.
    pub upload: Option<Upload>,
    /// Where to ask for a CSRF token, in this order.
    pub csrf_urls: Vec<Url>,
    /// What was sent beside the request, and why it was sent again, for the audit log.
    pub notes: Mutex<Vec<&'static str>>,
}

/// Sends every request that carries a label's credential, and keeps each label's cookies.
pub struct Sender {
    pub net: Arc<Net>,
    pub slots: Arc<Slots>,
    pub secrets: Secrets,
    pub health: Arc<Health>,
    pub states: Mutex<HashMap<Name, Arc<LabelState>>>,
}

impl Sender {
    /// Says whether there were any. What a request in flight brings back is forgotten too.
    pub fn forget_cookies(&self, label: &Name) -> bool {
        self.states.lock().remove(label).is_some_and(|state| !state.jar.lock().is_empty())
    }

    /// Bodies are masked as they are read. Headers are masked only on their way to an agent.
    pub fn mask_headers(response: &Response) -> HeaderMap {
        let mut headers = response.headers().clone();
        let Some(state) = response.extensions().get::<Arc<LabelState>>() else { return headers };
        for value in headers.values_mut() {
            let mut bytes = value.as_bytes().to_vec();
            state.mask.lock().apply(&mut bytes);
            *value = HeaderValue::from_bytes(&bytes).unwrap_or(HeaderValue::from_static(""));
        }
        headers
    }

    pub async fn send(
        &self,
        definition: &Arc<Definition>,
        request: &Outbound,
        options: &SendOptions,
    ) -> Result<Response> {
        let sent = self.send_renewing(definition, request, options).await;
        // An MCP server need not open its stream of changes, or end a session, when it is asked to.
        let shows_health = definition.is_api() || request.method == Method::POST;
        match &sent {
            _ if options.only_lends_credential => {}
            Err(error)
                if error.code == ErrorCode::ServerUnavailable
                    || shows_health && is_refusal(error) =>
            {
                self.health.failed(definition, Aspect::Reach, error);
            }
            Ok(response) if shows_health && matches!(response.status().as_u16(), 502..=504) => {
                let message = format!("{} answers {}", definition.label, response.status());
                let down = error!(ServerUnavailable, message, "check that it is running");
                self.health.failed(definition, Aspect::Reach, &down);
            }
            // An API may refuse or fail on one path. A server has only the one, so it is no better.
            Ok(response)
                if !definition.is_api() && matches!(response.status().as_u16(), 403 | 500..) => {}
            Ok(response) if shows_health || response.status().is_success() => {
                self.health.clear(&definition.label, Aspect::Reach)
            }
            _ => {}
        }
        sent
    }

    /// A request that was refused for its token has not run, so it is sent once more with a new one.
    async fn send_renewing(
        &self,
        definition: &Arc<Definition>,
        request: &Outbound,
        options: &SendOptions,
    ) -> Result<Response> {
        let label = &definition.label;
        let slot = self.slots.of(definition).ok();
        let held = OptionFuture::from(slot.as_ref().map(|slot| slot.token(definition, None))).await;
        // Parts of a service may be open to all.
        let mut tokens =
            held.filter(|it| !it.as_ref().is_err_and(Error::needs_sign_in)).transpose()?;
        let mut renewed = false;
        loop {
            let attempt = Attempt::new(self, definition, tokens.as_deref(), options).await?;
            let sent = attempt.send(request).await;
            // A service that refuses a token may hang up in the middle of the body, and its 401 is
            // then lost. With the same token, each further try would end in the same way.
            if request.has_more
                && sent.as_ref().is_err_and(|error| error.code == ErrorCode::OutcomeUnknown)
                && let (Some(slot), Some(used), false) = (&slot, &tokens, renewed)
            {
                let rejection = Rejection { token: used.access.clone(), definite: false };
                let _ = slot.token(definition, Some(rejection)).await;
            }
            let response = sent?;
            let challenge = net::challenge_of(response.headers());
            let lacks_scope =
                challenge.as_ref().is_some_and(|challenge| challenge.says("insufficient_scope"));
            // Some services turn a stranger away, or send it to their login page, with no challenge.
            let is_turned_away = matches!(response.status().as_u16(), 302 | 303 | 403)
                && next_hop(definition, request, &response).is_none();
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
                // A description may be public where the API is not, so only an agent's request counts.
                let is_agents = definition.is_api() && options.check.is_some();
                if is_agents && slot.is_some() && tokens.is_none() && response.status().is_success()
                {
                    self.health.note_open_to_all(definition).await;
                }
                return Ok(response);
            }
            let has_own_key = definition.has_key_header()
                && !challenge.as_ref().is_some_and(Challenge::names_provider);
            let Some(slot) = slot.as_ref().filter(|_| tokens.is_some() || !has_own_key) else {
                return Err(credential_rejected(label));
            };
            let challenge = challenge.unwrap_or_default();
            if !options.is_probe || challenge.names_provider() || lacks_scope {
                slot.note(challenge.clone());
            }
            if definition.is_api() {
                self.health.failed(definition, Aspect::Need, &sign_in_required(label));
            }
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
            let definite =
                !options.is_probe && (challenge.says("invalid_token") || !definition.is_api());
            let rejection = Rejection { token: used.access.clone(), definite };
            tokens = Some(slot.token(definition, Some(rejection)).await?);
            options.notes.lock().push("sent again with a new token");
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
            let token = self.secrets.fill(token).await?;
            let token = after_scheme(token.expose(), "Bearer ").unwrap_or(token.expose());
            Some(Secret::new(format!("Bearer {token}")))
        } else if let Some(pair) = &settings.basic {
            let pair = self.secrets.fill(pair).await?;
            Some(match after_scheme(pair.expose(), "Basic ") {
                Some(encoded) if !encoded.contains(':') => Secret::new(format!("Basic {encoded}")),
                given => basic(given.unwrap_or(pair.expose())),
            })
        } else if let Some((_, value)) = by_header {
            Some(self.secrets.fill(value).await?)
        } else {
            let url =
                definition.root().map(|root| root.url()).filter(|url| !url.username().is_empty());
            let pair = url.map(|url| [url.username(), url.password().unwrap_or_default()]);
            pair.map(|pair| basic(&pair.map(decode).join(":")))
        })
    }
}

/// The credential in a value that was copied with its scheme, or with its header's name too.
fn after_scheme<'a>(value: &'a str, scheme: &str) -> Option<&'a str> {
    let after = |text: &'a str, start: &str| {
        let (head, rest) = text.trim_start().split_at_checked(start.len())?;
        head.eq_ignore_ascii_case(start).then(|| rest.trim())
    };
    after(after(value, "Authorization:").unwrap_or(value), scheme)
}

fn is_refusal(error: &Error) -> bool {
    error.needs_sign_in() || error.code == ErrorCode::CredentialRejected
}

/// Where a redirect may be followed to: inside the root, and for a write to an API nowhere, since
/// an approved write goes only where it was shown.
pub fn next_hop(definition: &Definition, request: &Outbound, response: &Response) -> Option<Url> {
    let may_follow = match response.status().as_u16() {
        301..=303 => request.method.is_safe(),
        307 | 308 => request.method.is_safe() || !definition.is_api(),
        _ => false,
    };
    net::redirect_of(response)
        .filter(|url| may_follow && definition.root().is_some_and(|root| root.covers(url)))
}

pub fn too_many_redirects(label: &Name) -> Error {
    error!(ServerError, "{label} redirected more than {MAX_REDIRECTS} times", "check the URL")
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
    } else if !configured.is_empty() && challenge.scopes.iter().any(|it| !configured.contains(it)) {
        format!(
            "the scopes configured for {label} leave it out; its owner can add it to oauth.scopes"
        )
    } else {
        "it was already asked for, so check that this account may have it".to_owned()
    };
    let scopes = text::excerpt(&challenge.scopes.join(" "), 200);
    let message = format!("the token of {label} lacks a scope that this request needs: {scopes}");
    Err(error!(InsufficientScope, message, hint))
}

pub fn needs_more_access(label: &Name) -> Error {
    let mut error = sign_in_required(label);
    error.message = format!("{label} needs you to sign in again, to grant more access");
    error
}

fn refused_fresh_token(label: &Name) -> Error {
    let mut error = sign_in_required(label);
    error.message = format!(
        "{label} refused a token that was just refreshed, so it needs you to sign in again. \
         If this repeats, it may want another oauth.resource or other oauth.scopes"
    );
    error
}

fn credential_rejected(label: &Name) -> Error {
    let hint = format!("check that the credential set for {label} is current and may do this");
    error!(CredentialRejected, "{label} refused its configured credential", hint)
}
