//! The proxy that is a sandbox's only way out, and its questions.

use super::*;

fn plain_get(url: &str, headers: &str) -> Value {
    json!({ "sent": format!("GET {url} HTTP/1.1\r\nHost: elsewhere.test\r\n{headers}Connection: close\r\n\r\n") })
}

fn decisions(home: &Home) -> Vec<String> {
    let entries = home.audit(&["--tool", "connect:*"]);
    entries
        .iter()
        .map(|it| format!("{} {}", string(&it["decision"]), it["by"].as_str().unwrap_or("-")))
        .collect()
}

#[test]
fn nodes_own_clients_and_plain_requests_to_the_proxy_reach_a_granted_host() {
    let home = Home::new();
    let site = Site::start(&home);
    let authority = format!("NODE_EXTRA_CA_CERTS={}", home.path("cert.pem"));
    add_probe(
        &home,
        "web",
        &["--sandbox", "--net", &site.plain, "--net", &site.secure, "--env", &authority],
    );
    for (scheme, host) in [("http", &site.plain), ("https", &site.secure)] {
        let url = format!("{scheme}://{host}/a?b");
        assert_eq!(
            call(&home, "web/fetch", json!({ "url": url, "body": "sent" })),
            format!("POST /a?b at {host} sent")
        );
        assert_eq!(call(&home, "web/get", json!({ "url": url })), format!("GET /a?b at {host}"));
    }
    let answer = call(
        &home,
        "web/proxy",
        plain_get(&format!("http://{}/c", site.plain), "Proxy-Authorization: own\r\n"),
    );
    assert_has(answer, &format!("GET /c at {}\r", site.plain));
    assert_eq!(decisions(&home), ["allowed grant"; 5]);
    assert_has(call(&home, "web/proxy", plain_get("/v1/rules", "")), "400 Bad Request");
    assert_has(
        call(&home, "web/proxy", json!({ "sent": "\u{0}\u{1} nonsense\r\n\r\n" })),
        "400 Bad Request",
    );
}

#[test]
fn another_host_is_a_question_that_takes_no_once_and_always_while_the_connection_waits() {
    let home = Home::new();
    let site = Site::start(&home);
    add_probe(&home, "web", &["--sandbox", "--net", &site.secure]);
    let (request, tool) =
        (plain_get(&format!("http://{}/", site.plain), ""), format!("connect:{}", site.plain));
    let answered = |answer: &[&str]| {
        let (waiting, asked) =
            (begin(&home, "web/proxy", request.clone()), home.approvals(1).remove(0));
        assert_eq!((&asked["server"], &asked["tool"]), (&json!("web"), &json!(tool)));
        assert_eq!(
            format!("{}:{}", string(&asked["arguments"]["host"]), asked["arguments"]["port"]),
            site.plain
        );
        assert_has(home.ok(&["pending"]), "web itself asks");
        home.ok(&[&[answer[0], &string(&asked["id"])], &answer[1..]].concat());
        waiting.finish().ok()
    };
    let denied = answered(&["deny", "--reason", "not there"]);
    assert!(
        denied.contains("403") && denied.contains("not there") && site.requests() == 0,
        "{denied}"
    );
    assert_has(home.ok(&["logs", "web"]), &format!("gatepost sandbox web --net {}", site.plain));
    assert_has(answered(&["approve"]), "200 OK");
    assert_has(answered(&["approve", "--always"]), "200 OK");
    home.ok(&["daemon", "stop"]);
    assert_has(call(&home, "web/proxy", request.clone()), "200 OK");
    assert_eq!(
        decisions(&home),
        ["denied owner", "approved owner", "approved owner", "allowed rule"]
    );
    assert_lacks(home.ok(&["logs", "web"]), "--net");

    assert_eq!(confinement(&home, "web")["allowed_hosts"], json!([site.plain]));
    assert_has(
        home.ok(&["status"]),
        &format!("sandbox; connects to {}, {}", site.secure, site.plain),
    );
    let rules = home.json("rules");
    home.ok(&[
        "rules",
        "revoke",
        &string(&items(&rules["rules"]).iter().find(|it| it["pattern"] == *tool).unwrap()["id"]),
    ]);
    assert_has(answered(&["deny"]), "403");
}

#[test]
fn the_page_and_watch_say_who_asks_and_the_page_shows_what_each_server_may_reach() {
    let home = Home::new();
    let site = Site::start(&home);
    home.make_directory("notes");
    add_probe(&home, "web", &["--sandbox", "--read", "notes", "--net", "*.example.test"]);
    add_probe(&home, "open", &[]);
    let (watch, mut page) =
        (home.terminal(&["watch"]), Chromium::at(&home, &home.ok(&["ui", "--no-browser"])));
    let waiting = begin(&home, "web/fetch", json!({ "url": format!("http://{}/", site.plain) }));
    watch.displays("server web, from its sandbox");
    page.sees(".facts", "the server web, from its sandbox");
    page.click("Allow similar");
    page.click("Make the rule");
    assert_has(waiting.finish().ok(), "GET /");
    page.go_to("Servers");
    for shown in [
        &home.path("notes"),
        &format!("*.example.test, {}", site.plain),
        "only its private home",
        "all that you may",
    ] {
        page.sees("main", shown);
    }
}

#[test]
fn a_granted_name_does_not_lead_to_a_private_address_until_that_is_granted() {
    let home = Home::new();
    let site = Site::start(&home);
    let hosts = home.write("hosts", "127.0.0.1 site.test\n");
    let with_hosts = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", &hosts, "/etc/hosts"];
    let _daemon = home.daemon_under(&[&with_hosts[..], &["--die-with-parent"]].concat());
    let name = site.plain.replace("127.0.0.1", "site.test");
    add_probe(&home, "web", &["--sandbox", "--net", &name, "--net", "*"]);
    let request = plain_get(&format!("http://{name}/"), "");
    let waiting = begin(&home, "web/proxy", request.clone());
    let asked = home.approvals(1).remove(0);
    assert_eq!(asked["tool"], format!("connect:{}", site.plain));
    home.ok(&["deny", &string(&asked["id"])]);
    assert_has(waiting.finish().ok(), "403 Forbidden");
    assert_eq!(site.requests(), 0);
    assert_has(home.ok(&["doctor"]), &format!("gatepost sandbox web --net {}", site.plain));
    home.ok(&["sandbox", "web", "--net", &site.plain]);
    assert_has(call(&home, "web/proxy", request), &format!("GET / at {name}"));
}

#[test]
fn a_plain_request_to_the_proxy_can_become_a_websocket() {
    let home = Home::new();
    let site = Site::start(&home);
    add_probe(&home, "web", &["--sandbox", "--net", &site.plain]);
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                   Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";
    // This frame makes no sense, so the site closes the connection once the frame has reached it.
    let sent = format!("GET http://{}/a HTTP/1.1\r\n{upgrade}\r\n\u{7f}\u{7f}", site.plain);
    let answer = call(&home, "web/proxy", json!({ "sent": sent }));
    assert_has(&answer, "HTTP/1.1 101");
    assert_has(&answer, &format!("GET /a at {}", site.plain));
}

#[test]
fn the_daemons_own_proxy_carries_both_kinds_and_its_password_stays_outside() {
    let home = Home::new();
    let site = Site::start(&home);
    let proxy = format!("http://me:word@{}", site.proxy);
    let home = home.with("HTTP_PROXY", &proxy).with("HTTPS_PROXY", &proxy);
    let authority = format!("NODE_EXTRA_CA_CERTS={}", home.path("cert.pem"));
    add_probe(
        &home,
        "web",
        &["--sandbox", "--net", "site.test", "--net", &site.plain, "--env", &authority],
    );
    assert_has(
        call(&home, "web/proxy", plain_get("http://site.test/a", "")),
        "GET http://site.test/a at site.test Basic bWU6d29yZA==",
    );
    assert_eq!(
        call(&home, "web/fetch", json!({ "url": "https://site.test/b" })),
        "GET /b at site.test"
    );
    assert_has(site.running.stdout(), "CONNECT site.test:443 Basic bWU6d29yZA==");
    assert_eq!(
        call(&home, "web/get", json!({ "url": format!("http://{}/c", site.plain) })),
        format!("GET /c at {}", site.plain)
    );
    assert_lacks(site.running.stdout(), "CONNECT 127");
    assert_lacks(call(&home, "web/variable", json!({ "name": "HTTPS_PROXY" })), "word");
}

#[test]
fn a_block_ends_an_open_connection_and_a_question_ends_with_its_connection_or_its_server() {
    let home = Home::new();
    let site = Site::start(&home);
    add_probe(&home, "web", &["--sandbox", "--net", &site.plain]);
    assert_has(call(&home, "web/hold", json!({ "target": site.plain })), "200");
    assert_eq!(call(&home, "web/held", json!({})), "1");
    home.ok(&["block", "web/connect:127.*"]);
    wait_until("the tunnel to close", || call(&home, "web/held", json!({})) == "0");
    assert_has(call(&home, "web/hold", json!({ "target": site.plain })), "403");

    for end in [&["call", "web/release"][..], &["sandbox", "web", "--reset"]] {
        let _waiting = begin(&home, "web/hold", json!({ "target": "site.test:443" }));
        home.approvals(1);
        home.ok(end);
        home.approvals(0);
    }
    assert_has(home.ok(&["audit", "--missed"]), "gatepost allow 'web/connect:site.test:443'");
    let report = home.ok(&["report"]);
    let (_, of_server) = report.split_once("the server web").expect(&report);
    assert_has(of_server, "gatepost allow 'web/connect:site.test:443'");
}

#[test]
fn a_server_has_a_limit_of_questions_and_of_connections_and_holds_up_no_agent() {
    let home = Home::new();
    let site = Site::start(&home);
    add_probe(&home, "web", &["--sandbox", "--net", &site.plain]);
    let mut agent = Agent::legacy(&home);
    (0..16)
        .for_each(|at| _ = agent.begin("hold", json!({ "target": format!("host{at}.test:443") })));
    home.approvals(16);
    assert_has(text_of(&agent.call("hold", json!({ "target": "one-more.test:443" }))), "503");
    let held = (0..200)
        .take_while(|_| {
            text_of(&agent.call("hold", json!({ "target": site.plain }))).contains("200")
        })
        .count();
    assert_eq!(held, 128 - 16);
    agent.call("release", json!({}));
    wait_until("room again", || {
        text_of(&agent.call("hold", json!({ "target": site.plain }))).contains("200")
    });
}
