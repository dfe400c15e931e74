use std::path::Path;

use clap::Args;
use gatepost_proto::{Checkup, Error, ErrorCode, Finding, Places, Result, Status, Verdict};

use super::{output, terminal};
use crate::{
    Control,
    adopt::{Folders, Hookup, Host, Survey},
    programs,
    service::Manager,
};

#[derive(Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let (places, folders, control) =
            (Places::from_env()?, Folders::from_env()?, Control::from_env()?);
        // First, since a daemon that starts mends some of these.
        let mut findings = permissions(&places);
        let status = control.status();
        findings.insert(0, version(&status));
        findings.push(service(&places));
        if status.is_ok() {
            let checkup =
                terminal::waiting("Checking the servers and providers", || control.checkup());
            findings.extend(
                checkup.map_or_else(|error| vec![Finding::of("daemon", error)], |it| it.findings),
            );
        }
        findings.extend(agents(status.as_ref().ok(), &folders));

        let problems =
            findings.iter().filter(|finding| finding.verdict == Verdict::Problem).count();
        if self.json { output::json(&Checkup::from(findings)) } else { print(&findings) }?;
        if problems == 0 {
            return Ok(());
        }
        let message = format!("found {}", output::counted(problems, "problem"));
        Err(Error::new(ErrorCode::InvalidConfig, message, "each has its fix beside it"))
    }
}

fn print(findings: &[Finding]) -> Result<()> {
    let rows = findings.iter().flat_map(|finding| {
        let verdict = match finding.verdict {
            Verdict::Ok => "ok",
            Verdict::Problem => "problem",
            _ => "warning",
        };
        let fix =
            finding.fix.iter().map(|fix| vec![String::new(), String::new(), format!("fix: {fix}")]);
        [vec![verdict.to_owned(), finding.subject.clone(), finding.message.clone()]]
            .into_iter()
            .chain(fix)
    });
    output::say(output::table(&rows.collect::<Vec<_>>(), ""))
}

fn version(status: &Result<Status>) -> Finding {
    let own = env!("CARGO_PKG_VERSION");
    match status.as_ref().map(|status| &status.daemon.version) {
        Err(error) => Finding::of("daemon", error.clone()),
        Ok(version) if version == own => {
            Finding::ok("version", format!("gatepost and gatepostd are {own}"))
        }
        Ok(version) => Finding::warning(
            "version",
            format!("gatepost is {own}, and the running daemon is {version}"),
            format!(
                "gatepost daemon stop; the next command starts {}",
                programs::daemon().display()
            ),
        ),
    }
}

#[cfg(unix)]
fn permissions(places: &Places) -> Vec<Finding> {
    use std::os::unix::fs::MetadataExt;

    let exposed = |path: &Path| {
        let (metadata, shown) = (path.metadata().ok()?, path.display());
        let quoted = shlex::try_quote(path.to_str()?).ok()?;
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return Some(Finding::problem(
                "permissions",
                format!("{shown} belongs to another user"),
                format!("sudo chown \"$USER\" {quoted}"),
            ));
        }
        let is_open = metadata.mode() & 0o077 != 0;
        is_open.then(|| {
            Finding::problem(
                "permissions",
                format!("others have access to {shown}"),
                format!("chmod go= {quoted}"),
            )
        })
    };
    let config = places.config_dir();
    let paths = [
        config.join("config.toml"),
        config.join("store.key"),
        places.state_dir(),
        places.run_dir(),
    ];
    let mut findings: Vec<Finding> = paths.iter().filter_map(|path| exposed(path)).collect();
    if findings.is_empty() {
        findings.push(Finding::ok("permissions", "the config, store and sockets are yours alone"));
    }
    findings
}

/// The files are under the user's profile, whose access list they inherit.
#[cfg(windows)]
fn permissions(_: &Places) -> Vec<Finding> {
    Vec::new()
}

fn service(places: &Places) -> Finding {
    match Manager::installed(places) {
        Some(_) => Finding::ok("service", "installed"),
        None if places.service_file().exists() => Finding::warning(
            "service",
            "its files are gone, or start another daemon",
            "gatepost daemon install",
        ),
        None => Finding::ok("service", "none; the daemon starts on demand"),
    }
}

fn agents(status: Option<&Status>, folders: &Folders) -> Vec<Finding> {
    let (mut findings, survey) = (Vec::new(), Survey::of_hosts(Host::all(), folders));
    let hookups = Hookup::all_in(&survey);
    for &host in
        Host::all().iter().filter(|host| survey.files.iter().any(|file| file.host == Some(**host)))
    {
        let (subject, before) = (format!("agent {host}"), findings.len());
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
        let entries =
            survey.entries.iter().filter(|entry| entry.file.host == Some(host) && !entry.is_off());
        let own = entries
            .filter(|entry| !hookups.iter().any(|hookup| std::ptr::eq(hookup.entry, *entry)));
        let own: Vec<&str> = own.map(|entry| &*entry.name).collect();
        let fix = format!("gatepost connect {host}");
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
