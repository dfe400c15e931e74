//! Which connections the sandbox of a server or of a run gets. Each goes through the gate, as a call does.

use std::{net::IpAddr, sync::Arc, time::Duration};

use futures::FutureExt;
use gatepost_proto::{Error, ErrorCode, Result, outcome};
use parking_lot::Mutex;
use tracing::Instrument;

use super::gate::{Claim, Cleared, Gate, call_span};
use crate::domain::{Call, Caller, Destination, Ruling, Sandboxed, forbidden, is_public};
use crate::platform::sandbox;
use crate::proxy::{Authorities, Opened, Opener, Outgoing, Purpose, Upstream};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(10);

/// What has become of a connection so far.
pub enum Progress<'a> {
    Asks,
    /// A rule refuses it, which no grant can change.
    Blocked(&'a Error),
    /// It got no yes.
    Refused(&'a Error),
    Cleared,
    /// It could not be made, through no fault of a grant.
    Failed(&'a Error),
}

/// Hears of each connection, so that the owner can be told what a sandbox lacks.
pub trait Journal: Send + Sync + 'static {
    fn note(&self, destination: &Destination, progress: Progress<'_>);
}

/// The network of one sandbox. It is that sandbox's session, whose questions and answers end with it.
pub struct Network {
    pub gate: Arc<Gate>,
    pub sandboxed: Sandboxed,
    pub caller: Arc<Caller>,
    pub journal: Arc<dyn Journal>,
    /// The ports of the machine's loopback that lead back into this sandbox.
    pub own_ports: Vec<u16>,
    /// The hosts that an agent calls at its start for nothing that it needs, and has not called yet.
    pub unwanted: Mutex<Vec<String>>,
    /// For clients that leave TLS to the proxy. In a sandbox, its entry does that for them.
    pub authorities: Option<Authorities>,
}

impl Network {
    /// The ports of the machine's loopback that are granted, or worth a question since something listens there.
    pub async fn loopback_ports(&self) -> Vec<[u16; 2]> {
        let mut all = self.gate.policy().loopback_ports(&self.caller, &self.sandboxed);
        all.extend(self.listening_ports().await.into_iter().flatten().map(|port| [port; 2]));
        all.sort_unstable();
        all.dedup();
        all
    }

    /// The ports of the machine's loopback that are granted one by one.
    pub fn granted_ports(&self) -> Vec<u16> {
        let granted = self.gate.policy().loopback_ports(&self.caller, &self.sandboxed);
        granted.into_iter().filter(|[first, last]| first == last).map(|[port, _]| port).collect()
    }

    /// Nothing on a kernel that does not tell.
    async fn listening_ports(&self) -> Option<Vec<u16>> {
        let all = tokio::task::spawn_blocking(sandbox::listening_on_loopback).await.ok()?.ok()?;
        Some(all.into_iter().filter(|port| !self.own_ports.contains(port)).collect())
    }

    fn call(&self, destination: &Destination) -> Call {
        self.sandboxed.call(self.caller.clone(), destination)
    }

    fn ruling(&self, destination: &Destination) -> Ruling {
        self.gate.policy().judge_call(&self.caller, &self.call(destination)).1
    }

    async fn clear(&self, destination: &Destination) -> Result<Cleared> {
        let call = Arc::new(self.call(destination));
        let cleared = match self.gate.clear_at_once(&call) {
            Some(cleared) => Ok(cleared),
            None => {
                if matches!(self.ruling(destination), Ruling::Ask | Ruling::AskByRule(_)) {
                    self.check_is_worth_a_question(destination).await?;
                    self.journal.note(destination, Progress::Asks);
                }
                self.gate.clear_plain(Arc::unwrap_or_clone(call)).await
            }
        };
        let progress = match (&cleared, self.ruling(destination)) {
            (Ok(_), _) => Progress::Cleared,
            (Err(error), Ruling::Refuse(_)) => Progress::Blocked(error),
            (Err(error), _) => Progress::Refused(error),
        };
        self.journal.note(destination, progress);
        cleared
    }

    async fn check_is_worth_a_question(&self, destination: &Destination) -> Result<()> {
        let host = destination.to_string();
        if self.unwanted.lock().extract_if(.., |it| *it == host).count() > 0 {
            let message = format!("the first connection to {host} is refused without a question");
            bail!(Forbidden, message, "try again if the task needs that host");
        }
        // A program that waits for a server of its own to start tries that port again and again.
        let is_loopback = destination.loopback().is_some();
        if is_loopback
            && self.listening_ports().await.is_some_and(|it| !it.contains(&destination.port))
        {
            return Err(nothing_listens(destination));
        }
        Ok(())
    }

    /// A name is looked up only after its yes, since the lookup itself can carry data out. Each
    /// private address that it leads to needs leave of its own, which is added to `claims`.
    async fn dial(
        &self,
        destination: &Destination,
        purpose: Purpose,
        claims: &mut Vec<Claim>,
    ) -> Result<Outgoing> {
        if let Some(addresses) = destination.loopback() {
            return Outgoing::direct(destination, &addresses).await;
        }
        let is_usable = |address: &IpAddr| is_public(*address) || destination.address().is_some();
        let (mut usable, mut private): (Vec<IpAddr>, Vec<IpAddr>) =
            addresses_of(destination).await.into_iter().partition(is_usable);
        // This machine's loopback is not the proxy's.
        let is_local = usable.iter().chain(&private).any(IpAddr::is_loopback);
        let upstream = Upstream::of(destination, purpose).filter(|_| !is_local);
        private.sort_by_cached_key(|it| (self.ruling(&destination.at(*it)).strictness(), *it));
        for address in private {
            // A proxy chooses among the addresses by itself.
            if usable.is_empty() || upstream.is_some() {
                let cleared = self.clear(&destination.at(address)).await.map_err(|mut error| {
                    error.message =
                        format!("{destination} leads to the private address {address}: {error}");
                    error
                })?;
                claims.push(cleared.claim());
                cleared.finish(outcome::OK);
                usable.push(address);
            }
        }
        match upstream {
            Some(upstream) => upstream.dial(destination, purpose).await,
            None => Outgoing::direct(destination, &usable).await,
        }
    }

    /// Ends when a change of the rules no longer allows the connection.
    fn revoked(&self, claims: Vec<Claim>) -> impl Future<Output = ()> + use<> {
        let (gate, caller) = (self.gate.clone(), self.caller.clone());
        let mut revision = gate.revision();
        async move { while all_hold(&gate, &claims, &caller) && revision.changed().await.is_ok() {} }
    }

    async fn open_if_cleared(&self, destination: Destination, purpose: Purpose) -> Result<Opened> {
        if destination.loopback().is_some() && self.own_ports.contains(&destination.port) {
            return Err(nothing_listens(&destination));
        }
        let cleared = self.clear(&destination).await?;
        let mut claims = vec![cleared.claim()];
        let dialled = self.dial(&destination, purpose, &mut claims).await;
        match dialled.inspect_err(|error| self.journal.note(&destination, Progress::Failed(error)))
        {
            Ok(outgoing) if all_hold(&self.gate, &claims, &self.caller) => {
                cleared.finish(outcome::OK);
                Ok(Opened { outgoing, revoked: self.revoked(claims).boxed() })
            }
            Ok(_) => Err(cleared.refuse(forbidden(format!(
                "the connection to {destination} is no longer allowed"
            )))),
            Err(error) if error.code == ErrorCode::ServerUnavailable => {
                cleared.finish(error.code);
                Err(error)
            }
            Err(error) => Err(cleared.refuse(error)),
        }
    }
}

fn all_hold(gate: &Gate, claims: &[Claim], caller: &Caller) -> bool {
    claims.iter().all(|claim| gate.confirm(claim, caller).unwrap_or(false))
}

fn nothing_listens(destination: &Destination) -> Error {
    let message = format!("cannot connect to {destination}: nothing listens there");
    error!(ServerUnavailable, message, "start the server, then try again")
}

impl Opener for Network {
    async fn open(&self, destination: Destination, purpose: Purpose) -> Result<Opened> {
        let profile = self.caller.run.as_ref().map(|_| &self.caller.profile);
        let span = call_span(profile, &self.sandboxed.label, "connect");
        self.open_if_cleared(destination, purpose).instrument(span).await
    }

    fn authorities(&self) -> Option<&Authorities> {
        self.authorities.as_ref()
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
    use gatepost_proto::{AuditKind, Decider, Effect, Name, NewRule};
    use tokio::net::TcpListener;

    use super::*;
    use crate::domain::inbox::Answer;
    use crate::service::testing::*;

    impl Journal for () {
        fn note(&self, _: &Destination, _: Progress<'_>) {}
    }

    fn network_of(rig: &Rig, sandboxed: Sandboxed, caller: Caller) -> Network {
        let caller = Caller { session: "own".into(), stateless: false, ..caller }.into();
        let gate = rig.gate.clone();
        Network {
            gate,
            sandboxed,
            caller,
            journal: Arc::new(()),
            own_ports: Vec::new(),
            unwanted: Mutex::default(),
            authorities: None,
        }
    }

    fn network(net: &str) -> (Rig, Network) {
        let rig = Rig::new(&format!("servers.web = {{ command = 'none', sandbox.net = [{net}] }}"));
        let web = Sandboxed::server(&rig.config.get().labels[&name("web")]);
        let network = network_of(&rig, web, peer("default").caller());
        (rig, network)
    }

    #[tokio::test]
    async fn one_grant_covers_each_name_of_the_loopback_and_a_closed_port_there_is_no_question() {
        let site = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = site.local_addr().unwrap().port();
        let (rig, network) = network(&format!("'localhost:{port}', '*'"));
        for host in ["localhost", "127.0.0.1", "::1"] {
            network.open(Destination::new(host, port).unwrap(), Purpose::Tunnel).await.unwrap();
        }
        let closed = network.open(Destination::new("localhost", 1).unwrap(), Purpose::Tunnel).await;
        assert_eq!(failure(closed).code, ErrorCode::ServerUnavailable);
        assert_eq!(rig.audited(AuditKind::Call).await.len(), 3);
    }

    #[tokio::test]
    async fn only_a_rule_that_names_connections_counts_for_a_run_and_only_under_its_profile() {
        let rig = Rig::new("[profiles.other]");
        let network = network_of(&rig, Sandboxed::run(Vec::new()), peer_in_run("/w").caller());
        for (pattern, profile) in [
            ("*", "default"),
            ("connect:a.test", "default"),
            ("connect:b.test", "other"),
            ("connect:localhost", "default"),
        ] {
            let rule =
                NewRule::new(Effect::Allow, Name::host(), pattern).with_profile(name(profile));
            rig.rule_editor.make(rule).await.unwrap();
        }
        let runs = ["a.test", "b.test", "c.test", "::1", "10.0.0.1"].map(|host| {
            matches!(network.ruling(&Destination::new(host, 1).unwrap()), Ruling::Run(_))
        });
        assert_eq!(runs, [true, false, false, true, false]);
        assert!(network.loopback_ports().await.contains(&[1, u16::MAX]));
    }

    #[tokio::test]
    async fn an_unwanted_host_is_spared_its_question_only_once() {
        let (rig, network) = network("");
        network.unwanted.lock().push("a.test:1".to_owned());
        let open = || network.open(Destination::new("a.test", 1).unwrap(), Purpose::Tunnel);
        assert_eq!(failure(open().await).code, ErrorCode::Forbidden);
        let deny =
            async { rig.gate.answer(&rig.approval().await, Answer::Deny(None), Decider::Owner) };
        assert_eq!(failure(tokio::join!(open(), deny).0).code, ErrorCode::Denied);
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
        tokio::try_join!(network.open(destination.clone(), Purpose::Tunnel), answer).unwrap();
        let by_name = Destination::new("localhost", destination.port).unwrap();
        network.open(by_name, Purpose::Tunnel).await.unwrap();
        drop(network);
        assert!(rig.gate.session_answers().is_empty());
    }
}
