//! Finding a server's descendants by a variable that they inherit. That reaches those that left
//! its process group, and those of a daemon that was killed. It needs Linux's `/proc`.

use std::fs;

use rustix::process::{Pid, Signal, getpgid, getpgrp, getpid, kill_process, kill_process_group};

pub const VARIABLE: &str = "MCP_PROCESS_TREE";

/// Signals every process whose mark starts with `mark`, and its group. Says whether there was one.
pub fn signal(mark: &str, signal: Signal) -> bool {
    let needle = format!("{VARIABLE}={mark}");
    let is_marked = |pid: &Pid| {
        let environment =
            fs::read(format!("/proc/{}/environ", pid.as_raw_nonzero())).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|entry| entry.starts_with(needle.as_bytes()))
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    let mut found = false;
    for pid in pids.filter(|&pid| pid != getpid()).filter(is_marked) {
        found = true;
        // A process that has just exited needs no signal.
        let _ = match getpgid(Some(pid)) {
            Ok(group) if group != getpgrp() && !group.is_init() => {
                kill_process_group(group, signal)
            }
            _ => kill_process(pid, signal),
        };
    }
    found
}
