//! Telling what a server wrote beside its program from what an installer put there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gatepost_proto::{Error, Result};
use sha2::{Digest as _, Sha256};

use crate::platform::files;

const MAX_FILES: usize = 1_000_000;

/// The digest of each of some files, by its path from the root of their tree.
pub type Digests = BTreeMap<String, String>;

/// A directory of packages that a server runs from: an install, or a part of npx's or uvx's cache.
pub struct Tree {
    /// It has no links in it.
    pub root: PathBuf,
    pub shipped: Shipped,
    /// The paths from the root that only the installer and Gatepost write.
    pub own: &'static [&'static str],
    /// The file that lists the written files of which another tree has a copy, or that nobody needs.
    pub spare_list: PathBuf,
}

/// Which files of a tree are the installer's.
pub enum Shipped {
    Listed(Digests),
    /// Those that were last changed no later than this, for a tree of which there is no list.
    Until(SystemTime),
}

/// What a tree holds now.
#[derive(Default)]
pub struct Scan {
    /// The files that are new or changed since the install, with their digests.
    pub written: BTreeMap<PathBuf, String>,
    /// The directories that hold a file of the installer's, at any depth.
    pub shipped_directories: BTreeSet<PathBuf>,
}

impl Tree {
    /// It follows no link, since a server may have made it.
    pub fn scan(&self) -> Result<Scan> {
        self.walk().map_err(|cause| {
            let message = format!("cannot read {}: {cause}", self.root.display());
            error!(InvalidConfig, message, "make all of it readable, then try again")
        })
    }

    fn walk(&self) -> io::Result<Scan> {
        let mut scan = Scan::default();
        let mut directories = vec![PathBuf::new()];
        let mut count = 0;
        while let Some(directory) = directories.pop() {
            let Some(entries) = unless_gone(fs::read_dir(self.root.join(&directory)))? else {
                continue;
            };
            for entry in entries {
                let entry = entry?;
                let path = directory.join(entry.file_name());
                count += 1;
                if count > MAX_FILES {
                    return Err(io::Error::other(format!("it has over {MAX_FILES} files")));
                }
                if path.ends_with("__pycache__")
                    || self.own.iter().any(|own| path == Path::new(own))
                {
                    continue;
                }
                let kind = entry.file_type()?;
                if kind.is_dir() {
                    directories.push(path);
                } else if kind.is_file() || kind.is_symlink() {
                    match unless_gone(self.digest_if_written(&path))? {
                        Some(Some(digest)) => drop(scan.written.insert(path, digest)),
                        Some(None) if !scan.shipped_directories.contains(&directory) => {
                            scan.shipped_directories.extend(directory.ancestors().map(Into::into));
                        }
                        _ => {}
                    }
                }
            }
        }
        Ok(scan)
    }

    fn digest_if_written(&self, path: &Path) -> io::Result<Option<String>> {
        match &self.shipped {
            Shipped::Listed(listed) => {
                Ok(Some(self.digest(path)?).filter(|digest| listed.get(&key(path)) != Some(digest)))
            }
            Shipped::Until(end) => {
                let changed = self.root.join(path).symlink_metadata()?.modified()?;
                (changed > *end).then(|| self.digest(path)).transpose()
            }
        }
    }

    pub fn digest(&self, path: &Path) -> io::Result<String> {
        let mut hasher = Sha256::new();
        match fs::read_link(self.root.join(path)) {
            Ok(target) => {
                hasher.update([b"link to ", target.as_os_str().as_encoded_bytes()].concat())
            }
            Err(_) => drop(io::copy(&mut self.open(path)?, &mut hasher)?),
        }
        Ok(format!("{:x}", base16ct::HexDisplay(&hasher.finalize())))
    }

    pub fn open(&self, path: &Path) -> io::Result<File> {
        let file = File::open(self.root.join(path))?;
        // A sandboxed server that still runs could put a link on the way, to get a copy of another file.
        #[cfg(target_os = "linux")]
        {
            let descriptor = std::os::fd::AsRawFd::as_raw_fd(&file);
            if !fs::read_link(format!("/proc/self/fd/{descriptor}"))?.starts_with(&self.root) {
                return Err(io::Error::other(format!("{} leads elsewhere", path.display())));
            }
        }
        Ok(file)
    }

    pub fn is_listed(&self, path: &Path) -> bool {
        matches!(&self.shipped, Shipped::Listed(listed) if listed.contains_key(&key(path)))
    }

    /// The written files that may be replaced or deleted, as long as they have these digests.
    pub fn spare(&self) -> Digests {
        read_digests(&self.spare_list).unwrap_or_default()
    }

    pub fn set_spare(&self, spare: &Digests) -> Result<()> {
        if spare.is_empty() {
            return remove_digests(&self.spare_list);
        }
        write_digests(&self.spare_list, spare)
    }

    /// The written files that exist nowhere else.
    pub fn written_only_here(&self) -> Result<Vec<PathBuf>> {
        let spare = self.spare();
        let mut written = self.scan()?.written;
        written.retain(|path, digest| spare.get(&key(path)) != Some(&*digest));
        Ok(written.into_keys().collect())
    }

    /// Moves the written files that exist nowhere else into a directory of their own.
    pub fn move_out_written(&self, into: &Path) -> Result<()> {
        for path in self.written_only_here()? {
            let place = into.join(&path);
            files::private_dir(place.parent().unwrap_or(into))?;
            fs::rename(self.root.join(path), &place)
                .map_err(|it| files::unwritable(&place, &it))?;
        }
        Ok(())
    }
}

impl Scan {
    pub fn digests(&self) -> Digests {
        self.written.iter().map(|(path, digest)| (key(path), digest.clone())).collect()
    }
}

pub fn key(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

pub fn read_digests(file: &Path) -> Option<Digests> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

pub fn write_digests(file: &Path, digests: &Digests) -> Result<()> {
    files::replace(file, &serde_json::to_vec(digests).map_err(Error::internal)?)
}

pub fn remove_digests(file: &Path) -> Result<()> {
    unless_gone(fs::remove_file(file)).map(drop).map_err(|cause| files::unwritable(file, &cause))
}

/// A server that still runs makes and removes temporary files.
pub fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
