//! Official clients get the same from official servers, through Gatepost or directly.

use std::fs;

use crate::harness::*;

const CLIENTS: [(&str, &str); 5] = [
    ("client.js", "sdk"),
    ("client.js", "legacy"),
    ("client.js", "modern"),
    ("client.py", "legacy"),
    ("client.py", "auto"),
];

fn survey(home: &Home, (script, kind): (&str, &str), steps: &Value, command: &[&str]) -> Value {
    let runner =
        if script.ends_with(".py") { component("python/bin/python") } else { "node".to_owned() };
    let steps = home.write("steps.json", steps.to_string());
    let mut client = home.program(&runner);
    let mut outcomes = parse(
        &Running::start(client.args([&fixture_file(script), kind, &steps]).args(command))
            .finish()
            .ok(),
    );
    // These describe the hop and not the answer.
    for result in outcomes
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .filter_map(|outcome| outcome["result"].as_object_mut())
    {
        result.retain(|member, _| {
            !["_meta", "resultType", "ttlMs", "cacheScope"].contains(&member.as_str())
        });
    }
    outcomes
}

/// Compares each client's two views. A server of 2025 cannot be reached directly in 2026, so there
/// the same client's legacy mode sets the standard. Gives the last view.
fn compare(home: &Home, era: Era, command: &[&str], steps: Value) -> Value {
    home.ok(&[&["add", "real", "--"], command].concat());
    home.ok(&["allow", "real/*"]);
    let mut direct = Value::Null;
    for client in CLIENTS {
        if era == Era::Modern || client.1 == "legacy" || client.1 == "sdk" {
            direct = survey(home, client, &steps, command);
        }
        let mut relayed = survey(home, client, &steps, &["gatepost", "mcp"]);
        let mut expected = direct.clone();
        if ["modern", "auto"].contains(&client.1) {
            // Revision 2026-07-28 has no such member, and its clients drop it.
            for tools in [&mut relayed, &mut expected].map(|view| &mut view[0]["result"]["tools"]) {
                tools
                    .as_array_mut()
                    .unwrap()
                    .iter_mut()
                    .for_each(|tool| drop(tool.as_object_mut().unwrap().remove("execution")));
            }
        }
        // Gatepost drives a task for a client that knows none, so no tool needs one.
        let needs = r#""taskSupport":"required""#;
        expected = parse(&expected.to_string().replace(needs, r#""taskSupport":"optional""#));
        for ((step, relayed), expected) in
            items(&steps).iter().zip(items(&relayed)).zip(items(&expected))
        {
            assert_eq!(relayed, expected, "{client:?} {step}");
        }
    }
    direct
}

fn call(name: &str, arguments: Value) -> Value {
    json!(["call", { "name": name, "arguments": arguments }])
}

#[test]
fn server_everything_is_the_same_with_progress_elicitation_and_sampling() {
    let prompt = json!({ "type": "ref/prompt", "name": "completable-prompt" });
    let steps = json!([
        ["lists"],
        call("trigger-long-running-operation", json!({ "duration": 0.3, "steps": 3 })),
        call("trigger-elicitation-request", json!({})),
        call("trigger-sampling-request", json!({ "prompt": "Hello?" })),
        call("get-structured-content", json!({ "location": "Chicago" })),
        call("get-annotated-message", json!({ "messageType": "error", "includeImage": true })),
        call("get-resource-links", json!({ "count": 2 })),
        call("get-sum", json!({ "a": "not a number" })),
        ["prompt", { "name": "args-prompt", "arguments": { "city": "Oslo" } }],
        ["read", { "uri": "demo://resource/static/document/architecture.md" }],
        ["complete", { "ref": prompt, "argument": { "name": "department", "value": "E" } }],
    ]);
    let seen =
        compare(&Home::new(), Era::Legacy, &["node", &official_server("server-everything")], steps);
    assert_eq!(seen[1]["heard"][1], json!({ "progress": 2.0, "total": 3.0 }));
    assert_has(&seen[2]["result"], "A name");
    assert_has(&seen[3]["result"], "A sample.");
}

#[test]
fn server_everything_tells_each_kind_of_client_of_updates() {
    let (uri, server) =
        ("demo://resource/static/document/architecture.md", official_server("server-everything"));
    let steps = json!([["subscribe", { "uri": uri }], call("toggle-subscriber-updates", json!({})), ["updated"]]);
    let home = Home::new();
    home.ok(&["add", "real", "--share", "session", "--", "node", &server]);
    home.ok(&["allow", "real/*"]);
    for client in CLIENTS {
        assert_eq!(
            survey(&home, client, &steps, &["gatepost", "mcp"])[2]["result"],
            uri,
            "{client:?}"
        );
    }
}

#[test]
fn the_filesystem_server_is_the_same() {
    let home = Home::new();
    let note = home.write("files/note.txt", "é\u{2028}\"quoted\"\r\n");
    let steps = json!([
        ["lists"],
        call("read_text_file", json!({ "path": note })),
        call("list_directory", json!({ "path": home.path("files") })),
        call("read_text_file", json!({ "path": home.path("store.key") })),
    ]);
    let seen = compare(
        &home,
        Era::Legacy,
        &["node", &official_server("server-filesystem"), &home.path("files")],
        steps,
    );
    assert_eq!(seen[1]["result"]["content"][0]["text"], fs::read_to_string(note).unwrap());
    assert_eq!(seen[3]["result"]["isError"], true);
}

#[test]
fn the_memory_server_is_the_same() {
    let home = Home::new();
    let entity = json!({ "name": "gate", "entityType": "thing", "observations": ["stands"] });
    let steps = json!([
        ["lists"],
        call("create_entities", json!({ "entities": [entity] })),
        call("read_graph", json!({})),
        call("delete_entities", json!({ "entityNames": ["gate"] })),
    ]);
    let file = format!("MEMORY_FILE_PATH={}", home.path("memory.jsonl"));
    let seen = compare(
        &home,
        Era::Legacy,
        &["env", &file, "node", &official_server("server-memory")],
        steps,
    );
    assert_eq!(seen[2]["result"]["structuredContent"]["entities"], json!([entity]));
}

#[test]
fn the_time_server_is_the_same() {
    let zones =
        json!({ "source_timezone": "Asia/Tokyo", "time": "12:00", "target_timezone": "UTC" });
    let steps = json!([["lists"], call("convert_time", zones)]);
    let server = component("python/bin/mcp-server-time");
    let seen = compare(&Home::new(), Era::Modern, &[&server, "--local-timezone=UTC"], steps);
    assert_has(&seen[1]["result"], "T03:00:00");
}

#[test]
fn the_git_server_is_the_same() {
    let home = Home::new();
    home.write("project/new.txt", "");
    Running::start(home.program("git").args(["init", "project"])).finish().ok();
    let steps =
        json!([["lists"], call("git_status", json!({ "repo_path": home.path("project") }))]);
    let seen = compare(&home, Era::Modern, &[&component("python/bin/mcp-server-git")], steps);
    assert_has(&seen[1]["result"], "new.txt");
}
