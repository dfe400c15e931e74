//! Listing rules with their uses, finding the unused ones, and revoking several.

use crate::harness::*;

/// Makes a rule, and gives its id.
fn made(home: &Home, line: &[&str]) -> String {
    home.ok(line).split(' ').next().unwrap().to_owned()
}

fn ids(home: &Home, flags: &[&str]) -> Vec<String> {
    let listed = parse(&home.ok(&[&["rules", "--json"], flags].concat()));
    items(&listed["rules"]).iter().map(|rule| string(&rule["id"])).collect()
}

#[test]
fn rules_show_their_uses_in_short_lines_and_keep_them_when_made_again() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &["--argument=path", "--argument=repo"]);
    let id = made(&home, &["allow", "kit/echo"]);
    let long = format!("path under /srv/{}", "deep/".repeat(40));
    let reason = "No. ".repeat(60);
    home.ok(&["allow", "kit/*e*", "--for", "2h", "--profile", "default"]);
    home.ok(&["block", "kit/echo", "--where", &long, "--where", "repo is a", "--reason", &reason]);
    home.ok(&["allow", "kit/redefine"]);
    assert_eq!(made(&home, &["allow", "kit/echo"]), id);
    (0..3).for_each(|_| drop(home.ok(&["call", "kit/echo"])));
    assert_eq!(made(&home, &["allow", "kit/echo"]), id);

    let listed = home.ok(&["rules"]);
    let line = |part: &str| {
        listed.lines().find(|it| it.contains(part)).unwrap_or_else(|| panic!("{listed}"))
    };
    assert_has(line(&id), "used 3 times, last ");
    assert_has(line("kit/redefine"), "never used");
    assert_eq!(line("repo is a").trim(), "and repo is a");
    assert!(listed.lines().all(|it| it.chars().count() <= 100), "{listed}");
}

#[test]
fn an_ask_rule_counts_the_calls_that_it_put_to_the_person() {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &[]);
    let id = made(&home, &["ask", "kit/echo"]);
    for answer in ["approve", "deny"] {
        let call = home.start(&["call", "kit/echo"]);
        home.ok(&[answer, &home.approval()]);
        call.finish();
    }
    let rule = home.json("rules")["rules"][1].take();
    assert_eq!((string(&rule["id"]), &rule["usage"]["calls"]), (id, &json!(2)));
}

#[test]
fn unused_lists_idle_and_void_rules_with_the_guards_apart() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    home.ok(&["allow", "kit/redefine"]);
    let idle = made(&home, &["allow", "kit/whoami"]);
    let void = made(&home, &["allow", "kit/echo"]);
    let void_class = made(&home, &["classify", "kit/log", "read"]);
    home.ok(&["classify", "kit/measure", "read"]);
    let block = made(&home, &["block", "kit/exit"]);
    agent.call("echo", json!({}));
    for tool in ["echo", "log"] {
        agent.call("redefine", json!({ "tool": tool, "description": "It is new." }));
    }
    agent.tools();

    wait_until("the void rules", || {
        ids(&home, &["--unused"]) == [&*idle, &void, &void_class, &block]
    });
    let shown = home.run(&["rules", "--unused"]);
    assert_has(shown.stdout, "void: its tools have changed");
    assert_has(shown.stderr, "still guard you");
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs libfaketime")]
fn a_rule_whose_uses_have_left_the_log_is_not_called_unused() {
    let home = Home::new().with_clock();
    Fixture::add(&home, "kit", &[], &[]);
    home.configure(|config| config + "[audit]\nkeep = \"1d\"\n");
    let old = made(&home, &["allow", "kit/echo"]);
    home.ok(&["call", "kit/echo"]);
    home.set_clock(3 * 86_400);
    home.ok(&["allow", "kit/echo"]);
    let new = made(&home, &["allow", "kit/whoami"]);

    assert_eq!(ids(&home, &["--unused"]), [new]);
    assert_has(home.run(&["rules", "--unused"]).stderr, &format!("oldest entry: {old}"));
    assert_has(home.ok(&["rules"]), "no use in the log");
}

#[test]
fn a_rule_that_covers_only_a_later_part_of_a_command_counts_as_used() {
    let home = Home::new();
    home.make_directory("project");
    let [_, later, idle] = ["make", "cargo test", "npm test"].map(|words| {
        made(&home, &["allow", "host/shell", "--where", &format!("command runs {words}")])
    });
    let event = json!({
        "hook_event_name": "PermissionRequest", "session_id": "talk", "cwd": home.path("project"),
        "tool_name": "Bash", "tool_input": { "command": "make && cargo test" },
    });
    assert_has(home.run_with(&["hook", "claude-code"], &event.to_string()).ok(), "allow");
    assert_eq!(ids(&home, &["--unused"]), [idle]);
    let activity = home.control_api().get(&format!("/v1/activity?kind=call&rule={later}"));
    assert_eq!(activity.json()["total"], 1);
}

#[test]
fn several_rules_are_revoked_together_or_not_at_all() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let [one, two, kept] = ["kit/echo", "kit/e*", "kit/log"].map(|it| made(&home, &["allow", it]));
    let refusal = home.fails(&["rules", "revoke", &one, "nothing", &two], 1);
    assert_has(&refusal, "no such rule as nothing");
    assert_has(&refusal, "Nothing was revoked");
    assert_eq!(ids(&home, &[]).len(), 3);

    let done = home.run(&["rules", "revoke", &one, &two, &one]).stderr;
    assert_eq!((done.trim(), ids(&home, &[])), ("Revoked 2 rules.", vec![kept]));
}

#[test]
fn a_revocation_names_the_conditional_rule_the_class_and_the_session_answer_that_stay() {
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    let mut agent = Agent::legacy(&home);
    let call = agent.begin("echo", json!({}));
    home.ok(&["approve", &home.approval(), "--session"]);
    agent.response(call);
    home.ok(&["allow", "kit/echo", "--where", "zip is 0150"]);
    home.ok(&["classify", "kit/echo", "read"]);
    let revoke = || home.run(&["rules", "revoke", &made(&home, &["allow", "kit/echo"])]).stderr;
    let said = revoke();
    for staying in ["where zip is 0150", "classify kit/echo read", "for one session"] {
        assert_has(&said, staying);
    }
    home.ok(&["classify", "kit/e*", "destructive"]);
    assert_lacks(revoke(), "classify");
}

#[test]
fn a_question_shows_a_query_as_text() {
    let home = Home::new();
    home.ok(&["add", "erp", "http://127.0.0.1:9/erp", "--api", "--bearer", "fixed"]);
    let _sent =
        home.start(&["fetch", "erp/Books?%24filter=title%20eq%20%27M%C3%BC%27", "-X", "DELETE"]);
    home.approval();
    assert_has(home.ok(&["pending"]), "query.$filter: \"title eq 'Mü'\"");
}
