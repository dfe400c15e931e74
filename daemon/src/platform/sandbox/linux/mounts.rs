//! Bubblewrap's options for the mounts of a layout.

use std::ffi::OsString;
use std::path::Path;

use super::layout::{Layout, Mount};

pub fn options(layout: &Layout) -> Vec<OsString> {
    let mut words = Vec::<OsString>::new();
    // These are made read-only at the end, since the mounts below them need their directories first.
    let mut sealed = Vec::new();
    sealed.extend(layout.mounts().all(|(path, _)| path != "/").then_some(Path::new("/")));
    for (path, mount) in layout.mounts() {
        let (option, source) = match mount {
            Mount::Read | Mount::Protected | Mount::Program => ("--ro-bind", Some(path)),
            Mount::Write => ("--bind", Some(path)),
            Mount::PrivateHome(source) => ("--bind", Some(source.as_path())),
            Mount::Bound { source, is_writable: true } => ("--bind", Some(source.as_path())),
            Mount::Bound { source, is_writable: false } => ("--ro-bind", Some(source.as_path())),
            Mount::Scratch | Mount::HiddenDirectory => ("--tmpfs", None),
            Mount::HiddenFile => ("--ro-bind", Some(Path::new("/dev/null"))),
            Mount::Directory => ("--dir", None),
            Mount::Processes => ("--proc", None),
            Mount::Devices => ("--dev", None),
            Mount::Link(_) if layout.in_private_home(path).is_some() => continue,
            Mount::Link(target) => ("--symlink", Some(target.as_path())),
        };
        words
            .extend([option.into()].into_iter().chain(source.map(Into::into)).chain([path.into()]));
        sealed.extend((*mount == Mount::HiddenDirectory).then_some(path));
    }
    // A write that nothing keeps should fail, and not seem to succeed.
    words.extend(sealed.into_iter().flat_map(|path| ["--remount-ro".into(), path.into()]));
    words
}
