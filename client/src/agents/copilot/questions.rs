//! Which of its questions the inbox may answer.
//!
//! Copilot runs the hook for questions before it looks at its own permissions, and a yes skips them
//! all but an administrator's. So the hook must work out whether Copilot would have asked.

use std::{
    env,
    ffi::OsString,
    path::{Component, Path},
};

use gatepost_proto::Result;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::HOST;
use crate::{agents::*, documents::items};

/// With one of these flags it refuses some calls, runs some unasked, or gets its rules from a program.
const OWN_SAY: [&str; 14] = [
    "--acp",
    "--allow-all",
    "--allow-all-tools",
    "--allow-tool",
    "--assisted-approval",
    "--autopilot",
    "--deny-tool",
    "--deny-url",
    "--disallow-temp-dir",
    "--headless",
    "--server",
    "--stdio",
    "--ui-server",
    "--yolo",
];
/// Far more shells and wrappers than stand between it and its hook.
const MAX_ANCESTORS: usize = 8;
/// It runs these without asking.
const LOOKING: [&str; 14] = [
    "cat",
    "cd",
    "echo",
    "find",
    "git diff",
    "git log",
    "git show",
    "git status",
    "grep",
    "head",
    "ls",
    "pwd",
    "tail",
    "wc",
];

/// Whether its command line, variables or settings may decide the call. It is true in doubt.
pub fn has_own_say(event: &Event, settings: &Settings) -> bool {
    let decides = |word: &OsString| {
        let word = word.to_string_lossy();
        OWN_SAY.contains(&word.split('=').next().unwrap_or_default())
    };
    env::var_os("COPILOT_ALLOW_ALL").is_some()
        || command_lines().is_none_or(|words| words.iter().any(decides))
        || have_settings_a_say(event, settings).unwrap_or(true)
}

/// Whether it most likely runs the command unasked. After a wrong guess it asks by itself.
pub fn only_looks(command: &str) -> bool {
    let looks = |part: &str| {
        let mut rests = LOOKING.iter().filter_map(|start| part.trim().strip_prefix(start));
        rests.any(|rest| rest.is_empty() || rest.starts_with(' '))
    };
    let mut parts = command.split(['|', '&', ';', '\n']).filter(|part| !part.trim().is_empty());
    !command.contains(['>', '`', '(']) && parts.all(looks)
}

/// The first word of a command that may be a path outside the project and the temporary directory.
pub fn path_outside(event: &Event) -> Option<&str> {
    let command = event.input["command"].as_str()?;
    let open = [event.start_directory.clone(), env::temp_dir(), "/dev/null".into()];
    let is_outside = |word: &&str| {
        let path = Path::new(word);
        word.starts_with('~')
            || path.components().any(|part| part == Component::ParentDir)
            || path.is_absolute() && !open.iter().any(|directory| path.starts_with(directory))
    };
    command.split(|c: char| c.is_whitespace() || "\"'`;&|<>()=".contains(c)).find(is_outside)
}

fn have_settings_a_say(event: &Event, settings: &Settings) -> Result<bool> {
    for (file, _) in settings.layers_in(HOST, &projects_at(&event.start_directory)) {
        let own = settings.get(&file, &[])?;
        let refusals = [&own["deniedUrls"], &own["denied_urls"], &own["permissions"]["deny"]];
        let mode = own["defaultPermissionMode"].as_str();
        if refusals.into_iter().flat_map(items).next().is_some()
            || mode.is_some_and(|it| it != "manual")
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The words of each process from the hook's parent up to Copilot. Nothing if one cannot be read.
fn command_lines() -> Option<Vec<OsString>> {
    let mut system = System::new();
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_cmd(UpdateKind::Always);
    let mut next = Some(Pid::from_u32(std::process::id()));
    let mut words = Vec::new();
    for level in 0..=MAX_ANCESTORS {
        let Some(id) = next else { break };
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), false, wanted);
        let process = system.process(id)?;
        next = process.parent();
        if level > 0 {
            let program = process.cmd().first()?;
            words.extend_from_slice(process.cmd());
            let name = Path::new(program).file_stem()?;
            if name == "copilot" {
                break;
            }
        }
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[cfg(unix)]
    fn a_path_outside_is_found_wherever_it_stands_in_a_command() {
        let outside = |command: &str| {
            let input = serde_json::json!({ "command": command });
            let event =
                Event::new(gatepost_proto::HostStage::Asking, String::new(), input, "/p".into());
            path_outside(&event).map(str::to_owned)
        };
        let found = ["touch /q/a", "a >'/q/a'", "a --out=/q/a"].map(outside);
        assert_eq!(found.to_vec(), vec![Some("/q/a".to_owned()); 3]);
        assert!(["touch ~/a", "touch src/../../a"].map(outside).iter().all(Option::is_some));
        assert_eq!(outside("touch /p/a src/b 2>/dev/null; curl https://a.test/b"), None);
    }

    #[test]
    fn a_command_only_looks_if_each_of_its_parts_does() {
        assert!(["ls", "cd src && git status | head -3"].into_iter().all(only_looks));
        assert!(
            !["lsof", "ls; touch a", "cat a > b", "echo $(make)", "git push"]
                .into_iter()
                .any(only_looks)
        );
    }
}
