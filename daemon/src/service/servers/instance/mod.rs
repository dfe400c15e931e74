//! One process or connection of a server, and the sessions that share it.

mod apps;
mod eras;
mod listening;
mod lists;
mod observer;
mod roots;
mod run;
pub mod status;
mod subscriptions;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use gatepost_proto::{Error, Name, Result};
use parking_lot::Mutex;
use run::Run;
use subscriptions::Subscription;
use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{deps::Shared, log::Log};
use crate::domain::{Account, Backoff, Catalog, Definition, Digest, Era, RootsBinding, SessionId};
use crate::mcp::Connection;
use crate::runtime::until;
use crate::service::state::{DaemonEvent, Session};
use crate::store::CatalogKey;

/// A caller sits out a pause this short, rather than be told to come back.
const SHORT_PAUSE: Duration = Duration::from_secs(2);

/// How long a request waits for lists that a server has said are out of date.
pub const REFRESH_WAIT: Duration = Duration::from_secs(3);

/// One process or connection of a server at a time. It outlasts each of them, and keeps the lists
/// of the last, so that a stopped server's tools stay listed.
pub struct Instance {
    pub label: Name,
    shared: Arc<Shared>,
    workspace: Option<PathBuf>,
    account: Option<Account>,
    /// The session that has it to itself.
    owner: Option<Weak<Session>>,
    /// Whether its server is told that its agents show apps.
    pub has_apps: bool,
    /// Whether that makes no difference to its tools, once that is known.
    is_like_plain: OnceLock<bool>,
    log: Arc<Log>,
    state: Mutex<State>,
    /// Tells the run that the lists are stale or that a user has left.
    wake: Notify,
    /// Whether its present process has asked for its roots outside a call, and been given them.
    got_roots: watch::Sender<bool>,
    /// Keeps the calls that wait for a start in their order.
    queue: tokio::sync::Mutex<()>,
}

/// What an instance's process takes from the agents that share it.
pub struct Surroundings {
    pub workspace: Option<PathBuf>,
    /// Nothing for the account that was recorded when the server was added.
    pub account: Option<Account>,
}

struct State {
    pub definition: Arc<Definition>,
    pub phase: Phase,
    /// Kept while the server is stopped or failing, so that its tools stay listed.
    pub catalog: Option<(Arc<Catalog>, Digest)>,
    pub listed_at: Instant,
    called_at: Instant,
    was_called: bool,
    /// How many list changes were announced, and how many the catalog reflects.
    pub announced: u64,
    pub reflected: u64,
    /// Whether a change may have gone unheard or unread, so that the next use must look.
    pub may_have_missed: bool,
    /// Why the last start failed.
    pub failure: Option<Error>,
    pub failures: u64,
    pub era: Option<Era>,
    /// Whether it is for the 2025 agents of a server that speaks both eras.
    pub prefers_legacy: bool,
    /// Nothing for a server that is told of no roots.
    pub roots: Option<RootsBinding>,
    pub backoff: Backoff,
    pub run: RunHandle,
    /// The runs that were replaced, and may still be finishing their calls.
    draining: Vec<RunHandle>,
    /// The sessions that have called it, and whose state it may hold.
    pub users: HashMap<SessionId, Weak<Session>>,
    pub last_used: Instant,
    pub subscriptions: HashMap<String, Subscription>,
    changed_at: Instant,
}

enum Phase {
    /// The store has not been asked for a catalog yet.
    Unknown,
    Restoring,
    Stopped,
    Starting,
    /// Past its connect timeout. Nobody waits for it, but it may still join.
    Late,
    Running(Arc<Connection>),
    Failed {
        retry_at: Instant,
        /// Whether it took so long to fail that nobody should wait for another try.
        was_late: bool,
    },
    Retired,
}

#[derive(Clone, Default)]
struct RunHandle {
    /// Cancelled when the run no longer speaks for the instance.
    pub replaced: CancellationToken,
    /// Cancelled when it must not even finish its calls.
    pub stop: CancellationToken,
    /// Cancelled when nothing of it is left.
    pub ended: CancellationToken,
}

/// A running server, and what it offers now.
pub struct Live {
    pub definition: Arc<Definition>,
    pub connection: Arc<Connection>,
    pub catalog: Arc<Catalog>,
}

impl Instance {
    pub(super) fn new(
        shared: Arc<Shared>,
        definition: Arc<Definition>,
        Surroundings { workspace, account }: Surroundings,
        owner: Option<Weak<Session>>,
        roots: Option<RootsBinding>,
        has_apps: bool,
        log: Arc<Log>,
    ) -> Arc<Self> {
        let label = definition.label.clone();
        let now = Instant::now();
        let run = RunHandle::default();
        run.ended.cancel();
        let state = State {
            definition,
            phase: Phase::Unknown,
            catalog: None,
            listed_at: now,
            called_at: now,
            was_called: false,
            announced: 0,
            reflected: 0,
            may_have_missed: false,
            failure: None,
            failures: 0,
            era: None,
            prefers_legacy: false,
            roots,
            backoff: Backoff::default(),
            run,
            draining: Vec::new(),
            users: HashMap::new(),
            last_used: now,
            subscriptions: HashMap::new(),
            changed_at: now,
        };
        Arc::new(Self {
            label,
            shared,
            workspace,
            account,
            owner,
            has_apps,
            is_like_plain: OnceLock::new(),
            log,
            state: state.into(),
            wake: Notify::new(),
            got_roots: watch::Sender::new(false),
            queue: tokio::sync::Mutex::default(),
        })
    }

    /// Sees to it that the lists become known: from the store, or else from the server. `is_use`
    /// says that a session asked, which is the only thing that retries a failed server.
    pub fn prepare(self: &Arc<Self>, is_use: bool) {
        let mut state = self.state.lock();
        let unlisted = state.catalog.is_none();
        match &state.phase {
            Phase::Unknown => self.start(&mut state, Phase::Restoring),
            Phase::Stopped if unlisted => self.start(&mut state, Phase::Starting),
            &Phase::Failed { retry_at, was_late }
                if unlisted && is_use && retry_at <= Instant::now() =>
            {
                self.start(&mut state, if was_late { Phase::Late } else { Phase::Starting });
            }
            _ => {}
        }
    }

    /// Lets a server that failed be tried again at once.
    pub fn end_pause(&self) {
        if let Phase::Failed { retry_at, .. } = &mut self.state.lock().phase {
            *retry_at = Instant::now();
        }
    }

    /// What [`Self::connect`] would give, if that needs no wait and overtakes nobody who waits.
    pub(super) fn live(&self) -> Option<Live> {
        let _turn = self.queue.try_lock().ok()?;
        let state = self.state.lock();
        state.live().filter(|_| !state.may_have_missed && state.announced == state.reflected)
    }

    /// Starts the server if need be. What comes back was read from this very connection.
    pub async fn connect(self: &Arc<Self>) -> Result<Live> {
        let refresh_until = Instant::now() + REFRESH_WAIT;
        let failures = self.state.lock().failures;
        self.catch_up();
        let _turn = self.queue.lock().await;
        // Those who queued behind a start that failed share its failure.
        let mut has_waited = self.state.lock().failures != failures;
        loop {
            let changed = self.shared.changed.notified();
            let look_again_at = {
                let mut state = self.state.lock();
                let now = Instant::now();
                state.last_used = now;
                match (&state.phase, &state.catalog) {
                    (Phase::Running(connection), _) if connection.is_closed() => None,
                    (Phase::Running(_), _)
                        if state.announced > state.reflected && now < refresh_until =>
                    {
                        Some(refresh_until)
                    }
                    _ if let Some(live) = state.live() => return Ok(live),
                    (Phase::Retired | Phase::Late, _) => return Err(self.failure(&state)),
                    (&Phase::Failed { retry_at, .. }, _)
                        if has_waited || retry_at > now + SHORT_PAUSE =>
                    {
                        return Err(self.failure(&state));
                    }
                    (&Phase::Failed { retry_at, .. }, _) if retry_at > now => Some(retry_at),
                    (Phase::Unknown, _) => {
                        self.start(&mut state, Phase::Restoring);
                        None
                    }
                    (Phase::Stopped | Phase::Failed { .. }, _) => {
                        has_waited = true;
                        self.start(&mut state, Phase::Starting);
                        None
                    }
                    (Phase::Starting | Phase::Restoring | Phase::Running(_), _) => {
                        has_waited = true;
                        None
                    }
                }
            };
            tokio::select! {
                () = changed => {}
                () = until(look_again_at) => {}
            }
        }
    }

    /// The lists as an agent would see them now, starting the server only if they are unknown.
    pub async fn known_catalog(self: &Arc<Self>) -> Result<Arc<Catalog>> {
        let mut version = self.shared.version.subscribe();
        self.prepare(true);
        while self.is_undecided(false) && version.changed().await.is_ok() {}
        let state = self.state.lock();
        state.catalog.clone().map(|(catalog, _)| catalog).ok_or_else(|| self.failure(&state))
    }

    /// Keeps the server from being stopped as idle while the session lives.
    pub fn hold_for(&self, session: &Arc<Session>) {
        let mut state = self.state.lock();
        let now = Instant::now();
        (state.called_at, state.last_used) = (now, now);
        state.was_called = true;
        if !session.ended.is_cancelled() {
            state.users.entry(session.id.clone()).or_insert_with(|| Arc::downgrade(session));
        }
    }

    pub(super) fn release(self: &Arc<Self>, session: &SessionId) {
        let mut state = self.state.lock();
        if state.users.remove(session).is_some() {
            state.last_used = Instant::now();
            self.wake.notify_one();
            drop(state);
            self.unsubscribe_all(session);
        }
    }

    /// Starts afresh. The token tells when the old run has ended.
    pub(super) fn redefine(&self, definition: Arc<Definition>, drains: bool) -> CancellationToken {
        let mut state = self.state.lock();
        if definition.identity != state.definition.identity {
            state.era = None;
        }
        state.definition = definition;
        state.catalog = None;
        state.failure = None;
        state.backoff = Backoff::default();
        self.end_run(&mut state, Phase::Unknown, drains)
    }

    /// Starts afresh, and lets the old process finish its calls.
    pub(super) fn renew(&self, definition: Arc<Definition>) {
        self.redefine(definition, true);
        // Whoever has paused the starts decides whether the new process waits for the old.
        if self.shared.paused.lock().contains_key(&self.label) {
            let none = RunHandle::default();
            none.ended.cancel();
            self.state.lock().run = none;
        }
    }

    /// Stops a process that was started only to list its tools, since it may hold a lock or a port
    /// that the process for another account needs.
    pub(super) fn give_way_to_account(&self, other: &Surroundings) {
        let is_rival = self.workspace == other.workspace && self.account != other.account;
        if is_rival && self.owner.is_none() && !self.state.lock().was_called {
            self.stop_if_unused();
        }
    }

    pub(super) fn draining_ends(&self) -> Vec<CancellationToken> {
        self.state.lock().draining.iter().map(|run| run.ended.clone()).collect()
    }

    pub(super) fn retire(&self) -> CancellationToken {
        self.end_run(&mut self.state.lock(), Phase::Retired, false)
    }

    /// Its lists, if they are known without a start.
    pub fn listed(&self) -> Option<Arc<Catalog>> {
        self.state.lock().catalog.as_ref().map(|(catalog, _)| catalog.clone())
    }

    pub fn definition(&self) -> Arc<Definition> {
        self.state.lock().definition.clone()
    }

    pub fn connection(&self) -> Option<Arc<Connection>> {
        match &self.state.lock().phase {
            Phase::Running(connection) => Some(connection.clone()),
            _ => None,
        }
    }

    fn catalog_key(&self, definition: &Definition) -> CatalogKey {
        let mut workspace: String =
            self.workspace.iter().map(|path| path.to_string_lossy()).collect();
        // One account's resources must not be listed for another.
        if let Some(account) = &self.account {
            let variables = account.variables().flat_map(|(name, value)| [name, value]);
            workspace += &format!("#{}", Digest::of(variables));
        }
        let plain = definition.catalog_identity();
        let identity = if self.has_apps { Digest::of([plain.as_ref(), b"apps"]) } else { plain };
        CatalogKey { label: self.label.clone(), workspace, identity }
    }

    fn announce(&self, state: &mut State) {
        state.changed_at = Instant::now();
        self.shared.announce();
        self.shared.deps.events.publish(DaemonEvent::Server(self.label.clone()));
    }

    fn start(self: &Arc<Self>, state: &mut State, phase: Phase) {
        let handle = RunHandle { stop: self.shared.stop.child_token(), ..RunHandle::default() };
        let previous = std::mem::replace(&mut state.run, handle.clone());
        let restore = matches!(phase, Phase::Restoring);
        state.phase = phase;
        let run = Run::new(self.clone(), state.definition.clone(), handle);
        self.shared.tasks.spawn(run.run(previous, restore));
        self.announce(state);
    }

    /// `drains` lets the calls in flight finish.
    fn end_run(&self, state: &mut State, phase: Phase, drains: bool) -> CancellationToken {
        state.draining.retain(|run| !run.ended.is_cancelled());
        let is_known = |run: &RunHandle| run.ended == state.run.ended;
        if !state.draining.iter().any(is_known) {
            state.draining.push(state.run.clone());
        }
        state.run.replaced.cancel();
        if !drains {
            state.draining.iter().for_each(|run| run.stop.cancel());
        }
        state.phase = phase;
        self.announce(state);
        state.run.ended.clone()
    }

    fn failure(&self, state: &State) -> Error {
        state.failure.clone().unwrap_or_else(|| {
            let message = format!("{} was stopped or changed", self.label);
            error!(ServerUnavailable, message, "try again").retryable()
        })
    }
}

impl State {
    fn live(&self) -> Option<Live> {
        let Phase::Running(connection) = &self.phase else { return None };
        let definition = self.definition.clone();
        let catalog = self.catalog.as_ref()?.0.clone();
        let connection = Some(connection).filter(|it| !it.is_closed())?.clone();
        Some(Live { definition, connection, catalog })
    }
}
