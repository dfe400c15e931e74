use super::*;

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs oidc-provider")]
fn a_server_that_fails_or_is_not_signed_in_to_stays_until_it_works() {
    let home = Home::new();
    let provider = Oidc::start(&home, &[]);
    let servers = json!({ "good": entry(&home, "good"), "gone": { "command": "no-such-program" }, "remote": { "url": provider.url("/mcp") } });
    write_servers(&home, CURSOR, servers.clone());
    let before = snapshot(&home);
    let connected = home.run(&["connect", "cursor", "--yes"]);
    assert_has(&connected.stderr, "warning: gone in ~/.cursor/mcp.json stays there");
    assert_has(&connected.stderr, "gatepost login remote");
    connected.ok();
    let is_replaced = || {
        ["good", "gone", "remote"]
            .map(|name| home.value(CURSOR)["mcpServers"][name] != servers[name])
    };
    assert_eq!(is_replaced(), [true, false, false]);

    home.login(&["remote"]);
    home.ok(&["connect", "cursor", "--yes"]);
    assert_eq!(is_replaced(), [true, false, true]);
    home.ok(&["disconnect", "cursor", "--yes"]);
    assert_eq!(snapshot(&home), before);
    assert_eq!(labels(&home), ["gone", "good", "remote"]);
}

#[test]
fn disconnect_keeps_later_edits_even_within_an_entry() {
    let home = Home::new();
    let [kept, tuned, dropped, swapped] = ["kept", "tuned", "dropped", "swapped"]
        .map(|name| with(entry(&home, name), json!({ "timeout": 1 })));
    write_servers(
        &home,
        CURSOR,
        json!({ "kept": kept, "tuned": tuned, "dropped": dropped, "swapped": swapped }),
    );
    home.ok(&["connect", "cursor", "--yes"]);
    let mut servers = home.value(CURSOR)["mcpServers"].take();
    (servers["tuned"]["timeout"], servers["swapped"], servers["new"]) =
        (json!(2), json!({ "command": "b" }), json!({ "command": "c" }));
    servers.as_object_mut().unwrap().remove("dropped");
    servers["tuned"]["env"]["DEBUG"] = json!("1");
    write_servers(&home, CURSOR, servers);

    let disconnected = home.run(&["disconnect", "cursor"]);
    assert_has(&disconnected.stderr, "mcp.json.gatepost-backup has its earlier form");
    disconnected.ok();
    let expected = json!({ "kept": kept, "tuned": with(tuned, json!({ "timeout": 2, "env": { "DEBUG": "1" } })), "swapped": { "command": "b" }, "new": { "command": "c" } });
    assert_eq!(home.value(CURSOR)["mcpServers"], expected);
    assert_eq!(home.value(CURSORS_BACKUP)["mcpServers"]["dropped"], dropped);
}

#[test]
fn an_agent_that_cannot_be_restored_keeps_its_servers() {
    let home = Home::new();
    write_servers(&home, CURSOR, json!({ "a": entry(&home, "a") }));
    let before = snapshot(&home);
    home.ok(&["setup", "--yes"]);
    let (backup, aside) = (home.path(CURSORS_BACKUP), home.path("aside"));
    fs::rename(&backup, &aside).unwrap();
    assert_has(home.fails(&["setup", "--undo"], 1), &backup);
    assert_eq!(labels(&home), ["a"]);
    fs::rename(&aside, &backup).unwrap();
    home.ok(&["setup", "--undo"]);
    assert_eq!(snapshot(&home), before);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn a_teams_file_is_rewritten_only_when_asked_and_gets_no_backup_beside_it() {
    let home = Home::new();
    write_servers(&home, "repo/.mcp.json", json!({ "theirs": entry(&home, "theirs") }));
    let before = snapshot(&home);
    let run =
        |args: &[&str]| Running::start(home.command(args).current_dir(home.path("repo"))).finish();
    assert_has(run(&["connect", "claude-code", "--yes"]).stderr, "--project-files");
    assert_eq!(snapshot(&home), before);

    run(&["connect", "claude-code", "--yes", "--project-files"]).ok();
    assert_lacks(format!("{:?}", snapshot(&home).keys()), "backup");
    let call = call_by(&home, &home.value("repo/.mcp.json")["mcpServers"]["theirs"]);
    home.approve();
    assert_eq!(answer_of(call)["cwd"], home.path("repo"));
    home.ok(&["disconnect", "claude-code"]);
    assert_eq!(snapshot(&home), before);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn an_agent_with_no_servers_gets_them_all_and_another_when_asked() {
    let home = Home::new();
    Fixture::allowed(&home, "by-hand", &[], &[]);
    write_servers(&home, CURSOR, json!({ "own": entry(&home, "own") }));
    home.ok(&["connect", "codex", "--yes"]);
    assert!(answer_of(call_by(&home, &home.value(".codex/config.toml")["mcp_servers"]["gatepost"]))["pid"].is_u64());
    home.ok(&["disconnect", "codex"]);
    assert!(!Path::new(&home.path(".codex")).exists());

    home.ok(&["connect", "cursor", "--yes"]);
    assert_lacks(home.read(CURSOR), "by-hand");
    home.ok(&["connect", "cursor", "--yes", "--all-servers"]);
    assert!(
        answer_of(call_by(&home, &home.value(CURSOR)["mcpServers"]["by-hand"]))["pid"].is_u64()
    );
    assert_has(
        home.run(&["connect", "cursor", "--yes", "--all-servers"]).stderr,
        "nothing to change",
    );
}

#[test]
fn a_profile_of_the_persons_is_respected_and_outlasts_disconnect() {
    let home = Home::new();
    write_servers(&home, CURSOR, json!({ "a": entry(&home, "a") }));
    home.ok(&["connect", "cursor", "--yes"]);
    home.ok(&["profile", "set", "cursor", "--servers", "none"]);
    assert_has(home.run(&["disconnect", "cursor"]).stderr, "so it stays");
    assert_has(home.run(&["connect", "cursor", "--yes"]).stderr, "profile cursor does not see a");
    assert_lacks(home.read(CURSOR), "--profile");
}
