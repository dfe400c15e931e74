mod exported;

use std::path::Path;

use clap::{Args, ValueEnum};
use gatepost_proto::{Error, Name, Places, Result, Roots, Share};

use super::{output, store, terminal};
use crate::{
    Control,
    adopt::{Folders, Host, Ledger, Plan, Server, Source, Survey},
    portable::Portable,
};

#[derive(Args)]
pub struct Import {
    /// An agent, as for connect; any agent's file of servers; or what gatepost export printed [default: every agent found]
    #[arg(value_name = "AGENT|FILE")]
    source: Option<String>,
    /// Show what would be imported, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Ask nothing: keep keys in the store, and leave out a project's own servers and what an export would loosen
    #[arg(long, short)]
    yes: bool,
    /// Also take the servers in this project's own files, which anyone may have written
    #[arg(long)]
    project_files: bool,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let (folders, control) = (Folders::from_env()?, Control::from_env()?);
        let survey =
            match self.source.as_deref().map(|source| (source, Host::from_str(source, true))) {
                None => Survey::of_hosts(Host::all(), &folders),
                Some((_, Ok(host))) => Survey::of_hosts(&[host], &folders),
                Some((file, Err(_))) => {
                    let file = Path::new(file);
                    if Host::of_file(file, &folders).is_none()
                        && let Some(mut setup) = Portable::read(file)?
                    {
                        setup.move_home(Path::new("~"), &folders.home);
                        return exported::import(&setup, &control, self.yes, self.dry_run);
                    }
                    Survey::of_file(file, &folders)?
                }
            };
        let failure = report_faults(&survey, self.source.is_some());
        let mut ledger = Ledger::open(&Places::from_env()?)?;
        let mut plan = Plan::make(&survey, &folders, &control, &ledger)?;
        // A yes to a file that is named is a yes to the servers in it.
        let names_file = self.source.as_ref().is_some_and(|it| Host::from_str(it, true).is_err());
        let takes_project = self.project_files || self.yes && names_file;
        show(&plan, &folders)?;
        if self.yes && !takes_project {
            leave_all_strangers(&mut plan, &folders);
        }
        if !self.dry_run {
            Importer {
                control: &control,
                folders: &folders,
                ledger: &mut ledger,
                yes: self.yes,
                takes_project,
                by_setup: false,
            }
            .apply(&mut plan)?;
        }
        let imported =
            plan.servers.iter().filter(|server| server.is_new() && !self.dry_run).count();
        if imported > 0 {
            let count = output::counted(imported, "server");
            output::note(format!(
                "Imported {count}. gatepost connect AGENT has an agent use them."
            ));
        } else if failure.is_none() && !plan.servers.iter().any(Server::is_changed) {
            output::note(if survey.entries.is_empty() {
                "No servers were found."
            } else {
                "There is nothing new to import."
            });
        }
        failure.map_or(Ok(()), Err)
    }
}

/// A broken file is a warning, unless the person named it or its agent.
pub fn report_faults(survey: &Survey, was_named: bool) -> Option<Error> {
    let mut faults = survey.faults.iter().map(|(_, error)| error);
    let failure = if was_named { faults.next().cloned() } else { None };
    faults.for_each(|error| output::report("warning", error));
    failure
}

pub fn show(plan: &Plan, folders: &Folders) -> Result<()> {
    let mut rows = Vec::new();
    for server in plan.servers.iter().filter(|server| server.is_changed()) {
        rows.push(vec![server.label.to_string(), server.draft.shown(server.needs_trust())]);
        rows.extend(
            details(server, folders)
                .into_iter()
                .map(|detail| vec![String::new(), format!("  {detail}")]),
        );
    }
    if !rows.is_empty() {
        output::say(output::table(&rows, ""))?;
    }
    for server in &plan.servers {
        let (label, mut passed_over) = (&server.label, server.draft.passed_over.clone());
        passed_over.sort();
        passed_over.dedup();
        if server.is_new() && !passed_over.is_empty() {
            output::warn(&format!(
                "{label} is imported without these, which Gatepost has no use for: {}",
                passed_over.join(", ")
            ));
        }
        if server.moves() {
            output::warn(&format!(
                "{label} exists already, so it {}; share and roots in config.toml change that",
                surroundings(server, folders)
            ));
        }
    }
    report_left(plan, 0, folders);
    Ok(())
}

fn details(server: &Server, folders: &Folders) -> Vec<String> {
    let mut details: Vec<String> =
        server.entries.iter().map(|entry| format!("from {}", entry.shown(folders))).collect();
    let projects: Vec<String> =
        server.projects().iter().map(|project| folders.shown(project)).collect();
    match (&projects[..], server.changes_projects()) {
        ([], false) => {}
        ([], true) => details.push("from now on offered everywhere".to_owned()),
        _ => details.push(format!("offered only in {}", projects.join(", "))),
    }
    let reason = server.draft.need.reason.map(|reason| format!(", since {reason}"));
    let share = server.sharing().share.unwrap_or(Share::User);
    details.push(format!("share: {share}{}", reason.unwrap_or_default()));
    details.extend(server.draft.base.command.as_ref().map(|_| surroundings(server, folders)));
    let lists = [
        ("read now and kept in the store", server.held(Source::Variable)),
        ("in clear, and fit for the store", server.held(Source::Key)),
        ("passed on from each agent", server.entries[0].account().names().cloned().collect()),
        ("not set, and so left out", server.draft.unset.clone()),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    details.extend(lists.map(|(what, names)| format!("{what}: {}", names.join(", "))));
    details.extend(
        server
            .draft
            .has_key_in_url()
            .then(|| "its URL may hold a key, which config.toml will have in clear".to_owned()),
    );
    details.extend(
        server
            .supersedes
            .as_ref()
            .map(|_| "replaces what was imported before the entry changed".to_owned()),
    );
    details
}

/// Where a program runs and what it may take for its roots, in words that follow "it".
fn surroundings(server: &Server, folders: &Folders) -> String {
    let sharing = server.sharing();
    let is_for_all = sharing.share.is_none_or(|share| share == Share::User);
    let directory = match &server.draft.base.cwd {
        Some(cwd) => folders.shown(cwd),
        None if is_for_all => "your home directory, wherever the agent works".to_owned(),
        None => "the agent's directory".to_owned(),
    };
    let roots = match sharing.roots {
        Some(Roots::Agent) => "the agent's roots",
        None if !is_for_all => "that as its root",
        _ => "no roots",
    };
    format!("runs in {directory}, with {roots}")
}

/// Names what has been left since the plan had left `earlier` entries.
fn report_left(plan: &Plan, earlier: usize, folders: &Folders) {
    for (entry, reason) in &plan.left[earlier..] {
        output::warn(&format!("{} stays there: {reason}", entry.shown(folders)));
    }
}

/// For `--yes`, which is no yes to a project's own servers.
pub fn leave_all_strangers(plan: &mut Plan, folders: &Folders) {
    let earlier = plan.left.len();
    leave_strangers(plan, |_| false);
    report_left(plan, earlier, folders);
}

/// Takes out of the plan each server of a project's own files that is not wanted.
fn leave_strangers(plan: &mut Plan, is_wanted: impl Fn(&Name) -> bool) {
    let strangers = plan.servers.iter().filter(|server| server.needs_trust());
    let labels = Vec::from_iter(strangers.map(|server| server.label.clone()));
    for label in labels.into_iter().filter(|label| !is_wanted(label)) {
        let reason = "a project's own server needs your yes, at a terminal or by --project-files";
        plan.leave(reason, |its, entry| *its == label && entry.is_shared());
    }
}

pub struct Importer<'a> {
    pub control: &'a Control,
    pub folders: &'a Folders,
    pub ledger: &'a mut Ledger,
    pub yes: bool,
    /// Whether a project's own servers are taken where nobody is asked.
    pub takes_project: bool,
    pub by_setup: bool,
}

impl Importer<'_> {
    /// What is refused, or fails, is named and taken out of the plan.
    pub fn apply(self, plan: &mut Plan) -> Result<()> {
        let (earlier, mut failed) = (plan.left.len(), Vec::new());
        self.confirm_strangers(plan);
        let has_keys = plan.servers.iter().any(|server| !server.held(Source::Key).is_empty());
        let stores_keys = !(has_keys && self.asks())
            || terminal::agrees(
                "Keep the keys in the store? Otherwise config.toml has them in clear.",
            );
        for server in &plan.servers {
            let import = || server.import(self.control, self.ledger, stores_keys);
            let imported = match server.is_changed() {
                true if server.needs_store(stores_keys) => store::with_key(self.control, import),
                true => import(),
                false => Ok(Vec::new()),
            };
            match imported {
                Ok(secrets) => server.record(secrets, self.by_setup, self.control, self.ledger)?,
                Err(error) => failed.push((server.label.clone(), error)),
            }
        }
        for (label, error) in failed {
            plan.leave(&format!("{error}; {}", error.hint), |its, _| *its == label);
        }
        report_left(plan, earlier, self.folders);
        Ok(())
    }

    fn confirm_strangers(&self, plan: &mut Plan) {
        leave_strangers(plan, |label| match self.asks() {
            true => terminal::confirm(&format!(
                "{label} comes from this project's own files, which anyone may have written. Import it?"
            )),
            false => self.takes_project,
        });
    }

    fn asks(&self) -> bool {
        !self.yes && terminal::is_attended()
    }
}
