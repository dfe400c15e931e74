//! Whether each agent's files lead through Gatepost, and give no more than the person did.

use std::path::Path;

use gatepost_proto::{Finding, Name, Places, Result, Status};

use crate::{
    Control,
    adopt::{
        Additions, Hookup, Import, Inspection, Ledger, OUT_OF_REACH_FIX, Restriction, Survey,
        UNCHECKED, UNCHECKED_FIX, hooks,
    },
    agents::{Folders, Host, Obstacle, Outside, Settings},
};

pub fn findings(
    control: &Control,
    status: Option<&Status>,
    places: &Places,
    folders: &Folders,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    let survey = Survey::of_hosts(Host::all(), folders);
    let hookups = Hookup::all_in(&survey);
    let settings = Settings::new(folders);
    let connected = Ledger::read(places).map(|ledger| ledger.hosts()).unwrap_or_default();
    for &host in Host::all() {
        let subject = format!("agent {host}");
        let is_found =
            connected.contains(&host) || survey.files.iter().any(|file| file.host == Some(host));
        let before = findings.len();
        if is_found || host.directory(folders).is_dir() {
            findings.extend(out_of_reach(host, &subject, &survey, &settings));
        }
        if !is_found {
            continue;
        }
        let faults = survey.faults.iter().filter(|(whose, _)| *whose == Some(host));
        findings.extend(faults.map(|(_, error)| Finding::of(&subject, error.clone())));
        let hookups: Vec<&Hookup> =
            hookups.iter().filter(|it| it.entry.file.host == Some(host)).collect();
        for hookup in &hookups {
            let fix = format!(
                "gatepost disconnect {host}, then gatepost connect {host}; or edit that entry"
            );
            let fault = broken(hookup, status)
                .map(|fault| format!("{} {fault}", hookup.entry.shown(folders)));
            findings.extend(fault.map(|message| Finding::problem(&subject, message, fix)));
            findings.extend(survey.namesakes(host, &hookup.entry.name).map(|namesake| {
                let message = format!(
                    "{} is outside the gate, and what {host} allows for {} covers it too",
                    namesake.shown(folders),
                    hookup.entry.name
                );
                Finding::problem(&subject, message, "rename it, or connect it")
            }));
        }
        if let Some(status) = status {
            let found = since_connecting(host, &subject, &survey, control, status, places, folders);
            let found = found.unwrap_or_else(|error| vec![Finding::of(&subject, error)]);
            // What `setup` mends needs no other advice.
            findings.retain(|earlier| {
                !found
                    .iter()
                    .any(|it| it.message == earlier.message && it.subject == earlier.subject)
            });
            findings.extend(found);
        }
        let entries = survey.entries.iter().filter(|entry| {
            entry.file.host == Some(host) && !entry.is_off() && !entry.only_adjusts()
        });
        let own = entries
            .filter(|entry| !hookups.iter().any(|hookup| std::ptr::eq(hookup.entry, *entry)));
        let flag = if own.clone().any(|entry| entry.is_shared()) { " --project-files" } else { "" };
        let own: Vec<&str> = own.map(|entry| &*entry.name).collect();
        let fix = format!("gatepost connect {host}{flag}");
        if !own.is_empty() {
            findings.push(Finding::warning(
                subject,
                format!("it runs these outside the gate: {}", own.join(", ")),
                fix,
            ));
        } else if findings.len() == before {
            findings.push(match hookups.is_empty() {
                true => Finding::warning(subject, "it is not connected", fix),
                false => Finding::ok(subject, "all its servers go through Gatepost"),
            });
        }
    }
    findings
}

fn out_of_reach(host: Host, subject: &str, survey: &Survey, settings: &Settings) -> Vec<Finding> {
    let servers = match survey.out_of_reach(host, settings) {
        Ok(servers) => servers,
        Err(error) => return vec![Finding::warning(subject, error.message, error.hint)],
    };
    let finding = |server: Outside| {
        let file = settings.folders.shown(&server.file);
        Finding::warning(
            subject,
            format!("it runs {} from {file} outside the gate", server.name),
            OUT_OF_REACH_FIX,
        )
    };
    servers.into_iter().map(finding).collect()
}

/// What `setup` would mend in a connected agent, and the servers that it would give it.
fn since_connecting(
    host: Host,
    subject: &str,
    survey: &Survey,
    control: &Control,
    status: &Status,
    places: &Places,
    folders: &Folders,
) -> Result<Vec<Finding>> {
    let ledger = Ledger::read(places)?;
    let is_readable = survey.fault_of(host).is_none();
    let Some(agent) = ledger.agent(host).filter(|_| is_readable) else { return Ok(Vec::new()) };
    let settings = ledger.settings(folders);
    if ledger.made.unchecked_agents.contains(&host) {
        return Ok(vec![Finding::problem(subject, format!("it {UNCHECKED}"), UNCHECKED_FIX)]);
    }
    let fix = if agent.takes_all == Some(false) {
        "gatepost setup --own-servers"
    } else {
        "gatepost setup"
    };
    let repairs =
        Inspection { survey, ledger: &ledger, settings: &settings, control }.repairs(host)?;
    let rules = control.rules()?.rules;
    let is_bound = hooks::are_needed(&rules, host);
    let needs_hooks = is_bound || hooks::installed(host, &ledger).is_some();
    let skips_hooks = needs_hooks.then(|| hooks::obstacle(host, &ledger, folders)).flatten();
    let mut findings = Vec::from_iter(repairs.into_iter().map(|repair| match repair.loosens {
        true => Finding::problem(subject, repair.fault, fix),
        false => Finding::warning(subject, repair.fault, fix),
    }));

    findings.extend(skips_hooks.map(|Obstacle { cause, fix }| {
        let message = format!(
            "no block holds for its built-in tools, nor any ask rule or protection, since {cause}"
        );
        match is_bound && host.hooks().is_some() {
            true => Finding::problem(subject, message, fix),
            false => Finding::warning(subject, message, fix),
        }
    }));

    let is_careful = hooks::were_chosen(host, &ledger, &rules);
    let careful = if is_careful { Restriction::careful_set(host, &ledger)? } else { Vec::new() };
    // A file of settings that is broken has a finding of its own, or a warning from setup.
    let protections = Restriction::protections(host, &ledger, &settings).unwrap_or_default();
    let missing = Vec::from_iter(careful.iter().chain(&protections).map(|it| &*it.name));
    if !missing.is_empty() {
        let message = format!("it has not been given these rules: {}", missing.join(", "));
        findings.push(Finding::warning(subject, message, fix));
    }

    let profile = status.profiles.iter().find(|profile| *profile.name == host.to_string());
    let is_seen = |label: &Name| profile.is_none_or(|it| it.servers.admits(|seen| seen == label));
    let everywhere = status.servers.iter().filter(|server| server.projects.is_empty());
    let labels = Vec::from_iter(everywhere.map(|server| server.label.clone()).filter(is_seen));
    let import = Import::make(survey, folders, control, &ledger)?;
    let additions = Additions { survey, import: &import, ledger: &ledger, settings: &settings };
    let lacking = additions.for_agent(host, &labels, agent.takes_all != Some(false))?;
    if !lacking.is_empty() {
        let names = Vec::from_iter(lacking.iter().map(|link| &*link.name)).join(", ");
        let fix = format!("gatepost connect {host} --all-servers");
        findings.push(Finding::warning(
            subject,
            format!("it has not been given these servers: {names}"),
            fix,
        ));
    }
    Ok(findings)
}

fn broken(hookup: &Hookup, status: Option<&Status>) -> Option<String> {
    if which::which_global(&hookup.program).is_err() {
        return Some(format!("starts {}, which is not there", hookup.program));
    }
    // Through a wrapper it may reach another machine's daemon.
    let status = status
        .filter(|_| Path::new(&hookup.program).file_stem().is_some_and(|it| it == "gatepost"))?;
    let lacks_profile =
        |name: &&String| !status.profiles.iter().any(|profile| *profile.name == ***name);
    let lacks_label =
        |label: &&String| !status.servers.iter().any(|server| *server.label == ***label);
    let profile = hookup.profile.iter().find(lacks_profile).map(|name| format!("profile {name}"));
    let missing = profile.or_else(|| {
        hookup.labels.iter().find(lacks_label).map(|label| format!("server {label}"))
    })?;
    Some(format!("names {missing}, which does not exist"))
}
