//! The event stream: a snapshot, then changes. A reader that falls behind gets a new snapshot.

use std::sync::Arc;

use futures::Stream;
use gatepost_proto::{Approval, Consent, Event, Name, Pending, ServerStatus, Snapshot};
use tokio::sync::broadcast::error::RecvError;
use tokio_util::sync::CancellationToken;

use super::credentials::Slots;
use super::gate::Gate;
use super::servers::Servers;
use super::state::{Configuration, DaemonEvent, Events};
use crate::domain::Caller;

#[derive(Clone)]
pub enum Audience {
    Owner,
    /// An agent sees what its profile does, and the approvals of the one session that it names.
    Agent(Arc<Caller>),
}

impl Audience {
    fn sees_session(&self, session: &str) -> bool {
        !matches!(self, Self::Agent(own) if *own.session != *session)
    }
}

/// Shows the approvals, consents, servers and slots to whoever may see them.
pub struct Feed {
    pub config: Arc<Configuration>,
    pub gate: Arc<Gate>,
    pub servers: Arc<Servers>,
    pub slots: Arc<Slots>,
    pub events: Events,
    pub stop: CancellationToken,
}

impl Feed {
    pub fn pending(&self) -> Pending {
        Pending { approvals: self.gate.pending(|_| true), consents: self.slots.consents() }
    }

    pub fn events(self: Arc<Self>, audience: Audience) -> impl Stream<Item = Event> + Send + use<> {
        // Subscribed before the snapshot is taken, so nothing falls between them.
        let start = (self.events.subscribe(), Some(DaemonEvent::Config));
        futures::stream::unfold(start, move |(mut changes, mut first)| {
            let (feed, audience) = (self.clone(), audience.clone());
            async move {
                loop {
                    let change = match first.take() {
                        Some(first) => first,
                        None => match feed.stop.run_until_cancelled(changes.recv()).await? {
                            Ok(change) => change,
                            Err(RecvError::Closed) => return None,
                            Err(RecvError::Lagged(_)) => {
                                changes = changes.resubscribe();
                                DaemonEvent::Config
                            }
                        },
                    };
                    let event = feed.event(change, &audience).await;
                    if let Some(event) = event.and_then(|event| feed.narrowed(event, &audience)) {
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
        let sees_consents = |label: &Name| config.check_consents_of(&caller.peer(), label).is_ok();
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

    async fn event(&self, change: DaemonEvent, audience: &Audience) -> Option<Event> {
        let definition = |label: &Name| self.config.get().labels.get(label).cloned();
        Some(match change {
            DaemonEvent::Config => Event::Snapshot(Snapshot {
                slots: self.slots.statuses().await,
                servers: match audience {
                    Audience::Owner => self.servers.detailed_statuses().await,
                    Audience::Agent(_) => self.servers.recalled().await.statuses(),
                },
                consents: self.slots.consents(),
                approvals: self.gate.pending(|approval| audience.sees_session(&approval.session)),
            }),
            DaemonEvent::ApprovalOpened(id) => {
                let is_it = |it: &Approval| it.id == id && audience.sees_session(&it.session);
                Event::ApprovalOpened(self.gate.pending(is_it).pop()?)
            }
            DaemonEvent::ApprovalClosed { id, session, outcome, cause } => {
                let cause = cause.map(str::to_owned);
                audience.sees_session(&session).then_some(Event::ApprovalClosed {
                    id,
                    outcome,
                    cause,
                })?
            }
            DaemonEvent::ConsentOpened(consent) => Event::ConsentOpened((*consent).clone()),
            DaemonEvent::ConsentClosed { id, label, error } => {
                Event::ConsentClosed { id, label, error: error.map(Arc::unwrap_or_clone) }
            }
            DaemonEvent::Server(label) => {
                let server = definition(&label).filter(|it| !it.is_api() || it.has_tools())?;
                let status = self.servers.status(&server);
                Event::ServerChanged(match audience {
                    Audience::Owner => self.servers.with_details(status).await,
                    Audience::Agent(_) => status,
                })
            }
            DaemonEvent::Slot(label) => {
                Event::SlotChanged(self.slots.status(&*definition(&label)?).await?)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn only_the_owner_is_told_what_a_program_may_reach() {
        let rig = Rig::new("servers.db.command = 'db'");
        let agent = Audience::Agent(rig.plain_session().await.caller());
        for (audience, is_told) in [(Audience::Owner, true), (agent, false)] {
            let first = rig.feed.clone().events(audience).boxed().next().await;
            let Some(Event::Snapshot(all)) = first else { panic!("there is no snapshot") };
            assert_eq!(all.servers[0].confinement.is_some(), is_told);
        }
    }

    #[tokio::test]
    async fn an_agent_sees_only_its_own_sessions_approvals() {
        let rig = Rig::new("");
        let (own, other) = (rig.plain_session().await, rig.plain_session().await);
        let seen_by = async |audience| match rig.feed.clone().events(audience).boxed().next().await
        {
            Some(Event::Snapshot(all)) => all.approvals.len(),
            _ => panic!("the stream does not start with a snapshot"),
        };
        let look = async {
            rig.approval().await;
            let agents = (
                seen_by(Audience::Agent(own.caller())).await,
                seen_by(Audience::Agent(other.caller())).await,
            );
            assert_eq!((agents, seen_by(Audience::Owner).await), ((1, 0), 1));
            rig.gate.withdraw_all();
        };
        assert!(tokio::join!(rig.gate.clear_plain(rig.call_of(&own, "erase")), look).0.is_err());
    }
}
