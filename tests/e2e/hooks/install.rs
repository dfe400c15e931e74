//! Putting the hooks into agents' files, and taking them out.

use std::fs;

use super::*;

const FILES: [&str; 4] = [
    ".claude/settings.json",
    ".codex/hooks.json",
    ".gemini/settings.json",
    ".config/opencode/plugins/gatepost.js",
];
const OWN: &str = "{\n  // Mine.\n  \"hooks\": { \"PreToolUse\": [{ \"hooks\": [{ \"type\": \"command\", \"command\": \"mine\" }] }] }\n}\n";

fn with_agents() -> Home {
    let home = Home::new();
    FILES[..3].iter().for_each(|file| _ = home.write(file, OWN));
    home.make_directory(".config/opencode");
    home
}

fn has_hooks(home: &Home) -> [bool; 4] {
    let has = |at: usize| {
        fs::read_to_string(home.path(FILES[at]))
            .is_ok_and(|it| it.contains(&format!("hook {}", AGENTS[at])))
    };
    [0, 1, 2, 3].map(has)
}

#[test]
fn hooks_need_a_yes_and_come_out_again_with_the_persons_own_left_alone() {
    let home = with_agents();
    assert_has(home.run(&["setup", "--yes"]).stderr, "--built-in-tools");
    assert_has(home.ok(&["setup", "--built-in-tools", "--dry-run"]), "+hooks.BeforeTool[]");
    assert_eq!(has_hooks(&home), [false; 4]);

    assert_has(
        home.run(&["setup", "--built-in-tools", "--yes"]).stderr,
        "start codex, and trust the hooks",
    );
    assert_eq!(has_hooks(&home), [true; 4]);
    let written = FILES.map(|file| home.read(file));
    home.ok(&["setup", "--built-in-tools", "--yes"]);
    assert_eq!(FILES.map(|file| home.read(file)), written);

    home.write(FILES[0], written[0].replace("\"mine\"", "\"edited\""));
    home.ok(&["disconnect", "claude-code"]);
    assert_eq!(has_hooks(&home), [false, true, true, true]);
    assert_has(home.read(FILES[0]), "\"edited\"");
    home.ok(&["setup", "--undo", "--yes"]);
    assert_eq!([home.read(FILES[1]), home.read(FILES[2])], [OWN; 2]);
    assert!(!fs::exists(home.path(".config/opencode/plugins")).unwrap());
}

#[test]
fn at_a_terminal_setup_gives_the_hooks_that_refuse_and_leaves_those_that_answer_to_the_flag() {
    let home = with_agents();
    home.ok(&["setup", "--yes"]);
    home.terminal(&["setup", "--no-careful"]).exits(0);
    assert_eq!(has_hooks(&home), [false; 4]);
    let mut terminal = home.terminal(&["setup"]);
    terminal.answers(&[("Go ahead?", "y")]);
    assert_has(terminal.exits(0), "--built-in-tools");
    assert_eq!(has_hooks(&home), [true; 4]);
    assert_eq!(items(&home.json("rules")["rules"]).len(), 4 * 7);
    home.ok(&["setup", "--yes"]);
    assert_lacks(home.read(FILES[0]), "PermissionRequest");
    assert_lacks(home.read(FILES[3]), "\"answers\":true");
}

#[test]
fn doctor_finds_hooks_that_are_gone_or_switched_off_and_setup_puts_them_back() {
    let home = with_agents();
    assert_has(home.fails(&["connect", "zed", "--built-in-tools", "--yes"], 2), "no hook for zed");
    home.ok(&["setup", "--built-in-tools", "--yes"]);
    home.merge(FILES[0], json!({ "disableAllHooks": true }));
    fs::remove_file(home.path(FILES[3])).unwrap();
    let report = home.run(&["doctor"]).stdout;
    ["hooks for its built-in tools are missing", "disableAllHooks", "until you have trusted it"]
        .iter()
        .for_each(|it| assert_has(&report, it));
    home.ok(&["setup", "--yes"]);
    assert_eq!(has_hooks(&home), [true; 4]);

    home.write(FILES[3], "// Another plugin.");
    assert_has(home.fails(&["setup", "--yes"], 1), "move it away");
    assert_eq!(home.read(FILES[3]), "// Another plugin.");
}

#[test]
fn the_first_block_gives_each_connected_agent_the_hook_that_refuses_and_no_other() {
    let home = with_agents();
    home.make_directory(".config/zed");
    home.ok(&["setup", "--yes"]);
    let told = home.run(&["block", "host/shell", "--where", "command runs git push"]).stderr;
    assert_has(&told, "no block holds for the built-in tools of zed");
    assert_has(&told, "start codex, and trust the hooks");
    assert_eq!(has_hooks(&home), [true; 4]);
    let answers = || {
        [
            home.read(FILES[0]).contains("PermissionRequest"),
            home.read(FILES[3]).contains("\"answers\":true"),
        ]
    };
    assert_eq!(answers(), [false; 2]);
    assert_has(home.run(&["explain", "host/shell", "command=git push"]).stderr, "tools of zed");

    home.ok(&["disconnect", "gemini"]);
    assert_eq!(has_hooks(&home), [true, true, false, true]);
    home.ok(&["setup", "--yes"]);
    assert_eq!((has_hooks(&home), answers()), ([true; 4], [false; 2]));
    home.ok(&["setup", "--yes", "--built-in-tools"]);
    assert_eq!(answers(), [true; 2]);
    home.ok(&["setup", "--undo", "--yes"]);
    assert_eq!(FILES[..3].iter().filter(|file| home.read(file) != OWN).count(), 0);
}

#[test]
fn an_ask_rule_and_a_protection_bring_the_hook_as_a_block_does() {
    for rule in [["ask", "host/fetch"], ["protect", "~/keys"]] {
        let home = with_agents();
        home.make_directory(".config/zed");
        home.ok(&["setup", "--yes"]);
        assert_has(home.run(&rule).stderr, "built-in tools of zed");
        assert_eq!(has_hooks(&home), [true; 4], "{rule:?}");

        let importer = with_agents();
        importer.ok(&["setup", "--yes"]);
        importer.ok(&["import", &importer.write("team.toml", home.ok(&["export"])), "--yes"]);
        assert_eq!(has_hooks(&importer), [true; 4], "{rule:?}");
    }
}

#[test]
fn doctor_names_the_agents_that_lack_the_hook_for_a_block_from_elsewhere() {
    let home = with_agents();
    home.ok(&["setup", "--yes"]);
    let block =
        json!({ "effect": "block", "label": "host", "pattern": "fetch", "profile": "gemini" });
    assert_eq!(home.control_api().post("/v1/rules", block).status, 201);
    assert_has(home.run(&["doctor"]).stdout, "since it has no hook");
    home.ok(&["setup", "--yes"]);
    assert_eq!(has_hooks(&home), [false, false, true, false]);
    home.ok(&["doctor"]);
}

#[test]
fn doctor_says_so_in_a_project_that_switches_the_hooks_off_and_nowhere_else() {
    let switches = [
        ("claude-code", "project/.claude/settings.json", json!({ "disableAllHooks": true })),
        ("claude-code", "project/.claude/settings.local.json", json!({ "disableAllHooks": true })),
        ("gemini", "project/.gemini/settings.json", json!({ "hooksConfig": { "enabled": false } })),
        ("qwen", "project/.qwen/settings.json", json!({ "disableAllHooks": true })),
        ("copilot", "project/.github/copilot/settings.json", json!({ "disableAllHooks": true })),
        ("copilot", "project/.claude/settings.json", json!({ "disableAllHooks": true })),
        ("gemini", ".gemini/trustedFolders.json", Value::Null),
    ];
    for (agent, file, content) in switches {
        let home = Home::new();
        ["project/.git", "project/src", "other"].iter().for_each(|it| home.make_directory(it));
        home.ok(&["connect", agent, "--yes"]);
        home.ok(&["block", "host/shell"]);
        let distrust =
            json!({ home.path(""): "TRUST_FOLDER", home.path("project"): "DO_NOT_TRUST" });
        home.merge(file, if content.is_null() { distrust } else { content });
        let doctor = |place: &str| {
            Running::start(home.command(&["doctor"]).current_dir(home.path(place))).finish()
        };
        doctor("other").ok();
        let there = doctor("project/src");
        assert_has(&there.stdout, "no block holds for its built-in tools");
        assert_has(&there.stdout, file);
        there.fails(1);
    }
}
