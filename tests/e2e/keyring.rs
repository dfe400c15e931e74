//! The store's key, in the real gnome-keyring and in a file.

use std::fs;

use rustix::process::Signal;

use crate::harness::*;

fn keyring_home() -> Home {
    Home::new().without("GATEPOST_KEY_FILE")
}

fn token_error(home: &Home) -> String {
    home.agent_api().post("/v1/token", json!({ "label": "crm" })).error_code()
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn a_token_too_long_for_any_keyring_is_stored() {
    let (mock, home) = Mock::added(keyring_home(), &[]);
    let _keyring = Keyring::start(&home);
    let long = "t".repeat(6000);
    mock.always("/token", Act::Patch(json!({ "access_token": long })));
    home.login(&["crm"]);
    home.kill_daemon();
    assert_eq!(home.ok(&["token", "crm"]), long);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn a_locked_keyring_is_reported_and_loses_nothing() {
    let home = keyring_home();
    let mut keyring = Keyring::start(&home);
    let (_mock, home) = Mock::signed_in(home);
    let token = home.ok(&["token", "crm"]);
    home.ok(&["daemon", "stop"]);
    keyring.lock(&home);

    assert_eq!(token_error(&home), "store_locked");
    assert_has(home.fails(&["login", "crm"], 5), "unlock your keyring");
    assert_eq!(home.slot("crm")["state"], "signed_in");
    Fixture::allowed(&home, "kit", &[], &[]);
    assert_eq!(home.ok(&["call", "kit/echo"]), "{}");

    let daemon = home.daemon_pid();
    keyring.restart(&home);
    let recovered = wait_for("the token", || {
        Some(home.run(&["token", "crm"])).filter(|run| run.code == Some(0))
    });
    assert_eq!((recovered.ok(), home.daemon_pid(), keyring.item_count(&home)), (token, daemon, 1));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn a_keyring_that_never_answers_holds_up_nothing_else() {
    let home = keyring_home();
    let keyring = Keyring::start(&home);
    let (_mock, home) = Mock::signed_in(home);
    let token = home.ok(&["token", "crm"]);
    home.ok(&["daemon", "stop"]);
    signal(keyring.service.pid(), Signal::STOP);

    let waiting = home.start(&["token", "crm"]);
    Fixture::allowed(&home, "kit", &[], &[]);
    assert_eq!(home.ok(&["call", "kit/echo"]), "{}");
    assert_has(waiting.finish().fails(5), "is locked (no answer");

    signal(keyring.service.pid(), Signal::CONT);
    assert_eq!((home.ok(&["token", "crm"]), keyring.item_count(&home)), (token, 1));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn a_daemon_that_starts_before_the_bus_works_once_it_is_there() {
    let (mock, home) = Mock::added(keyring_home(), &[]);
    let daemon = home.daemon_pid();
    assert_has(home.fails(&["login", "crm"], 5), "GATEPOST_KEY_FILE");
    assert!(mock.all_seen().is_empty(), "nobody is sent anywhere before the store is proved");

    let _keyring = Keyring::start(&home);
    home.login(&["crm"]);
    assert!(mock.accepts(&home.ok(&["token", "crm"])));
    assert_eq!(home.daemon_pid(), daemon);
    assert_lacks(home.config(), "key_file");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn a_key_that_is_gone_from_the_keyring_is_not_replaced_unasked() {
    let home = keyring_home();
    let mut keyring = Keyring::start(&home);
    let (mock, home) = Mock::signed_in(home);
    home.ok(&["daemon", "stop"]);
    fs::remove_dir_all(home.path(".local/share/keyrings")).unwrap();
    keyring.restart(&home);

    assert_eq!(token_error(&home), "store_key_missing");
    assert_has(home.fails(&["login", "crm"], 1), "gatepost store reset");
    assert_eq!(keyring.item_count(&home), 0);

    home.fails(&["store", "reset"], 2);
    home.ok(&["store", "reset", "--yes"]);
    home.login(&["crm"]);
    assert!(mock.accepts(&home.ok(&["token", "crm"])));
}

#[test]
fn a_key_file_that_comes_back_opens_all_that_it_sealed() {
    let (_mock, home) = Mock::signed_in(Home::new());
    let (token, key) = (home.ok(&["token", "crm"]), fs::read(home.path("store.key")).unwrap());
    home.ok(&["daemon", "stop"]);

    fs::remove_file(home.path("store.key")).unwrap();
    assert_eq!(token_error(&home), "store_key_missing");
    home.write("store.key", "another key, of a length that would do");
    assert_has(home.run_with(&["secret", "set", "name"], "value").fails(1), "is not the one");

    home.write("store.key", key);
    assert_eq!(home.ok(&["token", "crm"]), token);
}

#[test]
fn a_key_file_is_offered_at_a_terminal_and_remembered() {
    let (mock, home) = Mock::added(keyring_home(), &[]);
    let mut login = home.terminal(&["login", "crm"]);
    login.shows("Keep the key in a file");
    login.enter("y");
    login.shows("Waiting for you to sign in");
    Browser::default().sign_in(&string(&home.json("pending")["consents"][0]["url"]));
    login.exits(0);

    assert_has(home.config(), "key_file");
    home.kill_daemon();
    assert!(mock.accepts(&home.ok(&["token", "crm"])));
}

#[test]
fn a_key_file_from_the_environment_is_found_by_a_daemon_started_without_it() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["daemon", "stop"]);
    assert!(mock.accepts(&home.without("GATEPOST_KEY_FILE").ok(&["token", "crm"])));
}

#[test]
fn a_sealed_row_does_not_open_under_another_name() {
    let home = Home::new();
    home.run_with(&["secret", "set", "open"], "harmless").ok();
    home.run_with(&["secret", "set", "closed"], "precious").ok();
    home.ok(&[
        "add",
        "crm",
        "http://127.0.0.1:9",
        "--api",
        "--export",
        "--bearer",
        "${secret:open}",
    ]);
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    let swap = "UPDATE sealed SET data = (SELECT data FROM sealed WHERE name = 'closed') WHERE name = 'open'";
    assert_eq!(store.execute(swap, []).unwrap(), 1);
    assert_has(home.fails(&["token", "crm"], 1), "damaged or was tampered with");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn nobody_signs_in_under_a_key_that_is_only_in_memory() {
    let (_mock, home) = Mock::signed_in(Home::new());
    let token = home.ok(&["token", "crm"]);
    home.write("store.key", "another key, of a length that would do");
    assert_has(home.fails(&["login", "crm"], 1), "their key is missing");
    fs::remove_file(home.path("store.key")).unwrap();
    assert_has(home.fails(&["login", "crm"], 1), "their key is missing");
    home.renew("crm", &token).ok();

    let home = keyring_home();
    let mut keyring = Keyring::start(&home);
    let (_mock, home) = Mock::signed_in(home);
    fs::remove_dir_all(home.path(".local/share/keyrings")).unwrap();
    keyring.restart(&home);
    assert_has(home.fails(&["login", "crm"], 1), "their key is missing");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn a_keyring_that_has_gone_away_stops_no_sign_in_while_the_key_is_in_memory() {
    let home = keyring_home();
    let keyring = Keyring::start(&home);
    let (mock, home) = Mock::signed_in(home);
    drop(keyring);
    home.login(&["crm"]);
    assert!(mock.accepts(&home.ok(&["token", "crm"])));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn a_daemon_that_has_used_the_session_bus_comes_to_rest() {
    let home = keyring_home();
    let _keyring = Keyring::start(&home);
    let (_mock, home) = Mock::signed_in(home);
    Fixture::allowed(&home, "kit", &[], &[]);
    let (daemon, mut agent) = (Usage(home.daemon_pid()), Agent::legacy(&home));
    agent.call("echo", json!({}));
    // That nothing happens can only be seen over a stretch of time.
    wait_until("three seconds without a wake-up", || {
        let before = daemon.wake_ups();
        std::thread::sleep(std::time::Duration::from_secs(3));
        daemon.wake_ups() == before
    });
}

#[test]
fn an_open_server_and_a_static_credential_never_touch_the_keyring() {
    let (mock, home) = (Mock::start(), keyring_home().with("API_KEY", "from-env"));
    let bus = std::os::unix::net::UnixListener::bind(home.path("bus")).unwrap();
    bus.set_nonblocking(true).unwrap();
    Fixture::allowed(&home, "kit", &[], &["--listen=http"]);
    assert_eq!(home.ok(&["call", "kit/echo"]), "{}");

    mock.always("/api", Act::text(200, "fine"));
    home.write("key", "from-file");
    for (label, flags) in [("a", ["--bearer", "${env:API_KEY}"]), ("b", ["--bearer-file", "key"])] {
        home.ok(&[&["add", label, &mock.url("/api"), "--api"], &flags[..]].concat());
        assert_eq!(home.ok(&["fetch", &mock.url("/api"), "--label", label]), "fine");
    }
    home.ok(&["status"]);
    home.ok(&["daemon", "stop"]);
    assert!(bus.accept().is_err(), "something dialled the session bus");
}

#[test]
fn a_missing_keyring_has_a_code_of_its_own() {
    let (_mock, home) = Mock::added(keyring_home(), &[]);
    let refusal = home.control_api().post("/v1/consents", json!({ "label": "crm" }));
    assert_eq!(refusal.error_code(), "store_unavailable");
    assert_has(&refusal.json()["error"]["hint"], "gatepost store key-file");
}
