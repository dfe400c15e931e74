//! What a repository's branches held when a run began. A checkout may bring any of that.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use serde::{Deserialize, Serialize};

use super::config;
use super::program::{self, Git};
use super::repository::GitDirectories;
use crate::platform::sandbox::linux::directory::{self, DirectoryOpener};

/// Git looks into each of these commits for each path that it is asked about.
const MAX_TIPS: usize = 32;
const MAX_LOOSE_REFS: usize = 200;
const MAX_FILE_BYTES: usize = 8 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Branches {
    git: Git,
    /// An empty repository of Gatepost's own, so that git obeys no setting of the real one.
    reader: PathBuf,
    objects: PathBuf,
    /// The commits. That of `HEAD` is the first.
    tips: Vec<String>,
    /// Whether there are more than these.
    is_partial: bool,
}

impl Branches {
    /// Nothing for a repository without commits. `reader` is a directory that may be made.
    pub fn read(git: Git, directories: &GitDirectories, reader: PathBuf) -> Option<Self> {
        let text = |path: PathBuf| {
            let content = directory::read(&path, MAX_FILE_BYTES).unwrap_or_default();
            String::from_utf8_lossy(&content).into_owned()
        };
        let common = &directories.common;
        let packed = text(common.join("packed-refs"));
        let packed = packed.lines().filter_map(|line| line.split_once(' '));
        let packed = Vec::from_iter(packed.filter(|(_, name)| !name.starts_with("refs/tags/")));
        let head = text(directories.own.join("HEAD"));
        let current = head.trim().strip_prefix("ref: ").into_iter().flat_map(|name| {
            let of_packed = packed.iter().find(|it| it.1 == name).map(|it| it.0.to_owned());
            [text(common.join(name)), of_packed.unwrap_or_default()]
        });
        let all = current.chain([head.clone()]).chain(loose_refs(common).into_iter().map(text));
        let all = all.chain(packed.iter().map(|it| it.0.to_owned())).map(|it| it.trim().to_owned());
        let is_id =
            |it: &str| [40, 64].contains(&it.len()) && it.bytes().all(|it| it.is_ascii_hexdigit());
        let mut seen = BTreeSet::new();
        let distinct = all.filter(|it| is_id(it) && seen.insert(it.clone()));
        let mut tips = Vec::from_iter(distinct.take(MAX_TIPS + 1));
        let is_partial = tips.len() > MAX_TIPS;
        tips.truncate(MAX_TIPS);
        let objects = common.join("objects");
        (!tips.is_empty()).then_some(Self { git, reader, objects, tips, is_partial })
    }

    /// Those of these paths from the top that a checkout of another branch may change.
    pub fn differing<'a>(&self, paths: &[&'a Path]) -> Vec<&'a Path> {
        if self.tips.len() == 1 || paths.is_empty() {
            return Vec::new();
        }
        let answer = self.ask("--batch-check=%(objectname)", paths).unwrap_or_default();
        let answer = String::from_utf8_lossy(&answer);
        let ids =
            Vec::from_iter(answer.lines().map(|it| (!it.ends_with(" missing")).then_some(it)));
        let differs = |ids: &[Option<&str>]| {
            ids.iter().any(|it| *it != ids[0]) || self.is_partial && ids[0].is_some()
        };
        let each = paths.iter().zip(ids.chunks(self.tips.len()));
        each.filter(|(_, ids)| differs(ids)).map(|(path, _)| *path).collect()
    }

    /// Whether one of the branches has this content at this path.
    pub fn have(&self, path: &Path, content: &[u8]) -> bool {
        let wanted = [format!("blob {}\n", content.len()).as_bytes(), content, b"\n"].concat();
        let answer = self.ask("--batch", &[path]).unwrap_or_default();
        memchr::memmem::find(&answer, &wanted).is_some()
    }

    fn ask(&self, option: &str, paths: &[&Path]) -> Option<Vec<u8>> {
        self.make_reader()?;
        let mut questions = String::new();
        for path in paths {
            let path = path.to_str().filter(|it| !it.contains('\n'))?;
            questions.extend(self.tips.iter().map(|tip| format!("{tip}:{path}\n")));
        }
        let mut command = self.git.command(&self.reader);
        command.env("GIT_OBJECT_DIRECTORY", &self.objects).env("GIT_CONFIG_NOSYSTEM", "1");
        program::answer(command.args(["cat-file", option, "--buffer"]), questions.as_bytes()).ok()
    }

    fn make_reader(&self) -> Option<()> {
        if self.reader.join("HEAD").exists() {
            return Some(());
        }
        fs::create_dir_all(self.reader.join("refs")).ok()?;
        if self.tips[0].len() == 64 {
            let settings =
                [("core.repositoryformatversion", "1"), ("extensions.objectformat", "sha256")];
            let settings = settings.map(|(name, value)| config::Setting::named(name, Some(value)));
            fs::write(self.reader.join("config"), config::write(settings.iter().flatten())).ok()?;
        }
        fs::write(self.reader.join("HEAD"), "ref: refs/heads/main\n").ok()
    }
}

fn loose_refs(common: &Path) -> Vec<PathBuf> {
    let mut directories = vec![common.join("refs/remotes"), common.join("refs/heads")];
    let mut files = Vec::new();
    for _ in 0..MAX_LOOSE_REFS {
        let Some(path) = directories.pop().filter(|_| files.len() < MAX_LOOSE_REFS) else { break };
        let entries = DirectoryOpener::default().open(&path).and_then(|it| it.entries());
        for entry in entries.into_iter().flatten().take(MAX_LOOSE_REFS) {
            let list =
                if entry.kind == FileType::Directory { &mut directories } else { &mut files };
            list.push(path.join(entry.name));
        }
    }
    files
}
