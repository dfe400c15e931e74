//! A command without a sandbox. It has the person's variables, and reaches the daemon by a proxy's.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod child;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::{self, Stdio};
use std::sync::{Arc, Weak};
use std::{env, io, thread};

use gatepost_proto::{Error, Places, Result, Run, entry::AGENT_SOCKET, environment};

use super::{Command, Draft, Ending, OpenRun, Request};
use crate::failure::with_hint;

const CONFINES_NOTHING: &str = "This run has no sandbox, and confines nothing: the command can \
    read, change and reach all that you can.";
const NOTHING_TO_GRANT: &str =
    "Without a sandbox, --read, --write, --net and --port have nothing to grant.";

/// Agents drop variables with `KEY` in their names, which rules out `GIT_CONFIG_KEY_0`.
const GIT_SETTINGS: &str = "GIT_CONFIG_PARAMETERS";
/// The names of git's settings that hold an address, rewrite one, or name authorities.
const OF_REMOTES: &str = r"^(url\..*|(remote|submodule)\..*url|http\..*sslcainfo)$";

pub struct Unconfined {
    command: process::Command,
    /// Whether the terminal sent this process an interrupt.
    was_interrupted: bool,
}

impl Unconfined {
    pub(super) fn prepare(mut draft: Draft, request: Request) -> Result<OpenRun> {
        let Request { grants, ports, command: words, .. } = request;
        let Some((program, arguments)) = words.split_first() else {
            return Err(Error::invalid("the run has no command", "write it after --"));
        };
        draft.notes.insert(0, CONFINES_NOTHING.to_owned());
        if grants != Default::default() || !ports.is_empty() {
            draft.notes.push(NOTHING_TO_GRANT.to_owned());
        }
        let git_settings =
            if draft.apis()?.is_empty() { Vec::new() } else { git_settings(&draft.named) };
        let request =
            draft.request(&BTreeMap::new()).with_no_sandbox(true).with_git_settings(git_settings);
        let socket = Places::from_env()?.run_socket(&draft.id, AGENT_SOCKET)?;
        draft.begin(&request, |plan, last| {
            let mut command = process::Command::new(child::program(program));
            command.args(arguments).envs(&last).env("GATEPOST_SOCKET", socket);
            lead_to_proxy(&mut command, plan);
            if let Some(file) = &plan.git_settings_file {
                let own = last.get(GIT_SETTINGS).cloned().or_else(|| env::var_os(GIT_SETTINGS));
                command.env(GIT_SETTINGS, with_included(own, file));
            }
            Command::Unconfined(Self { command, was_interrupted: false }.into())
        })
    }

    /// `fault` waits until the daemon no longer knows the run. The command is the person's to end.
    pub fn run(
        &mut self,
        fault: impl FnOnce() -> Error + Send + 'static,
        say: fn(&str),
    ) -> Result<Ending> {
        let running = Arc::new(());
        let is_running = Arc::downgrade(&running);
        let watch = move || {
            let error = fault();
            if Weak::upgrade(&is_running).is_some() {
                say(&format!("The command has lost its proxy, since {}.", with_hint(&error)));
            }
        };
        thread::Builder::new().spawn(watch).map_err(Error::internal)?;
        let caught = child::catch_signals().map_err(Error::internal)?;
        match self.command.spawn() {
            Ok(started) => {
                child::wait(started, caught, &mut self.was_interrupted).map_err(Error::internal)
            }
            Err(cause) => Ok(Ending::NotStarted {
                is_missing: cause.kind() == io::ErrorKind::NotFound,
                cause: format!("{}: {cause}", self.command.get_program().display()),
            }),
        }
    }

    /// A shell stops a script only if its command has itself been ended by the interrupt.
    pub fn pass_on(&self, signal: i32) {
        if signal == signal_hook::consts::SIGINT && self.was_interrupted {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    }
}

fn lead_to_proxy(command: &mut process::Command, plan: &Run) {
    let url = plan.proxy_url.as_ref().map(|url| url.expose()).unwrap_or_default();
    command.envs(environment::PROXY.map(|name| (name, url)));
    // Node honours the others only when it is told to.
    command.env("NODE_USE_ENV_PROXY", "1");
    let address = url.rsplit('@').next().unwrap_or_default().trim_end_matches('/');
    command.envs(environment::NO_PROXY.map(|name| (name, address)));
}

/// None where git is not installed. An address that may hold a token is left out.
fn git_settings(named: &BTreeMap<String, OsString>) -> Vec<String> {
    let mut git = process::Command::new("git");
    git.args(["config", "--null", "--get-regexp", OF_REMOTES]).envs(named).stdin(Stdio::null());
    let listing = git.output().map(|it| it.stdout).unwrap_or_default();
    let has_login = |entry: &str| {
        let mut lines = entry.lines();
        lines.any(|it| it.contains('@') && (it.contains("http://") || it.contains("https://")))
    };
    let listing = String::from_utf8_lossy(&listing);
    listing.split_terminator('\0').filter(|it| !has_login(it)).map(str::to_owned).collect()
}

/// Git reads that variable as words in single quotes.
fn with_included(own: Option<OsString>, file: &Path) -> OsString {
    let mut settings = own.unwrap_or_default();
    if !settings.is_empty() {
        settings.push(" ");
    }
    settings.push(format!("'include.path={}'", file.to_string_lossy().replace('\'', r"'\''")));
    settings
}
