//! Finding the rules that are about a call.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use gatepost_proto::{Class, Effect, Name};
use jiff::Timestamp;

use super::{
    conditions::{Conditions, Facts, Index},
    rule::Rule,
};
use crate::domain::{base::Digest, call::Subject, mcp::Item};

/// The rules, oldest first, indexed so that a decision looks at few of them.
#[derive(Default)]
pub struct RuleBook {
    rules: Vec<Arc<Rule>>,
    by_label: HashMap<Name, LabelRules>,
}

#[derive(Default)]
struct LabelRules {
    by_tool: HashMap<String, RuleSet>,
    by_pattern: RuleSet,
}

/// Each list has the oldest first.
#[derive(Default)]
struct RuleSet {
    plain: Vec<Arc<Rule>>,
    conditional: Vec<Arc<Rule>>,
    /// It numbers the rules as `conditional` does.
    index: Index,
    newest: Option<Arc<Rule>>,
}

impl RuleSet {
    fn add(&mut self, rule: &Arc<Rule>) {
        match &rule.conditions {
            None => self.plain.push(rule.clone()),
            Some(conditions) => {
                self.index.add(self.conditional.len(), conditions);
                self.conditional.push(rule.clone());
            }
        }
        self.newest = Some(rule.clone());
    }
}

impl RuleBook {
    pub fn new(rules: Vec<Arc<Rule>>) -> Self {
        let mut by_label: HashMap<Name, LabelRules> = HashMap::new();
        for rule in &rules {
            let rules_of_label = by_label.entry(rule.label.clone()).or_default();
            if rule.tools.is_none() {
                rules_of_label.by_pattern.add(rule);
            }
            for tool in rule.tools.iter().flat_map(BTreeMap::keys) {
                rules_of_label.by_tool.entry(tool.clone()).or_default().add(rule);
            }
        }
        Self { rules, by_label }
    }

    pub fn all(&self) -> &[Arc<Rule>] {
        &self.rules
    }

    pub fn about<'a>(
        &'a self,
        profile: &'a Name,
        subject: &'a Subject<'a>,
        now: Timestamp,
    ) -> Standing<'a> {
        Standing { profile: Some(profile), ..self.for_all_profiles(subject, now) }
    }

    /// Leaves out the rules that are for one profile.
    pub fn for_all_profiles<'a>(
        &'a self,
        subject: &'a Subject<'a>,
        now: Timestamp,
    ) -> Standing<'a> {
        let rules_of_label = self.by_label.get(subject.label);
        let pinned =
            rules_of_label.and_then(|rules_of_label| rules_of_label.by_tool.get(subject.tool));
        let rules = [pinned, rules_of_label.map(|rules_of_label| &rules_of_label.by_pattern)];
        Standing { rules, profile: None, subject, now }
    }

    /// The server's identity and the tool's definition as the owner last decided about them.
    pub fn last_decided(&self, subject: &Subject<'_>) -> Option<(Digest, &Item)> {
        let rule = self.by_label.get(subject.label)?.by_tool.get(subject.tool)?.newest.as_ref()?;
        Some((rule.identity, rule.tools.as_ref()?.get(subject.tool)?))
    }
}

/// What the rules say of one subject, for one profile.
pub struct Standing<'a> {
    rules: [Option<&'a RuleSet>; 2],
    profile: Option<&'a Name>,
    subject: &'a Subject<'a>,
    now: Timestamp,
}

impl<'a> Standing<'a> {
    /// The newest class that the owner gave it, or else the one that it has by nature.
    pub fn class(&self) -> Class {
        let subject = self.subject;
        let given = self.newest_first(Effect::Classify).find(|rule| {
            rule.is_pinned_to(subject) || rule.tightens(subject.class) && rule.names(subject)
        });
        given.and_then(|rule| rule.class).unwrap_or(subject.class)
    }

    /// A block without conditions.
    pub fn block(&self) -> Option<&'a Arc<Rule>> {
        self.blocks().next()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &'a Arc<Rule>> {
        self.newest_first(Effect::Block).filter(|rule| rule.names(self.subject))
    }

    /// An allow without conditions.
    pub fn allow(&self) -> Option<&'a Arc<Rule>> {
        self.allows().next()
    }

    pub fn allows(&self) -> impl Iterator<Item = &'a Arc<Rule>> {
        self.newest_first(Effect::Allow).filter(|rule| rule.is_pinned_to(self.subject))
    }

    /// The conditional rules for it that these arguments may meet, newest first.
    pub fn candidates(&self, facts: Facts<'_>) -> Vec<(&'a Arc<Rule>, &'a Conditions)> {
        let of = |set: &'a RuleSet| {
            set.index.candidates(facts).into_iter().map(|it| &set.conditional[it])
        };
        self.rules
            .into_iter()
            .flatten()
            .flat_map(of)
            .rev()
            .filter_map(|rule| self.with_conditions(rule))
            .collect()
    }

    pub fn has_many_paths(&self) -> bool {
        self.rules.into_iter().flatten().any(|set| set.index.has_many_paths())
    }

    /// All its conditional rules, newest first.
    pub fn conditional(&self) -> impl Iterator<Item = (&'a Arc<Rule>, &'a Conditions)> {
        self.rules
            .into_iter()
            .flatten()
            .flat_map(|set| &set.conditional)
            .rev()
            .filter_map(|rule| self.with_conditions(rule))
    }

    /// The conditions of its blocks. No block is pinned to a tool.
    pub fn conditional_blocks(&self) -> impl Iterator<Item = &'a Conditions> {
        let by_pattern = self.rules[1].into_iter().flat_map(|set| &set.conditional);
        let blocks = by_pattern.filter(|rule| rule.effect == Effect::Block);
        blocks.filter_map(|rule| Some(self.with_conditions(rule)?.1))
    }

    fn with_conditions(&self, rule: &'a Arc<Rule>) -> Option<(&'a Arc<Rule>, &'a Conditions)> {
        let is_about_it = rule.is_about(self.subject);
        Some((rule, rule.conditions.as_ref().filter(|_| is_about_it && self.binds(rule))?))
    }

    fn newest_first(&self, effect: Effect) -> impl Iterator<Item = &'a Arc<Rule>> {
        let plain = self.rules.into_iter().flatten().flat_map(|set| &set.plain);
        plain.rev().filter(move |rule| rule.effect == effect && self.binds(rule))
    }

    fn binds(&self, rule: &Rule) -> bool {
        rule.is_live(self.now) && rule.profile.as_ref().is_none_or(|own| Some(own) == self.profile)
    }
}
