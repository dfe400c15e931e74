//! What the module of an agent says about its hooks.

use std::path::{Path, PathBuf};

use gatepost_proto::{Result, built_in::Shared};
use serde_json::Value;

use super::{
    ask_rules::Asked,
    event::{Event, Members, Response},
    settings::{Settings, projects_here},
    windows_hooks::WindowsForm,
};
use crate::{
    agents::Host,
    documents::{Edit, Edits},
};

/// A call's arguments. A name may stand more than once, and each value is then judged.
pub type Given = Vec<(String, Value)>;

/// How an agent brings its own tools to the gate. The hooks allow nothing by themselves.
pub trait Hooks: Sync {
    fn tools(&self) -> &'static Tools;

    /// The most that its hooks can do.
    fn reach(&self) -> Reach;

    fn edits(&self, reach: Reach, settings: &Settings) -> Result<Edits>;

    /// How far this edit of Gatepost's reaches. Nothing if it is not one of the hooks.
    fn reach_of(&self, file: &Path, edit: &Edit) -> Option<Reach>;

    /// Why the agent would skip the hooks in the project that this command runs in.
    fn obstacle(&self, settings: &Settings) -> Result<Option<Obstacle>>;

    /// Nothing for an event that is not the hook's to judge.
    fn event(&self, members: Members) -> serde_json::Result<Option<Event>>;

    /// Nothing if the agent has no way to take it.
    fn output(&self, response: &Response) -> Option<Value>;

    /// Whether the tool is a server's that goes through Gatepost, and so is judged there.
    fn is_gated(&self, event: &Event, settings: &Settings) -> bool;

    /// What the hook beside a connected server's entry says about a call to a tool of that name.
    fn check_server(&self, _: &Event, _: &Settings) -> Option<Response> {
        None
    }

    /// Whether a question must be left to the agent, since it may not have asked, or a yes could lift a refusal.
    fn keeps_question(&self, _: &Event, _: &Settings) -> bool {
        false
    }

    /// Whether the person's rules in these projects may have the agent ask about this call.
    fn is_told_to_ask(&self, _: &Asked, _projects: &[PathBuf], _: &Settings) -> Result<bool> {
        Ok(false)
    }

    /// The arguments of a shared tool, where the agent's names or forms for them are its own.
    fn arguments(&self, _tool: &str, given: Given) -> Given {
        given
    }

    /// The files that it may take a path for. `direct` is where the path plainly leads.
    fn meanings(&self, _: &Event, _written: &str, direct: PathBuf) -> Vec<String> {
        vec![direct.to_string_lossy().into_owned()]
    }

    /// Whether the tool that it reports as `Bash` runs a POSIX shell on Windows too.
    fn has_bash_on_windows(&self) -> bool {
        false
    }

    /// The ids of the calls that got a no in its own dialog, by these lines of an event's transcript.
    fn declined_calls(&self, _lines: &str) -> Vec<String> {
        Vec::new()
    }

    /// How it takes a program on Windows whose path has a space or another sign.
    fn windows_form(&self) -> WindowsForm {
        WindowsForm::Quoted
    }

    /// A second call that the agent takes out of this one.
    fn inner_call(&self, _: &Event) -> Option<InnerCall> {
        None
    }
}

/// How much of an agent's own tools its hooks bring to the gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// They only refuse and report how calls end, which loosens nothing and so needs no yes.
    Blocks,
    /// They also answer the agent's questions.
    Questions,
}

/// An agent's names for its own tools. Each text is a list of words.
pub struct Tools {
    pub shell: &'static str,
    pub edit: &'static str,
    pub read: &'static str,
    pub fetch: &'static str,
    /// These keep their names, and have a directory that may be relative.
    pub searches: &'static str,
    /// It asks through these for a choice, which a plain yes does not make.
    pub choices: &'static str,
    /// The arguments that change nothing about what a shared tool reaches, and would keep an
    /// offered rule from the next call.
    pub left_out: &'static str,
    /// Whether its question comes before the event at which a hook can refuse.
    pub asks_first: bool,
    /// Whether its question about an edit has other arguments than the call, apart from the path.
    pub restates_edits: bool,
}

impl Tools {
    pub fn names(&self, tool: Shared) -> impl Iterator<Item = &'static str> + use<> {
        let names = match tool {
            Shared::Shell => self.shell,
            Shared::Edit => self.edit,
            Shared::Read => self.read,
            Shared::Fetch => self.fetch,
        };
        names.split_whitespace()
    }

    pub fn shared(&self, own: &str) -> Option<Shared> {
        Shared::ALL.into_iter().find(|tool| self.names(*tool).any(|name| name == own))
    }
}

/// An edit that a command carries.
pub struct InnerCall {
    pub tool: &'static str,
    pub arguments: Given,
    /// Whether its paths start from the command's directory.
    pub is_here: bool,
}

/// Why an agent skips its hooks, and the fix, which only the person may make.
pub struct Obstacle {
    pub cause: String,
    pub fix: String,
}

impl Obstacle {
    /// A file that applies here, and whose `value` at these keys switches the hooks off.
    pub fn of_switch(
        host: Host,
        keys: &[&str],
        value: bool,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        let layers = settings.layers_in(host, &projects_here());
        Self::of_switch_in(layers.into_iter().map(|(file, _)| file), keys, value, settings)
    }

    /// The same among these files.
    pub fn of_switch_in(
        files: impl Iterator<Item = PathBuf>,
        keys: &[&str],
        value: bool,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        for file in files {
            if settings.get(&file, keys)? == value {
                let file = settings.folders.shown(&file);
                return Ok(Some(Self {
                    cause: format!("{file} switches its hooks off"),
                    fix: format!("take {} out of {file}", keys.join(".")),
                }));
            }
        }
        Ok(None)
    }
}

/// `names` has the agent's name for an argument, and then the shared one.
pub fn renamed(mut given: Given, names: &[(&str, &str)]) -> Given {
    for (name, _) in &mut given {
        if let Some((_, shared)) = names.iter().find(|(own, _)| own == name) {
            *name = (*shared).to_owned();
        }
    }
    given
}
