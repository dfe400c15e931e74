use std::path::Path;

use clap::{Args, ValueEnum};
use gatepost_proto::{Error, Name, Result, Share};

use super::{output, store, terminal};
use crate::{
    Control,
    adopt::{Folders, Host, Plan, Server, Survey},
};

#[derive(Args)]
pub struct Import {
    /// An agent, as for connect, or any file with servers in it [default: every agent found]
    #[arg(value_name = "AGENT|FILE")]
    source: Option<String>,
    /// Show what would be imported, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Ask nothing: keep keys in the store, and take the servers of this project's own files
    #[arg(long, short)]
    yes: bool,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let (folders, control) = (Folders::from_env()?, Control::from_env()?);
        let mut survey =
            match self.source.as_deref().map(|source| (source, Host::from_str(source, true))) {
                None => Survey::of_hosts(Host::all(), &folders),
                Some((_, Ok(host))) => Survey::of_hosts(&[host], &folders),
                Some((file, Err(_))) => Survey::of_file(Path::new(file), &folders)?,
            };
        let failure = report_faults(&mut survey, self.source.is_some());
        let mut plan = Plan::make(&survey, &folders, &control)?;
        show(&plan, &folders)?;
        let imported =
            if self.dry_run { Vec::new() } else { apply(&mut plan, &control, &folders, self.yes) };
        if !imported.is_empty() {
            let count = output::counted(imported.len(), "server");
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
pub fn report_faults(survey: &mut Survey, was_named: bool) -> Option<Error> {
    let mut faults = survey.faults.iter().map(|(_, error)| error);
    let failure = if was_named { faults.next().cloned() } else { None };
    faults.for_each(|error| output::report("warning", error));
    failure
}

pub fn show(plan: &Plan, folders: &Folders) -> Result<()> {
    let mut rows = Vec::new();
    for server in plan.servers.iter().filter(|server| server.is_changed()) {
        rows.push(vec![server.label.to_string(), server.draft.shown()]);
        rows.extend(
            details(server, folders)
                .into_iter()
                .map(|detail| vec![String::new(), format!("  {detail}")]),
        );
    }
    if !rows.is_empty() {
        output::say(output::table(&rows, ""))?;
    }
    report_left(plan, 0, folders);
    Ok(())
}

fn details(server: &Server, folders: &Folders) -> Vec<String> {
    let mut details: Vec<String> =
        server.entries.iter().map(|entry| format!("from {}", entry.shown(folders))).collect();
    let projects: Vec<String> =
        server.projects().iter().map(|project| folders.shown(project)).collect();
    match (&projects[..], server.is_new()) {
        ([], true) => {}
        ([], false) => details.push("from now on offered everywhere".to_owned()),
        _ => details.push(format!("offered only in {}", projects.join(", "))),
    }
    if server.is_new() {
        let share = server.draft.base.share.unwrap_or(Share::User);
        let reason = server.draft.share_reason.map(|reason| format!(", since {reason}"));
        details.push(format!("share: {share}{}", reason.unwrap_or_default()));
        details.extend(
            server.draft.base.cwd.iter().map(|cwd| format!("runs in {}", folders.shown(cwd))),
        );
    }
    for (in_clear, what) in
        [(false, "read now and kept in the store"), (true, "in clear, and fit for the store")]
    {
        let names = server.held(in_clear);
        details.extend((!names.is_empty()).then(|| format!("{what}: {}", names.join(", "))));
    }
    details
}

/// Names what has been left since the plan had left `earlier` entries.
pub fn report_left(plan: &Plan, earlier: usize, folders: &Folders) {
    for (entry, reason) in &plan.left[earlier..] {
        output::warn(&format!("{} stays there: {reason}", entry.shown(folders)));
    }
}

/// Gives each new label with its secrets. What fails is taken out of the plan.
pub fn apply(
    plan: &mut Plan,
    control: &Control,
    folders: &Folders,
    yes: bool,
) -> Vec<(Name, Vec<Name>)> {
    let (earlier, asks) = (plan.left.len(), !yes && terminal::is_attended());
    let untrusted: Vec<Name> =
        plan.servers.iter().filter(|it| it.needs_trust()).map(|it| it.label.clone()).collect();
    for label in untrusted {
        let question = format!(
            "{label} comes from this project's own files, which anyone may have written. Import it?"
        );
        if !(yes || asks && terminal::confirm(&question)) {
            let reason = "a project's own server needs your yes, at a terminal or by --yes";
            plan.leave(reason, |its, entry| *its == label && entry.is_shared());
        }
    }
    let has_keys = plan.servers.iter().any(|server| !server.held(true).is_empty());
    let stores_keys = !(has_keys && asks)
        || terminal::agrees("Keep the keys in the store? Otherwise config.toml has them in clear.");

    let (mut imported, mut failed) = (Vec::new(), Vec::new());
    for server in plan.servers.iter().filter(|server| server.is_changed()) {
        let import = || server.import(control, stores_keys);
        let needs_store =
            !server.held(false).is_empty() || stores_keys && !server.held(true).is_empty();
        match if needs_store { store::with_key(control, import) } else { import() } {
            Ok(secrets) => {
                imported.extend(server.is_new().then(|| (server.label.clone(), secrets)))
            }
            Err(error) => failed.push((server.label.clone(), error)),
        }
    }
    for (label, error) in failed {
        plan.leave(&format!("{error}; {}", error.hint), |its, _| *its == label);
    }
    report_left(plan, earlier, folders);
    imported
}
