//! The entries by which an agent reaches Gatepost.
//!
//! Each server keeps an entry under its old name, so the agent's names for its tools stay the same.

use std::path::PathBuf;

use gatepost_proto::{Name, Period, Result};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    document::{At, Document},
    edit::Edit,
    entry::{Account, Entry},
    host::{Form, Host},
    place::Place,
    plan::Plan,
    server::Server,
    survey::Survey,
};
use crate::{environment, programs};

pub const NO_ROOTS: &str = "--no-roots";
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
    /// One for each of the agent's entries in the plan.
    pub fn replacements(host: Host, plan: &Plan) -> Vec<Self> {
        let of = |server: &Server, entry: &Entry| Self {
            host,
            file: entry.file.path.clone(),
            at: entry.at.clone(),
            name: entry.name.clone(),
            label: Some(server.label.clone()),
            replaces: Some((entry.clone(), server.draft.shown(false))),
            is_wider: entry
                .project
                .as_ref()
                .is_some_and(|project| server.projects() != [project.clone()]),
            needs_workspace: server.draft.need.is_certain,
            timeout: entry.timeout(),
        };
        let all = plan
            .servers
            .iter()
            .flat_map(|server| server.entries.iter().map(move |entry| (server, entry)));
        all.filter(|(_, entry)| entry.file.host == Some(host))
            .map(|(server, entry)| of(server, entry))
            .collect()
    }

    /// For an entry that leads to Gatepost already, to ask what its agent says about it.
    pub(super) fn existing(host: Host, entry: &Entry) -> Self {
        Self {
            host,
            file: entry.file.path.clone(),
            at: entry.at.clone(),
            name: entry.name.clone(),
            label: None,
            replaces: Some((entry.clone(), String::new())),
            is_wider: false,
            needs_workspace: false,
            timeout: entry.timeout(),
        }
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

    /// Whether the agent has another server of this name, which none of `all` replaces.
    pub fn has_ungated_namesake(&self, survey: &Survey, all: &[Self]) -> bool {
        let is_replaced = |entry: &Entry| all.iter().any(|link| link.place() == entry.place());
        survey.namesakes(self.host, &self.name).any(|entry| !is_replaced(entry))
    }

    pub fn edit(&self) -> Edit {
        let mut words = vec![programs::client().display().to_string(), "mcp".to_owned()];
        words.extend(["--profile".to_owned(), self.host.to_string()]);
        words
            .extend(self.label.iter().flat_map(|label| ["--server".to_owned(), label.to_string()]));
        // Cursor does not start a server in the folder that is open.
        let open_folder = (self.host == Host::Cursor && self.needs_workspace)
            .then(|| "${workspaceFolder}".to_owned());
        let workspace = self.project().map(|project| project.display().to_string()).or(open_folder);
        words.extend(
            workspace.into_iter().flat_map(|workspace| ["--workspace".to_owned(), workspace]),
        );
        if self.replaces.is_some() && self.dialect().facts().gives_roots != Some(true) {
            words.push(NO_ROOTS.to_owned());
        }
        words.extend(
            self.timeout.iter().flat_map(|timeout| [TIMEOUT.to_owned(), one_word(*timeout)]),
        );

        let Account { mut env, passed, .. } = match self.entry() {
            Some(entry) => entry.account(),
            None if self.host == Host::Codex => Account::passing_all(),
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
            Form::Opencode => vec![
                ("type", Some(json!("local"))),
                ("command", Some(json!(words))),
                ("environment", env),
            ],
        };
        with.push(("env_vars", (!passed.is_empty()).then(|| json!(passed))));
        // Copilot wants a list of tools, and an entry that is replaced keeps its own.
        with.push((
            "tools",
            (self.host == Host::Copilot && self.replaces.is_none()).then(|| json!(["*"])),
        ));
        let with = with.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        Edit::Entry { at: self.at.clone(), with: IndexMap::from_iter(with) }
    }

    /// The person may have edited the file while they were signing in.
    pub fn is_current(&self) -> Result<bool> {
        let expected = self.entry().map_or(&Value::Null, |entry| &entry.value);
        Ok(Document::open(&self.file)?.get(&self.at) == *expected)
    }
}

/// Some agents pass arguments through a shell.
pub fn one_word(period: Period) -> String {
    period.to_string().replace(' ', "")
}
