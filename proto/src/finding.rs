use serde::{Deserialize, Serialize};

use crate::Error;

/// The answer to `POST /v1/checkup`, and what `gatepost doctor --json` prints.
#[derive(Debug, Serialize, Deserialize)]
pub struct Checkup {
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub verdict: Verdict,
    /// What was looked at, such as `keyring` or `server files`.
    pub subject: String,
    pub message: String,
    /// There is one unless all is well.
    pub fix: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    Ok,
    Problem,
    #[serde(other)]
    Warning,
}

impl Finding {
    pub fn ok(subject: impl Into<String>, message: impl Into<String>) -> Self {
        Self { verdict: Verdict::Ok, subject: subject.into(), message: message.into(), fix: None }
    }

    pub fn warning(
        subject: impl Into<String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { verdict: Verdict::Warning, fix: Some(fix.into()), ..Self::ok(subject, message) }
    }

    pub fn problem(
        subject: impl Into<String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { verdict: Verdict::Problem, ..Self::warning(subject, message, fix) }
    }

    pub fn of(subject: impl Into<String>, error: Error) -> Self {
        Self::problem(subject, error.message, error.hint)
    }
}
