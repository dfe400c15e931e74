use super::*;

fn client(home: &Home, name: &str, flags: &[&str]) -> Agent {
    let mut agent =
        Agent::silent(home.command(&[&["mcp"], flags].concat()), Era::Legacy, json!({}));
    agent.greet("2025-11-25", name);
    agent
}

fn repeat(agent: &mut Agent, tool: &str, times: usize) {
    (0..times).for_each(|_| drop(agent.call(tool, json!({}))));
}

fn rows(page: &mut Chromium) -> Value {
    page.read("document.querySelectorAll('.timeline li:not(.day)').length")
}

#[test]
fn the_numbers_are_those_of_the_whole_log_and_the_filters_stay_in_the_address() {
    let (home, _kit, _) = with_kit();
    for (effect, tool) in [("allow", "kit/echo"), ("allow", "kit/fail"), ("block", "kit/log")] {
        home.ok(&[effect, tool]);
    }
    home.ok(&["profile", "add", "night", "--unattended"]);
    let (mut one, mut other) = (client(&home, "one", &[]), client(&home, "other", &[]));
    let mut night = client(&home, "owl", &["--profile", "night"]);
    repeat(&mut one, "echo", 2890);
    repeat(&mut other, "fail", 8);
    repeat(&mut night, "whoami", 100);
    repeat(&mut night, "log", 10);
    assert_eq!(home.audit(&["--kind", "call", "-n", "9999"]).len(), 3008);

    let mut page = at_view(&home, "Activity");
    for period in ["1", "24", "168", "all"] {
        page.step(json!(["choose", "period", period]));
        page.sees(".chart", "3,008 calls■ 2,890 ran■ 8 failed■ 110 refused");
    }
    page.sees("table", "kit3,008110");
    page.sees("table", "night · owl110110");
    page.step(json!(["click", "link", "default · other"]));
    page.sees(".chart", "8 calls");
    assert_has(
        page.text(".timeline"),
        &format!("other · {}", string(&home.audit(&["--tool", "fail"])[0]["workspace"])),
    );
    assert_eq!(page.read("document.querySelector('main').scrollTop"), 0);

    page.go_to("Activity");
    page.sees(".chart", "3,008 calls");
    page.step(json!(["choose", "profile", "night"]));
    page.step(json!(["choose", "result", "refused"]));
    page.step(json!(["reload"]));
    page.sees(".chart", "110 calls■ 0 ran");
    assert_eq!(rows(&mut page), 100);
    by_keys(&mut page, "Show earlier");
    wait_until("the second page", || rows(&mut page) == 110);

    page.tab_to("tool");
    page.step(json!(["type", "KIT/lo"]));
    page.sees(".chart", &format!("{} calls■ 0 ran", home.audit(&["--decision", "blocked"]).len()));
    page.step(json!(["type", "[x"]));
    page.sees("main", "Nothing matches");
}

#[test]
fn the_list_holds_still_while_it_is_read_and_the_counts_go_on() {
    let (home, _kit, mut agent) = with_kit();
    home.ok(&["allow", "kit/echo"]);
    let mut page = at_view(&home, "Activity");
    repeat(&mut agent, "echo", 1);
    page.sees(".timeline strong", "kit/echo");
    page.read("getSelection().selectAllChildren(document.querySelector('.timeline strong'))");
    let before = rows(&mut page);
    repeat(&mut agent, "echo", 5);
    page.sees(".chart", "6 calls");
    assert_eq!(
        (rows(&mut page), page.read("getSelection().toString()")),
        (before.clone(), json!("kit/echo"))
    );
    page.click("Show new entries");
    wait_until("the new rows", || rows(&mut page) == before.as_u64().unwrap() + 5);
}

#[test]
fn a_yes_that_was_never_used_did_not_run() {
    let (home, _kit, mut agent) = with_kit();
    home.ok(&["profile", "set", "default", "--approval-wait", "100ms"]);
    repeat(&mut agent, "echo", 1);
    home.approve();
    drop(agent);
    at_view(&home, "Activity").sees(".chart", "0 ran■ 0 failed■ 0 refused■ 0 unanswered■ 1 unused");
}
