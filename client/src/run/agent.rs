//! The profile and the needs of a command that is an agent.

use gatepost_proto::{Name, Result};

use super::Draft;
use crate::{
    Control,
    agents::{Folders, Host, SandboxNeeds, Settings},
};

/// An agent's own profile if it has one, and otherwise the default one.
pub fn profile(command: &[String], control: &Control) -> Result<Name> {
    let Some(host) = Host::started_by(command) else { return Ok(Name::default_profile()) };
    let own = host.profile()?;
    let has_own = control.profiles()?.profiles.iter().any(|profile| profile.name == own);
    Ok(if has_own { own } else { Name::default_profile() })
}

/// Nothing for a command that is no known agent. The variables of `--env` may choose the agent's
/// model or its directory.
pub(super) fn needs(draft: &mut Draft) -> Result<Option<SandboxNeeds>> {
    let Some(host) = Host::started_by(&draft.words) else { return Ok(None) };
    let folders = Folders::from_env()?;
    let named =
        draft.named.iter().map(|(name, it)| (name.clone(), it.to_string_lossy().into_owned()));
    let settings = Settings::new(&folders).in_run(named.collect(), draft.apis()?);
    let needs = host.sandbox_needs(&draft.words, &settings)?;
    match &needs {
        Some(needs) => draft.notes.extend(needs.notes.clone()),
        None => draft.notes.push(format!(
            "Gatepost does not know what {host} needs, so it starts without its settings, hooks \
             and sign-in. Grant what it needs with --read, --env and --net."
        )),
    }
    Ok(needs)
}
