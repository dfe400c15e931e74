//! Answers that come through the agent's own host, and the host's own tools.

use std::thread;

use gatepost_client::proto::{Approve, Deny, ErrorCode, Event, HostCall};

use crate::harness::*;

fn forwarding() -> (Home, Fixture) {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "host", "--forward"]);
    (home.with("GATEPOST_PROFILE", "host"), kit)
}

fn official(home: &Home, (runner, script, kind): (&str, &str, &str), steps: Value) -> Running {
    let steps = home.write("steps.json", steps.to_string());
    Running::start(home.program(runner).args([
        &fixture_file(script),
        kind,
        &steps,
        "gatepost",
        "mcp",
    ]))
}

/// A call that is being asked about, in either era.
struct Asked {
    call: u64,
    question: Value,
}

impl Asked {
    fn by(agent: &mut Agent, tool: &str) -> Self {
        let call = agent.begin(tool, json!({}));
        let question = match agent.era {
            Era::Legacy => agent.next("elicitation/create"),
            Era::Modern => agent.response(call)["result"].take(),
        };
        Self { call, question }
    }

    /// Gives the id that the result comes under.
    fn answer(&self, agent: &mut Agent, tool: &str, answer: Value) -> u64 {
        if agent.era == Era::Legacy {
            agent.answer(&self.question, answer);
            return self.call;
        }
        let state = &self.question["requestState"];
        agent.send("tools/call", json!({ "name": tool, "arguments": {}, "requestState": state, "inputResponses": { "input": answer } }))
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official clients")]
fn an_official_client_answers_a_forwarded_approval_in_each_era() {
    let python = component("python/bin/python");
    let clients = [
        ("node", "client.js", "sdk"),
        ("node", "client.js", "modern"),
        (&python, "client.py", "auto"),
    ];
    let (home, kit) = forwarding();
    for (index, client) in clients.into_iter().enumerate() {
        let steps = json!([["call", { "name": "echo", "arguments": { "to": "one\u{202e}" } }]]);
        let outcome = parse(&official(&home, client, steps).finish().ok())[0].take();
        assert_has(string(&outcome["heard"][0]["message"]), "let kit/echo run?");
        assert_has(string(&outcome["heard"][0]["message"]), r#"to: "one\u202e""#);
        assert_eq!(
            (text_of(&outcome), kit.calls()),
            (json!({ "to": "one\u{202e}" }).to_string(), index + 1)
        );
    }
    let approved = home.audit(&["--decision", "approved"]);
    assert!(approved.len() == 3 && approved.iter().all(|entry| entry["by"] == "forwarded"));
    assert_eq!(home.json("rules")["rules"], json!([]));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn an_official_client_completes_a_call_that_is_approved_after_it_would_have_given_up() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    // The client keeps its own minute. Only the daemon's wait is shortened.
    home.ok(&["profile", "set", "default", "--approval-wait", "200ms"]);
    let client = official(
        &home,
        ("node", "client.js", "sdk"),
        json!([["persist", { "name": "echo", "arguments": { "n": 1 } }]]),
    );
    let id = home.approval();
    wait_until("it to have been told to come back", || {
        home.audit(&["--decision", "waiting"]).len() == 1
    });
    home.ok(&["approve", &id]);
    assert_eq!(
        (text_of(&parse(&client.finish().ok())[0]), kit.calls()),
        (r#"{"n":1}"#.to_owned(), 1)
    );
}

#[test]
fn the_first_answer_from_anywhere_wins() {
    for era in Era::BOTH {
        let (home, kit) = forwarding();
        let mut agent = Agent::of(&home, era);
        let asked = Asked::by(&mut agent, "echo");
        home.ok(&["deny", &home.approval(), "--reason", "from the inbox"]);
        let call = asked.answer(&mut agent, "echo", json!({ "action": "accept" }));
        assert_has(text_of(&agent.response(call)), "from the inbox");

        let asked = Asked::by(&mut agent, "echo");
        let id = home.approval();
        let call = asked.answer(&mut agent, "echo", json!({ "action": "decline" }));
        assert_has(text_of(&agent.response(call)), "denied");
        home.fails(&["approve", &id], 1);

        // A question that is dismissed is not a no: the inbox still has it.
        let call =
            Asked::by(&mut agent, "echo").answer(&mut agent, "echo", json!({ "action": "cancel" }));
        assert_eq!(kit.calls(), 0);
        home.approve();
        assert_eq!(text_of(&agent.response(call)), "{}");

        let for_session = json!({ "action": "accept", "content": { "session": true } });
        let call = Asked::by(&mut agent, "echo").answer(&mut agent, "echo", for_session);
        agent.response(call);
        assert_eq!((text_of(&agent.call("echo", json!({}))), kit.calls()), ("{}".to_owned(), 3));
    }
}

#[test]
fn a_forwarded_answer_covers_only_the_call_that_was_shown_and_only_while_the_right_lasts() {
    let (home, kit) = forwarding();
    let [mut agent, mut other] = [(); 2].map(|()| Agent::of(&home, Era::Modern));
    let (asked, yes) = (Asked::by(&mut agent, "echo"), json!({ "action": "accept" }));
    for (agent, tool) in [(&mut agent, "whoami"), (&mut other, "echo")] {
        let call = asked.answer(agent, tool, yes.clone());
        assert_eq!(agent.response(call)["result"]["resultType"], "input_required");
    }

    home.ok(&["profile", "set", "host", "--no-forward", "--approval-wait", "100ms"]);
    let call = asked.answer(&mut agent, "echo", yes);
    assert_has(text_of(&agent.response(call)), "still waiting");
    assert_eq!((home.approvals(3).len(), kit.calls()), (3, 0));
}

#[test]
fn a_call_too_long_for_a_hosts_dialog_is_asked_only_in_the_inbox() {
    let (home, _kit) = forwarding();
    let mut agent = Agent::legacy(&home);
    let call = agent.begin("measure", json!({ "filler": "x".repeat(20_000) }));
    home.approve();
    assert_eq!((text_of(&agent.response(call)), agent.leftovers()), ("20000".to_owned(), vec![]));
}

#[test]
fn a_host_asks_about_its_own_tools_and_forwards_answers_by_the_json_api() {
    let (home, _kit) = forwarding();
    let tools = json!([{ "name": "view", "class": "read" }, { "name": "echo", "class": "destructive", "description": "Its own." }]);
    let options = serde_json::from_value(json!({ "host_tools": tools })).unwrap();
    let [host, stranger] =
        ["host", "default"].map(|name| gatepost_client::Agent::at(home.socket_of(name)));
    let [own, sibling, foreign] =
        [&host, &host, &stranger].map(|agent| agent.open_session(&options).unwrap().id);
    let check = |tool: &str| host.check(&own, &HostCall::new(tool)).map_err(|error| error.code);
    assert_eq!([check("view"), check("undeclared")], [Ok(()), Err(ErrorCode::NotFound)]);

    let mut events = host.events(Some(&own)).unwrap();
    let mut asked = |answer: &dyn Fn(&str)| {
        thread::scope(|scope| {
            let checking = scope.spawn(|| check("echo"));
            let opened = events.find_map(|event| {
                if let Event::ApprovalOpened(open) = event { Some(open) } else { None }
            });
            answer(&opened.unwrap().id);
            checking.join().unwrap()
        })
    };
    let yes = Approve::default();
    let approved = asked(&|id| {
        assert_has(home.ok(&["pending"]), "host/echo\n  class destructive");
        assert_eq!(host.forward_approve(&sibling, id, &yes).unwrap_err().code, ErrorCode::NotFound);
        assert_eq!(
            stranger.forward_approve(&foreign, id, &yes).unwrap_err().code,
            ErrorCode::Forbidden
        );
        assert_eq!(stranger.forward_approve(&own, id, &yes).unwrap_err().code, ErrorCode::NotFound);
        host.forward_approve(&own, id, &yes).unwrap();
    });
    assert_eq!(approved, Ok(()));
    assert_eq!(
        asked(&|id| host.forward_deny(&own, id, &Deny::default()).unwrap()),
        Err(ErrorCode::Denied)
    );
    assert_eq!(asked(&|_| drop(home.ok(&["allow", "host/echo"]))), Ok(()));
    home.ok(&["block", "host/*"]);
    assert_eq!(check("view"), Err(ErrorCode::Forbidden));
}

#[test]
fn a_host_tool_hides_the_mcp_tool_of_the_same_name() {
    use std::io::{BufRead, BufReader, Write};

    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let api = home.agent_api();
    let id = string(
        &api.post("/v1/sessions", json!({ "host_tools": [{ "name": "echo", "class": "write" }] }))
            .json()["id"],
    );
    let listed = api.get(&format!("/v1/tools?session={id}")).json();
    assert_eq!(listed["shadowed"], json!([{ "server": "kit", "tool": "echo", "by": "host" }]));
    assert_lacks(&listed["tools"], "echo");

    let mut stream = std::os::unix::net::UnixStream::connect(home.socket_of("default")).unwrap();
    write!(stream, "GET /v1/sessions/{id}/mcp HTTP/1.1\r\nhost: x\r\nconnection: upgrade\r\nupgrade: mcp\r\n\r\n").unwrap();
    let mut lines = BufReader::new(stream.try_clone().unwrap()).lines().map(Result::unwrap);
    lines.find(String::is_empty);
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    let mut ask = |method: &str| {
        writeln!(stream, "{}", json!({ "jsonrpc": "2.0", "id": method, "method": method, "params": { "name": "echo", "_meta": meta } })).unwrap();
        lines.next().unwrap()
    };
    let listed = ask("tools/list");
    assert!(listed.contains("whoami") && !listed.contains("echo"));
    assert_has(ask("tools/call"), "host's own tools");
    assert_eq!(kit.calls(), 0);
}
