//! The event stream: a snapshot, then changes. A reader that falls behind gets a new snapshot.

use std::sync::Arc;

use futures::Stream;
use gatepost_proto::{ApprovalOutcome, Consent, Error, Event, Name, ServerStatus, Snapshot};
use tokio::sync::broadcast::{self, error::RecvError};

use super::Services;
use crate::domain::call::{Caller, SessionId};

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

    pub fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.0.subscribe()
    }

    pub fn publish(&self, change: Change) {
        // It is no failure that nobody listens.
        let _ = self.0.send(change);
    }
}

#[derive(Clone)]
pub enum Audience {
    Owner,
    /// An agent sees what its profile does, and the approvals of the one session that it names.
    Agent(Caller),
}

impl Audience {
    fn sees_session(&self, session: &str) -> bool {
        match self {
            Self::Owner => true,
            Self::Agent(own) => *own.session == *session,
        }
    }
}

impl Services {
    pub fn events(self: Arc<Self>, audience: Audience) -> impl Stream<Item = Event> + Send + use<> {
        // Subscribed before the snapshot is taken, so nothing falls between them.
        let start = (self.changes.subscribe(), Some(Change::Config));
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
                    let event = services.event(change, &audience).await;
                    if let Some(event) = event.and_then(|event| services.narrowed(event, &audience))
                    {
                        return Some((event, (changes, None)));
                    }
                }
            }
        })
    }

    /// Which tools a session sees is for its own list to say.
    fn narrowed(&self, mut event: Event, audience: &Audience) -> Option<Event> {
        let Audience::Agent(caller) = audience else { return Some(event) };
        let config = self.config.get();
        let sees = |label: &Name| {
            config.labels.get(label).is_some_and(|found| config.shows(caller, found))
        };
        let sees_consents = |label: &Name| self.check_consents_of(&caller.profile, label).is_ok();
        let sees_server = |server: &mut ServerStatus| {
            server.tools.clear();
            sees(&server.label)
        };
        let is_seen = match &mut event {
            Event::Snapshot(all) => {
                all.consents.retain(|consent| sees_consents(&consent.label));
                all.servers.retain_mut(sees_server);
                all.slots.retain(|slot| sees(&slot.label));
                true
            }
            Event::ConsentOpened(Consent { label, .. }) | Event::ConsentClosed { label, .. } => {
                sees_consents(label)
            }
            Event::ServerChanged(server) => sees_server(server),
            Event::SlotChanged(slot) => sees(&slot.label),
            Event::ApprovalOpened(_) | Event::ApprovalClosed { .. } => true,
            _ => false,
        };
        is_seen.then_some(event)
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
