//! Why a request to a provider failed, what that means for the grant, and which setting may mend it.

use std::fmt;

use derive_more::{Display, From};
use gatepost_proto::{Error, Name, text};
use http::StatusCode;

/// Providers echo tokens in their descriptions. Ordinary words are shorter than this.
const TOKEN_LIKE_LENGTH: usize = 24;

/// Why a request to a provider brought no usable reply.
#[derive(Debug, Display, From)]
pub enum Failure {
    /// An outage, which says nothing about the grant.
    #[display("cannot be reached: {_0}")]
    Unreachable(String),
    /// The same, but the provider may have acted on the request.
    #[display("cannot be reached: {_0}")]
    Unanswered(String),
    #[display("refused: {_0}")]
    Refused(Refusal),
    #[display("sent a reply that {_0}")]
    Unreadable(&'static str),
    /// The request was never sent.
    #[display("was not asked: {_0}")]
    #[from]
    Local(Error),
}

#[derive(Debug)]
pub struct Refusal {
    status: StatusCode,
    /// Whether the body said nothing, where a gateway in the way would have said something.
    is_bare: bool,
    error: Option<String>,
    description: Option<String>,
}

impl Refusal {
    pub fn new(
        status: StatusCode,
        is_bare: bool,
        error: Option<&str>,
        description: Option<&str>,
        sent: &[&str],
    ) -> Self {
        Self {
            status,
            is_bare,
            error: error.map(|error| scrub(error, sent)),
            description: description.map(|description| scrub(description, sent)),
        }
    }

    fn is_about_resource(&self) -> bool {
        self.error.as_deref() == Some("invalid_target")
            || self.description.as_ref().is_some_and(|text| text.contains("AADSTS901"))
    }

    /// Providers have many names of their own for a token that is spent or revoked. A gateway may
    /// speak of a token too, meaning the endpoint's path or one of its own.
    fn names_dead_token(&self) -> bool {
        let error = self.error.as_deref().unwrap_or_default().to_ascii_lowercase();
        let is_code = error.chars().all(|c| c.is_ascii_lowercase() || "_.-".contains(c));
        let is_oauth_error = is_code && matches!(self.status.as_u16(), 200 | 400 | 401);
        error.contains("token") && (is_oauth_error || error.contains("refresh"))
    }

    /// Providers have no common code for this, and mostly name the parameter in their description.
    fn is_about_redirect(&self) -> bool {
        let said = self.error.iter().chain(&self.description);
        said.map(|text| text.to_lowercase().replace(' ', "_")).any(|it| it.contains("redirect_ur"))
    }

    /// The setting that may mend it, by its key in the config and its flag of `add`.
    pub fn hint(&self, label: &Name) -> String {
        let login = format!("then run gatepost login {label}");
        match self.error.as_deref().unwrap_or_default() {
            _ if self.is_about_resource() => format!(
                "the provider rejects the resource parameter: set oauth.resource of {label} to \
                 \"omit\" or to the value it wants (--resource)"
            ),
            _ if self.is_about_redirect() => format!(
                "set oauth.redirect_uri of {label} to an address that the provider accepts (--redirect-uri), {login}"
            ),
            "invalid_client" | "unauthorized_client" => format!(
                "check oauth.client_id, oauth.client_secret and oauth.grant of {label} with the provider (--client-id)"
            ),
            "invalid_scope" => {
                format!("set oauth.scopes of {label} to ones the provider knows (--scope), {login}")
            }
            "unsupported_grant_type" | "unsupported_response_type" => {
                format!("set oauth.grant of {label} to one that the provider offers (--grant)")
            }
            "invalid_dpop_proof" | "use_dpop_nonce" => {
                format!("set oauth.dpop of {label} to false (--no-dpop), {login}")
            }
            "login_required"
            | "consent_required"
            | "interaction_required"
            | "account_selection_required" => format!(
                "set prompt in oauth.authorize_params of {label} (--authorize-param prompt=login), {login}"
            ),
            "access_denied" | "authorization_declined" => format!(
                "gatepost login {label} (if you did not decline, the provider may want other \
                 oauth.scopes, or an audience in oauth.authorize_params)"
            ),
            "invalid_grant" => format!(
                "run gatepost login {label} again, or renew its oauth.assertion or oauth.id_token if it has one"
            ),
            _ => format!(
                "the provider may want another oauth.client_id, oauth.scopes, oauth.resource or \
                 oauth.authorize_params; set that for {label}, {login}"
            ),
        }
    }

    /// The same for a refused registration, if a setting other than a client id may mend it.
    pub fn registration_setting(&self) -> Option<&'static str> {
        match self.error.as_deref() {
            _ if self.is_about_redirect() => Some("oauth.redirect_uri (--redirect-uri)"),
            Some("invalid_scope") => Some("oauth.scopes (--scope)"),
            _ => None,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.error, &self.description) {
            (Some(error), Some(description)) => write!(f, "{error} ({description})"),
            (Some(error), None) => f.write_str(error),
            (None, _) => write!(f, "HTTP {}", self.status),
        }
    }
}

fn scrub(said: &str, sent: &[&str]) -> String {
    let hidden = "[hidden]";
    let secrets = sent.iter().filter(|secret| !secret.is_empty());
    let said = secrets.fold(said.to_owned(), |said, secret| said.replace(secret, hidden));
    let is_plain = |word: &str| {
        word.len() < TOKEN_LIKE_LENGTH || word.chars().all(|c| c.is_ascii_lowercase() || c == '_')
    };
    let words: Vec<&str> =
        said.split_whitespace().map(|word| if is_plain(word) { word } else { hidden }).collect();
    text::excerpt(&words.join(" "), 240)
}

impl Failure {
    pub fn says(&self, error: &str) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.error.as_deref() == Some(error))
    }

    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Refused(refusal) => Some(refusal.status),
            _ => None,
        }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Unanswered(_))
            || ["temporarily_unavailable", "server_error", "slow_down"]
                .iter()
                .any(|error| self.says(error))
    }

    /// Whether the provider may have issued tokens that never arrived.
    pub fn may_have_issued(&self) -> bool {
        matches!(self, Self::Unanswered(_) | Self::Unreadable(_))
    }

    /// Whether the provider said that it does not know this client.
    pub fn rejects_client(&self) -> bool {
        self.says("invalid_client")
    }

    /// Whether the provider may have looked for the client's secret in another place.
    pub fn may_lack_secret(&self) -> bool {
        self.status() == Some(StatusCode::UNAUTHORIZED)
            || ["invalid_client", "unauthorized_client", "invalid_request"]
                .iter()
                .any(|error| self.says(error))
    }

    pub fn rejects_scope(&self) -> bool {
        let Self::Refused(Refusal { description, .. }) = self else { return false };
        let names_it =
            description.as_ref().is_some_and(|text| text.to_lowercase().contains("scope"));
        self.says("invalid_scope") || self.says("invalid_request") && names_it
    }

    /// Whether the refresh token is dead. Refusals that a setting can mend are not that.
    pub fn rejects_grant(&self) -> bool {
        let Self::Refused(refusal) = self else { return false };
        match refusal.error.as_deref() {
            _ if refusal.is_about_resource() || self.rejects_scope() => false,
            _ if refusal.names_dead_token() => true,
            Some(error) => [
                "invalid_grant",
                "invalid_request",
                "access_denied",
                "interaction_required",
                "login_required",
                "consent_required",
            ]
            .contains(&error),
            None => refusal.is_bare && refusal.status == StatusCode::BAD_REQUEST,
        }
    }

    pub fn into_error(self, label: &Name) -> Error {
        let message = format!("the token endpoint of {label} {self}");
        match self {
            Self::Local(error) => error,
            Self::Refused(ref refusal) if self.says("unsupported_grant_type") => {
                error!(NoUsableGrant, message, refusal.hint(label))
            }
            Self::Refused(ref refusal) if !self.is_transient() => {
                error!(TokenEndpointRefused, message, refusal.hint(label))
            }
            Self::Unreadable(_) => {
                let hint = format!(
                    "try again shortly; if it lasts, set the right oauth.token_endpoint of {label} (--token-endpoint)"
                );
                error!(TokenEndpointUnreachable, message, hint).retryable()
            }
            _ => {
                let hint = format!(
                    "try again shortly; if it lasts, check the network, the provider's status and the proxy of {label}"
                );
                error!(TokenEndpointUnreachable, message, hint).retryable()
            }
        }
    }
}

impl std::error::Error for Failure {}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        let is_unsent = error.is_connect();
        let is_untrusted = crate::net::is_untrusted(&error);
        let cause = crate::net::cause_of(error);
        match (is_untrusted, is_unsent) {
            (true, _) => Self::Unreachable(format!("{cause}; ca_file can name its authority")),
            (_, true) => Self::Unreachable(cause),
            (_, false) => Self::Unanswered(cause),
        }
    }
}
