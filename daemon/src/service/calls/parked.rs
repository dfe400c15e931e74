//! Calls of 2025 servers that wait for a 2026 agent's next round.

use std::{collections::HashMap, sync::Arc, time::Duration};

use gatepost_proto::Result;
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::domain::{Call, Digest, SessionId};
use crate::mcp::{Exchange, Question};
use crate::service::state::Session;

const MAX_PER_SESSION: usize = 256;
const LIFETIME: Duration = Duration::from_secs(10 * 60);

/// They are kept by their `requestState`. One that outlives its time or its session is cancelled.
#[derive(Default)]
pub struct ParkedCalls(Arc<Mutex<HashMap<String, Parked>>>);

struct Parked {
    session: SessionId,
    rounds_key: Digest,
    exchange: Exchange,
    question: Question,
    _expiry: AbortOnDropHandle<()>,
}

impl ParkedCalls {
    /// Gives the state by which the call's next round finds it.
    pub fn park(
        &self,
        session: &Session,
        call: &Call,
        exchange: Exchange,
        question: Question,
    ) -> Result<String> {
        let mut all = self.0.lock();
        if all.values().filter(|parked| parked.session == session.id).count() >= MAX_PER_SESSION {
            let message = format!(
                "{MAX_PER_SESSION} calls of this session wait for its input, which is the limit; this one was cancelled"
            );
            bail!(LimitReached, message, "answer some of them first");
        }
        let state = Uuid::new_v4().to_string();
        let ended = session.ended.clone();
        let calls = Arc::downgrade(&self.0);
        let expiring = state.clone();
        let _expiry = AbortOnDropHandle::new(tokio::spawn(async move {
            let _ = tokio::time::timeout(LIFETIME, ended.cancelled()).await;
            calls.upgrade().and_then(|calls| calls.lock().remove(&expiring));
        }));
        let session = session.id.clone();
        let rounds_key = call.rounds_key();
        all.insert(state.clone(), Parked { session, rounds_key, exchange, question, _expiry });
        Ok(state)
    }

    pub fn take(&self, call: &Call, state: &str) -> Result<(Exchange, Question)> {
        let mut all = self.0.lock();
        let is_own = all.get(state).is_some_and(|parked| parked.rounds_key == call.rounds_key());
        let parked = is_own.then(|| all.remove(state)).flatten().ok_or_else(|| {
            let message = "this requestState has expired, was used, or belongs to another call";
            error!(InvalidRequest, message, "make the call afresh, without it")
        })?;
        Ok((parked.exchange, parked.question))
    }
}
