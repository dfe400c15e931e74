//! Finding a project's guarded files before a run starts in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::baseline::Baseline;
use super::named::{self, OfWorkspace};
use super::read_only;
use super::scope::{Kind, Scope};
use super::survey::{Bounds, Survey, Surveyor};
use super::version::{MAX_CONTENT_BYTES, Version};
use super::visit::Visit;
use crate::platform::sandbox::RunDescription;
use crate::platform::sandbox::linux::directory::DirectoryOpener;
use crate::platform::sandbox::linux::git::{branches::Branches, inside::Settings};
use crate::platform::sandbox::linux::layout::{Layout, Mount};
use crate::platform::sandbox::linux::protected_files::id_at;
use crate::platform::sandbox::linux::run::workspace::Workspace;

const TIME: Duration = Duration::from_secs(2);
const MAX_FILES: usize = 5000;
/// How much of the files is kept for putting them back. What has a mount rarely needs that.
const MAX_KEPT_BYTES: usize = 16 << 20;
const MAX_KEPT_BYTES_OF_READ_ONLY: usize = 256 << 10;
const MAX_UNSURVEYED: usize = 2000;
/// The times of files come from a clock that lags by up to this.
const CLOCK_LAG: Duration = Duration::from_millis(10);

/// The guarded files of a project that no sandbox has been made for yet.
pub struct GuardedFiles {
    scope: Scope,
    survey: Survey,
    opener: DirectoryOpener,
    branches: Option<(PathBuf, Branches)>,
    read_only: Vec<PathBuf>,
    for_worktrees: Vec<PathBuf>,
}

impl GuardedFiles {
    /// `layout` has the workspace and the grants, and nothing else that is writable.
    pub fn find(description: &RunDescription, layout: &Layout) -> Self {
        let homes = description.private_home.parent().and_then(|it| it.canonicalize().ok());
        let scope = Scope {
            roots: layout.writable_directories(),
            granted: description.request.grants.write.clone(),
            named: Vec::new(),
            own_files: layout.own_files().to_vec(),
            homes: homes.unwrap_or_else(|| description.private_home.clone()),
            started: SystemTime::now() - CLOCK_LAG,
        };
        let mut opener = DirectoryOpener::within(scope.roots.clone());
        let survey = survey(&scope, &mut opener, Visit::of_roots(&scope));
        Self {
            scope,
            survey,
            opener,
            branches: None,
            read_only: Vec::new(),
            for_worktrees: Vec::new(),
        }
    }

    /// Adds what git's settings lead to, and makes read-only what can be.
    pub fn guard(
        &mut self,
        layout: &mut Layout,
        workspace: &Workspace,
        settings: &Settings,
        branches: Option<Branches>,
    ) {
        let of_workspace = OfWorkspace {
            top: &workspace.top,
            settings: settings.all().collect(),
            files: &settings.files,
            home: layout.real_home(),
        };
        self.scope.named = named::find(&self.scope, &self.survey, &of_workspace);
        let Survey { files, tops, left_out, .. } =
            survey(&self.scope, &mut self.opener, Vec::new());
        self.survey.files.extend(files);
        self.survey.tops.extend(tops);
        self.survey.left_out.extend(left_out);

        // A file that is a mount cannot be replaced, as git replaces its config.
        for path in self.scope.granted.iter().filter(|it| it.is_file()) {
            let is_mount = layout.mount_of(path) == Some((path, &Mount::Write));
            let is_in_read_only =
                self.survey.tops.keys().any(|it| path.starts_with(it) && it != path);
            if is_mount
                && !is_in_read_only
                && path.parent().is_some_and(|it| layout.is_writable(it))
            {
                layout.remove(path);
            }
        }
        self.read_only =
            read_only::mount(layout, &self.scope, &self.survey, workspace, branches.as_ref());
        let for_worktrees = self.read_only.iter().map(|it| it.join("worktrees"));
        self.for_worktrees = for_worktrees.filter(|it| layout.is_writable(it)).collect();
        self.branches = branches.map(|it| (workspace.top.clone(), it));
    }

    /// Reads the files, and takes over what other runs in the project know of them.
    pub fn into_baseline(mut self, record: &Path) -> Baseline {
        let mut paths = Vec::from_iter(self.survey.files);
        paths.sort_by_key(|(path, _)| path.components().count());
        let mut left_for_writable = MAX_KEPT_BYTES;
        let mut left_for_read_only = MAX_KEPT_BYTES_OF_READ_ONLY;
        let mut files = BTreeMap::new();
        for (path, guard) in paths {
            let mount = self.read_only.iter().position(|it| path.starts_with(it));
            let left =
                if mount.is_some() { &mut left_for_read_only } else { &mut left_for_writable };
            let max_bytes = if guard.kind == Kind::GitConfig { MAX_CONTENT_BYTES } else { *left };
            let Some((version, _)) = Version::at(&mut self.opener, &path, max_bytes) else {
                continue;
            };
            *left = left.saturating_sub(version.bytes().map_or(0, <[u8]>::len));
            // A file with a hard link can change in spite of its mount, so it is checked too.
            if let Some(mount) = mount.filter(|_| version.has_other_names) {
                self.read_only.remove(mount);
            }
            files.insert(path, (guard, version));
        }
        let as_text = |paths: BTreeSet<PathBuf>| {
            paths.into_iter().filter(|it| it.to_str().is_some()).collect()
        };
        let mut unsurveyed = [self.survey.dependencies, self.survey.left_out].concat();
        if unsurveyed.len() > MAX_UNSURVEYED {
            unsurveyed.clone_from(&self.scope.roots);
        }
        // Without its time of birth, a file cannot be told from one that has replaced it.
        let with_id = |path: PathBuf| id_at(&path).filter(|it| it.1.is_some()).map(|id| (path, id));
        let mut baseline = Baseline {
            files,
            read_only: self.read_only.into_iter().filter_map(with_id).collect(),
            for_worktrees: self.for_worktrees,
            covered: Vec::new(),
            git_directories: as_text(self.survey.git_directories),
            worktrees: as_text(self.survey.worktrees),
            unsurveyed: as_text(unsurveyed.into_iter().collect()),
            branches: self.branches,
            scope: self.scope,
        };
        for other in Baseline::records_sharing(&baseline.scope, record) {
            if let Ok(earlier) = Baseline::load(&other) {
                baseline.inherit(earlier, &mut self.opener);
            }
        }
        baseline
    }
}

fn survey(scope: &Scope, opener: &mut DirectoryOpener, visits: Vec<Visit>) -> Survey {
    let bounds = Bounds { time: TIME, files: MAX_FILES, time_for_dependencies: None };
    Surveyor { scope, opener, bounds, unchanged: &[], observer: &mut |_, _, _| () }.survey(visits)
}
