//! What Gatepost keeps on the disk for one server: its installs, and its private home.

mod cache;
#[cfg(target_os = "linux")]
mod data_directories;
mod handover;
mod npm;
mod other_runners;
pub mod registries;
mod transfer;
mod tree;
mod uv;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

pub use cache::Cache;
#[cfg(target_os = "linux")]
pub use data_directories::DataDirectories;
use gatepost_proto::{Error, Install, Name, Places, Result, Secret};
pub use handover::Handover;
use serde::{Deserialize, Serialize};
use tree::{Digests, Shipped, Tree};

use super::{files, process::Launch};
use crate::domain::{Digest, Installer, Package};

/// It is written last, so a directory without it is an install that did not finish.
const MANIFEST: &str = "install.json";
const FORMAT: u32 = 1;
/// Lists what the installer made. An install without it is judged by the time of its manifest.
const SHIPPED: &str = "shipped.json";
/// Lists the written files of an install that may be deleted with it.
const SPARE: &str = "spare.json";
/// The same for the cache, beside the installs.
const SPARE_IN_CACHE: &str = "spare-in-cache.json";

#[derive(Clone)]
pub struct ServerFiles {
    label: Name,
    directory: PathBuf,
    /// Where its data goes when the install or the home that held it is removed.
    kept: PathBuf,
}

/// What an install holds. It is a stored record, so fields are only ever added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// That of the command that it was made for.
    pub made_for: Digest,
    /// The version that the owner asked for in the place of the command's.
    pub wanted: Option<String>,
    #[serde(flatten)]
    pub contents: Contents,
}

/// What an installer has left in a directory.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Contents {
    pub package: String,
    pub version: String,
    /// Each as `NAME@VERSION`.
    pub packages: BTreeSet<String>,
    /// Those that have install scripts.
    pub with_scripts: Vec<String>,
    /// The server's program, from the install's directory.
    program: PathBuf,
    /// The directories that go before the `PATH`, from the same.
    search_path: Vec<PathBuf>,
}

impl Manifest {
    pub fn new(made_for: Digest, wanted: Option<String>, contents: Contents) -> Self {
        Self { format: FORMAT, made_for, wanted, contents }
    }

    pub fn shown(&self, id: &Name) -> Install {
        Install {
            id: id.clone(),
            package: self.contents.package.clone(),
            version: self.contents.version.clone(),
        }
    }
}

impl ServerFiles {
    pub fn of(places: &Places, label: &Name) -> Self {
        Self {
            label: label.clone(),
            directory: places.servers_dir().join(&**label),
            kept: places.kept_dir(label),
        }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub fn home(&self) -> PathBuf {
        self.directory.join("home")
    }

    pub fn install(&self, id: &Name) -> PathBuf {
        self.directory.join("installs").join(&**id)
    }

    pub fn manifest(&self, id: &Name) -> Result<Manifest> {
        let label = &self.label;
        let read = fs::read(self.install(id).join(MANIFEST));
        match read.and_then(|bytes| Ok(serde_json::from_slice::<Manifest>(&bytes)?)) {
            Ok(manifest) if manifest.format == FORMAT => Ok(manifest),
            Ok(_) => Err(error!(
                InvalidConfig,
                "the install of {label} was made by a newer Gatepost",
                "use that Gatepost, or run gatepost pin {label}"
            )),
            Err(cause) => Err(error!(
                NotFound,
                "the install {id} of {label} cannot be read: {cause}", "gatepost pin {label}"
            )),
        }
    }

    /// Makes a launch of `npx` or `uvx` one of the install's program.
    pub fn redirect(
        &self,
        launch: &mut Launch,
        package: &Package,
        id: Option<&Name>,
    ) -> Result<()> {
        let label = &self.label;
        let hint = format!("gatepost pin {label}");
        let Some(id) = id else {
            bail!(InvalidConfig, "{label} is pinned, but has no install yet", hint)
        };
        let Manifest { made_for, contents, .. } = self.manifest(id)?;
        let directory = self.install(id);
        if made_for != package.digest() {
            bail!(
                InvalidConfig,
                "the command of {label} names another package than the one that is pinned",
                hint
            );
        }
        // Runtimes resolve links, and a sandbox holds the real directory.
        let directory = dunce::canonicalize(&directory).unwrap_or(directory);
        let rest = launch.search_path().unwrap_or_default();
        // A relative entry would find programs in the workspace.
        let rest = env::split_paths(&rest).filter(|entry| entry.is_absolute());
        let path =
            env::join_paths(contents.search_path.iter().map(|it| directory.join(it)).chain(rest));
        launch.env.push((
            "PATH".to_owned(),
            Secret::new(path.map_err(Error::internal)?.to_string_lossy()),
        ));
        let program = directory.join(contents.program).to_string_lossy().into_owned();
        match &package.wrapper {
            Some(wrapper) => {
                drop(
                    launch
                        .args
                        .splice(wrapper.len()..package.leading_arguments, [Secret::new(program)]),
                );
            }
            None => {
                launch.command = program;
                launch.args.drain(..package.leading_arguments);
            }
        }
        Ok(())
    }

    /// Makes an install's directory, and gives the launch of its installer. `context` is the
    /// server's own launch, with the variables that the installer is to have.
    pub fn begin(
        &self,
        id: &Name,
        package: &Package,
        scripts: bool,
        context: &Launch,
    ) -> Result<Launch> {
        registries::check_installer_knows_registry(package, context)?;
        let directory = self.install(id);
        files::private_dir(&directory)?;
        let directory = dunce::canonicalize(&directory)
            .map_err(|cause| files::unwritable(&directory, &cause))?;
        // In its own directory, an installer finds no project's settings.
        let mut launch = installers_launch(context, package, &directory)?;
        let options = match package.installer {
            Installer::Npm => npm::prepare(&mut launch, &directory, scripts)?,
            Installer::Uv => uv::prepare(&mut launch, &directory, scripts),
        };
        let given = package
            .options
            .iter()
            .map(String::as_str)
            .chain(["--"])
            .chain(package.specs.iter().map(String::as_str));
        launch.args.extend(options.into_iter().chain(given).map(Secret::new));
        Ok(launch)
    }

    /// Has an install that was begun take the same dependencies as another. Only npm can.
    pub fn copy_lock(&self, from: &Name, to: &Name) -> Result<()> {
        let target = self.install(to).join(npm::LOCK);
        let copied = tree::unless_gone(fs::copy(self.install(from).join(npm::LOCK), &target));
        copied.map(drop).map_err(|cause| files::unwritable(&target, &cause))
    }

    /// Reads what the installer of this launch has left.
    pub fn inspect(&self, id: &Name, package: &Package, installer: &Launch) -> Result<Contents> {
        let directory = self.install(id);
        let found = match package.installer {
            Installer::Npm => npm::inspect(&directory, package, installer),
            Installer::Uv => uv::inspect(&directory, package),
        };
        found.map_err(|cause| {
            let message = format!("cannot pin {}: {cause}", self.label);
            error!(InvalidRequest, message, "check the package and the program in its command")
        })
    }

    /// From here on the install is whole, also after a crash of the machine.
    pub fn finish(&self, id: &Name, manifest: &Manifest) -> Result<()> {
        let directory = self.install(id);
        let all = self.tree_of(id, Shipped::Listed(Digests::new())).scan()?;
        tree::write_digests(&directory.join(SHIPPED), &all.digests())?;
        #[cfg(target_os = "linux")]
        fs::File::open(&directory)
            .and_then(|it| Ok(rustix::fs::syncfs(it)?))
            .map_err(|cause| files::unwritable(&directory, &cause))?;
        files::replace(
            &directory.join(MANIFEST),
            &serde_json::to_vec_pretty(manifest).map_err(Error::internal)?,
        )
    }

    /// Lets what the server has written so far be deleted with the install, since it was only tried out.
    pub fn note_trial(&self, id: &Name) -> Result<()> {
        self.tree(id)?.map_or(Ok(()), |tree| tree.set_spare(&tree.scan()?.digests()))
    }

    pub fn installs(&self) -> Vec<Name> {
        let all = fs::read_dir(self.directory.join("installs")).into_iter().flatten().flatten();
        all.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    /// Whether removing the install would leave something to keep.
    pub fn holds_written(&self, id: &Name) -> Result<bool> {
        self.tree(id)?.map_or(Ok(false), |tree| Ok(!tree.written_only_here()?.is_empty()))
    }

    /// What the server wrote there is kept, unless another tree has it. If that fails, the install stays.
    pub fn remove_install(&self, id: &Name) -> Result<()> {
        if let Some(tree) = self.tree(id)? {
            tree.move_out_written(&self.kept.join(&**id))?;
        }
        // One that is half removed must not pass for whole.
        let _ = fs::remove_file(self.install(id).join(MANIFEST));
        remove(&self.install(id));
        Ok(())
    }

    /// What the server wrote in its installs and its private home is kept, and so is what somebody
    /// else has put beside those.
    pub fn remove_all(&self) -> Result<()> {
        self.installs().iter().try_for_each(|id| self.remove_install(id))?;
        if holds_data(&self.home()) {
            files::private_dir(&self.kept)?;
            let name = jiff::Timestamp::now().strftime("home-%Y%m%d-%H%M%S%.3f").to_string();
            fs::rename(self.home(), self.kept.join(name))
                .map_err(|cause| files::unwritable(&self.kept, &cause))?;
        }
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        for entry in entries.filter(|it| !is_own(&it.file_name().to_string_lossy())) {
            let place = self
                .kept
                .join(jiff::Timestamp::now().strftime("other-%Y%m%d-%H%M%S%.3f").to_string());
            files::private_dir(&place)?;
            fs::rename(entry.path(), place.join(entry.file_name()))
                .map_err(|cause| files::unwritable(&self.kept, &cause))?;
        }
        remove(&self.directory);
        Ok(())
    }

    /// Nothing for an install that is gone or did not finish, from which no server has run. It does
    /// not read the manifest, so that a damaged one costs no data.
    fn tree(&self, id: &Name) -> Result<Option<Tree>> {
        let directory = self.install(id);
        let finished_at = directory.join(MANIFEST).metadata().and_then(|it| it.modified());
        let finished_at =
            tree::unless_gone(finished_at).map_err(|it| files::unwritable(&directory, &it))?;
        let listed = tree::read_digests(&directory.join(SHIPPED)).map(Shipped::Listed);
        Ok(listed.or(finished_at.map(Shipped::Until)).map(|shipped| self.tree_of(id, shipped)))
    }

    fn tree_of(&self, id: &Name, shipped: Shipped) -> Tree {
        let directory = self.install(id);
        let (root, own) = match uv::environment_in(&directory) {
            Some(environment) => (environment, uv::OWN),
            None => (directory.clone(), npm::OWN),
        };
        let root = dunce::canonicalize(&root).unwrap_or(root);
        Tree { root, shipped, own, spare_list: directory.join(SPARE) }
    }

    fn forget_spare_in_cache(&self) -> Result<()> {
        tree::remove_digests(&self.directory.join(SPARE_IN_CACHE))
    }
}

/// Whether Gatepost makes the entry with this name in a server's directory.
fn is_own(name: &str) -> bool {
    ["installs", "home", SPARE_IN_CACHE].contains(&name) || name.starts_with("sandbox-")
}

/// Whether any file under a directory is not empty. The places of a sandbox's mounts are empty.
fn holds_data(directory: &Path) -> bool {
    let mut directories = vec![directory.to_owned()];
    while let Some(directory) = directories.pop() {
        let entries = match tree::unless_gone(fs::read_dir(directory)) {
            Ok(entries) => entries.into_iter().flatten().flatten(),
            Err(_) => return true,
        };
        for entry in entries {
            match entry.metadata() {
                Ok(found) if found.is_dir() => directories.push(entry.path()),
                Ok(found) if !found.is_file() || found.len() == 0 => {}
                _ => return true,
            }
        }
    }
    false
}

fn remove(directory: &Path) {
    if let Err(cause) = fs::remove_dir_all(directory)
        && cause.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(directory = %directory.display(), %cause, "cannot remove what is unused");
    }
}

/// The launch of npm or uv in a directory, behind the command's wrapper if it has one.
fn installers_launch(context: &Launch, package: &Package, directory: &Path) -> Result<Launch> {
    let program = package.installer.program();
    let mut launch =
        Launch { args: Vec::new(), cwd: Some(directory.to_owned()), ..context.clone() };
    match &package.wrapper {
        Some(words) => {
            launch.args.extend(words.iter().map(|it| &**it).chain([program]).map(Secret::new))
        }
        None => launch.command = beside_or_on_path(&launch, program)?,
    }
    Ok(launch)
}

/// The `npm` that belongs to the server's `npx`, or the `uv` of its `uvx`.
fn beside_or_on_path(launch: &Launch, program: &str) -> Result<String> {
    let beside =
        launch.locate().ok().and_then(|runner| which::which(runner.with_file_name(program)).ok());
    let on_path = || Launch { command: program.to_owned(), ..launch.clone() }.locate().ok();
    let found = beside.or_else(on_path).map(|path| path.to_string_lossy().into_owned());
    found.ok_or_else(|| {
        error!(
            NotFound,
            "{program} makes the install, and is not on the server's PATH",
            "install {program}, then try again"
        )
    })
}

#[cfg(test)]
mod tests {
    use gatepost_proto::LabelSettings;

    use super::*;

    #[test]
    fn only_a_finished_install_of_the_same_command_is_started_from() {
        let home = tempfile::tempdir().unwrap();
        let (files, id) = (
            ServerFiles::of(&Places::under(home.path()), &"kit".parse().unwrap()),
            "one".parse().unwrap(),
        );
        let start = |spec: &str| {
            let mut settings = LabelSettings::default();
            (settings.command, settings.args) =
                (Some("npx".into()), ["-y", spec, "own"].map(Secret::new).into());
            let env = vec![("PATH".to_owned(), Secret::new("."))];
            let mut launch =
                Launch { command: "npx".into(), args: settings.args.clone(), env, cwd: None };
            let package = Package::of(&settings).unwrap();
            (
                package.digest(),
                files.redirect(&mut launch, &package, Some(&id)).map(|()| launch).ok(),
            )
        };
        files::private_dir(&files.install(&id)).unwrap();
        let (made_for, unfinished) = start("kit");
        let contents = r#"{"package":"kit","version":"1","packages":[],"with_scripts":[],"program":"run","search_path":[]}"#;
        files
            .finish(&id, &Manifest::new(made_for, None, serde_json::from_str(contents).unwrap()))
            .unwrap();

        let launch = start("kit").1.unwrap();
        assert!(launch.command.ends_with("run") && launch.args == [Secret::new("own")]);
        assert_eq!(launch.search_path().unwrap(), "");
        assert!(unfinished.is_none() && start("other").1.is_none());
    }
}
