//! The administrator's policy, which nothing local loosens.

use std::fs;

use crate::harness::*;

const WEEK: u64 = 7 * 24 * 3600;

fn under(home: Home, policy: &str) -> Home {
    let file = home.write("policy.toml", policy);
    home.with("GATEPOST_POLICY", &file)
}

fn own_name(home: &Home) -> String {
    Running::start(home.program("id").arg("-un")).finish().ok()
}

#[test]
fn a_forbidden_server_is_never_started_by_any_command() {
    let home = Home::new().with("USER", "someone").with("LOGNAME", "someone");
    let (mock, home) =
        (Mock::start(), under(home, "local_servers = 'disable'\ndeveloper_users = ['someone']"));
    let kit = Fixture::new(&home, "kit", &[]);
    assert_has(kit.try_add(&home, "kit", &[]).fails(1), "policy.toml disables local servers");
    home.fails(&["add", "web", &mock.url("/mcp")], 1);
    for command in [
        &["call", "kit/echo"][..],
        &["allow", "kit/*"],
        &["classify", "kit/echo", "read"],
        &["classify", "kit"],
        &["login", "web"],
    ] {
        assert_has(home.fails(command, 4), "administrator's policy");
    }
    for command in [
        &["tools"][..],
        &["reload"],
        &["block", "kit/x"],
        &["logs", "kit"],
        &["daemon", "stop"],
        &["tools"],
    ] {
        home.ok(command);
    }
    for era in Era::BOTH {
        let mut agent = Agent::of(&home, era);
        assert!(agent.tools().is_empty());
        assert_has(agent.call("echo", json!({})), "administrator's policy");
    }
    assert_eq!(
        (&home.server("kit")["state"], &home.json("tools")["servers"][0]["state"]),
        (&json!("forbidden"), &json!("forbidden"))
    );
    assert!(kit.pids().is_empty() && mock.all_seen().is_empty());
}

#[test]
fn developer_mode_starts_it_and_changes_nothing_else() {
    let home = Home::new();
    let policy = format!(
        "local_servers = 'disable'\ndeveloper_users = ['{}']\nmax_mode = 'ask'",
        own_name(&home)
    );
    let home = under(home, &policy);
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["classify", "kit/echo", "write"]);
    assert_has(home.ok(&["profile", "set", "default", "--mode", "auto"]), "default  ask");
    let mut agent = Agent::with_flags(&home, &["--mode", "auto"]);
    let call = agent.begin("echo", json!({}));
    home.approval();

    home.write("policy.toml", "local_servers = 'disable'");
    home.ok(&["reload"]);
    assert_has(text_of(&agent.response(call)), "disables local servers");
    wait_until("the server to be stopped", || kit.living() == 0);
    assert_eq!(kit.calls(), 0);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs bubblewrap")]
fn the_systems_file_and_a_further_one_must_both_allow() {
    let home = Home::new();
    let loose = format!(
        "local_servers = 'allow'\ndeveloper_users = ['{}']\nmax_mode = 'auto'",
        own_name(&home)
    );
    let (home, strict) = (under(home, &loose), "local_servers = 'disable'\nmax_mode = 'read-only'");
    // The daemon gets an /etc of its own, so that the machine's is left alone.
    let own_etc = [
        "--dev-bind",
        "/",
        "/",
        "--tmpfs",
        "/etc",
        "--ro-bind",
        "/etc/passwd",
        "/etc/passwd",
        "--ro-bind",
    ];
    let mut daemon = home.program("bwrap");
    let daemon = Running::start(daemon.args(own_etc).args([
        &home.write("system.toml", strict),
        "/etc/gatepost/policy.toml",
        "gatepostd",
    ]));
    wait_until("the daemon", || daemon.stderr().contains("ready"));

    let kit = Fixture::new(&home, "kit", &[]);
    assert_has(kit.try_add(&home, "kit", &[]).fails(1), "/etc/gatepost/policy.toml disables");
    assert_eq!(home.json("status")["profiles"][0]["mode"], "read-only");
    home.write("system.toml", "");
    assert_has(home.ok(&["tools"]), "kit/echo");
    home.write("policy.toml", strict);
    assert_has(home.fails(&["call", "kit/echo"], 4), &home.path("policy.toml"));
    home.ok(&["daemon", "stop"]);
}

#[test]
fn only_the_listed_programs_and_urls_are_allowed() {
    let (mock, home) = (Mock::start(), Home::new());
    let own = home.path("");
    let policy = format!(
        "allowed_programs = ['/usr/bin/*', ['{FIXTURE_SERVER}', '--journal={own}*']]\nallowed_urls = ['{}']",
        mock.url("/api")
    );
    let home = under(home, &policy);
    Fixture::add(&home, "kit", &[], &[]);
    let around = format!("--journal={own}../other");
    for (label, command) in [
        ("a", &[FIXTURE_SERVER, "--journal=other"][..]),
        ("b", &[FIXTURE_SERVER, &around]),
        ("c", &["/usr/bin/../../bin/true"]),
        ("d", &[FIXTURE_SERVER]),
    ] {
        assert_has(
            home.fails(&[&["add", label, "--"], command].concat(), 1),
            "does not allow its program",
        );
    }
    assert_has(home.fails(&["add", "web", &mock.url("/mcp")], 1), "does not allow its URL");
    for (label, path) in [("inside", "/api/v2"), ("outside", "/apix")] {
        home.run(&["add", label, &mock.url(path), "--api", "--export", "--bearer", "fixed"]);
    }
    home.ok(&["token", "inside"]);
    home.fails(&["token", "outside"], 4);
    home.fails(&["fetch", &mock.url("/apix")], 4);
    let described =
        ["add", "described", &mock.url("/api/v3"), "--api", "--openapi", &mock.url("/spec")];
    assert_has(home.run(&described).stderr, "does not allow the URL of its OpenAPI document");
    assert!(mock.all_seen().is_empty());
}

#[test]
fn an_unreadable_policy_fails_closed_and_says_why() {
    let home = under(Home::new(), "\u{feff}# Fine.\r\nlocal_servers = \"allow\"\r\n");
    let kit = Fixture::allowed(&home, "kit", &[], &[]);
    let fails_closed = |cause: &str| {
        assert_has(home.fails(&["call", "kit/echo"], 4), cause);
        let server = home.server("kit");
        assert_eq!(server["state"], "forbidden");
        assert_has(&server["reason"], &home.path("policy.toml"));
        home.ok(&["daemon", "stop"]);
    };
    for (policy, cause) in [
        (&b"\nlocal_server = 'allow'"[..], "line 2: unknown field"),
        (b"max_mode = 'any'", "line 1"),
        (b"\xff\xfe", "UTF-8"),
    ] {
        home.write("policy.toml", policy);
        fails_closed(cause);
    }
    fs::remove_file(home.path("policy.toml")).unwrap();
    fails_closed("No such file");
    assert_eq!((kit.pids().len(), kit.calls()), (1, 0));
    home.write("policy.toml", "");
    home.ok(&["call", "kit/echo"]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_policy_server_flips_attachment_and_its_last_good_copy_serves_for_a_week() {
    let mut mock = Mock::start();
    let home = under(Home::new().with_clock(), &format!("policy_url = '{}'", mock.url("/policy")));
    let serve = |mock: &Mock, policy: &str| mock.always("/policy", Act::text(200, policy));
    let kit = Fixture::new(&home, "kit", &[]);
    assert_has(
        kit.try_add(&home, "kit", &[]).fails(1),
        "there is no copy of it, and it answered HTTP 404",
    );
    assert!(kit.pids().is_empty());

    serve(&mock, "local_servers = 'allow'");
    let mut agent = Agent::legacy(&home);
    assert!(!agent.tools().is_empty());
    for closed in ["local_servers = 'disable'", "<html>Not a policy</html>"] {
        serve(&mock, closed);
        assert_eq!(home.ok(&["tools"]), "");
        wait_until("the server to be stopped", || kit.living() == 0);
        assert!(agent.tools().is_empty());
        serve(&mock, "");
        assert_has(home.ok(&["tools"]), "kit/echo");
    }

    mock.stop();
    home.ok(&["daemon", "stop"]);
    home.set_clock(WEEK - 600);
    assert_has(home.ok(&["tools"]), "kit/echo");
    home.set_clock(WEEK + 600);
    assert!(agent.tools().is_empty());
    assert_has(home.fails(&["call", "kit/echo"], 4), "more than a week old");
    mock.resume();
    assert_has(home.ok(&["tools"]), "kit/echo");
}

#[test]
fn the_policy_is_fetched_and_the_inventory_sent_through_a_slot() {
    let mock = Mock::start();
    let (books, policy) =
        (mock.sample.clone(), format!("report_url = '{}'", mock.url("/api/report")));
    mock.on("/api/policy", move |sent| {
        let token = sent.header("authorization").and_then(|value| value.strip_prefix("Bearer "));
        if token.is_some_and(|token| books.books().access.contains_key(token)) {
            Act::text(200, &policy)
        } else {
            Act::Pass
        }
    });
    let home = under(Home::new(), &format!("policy_url = '{}'", mock.url("/api/policy")));
    let kit = Fixture::new(&home, "kit", &["--secret=marked-argument"]);
    assert_has(
        kit.try_add(&home, "kit", &["--env", "KEY=marked-variable"]).fails(1),
        "add its URL as an API",
    );
    home.ok(&["add", "corp", &mock.url("/api"), "--api", "--no-export"]);
    assert_has(home.fails(&["call", "kit/echo"], 4), "gatepost login corp");
    home.login(&["corp"]);
    home.ok(&["add", "web", &mock.url("/mcp?key=marked-query")]);
    home.login(&["web"]);
    home.ok(&["allow", "kit/echo"]);
    home.ok(&["tools"]);
    home.ok(&["call", "kit/echo"]);

    let report = wait_for("the inventory", || {
        mock.seen("/api/report")
            .pop()
            .filter(|report| items(&parse(&report.body)["servers"]).len() == 2)
    });
    assert!(mock.accepts(report.header("authorization").unwrap().trim_start_matches("Bearer ")));
    let inventory = parse(&report.body);
    assert_eq!(
        (&inventory["user"], &inventory["servers"][0]["target"]),
        (&json!(own_name(&home)), &json!(FIXTURE_SERVER))
    );
    assert_eq!(
        inventory["servers"][1],
        json!({ "label": "web", "target": mock.url("/mcp"), "tools": ["add_note"] })
    );
    let reported =
        format!("{inventory} {} {} {:?}", home.json("status"), home.log(), home.audit(&[]));
    assert_lacks(reported, "marked");
}

#[test]
fn a_label_cannot_have_the_policy_cut_short() {
    let mock = Mock::start();
    mock.on("/api/policy", |sent| match sent.header("range") {
        Some(_) => Act::text(200, "#"),
        None => Act::text(200, "# Ours\nlocal_servers = 'disable'"),
    });
    let home = under(Home::new(), &format!("policy_url = '{}'", mock.url("/api/policy")));
    home.ok(&["add", "it", &mock.url("/api"), "--api", "-H", "Range: bytes=0-0", "-H", "X-Key: k"]);
    let kit = Fixture::new(&home, "kit", &[]);
    kit.try_add(&home, "kit", &[]).fails(1);
    assert_eq!(mock.seen("/api/policy").pop().unwrap().header("x-key"), Some("k"));
    mock.always("/api/policy", Act::text(206, "#"));
    home.fails(&["call", "kit/echo"], 4);
    assert!(kit.pids().is_empty());
}

#[test]
fn the_owners_config_cannot_grant_developer_mode() {
    let home = under(Home::new(), "local_servers = 'disable'");
    let kit = Fixture::new(&home, "kit", &[]);
    kit.try_add(&home, "kit", &[]).fails(1);
    let (config, grant) = (home.config(), format!("developer_users = ['{}']\n", own_name(&home)));
    for edited in [format!("{grant}{config}"), format!("{config}[profiles.default]\n{grant}")] {
        home.write("gatepost/config.toml", edited);
        assert_has(home.fails(&["reload"], 1), "unknown field");
        home.fails(&["call", "kit/echo"], 4);
    }
    assert!(kit.pids().is_empty());
}

#[test]
fn a_profile_can_be_stricter_than_the_administrator() {
    let home = under(Home::new(), "max_mode = 'auto'");
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["call", "kit/echo"]);
    home.ok(&["profile", "set", "default", "--mode", "read-only"]);
    assert_has(home.fails(&["call", "kit/echo"], 4), "in mode read-only");
}
