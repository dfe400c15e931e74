//! Whether a call runs, asks or is refused.

use std::collections::BTreeMap;

use gatepost_proto::{Class, Error, Mode, Name, Result, text};
use globset::{GlobBuilder, GlobMatcher};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Digest, call::Call};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    Hidden,
    Run,
    Ask,
}

pub fn by_mode(mode: Mode, class: Class) -> Decision {
    match (mode, class) {
        (Mode::Off, _) => Decision::Hidden,
        (_, Class::Read) | (Mode::Auto, Class::Write) => Decision::Run,
        (Mode::ReadOnly, _) => Decision::Hidden,
        (Mode::Ask | Mode::Auto, _) => Decision::Ask,
    }
}

/// A session can only tighten its profile's mode.
pub fn effective_mode(profile: Mode, session: Option<Mode>) -> Mode {
    session.map_or(profile, |session| session.min(profile))
}

pub fn decide(profile: Mode, rules: &[Rule], call: &Call, now: Timestamp) -> Decision {
    match by_mode(effective_mode(profile, call.caller.mode), call.class) {
        Decision::Ask if rules.iter().any(|rule| rule.allows(call, now)) => Decision::Run,
        decision => decision,
    }
}

/// A standing yes. A stored record, so fields are only ever added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rule {
    pub id: String,
    pub label: Name,
    pub pattern: Pattern,
    pub profile: Option<Name>,
    pub expires_at: Option<Timestamp>,
    pub identity: Digest,
    /// The tools that matched when the rule was made, and their definitions. An API has none.
    pub tools: Option<BTreeMap<String, Digest>>,
}

impl Rule {
    pub fn is_live(&self, now: Timestamp) -> bool {
        self.expires_at.is_none_or(|expiry| now < expiry)
    }

    fn allows(&self, call: &Call, now: Timestamp) -> bool {
        self.label == call.label
            && self.identity == call.identity
            && self.is_live(now)
            && self.profile.as_ref().is_none_or(|profile| *profile == call.caller.profile)
            && match (&self.tools, &call.definition) {
                (Some(tools), Some(item)) => tools.get(&call.tool) == Some(&item.fingerprint),
                (None, None) => self.pattern.matches(&call.tool),
                _ => false,
            }
    }
}

/// A glob in which `*` also matches `/`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(GlobMatcher);

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    pub fn as_str(&self) -> &str {
        self.0.glob().glob()
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(pattern: String) -> Result<Self> {
        let invalid = |cause: &str| {
            let message =
                format!("\"{}\" is not a usable pattern: {cause}", text::excerpt(&pattern, 64));
            Error::invalid(message, "use * for any text, as in files/read_*")
        };
        // Compiling panics on a pattern that is too large or too deeply nested.
        if pattern.is_empty() || pattern.len() > 256 || pattern.matches('{').count() > 8 {
            return Err(invalid("it must have 1 to 256 characters and at most 8 groups"));
        }
        let glob = GlobBuilder::new(&pattern).backslash_escape(true).build();
        Ok(Self(glob.map_err(|error| invalid(&error.kind().to_string()))?.compile_matcher()))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.as_str().to_owned()
    }
}
