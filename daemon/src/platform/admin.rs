//! Where the administrator's policy files are, and who the daemon runs as.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use super::os::user_name;

use super::descriptors;
use crate::domain::{AdminDocument, AdminSource};
use crate::runtime::use_path;

/// The system's file if there is one, and each further one whether it exists or not. A mount that
/// hangs or a want of descriptors says nothing about a file, so it then stays as it is `known`.
pub async fn read_policies(
    further: &[PathBuf],
    known: &[AdminSource],
    deadline: Duration,
) -> Vec<AdminSource> {
    let (system, mut sources) = (super::os::system_policy(), Vec::new());
    for path in [&system].into_iter().chain(further) {
        // A link that leads nowhere is a policy that cannot be read.
        let is_absent = |cause: io::Error| cause.kind() == io::ErrorKind::NotFound;
        let is_optional = std::ptr::eq(path, &system);
        if is_optional && is_known_absent(path) {
            continue;
        }
        let read_if_there = move |path: &Path| {
            (!is_optional || !path.symlink_metadata().is_err_and(is_absent))
                .then(|| super::files::read_text(path))
        };
        let Some(text) = use_path(path, deadline, read_if_there).await.transpose() else {
            continue;
        };
        let place = path.display().to_string();
        let says_nothing = |cause: &io::Error| {
            descriptors::ran_out(cause) || cause.kind() == io::ErrorKind::TimedOut
        };
        let document = match (text.flatten(), known.iter().find(|known| known.place == place)) {
            (Ok(text), _) => AdminDocument::parse(&text).map_err(|fault| fault.to_string()),
            (Err(cause), Some(known)) if says_nothing(&cause) => known.document.clone(),
            (Err(cause), _) => Err(cause.to_string()),
        };
        sources.push(AdminSource { place, document });
    }
    sources
}

/// Most machines have no policy. The kernel's cache can say so without a wait, and so without another thread.
#[cfg(target_os = "linux")]
fn is_known_absent(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let opened = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::CACHED);
    opened.is_err_and(|cause| cause == rustix::io::Errno::NOENT)
}

#[cfg(not(target_os = "linux"))]
fn is_known_absent(_: &Path) -> bool {
    false
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_has_just_appeared_and_a_link_that_leads_nowhere_are_not_absent() {
        let directory = tempfile::tempdir().unwrap();
        let [file, link] = ["file", "link"].map(|name| directory.path().join(name));
        // This has the kernel remember that neither is there.
        assert!(!file.exists() && !link.exists());
        std::fs::write(&file, "").unwrap();
        std::os::unix::fs::symlink("nowhere", &link).unwrap();
        assert!(!is_known_absent(&file) && !is_known_absent(&link));
    }
}
