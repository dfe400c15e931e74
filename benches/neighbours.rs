//! What one agent's heavy use costs the others.

use std::{
    fs,
    io::{Read, Write},
    os::unix::net::UnixStream,
    thread,
};

use crate::{
    client::Client, echo, figures::*, harness::*, paths::Path, scale::copy_last_audit_row,
};

const ROUNDS: usize = 5;
const ROW_BYTES: usize = 60 << 20;
const LOG_BYTES: usize = 245 << 20;

pub fn measure() {
    large_messages();
    held_memory();
    pruning();
}

/// The longest that `small` takes, in ms, when it is repeated for as long as `heavy` runs.
pub fn longest_wait(mut small: impl FnMut(), heavy: impl FnOnce() + Send) -> f64 {
    thread::scope(|scope| {
        let heavy = scope.spawn(heavy);
        let waits = std::iter::repeat_with(|| microseconds(&mut small) / 1000.0);
        waits.take_while(|_| !heavy.is_finished()).fold(0.0, f64::max)
    })
}

/// The small calls go to another server, since one that reads 60 MiB answers nobody meanwhile.
fn large_messages() {
    let path = Path::gatepost(&[echo::command("small", 1), echo::command("large", 1)]);
    let home = &path.home;
    let asks = echo::command("asks", 1);
    home.ok(&Vec::from_iter(
        ["add", "asks", "--"].into_iter().chain(asks.iter().map(String::as_str)),
    ));
    let (mut small, mut large) = (path.agent(), path.agent());
    let (api, control) = (home.agent_api(), home.control_api());
    let endpoint = control.post("/v1/endpoint", json!({})).json();
    let url = format!("{}/{}", string(&endpoint["url"]), string(&endpoint["secret"]));
    let mut report = |what: &str, heavy: &mut (dyn FnMut() + Send)| {
        let waits = Vec::from_iter(
            (0..ROUNDS).map(|_| longest_wait(|| small.echo("small_0"), &mut *heavy)),
        );
        show(&format!("Longest wait, {what}"), &waits, "ms");
    };

    let rows = format!(r#"{{"text":"rows","rows":{}}}"#, echo::rows(ROW_BYTES));
    for (what, arguments) in [
        ("a call", rows.clone()),
        ("a result", format!(r#"{{"text":"rows","row_bytes":{ROW_BYTES}}}"#)),
    ] {
        let params = format!(r#"{{"name":"large_0","arguments":{arguments}}}"#);
        report(&format!("{what} through a bridge"), &mut || {
            is_echoed(large.request("tools/call", &params))
        });
        let call = format!(r#"{{"server":"s1","tool":"large_0","arguments":{arguments}}}"#);
        report(&format!("{what} by the JSON API"), &mut || {
            is_echoed(&api.send("POST", "/v1/calls", &[], &call).body)
        });
        let meta = r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}"#;
        let message = format!(
            r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"large_0","arguments":{arguments},"_meta":{meta}}}}}"#
        );
        let headers = [
            ("accept", "application/json, text/event-stream"),
            ("content-type", "application/json"),
            ("mcp-protocol-version", "2026-07-28"),
            ("mcp-method", "tools/call"),
            ("mcp-name", "large_0"),
        ];
        report(&format!("{what} over HTTP"), &mut || {
            is_echoed(&Web::default().send("POST", &url, &headers, &message).body)
        });
    }
    let params = format!(r#"{{"name":"asks_0","arguments":{rows}}}"#);
    report("a call that asks", &mut || approved_call(&mut large, &control, &params));
}

fn is_echoed(answer: &str) {
    assert_has(&answer[..answer.len().min(500)], r#""text":"rows""#);
}

fn approved_call(agent: &mut Client, control: &Web, params: &str) {
    thread::scope(|scope| {
        scope.spawn(|| is_echoed(agent.request("tools/call", params)));
        let id = wait_for("the approval", || {
            Some(
                control
                    .get("/v1/pending")
                    .body
                    .split_once(r#""id":""#)?
                    .1
                    .split_once('"')?
                    .0
                    .to_owned(),
            )
        });
        assert_eq!(control.post(&format!("/v1/approvals/{id}/approve"), json!({})).status, 204);
    });
}

fn held_memory() {
    let path = Path::gatepost(&[echo::command("a", 10_000), echo::command("b", 10_000)]);
    let report = |what: &str, refused: usize| {
        show(&format!("{what}, peak"), &[Usage(path.home.daemon_pid()).mib("VmHWM")], "MiB");
        show("  refused", &[refused as f64], "of them");
        path.home.ok(&["daemon", "stop"]);
    };
    let socket = path.home.socket_of("default");
    let ask = || {
        let (mut stream, mut status) = (UnixStream::connect(&socket).unwrap(), [0; 12]);
        stream.write_all(b"GET /v1/tools HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
        stream.read_exact(&mut status).unwrap();
        (status.ends_with(b"429"), stream)
    };
    let unread = [(); 40].map(|()| ask());
    report(
        "40 unread lists of 20,000 tools",
        unread.iter().filter(|(is_refused, _)| *is_refused).count(),
    );

    let api = path.home.agent_api();
    let tools = (0..32_000).map(|at| json!({ "name": format!("t{at}"), "class": "read" }));
    let options = json!({ "host_tools": Value::from_iter(tools) });
    let statuses =
        Vec::from_iter((0..100).map(|_| api.post("/v1/sessions", options.clone()).status));
    report(
        "100 sessions with 1 MiB of host tools",
        statuses.iter().filter(|&&it| it == 429).count(),
    );
}

fn pruning() {
    let path = Path::gatepost(&[echo::command("echo", 1)]);
    let (mock, home) = (Mock::start(), &path.home);
    home.ok(&["add", "crm", &mock.url("/api"), "--api"]);
    home.login(&["crm"]);
    path.agent().echo("echo_0");
    home.ok(&["daemon", "stop"]);
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    let number = move |sql: &str| store.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    let row_bytes = number("SELECT octet_length(record) FROM audit ORDER BY id DESC LIMIT 1");
    copy_last_audit_row(home, LOG_BYTES / (row_bytes + row_bytes / 16 + 16) as usize);
    number(
        "UPDATE store SET audit_bytes = (SELECT sum(octet_length(record) * 17 / 16 + 16) FROM audit) RETURNING 0",
    );
    number("PRAGMA wal_checkpoint(TRUNCATE)");
    let size = || {
        ["", "-wal"].map(|end| {
            fs::metadata(home.path(&format!("gatepost/state/store.db{end}")))
                .map_or(0, |it| it.len())
        })
    };
    let (before, mut token) = (size().iter().sum::<u64>(), home.ok(&["token", "crm"]));
    let mut refresh = || token = home.renew("crm", &token).ok();
    show(
        "A refresh, usually",
        &[median((0..20).map(|_| microseconds(&mut refresh) / 1000.0))],
        "ms",
    );
    let prune = move || {
        home.configure(|config| config + "\n[audit]\nmax_mib = 1\n");
        wait_until("the pruning", || number("SELECT audit_bytes FROM store") <= 1 << 20);
    };
    show("Longest refresh while 245 MiB are pruned", &[longest_wait(refresh, prune)], "ms");
    show_ratio(
        "The store's files afterwards, to before",
        &[size().iter().sum::<u64>() as f64],
        &[before as f64],
    );
}
