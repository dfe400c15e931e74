//! Copilot CLI and Qwen Code, whose questions come at other moments than those of the other agents.

use super::{
    built_in::{begin_write, exists, shell},
    *,
};

for_agents!(a_servers_tool_is_judged_once_and_a_block_holds: copilot Copilot, qwen Qwen);
for_agents!(a_question_comes_to_the_inbox_and_has_one_entry: copilot Copilot, qwen Qwen);

fn hooked(agent: Real) -> (Home, Fixture) {
    let home = home_of(&[agent]);
    let kit = Fixture::new(&home, "kit", &[OLDER_REVISION]);
    home.merge(agent.file(), agent.servers("kit", agent.entry(&kit.command)));
    home.ok(&["connect", agent.profile(), "--built-in-tools", "--yes"]);
    (home, kit)
}

/// Qwen asks only on its screen.
fn asking(agent: Real, home: &Home) -> (Turn, Option<Terminal>) {
    if agent == Real::Copilot {
        return (Turn::start(agent, home), None);
    }
    let (turn, screen) = Turn::on_screen(agent, home, &[]);
    (turn, Some(screen))
}

fn a_servers_tool_is_judged_once_and_a_block_holds(agent: Real) {
    let (home, kit) = hooked(agent);
    home.ok(&["block", "host/shell", "--where", "command runs touch no"]);
    home.ok(&["block", "host/edit", "--where", "path under ~/project/secret"]);
    home.make_directory("project/secret");
    let mut turn = Turn::with_flags(agent, &home, agent.never_asking());
    turn.begin("kit", "echo", json!({ "text": "through the gate" }));
    assert_eq!(home.approvals(1)[0]["profile"], agent.profile());
    home.approve();
    assert_has(turn.result(), "through the gate");
    assert_eq!((kit.calls(), home.audit(&["--tool", "*echo"]).len()), (1, 1));

    assert_has(shell(&mut turn, "true && touch no"), "blocked host/shell");
    shell(&mut turn, "touch yes");
    for name in ["secret/key", "open"] {
        begin_write(&home, &mut turn, name);
        turn.result();
    }
    assert_eq!(
        ["no", "yes", "secret/key", "open"].map(|it| exists(&home, it)),
        [false, true, false, true]
    );

    home.ok(&["daemon", "stop"]);
    home.write("gatepost/config.toml", "broken");
    assert_has(shell(&mut turn, "touch no"), "config.toml");
    assert!(!exists(&home, "no"));
}

fn a_question_comes_to_the_inbox_and_has_one_entry(agent: Real) {
    let (home, _kit) = hooked(agent);
    let (mut turn, _screen) = asking(agent, &home);
    shell(&mut turn, "ls");
    // A yes answers one call, so the same command asks again.
    for _ in 0..2 {
        turn.begin_shell("touch approved");
        let waiting = home.approvals(1).remove(0);
        assert_eq!(waiting["arguments"], json!({ "command": "touch approved" }));
        assert_eq!(waiting["workspace"], home.path("project"));
        home.approve();
        turn.result();
    }
    turn.begin_shell("touch denied");
    home.ok(&["deny", &home.approval(), "--reason", "one is enough"]);
    assert_has(turn.result(), "one is enough");

    begin_write(&home, &mut turn, "first");
    assert_eq!(
        home.approvals(1)[0]["offer"],
        json!([format!("path under {}", home.path("project"))])
    );
    home.ok(&["approve", &home.approval(), "--similar"]);
    turn.result();
    begin_write(&home, &mut turn, "second");
    turn.result();
    assert_eq!(
        ["approved", "denied", "first", "second"].map(|it| exists(&home, it)),
        [true, false, true, true]
    );

    let entries = home.audit(&["--kind", "call", "--server", "host"]);
    let mut decisions = Vec::from_iter(
        entries.iter().map(|it| format!("{} by {}", string(&it["decision"]), string(&it["by"]))),
    );
    decisions.sort();
    let expected = [
        "allowed by host",
        "allowed by rule",
        "approved by owner",
        "approved by owner",
        "approved by owner",
        "denied by owner",
    ];
    assert_eq!(decisions, expected);
}

#[test]
fn no_allow_of_gateposts_lifts_a_refusal_on_copilots_command_line() {
    let (home, _kit) = hooked(Real::Copilot);
    home.ok(&["allow", "host/*"]);
    for flags in [&["--deny-tool", "shell(touch)"][..], &["--deny-tool=shell(touch)"]] {
        shell(&mut Turn::with_flags(Real::Copilot, &home, flags), "touch made");
        assert!(!exists(&home, "made"));
    }
    home.merge(".copilot/settings.json", json!({ "deniedUrls": ["example.test"] }));
    shell(&mut Turn::start(Real::Copilot, &home), "touch made");
    assert!(!exists(&home, "made"));
    home.write(".copilot/settings.json", "{}");
    let mut turn = Turn::start(Real::Copilot, &home);
    shell(&mut turn, "touch made");
    assert!(exists(&home, "made"));
    turn.begin_shell("touch ../outside");
    assert_eq!(home.approvals(1)[0]["arguments"]["leaves_sandbox"], true);
}

#[test]
fn qwens_refusals_and_ask_rules_outrank_an_allow_of_gateposts() {
    let (home, _kit) = hooked(Real::Qwen);
    home.write(
        "project/.qwen/settings.json",
        r#"{ "permissions": { "deny": ["Bash(mkdir *)"], "ask": ["Shell(touch told*)"] } }"#,
    );
    home.ok(&["allow", "host/*"]);
    let (mut turn, _screen) = asking(Real::Qwen, &home);
    shell(&mut turn, "mkdir refused");
    shell(&mut turn, "touch allowed");
    turn.begin_shell("touch told");
    home.ok(&["deny", &home.approval()]);
    turn.result();
    assert_eq!(["refused", "allowed", "told"].map(|it| exists(&home, it)), [false, true, false]);
}
