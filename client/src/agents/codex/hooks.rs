//! Its hooks, which refuse and answer once the person has trusted them.

use std::{
    env,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use gatepost_proto::{HostReport, HostStage, Result, built_in::Shared};
use regex_lite::Regex;
use serde_json::Value;

use super::HOST;
use crate::agents::{hook_commands::Groups, *};
use crate::documents::{Edit, Edits, files_in, read_text};
use crate::keys::pattern;

const EVENTS: Groups = Groups {
    before: "PreToolUse",
    question: Some("PermissionRequest"),
    after: &[ends::SUCCESS],
    units_per_second: 1,
};

static TOOLS: Tools = Tools {
    shell: "Bash",
    edit: "apply_patch",
    read: "view_image",
    fetch: "",
    searches: "",
    choices: "",
    left_out: "description timeout_ms",
    asks_first: false,
    restates_edits: false,
};

pub struct CodexHooks;

impl Hooks for CodexHooks {
    fn tools(&self) -> &'static Tools {
        &TOOLS
    }

    fn reach(&self) -> Reach {
        Reach::Questions
    }

    fn edits(&self, reach: Reach, settings: &Settings) -> Result<Edits> {
        EVENTS.edits(HOST, &HOST.directory(settings.folders).join("hooks.json"), reach)
    }

    fn reach_of(&self, _: &Path, edit: &Edit) -> Option<Reach> {
        hook_commands::reach_in_table(edit, EVENTS.question)
    }

    fn obstacle(&self, settings: &Settings) -> Result<Option<Obstacle>> {
        if let off @ Some(_) = Obstacle::of_switch(HOST, &["features", "hooks"], false, settings)? {
            return Ok(off);
        }
        let file = HOST.directory(settings.folders).join("hooks.json");
        let groups = settings.get(&file, &["hooks", "PreToolUse"])?;
        let is_ours = |group: &Value| {
            group["hooks"][0]["command"].as_str().is_some_and(|it| it.contains(" hook codex"))
        };
        let place = groups
            .as_array()
            .and_then(|groups| groups.iter().position(is_ours))
            .unwrap_or_default();
        let key = format!("{}:pre_tool_use:{place}:0", file.display());
        let state = settings.get(&HOST.main_file(settings.folders), &["hooks", "state", &key])?;
        Ok((state["trusted_hash"].is_null() || state["enabled"] == false).then(|| Obstacle {
            cause: "it skips a hook until you have trusted it".to_owned(),
            fix: "start codex, and trust the hooks that it shows you".to_owned(),
        }))
    }

    fn event(&self, members: Members) -> serde_json::Result<Option<Event>> {
        let Some(mut event) = Event::in_usual_form(members, &EVENTS.stages())? else {
            return Ok(None);
        };
        // For a command, `cwd` is where the model has it run.
        if event.tool == "Bash" {
            event.knows_workspace = false;
            event.start_directory = env::current_dir().unwrap_or(event.start_directory);
        }
        // It asks only when a call goes beyond its sandbox.
        event.reason = (event.stage == HostStage::Asking).then(|| {
            let description = event.input["description"].as_str().unwrap_or_default();
            format!(
                "In {}, it needs more than its sandbox allows. {description}",
                event.cwd.display()
            )
        });
        // It gives its hook a command's output, and not its status.
        let report = if event.tool == "Bash" { HostReport::Ran } else { HostReport::Succeeded };
        Ok(Some(event.ended(Some(report), None)))
    }

    fn output(&self, response: &Response) -> Option<Value> {
        Some(response.in_usual_form())
    }

    fn is_gated(&self, event: &Event, settings: &Settings) -> bool {
        gated::by_name(HOST, event, settings)
    }

    fn is_told_to_ask(
        &self,
        call: &Asked,
        projects: &[PathBuf],
        settings: &Settings,
    ) -> Result<bool> {
        if call.shared != Some(Shared::Shell) {
            return Ok(false);
        }
        let of_projects = projects.iter().map(|project| project.join(".codex"));
        let directories = of_projects.chain([HOST.directory(settings.folders)]);
        for file in directories.flat_map(|it| files_in(&it.join("rules"), ".rules")) {
            let prompted = prompted_commands(&read_text(&file)?.unwrap_or_default());
            if prompted.iter().any(|it| call.has_parts_of(it)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn arguments(&self, tool: &str, given: Given) -> Given {
        if tool == "apply_patch" { renamed(given, &[("command", "patch")]) } else { given }
    }

    fn inner_call(&self, event: &Event) -> Option<InnerCall> {
        let command = event.input["command"]
            .as_str()
            .filter(|_| event.tool == "Bash" && event.stage == HostStage::Before)?;
        let (patch, is_here) = patch_in_command(command)?;
        Some(InnerCall {
            tool: "apply_patch",
            arguments: vec![("command".to_owned(), patch.into())],
            is_here,
        })
    }
}

/// The patch that Codex takes out of a command, and whether it applies in the command's own directory.
fn patch_in_command(command: &str) -> Option<(&str, bool)> {
    let (before, _) = command.split_once(patch::BEGIN)?;
    let program = ["apply_patch", "applypatch"].into_iter().find(|it| before.contains(it))?;
    Some((patch::within(command)?, before.trim_start().starts_with(program)))
}

/// The words of each rule of Codex's that prompts, as far as they have no alternatives.
fn prompted_commands(rules: &str) -> Vec<String> {
    static PROMPTS: LazyLock<Regex> = LazyLock::new(|| pattern(r#"decision\s*=\s*["']prompt["']"#));
    static WORDS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"pattern\s*=\s*\[((?:\s*["'][^"']*["']\s*,?)*)"#));
    let prompting = rules.split("prefix_rule").filter(|rule| PROMPTS.is_match(rule));
    let words =
        |rule: &str| WORDS.captures(rule).map(|it| it[1].replace(',', " ")).unwrap_or_default();
    prompting.map(words).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_in_a_command_has_a_known_directory_only_if_nothing_comes_before_it() {
        const PATCH: &str = "*** Begin Patch\n*** Delete File: a\n*** End Patch";
        let command = format!("apply_patch <<'E'\n{PATCH}\nE");
        assert_eq!(patch_in_command(&command), Some((PATCH, true)));
        assert_eq!(patch_in_command(&format!("cd .. && {command}")), Some((PATCH, false)));
        assert_eq!(patch_in_command(&format!("cat <<E\n{PATCH}\nE")), None);
    }

    #[test]
    fn only_the_rules_that_prompt_give_their_first_words() {
        let rules = r#"prefix_rule(pattern = ["ls"], decision = "allow")
        prefix_rule(decision="prompt", pattern=["git", "push", ["-f", "--force"]])"#;
        assert_eq!(
            Vec::from_iter(prompted_commands(rules).concat().split_whitespace()),
            [r#""git""#, r#""push""#]
        );
    }
}
