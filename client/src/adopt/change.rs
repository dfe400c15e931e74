//! One write to one file, with what it takes to undo it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use gatepost_proto::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{
    document::{self, Document},
    edit::Edit,
    entry::gatepost_command,
    host::Host,
};
use crate::files;

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub host: Host,
    pub file: PathBuf,
    pub edits: Vec<Edit>,
    /// None for a file that was made.
    pub backup: Option<PathBuf>,
    /// The directories that were made for it, the innermost first.
    directories: Vec<PathBuf>,
    /// The SHA-256 of what was written.
    written: String,
}

/// A change that is ready to be written.
pub struct Prepared {
    pub change: Change,
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

impl Change {
    /// Nothing if the file already is as the edits would make it.
    pub fn prepare(
        host: Host,
        file: &Path,
        mut edits: Vec<Edit>,
        backups: &Path,
    ) -> Result<Option<Prepared>> {
        let (before, after) = match &edits[..] {
            [Edit::File { .. }] if file.exists() => return Ok(None),
            [Edit::File { text }] => (None, text.clone().into_bytes()),
            _ => {
                let mut document = Document::open(file)?;
                edits.retain(|edit| edit.is_needed(&document));
                edits.iter().try_for_each(|edit| edit.apply(&mut document))?;
                let after = document.bytes();
                (document.original, after)
            }
        };
        if edits.is_empty() {
            return Ok(None);
        }
        let change = Self {
            host,
            file: file.to_owned(),
            edits,
            backup: before.as_ref().map(|_| free_name(backups, file)),
            directories: file
                .ancestors()
                .skip(1)
                .take_while(|it| !it.exists())
                .map(Path::to_owned)
                .collect(),
            written: digest(&after),
        };
        Ok(Some(Prepared { change, before, after }))
    }

    /// Says whether all that the backup holds is in the file again.
    pub fn undo(&self) -> Result<bool> {
        let backup = self.backup.as_deref().map(document::read).transpose()?.flatten();
        let Some(now) = document::read(&self.file)? else { return Ok(self.backup.is_none()) };
        let is_untouched = digest(&now) == self.written;
        match (&self.backup, &backup) {
            (None, _) if is_untouched => return self.remove().map(|()| true),
            (_, Some(bytes)) if is_untouched => {
                return files::replace(&self.file, bytes).map(|()| true);
            }
            _ if matches!(self.edits[..], [Edit::File { .. }]) => return Ok(true),
            _ => {}
        }
        let mut document = Document::parse(&self.file, Some(now))?;
        if let (Some(missing), None) = (&self.backup, &backup) {
            self.check_needs_no_backup(&document, missing)?;
        }
        let unchanged = document.bytes();
        let is_whole = self.revert(&mut document, &Document::parse(&self.file, backup)?)?;
        if document.bytes() != unchanged {
            files::replace(&self.file, &document.bytes())?;
        }
        Ok(is_whole)
    }

    pub fn revert(&self, document: &mut Document, before: &Document) -> Result<bool> {
        self.edits
            .iter()
            .rev()
            .try_fold(true, |is_whole, edit| Ok(edit.revert(document, before)? && is_whole))
    }

    fn remove(&self) -> Result<()> {
        files::remove(&self.file)?;
        // One that has other files by now stays.
        self.directories.iter().for_each(|directory| drop(fs::remove_dir(directory)));
        Ok(())
    }

    fn check_needs_no_backup(&self, document: &Document, missing: &Path) -> Result<()> {
        let is_in_place = |edit: &Edit| matches!(edit, Edit::Entry { at, .. } if gatepost_command(&document.get(at)).is_some());
        if !self.edits.iter().any(is_in_place) {
            return Ok(());
        }
        let message = format!(
            "the earlier entries of {} were in {}, which is gone",
            self.file.display(),
            missing.display()
        );
        let hint = "put that file back, or replace Gatepost's entries by hand; then run this again";
        Err(Error::new(ErrorCode::NotFound, message, hint))
    }
}

fn free_name(directory: &Path, file: &Path) -> PathBuf {
    let stem = format!("{}.gatepost-backup", file.file_name().unwrap_or_default().display());
    let (mut name, mut number) = (directory.join(&stem), 1);
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = directory.join(format!("{stem}-{number}"));
    }
    name
}

pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
