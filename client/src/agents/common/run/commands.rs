//! The commands in an agent's settings: Gatepost's entries and hooks, and the person's own.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use serde_json::Value;

use super::{copies::keep_only, needs::Needs};
use crate::agents::common::{file::File, settings::projects_here};
use crate::documents::{
    Document, below, items, texts,
    transport::{self, describes_server, gatepost_command},
};
use crate::keys;

const SCRIPT_ENDINGS: [&str; 9] = ["bash", "cjs", "js", "mjs", "pl", "py", "rb", "sh", "ts"];
/// The members of an entry that may hold a key for its server.
const GIVEN_TO_SERVERS: &str =
    "args command env environment headers httpUrl http_headers oauth url";

impl Needs<'_> {
    /// Makes the servers in this table of the person's work. One that does not go through Gatepost
    /// is named, and is taken out if its entry may hold a key.
    pub fn take_servers(&mut self, document: &mut Document, table: &[String]) {
        let stays = |entry: &Value| gatepost_command(entry).is_some() || !may_hold_key(entry);
        let left_out =
            keep_only(document, table, |_, entry| !describes_server(entry) || stays(entry));
        let mut inside = Vec::new();
        for name in document.keys(table) {
            let entry = document.get(&below(table, &name));
            if !describes_server(&entry) || entry["enabled"] == false {
                continue;
            }
            self.show_words(&transport::command(&entry).unwrap_or_default());
            inside.extend(gatepost_command(&entry).is_none().then_some(name));
        }
        for (names, fate) in [
            (left_out, "are left out, since they may hold keys"),
            (inside, "get only the sandbox's files and hosts"),
        ] {
            if !names.is_empty() {
                self.notes.push(format!(
                    "these servers do not go through Gatepost, and {fate}: {}; gatepost setup moves them",
                    names.join(", ")
                ));
            }
        }
    }

    /// Makes Gatepost's entries in the project's own files work, and names the other servers there
    /// and in plugins. Anyone may have written those, so they bring no other program.
    pub fn take_servers_of_others(&mut self) {
        let of_plugins = self.host().servers_out_of_reach(self.settings).unwrap_or_default();
        if !of_plugins.is_empty() {
            let names =
                Vec::from_iter(of_plugins.iter().map(|it| it.name.escape_debug().to_string()));
            self.notes.push(format!(
                "its plugins have servers that get only the sandbox's files and hosts: {}",
                names.join(", ")
            ));
        }
        let files = File::all_in(self.host(), &projects_here(), self.settings);
        for file in files.iter().filter(|file| file.project.is_some()) {
            let Ok(document) = self.settings.document(&file.path) else { continue };
            let mut others = Vec::new();
            for table in file.tables(&document, self.settings.folders) {
                for name in table.names(&document) {
                    let entry = document.get(&below(&table.at, &name));
                    match gatepost_command(&entry) {
                        Some(words) => {
                            self.programs.extend(words.iter().find_map(|it| as_gatepost(it)))
                        }
                        None => others.extend(describes_server(&entry).then_some(name)),
                    }
                }
            }
            if !others.is_empty() {
                self.notes.push(format!(
                    "{} has servers that do not go through Gatepost, and get only the sandbox's \
                     files and hosts: {}",
                    self.settings.folders.shown(&file.path),
                    gatepost_proto::text::excerpt(
                        &others.join(", ").escape_debug().to_string(),
                        200
                    ),
                ));
            }
        }
    }

    /// Makes the hooks in a table work, which has groups of them for each event. Says whether any
    /// is not Gatepost's.
    pub fn take_hooks(&mut self, table: &Value) -> Result<bool> {
        let groups =
            table.as_object().into_iter().flat_map(|events| events.values()).flat_map(items);
        let mut has_others = false;
        for hook in groups.flat_map(|group| items(&group["hooks"])) {
            let words =
                shlex::split(hook["command"].as_str().unwrap_or_default()).unwrap_or_default();
            let Some(at) = words.windows(2).position(|it| is_gatepost(&it[0]) && it[1] == "hook")
            else {
                has_others = true;
                self.take_command(&hook["command"]);
                continue;
            };
            self.take_gatepost(&words[at])?;
            self.has_hooks |= words.get(at + 2).is_some_and(|name| name == self.host().name());
        }
        Ok(has_others)
    }

    /// Shows the copy of `gatepost` that a hook names.
    pub fn take_gatepost(&mut self, word: &str) -> Result<()> {
        let program = as_gatepost(word).ok_or_else(|| {
            let cause = format!("its hooks run {word}, which is gone");
            super::needs::refusal(self.host(), cause, "run gatepost doctor")
        })?;
        self.programs.push(program);
        Ok(())
    }

    /// Makes a command of the person's work, which is a line or a list of words, and names the files
    /// that it would miss.
    pub fn take_command(&mut self, command: &Value) {
        let words = match command.as_str() {
            Some(line) => shlex::split(line).unwrap_or_default(),
            None => texts(command),
        };
        for path in self.show_words(&words) {
            let path = self.settings.folders.shown(&path);
            let host = self.host();
            let note =
                format!("a command in the settings of {host} names {path}; --read {path} shows it");
            if !self.notes.contains(&note) {
                self.notes.push(note);
            }
        }
    }

    /// Shows the programs and scripts among some words, and gives the other files that they name.
    fn show_words(&mut self, words: &[String]) -> Vec<PathBuf> {
        let mut others = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let word = word.replacen("${HOME}", "~", 1).replacen("$HOME", "~", 1);
            let path = self.settings.folders.expand(word.trim_end_matches(';'));
            // A relative path would lead into the project.
            let is_findable = path.is_absolute() || index == 0 && !word.contains('/');
            let is_script =
                path.extension().is_some_and(|it| SCRIPT_ENDINGS.iter().any(|own| it == *own));
            if let Some(program) = is_findable.then(|| which::which(&path).ok()).flatten() {
                self.programs.push(program);
            } else if path.is_absolute() && path.is_file() {
                match is_script {
                    true => self.agent.read.push(path),
                    false => others.push(path),
                }
            }
        }
        others.retain(|path| !self.agent.read.iter().any(|shown| path.starts_with(shown)));
        others
    }
}

fn is_gatepost(word: &str) -> bool {
    Path::new(word).file_name().is_some_and(|name| name == "gatepost")
}

fn as_gatepost(word: &str) -> Option<PathBuf> {
    which::which(word).ok().filter(|_| is_gatepost(word))
}

fn may_hold_key(entry: &Value) -> bool {
    let has_key = |value: &Value| match value {
        Value::Object(members) => members.iter().any(|(name, value)| {
            value.as_str().is_some_and(|value| keys::may_hold_key(name, value))
        }),
        _ => {
            let words = [vec![String::new()], texts(value)].concat();
            let flag =
                |word: &String| if word.starts_with('-') { word.clone() } else { String::new() };
            words.windows(2).any(|pair| keys::may_hold_key(&flag(&pair[0]), &pair[1]))
        }
    };
    GIVEN_TO_SERVERS.split(' ').any(|key| has_key(&entry[key])) || entry["bearer_token"].is_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_is_found_wherever_an_entry_may_have_it() {
        for entry in [
            json!({ "command": "a", "env": { "API_TOKEN": "abc" } }),
            json!({ "command": ["a", "--token", "abc"] }),
            json!({ "command": "a", "args": ["postgres://me:pw@db/shop"] }),
            json!({ "url": "https://example.test/?key=abc" }),
            json!({ "url": "https://example.test", "headers": { "Authorization": "Bearer abc" } }),
        ] {
            assert!(may_hold_key(&entry), "{entry}");
        }
        assert!(!may_hold_key(&json!({ "command": "a", "args": ["--fast"], "env": { "A": "b" } })));
    }
}
