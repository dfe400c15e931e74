//! Finding the era of a server that turns the newer handshake away, or is slow to answer it.

use std::fs;

use crate::harness::*;

fn on_discover(mock: &Mock, act: Act) {
    mock.on("/mcp", move |seen| match seen.body.contains("server/discover") {
        true => act.clone(),
        false => Act::Pass,
    });
}

#[test]
fn however_a_server_turns_discover_away_initialize_is_tried() {
    let (mock, home) = Mock::signed_in(Home::new());
    let token = home.ok(&["token", "crm"]);
    let error = |code: i32| json!({ "jsonrpc": "2.0", "id": 0, "error": { "code": code, "message": "No." } });
    let refusals = [
        Act::text(401, ""),
        Act::challenge(401, "Bearer error=\"invalid_token\""),
        Act::challenge(403, "Bearer error=\"insufficient_scope\""),
        Act::text(403, "Forbidden"),
        Act::text(500, ""),
        Act::text(202, ""),
        Act::text(200, "<html>"),
        Act::json(200, json!({ "jsonrpc": "2.0", "id": 0, "result": {} })),
        Act::json(400, error(-32020)),
        Act::redirect(302, "/login"),
        Act::Lose,
        Act::FallSilent,
    ];
    for (at, refusal) in refusals.into_iter().enumerate() {
        on_discover(&mock, refusal);
        let added = home.run(&["add", &format!("old{at}"), &mock.url("/mcp"), "--bearer", &token]);
        assert_eq!(added.ok(), "add_note", "refusal {at}");
    }
    assert_has(home.fails(&["add", "bad", &mock.url("/mcp"), "--bearer", "x"], 1), "credential");
}

#[test]
fn a_401_to_discover_alone_does_not_cost_a_token_that_cannot_be_refreshed() {
    let (mock, home) = (Mock::start(), Home::new());
    mock.always("/token", Act::Patch(json!({ "refresh_token": null })));
    on_discover(&mock, Act::challenge(401, "Bearer error=\"invalid_token\""));
    assert_has(home.run(&["add", "notes", &mock.url("/mcp")]).stderr, "needs you to sign in");
    home.login(&["notes"]);
    assert_has(home.ok(&["tools", "notes"]), "add_note");
    home.ok(&["allow", "notes/*"]);
    assert_has(home.ok(&["call", "notes/add_note", "text=a"]), "Saved");
}

#[test]
fn a_new_server_that_refuses_initialize_unread_still_asks_for_its_sign_in() {
    let (mock, home) = (Mock::start(), Home::new());
    mock.on("/mcp", |seen| match seen.body.contains("\"initialize\"") {
        true => Act::text(400, "Unsupported protocol version"),
        false => Act::Pass,
    });
    assert_has(home.run(&["add", "notes", &mock.url("/mcp")]).stderr, "needs you to sign in");
}

#[test]
fn a_new_server_that_starts_slowly_behind_a_relay_is_greeted_in_the_same_process() {
    let home = Home::new();
    let slow = Fixture::new(&home, "slow", &["--modern", "--wait-for=ready"]);
    // The relay reads the probe at once, as `docker run -i` does.
    let relay = format!("tee input | {}", slow.command.join(" "));
    let adding = home.start(&["add", "slow", "--", "sh", "-c", &relay]);
    wait_until("the older greeting", || {
        fs::read_to_string(home.path("input")).is_ok_and(|it| it.contains("\"initialize\""))
    });
    home.write("ready", "");
    assert_has(adding.finish().ok(), "echo");
    home.ok(&["allow", "slow/*"]);
    assert_eq!(home.ok(&["call", "slow/echo"]), "{}");
    assert_eq!(slow.pids().len(), 1);
}
