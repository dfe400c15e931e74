//! The narrow rule that would have let a call run without a question.

use std::sync::Arc;

use gatepost_proto::CallSummary;

use super::{Policy, Rule, Ruling, conditions::Condition, offer};
use crate::domain::{
    base::{Pattern, ProgramMask, harmless, is_among},
    call::{Call, Contents},
};

const MAX_NAME_BYTES: usize = 512;

/// What the audit log says of a call that asked.
#[derive(Debug)]
pub enum Remedy {
    /// What to give `gatepost allow`.
    Allow { name: String, conditions: Vec<String>, only: Option<String> },
    /// This rule asks each time.
    AskedBy(Arc<Rule>),
    /// Why else there is none, as a sentence.
    None(String),
}

impl Policy {
    /// The conditions tell no more of the call than the rest of its entry does.
    pub fn remedy(
        &self,
        call: &Call,
        summary: Option<&CallSummary>,
        secrets: Option<&ProgramMask>,
    ) -> Remedy {
        let none = |why: &str| Remedy::None(why.to_owned());
        let allow_only = |tool: &str, conditions, only| match tool.len() <= MAX_NAME_BYTES {
            true => Remedy::Allow {
                name: format!("{}/{}", call.label, Pattern::literal(tool)),
                conditions,
                only,
            },
            false => none("Its name is too long for a rule."),
        };
        let allow = |tool: &str, conditions| allow_only(tool, conditions, None);
        match self.judge_call(&call.caller, call).1 {
            Ruling::AskByRule(rule) => return Remedy::AskedBy(rule),
            Ruling::AskEachTime(why) => {
                return Remedy::None(format!("No rule was on offer: {why}."));
            }
            _ => {}
        }
        match (&call.contents, &call.collection) {
            (Contents::Unreadable(_), _) => {
                return none("It cannot be read, so no rule can allow it.");
            }
            (Contents::Push(push), _) if push.deletes() => {
                return none("It deletes a ref, so no rule is offered.");
            }
            (Contents::Push(push), _) => return allow(&call.tool, offer::push::on_refs(push)),
            (Contents::Single, Some(collection)) => return allow(collection, Vec::new()),
            (Contents::Single, None) if call.is_overridden() => {
                return none("It may stand for another request, so no rule is offered.");
            }
            (Contents::Single, None) => {}
            (Contents::Batch { .. } | Contents::Connection { .. }, _) => {
                return allow(&call.tool, Vec::new());
            }
        }
        let Some(offer) = self.offer(call) else {
            return none("No narrow rule was safe to offer for it.");
        };
        let told = summary.and_then(|it| serde_json::to_string(it).ok()).unwrap_or_default();
        let is_kept = |condition: &&Condition| {
            let text = condition.to_string();
            let has_secret = secrets.is_some_and(|mask| mask.apply_to_text(&text).is_some());
            !has_secret
                && (self.config.audit.arguments
                    || summary.is_some() && tells_no_more(condition, &told))
        };
        let kept = Vec::from_iter(offer.all().iter().filter(is_kept));
        // An argument keeps all of its values or none, and a rule without a place is not narrow.
        let lost = || offer.all().iter().filter(|it| !kept.contains(it));
        let whole = kept.iter().filter(|it| lost().all(|other| other.argument != it.argument));
        let conditions = Vec::from_iter(whole.map(ToString::to_string));
        let loses_reach = lost().any(|it| {
            it.argument.names_command() || it.argument.names_words() || it.argument.names_path()
        });
        match loses_reach || conditions.is_empty() && lost().next().is_some() {
            true => none(
                "Its rule would hold values that the log does not keep. Take its offer when it asks.",
            ),
            false => {
                // The keys of a map may be contents.
                let is_name = |name: &str| harmless::word(name) == name;
                let only =
                    offer.only().filter(|it| !conditions.is_empty() && it.split(' ').all(is_name));
                allow_only(&call.tool, conditions, only)
            }
        }
    }
}

/// Whether it only names a directory, or each of its words is in the summary.
fn tells_no_more(condition: &Condition, summary: &str) -> bool {
    let (test, value) = condition.test_and_value();
    let mut words = value.split([' ', '"', '\'', '\\']).filter(|word| !word.is_empty());
    is_among("under inside reads within host", test) || words.all(|word| summary.contains(word))
}
