//! Kilo, which has OpenCode's files and permissions. It began as a copy of Roo, and still reads the
//! files of that time.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;
use serde_json::Value;

use super::*;
use crate::documents::{Document, Edit, Edits, Purpose};
use crate::files;

pub const HOST: Host = Host(&Kilo);

static FACTS: Facts = Facts {
    name: "kilo",
    aliases: &["kilo-code"],
    directory: |folders| folders.dot_config().join("kilo"),
    files: &["kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc", "config.json"],
    other_files,
    project_files: &[
        "kilo.json",
        "kilo.jsonc",
        ".kilo/kilo.json",
        ".kilo/kilo.jsonc",
        ".kilo/mcp.json",
        ".kilocode/kilo.json",
        ".kilocode/kilo.jsonc",
        ".kilocode/mcp.json",
    ],
    project_settings: &["opencode.json", "opencode.jsonc"],
    system_directory: Some([
        "/etc/kilo",
        "/Library/Application Support/kilo",
        r"C:\ProgramData\kilo",
    ]),
    system_settings: &["kilo.json", "kilo.jsonc", "opencode.json", "opencode.jsonc"],
    fills_in_projects: false,
    shell_variable: Some("KILO"),
    ..opencode::FAMILY
};

struct Kilo;

impl Conventions for Kilo {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn other_dialect(&self, file: &Path) -> Option<Host> {
        ["mcp.json", "mcp_settings.json"]
            .iter()
            .any(|name| file.ends_with(name))
            .then_some(roo::HOST)
    }

    fn tables(&self, file: &File, document: &Document) -> Vec<Table> {
        opencode::HOST.tables(file, document)
    }

    fn file_defaults(&self, document: &Document) -> FileDefaults {
        opencode::HOST.file_defaults(document)
    }

    fn call_timeout(&self, entry: &Value) -> Option<f64> {
        opencode::HOST.call_timeout(entry)
    }

    fn start_timeout(&self, entry: &Value) -> Option<f64> {
        opencode::HOST.start_timeout(entry)
    }

    fn redirect_uri(&self, redirect: &Redirect) -> Option<String> {
        opencode::HOST.redirect_uri(redirect)
    }

    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        opencode::HOST.barrier(listed, settings)
    }

    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        opencode::HOST.stance(listed, settings)
    }

    fn shell_rules(&self, settings: &Settings) -> Result<Vec<ShellRule>> {
        opencode::denies::of_shell(HOST, settings)
    }

    fn denied_files(&self, settings: &Settings) -> Result<Vec<DeniedFiles>> {
        opencode::denies::of_files(HOST, settings)
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        opencode::guards::edits(HOST, &guards::COMMANDS, settings)
    }

    fn outranks_guards(&self, document: &Document) -> bool {
        opencode::HOST.outranks_guards(document)
    }

    /// At its first start Kilo takes settings that are already there for those of a long-time user, and
    /// adds `"bash": "allow"` to them. So it gets the mark that it would have made for a new user.
    fn first_edits(&self, settings: &Settings) -> Edits {
        let mark = mark_file(settings.folders);
        let is_needed = !mark.exists() && !has_settings(settings);
        let edit = || Edit::File { text: "\n".to_owned() }.to(&mark, Purpose::Structure);
        Vec::from_iter(is_needed.then(edit))
    }

    /// The mark goes back if the person has since saved settings of their own.
    fn after_undo(&self, undone: &[PathBuf], folders: &Folders) -> Result<()> {
        let mark = mark_file(folders);
        if undone.contains(&mark) && !mark.exists() && has_settings(&Settings::new(folders)) {
            files::replace(&mark, b"")?;
        }
        Ok(())
    }
}

/// Kilo goes on reading the file of its first extension.
fn other_files(folders: &Folders) -> Vec<PathBuf> {
    let within = |directory: PathBuf| ["kilo.json", "kilo.jsonc"].map(|name| directory.join(name));
    let earlier = vscode::extension_directory(folders, "kilocode.kilo-code").join(roo::FILE);
    let added = moved("KILO_CONFIG_DIR").into_iter().flat_map(within);
    added.chain(moved("KILO_CONFIG")).chain([earlier]).collect()
}

fn mark_file(folders: &Folders) -> PathBuf {
    HOST.directory(folders).join(".bash-permission-migrated")
}

fn has_settings(settings: &Settings) -> bool {
    let directory = HOST.directory(settings.folders);
    HOST.facts().files.iter().any(|name| {
        let keys = settings.document(&directory.join(name)).map(|document| document.keys(&[]));
        keys.is_ok_and(|keys| keys.iter().any(|key| key != "$schema"))
    })
}
