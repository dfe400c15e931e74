//! Its hooks, which refuse and answer. It asks after its own refusals, and before the event that can refuse.

use std::path::{Path, PathBuf};

use gatepost_proto::{HostReport, HostStage, Result, built_in::Shared};
use serde_json::Value;

use super::HOST;
use crate::agents::{hook_commands::Groups, *};
use crate::documents::{Edit, Edits};

/// It reads a timeout of 1000 or more as milliseconds.
const EVENTS: Groups = Groups {
    before: "PreToolUse",
    question: Some("PermissionRequest"),
    after: &[ends::SUCCESS, ends::FAILURE],
    units_per_second: 1000,
};

/// What its rules may call the shared tools.
const ALIASES: [(&str, Shared); 8] = [
    ("Shell", Shared::Shell),
    ("ShellTool", Shared::Shell),
    ("EditFile", Shared::Edit),
    ("EditTool", Shared::Edit),
    ("NotebookEditTool", Shared::Edit),
    ("WriteFile", Shared::Edit),
    ("WriteFileTool", Shared::Edit),
    ("ReadFile", Shared::Read),
];

static TOOLS: Tools = Tools {
    shell: "run_shell_command monitor",
    edit: "edit notebook_edit write_file",
    read: "read_file display_image zoom_image",
    fetch: "web_fetch",
    searches: "glob grep_search list_directory",
    choices: "ask_user_question enter_plan_mode exit_plan_mode propose_goal team_plan_approval",
    left_out: "description format idle_timeout_ms is_background limit max_events offset pages timeout",
    asks_first: true,
    restates_edits: false,
};

pub struct QwenHooks;

impl Hooks for QwenHooks {
    fn tools(&self) -> &'static Tools {
        &TOOLS
    }

    fn windows_form(&self) -> WindowsForm {
        WindowsForm::QuotedForPowerShell
    }

    fn reach(&self) -> Reach {
        Reach::Questions
    }

    fn edits(&self, reach: Reach, settings: &Settings) -> Result<Edits> {
        EVENTS.edits(HOST, &HOST.directory(settings.folders).join("settings.json"), reach)
    }

    fn reach_of(&self, _: &Path, edit: &Edit) -> Option<Reach> {
        hook_commands::reach_in_table(edit, EVENTS.question)
    }

    fn obstacle(&self, settings: &Settings) -> Result<Option<Obstacle>> {
        Obstacle::of_switch(HOST, &["disableAllHooks"], true, settings)
    }

    fn event(&self, members: Members) -> serde_json::Result<Option<Event>> {
        let is_planning = members.get("permission_mode").is_some_and(|mode| mode == "plan");
        let is_background = ends::member(&members, "tool_input")["is_background"] == true;
        let report = match ends::in_usual_form(&members) {
            Some(HostReport::Succeeded) if is_background => Some(HostReport::Ran),
            report => report,
        };
        let duration = ends::milliseconds(ends::member(&members, "duration_ms"));
        let event =
            Event::in_usual_form(members, &EVENTS.stages())?.map(|it| it.ended(report, duration));
        // While it plans, it asks about a command that may not be a read. No standing allow means that.
        let event = event.filter(|event| !is_planning || event.stage != HostStage::Asking);
        Ok(event.map(|event| event.started_in("QWEN_PROJECT_DIR")))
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
        ask_rules::in_permissions(HOST, &ALIASES, call, projects, settings)
    }

    fn arguments(&self, _: &str, given: Given) -> Given {
        let mut given = renamed(given, &[("directory", "cwd")]);
        given.retain(|(name, value)| name != "cwd" || value != "");
        given
    }
}
