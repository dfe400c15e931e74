//! The directories of its project that a run may write.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;

use crate::platform::links;
use crate::platform::sandbox::RunDescription;
use crate::platform::sandbox::linux::git::repository::{GitDirectories, Repository};
use crate::platform::sandbox::linux::layout::{Layout, Mount};

pub struct Workspace {
    /// Where the command starts, with no links in it.
    pub directory: PathBuf,
    /// The top of the repository, or the directory if that is in none.
    pub top: PathBuf,
    pub git: Option<GitDirectories>,
}

impl Workspace {
    pub fn find(
        description: &RunDescription,
        home: Option<&Path>,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let directory = description.start_directory()?;
        let fault_of = |top: &Path| fault_of(top, description, home);
        if let Some(fault) = fault_of(&directory) {
            let message =
                format!("{} cannot be a run's workspace, since it {fault}", directory.display());
            bail!(InvalidRequest, message, "change to your project's directory");
        }
        let alone = Self { top: directory.clone(), directory: directory.clone(), git: None };
        let Some(repository) = Repository::around(&directory) else { return Ok(alone) };
        let top = repository.top.display();
        // People keep the settings in their home in a repository, which then lies around every project.
        if let Some(fault) = fault_of(&repository.top) {
            notes.push(format!("the repository {top} {fault}, so only this directory is writable"));
            return Ok(alone);
        }
        let is_refused = repository.directory_outside().and_then(fault_of).is_some();
        if repository.git.is_none() || is_refused {
            notes.push(format!(
                "{top}/.git leads to a directory that does not lead back to it, so git works \
                 inside only if you grant that directory with --write"
            ));
        }
        Ok(Self { directory, top: repository.top, git: repository.git.filter(|_| !is_refused) })
    }

    /// A linked worktree and a submodule have their git directory elsewhere.
    pub fn show_git_directory(&self, layout: &mut Layout) {
        if let Some(git) = self.git.as_ref().filter(|it| !it.common.starts_with(&self.top)) {
            let mount = if layout.is_writable(&self.top) { Mount::Write } else { Mount::Read };
            layout.insert(git.common.clone(), mount);
        }
    }
}

/// Why a run may not be given this directory unasked.
fn fault_of(top: &Path, description: &RunDescription, home: Option<&Path>) -> Option<String> {
    let holds = |path: &Path| links::resolve(path).is_ok_and(|it| it.starts_with(top));
    if home.is_some_and(holds) || links::home().starts_with(top) {
        return Some("holds your whole home".to_owned());
    }
    let config = &description.config_file;
    let own =
        description.hidden.iter().chain([config]).map(PathBuf::as_path).chain(config.parent());
    let lies_in = |path: &Path| links::resolve(path).is_ok_and(|it| top.starts_with(it));
    if description.hidden.iter().any(|it| lies_in(it)) {
        return Some("is one of Gatepost's own directories".to_owned());
    }
    own.into_iter().find(|it| holds(it)).map(|it| format!("holds Gatepost's own {}", it.display()))
}
