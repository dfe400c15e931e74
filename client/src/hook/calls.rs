//! An agent's own tools under the names that all agents share, so that one rule covers them all.

use std::path::Path;

use gatepost_proto::{
    Error, HostCall, HostContext, HostStage, Result,
    built_in::{LEAVES_SANDBOX, Shared, shared_argument},
};
use serde_json::{Value, json, value::to_raw_value};
use sha2::{Digest, Sha256};

use super::{
    event::{Arguments, Event},
    patch, paths,
};
use crate::adopt::{
    Host,
    ask_rules::{self, Asked},
    hooks,
};

/// These change nothing about what a shared tool reaches, and would keep an offered rule from the next call.
const LEFT_OUT: &str = "allow_large background delay_ms description end_line format is_background limit offset pages \
    run_in_background start_line timeout timeout_ms wait_for_previous";
/// These keep their names, and have a directory that may be relative.
const SEARCHES: &str = "Glob Grep glob grep grep_search list list_directory";
/// Claude Code asks through these for a choice, which a plain yes does not make.
const CHOICES: &str = "AskUserQuestion ExitPlanMode";

/// The agent's names for each of [`Shared::ALL`].
fn names(host: Host) -> [&'static str; 4] {
    match host {
        Host::ClaudeCode => {
            ["Bash Monitor PowerShell", "Edit MultiEdit NotebookEdit Write", "Read", "WebFetch"]
        }
        Host::Codex => ["Bash", "apply_patch", "view_image", ""],
        Host::Gemini => ["run_shell_command", "replace write_file", "read_file", "web_fetch"],
        _ => ["bash shell", "apply_patch edit multiedit patch write", "read", "webfetch"],
    }
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

fn shared_tool(host: Host, own: &str) -> Option<Shared> {
    Shared::ALL.into_iter().zip(names(host)).find(|(_, names)| is_among(names, own)).map(|it| it.0)
}

/// A call under the name and with the arguments that the gate gets.
struct Reported<'a> {
    own_name: &'a str,
    shared: Option<Shared>,
    arguments: Arguments,
}

/// What the gate is asked about. That is one call, or two for a command that carries a patch.
pub fn of(host: Host, stage: HostStage, event: &Event) -> Result<Vec<HostCall>> {
    let (own, input) = (&*event.tool_name, &event.tool_input);
    if stage != HostStage::Before && is_among(CHOICES, own) {
        return Ok(Vec::new());
    }
    let mut first = Reported::of(host, shared_tool(host, own), event);
    let is_command = first.shared == Some(Shared::Shell);
    let reason = match host {
        Host::Codex => Some(format!(
            "In {}, it needs more than its sandbox allows. {}",
            event.cwd.display(),
            input["description"].as_str().unwrap_or_default()
        )),
        _ => event.reason.clone(),
    }
    .filter(|_| stage == HostStage::Asking);
    // Codex and OpenCode say only by their question that a command goes beyond what they confine it to.
    if is_command && reason.is_some() {
        first.arguments.insert(LEAVES_SANDBOX.to_owned(), true.into());
    }
    let needs_person = stage == HostStage::Asking && first.is_to_be_asked(host, event);
    let mut calls = vec![first];
    if (host, stage, is_command) == (Host::Codex, HostStage::Before, true)
        && let Some((patch, is_here)) = input["command"].as_str().and_then(patch::in_command)
    {
        let given = shared_arguments("apply_patch", [("command".to_owned(), json!(patch))].into());
        let arguments = if is_here { resolved(host, given, event) } else { given };
        calls.push(Reported { own_name: "apply_patch", shared: Some(Shared::Edit), arguments });
    }
    let staged = |reported: &Reported<'_>| {
        let mut call = reported.call(event, needs_person)?;
        call.arguments.take_if(|_| stage == HostStage::Answered);
        Ok(call.with_stage(stage).with_key(reported.key()).with_reason(reason.clone()))
    };
    calls.iter().map(staged).collect()
}

/// The same for a call that is only described, by its shared name or by any agent's name.
pub fn explained(agent: Option<Host>, event: &Event) -> Result<HostCall> {
    let own = &*event.tool_name;
    let has_it = |host: &Host| shared_tool(*host, own).is_some();
    let host = agent.or(hooks::HOSTS.into_iter().find(has_it)).unwrap_or(Host::ClaudeCode);
    let is_named =
        |tool: &Shared| tool.own_names().contains(&own) || tool.common_names().contains(&own);
    let mut reported = Reported::of(host, Shared::ALL.into_iter().find(is_named), event);
    if let Some(at) = Shared::ALL.iter().position(|it| agent.is_some() && it.name() == own) {
        reported.own_name = names(host)[at].split(' ').next().unwrap_or(own);
    }
    reported.call(event, agent.is_some() && reported.is_to_be_asked(host, event))
}

impl<'a> Reported<'a> {
    fn of(host: Host, shared: Option<Shared>, event: &'a Event) -> Self {
        let own_name = &*event.tool_name;
        let mut arguments: Arguments = match &event.tool_input {
            Value::Object(members) => members.clone().into_iter().collect(),
            Value::Null => Arguments::new(),
            other => [("input".to_owned(), other.clone())].into(),
        };
        if shared.is_some() {
            arguments = shared_arguments(own_name, arguments);
        }
        // The person sees where a command runs, and an offer holds that, once it has left the project.
        if shared == Some(Shared::Shell) && !event.cwd.starts_with(event.start_directory(host)) {
            arguments.entry("cwd".to_owned()).or_insert(event.cwd.to_string_lossy().into());
        }
        if shared.is_some() || is_among(SEARCHES, own_name) {
            arguments = resolved(host, arguments, event);
        }
        Self { own_name, shared, arguments }
    }

    fn call(&self, event: &Event, needs_person: bool) -> Result<HostCall> {
        let tool = self.shared.map_or(self.own_name, |shared| shared.name());
        let runs_here = self.shared == Some(Shared::Shell) && !self.arguments.contains_key("cwd");
        let context = HostContext::default()
            .with_own_name((tool != self.own_name).then(|| self.own_name.to_owned()))
            .with_directory(runs_here.then(|| event.cwd.to_string_lossy().into_owned()))
            .with_needs_person(needs_person);
        let arguments = to_raw_value(&self.arguments).map_err(Error::internal)?;
        Ok(HostCall::new(tool).with_arguments(arguments).with_context(context))
    }

    /// Codex asks about a patch from a command without saying in which directory that ran. By this
    /// key the daemon finds the earlier stage, and sees if the paths differ.
    fn key(&self) -> String {
        let patch = self.arguments.get("patch").and_then(Value::as_str).and_then(patch::within);
        let mut key = Sha256::new().chain_update(self.shared.map_or(self.own_name, |it| it.name()));
        match patch {
            Some(patch) => key.update(patch),
            None => {
                let at_every_stage = self.arguments.iter().filter(|it| it.0 != LEAVES_SANDBOX);
                at_every_stage.for_each(|argument| key.update(json!(argument).to_string()));
            }
        }
        format!("{:x}", key.finalize())
    }

    fn is_to_be_asked(&self, host: Host, event: &Event) -> bool {
        let is_target = |name: &str| self.shared.is_none() || is_among("command path url", name);
        let targets = self.arguments.iter().filter(|(name, _)| is_target(name));
        let texts = targets.flat_map(|(_, value)| members(value.clone()));
        let texts =
            texts.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let mut texts = Vec::from_iter(texts.chain([String::new()]));
        // An agent also applies its rules to where a link leads.
        let real = texts
            .iter()
            .filter(|it| Path::new(it).is_absolute())
            .filter_map(|it| dunce::canonicalize(it).ok());
        texts.extend(Vec::from_iter(real.map(|it| it.to_string_lossy().into_owned())));
        let asked = Asked { own_name: self.own_name, shared: self.shared, texts };
        ask_rules::may_cover(host, &event.start_directory(host), &asked)
    }
}

fn shared_arguments(own: &str, given: Arguments) -> Arguments {
    let mut shared = Arguments::new();
    for (name, value) in given {
        let name = if (own, &*name) == ("apply_patch", "command") {
            "patch"
        } else {
            shared_argument(&name)
        };
        let text = value.as_str().unwrap_or_default();
        match name {
            _ if is_among(LEFT_OUT, name) || value.is_null() => continue,
            "replace_all" | LEAVES_SANDBOX if value == false => continue,
            "patch" => add(&mut shared, "path", json!(patch::paths(text))),
            // Gemini CLI fetches each word of the prompt that looks like a URL.
            "prompt" if own == "web_fetch" => {
                let urls = text
                    .split(|c: char| c.is_whitespace() || c == '\u{feff}')
                    .filter(|word| word.contains("://"));
                urls.for_each(|url| add(&mut shared, "url", json!(url)));
            }
            _ => {}
        }
        let patch = patch::within(text)
            .filter(|whole| name == "patch" && patch::paths(whole) == patch::paths(text));
        add(&mut shared, name, patch.map(Value::from).unwrap_or(value));
    }
    let rank = |name: &String| {
        ["command", "path", "url", "old_string", "new_string"].iter().position(|it| it == name)
    };
    shared.sort_by_cached_key(|name, _| rank(name).unwrap_or(usize::MAX));
    shared
}

fn members(value: Value) -> Vec<Value> {
    if let Value::Array(members) = value { members } else { vec![value] }
}

/// A model may give an argument under two names, and the agent may take either. So both are judged.
fn add(arguments: &mut Arguments, name: &str, value: Value) {
    let all = match arguments.shift_remove(name) {
        Some(earlier) => [members(earlier), members(value)].concat().into(),
        None => value,
    };
    arguments.insert(name.to_owned(), all);
}

/// A path that may mean several files becomes a list of them.
fn resolved(host: Host, mut arguments: Arguments, event: &Event) -> Arguments {
    let makes_file = arguments.get("old_string").is_some_and(|old| old == "");
    let searches = event.tool_name == "replace" && !makes_file;
    let meanings = |path: Value| match path.as_str() {
        Some(text) => {
            paths::meanings(host, text, &event.cwd, searches).into_iter().map(Value::from).collect()
        }
        None => vec![path],
    };
    for (_, value) in arguments.iter_mut().filter(|(name, _)| is_among("cwd dir_path path", name)) {
        let is_list = value.is_array();
        let mut all = Vec::from_iter(members(value.take()).into_iter().flat_map(meanings));
        *value = if is_list || all.len() != 1 { all.into() } else { all.remove(0) };
    }
    arguments
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn calls(host: Host, tool: &str, input: Value) -> Value {
        let event = json!({ "hook_event_name": "", "session_id": "", "cwd": "/p", "tool_name": tool, "tool_input": input });
        let calls = of(host, HostStage::Before, &serde_json::from_value(event).unwrap()).unwrap();
        calls.iter().map(|call| json!([call.tool, call.arguments])).collect()
    }

    #[test]
    fn each_agents_edit_and_command_become_the_same_call() {
        let edits = [
            calls(
                Host::ClaudeCode,
                "Edit",
                json!({ "file_path": "/p/a", "old_string": "o", "new_string": "n", "replace_all": false }),
            ),
            calls(
                Host::Gemini,
                "replace",
                json!({ "file_path": "/p/./a", "old_string": "o", "new_string": "n" }),
            ),
            calls(
                Host::Opencode,
                "edit",
                json!({ "filePath": "a", "oldString": "o", "newString": "n" }),
            ),
        ];
        assert_eq!(
            edits.to_vec(),
            vec![json!([["edit", { "path": "/p/a", "old_string": "o", "new_string": "n" }]]); 3]
        );
        let shell = calls(
            Host::ClaudeCode,
            "Bash",
            json!({ "command": "ls", "timeout": 1, "dangerouslyDisableSandbox": true }),
        );
        assert_eq!(shell, json!([["shell", { "command": "ls", "leaves_sandbox": true }]]));
    }

    #[test]
    fn the_daemon_knows_each_agents_name_for_a_shared_tool() {
        for (tool, own) in
            hooks::HOSTS.into_iter().flat_map(|host| Shared::ALL.into_iter().zip(names(host)))
        {
            assert!(own.split_whitespace().all(|name| tool.own_names().contains(&name)), "{own}");
        }
    }

    #[test]
    fn a_decoy_argument_hides_no_path_or_url() {
        let read = calls(Host::Opencode, "read", json!({ "filePath": "~/.ssh/key", "path": "a" }));
        assert_eq!(read[0][1]["path"], json!(["~/.ssh/key", "/p/a"]));
        let fetch = calls(
            Host::Gemini,
            "web_fetch",
            json!({ "prompt": "See http://a.test\nhttp://b.test", "url": "http://c.test" }),
        );
        assert_eq!(fetch[0][1]["url"], json!(["http://a.test", "http://b.test", "http://c.test"]));
    }

    #[test]
    fn a_patch_in_a_command_is_also_an_edit_and_another_tool_keeps_all_that_it_has() {
        let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch";
        let edit =
            |command: String| calls(Host::Codex, "Bash", json!({ "command": command }))[1].clone();
        assert_eq!(
            edit(format!("apply_patch <<E\n{patch}\nE")),
            json!(["edit", { "path": ["/p/a"], "patch": patch }])
        );
        assert_eq!(edit(format!("cd / && apply_patch <<E\n{patch}\nE"))[1]["path"], json!(["a"]));
        let input = json!({ "path": "a", "description": "d" });
        assert_eq!(
            calls(Host::Opencode, "read_file", input.clone()),
            json!([["read_file", input]])
        );
    }
}
