//! Keeping the administrator's policy current.

use std::{path::PathBuf, sync::Arc, time::Duration};

use gatepost_proto::{AuditKind, Name, Result};
use jiff::{SignedDuration, Timestamp};
use tokio::{sync::watch, time::Instant};

use super::{client::AdminClient, follow::PolicyFollower};
use crate::domain::{Admin, AdminSource, Config};
use crate::platform;
use crate::service::sessions::Hold;
use crate::service::state::{Audit, Configuration, Session};

/// How old the policy may be for a request in a session that has already started.
const RECHECK: SignedDuration = SignedDuration::from_mins(5);

/// Every token and every session's start waits for the files.
const FILE_DEADLINE: Duration = Duration::from_secs(2);

/// How current the administrator's policy must be for a request.
#[derive(Clone, Copy)]
pub enum Freshness<'a> {
    /// The files are read, and what they name is fetched. This is for an owner who changes or starts something.
    Fetched,
    /// It is fetched at the session's first request, and again whenever it is a few minutes old.
    ForSession(&'a Session),
    /// The files are read each time, and what they name is fetched when it is a few minutes old. A
    /// token has no session, and cannot be taken back.
    ForToken,
    /// The files are read, and no request is sent. This is for a report, which must not wait for a network.
    FilesOnly,
}

/// Proof that a request has chosen its [`Freshness`], and that the policy was brought up to it. Only
/// [`AdminPolicy::refresh`] makes one, and a call cannot be run or a server tried without one.
#[derive(Clone, Copy)]
pub struct Refreshed<'a>(&'a AdminPolicy);

impl Refreshed<'_> {
    pub fn config(self) -> Arc<Config> {
        self.0.config.get()
    }

    pub fn admin(self) -> Arc<Admin> {
        self.config().last_known_admin().clone()
    }

    /// A session for the owner to try a server in.
    pub async fn trial(self, workspace: Option<PathBuf>) -> Result<Hold> {
        self.0.follower.sessions.trial(workspace).await
    }
}

/// Reads the administrator's policy into the config, whenever a request needs it to be current.
pub struct AdminPolicy {
    config: Arc<Configuration>,
    audit: Arc<Audit>,
    pub(super) client: Arc<AdminClient>,
    follower: Arc<PolicyFollower>,
    further_files: Vec<PathBuf>,
    /// When the latest check began. Those who queue behind it share its result.
    began: tokio::sync::Mutex<Option<Instant>>,
    checked_at: watch::Sender<Option<Timestamp>>,
}

impl AdminPolicy {
    pub fn new(
        client: Arc<AdminClient>,
        follower: Arc<PolicyFollower>,
        audit: Arc<Audit>,
        further_files: Vec<PathBuf>,
    ) -> Self {
        Self {
            config: client.config.clone(),
            audit,
            client,
            follower,
            further_files,
            began: tokio::sync::Mutex::default(),
            checked_at: watch::Sender::new(None),
        }
    }

    pub fn watch_checks(&self) -> watch::Receiver<Option<Timestamp>> {
        self.checked_at.subscribe()
    }

    pub async fn refresh(&self, freshness: Freshness<'_>) -> Refreshed<'_> {
        // Reading the files is boxed, or each call would need a future with room for it.
        match freshness {
            Freshness::Fetched => self.check().await,
            Freshness::ForSession(session) => {
                session.admitted.get_or_init(|| self.check()).await;
                self.recheck().await;
            }
            Freshness::ForToken => {
                Box::pin(self.reload_policy_files()).await;
                self.recheck().await;
            }
            Freshness::FilesOnly => Box::pin(self.reload_policy_files()).await,
        }
        Refreshed(self)
    }

    /// Reads the files and fetches what they name.
    async fn check(&self) {
        let arrived = Instant::now();
        let mut began = self.began.lock().await;
        if began.is_none_or(|began| began < arrived) {
            let now = Instant::now();
            Box::pin(async { self.apply(self.read_files().await, true).await }).await;
            *began = Some(now);
            self.checked_at.send_replace(Some(Timestamp::now()));
        }
    }

    /// The same, unless that was done a short while ago.
    async fn recheck(&self) {
        let age = self.checked_at.borrow().map(|at| Timestamp::now().duration_since(at));
        if age.is_none_or(|age| age.abs() > RECHECK) {
            self.check().await;
        }
    }

    /// Reads the files and sends no request. What they name stays as it was last known.
    async fn reload_policy_files(&self) {
        let files = self.read_files().await;
        if let Ok(_no_check_is_running) = self.began.try_lock() {
            self.apply(files, false).await;
        }
    }

    async fn read_files(&self) -> Vec<AdminSource> {
        let known = self.config.get().last_known_admin().clone();
        platform::admin::read_policies(&self.further_files, &known.sources, FILE_DEADLINE).await
    }

    async fn apply(&self, mut sources: Vec<AdminSource>, may_fetch: bool) {
        let documents = sources.iter().filter_map(|source| source.document.as_ref().ok());
        for url in documents.filter_map(|document| document.policy_url.clone()).collect::<Vec<_>>()
        {
            let document = self.client.policy(&url, may_fetch).await;
            sources.push(AdminSource { place: url.to_string(), document });
        }
        let mut admin = Admin { user: String::new(), sources };
        if admin.fingerprint() == self.config.get().last_known_admin().fingerprint() {
            return;
        }
        admin.user = platform::admin::user_name();
        let places: Vec<&str> = admin.sources.iter().map(|source| &*source.place).collect();
        let detail = match admin.check_readable() {
            Ok(()) if places.is_empty() => "there is no administrator's policy any more".to_owned(),
            Ok(()) => format!("the administrator's policy is now that of {}", places.join(" and ")),
            Err(error) => error.message,
        };
        self.audit.note(AuditKind::Policy, None, detail);
        self.config.set_admin(admin);
        // What it forbids is stopping, and no session need wait until that has ended.
        drop(self.follower.config_changed());
    }

    /// A label that is forbidden is not signed in to either. But a policy that is missing may be
    /// missing for want of this very sign-in.
    pub async fn check_owners_sign_in(&self, label: &Name) -> Result<()> {
        let config = self.refresh(Freshness::FilesOnly).await.config();
        let definition = config.label(label)?;
        let mut urls = config
            .last_known_admin()
            .documents()
            .flat_map(|it| it.policy_url.iter().chain(&it.report_url));
        let serves_admin =
            definition.root().is_some_and(|root| urls.any(|url| root.covers(url.url())));
        if serves_admin { Ok(()) } else { config.check_usable(definition) }
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Mode;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn every_request_that_comes_after_a_change_of_the_file_is_under_the_new_policy() {
        let rig = Rig::new("");
        rig.admin.reload_policy_files().await;
        std::fs::write(rig.directory.path().join("policy.toml"), "max_mode = 'off'").unwrap();
        let mode = async || rig.admin.refresh(Freshness::FilesOnly).await.admin().max_mode();
        assert_eq!(tokio::join!(mode(), mode()), (Mode::Off, Mode::Off));
    }
}
