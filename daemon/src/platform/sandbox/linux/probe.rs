//! Making an empty sandbox, to see what this machine allows.

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs::File, time::Duration};

use gatepost_proto::entry::{Report, Start};
use gatepost_proto::text;

use super::{bubblewrap::Bubblewrap, bubblewrap::ENTRY, descriptors};
use crate::platform::sandbox::Support;

const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_CAUSE_CHARACTERS: usize = 300;

/// Blocks. `daemon` is the `gatepostd` that is running.
pub fn probe(daemon: Option<&Path>) -> Support {
    match Bubblewrap::on_own_path(daemon) {
        Ok(bubblewrap) => probe_with(&bubblewrap),
        Err(missing) => Support::NotInstalled(missing),
    }
}

pub fn probe_with(bubblewrap: &Bubblewrap) -> Support {
    let (reports, said) = start(bubblewrap).unwrap_or_else(|cause| (Vec::new(), cause.to_string()));
    let refused = |cause: &str| Support::Refused(text::excerpt(cause.trim(), MAX_CAUSE_CHARACTERS));
    match &reports[..] {
        [Report::Exited(0)] => Support::Whole,
        [Report::OnlyProxy(cause), Report::Exited(0)] => Support::OnlyProxy(cause.clone()),
        [.., Report::NotEnforced(cause) | Report::NotStarted { cause, .. }] => refused(cause),
        _ if said.is_empty() => refused("it ended without a word"),
        _ => refused(&said),
    }
}

/// Gives the entry's reports, and what bubblewrap said.
fn start(bubblewrap: &Bubblewrap) -> io::Result<(Vec<Report>, String)> {
    let (mut channel, far) = UnixStream::pair()?;
    channel.set_read_timeout(Some(TIMEOUT))?;
    let start = Start {
        command: vec![ENTRY.into(), "--version".into()],
        directory: "/".into(),
        // The entry reports only to a starter that names a proxy. Nothing connects to this one.
        proxy: Some("/dev/null".into()),
        ..Start::default()
    };
    descriptors::send(channel.as_fd(), File::open("/dev/null")?.as_fd())?;
    writeln!(channel, "{}", serde_json::to_string(&start)?)?;

    let mut child = Command::new(&bubblewrap.program)
        .env_clear()
        .args(bubblewrap.arguments_for_probe())
        .stdin(OwnedFd::from(far))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let lines = BufReader::new(channel).lines().map_while(Result::ok);
    let reports = lines.filter_map(|line| serde_json::from_str(&line).ok()).collect();
    // It has ended by now, unless the time ran out.
    let _ = child.kill();
    Ok((reports, String::from_utf8_lossy(&child.wait_with_output()?.stderr).into_owned()))
}
