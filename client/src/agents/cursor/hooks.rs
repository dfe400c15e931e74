//! Its hook, which only refuses, since no event says that Cursor is about to ask.

use std::path::{Path, PathBuf};

use gatepost_proto::{HostReport, HostStage, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::HOST;
use crate::agents::*;
use crate::documents::{Edit, Edits, Purpose, at};

const BEFORE: &str = "preToolUse";
const SUCCESS: &str = "postToolUse";
const FAILURE: &str = "postToolUseFailure";

static TOOLS: Tools = Tools {
    shell: "Shell",
    edit: "Write Delete Edit EditNotebook StrReplace",
    read: "Read",
    fetch: "WebFetch",
    searches: "Glob Grep List",
    choices: "",
    left_out: "block_until_ms description is_background limit offset timeout",
    asks_first: false,
    restates_edits: false,
};

#[derive(Deserialize)]
struct Written {
    hook_event_name: String,
    conversation_id: Option<String>,
    session_id: Option<String>,
    /// It is empty or missing unless a command names one.
    cwd: Option<String>,
    #[serde(default)]
    workspace_roots: Vec<String>,
    tool_name: Option<String>,
    #[serde(default)]
    tool_input: Value,
    #[serde(default)]
    tool_use_id: Value,
}

pub struct CursorHooks;

impl Hooks for CursorHooks {
    fn tools(&self) -> &'static Tools {
        &TOOLS
    }

    fn reach(&self) -> Reach {
        Reach::Blocks
    }

    fn edits(&self, _: Reach, settings: &Settings) -> Result<Edits> {
        let file = HOST.directory(settings.folders).join("hooks.json");
        let hook =
            |command: String, seconds: u32| json!({ "command": command, "timeout": seconds });
        let refusing = hook(hook_commands::refusing(HOST)?, hook_commands::CALL_SECONDS);
        let version =
            settings.get(&file, &["version"])?.is_null().then(|| Edit::set(at(&["version"]), 1));
        let reporting = hook(hook_commands::reporting(HOST)?, hook_commands::REPORT_SECONDS);
        let hooks = [(BEFORE, refusing), (SUCCESS, reporting.clone()), (FAILURE, reporting)];
        let hooks = hooks.map(|(event, hook)| Edit::push(at(&["hooks", event]), hook));
        let edits = version.into_iter().chain(hooks);
        Ok(edits.map(|edit| edit.to(&file, Purpose::Structure)).collect())
    }

    fn reach_of(&self, _: &Path, edit: &Edit) -> Option<Reach> {
        hook_commands::reach_in_table(edit, None)
    }

    /// No setting of its files is known to switch hooks off.
    fn obstacle(&self, _: &Settings) -> Result<Option<Obstacle>> {
        Ok(None)
    }

    fn event(&self, members: Members) -> serde_json::Result<Option<Event>> {
        let report = report(&members);
        let duration = ends::milliseconds(ends::member(&members, "duration"));
        let written: Written = serde_json::from_value(members.into())?;
        let stage = match &*written.hook_event_name {
            BEFORE => HostStage::Before,
            SUCCESS | FAILURE => HostStage::After,
            _ => return Ok(None),
        };
        let missing = serde::de::Error::missing_field;
        let tool = written.tool_name.ok_or_else(|| missing("tool_name"))?;
        let conversation = written
            .conversation_id
            .or(written.session_id)
            .ok_or_else(|| missing("conversation_id"))?;
        let root = written.workspace_roots.first().map(|root| path_of(root)).unwrap_or_default();
        let cwd =
            PathBuf::from_iter(root.join(path_of(&written.cwd.unwrap_or_default())).components());
        // The arguments of a server's tool come as JSON in a string.
        let input = written.tool_input.as_str().and_then(|text| serde_json::from_str(text).ok());
        let event = Event::new(stage, tool, input.unwrap_or(written.tool_input), root);
        let id = written.tool_use_id.as_str().filter(|id| !id.is_empty()).map(str::to_owned);
        Ok(Some(Event { conversation, cwd, id, ..event.ended(Some(report), duration) }))
    }

    /// Cursor shows its model the message for the user, whatever its manual says.
    fn output(&self, response: &Response) -> Option<Value> {
        let Response::Refusal(reason) = response else { return None };
        Some(json!({ "permission": "deny", "user_message": reason, "agent_message": reason }))
    }

    /// It does not say which server a tool is of, so every server must lead through Gatepost.
    fn is_gated(&self, event: &Event, settings: &Settings) -> bool {
        if !event.tool.starts_with("MCP:") {
            return false;
        }
        let servers = gated::servers(HOST, event, settings);
        !servers.is_empty() && servers.iter().all(|server| server.is_gated)
    }

    fn arguments(&self, _: &str, given: Given) -> Given {
        let names =
            [("contents", "content"), ("target_notebook", "path"), ("working_directory", "cwd")];
        let mut given = renamed(given, &names);
        given.retain(|(name, value)| name != "cwd" || value != "");
        given
    }
}

fn report(members: &Members) -> HostReport {
    let member = |name| ends::member(members, name);
    if member("hook_event_name") == FAILURE {
        return match member("failure_type").as_str() {
            Some("permission_denied") => HostReport::Refused,
            _ if member("is_interrupt") == true => HostReport::Interrupted,
            _ => HostReport::Failed,
        };
    }
    if member("tool_name") != TOOLS.shell {
        return HostReport::Succeeded;
    }
    // The result comes as JSON in a string.
    let result = member("tool_output").as_str().and_then(|it| serde_json::from_str(it).ok());
    ends::of_status(result.and_then(|result: Value| result["exitCode"].as_i64()))
}

/// On Windows it writes a directory as the path of a URL, such as `/c:/work`.
fn path_of(written: &str) -> PathBuf {
    written
        .strip_prefix('/')
        .filter(|rest| cfg!(windows) && rest.contains(':'))
        .unwrap_or(written)
        .into()
}
