//! The rules on the entity sets that a request may reach from its own.

use std::sync::Arc;

use gatepost_proto::Class;

use super::{Policy, Rule, request_pattern};
use crate::domain::call::{Call, Caller, Description, Detour, Subject};

impl Policy {
    /// Whether a rule restricts this method on some path, so that it matters where a detour leads.
    pub fn restricts_method_of(&self, call: &Call, detour: &Detour) -> bool {
        self.restricting(&call.caller, call, detour).next().is_some()
    }

    /// A rule that restricts what the call may reach, with the name of that if it is known.
    pub(super) fn restricted_detour<'a>(
        &'a self,
        caller: &'a Caller,
        call: &'a Call,
    ) -> Option<(&'a Arc<Rule>, Option<&'a str>)> {
        let mut detours = call.descriptions.iter().filter_map(|description| match description {
            Description::Detour(detour) if detour.is_odata => Some(detour),
            _ => None,
        });
        detours.find_map(|detour| {
            let rules = Vec::from_iter(self.restricting(caller, call, detour));
            let first = *rules.first()?;
            let by_name = detour.names.iter().find_map(|name| {
                let aliases = names_of_set(detour, name);
                let subject = Subject::named(&call.label, call.identity, "", Class::Read);
                let subject = Subject { block_aliases: &aliases, ..subject };
                Some((*rules.iter().find(|rule| rule.names(&subject))?, Some(&**name)))
            });
            by_name.or(detour.may_be_any.then_some((first, None)))
        })
    }

    fn restricting<'a>(
        &'a self,
        caller: &'a Caller,
        call: &'a Call,
        detour: &'a Detour,
    ) -> impl Iterator<Item = &'a Arc<Rule>> {
        self.rules.restricting(&call.label).iter().filter(move |rule| {
            let pattern = rule.pattern.as_str();
            let is_for_method = methods_of(detour).any(|it| request_pattern::may_name(pattern, it));
            // A rule for every path has been judged with the request itself.
            let is_judged = (pattern == "*" || pattern.ends_with(":*"))
                && (rule.conditions.is_some() || rule.names(&call.subject()));
            is_for_method && !is_judged && rule.binds(Some(&caller.profile), self.now)
        })
    }
}

fn methods_of(detour: &Detour) -> impl Iterator<Item = &str> {
    let is_update = matches!(&*detour.method, "MERGE" | "PATCH");
    if is_update { vec!["MERGE", "PATCH"] } else { vec![&*detour.method] }.into_iter()
}

/// The ways in which a rule may name a set, or all of its members.
fn names_of_set(detour: &Detour, set: &str) -> Vec<String> {
    let paths = detour.services.iter().flat_map(|service| {
        ["", "/", "(…)", "/…"].map(|ending| format!("{service}/{set}{ending}"))
    });
    paths
        .flat_map(|path| methods_of(detour).map(move |method| format!("{method}:{path}")))
        .collect()
}
