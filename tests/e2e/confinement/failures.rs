//! A sandbox that cannot be made, one that lacks a grant, and an administrator who wants both checks.

use std::fs;

use super::*;

#[test]
fn without_user_namespaces_or_bubblewrap_the_server_is_not_started_and_the_error_says_why() {
    let no_namespaces = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--unshare-user",
        "--disable-userns",
        "--die-with-parent",
    ];
    let no_bubblewrap = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--bind",
        "/dev/null",
        "/usr/bin/bwrap",
        "--die-with-parent",
    ];
    for (wrapper, cause) in
        [(&no_namespaces[..], "namespace"), (&no_bubblewrap, "install the package bubblewrap")]
    {
        let home = Home::new();
        let _daemon = home.daemon_under(wrapper);
        let kit = Fixture::new(&home, "kit", &[]);
        let refusal = kit.try_add(&home, "kit", &["--sandbox", "--write", "."]).fails(1);
        assert_has(&refusal, cause);
        assert_has(&refusal, "gatepost sandbox kit --off");
        assert_has(home.run(&["doctor"]).stdout, "gatepost sandbox kit --off");
        let told = Agent::legacy(&home).call("echo", json!({}));
        assert!(kit.pids().is_empty() && !told.to_string().contains("--off"), "{told}");
        home.ok(&["sandbox", "kit", "--off"]);
        assert_has(home.ok(&["tools"]), "echo");
    }
}

#[test]
fn logs_and_doctor_name_the_grant_that_is_lacking() {
    let home = Home::new();
    let (note, settings) = (home.write("my notes/a", ""), home.write(".config/kit.json", ""));
    let add = [
        "add",
        "files",
        "--sandbox",
        "--",
        "node",
        &official_server("server-filesystem"),
        &home.path("my notes"),
    ];
    let fix = format!("gatepost sandbox files --read '{}'", home.path("my notes"));
    for said in [home.fails(&add, 1), home.ok(&["logs", "files"]), home.run(&["doctor"]).stdout] {
        assert_has(said, &fix);
    }
    home.ok(&["sandbox", "files", "--read", "my notes"]);
    assert_has(home.ok(&["doctor"]), "it can be enforced");

    add_probe(&home, "kit", &["--sandbox", "--read", "my notes"]);
    for path in [&settings, &note, &home.path("gatepost/state/store.db"), &home.path("nothing")] {
        on_path(&home, "kit/complain", path);
    }
    let advice = wait_for("the lines", || {
        Some(home.ok(&["logs", "kit"])).filter(|it| it.contains("nothing"))
    });
    let advice = Vec::from_iter(
        advice.lines().filter_map(|line| Some(line.split_once("gatepost sandbox kit ")?.1)),
    );
    assert_eq!(
        advice,
        [format!("--read {settings}"), format!("--write '{}'", home.path("my notes"))]
    );
}

#[test]
fn a_mistaken_grant_is_refused_and_changes_nothing() {
    let home = Home::new();
    add_probe(&home, "kit", &[]);
    home.ok(&["add", "crm", "http://127.0.0.1:9", "--api"]);
    let before = home.config();
    for (command, cause) in [
        (&["sandbox", "kit", "--read", "nothing"][..], "cannot grant nothing"),
        (&["sandbox", "kit", "--net", "https://a.test/"], "not a host"),
        (&["sandbox", "crm"], "is an API"),
        (&["add", "other", "--net", "a.test", "--", "node"], "add --sandbox"),
        (&["pin", "kit"], "npx or uvx"),
        (&["add", "other", "--pin", "--", "node"], "other was not added"),
    ] {
        assert_has(home.fails(command, 2), cause);
    }
    assert_eq!(home.config().trim(), before.trim());
}

#[test]
fn the_administrator_can_require_pins_and_the_sandbox() {
    let home = Home::new();
    let (_registry, policy) = (
        Registry::start(&home),
        home.write("policy.toml", "require_pins = true\nrequire_sandbox = true"),
    );
    let home = home.with("GATEPOST_POLICY", &policy);
    npm::publish(&home, "1.0.0", json!({}), &["look"]);
    assert_has(
        home.fails(&["add", "kit", "--", "npx", "-y", "kit"], 1),
        "requires that it is pinned",
    );
    assert_has(home.fails(&["pin", "kit"], 4), "requires that it runs in a sandbox");
    assert!(!fs::exists(home.path(".npm")).unwrap());
    home.ok(&["sandbox", "kit"]);
    home.ok(&["pin", "kit"]);
    assert_has(home.ok(&["tools"]), "look");
    for loosening in [&["unpin", "kit"][..], &["sandbox", "kit", "--off"]] {
        assert_has(home.fails(loosening, 4), "administrator's policy");
    }
}
