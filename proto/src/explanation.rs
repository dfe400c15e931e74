use std::{fmt, path::PathBuf};

use derive_setters::Setters;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Class, HostContext, Name, Rule};

/// The body of `POST /v1/explanations`: a call that is only to be judged.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct Explain {
    /// The label of the server or API, or `host`.
    #[setters(skip)]
    pub server: Name,
    /// The server's own name for the tool, or `METHOD:PATH` with any query for an API.
    #[setters(skip)]
    pub tool: String,
    /// An object. For an API it is the query of a GET or HEAD, and the body of any other request.
    pub arguments: Option<Box<RawValue>>,
    /// The default profile if absent.
    pub profile: Option<Name>,
    /// The directory that the caller would work in.
    pub workspace: Option<PathBuf>,
    /// For a tool under `host`, what its host would say beside the arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<HostContext>,
}

impl Explain {
    /// A value with only its required members set.
    pub fn new(server: Name, tool: impl Into<String>) -> Self {
        Self {
            server,
            tool: tool.into(),
            arguments: None,
            profile: None,
            workspace: None,
            context: None,
        }
    }
}

/// What would become of a call in a new session.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Explanation {
    /// What the gate would do.
    pub decision: Prospect,
    /// The call's class.
    #[serde(deserialize_with = "crate::newer::word")]
    pub class: Class,
    /// The rule that would decide, if one would.
    pub rule: Option<Rule>,
    /// Why, in words.
    pub reason: String,
}

/// What the gate would do with a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prospect {
    /// It would run without asking.
    Runs,
    /// It would not run, and nobody would be asked.
    Refused,
    /// It would wait for a person.
    #[serde(other)]
    Asks,
}

impl fmt::Display for Prospect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
