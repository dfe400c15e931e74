//! The spellings of a path that macOS has beside links, and that its `realpath` leaves as they are.
//!
//! | Spelling | What it names |
//! |---|---|
//! | `/System/Volumes/Data/Users/a` | `/Users/a`, since a firmlink joins the two directories |
//! | `/.nofollow/Users/a`, `/.resolve/FLAGS/Users/a` | `/Users/a`, with options for the look-up |
//! | `/.vol/DEVICE/INODE`, `/.file/id=…` | Whichever file has that number |
//! | `FILE/..namedfork/rsrc` | A part of that file |

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use gatepost_proto::system::System;

const DATA_VOLUME: &str = "/System/Volumes/Data";
const LIST: &str = "/usr/share/firmlinks";
/// These hold even if the system's list cannot be read.
const USUAL: [&str; 7] =
    ["Applications", "Library", "Users", "Volumes", "opt", "private", "usr/local"];

/// Each directory of the data volume that is also somewhere else, with that other place.
pub struct Firmlinks(Vec<(PathBuf, PathBuf)>);

impl Firmlinks {
    /// Nothing on another system.
    pub fn of_machine() -> Option<&'static Self> {
        static OWN: LazyLock<Firmlinks> =
            LazyLock::new(|| Firmlinks::parse(&fs::read_to_string(LIST).unwrap_or_default()));
        (System::current() == System::MacOs).then(|| &*OWN)
    }

    /// Each line has a place, a tab, and its directory in the data volume.
    pub fn parse(list: &str) -> Self {
        let listed = list.lines().filter_map(|line| line.split_once('\t'));
        let all = listed.chain(USUAL.map(|it| (it, it)));
        let link = |(place, inside): (&str, &str)| {
            (Path::new(DATA_VOLUME).join(inside), Path::new("/").join(place))
        };
        Self(all.map(link).collect())
    }

    /// The usual spelling of a path whose parent has it already. It fails for a file that has no name here.
    pub fn respell(&self, path: PathBuf) -> io::Result<PathBuf> {
        let is_by_number = ["/.vol", "/.file"].iter().any(|it| below(&path, it).is_some());
        if is_by_number || path.iter().any(|name| name.eq_ignore_ascii_case("..namedfork")) {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let flags = below(&path, "/.resolve").filter(|it| !it.as_os_str().is_empty());
        if flags.is_some() || below(&path, "/.nofollow").is_some() {
            return Ok("/".into());
        }
        let joined = self.0.iter().find_map(|(inside, place)| {
            Some(place.components().chain(below(&path, inside)?.components()).collect())
        });
        Ok(joined.unwrap_or(path))
    }
}

/// Whether the files below this directory include all the user's, under other names.
pub fn holds_data_volume(directory: &Path) -> bool {
    directory.parent().is_some() && below(DATA_VOLUME.as_ref(), directory).is_some()
}

/// The rest of a path below a directory, in any case.
fn below(path: &Path, directory: impl AsRef<Path>) -> Option<&Path> {
    let mut rest = path.iter();
    let is_next = |name: &OsStr| rest.next().is_some_and(|it| it.eq_ignore_ascii_case(name));
    directory.as_ref().iter().all(is_next).then_some(rest.as_path())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_data_volume_and_what_is_above_it_hold_the_users_files_under_other_names() {
        let holds = |directory: &str| holds_data_volume(directory.as_ref());
        assert!(["/System/Volumes/Data", "/system/volumes", "/System"].into_iter().all(holds));
        assert!(!["/", "/System/Library", "/System/Volumes/Data/a"].into_iter().any(holds));
    }
}
