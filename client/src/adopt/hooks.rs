//! The hooks by which an agent brings its own tools to the gate. They give it no leave by themselves.

use std::path::Path;

use gatepost_proto::{Error, ErrorCode, Places, Result};
use serde_json::{Value, json};

use super::{
    document::{self, at},
    edit::{Edit, Edits, Purpose, Step},
    host::{Folders, Host},
    ledger::Ledger,
    settings::Settings,
};
use crate::{environment, programs};

pub const HOSTS: [Host; 4] = [Host::ClaudeCode, Host::Codex, Host::Gemini, Host::Opencode];

const PLUGIN: &str = include_str!("../../../packaging/opencode/gatepost.js");
const PLUGIN_FILE: &str = "gatepost.js";
const PLUGIN_SETTINGS: &str = r#"{ program: "gatepost", env: {}, answers: true, blocksFile: "" }"#;
/// What the plugin's settings have if it only refuses.
const PLUGIN_ONLY_REFUSES: &str = r#""answers":false"#;
/// Well past the time after which the hook itself refuses.
const CALL_SECONDS: u32 = 90;
/// The daemon ends a question long before this. The agent would then ask by itself.
const QUESTION_SECONDS: u32 = 24 * 60 * 60;

/// How much of an agent's own tools its hooks bring to the gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// They only refuse, which tightens and so needs no yes.
    Blocks,
    /// They also answer the agent's questions.
    Questions,
}

pub fn check_supported(host: Host) -> Result<()> {
    let hint = format!("name one of {}", HOSTS.map(|host| host.to_string()).join(", "));
    HOSTS
        .contains(&host)
        .then_some(())
        .ok_or_else(|| Error::invalid(format!("Gatepost has no hook for {host}"), hint))
}

pub fn edits(host: Host, reach: Reach, folders: &Folders) -> Result<Edits> {
    let (directory, blocks_file) =
        (host.directory(folders), Places::from_env()?.host_blocks_file());
    let (file, events): (_, &[_]) = match host {
        Host::ClaudeCode => (
            "settings.json",
            &["PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure"],
        ),
        Host::Codex => ("hooks.json", &["PreToolUse", "PermissionRequest"]),
        Host::Gemini => ("settings.json", &["BeforeTool"]),
        _ => {
            let env = environment::gatepost_home()
                .map_or(json!({}), |home| json!({ "GATEPOST_HOME": home }));
            let settings = json!({
                "program": programs::client().display().to_string(),
                "env": env,
                "answers": reach == Reach::Questions,
                "blocksFile": blocks_file.display().to_string(),
            });
            let text = PLUGIN.replacen(PLUGIN_SETTINGS, &settings.to_string(), 1);
            let file = directory.join("plugins").join(PLUGIN_FILE);
            return Ok(vec![Edit::File { text }.to(&file, Purpose::Structure)]);
        }
    };
    let command = command(&format!("hook {host}"))?;
    // An agent runs the call if its hook crashes or is gone, and refuses it on the exit code 2.
    let refusing = match cfg!(windows) {
        true => command.clone(),
        false => {
            format!("{command} || test ! -s {} || exit 2", quoted(&blocks_file.to_string_lossy())?)
        }
    };
    let edit = |(place, &event): (usize, &&str)| {
        let command = if place == 0 { &refusing } else { &command };
        let mut hook = json!({ "type": "command", "command": command, "timeout": CALL_SECONDS });
        if event == "PermissionRequest" {
            hook["timeout"] = QUESTION_SECONDS.into();
            hook["statusMessage"] = "Waiting for your answer in gatepost watch".into();
        } else if host == Host::Gemini {
            hook["timeout"] = (1000 * CALL_SECONDS).into();
        }
        Edit::push(at(&["hooks", event]), json!({ "matcher": "*", "hooks": [hook] }))
            .to(&directory.join(file), Purpose::Structure)
    };
    let wanted = if reach == Reach::Blocks { 1 } else { events.len() };
    Ok(events.iter().enumerate().take(wanted).map(edit).collect())
}

/// The hook that looks whether the tools with this prefix still come from Gatepost. An agent allows
/// tools by name, which would also cover a project's own server of that name.
pub(super) fn for_connected_server(host: Host, prefix: &str) -> Result<Edit> {
    let command = command(&format!("hook --connected-servers {host}"))?;
    let matcher = format!("^{}.*", prefix.replace('.', r"\."));
    let event = if host == Host::Gemini { "BeforeTool" } else { "PreToolUse" };
    let group = json!({ "matcher": matcher, "hooks": [{ "type": "command", "command": command }] });
    Ok(Edit::push(at(&["hooks", event]), group))
}

/// Earlier hooks of Gatepost's make way.
pub fn install(host: Host, reach: Reach, ledger: &mut Ledger, folders: &Folders) -> Result<()> {
    let edits = edits(host, reach, folders)?;
    let is_wanted = |file: &Path, step: &Step| edits.iter().any(|it| it.0 == file && it.1 == *step);
    ledger.retract(host, |file, step| is_hook(file, step) && !is_wanted(file, step))?;
    if let (file, Step { edit: Edit::File { text }, .. }) = &edits[0]
        && document::read(file)?.is_some_and(|own| !own.is_empty() && own != text.as_bytes())
    {
        let message = format!("{} is there, and is not as Gatepost writes it", file.display());
        return Err(Error::new(
            ErrorCode::AlreadyExists,
            message,
            "move it away, then run this again",
        ));
    }
    ledger.write_all(host, edits)
}

fn command(arguments: &str) -> Result<String> {
    let (program, home) = (programs::client().display().to_string(), environment::gatepost_home());
    Ok(format!("{} {arguments}", start_of_command(&program, home.as_deref())?))
}

fn quoted(word: &str) -> Result<String> {
    shlex::try_quote(word).map(String::from).map_err(Error::internal)
}

/// Agents run a hook through a shell, and on Windows that may be any of three.
fn start_of_command(program: &str, home: Option<&str>) -> Result<String> {
    if cfg!(windows) {
        let program = program.replace('\\', "/");
        let message = "the agents' shells do not agree on how to quote this program's path";
        return Some(program)
            .filter(|it| it.chars().all(|c| c.is_alphanumeric() || "-_./:".contains(c)))
            .ok_or_else(|| {
                Error::invalid(message, "install Gatepost under a path without spaces")
            });
    }
    let variable = home.map(quoted).transpose()?.map(|home| format!("GATEPOST_HOME={home} "));
    Ok(variable.unwrap_or_default() + &quoted(program)?)
}

/// They have no purpose of their own in the ledger, so that an earlier release can still undo them.
pub fn is_hook(file: &Path, step: &Step) -> bool {
    match &step.edit {
        _ if step.purpose != Purpose::Structure => false,
        Edit::Push { at, .. } => at.first().is_some_and(|key| key == "hooks"),
        Edit::File { .. } => file.ends_with(PLUGIN_FILE),
        _ => false,
    }
}

pub fn installed(host: Host, ledger: &Ledger) -> Option<Reach> {
    let steps = ledger.steps(host).filter(|(change, step)| is_hook(&change.file, step));
    let reach = |step: &Step| match &step.edit {
        Edit::Push { at, .. } if at.last().is_some_and(|event| event == "PreToolUse") => {
            Reach::Blocks
        }
        Edit::File { text } if text.contains(PLUGIN_ONLY_REFUSES) => Reach::Blocks,
        // Gemini CLI has one hook, which is all that it can have.
        _ => Reach::Questions,
    };
    steps.map(|(_, step)| reach(step)).max()
}

/// Whether the agent's files have them as they would be written now.
pub fn are_current(host: Host, reach: Reach, folders: &Folders) -> Result<bool> {
    edits(host, reach, folders)?.into_iter().try_fold(true, |are_current, (file, step)| {
        Ok(are_current && !step.edit.is_needed(&step.edit.document(&file, document::read(&file)?)?))
    })
}

/// Why the agent skips them, and the fix, which only the person may make.
pub fn obstacle(host: Host, folders: &Folders) -> Result<Option<(&'static str, &'static str)>> {
    const OFF: &str = "its settings switch all hooks off";
    let (directory, settings) = (host.directory(folders), Settings::new(folders, None));
    let get = |file: &str, keys: &[&str]| settings.get(&directory.join(file), keys);
    Ok(match host {
        Host::ClaudeCode if get("settings.json", &["disableAllHooks"])? == true => {
            Some((OFF, "take disableAllHooks out of its settings.json"))
        }
        Host::Gemini if get("settings.json", &["hooksConfig", "enabled"])? == false => {
            Some((OFF, "take hooksConfig.enabled out of its settings.json"))
        }
        Host::Codex if get("config.toml", &["features", "hooks"])? == false => {
            Some((OFF, "take features.hooks out of its config.toml"))
        }
        Host::Codex => {
            let (groups, states) = (
                get("hooks.json", &["hooks", "PreToolUse"])?,
                get("config.toml", &["hooks", "state"])?,
            );
            let is_ours = |group: &Value| {
                group["hooks"][0]["command"].as_str().is_some_and(|it| it.contains(" hook codex"))
            };
            let place = groups
                .as_array()
                .and_then(|groups| groups.iter().position(is_ours))
                .unwrap_or_default();
            let state = &states
                [format!("{}:pre_tool_use:{place}:0", directory.join("hooks.json").display())];
            (state["trusted_hash"].is_null() || state["enabled"] == false).then_some((
                "it skips a hook until you have trusted it",
                "start codex, and trust the hooks that it shows you",
            ))
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugin_has_the_line_that_is_filled_in() {
        assert_eq!(PLUGIN.matches(PLUGIN_SETTINGS).count(), 1);
    }

    #[test]
    #[cfg(unix)]
    fn a_path_stays_one_word_in_the_command() {
        let start = start_of_command("/a b/$(c)/gatepost", Some("/it's")).unwrap();
        assert_eq!(shlex::split(&start).unwrap(), ["GATEPOST_HOME=/it's", "/a b/$(c)/gatepost"]);
    }
}
