//! Providers and servers that hang, or send a byte now and then for ever.

use crate::harness::*;

#[test]
fn a_provider_that_drips_is_an_outage_for_its_own_label_only() {
    let (mock, home) = Mock::signed_in(Home::new());
    let healthy = Mock::start();
    home.ok(&["add", "wiki", &healthy.url("/api"), "--api"]);
    home.login(&["wiki"]);
    let [old, others] = ["crm", "wiki"].map(|label| home.ok(&["token", label]));

    mock.always("/token", Act::Drip("application/json"));
    let mut stuck = home.start(&["token", "crm", "--rejected", "-"]);
    stuck.feed(&old);
    let stuck = std::thread::spawn(|| stuck.finish());
    wait_until("the refresh", || mock.refreshes() == 1);
    assert!(healthy.accepts(&home.renew("wiki", &others).ok()));
    assert_has(stuck.join().unwrap().fails(5), "no answer in time");

    mock.always("/token", Act::Pass);
    assert!(mock.accepts(&home.renew("crm", &old).ok()));
}

#[test]
fn a_server_that_drips_or_hangs_fails_that_call_and_works_again_afterwards() {
    let (home, mock) = (Home::new(), Mock::start());
    home.ok(&["add", "notes", &mock.url("/mcp")]);
    home.login(&["notes"]);
    home.configure(|config| config + "call_timeout = \"2s\"\n");
    home.ok(&["allow", "notes/*"]);
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    assert_has(text_of(&agent.call("add_note", json!({}))), "Saved");

    for stall in
        [Act::Drip("application/json"), Act::Drip("text/event-stream"), Act::Hold(Gate::default())]
    {
        mock.always("/mcp", stall);
        let stuck = agent.begin("add_note", json!({}));
        assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
        assert_has(text_of(&agent.response(stuck)), "within its call_timeout");
        mock.always("/mcp", Act::Pass);
        assert_has(text_of(&agent.call("add_note", json!({}))), "Saved");
    }
    wait_until("the stalled connections to close", || mock.drips() == 0);
}

#[test]
fn a_program_that_drips_for_ever_is_skipped_and_ended() {
    let home = Home::new();
    let drip = "echo $$ >pid; while printf ' '; do sleep 0.1; done";
    let add = ["add", "drip", "--connect-timeout", "1s", "--", "sh", "-c", drip];
    assert_has(home.fails(&add, 1), "did not answer within 1s");
    Fixture::allowed(&home, "kit", &[], &[]);
    assert_eq!(text_of(&Agent::legacy(&home).call("echo", json!({}))), "{}");
    home.ok(&["remove", "drip"]);
    assert!(!is_alive(std::fs::read_to_string(home.path("pid")).unwrap().trim().parse().unwrap()));
}

#[test]
fn an_api_that_falls_silent_in_the_middle_of_its_answer_is_a_failure() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.configure(|config| config + "call_timeout = \"1s\"\n");
    mock.always("/api", Act::FallSilent);
    assert_has(home.fails(&["fetch", &mock.url("/api")], 1), "broke");
}
