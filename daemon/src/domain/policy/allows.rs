//! The allows with conditions that cover a call, alone or together.

use std::{collections::BTreeSet, sync::Arc};

use gatepost_proto::{Effect, built_in::LEAVES_SANDBOX};

use super::{
    Policy, Rule, Ruling,
    book::Standing,
    conditions::{Condition, Conditions, Cover, Facts},
};
use crate::domain::{arguments::Argument, call::Call};

/// Of more allows than this that have a share in a command, all count as needed.
const MAX_SHARES_TRIED: usize = 16;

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
        rule.effect == Effect::Allow && named.is_none_or(|argument| it.are_about(argument, facts))
    });
    rules
}

impl Policy {
    /// The ids of the further allows without which `first` would not have let the call run.
    pub fn allows_needed_beside(&self, first: &Rule, call: &Call) -> Vec<String> {
        let of_parts = call.parts().filter_map(|part| match self.judge(&call.caller, &part).1 {
            Ruling::Run(rule) => rule,
            _ => None,
        });
        let mut ids = BTreeSet::from_iter(of_parts.map(|rule| rule.id.clone()));
        if first.all_conditions().iter().any(Condition::is_of_parts) {
            ids.extend(self.sharing_command(first, call));
        }
        ids.remove(&first.id);
        Vec::from_iter(ids)
    }

    fn sharing_command(&self, first: &Rule, call: &Call) -> Vec<String> {
        let subject = call.subject();
        let facts = self.facts(&call.caller, &call.arguments);
        let own = first.conditions.as_ref().filter(|it| !it.allow(facts));
        let Some((argument, _)) = own.and_then(|it| it.share(facts)) else { return Vec::new() };
        let standing = self.rules.about(&call.caller.profile, &subject, self.now);
        let allows = counting(standing.candidates(facts), facts, None);
        let mut shares = Vec::from_iter(allows.iter().filter_map(|(rule, it)| {
            let (_, grant) = it.share(facts).filter(|share| share.0 == argument)?;
            Some((&rule.id, grant))
        }));
        let tried = if shares.len() <= MAX_SHARES_TRIED { shares.len() } else { 0 };
        for at in (0..tried).rev() {
            let mut grants = Vec::from_iter(shares.iter().map(|share| share.1));
            grants.remove(at);
            let rest = Cover { grants, facts };
            if *shares[at].0 != first.id && rest.of_argument(argument).is_some() {
                shares.remove(at);
            }
        }
        shares.into_iter().map(|(id, _)| id.clone()).collect()
    }

    /// The conditions of the allows that may cover some parts of the call's command.
    pub(super) fn allows_beside(&self, call: &Call) -> Vec<Conditions> {
        let subject = call.subject();
        let facts = self.facts(&call.caller, &call.arguments);
        let standing = self.rules.about(&call.caller.profile, &subject, self.now);
        let named = call.leaves_sandbox().then(|| Argument::named(LEAVES_SANDBOX));
        let allows = counting(standing.candidates(facts), facts, named.as_ref());
        allows.into_iter().filter(|it| it.1.share(facts).is_some()).map(|it| it.1.clone()).collect()
    }
}
