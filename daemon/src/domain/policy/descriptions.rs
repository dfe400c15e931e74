//! The rules that are about another description of a call, such as the POST that carries a mutation.

use super::{Policy, Ruling, Strictness, allows};
use crate::domain::call::{Call, Caller, Description};

impl Policy {
    /// `own` is what the call gets by its own names and arguments.
    pub(super) fn with_descriptions(&self, caller: &Caller, call: &Call, own: Ruling) -> Ruling {
        let mut ruling = own;
        for description in &call.descriptions {
            let (Description::Same(part) | Description::Suspected(part)) = description else {
                continue;
            };
            let subject = call.subject_of(part);
            let standing = self.rules.about(&caller.profile, &subject, self.now);
            if let Some(restriction) = self.restriction(&standing, caller, &subject) {
                let restricted = restriction.ruling(&subject);
                if restricted.strictness() > ruling.strictness() {
                    ruling = restricted;
                }
            } else if let (Ruling::Ask, Description::Same(_), Some(arguments)) =
                (&ruling, description, subject.arguments)
                && let Some(rule) = allows::covering(&standing, self.facts(caller, arguments), None)
            {
                ruling = Ruling::Run(Some(rule.clone()));
            }
        }
        let is_lenient = ruling.strictness() < Strictness::AsksEachTime;
        let restricted = is_lenient.then(|| self.restricted_detour(caller, call)).flatten();
        restricted.map_or(ruling, |(rule, _)| Ruling::AskByRule(rule.clone()))
    }
}
