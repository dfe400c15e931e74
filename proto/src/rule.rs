use std::{fmt, path::PathBuf};

use derive_setters::Setters;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Class, Name, Period};

/// What a rule does to the calls that it covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Lets them run without asking.
    #[default]
    Allow,
    /// Refuses them, whatever else allows them.
    Block,
    /// Puts each of them to a person, whatever else allows it.
    Ask,
    /// Refuses each call that reaches certain files, whichever tool it is to.
    Protect,
    /// Gives them a class, by which the mode decides.
    Classify,
    /// One of a newer daemon.
    #[serde(skip_deserializing)]
    Unknown,
}

impl Effect {
    /// Whether a rule with it can only stop or hold up calls. Such a rule goes by names alone.
    pub fn restricts(self) -> bool {
        matches!(self, Self::Block | Self::Ask | Self::Protect)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The body of `POST /v1/rules`.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct NewRule {
    /// `allow` if absent.
    #[serde(default)]
    #[setters(skip)]
    pub effect: Effect,
    /// With [`Effect::Classify`], and only then.
    pub class: Option<Class>,
    /// The server or API, or `host` for the hosts' own tools. A protection has `host`.
    #[setters(skip)]
    pub label: Name,
    /// A glob over tool names, `METHOD:PATH` for an API, or the path or glob that is protected.
    #[setters(skip)]
    pub pattern: String,
    /// Every profile if absent.
    pub profile: Option<Name>,
    /// Until revoked if absent.
    pub lasts: Option<Period>,
    /// Where the tools of a server that is not shared by all are looked up, and where the relative
    /// path of a protection is read from.
    pub workspace: Option<PathBuf>,
    /// What the arguments must meet, each as `ARGUMENT TEST VALUE`. Not with [`Effect::Classify`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
    /// For an allow with conditions, the only arguments that a call may have, with spaces between
    /// them. The rule then holds as an offer does, and so covers only a command's harmless forms.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub only: Option<String>,
    /// What the model is told when the rule stops its call. Only with an effect that restricts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For a protection: the files may still be read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub writes_only: bool,
    /// For a protection: it does not bind the agents' own tools.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub servers_only: bool,
}

impl NewRule {
    /// A value with only its required members set.
    pub fn new(effect: Effect, label: Name, pattern: impl Into<String>) -> Self {
        Self {
            effect,
            class: None,
            label,
            pattern: pattern.into(),
            profile: None,
            lasts: None,
            workspace: None,
            conditions: Vec::new(),
            only: None,
            reason: None,
            writes_only: false,
            servers_only: false,
        }
    }
}

/// A standing decision of the owner's, or an answer that lasts for a session.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Rule {
    /// What it is revoked by.
    pub id: String,
    /// What it does.
    #[serde(deserialize_with = "crate::newer::word")]
    pub effect: Effect,
    /// The class that it gives, if it classifies.
    #[serde(default, deserialize_with = "crate::newer::optional")]
    pub class: Option<Class>,
    /// The server or API.
    pub label: Name,
    /// The rule in words, for showing: its glob, and then its conditions if it has any.
    pub pattern: String,
    /// The glob that it was made with, or the path or glob that it protects.
    pub glob: String,
    /// Its conditions, each as [`NewRule`] takes it.
    pub conditions: Vec<String>,
    /// What the model is told when the rule stops its call.
    pub reason: Option<String>,
    /// Its name, such as `careful/sudo`, if it is one of the careful set.
    pub name: Option<String>,
    /// Whether it is a protection that lets the files be read.
    #[serde(default)]
    pub writes_only: bool,
    /// Whether it is a protection that does not bind the agents' own tools.
    #[serde(default)]
    pub servers_only: bool,
    /// Absent for every profile.
    pub profile: Option<Name>,
    /// The session that it ends with, for a session answer.
    pub session: Option<String>,
    /// Absent if it lasts until it is revoked.
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub expires_at: Option<Timestamp>,
    /// The tools that it is pinned to, as they were defined when it was made.
    pub tools: Vec<String>,
    /// Those of its tools that it no longer covers, since they have changed or gone.
    pub changed_tools: Vec<String>,
    /// Whether its label now runs or reaches something else, so that it covers nothing.
    pub is_void: bool,
    /// Only `GET /v1/rules` counts this, and only while the audit log can be read.
    pub usage: Option<RuleUsage>,
    /// Whether no call has ever met it, or it is an allow or a class that covers nothing. A rule
    /// of the careful set is never unused. Only `GET /v1/rules` sets this.
    #[serde(default)]
    pub is_unused: bool,
}

impl Rule {
    /// Whether its label, or every tool that it is pinned to, has changed since it was made.
    pub fn covers_nothing(&self) -> bool {
        self.is_void || !self.tools.is_empty() && self.changed_tools.len() == self.tools.len()
    }

    /// Whether it holds only in an agent that has the hook.
    pub fn needs_hook(&self) -> bool {
        self.effect.restricts()
            && self.label == Name::host()
            && !self.servers_only
            && !self.glob.starts_with(crate::built_in::CONNECT)
    }
}

/// The calls in the audit log that a rule has decided.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RuleUsage {
    /// How many there are.
    pub calls: u64,
    /// When the latest of them began.
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub last_used: Option<Timestamp>,
    /// Whether the log reaches back to when the rule was first made, so that no use has aged out.
    #[serde(default)]
    pub is_complete: bool,
}

/// The rules in force.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Rules {
    /// Oldest first, and then the session answers.
    pub rules: Vec<Rule>,
}

/// A server's tools, for the owner to classify.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Review {
    /// In the server's order.
    pub tools: Vec<ReviewedTool>,
}

/// One tool, with the class that it has and the one that its server suggests.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct ReviewedTool {
    /// The server's own name for it.
    pub tool: String,
    /// What the server says of it.
    pub description: Option<String>,
    /// The class that it has now.
    #[serde(deserialize_with = "crate::newer::word")]
    pub class: Class,
    /// What the server's own hints amount to. Nothing but the owner's yes makes it count.
    #[serde(deserialize_with = "crate::newer::word")]
    pub suggested: Class,
    /// Names this very definition.
    pub fingerprint: String,
}

/// The body of `POST /v1/labels/{label}/classes`. If a tool has changed since it was reviewed,
/// nothing is classified.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct Classes {
    /// Those that are left out stay as they are.
    #[setters(skip)]
    pub tools: Vec<ToolClass>,
    /// The one that the tools were reviewed in.
    pub workspace: Option<PathBuf>,
}

impl Classes {
    /// A value with only its required members set.
    pub fn new(tools: Vec<ToolClass>) -> Self {
        Self { tools, workspace: None }
    }
}

/// The class to give to one reviewed tool.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolClass {
    /// The server's own name for it.
    pub tool: String,
    /// As the review gave it.
    pub fingerprint: String,
    /// The class to give it.
    pub class: Class,
}

impl ToolClass {
    /// A value with only its required members set.
    pub fn new(tool: impl Into<String>, fingerprint: impl Into<String>, class: Class) -> Self {
        Self { tool: tool.into(), fingerprint: fingerprint.into(), class }
    }
}

/// The answer to `GET /v1/labels/{label}/tools`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct KnownTools {
    /// As the server last listed them. It is empty if the server never has.
    pub tools: Vec<KnownTool>,
}

/// One tool, with its class and the rules about it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct KnownTool {
    /// The tool as it would be reviewed.
    pub review: ReviewedTool,
    /// For the tool of an API, the pattern of its requests, which a block on the tool has.
    #[serde(default)]
    pub requests: Option<String>,
    /// The newest 20 of its allows, ask rules and blocks, without their lists of tools.
    pub rules: Vec<Rule>,
    /// The rule that gives it its class.
    pub class_rule: Option<Rule>,
    /// The block of this very tool for every profile, as `POST /v1/labels/{label}/blocks` makes it.
    pub block: Option<Rule>,
}

/// The body of `POST /v1/labels/{label}/blocks`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct BlockTool {
    /// The server's own name for it, which is not read as a glob. An API's tool stands for its requests.
    pub tool: String,
}

impl BlockTool {
    /// A value with only its required members set.
    pub fn new(tool: impl Into<String>) -> Self {
        Self { tool: tool.into() }
    }
}
