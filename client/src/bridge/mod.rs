//! The stdio MCP server that an agent is configured with. It copies lines to and from the daemon,
//! and outlives it: after a restart the agent's next request just works.

mod ledger;

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    process,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use gatepost_proto::{Error, MAX_MESSAGE_BYTES, NewSession, Result};
use ledger::Ledger;
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::{Agent, account, api::Socket};

/// For the answers that are owed when the agent closes its end.
const FAREWELL: Duration = Duration::from_secs(10);
const FIRST_REDIAL: Duration = Duration::from_millis(100);
const SLOWEST_REDIAL: Duration = Duration::from_secs(10);

const SHORT_LINE: u64 = 64 * 1024;

struct Bridge {
    agent: Agent,
    /// Restated on every connection, so that a restart cannot loosen them.
    options: NewSession,
    link: Mutex<Link>,
    link_changed: Condvar,
    /// Never held during I/O: the two directions must not wait for each other.
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Link {
    socket: Option<Socket>,
    losses: u64,
}

/// Runs until the agent closes stdin.
pub fn run(agent: Agent, options: NewSession) -> Result<()> {
    let bridge = Arc::new(Bridge {
        agent,
        options,
        link: Mutex::default(),
        link_changed: Condvar::new(),
        ledger: Mutex::default(),
    });
    bridge.connect(&bridge.agent, &mut bridge.link.lock())?;

    let mut stdin = io::stdin().lock();
    while let Some(line) = next_line(&mut stdin) {
        let mut link = bridge.link.lock();
        bridge.forward(&line, &mut link);
        pass_rest(&line, &mut stdin, link.socket.as_mut());
    }

    bridge.await_answers();
    Ok(())
}

impl Bridge {
    fn await_answers(&self) {
        let (mut link, deadline) = (self.link.lock(), Instant::now() + FAREWELL);
        if link.socket.as_ref().is_some_and(|socket| socket.finish_writing().is_ok()) {
            self.link_changed.wait_until(&mut link, deadline);
            return;
        }
        // The daemon cannot hear that a pipe's input has ended, and so does not hang up.
        while self.ledger.lock().owes_answers() && Instant::now() < deadline {
            self.link_changed.wait_for(&mut link, FIRST_REDIAL);
        }
        drop(io::stdout().lock());
    }

    fn forward(self: &Arc<Self>, line: &[u8], link: &mut MutexGuard<'_, Link>) {
        // A line that could not be written has not run, so it may go to the next daemon.
        for _ in 0..2 {
            if link.socket.is_none()
                && ledger::needs_daemon(line)
                && let Err(error) = self.connect(&self.agent, link)
            {
                return tell_agent(&ledger::refuse(line, &error));
            }
            let Some(socket) = &mut link.socket else {
                let answer = self.ledger.lock().while_away(line);
                return tell_agent(&answer);
            };
            let outbound = self.ledger.lock().outbound(line);
            if outbound.is_none_or(|outbound| socket.write_all(&outbound).is_ok()) {
                return;
            }
            self.ledger.lock().unsend(line);
            let losses = link.losses;
            self.link_changed.wait_while_for(link, |link| link.losses == losses, FAREWELL);
        }
        tell_agent(&ledger::refuse(line, &Error::internal("the daemon keeps hanging up")));
    }

    fn connect(self: &Arc<Self>, agent: &Agent, link: &mut Link) -> Result<()> {
        // A server may have been removed since the agent was started.
        let options = self.options.clone().with_skip_unknown(link.losses > 0);
        let source = agent.mcp(options.with_account(account::chosen()))?;
        let (mut socket, bridge) = (source.get_ref().clone(), self.clone());
        let replay = self.ledger.lock().replay();
        thread::Builder::new().spawn(move || bridge.follow(source)).map_err(Error::internal)?;
        // If this fails, the thread above finds the connection closed.
        let _ = socket.write_all(&replay);
        link.socket = Some(socket);
        Ok(())
    }

    fn follow(self: Arc<Self>, mut source: BufReader<Socket>) {
        // Half a line from a daemon that was killed would spoil the next one.
        while let Some(line) = from_daemon(&mut source).filter(|line| line.ends_with(b"\n")) {
            // An answer that the ledger has seen is written before the bridge can end.
            let _until_written = io::stdout().lock();
            let inbound = self.ledger.lock().inbound(line);
            tell_agent(&inbound);
        }
        let mut link = self.link.lock();
        (link.socket, link.losses) = (None, link.losses + 1);
        let (losses, failures) = (link.losses, self.ledger.lock().lost());
        tell_agent(&failures);
        self.link_changed.notify_all();
        drop(link);
        self.rejoin(losses);
    }

    /// Brings subscriptions back when a daemon is there again. Only a request starts one, or
    /// `gatepost daemon stop` would be undone at once.
    fn rejoin(self: &Arc<Self>, losses: u64) {
        let mut pause = FIRST_REDIAL;
        loop {
            thread::sleep(pause);
            pause = SLOWEST_REDIAL.min(pause * 2);
            let mut link = self.link.lock();
            if link.socket.is_some()
                || link.losses != losses
                || self.connect(&self.agent.without_starting(), &mut link).is_ok()
            {
                return;
            }
        }
    }
}

fn from_daemon(source: &mut BufReader<Socket>) -> Option<Vec<u8>> {
    if source.buffer().is_empty() {
        source.get_ref().await_input();
    }
    read_line(source, u64::MAX)
}

/// A long line gets a block so large that the allocator gives it back to the system afterwards.
/// Only the part that is used is ever resident.
fn read_line(source: &mut impl BufRead, limit: u64) -> Option<Vec<u8>> {
    let mut line = Vec::new();
    source.take(SHORT_LINE).read_until(b'\n', &mut line).ok()?;
    if line.len() as u64 == SHORT_LINE && !line.ends_with(b"\n") {
        let _ = line.try_reserve(MAX_MESSAGE_BYTES);
        source.take(limit - SHORT_LINE).read_until(b'\n', &mut line).ok()?;
    }
    Some(line)
}

/// A whole line with its line break, or the start of one that is over the limit.
fn next_line(source: &mut impl BufRead) -> Option<Vec<u8>> {
    let mut line = read_line(source, MAX_MESSAGE_BYTES as u64 + 1)?;
    if line.len() <= MAX_MESSAGE_BYTES && *line.last()? != b'\n' {
        line.push(b'\n');
    }
    Some(line)
}

/// The daemon finds the id of a line that is over the limit, and fails that request alone.
fn pass_rest(start: &[u8], source: &mut impl BufRead, mut socket: Option<&mut Socket>) {
    let mut is_whole = start.ends_with(b"\n");
    while !is_whole {
        let part = next_line(source).unwrap_or_else(|| b"\n".to_vec());
        socket = socket.and_then(|socket| socket.write_all(&part).is_ok().then_some(socket));
        is_whole = part.ends_with(b"\n");
    }
}

fn tell_agent(lines: &[u8]) {
    if io::stdout().lock().write_all(lines).is_err() {
        // The agent has gone, and the other thread may wait on its stdin for ever.
        process::exit(0);
    }
}
