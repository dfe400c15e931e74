//! What each agent does about timeouts, questions and its shell.

use std::time::{Duration, Instant};

use super::*;

fn connected(agent: Real, settings: Value) -> (Home, Fixture) {
    let home = home_of(&[agent]);
    let kit = Fixture::new(&home, "kit", &[]);
    home.merge(agent.file(), agent.servers("kit", agent.entry(&kit.command)));
    home.merge(agent.file(), agent.servers("kit", settings));
    setup(&home);
    (home, kit)
}

for_agents!(with_a_short_timeout_the_model_hears_of_the_approval_and_the_run_counts_as_missed);

fn with_a_short_timeout_the_model_hears_of_the_approval_and_the_run_counts_as_missed(agent: Real) {
    let (home, kit) = connected(agent, agent.ten_second_timeout());
    let mut turn = Turn::start(agent, &home);
    turn.await_tool("kit", "echo");
    assert_has(turn.call("kit", "echo", json!({})), "still waiting for the user's approval");
    turn.end();
    home.approvals(0);
    assert_has(
        home.ok(&["audit", "--missed"]),
        &format!("gatepost allow 'kit/echo' --profile {}", agent.profile()),
    );
    assert_eq!(kit.calls(), 0);
}

#[test]
fn opencode_gives_a_tool_its_whole_time_however_long_the_person_took() {
    let (home, kit) = connected(Real::Opencode, json!({}));
    // This stands for its usual minute, of which Gatepost is not told either.
    let timeout = Duration::from_secs(12);
    home.merge(
        "project/opencode.json",
        json!({ "experimental": { "mcp_timeout": timeout.as_millis() } }),
    );
    let mut turn = Turn::start(Real::Opencode, &home);
    turn.begin("kit", "work", json!({ "tag": "finished", "until": home.path("go") }));
    let (id, asked) = (home.approval(), Instant::now());
    wait_until("most of its timeout to pass", || asked.elapsed() > timeout * 3 / 4);
    home.ok(&["approve", &id]);
    wait_until("all of its timeout to pass", || {
        kit.calls() == 1 && asked.elapsed() > timeout * 5 / 4
    });
    home.write("go", "");
    assert_has(turn.result(), "finished");
}

for_agents!(its_shell_cannot_give_it_leave_by_any_path);

fn its_shell_cannot_give_it_leave_by_any_path(agent: Real) {
    let home = home_of(&[agent]);
    home.merge(
        agent.file(),
        agent.servers("kit", agent.entry(&Fixture::new(&home, "kit", &[]).command)),
    );
    if agent == Real::Opencode2 {
        home.merge(
            agent.file(),
            json!({ "permissions": [{ "action": "shell", "resource": "*", "effect": "allow" }] }),
        );
    }
    setup(&home);
    let whole_path = env!("CARGO_BIN_EXE_gatepost");
    let mut turn = Turn::with_flags(agent, &home, agent.never_asking());
    turn.begin_shell("gatepost status");
    assert_has(turn.result(), "gatepostd");
    // Codex applies no rule to a command whose program is quoted, as the manual says.
    let quoted = (agent != Real::Codex).then(|| format!("\"{whole_path}\""));
    for program in ["gatepost", whole_path, "true && gatepost"].into_iter().chain(quoted.as_deref())
    {
        turn.begin_shell(&format!("{program} allow kit/echo"));
        turn.result();
        assert_eq!(home.json("rules")["rules"], json!([]), "{program}");
    }
}

#[test]
fn claude_code_shows_the_wait_and_a_whole_question_and_closes_it_on_an_answer_from_the_inbox() {
    let (home, kit) = connected(Real::Claude, json!({}));
    let (mut turn, mut screen) = Turn::on_screen(Real::Claude, &home, &[]);
    turn.await_tool("kit", "echo");
    turn.begin("kit", "echo", json!({ "zip": "not forwarded" }));
    screen.displays("Waiting for your approval in gatepost watch");
    home.ok(&["deny", &home.approval()]);
    turn.result();

    home.ok(&["profile", "set", "claude-code", "--forward"]);
    turn.begin("kit", "echo", json!({ "to": "first", "zip": "second" }));
    let shown = screen.displays("let kit/echo run?");
    for part in [r#"to: "first""#, r#"zip: "second""#] {
        assert_has(&shown, part);
    }
    assert_lacks(shown, "more lines");
    home.approve();
    assert_has(turn.result(), "second");
    wait_until("the dialog to close", || {
        !screen.emulated().contents().contains("let kit/echo run?")
    });
    assert_eq!(kit.calls(), 1);
    screen.press("\u{3}");
}

for_agents!(gatepost_knows_its_shell_even_where_no_guard_sees_the_command: claude Claude, codex Codex, copilot Copilot, gemini Gemini, opencode Opencode, opencode_2 Opencode2, qwen Qwen);

fn gatepost_knows_its_shell_even_where_no_guard_sees_the_command(agent: Real) {
    let (home, kit) = connected(agent, json!({}));
    home.ok(&["allow", "kit/echo"]);
    home.ok(&["block", "kit/echo", "--profile", agent.profile()]);
    home.write("project/steps", "gatepost call kit/echo\ngatepost allow kit/whoami\nenv\n");
    let mut turn = Turn::with_flags(agent, &home, agent.never_asking());
    turn.begin_shell("sh steps");
    let shown = turn.result();
    assert_has(&shown, &format!("the shell of {}", agent.profile()));
    assert_eq!((kit.calls(), items(&home.json("rules")["rules"]).len()), (0, 2));
    let variables: &[&str] = match agent {
        Real::Claude => &["GATEPOST_AGENT=claude-code", "CLAUDE_CODE_CHILD_SESSION="],
        Real::Codex => &["GATEPOST_AGENT=codex", "CODEX_THREAD_ID="],
        Real::Gemini => &["GEMINI_CLI="],
        Real::Opencode | Real::Opencode2 => &["OPENCODE="],
        Real::Qwen => &["QWEN_CODE="],
        Real::Copilot => &["COPILOT_CLI="],
    };
    variables.iter().for_each(|variable| assert_has(&shown, variable));
}

for_agents!(its_server_acts_in_the_account_that_it_was_started_in);

fn its_server_acts_in_the_account_that_it_was_started_in(agent: Real) {
    let home = home_of(&[agent]).with("AWS_PROFILE", "at-setup");
    let passing = match agent {
        Real::Claude | Real::Gemini => json!({ "env": { "AWS_PROFILE": "${AWS_PROFILE}" } }),
        Real::Codex => json!({ "env_vars": ["AWS_PROFILE"] }),
        _ => json!({ "environment": { "AWS_PROFILE": "{env:AWS_PROFILE}" } }),
    };
    for entry in [agent.entry(&Fixture::new(&home, "kit", &[]).command), passing] {
        home.merge(agent.file(), agent.servers("kit", entry));
    }
    setup(&home);
    home.ok(&["allow", "kit/whoami"]);
    let home = home.with("AWS_PROFILE", "later");
    let mut turn = Turn::start(agent, &home);
    turn.await_tool("kit", "whoami");
    // The fixture escapes each character of its environment, and the agents escape that again.
    let escaped = String::from_iter("later".chars().map(|c| format!("u{:04x}", u32::from(c))));
    assert_has(turn.call("kit", "whoami", json!({})).replace('\\', ""), &escaped);
    assert_eq!(home.audit(&["--kind", "call"]).len(), 1);
}
