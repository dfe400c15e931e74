//! Each limit at its very value and one past it, in a daemon that is killed if it takes too much.

use std::{
    io::{Read, Write},
    os::unix::net::UnixStream,
};

use crate::harness::*;

const MESSAGE: usize = 64 << 20;
const DOCUMENT: usize = 1 << 20;

/// Its servers inherit the caps. They are far above what is needed, and far below no bound at all.
fn capped(home: &Home) -> Running {
    home.daemon_with_limits(&[&format!("-d {}", 2 * 1024 * 1024), "-t 120"])
}

/// `frame`, with its `@` replaced by as many bytes as make the whole this long.
fn padded(frame: &str, length: usize) -> String {
    frame.replace('@', &"x".repeat(length + 1 - frame.len()))
}

/// The daemon holds all but one byte of the largest message for as long as this is open.
fn unfinished_message(socket: &str) -> UnixStream {
    let mut stream = UnixStream::connect(socket).unwrap();
    write!(stream, "POST /v1/calls HTTP/1.1\r\nHost: x\r\nContent-Length: {MESSAGE}\r\n\r\n")
        .and_then(|()| stream.write_all(&vec![b' '; MESSAGE - 1]))
        .unwrap();
    stream
}

#[test]
fn a_message_may_have_64_mib() {
    let home = Home::new();
    let _daemon = capped(&home);
    Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    let call = r#"{"jsonrpc":"2.0","id":90,"method":"tools/call","params":{"name":"measure","arguments":{"filler":"@"}}}"#;
    agent.write(padded(call, MESSAGE));
    assert_eq!(text_of(&agent.response(90)), (MESSAGE + 1 - call.len()).to_string());
    agent.write(padded(call, MESSAGE + 1));
    assert_has(&agent.response(90)["error"]["message"], "limit of 64 MiB");
    assert_eq!(text_of(&agent.call("big", json!({ "bytes": MESSAGE - 100 }))).len(), MESSAGE - 100);
}

#[test]
fn a_fetched_body_may_have_64_mib_and_any_other_1_mib() {
    let home = Home::new();
    let _daemon = capped(&home);
    let (mock, home) = Mock::signed_in(home);
    home.ok(&["allow", "crm/POST:*"]);
    let (api, url) = (home.agent_api(), mock.url("/api"));
    let fetch =
        |length| api.send("POST", "/v1/fetch", &[("gatepost-url", &url)], &padded("@", length));
    assert_eq!(fetch(MESSAGE).status, 200);
    assert_has(fetch(MESSAGE + 1).body, "limit of 64 MiB");

    let open = |length| api.send("POST", "/v1/sessions", &[], &padded(r#"{"client":"@"}"#, length));
    assert_eq!(open(DOCUMENT).status, 201);
    assert_has(open(DOCUMENT + 1).body, "limit of 1 MiB");

    let renew = |length, token: &str| {
        let reply = format!(r#"{{"access_token":"at-{length}","padding":"@"}}"#);
        mock.always("/token", Act::text(200, &padded(&reply, length)));
        home.renew("crm", token)
    };
    let token = renew(DOCUMENT, &home.ok(&["token", "crm"])).ok();
    assert_eq!(token, format!("at-{DOCUMENT}"));
    assert_has(renew(DOCUMENT + 1, &token).fails(5), "larger than 1 MiB");
}

#[test]
fn a_call_may_nest_128_levels() {
    let home = Home::new();
    let _daemon = capped(&home);
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    // The parameters and the arguments are two of the levels.
    let mut call = |levels: usize| {
        let nested = "[".repeat(levels - 2) + &"]".repeat(levels - 2);
        agent.write(format!(
            r#"{{"jsonrpc":"2.0","id":90,"method":"tools/call","params":{{"name":"echo","arguments":{{"a":{nested}}}}}}}"#
        ));
        agent.response(90)
    };
    assert_has(text_of(&call(128)), "[[[");
    for levels in [129, 5_000_000] {
        assert_has(&call(levels)["error"]["message"], "128 levels");
    }
    assert_eq!(kit.calls(), 1);
}

#[test]
fn a_server_may_have_10000_tools_and_one_with_more_is_skipped_alone() {
    let home = Home::new();
    let _daemon = capped(&home);
    let add = |label: &str, count: usize| {
        let tool = |at| json!({ "name": format!("t{at}"), "inputSchema": { "type": "object" } });
        let pages = json!({ "": { "tools": Value::from_iter((0..count).map(tool)) } });
        let pages = format!("--pages={}", home.write(label, pages.to_string()));
        Fixture::new(&home, label, &[&pages]).try_add(&home, label, &[])
    };
    assert_has(add("over", 10_001).fails(1), "limit of 10000");
    add("under", 10_000).ok();
    assert_eq!(Agent::legacy(&home).tools().len(), 10_000);
}

#[test]
fn a_profile_may_have_4096_sessions_and_cannot_use_up_anothers() {
    let home = Home::new();
    let _daemon = capped(&home);
    home.ok(&["profile", "add", "other"]);
    let api = home.agent_api();
    let open = || api.post("/v1/sessions", json!({}));
    let ids = Vec::from_iter((0..4096).map(|_| string(&open().json()["id"])));
    assert_eq!(open().error_code(), "limit_reached");

    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["call", "kit/echo", "--profile", "other"]);
    api.send("DELETE", &format!("/v1/sessions/{}", ids[0]), &[], "");
    assert_eq!(open().status, 201);
}

#[test]
fn a_session_may_have_1024_calls_in_flight_and_a_profile_4096() {
    let home = Home::new();
    let _daemon = capped(&home);
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "other"]);
    let mut agents = [(); 4].map(|()| Agent::legacy(&home));
    for (earlier, agent) in agents.iter_mut().enumerate() {
        (0..1024).for_each(|_| _ = agent.begin("hang", json!({})));
        wait_until("the calls", || kit.calls() == 1024 * (earlier + 1));
        assert_has(text_of(&agent.call("echo", json!({}))), "1024 requests in flight");
    }
    assert_has(home.fails(&["call", "kit/echo"], 5), "4096 calls");
    home.ok(&["call", "kit/echo", "--profile", "other"]);

    drop(agents);
    wait_until("room", || home.run(&["call", "kit/echo"]).code == Some(0));
}

#[test]
fn a_profile_may_have_512_mib_of_unfinished_messages_and_small_ones_still_pass() {
    let home = Home::new();
    let _daemon = capped(&home);
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["profile", "add", "other"]);
    let (socket, mut agent) = (home.socket_of("default"), Agent::legacy(&home));
    let begin = || unfinished_message(&socket);
    let large = json!({ "filler": "x".repeat(DOCUMENT) });
    let call = json!({ "server": "kit", "tool": "measure", "arguments": large });
    let mut unfinished = Vec::from_iter((0..7).map(|_| begin()));
    assert_eq!(home.agent_api().post("/v1/calls", call.clone()).status, 200);

    unfinished.push(begin());
    home.ok(&["call", "kit/echo"]);
    assert_has(&agent.call("measure", large.clone())["error"]["message"], "512 MiB");
    assert_eq!(home.profile_api("other").post("/v1/calls", call).status, 200);

    drop(unfinished);
    wait_until("room", || agent.call("measure", large.clone())["error"].is_null());
}

#[test]
fn unread_answers_and_host_tools_count_against_the_same_512_mib() {
    let home = Home::new();
    let _daemon = capped(&home);
    let tool = |at| json!({ "name": format!("t{at}"), "description": "x".repeat(DOCUMENT), "inputSchema": { "type": "object" } });
    let pages = json!({ "": { "tools": Value::from_iter((0..10).map(tool)) } });
    Fixture::add(
        &home,
        "kit",
        &[],
        &[&format!("--pages={}", home.write("pages", pages.to_string()))],
    );
    home.ok(&["profile", "add", "other"]);
    let (socket, api) = (home.socket_of("default"), home.agent_api());
    let _unfinished = [(); 7].map(|()| unfinished_message(&socket));

    // Each answer has 20 MiB, so three fit into the 64 that are left.
    let ask = || {
        let (mut stream, mut status) = (UnixStream::connect(&socket).unwrap(), [0; 12]);
        stream.write_all(b"GET /v1/tools HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
        stream.read_exact(&mut status).unwrap();
        (String::from_utf8_lossy(&status[9..]).into_owned(), stream)
    };
    let (statuses, unread): (Vec<_>, Vec<_>) = (0..4).map(|_| ask()).unzip();
    assert_eq!(statuses, ["200", "200", "200", "429"]);
    assert_eq!(home.profile_api("other").get("/v1/tools").status, 200);

    let tools = Value::from_iter(
        (0..20_000).map(|at| json!({ "name": format!("t{at}"), "class": "read" })),
    );
    let open = || api.post("/v1/sessions", json!({ "host_tools": tools }));
    assert_eq!(open().error_code(), "limit_reached");
    drop(unread);
    wait_until("room", || open().status == 201);
}

/// Sends 40 of a request for a list of 10,000 tools, reads no answer, and gives the daemon's peak in MiB.
fn peak_with_unread_lists<Stream: Read + Write>(
    connect: impl Fn(&Home) -> (Stream, String),
) -> f64 {
    let home = Home::new();
    let tool = |at| json!({ "name": format!("t{at}"), "description": "x".repeat(1000), "inputSchema": { "type": "object" } });
    let pages = json!({ "": { "tools": Value::from_iter((0..10_000).map(tool)) } });
    let pages = format!("--pages={}", home.write("pages", pages.to_string()));
    Fixture::add(&home, "kit", &[], &[&pages]);
    let daemon = Usage(home.daemon_pid());
    let before = daemon.mib("VmRSS");
    let mut unread = Vec::from_iter((0..40).map(|_| connect(&home)));
    unread.iter_mut().for_each(|(stream, request)| stream.write_all(request.as_bytes()).unwrap());
    unread.iter_mut().for_each(|(stream, _)| stream.read_exact(&mut [0; 256]).unwrap());
    daemon.mib("VmHWM") - before
}

#[test]
fn unread_lists_of_tools_take_little_more_than_their_profiles_512_mib() {
    let peak = peak_with_unread_lists(|home| {
        let stream = UnixStream::connect(home.socket_of("default")).unwrap();
        (stream, "GET /v1/tools HTTP/1.1\r\nHost: x\r\n\r\n".to_owned())
    });
    println!("{peak} MiB");
    assert!(peak < 640.0, "the daemon grew by {peak} MiB");
}

#[test]
fn the_same_holds_for_unread_lists_at_the_http_endpoint() {
    let peak = peak_with_unread_lists(|home| {
        let endpoint = home.json("endpoint");
        let whole = format!("{}/{}", string(&endpoint["url"]), string(&endpoint["secret"]));
        let url = url::Url::parse(&whole).unwrap();
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": { "_meta": meta } });
        let (path, host, body) = (url.path(), url.authority(), body.to_string());
        let request = format!(
            "POST {path} HTTP/1.1\r\nHost: {host}\r\nAccept: application/json, text/event-stream\r\n\
             Content-Type: application/json\r\nMCP-Protocol-Version: 2026-07-28\r\n\
             Mcp-Method: tools/list\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        (std::net::TcpStream::connect(host).unwrap(), request)
    });
    println!("{peak} MiB");
    assert!((200.0..640.0).contains(&peak), "the daemon grew by {peak} MiB");
}

#[test]
fn a_log_over_its_size_is_pruned_without_the_store_growing() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["daemon", "stop"]);
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    let add = "INSERT INTO audit SELECT min(id) - 1, CAST(zeroblob(1 << 16) AS TEXT) FROM audit;
               UPDATE store SET audit_bytes = audit_bytes + (17 << 12) + 16;";
    store
        .execute_batch(&format!(
            "BEGIN; {} COMMIT; PRAGMA wal_checkpoint(TRUNCATE)",
            add.repeat(1000)
        ))
        .unwrap();
    home.configure(|config| config + "[audit]\nmax_mib = 1\n");
    home.ok(&["call", "kit/echo"]);
    let rows =
        || store.query_row("SELECT count(*) FROM audit", [], |it| it.get::<_, u32>(0)).unwrap();
    wait_until("the pruning", || rows() < 30);
    let journal = std::fs::metadata(home.path("gatepost/state/store.db-wal")).unwrap().len();
    assert!(journal < 16 << 20, "the journal has {journal} bytes");
}

#[test]
fn the_audit_log_may_take_256_mib() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    let is_large = "octet_length(record) = 1 << 20";
    // With its share of the slack in the file, each of these counts for a sixteenth more.
    let add_and_count = |rows: u32| {
        home.ok(&["daemon", "stop"]);
        let add =
            "INSERT INTO audit SELECT min(id) - 1, CAST(zeroblob(1 << 20) AS TEXT) FROM audit;
                   UPDATE store SET audit_bytes = audit_bytes + (17 << 16) + 16;";
        store.execute_batch(&format!("BEGIN; {} COMMIT", add.repeat(rows as usize))).unwrap();
        home.ok(&["call", "kit/echo"]);
        home.ok(&["daemon", "stop"]);
        store.query_row(&format!("SELECT count(*) FROM audit WHERE {is_large}"), [], |it| it.get(0))
    };
    assert_eq!(add_and_count(240), Ok(240));
    assert_eq!(add_and_count(1), Ok(240));
}
