//! The task of a slot's sign-in, from its preparation to its outcome.

use std::{future, sync::Arc};

use gatepost_proto::{Error, ErrorCode, Result};
use tokio::task::JoinHandle;

use super::{Driver, signed_in};
use crate::domain::{TokenSet, slot::Generation};
use crate::service::{
    credentials::slots::{Record, consent::Prepared},
    state::{Aspect, DaemonEvent},
};

const REMEMBERED_CONSENTS: usize = 8;

pub(super) enum ConsentStep {
    Prepared(Prepared),
    Ended(Box<Result<TokenSet>>),
}

impl Driver {
    pub(super) fn start_consent(&mut self, generation: Generation) {
        let deps = self.deps.clone();
        let input = self.grant_input(self.machine.held().cloned());
        let prepare = async move {
            let prepared = deps.authorizer.prepare(input, deps.config.get().sign_in_timeout).await;
            prepared
                .map_or_else(|error| ConsentStep::Ended(Err(error).into()), ConsentStep::Prepared)
        };
        self.consent_task = Some((generation, tokio::spawn(prepare)));
        self.set_preparing(true);
    }

    fn set_preparing(&self, is_preparing: bool) {
        if std::mem::replace(&mut self.published.lock().is_preparing, is_preparing) != is_preparing
        {
            self.deps.events.publish(DaemonEvent::Slot(self.definition.label.clone()));
        }
    }

    pub(super) async fn advance_consent(&mut self, generation: Generation, step: ConsentStep) {
        self.consent_task = None;
        let actions = match step {
            ConsentStep::Ended(result) => self.machine.consent_ended(generation, *result),
            ConsentStep::Prepared(Prepared { consent, outcome, pastes, finish }) => {
                let record =
                    Record { consent: consent.clone(), outcome: outcome.subscribe(), pastes };
                let mut published = self.published.lock();
                published.is_preparing = false;
                published.consents.push_back(record);
                if published.consents.len() > REMEMBERED_CONSENTS {
                    published.consents.pop_front();
                }
                self.outcome = Some(outcome);
                let task = tokio::spawn(async { ConsentStep::Ended(finish.await.into()) });
                self.consent_task = Some((generation, task));
                tracing::info!(label = %consent.label, grant = %consent.grant, "waiting for a sign-in");
                self.deps.events.publish(DaemonEvent::ConsentOpened(consent.clone().into()));
                self.deps.events.publish(DaemonEvent::Slot(consent.label.clone()));
                self.machine.consent_prepared(generation, consent)
            }
        };
        self.apply(actions).await;
    }

    /// The task is gone, and its port free for the next, before anyone hears of the outcome.
    pub(super) async fn close_consent(&mut self, outcome: Result<()>) {
        if let Some((_, task)) = self.consent_task.take() {
            task.abort();
            let _ = task.await;
        }
        let label = self.definition.label.clone();
        let was_attended = std::mem::take(&mut self.is_attended);
        self.count_step_up(&outcome);
        match &outcome {
            Ok(()) => self.deps.health.clear(&label, Aspect::SignIn),
            Err(error) => self.deps.health.failed(&self.definition, Aspect::SignIn, error),
        }
        self.set_preparing(false);
        let Some(sender) = self.outcome.take() else { return };
        // The person may have been stuck on the page of a provider that has forgotten the client.
        if was_attended
            && outcome.as_ref().is_err_and(|error| error.code != ErrorCode::ConsentRefused)
        {
            self.deps.authorizer.forget_client(&label).await;
        }
        tracing::info!(%label, failure = ?outcome.as_ref().err().map(|error| error.code), "the sign-in ended");
        match (&outcome, self.machine.held()) {
            (Ok(()), tokens) => tokens.into_iter().for_each(|tokens| self.note(&signed_in(tokens))),
            (Err(error), _) => self.note(&format!("the sign-in failed: {}", error.code)),
        }
        let published = self.published.lock();
        let id =
            published.consents.back().map(|record| record.consent.id.clone()).unwrap_or_default();
        let error = outcome.clone().err().map(Arc::new);
        sender.send_replace(Some(outcome));
        self.deps.events.publish(DaemonEvent::ConsentClosed { id, label: label.clone(), error });
        self.deps.events.publish(DaemonEvent::Slot(label));
    }

    /// The wanted scopes stay for the next sign-in only if this one never came to an answer.
    fn count_step_up(&self, outcome: &Result<()>) {
        let is_unanswered = outcome.as_ref().is_err_and(|error| {
            use ErrorCode::{ConsentCancelled, ConsentTimedOut, DeviceCodeExpired};
            error.retryable
                || matches!(error.code, ConsentCancelled | ConsentTimedOut | DeviceCodeExpired)
        });
        let mut published = self.published.lock();
        if !is_unanswered && published.forget_wanted_scopes() && outcome.is_ok() {
            published.step_ups = published.step_ups.saturating_add(1);
        }
    }
}

pub(super) async fn next_step(
    task: &mut Option<(Generation, JoinHandle<ConsentStep>)>,
) -> (Generation, ConsentStep) {
    let Some((generation, task)) = task else { return future::pending().await };
    let failed = |cause| ConsentStep::Ended(Err(Error::internal(cause)).into());
    (*generation, task.await.unwrap_or_else(failed))
}
