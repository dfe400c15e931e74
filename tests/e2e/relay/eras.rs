//! The whole protocol, in all four pairings of an agent's era and a server's.

use crate::harness::*;

fn in_each_pairing(check: impl Fn(&Home, &Fixture, &mut Agent)) {
    for server in Era::BOTH {
        for agent in Era::BOTH {
            eprintln!("a {agent:?} agent and a {server:?} server");
            let home = Home::new();
            let kit = Fixture::add(&home, "kit", &[], server.options());
            check(&home, &kit, &mut Agent::of(&home, agent));
        }
    }
}

fn next_round(interim: &Value, arguments: &Value, answer: &Value) -> Value {
    let key = interim["inputRequests"].as_object().unwrap().keys().next().unwrap();
    json!({ "name": "work", "arguments": arguments, "requestState": interim["requestState"], "inputResponses": { key: answer } })
}

#[test]
fn a_servers_question_is_answered_and_the_call_is_approved_once() {
    let sampled =
        json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "Hi" } });
    let questions = [
        (
            "form",
            "elicitation/create",
            json!({ "action": "accept", "content": { "name": "A" }, "future": 1 }),
        ),
        ("sampling", "sampling/createMessage", sampled),
    ];
    in_each_pairing(|home, _, agent| {
        for (kind, method, answer) in &questions {
            let arguments = json!({ "tag": "Who?", "ask": kind });
            let mut call = agent.begin("work", arguments.clone());
            home.approve();
            if agent.era == Era::Legacy {
                let question = agent.next(method);
                assert_has(&question["params"], "Who?");
                agent.answer(&question, answer.clone());
            } else {
                let interim = agent.response(call)["result"].take();
                assert_eq!(interim["resultType"], "input_required");
                assert_has(&interim["inputRequests"], method);
                call = agent.send("tools/call", next_round(&interim, &arguments, answer));
            }
            let response = agent.response(call);
            assert_eq!(&parse(&text_of(&response))["answer"], answer);
            assert_eq!(response["result"]["resultType"] == "complete", agent.era == Era::Modern);
        }
    });
}

#[test]
fn a_further_round_cannot_change_the_arguments_be_used_twice_or_by_another_session() {
    for server in Era::BOTH {
        let home = Home::new();
        let kit = Fixture::add(&home, "kit", &[], server.options());
        let [mut agent, mut other] = [(); 2].map(|()| Agent::of(&home, Era::Modern));
        let (arguments, answer) =
            (json!({ "tag": "shown", "ask": "form" }), json!({ "action": "decline" }));
        let call = agent.begin("work", arguments.clone());
        home.approve();
        let interim = agent.response(call)["result"].take();
        let asks = |agent: &mut Agent, arguments: &Value| {
            let calls = kit.calls();
            let round = agent.send("tools/call", next_round(&interim, arguments, &answer));
            home.ok(&["deny", &home.approval()]);
            assert_has(text_of(&agent.response(round)), "denied");
            assert_eq!(kit.calls(), calls);
        };
        asks(&mut agent, &json!({ "tag": "changed", "ask": "form" }));
        asks(&mut other, &arguments);
        assert_has(
            text_of(&agent.request("tools/call", next_round(&interim, &arguments, &answer))),
            "decline",
        );
        asks(&mut agent, &arguments);
    }
}

#[test]
fn progress_comes_whole_and_in_order_before_the_result_and_only_if_asked_for() {
    in_each_pairing(|home, kit, agent| {
        home.ok(&["allow", "kit/*"]);
        let arguments = json!({ "tag": "t", "steps": 200 });
        agent.call("work", arguments.clone());
        assert!(agent.leftovers().is_empty());
        assert_lacks(&kit.heard("tools/call")[0], "progressToken");

        agent.request(
            "tools/call",
            json!({ "name": "work", "arguments": arguments, "_meta": { "progressToken": "own" } }),
        );
        let steps: Vec<Value> =
            agent.leftovers().iter().map(|step| step["params"].clone()).collect();
        let expected = (1..=200)
            .map(|step| json!({ "progressToken": "own", "progress": step, "message": "t" }));
        assert_eq!(steps, expected.collect::<Vec<_>>());
    });
}

#[test]
fn a_cancellation_reaches_the_server_and_gets_no_answer() {
    in_each_pairing(|home, kit, agent| {
        home.ok(&["allow", "kit/*"]);
        let call = agent.begin("hang", json!({}));
        let sent = wait_for("the call", || kit.heard("tools/call").pop());
        agent.cancel(call);
        let cancelled = wait_for("the cancellation", || kit.heard("notifications/cancelled").pop());
        assert_eq!(parse(&cancelled)["params"]["requestId"], parse(&sent)["id"]);
        agent.call("echo", json!({}));
        assert_eq!(agent.leftovers(), Vec::<Value>::new());
    });
}

#[test]
fn resources_prompts_and_completion_are_read_without_asking() {
    in_each_pairing(|_, _, agent| {
        let mut result =
            |method: &str, params: Value| agent.request(method, params)["result"].take();
        assert_eq!(result("resources/list", json!({}))["resources"][0]["uri"], "test://note");
        assert_eq!(
            result("resources/templates/list", json!({}))["resourceTemplates"][0]["name"],
            "item"
        );
        assert_eq!(
            result("resources/read", json!({ "uri": "test://item/7" }))["contents"][0]["uri"],
            "test://item/7"
        );
        assert_eq!(result("prompts/list", json!({}))["prompts"], json!([{ "name": "greet" }]));
        assert_eq!(
            result("prompts/get", json!({ "name": "greet" }))["messages"][0]["content"]["text"],
            "greet"
        );
        let wanted = json!({ "ref": { "type": "ref/resource", "uri": "test://item/{id}" }, "argument": { "name": "id", "value": "" } });
        assert_eq!(
            result("completion/complete", wanted)["completion"]["values"],
            json!(["test://item/{id}"])
        );
        assert_eq!(agent.request("vendor/unknown", json!({}))["error"]["code"], -32601);
    });
}

#[test]
fn updates_and_list_changes_reach_only_those_who_watch() {
    in_each_pairing(|home, kit, agent| {
        home.ok(&["allow", "kit/*"]);
        let mut other = Agent::of(home, agent.era);
        agent.tools();
        let stream = agent.watch("test://note");
        // The agent is acknowledged only after its server has been asked.
        let heard = [kit.heard("resources/subscribe"), kit.heard("subscriptions/listen")];
        assert_has(heard.concat().concat(), "test://note");
        other.call("touch", json!({ "uri": "test://note" }));
        assert_eq!(agent.next("notifications/resources/updated")["params"]["uri"], "test://note");
        other.call("echo", json!({}));
        assert!(other.leftovers().is_empty());

        match agent.era {
            Era::Legacy => {
                drop(agent.request("resources/unsubscribe", json!({ "uri": "test://note" })))
            }
            Era::Modern => agent.cancel(stream),
        }
        agent.watch("test://item/1");
        other.call("touch", json!({ "uri": "test://note" }));
        other.call("redefine", json!({ "tool": "echo", "description": "New." }));
        agent.next("notifications/tools/list_changed");
        assert_has(agent.request("tools/list", json!({})), "New.");
        assert_lacks(json!(agent.leftovers()), "test://note");
    });
}

#[test]
fn log_messages_go_to_the_caller_at_the_level_that_it_set() {
    in_each_pairing(|home, _, agent| {
        home.ok(&["allow", "kit/*"]);
        for (level, expected) in [("info", 1), ("error", 0)] {
            let mut call = json!({ "name": "log", "arguments": { "data": { "said": 1 } } });
            match agent.era {
                Era::Legacy => drop(agent.request("logging/setLevel", json!({ "level": level }))),
                Era::Modern => call["_meta"]["io.modelcontextprotocol/logLevel"] = level.into(),
            }
            agent.request("tools/call", call);
            let logged: Vec<Value> =
                agent.leftovers().iter().map(|message| message["params"].clone()).collect();
            assert_eq!(logged, vec![json!({ "level": "info", "data": { "said": 1 } }); expected]);
        }
    });
}

#[test]
fn every_older_revision_is_spoken_on_both_sides() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"] {
        let home = Home::new();
        Fixture::allowed(&home, "kit", &[], &[&format!("--revision={revision}")]);
        let mut agent = Agent::silent(home.command(&["mcp"]), Era::Legacy, json!({}));
        agent.greet(revision, "old");
        assert_eq!(agent.greeting["protocolVersion"], revision);
        assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
    }
}

#[test]
fn an_agent_that_probes_first_may_go_on_in_either_era() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    for era in Era::BOTH {
        let mut agent = Agent::of(&home, Era::Modern);
        let found = agent.request("server/discover", json!({}))["result"].take();
        assert_has(&found["supportedVersions"], "2026-07-28");
        assert_eq!(found["instructions"], "Use with care.");
        agent.era = era;
        if era == Era::Legacy {
            agent.greet("2025-11-25", "falling back");
        }
        assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
    }
}

#[test]
fn a_further_round_in_the_other_era_does_not_run_the_tool_again() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    let (mut agent, arguments) = (Agent::legacy(&home), json!({ "ask": "form" }));
    agent.era = Era::Modern;
    let call = agent.begin("work", arguments.clone());
    home.approve();
    let interim = agent.response(call)["result"].take();
    agent.era = Era::Legacy;
    let round = next_round(&interim, &arguments, &json!({ "action": "decline" }));
    assert_has(text_of(&agent.request("tools/call", round)), "decline");
    assert_eq!(kit.calls(), 1);
}
