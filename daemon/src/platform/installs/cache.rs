//! Finding the tree in npx's or uvx's cache from which a server runs while it is not pinned.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gatepost_proto::{Result, Secret};

use super::tree::{Shipped, Tree};
use super::{SPARE_IN_CACHE, ServerFiles, installers_launch, npm, other_runners, uv};
use crate::domain::{Installer, Package, Runner};
use crate::platform::{files, process::Launch};

/// The cache of one server's command.
#[derive(Clone)]
pub struct Cache {
    pub files: ServerFiles,
    /// With its secrets filled in.
    pub package: Package,
    /// The server's own launch, whose variables say where the cache is.
    pub context: Launch,
    /// The cache is then in the private home, and nothing in it may be run or trusted.
    pub is_sandboxed: bool,
}

impl Cache {
    /// The tree that the server has last run from. This fetches nothing, since that could replace the tree.
    pub(super) fn existing(&self) -> Result<Option<Tree>> {
        let mut trees =
            if self.is_installers_own() { self.own_trees()? } else { self.other_trees() };
        // uvx makes a new tree whenever a package has a new release, which leaves the data behind.
        let last_write = |tree: &Tree| {
            let written = tree.scan().unwrap_or_default().written.into_keys();
            written
                .filter_map(|path| tree.root.join(path).symlink_metadata().ok()?.modified().ok())
                .max()
        };
        if trees.len() > 1 {
            trees.sort_by_cached_key(last_write);
        }
        Ok(trees.pop())
    }

    /// The tree that the server's next start will run from. It is fetched as that start would fetch it.
    pub(super) fn next(&self) -> Result<Option<Tree>> {
        if self.is_sandboxed || !self.is_installers_own() {
            return self.existing();
        }
        let Package { specs, options, .. } = &self.package;
        let options = options.iter().map(String::as_str);
        match self.package.installer {
            Installer::Npm => {
                let packages = specs.iter().flat_map(|spec| ["--package", spec]);
                let start = ["exec", "--yes"].into_iter().chain(options).chain(packages);
                self.ask(start.chain(["--", "node", "--version"]))?;
                self.existing()
            }
            Installer::Uv => {
                let print = ["python", "-I", "-S", "-c", "import sys; print(sys.executable)"];
                let start = ["tool", "run"].into_iter().chain(options).chain(["--from", &specs[0]]);
                let python = self.ask(start.chain(print))?;
                Ok(python.ancestors().nth(2).and_then(|root| self.tree_at(root)))
            }
        }
    }

    /// Whether the runner is a part of npm or uv, which can be asked about its cache.
    fn is_installers_own(&self) -> bool {
        matches!(self.package.runner, Runner::Npx | Runner::NpmExec | Runner::Uv)
    }

    fn own_trees(&self) -> Result<Vec<Tree>> {
        let directory = self.directory()?;
        let roots = match self.package.installer {
            Installer::Npm => vec![npm::cached_root(&directory, &self.package)],
            Installer::Uv => uv::cached_roots(&directory, &self.package),
        };
        Ok(roots.iter().filter_map(|root| self.tree_at(root)).collect())
    }

    fn other_trees(&self) -> Vec<Tree> {
        let home = if self.is_sandboxed { Some(self.files.home()) } else { self.context.home() };
        let own =
            if self.package.installer == Installer::Uv { uv::OWN } else { other_runners::OWN };
        let roots = home
            .iter()
            .flat_map(|home| other_runners::cached_roots(&self.package, &self.context, home));
        roots.filter_map(|(root, time)| Some(self.tree(self.admit(&root)?, time, own))).collect()
    }

    fn directory(&self) -> Result<PathBuf> {
        let (in_home, command, option): (_, &[_], _) = match self.package.installer {
            Installer::Npm => (".npm", &["config", "get", "cache"], "--cache"),
            Installer::Uv => (".cache/uv", &["cache", "dir", "--color=never"], "--cache-dir"),
        };
        let options = &self.package.options;
        if self.is_sandboxed {
            return Ok(self.files.home().join(in_home));
        }
        if let Some(given) = options.windows(2).rfind(|pair| pair[0] == option) {
            return Ok(self.context.directory().join(&given[1]));
        }
        let is_settings = |pair: &&[String]| ["--userconfig", "--config-file"].contains(&&*pair[0]);
        let settings = options.windows(2).filter(is_settings).flatten().map(String::as_str);
        self.ask(command.iter().copied().chain(settings))
    }

    fn tree_at(&self, root: &Path) -> Option<Tree> {
        let root = self.admit(root)?;
        let (installed_at, own) = match self.package.installer {
            Installer::Npm => (npm::installed_at(&root)?, npm::OWN),
            Installer::Uv => (uv::installed_at(&root)?, uv::OWN),
        };
        Some(self.tree(root, installed_at, own))
    }

    /// The root with its links resolved, unless they lead out of a sandbox's home.
    fn admit(&self, root: &Path) -> Option<PathBuf> {
        let root = dunce::canonicalize(root).ok()?;
        if self.is_sandboxed && !root.starts_with(dunce::canonicalize(self.files.home()).ok()?) {
            return None;
        }
        Some(root)
    }

    fn tree(&self, root: PathBuf, installed_at: SystemTime, own: &'static [&'static str]) -> Tree {
        let spare_list = self.files.directory().join(SPARE_IN_CACHE);
        Tree { root, shipped: Shipped::Until(installed_at), own, spare_list }
    }

    /// Runs npm or uv, and gives the last line that it prints.
    fn ask<'a>(&self, arguments: impl Iterator<Item = &'a str>) -> Result<PathBuf> {
        let label = &self.files.label;
        let program = self.package.installer.program();
        // In this directory it finds no project's settings or packages.
        files::private_dir(self.files.directory())?;
        let mut launch = installers_launch(&self.context, &self.package, self.files.directory())?;
        launch.env.push(("npm_config_update_notifier".to_owned(), Secret::new("false")));
        launch.args.extend(arguments.map(Secret::new));
        let cause = match launch.output() {
            Ok(printed) => return Ok(printed.lines().last().unwrap_or_default().into()),
            Err(cause) => cause,
        };
        Err(error!(
            ServerUnavailable,
            "{program} could not say where {label} runs from without a pin ({cause}), so its data cannot follow it",
            "check that the server's command works in a shell, then try again"
        ))
    }
}
