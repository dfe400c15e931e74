//! The life of one label's tokens and consent. Time comes in as an argument and actions go out
//! as values, to be run in their order.
//!
//! Every piece of work that leaves gets a new generation, so a late result is recognised.

#[cfg(test)]
mod tests;

use std::{mem, sync::Arc};

use gatepost_proto::{Consent, Error, Name, Result, Secret};
use jiff::Timestamp;

use super::tokens::TokenSet;

const MAX_WAITERS: usize = 4096;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Generation(u64);

/// `T` and `C` stand for callers that wait for a token and for a consent to start.
pub struct Slot<T, C> {
    label: Name,
    /// Whether the grant needs no person, so that an empty slot can fill itself.
    unattended: bool,
    tokens: Tokens<T>,
    consent: Consenting<C>,
    generation: Generation,
    last_logout: Generation,
}

enum Tokens<T> {
    Empty,
    Ready(Arc<TokenSet>),
    Renewing {
        old: Option<Arc<TokenSet>>,
        generation: Generation,
        waiters: Vec<(T, Option<Rejection>)>,
    },
}

enum Consenting<C> {
    No,
    Preparing { generation: Generation, starters: Vec<C> },
    Pending { generation: Generation, consent: Consent },
}

/// A token that a service refused.
#[derive(Debug, Clone)]
pub struct Rejection {
    pub token: Secret,
    /// Whether the service blamed the token itself. A bare 401 may be about the one request.
    pub definite: bool,
}

#[derive(Debug)]
pub enum RenewFailure {
    /// The provider will never take this refresh token again.
    Rejected,
    Failed(Error),
    /// No answer came, so the provider may have rotated the refresh token.
    Unanswered(Error),
}

/// What the driver must do after a change of the slot.
pub enum SlotAction<T, C> {
    Renew {
        generation: Generation,
        old: Option<Arc<TokenSet>>,
    },
    /// Make the store hold these tokens, or none.
    Store(Option<Arc<TokenSet>>),
    /// The account behind the slot is no longer the same.
    AccountChanged,
    Revoke(Arc<TokenSet>),
    GiveToken(T, Result<Arc<TokenSet>>),
    RunConsent(Generation),
    GiveConsent(C, Result<Consent>),
    /// Stop the consent's work and tell those who wait on it.
    CloseConsent(Result<()>),
}

pub type SlotActions<T, C> = Vec<SlotAction<T, C>>;

pub fn sign_in_required(label: &Name) -> Error {
    error!(SignInRequired, "{label} needs you to sign in", "gatepost login {label}")
}

impl<T, C> Slot<T, C> {
    pub fn new(label: Name, unattended: bool) -> Self {
        Self {
            label,
            unattended,
            tokens: Tokens::Empty,
            consent: Consenting::No,
            generation: Generation::default(),
            last_logout: Generation::default(),
        }
    }

    /// Takes in what the store held.
    pub fn restore(&mut self, tokens: TokenSet) {
        if matches!(self.tokens, Tokens::Empty) {
            self.tokens = Tokens::Ready(Arc::new(tokens));
        }
    }

    pub fn held(&self) -> Option<&Arc<TokenSet>> {
        match &self.tokens {
            Tokens::Empty => None,
            Tokens::Ready(tokens) => Some(tokens),
            Tokens::Renewing { old, .. } => old.as_ref(),
        }
    }

    pub fn consent(&self) -> Option<&Consent> {
        match &self.consent {
            Consenting::Pending { consent, .. } => Some(consent),
            Consenting::No | Consenting::Preparing { .. } => None,
        }
    }

    pub fn want_token(
        &mut self,
        caller: T,
        rejection: Option<Rejection>,
        now: Timestamp,
    ) -> SlotActions<T, C> {
        let signed_out = || Err(sign_in_required(&self.label));
        let old = match &mut self.tokens {
            Tokens::Renewing { waiters, .. } if waiters.len() >= MAX_WAITERS => {
                return vec![SlotAction::GiveToken(caller, Err(too_many_waiters()))];
            }
            Tokens::Renewing { waiters, .. } => {
                waiters.push((caller, rejection));
                return Vec::new();
            }
            Tokens::Ready(held)
                if held.is_fresh(now)
                    && !rejects(&rejection, held)
                    && !(held.is_from_the_future(now) && held.is_renewable()) =>
            {
                return vec![SlotAction::GiveToken(caller, Ok(held.clone()))];
            }
            Tokens::Ready(held) if held.refresh.is_some() || self.unattended => Some(held.clone()),
            Tokens::Ready(held) => {
                let refusal = SlotAction::GiveToken(caller, signed_out());
                let dead = rejects(&rejection, held) && rejection.is_some_and(|r| r.definite);
                // One that only looks expired is kept, since the clock may be wrong.
                if !dead {
                    return vec![refusal];
                }
                self.tokens = Tokens::Empty;
                return vec![SlotAction::Store(None), refusal];
            }
            Tokens::Empty if self.unattended => None,
            Tokens::Empty => return vec![SlotAction::GiveToken(caller, signed_out())],
        };
        let generation = self.next_generation();
        self.tokens =
            Tokens::Renewing { old: old.clone(), generation, waiters: vec![(caller, rejection)] };
        vec![SlotAction::Renew { generation, old }]
    }

    pub fn renewed(
        &mut self,
        generation: Generation,
        result: Result<TokenSet, RenewFailure>,
        now: Timestamp,
    ) -> SlotActions<T, C> {
        if !matches!(self.tokens, Tokens::Renewing { generation: current, .. } if current == generation)
        {
            return self.discard(generation, result.ok());
        }
        match result {
            Ok(tokens) => self.replace(Some(tokens)),
            Err(RenewFailure::Rejected) => self.replace(None),
            Err(RenewFailure::Failed(error) | RenewFailure::Unanswered(error)) => {
                let old = self.held().cloned();
                let waiters = self.set_tokens(old.clone());
                let valid = old.filter(|old| !old.is_expired(now));
                let answer = |(caller, rejection)| {
                    let usable = valid.clone().filter(|old| !rejects(&rejection, old));
                    SlotAction::GiveToken(caller, usable.ok_or_else(|| error.clone()))
                };
                waiters.into_iter().map(answer).collect()
            }
        }
    }

    /// For a renewal that drags on: those who can use the old token get it, and the rest wait.
    pub fn serve_old_token(&mut self, now: Timestamp) -> SlotActions<T, C> {
        let Tokens::Renewing { old: Some(old), waiters, .. } = &mut self.tokens else {
            return Vec::new();
        };
        let served = waiters
            .extract_if(.., |(_, rejection)| !old.is_expired(now) && !rejects(rejection, old));
        served.map(|(caller, _)| SlotAction::GiveToken(caller, Ok(old.clone()))).collect()
    }

    pub fn start_consent(&mut self, starter: C) -> SlotActions<T, C> {
        match &mut self.consent {
            Consenting::Pending { consent, .. } => {
                vec![SlotAction::GiveConsent(starter, Ok(consent.clone()))]
            }
            Consenting::Preparing { starters, .. } if starters.len() >= MAX_WAITERS => {
                vec![SlotAction::GiveConsent(starter, Err(too_many_waiters()))]
            }
            Consenting::Preparing { starters, .. } => {
                starters.push(starter);
                Vec::new()
            }
            Consenting::No => {
                let generation = self.next_generation();
                self.consent = Consenting::Preparing { generation, starters: vec![starter] };
                vec![SlotAction::RunConsent(generation)]
            }
        }
    }

    /// The consent now has a URL to send the person to.
    pub fn consent_prepared(
        &mut self,
        generation: Generation,
        consent: Consent,
    ) -> SlotActions<T, C> {
        if !self.is_current_consent(generation) {
            return Vec::new();
        }
        let starters =
            self.set_consent(Consenting::Pending { generation, consent: consent.clone() });
        starters
            .into_iter()
            .map(|starter| SlotAction::GiveConsent(starter, Ok(consent.clone())))
            .collect()
    }

    pub fn consent_ended(
        &mut self,
        generation: Generation,
        result: Result<TokenSet>,
    ) -> SlotActions<T, C> {
        if !self.is_current_consent(generation) {
            return self.discard(generation, result.ok());
        }
        match result {
            Err(error) => self.fail_consent(error),
            Ok(tokens) => {
                self.consent = Consenting::No;
                let mut actions = self.replace(Some(tokens));
                actions.extend([SlotAction::AccountChanged, SlotAction::CloseConsent(Ok(()))]);
                actions
            }
        }
    }

    pub fn cancel_consent(&mut self) -> SlotActions<T, C> {
        self.fail_consent(error!(
            ConsentCancelled,
            format!("the sign-in to {} was cancelled", self.label),
            format!("gatepost login {}", self.label)
        ))
    }

    /// Beats any work in flight: what that brings back is revoked too.
    pub fn logout(&mut self) -> SlotActions<T, C> {
        self.last_logout = self.next_generation();
        let revoke = self.held().cloned().map(SlotAction::Revoke);
        let mut actions = self.cancel_consent();
        actions.extend(self.replace(None));
        actions.push(SlotAction::AccountChanged);
        actions.extend(revoke);
        actions
    }

    /// The label now means another account. The stored tokens stay, in case the edit is undone.
    pub fn void(&mut self, unattended: bool) -> SlotActions<T, C> {
        self.unattended = unattended;
        let mut actions = self.cancel_consent();
        actions.extend(
            self.replace(None).into_iter().filter(|action| !matches!(action, SlotAction::Store(_))),
        );
        actions.push(SlotAction::AccountChanged);
        actions
    }

    fn replace(&mut self, tokens: Option<TokenSet>) -> SlotActions<T, C> {
        let tokens = tokens.map(Arc::new);
        let waiters = self.set_tokens(tokens.clone());
        // Store before replying: the provider has already spent the old refresh token.
        let mut actions = vec![SlotAction::Store(tokens.clone())];
        let answer = tokens.ok_or_else(|| sign_in_required(&self.label));
        actions.extend(
            waiters.into_iter().map(|(caller, _)| SlotAction::GiveToken(caller, answer.clone())),
        );
        actions
    }

    fn fail_consent(&mut self, error: Error) -> SlotActions<T, C> {
        if matches!(self.consent, Consenting::No) {
            return Vec::new();
        }
        let starters = self.set_consent(Consenting::No);
        let mut actions = vec![SlotAction::CloseConsent(Err(error.clone()))];
        actions.extend(
            starters
                .into_iter()
                .map(|starter| SlotAction::GiveConsent(starter, Err(error.clone()))),
        );
        actions
    }

    /// Only a logout revokes late tokens. Those overtaken by a new sign-in may share its grant.
    fn discard(&self, generation: Generation, late: Option<TokenSet>) -> SlotActions<T, C> {
        let unwanted = late.filter(|_| generation < self.last_logout);
        unwanted.map(|tokens| SlotAction::Revoke(Arc::new(tokens))).into_iter().collect()
    }

    fn set_tokens(&mut self, tokens: Option<Arc<TokenSet>>) -> Vec<(T, Option<Rejection>)> {
        match mem::replace(&mut self.tokens, tokens.map_or(Tokens::Empty, Tokens::Ready)) {
            Tokens::Renewing { waiters, .. } => waiters,
            Tokens::Empty | Tokens::Ready(_) => Vec::new(),
        }
    }

    fn set_consent(&mut self, consent: Consenting<C>) -> Vec<C> {
        match mem::replace(&mut self.consent, consent) {
            Consenting::Preparing { starters, .. } => starters,
            Consenting::No | Consenting::Pending { .. } => Vec::new(),
        }
    }

    fn is_current_consent(&self, asked: Generation) -> bool {
        match self.consent {
            Consenting::No => false,
            Consenting::Preparing { generation, .. } | Consenting::Pending { generation, .. } => {
                generation == asked
            }
        }
    }

    fn next_generation(&mut self) -> Generation {
        self.generation.0 += 1;
        self.generation
    }
}

fn rejects(rejection: &Option<Rejection>, tokens: &TokenSet) -> bool {
    rejection.as_ref().is_some_and(|rejection| rejection.token == tokens.access)
}

fn too_many_waiters() -> Error {
    let message = format!("{MAX_WAITERS} callers already wait on this sign-in, which is the limit");
    error!(LimitReached, message, "try again in a moment").retryable()
}
