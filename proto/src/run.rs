//! A command that `gatepost run` starts, in a sandbox or without one.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::PathBuf,
};

use derive_setters::Setters;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Name, Sandbox, Secret};

/// The body of `POST /v1/runs`. The run lasts as long as somebody holds its lock file.
#[derive(Debug, Clone, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct NewRun {
    /// The caller chooses it, and has already locked the file `lock` in the run's directory.
    #[setters(skip)]
    pub id: Name,
    /// The one profile that acts inside.
    pub profile: Name,
    /// Where the command starts. The workspace is the repository that holds it.
    pub directory: PathBuf,
    /// The program and its arguments, which say what the sandbox must hold. Only the program's name
    /// and its subcommand are kept.
    pub command: Vec<String>,
    /// What the person has granted beside the workspace.
    #[serde(default)]
    pub grants: Sandbox,
    /// The caller's variables that are known to be harmless, such as `PATH`. None is a secret.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// The programs that are to work inside at their usual paths, such as `gatepost` itself.
    #[serde(default)]
    pub programs: Vec<PathBuf>,
    /// The ports of the machine's loopback on which the caller listens, and which lead inside.
    #[serde(default)]
    pub ports: Vec<u16>,
    /// What the command needs if it is an agent that Gatepost knows.
    #[serde(default)]
    pub agent: Option<AgentNeeds>,
    /// The person's variables that name certificate authorities, which the command goes on trusting.
    #[serde(default)]
    pub authorities: BTreeMap<String, String>,
    /// The command is not confined, and reaches the daemon by a port of the machine's loopback.
    #[serde(default)]
    pub no_sandbox: bool,
    /// Without a sandbox, git's settings that name a remote or authorities, each as `NAME\nVALUE`.
    #[serde(default)]
    pub git_settings: Vec<String>,
}

impl NewRun {
    /// A value with only its required members set.
    pub fn new(id: Name, profile: Name, directory: PathBuf, command: Vec<String>) -> Self {
        Self {
            id,
            profile,
            directory,
            command,
            grants: Sandbox::default(),
            variables: BTreeMap::new(),
            programs: Vec::new(),
            ports: Vec::new(),
            agent: None,
            authorities: BTreeMap::new(),
            no_sandbox: false,
            git_settings: Vec::new(),
        }
    }
}

/// The body of `POST /v1/run-apis`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct RunPlace {
    /// The profile that would act inside.
    pub profile: Name,
    /// Where the command would start, with no links in it.
    pub directory: PathBuf,
}

impl RunPlace {
    /// A value with only its required members set.
    pub fn new(profile: Name, directory: PathBuf) -> Self {
        Self { profile, directory }
    }
}

/// The APIs whose credentials a run's programs would use.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RunApis {
    /// In the order of the config.
    pub apis: Vec<RunApi>,
}

/// An API that a run's profile sees in its project.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RunApi {
    /// Its label.
    pub label: Name,
    /// Its root, without a user, a password or a query.
    pub root: String,
    /// The variables that hold a worthless value inside.
    pub placeholders: Vec<String>,
}

/// The files and hosts without which an agent cannot work. Each path is the one that it has outside.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, Setters)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[setters(into, prefix = "with_")]
#[non_exhaustive]
pub struct AgentNeeds {
    /// As `gatepost connect` names it.
    #[setters(skip)]
    pub name: Name,
    /// The hosts of its model and of its own sign-in, each written as for `--net`.
    #[serde(default)]
    pub net: Vec<String>,
    /// The hosts that it calls at its start for nothing that it needs, each as `HOST:PORT`. The first
    /// connection to each is refused if it would be a question.
    #[serde(default)]
    pub unwanted_at_start: Vec<String>,
    /// Whether it keeps git, in the commands that it runs, from reading any settings but the repository's.
    #[serde(default)]
    pub hides_git_settings: bool,
    /// The project that it works in. Each project has private directories of its own.
    #[serde(default)]
    pub project: PathBuf,
    /// The directories in which it keeps its own files. A private one stands in for each.
    #[serde(default)]
    pub directories: Vec<PathBuf>,
    /// Its instructions, skills, plugins and the like, which are read-only. They need not exist.
    #[serde(default)]
    pub read: Vec<PathBuf>,
    /// The files of settings that it gets in place of the person's.
    #[serde(default)]
    pub copies: Vec<CopiedFile>,
    /// The directories that hold nothing but this project's conversations. They are writable.
    #[serde(default)]
    pub history: Vec<SharedHistory>,
    /// The directories in which this project's conversations lie among those of others.
    #[serde(default)]
    pub mixed_history: Vec<MixedHistory>,
    /// Its own sign-ins, which are kept alike inside and outside.
    #[serde(default)]
    pub sign_ins: Vec<AgentSignIn>,
    /// The placeholders that stand for its own keys. Each set of them has private directories of
    /// its own, so that no key is left in those from an earlier run.
    #[serde(default)]
    pub replaced_keys: BTreeSet<String>,
}

impl AgentNeeds {
    /// An agent that needs nothing.
    pub fn new(name: Name) -> Self {
        Self {
            name,
            net: Vec::new(),
            unwanted_at_start: Vec::new(),
            hides_git_settings: false,
            project: PathBuf::new(),
            directories: Vec::new(),
            read: Vec::new(),
            copies: Vec::new(),
            history: Vec::new(),
            mixed_history: Vec::new(),
            sign_ins: Vec::new(),
            replaced_keys: BTreeSet::new(),
        }
    }
}

/// A file in one of an agent's directories that the caller has made from the person's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct CopiedFile {
    /// Where the agent looks for it.
    pub path: PathBuf,
    /// The file that has its content, which no sandbox may reach.
    pub source: PathBuf,
    /// Where it is put as the run left it. Without such a place it is read-only.
    pub left_at: Option<PathBuf>,
}

/// A directory of conversations that both sides of the sandbox write.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct SharedHistory {
    /// The directory.
    pub path: PathBuf,
    /// The links at its top when the run starts, each with its target. Any other is removed at the end.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

/// A directory of conversations, each a file of JSON lines that only grows. Those of the project
/// are copied in at the start, and back at the end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct MixedHistory {
    /// It lies in one of the agent's directories.
    pub path: PathBuf,
    /// The JSON pointer to where a conversation's first line says in which directory it began.
    pub directory_at: String,
    /// A line with one of these keys has settings that the agent would resume with. It is not copied back.
    pub keys_of_settings: Vec<String>,
    /// Nor is a line whose value at one of these keys names a directory outside the project.
    pub keys_of_directories: Vec<String>,
    /// The members that make such a line say nothing. It keeps its place and its length.
    pub empty_line: serde_json::Value,
}

/// A sign-in in a JSON file in one of an agent's directories. All of it is copied in, and only
/// its tokens are ever copied out. Each JSON pointer starts at the sign-in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct AgentSignIn {
    /// The file.
    pub path: PathBuf,
    /// Its key at the top of the file. Without one, it is the whole file.
    pub key: Option<String>,
    /// The JSON pointers to the values that a refresh changes.
    pub tokens: Vec<String>,
    /// The JSON pointer to a time that each refresh moves forward, as a number or in RFC 3339.
    pub time: String,
    /// The JSON pointers to the values that say whose it is, and that no refresh changes.
    pub account: Vec<String>,
}

/// A run whose command is ready to be started.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Run {
    /// The repository, or the directory if that is in none.
    pub workspace: PathBuf,
    /// The command line that makes the sandbox. It is empty for a run without one.
    pub sandbox: Vec<String>,
    /// The variables that the command gets, beside those that the person has named.
    pub variables: BTreeMap<String, String>,
    /// The machine's sockets that the command may connect to.
    pub sockets: Vec<PathBuf>,
    /// The ports of the machine's loopback that are to be forwarded, as ranges of a first and a last port.
    pub loopback_ports: Vec<[u16; 2]>,
    /// Those that a grant names by their number. Without a TUN device, no others are forwarded.
    pub granted_ports: Vec<u16>,
    /// The servers that have no sandbox, and could write files or run commands unasked.
    pub open_servers: Vec<Name>,
    /// What the command names that exists outside and not inside.
    pub missing: Vec<PathBuf>,
    /// What the person may not expect of this sandbox.
    pub notes: Vec<String>,
    /// The placeholders and the variables that name authorities. They outrank all others.
    #[serde(default)]
    pub binding_variables: BTreeMap<String, String>,
    /// Without a sandbox, the file of settings that git is to read after the person's own.
    #[serde(default)]
    pub git_settings_file: Option<PathBuf>,
    /// Without a sandbox, the URL of the run's proxy, with its password.
    #[serde(default)]
    pub proxy_url: Option<Secret>,
    /// The caller keeps this in memory only, and hands it to a daemon that has started again.
    #[serde(default)]
    pub certificate: Option<RunCertificate>,
}

/// A run that has not ended.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RunInProgress {
    /// Its id.
    pub id: Name,
    /// Its program and subcommand. It is absent if the program has no name that can be shown.
    pub command: Option<String>,
    /// Its project.
    pub workspace: PathBuf,
    /// The profile that acts inside.
    pub profile: Name,
    /// When it began.
    #[cfg_attr(feature = "_schema", schemars(with = "Option<crate::schema::Moment>"))]
    pub since: Option<Timestamp>,
    /// Whether it has a sandbox.
    pub is_sandboxed: bool,
}

/// The answer to `GET /v1/runs`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RunsInProgress {
    /// Oldest first.
    pub runs: Vec<RunInProgress>,
}

/// The certificate with which the daemon answers a run's connections to its APIs. It is also the
/// body of `PUT /v1/runs/{id}/certificate`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RunCertificate {
    /// As PEM.
    pub certificate: String,
    /// Its key, as PEM. It must reach neither the disk nor the command.
    pub key: Secret,
}

/// What a run was refused, and what it may not leave behind.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct RunReport {
    /// The hosts that it was not let through to, each as `HOST:PORT`.
    pub refused: Vec<String>,
    /// Those of them that a block refused, which no flag can grant.
    pub blocked: Vec<String>,
    /// The requests to APIs that were refused, each by the name that a rule would give it.
    #[serde(default)]
    pub refused_requests: Vec<String>,
    /// The changes that a program outside would have run by itself.
    pub set_aside: Vec<SetAside>,
    /// What could not be checked or put back.
    pub notes: Vec<String>,
}

/// A change that was taken out of the project, and kept.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct SetAside {
    /// The file or directory that was changed.
    pub path: PathBuf,
    /// Where it is kept as the run left it.
    pub kept_at: PathBuf,
    /// The settings that were taken out of it. There are none if it was moved whole.
    pub settings: Vec<String>,
}

impl fmt::Display for SetAside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, kept_at) = (self.path.display(), self.kept_at.display());
        let what = match &self.settings[..] {
            [] => path.to_string(),
            settings => format!("{} in {path}", settings.join(", ")),
        };
        write!(
            f,
            "Set aside the change to {what}, since a program outside could run it. It is kept at {kept_at}"
        )
    }
}

/// A protected file that a run's sandbox no longer hides, since it was replaced from outside.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
pub struct Exposure {
    /// The file.
    pub path: PathBuf,
}
