//! Rules that look at arguments, and `gatepost explain`.

use std::{fs, os::unix::fs::symlink};

use crate::harness::*;

/// The real filesystem server, which may use the whole home.
pub fn with_files() -> Home {
    let home = Home::new();
    ["project/src", "project/secret", "elsewhere"].iter().for_each(|it| home.make_directory(it));
    home.ok(&["add", "files", "--", "node", &official_server("server-filesystem"), &home.path("")]);
    home
}

pub fn explained(home: &Home, tool: &str, arguments: &Value) -> Value {
    parse(&home.ok(&["explain", tool, &arguments.to_string(), "--json"]))
}

pub fn decisions<const N: usize>(home: &Home, tool: &str, calls: [Value; N]) -> [String; N] {
    calls.map(|arguments| string(&explained(home, tool, &arguments)["decision"]))
}

pub fn write(home: &Home, path: &str) -> Value {
    json!({ "path": home.path(path), "content": "new" })
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn under_follows_links_to_files_that_do_not_exist_yet() {
    let home = with_files();
    home.ok(&["allow", "files/write_file", "--where", "path under ~/project"]);
    home.ok(&["block", "files/*", "--where", "path under ~/project/secret"]);
    let links = [
        ("../elsewhere", "out"),
        ("../elsewhere/new", "dangling"),
        ("secret", "hidden"),
        ("secret/../src/a/b", "deep"),
    ];
    links.iter().for_each(|(to, name)| symlink(to, home.path(&format!("project/{name}"))).unwrap());
    let asking = [
        "project2/a",
        "project/out/a",
        "project/dangling",
        "project/../a",
        "project/out/../a",
        "project/deep/../../a",
    ];
    assert_eq!(
        decisions(&home, "files/write_file", asking.map(|it| write(&home, it))),
        ["asks"; 6]
    );

    let mut agent = Agent::legacy(&home);
    assert!(agent.tools().contains(&"write_file".to_owned()), "a conditional block hid its tool");
    agent.call("write_file", write(&home, "project/src/new.txt"));
    assert_eq!(home.read("project/src/new.txt"), "new");
    assert_has(
        text_of(&agent.call("write_file", write(&home, "project/hidden/key"))),
        "where path under",
    );
    assert_eq!(fs::read_dir(home.path("project/secret")).unwrap().count(), 0);

    // The directory of an allow stays the one that the person meant.
    fs::rename(home.path("project"), home.path("moved")).unwrap();
    symlink("elsewhere", home.path("project")).unwrap();
    assert_eq!(decisions(&home, "files/write_file", [write(&home, "project/a")]), ["asks"]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn a_link_that_changes_while_the_person_thinks_meets_the_block() {
    let home = with_files();
    home.ok(&["block", "files/write_file", "--where", "path under ~/project/secret"]);
    let mut agent = Agent::legacy(&home);
    let call = agent.begin("write_file", write(&home, "project/later/key"));
    let id = home.approval();
    symlink("secret", home.path("project/later")).unwrap();
    home.ok(&["approve", &id]);
    assert_has(text_of(&agent.response(call)), "blocked");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn the_workspace_is_each_sessions_own_and_never_the_home() {
    let home = with_files();
    home.ok(&["allow", "files/write_file", "--where", "path under workspace"]);
    let from = |directory: &str| {
        let mut explain = home.command(&[
            "explain",
            "files/write_file",
            &format!("path={}", home.path("project/a")),
        ]);
        Running::start(explain.current_dir(home.path(directory))).finish().ok()
    };
    assert_has(from("project"), "It runs");
    assert_has(from("elsewhere"), "path under workspace does not hold");
    assert_has(from(""), "It asks");
}

#[test]
fn what_a_block_cannot_judge_asks_whatever_else_would_let_it_run() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &["--argument=command"]);
    home.ok(&["classify", "kit/echo", "read"]);
    home.ok(&["block", "kit/echo", "--where", "command runs git push"]);
    let mut agent = Agent::legacy(&home);
    let command = |text: &str| json!({ "command": text });
    assert_has(
        text_of(&agent.call("echo", command("ls && git push -f"))),
        "where command runs git push",
    );
    assert_has(text_of(&agent.call("echo", command("git status"))), "git status");

    for unclear in ["cat a | sh", "wrapper git push", "./git push", "git $(cat a)"] {
        let call = agent.begin("echo", command(unclear));
        let waiting = home.approvals(1).remove(0);
        assert_has(&waiting["near_rule"], "command runs git push cannot be judged");
        assert_eq!(waiting["offer"], Value::Null);
        home.ok(&["approve", &string(&waiting["id"]), "--session"]);
        agent.response(call);
    }
    assert_eq!(kit.calls(), 5);
    assert_eq!(
        home.audit(&["--decision", "blocked"])[0]["conditions"],
        json!(["command runs git push"])
    );
}

#[test]
fn a_large_call_is_judged_like_a_small_one() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &["--argument=table"]);
    home.ok(&["allow", "kit/echo", "--where", "table is open"]);
    home.ok(&["block", "kit/echo", "--where", "table is closed"]);
    let mut agent = Agent::legacy(&home);
    let mut call = |table: &str| {
        text_of(&agent.call("echo", json!({ "rows": vec![0; 100_000], "table": table })))
    };
    assert_lacks(call("open"), "Gatepost");
    assert_has(call("closed"), "blocked");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn a_condition_on_an_argument_that_the_tool_lacks_names_those_that_it_has() {
    let home = with_files();
    for effect in ["allow", "block"] {
        assert_has(
            home.fails(&[effect, "files/write_file", "--where", "file under /tmp"], 2),
            "it has content, path",
        );
    }
    assert_has(
        home.fails(&["allow", "files/edit_file", "--where", "edits.text is a"], 2),
        "edits.newText, edits.oldText",
    );
    assert_has(
        home.fails(&["allow", "files/write_file", "--where", "path below /tmp"], 2),
        "ARGUMENT TEST VALUE",
    );
    assert_has(home.fails(&["explain", "files/absent"], 1), "no tool named absent");
    assert_eq!(home.json("rules")["rules"], json!([]));
}

#[test]
fn rules_with_other_conditions_stand_side_by_side_and_outlast_the_daemon() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &["--argument=repo", "--argument=to"]);
    home.ok(&["profile", "add", "other"]);
    for repo in ["a", "b", "a"] {
        home.ok(&[
            "allow",
            "kit/echo",
            "--profile",
            "default",
            "--where",
            &format!("repo is {repo}"),
            "--where",
            "to like *@x.test",
        ]);
    }
    home.ok(&["daemon", "stop"]);
    assert_eq!(items(&home.json("rules")["rules"]).len(), 2);
    assert_has(home.ok(&["rules"]), "allow kit/echo where repo is b and to like *@x.test");
    let calls = [
        json!({ "repo": "b", "to": ["c@x.test"] }),
        json!({ "repo": "b", "to": ["c@x.test", "c@y.test"] }),
        json!({ "repo": "a" }),
    ];
    assert_eq!(decisions(&home, "kit/echo", calls), ["runs", "asks", "asks"]);
    assert_has(home.ok(&["explain", "kit/echo", "repo=a", "to=c@x.test"]), "where repo is a");
    assert_has(
        home.ok(&["explain", "kit/echo", "repo=a", "to=c@x.test", "--profile", "other"]),
        "It asks",
    );
    assert_eq!((kit.calls(), home.audit(&["--kind", "call"]).len()), (0, 0));

    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    assert_eq!(store.pragma_query_value(None, "user_version", |row| row.get(0)), Ok(5));
}

#[test]
fn conditions_hold_for_a_hosts_own_tools() {
    let home = Home::new();
    home.ok(&["allow", "host/shell", "--where", "command runs cargo test"]);
    home.ok(&["block", "host/shell", "--where", "command runs git push"]);
    home.configure(|config| config + "[profiles.default]\nunattended = true\n");
    let api = home.agent_api();
    let session = api
        .post(
            "/v1/sessions",
            json!({ "host_tools": [{ "name": "shell", "class": "destructive" }] }),
        )
        .json();
    let check = |command: &str| {
        let call = json!({ "tool": "shell", "arguments": { "command": command } });
        api.post(&format!("/v1/sessions/{}/checks", string(&session["id"])), call)
    };
    assert_eq!(check("cargo test -q").status, 204);
    assert_has(check("cargo test; git push").body, "blocked");
    assert_has(check("cargo publish").body, "unattended");
}

#[test]
fn conditions_hold_for_the_query_and_the_body_of_a_request() {
    let (mock, home) = (Mock::start(), Home::new());
    mock.always("/api/orders", Act::text(200, "done"));
    let url = mock.url("/api/orders");
    home.configure(|config| format!("{config}[profiles.default]\nunattended = true\n[apis.crm]\nurl = '{}'\nbearer = 'a-long-key'\n", mock.url("/api")));
    home.ok(&[
        "allow",
        "crm/POST:/orders",
        "--where",
        "order.state is draft",
        "--where",
        "tenant is 7",
    ]);
    home.ok(&["block", "crm/*", "--where", "$expand like *Salary*"]);

    let post = |query: &str, body: &str| {
        home.run(&[
            "fetch",
            &format!("{url}?{query}"),
            "-H",
            "content-type: application/json",
            "-d",
            body,
        ])
    };
    let draft = r#"{"order":{"state":"draft"}}"#;
    assert_eq!(post("tenant=7", draft).ok(), "done");
    for (query, body) in [
        ("tenant=8", draft),
        ("tenant=7&tenant=8", draft),
        ("tenant=7", r#"{"order":{"state":"draft","state":"final"}}"#),
    ] {
        assert_has(post(query, body).fails(4), "unattended");
    }
    assert_has(
        home.fails(&["fetch", &format!("{url}?%24expand=Staff/Salary")], 4),
        "where $expand like",
    );
    assert_eq!(home.ok(&["fetch", &format!("{url}?$expand=Items")]), "done");
    assert_eq!(mock.seen("/api/orders").len(), 2);
    assert_eq!(explained(&home, "crm/POST:/orders?tenant=7", &parse(draft))["decision"], "runs");
    assert_eq!(
        explained(&home, "crm/GET:/api/orders", &json!({ "$expand": "Salary" }))["decision"],
        "refused"
    );
}
