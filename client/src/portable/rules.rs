//! Rules as an export writes them.

use std::{fmt, ops::Not};

use gatepost_proto::{Class, Effect, Name, NewRule, Rule};
use serde::{Deserialize, Serialize};

/// A rule about tools. The list that it stands in gives its effect.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PortableRule {
    pub label: Name,
    /// A tool's name, or a glob.
    pub tool: String,
    pub class: Option<Class>,
    #[serde(default, rename = "where", skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
    pub profile: Option<Name>,
    pub reason: Option<String>,
}

/// A rule about files.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PortableProtection {
    /// A path, or a glob.
    pub path: String,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub writes_only: bool,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub servers_only: bool,
    pub profile: Option<Name>,
    pub reason: Option<String>,
}

impl PortableRule {
    pub fn of(rule: &Rule, tool: String) -> Self {
        Self {
            label: rule.label.clone(),
            tool,
            class: rule.class,
            conditions: rule.conditions.clone(),
            profile: rule.profile.clone(),
            reason: rule.reason.clone(),
        }
    }

    /// Whether the two differ at most in their reasons.
    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { reason: self.reason.clone(), ..other.clone() }
    }

    pub fn request(&self, effect: Effect) -> NewRule {
        NewRule::new(effect, self.label.clone(), &self.tool)
            .with_class(self.class)
            .with_conditions(self.conditions.clone())
            .with_profile(self.profile.clone())
            .with_reason(self.reason.clone())
    }
}

impl PortableProtection {
    pub fn of(rule: &Rule) -> Self {
        Self {
            path: rule.glob.clone(),
            writes_only: rule.writes_only,
            servers_only: rule.servers_only,
            profile: rule.profile.clone(),
            reason: rule.reason.clone(),
        }
    }

    /// Whether the two differ at most in their reasons.
    pub fn is_like(&self, other: &Self) -> bool {
        *self == Self { reason: self.reason.clone(), ..other.clone() }
    }

    pub fn request(&self) -> NewRule {
        NewRule::new(Effect::Protect, Name::host(), &self.path)
            .with_writes_only(self.writes_only)
            .with_servers_only(self.servers_only)
            .with_profile(self.profile.clone())
            .with_reason(self.reason.clone())
    }
}

impl fmt::Display for PortableRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.label, self.tool)?;
        self.class.iter().try_for_each(|class| write!(f, " as {class}"))?;
        self.conditions.iter().try_for_each(|condition| write!(f, " where {condition}"))?;
        self.profile.iter().try_for_each(|profile| write!(f, " for profile {profile}"))
    }
}

impl fmt::Display for PortableProtection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let writes = if self.writes_only { " from writes" } else { "" };
        let servers = if self.servers_only { " from servers" } else { "" };
        write!(f, "{}{writes}{servers}", self.path)?;
        self.profile.iter().try_for_each(|profile| write!(f, " for profile {profile}"))
    }
}
