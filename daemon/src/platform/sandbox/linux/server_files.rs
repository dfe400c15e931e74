//! The files in a server's sandbox.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, io};

use gatepost_proto::{Result, Secret};

use super::git::{inside::Settings, program::Git, repository::Repository};
use super::layout::{Layout, Mount, Outline};
use super::protected_files;
use super::{
    mount_guard::{self, MountedFiles},
    runtime,
};
use crate::platform::installs::DataDirectories;
use crate::platform::{files, process::Launch, sandbox::Description};

/// The workspace, the grants and the private home.
pub fn outline(description: &Description) -> Result<Layout> {
    let label = &description.label;
    Layout::new(&Outline {
        what: label,
        hint: &format!("put the directory back, or change the sandbox of {label} in the config"),
        grants: &description.grants,
        workspace: description.workspace.as_deref(),
        home: env::home_dir(),
        private_home: &description.files.home(),
        config_file: &description.config_file,
        hidden: &description.hidden,
    })
}

/// Adds all the rest to an outline. Git's variables are added to `variables`.
pub fn complete(
    layout: &mut Layout,
    description: &Description,
    launch: &Launch,
    variables: &mut BTreeMap<String, Secret>,
) -> Result<MountedFiles> {
    let own = description.files.directory();
    let unwritable = |cause: io::Error| files::unwritable(own, &cause);
    let made = tempfile::Builder::new().prefix("sandbox-").tempdir_in(own).map_err(unwritable)?;
    let repositories = show_repositories(layout, description);
    runtime::show(layout, launch, variables);
    layout.hide_own_files();
    let data = show_install(layout, description);

    let grants = &description.grants;
    let workspace = description.workspace.as_deref().filter(|it| layout.is_writable(it));
    let git_directories = Vec::from_iter(repositories.iter().filter_map(|it| it.git.as_ref()));
    let common = Vec::from_iter(git_directories.iter().map(|it| &*it.common));
    let reserved = mount_guard::make_read_only(layout, workspace, &grants.write, &common);
    let granted = [&grants.read[..], &grants.write].concat();
    let stand_ins = made.path().join("hidden");
    let covered = protected_files::cover(layout, &description.protections, &granted, &stand_ins)?;

    let settings = git_settings(layout, launch, git_directories.first().map(|it| &*it.own));
    let of_git =
        settings.show(layout, &made.path().join("git"), &covered.in_repositories, false, &[]);
    for (name, value) in of_git.map_err(unwritable)? {
        variables.entry(name).or_insert(Secret::new(value));
    }
    layout.finish(&launch.directory());
    Ok(MountedFiles { reserved, covered, data, made })
}

/// Git needs the git directory, which for a subdirectory, a linked worktree or a submodule lies
/// outside the workspace. Without the rest of the worktree, it would take those files for deleted.
fn show_repositories(layout: &mut Layout, description: &Description) -> Vec<Repository> {
    let workspace = description.workspace.iter().filter(|it| layout.shows(it));
    let of_workspace = workspace.filter_map(|it| Some((it, Repository::around(it)?)));
    // A grant of a subdirectory means just that directory.
    let granted = description.grants.write.iter().chain(&description.grants.read);
    let of_grants =
        granted.filter_map(|it| Some((it, Repository::around(it).filter(|own| own.top == *it)?)));
    let mut shown = Vec::new();
    for (path, repository) in Vec::from_iter(of_workspace.chain(of_grants)) {
        let Some(git) = &repository.git else { continue };
        let is_too_wide = |it: &Path| layout.holds_real_home(it) || layout.is_reserved(it);
        if is_too_wide(&repository.top) || is_too_wide(&git.common) {
            continue;
        }
        let is_granted_to_read = layout.read_grant_of(&git.common).is_some();
        if layout.is_writable(path) && !is_granted_to_read {
            layout.insert(git.common.clone(), Mount::Write);
        }
        for part in [&repository.top, &git.common] {
            if !layout.shows(part) {
                layout.insert(part.clone(), Mount::Read);
            }
        }
        shown.push(repository);
    }
    shown
}

fn show_install(layout: &mut Layout, description: &Description) -> Option<DataDirectories> {
    let id = description.install.as_ref()?;
    layout.insert(description.files.install(id).canonicalize().ok()?, Mount::Program);
    let data = description.files.data_directories(id)?;
    for path in data.writable() {
        layout.insert(path.into(), Mount::Bound { source: path.into(), is_writable: true });
    }
    for path in data.read_only() {
        let bound = Mount::Bound { source: path.clone(), is_writable: false };
        let mount = if path.exists() { bound } else { Mount::HiddenDirectory };
        layout.insert(path, mount);
    }
    Some(data)
}

/// A server that does not use git is none the worse if they cannot be read.
fn git_settings(layout: &Layout, launch: &Launch, git_directory: Option<&Path>) -> Settings {
    let home = layout.real_home().to_string_lossy();
    let outside = BTreeMap::from_iter(launch.variables());
    let variable = |name: &str| match name {
        "HOME" => Some(&*home),
        _ => outside.get(std::ffi::OsStr::new(name))?.to_str(),
    };
    let git = Git::find(env::var_os("PATH").into_iter().chain(launch.search_path()), layout);
    git.and_then(|git| Settings::read(&git, git_directory, variable).ok()).unwrap_or_default()
}
