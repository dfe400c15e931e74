use rustix::process::Signal;

use super::*;

#[test]
fn a_server_is_checked_restarted_disabled_and_enabled() {
    let (home, kit, mut agent) = with_kit();
    let mut page = at_view(&home, "Servers");
    page.click("Check kit");
    page.sees("#toast", "kit answers");
    by_keys(&mut page, "Restart kit");
    page.click("Restart it");
    wait_until("a new process", || kit.pids().len() == 2 && kit.living() == 1);
    page.click("Disable kit");
    page.click("Disable it");
    page.sees(".badge", "disabled");
    assert_eq!((agent.tools().len(), kit.living()), (0, 0));
    by_keys(&mut page, "Enable kit");
    wait_until("its tools", || !agent.tools().is_empty());
}

#[test]
fn a_tool_is_read_classed_blocked_and_unblocked() {
    let (home, _kit, mut agent) = with_kit();
    home.ok(&["allow", "kit/who*"]);
    let mut page = at_view(&home, "Servers");
    page.sees("summary", "tools");
    page.tab_to("Disable kit");
    page.press("Tab");
    page.press("Enter");
    page.sees(".tools li:has-text('The whoami tool.')", "allow kit/who* for every profile");
    page.sees(".tools li:has-text('The echo tool.')", "No rule covers it");
    by_keys(&mut page, "Class kit/echo");
    page.step(json!(["choose", "class", "read"]));
    page.sees("dialog", "runs without asking");
    page.click("Set the class");
    page.sees(".tools h4", "echoread");
    assert_eq!(text_of(&agent.call("echo", json!({}))), "{}");
    page.sees(".tools li:has-text('The echo tool.')", "You gave it the class read");
    page.click("Remove class of kit/echo");
    page.sees("dialog", "Its tools lose this class");
    page.click("Revoke");
    page.sees(".tools li:has-text('The echo tool.')", "No rule covers it");

    page.click("Block kit/echo");
    page.click("Block it");
    page.sees(".tools", "block kit/echo");
    assert_has(agent.call("echo", json!({})), "blocked");
    page.click("Unblock kit/echo");
    page.click("Revoke");
    wait_until("the tool", || agent.tools().contains(&"echo".to_owned()));
}

#[test]
fn three_hundred_tools_are_filtered_and_one_with_a_star_is_unblocked() {
    let home = Home::new();
    let names = (0..299).map(|number| format!("tool_{number}")).chain(["to*".to_owned()]);
    let tools = Vec::from_iter(
        names.map(|name| json!({ "name": name, "inputSchema": { "type": "object" } })),
    );
    let pages = home.write("pages", json!({ "": { "tools": tools } }).to_string());
    Fixture::add(&home, "big", &[], &[&format!("--pages={pages}")]);
    home.ok(&["classify", "big/tool_29", "read"]);
    let mut page = at_view(&home, "Servers");
    page.sees("summary", "300 tools");
    page.read("document.querySelector('.entries details').open = true");
    page.step(json!(["click", "searchbox", "Filter the tools of big"]));
    page.step(json!(["type", "L_29"]));
    page.sees(".tool-filter", "10 of 300 tools");
    home.ok(&["block", "big/tool_290"]);
    page.sees(".tools", "block big/tool_290");
    page.picture("tools");
    page.press("Control+a");
    page.step(json!(["type", "*"]));
    page.sees(".tool-filter", "1 of 300 tools");

    page.click("Block big/to*");
    page.click("Block it");
    page.click("Unblock big/to*");
    page.click("Revoke");
    page.sees(".tools", "No rule covers it");
    assert_eq!(items(&home.json("rules")["rules"]).len(), 2);
}

#[test]
fn a_crash_a_hidden_tool_and_a_broken_config_are_shown_and_a_mended_server_is_tried_again() {
    let (home, _kit, _agent) = with_kit();
    Fixture::add(&home, "twin", &[], &["--noisy", "--secret=x"]);
    let script =
        format!("test -e mended && exec '{FIXTURE_SERVER}'; echo no database here >&2; exit 1");
    home.fails(&["add", "db", "--cwd", &home.path(""), "--", "sh", "-c", &script], 1);
    let mut page = at_view(&home, "Servers");
    page.sees("li:has-text('failing') .output", "no database here");
    page.sees(".entries > li:first-child h3", "dbfailing");
    page.sees("#failing", "1");
    page.sees("li:has-text('twin')", "Agents get the tools of kit with these names");
    page.read("document.querySelectorAll('.entries > li')[2].querySelector('details:last-child').open = true");
    page.sees("details .output", "started with x");

    home.write("mended", "");
    page.click("Try again db");
    page.sees("h3", "dbattached");
    wait_until("the count to go", || {
        page.read("document.querySelector('#failing').hidden") == true
    });
    home.write("gatepost/config.toml", home.config() + "[broken");
    home.run(&["reload"]);
    page.sees("#notices", "config.toml");
}

#[test]
fn an_apis_tool_is_shown_with_the_rules_on_its_requests_and_blocked_by_one() {
    let home = Home::new();
    home.ok(&["add", "erp", "http://127.0.0.1:9/erp", "--api", "--bearer", "fixed"]);
    home.ok(&["allow", "erp/PATCH:/Books*"]);
    let mut page = at_view(&home, "Servers");
    page.sees("summary", "3 tools");
    page.read("document.querySelector('.entries details').open = true");
    page.sees(".tools li:has(h4:has-text('erp_write'))", "allow erp/PATCH:/Books*");
    page.sees(".tools li:has(h4:has-text('erp_read'))", "No rule covers it");
    ["Restart", "Class", "Log"].iter().for_each(|it| assert_lacks(page.text(".entries"), it));

    page.click("Block erp/erp_write");
    page.sees("dialog", "also for gatepost fetch");
    page.click("Block it");
    page.sees(".tools", "block erp/{POST,PUT,PATCH,DELETE}:*");
    assert_lacks(home.ok(&["tools"]), "erp/erp_write");
    home.fails(&["fetch", "erp/Books(1)", "-X", "PATCH"], 4);
    page.click("Unblock erp/erp_write");
    page.click("Revoke");
    wait_until("the tool", || home.ok(&["tools"]).contains("erp/erp_write"));
}

#[test]
fn an_open_log_follows() {
    let home = Home::new();
    let later = "(until test -e go; do sleep 0.1; done; echo a later line >&2) &";
    let script = format!("echo the first line >&2; {later} exec '{FIXTURE_SERVER}'");
    home.ok(&["add", "db", "--cwd", &home.path(""), "--", "sh", "-c", &script]);
    let mut page = at_view(&home, "Servers");
    page.click("Check db");
    page.sees("#toast", "db answers");
    page.read("document.querySelector('.entries details:last-child').open = true");
    page.sees("details .output", "the first line");
    home.write("go", "");
    page.sees("details .output", "a later line");
}

#[test]
fn a_check_shows_the_tools_that_it_read_and_an_answered_call_ends_a_failure() {
    let home = Home::new();
    let list = |names: &[&str]| {
        let tools =
            names.iter().map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }));
        home.write("pages", json!({ "": { "tools": Vec::from_iter(tools) } }).to_string())
    };
    let pages = format!("--pages={}", list(&["echo"]));
    let kit = Fixture::allowed(&home, "kit", &["--connect-timeout", "3s"], &[&pages]);
    let mut page = at_view(&home, "Servers");
    page.click("Check kit");
    page.sees("#toast", "kit answers, with 1 tool");
    list(&["echo", "whoami"]);
    page.click("Check kit");
    page.sees("#toast", "kit answers, with 2 tools");
    page.sees("summary", "2 tools");

    let pid = kit.living_pids()[0];
    signal(pid, Signal::STOP);
    page.click("Check kit");
    page.sees("h3", "kitfailing");
    signal(pid, Signal::CONT);
    home.ok(&["call", "kit/echo"]);
    page.sees("h3", "kitattached");
}

#[test]
fn a_check_that_gets_a_500_or_a_403_names_the_cause() {
    let (mock, home) = (Mock::start(), Home::new());
    home.run(&["add", "tracker", &mock.url("/mcp")]);
    home.login(&["tracker"]);
    let check =
        || home.control_api().post("/v1/labels/tracker/check", json!({})).json()["error"].take();
    for (status, cause) in [(500, "HTTP 500"), (403, "refuses this account")] {
        mock.always("/mcp", Act::Pass);
        assert_eq!(check(), Value::Null);
        mock.always("/mcp", Act::text(status, "no"));
        // The first meets the open connection, and the second makes a new one.
        let restarted = || home.control_api().post("/v1/labels/tracker/restart", json!({})).json();
        for error in [check(), restarted()["error"].take()] {
            assert_has(&error, cause);
            ["taken effect", "check the URL"].iter().for_each(|it| assert_lacks(&error, it));
        }
    }
}
