//! The entries by which an agent reaches Gatepost.
//!
//! Each server keeps an entry under its old name, so the agent's names for its tools stay the same.

use std::{
    env,
    path::{self, PathBuf},
};

use gatepost_proto::{Name, Result};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{
    document::{At, Document, below},
    edit::Edit,
    entry::Entry,
    hookup::Hookup,
    host::{Folders, Host},
    imported::Imported,
    ledger::Ledger,
    names,
    plan::Plan,
    server::Server,
    survey::{Survey, table_of},
};
use crate::programs;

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
    needs_workspace: bool,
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
            needs_workspace: server.draft.base.share.is_some(),
        };
        let all = plan
            .servers
            .iter()
            .flat_map(|server| server.entries.iter().map(move |entry| (server, entry)));
        all.filter(|(_, entry)| entry.file.host == Some(host))
            .map(|(server, entry)| of(server, entry))
            .collect()
    }

    /// For an agent with no servers, one entry for all. For another, one for each of `offered` that it lacks.
    pub fn additions(
        host: Host,
        survey: &Survey,
        plan: &Plan,
        offered: &[Name],
        folders: &Folders,
        ledger: &Ledger,
    ) -> Result<Vec<Self>> {
        let file = host.main_file(folders);
        let table = table_of(host, &Document::open(&file)?);
        let new = |name: &str, label: Option<Name>| Self {
            host,
            file: file.clone(),
            at: below(&table, name),
            name: name.to_owned(),
            label,
            replaces: None,
            is_wider: false,
            needs_workspace: true,
        };
        let is_its = |entry: &Entry| entry.file.host == Some(host);
        let has_name = |name: &str| {
            survey.entries.iter().any(|it| {
                is_its(it) && names::fit(&it.name).eq_ignore_ascii_case(&names::fit(name))
            })
        };
        let hookups = Hookup::all_in(survey);
        // Nor is it given another agent's server of a name that it has, which may be another account.
        let is_reached = |label: &Name| {
            let by_hookup = |it: &Hookup| {
                is_its(it.entry) && (it.labels.is_empty() || it.labels.contains(&label.to_string()))
            };
            let planned = plan
                .servers
                .iter()
                .filter(|server| server.label == *label)
                .flat_map(|server| &server.entries);
            let imported = ledger
                .made
                .labels
                .iter()
                .filter(|imported| imported.label == *label)
                .flat_map(Imported::names);
            hookups.iter().any(by_hookup)
                || planned.map(|entry| &entry.name).chain(imported).any(|name| has_name(name))
        };
        let mut links = match survey.entries.iter().any(|entry| is_its(entry) && !entry.is_off()) {
            true => offered
                .iter()
                .filter(|label| !is_reached(label))
                .map(|label| new(label, Some(label.clone())))
                .collect(),
            false => vec![new("gatepost", None)],
        };
        links.retain(|link| !has_name(&link.name) && !ledger.has_written(&link.file, &link.at));
        Ok(links)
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
        let is_replaced = |entry: &Entry| {
            all.iter().any(|link| link.file == entry.file.path && link.at == entry.at)
        };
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

        let home = env::var_os("GATEPOST_HOME").and_then(|home| path::absolute(home).ok());
        let env = home.map(|home| json!({ "GATEPOST_HOME": home.display().to_string() }));
        let names_type = matches!(self.host, Host::ClaudeCode | Host::Cursor | Host::Vscode);
        let with: Vec<(&str, Option<Value>)> = match self.host {
            Host::Opencode => vec![
                ("type", Some(json!("local"))),
                ("command", Some(json!(words))),
                ("environment", env),
            ],
            _ => vec![
                ("type", names_type.then(|| json!("stdio"))),
                ("command", Some(json!(words[0]))),
                ("args", Some(json!(words[1..]))),
                ("env", env),
            ],
        };
        let with = with.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        Edit::Entry { at: self.at.clone(), with: IndexMap::from_iter(with) }
    }

    /// The person may have edited the file while they were signing in.
    pub fn is_current(&self) -> Result<bool> {
        let expected = self.entry().map_or(&Value::Null, |entry| &entry.value);
        Ok(Document::open(&self.file)?.get(&self.at) == *expected)
    }
}
