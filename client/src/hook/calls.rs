//! An agent's own tools under the names that all agents share, so that one rule covers them all.

use std::path::{Path, PathBuf};

use gatepost_proto::{
    Error, HostCall, HostContext, HostStage, Name, Result,
    built_in::{LEAVES_SANDBOX, Shared, shared_argument},
};
use indexmap::IndexMap;
use serde_json::{
    Value, json,
    value::{RawValue, to_raw_value},
};
use sha2::{Digest, Sha256};

use crate::{
    agents::{Asked, Event, Folders, Given, Hooks, Host, Settings, patch, projects_at},
    api::workspace,
};

/// The daemon does not read the commands of a shell with this name as those of a POSIX shell.
const POWERSHELL: &str = "PowerShell";

type Arguments = IndexMap<String, Value>;

/// A call under the name and with the arguments that the gate gets.
struct Reported<'a> {
    own_name: &'a str,
    shared: Option<Shared>,
    arguments: Arguments,
    /// Whether its agent calls it Bash although it is PowerShell.
    is_misnamed: bool,
}

/// What the gate is asked about. That is one call, or two for a command that carries a patch.
pub fn of(hooks: &dyn Hooks, event: &Event, settings: &Settings) -> Result<Vec<HostCall>> {
    let tools = hooks.tools();
    let stage = event.stage;
    if stage == HostStage::Asking && is_among(tools.choices, &event.tool) {
        return Ok(Vec::new());
    }
    let mut first = Reported::of(Some(hooks), tools.shared(&event.tool), event);
    if first.shared == Some(Shared::Shell) && event.reason.is_some() {
        first.arguments.insert(LEAVES_SANDBOX.to_owned(), true.into());
    }
    let needs_person = stage == HostStage::Asking && first.is_to_be_asked(hooks, event, settings);
    let inner = hooks.inner_call(event).map(|inner| {
        let given = shared_arguments(Some(hooks), inner.tool, inner.arguments);
        let arguments = if inner.is_here { resolved(Some(hooks), given, event) } else { given };
        Reported { own_name: inner.tool, shared: Some(Shared::Edit), arguments, is_misnamed: false }
    });
    let staged = |reported: Reported<'_>| {
        let is_restated = tools.restates_edits && reported.shared == Some(Shared::Edit);
        let context = reported.context(event).with_needs_person(needs_person);
        let context = context.with_asks_first(tools.asks_first).with_is_restated(is_restated);
        let mut call = reported.call(context)?;
        call.arguments.take_if(|_| stage == HostStage::After);
        Ok(call
            .with_stage(stage)
            .with_key(reported.key(is_restated))
            .with_id(event.id.clone())
            .with_report(event.report)
            .with_duration_ms(event.duration_ms)
            .with_reason(event.reason.clone()))
    };
    [first].into_iter().chain(inner).map(staged).collect()
}

/// The question that a hook would put for this call in the current directory. The tool may have its
/// shared name or any agent's.
pub fn explained(profile: Option<&Name>, tool: &str, arguments: &RawValue) -> Result<HostCall> {
    let input = serde_json::from_str(arguments.get()).map_err(Error::internal)?;
    let event =
        Event::new(HostStage::Asking, tool.to_owned(), input, workspace().unwrap_or_default());
    let is_profiles = |host: &Host| profile.is_some_and(|name| **name == *host.name());
    let of_profile = Host::with_hooks().find(is_profiles).and_then(|host| host.hooks());
    let has_tool = |hooks: &&dyn Hooks| {
        hooks.tools().shared(tool).is_some() || is_among(hooks.tools().searches, tool)
    };
    let hooks =
        of_profile.or_else(|| Host::all().iter().filter_map(|host| host.hooks()).find(has_tool));
    let is_named = |shared: &Shared| {
        shared.own_names().contains(&tool) || shared.common_names().contains(&tool)
    };
    let shared = Shared::ALL.into_iter().find(is_named).or_else(|| hooks?.tools().shared(tool));
    let mut reported = Reported::of(hooks, shared, &event);
    let mut needs_person = false;
    if let Some(hooks) = of_profile {
        let own_name = Shared::named(tool).and_then(|shared| hooks.tools().names(shared).next());
        reported.own_name = own_name.unwrap_or(tool);
        reported.is_misnamed = misnames_shell(hooks, reported.own_name, cfg!(windows));
        needs_person =
            reported.is_to_be_asked(hooks, &event, &Settings::new(&Folders::from_env()?));
    }
    reported.call(reported.context(&event).with_needs_person(needs_person))
}

impl<'a> Reported<'a> {
    /// `hooks` are missing for a call that is only described, and is no particular agent's.
    fn of(hooks: Option<&dyn Hooks>, shared: Option<Shared>, event: &'a Event) -> Self {
        let own_name = &*event.tool;
        let given: Given = match &event.input {
            Value::Object(members) => members.clone().into_iter().collect(),
            Value::Null => Given::new(),
            other => vec![("input".to_owned(), other.clone())],
        };
        let mut arguments = match shared {
            Some(_) => shared_arguments(hooks, own_name, given),
            None => Arguments::from_iter(given),
        };
        // The person sees where a command runs, and an offer holds that, once it has left the project.
        if shared == Some(Shared::Shell) && !event.cwd.starts_with(&event.start_directory) {
            arguments.entry("cwd".to_owned()).or_insert(event.cwd.to_string_lossy().into());
        }
        if shared.is_some() || hooks.is_some_and(|it| is_among(it.tools().searches, own_name)) {
            arguments = resolved(hooks, arguments, event);
        }
        let is_misnamed = hooks.is_some_and(|hooks| misnames_shell(hooks, own_name, cfg!(windows)));
        Self { own_name, shared, arguments, is_misnamed }
    }

    fn name(&self) -> &str {
        self.shared.map_or(self.own_name, |shared| shared.name())
    }

    fn context(&self, event: &Event) -> HostContext {
        let own_name = if self.is_misnamed { POWERSHELL } else { self.own_name };
        // A search without a path starts there, as a command does.
        let runs_here = !self.arguments.contains_key("cwd");
        HostContext::default()
            .with_own_name((self.name() != own_name).then(|| own_name.to_owned()))
            .with_directory(runs_here.then(|| event.cwd.to_string_lossy().into_owned()))
    }

    fn call(&self, context: HostContext) -> Result<HostCall> {
        let arguments = to_raw_value(&self.arguments).map_err(Error::internal)?;
        Ok(HostCall::new(self.name()).with_arguments(arguments).with_context(context))
    }

    /// By this key the daemon finds the call's other stage. It leaves out what the stages may state
    /// differently, such as the directory that a patch from a command applies in.
    fn key(&self, is_restated: bool) -> String {
        let patch = self.arguments.get("patch").and_then(Value::as_str).and_then(patch::within);
        let mut key = Sha256::new().chain_update(self.name());
        match patch {
            _ if is_restated => {
                let paths = self.arguments.get("path").cloned().map(members).unwrap_or_default();
                key.update(json!(paths.first()).to_string());
            }
            Some(patch) => key.update(patch),
            None => {
                let at_every_stage = self.arguments.iter().filter(|it| it.0 != LEAVES_SANDBOX);
                at_every_stage.for_each(|argument| key.update(json!(argument).to_string()));
            }
        }
        format!("{:x}", key.finalize())
    }

    fn is_to_be_asked(&self, hooks: &dyn Hooks, event: &Event, settings: &Settings) -> bool {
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
        // Rules that cannot be read may cover anything.
        hooks.is_told_to_ask(&asked, &projects_at(&event.start_directory), settings).unwrap_or(true)
    }
}

/// Some agents report their shell as `Bash` on Windows too, where the daemon would believe that name.
fn misnames_shell(hooks: &dyn Hooks, own_name: &str, is_windows: bool) -> bool {
    is_windows && own_name == "Bash" && !hooks.has_bash_on_windows()
}

fn is_among(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}

fn shared_arguments(hooks: Option<&dyn Hooks>, own_name: &str, given: Given) -> Arguments {
    let (given, left_out) = match hooks {
        Some(hooks) => (hooks.arguments(own_name, given), hooks.tools().left_out),
        None => (given, ""),
    };
    let mut shared = Arguments::new();
    for (name, value) in given {
        let name = shared_argument(&name);
        let text = value.as_str().unwrap_or_default();
        match name {
            _ if is_among(left_out, name) || value.is_null() => continue,
            "replace_all" | LEAVES_SANDBOX if value == false => continue,
            "patch" => add(&mut shared, "path", json!(patch::paths(text))),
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
fn resolved(hooks: Option<&dyn Hooks>, mut arguments: Arguments, event: &Event) -> Arguments {
    let meanings = |path: Value| {
        // What an agent may read as more than a plain path stays as it is, and so cannot be judged.
        let is_plain =
            |text: &&str| !text.starts_with(['~', '@', ' ', '"', '\'']) && !text.contains("://");
        let Some(text) = path.as_str().filter(is_plain) else { return vec![path] };
        let direct = PathBuf::from_iter(event.cwd.join(text).components());
        match hooks {
            Some(hooks) => {
                hooks.meanings(event, text, direct).into_iter().map(Value::from).collect()
            }
            None => vec![direct.to_string_lossy().into()],
        }
    };
    for (_, value) in
        arguments.iter_mut().filter(|(name, _)| is_among("cwd dir_path path paths", name))
    {
        let is_list = value.is_array();
        let mut all = Vec::from_iter(members(value.take()).into_iter().flat_map(meanings));
        *value = if is_list || all.len() != 1 { all.into() } else { all.remove(0) };
    }
    arguments
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn calls(agent: &str, tool: &str, input: Value) -> Value {
        let event = Event::new(HostStage::Before, tool.to_owned(), input, "/p".into());
        let folders = Folders::from_env().unwrap();
        let calls =
            of(Host::named(agent).hooks().unwrap(), &event, &Settings::new(&folders)).unwrap();
        calls.iter().map(|call| json!([call.tool, call.arguments])).collect()
    }

    #[test]
    fn each_agents_edit_and_command_become_the_same_call() {
        let edits = [
            calls(
                "claude-code",
                "Edit",
                json!({ "file_path": "/p/a", "old_string": "o", "new_string": "n", "replace_all": false }),
            ),
            calls(
                "gemini",
                "replace",
                json!({ "file_path": "/p/./a", "old_string": "o", "new_string": "n" }),
            ),
            calls(
                "qwen",
                "edit",
                json!({ "file_path": "/p/a", "old_string": "o", "new_string": "n" }),
            ),
            calls("copilot", "Edit", json!({ "path": "/p/a", "old_str": "o", "new_str": "n" })),
            calls(
                "cursor",
                "StrReplace",
                json!({ "path": "a", "old_string": "o", "new_string": "n" }),
            ),
            calls(
                "opencode",
                "edit",
                json!({ "filePath": "a", "oldString": "o", "newString": "n" }),
            ),
        ];
        assert_eq!(
            edits.to_vec(),
            vec![json!([["edit", { "path": "/p/a", "old_string": "o", "new_string": "n" }]]); 6]
        );
        let shell = calls(
            "claude-code",
            "Bash",
            json!({ "command": "ls", "timeout": 1, "dangerouslyDisableSandbox": true }),
        );
        assert_eq!(shell, json!([["shell", { "command": "ls", "leaves_sandbox": true }]]));
    }

    #[test]
    fn on_windows_only_one_agents_shell_keeps_the_name_bash() {
        let keeps_name = |host: &Host| {
            let hooks = host.hooks().unwrap();
            let mut names = hooks.tools().names(Shared::Shell);
            names.any(|name| name == "Bash" && !misnames_shell(hooks, name, true))
        };
        assert_eq!(
            Vec::from_iter(Host::with_hooks().filter(keeps_name)),
            [Host::named("claude-code")]
        );
        assert!(!misnames_shell(Host::named("codex").hooks().unwrap(), "Bash", false));
    }

    #[test]
    fn a_search_is_reported_with_the_directory_that_it_starts_in() {
        let input = json!({ "pattern": "key" });
        let event = Event::new(HostStage::Before, "Grep".to_owned(), input, "/p/src".into());
        let folders = Folders::from_env().unwrap();
        let hooks = Host::named("claude-code").hooks().unwrap();
        let calls = of(hooks, &event, &Settings::new(&folders)).unwrap();
        assert_eq!(json!(calls[0].context)["directory"], "/p/src");
    }

    #[test]
    fn a_decoy_argument_hides_no_path_or_url() {
        let read = calls("opencode", "read", json!({ "filePath": "~/.ssh/key", "path": "a" }));
        assert_eq!(read[0][1]["path"], json!(["~/.ssh/key", "/p/a"]));
        let fetch = calls(
            "gemini",
            "web_fetch",
            json!({ "prompt": "See http://a.test\nhttp://b.test", "url": "http://c.test" }),
        );
        assert_eq!(fetch[0][1]["url"], json!(["http://a.test", "http://b.test", "http://c.test"]));
    }

    #[test]
    fn a_patch_in_a_command_is_also_an_edit_and_another_tool_keeps_all_that_it_has() {
        let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch";
        let edit =
            |command: String| calls("codex", "Bash", json!({ "command": command }))[1].clone();
        assert_eq!(
            edit(format!("apply_patch <<E\n{patch}\nE")),
            json!(["edit", { "path": ["/p/a"], "patch": patch }])
        );
        assert_eq!(edit(format!("cd / && apply_patch <<E\n{patch}\nE"))[1]["path"], json!(["a"]));
        let input = json!({ "path": "a", "description": "d" });
        assert_eq!(calls("opencode", "read_file", input.clone()), json!([["read_file", input]]));
    }
}
