//! One file of an agent's, and where in it the servers are.

use std::path::{Path, PathBuf};

use super::{folders::Folders, settings::Settings};
use crate::{
    agents::{self, Host},
    documents::{At, Document, at, below, files_in, transport::describes_server},
};

#[derive(Clone)]
pub struct File {
    pub host: Option<Host>,
    pub path: PathBuf,
    /// For a file that is part of a project, where a team may share it.
    pub project: Option<PathBuf>,
}

/// A table of servers by name.
pub struct Table {
    pub at: At,
    /// The agent whose way of writing it has. Nothing if that could be any agent's.
    pub dialect: Option<Host>,
    /// The only project that its servers are for.
    pub project: Option<PathBuf>,
    /// The keys that may be settings, and are servers only if they describe one.
    pub settings: &'static [&'static str],
}

impl File {
    pub fn at(path: &Path, folders: &Folders) -> Self {
        let (host, project) = Host::of_file(path, folders).unzip();
        Self { host, path: path.to_owned(), project: project.flatten() }
    }

    /// The agent whose way of writing entries it has.
    pub fn dialect(&self) -> Option<Host> {
        self.host.map(|host| host.dialect_of(&self.path))
    }

    /// The files that the agent reads in these projects, whether or not they are the person's to change.
    pub fn all_in(host: Host, projects: &[PathBuf], settings: &Settings) -> Vec<Self> {
        let facts = host.facts();
        let mut files = Vec::new();
        if facts.has_settings_beside_servers {
            files = settings.layers_in(host, projects);
        } else {
            files.extend(host.user_files(settings.folders).into_iter().map(|path| (path, None)));
            for project in projects {
                let paths = facts.project_files.iter().map(|name| project.join(name));
                files.extend(paths.map(|path| (path, Some(project.clone()))));
            }
        }
        if let Some(name) = facts.extension_file {
            let extensions = files_in(&host.directory(settings.folders).join("extensions"), "");
            files.extend(extensions.iter().map(|extension| (extension.join(name), None)));
        }
        files.retain(|(path, _)| path.exists());
        files.into_iter().map(|(path, project)| Self { host: Some(host), path, project }).collect()
    }

    /// The files in these projects that are another agent's, and whose servers this one starts too.
    pub fn foreign_in(host: Host, projects: &[PathBuf]) -> Vec<Self> {
        let in_project = |project: &PathBuf| {
            let paths = host.facts().foreign_project_files.iter().map(|name| project.join(name));
            let file = |path| Self { host: None, path, project: Some(project.clone()) };
            Vec::from_iter(paths.filter(|path| path.exists()).map(file))
        };
        projects.iter().flat_map(in_project).collect()
    }

    /// Whether that agent starts its servers.
    pub fn is_read_by(&self, host: Host) -> bool {
        let is_borrowed = self.project.is_none() && self.host == host.facts().borrows_from;
        self.host == Some(host) || self.host.is_some() && is_borrowed
    }

    /// Whether its agent merges an entry here, key by key, with one of that name in another file.
    pub fn is_merged(&self) -> bool {
        let mut of_extensions = Host::all().iter().filter_map(|host| host.facts().extension_file);
        self.host.is_some_and(|host| host.facts().merges_entries)
            || of_extensions.any(|name| self.path.ends_with(name))
    }

    pub fn tables(&self, document: &Document, folders: &Folders) -> Vec<Table> {
        let shapes = match self.dialect() {
            Some(host) if host.borrowed_file(folders).as_ref() == Some(&self.path) => {
                Vec::from_iter(host.facts().borrows_from.map(|lender| (lender, None)))
            }
            Some(host) => vec![(host, Some(host))],
            None => agents::likely_shapes(document),
        };
        let mut tables = Vec::new();
        for (shape, dialect) in shapes {
            let own = shape.tables(self, document).into_iter();
            tables.extend(own.map(|table| Table { dialect, ..table }));
        }
        if self.is_flat(document) {
            tables.push(Table { dialect: self.host, ..self.table(Vec::new()) });
        }
        tables
    }

    /// The table that a new entry goes into.
    pub fn main_table(&self, document: &Document, folders: &Folders) -> At {
        let preferred = self.host.and_then(|host| host.table_for_new_entries(document));
        preferred.unwrap_or_else(|| self.tables(document, folders).swap_remove(0).at)
    }

    /// Whether its servers stand at its top, in no table.
    pub fn is_flat(&self, document: &Document) -> bool {
        let mut tables = Host::all().iter().map(|host| at(&[host.facts().table]));
        self.host.is_none_or(|host| host.may_be_flat(self))
            && tables.all(|table| !has_servers(document, &table))
            && has_servers(document, &[])
    }

    /// A table of this file that has only servers.
    pub fn table(&self, at: At) -> Table {
        Table { at, dialect: None, project: self.project.clone(), settings: &[] }
    }
}

impl Table {
    /// The names of its servers, without the settings that stand among them.
    pub fn names(&self, document: &Document) -> Vec<String> {
        let is_server = |name: &String| {
            let may_be_setting = self.at.is_empty() || self.settings.contains(&name.as_str());
            !may_be_setting || describes_server(&document.get(&below(&self.at, name)))
        };
        document.keys(&self.at).into_iter().filter(is_server).collect()
    }
}

fn has_servers(document: &Document, table: &[String]) -> bool {
    document.keys(table).iter().any(|name| describes_server(&document.get(&below(table, name))))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn servers(host: Option<Host>, text: &str) -> Vec<String> {
        let file = File { host, path: "any.json".into(), project: None };
        let document = Document::parse(&file.path, Some(text.into())).unwrap();
        let tables = file.tables(&document, &Folders::from_env().unwrap());
        let places = |table: &Table| {
            Vec::from_iter(
                table.names(&document).iter().map(|name| below(&table.at, name).join(".")),
            )
        };
        tables.iter().flat_map(places).collect()
    }

    #[test]
    fn both_of_opencodes_tables_are_read_and_its_settings_are_not_servers() {
        let text =
            r#"{"mcp": {"timeout": 5, "old": {"url": "u"}, "servers": {"url": {"url": "u"}}}}"#;
        assert_eq!(servers(Some(Host::named("opencode")), text), ["mcp.old", "mcp.servers.url"]);
        assert_eq!(
            servers(Some(Host::named("opencode")), r#"{"mcp": {"servers": {"url": "u"}}}"#),
            ["mcp.servers"]
        );
    }

    #[test]
    fn the_top_of_a_file_is_a_table_only_if_no_other_has_servers() {
        assert_eq!(servers(None, r#"{"$schema": "s", "notes": {"command": "c"}}"#), ["notes"]);
        let nested = r#"{"mcpServers": {"a": {"command": "c"}}, "statusLine": {"command": "c"}}"#;
        assert_eq!(servers(None, nested), ["mcpServers.a"]);
    }
}
