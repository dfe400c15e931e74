use clap::Args;
use gatepost_proto::{PhoneStatus, Result, ServerState, ServerStatus, SlotState, SlotStatus};

use super::{output, pin, profile, sandbox, tools::warn_of_shadowed};
use crate::Control;

#[derive(Args)]
pub struct Status {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let status = Control::from_env()?.status()?;
        if self.json {
            return output::json(&status);
        }
        let daemon = &status.daemon;
        output::say(format!(
            "gatepostd {}, pid {}, {}\nconfig {}",
            daemon.version,
            daemon.pid,
            output::counted(daemon.sessions, "session"),
            daemon.config.display()
        ))?;
        daemon.policies.iter().try_for_each(|place| output::say(format!("policy {place}")))?;
        section("Servers", status.servers.iter().map(server).collect())?;
        for server in &status.servers {
            let lines = server.log.iter().map(|line| vec![line.clone()]);
            section(&format!("The last that {} wrote", server.label), lines.collect())?;
        }
        section(
            "What the programs may reach",
            status.servers.iter().filter_map(program).collect(),
        )?;
        let left_out = status.servers.iter().flat_map(left_out);
        section("Tools that are left out, for their servers' authors to mend", left_out.collect())?;
        section("Sign-ins", status.slots.iter().map(slot).collect())?;
        section("Profiles", status.profiles.iter().map(profile::row).collect())?;
        section("Phone", status.phone.iter().map(phone_row).collect())?;

        if status.servers.is_empty() && status.slots.is_empty() {
            output::note("\nNo servers yet. Add one with gatepost add LABEL -- COMMAND.");
        }
        daemon
            .config_error
            .iter()
            .chain(&daemon.audit_error)
            .for_each(|error| output::report("warning", error));
        status.servers.iter().flat_map(|it| it.warning.as_deref()).for_each(output::warn);
        for slot in &status.slots {
            slot.warning
                .iter()
                .for_each(|warning| output::warn(&format!("{}: {warning}", slot.label)));
        }
        warn_of_shadowed(&status.shadowed);
        Ok(())
    }
}

fn left_out(server: &ServerStatus) -> impl Iterator<Item = Vec<String>> {
    server.left_out.iter().map(|it| {
        let name = if it.tool.is_empty() { "(no name)" } else { &it.tool };
        vec![format!("{}/{name}", server.label), it.reason.clone()]
    })
}

fn section(title: &str, rows: Vec<Vec<String>>) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    output::say(format!("\n{title}\n{}", output::table(&rows, "  ")))
}

fn program(server: &ServerStatus) -> Option<Vec<String>> {
    let confinement = server.confinement.as_ref()?;
    let pin = match &confinement.install {
        Some(install) => format!("pinned to {}", pin::named(install)),
        None if confinement.pinned => "pinned, but not installed".to_owned(),
        None if confinement.can_pin => "not pinned".to_owned(),
        None => String::new(),
    };
    Some(vec![server.label.to_string(), sandbox::describe(confinement), pin])
}

fn phone_row(phone: &PhoneStatus) -> Vec<String> {
    let arguments = if phone.no_arguments { "without" } else { "with" };
    let (state, detail) = match (&phone.error, phone.after) {
        (None, Some(after)) => {
            ("on", format!("is sent what has waited {after}, {arguments} its arguments"))
        }
        (error, _) => {
            ("failing", error.iter().map(|error| format!("{error} ({})", error.hint)).collect())
        }
    };
    vec![phone.server.clone().unwrap_or_default(), state.to_owned(), detail]
}

fn server(server: &ServerStatus) -> Vec<String> {
    let (state, detail) = condition(server);
    vec![server.label.to_string(), state.to_owned(), server.target.clone(), detail]
}

/// A server's state in a word, and more about it.
pub fn condition(server: &ServerStatus) -> (&'static str, String) {
    let tools = output::counted(server.tools.len(), "tool");
    let cause = || server.error.iter().map(|error| format!("{error} ({})", error.hint)).collect();
    match server.state {
        ServerState::Skipped => ("skipped", cause()),
        ServerState::Disabled => ("disabled", cause()),
        ServerState::Forbidden => ("forbidden", cause()),
        ServerState::Attached if server.api => ("attached", format!("an API, with {tools}")),
        ServerState::Attached if server.running == 0 => {
            ("attached", format!("{tools}, starts when called"))
        }
        ServerState::Attached => ("attached", format!("{tools}, {} running", server.running)),
        ServerState::Starting => ("starting", String::new()),
        _ if !server.tools.is_empty() => ("idle", format!("{tools}, no session has needed it yet")),
        _ => ("idle", "no session has needed it yet".to_owned()),
    }
}

pub fn sign_in_state(slot: &SlotStatus) -> &'static str {
    match slot.state {
        SlotState::SignedIn => "signed in",
        SlotState::AwaitingConsent => "signing in",
        SlotState::Static => "static credential",
        SlotState::NotNeeded => "needs no sign-in",
        _ => "signed out",
    }
}

fn slot(slot: &SlotStatus) -> Vec<String> {
    let state = sign_in_state(slot);
    let state = if slot.disabled { format!("{state}, disabled") } else { state.to_owned() };
    let detail = slot.token.as_ref().map(|token| {
        let mut facts = vec![token.token_type.clone()];
        facts.extend(token.expires_at.map(|end| format!("{} left", output::time_left(end))));
        facts.push(if token.refreshable { "refreshable" } else { "not refreshable" }.to_owned());
        facts.extend(
            (!token.scopes.is_empty()).then(|| format!("scopes {}", token.scopes.join(" "))),
        );
        facts.join(", ")
    });
    vec![slot.label.to_string(), state, slot.root.clone(), detail.unwrap_or_default()]
}
