//! Sessions: who is calling, and what belongs to them until they leave.

use std::{collections::HashMap, ops::Deref, path::PathBuf, sync::Arc, time::Duration};

use gatepost_proto::{Error, ErrorCode, Name, NewSession, Period, Result};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Configuration, gate::Gate, relay::Parked, servers::Servers};
use crate::{
    domain::{
        call::{Caller, SessionId},
        message::{LogLevel, Notice},
    },
    mcp::downstream::Agent,
};

const MAX_SESSIONS: usize = 4096;
pub const MAX_REQUESTS: usize = 1024;
const IDLE_TIMEOUT: Period = Period::seconds(30 * 60);
const MAX_CLIENT_NAME: usize = 128;
const NOTICE_BACKLOG: usize = 16_384;
/// The size up to which the whole backlog may be used.
const NOTICE_BYTES: usize = 4096;
/// Kept free for list changes, which an agent cannot do without.
const NOTICE_RESERVE: usize = 64;

pub struct Session {
    pub id: SessionId,
    pub profile: Name,
    pub options: NewSession,
    pub ended: CancellationToken,
    listeners: Mutex<Vec<mpsc::Sender<Notice>>>,
    pub(super) requests: Semaphore,
    pub(super) state: Mutex<SessionState>,
    stateless: bool,
    holds: watch::Sender<usize>,
}

#[derive(Default)]
pub struct SessionState {
    pub client: Option<String>,
    /// A 2025 agent, which can be asked things outside a call.
    pub agent: Option<Agent>,
    pub log_level: Option<LogLevel>,
    /// Calls of 2025 servers that wait for a 2026 agent's next round, by their `requestState`.
    pub parked: HashMap<String, Parked>,
}

impl Session {
    pub fn caller(&self) -> Caller {
        Caller {
            session: self.id.clone(),
            profile: self.profile.clone(),
            client: self.state.lock().client.clone(),
            workspace: self.options.workspace.clone(),
            mode: self.options.mode,
            stateless: self.stateless,
        }
    }

    pub fn call_client(&self, name: Option<&str>) {
        if let Some(name) = name {
            self.state.lock().client = Some(name.chars().take(MAX_CLIENT_NAME).collect());
        }
    }

    pub(super) fn listen(&self) -> mpsc::Receiver<Notice> {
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
                    waiting * params.get().len().div_ceil(NOTICE_BYTES)
                        < NOTICE_BACKLOG - NOTICE_RESERVE
                }
            };
            if fits {
                let _ = listener.try_send(notice.clone());
            }
        }
    }
}

/// Keeps a session from expiring.
pub struct Hold {
    session: Arc<Session>,
    /// Set if the session is to end when this is dropped.
    owner: Option<Arc<Sessions>>,
}

impl Hold {
    fn of(session: &Arc<Session>) -> Self {
        session.holds.send_modify(|holds| *holds += 1);
        Self { session: session.clone(), owner: None }
    }
}

impl Deref for Hold {
    type Target = Arc<Session>;

    fn deref(&self) -> &Arc<Session> {
        &self.session
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.session.holds.send_modify(|holds| *holds -= 1);
        if let Some(sessions) = &self.owner {
            sessions.end(&self.session);
        }
    }
}

pub struct Sessions {
    config: Arc<Configuration>,
    gate: Arc<Gate>,
    servers: Arc<Servers>,
    open: Mutex<HashMap<SessionId, Arc<Session>>>,
}

impl Sessions {
    pub fn new(config: Arc<Configuration>, gate: Arc<Gate>, servers: Arc<Servers>) -> Self {
        Self { config, gate, servers, open: Mutex::default() }
    }

    pub fn count(&self) -> usize {
        self.open.lock().len()
    }

    /// A session that lasts until it is ended or has been idle for too long.
    pub fn open(self: &Arc<Self>, profile: &Name, options: NewSession) -> Result<Hold> {
        self.create(profile, options, false)
    }

    /// Makes the session end with this hold.
    pub fn own(self: &Arc<Self>, mut hold: Hold) -> Hold {
        hold.owner = Some(self.clone());
        hold
    }

    /// The session that a request names, or one that lasts as long as the request.
    pub fn for_request(self: &Arc<Self>, profile: &Name, id: Option<&str>) -> Result<Hold> {
        id.map_or_else(
            || self.open(profile, NewSession::default()).map(|hold| self.own(hold)),
            |id| self.find(profile, id),
        )
    }

    /// A session for the owner to try a server in.
    pub fn trial(self: &Arc<Self>, workspace: Option<PathBuf>) -> Result<Hold> {
        self.open(&Name::default_profile(), NewSession { workspace, ..NewSession::default() })
            .map(|hold| self.own(hold))
    }

    /// The one session of a profile's stateless HTTP callers.
    pub fn stateless(self: &Arc<Self>, profile: &Name) -> Result<Hold> {
        let found = self
            .open
            .lock()
            .values()
            .find(|session| session.stateless && session.profile == *profile)
            .map(Hold::of);
        found.map_or_else(|| self.create(profile, NewSession::default(), true), Ok)
    }

    pub fn find(&self, profile: &Name, id: &str) -> Result<Hold> {
        self.open
            .lock()
            .get(id)
            .filter(|session| session.profile == *profile)
            .map(Hold::of)
            .ok_or_else(|| {
                Error::new(
                    ErrorCode::NotFound,
                    "there is no such session: it has ended or expired",
                    "open a new one",
                )
            })
    }

    pub fn end(&self, session: &Session) {
        if self.open.lock().remove(&session.id).is_none() {
            return;
        }
        session.ended.cancel();
        self.gate.end_session(&session.id);
        self.servers.release(&session.id);
        drop(std::mem::take(&mut *session.state.lock()));
    }

    pub fn end_all(&self) {
        self.end_where(|_| true);
    }

    pub fn end_where(&self, doomed: impl Fn(&Session) -> bool) {
        let sessions: Vec<Arc<Session>> =
            self.open.lock().values().filter(|session| doomed(session)).cloned().collect();
        sessions.iter().for_each(|session| self.end(session));
    }

    fn create(
        self: &Arc<Self>,
        profile: &Name,
        mut options: NewSession,
        stateless: bool,
    ) -> Result<Hold> {
        let config = self.config.get();
        config.profile(profile)?;
        if !options.skip_unknown {
            options.servers.iter().try_for_each(|label| config.server(label).map(drop))?;
        }
        options.workspace = options.workspace.map(real_directory).transpose()?;
        let idle_timeout = options.idle_timeout.unwrap_or(IDLE_TIMEOUT).get();
        let session = Arc::new(Session {
            id: Uuid::new_v4().to_string().into(),
            profile: profile.clone(),
            options,
            ended: CancellationToken::new(),
            listeners: Mutex::default(),
            requests: Semaphore::new(MAX_REQUESTS),
            state: Mutex::default(),
            stateless,
            holds: watch::Sender::new(0),
        });
        session.call_client(session.options.client.as_deref());

        let mut open = self.open.lock();
        if open.len() >= MAX_SESSIONS {
            let message = format!("{MAX_SESSIONS} sessions are open, which is the limit");
            return Err(Error::new(
                ErrorCode::LimitReached,
                message,
                "end the sessions that you no longer use",
            )
            .retryable());
        }
        open.insert(session.id.clone(), session.clone());
        let (sessions, hold) = (self.clone(), Hold::of(&session));
        tokio::spawn(async move {
            session
                .ended
                .run_until_cancelled(idle_for(session.holds.subscribe(), idle_timeout))
                .await;
            sessions.end(&session);
        });
        Ok(hold)
    }
}

async fn idle_for(mut holds: watch::Receiver<usize>, timeout: Duration) {
    while holds.wait_for(|&holds| holds == 0).await.is_ok()
        && tokio::time::timeout(timeout, holds.changed()).await.is_ok()
    {}
}

/// Resolved, so that two spellings of one project share one process.
fn real_directory(path: PathBuf) -> Result<PathBuf> {
    path.canonicalize().ok().filter(|real| path.is_absolute() && real.is_dir()).ok_or_else(|| {
        Error::invalid(
            "the workspace is not the absolute path of a directory that the daemon can see",
            "start the agent in its project",
        )
    })
}
