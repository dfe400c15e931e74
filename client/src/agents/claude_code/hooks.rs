//! Its hooks, which refuse and answer.

use std::path::{Path, PathBuf};

use gatepost_proto::{HostReport, Result};
use serde_json::Value;

use super::HOST;
use crate::agents::{hook_commands::Groups, *};
use crate::documents::{Edit, Edits, transport::gatepost_command};

/// Its auto mode has refused a call.
const DENIAL: &str = "PermissionDenied";

pub const EVENTS: Groups = Groups {
    before: "PreToolUse",
    question: Some("PermissionRequest"),
    after: &[ends::SUCCESS, ends::FAILURE, DENIAL],
    units_per_second: 1,
};

static TOOLS: Tools = Tools {
    shell: "Bash Monitor PowerShell",
    edit: "Edit MultiEdit NotebookEdit Write",
    read: "Read",
    fetch: "WebFetch",
    searches: "Glob Grep",
    choices: "AskUserQuestion ExitPlanMode",
    left_out: "allow_large description limit offset pages run_in_background timeout timeout_ms",
    asks_first: false,
    restates_edits: false,
};

pub struct ClaudeHooks;

impl Hooks for ClaudeHooks {
    fn tools(&self) -> &'static Tools {
        &TOOLS
    }

    fn has_bash_on_windows(&self) -> bool {
        true
    }

    fn windows_form(&self) -> WindowsForm {
        WindowsForm::WithArguments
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
        let off = Obstacle::of_switch(HOST, &["disableAllHooks"], true, settings)?;
        Ok(off.or(Obstacle::of_switch(HOST, &["allowManagedHooksOnly"], true, settings)?))
    }

    /// Cursor and Devin run these hooks too, and their events are passed over.
    fn event(&self, members: Members) -> serde_json::Result<Option<Event>> {
        let has = |name: &str| members.get(name).is_some_and(|it| !it.is_null());
        if has("cursor_version") || has("workspace_roots") || !has("cwd") || !has("session_id") {
            return Ok(None);
        }
        let server = members.get("mcp_server").cloned().unwrap_or_default();
        let report = report(&members);
        let duration = ends::milliseconds(ends::member(&members, "duration_ms"));
        let transcript = transcript(&members);
        let event = Event::in_usual_form(members, &EVENTS.stages())?;
        let event = event.map(|it| it.started_in("CLAUDE_PROJECT_DIR").ended(report, duration));
        Ok(event.map(|event| Event { server, transcript, ..event }))
    }

    fn declined_calls(&self, lines: &str) -> Vec<String> {
        let records = lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let rejections = records.filter(|record| record["toolDenialKind"] == "user-rejected");
        let id = |it: Value| it["message"]["content"][0]["tool_use_id"].as_str().map(str::to_owned);
        rejections.filter_map(id).collect()
    }

    fn output(&self, response: &Response) -> Option<Value> {
        Some(response.in_usual_form())
    }

    fn is_gated(&self, event: &Event, settings: &Settings) -> bool {
        is_server_gated(event, settings).unwrap_or_else(|| gated::by_name(HOST, event, settings))
    }

    /// It has no allow for a connected server, and gets one here.
    fn check_server(&self, event: &Event, settings: &Settings) -> Option<Response> {
        is_server_gated(event, settings)?.then_some(Response::LeftToGate)
    }

    fn is_told_to_ask(
        &self,
        call: &Asked,
        projects: &[PathBuf],
        settings: &Settings,
    ) -> Result<bool> {
        ask_rules::in_permissions(HOST, &[], call, projects, settings)
    }
}

fn report(members: &Members) -> Option<HostReport> {
    let response = ends::member(members, "tool_response");
    if ends::member(members, "hook_event_name") == DENIAL {
        Some(HostReport::Refused)
    } else if response["interrupted"] == true {
        Some(HostReport::Interrupted)
    } else if response["backgroundTaskId"].is_string() {
        Some(HostReport::Ran)
    } else {
        ends::in_usual_form(members)
    }
}

/// A subagent has one of its own, beside that of its conversation.
fn transcript(members: &Members) -> Option<PathBuf> {
    let main = Path::new(ends::member(members, "transcript_path").as_str()?);
    Some(match ends::member(members, "agent_id").as_str() {
        Some(id) => main.with_extension("").join("subagents").join(format!("agent-{id}.jsonl")),
        None => main.to_owned(),
    })
}

/// Nothing for a tool of no server, and for a server that is in no file.
fn is_server_gated(event: &Event, settings: &Settings) -> Option<bool> {
    if !event.tool.starts_with("mcp__") {
        return None;
    }
    let source = event.server["source"].as_str();
    // A server from the command line or a plugin outranks the connected one whose name it has.
    let is_of_no_file = source.is_some() && event.server["name"] != "gatepost";
    are_definitions_gated(&event.tool, source, &event.start_directory, settings)
        .or(is_of_no_file.then_some(false))
}

/// `source` is its word for where the tool's server is defined. Without one, every definition of
/// the name must lead through Gatepost.
fn are_definitions_gated(
    tool: &str,
    source: Option<&str>,
    project: &Path,
    settings: &Settings,
) -> Option<bool> {
    let own_file = HOST.main_file(settings.folders);
    let named = |table: Value| {
        let Value::Object(entries) = table else { return Vec::new() };
        let is_its = |name: &str| tool.starts_with(&format!("mcp__{}__", in_tool(name)));
        Vec::from_iter(entries.into_iter().filter(|(name, _)| is_its(name)).map(|(_, entry)| entry))
    };
    let may_be = |scope: &str| source.is_none_or(|source| source == scope);
    let mut own = Vec::new();
    let mut of_projects = Vec::new();
    if may_be("user") {
        own.extend(named(settings.get(&own_file, &["mcpServers"]).ok()?));
    }
    for directory in project.ancestors() {
        if may_be("local") {
            own.extend(named(
                settings.get(&own_file, &["projects", directory.to_str()?, "mcpServers"]).ok()?,
            ));
        }
        if may_be("project") {
            of_projects
                .extend(named(settings.get(&directory.join(".mcp.json"), &["mcpServers"]).ok()?));
        }
    }
    let are_gated = own.iter().all(|entry| gatepost_command(entry).is_some())
        && of_projects.iter().all(gated::starts_this_gatepost);
    (own.len() + of_projects.len() > 0).then_some(are_gated)
}
