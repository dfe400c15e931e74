//! The command of a sandbox, with its signals and its turn at the terminal.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};
use std::{io, process, thread};

use gatepost_proto::entry::{Order, Report, Start};
use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal, kill, killpg};
use nix::unistd::{Pid, tcsetpgrp};
use rustix::process::{WaitOptions, wait};

/// How long what is left in the sandbox gets to leave after it is told to.
const GRACE: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(2);
/// For process 1 this means every other process of its namespace.
const ALL_OTHERS: Pid = Pid::from_raw(-1);

/// It leads a process group of its own, so a signal that it sends to its group stays inside.
#[derive(Clone, Copy)]
pub struct Command(Pid);

impl Command {
    /// `of_network` replace the variables of the same names, and take away those that have no value.
    pub fn start(
        start: &Start,
        of_network: Vec<(&str, Option<String>)>,
        input: OwnedFd,
    ) -> io::Result<Self> {
        let (program, arguments) =
            start.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = process::Command::new(program);
        command.args(arguments).current_dir(&start.directory).stdin(input).process_group(0);
        command.env("PWD", &start.directory).envs(&start.variables);
        for (name, value) in of_network {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let command = Self(Pid::from_raw(command.spawn()?.id().cast_signed()));
        // Handing the terminal over from the background would otherwise stop bubblewrap.
        SigSet::from(Signal::SIGTTOU).thread_block()?;
        if start.takes_terminal {
            // It has stopped if it touched the terminal in the moment before this.
            command.obey(Order::Continue { takes_terminal: true });
        }
        Ok(command)
    }

    /// A command that has just ended needs neither a signal nor the terminal.
    pub fn obey(self, order: Order) {
        let signal = match order {
            Order::Signal(number) => Signal::try_from(number),
            Order::Continue { takes_terminal } => {
                if takes_terminal && let Ok(terminal) = File::open("/dev/tty") {
                    let _ = tcsetpgrp(terminal, self.0);
                }
                Ok(Signal::SIGCONT)
            }
        };
        let _ = signal.and_then(|signal| killpg(self.0, signal));
    }

    /// Waits until it has ended, and then ends what it has left running.
    pub fn wait(self, stopped: impl Fn(i32)) -> Report {
        let last = loop {
            // Process 1 also collects the orphans.
            let status = match rustix::io::retry_on_intr(|| wait(WaitOptions::UNTRACED)) {
                Ok(Some((pid, status))) if pid.as_raw_pid() == self.0.as_raw() => status,
                Ok(_) => continue,
                // The thread that ends the sandbox has collected it.
                Err(_) => break Report::Killed(Signal::SIGTERM as i32),
            };
            match (status.exit_status(), status.terminating_signal()) {
                (Some(code), _) => break Report::Exited(code),
                (None, Some(signal)) => break Report::Killed(signal),
                (None, None) => status.stopping_signal().into_iter().for_each(&stopped),
            }
        };
        end_all();
        last
    }
}

/// Returns when no other process is left in the sandbox, so nothing can change its files afterwards.
pub fn end_all() {
    let deadline = Instant::now() + GRACE;
    let _ = [Signal::SIGTERM, Signal::SIGCONT].map(|signal| kill(ALL_OTHERS, signal));
    loop {
        while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
        let is_late = Instant::now() >= deadline;
        if kill(ALL_OTHERS, is_late.then_some(Signal::SIGKILL)) == Err(Errno::ESRCH) {
            return;
        }
        thread::sleep(PAUSE);
    }
}
