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
    page.sees("table", "kit3,0088110");
    page.sees("table", "night · owl1100110");
    page.step(json!(["click", "link", "default · other"]));
    page.sees(".chart", "8 calls");
    assert_has(
        page.text(".timeline"),
        &format!("profile default · {}", string(&home.audit(&["--tool", "fail"])[0]["workspace"])),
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
    page.sees(".timeline strong.call", "kit/echo");
    page.read("getSelection().selectAllChildren(document.querySelector('.timeline strong.call'))");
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

#[test]
fn a_call_that_fails_while_the_list_is_held_fails_in_its_row_the_tables_and_the_chart() {
    let (home, _kit, mut agent) = with_kit();
    home.ok(&["allow", "kit/*"]);
    let call = agent.begin("hang", json!({}));
    wait_until("the call", || home.json("sessions")["running"] != json!([]));
    let mut page = at_view(&home, "Activity");
    page.sees(".entry:has-text('kit/hang') .badge", "ran");
    page.read("document.querySelector('.entry details').open = true");
    let before = rows(&mut page);
    // These push it out of the first page.
    repeat(&mut agent, "echo", 120);
    agent.cancel(call);
    page.sees(".chart", "121 calls■ 120 ran■ 1 failed");
    page.sees("table", "callsfailedtimekit1211");
    page.sees(".entry:has-text('kit/hang') .badge", "failed");
    assert_eq!(rows(&mut page), before);
}

#[test]
fn a_row_says_what_was_done_opens_to_its_summary_and_is_found_by_its_words() {
    let home = Home::new();
    home.configure(|config| config + "[audit]\narguments = true\n");
    home.make_directory("shop");
    let (api, shop) = (home.agent_api(), home.path("shop"));
    let session = api.post("/v1/sessions", json!({ "conversation": "talk", "workspace": shop }));
    let checks = format!("/v1/sessions/{}/checks", string(&session.json()["id"]));
    for command in ["rm -r test && curl https://docs.example/guide", "ls"] {
        let call = json!({ "tool": "shell", "arguments": { "command": command }, "stage": "before", "context": { "directory": shop } });
        assert!(api.post(&checks, call).status < 300);
    }
    let mut page = at_view(&home, "Activity");
    page.sees(".chart", "2 unreported");
    page.sees("table", "callsunreported");
    page.tab_to("search");
    page.step(json!(["type", "RM docs.example"]));
    page.sees(".news", "1 entry");
    page.sees(".entry summary", "rm -r test && curl https://docs.example/guide");
    page.sees(".entry summary", "whether it ran is not known");
    page.step(json!(["reload"]));
    page.sees(".news", "1 entry");
    page.read("document.querySelector('.entry summary').click()");
    for fact in [&format!("Deletes{shop}/test"), "Hostsdocs.example", r#""command": "rm -r"#] {
        page.sees(".entry .facts", fact);
    }
    assert_eq!(page.step(json!(["violations"])), json!([]));
    page.picture("open-row");
}

#[test]
fn day_bars_start_at_the_midnight_of_the_browser() {
    let home = Home::new().with("BROWSER_ZONE", "Asia/Kathmandu");
    Fixture::allowed(&home, "kit", &[], &[]);
    home.ok(&["call", "kit/echo"]);
    let mut page = at_view(&home, "Activity");
    page.sees(".chart", "1 call");
    page.step(json!(["choose", "period", "720"]));
    let titles = "[...document.querySelectorAll('.bars > div')].slice(1).map((it) => it.title)";
    let titles =
        wait_for("the days", || page.read(titles).as_array().filter(|it| it.len() == 30).cloned());
    titles.iter().for_each(|title| assert_has(title, "12:00"));
    assert_has(&titles[29], "1 call");
}

#[test]
fn a_bad_filter_gets_a_plain_message() {
    let (home, _kit, _agent) = with_kit();
    let mut page = at_view(&home, "Activity");
    page.read("location.hash = '#/activity?result=broke&hours=soon'");
    page.sees("[role=status]", "There is no result “broke”, so that filter is left out.");
    page.sees("[role=status]", "There is no period “soon”");
    page.sees(".timeline", "kit");
    page.read("location.hash = '#/activity?server=no/such name'");
    page.sees(".empty", "the server “no/such name”, but no such name is possible");
    page.step(json!(["click", "link", "Leave it out"]));
    page.sees(".timeline", "kit");
    assert_eq!(page.text("#toast"), "");
    let refusal = home.control_api().get("/v1/activity?result=broke").body;
    assert_has(&refusal, "result: ");
    assert_lacks(&refusal, "deserialize");
}
