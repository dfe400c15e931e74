//! Sign in once, share the servers, approve each call.

use std::{collections::HashSet, fs, path::Path};

use crate::harness::*;

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn racing_callers_share_one_refresh_and_the_sign_in_survives_a_kill() {
    let home = Home::new().without("GATEPOST_KEY_FILE");
    let keyring = Keyring::start(&home);
    let provider = Oidc::start(&home, &["--first-lifetime=6"]);
    home.ok(&["add", "crm", &provider.url("/odata"), "--api"]);
    home.login(&["crm"]);
    let first = home.ok(&["token", "crm"]);
    assert_eq!(provider.seen()["grants"], json!(["authorization_code"]));
    wait_until("the token to expire", || !provider.accepts(&first));

    let racers: Vec<Running> = (0..20).map(|_| home.start(&["token", "crm"])).collect();
    let tokens: HashSet<String> = racers.into_iter().map(|racer| racer.finish().ok()).collect();
    let [second] = &Vec::from_iter(tokens)[..] else { panic!("the callers got different tokens") };
    assert!(provider.accepts(second));
    assert_eq!(provider.seen()["grants"], json!(["authorization_code", "refresh_token"]));

    home.kill_daemon();
    assert_eq!(&home.ok(&["token", "crm"]), second);
    // Only the rotated refresh token can do this; the spent one would end the whole family.
    assert!(provider.accepts(&home.renew("crm", second).ok()));
    assert_eq!(provider.seen()["refusals"], json!([]));
    assert_eq!(keyring.item_count(&home), 1);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn eight_official_clients_share_one_server_and_nothing_is_written_without_leave() {
    let home = Home::new();
    let files = home.path("files");
    fs::create_dir(&files).unwrap();
    let tools =
        home.ok(&["add", "files", "--", "node", &official_server("server-filesystem"), &files]);
    assert_has(tools, "write_file");

    let start = |index: usize| {
        let arguments = json!({ "path": format!("{files}/{index}.txt"), "content": "written" });
        let steps = json!([["call", { "name": "write_file", "arguments": arguments }]]);
        let steps = home.write(&format!("steps-{index}.json"), steps.to_string());
        let kind = ["sdk", "legacy", "modern"][index % 3];
        let client = [&fixture_file("client.js"), kind, &steps, "gatepost", "mcp"];
        Running::start(home.program("node").args(client))
    };
    let clients: Vec<Running> = (0..8).map(start).collect();
    let approvals = home.approvals(8);
    assert_eq!(fs::read_dir(&files).unwrap().count(), 0);
    assert_eq!(processes_with(&files), 1);

    for approval in approvals {
        let id = string(&approval["id"]);
        match string(&approval["arguments"]["path"]).ends_with("/0.txt") {
            true => home.ok(&["deny", &id, "--reason", "not in that folder"]),
            false => home.ok(&["approve", &id]),
        };
    }
    for (index, client) in clients.into_iter().enumerate() {
        let result = parse(&client.finish().ok())[0]["result"].take();
        assert_eq!(Path::new(&format!("{files}/{index}.txt")).exists(), index > 0);
        assert_eq!(result["isError"] == true, index == 0);
        assert_has(result, if index == 0 { "not in that folder" } else { "Successfully wrote" });
    }
}

fn processes_with(argument: &str) -> usize {
    let command_lines = fs::read_dir("/proc").unwrap().flatten();
    let command_lines =
        command_lines.filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok());
    command_lines.filter(|line| line.split('\0').any(|word| word == argument)).count()
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs oidc-provider")]
fn a_protected_server_is_added_signed_in_to_and_called_and_the_agent_never_sees_its_token() {
    let home = Home::new();
    let provider = Oidc::start(&home, &[]);
    let added = home.run(&["add", "remote", &provider.url("/mcp")]);
    assert_has(&added.stderr, "gatepost login remote");
    added.ok();
    home.fails(&["call", "remote/whoami"], 3);
    home.login(&["remote"]);

    let mut agent = Agent::legacy(&home);
    assert_eq!(agent.tools(), ["whoami"]);
    let call = agent.begin("whoami", json!({}));
    home.approve();
    let result = agent.response(call);
    assert_eq!(text_of(&result), "You are alice.");

    let (api, url) = (home.agent_api(), provider.url("/mcp"));
    let refusals = [
        api.post("/v1/token", json!({ "label": "remote" })),
        api.post("/v1/token", json!({ "url": url })),
        api.post("/v1/acquire", json!({ "label": "remote" })),
        api.send("GET", "/v1/fetch", &[("gatepost-url", &url)], ""),
    ];
    assert!(refusals.iter().all(|reply| reply.error_code() == "forbidden"));
    assert_has(home.fails(&["token", "remote"], 4), "does not export");
    let token = string(&provider.seen()["tokens"][0]);
    assert_lacks(
        format!("{result} {refusals:?} {:?} {}", api.get("/v1/tools"), home.json("status")),
        &token,
    );
}

#[test]
fn nothing_on_the_agent_socket_approves_a_call_or_adds_a_server() {
    let home = Home::new();
    let server = Fixture::add(&home, "kit", &[], &[]);
    let call = home.start(&["call", "kit/echo"]);
    let (id, config, api) = (home.approval(), home.config(), home.agent_api());

    let label = json!({ "label": "more", "settings": { "command": "true" } }).to_string();
    let rule = json!({ "label": "kit", "pattern": "*" }).to_string();
    let (approve, deny) =
        (format!("/v1/approvals/{id}/approve"), format!("/v1/approvals/{id}/deny"));
    let around = format!("/v1/consents/..%2Fapprovals%2F{id}%2Fapprove");
    for (path, body) in [
        (&*approve, "{}"),
        (&*deny, "{}"),
        (&*around, "{}"),
        ("/v1/labels", &label),
        ("/v1/labels/kit", ""),
        ("/v1/rules", &rule),
        ("/v1/pending", ""),
        ("/v1/audit", ""),
        ("/v1/profiles", r#"{"name":"more"}"#),
        ("/v1/profiles/default", r#"{"forward":true}"#),
        ("/v1/labels/kit/classes", r#"{"tools":[]}"#),
        ("/v1/status", ""),
        ("/v1/secrets/name", r#"{"value":"x"}"#),
        ("/v1/slots/kit", ""),
        ("/v1/consents/any/redirect", r#"{"url":"x"}"#),
        ("/v1/store/reset", ""),
        ("/v1/endpoint", ""),
        ("/v1/reload", ""),
        ("/v1/settings", ""),
        ("/v1/stop", ""),
    ] {
        for method in ["GET", "POST", "PUT", "PATCH", "DELETE"] {
            let status = api.send(method, path, &[], body).status;
            assert!([404, 405].contains(&status), "{method} {path}: {status}");
        }
    }
    let session = string(&home.approvals(1)[0]["session"]);
    assert_eq!(
        api.post(&format!("/v1/sessions/{session}/approvals/{id}/approve"), json!({})).status,
        403
    );
    let mut agent = Agent::legacy(&home);
    assert_eq!(agent.request("gatepost/approve", json!({ "id": id }))["error"]["code"], -32601);
    assert_eq!((home.approval(), home.config(), server.calls()), (id, config, 0));

    assert_eq!(home.control_api().post(&approve, json!({})).status, 204);
    assert_eq!(call.finish().ok(), "{}");
}

#[test]
fn a_missing_or_mute_server_is_skipped_with_a_reason_while_the_others_work() {
    let home = Home::new();
    assert_has(
        home.fails(&["add", "gone", "--", "no-such-program"], 1),
        "no-such-program was not found",
    );
    let mute = ["add", "mute", "--connect-timeout", "300ms", "--", "sleep", "600"];
    assert_has(home.fails(&mute, 1), "did not answer within 300ms");
    assert_has(
        home.fails(&["add", "quits", "--", "sh", "-c", "sleep 600 & exit 7"], 1),
        "exit status: 7",
    );
    let closed = format!("http://127.0.0.1:{}/mcp", free_port());
    assert_has(home.fails(&["add", "closed", &closed], 1), "cannot reach closed");
    Fixture::allowed(&home, "kit", &[], &[]);

    for _fresh_daemon in [false, true] {
        assert_eq!(text_of(&Agent::legacy(&home).call("echo", json!({ "n": 1 }))), r#"{"n":1}"#);
        let servers = home.json("tools")["servers"].take();
        let states: Vec<_> =
            items(&servers).iter().map(|server| string(&server["state"])).collect();
        assert_eq!(states, ["skipped", "skipped", "skipped", "skipped", "attached"]);
        assert_has(&home.server("gone")["reason"], "was not found");
        assert_has(&home.server("mute")["reason"], "did not answer");
        home.ok(&["daemon", "stop"]);
    }
}

#[test]
fn a_bad_url_label_or_request_gets_a_clear_error_and_changes_nothing() {
    let home = Home::new();
    home.ok(&["add", "crm", "http://127.0.0.1:9/api", "--api"]);
    let config = home.config();
    for (args, code, cause) in [
        (&["add", "x", "http://example.test/mcp"][..], 2, "plain http"),
        (&["add", "x", "ftp://example.test"], 2, "not an https or http URL"),
        (&["add", "x", "example.test/mcp"], 2, "not a valid URL"),
        (&["add", "x", "./server"], 2, "LABEL -- COMMAND"),
        (&["add", "x", "npx", "-y", "server"], 2, "LABEL -- COMMAND"),
        (&["daemon", "status"], 2, "gatepost status"),
        (&["daemon", "restart"], 2, "gatepost daemon stop"),
        (&["add", "x"], 2, "give a URL or a command"),
        (&["add", "x", "--scope", "a", "--", "true"], 2, "oauth applies only to a URL"),
        (
            &["add", "x", "https://example.test", "--grant", "client-credentials"],
            2,
            "--client-secret-file",
        ),
        (&["add", "../x", "--", "true"], 2, "not a valid name"),
        (&["add", "", "--", "true"], 2, "not a valid name"),
        (&["add", "crm", "--", "true"], 1, "crm already exists"),
        (&["remove", "nobody"], 1, "no server or API named nobody"),
        (&["token", "nobody"], 1, "no server or API named nobody"),
        (&["token", "crm", "--profile", "nobody"], 1, "no profile named nobody"),
        (&["call", "crm"], 2, "LABEL/TOOL"),
        (&["call", "crm/x"], 1, "crm has no tool named x"),
        (&["restart", "crm"], 2, "is an API"),
        (&["mcp", "--server", "nobody"], 1, "no server or API named nobody"),
        (&["approve", "../../shutdown"], 1, "no such approval"),
    ] {
        assert_has(home.fails(args, code), cause);
    }

    let (api, deep) = (home.control_api(), "[".repeat(100_000));
    for body in
        ["[]", "{", r#"{"label":7}"#, r#"{"label":"x","settings":{"comand":"true"}}"#, &deep]
    {
        let reply = api.send("POST", "/v1/labels", &[], body);
        assert_eq!((reply.status, reply.error_code()), (400, "invalid_request".to_owned()));
        assert!(
            reply.json()["error"]["hint"].is_string()
                && reply.json()["error"]["retryable"] == false
        );
    }
    let large = json!({ "label": "x", "settings": { "command": "x".repeat(1 << 20) } });
    assert_has(api.post("/v1/labels", large).body, "limit of 1 MiB");
    assert_eq!(home.config(), config);
}
