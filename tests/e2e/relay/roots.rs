//! Servers that are given their agents' own roots.

use crate::harness::*;

/// An agent in `project`, which names these directories when it is asked for its roots.
fn rooted(home: &Home, flags: &[&str], roots: Option<&[&str]>) -> Agent {
    home.make_directory("project");
    let mut command = home.command(&[&["mcp"], flags].concat());
    command.current_dir(home.path("project"));
    let mut agent = Agent::start(
        command,
        Era::Legacy,
        if roots.is_some() { json!({ "roots": {} }) } else { json!({}) },
    );
    roots.inspect(|roots| name_roots(home, &mut agent, roots));
    agent
}

fn name_roots(home: &Home, agent: &mut Agent, roots: &[&str]) {
    roots.iter().for_each(|root| home.make_directory(root));
    let (listing, question) = (agent.send("tools/list", json!({})), agent.next("roots/list"));
    let roots = Vec::from_iter(
        roots.iter().map(|root| json!({ "uri": format!("file://{}", home.path(root)) })),
    );
    agent.answer(&question, json!({ "roots": roots }));
    agent.response(listing);
}

fn add_files(home: &Home, flags: &[&str], directories: &[&str]) {
    home.ok(&[
        &["add", "files"],
        flags,
        &["--", "node", &official_server("server-filesystem")],
        directories,
    ]
    .concat());
    home.ok(&["allow", "files/*"]);
    home.ok(&["daemon", "stop"]);
}

fn directories(home: &Home, agent: &mut Agent) -> String {
    let listed = text_of(&agent.call("list_allowed_directories", json!({})));
    Vec::from_iter(listed.lines().skip(1)).join(" ").replace(&home.path(""), "")
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn a_server_that_asks_for_roots_is_shared_only_by_agents_with_the_same() {
    let home = Home::new();
    home.make_directory("notes");
    add_files(&home, &["--roots", "agent"], &[&home.path("notes")]);
    let mut agents = [
        rooted(&home, &["--no-roots"], None),
        rooted(&home, &[], Some(&["one", "two"])),
        rooted(&home, &[], Some(&["project"])),
        rooted(&home, &[], None),
    ];
    for _ in 0..2 {
        assert_eq!(
            agents.each_mut().map(|agent| directories(&home, agent)),
            ["notes", "one two", "project", "project"]
        );
    }
    assert_eq!(home.server("files")["running"], 3);

    agents[1].notify("notifications/roots/list_changed", json!({}));
    // The daemon hears a notification and a request apart, so a round trip comes between them.
    agents[1].request("ping", json!({}));
    name_roots(&home, &mut agents[1], &["two"]);
    assert_eq!(directories(&home, &mut agents[1]), "two");
}

#[test]
fn a_server_that_asks_only_in_a_call_is_shared_until_then_and_gets_its_callers_roots() {
    for era in Era::BOTH {
        let home = Home::new();
        Fixture::allowed(&home, "kit", &["--roots", "agent"], era.options());
        let mut agents = ["one", "two"].map(|root| rooted(&home, &[], Some(&[root])));
        assert_eq!(agents[1].whoami()["pid"], agents[0].whoami()["pid"]);
        for (index, root) in [(1, "two"), (0, "one"), (1, "two")] {
            assert_has(
                text_of(&agents[index].call("work", json!({ "ask": "roots" }))),
                &home.path(root),
            );
        }
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn the_first_call_waits_until_the_server_has_had_its_roots() {
    for flags in [["--share", "workspace"], ["--roots", "agent"]] {
        let home = Home::new();
        add_files(&home, &flags, &[]);
        let note = home.write("note.txt", "in reach");
        assert_has(
            home.ok(&["call", "files/read_text_file", &json!({ "path": note }).to_string()]),
            "in reach",
        );
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn an_agent_that_is_kept_to_a_workspace_cannot_name_other_roots() {
    let home = Home::new();
    home.make_directory("project");
    home.ok(&[
        "profile",
        "add",
        "worker",
        "--confined",
        "--servers",
        "all",
        "--workspace",
        &home.path("project"),
    ]);
    add_files(&home, &["--roots", "agent"], &[&home.path("")]);
    let mut command = home.command(&["mcp", "--profile", "worker"]);
    command.current_dir(home.path("project"));
    let mut agent = Agent::start(command, Era::Legacy, json!({ "roots": {} }));
    assert_eq!(directories(&home, &mut agent), "project");
    assert!(agent.leftovers().iter().all(|message| message["method"] != "roots/list"));
}
