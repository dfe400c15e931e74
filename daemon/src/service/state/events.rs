//! Telling whoever listens what has changed.

use std::sync::Arc;

use gatepost_proto::{ApprovalOutcome, Consent, Error, Name};
use tokio::sync::broadcast;

use crate::domain::SessionId;

const BACKLOG: usize = 1024;

/// These name large things rather than hold them, so a stuck reader pins no memory.
#[derive(Clone)]
pub enum DaemonEvent {
    ApprovalOpened(String),
    ApprovalClosed {
        id: String,
        session: SessionId,
        outcome: ApprovalOutcome,
        cause: Option<&'static str>,
    },
    ConsentOpened(Arc<Consent>),
    ConsentClosed {
        id: String,
        label: Name,
        error: Option<Arc<Error>>,
    },
    Server(Name),
    Slot(Name),
    /// Too much has changed to list.
    Config,
}

#[derive(Clone)]
pub struct Events(broadcast::Sender<DaemonEvent>);

impl Events {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }

    pub fn subscribe(&self) -> broadcast::Receiver<DaemonEvent> {
        self.0.subscribe()
    }

    pub fn publish(&self, event: DaemonEvent) {
        // It is no failure that nobody listens.
        let _ = self.0.send(event);
    }
}
