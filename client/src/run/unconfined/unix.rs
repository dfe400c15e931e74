//! Standing for the command towards the shell. It stays in this process's group, so the terminal's
//! signals reach it by themselves.

use std::ffi::OsStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{io, process::Child, thread};

use rustix::process::{Pid, Signal, WaitOptions, getpgrp, kill_process, waitpid};
use rustix::termios::tcgetpgrp;
use signal_hook::consts::*;
use signal_hook::iterator::{SignalsInfo, exfiltrator::WithRawSiginfo};

use crate::run::Ending;

/// A request to stop is caught too, so that this process stops only once the command has.
const CAUGHT: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2];

pub fn program(name: &OsStr) -> &OsStr {
    name
}

pub struct Caught(SignalsInfo<WithRawSiginfo>);

/// It comes before the command's start, or a signal could end this process and leave the command.
/// A signal that this process ignores is caught only afterwards, so that the command ignores it too.
pub fn catch_signals() -> io::Result<Caught> {
    let ignored = ignored_signals();
    let heeded = CAUGHT.into_iter().filter(|number| ignored & (1 << (number - 1)) == 0);
    SignalsInfo::new(heeded).map(Caught)
}

/// A bit for each signal. Only Linux tells them, so elsewhere any may be ignored.
fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(u64::MAX)
}

pub fn wait(child: Child, caught: Caught, was_interrupted: &mut bool) -> io::Result<Ending> {
    let command = Pid::from_child(&child);
    let Caught(mut signals) = caught;
    CAUGHT.into_iter().try_for_each(|number| signals.add_signal(number))?;
    let handle = signals.handle();
    let interrupted = AtomicBool::new(false);
    let mut forward = || {
        let obey = |number: i32, code: i32| match number {
            SIGTSTP => {}
            SIGINT | SIGQUIT if is_from_terminal(code) => interrupted.store(true, Relaxed),
            _ => drop(Signal::from_named_raw(number).map(|it| kill_process(command, it))),
        };
        signals.forever().for_each(|info| obey(info.si_signo, info.si_code));
    };
    let ending = thread::scope(|threads| {
        thread::Builder::new().spawn_scoped(threads, &mut forward)?;
        let ending = follow(command);
        handle.close();
        ending
    });
    let is_pending = signals.pending().any(|info| info.si_signo == SIGINT);
    *was_interrupted = interrupted.into_inner() || is_pending;
    ending
}

fn follow(command: Pid) -> io::Result<Ending> {
    loop {
        let changed = rustix::io::retry_on_intr(|| waitpid(Some(command), WaitOptions::UNTRACED))?;
        let Some((_, status)) = changed else { continue };
        match (status.exit_status(), status.terminating_signal(), status.stopping_signal()) {
            (Some(code), ..) => return Ok(Ending::Exited(code as u8)),
            (_, Some(signal), _) => return Ok(Ending::Killed(signal)),
            // The shell gets its terminal back only when this process has stopped too.
            (.., Some(stop)) if stop == SIGTSTP || stop == SIGSTOP && has_terminal() => {
                signal_hook::low_level::raise(SIGSTOP)?;
                let _ = kill_process(command, Signal::CONT);
            }
            _ => {}
        }
    }
}

/// Only Linux says reliably that no process has sent a signal.
fn is_from_terminal(code: i32) -> bool {
    if cfg!(target_os = "linux") { code > 0 } else { has_terminal() }
}

fn has_terminal() -> bool {
    std::fs::File::open("/dev/tty").is_ok_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
}
