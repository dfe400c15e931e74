//! What is applied is the plan that was shown.

use super::*;

const SETTINGS: &str = ".claude/settings.json";

fn home_with_claude() -> Home {
    let home = Home::new();
    write_servers(&home, ".claude.json", json!({ "kit": entry(&home, "kit") }));
    home.merge(SETTINGS, json!({ "permissions": { "allow": ["mcp__kit__echo"] } }));
    home
}

fn patterns(home: &Home) -> Vec<String> {
    let rules = home.json("rules")["rules"].take();
    let allows = items(&rules).iter().filter(|rule| rule["effect"] == "allow");
    allows.map(|rule| string(&rule["pattern"])).collect()
}

#[test]
fn the_files_that_a_dry_run_shows_are_those_that_change_and_they_get_its_lines() {
    let home = home_with_claude();
    for directory in
        [".codex", ".gemini", ".cursor", ".qwen", ".copilot", ".config/kilo", ".config/opencode"]
    {
        home.make_directory(directory);
    }
    let before = snapshot(&home);
    let shown = home.ok(&["setup", "--built-in-tools", "--dry-run"]);
    assert_eq!(snapshot(&home), before);
    home.ok(&["setup", "--built-in-tools", "--yes"]);

    let mut files = Vec::from_iter(
        shown.lines().filter_map(|line| Some(home.path(line.strip_prefix("+++ ~/")?))),
    );
    files.sort();
    let mut changed = snapshot(&home);
    changed.retain(|path, now| Path::new(path).is_file() && before.get(path) != Some(now));
    assert_eq!(files, Vec::from_iter(changed.into_keys()));
    let pushed = shown.lines().filter(|line| line.starts_with("+hooks.PreToolUse[]")).count();
    let lists =
        [SETTINGS, ".codex/hooks.json", ".qwen/settings.json", ".copilot/hooks/gatepost.json"];
    let written = lists.map(|file| items(&home.value(file)["hooks"]["PreToolUse"]).len());
    assert_eq!(pushed, written.iter().sum::<usize>());
    assert_has(&shown, "rule: allow kit/echo for profile claude-code");
    assert_eq!(patterns(&home), ["echo"]);
}

#[test]
fn an_allow_or_a_server_that_appears_after_the_plan_was_shown_is_not_taken() {
    let home = home_with_claude();
    home.make_directory(".cursor");
    write_servers(&home, CURSOR, json!({ "other": entry(&home, "other") }));
    let mut terminal = home.terminal(&["setup", "--no-guards"]);
    terminal.shows("Go ahead?");
    home.merge(SETTINGS, json!({ "permissions": { "allow": ["mcp__kit__*"] } }));
    Fixture::new(&home, "late", &[]).try_add(&home, "late", &[]).ok();
    for question in ["Go ahead?", "marked +", "without asking you?"] {
        terminal.shows(question);
        terminal.enter("y");
    }
    terminal.shows("changed meanwhile");
    terminal.shows("Connected");
    assert_eq!(names(&home, CURSOR, "mcpServers"), ["kit", "other"]);
    assert_eq!(home.value(".claude.json")["mcpServers"]["kit"], entry(&home, "kit"));
    assert_eq!(patterns(&home), [""; 0]);
}

#[test]
fn each_no_takes_its_part_out_of_the_plan_and_leaves_the_rest() {
    for (shares, allows) in [("n", "y"), ("y", "n")] {
        let home = home_with_claude();
        write_servers(&home, CURSOR, json!({ "other": entry(&home, "other") }));
        home.make_directory(".kiro");
        let mut setup = home.terminal(&["setup"]);
        setup.answers(&[("Go ahead?", "y"), ("marked +", shares), ("without asking you?", allows)]);
        let shown = setup.exits(0);
        ["other, +kit", "+every server", "claude-code: kit/echo"]
            .iter()
            .for_each(|it| assert_has(&shown, it));
        Fixture::new(&home, "late", &[]).try_add(&home, "late", &[]).ok();

        let is_shared = shares == "y";
        let servers = names(&home, CURSOR, "mcpServers").join(" ");
        assert_eq!(servers, if is_shared { "kit late other" } else { "other" });
        assert_eq!(Path::new(&home.path(".kiro/settings")).exists(), is_shared);
        assert_eq!(patterns(&home).join(" "), if allows == "y" { "echo" } else { "" });
        assert_has(home.read(CURSOR), "--server");
    }
}

#[test]
fn a_flag_that_loosens_is_named_in_the_plan() {
    let home = home_with_claude();
    let mut connect =
        home.terminal(&["connect", "claude-code", "--prompt", "host", "--built-in-tools"]);
    let shown = connect.shows("Go ahead?");
    assert_has(&shown, "so Gatepost allows it today's tools");
    assert_has(&shown, "Let the inbox and your allow rules answer");
    connect.enter("y");
    connect.exits(0);
    assert_eq!(patterns(&home), ["*"]);
}

#[test]
fn an_agent_is_not_told_to_allow_a_name_whose_other_server_then_fails_to_connect() {
    let home = home_with_claude();
    home.make_directory("shop");
    let broken =
        json!({ "mcpServers": { "kit": { "command": "/bin/sh", "args": ["-c", "exit 1"] } } });
    home.merge(".claude.json", json!({ "projects": { home.path("shop"): broken } }));
    assert_has(home.run(&["setup", "--yes"]).stderr, "goes on asking about kit");
    assert_has(home.value(".claude.json")["mcpServers"]["kit"].to_string(), "--server");
    assert_lacks(home.read(SETTINGS), "--connected-servers");
}

#[test]
fn own_servers_gives_nothing_to_an_agent_that_had_none() {
    let home = home_with_claude();
    home.make_directory(".kiro");
    home.ok(&["setup", "--own-servers", "--yes"]);
    assert_has(home.read(".claude.json"), "--server");
    assert!(!Path::new(&home.path(".kiro/settings")).exists());
}
