//! What the log says of the calls that real agents made to their own tools.

use std::time::{Duration, Instant};

use super::{
    built_in::{asking, exists, shell, trust_codex_hooks},
    *,
};

for_agents!(its_entries_say_what_ran_and_what_failed: claude Claude, codex Codex, gemini Gemini, opencode Opencode, opencode_2 Opencode2, qwen Qwen, copilot Copilot);

/// It has only the hooks that a block brings.
fn its_entries_say_what_ran_and_what_failed(agent: Real) {
    let home = home_of(&[agent]);
    home.ok(&["connect", agent.profile(), "--yes"]);
    home.ok(&["block", "host/shell", "--where", "command runs touch no"]);
    if agent == Real::Codex {
        trust_codex_hooks(&home);
    }
    let mut turn = Turn::with_flags(agent, &home, agent.never_asking());
    home.write("project/notes", "in-the-output");
    assert_has(shell(&mut turn, "cat notes"), "in-the-output");
    assert_has(shell(&mut turn, "cat notes missing"), "in-the-output");
    shell(&mut turn, "touch no");
    let has_reader = matches!(agent, Real::Opencode | Real::Opencode2);
    if has_reader {
        let name = if agent == Real::Opencode { "filePath" } else { "path" };
        turn.begin_own("read", json!({ name: "missing" }));
        turn.result();
    }
    turn.end();

    let [success, failure] = if agent == Real::Codex { ["ran"; 2] } else { ["ok", "tool_error"] };
    let mut expected =
        vec![json!(["allowed", success]), json!(["allowed", failure]), json!(["blocked", null])];
    expected.extend(has_reader.then(|| json!(["allowed", failure])));
    let entries = home.audit(&["--kind", "call"]);
    let ends = entries.iter().map(|it| json!([it["decision"], it["outcome"]]));
    assert_eq!(Vec::from_iter(ends), expected);
    assert_eq!(entries[0]["duration_ms"].is_u64(), matches!(agent, Real::Claude | Real::Qwen));
    assert_lacks(json!(entries), "in-the-output");
}

#[test]
fn a_night_of_claude_code_is_read_back_in_the_terminal_and_on_the_page() {
    const DIALOG: &str = "1. Yes";
    let home = home_of(&[Real::Claude]);
    home.ok(&["connect", "claude-code", "--built-in-tools", "--yes"]);
    home.ok(&[
        "block",
        "host/shell",
        "--where",
        "command runs git push",
        "--reason",
        "not at night",
    ]);
    home.ok(&["allow", "host/edit", "--where", "path under workspace"]);
    let (mut turn, screen) = asking(Real::Claude, &home, true);
    let mut screen = screen.unwrap();
    let mut answer_in_dialog = |key: &str| {
        home.approval();
        screen.displays(DIALOG);
        // A dialog ignores keys for a moment after it opens.
        wait_until("the dialog to close", || {
            let is_open = screen.emulated().contents().contains(DIALOG);
            if is_open {
                screen.press(key);
            }
            !is_open
        });
        home.approvals(0);
    };

    shell(&mut turn, "ls");
    shell(&mut turn, "ls missing");
    let (tool, arguments) = Real::Claude.write(&home, "notes.md");
    turn.begin_own(tool, arguments);
    turn.result();
    assert_has(shell(&mut turn, "git push origin main"), "not at night");
    turn.begin_shell("touch staging");
    home.ok(&["deny", &home.approval(), "--reason", "one is enough"]);
    turn.result();
    turn.begin_shell("touch yes");
    answer_in_dialog("\r");
    turn.result();
    turn.begin_shell("touch no");
    answer_in_dialog("\u{1b}");
    wait_until("the no", || home.audit(&["--decision", "denied"]).len() == 2);
    assert_eq!(["notes.md", "yes", "no"].map(|it| exists(&home, it)), [true, true, false]);

    let night = [
        ("ls", "Claude Code ran it"),
        ("ls missing", "Claude Code tried it; it failed"),
        ("notes.md", "allowed it; it ran"),
        ("git push origin main", "blocked it: not at night"),
        ("touch staging", "You said no: one is enough"),
        ("touch yes", "It got a yes in Claude Code's own dialog; it ran"),
        ("touch no", "It got a no in Claude Code's own dialog"),
    ];
    let audit = home.ok(&["audit", "--kind", "call"]);
    assert_eq!(home.audit(&["--kind", "call"]).len(), night.len(), "{audit}");
    let lines = Vec::from_iter(audit.lines());
    for ((action, ending), told) in night.iter().zip(lines.chunks(2)) {
        assert_has(told[0], action);
        assert_has(told[1], ending);
    }
    assert_eq!(lines.len(), 2 * night.len(), "{audit}");

    let report = home.ok(&["report"]);
    let (done, refused) = report.split_once("Refused").expect(&report);
    for part in ["claude-code", "notes.md", "failed"] {
        assert_has(done, part);
    }
    assert_lacks(done, "git push");
    for part in ["not at night", "You said no: one is enough", "a no in Claude Code's own dialog"] {
        assert_has(refused, part);
    }

    let mut page = crate::inbox::open(&home);
    page.go_to("Activity");
    page.sees(".chart", "3 ran■ 1 failed■ 3 refused■ 0 unanswered");
    for (action, ending) in night {
        page.sees(".timeline", action);
        page.sees(".timeline", ending);
    }
    page.go_to("Report");
    page.sees("main", "notes.md");
    page.sees("main", "It got a no in Claude Code's own dialog");
}

/// Claude Code then goes on with its turn, and leaves the hook waiting.
#[test]
fn a_no_with_words_in_claude_codes_dialog_ends_the_question_as_a_no() {
    let home = home_of(&[Real::Claude]);
    home.ok(&["connect", "claude-code", "--built-in-tools", "--yes"]);
    let (mut turn, screen) = asking(Real::Claude, &home, true);
    let mut screen = screen.unwrap();
    turn.begin_shell("touch no");
    home.approval();
    screen.displays("1. Yes");
    let mut next_try = Instant::now();
    wait_until("the last choice", || {
        let shown = screen.emulated().contents();
        let is_chosen = shown.lines().any(|line| line.contains('❯') && line.contains(". No"));
        // A dialog ignores keys for a moment after it opens, and a second key would pass the choice.
        if !is_chosen && Instant::now() >= next_try {
            screen.press("\u{1b}[A");
            next_try = Instant::now() + Duration::from_secs(5);
        }
        is_chosen
    });
    screen.press("\t");
    screen.displays("tell Claude");
    screen.press("later");
    screen.displays("later");
    screen.press("\r");
    assert_has(turn.result(), "later");
    home.approvals(0);
    wait_until("the no", || home.audit(&["--decision", "denied"]).len() == 1);
    assert_eq!(home.audit(&["--kind", "call"]).len(), 1);
}
