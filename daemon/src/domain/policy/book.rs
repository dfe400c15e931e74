//! Finding the rules that are about a call.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use gatepost_proto::{
    Class, Effect, Name,
    built_in::{HostBlock, shared_argument},
};
use jiff::Timestamp;

use super::{
    conditions::{Conditions, Facts, Index, Test},
    rule::Rule,
};
use crate::domain::{arguments::Argument, base::Digest, call::Subject, mcp::Item};

/// The rules, oldest first, indexed so that a decision looks at few of them, and so does adding one.
#[derive(Clone, Default)]
pub struct RuleBook {
    rules: Vec<Arc<Rule>>,
    by_label: HashMap<Name, LabelRules>,
    by_wording: HashMap<Digest, Vec<Arc<Rule>>>,
    about_files: Vec<Arc<Rule>>,
    /// When each rule that has an end reaches it, earliest first.
    ends: Vec<Timestamp>,
    host_blocks: BTreeSet<HostBlock>,
}

#[derive(Clone, Default)]
struct LabelRules {
    by_tool: HashMap<String, RuleSet>,
    by_pattern: RuleSet,
    restricting: Vec<Arc<Rule>>,
}

/// Each list has the oldest first.
#[derive(Clone, Default)]
struct RuleSet {
    plain: Vec<Arc<Rule>>,
    conditional: Vec<Arc<Rule>>,
    /// It numbers the rules as `conditional` does.
    index: Index,
    newest: Option<Arc<Rule>>,
    /// The rules that restrict by a test of a path.
    with_paths: Vec<Arc<Rule>>,
    /// The arguments that a rule reads as commands.
    command_arguments: BTreeSet<Argument>,
    asks_about_files: bool,
}

impl LabelRules {
    fn add(&mut self, rule: &Arc<Rule>) {
        if rule.effect.restricts() {
            self.restricting.push(rule.clone());
        }
        if rule.tools.is_none() {
            self.by_pattern.add(rule);
        }
        for tool in rule.tools.iter().flat_map(BTreeMap::keys) {
            self.by_tool.entry(tool.clone()).or_default().add(rule);
        }
    }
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
        for condition in rule.all_conditions() {
            self.command_arguments
                .extend(condition.is_of_parts().then(|| condition.argument.clone()));
            self.asks_about_files |= matches!(condition.test, Test::Involves(_));
        }
        self.with_paths.extend(rule.path_tests().next().map(|_| rule.clone()));
        self.newest = Some(rule.clone());
    }
}

impl RuleBook {
    pub fn new(rules: Vec<Arc<Rule>>) -> Self {
        let mut book = Self::default();
        rules.into_iter().for_each(|rule| book.add(rule));
        book
    }

    /// Makes it the newest rule.
    pub fn add(&mut self, rule: Arc<Rule>) {
        if rule.protection.is_none() {
            self.by_label.entry(rule.label.clone()).or_default().add(&rule);
        }
        if is_about_files(&rule) {
            self.about_files.push(rule.clone());
        }
        if let Some(end) = rule.expires_at {
            self.ends.insert(self.count_expired(end), end);
        }
        self.host_blocks.extend(rule.as_host_block());
        self.by_wording.entry(wording(&rule)).or_default().push(rule.clone());
        self.rules.push(rule);
    }

    /// The rules whose place a new one can take, oldest first.
    pub fn replaced_by<'a>(&'a self, new: &'a Rule) -> impl Iterator<Item = &'a Arc<Rule>> {
        self.by_wording.get(&wording(new)).into_iter().flatten().filter(|old| new.replaces(old))
    }

    pub fn count_expired(&self, now: Timestamp) -> usize {
        self.ends.partition_point(|&end| end <= now)
    }

    pub fn next_end(&self, now: Timestamp) -> Option<Timestamp> {
        self.ends.get(self.count_expired(now)).copied()
    }

    pub fn host_blocks(&self) -> &BTreeSet<HostBlock> {
        &self.host_blocks
    }

    /// The protections, and the rules that restrict the agents' own tools by a path alone.
    pub fn about_files(&self) -> &[Arc<Rule>] {
        &self.about_files
    }

    /// A label's blocks and ask rules.
    pub fn restricting(&self, label: &Name) -> &[Arc<Rule>] {
        self.by_label.get(label).map_or(&[], |it| &it.restricting)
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

fn wording(rule: &Rule) -> Digest {
    Digest::of([&*rule.label, rule.in_words().as_str()])
}

fn is_about_files(rule: &Rule) -> bool {
    let is_of_path = |it: &super::Condition| {
        it.test.is_of_paths() && shared_argument(&it.argument.to_string()) == "path"
    };
    let has_only_paths = rule.conditions.is_some() && rule.all_conditions().iter().all(is_of_path);
    rule.protection.is_some()
        || rule.effect.restricts() && rule.label == Name::host() && has_only_paths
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

    /// An ask rule without conditions.
    pub fn ask(&self) -> Option<&'a Arc<Rule>> {
        self.asks().next()
    }

    pub fn asks(&self) -> impl Iterator<Item = &'a Arc<Rule>> {
        self.newest_first(Effect::Ask).filter(|rule| rule.names(self.subject))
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

    pub fn has_many_to_look_up(&self) -> bool {
        self.rules.into_iter().flatten().any(|set| set.index.has_many_to_look_up())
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

    /// Its rules that restrict by a test of a path.
    pub fn with_paths(&self) -> impl Iterator<Item = &'a Arc<Rule>> {
        let all = self.rules.into_iter().flatten().flat_map(|set| &set.with_paths);
        all.filter(|rule| self.with_conditions(rule).is_some())
    }

    pub fn command_arguments(&self) -> BTreeSet<Argument> {
        self.rules.into_iter().flatten().flat_map(|set| &set.command_arguments).cloned().collect()
    }

    pub fn asks_about_files(&self) -> bool {
        self.rules.into_iter().flatten().any(|set| set.asks_about_files)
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
        rule.binds(self.profile, self.now)
    }
}
