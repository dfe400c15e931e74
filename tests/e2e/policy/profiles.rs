//! Each agent gets just what its profile has.

use std::{fs, os::unix::fs::symlink};

use crate::harness::*;

#[test]
fn a_profile_sees_only_its_servers_and_apis() {
    let (mock, home) = Mock::signed_in(Home::new());
    let hidden = Fixture::allowed(&home, "hidden", &[], &[]);
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "narrow", "--servers", "kit"]);
    home.ok(&["daemon", "stop"]);
    let home = home.with("GATEPOST_PROFILE", "narrow");

    let url = mock.url("/api");
    for refused in
        [&["call", "hidden/echo"][..], &["token", "crm"], &["token", &url], &["fetch", &url]]
    {
        assert_has(home.fails(refused, 4), "not available to profile narrow");
    }
    let mut agent =
        Agent::with_flags(&home, &["--server", "hidden", "--server", "kit", "--prefix"]);
    assert!(agent.tools().iter().all(|tool| tool.starts_with("kit_")));
    assert!(agent.call("hidden_echo", json!({}))["error"].is_object());
    assert_eq!(
        home.profile_api("narrow").post("/v1/consents", json!({ "label": "crm" })).status,
        403
    );
    let snapshot =
        gatepost_client::Agent::at(home.socket_of("narrow")).events(None).unwrap().next();
    ["hidden", "crm"]
        .iter()
        .for_each(|label| assert_lacks(format!("{snapshot:?} {}", home.json("tools")), label));
    assert_eq!(hidden.pids().len(), 1);
}

#[test]
fn a_change_reaches_live_sessions_and_pending_approvals_at_once() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &["--share", "session"], &[]);
    home.ok(&["profile", "add", "worker"]);
    let mut agent = Agent::with_flags(&home, &["--profile", "worker"]);
    for (change, undo, cause) in [
        (["--mode", "read-only"], ["--mode", "ask"], "in mode read-only"),
        (["--servers", "none"], ["--servers", "all"], "not available to profile worker"),
    ] {
        assert!(!agent.tools().is_empty());
        let call = agent.begin("echo", json!({}));
        let id = home.approval();
        home.ok(&[&["profile", "set", "worker"], &change[..]].concat());
        assert_has(text_of(&agent.response(call)), cause);
        home.fails(&["approve", &id], 1);
        agent.next("notifications/tools/list_changed");
        assert!(agent.tools().is_empty());
        home.ok(&[&["profile", "set", "worker"], &undo[..]].concat());
        agent.next("notifications/tools/list_changed");
    }

    let call = agent.begin("echo", json!({}));
    home.approval();
    home.ok(&["profile", "remove", "worker"]);
    assert!(agent.response(call)["result"]["isError"] != false);
    wait_until("its server to end", || kit.living() == 0);
    assert_eq!((kit.calls(), home.approvals(0).len()), (0, 0));
}

#[test]
fn a_yes_that_was_not_yet_used_does_not_outlive_the_policy_that_it_was_given_under() {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "set", "default", "--approval-wait", "50ms"]);
    let mut agent = Agent::legacy(&home);
    agent.call("echo", json!({}));
    home.approve();
    home.ok(&["profile", "set", "default", "--mode", "off"]);
    home.ok(&["profile", "set", "default", "--mode", "ask"]);
    assert_has(text_of(&agent.call("echo", json!({}))), "still waiting");
    assert_eq!(kit.calls(), 0);
}

#[test]
fn a_session_can_only_tighten() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let api = home.agent_api();
    let session = api.post("/v1/sessions", json!({ "mode": "auto" })).json();
    assert_eq!(session["mode"], "ask");
    let id = string(&session["id"]);
    let tighten =
        |by: Value| api.send("PATCH", &format!("/v1/sessions/{id}"), &[], &by.to_string()).json();

    let call = Running::start(home.command(&["call", "kit/echo"]).env("GATEPOST_SESSION", &id));
    home.approval();
    assert_eq!(tighten(json!({ "mode": "read-only" }))["mode"], "read-only");
    assert_has(call.finish().fails(4), "read-only");
    tighten(json!({ "servers": [] }));
    assert_eq!(tighten(json!({ "mode": "auto", "servers": ["kit"] }))["mode"], "read-only");
    assert_eq!(api.get(&format!("/v1/tools?session={id}")).json()["servers"], json!([]));
}

#[test]
fn a_confined_profile_gets_no_token_and_no_sign_in_url_until_it_is_given_them() {
    let (mock, home) = Mock::added(Home::new(), &[]);
    home.ok(&["add", "notes", &mock.url("/mcp")]);
    home.ok(&["profile", "add", "boxed", "--confined"]);
    let (api, command) = (home.profile_api("boxed"), home.command(&["mcp", "--profile", "boxed"]));
    let mut agent = Agent::start(command, Era::Legacy, json!({ "elicitation": { "url": {} } }));
    assert_has(text_of(&agent.call("notes_sign_in", json!({}))), "gatepost login notes");
    let fetched = api.send("GET", "/v1/fetch", &[("gatepost-url", &mock.url("/api"))], "");
    assert_eq!(
        (fetched.error_code(), &fetched.json()["error"]["consent"]),
        ("sign_in_required".to_owned(), &Value::Null)
    );

    // The owner is still shown them.
    let path = format!("/v1/consents/{}", string(&home.json("pending")["consents"][0]["id"]));
    let refusals = [
        api.get(&path),
        api.send("DELETE", &path, &[], ""),
        api.post("/v1/consents", json!({ "label": "crm" })),
    ];
    assert!(refusals.iter().all(|reply| reply.status == 403));
    let snapshot = gatepost_client::Agent::at(home.socket_of("boxed")).events(None).unwrap().next();
    assert_lacks(format!("{snapshot:?} {:?}", agent.leftovers()), "authorize");

    home.login(&["crm"]);
    home.ok(&["fetch", &mock.url("/api"), "--profile", "boxed"]);
    assert_has(home.fails(&["token", "crm", "--profile", "boxed"], 4), "may not have the token");
    home.ok(&["profile", "set", "boxed", "--tokens", "crm", "--consents"]);
    home.ok(&["token", "crm", "--profile", "boxed"]);
    assert_eq!(api.post("/v1/consents", json!({ "label": "notes" })).status, 201);
}

#[test]
fn a_workspace_must_lie_under_a_granted_directory_and_stay_there() {
    let home = Home::new();
    let kit = Fixture::allowed(&home, "kit", &["--share", "workspace"], &[]);
    ["granted/inner", "granted-not", "private"]
        .iter()
        .for_each(|name| fs::create_dir_all(home.path(name)).unwrap());
    symlink(home.path("private"), home.path("granted/link")).unwrap();
    home.ok(&["profile", "add", "boxed", "--confined", "--workspace", "granted"]);
    let api = home.profile_api("boxed");
    let open = |name: &str| api.post("/v1/sessions", json!({ "workspace": home.path(name) }));
    let refusals = ["private", "absent", "granted-not", "granted/link", "granted/../private"]
        .map(|name| open(name).body);
    assert!(
        refusals.iter().all(|refusal| refusal.contains("not granted") && *refusal == refusals[0])
    );
    assert_has(home.fails(&["call", "kit/whoami", "--profile", "boxed"], 4), "runs in a workspace");

    let session = open("granted/inner").json()["id"].take();
    fs::remove_dir(home.path("granted/inner")).unwrap();
    symlink(home.path("private"), home.path("granted/inner")).unwrap();
    let swapped =
        api.post("/v1/calls", json!({ "session": session, "server": "kit", "tool": "whoami" }));
    assert_eq!(swapped.error_code(), "forbidden");
    assert_eq!(kit.calls(), 0);
}

#[test]
fn an_unattended_profile_never_waits_and_the_audit_names_the_rule_that_would_allow_it() {
    let (home, odd) = (Home::new(), "it's a [tool]*; touch pasted");
    let tools = [odd, "plain", "other"].map(|name| json!({ "name": name, "inputSchema": {} }));
    let pages =
        format!("--pages={}", home.write("pages", json!({ "": { "tools": tools } }).to_string()));
    Fixture::add(&home, "kit", &[], &[&pages]);
    home.ok(&["profile", "add", "night", "--unattended"]);
    let mut agent = Agent::with_flags(&home, &["--profile", "night"]);
    for tool in ["plain", odd, "plain"] {
        let refusal = text_of(&agent.call(tool, json!({})));
        assert_has(&refusal, "unattended");
        assert_lacks(refusal, "gatepost allow");
    }
    assert_eq!(home.json("pending")["approvals"], json!([]));

    let missed = home.ok(&["audit", "--missed"]);
    assert!(missed.starts_with("2 calls") && missed.lines().count() == 4, "{missed}");
    for line in missed.lines().skip(1).step_by(2) {
        Running::start(home.program("sh").args(["-c", &line[line.find("gatepost").unwrap()..]]))
            .finish()
            .ok();
    }
    assert_eq!(["plain", odd].map(|tool| text_of(&agent.call(tool, json!({})))), ["plain", odd]);
    home.fails(&["call", "kit/other", "--profile", "night"], 4);
    assert!(!fs::exists(home.path("pasted")).unwrap());
}

#[test]
fn a_later_profile_or_label_of_the_same_name_inherits_nothing() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "worker", "--servers", "kit"]);
    home.ok(&["allow", "kit/*", "--profile", "worker"]);
    let endpoint = home.ok(&["endpoint", "--profile", "worker"]);
    home.ok(&["profile", "remove", "worker"]);
    assert_has(home.fails(&["tools", "--profile", "worker"], 1), "no profile named worker");
    home.ok(&["profile", "add", "worker", "--servers", "kit"]);
    assert_eq!(
        (&home.json("rules")["rules"], Web::default().get(&endpoint).status),
        (&json!([]), 401)
    );

    home.ok(&["remove", "kit"]);
    Fixture::add(&home, "kit", &[], &[]);
    assert_eq!(home.ok(&["tools", "--profile", "worker"]), "");
}

#[test]
fn profiles_are_edited_in_place_and_a_mistake_changes_nothing() {
    let home = Home::new();
    home.configure(|_| {
        "[profiles.worker] # Mine.\nmode = 'auto' # For now.\nservers = 'none'\n".to_owned()
    });
    home.ok(&["profile", "set", "worker", "--mode", "ask", "--forward"]);
    let config = home.config();
    assert_eq!(
        config,
        "[profiles.worker] # Mine.\nmode = \"ask\" # For now.\nservers = 'none'\nforward = true\n"
    );
    for (args, code, cause) in [
        (&["add", "worker"][..], 1, "already exists"),
        (&["set", "nobody", "--forward"], 1, "no profile named nobody"),
        (&["set", "worker", "--servers", "typo"], 1, "no server or API named typo"),
        (&["set", "worker", "--workspace", "absent"], 2, "cannot use the directory absent"),
        (&["set", "worker", "--mode", "yolo"], 2, "read-only"),
        (&["remove", "default"], 2, "always exists"),
    ] {
        assert_has(home.fails(&[&["profile"], args].concat(), code), cause);
    }
    assert_eq!(home.config(), config);
    let listed = parse(&home.ok(&["profile", "list", "--json"]))["profiles"].take();
    assert_eq!([&listed[0]["forward"], &listed[1]["forward"]], [false, true]);
}

#[test]
fn a_new_profile_inherits_nothing_from_one_that_was_removed_by_hand() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let without = home.config();
    home.ok(&["profile", "add", "night"]);
    home.ok(&["allow", "kit/echo", "--profile", "night"]);
    home.configure(|_| without);
    home.ok(&["profile", "add", "night", "--unattended"]);
    home.fails(&["call", "kit/echo", "--profile", "night"], 4);
}
