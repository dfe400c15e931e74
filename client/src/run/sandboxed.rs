//! A command in its sandbox.

use std::ffi::OsString;
use std::fs::File;
use std::net::{Ipv4Addr, TcpListener};
use std::{mem, path::Path};

use gatepost_proto::entry::{AGENT_SOCKET, MAX_PORTS, PROXY_SOCKET, RUN_SOCKETS, Start};
use gatepost_proto::{Error, Result};

use super::{Command, Draft, Ending, OpenRun, Request, agent, supervisor::Supervisor};
use crate::programs;

/// A program inside has no right to listen below this.
const FIRST_PORT: u16 = 1024;

pub struct Sandboxed {
    listeners: Vec<TcpListener>,
    start: Start,
    supervisor: Supervisor,
}

impl Sandboxed {
    pub(super) fn prepare(mut draft: Draft, request: Request) -> Result<OpenRun> {
        let supervisor = Supervisor::new()?;
        let Request { grants, mut ports, command, .. } = request;
        ports.sort_unstable();
        ports.dedup();
        let listeners = listen_on(&ports)?;
        let needs = agent::needs(&mut draft)?;
        let of_agent = needs.as_ref().map(|needs| needs.variables.clone()).unwrap_or_default();
        let agents_programs = needs.iter().flat_map(|needs| needs.programs.clone());
        let request = draft
            .request(&of_agent)
            .with_grants(grants)
            .with_programs(Vec::from_iter([programs::client()].into_iter().chain(agents_programs)))
            .with_ports(ports.clone())
            .with_agent(needs.as_ref().map(|needs| needs.agent.clone()));
        draft.begin(&request, |plan, last| {
            let sockets = Path::new(RUN_SOCKETS);
            let usual = plan.variables.clone().into_iter().chain(of_agent);
            let socket = ("GATEPOST_SOCKET".to_owned(), sockets.join(AGENT_SOCKET).into());
            let start = Start {
                command: needs.map_or(command.clone(), |it| as_typed(&it.command, &command)),
                variables: usual
                    .map(|(name, it)| (name, it.into()))
                    .chain(last)
                    .chain([socket])
                    .collect(),
                directory: request.directory.clone(),
                sockets: plan.sockets.clone(),
                proxy: Some(sockets.join(PROXY_SOCKET)),
                loopback_ports: plan.loopback_ports.clone(),
                granted_ports: plan.granted_ports.clone(),
                ports,
                takes_terminal: false,
            };
            Command::Sandboxed(Self { listeners, start, supervisor }.into())
        })
    }

    /// `fault` waits for a reason to end the run.
    pub fn run(
        &mut self,
        sandbox: &[String],
        lock: &File,
        fault: impl FnOnce() -> Error + Send + 'static,
        say: fn(&str),
    ) -> Result<Ending> {
        let start = mem::take(&mut self.start);
        let listeners = mem::take(&mut self.listeners);
        self.supervisor.run(sandbox, start, lock, listeners, fault, say)
    }

    pub fn pass_on(&self, signal: i32) {
        self.supervisor.pass_on(signal);
    }
}

/// An agent's module works on text, so a word that is not UTF-8 gets its bytes back here.
fn as_typed(words: &[String], typed: &[OsString]) -> Vec<OsString> {
    let original = |word: &String| typed.iter().find(|it| it.to_string_lossy() == **word).cloned();
    words.iter().map(|word| original(word).unwrap_or_else(|| word.into())).collect()
}

fn listen_on(ports: &[u16]) -> Result<Vec<TcpListener>> {
    if ports.len() > MAX_PORTS {
        return Err(Error::invalid(format!("a run can have {MAX_PORTS} ports"), "name fewer"));
    }
    if let Some(port) = ports.iter().find(|&&port| port < FIRST_PORT) {
        let message = format!("a program in the sandbox cannot listen on port {port}");
        return Err(Error::invalid(message, format!("use a port from {FIRST_PORT} on")));
    }
    let listen = |&port: &u16| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|cause| {
            let message = format!("cannot listen on port {port} of this machine: {cause}");
            Error::invalid(message, "stop what listens there, or have the command use another port")
        })
    };
    ports.iter().map(listen).collect()
}
