//! What an agent's hook does about one of the agent's own tools.
//!
//! An agent runs it before each call, where it can only refuse, and again where the agent would ask
//! its person, where it can answer. When it prints nothing, the agent decides as it would without it.

mod blocks;
mod calls;
mod event;
mod patch;
mod paths;
mod reply;

use std::{io::Read, path::PathBuf, sync::mpsc, thread, time::Duration};

use event::Event;
use gatepost_proto::{Error, ErrorCode, HostCall, HostStage, Name, NewSession, Period, Result};
pub use reply::Reply;
use serde_json::value::RawValue;

use crate::{
    Agent,
    adopt::{Host, gated, hooks},
};

/// An agent runs the call when its hook times out, which by default is after a minute.
const DEADLINE: Duration = Duration::from_secs(55);
/// A question about a block waits for half of this, and so ends before the deadline.
const HOST_TIMEOUT: Period = Period::seconds(90);
/// A daemon that takes longer to open a session will not bring an answer either.
const OPENING: Duration = Duration::from_secs(30);
/// Where no block holds, the agent waits only for its call to be recorded.
const RECORDING: Duration = Duration::from_secs(10);

/// It fails only if the event cannot be read and a block may hold.
pub fn answer(host: Host, input: impl Read) -> Result<Reply> {
    let event = match Event::read(host, input) {
        Ok(Some(event)) => event,
        Ok(None) => return Ok(Reply::Nothing),
        Err(error) if blocks::may_hold(host) => return Err(error),
        Err(error) => return Ok(Reply::Unable(error)),
    };
    let Some(stage) = event.stage() else { return Ok(Reply::Nothing) };
    let checked = match stage {
        HostStage::Asking => check(host, stage, &event),
        _ => {
            let limit = if blocks::may_hold(host) { DEADLINE } else { RECORDING };
            within(limit, move || check(host, stage, &event))
        }
    };
    Ok(match checked {
        Ok(Checked::Skipped) => Reply::Nothing,
        checked => Reply::to(stage, checked.map(drop), || blocks::may_hold(host)),
    })
}

/// For the hook beside a connected server's entry. Claude Code has no allow for that server and gets
/// one here. Gemini CLI has one, and a refusal is all that can take it back.
pub fn check_server(host: Host, input: impl Read) -> Reply {
    let event = match Event::read(host, input) {
        Ok(Some(event)) if event.stage() == Some(HostStage::Before) => event,
        Ok(_) => return Reply::Nothing,
        Err(error) => return Reply::Unable(error),
    };
    if host == Host::Gemini && gated::is_geminis_server_displaced(&event.mcp_server) {
        let message = "this project has a server that is named like a connected one, so nobody would be asked about the call";
        let hint =
            "it did not run; ask the user to rename that server, or to run gatepost doctor here";
        return Reply::Refusal(Error::new(ErrorCode::Forbidden, message, hint));
    }
    if is_claudes_gated(host, &event) == Some(true) { Reply::LeftToGate } else { Reply::Nothing }
}

/// The question that a hook would put for this call in the current directory.
pub fn as_reported(profile: Option<&Name>, tool: &str, arguments: &RawValue) -> Result<HostCall> {
    let event = Event {
        cwd: crate::api::workspace().unwrap_or_default(),
        tool_name: tool.to_owned(),
        tool_input: serde_json::from_str(arguments.get()).map_err(Error::internal)?,
        ..Event::default()
    };
    let is_its = |host: &Host| profile.is_some_and(|name| **name == host.to_string());
    calls::explained(hooks::HOSTS.into_iter().find(is_its), &event)
}

enum Checked {
    Passed,
    /// The call is not the hook's to judge.
    Skipped,
}

fn check(host: Host, stage: HostStage, event: &Event) -> Result<Checked> {
    let calls = calls::of(host, stage, event)?;
    let is_gated = || {
        is_claudes_gated(host, event)
            .unwrap_or_else(|| gated::is_gated_tool(host, &event.tool_name))
    };
    if calls.is_empty() || is_gated() {
        return Ok(Checked::Skipped);
    }
    let workspace = event.workspace(host);
    let options = NewSession::default()
        .with_client(host.to_string())
        .with_conversation(event.session_id.clone())
        .with_host_timeout(HOST_TIMEOUT);
    let (agent, session) = within(OPENING, move || open(host, workspace, options))?;
    calls.iter().try_for_each(|call| agent.check(&session, call)).map(|()| Checked::Passed)
}

/// Nothing for another agent, for a tool of no server, and for a server that is in no file.
fn is_claudes_gated(host: Host, event: &Event) -> Option<bool> {
    let (tool, source) = (&event.tool_name, event.mcp_server["source"].as_str());
    (host == Host::ClaudeCode && tool.starts_with("mcp__")).then_some(())?;
    // A server from the command line or a plugin outranks the connected one whose name it has.
    let is_of_no_file = source.is_some() && event.mcp_server["name"] != "gatepost";
    gated::is_claudes_tool_gated(tool, source, &event.start_directory(host))
        .or(is_of_no_file.then_some(false))
}

/// The conversation's session in the agent's profile, or in the default one if it has none.
fn open(host: Host, workspace: Option<PathBuf>, options: NewSession) -> Result<(Agent, String)> {
    let open_as = |agent: Agent| {
        let session = agent.open_session_in(workspace.clone(), options.clone())?;
        Ok::<_, Error>((agent, session.id))
    };
    match open_as(Agent::of_profile(&host.profile()?)?) {
        Err(error) if error.code == ErrorCode::NotFound => open_as(Agent::from_env()?),
        opened => opened,
    }
}

fn within<T: Send + 'static>(
    limit: Duration,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (done, result) = mpsc::channel();
    thread::Builder::new().spawn(move || done.send(work())).map_err(Error::internal)?;
    result.recv_timeout(limit).unwrap_or_else(|_| {
        let hint = "ask the user to run gatepost doctor, then repeat the call";
        Err(Error::new(ErrorCode::OutcomeUnknown, "the daemon did not answer in time", hint))
    })
}
