//! Running a command as the daemon has planned it, in a sandbox or without one.
//!
//! This process starts the command, so that it has the person's terminal and the daemon never sees
//! a key. It holds the run's lock, as a sandbox does, so the daemon knows when both have gone.

mod agent;
mod questions;
mod sandboxed;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod supervisor;
mod unconfined;
mod variables;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io, thread};

use gatepost_proto::{self as proto, Error, ErrorCode, Name, NewRun, Places, Result};
use gatepost_proto::{RunApi, RunCertificate, RunPlace, RunReport};
use sandboxed::Sandboxed;
use unconfined::Unconfined;

use crate::{Control, files};

/// After the daemon has gone, so that one which is being replaced has time to stop.
const RESTART_PAUSE: Duration = Duration::from_secs(1);
const MAX_FINISH_ATTEMPTS: usize = 3;

/// What the person asked for.
pub struct Request {
    pub profile: Option<Name>,
    pub grants: proto::Sandbox,
    pub variables: Vec<String>,
    pub ports: Vec<u16>,
    pub command: Vec<OsString>,
    pub no_sandbox: bool,
}

/// How the command ended.
pub enum Ending {
    Exited(u8),
    #[cfg_attr(windows, expect(dead_code, reason = "Windows has no signals"))]
    Killed(i32),
    NotStarted {
        is_missing: bool,
        cause: String,
    },
}

/// One run, from its plan to its report.
pub struct OpenRun {
    pub plan: proto::Run,
    pub id: Name,
    control: Control,
    lock: File,
    command: Command,
}

enum Command {
    Sandboxed(Box<Sandboxed>),
    Unconfined(Box<Unconfined>),
}

/// What is known of a run before the daemon has planned it.
struct Draft {
    control: Control,
    id: Name,
    profile: Name,
    directory: PathBuf,
    /// The command as text.
    words: Vec<String>,
    /// The variables of `--env`.
    named: BTreeMap<String, OsString>,
    notes: Vec<String>,
}

impl OpenRun {
    pub fn prepare(control: Control, request: Request) -> Result<Self> {
        let draft = Draft::new(control, &request)?;
        match request.no_sandbox {
            true => Unconfined::prepare(draft, request),
            false => Sandboxed::prepare(draft, request),
        }
    }

    /// Returns when the command has ended, and with it all in its sandbox. `say` gets what the
    /// person should know meanwhile.
    pub fn run(&mut self, say: fn(&str)) -> Result<Ending> {
        let (control, id) = (self.control.clone(), self.id.clone());
        if io::stderr().is_terminal() {
            let (control, id) = (control.clone(), id.clone());
            // Without this thread the question is in the inbox all the same.
            let _ = thread::Builder::new().spawn(move || questions::follow(&control, &id, say));
        }
        let certificate = self.plan.certificate.take();
        let fault = move || await_fault(&control, &id, certificate.as_ref());
        match &mut self.command {
            Command::Sandboxed(command) => command.run(&self.plan.sandbox, &self.lock, fault, say),
            Command::Unconfined(command) => command.run(fault, say),
        }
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
        match &self.command {
            Command::Sandboxed(command) => command.pass_on(signal),
            Command::Unconfined(command) => command.pass_on(signal),
        }
        128u8.saturating_add(signal as u8)
    }
}

impl Draft {
    fn new(control: Control, request: &Request) -> Result<Self> {
        let directory = env::current_dir().map_err(|cause| {
            Error::invalid(format!("cannot use this directory: {cause}"), "change to the project")
        })?;
        let words = request.command.iter().map(|it| it.to_string_lossy().into_owned());
        let words = Vec::from_iter(words);
        let mut notes = Vec::new();
        let named = variables::all_named(&request.variables, &mut notes)?;
        let profile = match &request.profile {
            Some(profile) => profile.clone(),
            None => agent::profile(&words, &control)?,
        };
        let id = format!("{:08x}", RandomState::new().hash_one(()) as u32).parse()?;
        Ok(Self { control, id, profile, directory, words, named, notes })
    }

    fn apis(&self) -> Result<Vec<RunApi>> {
        let directory = dunce::canonicalize(&self.directory).unwrap_or(self.directory.clone());
        Ok(self.control.run_apis(&RunPlace::new(self.profile.clone(), directory))?.apis)
    }

    /// `of_agent` are the variables that an agent's own settings give it.
    fn request(&self, of_agent: &BTreeMap<String, String>) -> NewRun {
        let of_agent = of_agent.iter().map(|(name, value)| (name.into(), value.into()));
        let named = self.named.iter().map(|(name, value)| (name.into(), value.clone()));
        NewRun::new(
            self.id.clone(),
            self.profile.clone(),
            self.directory.clone(),
            self.words.clone(),
        )
        .with_variables(variables::harmless(env::vars_os()))
        .with_authorities(variables::of_authorities(env::vars_os().chain(of_agent).chain(named)))
    }

    /// Has the daemon plan the run. `command` gets the plan, and the variables that outrank all others.
    fn begin(
        self,
        request: &NewRun,
        command: impl FnOnce(&proto::Run, BTreeMap<String, OsString>) -> Command,
    ) -> Result<OpenRun> {
        let Self { control, id, named, mut notes, .. } = self;
        let lock_file = Places::from_env()?.run_lock_file(&id);
        let lock = lock(&lock_file)?;
        let mut plan = control.begin_run(request).inspect_err(|_| {
            let _ = fs::remove_file(&lock_file)
                .and_then(|()| fs::remove_dir(lock_file.with_file_name("")));
        })?;
        let mut last = variables::outranked(named, &plan.binding_variables, &mut notes);
        last.insert(proto::entry::RUN_VARIABLE.to_owned(), id.to_string().into());
        plan.notes.splice(0..0, notes);
        let command = command(&plan, last);
        Ok(OpenRun { plan, control, id, lock, command })
    }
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
        if let Some(leaf) = certificate {
            let _ = control.restore_run_certificate(id, leaf);
        }
    }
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
