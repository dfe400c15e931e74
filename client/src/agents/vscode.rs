//! VS Code, which also starts the servers in the file of Copilot CLI.

use std::path::PathBuf;

use gatepost_proto::Result;

use super::*;
use crate::documents::{Edit, Edits, Purpose, at};

pub const HOST: Host = Host(&Vscode);

static FACTS: Facts = Facts {
    name: "vscode",
    directory: |folders| folders.config.join("Code").join("User"),
    files: &["mcp.json"],
    borrows_from: Some(copilot::HOST),
    prefers_first_file: true,
    project_files: &[".vscode/mcp.json"],
    foreign_project_files: &[".mcp.json"],
    table: "servers",
    form: Form::Typed("stdio"),
    syntax: Syntax::Editor,
    timeout: Timeout::CallMilliseconds,
    gives_roots: Some(true),
    tool_lists: &[DISABLED_TOOLS, EXCLUDE_TOOLS, ONLY_TOOLS],
    ..USUAL
};

struct Vscode;

impl Conventions for Vscode {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    /// It reads Copilot's list of the servers that are off, and Copilot starts those of their common file.
    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        let in_copilot = Listed { host: copilot::HOST, ..*listed };
        if HOST.borrowed_file(settings.folders).as_deref() == Some(listed.file) {
            return copilot::HOST.barrier(&in_copilot, settings);
        }
        Ok(copilot::is_switched_off(&in_copilot, settings)?.then_some(Barrier::Off))
    }

    /// It can only be made to ask.
    fn guards(&self, settings: &Settings) -> Result<Edits> {
        let directory = HOST.directory(settings.folders);
        if !directory.is_dir() && HOST.borrowed_file(settings.folders).is_some_and(|it| it.exists())
        {
            return Ok(Edits::new());
        }
        let key = at(&["chat.tools.terminal.autoApprove", &format!("/{}/", guards::any_command())]);
        Ok(vec![Edit::set(key, false).to(&directory.join("settings.json"), Purpose::Guard)])
    }
}

/// Where one of its extensions keeps its files.
pub fn extension_directory(folders: &Folders, id: &str) -> PathBuf {
    HOST.directory(folders).join("globalStorage").join(id)
}
