//! Finding the file that a lenient program means by a name that is spelt in another Unicode form.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
};

use super::links;
use crate::domain::effects::path;

/// Each name that is replaced may be a link to more such names.
const MAX_REPLACED: usize = 64;

/// Where a path leads for a program that, lacking a name, takes the entry that looks the same.
/// The filesystem server and several agents do that, and so does the file system of macOS.
pub fn resolve_leniently(path: &Path) -> io::Result<PathBuf> {
    let mut real = links::resolve(path)?;
    for _ in 0..MAX_REPLACED {
        let is_missing = |it: &&Path| it.symlink_metadata().is_err();
        let Some(missing) = real.ancestors().take_while(is_missing).last() else { return Ok(real) };
        let Some(found) = look_alike(missing)? else { return Ok(real) };
        let rest = real.strip_prefix(missing).map_err(io::Error::other)?;
        real = links::resolve(&found.join(rest))?;
    }
    Err(io::ErrorKind::InvalidInput.into())
}

/// It fails if there are several, since programs would not agree on one.
fn look_alike(missing: &Path) -> io::Result<Option<PathBuf>> {
    let name = missing.file_name().and_then(OsStr::to_str).filter(|it| path::has_look_alikes(it));
    let Some((name, Ok(entries))) = name.zip(missing.parent().map(Path::read_dir)) else {
        return Ok(None);
    };
    let wanted = path::composed(name);
    let mut alike = entries
        .flatten()
        .filter(|entry| entry.file_name().to_str().is_some_and(|it| path::composed(it) == wanted));
    match (alike.next(), alike.next()) {
        (_, Some(_)) => Err(io::ErrorKind::InvalidInput.into()),
        (only, None) => Ok(only.map(|entry| entry.path())),
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn a_name_in_another_form_leads_to_the_entry_and_on_through_its_link() {
        let directory = tempfile::tempdir().unwrap();
        let at = |name: &str| directory.path().canonicalize().unwrap().join(name);
        fs::create_dir(at("R\u{e9}sum\u{e9}")).unwrap();
        symlink("../far", at("R\u{e9}sum\u{e9}/Ann\u{2019}s")).unwrap();
        let resolved = |name: &str| resolve_leniently(&at(name)).unwrap();
        assert_eq!(resolved("Re\u{301}sume\u{301}/new"), at("R\u{e9}sum\u{e9}/new"));
        assert_eq!(resolved("Re\u{301}sum\u{e9}/Ann's/a"), at("far/a"));
        assert_eq!(resolved("Resume/a"), at("Resume/a"));
    }
}
