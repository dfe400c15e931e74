//! The profile and the needs of a command that is an agent.

use gatepost_proto::{Name, Result};

use crate::{
    Control,
    agents::{Folders, Host, SandboxNeeds, Settings},
};

/// What a command brings to its run. All is empty for one that is no known agent.
#[derive(Default)]
pub struct Recognised {
    pub profile: Option<Name>,
    pub needs: Option<SandboxNeeds>,
    pub notes: Vec<String>,
}

pub fn recognise(command: &[String], control: &Control) -> Result<Recognised> {
    let Some(host) = Host::started_by(command) else { return Ok(Recognised::default()) };
    let folders = Folders::from_env()?;
    let needs = host.sandbox_needs(command, &Settings::new(&folders))?;
    let mut notes = Vec::from_iter(needs.iter().flat_map(|needs| needs.notes.clone()));
    if needs.is_none() {
        notes.push(format!(
            "Gatepost does not know what {host} needs, so it starts without its settings, hooks \
             and sign-in. Grant what it needs with --read, --env and --net."
        ));
    }
    let own = host.profile()?;
    let has_own = control.profiles()?.profiles.iter().any(|profile| profile.name == own);
    Ok(Recognised { profile: has_own.then_some(own), needs, notes })
}
