//! The entries by which an agent reaches Gatepost.
//!
//! Each server keeps an entry under its old name, so the agent's names for its tools stay the same.

use std::path::PathBuf;

use gatepost_proto::{Name, Period, Result};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    entry::{Account, Entry},
    import::Import,
};
use crate::{
    agents::{Folders, Form, Host, Listed, Settings, Stance},
    api::workspace,
    documents::{At, Edit, Place},
    environment, programs,
};

const NO_ROOTS: &str = "--no-roots";
pub const TIMEOUT: &str = "--timeout";

#[derive(Clone)]
pub struct Link {
    pub host: Host,
    pub file: PathBuf,
    pub at: At,
    pub name: String,
    /// All servers if absent.
    pub label: Option<Name>,
    /// The entry that it replaces, and what that ran, fit to show.
    pub replaces: Option<(Entry, String)>,
    /// Whether the server is offered beyond this entry's project.
    pub is_wider: bool,
    pub(super) needs_workspace: bool,
    /// When the agent gives up on a call, if its settings say.
    pub(super) timeout: Option<Period>,
}

impl Link {
    /// One for each of the agent's entries in the import.
    pub fn replacements(host: Host, import: &Import) -> Vec<Self> {
        let mut links = Vec::new();
        for server in &import.servers {
            let projects = server.projects();
            let shown = server.draft.shown(false);
            let own = server.entries.iter().filter(|entry| entry.file.host == Some(host));
            links.extend(own.map(|entry| Self {
                host,
                file: entry.file.path.clone(),
                at: entry.at.clone(),
                name: entry.name.clone(),
                label: Some(server.label.clone()),
                replaces: Some((entry.clone(), shown.clone())),
                is_wider: entry.project.as_ref().is_some_and(|own| projects != [own.clone()]),
                needs_workspace: server.draft.need.is_certain,
                timeout: entry.timeout(),
            }));
        }
        links
    }

    pub fn place(&self) -> Place {
        Place { file: self.file.clone(), at: self.at.clone() }
    }

    /// The agent whose way of writing entries its file has.
    pub fn dialect(&self) -> Host {
        self.host.dialect_of(&self.file)
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.replaces.as_ref().map(|(entry, _)| entry)
    }

    pub fn project(&self) -> Option<&PathBuf> {
        self.entry()?.project.as_ref()
    }

    /// Whether it gives the agent a server that it did not have.
    pub fn is_extra(&self) -> bool {
        self.replaces.is_none() && self.label.is_some()
    }

    pub fn is_shared(&self) -> bool {
        self.entry().is_some_and(Entry::is_shared)
    }

    /// It as its agent's settings see it.
    pub fn listed(&self) -> Listed<'_> {
        let Self { host, name, file, at, .. } = self;
        let new = Listed {
            host: *host,
            name,
            file,
            at,
            entry: &Value::Null,
            project: None,
            is_shared: false,
        };
        self.entry().map_or(new, |entry| entry.listed(*host))
    }

    pub fn stance(&self, settings: &Settings) -> Result<Stance> {
        Stance::of(&self.listed(), self.is_wider, settings)
    }

    /// The project in which its server is tried, and its rules are pinned.
    pub fn workspace(&self) -> Option<PathBuf> {
        self.project().cloned().or_else(workspace)
    }

    /// A warning that it is not made.
    pub fn why_not_made(&self, reason: &str, folders: &Folders) -> String {
        match self.entry() {
            Some(entry) => format!("{} stays there: {reason}", entry.shown(folders)),
            None => format!("{} is not given {}: {reason}", self.host, self.name),
        }
    }

    pub fn edit(&self) -> Edit {
        let mut words = vec![programs::client().display().to_string(), "mcp".to_owned()];
        words.extend(["--profile".to_owned(), self.host.to_string()]);
        words
            .extend(self.label.iter().flat_map(|label| ["--server".to_owned(), label.to_string()]));
        let open_folder =
            self.host.facts().open_folder.filter(|_| self.needs_workspace).map(str::to_owned);
        let workspace = self.project().map(|project| project.display().to_string()).or(open_folder);
        words.extend(
            workspace.into_iter().flat_map(|workspace| ["--workspace".to_owned(), workspace]),
        );
        // Its directory would otherwise replace the arguments of a server that takes roots.
        if self.dialect().facts().gives_roots != Some(true) {
            words.push(NO_ROOTS.to_owned());
        }
        words.extend(
            self.timeout.iter().flat_map(|timeout| [TIMEOUT.to_owned(), one_word(*timeout)]),
        );

        let Account { mut env, passed, .. } = match self.entry() {
            Some(entry) => entry.account(),
            None if self.host.facts().passes_only_named_variables => Account::passing_all(),
            None => Account::default(),
        };
        env.extend(environment::gatepost_home().map(|home| ("GATEPOST_HOME".to_owned(), home)));
        let env = (!env.is_empty()).then(|| json!(env));
        let (program, arguments) = (Some(json!(words[0])), Some(json!(words[1..])));
        let mut with = match self.dialect().facts().form {
            Form::Plain => vec![("command", program), ("args", arguments), ("env", env)],
            Form::Typed(kind) => {
                vec![
                    ("type", Some(json!(kind))),
                    ("command", program),
                    ("args", arguments),
                    ("env", env),
                ]
            }
            Form::CommandList => vec![
                ("type", Some(json!("local"))),
                ("command", Some(json!(words))),
                ("environment", env),
            ],
        };
        with.push(("env_vars", (!passed.is_empty()).then(|| json!(passed))));
        // An entry that is replaced keeps its own list of tools.
        with.push((
            "tools",
            (self.host.facts().needs_tool_list && self.replaces.is_none()).then(|| json!(["*"])),
        ));
        let with = with.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        Edit::Entry { at: self.at.clone(), with: IndexMap::from_iter(with) }
    }

    /// The person may have edited the file while they were signing in.
    pub fn is_current(&self, live: &Settings) -> Result<bool> {
        Ok(live.document(&self.file)?.get(&self.at) == *self.listed().entry)
    }
}

/// Some agents pass arguments through a shell.
pub fn one_word(period: Period) -> String {
    period.to_string().replace(' ', "")
}
