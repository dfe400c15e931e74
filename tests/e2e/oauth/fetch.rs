//! The send path: the credential goes with the request, and nowhere else.

use std::fs;

use crate::harness::*;

#[test]
fn a_credential_goes_only_under_its_root() {
    let ((mock, home), other) = (Mock::signed_in(Home::new()), Mock::start());
    for outside in [
        mock.url("/apix"),
        mock.url("/api/../token"),
        mock.url("/api/..%2ftoken"),
        other.url("/api"),
    ] {
        assert_has(home.fails(&["fetch", &outside], 1), "not under the root");
        assert_has(home.fails(&["fetch", &outside, "-X", "HEAD"], 1), "not under the root");
        home.fails(&["token", &outside], 1);
    }
    mock.always("/api/moved", Act::redirect(302, "/api/here"));
    assert_has(home.ok(&["fetch", &mock.url("/api/moved")]), "notes");
    for target in [other.url("/api"), mock.url("/outside")] {
        mock.always("/api/moved", Act::redirect(307, &target));
        assert_has(home.fails(&["fetch", &mock.url("/api/moved")], 1), "307");
    }
    assert!(other.all_seen().is_empty() && mock.seen("/outside").is_empty());
}

#[test]
fn the_longest_root_wins_and_two_labels_on_one_root_are_two_accounts() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["add", "deep", &mock.url("/api/deep"), "--api", "--export", "--bearer", "fixed"]);
    assert_eq!(home.ok(&["token", &mock.url("/api/deep/x")]), "fixed");

    home.ok(&["add", "second", &mock.url("/api/"), "--api"]);
    let url = mock.url("/api/deeper");
    assert_has(home.fails(&["token", &url], 2), "--label");
    home.fails(&["token", &url, "--label", "second"], 3);
    home.login(&["second"]);
    assert_ne!(home.ok(&["token", &url, "--label", "second"]), home.ok(&["token", "crm"]));
}

#[test]
fn a_refused_token_is_replaced_and_the_request_sent_once_more_only() {
    let (mock, home) = Mock::signed_in(Home::new());
    mock.always("/api/never", Act::challenge(401, "Bearer error=\"invalid_token\""));
    home.fails(&["fetch", &mock.url("/api/never")], 3);
    assert_eq!((mock.seen("/api/never").len(), mock.refreshes()), (2, 1));
    assert_has(home.ok(&["fetch", &mock.url("/api")]), "notes");
}

#[test]
fn stepping_up_is_bounded_and_never_passes_the_configured_scopes() {
    let (mock, home) = Mock::signed_in(Home::new());
    let (url, wants) = (mock.url("/api/more"), |scope: &str| {
        mock.always(
            "/api/more",
            Act::challenge(403, &format!("Bearer error=\"insufficient_scope\", scope=\"{scope}\"")),
        );
    });
    for (scope, union) in [("a", "a"), ("b", "a b"), ("c", "a b c")] {
        wants(scope);
        assert_has(home.fails(&["fetch", &url], 3), "more access");
        assert_eq!(query_of(&home.login(&["crm"]))["scope"], union);
    }
    wants("d");
    assert_has(home.fails(&["fetch", &url], 3), "lacks a scope");

    home.configure(|config| config + "oauth.scopes = [\"a\"]\n");
    assert_has(home.fails(&["fetch", &url], 3), "oauth.scopes");
    assert_eq!(home.json("pending")["consents"], json!([]));
}

#[test]
fn only_get_and_head_run_without_asking_and_what_runs_is_what_was_shown() {
    let (mock, home) = Mock::signed_in(Home::new());
    let url = mock.url("/api/orders?x=1");
    assert_has(home.ok(&["fetch", &url, "-X", "HEAD"]), "HTTP 200");
    let disguised = format!("{url}&_method=DELETE");
    for args in [
        &[&url, "-X", "delete"][..],
        &[&url, "-H", "X-HTTP-Method-Override: DELETE"],
        &[&disguised],
    ] {
        let fetch = home.start(&[&["fetch"], args].concat());
        home.ok(&["deny", &home.approval()]);
        fetch.finish().fails(4);
    }
    home.fails(&["fetch", &url, "-X", "TRACE"], 4);
    assert_eq!(mock.seen("/api/orders").len(), 1);

    let body = format!("@{}", home.write("body.json", "{\"n\": 1.10}\n"));
    let fetch = home.start(&["fetch", &url, "-X", "PATCH", "-H", "If-Match: *", "-d", &body]);
    let shown = home.approvals(1)[0]["arguments"].take();
    home.approve();
    fetch.finish().ok();
    let sent = mock.seen("/api/orders").pop().unwrap();
    assert_eq!(
        (&shown["method"], &shown["body"], &shown["url"]),
        (&json!(sent.method), &json!(sent.body), &json!(url))
    );
    assert_eq!(shown["headers"], json!({ "content-type": "application/json", "if-match": "*" }));
    assert_eq!((sent.header("if-match"), sent.header("gatepost-url")), (Some("*"), None));
}

#[test]
fn the_services_own_answer_comes_back_without_its_cookies() {
    let (mock, home) = Mock::signed_in(Home::new());
    let headers = vec![("set-cookie", "session=precious".to_owned()), ("etag", "7".to_owned())];
    mock.always("/api/missing", Act::Reply(404, headers, "no such order".to_owned()));
    let fetched = home.run(&["fetch", "-i", &mock.url("/api/missing")]);
    assert_has(&fetched.stdout, "etag: 7");
    assert_lacks(&fetched.stdout, "precious");
    assert!(fetched.stdout.ends_with("\n\nno such order"));
    assert_has(fetched.fails(1), "HTTP 404");
}

#[test]
fn an_answer_streams_and_one_that_breaks_off_is_a_failure() {
    use std::io::{Read, Write};

    let (home, service) = (Home::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    let root = format!("http://{}", service.local_addr().unwrap());
    home.ok(&["add", "crm", &root, "--api", "--bearer", "fixed"]);
    let fetch = home.start(&["fetch", &root]);
    let mut connection = service.accept().unwrap().0;
    assert!(connection.read(&mut [0; 4096]).unwrap() > 0);
    connection
        .write_all(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n5\r\nfirst\r\n")
        .unwrap();
    wait_until("the first part", || fetch.stdout() == "first");
    drop(connection);
    assert_has(fetch.finish().fails(1), "broke off");
}

#[test]
fn static_credentials_come_from_the_environment_or_a_file_without_any_keyring() {
    let (mock, home) =
        (Mock::start(), Home::new().without("GATEPOST_KEY_FILE").with("API_KEY", "from-env"));
    mock.always("/api", Act::text(200, "fine"));
    let file = home.write("key", "\u{feff}from-file\r\n");
    let basic = format!("user:${{file:{file}}}");
    for (label, flags, header, expected) in [
        ("a", ["--bearer", "${env:API_KEY}"], "authorization", "Bearer from-env"),
        ("b", ["--bearer-file", "key"], "authorization", "Bearer from-file"),
        ("c", ["--basic", &basic], "authorization", "Basic dXNlcjpmcm9tLWZpbGU="),
        ("d", ["--header", "X-Api-Key: ${env:API_KEY}"], "x-api-key", "from-env"),
    ] {
        home.ok(&[&["add", label, &mock.url("/api"), "--api", "--export"], &flags[..]].concat());
        assert_eq!(home.ok(&["fetch", &mock.url("/api"), "--label", label]), "fine");
        assert_eq!(mock.seen("/api").pop().unwrap().header(header), Some(expected));
    }
    assert_lacks(home.config(), "from-");

    home.write("key", "rotated");
    assert_eq!(home.ok(&["token", "b"]), "rotated");
    fs::remove_file(file).unwrap();
    assert_has(home.fails(&["token", "b"], 1), "cannot read");
}

#[test]
fn a_stored_secret_fills_arguments_environment_and_headers() {
    let (mock, home) = (Mock::start(), Home::new());
    let kit = Fixture::new(&home, "kit", &["--secret=${secret:key}"]);
    assert_has(
        kit.try_add(&home, "kit", &["--env", "KEY=<${secret:key}>"]).fails(1),
        "gatepost secret set key",
    );
    home.run(&["add", "web", &mock.url("/mcp"), "--header", "X-Key: ${secret:key}"]);

    for value in ["first value", "second $(value)"] {
        home.run_with(&["secret", "set", "key"], &format!("{value}\n")).ok();
        home.ok(&["allow", "kit/whoami"]);
        let seen = Agent::legacy(&home).whoami();
        assert_eq!(
            (&seen["secret"], &seen["env"]["KEY"]),
            (&json!(value), &json!(format!("<{value}>")))
        );
        home.ok(&["tools"]);
        assert_eq!(mock.seen("/mcp").pop().unwrap().header("x-key"), Some(value));
        assert_lacks(home.config(), value);
    }
    assert_eq!(home.ok(&["secret", "list"]), "key");
    home.ok(&["secret", "remove", "key"]);
    assert_has(home.fails(&["call", "kit/whoami"], 1), "no secret named key");
}

#[test]
fn a_secret_typed_at_a_terminal_is_not_echoed() {
    let home = Home::new();
    let mut set = home.terminal(&["secret", "set", "key"]);
    set.shows("it is not shown");
    wait_until("the echo to be off", || !set.echoes());
    set.enter("typed-secret");
    assert_lacks(set.exits(0), "typed-secret");
    home.ok(&[
        "add",
        "crm",
        "http://127.0.0.1:9",
        "--api",
        "--export",
        "--bearer",
        "${secret:key}",
    ]);
    assert_eq!(home.ok(&["token", "crm"]), "typed-secret");
}

#[test]
fn acquire_runs_a_grant_that_needs_no_person_and_stores_its_token_first() {
    let home = Home::new();
    home.write("secret", gatepost_sample::CLIENT_SECRET);
    let machine =
        ["--grant", "client-credentials", "--client-id", "mine", "--client-secret-file", "secret"];
    let (mock, home) = Mock::added(home, &machine);
    let asked = json!({ "url": mock.url("/api/x"), "status": 401, "challenges": ["Basic", "Bearer scope=\"read\""] });
    let token = home.agent_api().post("/v1/acquire", asked).json();
    assert_eq!(token["scopes"], json!(["read"]));
    home.kill_daemon();
    assert_eq!(
        (json!(home.ok(&["token", "crm"])), mock.seen("/token").len()),
        (token["access_token"].clone(), 1)
    );
    assert_eq!(
        home.agent_api().post("/v1/acquire", json!({ "label": "crm", "status": 500 })).status,
        400
    );
}

#[test]
fn a_key_in_a_header_is_a_static_credential_whose_refusal_starts_no_sign_in() {
    let (mock, home) = Mock::added(Home::new(), &["--header", "X-Api-Key: stale"]);
    assert_eq!(home.slot("crm")["state"], "static");
    mock.always("/api", Act::challenge(401, "Bearer"));
    assert_has(home.fails(&["fetch", &mock.url("/api")], 1), "refused its configured credential");
    assert_has(home.fails(&["token", "crm"], 1), "gatepost fetch");
    assert_eq!(mock.all_seen().len(), 1);
}

#[test]
fn a_signed_out_slot_says_so_though_the_service_sends_no_challenge() {
    let (mock, home) = Mock::added(Home::new(), &["--client-id", "mine"]);
    for answer in [Act::text(403, ""), Act::redirect(302, "/login")] {
        mock.always("/api", answer);
        assert_has(home.fails(&["fetch", &mock.url("/api")], 3), "gatepost login crm");
    }
}

#[test]
fn a_call_whose_token_a_server_refuses_is_sent_once_more_only() {
    let (mock, home) = (Mock::start(), Home::new());
    home.ok(&["add", "notes", &mock.url("/mcp")]);
    home.login(&["notes"]);
    home.ok(&["allow", "notes/*"]);
    let refuse_tokens_with = |part: String| {
        mock.on("/mcp", move |sent| {
            let token = sent.header("authorization").unwrap_or_default();
            match sent.body.contains("tools/call") && token.contains(&part) {
                true => Act::challenge(401, "Bearer error=\"invalid_token\""),
                false => Act::Pass,
            }
        });
    };
    let calls = || mock.seen("/mcp").iter().filter(|sent| sent.body.contains("tools/call")).count();

    let first = mock.sample.books().access.keys().next().cloned();
    refuse_tokens_with(first.unwrap());
    assert_eq!(home.ok(&["call", "notes/add_note", "text=a"]), "Saved note 1: a");
    assert_eq!((calls(), mock.refreshes()), (2, 1));

    refuse_tokens_with("access".to_owned());
    home.fails(&["call", "notes/add_note"], 3);
    assert_eq!((calls(), mock.refreshes()), (4, 2));
}

#[test]
fn an_event_stream_cannot_lead_the_credential_to_another_path() {
    let (mock, home) = (Mock::start(), Home::new());
    mock.on("/team/sse", |sent| match &*sent.method {
        "GET" => Act::Reply(
            200,
            vec![("content-type", "text/event-stream".to_owned())],
            "event: endpoint\ndata: /outside\n\n".to_owned(),
        ),
        _ => Act::text(405, ""),
    });
    home.fails(&["add", "old", &mock.url("/team/sse"), "--bearer", "fixed"], 1);
    assert!(mock.seen("/team/sse").iter().any(|sent| sent.method == "GET"));
    assert!(mock.seen("/outside").iter().all(|sent| sent.header("authorization").is_none()));
}

#[test]
fn an_archive_that_its_service_calls_a_compressed_answer_stays_an_archive() {
    let (mock, home) = Mock::signed_in(Home::new());
    let fetched = |path, status, kind: &str| {
        let headers = vec![("content-type", kind.to_owned())];
        mock.always(
            path,
            Act::Compressed(Act::Reply(status, headers, "the content".into()).into()),
        );
        home.command(&["fetch", &mock.url(path)]).output().unwrap().stdout
    };
    assert_eq!(fetched("/api/a.tar", 200, "application/x-tar"), b"the content");
    assert_eq!(fetched("/api/echo.gz", 200, "application/json"), b"the content");
    assert_eq!(fetched("/api/missing.gz", 404, "application/x-tar"), b"the content");
    assert!(fetched("/api/a.tar.gz", 200, "application/x-tar").starts_with(b"\x1f\x8b"));
}
