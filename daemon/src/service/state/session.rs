//! One session: who is calling, and what belongs to them until they leave.

use std::{
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use gatepost_proto::{MAX_MESSAGE_BYTES, Name, NewSession, Result, Selection, Tighten};
use indexmap::IndexSet;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore, SemaphorePermit, mpsc, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::early_calls::EarlyCalls;
use super::host_tools::HostTools;
use super::open_calls::OpenCalls;
use crate::domain::{
    Account, ByteBudget, Caller, Config, Definition, Era, LIST_ROOTS, LogLevel, Notice, Object,
    PROFILE_BYTES, Pattern, Peer, Reserved, RootList, SessionId, Target, ViewOptions, kept_tools,
};
use crate::mcp::Agent;

/// Each profile has its own, so that none can use up another's.
const MAX_CALLS: usize = 4096;
const MAX_TASKS: usize = 256;
const MAX_REQUESTS: usize = 1024;
const MAX_CLIENT_NAME: usize = 128;
/// What one label in a session's limits takes in memory.
const LABEL_BYTES: usize = 80;
const NOTICE_BACKLOG: usize = 16_384;
/// The size up to which the whole backlog may be used.
const NOTICE_BYTES: usize = 4096;
/// Kept free for list changes, which an agent cannot do without.
const NOTICE_RESERVE: usize = 64;
/// An agent gives its roots by itself, so one that takes longer will not give them at all.
const ROOTS_WAIT: Duration = Duration::from_secs(3);

/// What all sessions and connections of one profile share.
pub struct ProfileLimits {
    pub bytes: ByteBudget,
    /// Held while a list of tools is built, which takes several times the room that is counted for it.
    pub listing: tokio::sync::Mutex<()>,
    calls: Semaphore,
    tasks: Arc<Semaphore>,
}

impl Default for ProfileLimits {
    fn default() -> Self {
        Self {
            bytes: ByteBudget::new(PROFILE_BYTES),
            listing: Default::default(),
            calls: Semaphore::new(MAX_CALLS),
            tasks: Semaphore::new(MAX_TASKS).into(),
        }
    }
}

/// One agent's stay, or one request of the JSON API. Its rights only ever shrink.
pub struct Session {
    pub id: SessionId,
    pub peer: Peer,
    /// Without the client, servers, account and host tools, which are kept elsewhere.
    pub options: NewSession,
    account: Option<Account>,
    pub stateless: bool,
    pub host_tools: HostTools,
    pub ended: CancellationToken,
    /// Set before `ended`, if it is the owner who ends it.
    pub is_ended_by_owner: AtomicBool,
    /// Whether it is a 2025 session of the HTTP endpoint, whose hold outlasts its agent's connections.
    pub is_held_by_endpoint: AtomicBool,
    pub last_heard: Mutex<Timestamp>,
    /// When an agent opened it. Absent if it serves one request, or the owner.
    pub since: OnceLock<Timestamp>,
    /// Set once the administrator's policy has been checked for it.
    pub admitted: OnceCell<()>,
    /// How many requests and streams keep it from expiring.
    pub holds: watch::Sender<usize>,
    /// What its servers' messages count against while they wait for its agent.
    pub event_budget: ByteBudget,
    pub state: Mutex<SessionState>,
    caller: watch::Sender<Arc<Caller>>,
    limits: Arc<ProfileLimits>,
    requests: Semaphore,
    shows_apps: AtomicBool,
    /// The tools that it has listed beside the search.
    pub kept_tools: Vec<Pattern>,
    listeners: Mutex<Vec<mpsc::Sender<Notice>>>,
    roots_are_current: tokio::sync::Mutex<bool>,
}

#[derive(Default)]
pub struct SessionState {
    /// A 2025 agent, which can be asked things outside a call.
    pub agent: Option<Agent>,
    pub log_level: Option<LogLevel>,
    pub early_calls: EarlyCalls,
    pub open_calls: OpenCalls,
    /// The servers whose apps it has opened, the latest last.
    pub opened_apps: IndexSet<Name>,
    /// What the agent last gave as its roots.
    roots: Option<RootList>,
    reserved: Vec<Reserved>,
}

impl Session {
    /// `host_tools` are those of `options`, with the memory that they take. Its `conversation`, if
    /// it has one, becomes the id.
    pub fn new(
        peer: &Peer,
        mut options: NewSession,
        stateless: bool,
        limits: Arc<ProfileLimits>,
        (host_tools, reserved): (HostTools, Option<Reserved>),
    ) -> Result<Self> {
        let caller = Caller {
            session: options
                .conversation
                .clone()
                .unwrap_or_else(|| Uuid::new_v4().to_string())
                .into(),
            client: options.client.take().as_deref().map(shortened),
            workspace: options.workspace.clone(),
            stateless,
            is_conversation: options.conversation.is_some(),
            host_timeout: options.host_timeout,
            budget: limits.bytes.clone(),
            ..peer.caller()
        };
        let servers = Some(std::mem::take(&mut options.servers)).filter(|it| !it.is_empty());
        let account = options.account.take().map(Account::new).transpose()?;
        let of_account = limits.bytes.reserve_one(account.as_ref().map_or(0, Account::bytes))?;
        let reserved = reserved.into_iter().chain([of_account]).collect();
        let session = Self {
            id: caller.session.clone(),
            peer: peer.clone(),
            event_budget: limits.bytes.part(2 * MAX_MESSAGE_BYTES),
            state: SessionState { reserved, ..SessionState::default() }.into(),
            caller: watch::Sender::new(caller.into()),
            requests: Semaphore::new(MAX_REQUESTS),
            shows_apps: false.into(),
            since: OnceLock::new(),
            is_ended_by_owner: false.into(),
            is_held_by_endpoint: false.into(),
            last_heard: Timestamp::now().into(),
            kept_tools: kept_tools(std::mem::take(&mut options.keep))?,
            options,
            account,
            stateless,
            host_tools,
            ended: Default::default(),
            admitted: Default::default(),
            holds: Default::default(),
            limits,
            listeners: Default::default(),
            roots_are_current: Default::default(),
        };
        session
            .tighten(Tighten::default().with_mode(session.options.mode).with_servers(servers))?;
        Ok(session)
    }

    /// Says whether that changed anything.
    pub fn tighten(&self, by: Tighten) -> Result<bool> {
        let old = self.caller().limits.clone();
        if let (Selection::All, Some(servers)) = (&old.servers, &by.servers) {
            let reserved = self.limits.bytes.reserve_one(servers.len() * LABEL_BYTES)?;
            self.state.lock().reserved.push(reserved);
        }
        Ok(self.caller.send_if_modified(|caller| {
            let new = caller.limits.tightened(by);
            let is_changed = new != *caller.limits;
            if is_changed {
                Arc::make_mut(caller).limits = new.into();
            }
            is_changed
        }))
    }

    pub fn caller(&self) -> Arc<Caller> {
        self.caller.borrow().clone()
    }

    /// Changes when the session is tightened.
    pub fn watch_limits(&self) -> watch::Receiver<Arc<Caller>> {
        self.caller.subscribe()
    }

    /// Strangers share a stateless session, so only the request says who is calling.
    pub fn caller_of(&self, agent: &Agent) -> Arc<Caller> {
        let mut caller = self.caller();
        if self.stateless {
            Arc::make_mut(&mut caller).client = agent.name.as_deref().map(shortened);
        }
        caller
    }

    pub fn note_client_name(&self, name: Option<&str>) {
        if name.is_some() && !self.stateless && self.caller.borrow().client.as_deref() != name {
            // Nobody who watches the limits needs to hear of this.
            self.caller.send_if_modified(|caller| {
                Arc::make_mut(caller).client = name.map(shortened);
                false
            });
        }
    }

    /// For a conversation that began without one.
    pub fn note_workspace(&self, workspace: Option<PathBuf>) {
        self.caller.send_if_modified(|caller| {
            Arc::make_mut(caller).workspace = caller.workspace.clone().or(workspace);
            false
        });
    }

    pub fn note_heard(&self) {
        *self.last_heard.lock() = Timestamp::now();
    }

    /// When its agent was last heard of. Nothing while it has a connection or a request.
    pub fn silent_since(&self) -> Option<Timestamp> {
        let is_present = match self.is_held_by_endpoint.load(Relaxed) {
            true => self.requests.available_permits() < MAX_REQUESTS,
            false => *self.holds.borrow() > 0,
        };
        (!is_present).then(|| *self.last_heard.lock())
    }

    pub fn shows_apps(&self) -> bool {
        self.shows_apps.load(Relaxed)
    }

    /// A 2026 agent says this anew with each request.
    pub fn note_apps(&self, are_shown: bool) {
        self.shows_apps.store(are_shown, Relaxed);
    }

    pub fn view_options(&self) -> ViewOptions {
        ViewOptions { prefix: self.options.prefix, apps: self.shows_apps() }
    }

    /// Counts one more task among those of its profile that have not ended.
    pub fn reserve_task(&self) -> Result<OwnedSemaphorePermit> {
        self.limits.tasks.clone().try_acquire_owned().map_err(|_| {
            let message = format!(
                "profile {} has {MAX_TASKS} tasks running, which is the limit",
                self.peer.profile
            );
            error!(LimitReached, message, "wait for some to finish, or cancel them").retryable()
        })
    }

    /// Whether its agent has greeted, as only those of 2025 do.
    pub fn is_legacy(&self) -> bool {
        self.state.lock().agent.is_some()
    }

    pub fn reserve_request(&self) -> Result<SemaphorePermit<'_>> {
        self.requests.try_acquire().map_err(|_| {
            let message =
                format!("this session has {MAX_REQUESTS} requests in flight, which is the limit");
            error!(LimitReached, message, "wait for some to finish").retryable()
        })
    }

    /// Counts one more call of this size among those that its profile has in flight.
    pub fn reserve_call(&self, bytes: usize) -> Result<(SemaphorePermit<'_>, Reserved)> {
        let reserved =
            self.limits.calls.try_acquire().ok().zip(self.limits.bytes.reserve_one(bytes).ok());
        reserved.ok_or_else(|| {
            let (profile, mib) = (&self.peer.profile, PROFILE_BYTES >> 20);
            let message = format!(
                "profile {profile} has {MAX_CALLS} calls or {mib} MiB in flight, which is the limit"
            );
            error!(LimitReached, message, "wait for some to finish").retryable()
        })
    }

    pub fn listen(&self) -> mpsc::Receiver<Notice> {
        let ((listener, notices), mut listeners) =
            (mpsc::channel(NOTICE_BACKLOG), self.listeners.lock());
        listeners.retain(|listener| !listener.is_closed());
        listeners.push(listener);
        notices
    }

    /// An agent that has stopped reading misses what does not fit. The further behind it is, the
    /// smaller a notice must be, which bounds the memory as well as the count.
    pub fn tell(&self, notice: Notice) {
        for listener in self.listeners.lock().iter() {
            let waiting = NOTICE_BACKLOG - listener.capacity();
            let fits = match &notice {
                Notice::ListChanged(_) => true,
                Notice::ResourceUpdated(params)
                | Notice::Log(params)
                | Notice::ElicitationCompleted(params) => {
                    waiting * params.bytes().div_ceil(NOTICE_BYTES)
                        < NOTICE_BACKLOG - NOTICE_RESERVE
                }
            };
            if fits {
                let _ = listener.try_send(notice.clone());
            }
        }
    }

    /// The account that a server's program has for this session, unless it is the recorded one. An
    /// agent that is kept to some workspaces does not choose, since it could name any file or account.
    pub fn account_for(&self, server: &Definition, config: &Config) -> Option<Account> {
        let is_program = matches!(server.target, Target::Program(_));
        let chosen = self.account.as_ref().filter(|_| is_program)?.for_server(&server.settings)?;
        let profile = self.peer.rights(config).ok()?;
        (profile.workspaces == Selection::All).then_some(chosen)
    }

    /// The workspace stands in for the roots of an agent that was not asked or did not answer.
    pub fn roots_for(&self, server: &Definition) -> Option<RootList> {
        let workspace = server.place_for(self.options.workspace.as_deref());
        let own = self.state.lock().roots.clone();
        own.or_else(|| (!self.options.no_roots).then(|| RootList::of_workspace(workspace)))
    }

    /// Whether the agent is to be asked for its roots before a server is given them. An agent that
    /// is kept to some workspaces is not, since it could name any directory.
    pub fn lacks_roots(&self, agent: &Agent, config: &Config) -> bool {
        agent.is_mcp()
            && self.peer.rights(config).is_ok_and(|it| it.workspaces == Selection::All)
            && !self.roots_are_current.try_lock().is_ok_and(|are_current| *are_current)
    }

    /// Asks once, and again after the agent has said that they changed. A 2026 agent cannot be
    /// asked outside a call.
    pub async fn learn_roots(&self, agent: &Agent) {
        let mut are_current = self.roots_are_current.lock().await;
        if *are_current {
            return;
        }
        let params = Object::default();
        if agent.era == Era::Legacy && agent.can_answer(LIST_ROOTS, &params) {
            let reply = tokio::time::timeout(ROOTS_WAIT, agent.ask(LIST_ROOTS, params)).await;
            self.state.lock().roots = reply.ok().as_ref().and_then(RootList::of_reply);
        }
        *are_current = true;
    }

    pub async fn note_roots_changed(&self) {
        *self.roots_are_current.lock().await = false;
    }
}

fn shortened(name: &str) -> String {
    name.chars().take(MAX_CLIENT_NAME).collect()
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Mode;

    use super::*;
    use crate::service::testing::*;

    #[test]
    fn a_session_cannot_be_loosened_again() {
        let options = NewSession::default().with_mode(Mode::ReadOnly).with_servers(vec![name("a")]);
        let session =
            Session::new(&peer("default"), options, false, Arc::default(), Default::default())
                .unwrap();
        let looser =
            Tighten::default().with_mode(Mode::Auto).with_servers(vec![name("a"), name("b")]);
        assert!(!session.tighten(looser).unwrap());
        assert_eq!(session.caller().limits.servers.listed(), [name("a")]);
    }
}
