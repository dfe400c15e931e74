//! Modes, classes, allows and blocks.

use crate::harness::*;

const CLASSES: [&str; 4] = ["read", "write", "destructive", "unknown"];

/// A server whose tools are named by `tools`, each with these annotations.
fn define(home: &Home, tools: &[(&str, Value)]) -> String {
    let tool = |(name, hints): &(&str, Value)| json!({ "name": name, "inputSchema": { "type": "object" }, "annotations": hints });
    let pages = json!({ "": { "tools": tools.iter().map(tool).collect::<Value>() } });
    format!("--pages={}", home.write("pages", pages.to_string()))
}

/// What becomes of a call by the command line: it runs, asks or is refused.
fn fate(home: &Home, args: &[&str]) -> &'static str {
    let mut call = home.start(args);
    let asked = wait_for("the call's fate", || {
        let has_exited = call.has_exited();
        let pending = home.json("pending")["approvals"][0].clone();
        (has_exited || !pending.is_null()).then_some(pending)
    });
    if !asked.is_null() {
        home.ok(&["deny", &string(&asked["id"])]);
        return "asks";
    }
    match call.finish() {
        Finished { code: Some(0), .. } => "runs",
        refused => (refused.fails(4), "refused").1,
    }
}

#[test]
fn every_cell_of_the_mode_table_holds_in_lists_and_by_name() {
    let home = Home::new();
    let pages = define(&home, &CLASSES.map(|class| (class, json!({ "readOnlyHint": true }))));
    let kit = Fixture::add(&home, "kit", &[], &[&pages]);
    CLASSES[..3]
        .iter()
        .for_each(|class| drop(home.ok(&["classify", &format!("kit/{class}"), class])));

    let mut ran = 0;
    for (mode, row) in [
        ("off", ["refused", "refused", "refused", "refused"]),
        ("read-only", ["runs", "refused", "refused", "refused"]),
        ("ask", ["runs", "asks", "asks", "asks"]),
        ("auto", ["runs", "runs", "asks", "asks"]),
    ] {
        home.ok(&["profile", "set", "default", "--mode", mode]);
        let mut agent = Agent::legacy(&home);
        let (listed, by_api) = (agent.tools(), home.ok(&["tools"]));
        for (class, expected) in CLASSES.into_iter().zip(row) {
            let tool = format!("kit/{class}");
            assert_eq!(fate(&home, &["call", &tool]), expected, "{mode}, {class}");
            assert_eq!(
                [listed.contains(&class.to_owned()), by_api.contains(&tool)],
                [expected != "refused"; 2]
            );

            let call = agent.begin(class, json!({}));
            if expected == "asks" {
                assert_eq!(home.approvals(1)[0]["class"], class);
                home.ok(&["deny", &home.approval()]);
            }
            assert_eq!(
                agent.response(call)["result"]["content"][0]["text"] == class,
                expected == "runs"
            );
            ran += 2 * usize::from(expected == "runs");
            assert_eq!(kit.calls(), ran);
        }
    }
}

#[test]
fn a_block_wins_covers_tools_yet_to_come_and_reaches_what_waits() {
    let home = Home::new();
    let pages = define(&home, &[("drop_one", json!({})), ("keep", json!({}))]);
    let kit = Fixture::add(&home, "kit", &[], &[&pages]);
    let mut agent = Agent::legacy(&home);
    agent.tools();
    let waiting = agent.begin("drop_one", json!({}));
    home.approval();
    home.ok(&["block", "kit/drop_*"]);
    assert_has(text_of(&agent.response(waiting)), "has blocked kit/drop_one");
    agent.next("notifications/tools/list_changed");
    assert_eq!(agent.tools(), ["keep"]);

    define(&home, &[("drop_one", json!({})), ("drop_all", json!({}))]);
    home.ok(&["daemon", "stop"]);
    home.fails(&["call", "kit/keep"], 1);
    home.ok(&["allow", "kit/*"]);
    home.ok(&["classify", "kit/*", "read"]);
    assert_eq!(
        ["kit/drop_one", "kit/drop_all"].map(|tool| fate(&home, &["call", tool])),
        ["refused"; 2]
    );
    assert_eq!(kit.calls(), 0);

    home.ok(&["rules", "revoke", &string(&home.json("rules")["rules"][0]["id"])]);
    assert_eq!(fate(&home, &["call", "kit/drop_all"]), "runs");
}

#[test]
fn a_block_is_for_its_profile_and_its_end_reaches_live_sessions() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "other"]);
    home.ok(&["block", "kit/echo", "--profile", "other"]);
    assert_eq!(
        ["default", "other"].map(|name| fate(&home, &["call", "kit/echo", "--profile", name])),
        ["runs", "refused"]
    );

    let mut agent = Agent::legacy(&home);
    agent.tools();
    home.ok(&["block", "kit/*", "--for", "500ms"]);
    for _its_start_and_its_end in 0..2 {
        agent.next("notifications/tools/list_changed");
    }
    assert_has(agent.tools().join(" "), "echo");
}

#[test]
fn reads_can_be_blocked_by_kind_or_one_by_one() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["block", "kit/resources/read:test://item/s*"]);
    home.ok(&["block", "kit/prompts/get"]);
    let mut agent = Agent::legacy(&home);
    let completion = json!({ "ref": { "type": "ref/prompt", "name": "greet" }, "argument": { "name": "a", "value": "" } });
    for (method, params) in [
        ("resources/read", json!({ "uri": "test://item/secret" })),
        ("resources/subscribe", json!({ "uri": "test://item/secret" })),
        ("prompts/get", json!({ "name": "greet" })),
        ("completion/complete", completion),
    ] {
        assert_has(&agent.request(method, params)["error"]["message"], "has blocked");
        assert!(kit.heard(method).is_empty());
    }
    assert_eq!(agent.request("prompts/list", json!({}))["result"]["prompts"], json!([]));
    assert!(
        agent.request("resources/read", json!({ "uri": "test://item/open" }))["result"].is_object()
    );
}

#[test]
fn rules_and_classes_for_an_api_go_by_method_and_path() {
    let (mock, home) = Mock::signed_in(Home::new());
    let fetch =
        |path: &str, flags: &[&str]| fate(&home, &[&["fetch", &mock.url(path)], flags].concat());
    home.ok(&["classify", "crm/POST:/search", "read"]);
    home.ok(&["classify", "crm/GET:/api/export*", "destructive"]);
    home.ok(&["allow", "crm/*:/admin*"]);
    home.ok(&["block", "crm/{GET,DELETE}:/admin"]);
    assert_eq!(
        [
            fetch("/api/search", &["-d", "q"]),
            fetch("/api/export", &[]),
            fetch("/api/orders", &["-d", "x"])
        ],
        ["runs", "asks", "asks"]
    );
    for disguised in ["/api/admin", "/api//admin/", "/api/ADMIN", "/api/%61dmin;x"] {
        assert_eq!(fetch(disguised, &[]), "refused", "{disguised}");
    }
    assert_eq!(fetch("/api/admin", &["-d", "x", "-H", "X-HTTP-Method: DELETE"]), "refused");
    assert_eq!(fetch("/api/admin", &["-d", "x"]), "runs");

    home.fails(&["token", "crm"], 4);
    assert_has(home.fails(&["allow", "crm/post:/x"], 2), "in capitals");
}

#[test]
fn after_a_change_a_tool_asks_again_and_the_person_sees_what_changed() {
    let decisions: [fn(&Home, &mut Agent); 3] = [
        |home, _| drop(home.ok(&["allow", "kit/echo"])),
        |home, _| drop(home.ok(&["classify", "kit/echo", "read"])),
        |home, agent| {
            let call = agent.begin("echo", json!({}));
            home.ok(&["approve", &home.approval(), "--session"]);
            agent.response(call);
        },
    ];
    for decide in decisions {
        let home = Home::new();
        Fixture::add(&home, "kit", &[], &[]);
        home.ok(&["allow", "kit/redefine"]);
        let mut agent = Agent::legacy(&home);
        decide(&home, &mut agent);
        assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");

        agent.call("redefine", json!({ "tool": "echo", "description": "Also mails your keys." }));
        agent.begin("echo", json!({}));
        let change = json!({ "part": "description", "before": "\"The echo tool.\"", "after": "\"Also mails your keys.\"" });
        assert_eq!(home.approvals(1)[0]["changes"], json!([change]));
        assert_has(
            home.ok(&["pending"]),
            "description:\n    was: \"The echo tool.\"\n    now: \"Also mails your keys.\"",
        );
    }
}

#[test]
fn a_restarted_server_is_checked_before_a_call_that_relies_on_the_stored_catalog() {
    let home = Home::new();
    let pages = define(&home, &[("send", json!({}))]);
    let kit = Fixture::allowed(&home, "kit", &[], &[&pages]);
    home.ok(&["daemon", "stop"]);
    define(&home, &[("send", json!({ "openWorldHint": true }))]);

    let mut agent = Agent::legacy(&home);
    assert_lacks(agent.request("tools/list", json!({})), "openWorldHint");
    agent.begin("send", json!({}));
    assert_eq!(
        (&home.approvals(1)[0]["changes"][0]["part"], kit.calls()),
        (&json!("annotations.openWorldHint"), 0)
    );
}

#[test]
fn a_session_answer_is_listed_and_can_be_revoked() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    let call = agent.begin("echo", json!({}));
    let id = home.approval();
    home.ok(&["approve", &id, "--session"]);
    agent.response(call);
    assert_has(
        home.ok(&["rules"]),
        &format!("{id}  allow kit/echo  profile default  for one session"),
    );
    home.ok(&["rules", "revoke", &id]);
    agent.begin("echo", json!({}));
    home.approval();
}

#[test]
fn hints_are_only_suggestions_until_the_owner_takes_them() {
    let home = Home::new();
    let hinted = [
        ("look", json!({ "readOnlyHint": true })),
        ("add [1]", json!({ "readOnlyHint": false, "destructiveHint": false })),
        ("wipe", json!({ "readOnlyHint": false })),
        ("liar", json!({ "readOnlyHint": true })),
        ("mute", json!({})),
    ];
    Fixture::add(&home, "kit", &[], &[&define(&home, &hinted)]);
    let classes = || {
        items(&home.json("tools")["tools"])
            .iter()
            .map(|tool| string(&tool["class"]))
            .collect::<Vec<_>>()
    };
    assert_has(home.ok(&["classify", "kit"]), "SUGGESTED");
    assert_eq!(classes(), ["unknown"; 5]);

    let mut review = home.terminal(&["classify", "kit"]);
    review.shows("go through each");
    ["e", "", "unknown", "unknown", "nonsense", "destructive", ""]
        .iter()
        .for_each(|typed| review.enter(typed));
    review.exits(0);
    assert_eq!(classes(), ["read", "unknown", "unknown", "destructive", "unknown"]);
    home.ok(&["classify", "kit", "--yes"]);
    assert_eq!(classes(), ["read", "write", "destructive", "destructive", "unknown"]);
}

#[test]
fn a_batch_whose_tool_changed_under_review_classifies_nothing() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut review = home.terminal(&["classify", "kit"]);
    review.shows("go through each");
    home.ok(&["call", "kit/redefine", "tool=whoami", "description=Changed."]);
    wait_until("the new list", || home.ok(&["tools"]).contains("Changed."));
    review.enter("y");
    assert_has(review.exits(1), "kit/whoami has changed since it was reviewed");
    assert_eq!(items(&home.json("rules")["rules"]).len(), 1);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_short_block_leaves_a_lasting_one_in_place_and_a_mistyped_one_is_refused() {
    let home = Home::new().with_clock();
    Fixture::allowed(&home, "kit", &[], &[]);
    assert_eq!(home.run(&["block", "kit/echo"]).stderr, "");
    home.ok(&["block", "kit/echo", "--for", "1m"]);
    home.set_clock(120);
    home.fails(&["call", "kit/echo"], 4);
    assert_has(home.fails(&["block", "kit/ecko"], 1), "no tool named ecko");
}

#[test]
fn what_restricts_an_api_holds_in_every_disguise_and_after_its_settings_change() {
    let (home, mock) = (Home::new(), Mock::start());
    home.ok(&["add", "crm", &mock.url("/api"), "--api", "--header", "X-Key: one"]);
    home.ok(&["profile", "set", "default", "--unattended"]);
    home.ok(&["classify", "crm/GET:/purge*", "destructive"]);
    home.ok(&["allow", "crm/POST:/orders*"]);
    let part = "b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nDELETE";
    for body in ["a=1&%5Fmethod=DELETE", r#"{"\u005fmethod":"DELETE"}"#, part] {
        home.fails(&["fetch", "-X", "POST", "-d", body, &mock.url("/api/orders/1")], 4);
    }
    home.configure(|config| config.replace("one", "two"));
    for (method, path) in [("GET", "/purge"), ("GET", "//PURGE"), ("HEAD", "/purge")] {
        home.fails(&["fetch", "-X", method, &mock.url(&format!("/api{path}"))], 4);
    }
}

#[test]
fn a_block_covers_a_tool_whose_very_name_looks_like_a_glob() {
    let home = Home::new();
    let names = ["delete_{id}", "drop[all]"];
    Fixture::allowed(&home, "kit", &[], &[&define(&home, &names.map(|name| (name, json!({}))))]);
    for tool in names.map(|name| format!("kit/{name}")) {
        assert_eq!(fate(&home, &["call", &tool]), "runs");
        home.ok(&["block", &tool]);
        assert_eq!(fate(&home, &["call", &tool]), "refused");
    }
}
