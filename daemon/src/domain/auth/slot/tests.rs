use std::collections::{HashMap, HashSet};

use gatepost_proto::Grant;
use jiff::SignedDuration;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::domain::auth::tokens::{Client, ClientAuth, Source};

fn tokens(serial: u32, now: Timestamp, lifetime: Option<i64>) -> TokenSet {
    TokenSet {
        access: Secret::new(format!("access-{serial}")),
        refresh: Some(Secret::new(format!("refresh-{serial}"))),
        issued_at: now,
        expires_at: lifetime.map(|seconds| now + SignedDuration::from_secs(seconds)),
        dpop_bound: false,
        granted_scopes: vec![],
        requested_scopes: vec![],
        source: Source {
            grant: Grant::Code,
            issuer: "https://as.example.test".into(),
            token_endpoint: "https://as.example.test/token".parse().unwrap(),
            revocation_endpoint: None,
            resource: None,
            client: Client { id: None, auth: ClientAuth::None, registered: false, secret: None },
            dpop_key: None,
            public_root: true,
        },
    }
}

fn refreshes_after(lifetime: Option<i64>, elapsed: i64) -> bool {
    let mut slot = Slot::<(), ()>::new("crm".parse().unwrap(), false);
    slot.restore(tokens(1, Timestamp::UNIX_EPOCH, lifetime));
    let actions = slot.want_token((), None, Timestamp::from_second(elapsed).unwrap());
    matches!(actions[..], [SlotAction::Renew { .. }])
}

#[test]
fn a_token_is_refreshed_in_its_last_thirty_seconds_or_its_second_half() {
    assert!(!refreshes_after(Some(3600), 3569));
    assert!(refreshes_after(Some(3600), 3570));
    assert!(!refreshes_after(Some(20), 9));
    assert!(refreshes_after(Some(20), 10));
    assert!(!refreshes_after(None, 1_000_000_000));
}

#[derive(Debug, Clone)]
enum Step {
    Want {
        reject: Option<u32>,
    },
    /// The provider gets to a refresh that was sent, or is down.
    Provide {
        pick: usize,
        outage: bool,
    },
    Clock(i64),
    StartConsent,
    AdvanceConsent {
        pick: usize,
        succeed: bool,
    },
    CancelConsent,
    Logout,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => proptest::option::of(0..3u32).prop_map(|reject| Step::Want { reject }),
        4 => (any::<usize>(), prop::bool::weighted(0.3)).prop_map(|(pick, outage)| Step::Provide { pick, outage }),
        3 => (-600..30_000i64).prop_map(Step::Clock),
        2 => Just(Step::StartConsent),
        4 => (any::<usize>(), prop::bool::weighted(0.8)).prop_map(|(pick, succeed)| Step::AdvanceConsent { pick, succeed }),
        1 => Just(Step::CancelConsent),
        1 => Just(Step::Logout),
    ]
}

/// The slot, a store, and a provider whose refresh tokens work once.
struct World {
    slot: Slot<u32, u32>,
    now: Timestamp,
    serial: u32,
    callers: u32,
    waiting: HashSet<u32>,
    stored: Option<Arc<TokenSet>>,
    spent: HashSet<String>,
    refreshes: Vec<(Generation, String)>,
    /// Consent tasks, cancelled ones too, and whether each has its URL.
    consents: Vec<(Generation, bool)>,
    open_consents: u32,
    logouts: u32,
    logouts_when_sent: HashMap<Generation, u32>,
    revoked: HashSet<String>,
}

impl World {
    fn run(&mut self, actions: SlotActions<u32, u32>) {
        for action in actions {
            match action {
                SlotAction::Renew { generation, old } => {
                    let token = old.unwrap().refresh.as_ref().unwrap().expose().to_owned();
                    assert!(!self.spent.contains(&token), "{token} was already rotated");
                    assert!(
                        self.refreshes.iter().all(|(_, sent)| *sent != token),
                        "{token} is in flight"
                    );
                    self.refreshes.push((generation, token));
                    self.logouts_when_sent.insert(generation, self.logouts);
                }
                SlotAction::Store(tokens) => self.stored = tokens,
                SlotAction::Revoke(tokens) => {
                    self.revoked.insert(tokens.access.expose().into());
                }
                SlotAction::GiveToken(caller, result) => {
                    assert!(self.waiting.remove(&caller), "answered twice");
                    if let Ok(given) = result {
                        assert_eq!(
                            Some(&given),
                            self.stored.as_ref(),
                            "given before it was stored"
                        );
                        assert!(!given.is_expired(self.now));
                    }
                }
                SlotAction::RunConsent(generation) => {
                    self.open_consents += 1;
                    assert_eq!(self.open_consents, 1);
                    self.consents.push((generation, false));
                    self.logouts_when_sent.insert(generation, self.logouts);
                }
                SlotAction::GiveConsent(caller, _) => assert!(self.waiting.remove(&caller)),
                SlotAction::CloseConsent(_) => self.open_consents -= 1,
                SlotAction::AccountChanged => {}
            }
        }
        assert_eq!(self.slot.held(), self.stored.as_ref());
    }

    fn caller(&mut self) -> u32 {
        self.callers += 1;
        self.waiting.insert(self.callers);
        self.callers
    }

    fn issue(&mut self) -> TokenSet {
        self.serial += 1;
        tokens(self.serial, self.now, Some(3600))
    }

    fn assert_logout_beat(&self, generation: Generation, issued: &TokenSet) {
        if self.logouts_when_sent[&generation] != self.logouts {
            assert_ne!(self.stored.as_deref(), Some(issued));
            assert!(self.revoked.contains(issued.access.expose()));
        }
    }

    fn take(&mut self, step: Step) {
        let actions = match step {
            Step::Want { reject } => {
                let token =
                    |age| Secret::new(format!("access-{}", self.serial.saturating_sub(age)));
                let rejection = reject.map(|age| Rejection { token: token(age), definite: true });
                let caller = self.caller();
                self.slot.want_token(caller, rejection, self.now)
            }
            Step::Provide { pick, outage } if !self.refreshes.is_empty() => {
                return self.provide(pick % self.refreshes.len(), outage);
            }
            Step::AdvanceConsent { pick, succeed } if !self.consents.is_empty() => {
                return self.advance_consent(pick % self.consents.len(), succeed);
            }
            Step::Provide { .. } | Step::AdvanceConsent { .. } => return,
            Step::Clock(seconds) => return self.now += SignedDuration::from_secs(seconds),
            Step::StartConsent => {
                let caller = self.caller();
                self.slot.start_consent(caller)
            }
            Step::CancelConsent => self.slot.cancel_consent(),
            Step::Logout => {
                self.logouts += 1;
                self.slot.logout()
            }
        };
        self.run(actions);
    }

    fn provide(&mut self, index: usize, outage: bool) {
        let (generation, token) = self.refreshes.remove(index);
        let before = self.stored.clone();
        if outage {
            let failure = RenewFailure::Failed(Error::internal("down"));
            let actions = self.slot.renewed(generation, Err(failure), self.now);
            self.run(actions);
            return assert_eq!(self.stored, before, "an outage changed the slot");
        }
        let was_current =
            before.is_some_and(|held| held.refresh.as_ref().unwrap().expose() == token);
        self.spent.insert(token);
        let issued = self.issue();
        let actions = self.slot.renewed(generation, Ok(issued.clone()), self.now);
        self.run(actions);
        assert_eq!(
            self.stored.as_deref() == Some(&issued),
            was_current,
            "a rotation was lost or came back"
        );
        self.assert_logout_beat(generation, &issued);
    }

    fn advance_consent(&mut self, index: usize, succeed: bool) {
        let (generation, prepared) = self.consents.remove(index);
        if !succeed {
            let actions = self.slot.consent_ended(generation, Err(Error::internal("refused")));
            self.run(actions);
        } else if prepared {
            let issued = self.issue();
            let actions = self.slot.consent_ended(generation, Ok(issued.clone()));
            self.run(actions);
            self.assert_logout_beat(generation, &issued);
        } else {
            self.consents.push((generation, true));
            let consent = Consent {
                id: format!("{generation:?}"),
                label: "crm".parse().unwrap(),
                grant: Grant::Code,
                url: String::new(),
                user_code: None,
                deadline: self.now,
            };
            let actions = self.slot.consent_prepared(generation, consent);
            self.run(actions);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// A caller that gives up is one whose answer nobody reads, so every answer here may be one.
    #[test]
    fn no_history_refreshes_twice_loses_a_rotation_or_wedges_a_consent(steps in prop::collection::vec(step(), 1..120)) {
        let mut world = World {
            slot: Slot::new("crm".parse().unwrap(), false),
            now: Timestamp::from_second(1_800_000_000).unwrap(),
            serial: 0,
            callers: 0,
            waiting: HashSet::new(),
            stored: None,
            spent: HashSet::new(),
            refreshes: vec![],
            consents: vec![],
            open_consents: 0,
            logouts: 0,
            logouts_when_sent: HashMap::new(),
            revoked: HashSet::new(),
        };
        for step in steps {
            world.take(step);
        }
        while !world.refreshes.is_empty() || !world.consents.is_empty() {
            world.take(Step::Provide { pick: 0, outage: false });
            world.take(Step::AdvanceConsent { pick: 0, succeed: true });
        }
        prop_assert!(world.waiting.is_empty(), "a caller was never answered");
        prop_assert_eq!(world.open_consents, 0);

        world.take(Step::StartConsent);
        world.advance_consent(0, true);
        world.advance_consent(0, true);
        prop_assert!(world.stored.is_some_and(|tokens| tokens.is_fresh(world.now)));
    }
}
