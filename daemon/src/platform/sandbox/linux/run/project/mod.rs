//! Keeping a run from leaving in its project what git, an agent or an editor would run outside.
//!
//! A baseline is taken before the run starts. While it lasts, each directory that changes is compared
//! with that baseline, and when it has ended, all are. What may not stay is set aside.

mod baseline;
mod check;
mod events;
mod guarded_files;
mod keeping;
mod named;
mod read_only;
mod scope;
mod survey;
mod treatment;
mod version;
mod visit;

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem, thread};

use baseline::Baseline;
use check::Checks;
use events::{Due, Watches};
use gatepost_proto::{RunReport, SetAside};
pub use guarded_files::GuardedFiles;
use parking_lot::{Mutex, MutexGuard};
use survey::{Bounds, Surveyor};
use tokio::net::unix::pipe::Receiver;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};
use visit::Visit;

use crate::platform::sandbox::ProjectChange;
use crate::platform::sandbox::linux::directory::DirectoryOpener;
use crate::platform::sandbox::linux::protected_files::{FileId, id_at};

/// Most short commands have ended by then, and need no watch. The first pass finds all that is older.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MIN_PAUSE: Duration = Duration::from_millis(2);
/// The least time between two passes over directories that cannot be watched.
const MIN_POLL_PAUSE: Duration = Duration::from_secs(1);
const TIME_OF_PASS: Duration = Duration::from_secs(2);
const TIME_OF_LAST_PASS: Duration = Duration::from_secs(20);
const MAX_TIME_FOR_DEPENDENCIES: Duration = Duration::from_secs(2);
/// A run that is shorter than this is not held up by dependencies that seem unchanged.
const SHORT_RUN: Duration = Duration::from_millis(100);
const MAX_FILES: usize = 100_000;

/// Runs that share a project must not read it while another changes it.
static TURN: Mutex<()> = Mutex::new(());

/// A run whose file system hangs holds up the others only for this long.
fn take_turn() -> Option<MutexGuard<'static, ()>> {
    TURN.try_lock_for(Duration::from_secs(2))
}

/// The watch over one run's project.
pub struct ProjectWatch {
    project: Arc<Project>,
    /// Nothing before the first pass, and for a user who has no watches left.
    events: Option<Receiver>,
    /// A pass that is under way has them.
    watches: Option<Watches>,
    pass: Option<JoinHandle<Pass>>,
    due: Due,
    /// No pass starts before this, so that a busy run cannot keep the daemon busy.
    end_of_pause: Instant,
    next_poll: Instant,
    /// The protected files that have lost their mounts, each of which is told once.
    exposed: BTreeSet<PathBuf>,
    /// What `next` has yet to give to its caller.
    untold: VecDeque<ProjectChange>,
}

struct Project {
    record: PathBuf,
    baseline: Baseline,
    /// The single paths whose change makes a pass due.
    paths: Vec<PathBuf>,
    /// Nothing once the last pass has been made.
    checks: Mutex<Option<Checks>>,
}

struct Pass {
    watches: Option<Watches>,
    set_aside: Vec<SetAside>,
    exposed: Vec<PathBuf>,
    took: Duration,
    was_whole: bool,
}

impl ProjectWatch {
    /// `covered` has the protected paths that a mount lies on.
    pub(super) fn start(
        guarded: GuardedFiles,
        covered: Vec<(PathBuf, Option<FileId>)>,
        record: &Path,
    ) -> io::Result<Self> {
        let _turn = take_turn();
        let baseline = Baseline { covered, ..guarded.into_baseline(record) };
        baseline.store(record)?;
        Ok(Self::new(baseline, record))
    }

    /// Goes on with the watch of a daemon that has ended.
    pub fn resume(record: &Path) -> io::Result<Self> {
        Ok(Self::new(Baseline::load(record)?, record))
    }

    fn new(baseline: Baseline, record: &Path) -> Self {
        let covered = baseline.covered.iter().map(|(path, _)| path);
        let paths = covered.chain(&baseline.scope.named).cloned().collect();
        let checks = Mutex::new(Some(Checks::new(record)));
        Self {
            project: Arc::new(Project { record: record.to_owned(), baseline, paths, checks }),
            events: None,
            watches: None,
            pass: None,
            due: Due { is_all: true, ..Due::default() },
            end_of_pause: Instant::now() + FIRST_PAUSE,
            next_poll: Instant::now(),
            exposed: BTreeSet::new(),
            untold: VecDeque::new(),
        }
    }

    /// Waits until something has been set aside or uncovered. It is cancel-safe.
    pub async fn next(&mut self) -> ProjectChange {
        loop {
            if let Some(change) = self.untold.pop_front() {
                return change;
            }
            if let Some(pass) = &mut self.pass {
                let pass = pass.await;
                self.end_pass(pass.ok());
            } else if self.due.is_any() {
                sleep_until(self.end_of_pause).await;
                self.start_pass();
            } else {
                self.listen().await;
            }
        }
    }

    async fn listen(&mut self) {
        let (Some(events), Some(watches)) = (&self.events, &mut self.watches) else {
            sleep_until(self.next_poll).await;
            self.due.is_all = true;
            return;
        };
        let heard = match watches.is_partial {
            true => timeout_at(self.next_poll, events.readable()).await.is_ok(),
            false => events.readable().await.is_ok(),
        };
        self.due.is_all |= !heard || watches.is_partial && Instant::now() > self.next_poll;
        // A build's many events are then read together.
        sleep(MIN_PAUSE).await;
        watches.read(events, &self.project.paths, &mut self.due);
    }

    fn start_pass(&mut self) {
        if self.watches.is_none() {
            (self.watches, self.events) = events::start().ok().unzip();
        }
        let project = self.project.clone();
        let mut watches = self.watches.take();
        let due = mem::take(&mut self.due);
        self.pass = Some(tokio::task::spawn_blocking(move || {
            let start = Instant::now();
            let visits = match due.is_all {
                true => project.baseline.all_visits(),
                false => due.visits.into_iter().collect(),
            };
            if let Some(watches) = watches.as_mut().filter(|_| due.is_all || due.has_path) {
                project.paths.iter().for_each(|path| watches.add_way_to(path));
            }
            let set_aside = project.check(visits, watches.as_mut(), false);
            let exposed = project.baseline.exposed();
            Pass { watches, set_aside, exposed, took: start.elapsed(), was_whole: due.is_all }
        }));
    }

    fn end_pass(&mut self, pass: Option<Pass>) {
        self.pass = None;
        let now = Instant::now();
        let Some(pass) = pass else {
            self.next_poll = now + MIN_POLL_PAUSE;
            return;
        };
        self.watches = pass.watches;
        self.end_of_pause = now + pass.took;
        if pass.was_whole {
            self.next_poll = now + MIN_POLL_PAUSE.max(20 * pass.took);
        }
        let new = pass.exposed.into_iter().filter(|it| self.exposed.insert(it.clone()));
        self.untold.extend(new.map(ProjectChange::Exposed));
        if !pass.set_aside.is_empty() {
            self.untold.push_back(ProjectChange::SetAside(pass.set_aside));
        }
    }

    /// Makes the last pass, when all inside has ended. The report lists what earlier passes did too.
    pub fn finish(self) -> RunReport {
        let Self { project, events, watches, pass, .. } = self;
        // Linux takes ten milliseconds to close the watches.
        if events.is_some() {
            let _ = thread::Builder::new().spawn(move || drop((events, watches, pass)));
        }
        project.check(project.baseline.all_visits(), None, true);
        let _turn = take_turn();
        Baseline::remove(&project.record);
        let mut report = keeping::report(&project.record);
        report.notes.extend(project.checks.lock().take().into_iter().flat_map(|it| it.notes));
        let moved = project.baseline.covered.iter().filter(|(path, _)| id_at(path).is_none());
        report.notes.extend(moved.take(10).map(|(path, _)| {
            format!(
                "the protected {} is no longer there; its directory may have been moved",
                path.display()
            )
        }));
        report
    }
}

impl Project {
    fn check(
        &self,
        visits: Vec<Visit>,
        mut watches: Option<&mut Watches>,
        has_ended: bool,
    ) -> Vec<SetAside> {
        let baseline = &self.baseline;
        let scope = &baseline.scope;
        let lasted = scope.started.elapsed().unwrap_or_default();
        let spare_time = (lasted.saturating_sub(SHORT_RUN) / 10).min(MAX_TIME_FOR_DEPENDENCIES);
        let bounds = Bounds {
            time: if has_ended { TIME_OF_LAST_PASS } else { TIME_OF_PASS },
            files: MAX_FILES,
            time_for_dependencies: has_ended.then_some(spare_time),
        };
        let mut opener = DirectoryOpener::within(scope.roots.clone());
        let unchanged = baseline.unchanged();
        let observer = &mut |directory: &_, visit: &_, has_guarded| {
            watches.iter_mut().for_each(|it| it.add(directory, visit, has_guarded));
        };
        let survey =
            Surveyor { scope, opener: &mut opener, bounds, unchanged: &unchanged, observer }
                .survey(visits);

        let _turn = take_turn();
        let mut checks = self.checks.lock();
        let Some(checks) = checks.as_mut() else { return Vec::new() };
        let set_aside = checks.undo_changes(baseline, &survey, &mut opener, has_ended);
        if has_ended {
            checks.undo_removals(baseline, &unchanged, &mut opener);
            if let Some(first) = survey.left_out.first() {
                let first = first.display();
                let count = survey.left_out.len();
                checks.note(format!(
                    "{count} places, such as {first}, could not be checked for hooks and settings"
                ));
            }
        }
        if !set_aside.is_empty() {
            self.list(&set_aside, checks);
        }
        set_aside
    }

    /// Nothing tells which run has made a change, so each that could have made it names it.
    fn list(&self, set_aside: &[SetAside], checks: &mut Checks) {
        if let Err(cause) = keeping::list(&self.record, set_aside) {
            let first = set_aside[0].path.display();
            checks.note(format!(
                "changes such as {first} were set aside, and could not be listed: {cause}"
            ));
        }
        for other in Baseline::records_sharing(&self.baseline.scope, &self.record) {
            let _ = keeping::list(&other, set_aside);
        }
    }
}
