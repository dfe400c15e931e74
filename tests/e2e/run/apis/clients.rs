//! Each everyday client trusts the run's certificate, and is signed in with no setting.

use super::*;

const URL: &str = "https://api.test/v1/me";
const WITHOUT_PROXY: &str =
    "unset HTTP_PROXY HTTPS_PROXY ALL_PROXY http_proxy https_proxy all_proxy";

/// Commands that print the answer to a URL, and that honour the proxy variables.
pub fn proxy_clients() -> Vec<String> {
    let python = |code: &str| format!("{} -c 'import sys, {code}'", component("python/bin/python"));
    let node = |client: &str| format!("node {} {client}", fixture_file("clients.js"));
    vec![
        "curl -sSf".to_owned(),
        "wget -nv -t1 -O-".to_owned(),
        python("urllib.request as it; print(it.urlopen(sys.argv[1]).read().decode())"),
        python("requests; print(requests.get(sys.argv[1]).text)"),
        python("httpx; print(httpx.get(sys.argv[1]).text)"),
        node("fetch"),
        node("https"),
        node("axios"),
    ]
}

fn grants_for_clients() -> [String; 3] {
    [source_file("tests"), node_module(""), component("python")].map(|it| format!("--read={it}"))
}

fn every_client_is_signed_in(preparation: &str) {
    let (home, _https) = with_shop();
    let grants = grants_for_clients();
    let flags = Vec::from_iter(grants.iter().map(String::as_str).chain(NIGHT));
    let others = [
        format!("{} {}", component("python/bin/python"), fixture_file("aiohttp_client.py")),
        format!("java {}", fixture_file("Client.java")),
    ];
    for client in proxy_clients().into_iter().chain(others) {
        let script = format!("{preparation}; {client} {URL}");
        assert_eq!(inside(&home, &flags, &script).ok(), "signed in", "{client}");
    }
}

#[test]
fn curl_wget_python_node_and_java_are_signed_in() {
    every_client_is_signed_in("true");
}

#[test]
fn the_same_clients_are_signed_in_without_the_proxy_variables() {
    every_client_is_signed_in(WITHOUT_PROXY);
}

#[test]
fn the_clients_that_honour_the_variables_are_signed_in_where_there_is_no_tun_device() {
    let (home, _https) = with_shop();
    let script = String::from_iter(proxy_clients().iter().map(|it| format!("echo $({it} {URL});")));
    let mut command = home.program("bwrap");
    command.args(["--dev-bind", "/", "/", "--tmpfs", "/dev/net", "--die-with-parent"]);
    command.args(["gatepost", "run"]).args(NIGHT).args(grants_for_clients());
    command.args(["--", "sh", "-c", &script]).current_dir(home.path("project"));
    let finished = Running::start(&mut command).finish();
    assert_has(&finished.stderr, "/dev/net/tun");
    assert_eq!(finished.stdout, "signed in\n".repeat(proxy_clients().len()), "{}", finished.stderr);
}

#[test]
fn npm_publishes_with_leave_and_installs_unasked() {
    let (home, https) = with_services(Home::new());
    let registry = Registry::start(&home);
    let demands = json!({ "authorization": format!("Bearer {KEY}") });
    https.route(json!({ "root": "packages.test", "demands": demands, "backend": registry.url }));
    https.add(&home, "npm", "packages.test", &["--bearer", KEY, "--placeholder", "NPM_TOKEN"]);
    let settings = "registry=https://packages.test/\n//packages.test/:_authToken=${NPM_TOKEN}\n\
                    fetch-retries=0\nupdate-notifier=false\n";
    for (directory, name) in [("kit", "@acme/kit"), ("user", "user")] {
        let manifest = json!({ "name": name, "version": "1.0.0" });
        home.write(&format!("project/{directory}/package.json"), manifest.to_string());
        home.write(&format!("project/{directory}/.npmrc"), settings);
    }
    home.write("project/kit/index.js", "console.log('from the kit')");

    let mut publishing = start_inside(&home, &[], "cd kit && npm publish");
    let asked = question(&home, &mut publishing);
    assert_has(rule_name(&asked), "npm/PUT:/@acme");
    home.ok(&["deny", &string(&asked["id"]), "--reason", "not before the review"]);
    assert_has(failure(publishing.finish()), "not before the review");

    let mut publishing = start_inside(&home, &[], "cd kit && npm publish");
    question(&home, &mut publishing);
    home.approve();
    publishing.finish().ok();
    let install = "cd user; npm install --silent @acme/kit; node -e 'require(\"@acme/kit\")'";
    assert_eq!(unasked(&home, install), "from the kit");
    assert_has(json!(https.seen()), "/security/advisories/bulk");
}

#[test]
fn a_placeholder_and_a_programs_own_credential_never_reach_the_service() {
    let (home, https) = with_shop();
    let script = format!(
        r#"curl -sSf -H "Authorization: token $SHOP_KEY" -H "X-Key: $SHOP_KEY" "{URL}?key=$SHOP_KEY&page=2"
           curl -sSf -u own:password {URL}; echo " $SHOP_KEY""#
    );
    let said = unasked(&home, &script);
    let placeholder = said.strip_prefix("signed insigned in ").unwrap();
    assert!(!placeholder.is_empty() && placeholder != KEY);
    assert_lacks(json!(https.seen()), placeholder);
    assert!(https.seen().iter().any(|request| request["url"] == "/v1/me?page=2"));
}

#[test]
fn a_program_sees_neither_an_echo_of_the_credential_nor_a_cookie() {
    let (home, https) = with_shop();
    let said = unasked(&home, &format!("curl -sSfi {URL} https://api.test/v1/echo"));
    assert_has(&said, "you sent ");
    assert_has(&said, "x-echo: ");
    [KEY, "set-cookie", "a-cookie"].iter().for_each(|secret| assert_lacks(&said, secret));
    assert_eq!(https.seen().last().unwrap()["headers"]["cookie"], "session=a-cookie-that-signs-in");
}

#[test]
fn a_write_asks_and_gets_its_csrf_token_and_each_request_has_one_audit_entry() {
    let (home, _https) = with_shop();
    home.ok(&["block", "shop/DELETE:*"]);
    let script = format!(
        "curl -sS {URL} {URL} --next -d latch https://api.test/v1/orders \
         --next -X DELETE -w ' %{{http_code}}' https://api.test/v1/orders"
    );
    let mut running = start_inside(&home, &[], &script);
    let asked = question(&home, &mut running);
    assert_eq!(rule_name(&asked), "shop/POST:/v1/orders");
    assert_eq!(asked["arguments"]["body"], "latch");
    home.approve();
    let said = running.finish().ok();
    assert!(
        said.starts_with("signed insigned inordered latch") && said.ends_with(" 403"),
        "{said}"
    );
    assert_has(said, "blocked");

    let entries = home.audit(&["--kind", "call"]);
    let entries = entries.iter().map(|it| format!("{} {}", rule_name(it), string(&it["decision"])));
    assert_eq!(
        Vec::from_iter(entries),
        [
            "shop/GET:/v1/me allowed",
            "shop/GET:/v1/me allowed",
            "shop/POST:/v1/orders approved",
            "shop/DELETE:/v1/orders blocked"
        ]
    );
}

#[test]
fn requests_work_again_after_the_daemon_was_killed() {
    let (home, _https) = with_shop();
    let script = format!(
        "curl -sSf {URL}; echo; read line; \
         for try in $(seq 600); do curl -sf {URL} && exit; sleep 0.1; done; curl -sS {URL}"
    );
    let mut running = start_inside(&home, &NIGHT, &script);
    assert_eq!(running.first_line(), "signed in");
    home.kill_daemon();
    assert_eq!(running.finish().ok(), "signed in\nsigned in");
}
