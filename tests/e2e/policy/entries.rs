//! One call has one entry however often it is sent, and that entry says why the call did not run.

use crate::harness::*;

fn impatient() -> (Home, Fixture, Agent) {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "set", "default", "--approval-wait", "50ms"]);
    let agent = Agent::legacy(&home);
    (home, kit, agent)
}

fn ends(home: &Home) -> Value {
    let told = |it: &Value| json!([it["decision"], it["outcome"]]);
    home.audit(&["--kind", "call"]).iter().map(told).collect()
}

#[test]
fn a_call_that_nobody_answers_is_one_entry_and_one_call() {
    let (home, _kit, mut agent) = impatient();
    for _ in 0..3 {
        agent.call("echo", json!({}));
    }
    assert_eq!(ends(&home), json!([["waiting", null]]));
    drop(agent);
    wait_until("its end", || ends(&home) == json!([["withdrawn", null]]));
    let activity = home.control_api().get("/v1/activity?kind=call").json();
    assert_eq!([&activity["total"], &activity["calls"]["unanswered"]], [1, 1]);
}

#[test]
fn a_repeat_goes_on_in_the_entry_of_its_call_whatever_the_answer_was() {
    let answers: [(&[&str], _, _); 4] = [
        (&["approve"], json!(["approved", "unused"]), json!(["approved", "ok"])),
        (&["approve", "--session"], json!(["approved", "unused"]), json!(["allowed", "ok"])),
        (&["allow"], json!(["allowed", "unused"]), json!(["allowed", "ok"])),
        (&["deny"], json!(["denied", null]), json!(["denied", null])),
    ];
    for (answer, meanwhile, at_last) in answers {
        let (home, _kit, mut agent) = impatient();
        agent.call("echo", json!({}));
        let first = home.audit(&["--kind", "call"]).remove(0);
        let subject = if answer == ["allow"] { "kit/echo".to_owned() } else { home.approval() };
        home.ok(&[&[answer[0], &subject], &answer[1..]].concat());
        assert_eq!(ends(&home), json!([meanwhile]), "{answer:?}");
        agent.call("echo", json!({}));
        assert_eq!(ends(&home), json!([at_last]), "{answer:?}");

        agent.call("echo", json!({}));
        let entries = home.audit(&["--kind", "call"]);
        assert_eq!(entries.len(), 2, "{answer:?}");
        assert_eq!([&entries[0]["id"], &entries[0]["time"]], [&first["id"], &first["time"]]);
    }
}

#[test]
fn two_identical_calls_that_wait_together_stay_two_and_each_gets_its_end() {
    let (home, _kit, mut agent) = impatient();
    home.ok(&["profile", "set", "default", "--approval-wait", "2s"]);
    for call in [agent.begin("echo", json!({})), agent.begin("echo", json!({}))] {
        agent.response(call);
    }
    home.ok(&["block", "kit/echo"]);
    assert_eq!(ends(&home), json!([["blocked", null], ["blocked", null]]));
}

#[test]
fn an_entry_has_the_reason_for_its_no_in_words_and_without_a_secret() {
    const KEY: &str = "a-stored-key-8f3a91c2d7";
    let (home, _kit, mut agent) = impatient();
    home.run_with(&["secret", "set", "deploy"], KEY).ok();
    agent.call("echo", json!({}));
    let reason = format!("use the staging database, not {KEY} {}", "and so on ".repeat(100));
    home.ok(&["deny", &home.approval(), "--reason", &reason]);
    home.ok(&["block", "kit/big", "--reason", "it costs too much"]);
    agent.call("big", json!({}));
    Agent::with_flags(&home, &["--mode", "read-only"]).call("echo", json!({}));
    home.ok(&["profile", "set", "default", "--unattended"]);
    agent.call("whoami", json!({}));

    let shown = home.ok(&["audit", "--kind", "call"]);
    assert_has(&shown, "You said no: use the staging database, not ");
    assert_has(&shown, "blocked it: it costs too much");
    assert_has(&shown, "The mode refused it: kit/echo is not available in mode read-only");
    assert_has(&shown, "Nobody could be asked, since profile default is unattended");
    let entries = home.audit(&["--kind", "call"]);
    assert!(entries.iter().all(|it| (1..=501).contains(&string(&it["reason"]).chars().count())));
    assert_lacks(json!(entries), KEY);
}
