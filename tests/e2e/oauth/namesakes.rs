//! Two accounts whose servers have the same names. A name never passes from one to the other.

use crate::harness::*;

/// The notebooks of `work` and `own`, signed in and allowed.
fn two_accounts() -> (Home, Mock, Mock) {
    let (home, work, own) = (Home::new(), Mock::start(), Mock::start());
    for (label, mock) in [("work", &work), ("own", &own)] {
        home.ok(&["add", label, &mock.url("/mcp")]);
        home.login(&[label]);
        home.ok(&["allow", &format!("{label}/*")]);
    }
    (home, work, own)
}

fn notes(mock: &Mock) -> usize {
    mock.seen("/mcp").iter().filter(|seen| seen.body.contains("tools/call")).count()
}

#[track_caller]
fn assert_fails(response: Value) {
    assert!(response["error"].is_object() || response["result"]["isError"] == true, "{response}");
}

#[test]
fn a_signed_out_label_keeps_its_names_in_live_and_fresh_sessions() {
    let (home, work, own) = two_accounts();
    let mut live = Agent::legacy(&home);
    assert_eq!(live.tools(), ["add_note"]);
    home.ok(&["logout", "work"]);
    assert_eq!(live.tools(), ["work_sign_in"]);
    assert_has(live.call("add_note", json!({})), "gatepost login work");
    home.ok(&["daemon", "stop"]);
    assert_fails(Agent::legacy(&home).call("add_note", json!({})));
    assert_eq!(Agent::of(&home, Era::Modern).tools(), ["work_sign_in"]);
    assert_eq!(notes(&own), 0);

    let mut searching = Agent::with_flags(&home, &["--search"]);
    assert_fails(searching.call("use_tool", json!({ "name": "add_note" })));
    assert_has(searching.call("use_tool", json!({ "name": "own_add_note" })), "Saved");
    home.login(&["work"]);
    assert_has(live.call("add_note", json!({})), "Saved");
    assert_eq!((notes(&work), notes(&own)), (1, 1));
}

#[test]
fn a_label_that_comes_later_takes_no_name_from_a_live_session() {
    let (home, work, own) = two_accounts();
    home.ok(&["disable", "work"]);
    let mut live = Agent::legacy(&home);
    assert_eq!(live.tools(), ["add_note"]);
    home.ok(&["enable", "work"]);
    for _ in 0..2 {
        assert_has(live.call("add_note", json!({})), "Saved");
        home.ok(&["daemon", "stop"]);
    }
    assert_eq!((notes(&work), notes(&own)), (0, 2));
}

#[test]
fn no_tool_prompt_or_resource_passes_on_whatever_becomes_of_its_label_or_the_daemon() {
    let changes: [fn(&Home); 4] = [
        |home| drop(home.ok(&["disable", "work"])),
        |home| drop(home.ok(&["remove", "work"])),
        |home| drop(home.ok(&["block", "work/*"])),
        |home| home.configure(|config| config.replacen("fixture_server", "missing-server", 1)),
    ];
    for change in changes {
        let home = Home::new();
        let [_, own] = ["work", "own"].map(|label| Fixture::allowed(&home, label, &[], &[]));
        let (mut agent, mut searching) =
            (Agent::legacy(&home), Agent::with_flags(&home, &["--search"]));
        agent.tools();
        assert_has(searching.call("find_tools", json!({ "query": "echo" })), "own_echo");
        change(&home);
        for _ in 0..2 {
            assert_fails(agent.call("echo", json!({})));
            assert_fails(searching.call("use_tool", json!({ "name": "echo" })));
            assert_fails(agent.request("prompts/get", json!({ "name": "greet" })));
            for uri in ["test://note", "test://unlisted"] {
                assert_fails(agent.request("resources/read", json!({ "uri": uri })));
            }
            assert_eq!(agent.tools(), [""; 0]);
            home.ok(&["daemon", "stop"]);
        }
        for method in ["tools/call", "prompts/get", "resources/read"] {
            assert_eq!(own.heard(method), [""; 0]);
        }
    }
}
