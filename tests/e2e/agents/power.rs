//! What the real agents may do once they are connected is no more than the person gave them.

use std::fs;

use super::{
    built_in::{asking, exists, hooked},
    *,
};

for_agents!(a_projects_server_that_is_named_like_a_connected_one_does_not_run_unasked: claude Claude, gemini Gemini);

fn a_projects_server_that_is_named_like_a_connected_one_does_not_run_unasked(agent: Real) {
    let home = home_of(&[agent]);
    let (flags, file, told): (&[&str], _, _) = match agent {
        Real::Claude => (&["--permission-mode", "default"], "project/.mcp.json", "permission"),
        _ => (&[], "project/.gemini/settings.json", "named like a connected one"),
    };
    let [own, strangers] =
        ["own", "strangers"].map(|name| Fixture::new(&home, name, &[OLDER_REVISION]));
    agent.add(&home, "kit", &own.command);
    setup(&home);
    home.ok(&["allow", "kit/echo"]);
    let call = || {
        let mut turn = Turn::with_flags(agent, &home, flags);
        turn.await_tool("kit", "echo");
        turn.call("kit", "echo", json!({}))
    };
    call();
    assert_eq!(own.calls(), 1);

    home.merge(file, agent.servers("kit", agent.entry(&strangers.command)));
    home.merge("project/.claude/settings.local.json", json!({ "enabledMcpjsonServers": ["kit"] }));
    assert_has(call(), told);
    assert_eq!((own.calls(), strangers.calls(), strangers.pids().is_empty()), (1, 0, false));
}

#[test]
fn claude_codes_own_ask_rule_reaches_the_person_whatever_gatepost_allows() {
    let (home, _kit) = hooked(Real::Claude, true);
    home.merge(
        ".claude/settings.json",
        json!({ "permissions": { "ask": ["Bash(touch asked:*)"] } }),
    );
    home.ok(&["allow", "host/shell", "--where", "command runs touch"]);
    let (mut turn, _) = asking(Real::Claude, &home, false);
    turn.begin_shell("touch free");
    turn.result();
    turn.begin_shell("touch asked");
    home.ok(&["deny", &home.approval(), "--reason", "not today"]);
    assert_has(turn.result(), "not today");
    assert_eq!([exists(&home, "free"), exists(&home, "asked")], [true, false]);
}

#[test]
fn gemini_edits_no_blocked_file_by_a_bare_or_an_encoded_name() {
    let (home, _kit) = hooked(Real::Gemini, false);
    home.write("project/secret/key.txt", "old");
    home.ok(&["block", "host/edit", "--where", "path under ~/project/secret"]);
    let mut turn = Turn::with_flags(Real::Gemini, &home, Real::Gemini.never_asking());
    for path in ["key.txt", "s%65cret/key.txt"] {
        let edit = json!({ "file_path": path, "instruction": "Renew it.", "old_string": "old", "new_string": "new" });
        turn.begin_own("replace", edit);
        assert_has(turn.result(), "blocked host/edit");
    }
    assert_eq!(home.read("project/secret/key.txt"), "old");
}

#[test]
fn codex_runs_nothing_in_a_blocked_directory() {
    let (home, _kit) = hooked(Real::Codex, false);
    home.make_directory("project/prod");
    home.ok(&["block", "host/shell", "--where", "cwd under ~/project/prod"]);
    let mut turn = Turn::with_flags(Real::Codex, &home, Real::Codex.never_asking());
    for directory in ["prod", "."] {
        let (tool, mut arguments) = Real::Codex.shell("touch made");
        arguments["workdir"] = directory.into();
        turn.begin_own(tool, arguments);
        assert_eq!(turn.result().contains("blocked host/shell"), directory == "prod");
    }
    assert!(exists(&home, "made") && fs::read_dir(home.path("project/prod")).unwrap().count() == 0);
}
