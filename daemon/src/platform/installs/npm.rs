//! Installing with npm, and finding the program that `npx` would run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use gatepost_proto::{Result, Secret};
use serde::Deserialize;
use sha2::{Digest, Sha512};

use super::{Contents, MANIFEST, SHIPPED, SPARE};
use crate::domain::Package;
use crate::platform::{files, process::Launch};

/// Holds a link to the Node.js that made the install.
const RUNTIME: &str = "runtime";

pub const LOCK: &str = "package-lock.json";

/// npm writes this when it has installed all else.
const HIDDEN_LOCK: &str = "node_modules/.package-lock.json";

/// The files of a tree that no server writes.
pub const OWN: &[&str] =
    &[MANIFEST, SHIPPED, SPARE, RUNTIME, HIDDEN_LOCK, "package.json", LOCK, "concurrency.lock"];

#[derive(Deserialize)]
struct Lock {
    /// By their directories. The empty one is the install itself.
    packages: BTreeMap<String, Locked>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Locked {
    version: String,
    has_install_script: bool,
    bin: BTreeMap<String, String>,
    dependencies: BTreeMap<String, String>,
}

pub fn prepare(launch: &mut Launch, directory: &Path, scripts: bool) -> Result<Vec<&'static str>> {
    files::replace(&directory.join("package.json"), b"{ \"private\": true }\n")?;
    // As variables, since an npm that does not know one of these would refuse it as an option.
    // Preparing a package from git runs its code.
    let (name, value) = if scripts {
        ("npm_config_dangerously_allow_all_scripts", "true")
    } else {
        ("npm_config_allow_git", "none")
    };
    launch.env.push((name.to_owned(), Secret::new(value)));
    // The person's own settings must not move the install, or keep it from being locked.
    Ok(vec![
        "install",
        if scripts { "--ignore-scripts=false" } else { "--ignore-scripts" },
        "--global=false",
        "--location=project",
        "--dry-run=false",
        "--save",
        "--save-exact",
        "--package-lock",
        "--lockfile-version=3",
        "--bin-links",
        "--install-links",
        "--prefer-online",
        "--no-audit",
        "--no-fund",
        "--no-update-notifier",
        "--no-color",
        "--loglevel=http",
    ])
}

pub fn inspect(directory: &Path, package: &Package, installer: &Launch) -> io::Result<Contents> {
    let lock: Lock = serde_json::from_slice(&fs::read(directory.join(LOCK))?)?;
    let asked =
        Vec::from_iter(lock.packages.get("").iter().flat_map(|own| own.dependencies.keys()));
    let name = asked.iter().find(|name| **name == package.name()).or(asked.first());
    let found =
        name.and_then(|name| Some((*name, lock.packages.get(&format!("node_modules/{name}"))?)));
    let (name, main) = found.ok_or_else(|| io::Error::other("npm has installed nothing"))?;

    let programs = PathBuf::from_iter(["node_modules", ".bin"]);
    let program = package.program.as_deref().or_else(|| default_program(name, &main.bin));
    let program = program
        .map(|it| programs.join(it))
        .filter(|it| it.parent() == Some(&programs) && directory.join(it).is_file());
    let program = program.ok_or_else(|| {
        io::Error::other(format!("{name} has no program of that name, or several"))
    })?;
    link_runtime(directory, package, installer)?;

    // The lock also has the optional packages of other systems.
    let installed = || {
        lock.packages
            .iter()
            .filter(|(place, _)| !place.is_empty() && directory.join(place).is_dir())
    };
    let shown = |(place, locked): (&String, &Locked)| {
        format!("{}@{}", place.rsplit("node_modules/").next().unwrap_or(place), locked.version)
    };
    Ok(Contents {
        package: name.clone(),
        version: main.version.clone(),
        packages: installed().map(shown).collect(),
        with_scripts: installed()
            .filter(|(_, locked)| locked.has_install_script)
            .map(shown)
            .collect(),
        program,
        search_path: vec![programs, RUNTIME.into()],
    })
}

/// Where npx keeps the packages of a command. It names the directory by a digest of their specs.
pub fn cached_root(cache: &Path, package: &Package) -> PathBuf {
    let mut specs = package.specs.clone();
    specs.sort_by_key(|spec| spec.to_lowercase());
    let digest = Sha512::digest(specs.join("\n"));
    cache.join("_npx").join(format!("{:x}", base16ct::HexDisplay(&digest[..8])))
}

/// When the last package was put into a tree.
pub fn installed_at(root: &Path) -> Option<SystemTime> {
    let file = root.join(HIDDEN_LOCK);
    let metadata = file.symlink_metadata().ok().filter(fs::Metadata::is_file)?;
    let lock: Lock =
        serde_json::from_reader(io::BufReader::new(fs::File::open(file).ok()?)).ok()?;
    let unpacked_at =
        |place: &String| root.join(place).join("package.json").metadata().ok()?.modified().ok();
    let last_unpacked =
        lock.packages.keys().filter(|it| !it.is_empty()).filter_map(unpacked_at).max();
    // npm may write the lock again when it has changed nothing.
    metadata
        .created()
        .ok()
        .filter(|created| Some(*created) >= last_unpacked)
        .or(metadata.modified().ok())
}

/// Like `npx`, this takes the only program, or else the one that is named after the package.
fn default_program<'a>(
    package: &'a str,
    programs: &'a BTreeMap<String, String>,
) -> Option<&'a str> {
    let only = programs.keys().next().filter(|_| BTreeSet::from_iter(programs.values()).len() == 1);
    let unscoped = package.rsplit('/').next().filter(|name| programs.contains_key(*name));
    unscoped.or(only.map(String::as_str))
}

/// A version manager's shim would choose a Node.js by the files of the workspace, so the real one
/// is written down. If that is removed, the link leads nowhere and the `PATH` decides again.
#[cfg(unix)]
fn link_runtime(directory: &Path, package: &Package, installer: &Launch) -> io::Result<()> {
    let name = if package.runs_in_bun { "bun" } else { "node" };
    let mut runtime = installer.clone();
    match &package.wrapper {
        Some(wrapper) => {
            runtime.args.truncate(wrapper.len());
            runtime.args.push(Secret::new(name));
        }
        None => (runtime.command, runtime.args) = (name.to_owned(), Vec::new()),
    }
    runtime.args.extend(["--print", "process.execPath"].map(Secret::new));
    let printed = runtime
        .output()
        .map_err(|cause| io::Error::other(format!("{name} failed to say where it is ({cause})")))?;
    fs::create_dir_all(directory.join(RUNTIME))?;
    std::os::unix::fs::symlink(printed.trim_end(), directory.join(RUNTIME).join("node"))
}

/// Making a link needs a privilege here, so the `PATH` decides.
#[cfg(windows)]
fn link_runtime(directory: &Path, _: &Package, _: &Launch) -> io::Result<()> {
    fs::create_dir_all(directory.join(RUNTIME))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_program_is_chosen_as_npx_chooses_it() {
        let chosen = |programs: &str| {
            let programs = serde_json::from_str(programs).unwrap();
            default_program("@a/kit", &programs).map(str::to_owned)
        };
        assert_eq!(chosen(r#"{"serve":"a.js"}"#).unwrap(), "serve");
        assert_eq!(chosen(r#"{"a":"a.js","b":"a.js"}"#).unwrap(), "a");
        assert_eq!(chosen(r#"{"a":"a.js","kit":"b.js"}"#).unwrap(), "kit");
        assert_eq!([chosen(r#"{"a":"a.js","b":"b.js"}"#), chosen("{}")], [None, None]);
    }
}
