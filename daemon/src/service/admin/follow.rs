//! Making a change reach every waiting call, list and server at once, at the cost of what it touches.

use std::sync::Arc;

use gatepost_proto::{Name, Result, Tighten};

use crate::service::{
    gate::Gate,
    servers::Servers,
    sessions::Sessions,
    state::{Configuration, DaemonEvent, Events, Session},
};

pub struct PolicyFollower {
    pub config: Arc<Configuration>,
    pub gate: Arc<Gate>,
    pub servers: Arc<Servers>,
    pub sessions: Arc<Sessions>,
    pub events: Events,
}

impl PolicyFollower {
    /// No rule decides which servers a session has, so none is looked at.
    pub fn rules_changed(&self) {
        self.gate.policy_changed();
        self.events.publish(DaemonEvent::Config);
    }

    /// The future only waits until the servers that must stop have ended.
    pub fn config_changed(&self) -> impl Future<Output = ()> + use<> {
        self.rules_changed();
        self.sessions.all().iter().for_each(|session| self.release_hidden(session));
        self.servers.config_changed()
    }

    /// This touches no other session.
    pub fn tighten(&self, session: &Session, by: Tighten) -> Result<()> {
        if session.tighten(by)? {
            self.gate.tighten(&session.caller());
            self.release_hidden(session);
        }
        Ok(())
    }

    /// Takes from a session the servers that it may no longer see, with its subscriptions there.
    fn release_hidden(&self, session: &Session) {
        let config = self.config.get();
        let caller = session.caller();
        let is_hidden =
            |label: &Name| config.labels.get(label).is_some_and(|it| !config.shows(&caller, it));
        self.servers.release(&session.id, is_hidden);
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Mode;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn tightening_a_session_wakes_no_other_and_an_empty_change_not_even_that_one() {
        let rig = Rig::new("");
        let session = rig.plain_session().await;
        let rules = rig.gate.revision();
        let servers = rig.servers.version();
        let limits = session.watch_limits();
        let woken = || {
            [rules.has_changed(), servers.has_changed(), limits.has_changed()].map(|it| it.unwrap())
        };
        rig.follower.tighten(&session, Tighten::default()).unwrap();
        assert_eq!(woken(), [false; 3]);
        rig.follower.tighten(&session, Tighten::default().with_mode(Mode::ReadOnly)).unwrap();
        assert_eq!(woken(), [false, false, true]);
        rig.follower.rules_changed();
        assert_eq!(woken(), [true, false, true]);
    }
}
