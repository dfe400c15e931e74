//! An agent that still starts Gatepost would lose its servers, and the record of how to restore them.

use std::path::Path;

use gatepost_proto::{Error, ErrorCode, Places, Result};
use serde_json::Value;

use crate::{
    adopt::{Hookup, Ledger, Survey},
    agents::{Folders, Host},
    cli::output,
};

pub fn check_none_is_connected(places: &Places, folders: &Folders) -> Result<()> {
    let refusal = |names: Vec<String>, hint: &str| {
        let message =
            format!("nothing was removed, since Gatepost is still used by {}", names.join(", "));
        Err(Error::new(ErrorCode::AlreadyExists, message, hint))
    };
    let connected = Ledger::read(places)?.hosts();
    if !connected.is_empty() {
        let hint = "first run gatepost setup --undo, which gives each agent its own entries back";
        return refusal(connected.iter().map(Host::to_string).collect(), hint);
    }
    let survey = Survey::of_hosts(Host::all(), folders);
    for (_, fault) in &survey.faults {
        output::warn(&format!("this file may still name Gatepost: {fault}"));
    }
    let mut hookups = Hookup::all_in(&survey);
    hookups.retain(|hookup| !names_another_home(&hookup.entry.value, places));
    if !hookups.is_empty() {
        let hint =
            "take that out by hand, since gatepost setup --undo restores only what Gatepost wrote";
        return refusal(hookups.iter().map(|it| it.entry.shown(folders)).collect(), hint);
    }
    Ok(())
}

/// An entry that names no home may inherit this one.
fn names_another_home(entry: &Value, places: &Places) -> bool {
    let real = |path: &Path| dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let named = ["env", "environment"].iter().find_map(|key| entry[*key]["GATEPOST_HOME"].as_str());
    named
        .map(Path::new)
        .is_some_and(|home| home.is_absolute() && real(home) != real(places.data_dir()))
}
