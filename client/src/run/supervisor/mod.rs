//! Starting bubblewrap, and standing for the command towards the shell while it runs.

mod channel;
mod terminal;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use channel::Channel;
use gatepost_proto::entry::{Order, Report, Start};
use gatepost_proto::{Error, ErrorCode, Result};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::SignalFd;
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::*;
use signal_hook::iterator::Signals;
use terminal::Terminal;

use super::Ending;

const FORWARDED: [i32; 7] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH];
/// Between two tries of a command that wants a terminal which no shell will give to this job.
const BACKGROUND_PAUSE: Duration = Duration::from_millis(100);

pub struct Supervisor {
    terminal: Terminal,
    /// Whether the terminal's signals were going to the command alone when it ended.
    had_terminal: bool,
}

impl Supervisor {
    pub fn new() -> Result<Self> {
        Ok(Self { terminal: Terminal::new(), had_terminal: false })
    }

    /// `fault` waits for a reason to end the run.
    pub fn run(
        &mut self,
        sandbox: &[String],
        mut start: Start,
        lock: &File,
        listeners: Vec<TcpListener>,
        fault: impl FnOnce() -> Error + Send + 'static,
        say: fn(&str),
    ) -> Result<Ending> {
        let (program, arguments) =
            sandbox.split_first().ok_or_else(|| Error::internal("no sandbox was planned"))?;
        let (near, far) = UnixStream::pair().map_err(Error::internal)?;
        // The person's variables could make bubblewrap load code outside. In a group of its own,
        // no signal of the terminal ends it.
        let spawned = Command::new(program)
            .args(arguments)
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(far))
            .spawn();
        let mut bubblewrap =
            spawned.map_err(|cause| not_enforced(&format!("{program}: {cause}")))?;
        let channel = Channel(near.into());
        let (found, faults) = mpsc::channel();
        let supervise = || {
            // These come after the spawn, so that the command ignores and blocks what this process did.
            let stops = forward_signals(channel.clone())?;
            start.takes_terminal = self.terminal.lend();
            let input = io::stdin();
            let descriptors = [input.as_fd()].into_iter().chain(listeners.iter().map(AsFd::as_fd));
            channel.start(&start, &Vec::from_iter(descriptors.chain([lock.as_fd()])))?;
            drop(listeners);
            let ending = channel.clone();
            thread::Builder::new().spawn(move || found.send(fault()).map(|()| ending.hang_up()))?;
            self.follow_reports(&channel, &stops, say)
        };
        let last = supervise();
        channel.hang_up();
        let status = bubblewrap.wait().map_err(Error::internal)?;
        self.had_terminal = self.terminal.is_lent();
        self.terminal.take_back(!matches!(last, Ok(Report::Exited(_))));
        faults.try_recv().map_or_else(|_| ending(last, status), Err)
    }

    /// Gives the report that says how the command ended.
    fn follow_reports(
        &mut self,
        channel: &Channel,
        stops: &SignalFd,
        say: fn(&str),
    ) -> io::Result<Report> {
        let mut reports = BufReader::new(&*channel.0);
        loop {
            if reports.buffer().is_empty() {
                let mut both =
                    [PollFd::new(&channel.0, PollFlags::IN), PollFd::new(stops, PollFlags::IN)];
                rustix::io::retry_on_intr(|| poll(&mut both, None))?;
                if both[0].revents().is_empty() {
                    stops.read_signal()?;
                    channel.order(Order::Signal(SIGTSTP));
                    continue;
                }
            }
            let mut line = String::new();
            reports.read_line(&mut line)?;
            match serde_json::from_str(&line)? {
                Report::Stopped(signal) => self.follow_stop(signal, channel)?,
                Report::OnlyProxy(cause) => {
                    say(&format!(
                        "Only programs that honour proxy variables can connect, since {cause}."
                    ));
                }
                last => return Ok(last),
            }
        }
    }

    fn follow_stop(&mut self, signal: i32, channel: &Channel) -> io::Result<()> {
        // Something inside has stopped it, and it is for that to let it go on.
        if signal == SIGSTOP && !self.terminal.is_lent() {
            return Ok(());
        }
        let wants_terminal = [SIGTTIN, SIGTTOU].contains(&signal);
        let takes_terminal = wants_terminal && self.terminal.lend_on_demand() || {
            self.terminal.stop_job()?;
            self.terminal.lend()
        };
        if wants_terminal && !takes_terminal {
            thread::sleep(BACKGROUND_PAUSE);
        }
        channel.order(Order::Continue { takes_terminal });
        Ok(())
    }

    /// Ctrl-C reached only the command, and a script that runs this in a loop must stop too.
    pub fn pass_on(&self, signal: i32) {
        if signal == SIGINT && self.had_terminal {
            let _ = nix::sys::signal::killpg(nix::unistd::getpgrp(), Signal::SIGINT);
            let _ = signal_hook::low_level::emulate_default_handler(SIGINT);
        }
    }
}

/// The request to stop is not handled but read from the result, since this process must later obey it.
fn forward_signals(channel: Channel) -> io::Result<SignalFd> {
    (Signal::SIGTSTP | Signal::SIGTTOU).thread_block()?;
    let mut signals = Signals::new(FORWARDED)?;
    let forward = move || signals.forever().for_each(|signal| channel.order(Order::Signal(signal)));
    thread::Builder::new().spawn(forward)?;
    Ok(SignalFd::with_flags(
        &SigSet::from(Signal::SIGTSTP),
        nix::sys::signalfd::SfdFlags::SFD_CLOEXEC,
    )?)
}

fn ending(last: io::Result<Report>, status: ExitStatus) -> Result<Ending> {
    let by_signal =
        status.signal().or(status.code().filter(|code| *code > 128).map(|code| code - 128));
    match (last, by_signal) {
        (Ok(Report::Exited(code)), _) => Ok(Ending::Exited(code as u8)),
        (Ok(Report::Killed(signal)), _) | (Err(_), Some(signal)) => Ok(Ending::Killed(signal)),
        (Ok(Report::NotStarted { is_missing, cause }), _) => {
            Ok(Ending::NotStarted { is_missing, cause })
        }
        (Ok(Report::NotEnforced(cause)), _) => Err(not_enforced(&cause)),
        _ => Err(not_enforced("bubblewrap failed, and has said why above")),
    }
}

fn not_enforced(cause: &str) -> Error {
    let message =
        format!("the command was not started, since its sandbox could not be enforced: {cause}");
    let hint = "allow unprivileged user namespaces on this machine; gatepost doctor says more";
    Error::new(ErrorCode::InvalidConfig, message, hint)
}
