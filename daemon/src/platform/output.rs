//! Running a short program of the owner's for what it prints.

use std::{
    env, io,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use tokio::{io::AsyncReadExt, process::Command};
use zeroize::Zeroizing;

use super::process::{self, Launch};

/// An agent that the program leaves running, such as gpg-agent, may keep the output open.
const AFTER_EXIT: Duration = Duration::from_millis(200);
/// Password managers are unlocked through these. A server never gets them.
const UNLOCKERS: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK"];

pub enum Output {
    Printed(Zeroizing<Vec<u8>>),
    Failed(ExitStatus),
    TooLong,
}

/// Dropping this ends the program and its process group. What it leaves running when it exits by
/// itself stays, since that may hold a passphrase for the next run.
pub async fn output_of(
    launch: &Launch,
    program: &std::path::Path,
    limit: usize,
) -> io::Result<Output> {
    let mut command = Command::from(process::command(program));
    command.args(launch.args.iter().map(|word| word.expose())).current_dir(launch.directory());
    let unlockers = UNLOCKERS.iter().filter_map(|name| Some((name, env::var_os(name)?)));
    command.env_clear().envs(unlockers).envs(launch.variables()).kill_on_drop(true);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    #[cfg(unix)]
    command.process_group(0);
    let mut child = command.spawn()?;
    let group = scopeguard::guard(child.id(), kill_group);
    let stdout = child.stdout.take().ok_or_else(|| io::Error::other("it has no output"))?;
    let (mut stdout, mut printed) = (stdout.take(limit as u64 + 1), Zeroizing::new(Vec::new()));
    let exited = async {
        let _ = child.wait().await;
        tokio::time::sleep(AFTER_EXIT).await;
    };
    tokio::select! {
        read = stdout.read_to_end(&mut printed) => drop(read?),
        () = exited => {}
    }
    if printed.len() > limit {
        return Ok(Output::TooLong);
    }
    let status = child.wait().await?;
    scopeguard::ScopeGuard::into_inner(group);
    Ok(if status.success() { Output::Printed(printed) } else { Output::Failed(status) })
}

#[cfg(unix)]
fn kill_group(leader: Option<u32>) {
    use rustix::process::{Pid, Signal, kill_process_group};
    if let Some(group) = leader.and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}

/// Windows has no process groups, so only the program itself is ended.
#[cfg(windows)]
fn kill_group(_leader: Option<u32>) {}
