//! An API's tools come to the agents and leave them as a server's do.

use super::*;

const CLAUDE: &str = ".claude.json";
const CLAUDE_SETTINGS: &str = ".claude/settings.json";

fn with_agent() -> Home {
    let home = Home::new();
    write_servers(&home, CLAUDE, json!({ "a": entry(&home, "a") }));
    home
}

/// The agent is connected, and the config has APIs as an earlier release wrote them.
fn with_old_apis() -> Home {
    let home = with_agent();
    let api = |label| format!("[apis.{label}]\nurl = 'http://127.0.0.1:9/{label}'\n");
    home.configure(|_| api("crm") + &api("erp") + &api("model") + "tools = false\n");
    home
}

fn entries(home: &Home) -> String {
    names(home, CLAUDE, "mcpServers").join(" ")
}

fn api(home: &Home, label: &str) -> Value {
    home.value("gatepost/config.toml")["apis"][label].take()
}

fn switches(home: &Home) -> Value {
    json!(["crm", "erp", "model"].map(|label| api(home, label)["tools"].take()))
}

#[test]
fn a_new_api_reaches_the_agents_with_no_request_to_it_and_leaves_nothing_behind() {
    let (home, mock) = (with_agent(), Mock::start());
    home.ok(&["setup", "--yes"]);
    let added = home.run(&["add", "erp", &mock.url("/api"), "--api"]);
    for said in ["Added erp with 3 tools", "gatepost login erp", "Gave erp to claude-code"] {
        assert_has(&added.stderr, said);
    }
    assert_eq!(added.ok(), "erp_describe\nerp_read\nerp_write");
    home.ok(&["add", "model", &mock.url("/model"), "--api", "--no-tools"]);
    assert_eq!(entries(&home), "a erp");
    assert_has(home.read(CLAUDE_SETTINGS), "^mcp__erp__.*");
    assert_has(home.ok(&["tools"]), "erp/erp_read");
    assert_lacks(home.ok(&["tools"]), "model");
    assert_has(home.run(&["setup", "--yes"]).stderr, "There is nothing to change");
    assert_eq!(mock.all_seen().len(), 0);
    assert_eq!(agent_findings(&home), "");

    home.ok(&["remove", "erp"]);
    assert_eq!(entries(&home), "a");
    assert_lacks(home.read(CLAUDE_SETTINGS), "erp");
}

#[test]
fn an_agent_that_asks_by_itself_gets_a_signed_out_api_and_no_allow_for_its_writes() {
    let home = with_agent();
    home.make_directory(".gemini");
    home.ok(&["add", "erp", "http://127.0.0.1:9/erp", "--api"]);
    home.ok(&["setup", "--yes", "--prompt", "host"]);
    home.ok(&["add", "crm", "http://127.0.0.1:9/crm", "--api"]);
    assert_eq!(entries(&home), "a crm erp");
    let rules = home.json("rules");
    assert!(!items(&rules["rules"]).is_empty());
    assert!(items(&rules["rules"]).iter().all(|rule| rule["label"] == "a"), "{rules}");
}

#[test]
fn an_old_api_gets_tools_only_by_the_flag_which_a_dry_run_shows_and_undo_takes_back() {
    let home = with_old_apis();
    let before = snapshot(&home);
    for flag in ["--dry-run", "--yes"] {
        let said = home.run(&["setup", flag]).stderr;
        assert_has(said, "no tools for crm, erp. gatepost setup --api-tools");
    }
    let plan = home.ok(&["setup", "--api-tools", "--dry-run"]);
    assert_has(&plan, "three tools each:\n  crm\n  erp\n");
    assert_has(&plan, "+mcpServers.erp");
    home.fails(&["setup", "--api-tools"], 2);
    assert_eq!((switches(&home), entries(&home)), (json!([null, null, false]), "a".to_owned()));

    assert_lacks(home.run(&["setup", "--api-tools", "--yes"]).stderr, "no tools for");
    assert_eq!(switches(&home), json!([true, true, false]));
    assert_eq!((entries(&home), agent_findings(&home)), ("a crm erp".to_owned(), String::new()));
    home.fails(&["setup", "--yes", "--api-tools", "a"], 2);
    home.ok(&["setup", "--yes", "--api-tools", "model"]);
    assert_eq!(entries(&home), "a crm erp model");

    assert_has(home.ok(&["setup", "--undo"]), "Take back the tools of crm, erp, model");
    assert_eq!((snapshot(&home), switches(&home)), (before, json!([null, null, false])));
}

#[test]
fn at_a_terminal_only_the_flag_gives_old_apis_their_tools_and_the_plan_says_what_then_runs() {
    let home = with_old_apis();
    home.ok(&["setup", "--yes", "--safeguards"]);
    assert_has(home.terminal(&["setup"]).exits(0), "gatepost setup --api-tools");
    assert_eq!(switches(&home), json!([null, null, false]));
    let mut setup = home.terminal(&["setup", "--api-tools"]);
    setup.answers(&[("Go ahead?", "y"), ("marked +", "y")]);
    assert_has(setup.exits(0), "tools for crm, erp. Reads then run unasked");
    assert_eq!((switches(&home), entries(&home)), (json!([true, true, false]), "a crm erp".into()));

    // An API that was added anew is no longer setup's to take back.
    home.ok(&["remove", "erp"]);
    home.ok(&["add", "erp", "http://127.0.0.1:9/erp", "--api"]);
    home.ok(&["setup", "--undo"]);
    assert_eq!(switches(&home), json!([null, true, false]));
}

#[test]
fn the_place_of_an_openapi_document_is_made_whole_and_checked_at_once() {
    let home = Home::new();
    let file = home.write("docs/shop.yaml", "openapi: 3.1.0");
    let add = |label: &str, flags: &[&str]| {
        home.run(&[&["add", label, "http://127.0.0.1:9/api"], flags].concat())
    };
    add("near", &["--api", "--openapi", "docs/shop.yaml"]).ok();
    add("home", &["--api", "--openapi=~/docs/shop.yaml"]).ok();
    assert_eq!(["near", "home"].map(|it| api(&home, it)["openapi"].take()), [&*file; 2]);

    fs::rename(&file, home.path("moved.yaml")).unwrap();
    assert_has(home.run(&["doctor"]).stdout, "shop.yaml does not exist");
    fs::rename(home.path("moved.yaml"), &file).unwrap();

    let config = home.config();
    for place in ["missing.json", "docs", "http://a.test/o?key=hidden", "a.test/o?key=hidden"] {
        assert_lacks(add("bad", &["--api", "--openapi", place]).fails(2), "hidden");
    }
    add("bad", &["--openapi", &file]).fails(2);
    add("bad", &["--no-tools"]).fails(2);
    assert_eq!(home.config(), config);
    for (table, key) in [
        ("servers", "tools = true"),
        ("servers", "openapi = '/a.json'"),
        ("apis", "openapi = 'a.json'"),
    ] {
        let entry = format!("[{table}.bad]\nurl = 'http://127.0.0.1:9/'\n{key}\n");
        home.write("gatepost/config.toml", entry);
        let refused = home.run(&["reload"]);
        assert_ne!(refused.code, Some(0));
        assert_has(refused.stderr, &format!("bad: {}", key.split(' ').next().unwrap()));
    }
}

#[test]
fn an_export_keeps_tools_and_documents_and_an_import_gives_tools_only_on_a_yes_of_their_own() {
    let from = Home::new();
    let file = from.write("shop.json", "{}");
    from.ok(&["add", "erp", "http://127.0.0.1:9/erp", "--api", "--openapi", &file]);
    let signed = "http://127.0.0.1:9/crm/openapi.json?key=hidden";
    from.ok(&["add", "crm", "http://127.0.0.1:9/crm", "--api", "--openapi", signed]);
    from.ok(&["add", "model", "http://127.0.0.1:9/model", "--api", "--no-tools"]);
    let exported = from.ok(&["export"]);
    assert_lacks(&exported, "hidden");
    assert_has(&exported, "~/shop.json");

    let to = Home::new();
    let file = to.write("team.toml", &exported);
    assert_has(to.run(&["import", &file, "--yes"]).stderr, "agents use erp through tools");
    assert_eq!(switches(&to), json!([null, null, false]));
    assert_eq!(api(&to, "erp")["openapi"], to.path("shop.json"));

    let to = Home::new();
    let mut import = to.terminal(&["import", &to.write("team.toml", &exported)]);
    for (question, answer) in
        [("Import this?", "y"), ("use erp through", "y"), ("use crm through", "n")]
    {
        import.shows(question);
        import.enter(answer);
    }
    import.exits(0);
    assert_eq!(switches(&to), json!([null, true, false]));
}

#[test]
fn the_export_of_an_earlier_release_neither_gives_nor_takes_tools() {
    let home = Home::new();
    home.ok(&["add", "erp", "http://127.0.0.1:9/erp", "--api"]);
    let api = |label| format!("[apis.{label}]\nurl = 'http://127.0.0.1:9/{label}'\n");
    let file = home.write("old.toml", format!("gatepost_export = 1\n{}{}", api("crm"), api("erp")));
    for _ in 0..2 {
        assert_lacks(home.run(&["import", &file, "--yes"]).stderr, "left out");
        assert_eq!(switches(&home), json!([null, true, null]));
    }
}

#[test]
fn a_rule_on_a_tools_name_is_refused_with_a_form_that_hides_that_tool() {
    let home = Home::new();
    home.ok(&["add", "erp", "http://127.0.0.1:9/erp", "--api", "--bearer", "fixed"]);
    assert_has(home.fails(&["allow", "erp/erp_read"], 2), "'erp/GET:*'");
    assert_has(home.fails(&["allow", "erp/write"], 2), "'erp/PATCH:/Orders*'");
    assert_has(home.fails(&["ask", "erp/erp_*"], 2), "'erp/*'");
    home.fails(&["classify", "erp/erp_write", "read"], 2);
    assert_eq!(home.json("rules")["rules"], json!([]));
    for tool in ["erp/erp_write", "erp/erp_describe", "erp/erp_read"] {
        assert_has(home.ok(&["tools"]), tool);
        let refusal = home.fails(&["block", tool], 2);
        home.ok(&["block", refusal.rsplit('\'').nth(1).unwrap()]);
        assert_lacks(home.ok(&["tools"]), tool);
    }
}
