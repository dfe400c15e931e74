//! Running a command in a sandbox that the daemon has planned.
//!
//! This process starts the sandbox, so that the command has the person's terminal and the daemon
//! never sees a key. It holds the run's lock, as the sandbox does, so the daemon knows when both have gone.

mod agent;
mod questions;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod supervisor;
mod variables;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::IsTerminal;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::time::Duration;
use std::{env, io, thread};

use gatepost_proto::entry::{AGENT_SOCKET, MAX_PORTS, PROXY_SOCKET, RUN_SOCKETS, Start};
use gatepost_proto::{
    self as proto, Error, ErrorCode, Name, NewRun, Places, Result, RunCertificate, RunReport,
};
use supervisor::Supervisor;

use crate::{Control, files, programs};

/// After the daemon has gone, so that one which is being replaced has time to stop.
const RESTART_PAUSE: Duration = Duration::from_secs(1);
/// A prompt can show by this that its shell is inside.
const RUN_VARIABLE: &str = "GATEPOST_RUN";
/// A program inside has no right to listen below this.
const FIRST_PORT: u16 = 1024;
const MAX_FINISH_ATTEMPTS: usize = 3;

/// What the person asked for.
pub struct Request {
    pub profile: Option<Name>,
    pub grants: proto::Sandbox,
    pub variables: Vec<String>,
    pub ports: Vec<u16>,
    pub command: Vec<OsString>,
}

/// How the command ended.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "no command is started there"))]
pub enum Ending {
    Exited(u8),
    Killed(i32),
    NotStarted { is_missing: bool, cause: String },
}

/// One run, from its plan to its report.
pub struct Sandbox {
    pub plan: proto::Run,
    control: Control,
    id: Name,
    lock: File,
    listeners: Vec<TcpListener>,
    start: Start,
    supervisor: Supervisor,
}

impl Sandbox {
    pub fn prepare(control: Control, request: Request) -> Result<Self> {
        let supervisor = Supervisor::new()?;
        let Request { profile, grants, variables: named, mut ports, command } = request;
        let places = Places::from_env()?;
        let directory = env::current_dir().map_err(|cause| {
            Error::invalid(format!("cannot use this directory: {cause}"), "change to the project")
        })?;
        ports.sort_unstable();
        ports.dedup();
        let listeners = listen_on(&ports)?;
        let words = Vec::from_iter(command.iter().map(|it| it.to_string_lossy().into_owned()));
        let mut notes = Vec::new();
        let named = named_variables(&named, &mut notes)?;
        let agent::Recognised { profile: own, needs, notes: of_agent } =
            agent::recognise(&words, &named, &control)?;
        notes.extend(of_agent);

        let id: Name = format!("{:08x}", RandomState::new().hash_one(()) as u32).parse()?;
        let profile = profile.or(own).unwrap_or_else(Name::default_profile);
        let of_agent = needs.iter().flat_map(|needs| needs.programs.clone());
        let request = NewRun::new(id.clone(), profile, directory.clone(), words)
            .with_grants(grants)
            .with_variables(variables::harmless(env::vars_os()))
            .with_programs(Vec::from_iter([programs::client()].into_iter().chain(of_agent)))
            .with_ports(ports.clone())
            .with_agent(needs.as_ref().map(|needs| needs.agent.clone()));
        let lock_file = places.run_lock_file(&id);
        let lock = lock(&lock_file)?;
        let mut plan = control.begin_run(&request).inspect_err(|_| {
            let _ = fs::remove_file(&lock_file)
                .and_then(|()| fs::remove_dir(lock_file.with_file_name("")));
        })?;
        plan.notes.splice(0..0, notes);

        let sockets = Path::new(RUN_SOCKETS);
        let of_agent = needs.iter().flat_map(|needs| &needs.variables);
        let usual =
            plan.variables.iter().chain(of_agent).map(|(name, it)| (name.clone(), it.into()));
        let socket = ("GATEPOST_SOCKET".to_owned(), sockets.join(AGENT_SOCKET).into());
        let start = Start {
            command: needs.as_ref().map_or(command.clone(), |it| as_typed(&it.command, &command)),
            variables: usual
                .chain(named)
                .chain([socket, (RUN_VARIABLE.to_owned(), id.to_string().into())])
                .collect(),
            directory,
            sockets: plan.sockets.clone(),
            proxy: Some(sockets.join(PROXY_SOCKET)),
            loopback_ports: plan.loopback_ports.clone(),
            granted_ports: plan.granted_ports.clone(),
            ports,
            takes_terminal: false,
        };
        Ok(Self { plan, control, id, lock, listeners, start, supervisor })
    }

    /// Returns when nothing runs in the sandbox any more. `say` gets what the person should know meanwhile.
    pub fn run(&mut self, say: fn(&str)) -> Result<Ending> {
        let (control, id) = (self.control.clone(), self.id.clone());
        let (start, listeners) =
            (std::mem::take(&mut self.start), std::mem::take(&mut self.listeners));
        if io::stderr().is_terminal() {
            let (control, id) = (control.clone(), id.clone());
            let tell = move |host: &str| {
                if supervisor::shows_lines() {
                    say(&format!(
                        "The connection to {host} waits for your answer in gatepost watch."
                    ));
                }
            };
            // Without this thread the question is in the inbox all the same.
            let _ = thread::Builder::new().spawn(move || questions::follow(&control, &id, tell));
        }
        let certificate = self.plan.certificate.take();
        let fault = move || await_fault(&control, &id, certificate.as_ref());
        self.supervisor.run(&self.plan.sandbox, start, (&self.lock, listeners), fault, say)
    }

    pub fn finish(&self) -> Result<RunReport> {
        for _ in 1..MAX_FINISH_ATTEMPTS {
            match self.control.finish_run(&self.id) {
                Err(error) if error.code != ErrorCode::NotFound => thread::sleep(RESTART_PAUSE),
                finished => return finished,
            }
        }
        self.control.finish_run(&self.id)
    }

    /// Gives the exit code for a command that this signal ended.
    pub fn pass_on(&self, signal: i32) -> u8 {
        self.supervisor.pass_on(signal);
        128u8.saturating_add(signal as u8)
    }
}

/// An agent's module works on text, so a word that is not UTF-8 gets its bytes back here.
fn as_typed(words: &[String], typed: &[OsString]) -> Vec<OsString> {
    let original = |word: &String| typed.iter().find(|it| it.to_string_lossy() == **word).cloned();
    words.iter().map(|word| original(word).unwrap_or_else(|| word.into())).collect()
}

/// Gives the reason for which the run must end. Meanwhile it starts the daemon again whenever that
/// has gone, since nothing inside can, and gives it the run's certificate.
fn await_fault(control: &Control, id: &Name, certificate: Option<&RunCertificate>) -> Error {
    loop {
        match control.await_exposure(id) {
            Ok(exposure) => {
                let message = format!(
                    "the run was ended, since the protected file {} was made or replaced outside, and the sandbox no longer hid it",
                    exposure.path.display()
                );
                return Error::new(ErrorCode::Forbidden, message, "start the run again");
            }
            Err(error) if error.code == ErrorCode::NotFound => return error,
            Err(_) => thread::sleep(RESTART_PAUSE),
        }
        // If this fails, the daemon refuses the next wait, and it is tried again.
        let _ = certificate.map(|leaf| control.restore_run_certificate(id, leaf));
    }
}

fn named_variables(
    typed: &[String],
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, OsString>> {
    let mut all = BTreeMap::new();
    for (typed, place) in typed.iter().zip(1..) {
        match variables::named(typed, |name| env::var_os(name))? {
            (name, Some(value)) => drop(all.insert(name, value)),
            // After `--env $TOKEN`, what stands for the name is a secret.
            (name, None) if name.contains(char::is_lowercase) => {
                notes.push(format!(
                    "You have no variable of the name that --env number {place} gives."
                ));
            }
            (name, None) => {
                notes.push(format!("You have no variable {name}, so the command gets none."))
            }
        }
    }
    Ok(all)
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

fn lock(path: &Path) -> Result<File> {
    let take = || {
        files::make_directory(&path.with_file_name(""))?;
        let file = File::create_new(path)?;
        file.lock().map(|()| file)
    };
    take().map_err(|cause: io::Error| {
        let message = format!("cannot make {}: {cause}", path.display());
        Error::new(
            ErrorCode::InvalidConfig,
            message,
            "check that the disk has room, and that the directory is yours",
        )
    })
}
