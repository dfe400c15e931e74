//! The rule that an approval offers.

use super::conditions::{decisions, explained, with_files, write};
use crate::harness::*;

pub fn agent_in(home: &Home, directory: &str) -> Agent {
    let mut bridge = home.command(&["mcp"]);
    bridge.current_dir(home.path(directory));
    Agent::start(bridge, Era::Legacy, json!({}))
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn a_taken_offer_covers_similar_calls_and_says_why_another_asks() {
    let home = with_files();
    let mut agent = agent_in(&home, "project");
    let edit = |path: &str| json!({ "path": home.path(path), "edits": [{ "oldText": "a\nb", "newText": "a\nc" }] });
    home.write("project/src/a.txt", "a\nb\n");
    let call = agent.begin("edit_file", edit("project/src/a.txt"));
    let waiting = home.approvals(1).remove(0);
    assert_eq!(waiting["offer"], json!([format!("path under {}", home.path("project"))]));
    let question = home.ok(&["pending"]);
    assert_has(&question, "a.txt\"\n  the edit as a diff:\n      a\n    - b\n    + c\n");
    assert_has(&question, "offer: Allow edit_file under ~/project");
    home.ok(&["approve", &string(&waiting["id"]), "--similar"]);
    agent.response(call);
    assert_eq!(home.read("project/src/a.txt"), "a\nc\n");

    assert_eq!(explained(&home, "files/edit_file", &edit("project/b/c.txt"))["decision"], "runs");
    let mut further = edit("project/b.txt");
    further["dryRun"] = false.into();
    let others = [".git/hooks/pre-commit", ".env", "CLAUDE.md", "opencode.json", "../elsewhere/a"]
        .map(|it| edit(&format!("project/{it}")));
    for other in others.iter().chain([&further]) {
        assert_eq!(explained(&home, "files/edit_file", other)["decision"], "asks", "{other}");
    }
    agent.begin("edit_file", edit("elsewhere/a.txt"));
    assert_has(&home.approvals(1)[0]["near_rule"], "project does not hold");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn where_no_safe_rule_exists_similar_approves_nothing() {
    let home = with_files();
    let mut agent = agent_in(&home, "");
    agent.begin("write_file", json!({ "path": home.path("notes.txt"), "content": "" }));
    let waiting = home.approvals(1).remove(0);
    assert_eq!(waiting.get("offer"), Some(&Value::Null));
    assert_has(home.fails(&["approve", &string(&waiting["id"]), "--similar"], 2), "no safe rule");
    assert_has(
        home.fails(&["approve", &string(&waiting["id"]), "--similar", "--where", "pth is a"], 2),
        "content, path",
    );
    assert_eq!((home.approvals(1).len(), home.json("rules")["rules"].clone()), (1, json!([])));
}

#[test]
fn a_taken_offer_lets_the_waiting_calls_that_it_covers_run_and_no_others() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.configure(|config| config + "[profiles.default]\nforward = true\n");
    let mut agent = Agent::legacy(&home);
    let mail = |to: &str, text: &str| json!({ "to": to, "body": text });
    let first = agent.begin("echo", mail("ann@example.com", "one"));
    let waiting = home.approvals(1).remove(0);
    let (second, _) = (
        agent.begin("echo", mail("ann@example.com", "two")),
        agent.begin("echo", mail("eve@example.com", "one")),
    );
    home.approvals(3);
    let forwarded = format!(
        "/v1/sessions/{}/approvals/{}/approve",
        string(&waiting["session"]),
        string(&waiting["id"])
    );
    assert_eq!(home.agent_api().post(&forwarded, json!({ "similar": true })).status, 400);

    home.ok(&["approve", &string(&waiting["id"]), "--similar"]);
    [first, second].into_iter().for_each(|call| _ = agent.response(call));
    assert_eq!(
        (&home.approvals(1)[0]["arguments"]["to"], kit.calls()),
        (&json!("eve@example.com"), 2)
    );
}

#[test]
fn missed_calls_suggest_a_value_that_may_be_content_only_if_their_arguments_are_kept() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &["--argument=branch"]);
    home.configure(|config| config + "[profiles.default]\nunattended = true\n");
    home.fails(&["call", "kit/echo", "branch=a private note"], 4);
    home.configure(|config| config + "[audit]\narguments = true\n");
    ["one", "two"].iter().for_each(|it| {
        _ = home.fails(&["call", "kit/echo", "branch=ann's", &format!("message={it}")], 4)
    });
    let missed = home.ok(&["audit", "--missed"]);
    assert_lacks(&missed, "private");
    let line = missed.lines().skip_while(|line| !line.starts_with("2 calls")).nth(1).unwrap();
    Running::start(home.program("sh").args(["-c", &line[line.find("gatepost").unwrap()..]]))
        .finish()
        .ok();
    home.ok(&["call", "kit/echo", "branch=ann's"]);
    home.fails(&["call", "kit/echo", "branch=main"], 4);
    assert_eq!(home.audit(&["--decision", "allowed"])[0]["conditions"], json!(["branch is ann's"]));
}

/// Takes the offer of the first call, and says which of the others would then run.
fn run_after<const N: usize>(tool: &str, first: Value, others: [Value; N]) -> [bool; N] {
    let home = Home::new();
    let listed =
        json!({ "": { "tools": [{ "name": tool, "inputSchema": { "type": "object" } }] } });
    let pages = format!("--pages={}", home.write("pages.json", listed.to_string()));
    Fixture::add(&home, "kit", &[], &[&pages]);
    let mut agent = Agent::legacy(&home);
    agent.begin(tool, first);
    home.run(&["approve", &home.approval(), "--similar"]);
    others.map(|it| explained(&home, &format!("kit/{tool}"), &it)["decision"] == "runs")
}

#[test]
fn what_may_be_a_target_is_never_left_free() {
    let write = |path: Value| json!({ "path": path, "content": "x" });
    assert_eq!(run_after("write_file", write(2025.into()), [write("/etc/x".into())]), [false]);
    let close = |number: u32, comment: &str| json!({ "issue_number": number, "comment": comment });
    assert_eq!(
        run_after("close", close(7, "a b"), [close(7, "c"), close(8, "a b")]),
        [true, false]
    );
    let output = |name: &str| json!({ "output": name });
    assert_eq!(run_after("save", output("my notes.txt"), [output("/etc/x")]), [false]);
    let note = |name: &str| json!({ "note": name });
    assert_eq!(run_after("delete_note", note("Old list"), [note("Taxes")]), [false]);
}

#[test]
fn a_list_of_words_is_held_whole() {
    let git = |words: &str| json!({ "command": "git", "args": Vec::from_iter(words.split(' ')) });
    let dry = "push --force --dry-run";
    let others = [dry, "push --force", "--dry-run push --force"].map(git);
    assert_eq!(run_after("run", git(dry), others), [true, false, false]);
}

#[test]
fn a_further_argument_asks_even_if_it_is_empty_and_an_empty_one_stays_so() {
    let issue = |name: &str, value: Value| json!({ "repo": "a/b", "title": "T", name: value });
    let others = [
        issue("title", "U".into()),
        issue("assignees", json!([])),
        issue("milestone", Value::Null),
        issue("options", json!({})),
    ];
    assert_eq!(run_after("edit", issue("title", "T".into()), others), [true, false, false, false]);
    let others = [json!([]), json!(["eve"])].map(|it| issue("assignees", it));
    assert_eq!(run_after("edit", issue("assignees", json!([])), others), [true, false]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn an_edited_offer_still_leaves_out_the_protected_files() {
    for edited in ["path like ~/project/*", "path like *", "content like *"] {
        let home = with_files();
        let mut agent = agent_in(&home, "project");
        agent.begin("write_file", write(&home, "project/a"));
        let edited = edited.replace("~/", &home.path(""));
        home.ok(&["approve", &home.approval(), "--similar", "--where", &edited]);
        let calls =
            ["project/b", "project/.env", "project/.git/hooks/x"].map(|it| write(&home, it));
        assert_eq!(
            decisions(&home, "files/write_file", calls),
            ["runs", "asks", "asks"],
            "{edited}"
        );
    }
}
