//! Feeds one slot's state machine and carries out its actions.

mod consents;
mod renewals;

use std::{sync::Arc, time::Duration};

use consents::{ConsentStep, next_step};
use gatepost_proto::{AuditKind, Consent, Error, ErrorCode, LoggedOut, LostSignIn, Result, text};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

use super::authorizer::{Ask, GrantInput};
use super::unknown_refresh::UnknownRefresh;
use super::{Published, SlotDeps};
use crate::domain::{
    Challenge, Definition, Digest, Rejection, RenewFailure, TokenSet,
    slot::{self, Generation, SlotAction},
};
use crate::runtime::until;
use crate::service::state::DaemonEvent;
use crate::store::Row;

const SAVE_RETRY: Duration = Duration::from_secs(2);

type Responder<T> = oneshot::Sender<Result<T>>;
type SlotActions = slot::SlotActions<Responder<Arc<TokenSet>>, Responder<Consent>>;

pub enum Command {
    Token {
        account: Digest,
        rejection: Option<Rejection>,
        agent_challenge: Option<Challenge>,
        reply: Responder<Arc<TokenSet>>,
    },
    Start {
        ask: Ask,
        reply: Responder<Consent>,
    },
    Cancel {
        /// Nothing for whichever sign-in is under way.
        id: Option<String>,
        reply: Responder<()>,
    },
    Logout(Responder<LoggedOut>),
    /// Does nothing but look at the config, as every command does.
    Settle(Responder<()>),
    /// Reads the store, which may say that a refresh has to be repeated.
    Load(Responder<()>),
}

pub struct Driver {
    deps: Arc<SlotDeps>,
    definition: Arc<Definition>,
    published: Arc<Mutex<Published>>,
    machine: slot::Slot<Responder<Arc<TokenSet>>, Responder<Consent>>,
    loaded: bool,
    /// Why the store lags behind the machine, and when to try again.
    unsaved: Option<(Error, Instant)>,
    unknown_refresh: UnknownRefresh,
    /// Whether the store may say that a refresh is under way.
    has_refresh_note: bool,
    renewals: JoinSet<(Generation, Result<TokenSet, RenewFailure>)>,
    revocations: JoinSet<()>,
    consent_task: Option<(Generation, JoinHandle<ConsentStep>)>,
    outcome: Option<watch::Sender<Option<Result<()>>>>,
    /// Whether the owner has asked for the pending consent, and so has been to its page.
    is_attended: bool,
    /// When those who wait for a refresh are given the old token, if it is still valid.
    patience_ends: Option<Instant>,
    /// What the command in hand brought along for the actions that it causes.
    ask: Ask,
    logout: Option<Responder<LoggedOut>>,
}

impl Driver {
    pub(super) fn new(
        deps: Arc<SlotDeps>,
        definition: Arc<Definition>,
        published: Arc<Mutex<Published>>,
    ) -> Self {
        let is_unattended = definition.unattended_grant().is_some();
        Self {
            machine: slot::Slot::new(definition.label.clone(), is_unattended),
            deps,
            definition,
            published,
            loaded: false,
            unsaved: None,
            unknown_refresh: UnknownRefresh::default(),
            has_refresh_note: false,
            renewals: JoinSet::new(),
            revocations: JoinSet::new(),
            consent_task: None,
            outcome: None,
            is_attended: false,
            patience_ends: None,
            ask: Ask::default(),
            logout: None,
        }
    }

    pub async fn run(mut self, mut commands: mpsc::Receiver<Command>) {
        let stop = self.deps.stop.clone();
        loop {
            self.drop_refresh_note().await;
            let retry_at = self.unsaved.as_ref().map(|(_, at)| *at);
            tokio::select! {
                biased;
                Some(Ok((generation, result))) = self.renewals.join_next() => {
                    self.renewed(generation, result).await;
                }
                Some(_) = self.revocations.join_next() => {}
                (generation, step) = next_step(&mut self.consent_task) => {
                    self.advance_consent(generation, step).await;
                }
                () = stop.cancelled() => break,
                () = until(self.unknown_refresh.repeat_at()), if self.renewals.is_empty() => self.repeat_refresh().await,
                () = until(retry_at) => self.save(self.machine.held().cloned()).await,
                () = until(self.patience_ends) => {
                    self.patience_ends = None;
                    let actions = self.machine.serve_old_token(Timestamp::now());
                    self.apply(actions).await;
                }
                Some(command) = commands.recv() => self.handle(command, &mut commands).await,
            }
        }
        drop(commands);
        let actions = self.machine.cancel_consent();
        self.apply(actions).await;
        // The provider may already have rotated the token. Each request has its own deadline.
        while let Some(Ok((generation, result))) = self.renewals.join_next().await {
            self.renewed(generation, result).await;
        }
        if self.unsaved.is_some() {
            self.save(self.machine.held().cloned()).await;
        }
        if let (Some((error, _)), Some(_)) = (&self.unsaved, self.machine.held()) {
            let label = self.definition.label.clone();
            tracing::error!(%label, %error, "the newest token is lost, since it could not be stored");
            self.deps.lost.lock().push(LostSignIn { label, error: error.clone() });
        }
        self.drop_refresh_note().await;
        self.revocations.join_all().await;
    }

    async fn handle(&mut self, command: Command, queue: &mut mpsc::Receiver<Command>) {
        self.follow_config().await;
        let needs_store = !matches!(command, Command::Cancel { .. } | Command::Settle(_));
        let loaded = if needs_store { self.load().await } else { Ok(()) };
        self.handle_loaded(command, &loaded).await;
        // Those who queued meanwhile share the failure, rather than each wait out the keyring.
        while loaded.is_err()
            && let Ok(command) = queue.try_recv()
        {
            self.handle_loaded(command, &loaded).await;
        }
    }

    async fn handle_loaded(&mut self, command: Command, loaded: &Result<()>) {
        let actions = match (command, loaded) {
            (Command::Settle(reply), _) => return drop(reply.send(Ok(()))),
            (Command::Load(reply), _) => return drop(reply.send(loaded.clone())),
            (Command::Cancel { id, reply }, _) => {
                if id.is_none_or(|id| self.machine.consent().is_some_and(|it| it.id == id)) {
                    let actions = self.machine.cancel_consent();
                    self.apply(actions).await;
                }
                return drop(reply.send(Ok(())));
            }
            (Command::Logout(reply), _) => return self.log_out(reply, loaded).await,
            (Command::Token { reply, .. }, Err(error)) => {
                return drop(reply.send(Err(error.clone())));
            }
            (Command::Start { reply, .. }, Err(error)) => {
                return drop(reply.send(Err(error.clone())));
            }
            (Command::Token { account, reply, .. }, _) if account != self.definition.account => {
                let label = &self.definition.label;
                let message = format!("{label} was changed while this request was under way");
                return drop(reply.send(Err(error!(Cancelled, message, "try again").retryable())));
            }
            (Command::Token { rejection, agent_challenge, reply, .. }, _) => {
                self.ask = Ask { agent_challenge, ..Ask::default() };
                let actions = self.machine.want_token(reply, rejection, Timestamp::now());
                if actions.is_empty() && self.patience_ends.is_none() {
                    self.machine.serve_old_token(Timestamp::now())
                } else {
                    actions
                }
            }
            (Command::Start { ask, reply }, _) => {
                let differs = |consent: &Consent| {
                    ask.by_owner && ask.grant.is_some_and(|grant| grant != consent.grant)
                };
                if self.machine.consent().is_some_and(differs) {
                    let actions = self.machine.cancel_consent();
                    self.apply(actions).await;
                }
                self.is_attended |= ask.by_owner;
                self.ask = ask;
                self.machine.start_consent(reply)
            }
        };
        self.apply(actions).await;
    }

    async fn follow_config(&mut self) {
        let current = self.deps.config.get().labels.get(&self.definition.label).cloned();
        let Some(current) = current else {
            let actions = self.machine.cancel_consent();
            return self.apply(actions).await;
        };
        if std::mem::replace(&mut self.definition, current).account != self.definition.account {
            self.loaded = false;
            self.unsaved = None;
            self.unknown_refresh = UnknownRefresh::default();
            self.forget_challenges();
            let actions = self.machine.void(self.definition.unattended_grant().is_some());
            self.apply(actions).await;
        }
    }

    async fn load(&mut self) -> Result<()> {
        if !self.loaded {
            let store = &self.deps.authorizer.store;
            if let Some(tokens) = store.get(&self.row()).await? {
                if store.has(&self.refresh_note()).await? {
                    self.has_refresh_note = true;
                    self.unknown_refresh.raise(Instant::now());
                }
                self.machine.restore(tokens);
            }
            self.loaded = true;
            self.publish();
        }
        Ok(())
    }

    /// Tokens that cannot be read are forgotten all the same, unless unlocking would let them be revoked.
    async fn log_out(&mut self, reply: Responder<LoggedOut>, loaded: &Result<()>) {
        if let Some(locked) =
            loaded.as_ref().err().filter(|error| error.code == ErrorCode::StoreLocked)
        {
            return drop(reply.send(Err(locked.clone())));
        }
        self.logout = Some(reply);
        self.loaded = true;
        self.forget_challenges();
        if self.machine.held().is_some() {
            self.note("signed out by the owner");
        }
        let unread = |error| format!("the token could not be read to revoke it: {error}");
        let mut warning = loaded.as_ref().err().map(unread);
        if self.machine.held().is_none()
            && self.deps.authorizer.store.delete(&self.row()).await.unwrap_or(false)
        {
            warning.get_or_insert_with(|| {
                "it was issued for settings that have since been changed".to_owned()
            });
        }
        let actions = self.machine.logout();
        self.apply(actions).await;
        if let Some(reply) = self.logout.take() {
            warning.iter().for_each(|cause| self.note(&still_valid(&self.definition, cause)));
            let _ = reply.send(self.saved().map(|()| LoggedOut { revoked: false, warning }));
        }
    }

    async fn apply(&mut self, actions: SlotActions) {
        for action in actions {
            match action {
                SlotAction::GiveToken(caller, result) => drop(caller.send(result)),
                SlotAction::GiveConsent(caller, result) => drop(caller.send(result)),
                SlotAction::Store(tokens) => {
                    self.unknown_refresh = UnknownRefresh::default();
                    self.save(tokens).await;
                }
                SlotAction::AccountChanged => self.account_changed().await,
                SlotAction::CloseConsent(outcome) => self.close_consent(outcome).await,
                SlotAction::Renew { generation, old } => self.start_renewal(generation, old),
                SlotAction::RunConsent(generation) => self.start_consent(generation),
                SlotAction::Revoke(tokens) => {
                    let (deps, definition) = (self.deps.clone(), self.definition.clone());
                    let reply = self.logout.take();
                    let saved = self.saved();
                    self.revocations.spawn(async move {
                        let done = deps.authorizer.revoke(&definition, &tokens).await;
                        if let Some(cause) = &done.warning {
                            deps.audit.note(
                                AuditKind::SignIn,
                                Some(&definition.label),
                                still_valid(&definition, cause),
                            );
                        }
                        reply.map(|reply| reply.send(saved.map(|()| done)));
                    });
                }
            }
        }
    }

    async fn save(&mut self, tokens: Option<Arc<TokenSet>>) {
        let (store, label) = (&self.deps.authorizer.store, &self.definition.label);
        let saved = match &tokens {
            Some(tokens) => store.put(&self.row(), tokens).await,
            None => store.delete(&self.row()).await.map(drop),
        };
        match &saved {
            Ok(()) => {
                tracing::debug!(%label, token = ?tokens.map(|tokens| tokens.summary()), "stored")
            }
            Err(error) if self.unsaved.is_none() => {
                tracing::warn!(%label, %error, "keeping the token in memory")
            }
            Err(_) => {}
        }
        self.unsaved = saved.err().map(|error| (error, Instant::now() + SAVE_RETRY));
        self.publish();
    }

    async fn account_changed(&mut self) {
        let label = &self.definition.label;
        if let Err(error) = self.deps.authorizer.store.forget_catalogs(label).await {
            tracing::warn!(%label, %error, "cannot forget the stored catalog");
        }
        self.deps.health.forget(label);
        self.publish();
        self.deps.account_listener.get().inspect(|listener| listener(label));
    }

    fn forget_challenges(&self) {
        let mut published = self.published.lock();
        published.step_ups = 0;
        published.challenge = None;
        published.agent_challenge = None;
    }

    fn publish(&self) {
        let mut published = self.published.lock();
        published.loaded = self.loaded;
        published.tokens = self.machine.held().cloned();
        let unsaved =
            |error| format!("not saved, so it will not survive a restart; retrying: {error}");
        published.warning = self.saved().err().map(unsaved);
        self.deps.events.publish(DaemonEvent::Slot(self.definition.label.clone()));
    }

    fn note(&self, detail: &str) {
        self.deps.audit.note(AuditKind::SignIn, Some(&self.definition.label), detail);
    }

    fn saved(&self) -> Result<()> {
        self.unsaved.as_ref().map_or(Ok(()), |(error, _)| Err(error.clone()))
    }

    fn grant_input(&mut self, held: Option<Arc<TokenSet>>) -> GrantInput {
        let published = self.published.lock();
        let mut ask = std::mem::take(&mut self.ask);
        ask.agent_challenge = ask.agent_challenge.or_else(|| published.agent_challenge.clone());
        let challenge = published.challenge.clone();
        GrantInput { definition: self.definition.clone(), held, challenge, ask }
    }

    fn row(&self) -> Row {
        Row::tokens(&self.definition.label, self.definition.account)
    }
}

fn still_valid(definition: &Definition, cause: &str) -> String {
    format!("the token of {} is forgotten here, but may still be valid: {cause}", definition.label)
}

fn signed_in(tokens: &TokenSet) -> String {
    let scopes = text::excerpt(&tokens.granted_scopes.join(" "), 500);
    format!("signed in by the {} grant, with the scopes \"{scopes}\"", tokens.source.grant)
}
