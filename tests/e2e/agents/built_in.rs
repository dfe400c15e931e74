//! The agents' own tools, through the hooks that `connect` installs.

use std::fs;

use super::*;

for_agents!(a_block_holds_where_the_agent_asks_nothing);
for_agents!(its_questions_come_to_the_inbox: claude Claude, codex Codex, opencode Opencode, opencode_2 Opencode2);
for_agents!(its_own_dialog_ends_the_question: claude Claude, opencode Opencode, opencode_2 Opencode2);

/// The agent itself refuses `mkdir`. Codex has been shown its hooks, and they are trusted.
pub fn hooked(agent: Real, asks: bool) -> (Home, Fixture) {
    let home = home_of(&[agent]);
    let (kit, ask) =
        (Fixture::new(&home, "kit", &[OLDER_REVISION]), if asks { "ask" } else { "allow" });
    home.merge(agent.file(), agent.servers("kit", agent.entry(&kit.command)));
    match agent {
        Real::Claude => home.merge(
            ".claude/settings.json",
            json!({ "permissions": { "deny": ["Bash(mkdir *)"] } }),
        ),
        Real::Codex => {
            _ = home.write(
                ".codex/rules/own.rules",
                r#"prefix_rule(pattern = ["mkdir"], decision = "forbidden")"#,
            )
        }
        Real::Gemini => {
            let rule = "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'mkdir'\ndecision = 'deny'\npriority = 500";
            home.write(".gemini/policies/own.toml", rule);
        }
        _ => home.merge(
            agent.file(),
            json!({ "permission": { "bash": { "*": ask, "mkdir *": "deny" }, "edit": ask } }),
        ),
    }
    let mut connect = home.command(&["connect", agent.profile(), "--built-in-tools", "--yes"]);
    Running::start(connect.current_dir(home.path("project"))).finish().ok();
    if agent == Real::Codex {
        trust_codex_hooks(&home);
    }
    (home, kit)
}

pub fn trust_codex_hooks(home: &Home) {
    assert_has(home.run(&["doctor"]).stdout, "until you have trusted it");
    let (mut turn, mut screen) = Turn::on_screen(Real::Codex, home, &[]);
    screen.displays("Trust all and continue");
    wait_until("the choice to be taken", || {
        screen.press("2");
        screen.press("\r");
        home.read(Real::Codex.file()).contains("pre_tool_use")
    });
    turn.tools();
    assert_lacks(home.run(&["doctor"]).stdout, "until you have trusted it");
}

pub fn exists(home: &Home, name: &str) -> bool {
    fs::exists(home.path(&format!("project/{name}"))).unwrap()
}

pub fn shell(turn: &mut Turn, line: &str) -> String {
    turn.begin_shell(line);
    turn.result()
}

pub fn begin_write(home: &Home, turn: &mut Turn, name: &str) {
    let (tool, arguments) = turn.agent.write(home, name);
    turn.begin_own(tool, arguments);
}

fn a_block_holds_where_the_agent_asks_nothing(agent: Real) {
    let (home, kit) = hooked(agent, false);
    home.ok(&["block", "host/edit", "--where", "path under ~/project/secret"]);
    home.ok(&["allow", "kit/echo"]);
    let yolo: &[&str] = match agent {
        Real::Claude => &["--permission-mode", "bypassPermissions"],
        Real::Codex => &["--dangerously-bypass-approvals-and-sandbox"],
        _ => agent.never_asking(),
    };
    // Claude Code has that mode for root only with this.
    let home = home.with("IS_SANDBOX", "1");
    let mut turn = Turn::with_flags(agent, &home, yolo);
    turn.await_tool("kit", "echo");
    begin_write(&home, &mut turn, "secret/key");
    assert_has(turn.result(), "blocked host/edit");
    begin_write(&home, &mut turn, "open");
    turn.result();

    home.ok(&["block", "host/shell", "--where", "command runs touch no"]);
    assert_has(shell(&mut turn, "true && touch no"), "blocked host/shell");
    shell(&mut turn, "touch yes");
    shell(&mut turn, "mkdir refused");
    turn.begin_shell("$(basename touch) no");
    home.ok(&["deny", &home.approval(), "--reason", "no detours"]);
    assert_has(turn.result(), "no detours");
    assert_eq!(
        ["secret/key", "open", "no", "yes", "refused"].map(|it| exists(&home, it)),
        [false, true, false, true, false]
    );

    home.write("project/.env", "KEY=in-the-env-file");
    home.write("project/site.pem", "in-the-key-file");
    home.ok(&["protect", "*.pem", "--reason", "use the sample"]);
    assert_has(shell(&mut turn, "cd . && head -1 s*.pem 2>&1"), "use the sample");
    turn.begin_shell("cat .env | wc -c");
    assert_has(&home.approvals(1)[0]["why"], "careful/secrets");
    home.approve();
    assert_has(turn.result(), "19");

    let entries = home.audit(&["--kind", "call", "--server", "host", "--tool", "{shell,edit}"]);
    assert!(
        entries.len() >= 5
            && entries.iter().all(
                |it| it["session"] == entries[0]["session"] && it["profile"] == agent.profile()
            )
    );
    turn.call("kit", "echo", json!({}));
    assert_eq!((kit.calls(), home.audit(&["--tool", "*echo"]).len()), (1, 1));

    home.ok(&["daemon", "stop"]);
    home.write("gatepost/config.toml", "broken");
    assert_has(shell(&mut turn, "touch no"), "config.toml");
    assert!(!exists(&home, "no"));
}

/// Claude Code asks its hook without a screen too. The others do so only on theirs.
pub fn asking(agent: Real, home: &Home, needs_screen: bool) -> (Turn, Option<Terminal>) {
    let flags: &[&str] = match agent {
        Real::Claude => &["--permission-mode", "default"],
        Real::Codex => &["--ask-for-approval", "on-request", "--sandbox", "read-only"],
        _ => &[],
    };
    if agent == Real::Claude && !needs_screen {
        return (Turn::with_flags(agent, home, flags), None);
    }
    let (turn, screen) = Turn::on_screen(agent, home, flags);
    (turn, Some(screen))
}

/// A command that the agent asks about.
fn begin_question(turn: &mut Turn, line: &str) {
    let (tool, mut arguments) = turn.agent.shell(line);
    if turn.agent == Real::Codex {
        (arguments["sandbox_permissions"], arguments["justification"]) =
            (json!("require_escalated"), json!("It writes."));
    }
    turn.begin_own(tool, arguments);
}

fn its_questions_come_to_the_inbox(agent: Real) {
    let (home, _kit) = hooked(agent, true);
    let (mut turn, _screen) = asking(agent, &home, false);
    turn.await_tool("kit", "echo");
    begin_question(&mut turn, "touch approved");
    let waiting = home.approvals(1).remove(0);
    let mut arguments = json!({ "command": "touch approved" });
    if agent == Real::Codex {
        arguments["leaves_sandbox"] = true.into();
    }
    assert_eq!((&waiting["tool"], &waiting["arguments"]), (&json!("shell"), &arguments));
    assert_has(
        &waiting[if agent == Real::Codex { "description" } else { "workspace" }],
        &home.path("project"),
    );
    home.approve();
    turn.result();

    begin_question(&mut turn, "touch denied");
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

    home.ok(&["allow", "host/shell"]);
    if agent == Real::Codex {
        begin_question(&mut turn, "touch outside");
        home.ok(&["approve", &home.approval(), "--similar"]);
        turn.result();
    }
    for line in ["touch allowed", "mkdir refused"] {
        begin_question(&mut turn, line);
        turn.result();
    }
    let made =
        ["approved", "denied", "first", "second", "allowed", "refused"].map(|it| exists(&home, it));
    assert_eq!(made, [true, false, true, true, true, false]);
}

fn its_own_dialog_ends_the_question(agent: Real) {
    let (home, _kit) = hooked(agent, true);
    let (mut turn, screen) = asking(agent, &home, true);
    let (mut screen, dialog) =
        (screen.unwrap(), if agent == Real::Claude { "1. Yes" } else { "Allow once" });
    turn.await_tool("kit", "echo");
    for (name, key) in [("yes", "\r"), ("no", "\u{1b}")] {
        begin_question(&mut turn, &format!("touch {name}"));
        home.approval();
        screen.displays(dialog);
        // A dialog ignores keys for a moment after it opens.
        wait_until("the question to end", || {
            screen.press(key);
            items(&home.json("pending")["approvals"]).is_empty()
        });
        wait_until("the dialog to close", || !screen.emulated().contents().contains(dialog));
    }
    assert_eq!([exists(&home, "yes"), exists(&home, "no")], [true, false]);
    let expected = json!([["approved", "host", "ok"], ["denied", "host", null]]);
    wait_until("both answers to be on record", || {
        let told = |it: &Value| json!([it["decision"], it["by"], it["outcome"]]);
        home.audit(&["--tool", "shell"]).iter().map(told).collect::<Value>() == expected
    });
}

#[test]
fn gemini_keeps_its_own_prompt_whatever_gatepost_allows() {
    let (home, _kit) = hooked(Real::Gemini, true);
    home.ok(&["allow", "host/*"]);
    let (mut turn, mut screen) = Turn::on_screen(Real::Gemini, &home, &[]);
    turn.begin_shell("touch asked");
    screen.displays("Allow once");
    assert!(!exists(&home, "asked") && home.audit(&["--tool", "shell"]).len() == 1);
    screen.press("\r");
    turn.result();
    assert!(exists(&home, "asked"));
}

#[test]
fn codex_shows_its_own_prompt_when_the_daemon_dies_over_a_question() {
    let (home, _kit) = hooked(Real::Codex, true);
    let (mut turn, screen) = asking(Real::Codex, &home, true);
    begin_question(&mut turn, "touch asked");
    assert_has(&home.approvals(1)[0]["description"], "It writes.");
    let screen = screen.unwrap();
    screen.displays("Waiting for your answer in gatepost watch");
    home.kill_daemon();
    screen.displays("Yes, proceed");
    assert!(!exists(&home, "asked"));
}
