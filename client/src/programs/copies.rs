//! Lasting copies of the programs, for a Gatepost that `npx` or `uvx` runs from its cache.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use gatepost_proto::{Error, ErrorCode, Places, Result, VERSION};
use semver::Version;

use super::{file_name, own_file};
use crate::files;

/// How the directories begin in which package runners and version managers keep what they may delete.
const TEMPORARY: [&str; 6] =
    ["_npx", "archive-v", "environments-v", "bunx-", "dlx", "fnm_multishells"];

/// pnpm puts the version into the path of a package, so that path ends with the next upgrade.
pub fn is_temporary(program: &Path) -> bool {
    is_in_cache(program) || program.iter().any(|name| name == ".pnpm")
}

pub fn is_in_cache(program: &Path) -> bool {
    let names = Vec::from_iter(program.iter().map(|name| name.to_string_lossy()));
    let is_marked = |name: &str, start: &str| {
        name.strip_prefix(start)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    names.iter().any(|name| TEMPORARY.iter().any(|start| is_marked(name, start)))
        || names.windows(2).any(|pair| pair == ["pipx", ".cache"] || pair == [".cache", "pipx"])
}

pub fn directory() -> Option<PathBuf> {
    Some(Places::from_env().ok()?.programs_dir())
}

pub fn are_in(directory: &Path) -> bool {
    directory.join("version").is_file()
}

/// Makes the copies if this program is in a cache, and renews those that an older Gatepost made,
/// since agents' entries name them. Gives their directory if it wrote to it.
pub fn keep_copies() -> Result<Option<PathBuf>> {
    let Some((own, directory)) = own_file().zip(directory()) else { return Ok(None) };
    let names = ["gatepostd", "gatepost"].map(file_name);
    let version_file = directory.join("version");
    let copied = fs::read_to_string(&version_file).ok();
    let is_whole = names.iter().all(|name| directory.join(name).is_file());
    let is_needed = match copied {
        Some(version) if is_whole => is_older(&version, VERSION),
        _ => is_temporary(&own),
    };
    if !is_needed {
        return Ok(None);
    }
    let copy_all = || {
        files::make_directory(&directory)?;
        names.iter().try_for_each(|name| copy(&own.with_file_name(name), &directory.join(name)))
    };
    copy_all().map_err(|cause| {
        let message = format!("cannot copy the programs to {}: {cause}", directory.display());
        Error::new(
            ErrorCode::InvalidConfig,
            message,
            "check that its disk has room, or install Gatepost for good",
        )
    })?;
    files::replace(&version_file, VERSION.as_bytes()).map(|()| Some(directory))
}

/// The old file may be running, so a new one takes its name.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let new = tempfile::NamedTempFile::new_in(to.with_file_name(""))?.into_temp_path();
    fs::copy(from, &new)?;
    if cfg!(windows) {
        // Windows lets a running program be renamed, but not replaced.
        let _ = fs::rename(to, to.with_extension("old"));
    }
    Ok(new.persist(to)?)
}

/// Copies whose version cannot be read count as older, so that they are renewed.
fn is_older(copied: &str, own: &str) -> bool {
    Version::parse(copied.trim()).ok() < Version::parse(own).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runners_cache_is_told_from_an_install() {
        let is = |directory: &str| is_temporary(&Path::new(directory).join("bin/gatepost"));
        for cache in [
            "/h/.npm/_npx/1a/node_modules/gatepost",
            "/c/archive-v0/x",
            "/h/pnpm/global/5/.pnpm/gatepost-linux-x64@0.4.0/node_modules/gatepost-linux-x64",
            "/tmp/bunx-501-gatepost",
            "/h/.cache/pipx/1a",
        ] {
            assert!(is(cache), "{cache}");
        }
        for install in [
            "/usr",
            "/usr/lib/node_modules/gatepost/node_modules/gatepost-linux-x64",
            "/h/.local/share/uv/tools/gatepost",
            "/h/archive-video",
            "/h/.local/pipx/venvs/gatepost",
        ] {
            assert!(!is(install), "{install}");
        }
    }

    #[test]
    fn copies_of_an_older_or_unreadable_version_are_renewed_and_no_others() {
        for (older, newer) in
            [("0.9.1", "0.10.0"), ("0.4.0-rc.1", "0.4.0"), ("0.4.0-rc.2", "0.4.0-rc.10")]
        {
            assert!(is_older(older, newer), "{older} is older than {newer}");
            assert!(!is_older(&format!("{newer}\n"), older), "{newer} is newer than {older}");
            assert!(!is_older(newer, newer), "{newer}");
        }
        assert!(is_older("damaged", "0.1.0"));
    }
}
