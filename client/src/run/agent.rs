//! The profile and the needs of a command that is an agent.

use std::{collections::BTreeMap, ffi::OsString};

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

/// `named` are the variables of `--env`, which may choose the agent's model or its directory.
pub fn recognise(
    command: &[String],
    named: &BTreeMap<String, OsString>,
    control: &Control,
) -> Result<Recognised> {
    let Some(host) = Host::started_by(command) else { return Ok(Recognised::default()) };
    let folders = Folders::from_env()?;
    let as_text = named.iter().map(|(name, it)| (name.clone(), it.to_string_lossy().into_owned()));
    let settings = Settings::new(&folders).with_given_variables(as_text.collect());
    let needs = host.sandbox_needs(command, &settings)?;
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
