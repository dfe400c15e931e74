use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Consent;

/// A result whose failure is fit to show to a person.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is. Programs branch on this, never on the message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    /// The request is wrong as written.
    InvalidRequest,
    /// A setting or a file of the owner's is wrong.
    InvalidConfig,
    /// What the request names does not exist, or the caller may not see it.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// A message is over its limit.
    TooLarge,
    /// There are too many of something.
    LimitReached,
    /// Policy refuses it.
    Forbidden,

    /// A person must sign in, and no consent was started.
    SignInRequired,
    /// A person must finish the consent that comes with the error.
    ConsentRequired,
    /// The service wants a scope that the sign-in does not have.
    InsufficientScope,
    /// The service refuses the credential.
    CredentialRejected,
    /// A setting names a secret, file or variable that is not there.
    SecretMissing,
    /// The label signs in without a person.
    ConsentNotNeeded,
    /// The person said no at the provider.
    ConsentRefused,
    /// A client cancelled the consent.
    ConsentCancelled,
    /// The person did not finish in time.
    ConsentTimedOut,
    /// The provider's code ran out.
    DeviceCodeExpired,
    /// No authorization server was found.
    DiscoveryFailed,
    /// The authorization server is not the one that was expected.
    IssuerMismatch,
    /// The provider registers no clients, and none is configured.
    NoClientId,
    /// The provider offers no grant that will do.
    NoUsableGrant,
    /// Another program holds the port of the redirect.
    RedirectPortUnavailable,
    /// The provider refused to issue a token.
    TokenEndpointRefused,
    /// The provider gave no usable answer.
    TokenEndpointUnreachable,

    /// The database or the keyring cannot be used.
    StoreUnavailable,
    /// The keyring is locked.
    StoreLocked,
    /// The store has sealed rows, and their key is gone.
    StoreKeyMissing,

    /// A person said no.
    Denied,
    /// Nobody has answered yet. The same call joins the same approval.
    ApprovalPending,
    /// Nobody answered in time.
    ApprovalExpired,
    /// The call would ask, and its profile never waits.
    Unattended,
    /// The session ended, or what the request is about was changed under it.
    Cancelled,

    /// The server cannot be started or reached. The call did not run.
    ServerUnavailable,
    /// The server answered with an error, or not as MCP.
    ServerError,
    /// The request was sent and not answered, so it may have taken effect.
    OutcomeUnknown,

    /// The daemon cannot be reached, or is not understood.
    DaemonUnavailable,
    /// A fault in Gatepost.
    Internal,
    /// A code from a newer daemon.
    #[serde(other)]
    Unknown,
}

/// A failure with its cause and its fix. It never holds a secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Error {
    /// What kind of failure it is.
    pub code: ErrorCode,
    /// What happened.
    pub message: String,
    /// What to do about it.
    pub hint: String,
    /// Whether the same request may succeed later with no change by anyone.
    pub retryable: bool,
    /// The sign-in to finish, with [`ErrorCode::ConsentRequired`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consent: Option<Box<Consent>>,
    /// Whether the machine has no keyring, so that a key file would mend it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_key_file: bool,
}

/// The body of every failed API request.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ErrorBody {
    /// The failure.
    pub error: Error,
}

impl Error {
    /// A failure that will not pass by itself.
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: hint.into(),
            retryable: false,
            consent: None,
            needs_key_file: false,
        }
    }

    /// A request that is wrong as written.
    pub fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidRequest, message, hint)
    }

    /// A fault in Gatepost itself.
    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(
            ErrorCode::Internal,
            format!("internal error: {cause}"),
            "try again, and report it as a bug if it persists",
        )
    }

    /// Marks the failure as one that may pass.
    #[must_use]
    pub fn retryable(mut self) -> Self {
        self.retryable = true;
        self
    }

    /// Whether a person can mend this by signing in.
    pub fn needs_sign_in(&self) -> bool {
        matches!(self.code, ErrorCode::SignInRequired | ErrorCode::ConsentRequired)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
