//! One task for each label's tokens. No caller's cancellation can interrupt its work, and it
//! outlasts edits of its label, so that two tasks never refresh the same token.

mod authorizer;
mod consent;
mod driver;
mod unknown_refresh;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

pub use authorizer::{Ask, Authorizer};
use driver::{Command, Driver};
use gatepost_proto::{
    Consent, Error, ErrorCode, LoggedOut, LostSignIn, Name, Result, Secret, SlotState, SlotStatus,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::domain::{Challenge, Definition, Rejection, TokenSet};
use crate::oauth::{Outcome, Paste};
use crate::service::state::{Aspect, Audit, Configuration, Events, Health};
use crate::store::Row;

const QUEUE: usize = 4096;

type AccountListener = Box<dyn Fn(&Name) + Send + Sync>;

/// Every label's slot. A slot's task starts at its first use and lasts as long as the daemon.
pub struct Slots {
    deps: Arc<SlotDeps>,
    slots: Mutex<HashMap<Name, Arc<Slot>>>,
    tasks: TaskTracker,
}

/// What every slot's task needs.
struct SlotDeps {
    config: Arc<Configuration>,
    authorizer: Arc<Authorizer>,
    audit: Arc<Audit>,
    health: Arc<Health>,
    events: Events,
    account_listener: OnceLock<AccountListener>,
    stop: CancellationToken,
    /// The tokens that were still not stored when their tasks ended.
    lost: Mutex<Vec<LostSignIn>>,
}

/// The way to one label's task, which alone reads, refreshes and stores that label's tokens.
pub struct Slot {
    commands: mpsc::Sender<Command>,
    state: Arc<Mutex<Published>>,
}

/// What can be known of a slot without waiting for its task, which may be waiting for the keyring.
#[derive(Default)]
struct Published {
    /// Whether the store has been read.
    loaded: bool,
    tokens: Option<Arc<TokenSet>>,
    warning: Option<String>,
    /// What the service last said to the daemon itself.
    challenge: Option<Challenge>,
    /// An agent's account of a request that lacked a scope.
    agent_challenge: Option<Challenge>,
    step_ups: u8,
    /// Whether a sign-in has begun that has no consent yet.
    is_preparing: bool,
    /// The newest may be pending. The others let a late `complete` learn the outcome.
    consents: VecDeque<Record>,
}

impl Published {
    /// A wish for more scope is tried once, or one that is refused would spoil every later grant.
    /// Says whether there was one.
    fn forget_wanted_scopes(&mut self) -> bool {
        let challenge = self.challenge.take_if(|challenge| challenge.says("insufficient_scope"));
        challenge.or(self.agent_challenge.take()).is_some()
    }
}

#[derive(Clone)]
struct Record {
    consent: Consent,
    outcome: Outcome,
    pastes: mpsc::Sender<Paste>,
}

impl Record {
    fn is_pending(&self) -> bool {
        self.outcome.borrow().is_none()
    }
}

impl Slots {
    pub fn new(
        config: Arc<Configuration>,
        authorizer: Arc<Authorizer>,
        audit: Arc<Audit>,
        health: Arc<Health>,
        events: Events,
    ) -> Self {
        let deps = SlotDeps {
            config,
            authorizer,
            audit,
            health,
            events,
            account_listener: OnceLock::new(),
            stop: CancellationToken::new(),
            lost: Mutex::default(),
        };
        Self { deps: Arc::new(deps), slots: Mutex::default(), tasks: TaskTracker::new() }
    }

    /// `listener` runs before anyone learns that a sign-in or logout is done.
    pub fn on_account_change(&self, listener: impl Fn(&Name) + Send + Sync + 'static) {
        let _ = self.deps.account_listener.set(Box::new(listener));
    }

    pub fn of(&self, definition: &Arc<Definition>) -> Result<Arc<Slot>> {
        let label = &definition.label;
        if definition.root().is_none() || definition.has_static_credential() {
            let why = if definition.root().is_some() {
                "has a static credential"
            } else {
                "is not reached by a URL"
            };
            bail!(ConsentNotNeeded, "{label} {why}, so it has no sign-in", "use it as it is");
        }
        let start = || {
            let (commands, queue) = mpsc::channel(QUEUE);
            let state = Arc::<Mutex<Published>>::default();
            let driver = Driver::new(self.deps.clone(), definition.clone(), state.clone());
            self.tasks.spawn(driver.run(queue));
            Arc::new(Slot { commands, state })
        };
        Ok(self.slots.lock().entry(label.clone()).or_insert_with(start).clone())
    }

    /// Lets each slot see whether its label still means the same account.
    pub async fn config_changed(&self) {
        let slots: Vec<Arc<Slot>> = self.slots.lock().values().cloned().collect();
        // A slot that is too busy for this looks at the config before its next command anyway.
        futures::future::join_all(slots.iter().map(|slot| slot.request(Command::Settle))).await;
    }

    /// Has each refresh repeated that the last daemon did not see to its end. No other label is read.
    pub async fn resume_refreshes(&self) {
        // A daemon that has stored nothing yet does not make a store for this.
        if !self.deps.authorizer.store.exists() {
            return;
        }
        let labels = self.deps.authorizer.store.refreshing_labels().await.unwrap_or_default();
        let config = self.deps.config.get();
        let unfinished =
            config.labels.values().filter(|it| labels.iter().any(|label| *label == *it.label));
        let slots = Vec::from_iter(unfinished.filter_map(|definition| self.of(definition).ok()));
        // A slot that cannot be read now repeats its refresh when it can.
        futures::future::join_all(slots.iter().map(|slot| slot.request(Command::Load))).await;
    }

    pub fn consents(&self) -> Vec<Consent> {
        let pending = |slot: &Arc<Slot>| {
            Some(slot.state.lock().consents.back().filter(|it| it.is_pending())?.consent.clone())
        };
        let mut consents: Vec<Consent> = self.slots.lock().values().filter_map(pending).collect();
        consents.sort_by_key(|consent| consent.deadline);
        consents
    }

    pub fn consent(&self, id: &str) -> Result<Consent> {
        self.find(id, true).map(|(_, record)| record.consent)
    }

    pub fn label_of_consent(&self, id: &str) -> Result<Name> {
        self.find(id, false).map(|(_, record)| record.consent.label)
    }

    /// Waits for a consent to end.
    pub async fn complete(&self, id: &str) -> Result<Name> {
        let (_, mut record) = self.find(id, false)?;
        let outcome =
            record.outcome.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(stopping())).map(|()| record.consent.label)
    }

    pub async fn cancel(&self, id: &str) -> Result<()> {
        self.find(id, true)?
            .0
            .request(|reply| Command::Cancel { id: Some(id.to_owned()), reply })
            .await
    }

    /// Also ends a sign-in that still waits for its provider, and so has no consent.
    pub async fn cancel_of(&self, label: &Name) -> Result<()> {
        let slot = self.slots.lock().get(label).cloned().filter(|slot| {
            let state = slot.state.lock();
            state.is_preparing || state.consents.back().is_some_and(Record::is_pending)
        });
        let slot = slot.ok_or_else(|| {
            error!(
                NotFound,
                "no sign-in to {label} is pending", "gatepost pending lists those that are"
            )
        })?;
        slot.request(|reply| Command::Cancel { id: None, reply }).await
    }

    pub async fn paste(&self, id: &str, url: Secret) -> Result<()> {
        let (tell_accepted, accepted) = oneshot::channel();
        let sent = self.find(id, true)?.1.pastes.try_send((url, tell_accepted));
        if sent.is_ok() && accepted.await == Ok(true) {
            return Ok(());
        }
        let hint = "copy the whole address from the browser once you have signed in, even if that page fails to load";
        Err(error!(InvalidRequest, "that is not the address that this sign-in ends on", hint))
    }

    pub async fn statuses(&self) -> Vec<SlotStatus> {
        let mut statuses = Vec::new();
        for definition in self.deps.config.get().labels.values() {
            statuses.extend(self.status(definition).await);
        }
        statuses
    }

    /// `None` for a label that has no URL.
    pub async fn status(&self, definition: &Definition) -> Option<SlotStatus> {
        let mut status = self.state_of(definition).await?;
        let health = &self.deps.health;
        health.load().await;
        let refusal = health
            .failure(definition, Aspect::Reach)
            .filter(|it| it.needs_sign_in() || it.code == ErrorCode::CredentialRejected);
        if status.state == SlotState::SignedOut
            && refusal.is_none()
            && self.needs_none(definition).await
        {
            status.state = SlotState::NotNeeded;
        }
        let in_words = |error: Error| format!("{error} ({})", error.hint);
        let refusal =
            refusal.filter(|_| matches!(status.state, SlotState::SignedIn | SlotState::Static));
        let failure = health
            .failure(definition, Aspect::SignIn)
            .filter(|_| status.state != SlotState::AwaitingConsent);
        status.warning = (status.warning)
            .or(definition.check_enabled().err().map(in_words))
            .or(failure.map(|error| format!("its last sign-in failed: {}", in_words(error))))
            .or(refusal.map(in_words));
        Some(status)
    }

    /// Catalogs go with their sign-in, so a server that has one while signed out has listed its tools to a stranger.
    async fn needs_none(&self, definition: &Definition) -> bool {
        let (label, store) = (&definition.label, &self.deps.authorizer.store);
        let was_challenged =
            self.slots.lock().get(label).is_some_and(|slot| slot.state.lock().challenge.is_some());
        !was_challenged
            && definition.settings.oauth.is_empty()
            && (self.deps.health.is_open_to_all(definition)
                || store.has_catalog(label, definition.catalog_identity()).await.unwrap_or(false))
    }

    async fn state_of(&self, definition: &Definition) -> Option<SlotStatus> {
        let mut status = SlotStatus {
            label: definition.label.clone(),
            root: definition.root()?.to_string(),
            state: SlotState::SignedOut,
            disabled: definition.settings.disabled,
            export: definition.exports_token(),
            signs_in_itself: definition.unattended_grant().is_some(),
            is_awaiting_provider: false,
            token: None,
            warning: None,
        };
        if definition.has_static_credential() {
            return Some(SlotStatus { state: SlotState::Static, ..status });
        }
        let slot = self.slots.lock().get(&definition.label).cloned();
        let (loaded, asking) = slot.map_or((false, false), |slot| {
            let state = slot.state.lock();
            let is_usable =
                |it: &&Arc<TokenSet>| it.is_renewable() || !it.is_expired(Timestamp::now());
            status.token = state.tokens.as_ref().filter(is_usable).map(|tokens| tokens.summary());
            status.warning = state.warning.clone();
            status.is_awaiting_provider = state.is_preparing;
            let is_pending = state.consents.back().is_some_and(Record::is_pending);
            (state.loaded, state.is_preparing || is_pending)
        });
        let row = Row::tokens(&definition.label, definition.account);
        let stored = if loaded { Ok(false) } else { self.deps.authorizer.store.has(&row).await };
        match stored {
            Err(error) => status.warning = Some(error.message),
            Ok(stored) if stored || status.token.is_some() => status.state = SlotState::SignedIn,
            Ok(_) if asking => status.state = SlotState::AwaitingConsent,
            Ok(_) if definition.has_key_header() => status.state = SlotState::Static,
            Ok(_) => {}
        }
        Some(status)
    }

    pub async fn shut_down(&self) {
        self.deps.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Waits until the slots have been shut down.
    pub async fn lost_at_shutdown(&self) -> Vec<LostSignIn> {
        self.tasks.wait().await;
        self.deps.lost.lock().clone()
    }

    fn find(&self, id: &str, must_be_pending: bool) -> Result<(Arc<Slot>, Record)> {
        let matches =
            |record: &&Record| record.consent.id == id && (record.is_pending() || !must_be_pending);
        let found = self.slots.lock().values().find_map(|slot| {
            Some((slot.clone(), slot.state.lock().consents.iter().find(matches)?.clone()))
        });
        found.ok_or_else(|| {
            error!(NotFound, "no such consent is pending", "start one with gatepost login")
        })
    }
}

impl Slot {
    /// A fresh token for the account that `definition` means, refreshed first if need be.
    pub async fn token(
        &self,
        definition: &Definition,
        rejection: Option<Rejection>,
    ) -> Result<Arc<TokenSet>> {
        self.token_for(definition, rejection, None).await
    }

    /// `agent_challenge` is an agent's account of a challenge, for a grant that needs no person.
    pub async fn token_for(
        &self,
        definition: &Definition,
        rejection: Option<Rejection>,
        agent_challenge: Option<Challenge>,
    ) -> Result<Arc<TokenSet>> {
        let account = definition.account;
        self.request(|reply| Command::Token { account, rejection, agent_challenge, reply }).await
    }

    pub async fn start_consent(&self, ask: Ask) -> Result<Consent> {
        self.request(|reply| Command::Start { ask, reply }).await
    }

    pub async fn logout(&self) -> Result<LoggedOut> {
        self.request(Command::Logout).await
    }

    /// Remembers what the service asked for, for the next sign-in.
    pub fn note(&self, challenge: Challenge) {
        self.state.lock().challenge = Some(challenge);
    }

    /// The same for what an agent says that it asked for.
    pub fn note_agent_challenge(&self, agent_challenge: Challenge) {
        self.state.lock().agent_challenge = Some(agent_challenge);
    }

    /// How many times the scopes were widened since the last logout.
    pub fn step_ups(&self) -> u8 {
        self.state.lock().step_ups
    }

    async fn request<T>(
        &self,
        command: impl FnOnce(oneshot::Sender<Result<T>>) -> Command,
    ) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.commands.try_send(command(reply)).map_err(|refused| match refused {
            mpsc::error::TrySendError::Closed(_) => stopping(),
            mpsc::error::TrySendError::Full(_) => {
                let message =
                    format!("{QUEUE} requests already wait for this slot, which is the limit");
                error!(LimitReached, message, "try again in a moment").retryable()
            }
        })?;
        answer.await.unwrap_or_else(|_| Err(stopping()))
    }
}

pub fn stopping() -> Error {
    let hint = "try again, which starts it anew";
    error!(DaemonUnavailable, "the daemon is stopping", hint).retryable()
}

#[cfg(test)]
mod tests {
    use super::*;

    use crate::service::testing::*;

    #[tokio::test]
    async fn a_label_without_a_sign_in_gives_no_token_and_a_static_one_has_no_slot() {
        let rig = Rig::new(
            "apis.crm.url = 'https://a.example.test'\napis.key.url = 'https://me:key@b.example.test'",
        );
        let config = rig.config.get();
        let [crm, key] = ["crm", "key"].map(|label| &config.labels[&name(label)]);
        assert!(failure(rig.slots.of(crm).unwrap().token(crm, None).await).needs_sign_in());
        assert_eq!(failure(rig.slots.of(key)).code, ErrorCode::ConsentNotNeeded);
    }
}
