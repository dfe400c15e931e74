//! Lending the terminal to the command, as a shell lends it to a job.
//!
//! The command has a process group of its own, since it could otherwise signal the script or the
//! pipeline that this process belongs to.

use std::fs::File;
use std::io::{self, IsTerminal};

use nix::sys::signal::{SigSet, Signal, killpg, raise};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcsetattr};

pub struct Terminal {
    /// Absent if this process has no controlling terminal.
    device: Option<File>,
    /// In a pipeline another program may need the terminal, so the command gets it only once it tries to use it.
    is_wanted: bool,
    /// Set while the command has the terminal, to the modes that it found.
    lent: Option<Termios>,
}

impl Terminal {
    pub fn new() -> Self {
        let is_wanted = tcgetpgrp(io::stdin()).is_ok() && io::stdout().is_terminal();
        Self { device: File::open("/dev/tty").ok(), is_wanted, lent: None }
    }

    pub fn is_lent(&self) -> bool {
        self.lent.is_some()
    }

    /// Says whether the command is to take the terminal now, which it may only while this job has it.
    pub fn lend(&mut self) -> bool {
        let own =
            self.device.as_ref().filter(|it| self.is_wanted && tcgetpgrp(it) == Ok(getpgrp()));
        self.lent = own.and_then(|device| tcgetattr(device).ok());
        self.is_lent()
    }

    /// The same for a command that has stopped because it tried to use the terminal.
    pub fn lend_on_demand(&mut self) -> bool {
        self.is_wanted = true;
        self.is_lent() || self.lend()
    }

    /// `SIGTTOU` must be blocked. A terminal that has hung up cannot be taken back, and need not be.
    pub fn take_back(&mut self, restores_modes: bool) {
        if let Some((device, modes)) = self.device.as_ref().zip(self.lent.take()) {
            let _ = tcsetpgrp(device, getpgrp());
            if restores_modes {
                let _ = tcsetattr(device, OptionalActions::Now, &modes);
            }
        }
    }

    /// Stops this process as the command has stopped, and returns when the shell lets it go on. The
    /// kernel passes over this signal where no shell could.
    pub fn stop_job(&mut self) -> nix::Result<()> {
        // Ctrl-Z has then reached only the command, and would have stopped the whole job.
        let stops_all = self.is_lent();
        self.take_back(false);
        if stops_all { killpg(getpgrp(), Signal::SIGTSTP) } else { raise(Signal::SIGTSTP) }?;
        let stop = SigSet::from(Signal::SIGTSTP);
        stop.thread_unblock()?;
        stop.thread_block()
    }
}
