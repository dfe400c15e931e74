//! Who makes a call, and with which rights.

use std::{borrow::Cow, collections::HashSet, path::PathBuf, sync::Arc, time::Duration};

use gatepost_proto::{Mode, Name, Period, Result, Selection, Tighten};

use crate::domain::{
    base::{ByteBudget, SessionId},
    config::{Config, Profile},
};

/// Whoever has reached one socket. It finds only the sessions that were opened there.
#[derive(Debug, Clone, PartialEq)]
pub struct Peer {
    pub profile: Name,
    /// Set if the socket is that of a run.
    pub run: Option<Arc<RunScope>>,
}

/// What all callers inside one run have in common.
#[derive(Debug, PartialEq)]
pub struct RunScope {
    pub id: Name,
    pub workspace: PathBuf,
    /// Where in the workspace its command was started.
    pub directory: PathBuf,
    /// Whether it has a sandbox.
    pub is_confined: bool,
    /// Its program and subcommand.
    pub command: Option<String>,
}

impl Peer {
    /// One that has reached the profile's own socket.
    pub fn outside(profile: &Name) -> Self {
        Self { profile: profile.clone(), run: None }
    }

    /// It as a caller outside any session.
    pub fn caller(&self) -> Caller {
        let workspace = self.run.as_ref().map(|run| run.workspace.clone());
        Caller { workspace, run: self.run.clone(), ..Caller::of_profile(&self.profile) }
    }

    /// Its profile as it holds for it. A run gets nothing with which it could act outside the rules.
    pub fn rights<'a>(&self, config: &'a Config) -> Result<Cow<'a, Profile>> {
        let profile = config.profile(&self.profile)?;
        Ok(match &self.run {
            None => Cow::Borrowed(profile),
            Some(run) => Cow::Owned(Profile {
                tokens: Selection::Only(Vec::new()),
                workspaces: match run.is_confined {
                    true => Selection::Only(vec![run.workspace.clone()]),
                    false => profile.workspaces.clone(),
                },
                consents: false,
                forward: false,
                ..profile.clone()
            }),
        })
    }
}

/// Who is calling.
#[derive(Debug, Clone)]
pub struct Caller {
    pub session: SessionId,
    pub profile: Name,
    pub client: Option<String>,
    pub workspace: Option<PathBuf>,
    pub limits: Arc<Limits>,
    /// Unrelated callers share a stateless session, so no answer may last for it.
    pub stateless: bool,
    /// Whether its agent has named its session as a conversation.
    pub is_conversation: bool,
    /// When its host gives up on a call, if that is known.
    pub host_timeout: Option<Period>,
    /// What its profile may make the daemon hold.
    pub budget: ByteBudget,
    pub run: Option<Arc<RunScope>>,
}

impl Caller {
    /// A caller outside any session.
    pub fn of_profile(profile: &Name) -> Self {
        Self {
            session: SessionId::default(),
            profile: profile.clone(),
            client: None,
            workspace: None,
            limits: Arc::default(),
            stateless: true,
            is_conversation: false,
            host_timeout: None,
            budget: ByteBudget::default(),
            run: None,
        }
    }

    pub fn peer(&self) -> Peer {
        Peer { profile: self.profile.clone(), run: self.run.clone() }
    }

    /// How long a call waits for a person. Half of the host's time is kept for the tool itself.
    pub fn patience(&self, profile: &Profile) -> Duration {
        let by_host = self.host_timeout.map_or(Duration::MAX, |timeout| timeout.get() / 2);
        profile.approval_wait.get().min(by_host)
    }
}

/// What a session has given up of its profile's rights.
#[derive(Debug, Clone, PartialEq)]
pub struct Limits {
    pub mode: Mode,
    pub servers: Selection<Name>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { mode: Mode::Auto, servers: Selection::All }
    }
}

impl Limits {
    /// What would loosen them has no effect.
    pub fn tightened(&self, by: Tighten) -> Self {
        let seen: HashSet<&Name> = self.servers.listed().iter().collect();
        let still_seen = |label: &Name| self.servers == Selection::All || seen.contains(label);
        let servers = by.servers.map(|servers| servers.into_iter().filter(still_seen).collect());
        Self {
            mode: by.mode.map_or(self.mode, |mode| mode.min(self.mode)),
            servers: servers.map_or_else(|| self.servers.clone(), Selection::Only),
        }
    }
}
