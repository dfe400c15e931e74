//! Which connections a sandboxed server gets. Each goes through the gate, as a call does.

use std::{net::IpAddr, path::PathBuf, sync::Arc, time::Duration};

use futures::FutureExt;
use gatepost_proto::{ErrorCode, Name, Result};
use tracing::Instrument;

use super::log::Log;
use crate::domain::{Call, Caller, Definition, Destination, Ruling, forbidden, is_public};
use crate::proxy::{Opened, Opener, Outgoing, Upstream, Use};
use crate::service::gate::{Claim, Gate, call_span, short_id};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// The network of one process. It is that process's session, whose questions and answers end with it.
pub struct Network {
    gate: Arc<Gate>,
    server: Arc<Definition>,
    log: Arc<Log>,
    caller: Arc<Caller>,
}

impl Network {
    pub fn new(
        gate: Arc<Gate>,
        server: Arc<Definition>,
        log: Arc<Log>,
        workspace: Option<PathBuf>,
    ) -> Self {
        // No agent can choose an id with a colon for its own session.
        let session = format!("{}:{}", server.label, short_id()).into();
        // The default profile says how long a question lasts, and whether anyone is there to answer.
        let caller = Caller {
            session,
            workspace,
            stateless: false,
            ..Caller::of_profile(&Name::default_profile())
        };
        Self { gate, server, log, caller: caller.into() }
    }

    fn call(&self, destination: &Destination) -> Call {
        Call::connection(self.caller.clone(), &self.server, destination)
    }

    fn ruling(&self, destination: &Destination) -> Ruling {
        self.gate.policy().judge_call(&self.caller, &self.call(destination)).1
    }

    /// A name is looked up only after its yes, since the lookup itself can carry data out.
    async fn dial(&self, destination: &Destination, purpose: Use) -> Result<Outgoing> {
        let found = addresses_of(destination).await;
        let is_usable = |address: &IpAddr| {
            is_public(*address)
                || destination.address().is_some()
                || matches!(self.ruling(&destination.at(*address)), Ruling::Run(_))
        };
        let (usable, private): (Vec<IpAddr>, Vec<IpAddr>) = found.into_iter().partition(is_usable);
        // This machine's loopback is not the proxy's.
        let upstream =
            Upstream::of(destination, purpose).filter(|_| !usable.iter().any(IpAddr::is_loopback));
        // A proxy chooses among the addresses by itself.
        let refused = private.iter().min().filter(|_| usable.is_empty() || upstream.is_some());
        if let Some(address) = refused.map(|address| destination.at(*address)) {
            self.log.note_host(address.to_string(), true);
            return Err(forbidden(format!(
                "{destination} leads to the private address {address}, which was not granted"
            )));
        }
        match upstream {
            Some(upstream) => upstream.dial(destination, purpose).await,
            None => Outgoing::direct(destination, &usable).await,
        }
    }

    /// Ends when a change of the rules no longer allows the connection.
    fn revoked(&self, claim: Claim) -> impl Future<Output = ()> + use<> {
        let (gate, caller, mut revision) =
            (self.gate.clone(), self.caller.clone(), self.gate.revision());
        async move {
            while gate.confirm(&claim, &caller).unwrap_or(false) && revision.changed().await.is_ok()
            {
            }
        }
    }

    async fn open_if_cleared(&self, destination: Destination, purpose: Use) -> Result<Opened> {
        let call = Arc::new(self.call(&destination));
        let cleared = match self.gate.clear_at_once(&call) {
            Some(cleared) => Ok(cleared),
            None => {
                if matches!(self.ruling(&destination), Ruling::Ask) {
                    self.log.note(&format!(
                        "it asks to connect to {destination}; answer in gatepost watch"
                    ));
                    self.log.note_host(destination.to_string(), true);
                }
                self.gate.clear_plain(Arc::unwrap_or_clone(call)).await
            }
        };
        let tell =
            |error: &_| self.log.note(&format!("it was not connected to {destination}: {error}"));
        let cleared = cleared.inspect_err(tell)?;
        self.log.note_host(destination.to_string(), false);
        match self.dial(&destination, purpose).await.inspect_err(tell) {
            Ok(outgoing) if self.gate.confirm(&cleared.claim(), &self.caller).unwrap_or(false) => {
                let revoked = self.revoked(cleared.claim()).boxed();
                cleared.finish("ok");
                Ok(Opened { outgoing, revoked })
            }
            Ok(_) => Err(cleared.refuse(forbidden(format!(
                "the connection to {destination} is no longer allowed"
            )))),
            Err(error) if error.code == ErrorCode::Forbidden => Err(cleared.refuse(error)),
            Err(error) => {
                cleared.finish(error.code);
                Err(error)
            }
        }
    }
}

impl Opener for Network {
    async fn open(&self, destination: Destination, purpose: Use) -> Result<Opened> {
        let span = call_span(None, &self.server.label, "connect");
        self.open_if_cleared(destination, purpose).instrument(span).await
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.gate.end_session(&self.caller.session);
    }
}

/// None if the name is not known here. The daemon's own proxy may still know it.
async fn addresses_of(destination: &Destination) -> Vec<IpAddr> {
    if let Some(address) = destination.address() {
        return vec![address];
    }
    let found =
        tokio::time::timeout(LOOKUP_TIMEOUT, tokio::net::lookup_host(destination.to_string()))
            .await;
    found.into_iter().flatten().flatten().map(|found| found.ip().to_canonical()).collect()
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{AuditKind, Decider, Decision, Effect, NewRule};
    use tokio::net::TcpListener;

    use super::*;
    use crate::domain::inbox::Answer;
    use crate::service::testing::*;

    fn network(net: &str) -> (Rig, Network) {
        let rig = Rig::new(&format!("servers.web = {{ command = 'none', sandbox.net = [{net}] }}"));
        let web = rig.config.get().labels[&name("web")].clone();
        let network = Network::new(rig.gate.clone(), web, Arc::default(), None);
        (rig, network)
    }

    #[tokio::test]
    async fn a_granted_name_leads_to_a_private_address_only_if_that_is_granted_too() {
        let site = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let destination = Destination::new("localhost", site.local_addr().unwrap().port()).unwrap();
        for (net, decision) in [
            ("'localhost', '*'", Decision::Refused),
            ("'localhost', '127.0.0.1'", Decision::Allowed),
        ] {
            let (rig, network) = network(net);
            let is_open = network.open(destination.clone(), Use::Tunnel).await.is_ok();
            let audited = rig.audited(AuditKind::Call).await.pop().unwrap();
            assert_eq!(
                (is_open, audited.decision),
                (decision == Decision::Allowed, Some(decision))
            );
        }
    }

    #[tokio::test]
    async fn a_rule_with_a_glob_does_not_cover_a_private_address_and_a_block_beats_a_grant() {
        let (rig, network) = network("'a.test'");
        for (effect, pattern) in [(Effect::Allow, "connect:*"), (Effect::Block, "connect:a.test:1")]
        {
            rig.rule_editor.make(NewRule::new(effect, name("web"), pattern)).await.unwrap();
        }
        let ruling = |host, port| network.ruling(&Destination::new(host, port).unwrap());
        assert!(matches!(
            [ruling("b.test", 1), ruling("a.test", 2)],
            [Ruling::Run(Some(_)), Ruling::Run(None)]
        ));
        assert!(matches!(
            [ruling("10.0.0.1", 1), ruling("a.test", 1)],
            [Ruling::Ask, Ruling::Refuse(_)]
        ));
    }

    #[tokio::test]
    async fn an_answer_for_the_session_ends_with_the_process() {
        let site = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let destination = Destination::new("127.0.0.1", site.local_addr().unwrap().port()).unwrap();
        let (rig, network) = network("");
        let answer =
            async { rig.gate.answer(&rig.approval().await, Answer::Session, Decider::Owner) };
        tokio::try_join!(network.open(destination.clone(), Use::Tunnel), answer).unwrap();
        network.open(destination, Use::Tunnel).await.unwrap();
        drop(network);
        assert!(rig.gate.session_answers().is_empty());
    }
}
