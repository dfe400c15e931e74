//! The record of what `import`, `connect` and `setup` did, by which they are undone.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use gatepost_proto::{Error, ErrorCode, Places, Result};
use serde::{Deserialize, Serialize};

use super::{
    change::{Change, Prepared},
    document::{self, Document},
    edit::Edit,
    host::Host,
    imported::Imported,
};
use crate::files;

const FORMAT: u32 = 1;

pub struct Ledger {
    path: PathBuf,
    /// For the backups that might be committed with their keys if they lay beside their files.
    backups: PathBuf,
    pub made: Made,
    _lock: File,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Made {
    format: u32,
    changes: Vec<Change>,
    pub profiles: Vec<Host>,
    pub rules: Vec<(Host, String)>,
    pub labels: Vec<Imported>,
    pub service: bool,
}

impl Ledger {
    pub fn open(places: &Places) -> Result<Self> {
        let (path, lock) =
            (places.state_dir().join("adoption.json"), places.run_dir().join("adoption.lock"));
        let _lock = files::make_directory(&places.run_dir())
            .and_then(|()| File::create(&lock))
            .and_then(|file| file.try_lock().map(|()| file).map_err(Into::into))
            .map_err(|cause| {
                let message = format!("cannot lock {}: {cause}", lock.display());
                Error::new(
                    ErrorCode::LimitReached,
                    message,
                    "wait for the other gatepost setup or connect to end",
                )
                .retryable()
            })?;
        let unreadable = |cause: String, hint: &str| {
            Error::new(
                ErrorCode::InvalidConfig,
                format!("cannot use {}: {cause}", path.display()),
                hint,
            )
        };
        let made: Made = match document::read(&path)? {
            None => Made::default(),
            Some(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
                unreadable(
                    cause.to_string(),
                    "move it away, and restore agents' files from their .gatepost-backup copies",
                )
            })?,
        };
        if made.format > FORMAT {
            return Err(unreadable("a newer Gatepost wrote it".to_owned(), "upgrade Gatepost"));
        }
        let made = Made { format: FORMAT, ..made };
        Ok(Self { path, backups: places.state_dir().join("backups"), made, _lock })
    }

    pub fn save(&self) -> Result<()> {
        files::replace(&self.path, &serde_json::to_vec_pretty(&self.made).map_err(Error::internal)?)
    }

    /// The agents whose files it has changed.
    pub fn hosts(&self) -> Vec<Host> {
        let is_changed = |host: &Host| self.made.changes.iter().any(|change| change.host == *host);
        Host::all().iter().copied().filter(is_changed).collect()
    }

    /// Whether an entry of Gatepost's has been put there, even if the person has since taken it out.
    pub fn has_written(&self, file: &Path, at: &[String]) -> bool {
        let mut edits = self
            .made
            .changes
            .iter()
            .filter(|change| change.file == file)
            .flat_map(|change| &change.edits);
        edits.any(|edit| matches!(edit, Edit::Entry { at: its, .. } if its == at))
    }

    /// The backup and the record come first, so a crash leaves nothing that cannot be undone.
    pub fn write(
        &mut self,
        host: Host,
        file: &Path,
        edits: Vec<Edit>,
        is_in_project: bool,
    ) -> Result<Option<Change>> {
        let beside =
            file.parent().filter(|directory| !is_in_project && !is_in_repository(directory));
        let backups = beside.unwrap_or(&self.backups);
        let Some(Prepared { change, before, after }) = Change::prepare(host, file, edits, backups)?
        else {
            return Ok(None);
        };
        if let Some((backup, before)) = change.backup.as_ref().zip(before.as_ref()) {
            files::replace(backup, before)?;
        }
        self.made.changes.push(change.clone());
        let written = self.save().and_then(|()| match document::read(file)? == before {
            true => files::replace(file, &after),
            false => Err(Error::invalid(
                format!("{} is being changed", file.display()),
                "close the agent, then run this again",
            )),
        });
        if written.is_err() {
            self.made.changes.pop();
            let _ =
                self.save().and_then(|()| change.backup.as_deref().map(files::remove).transpose());
        }
        written.map(|()| Some(change))
    }

    /// Undoes the agent's latest change. Its backup stays only if it holds something that the file does not.
    pub fn undo_last(&mut self, host: Host) -> Result<Option<Change>> {
        let Some(index) = self.made.changes.iter().rposition(|change| change.host == host) else {
            return Ok(None);
        };
        let is_whole = self.made.changes[index].undo()?;
        let mut change = self.made.changes.remove(index);
        self.save()?;
        change.backup.take_if(|_| is_whole).as_deref().map(files::remove).transpose()?;
        Ok(Some(change))
    }

    /// A file as it would be without Gatepost's edits, which must not pass for the person's.
    pub fn as_the_person_has_it(&self, file: &Path) -> Result<Document> {
        let (mut document, nothing) = (Document::open(file)?, Document::parse(file, None)?);
        for change in self.made.changes.iter().rev().filter(|change| change.file == file) {
            change.revert(&mut document, &nothing)?;
        }
        Ok(document)
    }
}

fn is_in_repository(directory: &Path) -> bool {
    dunce::canonicalize(directory)
        .is_ok_and(|real| real.ancestors().any(|it| it.join(".git").exists()))
}
