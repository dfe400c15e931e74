use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Consent;

/// A result whose failure is fit to show to a person.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is. Programs branch on this, never on the message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorCode {
    InvalidRequest,
    InvalidConfig,
    NotFound,
    AlreadyExists,
    TooLarge,
    LimitReached,
    Forbidden,

    SignInRequired,
    ConsentRequired,
    InsufficientScope,
    CredentialRejected,
    SecretMissing,
    ConsentNotNeeded,
    ConsentRefused,
    ConsentCancelled,
    ConsentTimedOut,
    DeviceCodeExpired,
    DiscoveryFailed,
    IssuerMismatch,
    NoClientId,
    NoUsableGrant,
    RedirectPortUnavailable,
    TokenEndpointRefused,
    TokenEndpointUnreachable,

    StoreUnavailable,
    StoreLocked,
    StoreKeyMissing,

    Denied,
    ApprovalPending,
    ApprovalExpired,
    Unattended,
    Cancelled,

    ServerUnavailable,
    ServerError,
    OutcomeUnknown,

    DaemonUnavailable,
    Internal,
    /// A code from a newer daemon.
    #[serde(other)]
    Unknown,
}

/// A failure with its cause and its fix. It never holds a secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Error {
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
}

/// The body of every failed API request.
#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorBody {
    pub error: Error,
}

impl Error {
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), retryable: false, consent: None }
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
