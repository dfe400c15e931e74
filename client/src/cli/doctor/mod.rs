mod agents;

use clap::Args;
use gatepost_proto::{Checkup, Error, ErrorCode, Finding, Places, Result, Status, Verdict};

use super::{output, terminal};
use crate::{Control, agents::Folders, programs, service::Manager};

#[derive(Args)]
pub struct Doctor {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let places = Places::from_env()?;
        let folders = Folders::from_env()?;
        let control = Control::from_env()?;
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
        findings.extend(agents::findings(&control, status.as_ref().ok(), &places, &folders));

        let problems =
            findings.iter().filter(|finding| finding.verdict == Verdict::Problem).count();
        if self.json { output::json(&Checkup { findings }) } else { print(&findings) }?;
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
    use std::{os::unix::fs::MetadataExt, path::Path};

    let exposed = |path: &Path| {
        let metadata = path.metadata().ok()?;
        let shown = path.display();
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
