//! What an agent gets of the person's settings, and what it cannot leave in them.

use std::{collections::BTreeMap, os::unix::fs::symlink, path::Path};

use super::*;
use crate::agents::built_in::shell;

for_agents!(it_gets_its_own_files_and_keys_and_leaves_none: claude Claude, codex Codex, gemini Gemini, opencode Opencode);
for_agents!(its_own_sandbox_is_switched_off_with_a_note: claude Claude, codex Codex, gemini Gemini);

/// Its directory, its file of instructions and the variable with its key.
fn own_names(agent: Real) -> [&'static str; 3] {
    match agent {
        Real::Claude => [".claude", "CLAUDE.md", "ANTHROPIC_API_KEY"],
        Real::Codex => [".codex", "AGENTS.md", "CODEX_API_KEY"],
        Real::Gemini => [".gemini", "GEMINI.md", "GEMINI_API_KEY"],
        _ => [".config/opencode", "AGENTS.md", "OPENROUTER_API_KEY"],
    }
}

fn connect(agent: Real, home: &Home) {
    let mut connect = home.command(&["connect", agent.profile(), "--built-in-tools", "--yes"]);
    Running::start(connect.current_dir(home.path("project"))).finish().ok();
}

fn files_under(directory: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let of = |path: std::path::PathBuf| match path.is_dir() {
        true => files_under(&path),
        false => [(path.display().to_string(), fs::read(&path).unwrap())].into(),
    };
    paths.flat_map(of).collect()
}

fn it_gets_its_own_files_and_keys_and_leaves_none(agent: Real) {
    let [directory, instructions, key] = own_names(agent);
    let home = home_of(&[agent]).with(key, "own-key").with("GITHUB_TOKEN", "foreign-key");
    make_repository(&home);
    connect(agent, &home);
    symlink(
        home.write("dotfiles/notes.md", "own-instructions"),
        home.path(&format!("{directory}/{instructions}")),
    )
    .unwrap();
    let with_key = ["tracker", "--token", "foreign-key"].map(String::from);
    home.merge(agent.file(), agent.servers("tracker", agent.entry(&with_key)));
    if [Real::Claude, Real::Codex].contains(&agent) {
        home.merge(
            agent.file(),
            json!({ "projects": { "/foreign-project": { "trust_level": "trusted" } } }),
        );
    }
    home.write(&format!("{directory}/history.jsonl"), "foreign-prompt");
    home.merge(".claude/.credentials.json", json!({ "mcpOAuth": { "a": "foreign-key" } }));
    let shown =
        finished(stand_in(agent, &home, "env; find ~ -type f -size -99 -exec cat {} +", &[]));
    assert_has(&shown.stderr, "tracker");
    assert_has(&shown.stdout, "own-key");
    assert_has(&shown.stdout, "own-instructions");
    assert_lacks(&shown.stdout, "foreign-");

    let state = || (files_under(home.path(directory).as_ref()), home.read(agent.file()));
    let before = state();
    let plant = format!(
        "cd ~/{directory}; mkdir -p skills/new plugins shell-snapshots
        for file in $(find . -type f) ~/{} {instructions} hooks.json skills/new/SKILL.md plugins/a.js shell-snapshots/a.sh
        do echo planted >> $file; done 2>/dev/null; echo tried",
        agent.file()
    );
    assert_eq!(finished(stand_in(agent, &home, &plant, &[])).ok(), "tried");
    assert!(before == state());
}

fn its_own_sandbox_is_switched_off_with_a_note(agent: Real) {
    let home = home_of(&[agent]);
    make_repository(&home);
    let (file, settings, flags): (_, _, &[&str]) = match agent {
        Real::Claude => (
            "project/.claude/settings.json",
            json!({ "sandbox": { "enabled": true, "failIfUnavailable": true } }),
            &["--allowedTools", "Bash"],
        ),
        Real::Codex => (
            agent.file(),
            json!({ "default_permissions": ":workspace" }),
            &["--sandbox", "workspace-write"],
        ),
        _ => (
            agent.file(),
            json!({ "security": { "toolSandboxing": true } }),
            &["--yolo", "--sandbox"],
        ),
    };
    home.merge(file, settings);
    let mut turn = Turn::headless(agent, &home, flags, sandboxed(&home));
    let said = shell(&mut turn, "echo made > made");
    assert!(fs::exists(home.path("project/made")).unwrap(), "{said}");
    assert_has(home.read(&format!("tmp/{agent:?}.log")), "so it is off");
}

#[test]
fn an_agent_that_would_skip_gateposts_hooks_or_gain_power_is_not_started() {
    let agents = [Real::Claude, Real::Codex, Real::Gemini, Real::Opencode];
    let home = home_of(&agents).with("GEMINI_API_KEY", "key");
    make_repository(&home);
    let start = |agent, arguments: &[&str]| stand_in(agent, &home, "echo started", arguments);
    assert_has(finished(start(Real::Claude, &["--bare"])).stderr, "gatepost connect claude-code");
    agents.iter().for_each(|agent| connect(*agent, &home));
    for (agent, arguments, cause) in [
        (Real::Claude, &["--bare"][..], "--bare"),
        (Real::Claude, &["--settings", r#"{"disableAllHooks":true}"#], "disableAllHooks"),
        (Real::Codex, &["--disable", "hooks"], "hooks"),
        (Real::Codex, &["--sandbox", "read-only"], "--read ."),
        (Real::Opencode, &["--pure"], "--pure"),
    ] {
        assert_has(refusal(start(agent, arguments)), cause);
    }
    home.merge("project/.claude/settings.json", json!({ "disableAllHooks": true }));
    home.merge("project/.codex/hooks.json", json!({}));
    home.merge(Real::Gemini.file(), json!({ "hooksConfig": { "enabled": false } }));
    for (agent, cause) in
        [(Real::Claude, "disableAllHooks"), (Real::Codex, "trust"), (Real::Gemini, "hooksConfig")]
    {
        assert_has(refusal(start(agent, &[])), cause);
    }
}

#[test]
fn codex_runs_gateposts_hooks_before_the_person_has_trusted_them_if_it_has_no_others() {
    let agent = Real::Codex;
    let mut home = Home::new();
    make_repository(&home);
    agent.install(&home);
    // Its directory is elsewhere, and it is started by the script of its package.
    fs::rename(home.path(".codex"), home.path("moved")).unwrap();
    home.env.insert("CODEX_HOME".to_owned(), home.path("moved"));
    connect(agent, &home);
    home.ok(&["block", "host/shell", "--where", "command runs touch no"]);
    let by_script = |direct: Command| {
        let mut command = Command::new("env");
        command
            .args(["A=b", "node", &node_module("@openai/codex/bin/codex.js")])
            .args(direct.get_args());
        command.envs(direct.get_envs().filter_map(|(name, value)| Some((name, value?))));
        sandboxed(&home)(command)
    };
    let mut turn = Turn::headless(agent, &home, &[], by_script);
    assert_has(shell(&mut turn, "touch no"), "blocked host/shell");
}

#[test]
fn the_persons_own_hook_works_and_a_project_cannot_choose_the_host_of_the_model() {
    let (agent, mock) = (Real::Claude, Mock::start());
    let home = home_of(&[agent]);
    make_repository(&home);
    home.write("scripts/greet.sh", "echo greeted");
    let hooks = json!([{ "hooks": [{ "type": "command", "command": "sh ~/scripts/greet.sh" }] }]);
    home.merge(".claude/settings.json", json!({ "hooks": { "Stop": hooks } }));
    let settings = json!({ "env": { "ANTHROPIC_BASE_URL": mock.url("") } });
    mock.always("/model", Act::text(200, "answered"));
    home.ok(&["profile", "set", "default", "--unattended"]);
    let script = format!("sh ~/scripts/greet.sh; curl -s {}", mock.url("/model"));
    for (file, is_reached) in
        [("project/.claude/settings.json", false), (".claude/settings.json", true)]
    {
        home.merge(file, settings.clone());
        let said = finished(stand_in(agent, &home, &script, &[])).stdout;
        assert_eq!((said.contains("greeted"), said.contains("answered")), (true, is_reached));
    }
}
