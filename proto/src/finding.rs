use serde::{Deserialize, Serialize};

use crate::Error;

/// The answer to `POST /v1/checkup`, and what `gatepost doctor --json` prints.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Checkup {
    /// One or more for each thing that was looked at.
    pub findings: Vec<Finding>,
}

/// What came of looking at one thing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Finding {
    /// How bad it is.
    pub verdict: Verdict,
    /// What was looked at, such as `keyring` or `server files`.
    pub subject: String,
    /// What was found.
    pub message: String,
    /// There is one unless all is well.
    pub fix: Option<String>,
}

/// How bad a finding is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// All is well.
    Ok,
    /// Something does not work.
    Problem,
    /// It works, but deserves a look.
    #[serde(other)]
    Warning,
}

impl Finding {
    /// That all is well.
    pub fn ok(subject: impl Into<String>, message: impl Into<String>) -> Self {
        Self { verdict: Verdict::Ok, subject: subject.into(), message: message.into(), fix: None }
    }

    /// What works, but deserves a look.
    pub fn warning(
        subject: impl Into<String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { verdict: Verdict::Warning, fix: Some(fix.into()), ..Self::ok(subject, message) }
    }

    /// What does not work.
    pub fn problem(
        subject: impl Into<String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Self {
        Self { verdict: Verdict::Problem, ..Self::warning(subject, message, fix) }
    }

    /// A failure as a problem.
    pub fn of(subject: impl Into<String>, error: Error) -> Self {
        Self::problem(subject, error.message, error.hint)
    }
}
