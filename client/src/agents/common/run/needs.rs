//! Gathering what one start of an agent needs in the sandbox.

use std::{
    collections::{BTreeMap, BTreeSet},
    env,
    path::{Path, PathBuf},
};

use gatepost_proto::{
    AgentNeeds, AgentSignIn, Error, ErrorCode, PLACEHOLDER, Result, SharedHistory,
};
use url::Url;

use super::{invocation::Invocation, variables::OwnVariables};
use crate::agents::{
    Host,
    common::{
        hooks::Obstacle,
        settings::{Settings, projects_here},
    },
};
use crate::documents::{files_in, read_text};
use crate::files;

/// The note for a model that is reached with the person's sign-in to a whole cloud.
pub const CLOUD_SIGN_IN: &str = "your sign-in to the cloud of its model opens other services too, \
    so it stays outside; --env and --read can give it one";

/// What `gatepost run` gives an agent beside what it gives any command.
pub struct SandboxNeeds {
    pub agent: AgentNeeds,
    /// Its own variables, keys too. They never go to the daemon.
    pub variables: BTreeMap<String, String>,
    /// The programs that its settings name.
    pub programs: Vec<PathBuf>,
    /// What to run in place of the command that was typed.
    pub command: Vec<String>,
    /// What the person may not expect.
    pub notes: Vec<String>,
}

/// Where the parts of an agent's sign-in are. Each text is a list of JSON pointers.
pub struct SignInPointers {
    /// The values that a refresh changes.
    pub tokens: &'static str,
    /// The one time that each refresh moves forward.
    pub time: &'static str,
    /// The values that tell whose sign-in it is.
    pub account: &'static str,
}

/// The needs that have been found so far, and what they are found from.
pub struct Needs<'a> {
    pub invocation: Invocation,
    pub settings: &'a Settings<'a>,
    pub agent: AgentNeeds,
    /// The directory in which it starts.
    pub here: PathBuf,
    pub notes: Vec<String>,
    /// Whether Gatepost's hooks are among its settings.
    pub has_hooks: bool,
    pub(super) programs: Vec<PathBuf>,
    /// The variables that it would get with no sandbox.
    outside: BTreeMap<String, String>,
    pub(super) inside: BTreeMap<String, String>,
    /// The variables with keys that it has no use for, since a placeholder opens the same model.
    pub(super) withheld: BTreeSet<String>,
}

impl<'a> Needs<'a> {
    /// `moving` has the variables that move its files, which Gatepost reads from its own environment.
    pub fn new(command: &[String], moving: &str, settings: &'a Settings<'a>) -> Result<Self> {
        let mut invocation =
            Invocation::of(command).ok_or_else(|| Error::internal("the command is no agent"))?;
        let host = invocation.host;
        invocation.assigned =
            settings.given_variables.clone().into_iter().chain(invocation.assigned).collect();
        let mut inside = BTreeMap::new();
        for name in moving.split_whitespace().chain(["HOME"]) {
            let own = env::var(name).ok().filter(|value| !value.is_empty());
            if invocation.assigned.get(name).is_some_and(|value| Some(value) != own.as_ref()) {
                let fix = format!("set {name} before gatepost run, and not after it");
                return Err(refusal(host, format!("the command moves its files with {name}"), fix));
            }
            if own.as_ref().is_some_and(|path| Path::new(path).is_relative()) {
                return Err(refusal(host, format!("{name} is relative"), "give it a whole path"));
            }
            inside.extend(own.filter(|_| name != "HOME").map(|value| (name.to_owned(), value)));
        }
        let projects = projects_here();
        let project = projects.last().cloned().unwrap_or_default();
        Ok(Self {
            agent: AgentNeeds::new(host.profile()?).with_project(project),
            here: projects.first().cloned().unwrap_or_default(),
            outside: invocation.variables(),
            notes: Vec::new(),
            has_hooks: false,
            programs: Vec::new(),
            withheld: BTreeSet::new(),
            invocation,
            settings,
            inside,
        })
    }

    pub fn host(&self) -> Host {
        self.invocation.host
    }

    /// A variable that it would get with no sandbox, unless that is empty or a placeholder replaces it.
    pub fn variable(&self, name: &str) -> Option<&str> {
        if self.is_kept_out(name) {
            return self.is_placeholder(name).then_some(PLACEHOLDER);
        }
        self.outside.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Takes note of a variable that its own settings give it.
    pub fn learn(&mut self, name: &str, value: &str) {
        self.outside.insert(name.to_owned(), value.to_owned());
    }

    /// Takes note of the variables in a `.env` of the person's, which may also hold the keys of other
    /// services, and so is not shown.
    pub fn learn_from(&mut self, file: &Path) {
        let text = read_text(file).ok().flatten().unwrap_or_default();
        for (name, value) in text.lines().filter_map(|line| line.split_once('=')) {
            let name = name.trim().trim_start_matches("export ");
            let value = shlex::split(value).and_then(|words| words.into_iter().next());
            if let Some(value) = value.filter(|_| self.variable(name).is_none()) {
                self.learn(name, &value);
            }
        }
    }

    pub fn pass_own(&mut self, own: &OwnVariables) {
        let passed = self.outside.iter().filter(|(name, value)| own.include(name, value));
        self.inside.extend(passed.map(|(name, value)| (name.clone(), value.clone())));
    }

    /// Passes those of a list of variables that are set.
    pub fn pass(&mut self, names: &str) {
        for name in names.split_whitespace() {
            self.inside.extend(self.outside.get(name).map(|it| (name.to_owned(), it.clone())));
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.inside.insert(name.to_owned(), value.into());
    }

    /// Grants the host and port of a URL.
    pub fn reach(&mut self, url: &str) {
        let place =
            |url: Url| Some(format!("{}:{}", url.host_str()?, url.port_or_known_default()?));
        // What is not plainly one host stays a question.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:[]".contains(c);
        let found = Url::parse(url.trim()).ok().and_then(place);
        self.agent.net.extend(found.filter(|place| place.chars().all(is_plain)));
    }

    /// Shows these files of a directory read-only.
    pub fn read_in(&mut self, directory: &Path, names: &str) {
        self.agent.read.extend(names.split_whitespace().map(|name| directory.join(name)));
    }

    /// Shows a file or directory that the person's settings name by a whole path.
    pub fn read_named(&mut self, path: &str) {
        let path = self.settings.folders.expand(path);
        self.agent.read.extend(path.is_absolute().then_some(path));
    }

    /// Shares a directory of this project's conversations, which is made if it is missing.
    pub fn share_history(&mut self, directory: PathBuf) {
        let with_target = |path: PathBuf| Some((path.file_name()?.into(), path.read_link().ok()?));
        let links = files_in(&directory, "").into_iter().filter_map(with_target).collect();
        match files::make_directory(&directory) {
            Ok(()) => self.agent.history.push(SharedHistory { path: directory, links }),
            Err(cause) => self.notes.push(format!(
                "this conversation cannot be resumed outside, since {} cannot be made: {cause}",
                directory.display()
            )),
        }
    }

    /// Shares the sign-in that is in this file, or under this key of it.
    pub fn share_sign_in(&mut self, path: &Path, key: Option<&str>, pointers: SignInPointers) {
        let SignInPointers { tokens, time, account } = pointers;
        let list = |words: &str| words.split_whitespace().map(str::to_owned).collect();
        self.agent.sign_ins.push(AgentSignIn {
            path: path.to_owned(),
            key: key.map(str::to_owned),
            tokens: list(tokens),
            time: time.to_owned(),
            account: list(account),
        });
    }

    pub fn note_own_sandbox_is_off(&mut self) {
        let host = self.host();
        self.notes.push(format!(
            "the sandbox of {host} cannot start inside Gatepost's, so it is off, and its limits \
             on files and hosts do not hold"
        ));
    }

    /// Refuses to start an agent that has Gatepost's hooks and would skip them.
    pub fn require_hooks(&self, obstacle: Option<Obstacle>) -> Result<()> {
        let Some(Obstacle { cause, fix }) = obstacle.filter(|_| self.has_hooks) else {
            return Ok(());
        };
        Err(refusal(self.host(), format!("Gatepost's hooks would not run: {cause}"), fix))
    }

    /// The same for the first of these flags that the command has.
    pub fn require_hooks_despite(&self, flags: &[&str]) -> Result<()> {
        let flag = flags.iter().find(|flag| self.invocation.has_flag(flag));
        self.require_hooks(flag.map(|flag| Obstacle {
            cause: format!("{flag} switches them off"),
            fix: format!("leave {flag} out"),
        }))
    }

    pub fn finish(mut self) -> SandboxNeeds {
        let host = self.host();
        self.fix_variables();
        if !self.has_hooks {
            self.notes.push(format!(
                "{host} has no hooks of Gatepost's, so no rule binds its own tools and the audit log \
                 leaves them out; gatepost connect {host} --built-in-tools adds them"
            ));
        }
        // A launcher does not bring the program that it starts.
        let program = which::which(self.invocation.program()).ok();
        self.programs.extend(program.and_then(|it| std::path::absolute(it).ok()));
        for paths in [&mut self.programs, &mut self.agent.read] {
            paths.sort();
            paths.dedup();
        }
        self.agent.net.sort();
        self.agent.net.dedup();
        SandboxNeeds {
            agent: self.agent,
            variables: self.inside,
            programs: self.programs,
            command: [self.invocation.start, self.invocation.arguments].concat(),
            notes: self.notes,
        }
    }
}

pub fn refusal(host: Host, cause: impl AsRef<str>, fix: impl Into<String>) -> Error {
    let message = format!("{host} was not started, since {}", cause.as_ref());
    Error::new(ErrorCode::InvalidConfig, message, fix.into())
}

/// The checkout that a worktree was made from, under whose name agents keep what they know of both.
pub fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let link = Some(worktree.join(".git")).filter(|it| it.is_file())?;
    let text = read_text(&link).ok()??;
    let own = dunce::canonicalize(worktree.join(text.strip_prefix("gitdir:")?.trim())).ok()?;
    // Anyone may have written that file, so the repository must name the worktree in turn.
    let named = read_text(&own.join("gitdir")).ok()??;
    if dunce::canonicalize(own.join(named.trim())).ok()? != link {
        return None;
    }
    own.ancestors().nth(3).map(Path::to_owned)
}

/// The refusal for a file of settings that Gatepost cannot override.
pub fn own_sandbox_required(host: Host, file: &Path) -> Error {
    let cause = format!(
        "{} requires its own sandbox, which cannot start inside Gatepost's",
        file.display()
    );
    refusal(host, cause, "switch that sandbox off there, or start it without gatepost run")
}
