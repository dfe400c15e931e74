//! Who can reach the page's port, and what they can do there.

use std::net::{TcpListener, TcpStream};

use super::*;

/// The origin of a new link, and its secret.
fn link(home: &Home) -> (String, String) {
    let link = home.ok(&["ui", "--no-browser"]);
    let (origin, secret) = link.split_once("/#").unwrap();
    (origin.to_owned(), secret.to_owned())
}

fn exchange(origin: &str, secret: &str) -> Reply {
    Web::default().post(&format!("{origin}/v1/bearer"), json!({ "secret": secret }))
}

fn enter(home: &Home) -> (String, String) {
    let (origin, secret) = link(home);
    let bearer = string(&exchange(&origin, &secret).json()["secret"]);
    (origin, format!("Bearer {bearer}"))
}

#[test]
fn a_wrong_host_a_wrong_origin_and_a_missing_bearer_are_refused() {
    let (home, kit, mut agent) = with_kit();
    let (origin, bearer) = enter(&home);
    let call = agent.begin("echo", json!({}));
    let route = format!("{origin}/v1/approvals/{}/approve", home.approval());
    let status = |headers: &[(&str, &str)]| Web::default().send("POST", &route, headers, "").status;

    let port = origin.rsplit(':').next().unwrap();
    let foreign = [
        ("host", format!("rebound.example:{port}")),
        ("host", format!("localhost:{port}")),
        ("host", "127.0.0.1".to_owned()),
        ("origin", "https://site.example".to_owned()),
        ("origin", "http://127.0.0.1:1".to_owned()),
        ("origin", format!("{origin}.site.example")),
        ("origin", "null".to_owned()),
    ];
    for (name, value) in &foreign {
        assert_eq!(status(&[("authorization", &bearer), (name, value)]), 403, "{value}");
        assert_eq!(Web::default().send("GET", &origin, &[(name, value)], "").status, 403);
    }
    let unspent = format!("Bearer {}", link(&home).1);
    for headers in [&[][..], &[("authorization", "Bearer ")], &[("authorization", &unspent)]] {
        assert_eq!(status(headers), 401);
    }
    for read in ["events", "status", "rules", "audit"] {
        assert_eq!(Web::default().get(&format!("{origin}/v1/{read}")).status, 401);
    }
    assert_eq!(kit.calls(), 0);
    assert_eq!(status(&[("authorization", &bearer), ("origin", &origin)]), 204);
    agent.response(call);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_secret_works_once_and_not_for_long() {
    let home = Home::new().with_clock();
    let ((origin, first), (_, second)) = (link(&home), link(&home));
    assert_eq!([&first, &first].map(|secret| exchange(&origin, secret).status), [200, 401]);
    home.set_clock(301);
    assert_eq!(exchange(&origin, &second).status, 401);
    assert_lacks(home.log(), &first);
}

#[test]
fn the_page_can_neither_add_nor_read_a_token() {
    let home = Home::new();
    let (origin, bearer) = enter(&home);
    for route in [
        "labels",
        "token",
        "rules",
        "profiles",
        "endpoint",
        "pages",
        "stop",
        "labels/kit/installs",
        "labels/kit/sandbox",
    ] {
        let url = format!("{origin}/v1/{route}");
        for method in ["POST", "PUT", "DELETE"] {
            let reply = Web::default().send(method, &url, &[("authorization", &bearer)], "{}");
            assert!([404, 405].contains(&reply.status), "{route}: {reply:?}");
            assert_has(&reply.body, "route");
        }
    }
    let settings = format!("{origin}/v1/settings");
    assert_eq!(
        Web::default().send("GET", &settings, &[("authorization", &bearer)], "").status,
        404
    );
    assert_eq!(home.agent_api().post("/v1/pages", json!({})).status, 404);

    let index = Web::default().get(&origin);
    let policy = index.header("content-security-policy").unwrap();
    ["default-src 'none'", "frame-ancestors 'none'"]
        .iter()
        .for_each(|part| assert_has(policy, part));
    assert_lacks(policy, "unsafe");
    assert_eq!(index.header("set-cookie"), None);
}

#[test]
fn it_listens_on_one_address_and_only_on_demand() {
    let (home, port) = (Home::new(), free_port());
    let open = || home.ok(&["ui", "--no-browser", "--port", &port.to_string()]);
    assert!(open().starts_with(&format!("http://127.0.0.1:{port}/#")));
    assert!(TcpStream::connect(("127.0.0.2", port)).is_err());
    let (origin, bearer) = enter(&home);

    home.ok(&["ui", "--off"]);
    wait_until("the port to close", || TcpStream::connect(("127.0.0.1", port)).is_err());
    open();
    let again = Web::default().send(
        "GET",
        &format!("{origin}/v1/status"),
        &[("authorization", &bearer)],
        "",
    );
    assert_eq!(again.status, 401);
}

#[test]
fn the_port_outlasts_the_daemon_and_no_link_or_bearer_does() {
    let home = Home::new();
    let ((origin, bearer), (_, unspent)) = (enter(&home), link(&home));
    let restart = || {
        home.ok(&["daemon", "stop"]);
        home.ok(&["tools"]);
    };
    restart();
    let status = format!("{origin}/v1/status");
    assert_eq!(Web::default().send("GET", &status, &[("authorization", &bearer)], "").status, 401);
    assert_eq!(exchange(&origin, &unspent).status, 401);

    home.ok(&["ui", "--off"]);
    restart();
    assert!(TcpStream::connect(origin.trim_start_matches("http://")).is_err());
    assert_eq!(link(&home).0, origin);
}

#[test]
fn no_link_leads_to_a_port_that_another_program_was_found_on() {
    let home = Home::new();
    let origin = link(&home).0;
    home.ok(&["daemon", "stop"]);
    let other = TcpListener::bind(origin.trim_start_matches("http://")).unwrap();
    home.ok(&["tools"]);
    drop(other);
    let moved = home.run(&["ui", "--no-browser"]);
    assert_has(&moved.stderr, "another program took port");
    assert_lacks(&moved.stdout, &format!("{origin}/"));
    assert!(moved.stdout.starts_with(&link(&home).0));
}
