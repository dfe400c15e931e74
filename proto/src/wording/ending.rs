//! What became of a call, in one line.

use serde::{Deserialize, de::IntoDeserializer};

use crate::{AuditEntry, AuditKind, Decider, Decision, ErrorCode, outcome};

impl AuditEntry {
    /// Who decided, why, and how it ended, with the time that it took from a second on. For an entry
    /// that is not a call, it is what happened. It quotes people and agents, so it must be shown as text.
    pub fn ending_in_words(&self) -> String {
        let Some(decision) = self.decision.filter(|_| self.kind == AuditKind::Call) else {
            return self.detail.clone().unwrap_or_default();
        };
        let mut words = match decision {
            Decision::Allowed | Decision::Approved => self.allowed_call_in_words(decision),
            _ => self.stopped_call_in_words(decision),
        };
        // Older entries have a detail that only repeats this.
        let is_answered_in_agent =
            decision == Decision::Withdrawn && self.by == Some(Decider::Host);
        let detail =
            self.detail.as_ref().filter(|it| !is_answered_in_agent && !words.contains(*it));
        words.extend(detail.map(|detail| format!(" ({detail})")));
        words
    }

    fn allowed_call_in_words(&self, decision: Decision) -> String {
        let agent = self.agent_in_words();
        let outcome = self.outcome.as_deref();
        let is_left_to_agent = decision == Decision::Allowed && self.by == Some(Decider::Host);
        let start = match (is_left_to_agent, outcome) {
            (true, Some(outcome::OK | outcome::RAN | outcome::CANCELLED)) => {
                capitalized(&format!("{agent} ran it"))
            }
            (true, Some(outcome::TOOL_ERROR)) => capitalized(&format!("{agent} tried it")),
            (true, _) => format!("It was left to {agent}"),
            (false, _) => self.permission_in_words(decision),
        };
        let end = match outcome {
            None => Some("no end is on record".to_owned()),
            Some(outcome::OK) if is_left_to_agent => None,
            Some(outcome::RAN) if is_left_to_agent => {
                Some("whether it worked is not known".to_owned())
            }
            Some(outcome) => Some(outcome_in_words(outcome, &agent)),
        };
        let duration = self.duration_ms.and_then(duration_in_words);
        let duration = duration.filter(|_| outcome != Some(outcome::LEFT_TO_HOST));
        let end = end.map(|end| format!("; {end}")).unwrap_or_default();
        let duration = duration.map(|it| format!(" ({it})")).unwrap_or_default();
        format!("{start}{end}{duration}")
    }

    /// Who let it through.
    fn permission_in_words(&self, decision: Decision) -> String {
        let agent = self.agent_in_words();
        match self.by {
            Some(Decider::Owner) => "You said yes".to_owned(),
            Some(Decider::Phone) => "You said yes on your phone".to_owned(),
            Some(Decider::Forwarded) => format!("You said yes in {agent}"),
            Some(Decider::Host) => format!("It got a yes in {agent}'s own dialog"),
            Some(Decider::Rule) => format!("{} allowed it", self.rule_in_words()),
            Some(Decider::SessionAnswer) => "Your yes for the session allowed it".to_owned(),
            Some(Decider::Continuation) => "It continued a call that was allowed".to_owned(),
            Some(Decider::Mode) => "The mode allowed it".to_owned(),
            Some(Decider::Profile) => "Its profile allowed it".to_owned(),
            Some(Decider::Administrator) => "The administrator's policy allowed it".to_owned(),
            Some(Decider::Grant) => "A grant of its sandbox allowed it".to_owned(),
            Some(Decider::Fetch) => "It is only a fetch, which is judged by itself".to_owned(),
            _ if decision == Decision::Approved => "It got a yes".to_owned(),
            _ => "It was allowed".to_owned(),
        }
    }

    fn stopped_call_in_words(&self, decision: Decision) -> String {
        let agent = self.agent_in_words();
        let words = match (decision, self.by) {
            (Decision::Denied, Some(Decider::Phone)) => "You said no on your phone".to_owned(),
            (Decision::Denied, Some(Decider::Forwarded)) => format!("You said no in {agent}"),
            (Decision::Denied, Some(Decider::Host)) => {
                format!("It got a no in {agent}'s own dialog")
            }
            (Decision::Denied, _) => "You said no".to_owned(),
            (Decision::Blocked, _) if self.conditions.is_empty() => {
                format!("{} blocked it", self.rule_in_words())
            }
            (Decision::Blocked, _) => {
                format!("{} ({}) blocked it", self.rule_in_words(), self.conditions.join("; "))
            }
            (Decision::Hidden, Some(Decider::Mode)) => "The mode refused it".to_owned(),
            (Decision::Hidden, Some(Decider::Profile)) => "Its profile refused it".to_owned(),
            (Decision::Hidden, Some(Decider::Administrator)) => {
                "The administrator's policy refused it".to_owned()
            }
            (Decision::Refused, Some(Decider::Host)) => {
                capitalized(&format!("{agent}'s own permissions refused it"))
            }
            (Decision::Hidden | Decision::Refused, _) => "Gatepost refused it".to_owned(),
            (Decision::Missed, _) => {
                let profile = self.profile.as_ref().map(|name| format!("profile {name}"));
                let profile = profile.unwrap_or_else(|| "its profile".to_owned());
                // Its reason says the same.
                return format!("Nobody could be asked, since {profile} is unattended");
            }
            (Decision::Waiting, _) => format!("No answer came while {agent} waited"),
            (Decision::Expired, _) => "Nobody answered in time".to_owned(),
            (Decision::Withdrawn, Some(Decider::Host)) => {
                format!("It was answered in {agent}'s own dialog; whether it ran is not known")
            }
            (Decision::Withdrawn, _) => "It was given up before an answer came".to_owned(),
            _ => "A newer Gatepost recorded what became of it".to_owned(),
        };
        match &self.reason {
            Some(reason) => format!("{words}: {reason}"),
            None => words,
        }
    }

    fn rule_in_words(&self) -> String {
        self.rule.as_ref().map_or_else(|| "A rule".to_owned(), |id| format!("Rule {id}"))
    }

    /// A client's name for itself as a proper name, so that `claude-code` reads as Claude Code.
    fn agent_in_words(&self) -> String {
        match self.client.as_deref().map(str::trim) {
            None | Some("") => "the agent".to_owned(),
            Some("opencode") => "OpenCode".to_owned(),
            Some(client) => Vec::from_iter(client.split('-').map(capitalized)).join(" "),
        }
    }
}

fn outcome_in_words(outcome: &str, agent: &str) -> String {
    let words = match outcome {
        outcome::OK => "it ran",
        outcome::RAN => "it ran, and whether it worked is not known",
        outcome::TOOL_ERROR => "it failed",
        outcome::INPUT_REQUIRED => "the server asked for more input",
        outcome::CANCELLED => "it was stopped before its end",
        outcome::LEFT_TO_HOST => "whether it ran is not known",
        outcome::NOT_SENT => "it was not sent, since the rules changed",
        outcome::TOOL_CHANGED => "it was not sent, since its tool changed",
        outcome::UNUSED => return format!("it did not run, since {agent} had stopped waiting"),
        outcome::REFUSED_BY_HOST => return format!("{agent} refused it all the same"),
        _ => match outcome.strip_prefix(outcome::HTTP_PREFIX) {
            Some(status) => return format!("the service answered with status {status}"),
            None => return failure_in_words(outcome),
        },
    };
    words.to_owned()
}

fn failure_in_words(code: &str) -> String {
    let parsed: Result<_, serde::de::value::Error> =
        ErrorCode::deserialize(code.into_deserializer());
    let words = match parsed.unwrap_or(ErrorCode::Unknown) {
        ErrorCode::OutcomeUnknown => "no reply came, so it may have taken effect",
        ErrorCode::ServerUnavailable => "it failed, since the server could not be reached",
        ErrorCode::ServerError => "the server answered with an error",
        ErrorCode::SignInRequired | ErrorCode::ConsentRequired => "it failed for want of a sign-in",
        ErrorCode::CredentialRejected => "the service refused the credential",
        ErrorCode::InsufficientScope => "the sign-in lacks a scope for it",
        ErrorCode::SecretMissing => "it failed, since a secret is missing",
        ErrorCode::Internal => "it failed through a fault in Gatepost",
        _ => return format!("it failed: {}", code.replace('_', " ")),
    };
    words.to_owned()
}

/// Nothing below a second, which tells a reader nothing.
fn duration_in_words(milliseconds: u64) -> Option<String> {
    match milliseconds / 1000 {
        0 => None,
        seconds @ ..120 => Some(format!("{seconds} s")),
        seconds @ ..7200 => Some(format!("{} min", seconds / 60)),
        seconds => Some(format!("{} h {} min", seconds / 3600, seconds / 60 % 60)),
    }
}

fn capitalized(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn words(mut entry: Value) -> String {
        entry["kind"] = "call".into();
        entry["client"] = "claude-code".into();
        entry["profile"] = "night".into();
        serde_json::from_str::<AuditEntry>(&entry.to_string()).unwrap().ending_in_words()
    }

    #[test]
    fn an_ending_says_who_decided_and_why_and_how_the_call_ended() {
        let cases = [
            (
                json!({ "decision": "allowed", "by": "host", "outcome": "ok", "duration_ms": 14 }),
                "Claude Code ran it",
            ),
            (
                json!({ "decision": "allowed", "by": "host", "outcome": "left_to_host", "duration_ms": 0 }),
                "It was left to Claude Code; whether it ran is not known",
            ),
            (
                json!({ "decision": "approved", "by": "host", "outcome": "ok", "duration_ms": 4051 }),
                "It got a yes in Claude Code's own dialog; it ran (4 s)",
            ),
            (
                json!({ "decision": "allowed", "by": "rule", "rule": "r3", "outcome": "tool_error" }),
                "Rule r3 allowed it; it failed",
            ),
            (
                json!({ "decision": "allowed", "by": "mode", "outcome": "http_404", "detail": "after a redirect" }),
                "The mode allowed it; the service answered with status 404 (after a redirect)",
            ),
            (
                json!({ "decision": "denied", "by": "owner", "reason": "use the staging database" }),
                "You said no: use the staging database",
            ),
            (
                json!({ "decision": "blocked", "by": "rule", "rule": "r1", "conditions": ["repo is a"], "reason": "frozen" }),
                "Rule r1 (repo is a) blocked it: frozen",
            ),
            (
                json!({ "decision": "missed", "by": "profile" }),
                "Nobody could be asked, since profile night is unattended",
            ),
            (
                json!({ "decision": "refused", "reason": "it is full", "detail": "it is full" }),
                "Gatepost refused it: it is full",
            ),
            (
                json!({ "decision": "withdrawn", "by": "host", "detail": "answered in the agent's own dialog" }),
                "It was answered in Claude Code's own dialog; whether it ran is not known",
            ),
        ];
        for (entry, expected) in cases {
            assert_eq!(words(entry), expected);
        }
    }

    #[test]
    fn no_combination_shows_a_stored_word_or_a_time_of_nothing() {
        let decisions =
            "allowed approved denied blocked hidden missed waiting expired withdrawn refused";
        let deciders = "mode profile administrator rule owner forwarded session_answer continuation host phone grant fetch newer";
        let outcomes = "ok ran tool_error input_required cancelled unused not_sent tool_changed left_to_host refused_by_host http_500 outcome_unknown too_large newer_code";
        for decision in decisions.split(' ') {
            for by in deciders.split(' ') {
                for outcome in outcomes.split(' ').map(Some).chain([None]) {
                    let said = words(
                        json!({ "decision": decision, "by": by, "outcome": outcome, "duration_ms": 0 }),
                    );
                    let has_jargon =
                        ["_", "host", "owner", " ms", "0 s"].iter().any(|it| said.contains(it));
                    assert!(said.starts_with(char::is_uppercase) && !has_jargon, "{said}");
                }
            }
        }
    }
}
