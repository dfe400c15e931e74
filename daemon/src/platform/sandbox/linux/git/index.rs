//! The list of a repository's tracked files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::platform::sandbox::linux::directory::DirectoryOpener;

const MAX_BYTES: usize = 256 << 20;
/// An index that is split has most of its entries in a shared file, of which old ones are kept.
const MAX_SHARED_FILES: usize = 4;

const SUBMODULE: u32 = 0o160_000;
pub const LINK: u32 = 0o120_000;

pub struct Tracked<'a> {
    /// From the top of the worktree.
    pub path: &'a Path,
    pub mode: u32,
    /// The size of the file, and the second of its last change, when git last looked at it.
    pub size: u32,
    pub modified: u32,
}

impl Tracked<'_> {
    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE
    }
}

/// Gives each entry of the index in a git directory to `take`. It is false if that cannot be read.
pub fn each_entry(git_directory: &Path, mut take: impl FnMut(Tracked)) -> bool {
    let Ok(directory) = DirectoryOpener::default().open(git_directory) else { return false };
    let names = directory.entries().into_iter().flatten().map(|it| it.name);
    let shared = names.filter(|it| it.as_bytes().starts_with(b"sharedindex."));
    let own = directory.kind_of("index").map(|_| "index".into());
    shared.take(MAX_SHARED_FILES).chain(own).all(|name| {
        let content = directory.read(name, MAX_BYTES).unwrap_or_default();
        // The file does not say whether its ids are of SHA-1 or SHA-256, and only one reading fits.
        let id_bytes = [20, 32].into_iter().find(|it| read(&content, *it, &mut |_| ()).is_some());
        id_bytes.and_then(|it| read(&content, it, &mut take)).is_some()
    })
}

fn read(content: &[u8], id_bytes: usize, take: &mut dyn FnMut(Tracked)) -> Option<()> {
    let number =
        |bytes: &[u8], at: usize| Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?));
    let version = number(content.strip_prefix(b"DIRC")?, 0)?;
    let mut rest = content.get(12..)?;
    let mut name = Vec::new();
    for _ in 0..number(content, 8)? {
        // An entry has ten numbers of four bytes, its id, two or four bytes of flags, and its name.
        let flags = u16::from_be_bytes(*rest.get(40 + id_bytes..)?.first_chunk()?);
        let has_more_flags = flags & 0x4000 != 0;
        let mut at = 42 + id_bytes + 2 * usize::from(has_more_flags);
        // Version 4 says how much of the last name to drop, and does not pad its entries.
        let dropped = if version == 4 { varying_number(rest, &mut at)? } else { name.len() };
        name.truncate(name.len().checked_sub(dropped)?);
        let length = memchr::memchr(0, rest.get(at..)?)?;
        name.extend(&rest[at..at + length]);
        if usize::from(flags & 0xfff) != name.len().min(0xfff) {
            return None;
        }
        let path = Path::new(OsStr::from_bytes(&name));
        take(Tracked {
            path,
            mode: number(rest, 24)?,
            size: number(rest, 36)?,
            modified: number(rest, 8)?,
        });
        let end = at + length + 1;
        rest = rest.get(if version == 4 { end } else { end.next_multiple_of(8) }..)?;
    }
    Some(())
}

fn varying_number(bytes: &[u8], at: &mut usize) -> Option<usize> {
    let mut number = 0_usize;
    loop {
        let byte = *bytes.get(*at)?;
        *at += 1;
        number |= usize::from(byte & 0x7f);
        if byte & 0x80 == 0 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(128)?;
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, process::Command};

    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn each_form_of_index_that_git_writes_is_read_and_a_cut_one_is_not() {
        let long = format!("work/a/{}", "b".repeat(200));
        for (format, option) in [
            ("sha1", "--index-version=2"),
            ("sha1", "--split-index"),
            ("sha1", "--index-version=4"),
            ("sha256", "--index-version=2"),
        ] {
            let disk = Disk::with(&[&long, "work/a/c"]);
            fs::write(disk.0.join("work/a/c"), "four").unwrap();
            let script = format!(
                "git init -q --object-format={format} && git add -A && git update-index {option}"
            );
            let mut shell = Command::new("sh");
            shell.args(["-c", &script]).current_dir(disk.0.join("work")).env("HOME", &disk.0);
            assert!(shell.status().unwrap().success());
            let (git, mut sizes) = (disk.0.join("work/.git"), Vec::new());
            assert!(each_entry(&git, |it| sizes.extend((it.path == "a/c").then_some(it.size))));
            assert_eq!(sizes, [4], "{format} {option}");
            fs::write(git.join("index"), b"DIRC\0\0\0\x02\0\0\0\x01cut").unwrap();
            assert!(!each_entry(&git, |_| ()));
        }
    }
}
