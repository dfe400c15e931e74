//! The blocks, ask rules and protections that cover a call.

use std::{path::Path, sync::Arc};

use gatepost_proto::{Effect, Name, built_in::Shared};

use super::{
    Policy, Refusal, Rule, Ruling,
    book::Standing,
    conditions::{Facts, Fit, Hit, Uses, on_files},
};
use crate::domain::call::{Caller, Subject, Unreadable};

/// A rule that may stop a call.
pub(super) struct Restriction<'a> {
    pub rule: &'a Arc<Rule>,
    pub fit: Fit,
    /// What the call does that the rule is about, if that is more than its name and arguments say.
    pub what: Option<String>,
}

impl Policy {
    /// The strictest of them. A refusal is stricter than a question, and a sure question than a doubt.
    pub(super) fn restriction<'a>(
        &'a self,
        standing: &Standing<'a>,
        caller: &Caller,
        subject: &Subject<'_>,
    ) -> Option<Restriction<'a>> {
        let by_name = standing.block().or_else(|| standing.ask());
        let mut all =
            Vec::from_iter(by_name.map(|rule| Restriction { rule, fit: Fit::Holds, what: None }));
        if let Some(facts) = subject.arguments.map(|it| self.facts(caller, it)) {
            for (rule, conditions) in
                standing.candidates(facts).into_iter().filter(|it| it.0.effect.restricts())
            {
                let (fit, what) = conditions.block_with_cause(facts);
                all.push(Restriction { rule, fit, what });
            }
            let found = |rule, hit: Option<Hit>| {
                hit.map(|it| Restriction { rule, fit: it.fit, what: Some(it.what) })
            };
            for (rule, uses) in self.file_rules(caller, subject) {
                all.extend(found(rule, reach_of(rule, uses, facts)));
            }
        }
        let refuses = |it: &Restriction<'_>| it.fit == Fit::Holds && it.rule.effect != Effect::Ask;
        all.into_iter().filter(|it| it.fit != Fit::Fails).max_by_key(|it| {
            (
                refuses(it),
                it.fit == Fit::Holds,
                it.rule.protection.is_none(),
                it.rule.conditions.is_none(),
            )
        })
    }

    /// The rules that keep files from this call although they do not name its tool. They are the
    /// protections, and for an agent's own tools the rules about what it reads or edits.
    pub(super) fn file_rules(
        &self,
        caller: &Caller,
        subject: &Subject<'_>,
    ) -> Vec<(&Arc<Rule>, Uses)> {
        let is_host = *subject.label == Name::host();
        let is_api = || self.config.labels.get(subject.label).is_some_and(|it| it.is_api());
        let is_file_tool = [Shared::Read, Shared::Edit].iter().any(|it| it.name() == subject.tool);
        let uses = |rule: &Rule| match &rule.protection {
            Some(protection) if is_host && protection.servers_only || is_api() => None,
            Some(protection) => {
                Some(if protection.writes_only { Uses::Writing } else { Uses::All })
            }
            None if !is_host || is_file_tool || rule.is_about(subject) => None,
            None => match [Shared::Read, Shared::Edit].map(|tool| rule.names_shared(tool)) {
                [true, true] => Some(Uses::All),
                [true, false] => Some(Uses::Reading),
                [false, true] => Some(Uses::Writing),
                [false, false] => None,
            },
        };
        let binding =
            self.rules.about_files().iter().filter(|it| it.binds(Some(&caller.profile), self.now));
        binding.filter_map(|rule| Some((rule, uses(rule)?))).collect()
    }
}

fn reach_of(rule: &Rule, uses: Uses, facts: Facts<'_>) -> Option<Hit> {
    let covers = |path: &Path| rule.guards(path, facts.workspace);
    on_files(uses, None, true, &covers, facts)
}

impl Restriction<'_> {
    pub fn ruling(self, subject: &Subject<'_>) -> Ruling {
        match (self.fit, self.rule.effect, self.what) {
            (Fit::Unclear(_), ..) | (_, Effect::Ask, _) => Ruling::AskByRule(self.rule.clone()),
            (.., Some(what)) if self.rule.protection.is_some() || !self.rule.is_about(subject) => {
                let target = self.rule.protection.as_ref().map_or_else(
                    || format!("{}/{}", self.rule.label, self.rule.in_words()),
                    ToString::to_string,
                );
                Ruling::Refuse(Refusal::Blocked {
                    rule: self.rule.clone(),
                    name: format!("{target}, and {what}"),
                })
            }
            _ => blocked(self.rule, subject),
        }
    }
}

pub(super) fn blocked(rule: &Arc<Rule>, subject: &Subject<'_>) -> Ruling {
    let name = match subject.unreadable {
        Some(Unreadable { kind, cause, .. }) => format!(
            "some requests to {}, and this {kind} cannot be read to rule them out: {cause}",
            subject.label
        ),
        None => rule.conditions.iter().fold(subject.name(), |name, it| format!("{name}{it}")),
    };
    match rule.effect {
        Effect::Ask => Ruling::AskByRule(rule.clone()),
        _ => Ruling::Refuse(Refusal::Blocked { rule: rule.clone(), name }),
    }
}
