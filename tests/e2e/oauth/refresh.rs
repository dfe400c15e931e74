//! A person who signed in is never signed out by our fault.

use std::collections::HashSet;

use crate::harness::*;

const HOUR: u64 = 3600;

/// Signed in with a token that lasts an hour.
fn signed_in(home: Home) -> (Mock, Home, String) {
    let (mock, home) = Mock::signed_in(home);
    let token = home.ok(&["token", "crm"]);
    (mock, home, token)
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn fifty_callers_at_expiry_cause_one_post() {
    let (mock, home, old) = signed_in(Home::new().with_clock());
    let gate = Gate::default();
    mock.always("/token", Act::Hold(gate.clone()));
    home.set_clock(HOUR);
    let racers: Vec<Running> = (0..50).map(|_| home.start(&["token", "crm"])).collect();
    wait_until("the refresh", || mock.refreshes() > 0);
    home.ok(&["status"]);
    gate.open();

    let tokens: HashSet<String> = racers.into_iter().map(|racer| racer.finish().ok()).collect();
    assert_eq!((tokens.len(), mock.refreshes()), (1, 1));
    assert!(tokens.iter().all(|token| *token != old && mock.accepts(token)));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_token_is_served_until_thirty_seconds_remain_or_half_of_a_short_life() {
    let (mock, home, old) = signed_in(Home::new().with_clock());
    home.set_clock(HOUR - 120);
    assert_eq!(home.ok(&["token", "crm"]), old);

    mock.sample.books().lifetime = Some(40);
    home.set_clock(HOUR - 29);
    let short = home.ok(&["token", "crm"]);
    home.set_clock(HOUR - 29 + 11);
    assert_eq!((home.ok(&["token", "crm"]), mock.refreshes()), (short, 1));
    home.set_clock(HOUR - 29 + 21);
    home.ok(&["token", "crm"]);
    assert_eq!(mock.refreshes(), 2);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_jump_of_the_wall_clock_refreshes_on_the_next_use_and_not_before() {
    let (mock, home, old) = signed_in(Home::new().with_clock());
    let requests = mock.all_seen().len();
    home.set_clock(8 * HOUR);
    assert_eq!(home.slot("crm")["state"], "signed_in");
    assert_eq!(mock.all_seen().len(), requests);
    assert_ne!(home.ok(&["token", "crm"]), old);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_token_without_a_lifetime_is_used_until_it_is_rejected() {
    let (mock, home) = Mock::added(Home::new().with_clock(), &[]);
    mock.sample.books().lifetime = None;
    home.login(&["crm"]);
    let token = home.ok(&["token", "crm"]);
    home.set_clock(1000 * HOUR);
    assert_eq!(home.ok(&["token", "crm"]), token);

    mock.sample.books().access.clear();
    assert_has(home.ok(&["fetch", &mock.url("/api")]), "notes");
    assert_eq!(mock.refreshes(), 1);
}

#[test]
fn a_late_rejection_of_the_old_token_causes_no_second_refresh() {
    let (mock, home, old) = signed_in(Home::new());
    let new = home.renew("crm", &old).ok();
    assert_eq!((home.renew("crm", &format!("{old}\r\n")).ok(), mock.refreshes()), (new, 1));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_rotation_is_stored_though_its_only_caller_has_left() {
    let (mock, home, _) = signed_in(Home::new().with_clock());
    let gate = Gate::default();
    mock.always("/token", Act::Hold(gate.clone()));
    home.set_clock(HOUR);
    let caller = home.start(&["token", "crm"]);
    wait_until("the refresh", || mock.refreshes() == 1);
    drop(caller);
    // An orderly stop waits for it too.
    let stop = home.start(&["daemon", "stop"]);
    wait_until("the daemon to be stopping", || {
        !std::fs::exists(home.path("gatepost/run/control.sock")).unwrap()
    });
    gate.open();
    stop.finish().ok();

    let rotated = home.ok(&["token", "crm"]);
    assert_eq!(mock.refreshes(), 1);
    assert!(mock.accepts(&home.renew("crm", &rotated).ok()));
}

#[test]
fn a_token_that_a_caller_was_given_survives_a_kill() {
    let (mock, home, mut token) = signed_in(Home::new());
    for _ in 0..5 {
        let daemon = home.daemon_pid();
        token = home.renew("crm", &token).ok();
        signal(daemon, rustix::process::Signal::KILL);
        wait_until("the daemon to die", || !is_alive(daemon));
        assert_eq!(home.ok(&["token", "crm"]), token);
    }
    assert!(mock.accepts(&token));
}

#[test]
fn a_rotation_that_cannot_be_stored_is_kept_and_stored_later() {
    let (mock, home, old) = signed_in(Home::new());
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    store.execute_batch("CREATE TRIGGER full BEFORE INSERT ON sealed BEGIN SELECT RAISE(FAIL, 'disk full'); END").unwrap();
    let new = home.renew("crm", &old).ok();
    assert_has(&home.slot("crm")["warning"], "disk full");
    assert_has(home.run(&["status"]).stderr, "not saved");
    assert_eq!(home.ok(&["token", "crm"]), new);

    store.execute_batch("DROP TRIGGER full").unwrap();
    wait_until("the retry", || home.slot("crm")["warning"].is_null());
    home.kill_daemon();
    assert_eq!((home.ok(&["token", "crm"]), mock.refreshes()), (new, 1));
}

#[test]
fn a_reply_without_a_refresh_token_keeps_the_old_one() {
    let (mock, home, old) = signed_in(Home::new());
    let first = mock.sample.books().refresh.keys().next().cloned();
    for (reply, refreshes) in
        [(json!({}), 1), (json!({ "refresh_token": null }), 2), (json!({ "refresh_token": "" }), 3)]
    {
        let mut reply = reply;
        reply["access_token"] = old.as_str().into();
        mock.always("/token", Act::json(200, reply));
        home.renew("crm", &old).ok();
        assert_eq!(mock.refreshes(), refreshes);
    }
    assert!(mock.grants("refresh_token").iter().all(|sent| sent.form("refresh_token") == first));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_definite_refusal_signs_out_and_is_not_asked_again() {
    for refusal in [
        Act::json(400, json!({ "error": "invalid_grant" })),
        Act::json(400, json!({ "error": "invalid_request" })),
        Act::text(400, ""),
        Act::json(200, json!({ "error": "bad_refresh_token" })),
        Act::json(400, json!({ "error": "refresh_token_reused" })),
        Act::json(403, json!({ "error": "Invalid refresh token" })),
    ] {
        let (mock, home, _) = signed_in(Home::new().with_clock());
        mock.always("/token", refusal);
        home.set_clock(HOUR);
        assert_has(home.fails(&["token", "crm"], 3), "gatepost login crm");
        home.kill_daemon();
        home.fails(&["token", "crm"], 3);
        assert_eq!((mock.refreshes(), &home.slot("crm")["state"]), (1, &json!("signed_out")));
    }
}

#[test]
fn a_refusal_that_is_a_gateways_or_about_the_scopes_signs_nobody_out() {
    let (mock, home) = Mock::added(Home::new(), &["--scope", "read"]);
    home.login(&["crm"]);
    let token = home.ok(&["token", "crm"]);
    for (status, body) in [
        (404, json!({ "error": "no route for /oauth/token" })),
        (403, json!({ "error": "invalid_csrf_token" })),
        (400, json!({ "error": "Invalid CSRF token" })),
        (400, json!({ "message": "blocked" })),
    ] {
        mock.always("/token", Act::json(status, body));
        assert_has(home.renew("crm", &token).stderr, "refused");
    }
    mock.on("/token", |sent| {
        let error = if sent.form("scope").is_some() { "invalid_scope" } else { "invalid_request" };
        Act::json(400, json!({ "error": error }))
    });
    assert_has(home.renew("crm", &token).stderr, "invalid_scope");

    mock.always("/token", Act::Pass);
    assert!(mock.accepts(&home.renew("crm", &token).ok()));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn an_outage_leaves_the_slot_alone_and_a_token_that_is_still_valid_is_served() {
    let (mut mock, home, old) = signed_in(Home::new().with_clock());
    let during = |outage: &str| {
        home.set_clock(HOUR - 29);
        assert_eq!(home.ok(&["token", "crm"]), old, "{outage}");
        home.set_clock(2 * HOUR);
        let error =
            home.agent_api().post("/v1/token", json!({ "label": "crm" })).json()["error"].take();
        assert_eq!(
            (&error["code"], &error["retryable"]),
            (&json!("token_endpoint_unreachable"), &json!(true))
        );
    };
    for (status, body) in
        [(429, ""), (502, "<html>Bad Gateway</html>"), (500, r#"{"error":"invalid_grant"}"#)]
    {
        mock.always("/token", Act::text(status, body));
        during(body);
    }
    mock.stop();
    during("connection refused");
    home.fails(&["token", "crm"], 5);

    mock.resume();
    mock.always("/token", Act::Pass);
    assert!(mock.accepts(&home.ok(&["token", "crm"])));
}

#[test]
fn a_token_endpoint_that_never_answers_is_an_outage() {
    let (mock, home, old) = signed_in(Home::new());
    let held = mock.sample.books().refresh.clone();
    mock.always("/token", Act::Hold(Gate::default()));
    let mut rejecting = home.start(&["token", "crm", "--rejected", "-"]);
    rejecting.feed(&old);
    let rejecting = std::thread::spawn(|| rejecting.finish());
    wait_until("the refresh", || mock.refreshes() == 1);
    assert_eq!(home.ok(&["token", "crm"]), old);
    assert_lacks(home.log(), "cannot renew");
    assert_has(rejecting.join().unwrap().fails(5), "no answer in time");

    // As if neither the request nor its repeat had arrived.
    wait_until("the repeat", || mock.refreshes() == 2);
    mock.sample.books().refresh = held;
    mock.always("/token", Act::Pass);
    assert!(mock.accepts(&home.renew("crm", &old).ok()));
}

#[test]
fn the_granted_scopes_are_sent_again_unless_the_provider_refuses_them() {
    let (mock, home) = Mock::added(Home::new(), &["--scope", "read write"]);
    mock.always("/token", Act::Patch(json!({ "scope": "read" })));
    home.login(&["crm"]);
    let refusing = |sends_scope: bool, error: &'static str| {
        mock.on("/token", move |sent| match sent.form("scope").is_some() == sends_scope {
            true => {
                Act::json(400, json!({ "error": error, "error_description": "about the scope" }))
            }
            false => Act::Pass,
        });
    };
    refusing(false, "invalid_request");
    let token = home.renew("crm", &home.ok(&["token", "crm"])).ok();
    assert_eq!(mock.grants("refresh_token")[0].form("scope").unwrap(), "read");

    refusing(true, "invalid_scope");
    let token = home.renew("crm", &token).ok();
    refusing(true, "invalid_request");
    assert!(mock.accepts(&home.renew("crm", &token).ok()));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_logout_beats_a_refresh_that_is_in_flight() {
    let (mock, home, _) = signed_in(Home::new().with_clock());
    let gate = Gate::default();
    mock.always("/token", Act::Hold(gate.clone()));
    mock.always("/revoke", Act::text(200, ""));
    home.set_clock(HOUR);
    let caller = home.start(&["token", "crm"]);
    wait_until("the refresh", || mock.refreshes() == 1);
    let late = mock.sample.books().secrets.last().cloned();
    home.ok(&["logout", "crm"]);
    caller.finish().fails(3);

    gate.open();
    wait_until("the late token's revocation", || {
        mock.seen("/revoke").iter().any(|sent| sent.form("token") == late)
    });
    home.fails(&["token", "crm"], 3);
}

#[test]
fn a_logout_forgets_the_token_even_if_the_provider_is_down() {
    let (mut mock, home, _) = signed_in(Home::new());
    mock.stop();
    let logout = home.run(&["logout", "crm"]);
    assert_has(&logout.stderr, "may still be valid");
    logout.ok();
    home.fails(&["token", "crm"], 3);
}

#[test]
fn a_changed_root_issuer_or_client_voids_the_token() {
    let (mock, home, token) = signed_in(Home::new());
    let original = home.config();
    for edited in [
        original.replace("/api", "/api/v2"),
        format!("{original}oauth.client_id = \"another\"\n"),
        format!("{original}oauth.issuer = \"{}\"\n", mock.url("/other")),
    ] {
        home.configure(|_| edited);
        home.fails(&["token", "crm"], 3);
        home.configure(|_| format!("{original}call_timeout = \"1m\"\n"));
        assert_eq!(home.ok(&["token", "crm"]), token);
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn an_expired_token_with_nothing_to_refresh_it_needs_a_sign_in() {
    let (mock, home) = Mock::added(Home::new().with_clock(), &[]);
    mock.always("/token", Act::Patch(json!({ "refresh_token": null })));
    home.login(&["crm"]);
    home.ok(&["token", "crm"]);
    assert_eq!(home.slot("crm")["token"]["refreshable"], false);

    let requests = mock.all_seen().len();
    home.set_clock(HOUR);
    let refusal = home.agent_api().post("/v1/token", json!({ "label": "crm" }));
    assert_eq!((&*refusal.error_code(), mock.all_seen().len()), ("sign_in_required", requests));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn callers_that_name_a_rejected_token_share_the_others_refresh_and_its_result() {
    let (mock, home, old) = signed_in(Home::new().with_clock());
    let race = |rejected: &str| {
        let (gate, before, api) = (Gate::default(), mock.refreshes(), &home.agent_api());
        mock.always("/token", Act::Hold(gate.clone()));
        let answers = std::thread::scope(|scope| {
            let racers = Vec::from_iter([Some(rejected), None].repeat(10).into_iter().map(|it| {
                scope
                    .spawn(move || api.post("/v1/token", json!({ "label": "crm", "rejected": it })))
            }));
            wait_until("the refresh", || mock.refreshes() > before);
            home.ok(&["status"]);
            gate.open();
            HashSet::<String>::from_iter(racers.into_iter().map(|it| it.join().unwrap().body))
        });
        assert_eq!((answers.len(), mock.refreshes()), (1, before + 1), "{answers:?}");
        parse(answers.iter().next().unwrap())
    };
    home.set_clock(HOUR);
    let new = string(&race(&old)["access_token"]);
    assert!(new != old && mock.accepts(&new));

    mock.sample.books().refresh.clear();
    home.set_clock(3 * HOUR);
    assert_eq!(race(&new)["error"]["code"], "sign_in_required");
}

#[test]
fn an_idle_daemon_lets_a_token_run_out_and_sends_nothing() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    mock.sample.books().lifetime = Some(1);
    home.login(&["crm"]);
    let requests = mock.all_seen().len();

    let clock = Fixture::add(&home, "clock", &["--idle-timeout", "2s"], &[]);
    wait_until("the token's life to have passed", || clock.living() == 0);
    assert_eq!(mock.all_seen().len(), requests);
    home.ok(&["token", "crm"]);
    assert_eq!(mock.refreshes(), 1);
}

#[test]
fn an_unreachable_token_endpoint_says_what_to_check() {
    let (mut mock, home, old) = signed_in(Home::new());
    mock.stop();
    assert_has(home.renew("crm", &old).fails(5), "check the network");
}

#[test]
fn a_logout_after_an_edit_revokes_the_voided_token_or_says_that_it_did_not() {
    let (mock, home, token) = signed_in(Home::new());
    home.configure(|config| config.replace("/api", "/api/v2"));
    let logout = home.run(&["logout", "crm"]);
    assert!(!mock.accepts(&token) || logout.stderr.contains("may still be valid"), "{logout:?}");
    logout.ok();
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_token_without_a_refresh_token_is_refused_while_it_looks_expired_and_kept() {
    let (mock, home) = Mock::added(Home::new().with_clock(), &[]);
    let issued =
        json!({ "access_token": "the-only-one", "token_type": "Bearer", "expires_in": HOUR });
    mock.always("/token", Act::json(200, issued));
    home.login(&["crm"]);
    home.set_clock(9 * HOUR);
    assert_has(home.fails(&["token", "crm"], 3), "gatepost login crm");
    assert_eq!(home.slot("crm")["state"], "signed_out");
    home.kill_daemon();
    home.set_clock(0);
    assert_eq!(home.ok(&["token", "crm"]), "the-only-one");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_token_that_was_got_while_the_clock_was_ahead_is_refreshed_once_it_is_back() {
    let (mock, home, _) = signed_in(Home::new().with_clock());
    home.set_clock(9 * HOUR);
    let ahead = home.ok(&["token", "crm"]);
    home.set_clock(2 * HOUR);
    assert_ne!(home.ok(&["token", "crm"]), ahead);
    assert_eq!(mock.refreshes(), 2);
}
