//! Renewing a slot's token, and repeating a refresh whose outcome is unknown.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use gatepost_proto::Error;
use jiff::Timestamp;
use tokio::{sync::oneshot, time::Instant};

use super::{Driver, Responder, SlotActions, signed_in};
use crate::domain::{
    Rejection, RenewFailure, TokenSet,
    slot::{Generation, SlotAction},
};
use crate::service::credentials::slots::unknown_refresh::UnknownRefresh;
use crate::store::Row;

/// Far longer than a healthy provider takes, and far shorter than a stale token has left.
const RENEWAL_PATIENCE: Duration = Duration::from_secs(5);

impl Driver {
    pub(super) fn start_renewal(&mut self, generation: Generation, old: Option<Arc<TokenSet>>) {
        self.patience_ends = Some(Instant::now() + RENEWAL_PATIENCE);
        let deps = self.deps.clone();
        let input = self.grant_input(old);
        match self.definition.unattended_grant() {
            Some(_) => self.published.lock().challenge = None,
            None => self.has_refresh_note = true,
        }
        self.renewals.spawn(async move {
            // A renewal that never reported back would keep its callers waiting for good.
            let renewal = AssertUnwindSafe(deps.authorizer.renew(&input));
            let panicked = |_| Err(RenewFailure::Failed(Error::internal("a renewal panicked")));
            (generation, renewal.catch_unwind().await.unwrap_or_else(panicked))
        });
    }

    pub(super) async fn renewed(
        &mut self,
        generation: Generation,
        result: Result<TokenSet, RenewFailure>,
    ) {
        let was_signed_in = self.machine.held().is_some();
        match &result {
            Err(RenewFailure::Unanswered(_)) => self.unknown_refresh.raise(Instant::now()),
            Err(RenewFailure::Failed(_)) if self.unknown_refresh.is_open() => {
                self.unknown_refresh.raise(Instant::now())
            }
            _ => {}
        }
        let mut actions = self.machine.renewed(generation, result, Timestamp::now());
        if self.unknown_refresh.take_repeat() {
            // A repeat may have hung since before these callers came, so they get a try of their own.
            let failed = actions.extract_if(.., |action| match action {
                SlotAction::GiveToken(caller, Err(error)) => error.retryable && !caller.is_closed(),
                _ => false,
            });
            for action in Vec::from_iter(failed) {
                if let SlotAction::GiveToken(caller, _) = action {
                    actions.extend(self.force_refresh(caller));
                }
            }
        }
        match (was_signed_in, self.machine.held()) {
            (true, None) => self.note("signed out: the provider rejected the refresh token"),
            (false, Some(tokens)) => self.note(&signed_in(tokens)),
            _ => {}
        }
        self.patience_ends.take_if(|_| self.renewals.is_empty());
        self.apply(actions).await;
    }

    pub(super) async fn repeat_refresh(&mut self) {
        if self.machine.held().is_none_or(|held| held.refresh.is_none()) {
            self.unknown_refresh = UnknownRefresh::default();
            return;
        }
        self.unknown_refresh.note_repeat();
        let actions = self.force_refresh(oneshot::channel().0);
        self.apply(actions).await;
    }

    /// Renews as if a service had refused the token.
    fn force_refresh(&mut self, caller: Responder<Arc<TokenSet>>) -> SlotActions {
        let token = self.machine.held().map(|held| held.access.clone());
        let rejection = token.map(|token| Rejection { token, definite: false });
        self.machine.want_token(caller, rejection, Timestamp::now())
    }

    /// A note that cannot be deleted only costs one needless refresh at the next start.
    pub(super) async fn drop_refresh_note(&mut self) {
        let is_settled =
            self.renewals.is_empty() && self.unsaved.is_none() && !self.unknown_refresh.is_open();
        if is_settled && std::mem::take(&mut self.has_refresh_note) {
            let _ = self.deps.authorizer.store.delete(&self.refresh_note()).await;
        }
    }

    pub(super) fn refresh_note(&self) -> Row {
        Row::refreshing(&self.definition.label, self.definition.account)
    }
}
