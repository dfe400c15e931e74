//! The owner's standing decisions.

use std::collections::BTreeMap;

use gatepost_proto::{self as proto, Class, Effect, Name};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::conditions::Conditions;
use crate::domain::{
    base::{Digest, Pattern},
    call::Subject,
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
}

impl Rule {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|expiry| now < expiry)
    }

    /// Its glob and its conditions, for a person to read.
    pub fn in_words(&self) -> String {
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
            glob: self.pattern.as_str().to_owned(),
            conditions: self.conditions.as_ref().map(Conditions::texts).unwrap_or_default(),
            reason: None,
            name: None,
            writes_only: false,
            servers_only: false,
            profile: self.profile.clone(),
            session: None,
            expires_at: self.expires_at,
            tools: self.tools.iter().flat_map(BTreeMap::keys).cloned().collect(),
            changed_tools: Vec::new(),
            is_void: false,
            usage: None,
        }
    }

    /// Whether it can take the place of `old`. A shorter allow does, since that only tightens.
    pub fn replaces(&self, old: &Self) -> bool {
        let end = |rule: &Self| rule.expires_at.unwrap_or(Timestamp::MAX);
        (self.effect, &self.label, self.pattern.as_str(), &self.profile)
            == (old.effect, &old.label, old.pattern.as_str(), &old.profile)
            && self.conditions == old.conditions
            && (self.effect == Effect::Allow || end(self) >= end(old))
    }

    /// A rule that restricts goes by name alone. So it also covers other spellings, and tools and
    /// servers that change or are yet to come. A name may have the characters of a glob in it.
    pub(super) fn names(&self, subject: &Subject<'_>) -> bool {
        subject.unreadable.is_some()
            || subject
                .names()
                .any(|name| name == self.pattern.as_str() || self.pattern.matches(name))
            || subject.block_aliases.iter().any(|name| self.pattern.matches_in_any_case(name))
    }

    /// Whether it has a say about some calls of the subject, for some profile.
    pub fn is_about(&self, subject: &Subject<'_>) -> bool {
        if self.effect == Effect::Block { self.names(subject) } else { self.is_pinned_to(subject) }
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
