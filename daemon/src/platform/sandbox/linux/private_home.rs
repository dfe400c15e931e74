//! Making room for mounts and links in the private home. The server writes there, so a link that it
//! has left must never be followed.

use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::layout::{Layout, Mount};

const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW).union(OFlags::CLOEXEC);

pub fn prepare(layout: &Layout) -> io::Result<()> {
    for (path, mount) in layout.mounts() {
        let Some((home, rest)) = layout.in_private_home(path) else { continue };
        let mut directory = fs::open(home, DIRECTORY, Mode::empty())?;
        for name in rest.parent().into_iter().flatten() {
            directory = enter(&directory, name.as_ref())?;
        }
        let name = Path::new(rest.file_name().unwrap_or_default());
        match mount {
            // Another process of the server may be using the link.
            Mount::Link(target)
                if fs::readlinkat(&directory, name, [])
                    .is_ok_and(|it| it.as_bytes() == target.as_os_str().as_encoded_bytes()) => {}
            Mount::Link(target) => {
                clear(&directory, name, FileType::Unknown);
                fs::symlinkat(target, &directory, name)?;
            }
            Mount::Bound { source, .. } if !source.is_dir() => {
                clear(&directory, name, FileType::RegularFile)
            }
            Mount::Bound { .. } | Mount::PrivateHome(_) | Mount::Scratch => {
                drop(enter(&directory, name)?)
            }
            _ if path.is_dir() => drop(enter(&directory, name)?),
            _ => clear(&directory, name, FileType::RegularFile),
        }
    }
    Ok(())
}

fn enter(directory: &OwnedFd, name: &Path) -> io::Result<OwnedFd> {
    clear(directory, name, FileType::Directory);
    // If this fails for any reason but that it is there, so does the opening.
    let _ = fs::mkdirat(directory, name, Mode::RWXU);
    Ok(fs::openat(directory, name, DIRECTORY, Mode::empty())?)
}

/// Removes what is in the way. If that fails, so does the start.
fn clear(directory: &OwnedFd, name: &Path, wanted: FileType) {
    let found = fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW)
        .map(|it| FileType::from_raw_mode(it.st_mode));
    let _ = match found {
        Ok(FileType::Directory) if wanted != FileType::Directory => {
            fs::unlinkat(directory, name, AtFlags::REMOVEDIR)
        }
        Ok(found) if found != wanted => fs::unlinkat(directory, name, AtFlags::empty()),
        _ => Ok(()),
    };
}
