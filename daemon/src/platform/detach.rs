//! Starting the daemon so that nothing ties it to the command that needed it. An agent that ends
//! its own process group or tree must not take every other agent's daemon along.

use std::{
    env,
    io::{self, BufRead, BufReader},
    path,
    process::{Command, Stdio},
};

/// Starts this program again with `flag`, and gives the one line that it reports.
pub fn relaunch(flag: &str) -> io::Result<String> {
    // A pipe or lock that the caller's shell left open would stay open for as long as the daemon.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let mut command = Command::new(env::current_exe()?);
    for variable in ["GATEPOST_HOME", "GATEPOST_KEY_FILE", "GATEPOST_POLICY"] {
        if let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) {
            command.env(variable, path::absolute(value)?);
        }
    }
    command
        .arg(flag)
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut report = String::new();
    if let Some(stdout) = command.spawn()?.stdout {
        BufReader::new(stdout).read_line(&mut report)?;
    }
    Ok(report)
}

pub fn leave_session() {
    // This fails only for a group leader, which a process that was just started is not.
    let _ = rustix::process::setsid();
}
