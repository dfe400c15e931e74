//! Windsurf, which is now named Devin.

use std::path::PathBuf;

use gatepost_proto::Result;

use super::*;
use crate::documents::Edits;

pub const HOST: Host = Host(&Windsurf);

static FACTS: Facts = Facts {
    name: "windsurf",
    directory,
    files: &["mcp_config.json"],
    other_files,
    project_files: &[".devin/mcp_config.json", ".devin/mcp_config.local.json"],
    syntax: Syntax::Editor,
    gives_roots: None,
    tool_lists: &[
        DISABLED_TOOLS,
        EXCLUDE_TOOLS,
        Meaning::Allowed.in_entry(&["alwaysAllow"]),
        ONLY_TOOLS,
    ],
    ..USUAL
};

struct Windsurf;

impl Conventions for Windsurf {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        let file = settings.folders.config.join("Windsurf").join("User").join("settings.json");
        if !file.exists() {
            return Ok(Edits::new());
        }
        let rule = |program: &str, command: &str| format!("{program} {command}");
        Ok(guards::in_list(
            &file,
            &["windsurf.cascadeCommandsDenyList"],
            &guards::spellings(),
            &guards::COMMANDS,
            rule,
        ))
    }
}

/// It reads the directory of its first name as well.
fn directory(folders: &Folders) -> PathBuf {
    let base = if cfg!(windows) { folders.config.clone() } else { folders.dot_config() };
    Some(base.join("devin")).filter(|it| it.is_dir()).unwrap_or_else(|| first_directory(folders))
}

fn other_files(folders: &Folders) -> Vec<PathBuf> {
    let first = Some(first_directory(folders)).filter(|first| *first != directory(folders));
    Vec::from_iter(first.map(|first| first.join("mcp_config.json")))
}

fn first_directory(folders: &Folders) -> PathBuf {
    folders.home.join(".codeium").join("windsurf")
}
