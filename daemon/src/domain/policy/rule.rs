//! The owner's standing decisions.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use gatepost_proto::{
    self as proto, Class, Effect, Name,
    built_in::{HostBlock, Shared},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Protection,
    conditions::{Condition, Conditions, Fit, Test},
    request_pattern,
};
use crate::domain::{
    base::{Digest, Pattern},
    call::{CONNECT, MUTATION, PUSH, PUSH_DELETE, Subject, UnreadableKind},
    mcp::Item,
};

/// A stored record, so fields are only ever added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rule {
    pub id: String,
    pub effect: Effect,
    pub class: Option<Class>,
    pub label: Name,
    pub pattern: Pattern,
    pub profile: Option<Name>,
    pub expires_at: Option<Timestamp>,
    pub identity: Digest,
    /// The tools that it is pinned to. A rule without them goes by its pattern.
    pub tools: Option<BTreeMap<String, Item>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Conditions>,
    /// What the model is told when the rule stops its call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The files that it keeps from every tool. Its label and pattern then say nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protection: Option<Box<Protection>>,
    /// How often it was made again, each time with an entry in the audit log under the same id.
    #[serde(default)]
    pub times_renewed: u32,
}

impl Rule {
    /// For all profiles and until it is revoked. It has no id yet.
    pub fn new(effect: Effect, label: Name, pattern: Pattern, identity: Digest) -> Self {
        Self {
            id: String::new(),
            effect,
            class: None,
            label,
            pattern,
            profile: None,
            expires_at: None,
            identity,
            tools: None,
            conditions: None,
            reason: None,
            protection: None,
            times_renewed: 0,
        }
    }

    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|expiry| now < expiry)
    }

    /// Whether it holds for this profile now. With no profile, only a rule for all of them does.
    pub fn binds(&self, profile: Option<&Name>, now: Timestamp) -> bool {
        self.is_live(now) && self.profile.as_ref().is_none_or(|own| Some(own) == profile)
    }

    pub fn is_of_connections(&self) -> bool {
        self.pattern.as_str().starts_with(CONNECT)
    }

    /// It has one if it is an ask rule of the careful set.
    pub fn name(&self) -> Option<String> {
        match self.all_conditions() {
            [Condition { test: Test::Involves(concern), .. }]
                if self.effect == Effect::Ask && self.label == Name::host() =>
            {
                Some(format!("careful/{concern}"))
            }
            _ => None,
        }
    }

    /// What a sentence calls it.
    pub fn title(&self) -> String {
        match (self.name(), &self.protection) {
            (Some(name), _) => format!("the rule {name}"),
            (_, Some(protection)) => format!("the protection of {protection}"),
            _ => format!("the rule \"{} {}/{}\"", self.effect, self.label, self.in_words()),
        }
    }

    pub fn all_conditions(&self) -> &[Condition] {
        self.conditions.as_ref().map_or(&[], Conditions::all)
    }

    /// The tests by which it keeps files from a call.
    pub(super) fn path_tests(&self) -> impl Iterator<Item = &Test> {
        let is_guard = |it: &&Condition| {
            it.test.is_of_paths() || matches!(it.test, Test::Reads(_) | Test::Within(_))
        };
        self.all_conditions()
            .iter()
            .filter(|_| self.effect.restricts())
            .filter(is_guard)
            .map(|it| &it.test)
    }

    /// How a file stands to its protection or to its tests of paths.
    pub(super) fn guards(&self, file: &Path, workspace: Option<&Path>) -> Fit {
        let by_tests = self.path_tests().map(|test| test.fit_of_path(file, workspace));
        by_tests.chain(self.protection.iter().map(|it| it.covers(file))).max().unwrap_or(Fit::Fails)
    }

    /// The directories that all the files that it guards lie in. Nothing if they may lie anywhere.
    pub(super) fn directories(&self, workspace: Option<&Path>) -> Option<Vec<PathBuf>> {
        let protected = self.protection.iter().map(|it| Vec::from_iter(it.directories().cloned()));
        let each = self.path_tests().map(|test| test.directories(workspace)).chain(protected);
        each.map(|it| (!it.is_empty()).then_some(it))
            .collect::<Option<Vec<_>>>()
            .map(|all| all.concat())
    }

    /// Whether it restricts this tool of the agents, by any of the tool's common names.
    pub(super) fn names_shared(&self, tool: Shared) -> bool {
        tool.common_names().iter().any(|name| self.pattern.matches_in_any_case(name))
    }

    /// Its glob and its conditions, for a person to read.
    pub fn in_words(&self) -> String {
        if let Some(protection) = &self.protection {
            return protection.to_string();
        }
        format!(
            "{}{}",
            self.pattern,
            self.conditions.iter().map(ToString::to_string).collect::<String>()
        )
    }

    /// As the API shows it while nothing has changed under it.
    pub fn shown(&self) -> proto::Rule {
        proto::Rule {
            id: self.id.clone(),
            effect: self.effect,
            class: self.class,
            label: self.label.clone(),
            pattern: self.in_words(),
            glob: self
                .protection
                .as_ref()
                .map_or_else(|| self.pattern.to_string(), |it| it.target()),
            conditions: self.conditions.as_ref().map(Conditions::texts).unwrap_or_default(),
            reason: self.reason.clone(),
            name: self.name(),
            writes_only: self.protection.as_ref().is_some_and(|it| it.writes_only),
            servers_only: self.protection.as_ref().is_some_and(|it| it.servers_only),
            profile: self.profile.clone(),
            session: None,
            expires_at: self.expires_at,
            tools: self.tools.iter().flat_map(BTreeMap::keys).cloned().collect(),
            changed_tools: Vec::new(),
            is_void: false,
            usage: None,
            is_unused: false,
        }
    }

    /// What a hook must know of it while no daemon answers, if it can stop an agent's own tool.
    pub fn as_host_block(&self) -> Option<HostBlock> {
        (self.effect.restricts() && self.shown().needs_hook())
            .then(|| HostBlock { profile: self.profile.clone(), expires_at: self.expires_at })
    }

    /// Whether it can take the place of `old`. A shorter allow does, since that only tightens.
    pub fn replaces(&self, old: &Self) -> bool {
        let end = |rule: &Self| rule.expires_at.unwrap_or(Timestamp::MAX);
        (self.effect, &self.label, self.pattern.as_str(), &self.profile)
            == (old.effect, &old.label, old.pattern.as_str(), &old.profile)
            && self.conditions == old.conditions
            && (self.protection.is_none() || self.in_words() == old.in_words())
            && (self.effect == Effect::Allow || end(self) >= end(old))
    }

    /// A rule that restricts goes by name alone. So it also covers other spellings, and tools and
    /// servers that change or are yet to come. A name may have the characters of a glob in it.
    pub(super) fn names(&self, subject: &Subject<'_>) -> bool {
        subject.unreadable.is_some_and(|it| self.may_cover(it.kind))
            || subject
                .names()
                .any(|name| name == self.pattern.as_str() || self.pattern.matches(name))
            || subject.block_aliases.iter().any(|name| self.pattern.matches_in_any_case(name))
    }

    /// Whether it is about something that an unreadable request may do beyond its names.
    fn may_cover(&self, kind: UnreadableKind) -> bool {
        let may_name = |method| request_pattern::may_name(self.pattern.as_str(), method);
        match kind {
            UnreadableKind::Batch => true,
            UnreadableKind::Push => false,
            UnreadableKind::PushToAnyRepository => may_name(PUSH) || may_name(PUSH_DELETE),
            UnreadableKind::Graphql => may_name(MUTATION),
        }
    }

    /// Whether it has a say about some calls of the subject, for some profile.
    pub fn is_about(&self, subject: &Subject<'_>) -> bool {
        match self.effect {
            Effect::Protect => false,
            Effect::Block | Effect::Ask => self.names(subject),
            _ => self.is_pinned_to(subject),
        }
    }

    pub(super) fn tightens(&self, natural: Class) -> bool {
        let rank = |class: Class| match class {
            Class::Read => 0,
            Class::Write => 1,
            _ => 2,
        };
        self.class.is_some_and(|class| rank(class) > rank(natural))
    }

    /// Whether the subject is still what the owner decided about.
    pub(super) fn is_pinned_to(&self, subject: &Subject<'_>) -> bool {
        self.identity == subject.identity
            && subject.unreadable.is_none()
            && match &self.tools {
                None => subject.names().any(|name| self.pattern.matches(name)),
                Some(tools) => (tools.get(subject.tool).zip(subject.definition))
                    .is_some_and(|(then, now)| then.pin == now.pin),
            }
    }
}
