//! What the module of an agent says about it.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use serde_json::Value;

use super::{
    denied_files::DeniedFiles,
    facts::{Facts, Timeout},
    file::{File, Table},
    folders::Folders,
    hooks::Hooks,
    listed::{Barrier, Listed},
    run::SandboxNeeds,
    settings::Settings,
    shell_rules::ShellRule,
    stance::Stance,
    tool_lists,
};
use crate::{
    agents::Host,
    documents::{
        At, Document, Edits, at, below,
        members::Reason,
        transport::{describes_server, gatepost_command},
    },
};

/// All that is particular to one agent. Each default follows from the agent's own facts, or says
/// that it has no such thing. None is another agent's way.
pub trait Conventions: Sync {
    fn facts(&self) -> &'static Facts;

    /// Nothing if Gatepost has no hook for its own tools.
    fn hooks(&self) -> Option<&'static dyn Hooks> {
        None
    }

    /// The file and table whose keys are the projects that it has opened.
    fn table_of_projects(&self, _: &Folders) -> Option<(PathBuf, At)> {
        None
    }

    /// The person's files of settings that have no fixed name.
    fn further_settings(&self, _: &Folders) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The agent in whose way this file of its own is written, if that is another.
    fn other_dialect(&self, _: &Path) -> Option<Host> {
        None
    }

    /// Where a file has its servers.
    fn tables(&self, file: &File, _: &Document) -> Vec<Table> {
        vec![file.table(at(&[self.facts().table]))]
    }

    /// The table for a new entry, if that is not the first.
    fn table_for_new_entries(&self, _: &Document) -> Option<At> {
        None
    }

    /// Whether it also reads servers that stand at the top of this file.
    fn may_be_flat(&self, _: &File) -> bool {
        false
    }

    /// The servers that it starts here from places that Gatepost does not rewrite for it.
    fn servers_out_of_reach(&self, _: &Settings) -> Result<Vec<Outside>> {
        Ok(Vec::new())
    }

    fn file_defaults(&self, _: &Document) -> FileDefaults {
        FileDefaults::default()
    }

    /// The milliseconds after which an entry has it give up on a call.
    fn call_timeout(&self, entry: &Value) -> Option<f64> {
        let own = &entry["timeout"];
        match self.facts().timeout {
            Timeout::CallSeconds => seconds(own),
            Timeout::CallMilliseconds | Timeout::AnyMilliseconds => own.as_f64(),
            Timeout::CallMillisecondsFromOneSecond => own.as_f64().filter(|&it| it >= 1e3),
            Timeout::Ignored | Timeout::StartSeconds => None,
        }
    }

    /// The same for the server's start, by a key that may be for calls as well.
    fn start_timeout(&self, entry: &Value) -> Option<f64> {
        match self.facts().timeout {
            Timeout::AnyMilliseconds => entry["timeout"].as_f64(),
            Timeout::StartSeconds => seconds(&entry["timeout"]),
            _ => None,
        }
    }

    /// Its address for the end of a sign-in, if that is not `http://localhost:PORT/callback`.
    fn redirect_uri(&self, _: &Redirect) -> Option<String> {
        None
    }

    /// Whether it keeps this variable from a server even if the entry sets it.
    fn keeps_back(&self, _variable: &str) -> bool {
        false
    }

    /// What an entry relies on that has no effect behind Gatepost.
    fn uncarried(&self, _entry: &Value) -> Option<Reason> {
        None
    }

    /// What in its lists, outside the entry, keeps a server from going through Gatepost.
    fn barrier(&self, _: &Listed, _: &Settings) -> Result<Option<Barrier>> {
        Ok(None)
    }

    /// Whether it names servers anywhere but in the lists of its facts.
    fn has_other_server_lists(&self, _: &Settings) -> bool {
        false
    }

    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        tool_lists::stance(listed, settings)
    }

    /// The files that its settings keep its own tools from reading or changing.
    fn denied_files(&self, _: &Settings) -> Result<Vec<DeniedFiles>> {
        Ok(Vec::new())
    }

    /// The commands that its settings have it refuse or ask about, in every project or in this one.
    fn shell_rules(&self, _: &Settings) -> Result<Vec<ShellRule>> {
        Ok(Vec::new())
    }

    /// None if it has no shell, or no file that is known to refuse a command.
    fn guards(&self, _: &Settings) -> Result<Edits> {
        Ok(Edits::new())
    }

    /// Whether a rule in a file that has the guards outranks one of them.
    fn outranks_guards(&self, _: &Document) -> bool {
        false
    }

    /// What this command, which starts it, needs under `gatepost run`. Nothing if that is not known.
    /// It makes the copies of settings and the directories of history that the answer names.
    fn sandbox_needs(&self, _command: &[String], _: &Settings) -> Result<Option<SandboxNeeds>> {
        Ok(None)
    }

    /// What must be written before any other edit to its files.
    fn first_edits(&self, _: &Settings) -> Edits {
        Edits::new()
    }

    /// Runs after Gatepost's edits to these files have been undone.
    fn after_undo(&self, _files: &[PathBuf], _: &Folders) -> Result<()> {
        Ok(())
    }
}

/// What the top of a file sets for all its servers.
#[derive(Default)]
pub struct FileDefaults {
    /// In milliseconds, as is the next.
    pub call_timeout: Option<f64>,
    pub start_timeout: Option<f64>,
    /// Settings for signing in, under the keys that an entry's table `oauth` has for them.
    pub sign_in: Value,
    /// The keys about signing in that Gatepost has nothing like.
    pub passed_over: Vec<String>,
}

/// What an entry says about where a sign-in ends.
pub struct Redirect<'a> {
    pub port: Option<&'a str>,
    /// Whether it names a client that was registered by hand.
    pub has_client: bool,
    pub server_url: &'a str,
}

/// A server that does not go through Gatepost.
pub struct Outside {
    pub name: String,
    pub file: PathBuf,
}

impl Outside {
    /// The servers in this table that are switched on and do not start Gatepost.
    pub fn in_table(file: &Path, table: &[&str], settings: &Settings) -> Result<Vec<Self>> {
        let document = settings.document(file)?;
        let table = at(table);
        let is_outside = |name: &String| {
            let entry = document.get(&below(&table, name));
            describes_server(&entry)
                && entry["disabled"] != true
                && gatepost_command(&entry).is_none()
        };
        let names = document.keys(&table).into_iter().filter(is_outside);
        Ok(names.map(|name| Self { name, file: file.to_owned() }).collect())
    }
}

/// A number of seconds, in milliseconds.
pub fn seconds(value: &Value) -> Option<f64> {
    value.as_f64().map(|seconds| seconds * 1e3)
}
