use std::path::PathBuf;

use clap::Args;
use gatepost_proto::{self as proto, Confinement, Error, Name, Result};

use super::{candidates, logs, output, pin, terminal, values::in_home};
use crate::{Control, api::workspace};

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Sandbox {
    /// A server that is a program
    #[arg(add = candidates::labels())]
    label: Name,
    #[command(flatten)]
    grants: Grants,
    /// Take its earlier grants away, so that it has only those given here
    #[arg(long)]
    reset: bool,
    /// Let it run with all your rights again
    #[arg(long, conflicts_with_all = ["grants", "reset"])]
    off: bool,
}

#[derive(Args)]
#[group(id = "grants")]
pub struct Grants {
    /// A directory or file that it may read; may be repeated
    #[arg(long, value_name = "DIR")]
    read: Vec<PathBuf>,
    /// A directory or file that it may read and change; may be repeated
    #[arg(long, value_name = "DIR")]
    write: Vec<PathBuf>,
    /// A host that it may connect to without asking; may be repeated
    #[arg(long, value_name = "HOST[:PORT]")]
    net: Vec<String>,
}

const EXAMPLES: &str = "Examples:
  gatepost sandbox files --write ~/notes
  gatepost sandbox tracker --net api.example.com:443";

impl Sandbox {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let label = &self.label;
        if self.off {
            control.set_sandbox(label, None)?;
            output::note(format!("{label} has no sandbox, and may reach all that you may."));
            return Ok(());
        }
        let earlier =
            pin::confinement(&control, label)?.and_then(|it| it.sandbox).filter(|_| !self.reset);
        control.set_sandbox(label, Some(&self.grants.added_to(earlier.unwrap_or_default())?))?;
        if let Some(confinement) = pin::confinement(&control, label)? {
            output::say(format!("{label}: {}", describe(&confinement)))?;
        }
        let (started, shown) = terminal::waiting(&format!("Starting {label}"), || {
            logs::relaying(&control, label, || control.review(label, workspace().as_deref()))
        });
        if let Err(error) = started {
            logs::show_last(&control, label, &shown);
            output::report("warning", &error);
        }
        Ok(())
    }
}

impl Grants {
    pub fn is_empty(&self) -> bool {
        self.read.is_empty() && self.write.is_empty() && self.net.is_empty()
    }

    /// A path that is granted again gets its new kind, so `--read` can take writing away.
    pub fn added_to(&self, mut sandbox: proto::Sandbox) -> Result<proto::Sandbox> {
        let kinds = self
            .read
            .iter()
            .map(|path| (path, false))
            .chain(self.write.iter().map(|path| (path, true)));
        for (path, is_writable) in kinds {
            let real = dunce::canonicalize(in_home(path)?).map_err(|cause| {
                Error::invalid(
                    format!("cannot grant {}: {cause}", path.display()),
                    "name a directory or file that exists",
                )
            })?;
            [&mut sandbox.read, &mut sandbox.write]
                .into_iter()
                .for_each(|paths| paths.retain(|it| *it != real));
            if is_writable { &mut sandbox.write } else { &mut sandbox.read }.push(real);
        }
        for host in self.net.iter().map(|host| host.trim().to_owned()) {
            sandbox.net.retain(|it| *it != host);
            sandbox.net.push(host);
        }
        Ok(sandbox)
    }
}

/// What a server may reach, in words.
pub fn describe(confinement: &Confinement) -> String {
    let Some(sandbox) = &confinement.sandbox else {
        return "no sandbox, so all that you may".to_owned();
    };
    let shown =
        |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| path.display().to_string()));
    let workspace = Vec::from_iter(confinement.workspace.then(|| "its workspace".to_owned()));
    let parts = [
        ("reads", shown(&sandbox.read)),
        ("writes", [workspace, shown(&sandbox.write)].concat()),
        ("connects to", [&sandbox.net[..], &confinement.allowed_hosts].concat()),
    ];
    let parts = parts
        .iter()
        .filter(|(_, all)| !all.is_empty())
        .map(|(verb, all)| format!("; {verb} {}", all.join(", ")));
    match String::from_iter(parts) {
        parts if parts.is_empty() => {
            "sandbox; none of your files, and no host without asking".to_owned()
        }
        parts => format!("sandbox{parts}"),
    }
}
