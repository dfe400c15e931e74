//! What an agent tells its hook, and what the hook tells the agent.

use std::{env, path::PathBuf};

use gatepost_proto::{Error, HostReport, HostStage};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::failure::with_hint;

/// An event as the agent wrote it.
pub type Members = serde_json::Map<String, Value>;

/// One stage of one call, in the same shape for every agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Event {
    pub stage: HostStage,
    pub conversation: String,
    /// The agent's own name for the tool.
    pub tool: String,
    pub input: Value,
    /// Relative paths are read from here, and a command runs here.
    pub cwd: PathBuf,
    /// Where the person started the agent, as far as that can be told. The model can move `cwd`.
    pub start_directory: PathBuf,
    /// Whether that is known well enough to be the workspace.
    pub knows_workspace: bool,
    /// What the agent asks about, if that is more than the call. A command then leaves its sandbox.
    pub reason: Option<String>,
    /// What the agent says of the server whose tool it is.
    pub server: Value,
    /// The agent's own id for the call.
    pub id: Option<String>,
    /// After the call, what became of it. Nothing of the tool's output is kept.
    pub report: Option<HostReport>,
    pub duration_ms: Option<u32>,
    /// For a question, the file in which the agent notes a no in its own dialog.
    pub transcript: Option<PathBuf>,
}

impl Event {
    pub fn new(stage: HostStage, tool: String, input: Value, cwd: PathBuf) -> Self {
        Self {
            stage,
            conversation: String::new(),
            tool,
            input,
            start_directory: cwd.clone(),
            knows_workspace: cwd.is_absolute(),
            cwd,
            reason: None,
            server: Value::Null,
            id: None,
            report: None,
            duration_ms: None,
            transcript: None,
        }
    }

    /// Reads the members that most agents write. `stages` has the agent's names for its events.
    pub fn in_usual_form(
        members: Members,
        stages: &[(&str, HostStage)],
    ) -> serde_json::Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Usual {
            hook_event_name: String,
            session_id: String,
            cwd: PathBuf,
            #[serde(default)]
            tool_name: String,
            #[serde(default)]
            tool_input: Value,
            #[serde(default)]
            tool_use_id: Value,
        }
        let usual: Usual = serde_json::from_value(members.into())?;
        let stage = stages.iter().find(|(name, _)| *name == usual.hook_event_name);
        Ok(stage.map(|&(_, stage)| Self {
            conversation: usual.session_id,
            id: usual.tool_use_id.as_str().filter(|id| !id.is_empty()).map(str::to_owned),
            ..Self::new(stage, usual.tool_name, usual.tool_input, usual.cwd)
        }))
    }

    /// The time counts only for a call whose end the agent has seen.
    pub fn ended(mut self, report: Option<HostReport>, duration_ms: Option<u32>) -> Self {
        use HostReport::{Failed, Interrupted, Succeeded};
        self.report = report.filter(|_| self.stage == HostStage::After);
        self.duration_ms =
            duration_ms.filter(|_| matches!(self.report, Some(Failed | Interrupted | Succeeded)));
        self
    }

    /// For an agent that tells its hook in this variable where it was started.
    pub fn started_in(mut self, variable: &str) -> Self {
        if let Some(directory) = env::var_os(variable).filter(|it| !it.is_empty()) {
            self.start_directory = directory.into();
            self.knows_workspace = true;
        }
        self
    }

    pub fn workspace(&self) -> Option<PathBuf> {
        let is_usable = self.knows_workspace && self.start_directory.to_str().is_some();
        is_usable.then(|| self.start_directory.clone())
    }
}

/// What a hook says. Where it says nothing, the agent decides as it would without the hook.
pub enum Response {
    /// The gate will judge the call, so the agent need not ask. Its refusals and ask rules still hold.
    LeftToGate,
    /// The answer to the agent's question.
    Yes,
    No(String),
    /// The call must not go on to the agent's own permissions.
    Refusal(String),
}

impl Response {
    pub fn no(error: &Error) -> Self {
        Self::No(for_model(error))
    }

    pub fn refusal(error: &Error) -> Self {
        Self::Refusal(for_model(error))
    }

    /// As the agents take it whose events are `PreToolUse` and `PermissionRequest`.
    pub fn in_usual_form(&self) -> Value {
        let answer =
            |decision: Value| json!({ "hookEventName": "PermissionRequest", "decision": decision });
        let before = |decision: &str, reason: &str| {
            json!({
                "hookEventName": "PreToolUse",
                "permissionDecision": decision,
                "permissionDecisionReason": reason,
            })
        };
        let output = match self {
            Self::LeftToGate => before("allow", "Gatepost judges this call"),
            Self::Yes => answer(json!({ "behavior": "allow" })),
            Self::No(message) => answer(json!({ "behavior": "deny", "message": message })),
            Self::Refusal(message) => before("deny", message),
        };
        json!({ "hookSpecificOutput": output })
    }
}

fn for_model(error: &Error) -> String {
    format!("Gatepost: {}", with_hint(error))
}
