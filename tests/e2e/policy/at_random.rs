//! The gate under random sequences of calls, answers, rule changes, forgotten sessions and cancellations.
//!
//! After each step the daemon is left to settle, so that every run belongs to one state of the rules.
//! While the server holds back a greeting nothing can run, and steps then pile up unsettled.

use std::collections::{HashMap, HashSet};

use crate::harness::*;

const TOOLS: [&str; 3] = ["a", "b", "c"];

struct World {
    owner: Web,
    shop: SessionServer,
    agent: Agent,
    /// The request ids of the calls that have not ended, by tag.
    open: HashMap<u64, u64>,
    approved: HashSet<u64>,
    denied: HashSet<u64>,
    ran: HashSet<u64>,
    /// The id of each rule, by its effect and tool.
    rules: HashMap<(&'static str, &'static str), String>,
    greeting: Option<Gate>,
}

#[test]
fn no_call_runs_more_often_than_it_was_allowed_or_against_the_rules_of_its_moment() {
    let (home, mut rng) = (Home::new(), seeded());
    let (shop, agent) = (SessionServer::added(&home, &TOOLS, &[]), Agent::legacy(&home));
    let (open, approved, denied, ran, rules, greeting) = Default::default();
    let mut world = World {
        owner: home.control_api(),
        shop,
        agent,
        open,
        approved,
        denied,
        ran,
        rules,
        greeting,
    };
    for tag in 0..rounds(500, 20_000) as u64 {
        let tool = TOOLS[rng.usize(..TOOLS.len())];
        match rng.u8(..20) {
            0..7 => world.call(tool, tag),
            7..10 => world.answer(rng.usize(..), "approve"),
            10 => world.answer(rng.usize(..), "deny"),
            11 => world.cancel(rng.usize(..)),
            12..15 => world.toggle("allow", tool),
            15 | 16 => world.toggle("block", if rng.bool() { tool } else { TOOLS[0] }),
            17 => {
                world.forget(rng.choice([Forgotten::NotFound, Forgotten::BadRequest]).unwrap(), tag)
            }
            _ => world.release(),
        }
        world.settle();
    }
    let counts = [
        world.ran.len(),
        world.ran.intersection(&world.approved).count(),
        world.denied.len(),
        world.shop.state().sessions - 1,
    ];
    println!("runs, approved runs, denials and renewed sessions: {counts:?}");
    assert!(counts.iter().all(|&count| count > 0));
}

impl World {
    fn call(&mut self, tool: &str, tag: u64) {
        self.open.insert(tag, self.agent.begin(tool, json!({ "tag": tag })));
    }

    /// Each waiting call's tag and approval.
    fn waiting(&self) -> Vec<(u64, String)> {
        let pending = self.owner.get("/v1/pending").json();
        let pair = |it: &Value| (it["arguments"]["tag"].as_u64().unwrap(), string(&it["id"]));
        items(&pending["approvals"]).iter().map(pair).collect()
    }

    fn answer(&mut self, choice: usize, verb: &str) {
        let waiting = self.waiting();
        let Some((tag, id)) = waiting.get(choice % waiting.len().max(1)) else { return };
        if self.owner.send("POST", &format!("/v1/approvals/{id}/{verb}"), &[], "").status < 300 {
            let answers = if verb == "approve" { &mut self.approved } else { &mut self.denied };
            assert!(answers.insert(*tag), "call {tag} was asked about twice");
        }
    }

    fn cancel(&mut self, choice: usize) {
        let mut tags = Vec::from_iter(self.open.keys().copied());
        tags.sort_unstable();
        let Some(tag) = tags.get(choice % tags.len().max(1)) else { return };
        self.agent.cancel(self.open.remove(tag).unwrap());
        self.agent.request("ping", json!({}));
    }

    fn toggle(&mut self, effect: &'static str, tool: &'static str) {
        match self.rules.remove(&(effect, tool)) {
            Some(id) => {
                assert!(self.owner.send("DELETE", &format!("/v1/rules/{id}"), &[], "").status < 300)
            }
            None => {
                let rule = self.owner.post(
                    "/v1/rules",
                    json!({ "effect": effect, "label": "shop", "pattern": tool }),
                );
                self.rules.insert((effect, tool), string(&rule.json()["id"]));
            }
        }
    }

    /// A call follows at once, so that it is often turned away and has to wait for the greeting.
    fn forget(&mut self, how: Forgotten, tag: u64) {
        if self.greeting.is_none() {
            self.greeting = Some(self.shop.hold_greeting());
            self.shop.forget(how);
            self.call(TOOLS[tag as usize % TOOLS.len()], tag);
        }
    }

    fn release(&mut self) {
        self.greeting.take().inspect(|greeting| greeting.open());
    }

    fn settle(&mut self) {
        if self.greeting.is_none() {
            wait_until("each call to end or to ask", || {
                let agent = &mut self.agent;
                self.open.retain(|_, id| agent.response_so_far(*id).is_none());
                let waiting =
                    HashSet::<u64>::from_iter(self.waiting().into_iter().map(|(tag, _)| tag));
                waiting == self.open.keys().copied().collect()
            });
        }
        for run in std::mem::take(&mut self.shop.state().runs) {
            let (tool, tag) = (string(&run["name"]), run["arguments"]["tag"].as_u64().unwrap());
            let has_rule = |effect| self.rules.keys().any(|rule| *rule == (effect, &*tool));
            assert!(self.ran.insert(tag), "call {tag} ran twice");
            assert!(
                !has_rule("block") && !self.denied.contains(&tag),
                "call {tag} ran though it was refused"
            );
            assert!(
                has_rule("allow") || self.approved.contains(&tag),
                "call {tag} ran without leave"
            );
        }
    }
}
