//! The event stream: a snapshot, then changes. A reader that falls behind gets a new snapshot.

use std::sync::Arc;

use futures::Stream;
use gatepost_proto::{ApprovalOutcome, Consent, Error, Event, Name, Snapshot};
use tokio::sync::broadcast::{self, error::RecvError};

use super::Services;
use crate::domain::call::SessionId;

const BACKLOG: usize = 1024;

/// These name large things rather than hold them, so a stuck reader pins no memory.
#[derive(Clone)]
pub enum Change {
    ApprovalOpened(String),
    ApprovalClosed {
        id: String,
        session: SessionId,
        outcome: ApprovalOutcome,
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
pub struct Changes(broadcast::Sender<Change>);

impl Changes {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }

    pub fn publish(&self, change: Change) {
        // It is no failure that nobody listens.
        let _ = self.0.send(change);
    }
}

#[derive(Clone)]
pub enum Audience {
    Owner,
    /// An agent sees the approvals of the one session that it names, and no others.
    Agent(Option<SessionId>),
}

impl Audience {
    fn sees_session(&self, session: &str) -> bool {
        match self {
            Self::Owner => true,
            Self::Agent(own) => own.as_deref() == Some(session),
        }
    }
}

impl Services {
    pub fn events(self: Arc<Self>, audience: Audience) -> impl Stream<Item = Event> + Send + use<> {
        // Subscribed before the snapshot is taken, so nothing falls between them.
        let start = (self.changes.0.subscribe(), Some(Change::Config));
        futures::stream::unfold(start, move |(mut changes, mut first)| {
            let (services, audience) = (self.clone(), audience.clone());
            async move {
                loop {
                    let change = match first.take() {
                        Some(first) => first,
                        None => match services.stop.run_until_cancelled(changes.recv()).await? {
                            Ok(change) => change,
                            Err(RecvError::Closed) => return None,
                            Err(RecvError::Lagged(_)) => {
                                changes = changes.resubscribe();
                                Change::Config
                            }
                        },
                    };
                    if let Some(event) = services.event(change, &audience).await {
                        return Some((event, (changes, None)));
                    }
                }
            }
        })
    }

    async fn event(&self, change: Change, audience: &Audience) -> Option<Event> {
        let definition = |label: &Name| self.config.get().labels.get(label).cloned();
        Some(match change {
            Change::Config => Event::Snapshot(Snapshot {
                slots: self.slots.statuses().await,
                servers: self.servers.statuses(),
                consents: self.slots.consents(),
                approvals: self.gate.pending(|approval| audience.sees_session(&approval.session)),
            }),
            Change::ApprovalOpened(id) => Event::ApprovalOpened(
                self.gate
                    .pending(|approval| {
                        approval.id == id && audience.sees_session(&approval.session)
                    })
                    .pop()?,
            ),
            Change::ApprovalClosed { id, session, outcome } => {
                audience.sees_session(&session).then_some(Event::ApprovalClosed { id, outcome })?
            }
            Change::ConsentOpened(consent) => Event::ConsentOpened(Arc::unwrap_or_clone(consent)),
            Change::ConsentClosed { id, label, error } => {
                Event::ConsentClosed { id, label, error: error.map(Arc::unwrap_or_clone) }
            }
            Change::Server(label) => {
                Event::ServerChanged(self.servers.status(&*definition(&label)?))
            }
            Change::Slot(label) => {
                Event::SlotChanged(self.slots.status(&*definition(&label)?).await?)
            }
        })
    }
}
