//! The allows with conditions that cover a call, alone or together.

use std::sync::Arc;

use gatepost_proto::{Effect, built_in::LEAVES_SANDBOX};

use super::{
    Policy, Rule,
    book::Standing,
    conditions::{Conditions, Cover, Facts},
};
use crate::domain::{
    arguments::{Argument, Key},
    call::Call,
};

type Allow<'a> = (&'a Arc<Rule>, &'a Conditions);

/// Only the allows that have a condition on `named` count, if that is given.
pub(super) fn covering<'a>(
    standing: &Standing<'a>,
    facts: Facts<'_>,
    named: Option<&Argument>,
) -> Option<&'a Arc<Rule>> {
    let allows = counting(standing.candidates(facts), facts, named);
    if let Some((rule, _)) = allows.iter().find(|it| it.1.allow(facts)) {
        return Some(rule);
    }
    let shares =
        Vec::from_iter(allows.iter().filter_map(|(rule, it)| Some((*rule, it.share(facts)?))));
    // Each part of a command may be covered by another rule.
    let (_, (argument, _)) = shares.first()?;
    let (rules, grants): (Vec<_>, _) =
        shares.iter().filter(|it| it.1.0 == *argument).map(|(rule, it)| (*rule, it.1)).unzip();
    Cover { grants, facts }.of_argument(argument).map(|at| rules[at])
}

fn counting<'a>(
    mut rules: Vec<Allow<'a>>,
    facts: Facts<'_>,
    named: Option<&Argument>,
) -> Vec<Allow<'a>> {
    rules.retain(|(rule, it)| {
        rule.effect == Effect::Allow && named.is_none_or(|argument| it.name(argument, facts))
    });
    rules
}

impl Policy {
    /// The conditions of the allows that may cover some parts of the call's command.
    pub(super) fn allows_beside(&self, call: &Call) -> Vec<Conditions> {
        let (subject, facts) = (call.subject(), self.facts(&call.caller, &call.arguments));
        let standing = self.rules.about(&call.caller.profile, &subject, self.now);
        let named = call.leaves_sandbox().then(|| Argument::of(&[Key::new(LEAVES_SANDBOX)]));
        let allows = counting(standing.candidates(facts), facts, named.as_ref());
        allows.into_iter().filter(|it| it.1.share(facts).is_some()).map(|it| it.1.clone()).collect()
    }
}
