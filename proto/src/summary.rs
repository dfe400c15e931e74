use serde::{Deserialize, Serialize};

/// What a call does, as the gate judged it. It has no contents, prose, here-document or known secret,
/// and `…` stands for each value that was left out. It does not say whether the call ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct CallSummary {
    /// The programs of a shell command, in their order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<CommandSummary>,
    /// The files and directories that it makes or changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub written: Vec<String>,
    /// Those that it deletes or moves away.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<String>,
    /// Those that it reads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub read: Vec<String>,
    /// Those that it names, where Gatepost does not know what its tool does with them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<String>,
    /// The hosts that it contacts, each with its port if it names one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<String>,
    /// What else it is aimed at, such as `repo: acme/site`, a URL or the refs of a push.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Whether it does more than this says, since a list was full or a command could not be read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
}

/// One program of a shell command.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(default)]
pub struct CommandSummary {
    /// Its words, such as `git commit -m …`.
    pub text: String,
    /// The `|`, `&&` or `||` between it and the program that is listed before it. It is `(or)` if
    /// both are readings of the same words, of which at most one runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// The program and its subcommand, such as `git commit`.
    pub program: String,
    /// Whether it only reads.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub only_reads: bool,
    /// Whether it changes something on another machine, as `git push` and `gh pr merge` do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub writes_to_service: bool,
    /// Whether it is known to lose or leak something, and is not risky only because it cannot be read.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_grave: bool,
    /// Why it is risky, in words that follow "it".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub risk: Option<String>,
}

impl CommandSummary {
    /// The [`operator`](Self::operator) between two readings of the same words.
    pub const ALTERNATIVE: &str = "(or)";
}
