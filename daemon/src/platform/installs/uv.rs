//! Installing with uv, and finding the program that `uvx` would run.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs, io};

use gatepost_proto::Secret;

use super::Contents;
use crate::domain::Package;
use crate::platform::process::Launch;

const TOOLS: &str = "tools";

/// The files of an environment that no server writes.
pub const OWN: &[&str] = &[".lock", "pyvenv.cfg", "uv-receipt.toml"];

pub fn prepare(launch: &mut Launch, directory: &Path, scripts: bool) -> Vec<&'static str> {
    let links = directory.join("links");
    // uv would warn that its links are not on the PATH.
    let path = launch.search_path().unwrap_or_default();
    let path = env::join_paths(env::split_paths(&path).chain([links.clone()])).unwrap_or(path);
    let places =
        [("UV_TOOL_DIR", directory.join(TOOLS)), ("UV_TOOL_BIN_DIR", links), ("PATH", path.into())];
    launch
        .env
        .extend(places.map(|(name, path)| (name.to_owned(), Secret::new(path.to_string_lossy()))));
    // Copies do not change with uv's cache, and a read-only install cannot be compiled later.
    let options =
        ["tool", "install", "--link-mode=copy", "--compile-bytecode", "--upgrade", "--color=never"];
    // Building a package from source runs its code.
    options.into_iter().chain((!scripts).then_some("--no-build")).collect()
}

pub fn inspect(directory: &Path, package: &Package) -> io::Result<Contents> {
    let tool = names_in(&directory.join(TOOLS)).find(|name| !name.starts_with('.'));
    let tool = tool.ok_or_else(|| io::Error::other("uv has installed nothing"))?;
    let root = Path::new(TOOLS).join(&tool);
    let programs = root.join(if cfg!(windows) { "Scripts" } else { "bin" });
    let program =
        programs.join(package.program.clone().unwrap_or_default() + env::consts::EXE_SUFFIX);
    if program.parent() != Some(&programs) || !directory.join(&program).is_file() {
        return Err(io::Error::other(format!("{tool} has no program of that name")));
    }
    let packages = Vec::from_iter(records_in(&directory.join(&root)).into_iter().map(|(_, it)| it));
    let version =
        packages.iter().find(|(name, _)| *name == tool).map(|(_, version)| version.clone());
    Ok(Contents {
        package: tool,
        version: version.unwrap_or_default(),
        packages: packages.iter().map(|(name, version)| format!("{name}@{version}")).collect(),
        with_scripts: Vec::new(),
        program,
        search_path: vec![programs],
    })
}

/// The environment of an install, if uv made it.
pub fn environment_in(install: &Path) -> Option<PathBuf> {
    let tools = install.join(TOOLS);
    names_in(&tools).map(|name| tools.join(name)).find(|it| it.join("pyvenv.cfg").is_file())
}

/// The environments in uvx's cache that hold the command's package, the newest last.
pub fn cached_roots(cache: &Path, package: &Package) -> Vec<PathBuf> {
    let inside = |directory: PathBuf| names_in(&directory).map(move |name| directory.join(name));
    let versions = names_in(cache).filter(|name| name.starts_with("environments-v"));
    let entries = versions.map(|name| cache.join(name)).flat_map(inside).flat_map(inside);
    // On Windows an entry is a file that names the archive, and elsewhere a link to it.
    let archive = |entry: PathBuf| match entry.is_file() {
        true => Some(cache.join(fs::read_to_string(entry).ok()?.trim())),
        false => Some(entry),
    };
    let roots = entries.filter_map(archive).filter(|root| holds(root, package));
    let mut roots = Vec::from_iter(roots);
    roots.sort_by_cached_key(|root| installed_at(root));
    roots
}

/// Whether an environment has the command's package.
pub fn holds(root: &Path, package: &Package) -> bool {
    // A spec that is a URL does not say its package's name, which is most often that of the program.
    let names = [Some(package.name()), package.program.as_deref()].map(|it| it.map(normal_name));
    records_in(root).into_iter().any(|(_, (name, _))| names.contains(&Some(name)))
}

/// When the last package was put into an environment. A package's record is written after its files.
pub fn installed_at(root: &Path) -> Option<SystemTime> {
    let written_at =
        |(record, _): (PathBuf, _)| record.join("RECORD").metadata().ok()?.modified().ok();
    records_in(root).into_iter().filter_map(written_at).max()
}

/// A path from the root of one tree, as the tree at `root` has it. Their Pythons may differ.
pub fn same_place_in(root: &Path, path: &Path) -> PathBuf {
    let is_python = |name: &str| name.starts_with("python") || name.starts_with("pypy");
    let mut parts = path.iter();
    let is_in_python = parts.next().is_some_and(|first| first == "lib")
        && parts.next().is_some_and(|second| is_python(&second.to_string_lossy()));
    let python = is_in_python.then(|| names_in(&root.join("lib")).find(|name| is_python(name)));
    python
        .flatten()
        .map_or_else(|| path.to_owned(), |python| Path::new("lib").join(python).join(parts))
}

/// The directory of each package's record in an environment, with the package's name and version.
fn records_in(root: &Path) -> Vec<(PathBuf, (String, String))> {
    let library = root.join("lib");
    let sites = names_in(&library).map(|python| library.join(python)).chain([library.clone()]);
    let records = sites.map(|site| site.join("site-packages")).flat_map(|site| {
        names_in(&site).filter_map(move |name| Some((site.join(&name), distribution(&name)?)))
    });
    records.collect()
}

fn normal_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

fn names_in(directory: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|it| it.file_name().into_string().ok())
}

/// The normal name and the version of an installed package, from the name of its record.
fn distribution(entry: &str) -> Option<(String, String)> {
    let (name, version) = entry.strip_suffix(".dist-info")?.rsplit_once('-')?;
    Some((normal_name(name), version.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_gives_its_package_the_name_that_uv_gives_the_tool() {
        assert_eq!(
            distribution("Mcp_Kit.x-1.2.post1.dist-info"),
            Some(("mcp-kit-x".into(), "1.2.post1".into()))
        );
        assert_eq!(distribution("mcp_kit"), None);
    }
}
