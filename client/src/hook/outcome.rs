//! What comes of a check, which is the same for every agent.

use gatepost_proto::{Error, ErrorCode, HostStage, Result};

use crate::agents::Response;

pub enum Outcome {
    /// The agent decides as it would without the hook.
    Silent,
    /// The same, but the person should know why.
    Unable(Error),
    Says(Response),
}

impl Outcome {
    /// `may_be_blocked` is asked only if the check has failed.
    pub fn of(
        stage: HostStage,
        checked: Result<()>,
        may_be_blocked: impl FnOnce() -> bool,
    ) -> Self {
        use ErrorCode::{
            ApprovalExpired, ApprovalPending, Cancelled, Denied, Forbidden, Unattended,
        };
        match (stage, checked) {
            (HostStage::Asking, Ok(())) => Self::Says(Response::Yes),
            (HostStage::Asking, Err(error)) => match error.code {
                Denied | Forbidden | Unattended => Self::Says(Response::no(&error)),
                Cancelled => Self::Silent,
                _ => Self::Unable(error),
            },
            (HostStage::Before, Err(error)) => match error.code {
                ApprovalExpired | ApprovalPending | Denied | Forbidden | Unattended => {
                    Self::Says(Response::refusal(&error))
                }
                _ if may_be_blocked() => {
                    let message = format!(
                        "a block, ask or protection may cover this call, and there was no decision: {error}"
                    );
                    let hint = format!(
                        "it did not run; tell the user, who can mend that ({})",
                        error.hint
                    );
                    Self::Says(Response::refusal(&Error::new(error.code, message, hint)))
                }
                // With no such rule there was nothing to decide, and the agent must stay usable.
                _ => Self::Unable(error),
            },
            // A yes before the call would lift the agent's own prompt, and in some agents its refusals.
            _ => Self::Silent,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_question_that_succeeded_gives_a_yes() {
        let says = |stage, code: Option<ErrorCode>| {
            let checked = code.map_or(Ok(()), |code| Err(Error::new(code, "", "")));
            match Outcome::of(stage, checked, || code == Some(ErrorCode::OutcomeUnknown)) {
                Outcome::Says(Response::Yes | Response::LeftToGate) => "allow",
                Outcome::Says(Response::No(_) | Response::Refusal(_)) => "deny",
                Outcome::Silent | Outcome::Unable(_) => "nothing",
            }
        };
        let outcomes = [
            None,
            Some(ErrorCode::Denied),
            Some(ErrorCode::OutcomeUnknown),
            Some(ErrorCode::DaemonUnavailable),
        ];
        assert_eq!(
            outcomes.map(|it| says(HostStage::Asking, it)),
            ["allow", "deny", "nothing", "nothing"]
        );
        assert_eq!(
            outcomes.map(|it| says(HostStage::Before, it)),
            ["nothing", "deny", "deny", "nothing"]
        );
        assert_eq!(outcomes.map(|it| says(HostStage::After, it)), ["nothing"; 4]);
    }
}
