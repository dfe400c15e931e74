//! Comparing a project with its baseline, and undoing what may not stay.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gatepost_proto::{SetAside, text};
use rustix::fs::Mode;

use super::baseline::Baseline;
use super::keeping::{self, Keeper};
use super::scope::{Guard, Kind};
use super::survey::Survey;
use super::treatment::{self, Change, Treatment};
use super::version::{Content, MAX_CONTENT_BYTES, Version};
use crate::platform::sandbox::linux::directory::DirectoryOpener;

/// Git may change a config between the reading and the writing.
const MAX_ATTEMPTS: usize = 3;
/// Other runs wait for their turn meanwhile. What is left waits for the check at the end.
const TIME_WHILE_RUNNING: Duration = Duration::from_secs(1);
const MAX_WAIT_FOR_GIT: Duration = Duration::from_millis(500);
const MAX_REMEMBERED: usize = 16;
const MAX_NOTES: usize = 50;

/// What has been done to one run's project so far.
pub struct Checks {
    keeper: Keeper,
    /// What some paths last held when they were set aside. A program that keeps writing the same
    /// gets one copy and one line in the report.
    last_kept: BTreeMap<PathBuf, Content>,
    /// What could not be checked or put back.
    pub notes: Vec<String>,
}

impl Checks {
    pub fn new(record: &Path) -> Self {
        Self { keeper: Keeper::of(record), last_kept: BTreeMap::new(), notes: Vec::new() }
    }

    pub fn note(&mut self, note: String) {
        let note = text::visible(&note);
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Sets aside those of the files that may not stay.
    pub fn undo_changes(
        &mut self,
        baseline: &Baseline,
        survey: &Survey,
        opener: &mut DirectoryOpener,
        has_ended: bool,
    ) -> Vec<SetAside> {
        let mut all = Vec::new();
        let end = Instant::now() + TIME_WHILE_RUNNING;
        for (path, guard) in survey.files.iter().take_while(|_| has_ended || Instant::now() < end) {
            let attempt = |_| match self.undo(baseline, path, *guard, opener, has_ended) {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => None,
                outcome => Some(outcome),
            };
            match (0..MAX_ATTEMPTS).find_map(attempt).unwrap_or(Err(ErrorKind::Interrupted.into())) {
                Ok(set_aside) => all.extend(set_aside),
                Err(cause) if has_ended => self.note(format!(
                    "{} was changed and could not be set aside ({cause}), so check it before you use the project",
                    path.display()
                )),
                // The check at the end tries again.
                Err(_) => {}
            }
        }
        all
    }

    fn undo(
        &mut self,
        baseline: &Baseline,
        path: &Path,
        guard: Guard,
        opener: &mut DirectoryOpener,
        has_ended: bool,
    ) -> io::Result<Option<SetAside>> {
        let Some((now, status)) = Version::at(opener, path, MAX_CONTENT_BYTES) else {
            return Ok(None);
        };
        let before = baseline.files.get(path).map(|(_, version)| version);
        let is_unchanged = match before {
            Some(before) => before.is_like(&now),
            None => {
                path.ancestors().any(|it| baseline.unsurveyed.contains(it))
                    && !baseline.scope.has_changed(&status)
            }
        };
        if is_unchanged {
            return Ok(None);
        }
        let (content, settings) =
            match treatment::judge(&Change { path, guard, before, now: &now }, baseline, has_ended)
            {
                Treatment::Stays => return Ok(None),
                Treatment::SetAside => (before.and_then(|it| it.content.clone()), Vec::new()),
                Treatment::Mend { content, settings } => {
                    (Some(Content::File { bytes: content, mode: status.st_mode & 0o777 }), settings)
                }
            };
        let parent = path.parent().unwrap_or(path);
        let name = path.file_name().unwrap_or_default();
        let directory = opener.open_to_change(parent)?;
        let is_kept_already =
            now.content.is_some() && self.last_kept.get(path) == now.content.as_ref();
        let kept_at = match (&content, now.bytes()) {
            // Git must never find its config missing.
            (Some(content), Some(bytes))
                if guard.kind == Kind::GitConfig
                    && let Ok(copy) =
                        (!is_kept_already).then(|| self.keeper.copy(name, bytes)).transpose() =>
            {
                let patience = if has_ended { Duration::ZERO } else { MAX_WAIT_FOR_GIT };
                keeping::put_config(&directory, name, bytes, content, patience)
                    .inspect_err(|_| copy.iter().for_each(|it| Keeper::discard(it)))?;
                copy
            }
            (Some(content), Some(_)) if is_kept_already => {
                self.note_failure(path, keeping::put(&directory, name, content));
                None
            }
            (None, Some(_)) if is_kept_already => {
                rustix::fs::unlinkat(&directory, name, rustix::fs::AtFlags::empty())?;
                None
            }
            _ => {
                let kept_at = self.keeper.take(&directory, path)?;
                if let Some(content) = &content {
                    self.note_failure(path, keeping::put(&directory, name, content));
                }
                Some(kept_at)
            }
        };
        if content.is_none() && before.is_some() {
            self.note_failure(path, Err(ErrorKind::FileTooLarge.into()));
        }
        if self.last_kept.len() == MAX_REMEMBERED {
            self.last_kept.clear();
        }
        self.last_kept.extend(now.content.map(|it| (path.to_owned(), it)));
        let settings = settings.iter().take(MAX_NOTES).map(|it| text::excerpt(it, 200)).collect();
        Ok(kept_at.map(|it| SetAside { path: as_text(path), kept_at: as_text(&it), settings }))
    }

    fn note_failure(&mut self, path: &Path, outcome: io::Result<()>) {
        if let Err(cause) = outcome {
            self.note(format!(
                "{} could not be put back as it was ({cause}), so check it",
                path.display()
            ));
        }
    }

    /// Puts back what the run has removed, such as the settings that hold an agent to Gatepost.
    /// What went together with its project or repository stays away.
    pub fn undo_removals(
        &mut self,
        baseline: &Baseline,
        unchanged: &[PathBuf],
        opener: &mut DirectoryOpener,
    ) {
        for (path, (guard, version)) in &baseline.files {
            let (holder, name) = guard.split(path);
            let is_due = matches!(guard.kind, Kind::Hook | Kind::Settings | Kind::GitConfig)
                && !unchanged.iter().any(|it| path.starts_with(it))
                && opener.open(&holder).is_ok();
            let Some(content) = version.content.as_ref().filter(|_| is_due) else { continue };
            let is_there =
                Version::at(opener, path, 0).is_some() && !path.is_dir() || path.is_symlink();
            if !is_there {
                match put_back(opener, holder, &name, content) {
                    Ok(()) => {
                        self.note(format!("{} was removed, and has been put back", path.display()))
                    }
                    failure => self.note_failure(path, failure),
                }
            }
        }
    }
}

fn put_back(
    opener: &mut DirectoryOpener,
    mut reached: PathBuf,
    name: &Path,
    content: &Content,
) -> io::Result<()> {
    for part in name.parent().into_iter().flatten() {
        // If this fails for any reason but that it is there, so does the next opening.
        let _ =
            rustix::fs::mkdirat(opener.open_to_change(&reached)?, part, Mode::from_raw_mode(0o755));
        reached.push(part);
    }
    let directory = opener.open_to_change(&reached)?;
    let name = name.file_name().unwrap_or_default();
    // A directory in its place has been emptied by now.
    let _ = rustix::fs::unlinkat(&directory, name, rustix::fs::AtFlags::REMOVEDIR);
    keeping::put(&directory, name, content)
}

/// A report can hold only paths that are text.
fn as_text(path: &Path) -> PathBuf {
    path.to_string_lossy().into_owned().into()
}
