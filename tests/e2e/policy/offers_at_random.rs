//! Over generated calls, a taken offer never covers a call with another target.
//!
//! The generator knows which of its arguments say where a call acts. The daemon has only their names
//! and values, as it has for a server whose schema says nothing.

use fastrand::Rng;

use super::offers::agent_in;
use crate::harness::*;

const TOOLS: [&str; 4] = ["run", "send", "update", "delete_item"];
const TARGETS: &str = "account_id amount args argv bucket channel cmd container destination device exclude file filename \
    flags folder id input issue_number key name output path paths port recipient repo resource source table tag target to \
    url value volume widget";
const PROSE: [&str; 3] = ["comment", "message", "reason"];

/// No two of these are in one directory or on one host, so each is a target of its own.
fn target(home: &Home, rng: &mut Rng) -> Value {
    let values = json!([
        2025, 7, "2025", "notes", "my notes", "my notes.txt", "two\nlines", "", "~/.bashrc", "../up", true, null, [], {},
        home.path("project/a"), home.path("elsewhere/a"), home.path(".profile"), home.path("project/.git/hooks/x"),
        "https://a.test/x", "https://b.test/x", "ann@a.test", "eve@b.test",
        ["push", "--force", "--dry-run"], ["--dry-run", "-f"], [1, 2], { "id": 1 }, { "id": 2 },
    ]);
    items(&values)[rng.usize(..items(&values).len())].clone()
}

/// The call with one target changed, left out or added, or with a word less.
fn with_another_target(call: &Value, home: &Home, rng: &mut Rng) -> Option<Value> {
    let mut other = call.clone();
    let members = other.as_object_mut().unwrap();
    let name = rng.choice(Vec::from_iter(
        members.keys().filter(|it| !PROSE.contains(&it.as_str())).cloned(),
    ))?;
    // Fewer parties are reached by less, and fewer words may do more.
    let has_words = ["args", "argv", "cmd", "exclude", "flags"].contains(&&*name);
    match rng.u8(..6) {
        0 => _ = members.entry(name_of_target(rng)).or_insert(target(home, rng)),
        1 => _ = members.remove(&name),
        2 if has_words => _ = members[&name].as_array_mut()?.pop(),
        _ => members[&name] = target(home, rng),
    }
    let (old, new) = (&call[&name], &other[&name]);
    let is_part = !has_words && old.as_array().is_some_and(|all| all.contains(new));
    let is_same_id = *old == 2025 && new == "2025";
    (other != *call && !is_part && !is_same_id).then_some(other)
}

fn name_of_target(rng: &mut Rng) -> &'static str {
    rng.choice(Vec::from_iter(TARGETS.split_whitespace())).unwrap()
}

#[test]
fn a_taken_offer_never_covers_a_call_with_another_target() {
    let (home, mut rng) = (Home::new(), seeded());
    ["project", "elsewhere"].iter().for_each(|it| home.make_directory(it));
    let _shop = SessionServer::added(&home, &TOOLS, &[]);
    let (mut agent, owner) = (agent_in(&home, "project"), home.control_api());
    let runs = |tool: &str, arguments: &Value| {
        let call = json!({ "server": "shop", "tool": tool, "arguments": arguments, "workspace": home.path("project") });
        owner.post("/v1/explanations", call).json()["decision"] == "runs"
    };
    let (mut taken, mut tried) = (0, 0);
    for _ in 0..rounds(250, 10_000) {
        let (tool, prose) = (rng.choice(TOOLS).unwrap(), rng.choice(PROSE).unwrap());
        let mut call = json!({ prose: "Some words." });
        for _ in 0..rng.usize(1..3) {
            call[name_of_target(&mut rng)] = target(&home, &mut rng);
        }
        let sent = agent.begin(tool, call.clone());
        let id = wait_for("the question", || {
            Some(string(&items(&owner.get("/v1/pending").json()["approvals"]).first()?["id"]))
        });
        let is_taken =
            owner.post(&format!("/v1/approvals/{id}/approve"), json!({ "similar": true })).status
                < 300;
        if !is_taken {
            owner.post(&format!("/v1/approvals/{id}/approve"), json!({}));
        }
        agent.response(sent);
        let Some(rule) = items(&owner.get("/v1/rules").json()["rules"]).first().cloned() else {
            continue;
        };
        taken += 1;
        for other in (0..12).filter_map(|_| with_another_target(&call, &home, &mut rng)) {
            tried += 1;
            assert!(
                !runs(tool, &other),
                "{} was made for {call}, and covers {other}",
                rule["pattern"]
            );
        }
        call[prose] = "Other words.".into();
        assert!(runs(tool, &call), "{} does not cover {call}", rule["pattern"]);
        owner.send("DELETE", &format!("/v1/rules/{}", string(&rule["id"])), &[], "");
    }
    println!("offers taken, and calls with another target: {taken}, {tried}");
    assert!(taken > 100 && tried > taken);
}
