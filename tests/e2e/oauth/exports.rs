//! Which credentials an agent may take.

use crate::harness::*;

fn acquire(home: &Home, label: &str) -> Reply {
    home.agent_api().post("/v1/acquire", json!({ "label": label }))
}

#[test]
fn a_static_credential_is_given_out_only_with_export() {
    let (home, mock) = (Home::new(), Mock::start());
    let url = mock.url("/api");
    mock.always("/api", Act::text(200, "served"));
    for (label, url, flags) in [
        ("basic", &*url, &["--basic", "clerk:hunter-01"][..]),
        ("bearer", &url, &["--bearer", "hunter-01"]),
        ("header", &url, &["--header", "Authorization: Token hunter-01"]),
        ("user", &url.replace("//", "//clerk:hunter-01@"), &[]),
    ] {
        home.ok(&[&["add", label, url, "--api"], flags].concat());
        assert_has(home.fails(&["token", label], 4), "gatepost fetch");
        assert_eq!(acquire(&home, label).error_code(), "forbidden");
        assert_eq!(home.slot(label)["export"], false);
        assert_eq!(home.ok(&["fetch", &mock.url("/api"), "--label", label]), "served");
    }
    home.ok(&["add", "open", &url, "--api", "--bearer", "hunter-01", "--export"]);
    assert_eq!(home.ok(&["token", "open"]), "hunter-01");
}

#[test]
fn a_block_on_an_api_withholds_its_token_from_the_profiles_that_it_binds() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["profile", "add", "night"]);
    home.ok(&["block", "crm/POST:*", "--profile", "night", "--where", "kind is refund"]);
    assert_has(home.fails(&["token", "crm", "--profile", "night"], 4), "gatepost fetch");
    assert!(mock.accepts(&home.ok(&["token", "crm"])));

    home.ok(&["block", "crm/DELETE:*"]);
    home.fails(&["token", &mock.url("/api")], 4);
    assert_eq!(acquire(&home, "crm").error_code(), "forbidden");
    home.configure(|config| config.replace("[apis.crm]", "[apis.crm]\nexport = true"));
    assert!(mock.accepts(&home.ok(&["token", "crm"])));
    home.ok(&["block", "crm/token"]);
    home.fails(&["token", "crm"], 4);
}

#[test]
fn a_projects_request_never_falls_back_to_the_global_account() {
    let (home, mock) = (Home::new(), Mock::start());
    let (url, project) = (mock.url("/api"), home.path("work"));
    home.make_directory("work");
    let add = |label, flags: &[&str]| {
        home.ok(&[&["add", label, &url, "--api", "--export", "--bearer", label], flags].concat())
    };
    let within = |args: &[&str]| Running::start(home.command(args).current_dir(&project)).finish();
    add("global", &[]);
    add("one", &["--project", &project]);
    add("two", &["--project", &project]);
    for command in ["token", "fetch"] {
        assert_has(within(&[command, &url]).fails(2), "both one and two");
    }
    home.ok(&["remove", "two"]);
    assert_eq!(within(&["token", &url]).ok(), "one");
    home.ok(&["disable", "one"]);
    for command in ["token", "fetch"] {
        assert_has(within(&[command, &url]).fails(4), "disabled one");
    }
    assert!(mock.all_seen().is_empty());
    assert_eq!(home.ok(&["token", &url]), "global");
}
