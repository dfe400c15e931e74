//! Tasks, in both eras and between them.

use rustix::process::Signal;

use crate::harness::*;

const EXTENSION: &str = "io.modelcontextprotocol/tasks";

fn pairs() -> impl Iterator<Item = (Era, Era)> {
    Era::BOTH.into_iter().flat_map(|server| Era::BOTH.map(|agent| (server, agent)))
}

fn server(home: &Home, era: Era, flags: &[&str]) -> Fixture {
    Fixture::add(home, "kit", flags, &[era.options(), &["--tasks", "required"]].concat())
}

fn allowed(era: Era, flags: &[&str]) -> (Home, Fixture) {
    let home = Home::new();
    let fixture = server(&home, era, flags);
    home.ok(&["allow", "kit/*"]);
    (home, fixture)
}

/// An agent that knows tasks.
fn owner(home: &Home, era: Era) -> Agent {
    let tasks = match era {
        Era::Legacy => json!({ "elicitation": {}, "tasks": {} }),
        Era::Modern => json!({ "elicitation": {}, "extensions": { EXTENSION: {} } }),
    };
    Agent::start(home.command(&["mcp"]), era, tasks)
}

impl Agent {
    fn ask_for_task(&mut self, tool: &str, arguments: Value) -> u64 {
        let mut params = json!({ "name": tool, "arguments": arguments });
        if self.era == Era::Legacy {
            params["task"] = json!({});
        }
        self.send("tools/call", params)
    }

    #[track_caller]
    fn task_of(&mut self, request: u64) -> String {
        let response = self.response(request);
        let result = &response["result"];
        let id = result["taskId"].as_str().or(result["task"]["taskId"].as_str());
        id.unwrap_or_else(|| panic!("no task in {response}")).to_owned()
    }

    #[track_caller]
    fn task(&mut self, tool: &str, arguments: Value) -> String {
        let request = self.ask_for_task(tool, arguments);
        self.task_of(request)
    }

    fn about(&mut self, method: &str, task: &str) -> Value {
        self.request(&format!("tasks/{method}"), json!({ "taskId": task }))
    }

    fn reaches(&mut self, task: &str, status: &str) -> Value {
        wait_for(status, || {
            Some(self.about("get", task)["result"].take()).filter(|it| it["status"] == status)
        })
    }

    fn result_of(&mut self, task: &str) -> String {
        let report = self.reaches(task, "completed");
        text_of(&if self.era == Era::Modern { report } else { self.about("result", task) })
    }
}

fn outcomes(home: &Home) -> Vec<String> {
    home.audit(&[])
        .iter()
        .filter(|it| it["kind"] == "call")
        .map(|it| it["outcome"].as_str().unwrap_or_default().to_owned())
        .collect()
}

#[test]
fn a_task_asks_once_is_made_once_and_is_known_only_to_its_owner_by_an_id_of_its_own() {
    for (server_era, era) in pairs() {
        let home = Home::new();
        let (fixture, mut agent) = (server(&home, server_era, &[]), owner(&home, era));
        let request =
            agent.ask_for_task("work", json!({ "tag": "mine", "until": home.path("go") }));
        home.approve();
        let task = agent.task_of(request);
        assert_lacks(agent.reaches(&task, "working"), "theirs-");

        let theirs = string(&parse(&fixture.heard("tasks/get")[0])["params"]["taskId"]);
        assert_eq!(agent.about("get", &theirs)["error"]["code"], -32602);
        let mut other = owner(&home, era);
        for method in ["get", "cancel"] {
            assert_eq!(other.about(method, &task)["error"], other.about(method, "none")["error"]);
        }
        if era == Era::Legacy {
            let count = |agent: &mut Agent| {
                items(&agent.request("tasks/list", json!({}))["result"]["tasks"]).len()
            };
            assert_eq!((count(&mut agent), count(&mut other)), (1, 0));
        }

        assert!(!outcomes(&home).contains(&"ok".to_owned()));
        home.write("go", "");
        assert_eq!(agent.result_of(&task), r#"{"tag":"mine"}"#);
        wait_until("the audit of its end", || outcomes(&home) == ["ok"]);
        assert_eq!((fixture.calls(), home.approvals(0).len()), (1, 0));
    }
}

#[test]
fn a_tasks_question_goes_to_its_owner_alone() {
    for (server_era, era) in pairs() {
        let (home, _fixture) = allowed(server_era, &[]);
        let (mut agent, mut other) = (owner(&home, era), owner(&home, era));
        other.task("hang", json!({}));
        let task = agent.task("work", json!({ "tag": "Who?", "ask": "form" }));
        let answer = json!({ "action": "accept", "content": { "name": "Ada" } });
        if era == Era::Legacy {
            let question = agent.next("elicitation/create");
            assert_has(&question, &task);
            assert_lacks(&question, "theirs-");
            agent.answer(&question, answer);
        } else {
            let report = agent.reaches(&task, "input_required");
            assert_lacks(&report, "theirs-");
            let key = report["inputRequests"].as_object().unwrap().keys().next().unwrap();
            agent.request(
                "tasks/update",
                json!({ "taskId": task, "inputResponses": { key: answer } }),
            );
        }
        assert_has(agent.result_of(&task), "Ada");
        other.tools();
        assert_lacks(json!(other.leftovers()), "Who?");
    }
}

#[test]
fn a_block_refuses_polls_but_not_a_cancellation() {
    for (server_era, era) in pairs() {
        let (home, fixture) = allowed(server_era, &[]);
        let mut agent = owner(&home, era);
        let task = agent.task("hang", json!({}));
        agent.reaches(&task, "working");
        home.ok(&["block", "kit/hang"]);
        assert_has(&agent.about("get", &task)["error"], "block");
        assert!(agent.about("cancel", &task)["error"].is_null());
        wait_until("the audit of its end", || outcomes(&home) == ["cancelled"]);
        assert_eq!(fixture.heard("tasks/cancel").len(), 1);
    }
}

#[test]
fn an_agent_that_knows_no_tasks_gets_a_plain_call_with_progress_questions_and_cancellation() {
    for (server_era, era) in pairs() {
        let (home, fixture) = allowed(server_era, &[]);
        let mut agent = Agent::of(&home, era);
        let arguments = json!({ "tag": "Who?", "ask": "form", "until": home.path("go") });
        let mut params =
            json!({ "name": "work", "arguments": arguments, "_meta": { "progressToken": "p" } });
        let mut call = agent.send("tools/call", params.clone());
        assert_eq!(agent.next("notifications/progress")["params"]["progressToken"], "p");
        home.write("go", "");
        let answer = json!({ "action": "accept", "content": { "name": "Ada" } });
        if era == Era::Legacy {
            let question = agent.next("elicitation/create");
            assert_lacks(&question, "related-task");
            agent.answer(&question, answer);
        } else {
            let round = agent.response(call)["result"].take();
            let key = round["inputRequests"].as_object().unwrap().keys().next().unwrap();
            params["inputResponses"] = json!({ key: answer });
            params["requestState"] = round["requestState"].clone();
            call = agent.send("tools/call", params);
        }
        let response = agent.response(call);
        assert_has(text_of(&response), "Ada");
        assert_lacks(&response["result"]["_meta"], "related-task");
        assert_eq!(fixture.calls(), 1);

        let hanging =
            agent.send("tools/call", json!({ "name": "hang", "_meta": { "progressToken": "h" } }));
        agent.take(|message| message["params"]["progressToken"] == "h");
        agent.cancel(hanging);
        wait_until("the cancellation", || fixture.heard("tasks/cancel").len() == 1);
    }
}

#[test]
fn the_command_line_drives_a_task_to_its_result_or_its_error() {
    for era in Era::BOTH {
        let (home, _fixture) = allowed(era, &[]);
        assert_has(home.ok(&["call", "kit/echo", r#"{"zip":"0150"}"#]), "0150");
        assert_has(home.run(&["call", "kit/fail"]).stderr, "as asked");
    }
}

#[test]
fn a_live_task_keeps_its_server_and_ends_with_its_session() {
    let (home, fixture) = allowed(Era::Modern, &["--idle-timeout", "1s"]);
    let mut agent = owner(&home, Era::Legacy);
    let task = agent.task("hang", json!({}));
    let clock = Fixture::add(&home, "clock", &["--idle-timeout", "2s"], &[]);
    wait_until("a longer idle timeout to pass", || clock.living() == 0);
    assert_eq!(
        (agent.about("get", &task)["result"]["status"].take(), fixture.living()),
        (json!("working"), 1)
    );
    drop(agent);
    wait_until("the cancellation", || fixture.heard("tasks/cancel").len() == 1);
    wait_until("the idle stop", || fixture.living() == 0);
}

#[test]
fn a_task_whose_server_dies_fails_and_is_not_made_again() {
    for (server_era, era) in pairs() {
        let (home, fixture) = allowed(server_era, &[]);
        let mut agent = owner(&home, era);
        let task = agent.task("hang", json!({}));
        fixture.living_pids().into_iter().for_each(|pid| signal(pid, Signal::KILL));
        agent.reaches(&task, "failed");
        wait_until("the audit of its end", || outcomes(&home) == ["outcome_unknown"]);
        assert_eq!(fixture.calls(), 1);
    }
}

#[test]
fn a_profile_has_room_for_so_many_tasks_and_an_expired_one_makes_room() {
    let (home, fixture) = allowed(Era::Modern, &[]);
    let mut agent = owner(&home, Era::Modern);
    let brief = agent.task("hang", json!({ "ttl": 200 }));
    wait_until("its expiry", || agent.about("get", &brief)["error"]["code"] == -32602);
    wait_until("its cancellation", || fixture.heard("tasks/cancel").len() == 1);
    let tasks = Vec::from_iter((0..256).map(|_| agent.task("hang", json!({}))));
    assert_has(owner(&home, Era::Modern).call("hang", json!({})), "256");
    assert_eq!(fixture.calls(), 257);
    agent.about("cancel", &tasks[0]);
    agent.reaches(&tasks[0], "cancelled");
    agent.task("hang", json!({}));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn the_research_task_of_server_everything_works_for_every_kind_of_caller() {
    let (home, tool) = (Home::new(), "simulate-research-query");
    home.ok(&["add", "real", "--", "node", &official_server("server-everything")]);
    home.ok(&["allow", "real/*"]);
    let plain = home.start(&["call", &format!("real/{tool}"), r#"{"topic":"gates"}"#]);
    let (mut legacy, mut modern) = (owner(&home, Era::Legacy), owner(&home, Era::Modern));
    let vague = legacy.task(tool, json!({ "topic": "python", "ambiguous": true }));
    let clear = modern.task(tool, json!({ "topic": "posts" }));
    let question = legacy.next("elicitation/create");
    legacy
        .answer(&question, json!({ "action": "accept", "content": { "interpretation": "snake" } }));
    assert_has(legacy.result_of(&vague), "snake");
    assert_has(modern.result_of(&clear), "posts");
    assert_has(plain.finish().ok(), "gates");
}

const LARGE_RESULT: usize = 8 << 20;

#[test]
fn a_delivered_result_frees_its_room_and_the_latest_can_be_fetched_again() {
    let (home, _kit) = allowed(Era::Modern, &[]);
    let mut agent = owner(&home, Era::Modern);
    let mut last = String::new();
    for _ in 0..66 {
        last = agent.task("big", json!({ "bytes": LARGE_RESULT }));
        assert_eq!(agent.result_of(&last).len(), LARGE_RESULT);
    }
    assert_eq!(agent.result_of(&last).len(), LARGE_RESULT);
}

#[test]
fn results_that_fill_the_profiles_memory_can_all_be_fetched() {
    let (home, _kit) = allowed(Era::Legacy, &[]);
    let mut agent = owner(&home, Era::Legacy);
    let ended = Vec::from_iter((0..63).map(|_| {
        let task = agent.task("big", json!({ "bytes": LARGE_RESULT }));
        agent.reaches(&task, "completed");
        task
    }));
    // With no room for its answer, a request fails alone.
    let refusal = agent.call("big", json!({ "bytes": LARGE_RESULT }));
    assert_has(refusal, "512 MiB");
    ended.iter().for_each(|task| assert_eq!(agent.result_of(task).len(), LARGE_RESULT));
}
