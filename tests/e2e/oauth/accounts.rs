//! The manual's recipe for two accounts on one service, against oidc-provider.

use crate::{harness::*, manual::commands_under};

#[test]
fn each_project_gets_its_own_account_for_tools_tokens_and_fetches() {
    let home = Home::new();
    let provider = Oidc::start(&home, &[]);
    ["work/shop", "own"].iter().for_each(|project| home.make_directory(project));
    let within = |directory: &str, args: &[&str]| {
        Running::start(home.command(args).current_dir(home.path(directory))).finish()
    };
    // One browser, which is still signed in to the first account when it is sent for the second.
    let mut browser = Browser::default();
    for command in commands_under("recipes.md", "## Two accounts on one service") {
        match command.split(' ').collect::<Vec<_>>()[..] {
            ["gatepost", "login", label, ..] => {
                browser.account = Some(if label.ends_with("work") { "worker" } else { "owner" });
                let (login, consent) = home.begin_login(&[label]);
                browser.sign_in(&string(&consent["url"]));
                login.finish().ok();
            }
            _ => {
                let command = command
                    .replace("https://api.example.com", &provider.url(""))
                    .replace("https://mcp.example.com", &provider.url(""));
                Running::start(home.program("bash").args(["-c", &command])).finish().ok();
            }
        }
    }

    let me = provider.url("/odata/Me");
    for (directory, account, label) in [("work/shop", "worker", "work"), ("own", "owner", "own")] {
        assert_eq!(parse(&within(directory, &["fetch", &me]).ok()), account);
        let bearer = format!("Bearer {}", within(directory, &["token", &me]).ok());
        assert_eq!(
            Web::default().send("GET", &me, &[("authorization", &bearer)], "").json(),
            account
        );

        home.ok(&["allow", &format!("tracker-{label}/whoami")]);
        let mut bridge = home.command(&["mcp"]);
        bridge.current_dir(home.path(directory));
        let mut agent = Agent::start(bridge, Era::Legacy, json!({}));
        assert_eq!(text_of(&agent.call("whoami", json!({}))), format!("You are {account}."));
    }
    for (directory, args) in [
        ("own", &["token", "crm-work"][..]),
        ("own", &["fetch", &me, "--label", "crm-work"]),
        ("", &["token", &me]),
        ("", &["fetch", &me]),
    ] {
        assert_has(within(directory, args).fails(4), "only in its project");
    }

    home.ok(&["profile", "add", "kept", "--workspace", &home.path("own")]);
    let claim = json!({ "url": me, "workspace": home.path("work") });
    assert_eq!(home.profile_api("kept").post("/v1/token", claim).error_code(), "forbidden");
    home.ok(&["add", "crm", &provider.url("/odata"), "--api"]);
    assert_eq!(parse(&within("own", &["fetch", &me]).ok()), "owner");
    assert_has(within("", &["token", &me]).fails(3), "gatepost login crm");
}

#[test]
fn with_two_labels_on_one_root_the_provider_asks_who_signs_in() {
    let home = Home::new();
    let provider = Oidc::start(&home, &[]);
    let mut browser = Browser::default();
    for account in ["worker", "owner"] {
        home.ok(&["add", account, &provider.url("/odata"), "--api"]);
        browser.account = Some(account);
        let (login, consent) = home.begin_login(&[account]);
        browser.sign_in(&string(&consent["url"]));
        login.finish().ok();
        let me = home.ok(&["fetch", &provider.url("/odata/Me"), "--label", account]);
        assert_eq!(parse(&me), account);
    }
}
