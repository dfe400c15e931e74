//! What an agent writes to its hook. OpenCode's plugin writes the same as Claude Code.

use std::{
    env,
    io::{BufReader, Read},
    path::PathBuf,
};

use gatepost_proto::{Error, HostStage, MAX_MESSAGE_BYTES, Result};
use indexmap::IndexMap;
use regex_lite::Captures;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use crate::{adopt::Host, keys::pattern};

pub type Arguments = IndexMap<String, Value>;

#[derive(Default, Deserialize)]
pub struct Event {
    pub hook_event_name: String,
    pub session_id: String,
    /// Relative paths are read from here, and a command runs here.
    pub cwd: PathBuf,
    #[serde(default)]
    pub tool_name: String,
    #[serde(default)]
    pub tool_input: Value,
    /// What OpenCode asks about, if that is more than the call itself.
    pub reason: Option<String>,
    /// What Claude Code or Gemini CLI says of the server whose tool it is.
    #[serde(default, alias = "mcp_context")]
    pub mcp_server: Value,
}

impl Event {
    /// Nothing if the event is another agent's, since Cursor and Devin run Claude Code's hooks too.
    pub fn read(host: Host, input: impl Read) -> Result<Option<Self>> {
        let unreadable = |cause: serde_json::Error| {
            Error::invalid(
                format!("cannot read the agent's event: {cause}"),
                "give it on stdin as JSON of at most 64 MiB; if an agent sent this, upgrade Gatepost",
            )
        };
        // It does not wait for the end of the input, since a hook that times out lets the call run.
        let input = BufReader::new(input.take(MAX_MESSAGE_BYTES as u64));
        let text = Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(input));
        let text = with_whole_characters(text.map_err(unreadable)?.get());
        let members: serde_json::Map<String, Value> =
            serde_json::from_str(&text).map_err(unreadable)?;
        let has = |name: &str| members.get(name).is_some_and(|it| !it.is_null());
        let is_anothers =
            has("cursor_version") || has("workspace_roots") || !has("cwd") || !has("session_id");
        if host == Host::ClaudeCode && is_anothers {
            return Ok(None);
        }
        serde_json::from_value(members.into()).map(Some).map_err(unreadable)
    }

    pub fn stage(&self) -> Option<HostStage> {
        match &*self.hook_event_name {
            "PreToolUse" | "BeforeTool" => Some(HostStage::Before),
            "PermissionRequest" => Some(HostStage::Asking),
            "PostToolUse" | "PostToolUseFailure" => Some(HostStage::Answered),
            _ => None,
        }
    }

    /// Where the person started the agent. The model can move `cwd`, and must not choose its workspace.
    pub fn workspace(&self, host: Host) -> Option<PathBuf> {
        let is_unsure = host == Host::Codex && self.tool_name == "Bash";
        Some(self.start_directory(host)).filter(|path| !is_unsure && path.to_str().is_some())
    }

    /// The same as far as it can be told, for finding the agent's files.
    pub fn start_directory(&self, host: Host) -> PathBuf {
        match host {
            Host::ClaudeCode => env::var_os("CLAUDE_PROJECT_DIR").map(PathBuf::from),
            Host::Codex if self.tool_name == "Bash" => env::current_dir().ok(),
            _ => None,
        }
        .unwrap_or_else(|| self.cwd.clone())
    }
}

/// A model may cut an emoji in half. The agents write such a half as U+FFFD, so it is read as that.
fn with_whole_characters(json: &str) -> String {
    if !json.contains(r"\ud") && !json.contains(r"\uD") {
        return json.to_owned();
    }
    let escapes = pattern(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)");
    let mend = |escape: &Captures| escape.get(1).map_or(&escape[0], |_| r"\ufffd").to_owned();
    escapes.replace_all(json, mend).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn half_an_emoji_is_read_and_a_whole_one_or_an_escaped_backslash_stays() {
        let json = r#"{"hook_event_name":"","session_id":"","cwd":"/","tool_input":"\ud83d \ude00\ud83d\ude00\\ud83d"}"#;
        let event = Event::read(Host::Codex, json.as_bytes()).unwrap().unwrap();
        assert_eq!(event.tool_input, "\u{fffd} \u{fffd}\u{1f600}\\ud83d");
    }
}
