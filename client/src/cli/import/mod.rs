mod exported;

use clap::{Args, ValueEnum};
use gatepost_proto::{Error, Places, Result, Roots, Share};
use indexmap::IndexMap;

use super::{console::Printing, output, store::WithoutKeyring, terminal};
use crate::{
    Control,
    adopt::{self, Ledger, Server, Source, Storing, Survey, Target},
    agents::{Folders, Host},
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
    /// On macOS, also take the servers that use Documents, Desktop or another protected folder
    #[arg(long)]
    protected_folders: bool,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let folders = Folders::from_env()?;
        let control = Control::from_env()?;
        let survey =
            match self.source.as_deref().map(|source| (source, Host::from_str(source, true))) {
                None => Survey::of_hosts(Host::all(), &folders),
                Some((_, Ok(host))) => Survey::of_hosts(&[host], &folders),
                Some((file, Err(_))) => {
                    let file = &folders.expand(file);
                    if Host::of_file(file, &folders).is_none()
                        && let Some(mut setup) = Portable::read(file)?
                    {
                        setup.enter_home(&folders.home);
                        return exported::import(&setup, &control, self.yes, self.dry_run);
                    }
                    Survey::of_file(file, &folders)?
                }
            };
        let failure = report_faults(&survey, self.source.is_some());
        let mut ledger = Ledger::open(&Places::from_env()?)?;
        let mut plan = adopt::Import::make_taking(
            &survey,
            &folders,
            &control,
            &ledger,
            self.protected_folders,
        )?;
        // A yes to a file that is named is a yes to the servers in it.
        let names_file = self.source.as_ref().is_some_and(|it| Host::from_str(it, true).is_err());
        let takes_project = self.project_files || self.yes && names_file;
        show(&plan, &folders)?;
        let asks = !self.yes && !self.dry_run && terminal::is_attended();
        let console = Printing { control: &control, without_keyring: WithoutKeyring::OfferFile };
        let mut stores_keys = true;
        if asks {
            stores_keys = ask(&mut plan, &folders);
        } else if !takes_project && (self.yes || !self.dry_run) {
            warn(&plan.leave_untrusted(&plan.untrusted(), &folders));
        }
        if !self.dry_run {
            let mut target = Target {
                control: &control,
                ledger: &mut ledger,
                folders: &folders,
                console: &console,
            };
            plan.apply(Storing { stores_keys, by_setup: false }, &mut target)?;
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

pub fn show(plan: &adopt::Import, folders: &Folders) -> Result<()> {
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
    warn(&warnings(plan, folders));
    Ok(())
}

/// Names what is imported otherwise than its entry says, and what is not imported.
pub fn warnings(plan: &adopt::Import, folders: &Folders) -> Vec<String> {
    let mut warnings = Vec::new();
    for server in &plan.servers {
        let label = &server.label;
        let mut passed_over = server.draft.passed_over.clone();
        passed_over.sort();
        passed_over.dedup();
        if server.is_new() && !passed_over.is_empty() {
            warnings.push(format!(
                "{label} is imported without these, which Gatepost has no use for: {}",
                passed_over.join(", ")
            ));
        }
        if server.moves() {
            warnings.push(format!(
                "{label} exists already, so it {}; share and roots in config.toml change that",
                surroundings(server, folders)
            ));
        }
    }
    let mut left = IndexMap::<_, Vec<String>>::new();
    for (entry, reason) in &plan.left {
        left.entry((&entry.name, reason)).or_default().push(entry.shown(folders));
    }
    for ((_, reason), entries) in left {
        let verb = if entries.len() == 1 { "stays" } else { "stay" };
        warnings.push(format!("{} {verb} there: {reason}", entries.join(" and ")));
    }
    warnings
}

fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| output::warn(warning));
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
    let is_for_all = server.is_shared_by_all();
    let directory = match &server.draft.base.cwd {
        Some(cwd) => folders.shown(cwd),
        None if is_for_all => "your home directory, wherever the agent works".to_owned(),
        None => "the agent's directory".to_owned(),
    };
    let roots = match server.sharing().roots {
        Some(Roots::Agent) => "the agent's roots",
        None if !is_for_all => "that as its root",
        _ => "no roots",
    };
    format!("runs in {directory}, with {roots}")
}

/// Takes out each server of a project's own files that is not wanted. Says whether keys go into the store.
fn ask(plan: &mut adopt::Import, folders: &Folders) -> bool {
    let mut unwanted = plan.untrusted();
    unwanted.retain(|label| {
        !terminal::confirm(&format!(
            "{label} comes from this project's own files, which anyone may have written. Import it?"
        ))
    });
    warn(&plan.leave_untrusted(&unwanted, folders));
    !plan.has_keys_in_clear()
        || terminal::agrees("Keep the keys in the store? Otherwise config.toml has them in clear.")
}
