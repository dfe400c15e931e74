//! Keeping connected agents in step with a server or an API that is added or removed afterwards.

use gatepost_proto::{Name, Places, Result};

use super::{Adoption, listed};
use crate::{
    adopt::{Hookup, Ledger, Survey, take_out},
    agents::{Folders, Host},
    cli::{daemon, output},
    failure::with_hint,
};

/// Gives a new server to each agent that takes all servers, and names those that do not get it.
pub fn give_to_agents(label: &Name, tools: &[String]) -> Result<()> {
    let hosts = Ledger::read(&Places::from_env()?)?.hosts();
    if hosts.is_empty() {
        return Ok(());
    }
    let folders = Folders::from_env()?;
    let survey = Survey::of_hosts(&hosts, &folders);
    let mut adoption = Adoption::open(hosts.clone(), survey, folders)?;
    daemon::keep_programs()?;
    let import = adoption.import()?;
    let plan = adoption.with_planner(|planner| planner.plan_new_server(label, &import))?;
    plan.warnings.iter().for_each(|warning| output::warn(warning));
    plan.remarks.iter().for_each(|remark| output::warn(&remark.detail));
    // The server has just listed its tools, and needs no second trial.
    let applied = adoption.apply(plan, |_, trials| {
        trials.into_iter().map(|trial| (trial, Ok(tools.to_vec()))).collect()
    })?;
    let had_it =
        |host: Host| adoption.with_planner(|it| it.additions(&import).reaches(host, label));
    let (given, others): (Vec<Host>, Vec<Host>) =
        hosts.iter().partition(|&&host| applied.connected.contains(&host) || had_it(host));
    if !given.is_empty() {
        output::note(format!(
            "Gave {label} to {}. An agent that is running may need a restart.",
            listed(&given)
        ));
    }
    if !others.is_empty() {
        output::note(format!(
            "Not given to {}. gatepost connect AGENT --all-servers gives an agent every server, \
             unless it has one of that name or its profile or its own lists keep it out.",
            listed(&others)
        ));
    }
    Ok(())
}

/// Takes out the entries that Gatepost wrote for a server that is gone, and names any others.
pub fn take_from_agents(label: &Name) -> Result<()> {
    let places = Places::from_env()?;
    let folders = Folders::from_env()?;
    let read = Ledger::read(&places)?;
    if read.hosts().is_empty() && !read.made.api_tools.iter().any(|it| it.label == *label) {
        return Ok(());
    }
    let mut ledger = Ledger::open(&places)?;
    let survey = Survey::of_hosts(Host::all(), &folders).with_files_of(&ledger, &folders);
    survey.faults.iter().for_each(|(_, error)| output::report("warning", error));
    for hookup in Hookup::all_in(&survey).iter().filter(|it| it.labels.contains(&label.to_string()))
    {
        let place = hookup.entry.place();
        let shown = hookup.entry.shown(&folders);
        match ledger
            .writer_of(&place)
            .map(|change| change.host)
            .filter(|_| hookup.labels.len() == 1)
        {
            Some(host) => match take_out(host, &place, &mut ledger) {
                Ok(()) => output::note(format!("Took out {shown}.")),
                Err(error) => {
                    output::warn(&format!("{shown} still names it: {}", with_hint(&error)))
                }
            },
            None => output::warn(&format!("{shown} still names it; that entry is yours to edit")),
        }
    }
    ledger.made.labels.retain(|imported| imported.label != *label);
    ledger.made.api_tools.retain(|switched| switched.label != *label);
    ledger.save()
}
