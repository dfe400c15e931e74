//! Its hooks, which refuse, and answer where that is safe.

use std::path::{Path, PathBuf};

use gatepost_proto::{HostReport, HostStage, Result, built_in::Shared};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{HOST, questions};
use crate::agents::*;
use crate::documents::{Edit, Edits, Purpose, at};

/// With an event's name spelled so, it reports its tools under the names that Claude Code has.
const BEFORE: &str = "PreToolUse";
const QUESTION: &str = "PermissionRequest";

const STAGES: [(&str, HostStage); 4] = [
    (BEFORE, HostStage::Before),
    (QUESTION, HostStage::Asking),
    (ends::SUCCESS, HostStage::After),
    (ends::FAILURE, HostStage::After),
];

static TOOLS: Tools = Tools {
    shell: "Bash bash powershell",
    edit: "Edit Write apply_patch create edit str_replace_editor",
    read: "Read view",
    fetch: "WebFetch web_fetch",
    searches: "Glob Grep",
    choices: "",
    left_out: "description detach forceReadLargeFiles initial_wait max_length mode raw shellId start_index view_range",
    asks_first: false,
    restates_edits: true,
};

/// A question has a form of its own, however its event is spelled.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Question {
    session_id: String,
    cwd: PathBuf,
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

pub struct CopilotHooks;

impl Hooks for CopilotHooks {
    fn tools(&self) -> &'static Tools {
        &TOOLS
    }

    fn reach(&self) -> Reach {
        Reach::Questions
    }

    fn edits(&self, reach: Reach, settings: &Settings) -> Result<Edits> {
        let hook = |event: &str, command: String, seconds: u32| {
            Edit::push(
                at(&["hooks", event]),
                json!({ "type": "command", "command": command, "timeoutSec": seconds }),
            )
        };
        let mut edits = vec![
            Edit::set(at(&["version"]), 1),
            hook(BEFORE, hook_commands::refusing(HOST)?, hook_commands::CALL_SECONDS),
        ];
        if reach == Reach::Questions {
            edits.push(hook(
                QUESTION,
                hook_commands::plain(HOST)?,
                hook_commands::QUESTION_SECONDS,
            ));
        }
        for event in [ends::SUCCESS, ends::FAILURE] {
            edits.push(hook(event, hook_commands::reporting(HOST)?, hook_commands::REPORT_SECONDS));
        }
        let file = HOST.directory(settings.folders).join("hooks").join("gatepost.json");
        Ok(edits.into_iter().map(|edit| edit.to(&file, Purpose::Structure)).collect())
    }

    fn reach_of(&self, _: &Path, edit: &Edit) -> Option<Reach> {
        hook_commands::reach_in_table(edit, Some(QUESTION))
    }

    fn obstacle(&self, settings: &Settings) -> Result<Option<Obstacle>> {
        const SWITCH: &[&str] = &["disableAllHooks"];
        // It also obeys the switch in a project's settings for Claude Code.
        let names = [".claude/settings.json", ".claude/settings.local.json"];
        let foreign = projects_here().into_iter().flat_map(|it| names.map(|name| it.join(name)));
        let own = Obstacle::of_switch(HOST, SWITCH, true, settings)?;
        Ok(own.or(Obstacle::of_switch_in(foreign, SWITCH, true, settings)?))
    }

    fn event(&self, members: Members) -> serde_json::Result<Option<Event>> {
        let report = report(&members);
        let event = match members.get("hookName").is_some_and(|name| name == "permissionRequest") {
            true => {
                let Question { session_id, cwd, tool_name, tool_input } =
                    serde_json::from_value(members.into())?;
                Some(Event {
                    conversation: session_id,
                    ..Event::new(HostStage::Asking, tool_name, tool_input, cwd)
                })
            }
            false => Event::in_usual_form(members, &STAGES)?,
        };
        let Some(mut event) = event.map(|it| it.started_in("COPILOT_PROJECT_DIR")) else {
            return Ok(None);
        };
        // A yes also answers the question that it would put about a path outside the project.
        let outside = questions::path_outside(&event).filter(|_| event.stage == HostStage::Asking);
        event.reason = outside.map(|path| format!("It reaches outside the project: {path}"));
        Ok(Some(event.ended(report, None)))
    }

    fn output(&self, response: &Response) -> Option<Value> {
        match response {
            Response::Yes => Some(json!({ "behavior": "allow" })),
            Response::No(message) => Some(json!({ "behavior": "deny", "message": message })),
            Response::Refusal(_) => Some(response.in_usual_form()),
            // An allow before a call would lift its refusals.
            Response::LeftToGate => None,
        }
    }

    fn is_gated(&self, event: &Event, settings: &Settings) -> bool {
        gated::by_name(HOST, event, settings)
    }

    fn keeps_question(&self, event: &Event, settings: &Settings) -> bool {
        let is_open = match TOOLS.shared(&event.tool) {
            Some(Shared::Shell) => {
                !questions::only_looks(event.input["command"].as_str().unwrap_or_default())
            }
            Some(Shared::Edit) => true,
            _ => false,
        };
        !is_open || questions::has_own_say(event, settings)
    }

    fn is_told_to_ask(
        &self,
        call: &Asked,
        projects: &[PathBuf],
        settings: &Settings,
    ) -> Result<bool> {
        ask_rules::in_permissions(HOST, &[("Shell", Shared::Shell)], call, projects, settings)
    }

    fn arguments(&self, tool: &str, given: Given) -> Given {
        let of_edits = [
            ("diff", "patch"),
            ("file_text", "content"),
            ("input", "patch"),
            ("new_str", "new_string"),
            ("old_str", "old_string"),
        ];
        if TOOLS.shared(tool) == Some(Shared::Edit) { renamed(given, &of_edits) } else { given }
    }
}

/// A command that fails is a success to it, and only the last line of the result has the status.
fn report(members: &Members) -> Option<HostReport> {
    let report = ends::in_usual_form(members)?;
    let tool = ends::member(members, "tool_name").as_str().and_then(|tool| TOOLS.shared(tool));
    if report != HostReport::Succeeded || tool != Some(Shared::Shell) {
        return Some(report);
    }
    let result = ends::member(members, "tool_result")["text_result_for_llm"].as_str();
    let last = result.and_then(|text| text.lines().next_back());
    let status = last.and_then(|line| line.strip_suffix('>')?.rsplit_once(" with exit code "));
    Some(ends::of_status(status.and_then(|(_, status)| status.parse().ok())))
}
