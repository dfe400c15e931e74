//! A full disk, and a store that is read-only, damaged or without its key.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::{PermissionsExt, symlink},
};

use crate::harness::*;

const STORE: &str = "gatepost/state/store.db";

/// Signed in to `crm`, with the allowed server `kit`, and stopped. Also gives the token.
fn stopped() -> (Mock, Home, Fixture, String) {
    let (mock, home) = Mock::signed_in(Home::new());
    let (kit, token) = (Fixture::allowed(&home, "kit", &[], &[]), home.ok(&["token", "crm"]));
    home.ok(&["daemon", "stop"]);
    (mock, home, kit, token)
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs bubblewrap")]
fn on_a_full_disk_tokens_and_calls_go_on_edits_are_refused_and_all_is_stored_later() {
    let (home, mock) = (Home::new(), Mock::start());
    let state = home.path("gatepost/state");
    fs::create_dir_all(&state).unwrap();
    let small_disk = ["bwrap", "--dev-bind", "/", "/", "--size", "4194304", "--tmpfs", &state];
    let _daemon = home.daemon_under(&small_disk);
    let disk = format!("/proc/{}/root{state}", home.daemon_pid());
    fs::write(format!("{disk}/config.toml"), "").unwrap();
    symlink("state/config.toml", home.path("gatepost/config.toml")).unwrap();
    home.ok(&["add", "crm", &mock.url("/api"), "--api"]);
    home.login(&["crm"]);
    let (kit, old) = (Fixture::allowed(&home, "kit", &[], &[]), home.ok(&["token", "crm"]));
    let config = || fs::read_to_string(format!("{disk}/config.toml")).unwrap();
    let (before, _) = (config(), home.audit(&[]));

    let filler = format!("{disk}/filler");
    let full = io::copy(&mut io::repeat(0), &mut File::create(&filler).unwrap()).unwrap_err();
    assert_eq!(full.kind(), io::ErrorKind::StorageFull);
    let new = home.renew("crm", &old).ok();
    assert_has(&home.slot("crm")["warning"], "full");
    home.ok(&["call", "kit/echo"]);
    assert_has(home.fails(&["add", "more", "http://127.0.0.1:9", "--api"], 1), "No space left");
    assert_has(home.fails(&["block", "kit/exit"], 5), "full");
    assert_has(home.run_with(&["secret", "set", "word"], "value").fails(5), "full");
    assert_ne!(home.run(&["remove", "crm"]).code, Some(0));
    assert_eq!((config(), home.ok(&["token", "crm"])), (before, new.clone()));
    assert!(mock.accepts(&new));

    fs::remove_file(filler).unwrap();
    wait_until("the token to be stored", || home.slot("crm")["warning"].is_null());
    assert_eq!(home.audit(&["--kind", "call"]).len(), kit.calls());
    home.ok(&["add", "more", "http://127.0.0.1:9", "--api"]);
    home.ok(&["block", "kit/exit"]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs bubblewrap")]
fn a_daemon_starts_on_a_full_disk_judges_by_its_rules_and_records_what_it_lets_through() {
    let home = Home::new();
    let configs = home.path("");
    let home = home.with("XDG_CONFIG_HOME", &configs);
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["block", "kit/exit"]);
    home.ok(&["daemon", "stop"]);
    fs::rename(home.path("gatepost"), home.path("stopped")).unwrap();
    home.make_directory("gatepost");
    let script = r#"
        cp -a stopped/. gatepost; cat /dev/zero > gatepost/filler
        gatepost call kit/exit; echo "blocked: $?"
        gatepost call kit/echo; echo "allowed: $?"
        gatepost daemon stop; rm gatepost/filler
        gatepost audit --kind call; gatepost daemon stop"#;
    let mut small_disk = home.program("bwrap");
    small_disk.args([
        "--dev-bind",
        "/",
        "/",
        "--size",
        "4194304",
        "--tmpfs",
        &home.path("gatepost"),
    ]);
    let done = Running::start(small_disk.args(["sh", "-c", script])).finish();
    let said = done.stdout + &done.stderr;
    for part in ["No space left", "blocked: 4", "allowed: 0", "kit/exit", "kit/echo"] {
        assert_has(&said, part);
    }
    assert_eq!(kit.calls(), 1);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs bubblewrap")]
fn a_read_only_store_is_named_spends_no_refresh_token_and_works_once_it_is_mended() {
    let (mock, home, _kit, token) = stopped();
    let set_mode = |mode| fs::set_permissions(home.path(STORE), Permissions::from_mode(mode));
    set_mode(0o400).unwrap();
    let _daemon = home.daemon_under(&["bwrap", "--dev-bind", "/", "/", "--cap-drop", "ALL"]);
    assert_has(home.renew("crm", &token).fails(5), "store.db: Permission denied");
    assert_has(home.fails(&["call", "kit/echo"], 5), "store.db: Permission denied");
    assert_eq!(mock.refreshes(), 0);

    set_mode(0o600).unwrap();
    assert!(mock.accepts(&home.renew("crm", &token).ok()));
    home.ok(&["call", "kit/echo"]);
}

#[test]
fn a_damaged_store_is_named_left_as_it_is_and_works_once_it_is_restored() {
    let (_mock, home, kit, token) = stopped();
    let good = fs::read(home.path(STORE)).unwrap();
    let overwritten = |from: usize| [&good[..from], &vec![0x5a; good.len() - from]].concat();
    for damaged in [overwritten(0), overwritten(4096), good[..6000].to_vec(), Vec::new()] {
        home.write(STORE, &damaged);
        let (daemon, calls) = (home.daemon_pid(), kit.calls());
        for command in [["token", "crm"], ["call", "kit/echo"], ["login", "crm"]] {
            assert_has(home.fails(&command, 5), &home.path(STORE));
        }
        assert_has(home.run(&["doctor"]).stdout, "store.db");
        assert!(fs::read(home.path(STORE)).unwrap() == damaged, "the store was changed");
        assert_eq!(kit.calls(), calls);

        home.write(STORE, &good);
        home.ok(&["call", "kit/echo"]);
        assert_eq!((&home.ok(&["token", "crm"]), home.daemon_pid()), (&token, daemon));
        home.ok(&["daemon", "stop"]);
    }
}

#[test]
fn a_missing_key_stops_only_what_is_sealed() {
    let (_mock, home, _kit, token) = stopped();
    fs::rename(home.path("store.key"), home.path("elsewhere")).unwrap();
    assert_has(home.fails(&["token", "crm"], 1), "their key is missing");
    home.ok(&["call", "kit/echo"]);
    home.ok(&["add", "fixed", "http://127.0.0.1:9", "--api", "--bearer", "static", "--export"]);
    assert_eq!(home.ok(&["token", "fixed"]), "static");

    fs::rename(home.path("elsewhere"), home.path("store.key")).unwrap();
    assert_eq!(home.ok(&["token", "crm"]), token);
}
