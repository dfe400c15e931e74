//! Finding the server entries in agents' files.

use std::{
    path::{self, Path},
    rc::Rc,
};

use gatepost_proto::{Error, ErrorCode, Result};

use super::{entry::Entry, ledger::Ledger};
use crate::{
    agents::{
        File, Folders, Host, Outside, Settings, Syntax, in_tool, is_same_file, projects_here,
    },
    documents::{
        Document, Edit, below,
        members::Reason,
        transport::{describes_server, gatepost_command},
    },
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

impl Survey {
    /// The person's own files, and those of the project that this command runs in.
    pub fn of_hosts(hosts: &[Host], folders: &Folders) -> Self {
        let mut survey = Self::default();
        let projects = projects_here();
        let settings = Settings::new(folders);
        for &host in hosts {
            let mut own = Vec::new();
            for path in host.user_files(folders) {
                match owner_of_borrowed(&path, hosts, &settings) {
                    Some(owner) if owner != host && host.facts().borrows_from.is_none() => {
                        survey.followers.push((host, owner))
                    }
                    Some(owner) if owner != host => {}
                    _ => own.push((path, None)),
                }
            }
            let shared = projects.iter().flat_map(|project| {
                host.facts()
                    .project_files
                    .iter()
                    .map(|name| (project.join(name), Some(project.clone())))
            });
            for (path, project) in own.into_iter().chain(shared).filter(|(path, _)| path.is_file())
            {
                let is_seen = |file: &&File| {
                    file.host.map(|it| it.facts().table) == Some(host.facts().table)
                        && is_same_file(&file.path, &path)
                };
                match survey.files.iter().find(is_seen).and_then(|file| file.host) {
                    None => survey.read(File { host: Some(host), path, project }, &settings),
                    Some(first) if first != host && project.is_none() => {
                        survey.followers.push((host, first))
                    }
                    Some(_) => {}
                }
            }
            for file in File::all_in(host, &settings.projects(host), &settings) {
                if !survey.files.iter().any(|read| is_same_file(&read.path, &file.path)) {
                    let entries = settings
                        .document(&file.path)
                        .and_then(|it| entries_in(&file, &it, &settings));
                    survey.elsewhere.extend(entries.unwrap_or_default());
                }
            }
        }
        survey
    }

    /// Also reads the files of other projects that Gatepost has put entries into.
    pub fn with_files_of(mut self, ledger: &Ledger, folders: &Folders) -> Self {
        let settings = Settings::new(folders);
        for host in ledger.hosts() {
            for (change, _) in
                ledger.steps(host).filter(|(_, it)| matches!(it.edit, Edit::Entry { .. }))
            {
                if change.file.exists()
                    && !self.files.iter().any(|read| is_same_file(&read.path, &change.file))
                {
                    self.read(
                        File { host: Some(host), ..File::at(&change.file, folders) },
                        &settings,
                    );
                }
            }
        }
        self
    }

    /// The servers outside the gate that the agent would also stop asking about, if it did for `name`.
    pub fn namesakes(&self, host: Host, name: &str) -> impl Iterator<Item = &Entry> {
        let start = move |name: &str| in_tool(name) + host.facts().allow_separator;
        let wanted = start(name);
        self.entries.iter().chain(&self.elsewhere).filter(move |entry| {
            entry.file.host == Some(host)
                && start(&entry.name).starts_with(&wanted)
                && gatepost_command(&entry.value).is_none()
                && !entry.only_adjusts()
        })
    }

    /// The servers that the agent starts here outside the gate, and that `connect` cannot take over for it.
    pub fn out_of_reach(&self, host: Host, settings: &Settings) -> Result<Vec<Outside>> {
        let here = projects_here();
        let mut foreign = Vec::new();
        for file in File::foreign_in(host, &here) {
            foreign.extend(entries_in(&file, &*settings.document(&file.path)?, settings)?);
        }
        let runs_here = |entry: &&Entry| {
            entry.project.as_ref().is_none_or(|project| here.contains(project))
                && !entry.is_off()
                && describes_server(&entry.value)
                && gatepost_command(&entry.value).is_none()
        };
        let own = self.elsewhere.iter().filter(|entry| entry.file.host == Some(host));
        let outside = own.chain(&foreign).filter(runs_here);
        let outside = outside
            .map(|entry| Outside { name: entry.name.clone(), file: entry.file.path.clone() });
        Ok(outside.chain(host.servers_out_of_reach(settings)?).collect())
    }

    pub fn fault_of(&self, host: Host) -> Option<&Error> {
        self.faults.iter().find(|(whose, _)| *whose == Some(host)).map(|(_, error)| error)
    }

    /// Why the entry must stay: its agent merges it with another, which would then be lost or misread.
    pub fn merge_of(&self, entry: &Entry, folders: &Folders) -> Option<Reason> {
        let host = entry.file.host?;
        let applies_too = |other: &Entry| match (&entry.project, &other.project) {
            (Some(one), Some(other)) => one.starts_with(other) || other.starts_with(one),
            _ => true,
        };
        let other = self.entries.iter().chain(&self.elsewhere).find(|other| {
            (other.file.host, &other.name) == (Some(host), &entry.name)
                && other.file.is_merged()
                && other.place() != entry.place()
                && applies_too(other)
                && (!other.only_adjusts() || other.is_off() && other.project.is_none())
        })?;
        Some(format!("{host} merges it with {}; give them different names", other.shown(folders)))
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
        let mut survey = Self::default();
        let mut file = File::at(&path, folders);
        // A plugin's servers are for wherever the agent works, not for the plugin's own directory.
        let mut plugins = Host::all().iter().filter_map(|host| host.facts().plugins.as_ref());
        let is_plugin = plugins.any(|plugins| path.with_file_name(plugins.marker).is_dir());
        if is_plugin || Document::open(&path).is_ok_and(|document| file.is_flat(&document)) {
            file.host = None;
            file.project = None;
        }
        survey.read(file, &Settings::new(folders));
        Ok(survey)
    }

    fn read(&mut self, file: File, settings: &Settings) {
        match settings.document(&file.path).and_then(|it| entries_in(&file, &it, settings)) {
            Ok(entries) => self.entries.extend(entries),
            Err(error) => self.faults.push((file.host, error)),
        }
        self.files.push(file);
    }
}

fn entries_in(file: &File, document: &Document, settings: &Settings) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for table in file.tables(document, settings.folders) {
        document.check_unambiguous(&table.at)?;
        let servers = document.get(&table.at);
        if !(servers.is_object() || servers.is_null()) {
            let cause = format!("{} is not a table of servers by name", table.at.join("."));
            return Err(unfit(file, &cause));
        }
        let is_left_unfilled =
            |host: Host| file.project.is_some() && !host.facts().fills_in_projects;
        let syntax = match table.dialect {
            _ if file.host.is_some_and(is_left_unfilled) => Syntax::None,
            dialect => dialect.map_or(Syntax::Any, |host| host.facts().syntax),
        };
        let writer = file.dialect().or(table.dialect);
        let defaults = Rc::new(writer.map(|host| host.file_defaults(document)).unwrap_or_default());
        entries.extend(table.names(document).into_iter().map(|name| Entry {
            file: file.clone(),
            at: below(&table.at, &name),
            project: table.project.clone(),
            author: file.host.or(table.dialect),
            syntax,
            barrier: None,
            defaults: defaults.clone(),
            value: servers[&name].clone(),
            name,
        }));
    }
    if entries.len() > MAX_ENTRIES {
        return Err(unfit(file, &format!("it has more than {MAX_ENTRIES} servers")));
    }
    if let Some(host) = file.host {
        for entry in &mut entries {
            entry.barrier = entry.listed(host).barrier(settings);
        }
    }
    Ok(entries)
}

/// For a file that two agents read. It stays with the one whose profile its entries name, and is
/// otherwise the lender's, unless only the borrower is asked about.
fn owner_of_borrowed(path: &Path, hosts: &[Host], settings: &Settings) -> Option<Host> {
    let borrows_it = |host: &Host| host.borrowed_file(settings.folders).as_deref() == Some(path);
    let borrower = Host::all().iter().copied().find(borrows_it)?;
    let lender = borrower.facts().borrows_from?;
    let servers = settings.get(path, &[lender.facts().table]).unwrap_or_default();
    let names = |host: Host| {
        let entries = servers.as_object().into_iter().flat_map(|servers| servers.values());
        let mut lines = entries.filter_map(gatepost_command);
        lines.any(|words| words.windows(2).any(|pair| pair == ["--profile", host.name()]))
    };
    Some(match (hosts.contains(&borrower), hosts.contains(&lender)) {
        (true, true) if names(borrower) => borrower,
        (true, false) if !names(lender) => borrower,
        _ => lender,
    })
}

fn unfit(file: &File, cause: &str) -> Error {
    let message = format!("{}: {cause}", file.path.display());
    Error::new(ErrorCode::InvalidConfig, message, "mend that, then run this again")
}
