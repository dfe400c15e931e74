//! Finding the server entries in agents' files.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use gatepost_proto::{Error, ErrorCode, Result};
use serde_json::Value;

use super::{
    document::{At, Document, at, below},
    entry::{Entry, Syntax, gatepost_command},
    host::{Folders, Host, is_same_file, personal_settings},
    names,
};

/// Far more than anyone runs, and few enough to plan for at once.
const MAX_ENTRIES: usize = 2_000;

#[derive(Default)]
pub struct Survey {
    /// The files that were read, with whose they are.
    pub files: Vec<File>,
    pub entries: Vec<Entry>,
    /// A broken file gives no entries.
    pub faults: Vec<(Option<Host>, Error)>,
    /// Each agent whose file is a link to another's, with that other.
    pub followers: Vec<(Host, Host)>,
    /// Not for import, but the agent's lists of tools apply to these too.
    elsewhere: Vec<Entry>,
}

#[derive(Clone)]
pub struct File {
    pub host: Option<Host>,
    pub path: PathBuf,
    /// For a file that is part of a project, where a team may share it.
    pub project: Option<PathBuf>,
}

impl Survey {
    /// The person's own files, and those of the project that this command runs in.
    pub fn of_hosts(hosts: &[Host], folders: &Folders) -> Self {
        let (mut survey, projects) = (Self::default(), projects_here());
        for &host in hosts {
            let own = host.user_files(folders).into_iter().map(|path| (path, None));
            let shared = projects.iter().flat_map(|project| {
                host.project_files().iter().map(|name| (project.join(name), Some(project.clone())))
            });
            for (path, project) in own.chain(shared).filter(|(path, _)| path.exists()) {
                let is_seen = |file: &&File| {
                    file.host.map(Host::table) == Some(host.table())
                        && is_same_file(&file.path, &path)
                };
                match survey.files.iter().find(is_seen).and_then(|file| file.host) {
                    None => survey.read(File { host: Some(host), path, project }),
                    Some(first) if first != host && project.is_none() => {
                        survey.followers.push((host, first))
                    }
                    Some(_) => {}
                }
            }
        }
        if hosts.contains(&Host::ClaudeCode) {
            survey.elsewhere = in_claude_projects(folders);
        }
        survey
    }

    /// The servers outside the gate that the agent would also stop asking about, if it did for `name`.
    pub fn namesakes(&self, host: Host, name: &str) -> impl Iterator<Item = &Entry> {
        // OpenCode's `git_*` covers `git_prod` too.
        let separator = if host == Host::Opencode { "_" } else { "__" };
        let start = move |name: &str| names::in_tool(name) + separator;
        let wanted = start(name);
        self.entries.iter().chain(&self.elsewhere).filter(move |entry| {
            entry.file.host == Some(host)
                && start(&entry.name).starts_with(&wanted)
                && gatepost_command(&entry.value).is_none()
        })
    }

    pub fn of_file(path: &Path, folders: &Folders) -> Result<Self> {
        let path = path::absolute(path).ok().filter(|path| path.exists()).ok_or_else(|| {
            let agents: Vec<String> = Host::all().iter().map(Host::to_string).collect();
            let message = format!("{} is neither an agent nor a file", path.display());
            Error::new(
                ErrorCode::NotFound,
                message,
                format!("name a file, or one of {}", agents.join(", ")),
            )
        })?;
        let (host, project) = Host::of_file(&path, folders).unzip();
        let mut survey = Self::default();
        survey.read(File { host, path, project: project.flatten() });
        Ok(survey)
    }

    fn read(&mut self, file: File) {
        match entries_in(&file) {
            Ok(entries) => self.entries.extend(entries),
            Err(error) => self.faults.push((file.host, error)),
        }
        self.files.push(file);
    }
}

/// This directory, and the top of the repository that it is in.
fn projects_here() -> Vec<PathBuf> {
    let Ok(here) = env::current_dir().and_then(dunce::canonicalize) else { return Vec::new() };
    let top =
        here.ancestors().find(|directory| directory.join(".git").exists()).map(Path::to_owned);
    [here].into_iter().chain(top).collect()
}

fn entries_in(file: &File) -> Result<Vec<Entry>> {
    let document = Document::open(&file.path)?;
    let mut entries = Vec::new();
    for (table, syntax, project) in tables(file, &document) {
        document.check_unambiguous(&table)?;
        let servers = document.get(&table);
        if !(servers.is_object() || servers.is_null()) {
            return Err(unfit(
                file,
                &format!("{} is not a table of servers by name", table.join(".")),
            ));
        }
        let is_off = switches(file, &document, &table);
        entries.extend(document.keys(&table).into_iter().map(|name| Entry {
            file: file.clone(),
            at: below(&table, &name),
            project: project.clone(),
            syntax,
            is_listed_as_off: is_off(&name),
            value: servers[&name].clone(),
            name,
        }));
    }
    if entries.len() > MAX_ENTRIES {
        return Err(unfit(file, &format!("it has more than {MAX_ENTRIES} servers")));
    }
    Ok(entries)
}

/// Where the file may have servers, how it writes variables there, and which project they are for.
fn tables(file: &File, document: &Document) -> Vec<(At, Syntax, Option<PathBuf>)> {
    let shapes = match file.host {
        Some(host) => vec![(host, Syntax::of(host))],
        None if document.is_toml() => vec![(Host::Codex, Syntax::None)],
        None => vec![
            (Host::ClaudeCode, Syntax::Any),
            (Host::Vscode, Syntax::Editor),
            (Host::Zed, Syntax::None),
            (Host::Opencode, Syntax::Any),
        ],
    };
    let mut tables = Vec::new();
    for (shape, syntax) in shapes {
        tables.push((table_of(shape, document), syntax, file.project.clone()));
        if shape == Host::ClaudeCode && file.project.is_none() {
            tables.extend(document.keys(&at(&["projects"])).into_iter().map(|project| {
                let resolved = dunce::canonicalize(&project).unwrap_or_else(|_| (&project).into());
                (at(&["projects", &project, "mcpServers"]), syntax, Some(resolved))
            }));
        }
    }
    tables
}

pub fn table_of(host: Host, document: &Document) -> At {
    // OpenCode's second format has them one level down. Its first could have a server of that name.
    let nested = at(&["mcp", "servers"]);
    let is_nested = host == Host::Opencode
        && document
            .get(&nested)
            .as_object()
            .is_some_and(|table| table.values().all(Value::is_object));
    if is_nested { nested } else { at(&[host.table()]) }
}

/// Claude Code and Gemini have lists of the servers that are off, and Gemini one of those that are on.
fn switches(file: &File, document: &Document, table: &[String]) -> impl Fn(&str) -> bool + use<> {
    let personal = file.project.as_deref().filter(|_| file.host == Some(Host::ClaudeCode));
    let personal = personal.and_then(|project| Document::open(&personal_settings(project)).ok());
    let off = [
        document.get(&below(&table[..table.len() - 1], "disabledMcpServers")),
        document.get(&at(&["mcp", "excluded"])),
        personal.map(|settings| settings.get(&at(&["disabledMcpjsonServers"]))).unwrap_or_default(),
    ];
    let on = document.get(&at(&["mcp", "allowed"]));
    move |name| {
        let has_it = |list: &Value| list.as_array().map(|list| list.iter().any(|it| it == name));
        off.iter().any(|list| has_it(list) == Some(true)) || has_it(&on) == Some(false)
    }
}

/// The servers in the files of the other projects that Claude Code has been used in.
fn in_claude_projects(folders: &Folders) -> Vec<Entry> {
    let own = Document::open(&Host::ClaudeCode.main_file(folders));
    let projects = own.map(|own| own.keys(&at(&["projects"]))).unwrap_or_default();
    let files =
        projects.iter().filter_map(|project| dunce::canonicalize(project).ok()).map(|project| {
            File {
                host: Some(Host::ClaudeCode),
                path: project.join(".mcp.json"),
                project: Some(project),
            }
        });
    files.flat_map(|file| entries_in(&file).unwrap_or_default()).collect()
}

fn unfit(file: &File, cause: &str) -> Error {
    let message = format!("{}: {cause}", file.path.display());
    Error::new(ErrorCode::InvalidConfig, message, "mend that, then run this again")
}
