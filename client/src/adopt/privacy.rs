//! The servers that may need a permission of macOS, which the daemon cannot be relied on to have.
//! That it has one now says little, since another application may start the next daemon.

use std::{
    path::{Path, PathBuf},
    sync::LazyLock,
};

use gatepost_proto::{
    Secret,
    privacy::{folders_named, holds_folders},
    text,
};
use regex_lite::Regex;

use super::entry::{Draft, Entry};
use crate::{
    agents::{Folders, Host, Settings, projects_here},
    documents::members::Reason,
    keys::pattern,
};

/// These reach any folder, or control other applications, whatever their arguments are.
static USES_THE_MAC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)desktop-commander|applescript|osascript|peekaboo|imessage|imcp|mac[-_]messages",
        r"|macos[-_]automator|apple[-_](mcp|notes|mail|reminders|calendar|events|shortcuts)",
    ))
});

/// What an import on a Mac knows of the person's folders.
pub struct Privacy<'a> {
    folders: &'a Folders,
    /// A project of the person's that lies in a protected folder.
    protected_project: Option<PathBuf>,
}

impl<'a> Privacy<'a> {
    /// Few agents list their projects, so those of each count for all.
    pub fn of_machine(folders: &'a Folders) -> Self {
        let settings = Settings::new(folders);
        let mut projects = projects_here();
        projects.retain(|project| project.join(".git").exists());
        for &host in Host::all() {
            projects.extend(settings.named_projects(host).keys().cloned());
        }
        let protected_project = projects.into_iter().find(|it| is_protected(it, &folders.home));
        Self { folders, protected_project }
    }

    /// Why this entry is better left with its agent.
    pub fn obstacle(&self, entry: &Entry, draft: &Draft) -> Option<Reason> {
        let need = self.need(entry, draft)?;
        Some(format!(
            "macOS may not let the daemon {need}; gatepost import --protected-folders takes it anyway"
        ))
    }

    fn need(&self, entry: &Entry, draft: &Draft) -> Option<String> {
        let settings = draft.in_clear();
        let home = &self.folders.home;
        let command = settings.command.as_deref()?;
        let shown = |path: &Path| text::excerpt(&self.folders.shown(path), 80);
        let arguments = Vec::from_iter(settings.args.iter().map(Secret::expose));
        let values = settings.env.iter().filter(|(name, _)| *name != "PATH");
        let cwd = settings.cwd.as_deref().and_then(Path::to_str);
        let texts = [command].into_iter().chain(arguments.iter().copied()).chain(cwd);
        let texts = Vec::from_iter(texts.chain(values.map(|(_, value)| value.expose())));

        // The program may be found on the `PATH`, and any path may be a link into such a folder.
        let paths = texts.iter().map(|text| self.path_in(text)).chain(which::which_global(command));
        let real = paths.filter(|it| it.is_absolute()).flat_map(dunce::canonicalize);
        let by_link = real.flat_map(|it| folders_named(&it.to_string_lossy(), home));
        let named = texts.iter().flat_map(|text| folders_named(text, home));
        let above = arguments.iter().map(|it| self.path_in(it));
        let above = above.filter(|it| holds_folders(it, home));
        if let Some(folder) = named.chain(by_link).chain(above).next() {
            return Some(format!("read {}", shown(&folder)));
        }
        if texts[..=arguments.len()].iter().any(|word| USES_THE_MAC.is_match(word)) {
            return Some("reach the folders and applications that it uses".to_owned());
        }
        let uses_project =
            draft.need.is_certain || draft.need.sharing.share.is_some() && cwd.is_none();
        let project = entry.project.as_ref().or(self.protected_project.as_ref())?;
        (uses_project && is_protected(project, home))
            .then(|| format!("run it in {}", shown(project)))
    }

    /// A word as a path, without the option that it may start with.
    fn path_in(&self, word: &str) -> PathBuf {
        let option = word.split_once('=').filter(|_| word.starts_with('-'));
        self.folders.expand(option.map_or(word, |(_, value)| value))
    }
}

fn is_protected(directory: &Path, home: &Path) -> bool {
    !folders_named(&directory.to_string_lossy(), home).is_empty()
}
