//! Nothing that was acknowledged is lost: to a lost answer, a deleted file, a second writer or the clock.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    path::Path,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
    time::Duration,
};

use crate::harness::*;

const STORE: &str = "gatepost/state/store.db";

fn with_grace() -> (Mock, Home, String) {
    let (mock, home) = Mock::signed_in(Home::new());
    mock.sample.books().grace = Duration::from_secs(3600);
    let token = home.ok(&["token", "crm"]);
    (mock, home, token)
}

/// Once the grace is over, only the newest refresh token works.
#[track_caller]
fn assert_holds_newest(mock: &Mock, home: &Home, old: &str) {
    let token =
        wait_for("the new token", || Some(home.ok(&["token", "crm"])).filter(|token| token != old));
    mock.sample.books().grace = Duration::ZERO;
    assert!(mock.accepts(&home.renew("crm", &token).ok()));
}

#[test]
fn a_refresh_whose_answer_is_lost_is_repeated_unasked() {
    for losses in [1, 3] {
        let ((mock, home, token), sent) = (with_grace(), AtomicUsize::new(0));
        mock.on(
            "/token",
            move |_| if sent.fetch_add(1, Relaxed) < losses { Act::Lose } else { Act::Pass },
        );
        assert_eq!(home.renew("crm", &token).code, Some(if losses == 1 { 0 } else { 5 }));
        assert_holds_newest(&mock, &home, &token);
    }
}

#[test]
fn a_refresh_that_a_kill_cut_short_is_repeated_at_the_next_start_and_no_other() {
    let (mock, home, token) = with_grace();
    mock.always("/token", Act::Hold(Gate::default()));
    let mut renewing = home.start(&["token", "crm", "--rejected", "-"]);
    renewing.feed(&token);
    thread::scope(|scope| {
        scope.spawn(|| renewing.finish());
        wait_until("the refresh", || mock.refreshes() == 1);
        mock.always("/token", Act::Pass);
        home.kill_daemon();
    });
    home.ok(&["daemon", "start"]);
    wait_until("the repeat", || mock.refreshes() == 2);
    assert_holds_newest(&mock, &home, &token);
    home.ok(&["daemon", "stop"]);
    home.ok(&["token", "crm"]);
    home.ok(&["daemon", "stop"]);
    assert_eq!(mock.refreshes(), 3);
}

#[test]
fn a_refresh_goes_ahead_without_the_store_and_stopping_then_names_the_label() {
    let (mock, home, token) = with_grace();
    let store = rusqlite::Connection::open(home.path(STORE)).unwrap();
    store
        .execute_batch(
            "CREATE TRIGGER full BEFORE INSERT ON sealed BEGIN SELECT raise(FAIL, 'no room'); END",
        )
        .unwrap();
    assert!(mock.accepts(&home.renew("crm", &token).ok()));
    let said = home.run(&["daemon", "stop"]);
    assert_ne!(said.code, Some(0));
    ["token of crm is lost", "no room", "gatepost login crm"]
        .iter()
        .for_each(|part| assert_has(&said.stderr, part));
}

#[test]
fn whatever_is_deleted_under_run_comes_back_and_no_second_daemon_starts() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "work"]);
    let (daemon, mut agent) = (home.daemon_pid(), Agent::legacy(&home));
    let all = ["control.sock", "daemon.lock", "default/agent.sock", "work/agent.sock"];
    for gone in
        all.iter().chain(&["work", ""]).map(|name| home.path(&format!("gatepost/run/{name}")))
    {
        fs::remove_file(&gone).or_else(|_| fs::remove_dir_all(&gone)).unwrap();
        wait_until(&gone, || {
            all.iter().all(|name| Path::new(&home.path(&format!("gatepost/run/{name}"))).exists())
        });
    }
    assert_eq!(home.profile_api("work").get("/v1/hello").status, 200);

    fs::remove_dir_all(home.path("gatepost/run")).unwrap();
    home.ok(&["block", "kit/echo"]);
    assert_has(text_of(&agent.call("echo", json!({}))), "blocked");
    assert_eq!(home.daemon_pid(), daemon);
    fs::remove_dir_all(home.path("gatepost/run")).unwrap();
    home.ok(&["daemon", "stop"]);
    assert!(!is_alive(daemon));
}

#[test]
fn a_store_that_is_deleted_is_written_anew_and_one_that_is_replaced_is_refused() {
    for suffixes in [&[""][..], &["-wal"], &["", "-wal", "-shm"]] {
        let (_mock, home, token) = with_grace();
        // A block that bound the default profile would withhold the token.
        home.ok(&["profile", "add", "other"]);
        home.ok(&["block", "crm/PUT:*", "--profile", "other"]);
        suffixes
            .iter()
            .for_each(|suffix| fs::remove_file(home.path(&format!("{STORE}{suffix}"))).unwrap());
        home.ok(&["block", "crm/DELETE:*", "--profile", "other"]);
        assert_has(home.run(&["doctor"]).stdout, "deleted while the daemon ran");
        home.kill_daemon();
        assert_eq!(
            (items(&home.json("rules")["rules"]).len(), home.ok(&["token", "crm"])),
            (2, token)
        );

        fs::copy(home.path(STORE), home.path("copy")).unwrap();
        fs::rename(home.path("copy"), home.path(STORE)).unwrap();
        assert_has(home.fails(&["block", "crm/POST:*"], 1), "was replaced");
    }
}

#[test]
fn hand_edits_of_the_config_among_commands_are_all_kept() {
    let home = Home::new();
    home.ok(&["add", "first", "http://127.0.0.1:9", "--api"]);
    let (owner, is_over, edits) = (home.control_api(), AtomicBool::new(false), AtomicUsize::new(0));
    thread::scope(|scope| {
        scope.spawn(|| {
            let label = json!({ "label": "extra", "api": true, "settings": { "url": "http://127.0.0.1:9" } });
            while !is_over.load(Relaxed) {
                assert!(owner.post("/v1/labels", label.clone()).status < 300);
                assert!(owner.send("DELETE", "/v1/labels/extra", &[], "").status < 300);
                edits.fetch_add(1, Relaxed);
            }
        });
        let mut rng = seeded();
        for number in 0..50 {
            let earlier = edits.load(Relaxed);
            wait_until("another command", || edits.load(Relaxed) > earlier);
            thread::sleep(Duration::from_micros(rng.u64(..5000)));
            let mut file =
                OpenOptions::new().append(true).open(home.path("gatepost/config.toml")).unwrap();
            file.write_all(format!("[profiles.hand{number}]\n").as_bytes()).unwrap();
        }
        is_over.store(true, Relaxed);
    });
    assert_eq!(home.config().matches("[profiles.hand").count(), 50);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_clock_that_jumps_ahead_and_back_erases_neither_the_log_nor_a_timed_block() {
    let (_mock, home) = Mock::added(Home::new().with_clock(), &[]);
    home.ok(&["block", "crm/DELETE:*", "--for", "1d"]);
    let before = home.audit(&[]);
    home.set_clock(100 * 86_400);
    home.ok(&["block", "crm/PUT:*"]);
    home.ok(&["daemon", "stop"]);
    home.ok(&["block", "crm/PATCH:*"]);
    home.audit(&[]);
    home.set_clock(0);
    assert_eq!(items(&home.json("rules")["rules"]).len(), 3);
    assert_eq!(home.audit(&[])[..before.len()], before);
}
