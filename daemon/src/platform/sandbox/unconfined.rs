//! What a run without a sandbox gets: its workspace, its trust and its settings for git.

use std::{fs, io};

use gatepost_proto::{Result, Run};

use super::git_setting::{self, Setting};
use super::{RunDescription, git_remotes, trust};
use crate::platform::{files, links, worktrees};

/// Any step may hang with its file system.
pub fn plan_unconfined(description: &RunDescription) -> Result<Run> {
    let directory = description.start_directory()?;
    // People keep the settings in their home in a repository, which then lies around every project.
    let top = worktrees::top_of(&directory).filter(|top| !links::home().starts_with(top));
    let mut run = Run { workspace: top.unwrap_or(&directory).to_owned(), ..Run::default() };
    write_files(description, &mut run).map_err(|it| files::unwritable(&description.record, &it))?;
    Ok(run)
}

fn write_files(description: &RunDescription, run: &mut Run) -> io::Result<()> {
    let RunDescription { request, record, api_origins, authority, .. } = description;
    let known = Vec::from_iter(request.git_settings.iter().filter_map(|it| Setting::listed(it)));
    if let Some(authority) = authority {
        let directory = record.join("trust");
        run.binding_variables =
            trust::write(request, authority, known.iter(), &directory, &directory)?;
    }
    if !api_origins.is_empty() {
        let file = record.join("gitconfig");
        fs::write(&file, git_setting::write(&git_remotes::settings(api_origins, known.iter())))?;
        run.git_settings_file = Some(file);
    }
    Ok(())
}
