//! One life of a server, from its start to the end of all that it started.

mod start;

use std::{future, process::ExitStatus, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use gatepost_proto::{Error, ErrorCode};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{Instance, Phase, RunHandle, State, listening::Listening};
use crate::domain::{Catalog, Definition};
use crate::mcp::{Connection, Running};
use crate::platform::{process::Process, sandbox::MountGuard};
use crate::runtime::until;
use crate::service::{credentials::stopping, servers::closed_folder::ClosedFolder, state::Aspect};

const SLOW_FAILURE: Duration = Duration::from_secs(3);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(30);

/// Between two readings of the lists, however often a server announces changes.
const REFRESH_PAUSE: Duration = Duration::from_millis(20);

const RENEWAL_PAUSE: Duration = Duration::from_secs(2);

/// For the last words of a process that has exited, and between looks at calls that are finishing.
const DRAIN: Duration = Duration::from_millis(200);

pub struct Run {
    instance: Arc<Instance>,
    definition: Arc<Definition>,
    handle: RunHandle,
    began: Instant,
    process: Option<Process>,
    stderr: Option<AbortOnDropHandle<()>>,
    /// The way out of its sandbox, which closes with the process.
    proxy: Option<AbortOnDropHandle<()>>,
    protection: Option<MountGuard>,
}

struct Attached {
    connection: Arc<Connection>,
    running: Running,
    /// A 2026 server announces changes only to those who listen.
    listening: Option<Listening>,
}

impl Run {
    pub(super) fn new(
        instance: Arc<Instance>,
        definition: Arc<Definition>,
        handle: RunHandle,
    ) -> Self {
        Self {
            instance,
            definition,
            handle,
            began: Instant::now(),
            process: None,
            stderr: None,
            proxy: None,
            protection: None,
        }
    }

    pub(super) async fn run(mut self, previous: RunHandle, restore: bool) {
        let handle = self.handle.clone();
        let _ended = handle.ended.clone().drop_guard();
        if restore && self.restore().await {
            // The next run waits only for this one, and must not meet the old process.
            return previous.ended.cancelled().await;
        }
        let started = tokio::select! {
            biased;
            () = handle.stop.cancelled() => Err(stopping()),
            () = handle.replaced.cancelled() => Err(stopping()),
            started = self.start_in_time(&previous) => started,
        };
        match started {
            Ok(attached) => self.serve(attached).await,
            Err(mut error) => {
                let has_stopped = error.code == ErrorCode::ServerUnavailable && !error.retryable;
                if let Some(status) = self.end_process().await.filter(|_| has_stopped) {
                    error.message =
                        format!("{} stopped before it was ready ({status})", self.definition.label);
                    let (deps, workspace) = (&self.instance.shared.deps, &self.instance.workspace);
                    let hint =
                        deps.hint_at_lacking_variable(&self.definition, workspace.as_deref());
                    error.hint = hint.await.unwrap_or(error.hint);
                }
                self.explain(&mut error).await;
                self.fail(error, Duration::ZERO);
            }
        }
    }

    /// Adds the cause and the fix to a failed start, if macOS keeps the program from a folder.
    async fn explain(&self, error: &mut Error) {
        let was_ended = self.handle.stop.is_cancelled() || self.handle.replaced.is_cancelled();
        if error.code == ErrorCode::ServerUnavailable
            && !was_ended
            && let Some(closed) =
                ClosedFolder::find(&self.definition, self.instance.workspace.as_deref(), "").await
        {
            let cause = closed.error(&self.definition.label);
            error.message = format!("{}; {}", error.message, cause.message);
            error.hint = cause.hint;
        }
    }

    /// Whether the store had the lists, so that nothing need start yet.
    async fn restore(&self) -> bool {
        let store = &self.instance.shared.deps.store;
        let stored =
            store.catalog(self.instance.catalog_key(&self.definition)).await.ok().flatten();
        let found = stored.is_some();
        self.update(|state| {
            state.phase = if found { Phase::Stopped } else { Phase::Starting };
            state.era = stored.as_ref().map(|catalog| catalog.era).or(state.era);
            state.catalog = stored.map(|catalog| {
                let fingerprint = catalog.fingerprint();
                (Arc::new(catalog), fingerprint)
            });
        });
        found
    }

    async fn serve(&mut self, attached: Attached) {
        let Attached { connection, running, listening } = attached;
        let started_at = Instant::now();
        let mut process = self.process.take();

        let finished_calls = async {
            tokio::select! {
                biased;
                () = self.handle.replaced.cancelled() => {}
                Some(path) = OptionFuture::from(self.protection.as_ref().map(MountGuard::lost)) => {
                    let path = path.display();
                    self.instance.log.note(&format!("it starts afresh, to keep the new {path} read-only"));
                    let mut state = self.instance.state.lock();
                    self.instance.end_run(&mut state, Phase::Stopped, true);
                }
                () = connection.forgotten() => {
                    self.update(|state| state.phase = Phase::Stopped);
                    self.handle.replaced.cancel();
                    self.renew_if_lists_are_due(started_at);
                    // The calls that are on their way are turned away too, and can then be resent.
                    sleep(DRAIN).await;
                }
            }
            while connection.is_busy() {
                sleep(DRAIN).await;
            }
        };
        let crashed = tokio::select! {
            biased;
            () = self.handle.stop.cancelled() => false,
            () = running.closed() => true,
            () = exited(&mut process) => true,
            () = finished_calls => false,
            () = self.keep_current(&connection) => false,
        };
        let label = &self.definition.label;
        if crashed {
            let error =
                error!(ServerUnavailable, "{label} stopped by itself", "gatepost logs {label}");
            self.fail(error.retryable(), started_at.elapsed());
        } else {
            tracing::info!(%label, "stopping");
            self.update(|state| state.phase = Phase::Stopped);
        }
        drop(listening);
        running.close().await;
        self.process = process;
        self.end_process().await;
    }

    /// A server that has forgotten its session may have new tools, which no agent would think to
    /// ask for. One that forgets each session at once must not be greeted without end.
    fn renew_if_lists_are_due(&self, started_at: Instant) {
        let instance = self.instance.clone();
        let state = self.instance.state.lock();
        if state.announced > state.reflected && !state.users.is_empty() {
            let stop = self.handle.stop.clone();
            let not_before = started_at + RENEWAL_PAUSE;
            self.instance.shared.tasks.spawn(stop.run_until_cancelled_owned(async move {
                sleep_until(not_before).await;
                let _ = instance.connect().await;
            }));
        }
    }

    /// Keeps the lists current, and returns when the server has been idle for long enough.
    async fn keep_current(&self, connection: &Arc<Connection>) {
        let instance = &self.instance;
        let limit = self.definition.idle_timeout();
        while !self.handle.replaced.is_cancelled() {
            let (announced, is_stale, idle_at) = {
                let state = instance.state.lock();
                let idle_at = state.users.is_empty().then(|| state.last_used + limit);
                (state.announced, state.announced > state.reflected, idle_at)
            };
            if is_stale {
                match timeout(REFRESH_TIMEOUT, connection.read_catalog()).await {
                    _ if connection.is_forgotten() => break,
                    Ok(Ok(catalog)) => self.publish(catalog, announced, connection).await,
                    _ => self.update(|state| {
                        state.reflected = announced;
                        state.listed_at = Instant::now();
                        state.may_have_missed = true;
                    }),
                }
                sleep(REFRESH_PAUSE).await;
            } else if idle_at.is_some_and(|at| at <= Instant::now()) {
                return;
            } else {
                tokio::select! {
                    () = instance.wake.notified() => {}
                    () = until(idle_at) => {}
                    () = self.handle.replaced.cancelled() => {}
                }
            }
        }
        future::pending().await
    }

    async fn publish(&self, mut catalog: Catalog, announced: u64, connection: &Arc<Connection>) {
        let seen = connection.is_told_of_roots().then(|| *self.instance.got_roots.borrow());
        catalog.asks_for_roots = seen.or_else(|| self.instance.asks_for_roots());
        let instance = &self.instance;
        let fingerprint = catalog.fingerprint();
        let store = &instance.shared.deps.store;
        let is_new =
            instance.state.lock().catalog.as_ref().is_none_or(|(_, known)| *known != fingerprint);
        // What is stored says how the next daemon first reaches the server, for whichever agent.
        let is_stored = !instance.state.lock().prefers_legacy;
        if is_new
            && is_stored
            && !self.handle.replaced.is_cancelled()
            && let Err(error) =
                store.put_catalog(instance.catalog_key(&self.definition), &catalog).await
        {
            tracing::warn!(label = %connection.label, %error, "cannot store the catalog");
        }
        self.update(|state| {
            state.phase = Phase::Running(connection.clone());
            state.failure = None;
            state.era = Some(catalog.era);
            self.note_health(None);
            state.reflected = announced;
            state.listed_at = Instant::now();
            if is_new {
                state.catalog = Some((Arc::new(catalog), fingerprint));
            }
        });
    }

    fn fail(&self, error: Error, ran_for: Duration) {
        self.update(|state| {
            tracing::warn!(label = %self.definition.label, %error, "not attached");
            // These are mended by a person, after which nobody should have to wait.
            let is_mendable = error.needs_sign_in()
                || matches!(error.code, ErrorCode::SecretMissing | ErrorCode::StoreLocked);
            let pause = if is_mendable { Duration::ZERO } else { state.backoff.fail(ran_for) };
            if pause.is_zero() && matches!(state.phase, Phase::Running(_)) {
                state.phase = Phase::Stopped;
                return;
            }
            state.failures += 1;
            self.note_health(Some(&error));
            let was_slow =
                matches!(state.phase, Phase::Starting) && self.began.elapsed() > SLOW_FAILURE;
            let was_late = matches!(state.phase, Phase::Late) || was_slow && !is_mendable;
            state.phase = Phase::Failed { retry_at: Instant::now() + pause, was_late };
            state.failure = Some(error);
        });
    }

    /// A start by settings that are only tried out says nothing of the label.
    fn note_health(&self, failure: Option<&Error>) {
        let (deps, label) = (&self.instance.shared.deps, &self.definition.label);
        match failure {
            _ if self.handle.stop.is_cancelled()
                || deps.config.get().labels.get(label) != Some(&self.definition) => {}
            Some(error) => deps.health.failed(&self.definition, Aspect::Reach, error),
            None => deps.health.clear(label, Aspect::Reach),
        }
    }

    async fn end_process(&mut self) -> Option<ExitStatus> {
        let status = self.process.take()?.end().await;
        self.proxy = None;
        OptionFuture::from(self.protection.take().map(MountGuard::end)).await;
        let _ = timeout(DRAIN, self.stderr.take()?).await;
        status
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        update(&self.instance, &self.handle, change);
    }
}

async fn exited(process: &mut Option<Process>) {
    match process {
        Some(process) => process.exited().await,
        None => future::pending().await,
    }
    sleep(DRAIN).await;
}

/// A run that was replaced changes nothing.
fn update(instance: &Instance, handle: &RunHandle, change: impl FnOnce(&mut State)) {
    if !handle.replaced.is_cancelled() {
        let mut state = instance.state.lock();
        change(&mut state);
        instance.announce(&mut state);
    }
}
