//! A rule for an API holds however a request reaches its method and path.

use crate::harness::*;

fn api() -> (Mock, Home) {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["block", "crm/GET:/salaries/*"]);
    home.ok(&["block", "crm/DELETE:*"]);
    (mock, home)
}

fn json_batch(parts: &[(&str, &str)]) -> String {
    let part = |(id, (method, url)): (usize, &(&str, &str))| json!({ "id": id.to_string(), "method": method, "url": url });
    json!({ "requests": Vec::from_iter(parts.iter().enumerate().map(part)) }).to_string()
}

/// A command that waits for an answer fails the test at once.
#[track_caller]
pub(super) fn unasked(home: &Home, args: &[&str]) -> Finished {
    let mut running = home.start(args);
    wait_until("the command", || {
        assert_lacks(running.stderr(), "waits for approval");
        running.has_exited()
    });
    running.finish()
}

#[test]
fn each_hop_of_a_redirect_is_judged_and_audited() {
    let (mock, home) = api();
    mock.always("/api/me", Act::redirect(302, "/api/me/pay"));
    mock.always("/api/me/pay", Act::redirect(307, "../salaries/7"));
    assert_has(home.fails(&["fetch", &mock.url("/api/me")], 4), "blocked crm/GET:/api/salaries/7");
    assert!(mock.seen("/api/salaries/7").is_empty());
    let told = |entry: &Value| json!([entry["tool"], entry["decision"], entry["outcome"]]);
    assert_eq!(
        Value::from_iter(home.audit(&["--kind", "call"]).iter().map(told)),
        json!([
            ["GET:/api/me", "allowed", "http_302"],
            ["GET:/api/me/pay", "allowed", "http_307"],
            ["GET:/api/salaries/7", "blocked", null]
        ])
    );
}

#[test]
fn another_spelling_of_a_blocked_method_or_path_is_refused_even_under_a_wide_allow() {
    let (mock, home) = api();
    home.ok(&["allow", "crm/*"]);
    let earlier = mock.all_seen().len();
    for (path, flags) in [
        ("/a", &["-H", "X_HTTP_Method_Override: DELETE"][..]),
        ("/a?_METHOD=DELETE", &[]),
        ("/a", &["-d", "_Method=DELETE"]),
        ("/a", &["-H", "X-Original-URL: /api/salaries/7"]),
        ("/%2573alaries/7", &[]),
        ("/Salaries(7)", &[]),
    ] {
        unasked(&home, &[&["fetch", &mock.url(&format!("/api{path}"))], flags].concat()).fails(4);
    }
    assert_eq!(mock.all_seen().len(), earlier);
}

#[test]
fn a_batch_is_as_strict_as_its_strictest_part_and_each_part_is_audited() {
    let (mock, home) = api();
    let url = mock.url("/api/$batch");
    home.ok(&["block", "crm/POST:*"]);
    unasked(&home, &["fetch", &url, "-d", &json_batch(&[("GET", "A"), ("get", "/B")])]).ok();
    let audited = home.audit(&["--kind", "call"]);
    assert_eq!(
        Vec::from_iter(audited.iter().map(|entry| &entry["tool"])),
        ["POST:/api/$batch", "GET:/api/A", "GET:/api/B"]
    );
    assert!(audited.iter().all(|entry| entry["class"] == "read"));

    for part in [("DELETE", "A(1)"), ("GET", "salaries/7"), ("POST", "A")] {
        let refused =
            unasked(&home, &["fetch", &url, "-d", &json_batch(&[("GET", "A"), part])]).fails(4);
        assert_has(refused, &format!("blocked crm/{}:/api/{}", part.0, part.1));
    }
    unasked(&home, &["fetch", &mock.url("/api/reset/$batch"), "-d", &json_batch(&[("GET", "A")])])
        .fails(4);
    home.ok(&["block", "crm/POST:/$batch"]);
    unasked(&home, &["fetch", &url, "-d", &json_batch(&[("GET", "A")])]).fails(4);
    assert_eq!(mock.seen("/api/$batch").len(), 1);
}

#[test]
fn an_answer_to_a_batch_covers_its_parts_and_no_other_batch() {
    let (mock, home) = Mock::signed_in(Home::new());
    let url = mock.url("/api/$batch");
    home.ok(&["allow", "crm/POST:/$batch"]);
    let (edit, delete) =
        (json_batch(&[("GET", "A"), ("PATCH", "A(1)")]), json_batch(&[("DELETE", "A(1)")]));
    let sent = home.start(&["fetch", &url, "-d", &edit]);
    assert_eq!(home.approvals(1)[0]["arguments"]["batch"], json!(["GET A", "PATCH A(1)"]));
    home.ok(&["approve", &home.approval(), "--always"]);
    sent.finish().ok();
    unasked(&home, &["fetch", &url, "-d", &edit]).ok();

    let session = string(&home.agent_api().post("/v1/sessions", json!({})).json()["id"]);
    let home = home.with("GATEPOST_SESSION", &session);
    for body in [json_batch(&[("PUT", "B")]), delete] {
        let sent = home.start(&["fetch", &url, "-d", &body]);
        home.ok(&["approve", &home.approval(), "--session"]);
        sent.finish().ok();
    }
}

#[test]
fn a_batch_that_cannot_be_read_asks_whatever_is_allowed_and_is_refused_by_any_block() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["allow", "crm/*"]);
    let command = [
        "fetch",
        &mock.url("/api/$batch"),
        "-d",
        r#"{"requests":[{"method":"GET","url":"A","METHOD":"DELETE"}]}"#,
    ];
    let sent = home.start(&command);
    assert_has(&home.approvals(1)[0]["arguments"]["batch"], "cannot tell what it holds");
    assert_has(home.fails(&["approve", &home.approval(), "--always"], 2), "approve it once");
    home.approve();
    sent.finish().ok();
    home.ok(&["block", "crm/PUT:/elsewhere"]);
    assert_has(unasked(&home, &command).fails(4), "cannot be read");
}
