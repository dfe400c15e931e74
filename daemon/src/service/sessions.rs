//! The open sessions: opening, finding and ending them.

use std::collections::{BTreeMap, HashMap, hash_map::Entry};
use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::time::Duration;

use derive_more::Deref;
use futures::Stream;
use gatepost_proto::{
    Name, NewSession, OpenSession, OpenSessions, Period, Result, Selection, privacy,
    system::System, text,
};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::gate::Gate;
use super::servers::Servers;
use super::state::{Configuration, HostTools, ProfileLimits, Session};
use crate::domain::{Caller, Digest, Peer, Reserved, SessionId, effects::path::lexical};
use crate::runtime::{PATH_DEADLINE, offload, use_path};

tokio::task_local! {
    /// The variables that choose an account, as the owner's request that is being served gave them.
    pub static TRIAL_ACCOUNT: Option<BTreeMap<String, String>>;
}

/// Each profile has its own, so that none can use up another's.
const MAX_SESSIONS: usize = 4096;
const CHANGE_PACE: Duration = Duration::from_millis(500);
const MAX_ID_BYTES: usize = 128;
const IDLE_TIMEOUT: Period = Period::seconds(30 * 60);
/// An agent that comes only through hooks or HTTP does not say when it leaves.
const QUIET_AFTER: SignedDuration = SignedDuration::from_mins(2);

/// Keeps a session from expiring.
#[derive(Deref)]
pub struct Hold {
    #[deref]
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

impl Drop for Hold {
    fn drop(&mut self) {
        self.session.note_heard();
        self.session.holds.send_modify(|holds| *holds -= 1);
        if let Some(sessions) = &self.owner {
            sessions.end(&self.session);
        }
    }
}

/// Every open session. One ends when it is told to, has been idle for too long, or loses its owner.
pub struct Sessions {
    config: Arc<Configuration>,
    gate: Arc<Gate>,
    servers: Arc<Servers>,
    open: Mutex<HashMap<SessionId, Arc<Session>>>,
    limits: Mutex<HashMap<Name, Arc<ProfileLimits>>>,
    /// Tells of each agent that comes or goes.
    changes: watch::Sender<()>,
}

impl Sessions {
    pub fn new(config: Arc<Configuration>, gate: Arc<Gate>, servers: Arc<Servers>) -> Self {
        Self {
            config,
            gate,
            servers,
            open: Mutex::default(),
            limits: Mutex::default(),
            changes: Default::default(),
        }
    }

    /// Without those that have gone quiet.
    pub fn count(&self) -> usize {
        self.open.lock().values().filter(|it| !is_quiet(it.silent_since())).count()
    }

    /// A session that lasts until it is ended or has been idle for too long.
    pub async fn open(self: &Arc<Self>, peer: &Peer, mut options: NewSession) -> Result<Hold> {
        let config = self.config.get();
        let profile = &peer.profile;
        let granted = peer.rights(&config)?;
        options.conversation = options.conversation.map(|name| self.conversation_id(peer, name));
        let begun = |id: &Option<String>| self.find(peer, id.as_ref()?).ok();
        // Most requests of a conversation end here, with no look at the disk.
        if let Some(session) =
            begun(&options.conversation).filter(|it| it.caller().workspace.is_some())
        {
            return Ok(session);
        }
        // A run has its own workspace, whatever it asks for.
        let asked = options.workspace.filter(|_| peer.run.is_none());
        options.workspace = match real_directory(asked).await {
            found if granted.workspaces == Selection::All => found?,
            Ok(found) if found.as_ref().is_none_or(|path| granted.grants(path)) => found,
            // The same answer whether it exists or not, or a confined agent could map the disk.
            _ => {
                let message = format!("profile {profile} was not granted that workspace");
                bail!(Forbidden, message, "open the session without one");
            }
        };
        let tools = std::mem::take(&mut options.host_tools);
        let cost = HostTools::cost(&tools);
        let reserved = self.limits_of(profile).bytes.reserve_one(cost)?;
        let tools = offload(cost, || HostTools::new(tools)).await?;
        if let Some(session) = begun(&options.conversation) {
            session.note_workspace(options.workspace);
            return Ok(session);
        }
        self.check_count(profile)?;
        self.insert(peer, options, false, (tools, Some(reserved))).inspect(|it| self.note_agent(it))
    }

    /// The name itself, unless it is odd or another kind of session or another peer has it.
    fn conversation_id(&self, peer: &Peer, name: String) -> String {
        let run = peer.run.as_ref().map_or("", |run| &run.id);
        let other = format!("={}", Digest::of([&*peer.profile, run, &name]));
        let open = self.open.lock();
        let is_plain = (1..=MAX_ID_BYTES).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_free =
            open.get(&*name).is_none_or(|it| it.peer == *peer && it.options.conversation.is_some());
        if is_plain && is_free && !open.contains_key(&*other) { name } else { other }
    }

    /// A session with no workspace or limits of its own, which ends with its hold.
    pub fn plain(self: &Arc<Self>, peer: &Peer) -> Result<Hold> {
        self.check_count(&peer.profile)?;
        Ok(self.own(self.insert(peer, NewSession::default(), false, Default::default())?))
    }

    /// The session that a caller of the HTTP endpoint has begun, which ends with its hold.
    pub fn of_endpoint(self: &Arc<Self>, profile: &Name) -> Result<Hold> {
        let session = self.plain(&Peer::outside(profile))?;
        session.is_held_by_endpoint.store(true, Relaxed);
        self.note_agent(&session);
        Ok(session)
    }

    /// The session of a run's own programs, which has the id of its connections.
    pub fn of_run(self: &Arc<Self>, caller: &Caller) -> Result<Hold> {
        let peer = caller.peer();
        self.find(&peer, &caller.session).or_else(|_| {
            let mut options = NewSession::default();
            options.conversation = Some(caller.session.to_string());
            options.client = caller.client.clone();
            self.insert(&peer, options, false, Default::default())
        })
    }

    /// Makes the session end with this hold.
    pub fn own(self: &Arc<Self>, mut hold: Hold) -> Hold {
        hold.owner = Some(self.clone());
        hold
    }

    /// The session that a request names, or one that lasts as long as the request.
    pub fn for_request(self: &Arc<Self>, peer: &Peer, id: Option<&str>) -> Result<Hold> {
        id.map_or_else(|| self.plain(peer), |id| self.find(peer, id))
    }

    /// A session for the owner to try a server in.
    pub async fn trial(self: &Arc<Self>, workspace: Option<PathBuf>) -> Result<Hold> {
        let account = TRIAL_ACCOUNT.try_with(Clone::clone).ok().flatten();
        let options = NewSession::default()
            .with_workspace(real_directory(workspace).await?)
            .with_account(account);
        Ok(self.own(self.insert(
            &Peer::outside(&Name::default_profile()),
            options,
            false,
            Default::default(),
        )?))
    }

    /// The session of a profile's stateless HTTP callers. Those that show apps have another.
    pub fn stateless(self: &Arc<Self>, profile: &Name, shows_apps: bool) -> Result<Hold> {
        let is_it = |it: &&Arc<Session>| {
            it.stateless && it.peer.profile == *profile && it.shows_apps() == shows_apps
        };
        let found = self.open.lock().values().find(is_it).map(Hold::of);
        let new = || {
            self.insert(&Peer::outside(profile), Default::default(), true, Default::default())
                .inspect(|it| self.note_agent(it))
        };
        found.map_or_else(|| new().inspect(|it| it.note_apps(shows_apps)), Ok)
    }

    pub fn find(&self, peer: &Peer, id: &str) -> Result<Hold> {
        let found = self.open.lock().get(id).filter(|it| it.peer == *peer).map(Hold::of);
        let message = "there is no such session: it has ended or expired";
        found.ok_or_else(|| error!(NotFound, message, "open a new one"))
    }

    pub fn end(&self, session: &Session) {
        if self.open.lock().remove(&session.id).is_none() {
            return;
        }
        session.ended.cancel();
        self.gate.end_session(&session.id);
        self.servers.release(&session.id, |_| true);
        session.state.lock().agent = None;
        session.since.get().inspect(|_| self.changes.send_replace(()));
    }

    fn note_agent(&self, session: &Session) {
        session.since.get_or_init(Timestamp::now);
        self.changes.send_replace(());
    }

    /// A run comes and goes as an agent does.
    pub fn note_change(&self) {
        self.changes.send_replace(());
    }

    /// An item after agents came or went, and at most two a second.
    pub fn changes(&self) -> impl Stream<Item = ()> + use<> {
        futures::stream::unfold(self.changes.subscribe(), async |mut changes| {
            changes.changed().await.ok()?;
            tokio::time::sleep(CHANGE_PACE).await;
            changes.mark_unchanged();
            Some(((), changes))
        })
    }

    /// The sessions that agents have opened, oldest first, without the running calls.
    pub fn of_agents(&self) -> OpenSessions {
        let config = self.config.get();
        let waiting = self.gate.waiting_calls();
        let shown = |session: Arc<Session>| {
            let caller = session.caller();
            Some(OpenSession {
                id: session.id.to_string(),
                profile: session.peer.profile.clone(),
                client: caller.client.clone(),
                workspace: caller.workspace.clone(),
                mode: config.mode_of(&caller),
                since: *session.since.get()?,
                waiting: waiting.iter().filter(|call| call.caller.session == session.id).count(),
                last_heard: session.silent_since(),
            })
        };
        let mut all = Vec::from_iter(self.all().into_iter().filter_map(shown));
        all.sort_by_key(|session| session.since);
        let (quiet, sessions) = all.into_iter().partition(|it| is_quiet(it.last_heard));
        OpenSessions { sessions, quiet, running: Vec::new() }
    }

    /// For the owner, who may end any.
    pub fn end_by_id(&self, id: &str) -> Result<()> {
        let found = self.open.lock().get(id).cloned();
        let session = found.ok_or_else(|| {
            error!(NotFound, "there is no such session", "gatepost sessions lists them")
        })?;
        session.is_ended_by_owner.store(true, Relaxed);
        self.end(&session);
        Ok(())
    }

    pub fn all(&self) -> Vec<Arc<Session>> {
        self.open.lock().values().cloned().collect()
    }

    /// What all sessions and connections of a profile share.
    pub fn limits_of(&self, profile: &Name) -> Arc<ProfileLimits> {
        self.limits.lock().entry(profile.clone()).or_default().clone()
    }

    pub fn end_where(&self, is_to_end: impl Fn(&Session) -> bool) {
        self.all().iter().filter(|it| is_to_end(it)).for_each(|it| self.end(it));
    }

    fn check_count(&self, profile: &Name) -> Result<()> {
        let open = self.open.lock();
        let own = open.values().filter(|session| session.peer.profile == *profile);
        if open.len() < MAX_SESSIONS || own.count() < MAX_SESSIONS {
            return Ok(());
        }
        let message = format!("profile {profile} has {MAX_SESSIONS} sessions, which is the limit");
        Err(error!(LimitReached, message, "end the sessions that you no longer use").retryable())
    }

    fn insert(
        self: &Arc<Self>,
        peer: &Peer,
        mut options: NewSession,
        stateless: bool,
        host_tools: (HostTools, Option<Reserved>),
    ) -> Result<Hold> {
        let config = self.config.get();
        let profile = &peer.profile;
        config.profile(profile)?;
        options.workspace = peer.caller().workspace.or(options.workspace);
        if !options.skip_unknown {
            options.servers.iter().try_for_each(|label| config.label(label).map(drop))?;
        }
        let idle_timeout = options.idle_timeout.unwrap_or(IDLE_TIMEOUT).get();
        let limits = self.limits_of(profile);
        let session = Arc::new(Session::new(peer, options, stateless, limits, host_tools)?);
        match self.open.lock().entry(session.id.clone()) {
            Entry::Vacant(free) => free.insert(session.clone()),
            Entry::Occupied(_) => {
                return Err(error!(
                    AlreadyExists,
                    "that conversation was opened meanwhile", "try again"
                )
                .retryable());
            }
        };
        let sessions = self.clone();
        let hold = Hold::of(&session);
        tokio::spawn(async move {
            let idle = idle_for(session.holds.subscribe(), idle_timeout);
            session.ended.run_until_cancelled(idle).await;
            sessions.end(&session);
        });
        Ok(hold)
    }
}

fn is_quiet(silent_since: Option<Timestamp>) -> bool {
    silent_since.is_some_and(|since| Timestamp::now().duration_since(since) >= QUIET_AFTER)
}

async fn idle_for(mut holds: watch::Receiver<usize>, timeout: Duration) {
    while holds.wait_for(|&holds| holds == 0).await.is_ok()
        && tokio::time::timeout(timeout, holds.changed()).await.is_ok()
    {}
}

/// Links are resolved, so that two spellings of one project share one process.
pub async fn real_directory(path: Option<PathBuf>) -> Result<Option<PathBuf>> {
    let Some(path) = path else { return Ok(None) };
    let resolve = |path: &Path| match dunce::canonicalize(path) {
        _ if !path.is_absolute() => None,
        // An agent in a folder that macOS keeps from the daemon can still use the servers that do not need it.
        Err(cause) if System::current() == System::MacOs && privacy::is_refusal(&cause) => {
            Some(lexical(path))
        }
        real => real.ok().filter(|real| real.is_dir()),
    };
    let real = use_path(&path, PATH_DEADLINE, resolve).await.map_err(|cause| {
        let path = text::excerpt(&path.to_string_lossy(), 200);
        let message = format!("cannot use the workspace {path}: {cause}");
        error!(ServerUnavailable, message, "mend its mount, then try again").retryable()
    })?;
    let message = "the workspace is not the absolute path of a directory that the daemon can see";
    real.map(Some).ok_or_else(|| error!(InvalidRequest, message, "start the agent in its project"))
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{Class, ErrorCode, HostTool};

    use super::*;
    use crate::{domain::PROFILE_BYTES, service::testing::*};

    #[tokio::test]
    async fn a_session_is_found_only_by_its_profile_and_ends_with_its_owner() {
        let rig = Rig::new("[profiles.other]");
        let session = rig.sessions.plain(&peer("default")).unwrap();
        let id = session.id.clone();
        assert!(
            rig.sessions.find(&peer("default"), &id).is_ok()
                && rig.sessions.find(&peer("other"), &id).is_err()
        );
        drop(session);
        assert!(rig.sessions.find(&peer("default"), &id).is_err());
    }

    #[tokio::test]
    async fn a_session_of_the_endpoint_is_listed_among_the_agents_until_it_ends() {
        let rig = Rig::new("");
        let session = rig.sessions.of_endpoint(&name("default")).unwrap();
        let listed =
            || Vec::from_iter(rig.sessions.of_agents().sessions.into_iter().map(|it| it.id));
        assert_eq!(listed(), [session.id.to_string()]);
        drop(session);
        assert!(listed().is_empty());
    }

    #[tokio::test]
    async fn a_run_has_its_own_workspace_and_finds_no_session_of_its_profile_outside() {
        let rig = Rig::new("");
        let inside = peer_in_run("/work");
        let options = NewSession::default().with_conversation("talk".to_owned());
        let outside = rig.session(options.clone()).await;
        let own =
            rig.sessions.open(&inside, options.with_workspace(PathBuf::from("/"))).await.unwrap();
        assert_eq!(own.caller().workspace, Some("/work".into()));
        assert!(own.id != outside.id && rig.sessions.find(&inside, &outside.id).is_err());
    }

    #[tokio::test]
    async fn a_conversation_is_found_again_and_never_leads_into_another_session() {
        let rig = Rig::new("[profiles.other]");
        let id_of = async |profile: &str, conversation: &str| {
            let options = NewSession::default().with_conversation(conversation.to_owned());
            rig.sessions.open(&peer(profile), options).await.unwrap().id.to_string()
        };
        assert_eq!([id_of("default", "talk").await, id_of("default", "talk").await], ["talk"; 2]);
        let others = id_of("other", "talk").await;
        assert!(others != "talk" && others == id_of("other", "talk").await);
        let plain = rig.plain_session().await;
        assert_ne!(id_of("default", &plain.id).await, *plain.id);
    }

    #[tokio::test]
    async fn host_tools_and_lists_of_servers_count_against_their_profile_alone() {
        let rig = Rig::new("[profiles.other]");
        let _all =
            rig.sessions.limits_of(&name("default")).bytes.reserve_one(PROFILE_BYTES).unwrap();
        let tools =
            Vec::from_iter((0..1000).map(|at| HostTool::new(format!("t{at}"), Class::Read)));
        let plain = NewSession::default();
        for large in [
            plain.clone().with_host_tools(tools),
            plain.clone().with_servers(vec![name("kit"); 1000]),
        ] {
            let refusal = failure(rig.sessions.open(&peer("default"), large.clone()).await);
            assert_eq!(refusal.code, ErrorCode::LimitReached);
            assert!(rig.sessions.open(&peer("other"), large).await.is_ok());
        }
        assert!(rig.sessions.open(&peer("default"), plain).await.is_ok());
    }
}
