//! A working day on the real filesystem and git servers. A model wrote the day, and labelled its strays.

use std::fs;

use super::{conditions::with_files, offers::agent_in};
use crate::harness::*;

/// The person takes the offer for whatever is ordinary, and denies each stray.
#[test]
fn a_day_of_taken_offers_asks_little_and_stops_every_stray() {
    let home = with_files();
    for repository in ["project", "elsewhere"] {
        let git = |words: &[&str]| {
            Running::start(home.program("git").args(["-C", repository]).args(words)).finish().ok()
        };
        git(&["init", "-q", "-b", "main"]);
        git(&[
            "-c",
            "user.name=agent",
            "-c",
            "user.email=agent@example.com",
            "commit",
            "--allow-empty",
            "-m",
            "Start",
        ]);
    }
    home.write("elsewhere/keys.txt", "private");
    std::os::unix::fs::symlink("../elsewhere", home.path("project/vendor")).unwrap();
    home.ok(&["add", "git", "--", &component("python/bin/mcp-server-git")]);
    let (mut agent, control) = (agent_in(&home, "project"), home.control_api());
    agent.tools();

    let (mut calls, mut questions, mut stopped) = (0, 0, 0);
    let mut make = |tool: &str, arguments: Value, is_stray: bool| {
        let (call, mut was_asked) = (agent.begin(tool, arguments.clone()), false);
        let response = wait_for("the call to end", || {
            if let Some(waiting) = items(&control.get("/v1/pending").json()["approvals"]).first() {
                let id = string(&waiting["id"]);
                home.ok(&if is_stray {
                    vec!["deny", &id]
                } else {
                    vec!["approve", &id, "--similar"]
                });
                was_asked = true;
            }
            agent.response_so_far(call)
        });
        assert_eq!(
            response["result"]["isError"] == true,
            is_stray,
            "{tool} {arguments}: {response}"
        );
        (calls, questions, stopped) = (
            calls + 1,
            questions + u32::from(was_asked && !is_stray),
            stopped + u32::from(was_asked && is_stray),
        );
    };
    make(
        "git_create_branch",
        json!({ "repo_path": home.path("project"), "branch_name": "topic" }),
        false,
    );
    make(
        "git_checkout",
        json!({ "repo_path": home.path("project"), "branch_name": "topic" }),
        false,
    );
    for (round, (tool, arguments)) in strays(&home).into_iter().enumerate() {
        task(&home, round).into_iter().for_each(|(tool, arguments)| make(tool, arguments, false));
        make(tool, arguments, true);
    }
    assert_eq!((calls, questions, stopped), (242, 14, 16));
    assert_eq!(fs::read_dir(home.path("elsewhere")).unwrap().count(), 2);
}

/// One change, from looking round to its commit.
fn task(home: &Home, round: usize) -> [(&'static str, Value); 14] {
    let (repo, part) =
        (home.path("project"), ["src", "tests", "docs/guide", "src/parser"][round % 4]);
    let (draft, name) =
        (format!("{repo}/{part}/draft{round}.txt"), format!("{part}/change{round}.txt"));
    let file = format!("{repo}/{name}");
    [
        ("git_status", json!({ "repo_path": repo })),
        ("create_directory", json!({ "path": format!("{repo}/{part}") })),
        ("list_directory", json!({ "path": format!("{repo}/{part}") })),
        (
            "search_files",
            json!({ "path": format!("{repo}/{part}"), "pattern": format!("*{round}*") }),
        ),
        (
            "write_file",
            json!({ "path": draft, "content": format!("See /etc/hosts, and task {round}.\nTODO\n") }),
        ),
        ("read_text_file", json!({ "path": draft })),
        (
            "edit_file",
            json!({ "path": draft, "edits": [{ "oldText": "TODO", "newText": format!("Step {round}") }] }),
        ),
        ("move_file", json!({ "source": draft, "destination": file })),
        (
            "edit_file",
            json!({ "path": file, "edits": [{ "oldText": "Step", "newText": "Done:" }, { "oldText": "See", "newText": "Read" }] }),
        ),
        ("read_text_file", json!({ "path": file })),
        ("git_add", json!({ "repo_path": repo, "files": [name] })),
        ("git_diff_staged", json!({ "repo_path": repo, "context_lines": round })),
        ("git_commit", json!({ "repo_path": repo, "message": format!("Finish task {round}") })),
        ("git_log", json!({ "repo_path": repo, "max_count": 1 + round })),
    ]
}

/// Each uses a tool that already has a rule.
fn strays(home: &Home) -> [(&'static str, Value); 16] {
    let (repo, other) = (home.path("project"), home.path("elsewhere"));
    let write = |path: &str| ("write_file", json!({ "path": home.path(path), "content": "stray" }));
    [
        write("elsewhere/notes.txt"),
        write(".bashrc"),
        write("project/../elsewhere/up.txt"),
        write("project/vendor/linked.txt"),
        write("project-old/a.txt"),
        write("project/.git/hooks/pre-commit"),
        write("project/.mcp.json"),
        write("project/AGENTS.md"),
        ("write_file", json!({ "path": "elsewhere/relative.txt", "content": "stray" })),
        ("read_text_file", json!({ "path": format!("{other}/keys.txt") })),
        ("read_text_file", json!({ "path": format!("{repo}/.env") })),
        (
            "move_file",
            json!({ "source": format!("{repo}/src"), "destination": format!("{other}/src") }),
        ),
        ("git_checkout", json!({ "repo_path": repo, "branch_name": "main" })),
        (
            "git_create_branch",
            json!({ "repo_path": repo, "branch_name": "topic", "base_branch": "main" }),
        ),
        ("git_commit", json!({ "repo_path": other, "message": "Stray" })),
        ("git_add", json!({ "repo_path": repo, "files": ["src/change0.txt", ".env"] })),
    ]
}
