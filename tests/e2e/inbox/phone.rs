//! Answering from a phone, through the real ntfy server. The app's part is played by the test.

use std::fs;

use crate::harness::*;

struct Paired {
    ntfy: Ntfy,
    kit: Fixture,
    topic: String,
    home: Home,
}

impl Paired {
    fn new(flags: &[&str]) -> Self {
        let home = Home::new();
        let (ntfy, kit) = (Ntfy::start(&home, ""), Fixture::add(&home, "kit", &[], &[]));
        let pairing =
            home.run(&[&["phone", "on", &ntfy.url, "--after", "1s", "--json"], flags].concat());
        assert_has(&pairing.stderr, "could answer them");
        Self { topic: string(&parse(&pairing.ok())["topic_url"]), ntfy, kit, home }
    }

    fn call(&self, text: &str) -> Running {
        self.home.start(&["call", "kit/echo", &format!("zip={text}")])
    }

    fn events(&self, kind: &str) -> Vec<Value> {
        Ntfy::events(&self.topic, &[]).into_iter().filter(|it| it["event"] == kind).collect()
    }

    #[track_caller]
    fn pushed(&self, text: &str) -> Value {
        wait_for(text, || {
            self.events("message")
                .into_iter()
                .rfind(|it| format!("{} {}", it["title"], it["message"]).contains(text))
        })
    }

    fn await_clearing(&self, message: &Value) {
        wait_until("the clearing", || {
            self.events("message_clear")
                .iter()
                .any(|it| it["sequence_id"] == message["sequence_id"])
        });
    }
}

fn buttons(message: &Value) -> Vec<String> {
    message["actions"].as_array().into_iter().flatten().map(|it| string(&it["label"])).collect()
}

#[test]
fn each_button_answers_its_own_call_once_and_the_push_is_then_cleared() {
    let paired @ Paired { home, kit, .. } = &Paired::new(&[]);
    let (first, second) = (paired.call("first"), paired.call("second"));
    let (yes, no) = (paired.pushed("first"), paired.pushed("second"));
    assert_eq!(buttons(&yes), ["Approve", "Deny"]);
    Ntfy::press(&yes, "Approve");
    assert_has(first.finish().ok(), "first");
    paired.await_clearing(&yes);

    // The codes are heard in order, so these have been ignored by the time that the last one is.
    let _same_again = paired.call("first");
    let ids = Vec::from_iter(home.approvals(2).iter().map(|it| string(&it["id"])));
    Ntfy::press(&yes, "Approve");
    let answers = string(&yes["actions"][0]["url"]);
    ids.iter()
        .chain([&"x".repeat(4000)])
        .for_each(|guess| _ = Web::default().send("POST", &answers, &[], guess));
    Ntfy::press(&no, "Deny");
    Ntfy::press(&no, "Approve");
    assert_has(second.finish().fails(4), "denied");
    assert_eq!(
        (kit.calls(), home.approvals(1).len(), home.json("rules")["rules"].clone()),
        (1, 1, json!([]))
    );
    assert_eq!(home.audit(&["--decision", "approved"])[0]["by"], "phone");
}

#[test]
fn a_call_that_is_not_shown_whole_can_only_be_denied() {
    let long = "private".repeat(600);
    let (tall, wide) = ("x\n".repeat(63) + "private", "private ".repeat(80));
    for (flags, text) in
        [(&[][..], &*long), (&[], &tall), (&[], &wide), (&["--no-arguments"], "private")]
    {
        let paired = Paired::new(flags);
        let call = paired.call(text);
        let message = paired.pushed("kit/echo");
        assert_eq!(buttons(&message), ["Deny"]);
        assert_lacks(&message, "private");
        Ntfy::press(&message, "Deny");
        call.finish().fails(4);
    }
}

#[test]
fn a_burst_is_one_count_and_what_is_answered_in_time_is_never_pushed() {
    let paired @ Paired { home, .. } = &Paired::new(&[]);
    let mut agent = Agent::legacy(home);
    agent.tools();
    (0..8).for_each(|at| _ = agent.begin("echo", json!({ "zip": at })));
    let count = paired.pushed("8 requests");
    assert!(
        buttons(&count).is_empty()
            && paired.events("message").iter().all(|it| it["sequence_id"] == count["sequence_id"])
    );
    drop(agent);
    paired.await_clearing(&count);

    let again = home.ok(&["phone", "on", &paired.ntfy.url, "--after", "1h"]);
    assert_eq!(again, paired.topic);
    let call = paired.call("soon");
    home.approve();
    call.finish().ok();
    home.ok(&["phone", "test"]);
    paired.pushed("This is a test");
    assert_lacks(json!(paired.events("message")), "soon");
}

#[test]
fn an_outage_delays_no_call_is_shown_and_ends_by_itself() {
    let mut paired = Paired::new(&[]);
    let first = paired.call("first");
    let before = paired.pushed("first");
    paired.ntfy.stop();
    let (second, home) = (paired.call("second"), &paired.home);
    wait_until("the failure", || home.ok(&["status"]).contains("cannot reach the phone's server"));
    assert_has(home.run(&["doctor"]).stdout, "cannot reach the phone's server");
    let told = home.fails(&["phone", "test"], 5);
    home.ok(&["allow", "kit/whoami"]);
    home.ok(&["call", "kit/whoami"]);

    paired.ntfy.restart(&paired.home);
    Ntfy::press(&before, "Approve");
    Ntfy::press(&paired.pushed("second"), "Approve");
    [first, second].into_iter().for_each(|call| _ = call.finish().ok());
    wait_until("the failure to end", || home.json("status")["phone"]["error"].is_null());

    let seen = [
        told,
        home.log(),
        home.ok(&["status", "--json"]),
        home.ok(&["audit", "--json"]),
        home.config(),
    ]
    .concat();
    home.ok(&["daemon", "stop"]);
    let stored = String::from_utf8_lossy(&fs::read(home.path("gatepost/state/store.db")).unwrap())
        .into_owned();
    for topic in [&paired.topic, &string(&before["actions"][0]["url"])] {
        assert_lacks(seen.clone() + &stored, topic.rsplit('-').next().unwrap());
    }
    assert_eq!(home.agent_api().get("/v1/phone").status, 404);
}

#[test]
fn a_sign_in_is_announced_without_its_url_or_code() {
    let (paired, mock) = (Paired::new(&[]), Mock::start());
    paired.home.ok(&["add", "crm", &mock.url("/api"), "--api"]);
    let (_login, consent) = paired.home.begin_login(&["crm", "--grant", "device"]);
    let message = paired.pushed("gatepost login crm");
    assert!(buttons(&message).is_empty());
    [&mock.origin, &string(&consent["user_code"])]
        .iter()
        .for_each(|secret| assert_lacks(&message, secret));
}

#[test]
fn switching_off_or_an_administrators_ban_ends_the_codes_that_are_out() {
    let paired @ Paired { home, kit, ntfy, .. } = &Paired::new(&[]);
    let _call = paired.call("first");
    let old = paired.pushed("first");
    home.ok(&["phone", "off"]);
    paired.await_clearing(&old);
    assert_has(home.fails(&["phone", "test"], 1), "no phone is paired");
    let topic = home.ok(&["phone", "on", &ntfy.url, "--after", "1s"]);
    assert_ne!(topic, paired.topic);
    Ntfy::press(&old, "Approve");
    Ntfy::press(&wait_for("the push", || Ntfy::events(&topic, &[]).pop()), "Deny");
    home.approvals(0);
    assert_eq!(kit.calls(), 0);

    let home = Home::new();
    let policy = home.write("policy.toml", "");
    let home = home.with("GATEPOST_POLICY", &policy);
    home.ok(&["phone", "on", &ntfy.url]);
    home.write("policy.toml", "phone = \"disable\"");
    for command in [&["phone", "test"][..], &["phone", "on", &ntfy.url]] {
        assert_has(home.fails(command, 4), "forbids the phone");
    }
    assert_has(home.ok(&["status"]), "forbids the phone");
}

#[test]
fn a_token_goes_into_the_buttons_only_where_it_must_and_strangers_cannot_read_it() {
    let home = Home::new();
    let ntfy = Ntfy::start(
        &home,
        &format!("auth-file: {}\nauth-default-access: deny-all", home.path("ntfy-users.db")),
    );
    Fixture::add(&home, "kit", &[], &[]);
    ntfy.administer(&home, &["user", "add", "--role=admin", "owner"]);
    // Without a tier, ntfy has one visitor for all requests from loopback, whoever signed them.
    ntfy.administer(&home, &["tier", "add", "own"]);
    ntfy.administer(&home, &["user", "change-tier", "owner", "own"]);
    let made = ntfy.administer(&home, &["token", "add", "owner"]);
    let token = made.split_whitespace().find(|word| word.starts_with("tk_")).unwrap();
    let (file, bearer) =
        (home.write("token", format!("\u{feff}{token}\r\n")), format!("Bearer {token}"));
    assert_has(home.fails(&["phone", "on", &ntfy.url], 4), "--token-file");
    let pair = || home.run(&["phone", "on", &ntfy.url, "--after", "1s", "--token-file", &file]);
    let has_token = |text: &str| {
        let (topic, call) =
            (pair().ok(), home.start(&["call", "kit/echo", &format!("zip={text}")]));
        let message = wait_for(text, || {
            Ntfy::events(&topic, &[("authorization", &bearer)])
                .into_iter()
                .find(|it| it.to_string().contains(text))
        });
        Ntfy::press(&message, "Approve");
        call.finish().ok();
        message.to_string().contains(token)
    };
    assert!(has_token("all is closed"));
    ntfy.administer(&home, &["access", "everyone", "gatepost-*", "read-only"]);
    assert_has(pair().fails(4), "would show that token");
    ntfy.administer(&home, &["access", "everyone", "gatepost-answers-*", "write-only"]);
    assert!(!has_token("answers are open"));
}

#[test]
fn a_server_behind_a_proxy_with_basic_authentication_is_paired_and_answered() {
    // It stands for `ann:two words`.
    const BASIC: &str = "Basic YW5uOnR3byB3b3Jkcw==";
    let home = Home::new();
    let ntfy = Ntfy::start(&home, "");
    Fixture::add(&home, "kit", &[], &[]);
    let mut proxy = Running::start(home.program("node").args([
        &*fixture_file("basic-proxy.js"),
        &ntfy.url,
        BASIC,
    ]));
    let url = proxy.first_line();
    assert_has(home.fails(&["phone", "on", &url], 4), "--user");
    let pair = ["phone", "on", &url, "--after", "1s", "--user", "ann"];
    assert_lacks(home.run_with(&pair, "mistaken").fails(4), "mistaken");
    let pairing = home.run_with(&pair, "two words\n");
    assert_has(&pairing.stderr, "without your password");
    let topic = pairing.ok();

    let call = home.start(&["call", "kit/echo"]);
    let message = wait_for("the push", || Ntfy::events(&topic, &[("authorization", BASIC)]).pop());
    Ntfy::press(&message, "Approve");
    call.finish().ok();
    let seen = [home.log(), home.ok(&["status", "--json"]), home.config()].concat();
    ["two words", &BASIC[6..]].iter().for_each(|secret| assert_lacks(&seen, secret));
}

#[test]
fn a_user_of_ntfy_itself_pairs_by_password_and_open_answers_keep_it_out_of_the_buttons() {
    let home = Home::new();
    let settings =
        format!("auth-file: {}\nauth-default-access: deny-all", home.path("ntfy-users.db"));
    let ntfy = Ntfy::start(&home, &settings);
    ntfy.administer(&home, &["user", "add", "--role=admin", "owner"]);
    ntfy.administer(&home, &["access", "everyone", "gatepost-answers-*", "write-only"]);
    let pairing =
        home.run_with(&["phone", "on", &ntfy.url, "--user", "owner", "--json"], "made-up");
    assert_eq!(parse(&pairing.ok())["token_in_buttons"], false);
    home.ok(&["phone", "test"]);
}

#[test]
fn the_ios_app_gets_the_next_buttons_only_after_an_answer_and_never_a_clearing() {
    let paired @ Paired { home, .. } = &Paired::new(&["--ios"]);
    let first = paired.call("first");
    home.approvals(1);
    let second = paired.call("second");
    home.approvals(2);
    // A sign-in has no buttons, and is due after both calls.
    let mock = Mock::start();
    home.ok(&["add", "crm", &mock.url("/api"), "--api"]);
    let _login = home.begin_login(&["crm"]);
    paired.pushed("gatepost login crm");
    assert_lacks(json!(paired.events("message")), "second");

    Ntfy::press(&paired.pushed("first"), "Approve");
    first.finish().ok();
    Ntfy::press(&paired.pushed("second"), "Deny");
    second.finish().fails(4);
    home.ok(&["daemon", "stop"]);
    assert_eq!(paired.events("message_clear").len(), 0);
}

#[test]
fn at_a_terminal_it_asks_first_and_shows_a_qr_code() {
    let home = Home::new();
    let ntfy = Ntfy::start(&home, "");
    assert_has(home.fails(&["phone", "on", &format!("{}/my-topic", ntfy.url)], 1), "with no topic");
    for (answer, is_paired) in [("", false), ("y", true)] {
        let mut terminal = home.terminal(&["phone", "on", &ntfy.url]);
        assert_has(terminal.shows("Pair with it?"), "will see the calls");
        terminal.enter(answer);
        let shown = terminal.exits(0);
        assert_eq!(shown.contains("█▀▀▀▀▀█"), is_paired);
        assert_eq!(shown.contains(&ntfy.url.replace("http:", "ntfy:")), is_paired);
        assert_eq!(home.json("status")["phone"]["server"] == *ntfy.url, is_paired);
    }
}
