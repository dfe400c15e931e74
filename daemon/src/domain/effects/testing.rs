//! A made-up disk, for the tests and the fuzzer.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use super::{
    Contents, Disk, Narrowing, Site,
    path::{self, Place},
};

pub const HOME: &str = "/home/me";
pub const PROJECT: &str = "/home/me/project";
const WORKTREE: &str = "/home/me/project-fix";
const FILES: [&str; 8] = [
    "/home/me/project/.env",
    "/home/me/project/.git/HEAD",
    "/home/me/project/README.md",
    "/home/me/project/src/a.rs",
    "/home/me/project/src/b.rs",
    "/home/me/shop/.git/HEAD",
    "/home/me/shop/src/main.go",
    "/tmp/old/a.txt",
];

/// It has `FILES`. In the project, `link` leads to `/etc` and `AGENTS.md` to `README.md`. It takes
/// `.env` for the one guarded file.
pub struct SampleDisk;

pub fn site() -> Site<'static> {
    static TEMPORARY: LazyLock<[PathBuf; 1]> = LazyLock::new(|| ["/tmp".into()]);
    Site {
        disk: &SampleDisk,
        home: HOME.as_ref(),
        workspace: Some(PROJECT.as_ref()),
        temporary: &*TEMPORARY,
    }
}

impl Disk for SampleDisk {
    fn place(&self, path: &Path) -> Option<Place> {
        let moved = |path: &Path, from: &str, to: &str| {
            path.strip_prefix(from)
                .map_or(path.to_owned(), |rest| Path::new(to).join(rest).components().collect())
        };
        let named = path::lexical(path);
        let real = moved(&named, "/home/me/project/link", "/etc");
        let real = moved(&real, "/home/me/project/AGENTS.md", "/home/me/project/README.md");
        let exists = FILES.iter().any(|file| Path::new(file).starts_with(&real));
        let is_file = FILES.iter().any(|file| Path::new(file) == real);
        Some(Place {
            exists,
            is_directory: if exists { !is_file } else { real.extension().is_none() },
            in_workspace: vec![moved(&real, WORKTREE, PROJECT)],
            readings: vec![real],
            names: vec![named],
        })
    }

    fn names_in(&self, directory: &Path) -> Option<Vec<String>> {
        let directory = path::lexical(directory);
        let name = |file: &&str| {
            let first = Path::new(file).strip_prefix(&directory).ok()?.iter().next()?;
            Some(first.to_string_lossy().into_owned())
        };
        Some(BTreeSet::from_iter(FILES.iter().filter_map(name)).into_iter().collect())
    }

    fn repository_of(&self, path: &Path) -> Option<PathBuf> {
        [PROJECT, "/home/me/shop"].map(PathBuf::from).into_iter().find(|it| path.starts_with(it))
    }

    fn reveals_secret_below(&self, directory: &Place, narrowing: &Narrowing) -> bool {
        !self.guarded_below(directory, narrowing).guarded.is_empty()
            && narrowing.lines.show_some_of(b"KEY=1")
    }

    fn guarded_below(&self, directory: &Place, narrowing: &Narrowing) -> Contents {
        let file = Path::new(FILES[0]);
        let is_reached = file.starts_with(&directory.readings[0])
            && narrowing.includes_name(".env")
            && !narrowing.skips_hidden
            && !narrowing.skips_ignored;
        Contents {
            guarded: Vec::from_iter(self.place(file).filter(|_| is_reached)),
            is_cut_short: false,
        }
    }
}
