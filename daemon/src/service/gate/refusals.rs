//! Why a call did not run. A model reads these, so each says what to do next, and none names a
//! command that gives a yes.

use gatepost_proto::{Effect, Error};

use crate::domain::{Call, Policy, Refusal, Rule, Ruling, forbidden};

pub fn overruled(refusal: Refusal) -> Error {
    match refusal {
        Refusal::Hidden(_, why) => why,
        Refusal::Blocked { name, rule } => {
            let verb = if rule.effect == Effect::Protect { "protected" } else { "blocked" };
            let mut error = forbidden(format!("the user has {verb} {name}"));
            if rule.effect == Effect::Protect {
                error.hint = "leave those files alone; a search that keeps to other files may run"
                    .to_owned();
            }
            with_reason(error, &rule)
        }
    }
}

/// The person wrote the reason for the model.
fn with_reason(mut error: Error, rule: &Rule) -> Error {
    error
        .message
        .extend(rule.reason.iter().map(|reason| format!(" (the user's reason: {reason})")));
    error
}

/// For a call that asked and did not run. It says which part asked, so that the model can go on without that.
pub fn with_cause(mut error: Error, policy: &Policy, call: &Call) -> Error {
    let is_by_rule = matches!(policy.judge_call(&call.caller, call).1, Ruling::AskByRule(_));
    if is_by_rule || call.unreadable().is_some() || call.is_overridden() {
        error.message.extend(policy.why(call).map(|why| format!("; {why}")));
    }
    error
}

pub fn denied(call: &Call, reason: Option<&str>) -> Error {
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    let message = format!("the user denied the call to {}{reason}", call.subject().name());
    error!(Denied, message, "it did not run; do not repeat it unless the user asks you to")
}

pub fn still_waiting(call: &Call) -> Error {
    let name = call.subject().name();
    let message =
        format!("the call to {name} is still waiting for the user's approval, and has not run");
    let hint = "ask the user to answer it in gatepost watch, then repeat the call with exactly the same arguments";
    error!(ApprovalPending, message, hint).retryable()
}

pub fn expired(call: &Call) -> Error {
    let name = call.subject().name();
    let message =
        format!("the approval for {name} expired with no answer, so the call did not run");
    error!(ApprovalExpired, message, "ask the user to open gatepost watch before you try again")
}

pub fn withdrawn(call: &Call) -> Error {
    let name = call.subject().name();
    let message = format!("the approval for {name} was withdrawn, so the call did not run");
    error!(Cancelled, message, "its session ended or Gatepost is stopping; try again")
}

pub fn missed(call: &Call) -> Error {
    let (name, profile) = (call.subject().name(), &call.caller.profile);
    let message = format!(
        "{name} needs the user's approval, and profile {profile} is unattended, so it did not run"
    );
    let hint = "do not repeat the call; go on without it, and say so in your report";
    error!(Unattended, message, hint)
}
