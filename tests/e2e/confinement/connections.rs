//! Programs in a sandbox that connect by themselves, and the loopback inside.

use super::*;

/// The ports of the site's host that speaks first, and of its silent one.
fn raw_ports(site: &Site) -> [u64; 2] {
    let ports = parse(site.running.stdout().lines().next().unwrap());
    [3, 4].map(|at| ports[at].as_u64().unwrap())
}

fn port_of(host: &str) -> u16 {
    host.rsplit_once(':').unwrap().1.parse().unwrap()
}

fn converse(host: &str, port: u64) -> Value {
    json!({ "host": host, "port": port, "sent": "host" })
}

fn shell(home: &Home, line: &str) -> String {
    call(home, "web/shell", json!({ "line": line }))
}

fn connections(home: &Home) -> Vec<String> {
    home.audit(&["--tool", "connect:*"]).iter().map(|it| string(&it["tool"])).collect()
}

/// Lets the server `web` run the fixtures, with the packages that they need.
fn show_fixtures(home: &Home) {
    for path in [source_file("tests"), node_module(""), component("python")] {
        home.ok(&["sandbox", "web", "--read", &path]);
    }
}

#[test]
fn any_protocol_reaches_a_granted_host_by_name_or_address_also_for_a_user_who_is_not_root() {
    for user in [&[][..], &["--unshare-user", "--uid", "1234", "--gid", "1234"]] {
        let home = Home::new();
        let site = Site::start(&home);
        let [port, _] = raw_ports(&site);
        let hosts = home.write("hosts", "127.0.0.1 site.test\n");
        let with_hosts = ["bwrap", "--dev-bind", "/", "/", "--ro-bind", &hosts, "/etc/hosts"];
        let _daemon = home.daemon_under(&[&with_hosts[..], user, &["--die-with-parent"]].concat());
        let grants = ["site.test", "localhost"].map(|host| format!("{host}:{port}"));
        add_probe(&home, "web", &["--sandbox", "--net", &grants[0], "--net", &grants[1]]);

        for host in ["site.test", "localhost", "127.0.0.1", "::1"] {
            assert_eq!(call(&home, "web/converse", converse(host, port)), "hello, host", "{host}");
            let large = json!({ "host": host, "port": port, "bytes": 8 << 20 });
            assert_eq!(call(&home, "web/echo", large), "true", "{host}");
        }
        let held =
            shell(&home, "grep -h '^Cap' /proc/self/status /proc/1/status | cut -f 2 | uniq");
        assert_eq!(held, "0000000000000000");
        assert_has(shell(&home, "readlink -v /proc/1/fd/0"), "Permission denied");
    }
}

#[test]
fn a_new_host_is_a_question_by_its_name_and_a_look_up_or_a_datagram_leads_nowhere() {
    let home = Home::new();
    add_probe(&home, "web", &["--sandbox"]);
    let found = call(&home, "web/resolve", json!({ "name": "secret.site.test" }));
    assert_eq!(found, "198.19.128.0,198.19.128.0");
    for host in ["site.test", "192.0.2.1", "2001:db8::1"] {
        let refusal = call(&home, "web/datagram", json!({ "host": host, "port": 443 }));
        assert_eq!(refusal, "failed: ECONNREFUSED");
    }
    assert_eq!(connections(&home), [""; 0]);

    for (host, tool) in [
        ("Site.test", "connect:site.test:22"),
        ("192.0.2.1", "connect:192.0.2.1:22"),
        ("2001:db8::1", "connect:[2001:db8::1]:22"),
    ] {
        let waiting = begin(&home, "web/dial", json!({ "host": host, "port": 22 }));
        let asked = home.approvals(1).remove(0);
        assert_eq!(asked["tool"], tool);
        home.ok(&["deny", &string(&asked["id"])]);
        assert_eq!(waiting.finish().ok(), "failed: ECONNREFUSED");
    }

    let _waiting = begin(&home, "web/dial", json!({ "host": "site.test", "port": 22 }));
    home.approvals(1);
    call(&home, "web/release", json!({}));
    home.approvals(0);
}

#[test]
fn one_yes_lets_a_connection_through_to_a_port_of_the_machine() {
    let home = Home::new();
    let site = Site::start(&home);
    add_probe(&home, "web", &["--sandbox"]);
    let url = format!("http://localhost:{}/", port_of(&site.plain));
    for options in ["", "--noproxy '*' --ipv4"] {
        let waiting =
            begin(&home, "web/shell", json!({ "line": format!("curl -sS {options} {url}") }));
        home.approve();
        assert_has(waiting.finish().ok(), "GET / at localhost");
    }
}

#[test]
fn a_listener_inside_comes_before_the_machines_even_on_a_granted_port() {
    let home = Home::new();
    let site = Site::start(&home);
    let port = port_of(&site.plain);
    // A grant with no port has every connection on the loopback pass through the entry.
    for (label, grant) in [("one", &*site.plain), ("all", "localhost")] {
        add_probe(&home, label, &["--sandbox", "--net", grant]);
        let tool = |name| format!("{label}/{name}");
        let get = |options: &str, host: &str, port: u16| {
            let line = format!("curl -sS {options} http://{host}:{port}/");
            call(&home, &tool("shell"), json!({ "line": line }))
        };
        assert_has(get("--noproxy '*'", "127.0.0.1", port), "GET /");
        let before = connections(&home).len();
        for (host, port) in [("0.0.0.0", port), ("127.0.0.1", 8123)] {
            assert_eq!(call(&home, &tool("listen"), json!({ "host": host, "port": port })), "done");
            for options in ["", "--proxytunnel", "--noproxy '*'"] {
                for name in ["127.0.0.1", "localhost"] {
                    assert_eq!(get(options, name, port), "own, for 127.0.0.1", "{options} {name}");
                }
            }
        }
        assert_eq!(connections(&home).len(), before);
    }
}

#[test]
fn real_clients_that_ignore_the_proxy_or_send_it_a_whole_url_reach_a_granted_host() {
    let home = Home::new();
    let site = Site::start(&home);
    let authority = format!("NODE_EXTRA_CA_CERTS={}", home.path("cert.pem"));
    let grants = ["--net", &site.plain, "--net", &site.secure];
    add_probe(&home, "web", &[&["--sandbox", "--env", &authority][..], &grants].concat());
    show_fixtures(&home);
    let node = |client: &str| format!("node {} {client}", fixture_file("clients.js"));
    let by_proxy = |client: &str| format!("NODE_USE_ENV_PROXY=1 {}", node(client));
    let reaches = |client: &String, scheme: &str, host: &str| {
        let answer = shell(&home, &format!("{client} {scheme}://{host}/a"));
        assert_eq!(answer, format!("GET /a at {host}"), "{client}");
    };
    for client in [
        format!("{} {}", component("python/bin/python"), fixture_file("aiohttp_client.py")),
        format!("java {}", fixture_file("Client.java")),
        node("agentkeepalive"),
        node("playwright"),
    ] {
        reaches(&client, "http", &site.plain);
    }
    for client in [node("undici"), node("axios"), node("ws"), by_proxy("fetch"), by_proxy("ws")] {
        reaches(&client, "http", &site.plain);
        reaches(&client, "https", &site.secure);
    }
}

#[test]
fn a_whole_https_url_is_sent_on_only_to_a_host_whose_certificate_is_trusted_and_its_own() {
    let home = Home::new();
    let site = Site::start(&home);
    let authority = format!("SSL_CERT_FILE={}", home.path("cert.pem"));
    add_probe(&home, "told", &["--sandbox", "--net", &site.secure, "--env", &authority]);
    add_probe(&home, "untold", &["--sandbox", "--net", &site.secure]);
    let get = |label: &str, host: &str| {
        let sent = format!("GET https://{host}/ HTTP/1.1\r\nConnection: close\r\n\r\n");
        call(&home, &format!("{label}/proxy"), json!({ "sent": sent }))
    };
    assert_has(get("untold", &site.secure), "HTTP/1.1 502");
    assert_has(get("told", &site.secure.replace("127.0.0.1", "localhost")), "HTTP/1.1 502");
    assert_eq!(site.requests(), 0);
    assert_has(get("told", &site.secure), "HTTP/1.1 200");
    home.ok(&["block", "told/connect:*"]);
    assert_has(get("told", &site.secure), "HTTP/1.1 403");
}

#[test]
fn tunnels_to_a_silent_host_are_freed_when_the_server_closes_them() {
    let home = Home::new();
    let site = Site::start(&home);
    let [speaking, silent] = raw_ports(&site);
    add_probe(&home, "web", &["--sandbox", "--net", "localhost"]);
    let mut agent = Agent::legacy(&home);
    let descriptors = format!("/proc/{}/fd", home.daemon_pid());
    let count = || std::fs::read_dir(&descriptors).unwrap().count();
    let target = json!({ "target": format!("127.0.0.1:{silent}") });
    let host = json!({ "host": "127.0.0.1", "port": silent });
    for (tool, arguments, answer) in [("hold", target, "200"), ("dial", host, "done")] {
        (0..128).for_each(|_| assert_has(text_of(&agent.call(tool, arguments.clone())), answer));
        assert!(count() > 256);
        agent.call("release", json!({}));
        wait_until("the tunnels to end", || count() < 64);
        assert_eq!(
            text_of(&agent.call("converse", converse("127.0.0.1", speaking))),
            "hello, host"
        );
    }
}

#[test]
fn a_client_of_the_proxy_that_half_closes_gets_its_answer() {
    let home = Home::new();
    let site = Site::start(&home);
    let [speaking, _] = raw_ports(&site);
    add_probe(&home, "web", &["--sandbox", "--net", "localhost"]);
    for (sent, answer) in [
        (format!("CONNECT localhost:{speaking} HTTP/1.1\r\n\r\nhost"), "hello, host"),
        (format!("GET http://{}/a HTTP/1.1\r\n\r\n", site.plain), "GET /a at"),
    ] {
        assert_has(call(&home, "web/converse", json!({ "sent": sent })), answer);
    }
}

#[test]
fn without_a_tun_device_only_the_proxy_and_granted_ports_lead_out_and_doctor_says_so() {
    let finding = |home: &Home| {
        let findings = parse(&home.run(&["doctor", "--json"]).stdout)["findings"].take();
        let found = items(&findings).iter().find(|it| it["subject"] == "sandbox").unwrap();
        (string(&found["verdict"]), string(&found["message"]).contains("/dev/net/tun"))
    };
    assert_eq!(finding(&Home::new()), ("ok".to_owned(), false));

    let home = Home::new();
    let site = Site::start(&home);
    let wrapper = ["bwrap", "--dev-bind", "/", "/", "--tmpfs", "/dev/net", "--die-with-parent"];
    let _daemon = home.daemon_under(&wrapper);
    assert_eq!(finding(&home), ("ok".to_owned(), true));
    let [speaking, silent] = raw_ports(&site);
    let granted = format!("localhost:{speaking}");
    add_probe(&home, "web", &["--sandbox", "--net", &site.plain, "--net", &granted]);
    assert_eq!(finding(&home), ("warning".to_owned(), true));
    assert_has(
        call(&home, "web/fetch", json!({ "url": format!("http://{}/", site.plain) })),
        "GET /",
    );
    assert_eq!(call(&home, "web/converse", converse("localhost", speaking)), "hello, host");
    assert_eq!(call(&home, "web/port", json!({ "port": silent })), "failed: ECONNREFUSED");
    assert_eq!(call(&home, "web/listen", json!({ "host": "127.0.0.1", "port": silent })), "done");
    assert_has(home.ok(&["logs", "web"]), "/dev/net/tun");
}

#[test]
fn the_filter_refuses_what_leads_past_the_namespaces_and_lets_the_rest_be() {
    let home = Home::new();
    add_probe(&home, "web", &["--sandbox"]);
    show_fixtures(&home);
    let errors =
        parse(&shell(&home, &format!("/usr/bin/python3 {}", fixture_file("system_calls.py"))));
    let refused = errors["refused"].as_object().unwrap();
    assert!(refused.len() > 10 && refused.values().all(|it| it == "EPERM"), "{errors}");
    assert_eq!(errors["allowed"], json!({ "TIOCGWINSZ": "ENOTTY", "AF_NETLINK": null }));
}
