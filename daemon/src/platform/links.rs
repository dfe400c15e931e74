//! Where a path leads, also if its end does not exist yet.

use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use super::firmlinks::Firmlinks;

/// As many as Linux follows.
pub(super) const MAX_LINKS: usize = 40;

/// The user's home with its links resolved, or the root for a user who has none.
pub fn home() -> &'static Path {
    static HOME: LazyLock<PathBuf> = LazyLock::new(|| {
        let home = std::env::home_dir().unwrap_or_else(|| "/".into());
        resolve(&home).unwrap_or(home)
    });
    &HOME
}

/// Follows every link as the system would, those that lead nowhere yet included.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    follow(path, Firmlinks::of_machine(), &mut { MAX_LINKS })
}

fn follow(
    path: &Path,
    firmlinks: Option<&Firmlinks>,
    links_left: &mut usize,
) -> io::Result<PathBuf> {
    let respell = |path: PathBuf| match firmlinks {
        Some(firmlinks) => firmlinks.respell(path),
        None => Ok(path),
    };
    let mut real = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        real = respell(real)?;
        // What these lead to depends on which process looks.
        if real == Path::new("/proc") || real == Path::new("/dev/fd") {
            return Err(ErrorKind::Unsupported.into());
        }
        match real.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                *links_left = links_left.checked_sub(1).ok_or(ErrorKind::InvalidInput)?;
                real = follow(&real.with_file_name(real.read_link()?), firmlinks, links_left)?;
            }
            // Windows has short names, and macOS several spellings, for one file.
            Ok(_) if !cfg!(target_os = "linux") && matches!(part, Component::Normal(_)) => {
                real = respell(dunce::canonicalize(real)?)?
            }
            Err(cause)
                if !matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Err(cause);
            }
            _ => {}
        }
    }
    Ok(real)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_are_followed_to_what_does_not_exist_and_never_in_a_circle() {
        let directory = tempfile::tempdir().unwrap();
        let at = |name: &str| directory.path().canonicalize().unwrap().join(name);
        symlink("far/away", at("link")).unwrap();
        symlink("circle", at("circle")).unwrap();
        assert_eq!(resolve(&at("link/new")).unwrap(), at("far/away/new"));
        assert_eq!(resolve(&at("absent/../link/../x")).unwrap(), at("far/x"));
        assert!(resolve(&at("circle/x")).is_err() && resolve("/proc/self/cwd".as_ref()).is_err());
    }

    fn on_a_mac(path: &str) -> Option<PathBuf> {
        let firmlinks = Firmlinks::parse("/cores\tcores\n/usr/libexec/cups\tusr/libexec/cups\n");
        follow(path.as_ref(), Some(&firmlinks), &mut { MAX_LINKS }).ok()
    }

    #[test]
    fn each_spelling_of_macos_leads_to_the_usual_one() {
        for (spelt, usual) in [
            ("/System/Volumes/Data/Users/ann/a", "/Users/ann/a"),
            ("/system/VOLUMES//data/./users/ann", "/Users/ann"),
            ("/System/Volumes/Data/usr/libexec/cups/a", "/usr/libexec/cups/a"),
            ("/System/Volumes/Data/Users/../cores/a", "/cores/a"),
            ("/.nofollow/Users/ann", "/Users/ann"),
            ("/.resolve/1/System/Volumes/Data/Users/ann", "/Users/ann"),
        ] {
            assert_eq!(on_a_mac(spelt), Some(usual.into()), "{spelt}");
        }
        let directory = tempfile::tempdir().unwrap();
        let link = directory.path().join("link");
        symlink("/System/Volumes/Data/Users", &link).unwrap();
        let through = format!("/.resolve/0{}/ann", link.display());
        assert_eq!(on_a_mac(&through), Some("/Users/ann".into()));
    }

    #[test]
    fn another_file_keeps_its_path_and_one_that_is_named_by_number_has_none() {
        for other in ["/System/Volumes/Data/srv/a", "/System/Volumes/Data2/Users", "/a/.nofollow/b"]
        {
            assert_eq!(on_a_mac(other), Some(other.into()));
        }
        for unnamed in ["/.vol/16777232/2", "/.nofollow/.vol/1/2", "/Users/a/..namedfork/rsrc"] {
            assert_eq!(on_a_mac(unnamed), None, "{unnamed}");
        }
        assert_eq!(resolve("/.nofollow/a".as_ref()).unwrap(), Path::new("/.nofollow/a"));
    }
}
