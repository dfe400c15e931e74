//! `gatepost uninstall`, each time in a scratch home.

use std::{fs, os::unix::fs::symlink};

use crate::harness::*;

/// Its `systemctl` only writes down what it was asked.
fn with_manager(home: Home) -> Home {
    for name in ["systemctl", "loginctl"] {
        let script = "#!/bin/sh\necho \"$*\" >> \"$HOME/asked\"\n[ \"$2\" != start ]";
        home.write_program(&format!("manager/{name}"), script);
    }
    let path = format!("{}:{}", home.path("manager"), home.env["PATH"]);
    home.with("PATH", &path)
}

/// Gives all that it said, which must end with the step that is left.
fn uninstall(home: &Home) -> String {
    let finished = home.run(&["uninstall", "--yes"]);
    let notes = finished.stderr.clone();
    let said = finished.ok();
    assert_has(said.lines().last().unwrap(), "To remove the programs themselves");
    notes + &said
}

#[test]
fn after_undo_it_revokes_the_sign_ins_and_leaves_no_process_service_or_file() {
    let home = Home::new().without("GATEPOST_HOME");
    let home = with_manager(home);
    home.write(".cursor/mcp.json", "{}");
    let (mock, home) = Mock::signed_in(home);
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    home.run_with(&["secret", "set", "word"], "sealed").ok();
    home.ok(&["block", "host/shell", "--where", "command runs git push"]);
    home.ok(&["setup", "--yes"]);
    home.ok(&["daemon", "install"]);
    Agent::legacy(&home).tools();
    home.ok(&["ui"]);
    home.ok(&["call", "kit/echo"]);
    assert_has(home.fails(&["uninstall", "--yes"], 1), "gatepost setup --undo");
    home.ok(&["setup", "--undo"]);
    let daemon = home.daemon_pid();

    let said = uninstall(&home);
    ["Signed out of crm.", "secrets word", "~/store.key"]
        .iter()
        .for_each(|it| assert_has(&said, it));
    assert_lacks(&said, "not Gatepost's");
    assert!(!mock.seen("/revoke").is_empty());
    wait_until("the daemon to be gone", || !is_alive(daemon));
    assert_eq!(kit.living(), 0);
    assert_has(home.read("asked"), "disable --now gatepost.service");
    for gone in
        [".config/gatepost", ".local/state/gatepost", ".config/systemd/user/gatepost.service"]
    {
        assert!(!home.has(gone), "{gone} is left after:\n{said}");
    }
    assert!(home.has("store.key"));
    assert_eq!(home.read(".cursor/mcp.json"), "{}");
    assert_has(uninstall(&home), "nothing here to remove");
    assert!(!home.has(".local/state/gatepost"));
}

#[test]
fn nothing_goes_without_the_persons_yes() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["daemon", "stop"]);
    assert_has(home.ok(&["uninstall", "--dry-run"]), "Sign out of crm");
    assert_has(home.fails(&["uninstall"], 2), "--yes");
    for variable in [("GATEPOST_AGENT", "codex"), ("GEMINI_CLI", "1")] {
        let refused = Running::start(home.command(&["uninstall", "--yes"]).envs([variable]));
        assert_has(refused.finish().fails(4), "only the user may do that");
    }
    let answer = |answer: &str| {
        let mut terminal = home.terminal(&["uninstall"]);
        assert_has(terminal.shows("Go ahead?"), "store.db");
        terminal.enter(answer);
        terminal.exits(0)
    };
    assert_has(answer(""), "Nothing was changed");
    assert_has(home.run(&["daemon", "stop"]).stderr, "not running");
    assert!(mock.accepts(&home.ok(&["token", "crm"])));
    answer("y");
    assert!(!home.has("gatepost"));
}

#[test]
fn what_gatepost_did_not_make_stays_and_is_named_and_no_link_is_followed_to_it() {
    let home = Home::new();
    home.make_directory("gatepost");
    home.make_directory("other-disk");
    symlink(home.path("other-disk"), home.path("gatepost/state")).unwrap();
    home.write("dotfiles/config.toml", "");
    symlink(home.path("dotfiles/config.toml"), home.path("gatepost/config.toml")).unwrap();
    home.run_with(&["secret", "set", "word"], "sealed").ok();
    let files = [
        ("notes.txt", "notes.txt"),
        ("bin/gatepost", "bin"),
        ("state/store.db.bak", "state/store.db.bak"),
        ("state/backups/cursor/mcp.json.gatepost-backup", "state/backups"),
        ("state/runs/a1/set-aside/1/pre-commit", "state/runs/a1"),
        ("servers/.kept/kit/a1/memory.json", "servers/.kept"),
        ("servers/kit/home/memory.json", "servers/kit/home"),
        ("servers/game/world/level.dat", "servers/game/world"),
        ("homes/default/draft.md", "homes/default"),
    ];
    files.iter().for_each(|(file, _)| drop(home.write(&format!("gatepost/{file}"), "mine")));
    home.write("precious/agent.sock", "mine");
    let links = ["run/linked", "homes/linked", "servers/linked"];
    for link in links {
        symlink(home.path("precious"), home.path(&format!("gatepost/{link}"))).unwrap();
    }

    let said = uninstall(&home);
    let kept = said.split_once("This was kept").unwrap().1;
    for (file, named) in files {
        assert_eq!(home.read(&format!("gatepost/{file}")), "mine");
        assert_has(kept, &format!("~/gatepost/{named} "));
    }
    for link in links.into_iter().chain(["state", "config.toml"]) {
        assert!(home.has(&format!("gatepost/{link}")), "{link}");
        assert_has(kept, &format!("~/gatepost/{link} "));
    }
    assert_eq!(home.read("precious/agent.sock"), "mine");
    assert!(home.has("dotfiles/config.toml") && !home.has("other-disk/store.db"));
}

#[test]
fn a_directory_that_gatepost_never_used_loses_nothing() {
    let home = Home::new();
    home.write("gatepost/config.toml", "[build]\njobs = 2\n");
    assert_has(uninstall(&home), "nothing here to remove");
    assert_has(home.config(), "jobs = 2");
}

#[test]
fn an_entry_that_the_person_wrote_is_a_reason_to_refuse_unless_it_is_another_homes() {
    let home = Home::new();
    home.ok(&["status"]);
    let write = |env: Value| {
        let entry = json!({ "command": "gatepost", "args": ["mcp"], "env": env });
        home.write(".cursor/mcp.json", json!({ "mcpServers": { "all": entry } }).to_string());
    };
    write(json!({}));
    assert_has(home.fails(&["uninstall", "--yes"], 1), ".cursor/mcp.json");
    write(json!({ "GATEPOST_HOME": home.path("other") }));
    uninstall(&home);
    assert!(!home.has("gatepost"));
}

#[test]
fn an_open_run_is_a_reason_to_refuse() {
    let home = Home::new();
    let lock = fs::File::open(home.write("gatepost/state/runs/a1/lock", "")).unwrap();
    lock.lock().unwrap();
    assert_has(home.fails(&["uninstall", "--yes"], 1), "run is still open");
}

#[test]
fn a_provider_that_is_down_or_a_broken_config_or_store_is_told_and_stops_nothing() {
    type Fault = fn(&mut Mock, &Home);
    let faults: [(Fault, &str); 3] = [
        (|mock, _| mock.stop(), "crm may still be valid: the revocation endpoint"),
        (|_, home| drop(home.write("gatepost/config.toml", "[[")), "crm may still be valid"),
        (|_, home| drop(home.write("gatepost/state/store.db", "damaged")), "cannot read the store"),
    ];
    for (fault, told) in faults {
        let (mut mock, home) = Mock::signed_in(Home::new());
        home.ok(&["daemon", "stop"]);
        fault(&mut mock, &home);
        let said = uninstall(&home);
        assert_has(&said, told);
        assert!(!home.has("gatepost"), "{said}");
    }
}

#[test]
fn a_key_file_that_a_broken_config_names_stays_and_the_keyring_is_not_blamed() {
    let home = Home::new().without("GATEPOST_KEY_FILE");
    home.ok(&["store", "key-file", "keys/mine"]);
    home.ok(&["daemon", "stop"]);
    home.write("gatepost/config.toml", home.config() + "\n[[");
    let said = uninstall(&home);
    assert_has(&said, "~/keys/mine");
    assert_lacks(&said, "keyring");
    assert!(home.has("keys/mine") && !home.has("gatepost"));
}

#[test]
fn the_service_of_another_home_stays() {
    let home = with_manager(Home::new());
    let mut elsewhere = home.command(&["daemon", "install"]);
    Running::start(elsewhere.env("GATEPOST_HOME", home.path("other"))).finish().ok();
    home.ok(&["status"]);
    uninstall(&home);
    assert!(home.has(".config/systemd/user/gatepost.service"));
    assert_lacks(home.read("asked"), "disable");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn the_key_leaves_the_keyring_or_is_named_if_that_is_locked() {
    for is_locked in [false, true] {
        let home = Home::new().without("GATEPOST_KEY_FILE");
        let mut keyring = Keyring::start(&home);
        let (_mock, home) = Mock::signed_in(home);
        home.ok(&["daemon", "stop"]);
        if is_locked {
            keyring.lock(&home);
        }
        let said = uninstall(&home);
        for part in ["crm may still be valid", "delete the item store-key-"] {
            assert_eq!(said.contains(part), is_locked, "{said}");
        }
        keyring.restart(&home);
        assert_eq!(keyring.item_count(&home), usize::from(is_locked));
        assert!(!home.has("gatepost"));
    }
}
