//! Where an agent's files are, and whose a file is.

use std::path::{Path, PathBuf};

use super::folders::{Folders, is_same_file, moved};
use crate::agents::Host;

impl Host {
    /// Where its own settings are.
    pub fn directory(self, folders: &Folders) -> PathBuf {
        (self.facts().directory)(folders)
    }

    /// The person's own files that may hold servers. The first is made if none exists.
    pub fn user_files(self, folders: &Folders) -> Vec<PathBuf> {
        let facts = self.facts();
        let directory = self.directory(folders);
        if let Some(file) = facts.file_variable.and_then(moved) {
            return vec![file];
        }
        let own = facts.files.iter().map(|name| directory.join(name).components().collect());
        own.chain((facts.other_files)(folders)).chain(self.borrowed_file(folders)).collect()
    }

    /// The user file that a new entry goes into.
    pub fn main_file(self, folders: &Folders) -> PathBuf {
        let mut files = self.user_files(folders);
        if self.facts().prefers_first_file && self.directory(folders).is_dir() {
            files.truncate(1);
        }
        files.retain(|file| self.dialect_of(file) == self);
        files.swap_remove(files.iter().position(|file| file.exists()).unwrap_or(0))
    }

    /// Where an administrator's settings for it are.
    pub fn system_directory(self) -> Option<PathBuf> {
        let [linux, macos, windows] = self.facts().system_directory?;
        let unix = if cfg!(target_os = "macos") { macos } else { linux };
        Some(if cfg!(windows) { windows } else { unix }.into())
    }

    /// The file of another agent's in which it also finds servers.
    pub fn borrowed_file(self, folders: &Folders) -> Option<PathBuf> {
        self.facts().borrows_from?.user_files(folders).into_iter().next()
    }

    /// The agent whose way of writing entries this file of its own has.
    pub fn dialect_of(self, file: &Path) -> Self {
        self.other_dialect(file).unwrap_or(self)
    }

    /// Whose file this is, and of which project, as far as its path tells.
    pub fn of_file(path: &Path, folders: &Folders) -> Option<(Self, Option<PathBuf>)> {
        let hosts = Self::all().iter().copied();
        let is_own =
            |host: &Self| host.user_files(folders).iter().any(|file| is_same_file(file, path));
        if let Some(host) =
            hosts.clone().filter(is_own).min_by_key(|host| host.facts().borrows_from.is_some())
        {
            return Some((host, None));
        }
        let names =
            hosts.flat_map(|host| host.facts().project_files.iter().map(move |it| (host, it)));
        // One agent's name for its file may be the end of another's.
        let (host, name) =
            names.filter(|(_, it)| path.ends_with(it)).max_by_key(|(_, it)| it.len())?;
        let project = path.ancestors().nth(Path::new(name).components().count())?;
        Some((host, Some(dunce::canonicalize(project).ok()?)))
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;
    use crate::agents::{Handover, Meaning};

    #[test]
    fn each_agent_has_a_profile_a_file_and_project_files_that_are_its_alone() {
        let (folders, project) = (Folders::from_env().unwrap(), tempfile::tempdir().unwrap());
        let top = dunce::canonicalize(project.path()).unwrap();
        for &host in Host::all() {
            assert_eq!(Host::from_str(&host.profile().unwrap(), false), Ok(host));
            assert!(host.main_file(&folders).is_absolute(), "{host}");
            for name in host.facts().project_files {
                assert_eq!(
                    Host::of_file(&top.join(name), &folders),
                    Some((host, Some(top.clone())))
                );
            }
        }
    }

    #[test]
    fn an_agent_that_is_handed_over_by_a_list_has_one_list_of_allowed_tools() {
        for host in Host::all()
            .iter()
            .filter(|it| matches!(it.facts().handover, Handover::All | Handover::Each))
        {
            let lists = host.facts().tool_lists.iter();
            assert_eq!(lists.filter(|list| list.meaning == Meaning::Allowed).count(), 1, "{host}");
        }
    }
}
