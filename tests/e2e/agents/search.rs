//! A model that has only `find_tools` and `use_tool`.

use super::*;

// OpenCode 2 searches for itself, and offers its model neither tool by name.
for_agents!(a_tool_is_found_asked_about_under_its_own_name_and_used: claude Claude, codex Codex, gemini Gemini, opencode Opencode);

fn a_tool_is_found_asked_about_under_its_own_name_and_used(agent: Real) {
    let home = home_of(&[agent]);
    let note = home.write("project/note.txt", "the gate is green");
    let [node, script, directory] = files_server(&home.path("project"));
    home.ok(&["add", "files", "--", &node, &script, &directory]);
    home.ok(&["connect", agent.profile(), "--yes"]);
    home.ok(&["profile", "set", agent.profile(), "--search"]);

    let mut turn = Turn::with_flags(agent, &home, agent.never_asking());
    turn.await_tool("gatepost", "find_tools");
    assert!(!turn.offers("gatepost", "read_text_file"));
    let found =
        turn.call("gatepost", "find_tools", json!({ "query": "read a text file", "limit": 1 }));
    assert_has(&found, "read_text_file");
    assert_has(&found, "inputSchema");

    turn.begin(
        "gatepost",
        "use_tool",
        json!({ "name": "read_text_file", "arguments": { "path": note } }),
    );
    let asked = home.approvals(1).remove(0);
    assert_eq!(
        (&asked["tool"], &asked["arguments"]["path"]),
        (&json!("read_text_file"), &json!(note))
    );
    home.approve();
    assert_has(turn.result(), "the gate is green");
}
