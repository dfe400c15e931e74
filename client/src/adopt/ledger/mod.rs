//! The record of what `import`, `connect` and `setup` did, by which they are undone.

mod backups;
mod migration;

use std::{
    fs::{File, TryLockError},
    io,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use clap::ValueEnum;
use gatepost_proto::{Error, ErrorCode, Name, Places, Result};
use serde::{Deserialize, Serialize};

use super::{
    change::{Change, Prepared},
    imported::Imported,
};
use crate::{
    agents::{Folders, Host, Settings},
    documents::{
        self, Document, Edit, Edits, Place, Purpose, Step, by_file, transport::gatepost_command,
    },
    files,
};

const FORMAT: u32 = 2;
/// Enough for several `add` commands that run at once to take turns.
const LOCK_WAIT: Duration = Duration::from_secs(5);

pub struct Ledger {
    path: PathBuf,
    /// A backup has the keys that its file had, so none lies where agents and tools for dotfiles look.
    backups: PathBuf,
    pub made: Made,
    /// Nothing for a ledger that is only read.
    lock: Option<File>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Made {
    format: u32,
    changes: Vec<Change>,
    pub profiles: Vec<Host>,
    pub rules: Vec<(Host, String)>,
    /// The names of the restrictions that each agent has been given, even if they are revoked by now.
    pub restrictions: Vec<(Host, String)>,
    /// The agents that got their hook because a rule needed it.
    pub hooked_by_rule: Vec<Host>,
    pub shared_blocks: Vec<SharedBlock>,
    pub labels: Vec<Imported>,
    pub api_tools: Vec<SwitchedTools>,
    pub service: bool,
    pub agents: Vec<Connected>,
    /// Those that were connected under format 1, with fewer checks than there are now.
    pub unchecked_agents: Vec<Host>,
}

/// A command that one agent denies, and that `setup` has blocked for all.
#[derive(Serialize, Deserialize)]
pub struct SharedBlock {
    pub command: String,
    /// Nothing if the rule is the person's own.
    pub rule: Option<String>,
}

/// An API whose setting `tools` was written by `setup`.
#[derive(Serialize, Deserialize)]
pub struct SwitchedTools {
    pub label: Name,
    pub before: Option<bool>,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prompt {
    /// Gatepost asks, and the agent is told not to
    Inbox,
    /// The agent asks as before, and Gatepost allows it the tools as they are now
    Host,
}

/// What the person chose for an agent, which also holds for the servers that it is given later.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Connected {
    pub host: Host,
    /// Nothing where format 1 left no sign of it.
    pub prompt: Option<Prompt>,
    pub guards: bool,
    /// Whether it gets the servers that it did not have. Format 1 did not record it.
    pub takes_all: Option<bool>,
}

impl Ledger {
    pub fn open(places: &Places) -> Result<Self> {
        let path = places.run_dir().join("adoption.lock");
        let lock = files::make_directory(&places.run_dir()).and_then(|()| lock(&path));
        let lock = lock.map_err(|cause| {
            let message = format!("cannot lock {}: {cause}", path.display());
            let hint = "wait for the other gatepost setup or connect to end";
            Error::new(ErrorCode::LimitReached, message, hint).retryable()
        })?;
        Ok(Self { lock: Some(lock), ..Self::read(places)? })
    }

    /// One that cannot be saved, and so waits for nobody.
    pub fn read(places: &Places) -> Result<Self> {
        let path = places.state_dir().join("adoption.json");
        let unreadable = |cause: String, hint: &str| {
            Error::new(
                ErrorCode::InvalidConfig,
                format!("cannot use {}: {cause}", path.display()),
                hint,
            )
        };
        let mut made: Made = match documents::read(&path)? {
            None => Made::default(),
            Some(bytes) => serde_json::from_slice(&bytes).map_err(|cause| {
                unreadable(
                    cause.to_string(),
                    "move it away, and restore agents' files from the directory backups beside it",
                )
            })?,
        };
        if made.format > FORMAT {
            return Err(unreadable("a newer Gatepost wrote it".to_owned(), "upgrade Gatepost"));
        }
        if made.format < FORMAT {
            migration::from_first_format(&mut made);
        }
        let made = Made { format: FORMAT, ..made };
        Ok(Self { path, backups: places.state_dir().join("backups"), made, lock: None })
    }

    pub fn save(&self) -> Result<()> {
        self.lock.as_ref().ok_or_else(|| Error::internal("the ledger was only read"))?;
        files::replace(&self.path, &serde_json::to_vec_pretty(&self.made).map_err(Error::internal)?)
    }

    /// The agents that it has connected.
    pub fn hosts(&self) -> Vec<Host> {
        let is_connected =
            |host: &Host| self.agent(*host).is_some() || self.steps(*host).count() > 0;
        Host::all().iter().copied().filter(is_connected).collect()
    }

    pub fn agent(&self, host: Host) -> Option<Connected> {
        self.made.agents.iter().find(|agent| agent.host == host).copied()
    }

    pub fn note_agent(&mut self, agent: Connected) -> Result<()> {
        self.made.agents.retain(|earlier| earlier.host != agent.host);
        self.made.agents.push(agent);
        self.save()
    }

    pub fn forget_agent(&mut self, host: Host) -> Result<()> {
        self.made.agents.retain(|agent| agent.host != host);
        self.made.hooked_by_rule.retain(|hooked| *hooked != host);
        self.made.unchecked_agents.retain(|unchecked| *unchecked != host);
        self.save()
    }

    /// Every edit to the agent's files, with its change.
    pub fn steps(&self, host: Host) -> impl Iterator<Item = (&Change, &Step)> {
        let changes = self.made.changes.iter().filter(move |change| change.host == host);
        changes.flat_map(|change| change.edits.iter().map(move |step| (change, step)))
    }

    /// Whether an entry of Gatepost's has been put there, even if the person has since taken it out.
    pub fn has_written(&self, place: &Place) -> bool {
        self.writer_of(place).is_some()
    }

    /// The latest change that put an entry there.
    pub fn writer_of(&self, place: &Place) -> Option<&Change> {
        self.writer_index(place).map(|index| &self.made.changes[index])
    }

    /// The backup and the record come first, so a crash leaves nothing that cannot be undone.
    pub fn write(&mut self, host: Host, file: &Path, edits: Vec<Step>) -> Result<Option<Change>> {
        let backups = self.backups_of(host);
        let Some(prepared) = Change::prepare(host, file, edits, &backups)? else { return Ok(None) };
        let earlier = self.made.changes.clone();
        let last = earlier.iter().rposition(|change| change.file == file);
        let extended = last.map(|last| earlier[last].extended(&prepared)).transpose()?.flatten();
        let Prepared { mut change, before, after } = prepared;
        match last.zip(extended) {
            Some((last, extended)) => {
                self.made.changes[last] = extended;
                change.backup = None;
            }
            None => {
                if let Some((backup, before)) = change.backup.as_ref().zip(before.as_ref()) {
                    files::replace(backup, before)?;
                }
                self.made.changes.push(change.clone());
            }
        }
        let written = self.save().and_then(|()| match documents::read(file)? == before {
            true => files::replace(file, &after),
            false => Err(Error::invalid(
                format!("{} is being changed", file.display()),
                "close the agent, then run this again",
            )),
        });
        if written.is_err() {
            self.made.changes = earlier;
            let _ =
                self.save().and_then(|()| change.backup.as_deref().map(files::remove).transpose());
        }
        written.map(|()| Some(change))
    }

    pub fn write_all(&mut self, host: Host, edits: Edits) -> Result<()> {
        by_file(edits)
            .into_iter()
            .try_for_each(|(file, steps)| self.write(host, &file, steps).map(drop))
    }

    /// Takes back some of the edits to an agent's files, as if they had never been made.
    pub fn retract(&mut self, host: Host, is_meant: impl Fn(&Path, &Step) -> bool) -> Result<()> {
        for index in (0..self.made.changes.len()).rev() {
            let mut meant = self.made.changes[index].clone();
            let file = &self.made.changes[index].file;
            let kept = Vec::from_iter(meant.edits.extract_if(.., |step| !is_meant(file, step)));
            if meant.host != host || meant.edits.is_empty() {
                continue;
            }
            let is_last = !self.made.changes[index + 1..].iter().any(|later| later.file == *file);
            if kept.is_empty() && is_last {
                self.undo(index)?;
                continue;
            }
            let before = meant.before()?;
            self.revise(index, &|document| meant.revert(document, &before).map(drop))?;
            self.made.changes[index].edits = kept;
            self.save()?;
        }
        Ok(())
    }

    /// Alters an entry that Gatepost wrote. Undoing still brings back what was there before it.
    pub fn revise_entry(
        &mut self,
        place: &Place,
        alter: &dyn Fn(&mut Document) -> Result<()>,
    ) -> Result<()> {
        let index = self.writer_index(place).ok_or_else(|| Error::internal("no such entry"))?;
        let if_gateposts =
            |document: &mut Document| match gatepost_command(&document.get(&place.at)) {
                Some(_) => alter(document),
                None => Ok(()),
            };
        self.revise(index, &if_gateposts).and_then(|()| self.save())
    }

    /// Undoing then brings back what was there, which it would not for an entry that the person took out.
    pub fn note_taken_out(&mut self, place: &Place) -> Result<()> {
        let changes = self.made.changes.iter_mut().filter(|change| change.file == place.file);
        let steps = changes.flat_map(|change| &mut change.edits);
        let its =
            steps.filter(|step| matches!(&step.edit, Edit::Entry { at, .. } if *at == place.at));
        its.for_each(|step| step.purpose = Purpose::TakenOut);
        self.save()
    }

    /// Undoes the agent's latest change. Its backup stays only if it holds something that the file does not.
    pub fn undo_last(&mut self, host: Host, folders: &Folders) -> Result<Option<Change>> {
        let last = self.made.changes.iter().rposition(|change| change.host == host);
        // The agent may since have copied its file to a new place, and read only the copy.
        let change = last.map(|index| &self.made.changes[index]);
        let live = host.main_file(folders);
        if let Some(change) =
            change.filter(|change| host.facts().moves_its_file && change.file != live)
        {
            change.revert_in(&live)?;
        }
        last.map(|index| self.undo(index)).transpose()
    }

    /// The agents' files as they would be without Gatepost's edits, which must not pass for the person's.
    pub fn settings<'a>(&'a self, folders: &'a Folders) -> Settings<'a> {
        Settings::read_by(folders, Box::new(|file| self.as_the_person_has_it(file)))
    }

    fn as_the_person_has_it(&self, file: &Path) -> Result<Document> {
        let mut bytes = documents::read(file)?;
        for change in self.made.changes.iter().rev().filter(|change| change.file == file) {
            let parse = if change.is_of_text() { Document::plain } else { Document::parse };
            let mut document = parse(file, bytes)?;
            change.revert(&mut document, &change.before()?)?;
            bytes = Some(document.bytes());
        }
        Document::parse(file, bytes)
    }

    fn undo(&mut self, index: usize) -> Result<Change> {
        let is_whole = self.made.changes[index].undo()?;
        let mut change = self.made.changes.remove(index);
        self.save()?;
        if let Some(backup) = change.backup.take_if(|_| is_whole) {
            files::remove(&backup)?;
        }
        Ok(change)
    }

    /// Alters the file, and each backup that was made of it after this change.
    fn revise(&mut self, index: usize, alter: &dyn Fn(&mut Document) -> Result<()>) -> Result<()> {
        let file = self.made.changes[index].file.clone();
        let mut holder = Some(file.clone());
        for change in self.made.changes[index..].iter_mut().rev().filter(|it| it.file == file) {
            if let Some(holder) = &holder {
                change.revise(holder, alter)?;
            }
            holder = change.backup.clone();
        }
        Ok(())
    }

    fn writer_index(&self, place: &Place) -> Option<usize> {
        let is_it = |step: &Step| matches!(&step.edit, Edit::Entry { at, .. } if *at == place.at);
        let mut changes = self.made.changes.iter();
        changes.rposition(|change| change.file == place.file && change.edits.iter().any(is_it))
    }
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => {
                thread::sleep(LOCK_WAIT / 100)
            }
            locked => return locked.map(|()| file).map_err(Into::into),
        }
    }
}
