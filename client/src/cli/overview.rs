//! What `gatepost` says by itself: how things stand, and what to do next.

use gatepost_proto::{Places, Result, ServerState, SlotState, Status};

use super::output::{self, counted};
use crate::{Control, adopt::Ledger, api::given_socket};

const HELP: &str = "gatepost --help lists the commands.";

pub fn run() -> Result<()> {
    if let Some(socket) = given_socket() {
        let socket = socket.display();
        return output::say(format!(
            "This shell was given the socket {socket}.\n\nNext: gatepost tools\n{HELP}"
        ));
    }
    let places = Places::from_env()?;
    let control = Control::from_env()?;
    // Someone who only wonders what this is gets no daemon and no files.
    if !places.state_dir().exists() && !places.config_dir().join("config.toml").exists() {
        return output::say(format!(
            "Gatepost holds the sign-ins and MCP servers of all your AI agents, and asks before a tool runs.\n\
             It is not set up yet.\n\nNext: gatepost setup\n{HELP}"
        ));
    }
    let status = control.status()?;
    let waiting = control.pending()?.approvals.len();
    let agents = Vec::from_iter(Ledger::read(&places)?.hosts().iter().map(ToString::to_string));
    let signed_in = status.slots.iter().filter(|slot| slot.state == SlotState::SignedIn).count();
    let (step, reason) =
        next_step(&status, waiting, !agents.is_empty() || status.daemon.sessions > 0);
    output::say(format!(
        "Gatepost {} is running, with {} and {}.\n{}\n{reason}\n\nNext: {step}\n{HELP}",
        status.daemon.version,
        counted(status.servers.len(), "server"),
        counted(signed_in, "sign-in"),
        match agents.is_empty() {
            true => "No agent is connected yet.".to_owned(),
            false => format!("It serves {}.", agents.join(", ")),
        },
    ))
}

/// The command for what is most pressing, and a sentence that says why.
fn next_step(status: &Status, waiting: usize, has_agents: bool) -> (String, String) {
    let skipped = status.servers.iter().filter(|server| server.state == ServerState::Skipped);
    let failing = skipped.filter_map(|server| Some((&server.label, server.error.as_ref()?)));
    let (locked_out, broken): (Vec<_>, Vec<_>) =
        failing.partition(|(_, error)| error.needs_sign_in());
    let signing_in = status.slots.iter().find(|slot| slot.state == SlotState::AwaitingConsent);
    let is_signed_out_api = |slot: &&gatepost_proto::SlotStatus| {
        slot.state == SlotState::SignedOut
            && !slot.disabled
            && !status.servers.iter().any(|server| server.label == slot.label && !server.api)
    };
    let to_sign_in =
        signing_in.map(|slot| &slot.label).or(locked_out.first().map(|(label, _)| *label));
    let to_sign_in =
        to_sign_in.or(status.slots.iter().find(is_signed_out_api).map(|slot| &slot.label));
    let step = |command: &str, reason: &str| (format!("gatepost {command}"), reason.to_owned());
    if waiting > 0 {
        let verb = if waiting == 1 { "waits" } else { "wait" };
        step("watch", &format!("{} {verb} for your answer.", counted(waiting, "call")))
    } else if let Some(error) =
        status.daemon.config_error.as_ref().or(status.daemon.audit_error.as_ref())
    {
        step("doctor", &format!("Something is wrong: {error}."))
    } else if let Some(label) = to_sign_in {
        step(&format!("login {label}"), &format!("{label} needs you to sign in."))
    } else if let Some((label, error)) = broken.first() {
        (error.hint.clone(), format!("{label} does not work: {error}."))
    } else if !has_agents {
        step("setup", "Agents can share their servers through it.")
    } else if status.servers.is_empty() && status.slots.is_empty() {
        step("add LABEL -- COMMAND", "Your agents get each server that you add.")
    } else {
        step("watch", "Nothing waits for you now.")
    }
}
