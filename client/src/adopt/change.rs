//! The edits to one file since its backup was made, with what it takes to undo them.

use std::{
    fs,
    path::{Path, PathBuf},
};

use gatepost_proto::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    agents::Host,
    documents::{self, Document, Edit, Purpose, Step, transport::gatepost_command},
    files,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub host: Host,
    pub file: PathBuf,
    pub edits: Vec<Step>,
    /// None for a file that was made.
    pub backup: Option<PathBuf>,
    /// The directories that were made for it, the innermost first.
    directories: Vec<PathBuf>,
    /// The SHA-256 of what was written. Empty once others have changed the file as well.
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
        wanted: Vec<Step>,
        backups: &Path,
    ) -> Result<Option<Prepared>> {
        let Some(first) = wanted.first() else { return Ok(None) };
        let mut document = first.edit.document(file, documents::read(file)?)?;
        let mut edits = Vec::new();
        for step in wanted {
            if !edits.contains(&step) && step.edit.is_needed(&document) {
                step.edit.apply(&mut document)?;
                edits.push(step);
            }
        }
        if edits.is_empty() {
            return Ok(None);
        }
        let after = document.bytes();
        let before = document.original;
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

    /// This change with the edits of a later one, if its own backup does for both.
    pub fn extended(&self, later: &Prepared) -> Result<Option<Self>> {
        let backup = self.before()?;
        let is_untouched = self.wrote(later.before.as_deref());
        let now = self.document(later.before.clone())?;
        let mut places = later.change.edits.iter().filter_map(|step| step.edit.replaces_at());
        let only_adds = places.all(|at| now.get(at).is_null() && backup.get(at).is_null());
        let is_sound = self.host == later.change.host
            && later.before.is_some()
            && self.backup.is_some() == backup.original.is_some();
        Ok((is_sound && (is_untouched || only_adds)).then(|| Self {
            edits: [&self.edits[..], &later.change.edits].concat(),
            written: if is_untouched { later.change.written.clone() } else { String::new() },
            ..self.clone()
        }))
    }

    /// The file as it was before. It is empty if there was none, or if the backup is gone.
    pub fn before(&self) -> Result<Document> {
        self.document(self.backup.as_deref().map(documents::read).transpose()?.flatten())
    }

    /// Alters what this change left, which is now in `holder`: the file itself, or the backup of
    /// the next change. An untouched file can then still be restored byte for byte.
    pub fn revise(
        &mut self,
        holder: &Path,
        alter: &dyn Fn(&mut Document) -> Result<()>,
    ) -> Result<()> {
        let Some(old) = documents::read(holder)? else { return Ok(()) };
        let mut document = self.document(Some(old.clone()))?;
        let unchanged = document.bytes();
        alter(&mut document)?;
        if document.bytes() != unchanged {
            files::replace(holder, &document.bytes())?;
            if self.wrote(Some(&old)) {
                self.written = digest(&document.bytes());
            }
        }
        Ok(())
    }

    /// Says whether all that the backup holds is in the file again.
    pub fn undo(&self) -> Result<bool> {
        let backup = self.backup.as_deref().map(documents::read).transpose()?.flatten();
        let Some(now) = documents::read(&self.file)? else { return Ok(self.backup.is_none()) };
        match (&self.backup, &backup) {
            (None, _) if self.wrote(Some(&now)) => return self.remove().map(|()| true),
            (_, Some(bytes)) if self.wrote(Some(&now)) => {
                return files::replace(&self.file, bytes).map(|()| true);
            }
            _ => {}
        }
        let mut document = self.document(Some(now))?;
        if let (Some(missing), None) = (&self.backup, &backup) {
            self.check_needs_no_backup(&document, missing)?;
        }
        let unchanged = document.bytes();
        let is_whole = self.revert(&mut document, &self.document(backup)?)?;
        if self.backup.is_none() && document.text().trim().is_empty() {
            self.remove()?;
        } else if document.bytes() != unchanged {
            files::replace(&self.file, &document.bytes())?;
        }
        Ok(is_whole)
    }

    /// Takes the edits out of a copy that the agent has since made of the file.
    pub fn revert_in(&self, copy: &Path) -> Result<()> {
        let mut document = Document::open(copy)?;
        let unchanged = document.bytes();
        self.revert(&mut document, &self.before()?)?;
        if document.bytes() == unchanged { Ok(()) } else { files::replace(copy, &document.bytes()) }
    }

    pub fn revert(&self, document: &mut Document, before: &Document) -> Result<bool> {
        self.edits.iter().rev().try_fold(true, |is_whole, Step { edit, purpose }| {
            if let (Purpose::TakenOut, Some(at)) = (purpose, edit.replaces_at())
                && document.get(at).is_null()
            {
                document.copy(at, before)?;
            }
            Ok(edit.revert(document, before)? && is_whole)
        })
    }

    pub fn is_of_text(&self) -> bool {
        self.edits.iter().any(|step| matches!(step.edit, Edit::File { .. }))
    }

    fn document(&self, bytes: Option<Vec<u8>>) -> Result<Document> {
        match self.edits.first() {
            Some(step) => step.edit.document(&self.file, bytes),
            // All its edits were taken back, and nothing is left to tell the kind of its file by.
            None => Document::parse(&self.file, bytes.clone())
                .or_else(|_| Document::plain(&self.file, bytes)),
        }
    }

    fn wrote(&self, bytes: Option<&[u8]>) -> bool {
        bytes.is_some_and(|bytes| digest(bytes) == self.written)
    }

    fn remove(&self) -> Result<()> {
        files::remove(&self.file)?;
        // One that has other files by now stays.
        self.directories.iter().for_each(|directory| drop(fs::remove_dir(directory)));
        Ok(())
    }

    fn check_needs_no_backup(&self, document: &Document, missing: &Path) -> Result<()> {
        let is_in_place = |edit: &Edit| matches!(edit, Edit::Entry { at, .. } if gatepost_command(&document.get(at)).is_some());
        if !self.edits.iter().any(|step| is_in_place(&step.edit)) {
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

pub fn free_name(directory: &Path, file: &Path) -> PathBuf {
    let stem = format!("{}.gatepost-backup", file.file_name().unwrap_or_default().display());
    let mut name = directory.join(&stem);
    let mut number = 1;
    while name.symlink_metadata().is_ok() {
        number += 1;
        name = directory.join(format!("{stem}-{number}"));
    }
    name
}

pub fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
