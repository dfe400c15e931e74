//! Notifications, shown by dunst on a private display and session bus.

use std::fs;

use rustix::process::Signal;

use super::*;

struct Desktop {
    dunst: Running,
    monitor: Running,
    _bus: Running,
    display: Running,
}

impl Desktop {
    fn start(home: &Home) -> Self {
        let mut display =
            Running::start(home.program("Xvfb").args(["-displayfd", "1", "-nolisten", "tcp"]));
        let (name, bus) = (format!(":{}", display.first_line()), session_bus(home));
        let mut monitor = Running::start(home.program("dbus-monitor").arg("member=Notify"));
        monitor.first_line();
        // dunst hands a notification's buttons to this menu, and presses the one that comes back.
        let menu = home.write("menu", format!("grep \"#$(cat {})\"\n", home.path("choice")));
        let config =
            home.write("dunstrc", format!("[global]\nmarkup = full\ndmenu = /bin/sh {menu}\n"));
        let dunst =
            Running::start(home.program("dunst").args(["-config", &config]).env("DISPLAY", name));
        wait_until("dunst", || displayed(home).is_some());
        Self { dunst, monitor, _bus: bus, display }
    }

    /// Each notification that was sent, once there are this many.
    fn sent(&self, count: usize) -> Vec<String> {
        wait_for("a notification", || {
            let heard = self.monitor.stdout();
            let sent = heard.split("member=Notify\n").skip(1).filter(|it| it.contains("   int32 "));
            Some(sent.map(str::to_owned).collect::<Vec<_>>()).filter(|sent| sent.len() >= count)
        })
    }
}

impl Drop for Desktop {
    /// A killed X server would leave its socket behind.
    fn drop(&mut self) {
        signal(self.display.pid(), Signal::TERM);
        wait_until("the display to close", || self.display.has_exited());
    }
}

fn displayed(home: &Home) -> Option<usize> {
    let counted = Running::start(home.program("dunstctl").args(["count", "displayed"])).finish();
    counted.stdout.trim().parse().ok()
}

fn shows(home: &Home, count: usize) {
    wait_until(&format!("{count} notifications"), || displayed(home) == Some(count));
}

fn press(home: &Home, button: &str) {
    fs::write(home.path("choice"), button).unwrap();
    Running::start(home.program("dunstctl").arg("context")).finish().ok();
}

#[test]
fn a_button_approves_or_denies_and_an_answer_from_elsewhere_takes_the_notification_away() {
    let (home, _kit, mut agent) = with_kit();
    let desktop = Desktop::start(&home);
    for (button, result) in [("Approve", "<b>&"), ("Deny", "denied")] {
        let call = agent.begin("echo", json!({ "text": "<b>&\u{202e}" }));
        shows(&home, 1);
        press(&home, button);
        assert_has(text_of(&agent.response(call)), result);
        shows(&home, 0);
    }
    let sent = desktop.sent(1).remove(0);
    ["Run kit/echo?", r#"text: "&lt;b&gt;&amp;\u202e""#]
        .iter()
        .for_each(|part| assert_has(&sent, part));

    agent.begin("echo", json!({}));
    shows(&home, 1);
    home.approve();
    shows(&home, 0);
    agent.begin("whoami", json!({}));
    shows(&home, 1);
    drop(agent);
    home.ok(&["daemon", "stop"]);
    shows(&home, 0);
}

#[test]
fn only_the_service_that_showed_a_notification_can_press_its_button() {
    let (home, kit, mut agent) = with_kit();
    let _desktop = Desktop::start(&home);
    let call = agent.begin("echo", json!({}));
    shows(&home, 1);
    for id in 1..=4 {
        let signal =
            ["/org/freedesktop/Notifications", "org.freedesktop.Notifications.ActionInvoked"];
        let body = [&format!("uint32:{id}"), "string:approve"];
        Running::start(home.program("dbus-send").args(signal).args(body)).finish().ok();
    }
    press(&home, "Deny");
    assert_has(text_of(&agent.response(call)), "denied");
    assert_eq!(kit.calls(), 0);
}

#[test]
fn a_call_that_does_not_fit_has_no_buttons_and_neither_has_a_sign_in() {
    let (home, _kit, mut agent) = with_kit();
    let (desktop, oidc) = (Desktop::start(&home), Oidc::start(&home, &[]));
    home.ok(&["add", "crm", &oidc.url("/odata"), "--api"]);
    agent.begin("echo", json!({ "text": "long ".repeat(60) }));
    agent.begin("echo", json!({ "text": "two\nlines" }));
    home.agent_api().post("/v1/consents", json!({ "label": "crm" }));
    desktop.sent(3);
    home.ok(&["deny", &string(&home.approvals(2)[0]["id"])]);
    let _unreadable = home.start(&["call", "kit/echo", r#"{"cmd":"rm","\ud800":1}"#]);
    let sent = desktop.sent(4).concat();
    assert_has(&sent, "Sign in to crm");
    assert_eq!(sent.matches("Answer in gatepost watch").count(), 3);
    ["Approve", &oidc.url("")].iter().for_each(|part| assert_lacks(&sent, part));
}

#[test]
fn a_burst_is_grouped_and_the_setting_turns_them_off() {
    let (home, _kit, mut agent) = with_kit();
    let desktop = Desktop::start(&home);
    for n in 0..40 {
        agent.begin("echo", json!({ "n": n }));
    }
    wait_until("the group", || desktop.monitor.stdout().contains("40 requests wait for you"));
    assert!(displayed(&home).unwrap() <= 4);
    home.ok(&["deny", &string(&home.approvals(40)[39]["id"])]);
    wait_until("the count", || desktop.sent(1).pop().unwrap().contains("39 requests"));
    home.configure(|config| format!("notifications = false\n{config}"));
    shows(&home, 0);
}

#[test]
fn a_desktop_that_hangs_holds_up_nothing() {
    let (home, _kit, mut agent) = with_kit();
    let desktop = Desktop::start(&home);
    signal(desktop.dunst.pid(), Signal::STOP);
    let call = agent.begin("echo", json!({}));
    home.approve();
    assert_eq!(text_of(&agent.response(call)), "{}");
    drop(agent);
    home.ok(&["daemon", "stop"]);
}
