//! Four agents as 0.1.0 left them after `setup --yes`.

use super::*;

const CODEX: &str = ".codex/config.toml";
const GEMINI: &str = ".gemini/settings.json";
const OPENCODE: &str = ".config/opencode/opencode.json";
const FILES: [&str; 4] = [".claude.json", CODEX, GEMINI, OPENCODE];

/// Also gives each agent's file as it was before that.
fn left_by_the_first_release() -> (Home, [Value; 4]) {
    let home = Home::new();
    let recorded =
        parse(&fs::read_to_string(source_file("tests/releases/agents-of-0.1.0.json")).unwrap());
    for (name, text) in recorded.as_object().unwrap() {
        home.write(name, string(text).replace("{home}/", &home.path("")));
    }
    let files = official_server("server-filesystem");
    for (name, command) in [
        ("kit", format!("'{FIXTURE_SERVER}'")),
        ("server-filesystem", format!(r#"'{}' '{files}' "$@""#, component("bin/node"))),
    ] {
        home.write_program(&format!("bin/{name}"), format!("#!/bin/sh\nexec {command}\n"));
    }
    let originals = FILES.map(|file| {
        let copy = format!("originals/{file}");
        home.write(&copy, home.read(&format!("{file}.gatepost-backup")));
        home.value(&copy)
    });
    (home, originals)
}

fn started_by(home: &Home, entry: &Value) -> Agent {
    let mut command = home.program(&string(&entry["command"]));
    command.args(items(&entry["args"]).iter().map(string)).current_dir(home.path("bin"));
    Agent::start(command, Era::Legacy, json!({}))
}

fn assert_restored(home: &Home, originals: [Value; 4]) {
    assert_eq!(FILES.map(|file| home.value(file)), originals);
    let files = format!("{:?}", snapshot(home).keys());
    ["backup", "gatepost.toml", "gatepost.rules"]
        .iter()
        .for_each(|part| assert_lacks(&files, part));
}

#[test]
fn they_keep_working_and_can_be_disconnected() {
    let (home, originals) = left_by_the_first_release();
    home.ok(&["allow", "kit/whoami"]);
    assert!(started_by(&home, &home.value(GEMINI)["mcpServers"]["kit"]).whoami()["pid"].is_u64());
    for agent in ["claude-code", "codex", "gemini", "opencode"] {
        home.ok(&["disconnect", agent]);
    }
    assert_restored(&home, originals);
}

#[test]
fn doctor_asks_for_an_undo_and_a_new_setup_which_leave_nothing_loosened() {
    let (home, originals) = left_by_the_first_release();
    let found = agent_findings(&home);
    for agent in ["claude-code", "codex", "gemini", "opencode"] {
        assert_has(&found, &format!("problem agent {agent}: it was connected by release 0.1"));
    }
    assert_has(home.run(&["doctor"]).stdout, "gatepost setup --undo, and then gatepost setup");
    assert_has(home.run(&["setup", "--dry-run"]).stderr, "gatepost setup --undo");

    home.ok(&["setup", "--undo"]);
    assert_restored(&home, originals.clone());
    assert_eq!(labels(&home), [""; 0]);
    home.ok(&["setup", "--yes"]);
    assert_eq!(
        agent_findings(&home),
        "warning agent codex: it runs these outside the gate: remote\n"
    );
    assert_eq!(labels(&home), ["files", "kit"]);
    assert_eq!(names(&home, ".claude.json", "mcpServers"), ["files", "kit"]);
    assert_eq!(home.value(CODEX)["mcp_servers"]["remote"], originals[1]["mcp_servers"]["remote"]);
    assert_lacks(home.read(GEMINI), "trust");
    assert_has(home.read(".gemini/policies/zz-gatepost.toml"), "mcpName = \"kit\"");
    assert_lacks(home.read(OPENCODE), "\"permission\"");
    home.ok(&["allow", "files/*"]);
    let mut claude = started_by(&home, &home.value(".claude.json")["mcpServers"]["files"]);
    assert!(
        text_of(&claude.call("list_allowed_directories", json!({}))).ends_with(&home.path("bin"))
    );
    assert_has(home.run(&["setup", "--yes"]).stderr, "nothing to change");

    Fixture::new(&home, "late", &[]).try_add(&home, "late", &[]).ok();
    assert_has(home.read(CODEX), "late");
    home.ok(&["setup", "--undo"]);
    assert_restored(&home, originals);
    assert_eq!(labels(&home), ["late"]);
}

#[test]
fn setup_moves_their_backups_into_the_state_directory_and_they_still_restore() {
    let (home, originals) = left_by_the_first_release();
    let plan = home.ok(&["setup", "--yes"]);
    assert_lacks(format!("{:?}", snapshot(&home).keys()), "backup");
    assert_has(plan, "gatepost-backup");
    home.ok(&["setup", "--undo"]);
    assert_restored(&home, originals);
}
