//! The part of `add` that only an API has. Nothing here sends anything to the service.

use std::{env, fs, path::Path};

use clap::Args;
use gatepost_proto::{Error, LabelSettings, Name, Result, ServerState, SlotState, text};

use crate::{
    Control,
    cli::{
        connect, output,
        values::{absolute, is_regular_file},
    },
};

#[derive(Args)]
pub struct ApiFlags {
    /// With --api, give agents no tools for it. gatepost fetch and gatepost run still reach it
    #[arg(long, requires = "api")]
    no_tools: bool,
    /// With --api, its OpenAPI document, in JSON or YAML [default: its $metadata describes it]
    #[arg(long, value_name = "URL|FILE", requires = "api", conflicts_with = "no_tools")]
    openapi: Option<String>,
}

impl ApiFlags {
    pub fn apply(self, settings: &mut LabelSettings) -> Result<()> {
        settings.tools = self.no_tools.then_some(false);
        settings.openapi = match self.openapi {
            Some(file) if !file.contains("://") => Some(whole_path(&file)?),
            url => url,
        };
        Ok(())
    }
}

fn whole_path(file: &str) -> Result<String> {
    let path = absolute(Path::new(file))?;
    let fault = match (fs::metadata(&path), path.to_str()) {
        (Err(cause), _) => cause.to_string(),
        (Ok(found), _) if !is_regular_file(&path, &found) => {
            "the daemon reads it later, so it must be a regular file".to_owned()
        }
        (_, Some(path)) => return Ok(path.to_owned()),
        (_, None) => "its name is not UTF-8".to_owned(),
    };
    // It may be a URL that lacks its scheme, with a key in its query.
    let shown = path.to_string_lossy();
    let shown = shown.split('?').next().unwrap_or_default();
    Err(Error::invalid(
        format!("cannot use {shown}: {fault}"),
        "give --openapi a file that exists, or a URL that starts with https://",
    ))
}

/// Says what the new API has and needs, and gives its tools to the connected agents.
pub fn conclude(control: &Control, label: &Name, settings: &LabelSettings) -> Result<()> {
    let status = control.status()?;
    let with_tools = status.servers.iter().find(|it| it.label == *label);
    let forbidden = with_tools.filter(|it| it.state == ServerState::Forbidden);
    let with_tools = with_tools.filter(|_| forbidden.is_none());
    output::note(match with_tools {
        Some(api) => format!("Added {label} with {}.", output::counted(api.tools.len(), "tool")),
        None => format!("Added {label}."),
    });
    if let Some(error) = forbidden.and_then(|it| it.error.as_ref()) {
        output::report("warning", error);
    }
    let signs_in =
        status.slots.iter().any(|it| it.label == *label && it.state != SlotState::Static);
    if signs_in && settings.oauth.grant.is_none_or(|grant| grant.needs_person()) {
        output::note(format!("  hint: sign in with gatepost login {label}"));
        hint_at_unused_key(label, settings);
    }
    let Some(api) = with_tools else { return Ok(()) };
    connect::give_to_agents(label, &api.tools)
        .unwrap_or_else(|error| output::report("warning", &error));
    api.tools.iter().try_for_each(|tool| output::say(text::visible(tool)))
}

/// A person may expect `--placeholder` to take the key from the variable that it names.
fn hint_at_unused_key(label: &Name, settings: &LabelSettings) {
    let is_set = |name: &&String| env::var_os(name).is_some();
    if let Some(name) =
        settings.placeholders.iter().find(is_set).filter(|_| settings.oauth.is_empty())
    {
        output::note(format!(
            "  hint: {label} does not have the key in your {name}. To use that, store it with \
             gatepost secret set {label}, remove {label}, and add it with --bearer '${{secret:{label}}}'"
        ));
    }
}
