//! What the hook tells its agent.

use gatepost_proto::{Error, ErrorCode, HostStage, Result};
use serde_json::{Value, json};

use crate::adopt::Host;

pub enum Reply {
    Nothing,
    /// Nothing either, but the person should know why.
    Unable(Error),
    /// The gate will judge the call, so the agent need not ask. Its refusals and ask rules still hold.
    LeftToGate,
    /// The answer to the agent's question.
    Yes,
    No(Error),
    /// The call must not go on to the agent's own permissions.
    Refusal(Error),
}

impl Reply {
    /// `may_be_blocked` is asked only if the check has failed.
    pub fn to(
        stage: HostStage,
        checked: Result<()>,
        may_be_blocked: impl FnOnce() -> bool,
    ) -> Self {
        use ErrorCode::{
            ApprovalExpired, ApprovalPending, Cancelled, Denied, Forbidden, Unattended,
        };
        match (stage, checked) {
            (HostStage::Asking, Ok(())) => Self::Yes,
            (HostStage::Asking, Err(error)) => match error.code {
                Denied | Forbidden | Unattended => Self::No(error),
                Cancelled => Self::Nothing,
                _ => Self::Unable(error),
            },
            (HostStage::Before, Err(error)) => match error.code {
                ApprovalExpired | ApprovalPending | Denied | Forbidden | Unattended => {
                    Self::Refusal(error)
                }
                _ if may_be_blocked() => {
                    let message =
                        format!("a block may cover this call, and there was no decision: {error}");
                    let hint = format!(
                        "it did not run; tell the user, who can mend that ({})",
                        error.hint
                    );
                    Self::Refusal(Error::new(error.code, message, hint))
                }
                // With no block there was nothing to decide, and the agent must stay usable.
                _ => Self::Unable(error),
            },
            // A yes before the call would lift the agent's own prompt, and in Gemini CLI an `ask`
            // would even lift its refusals.
            _ => Self::Nothing,
        }
    }

    pub fn output(&self, host: Host) -> Option<Value> {
        let told = |error: &Error| format!("Gatepost: {error}; {}", error.hint);
        let answer = |decision: Value| json!({ "hookSpecificOutput": { "hookEventName": "PermissionRequest", "decision": decision } });
        Some(match self {
            Self::Nothing | Self::Unable(_) => return None,
            Self::LeftToGate => json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "allow", "permissionDecisionReason": "Gatepost judges this call",
            } }),
            Self::Yes | Self::No(_) if host == Host::Gemini => return None,
            Self::Yes => answer(json!({ "behavior": "allow" })),
            Self::No(error) => answer(json!({ "behavior": "deny", "message": told(error) })),
            Self::Refusal(error) if host == Host::Gemini => {
                json!({ "decision": "deny", "reason": told(error) })
            }
            Self::Refusal(error) => json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": told(error),
            } }),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_question_that_succeeded_gives_a_yes() {
        let says = |stage, code: Option<ErrorCode>| {
            let checked = code.map_or(Ok(()), |code| Err(Error::new(code, "", "")));
            let output = Reply::to(stage, checked, || code == Some(ErrorCode::OutcomeUnknown))
                .output(Host::Codex)
                .unwrap_or_default()
                .to_string();
            ["allow", "deny"].into_iter().find(|word| output.contains(word)).unwrap_or("nothing")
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
        assert_eq!(outcomes.map(|it| says(HostStage::Answered, it)), ["nothing"; 4]);
    }
}
