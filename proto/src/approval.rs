use std::{path::PathBuf, sync::Arc};

use derive_setters::Setters;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Consent, Error, Name, Result};

/// A call that waits for a person.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Approval {
    /// Short enough to type.
    pub id: String,
    /// The caller's profile.
    pub profile: Name,
    /// The caller's session.
    pub session: String,
    /// Unrelated callers share its session, so it cannot be approved for the session.
    pub stateless: bool,
    /// Whether a sandbox asks to connect to a host. Its `arguments` are then `host` and `port`. If its
    /// `server` is `host`, a run asks. Otherwise that server's process does, and `profile` says nothing.
    pub is_connection: bool,
    /// What the client calls itself. For display only.
    pub client: Option<String>,
    /// The directory that the caller works in.
    pub workspace: Option<PathBuf>,
    /// The label of the server or API, or `host` for a host's own tool.
    pub server: Name,
    /// The server's own name for the tool, or `METHOD:PATH` for an API.
    pub tool: String,
    /// What the server says of the tool.
    pub description: Option<String>,
    /// In plain words, which part of the call asks and why, if that is more than a missing rule for
    /// its tool.
    pub why: Option<String>,
    /// Whether its tool runs any command, so that it cannot be approved with `always`.
    pub is_shell: bool,
    /// The class that the owner gave it.
    #[serde(deserialize_with = "crate::newer::word")]
    pub class: Class,
    /// Exactly the text that the server will get.
    pub arguments: Arc<RawValue>,
    /// Members of the call other than its name, arguments and `_meta`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extra: Option<Arc<RawValue>>,
    /// How the tool differs from when it was last allowed, classified or answered for the session.
    pub changes: Vec<ToolChange>,
    /// When it expires, which is a no.
    #[cfg_attr(feature = "_schema", schemars(with = "crate::schema::Moment"))]
    pub deadline: Timestamp,
}

impl Approval {
    /// Who asks: a profile, or a sandboxed server.
    pub fn asker(&self) -> String {
        if self.is_connection && self.server != Name::host() {
            format!("server {}", self.server)
        } else {
            self.profile.to_string()
        }
    }
}

/// The rule that a waiting call proposes, and why the nearest rule did not decide it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Offer {
    /// Each as `ARGUMENT TEST VALUE`. Empty if there is nothing to hold fixed, and null if no safe rule exists.
    pub conditions: Option<Vec<String>>,
    /// The same in words, such as "Allow write_file under ~/project".
    pub words: Option<String>,
    /// Which condition of a rule for this tool failed or could not be judged.
    pub near_rule: Option<String>,
    /// Whether it names the caller's workspace, so that `all_projects` would widen it.
    pub names_workspace: bool,
}

/// One part of a tool's definition, before and after, as JSON text.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ToolChange {
    /// Such as `description` or `inputSchema`.
    pub part: String,
    /// Absent if the part is new.
    pub before: Option<String>,
    /// Absent if the part is gone.
    pub after: Option<String>,
}

/// How much harm a call can do, as the owner sees it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Class {
    /// Runs without asking, in every mode but `off`.
    Read,
    /// Runs without asking in mode `auto`.
    Write,
    /// Asks in every mode.
    Destructive,
    /// Not classified, so it asks in every mode.
    Unknown,
}

/// How an approval stopped waiting.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApprovalOutcome {
    /// A person or a new rule said yes.
    Approved,
    /// A person or a new rule said no.
    Denied,
    /// Nobody answered in time.
    Expired,
    /// It ended without an answer, for the cause that its event gives.
    #[serde(other)]
    Withdrawn,
}

/// Everything that waits for a person.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Pending {
    /// The calls that wait.
    pub approvals: Vec<Approval>,
    /// The sign-ins that wait.
    pub consents: Vec<Consent>,
}

/// The body of `POST /v1/approvals/{id}/approve`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct Approve {
    /// Also allow this tool for the rest of the session.
    pub session: bool,
    /// Also make a rule that allows this tool, as it is defined now, for the caller's profile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub always: bool,
    /// Also make the rule that the approval's [`Offer`] describes, for the caller's profile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub similar: bool,
    /// With `similar`, the conditions to use in the place of those that were offered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Vec<String>>,
    /// With `similar`, make the rule for every profile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_agents: bool,
    /// With `similar`, let what the rule says of this workspace hold for each caller's own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_projects: bool,
}

impl Approve {
    /// For this call alone.
    pub const ONCE: Self = Self::of(false, false, false);
    /// Also for the rest of the session.
    pub const SESSION: Self = Self::of(true, false, false);
    /// Also from now on.
    pub const ALWAYS: Self = Self::of(false, true, false);
    /// Also for the calls that the offered rule covers.
    pub const SIMILAR: Self = Self::of(false, false, true);

    const fn of(session: bool, always: bool, similar: bool) -> Self {
        Self { session, always, similar, conditions: None, all_agents: false, all_projects: false }
    }

    /// What the members mean together. It fails if they name more than one extent.
    pub fn extent(&self) -> Result<Extent> {
        let changes = OfferChanges {
            conditions: self.conditions.clone(),
            all_agents: self.all_agents,
            all_projects: self.all_projects,
        };
        let is_unchanged = changes == OfferChanges::default();
        match (self.session, self.always, self.similar) {
            (false, false, false) if is_unchanged => Ok(Extent::Once),
            (true, false, false) if is_unchanged => Ok(Extent::Session),
            (false, true, false) if is_unchanged => Ok(Extent::Always),
            (false, false, true) => Ok(Extent::Similar(changes)),
            _ => Err(Error::invalid(
                "session, always and similar exclude each other, and conditions, all_agents and all_projects go only with similar",
                "send one of them",
            )),
        }
    }
}

/// How far a yes goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Extent {
    /// It covers this call alone.
    Once,
    /// It also covers the tool for the rest of the session.
    Session,
    /// It also makes a rule for the tool with any arguments, or for the refs of a push.
    Always,
    /// It also makes the rule that the approval offers.
    Similar(OfferChanges),
}

/// How the rule that a person takes differs from the one that was offered.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct OfferChanges {
    /// The conditions to use in the place of those that were offered.
    pub conditions: Option<Vec<String>>,
    /// It is for every profile.
    pub all_agents: bool,
    /// It is about each caller's own workspace.
    pub all_projects: bool,
}

/// What one yes would do if it were given now.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Preview {
    /// What it allows, such as "Allow write_file under ~/project, from now on".
    pub words: String,
    /// Sentences that say for whom that holds, what still asks, and which other calls will run.
    pub details: Vec<String>,
    /// The ids of the other waiting calls that it lets run.
    pub released: Vec<String>,
}

/// The body of `POST /v1/approvals/{id}/deny`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct Deny {
    /// Passed to the model.
    pub reason: Option<String>,
}

/// What a yes to a waiting call would do beside letting it through.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Reach {
    /// Whether its caller still waits. If not, a yes runs nothing until the agent repeats the call.
    pub is_awaited: bool,
    /// How many other waiting calls a yes for the session lets run.
    pub session: usize,
    /// How many the offered rule does.
    pub similar: usize,
    /// How many a rule for any arguments does.
    pub always: usize,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yes_has_one_extent_or_is_refused() {
        assert_eq!(Approve::default().extent().unwrap(), Extent::Once);
        assert_eq!(Approve::SIMILAR.extent().unwrap(), Extent::Similar(OfferChanges::default()));
        assert!(Approve::ONCE.with_all_agents(true).extent().is_err());
        assert!(Approve::SESSION.with_always(true).extent().is_err());
        assert!(Approve::ALWAYS.with_conditions(Vec::new()).extent().is_err());
    }
}
