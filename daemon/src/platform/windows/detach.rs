//! Starting the daemon so that nothing ties it to the command that needed it.
//!
//! It inherits no handles, or it would hold its caller's pipes open for as long as it runs. The
//! standard library cannot start a program so, and its report has to come through a file.

use std::ffi::OsString;
use std::io::Write;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use winsafe::{STARTUPINFO, co};

const REPORT_FILE: &str = "GATEPOST_REPORT_FILE";
const PAUSE_MS: u32 = 10;

/// Starts this program again with `flag` and these further variables, and gives the one line that it reports.
pub fn relaunch(flag: &str, variables: Vec<(String, OsString)>) -> io::Result<String> {
    if let Some(report) = env::var_os(REPORT_FILE) {
        return start_detached(flag, report.as_ref());
    }
    // winsafe frees an environment before it passes it on. So a go-between is given the
    // variables, and the daemon inherits them.
    let report = tempfile::NamedTempFile::new()?.into_temp_path();
    let mut go_between = Command::new(env::current_exe()?);
    go_between.arg("--background").envs(variables).env(REPORT_FILE, &report);
    go_between.creation_flags(co::CREATE::NO_WINDOW.raw());
    go_between.stdin(Stdio::null()).stdout(Stdio::null()).status()?;
    fs::read_to_string(&report)
}

fn start_detached(flag: &str, report: &Path) -> io::Result<String> {
    let line = format!("\"{}\" {flag}", env::current_exe()?.display());
    let directory = winsafe::GetSystemDirectory().map_err(io::Error::other)?;
    let start = |flags: co::CREATE| {
        let flags = flags | co::CREATE::DETACHED_PROCESS | co::CREATE::NEW_PROCESS_GROUP;
        let startup = &mut STARTUPINFO::default();
        winsafe::CreateProcess(
            None,
            Some(&line),
            None,
            None,
            false,
            flags,
            &[],
            Some(&directory),
            startup,
        )
    };
    // An agent's job may forbid leaving it.
    let daemon = start(co::CREATE::BREAKAWAY_FROM_JOB).or_else(|_| start(co::CREATE::NoValue));
    let daemon = daemon.map_err(io::Error::other)?;
    loop {
        let is_running =
            daemon.hProcess.WaitForSingleObject(Some(PAUSE_MS)) == Ok(co::WAIT::TIMEOUT);
        let said = fs::read_to_string(report)?;
        if said.ends_with('\n') || !is_running {
            return Ok(said);
        }
    }
}

pub fn report(line: &str) {
    // Whoever started the daemon may have stopped listening.
    let _ = match env::var_os(REPORT_FILE) {
        Some(path) => fs::write(path, format!("{line}\n")),
        None => writeln!(io::stdout(), "{line}"),
    };
}

/// It was started without a console.
pub fn leave_session() {}
