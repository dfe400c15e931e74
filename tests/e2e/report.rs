//! `gatepost report`, the report at the end of a run, and the page's view of both.

use std::process::Command;

use crate::harness::*;

const HOSTILE: &str = "<img src=x>\u{1b}[2J\u{202e}.txt";

/// One conversation of Claude Code in `~/project`, whose profile is unattended.
struct Night {
    home: Home,
    conversation: &'static str,
}

impl Night {
    fn new() -> Self {
        let home = Home::new();
        ["project/test/a.rs", "project/.git/HEAD"].iter().for_each(|it| _ = home.write(it, "a\n"));
        home.ok(&["profile", "add", "claude-code", "--unattended"]);
        Self { home, conversation: "talk-1" }
    }

    fn hook(&self, stage: &str, tool: &str, input: &Value) -> String {
        let event = json!({
            "hook_event_name": stage, "session_id": self.conversation, "cwd": self.home.path("project"),
            "tool_name": tool, "tool_input": input, "tool_response": {},
        });
        self.home.run_with(&["hook", "claude-code"], &event.to_string()).stdout
    }

    /// A call that the agent's own permissions let run. The command is only ever text.
    fn does(&self, tool: &str, input: Value, end: &str) {
        self.hook("PreToolUse", tool, &input);
        self.hook(end, tool, &input);
    }

    fn runs(&self, command: &str) {
        self.does("Bash", json!({ "command": command }), "PostToolUse");
    }

    fn writes(&self, name: &str) {
        let input = json!({ "file_path": self.home.path(name), "content": "milk" });
        self.does("Write", input, "PostToolUse");
    }

    /// Says whether the command got its yes.
    fn asks(&self, command: &str) -> bool {
        let input = json!({ "command": command });
        !self.hook("PreToolUse", "Bash", &input).contains("\"deny\"")
            && self.hook("PermissionRequest", "Bash", &input).contains("\"allow\"")
    }

    fn gatepost(&self, words: &[&str]) -> Command {
        let mut command = self.home.command(words);
        command.current_dir(self.home.path("project")).env("GATEPOST_PROFILE", "claude-code");
        command
    }

    /// Some of all that a report has lists for.
    fn worked() -> Self {
        let night = Self::new();
        let home = &night.home;
        Fixture::add(home, "kit", &[], &[]);
        home.ok(&["allow", "kit/echo"]);
        home.ok(&[
            "block",
            "host/shell",
            "--where",
            "command runs terraform",
            "--reason",
            "Ask Kim.",
        ]);
        home.ok(&["ask", "host/shell", "--where", "command runs npm publish"]);
        for command in [
            "ls -la && cat test/a.rs",
            "cargo test",
            "cargo test parser",
            "rm -r test",
            "git push origin main",
            "curl -sS https://docs.example.test/guide",
        ] {
            night.runs(command);
        }
        night.does("Bash", json!({ "command": "cargo test" }), "PostToolUseFailure");
        night.hook("PreToolUse", "Bash", &json!({ "command": "touch maybe.txt" }));
        night.writes("project/src/new.rs");
        night.writes(&format!("project/{HOSTILE}"));
        night.hook("PreToolUse", "Bash", &json!({ "command": "terraform destroy" }));
        assert!(!night.asks("make test") && !night.asks("npm publish"));
        for _ in 0..2 {
            let mut agent = Agent::silent(night.gatepost(&["mcp"]), Era::Legacy, json!({}));
            agent.greet("2025-11-25", "claude-code");
            agent.call("echo", json!({ "repo": "acme/site" }));
            Running::start(&mut night.gatepost(&["call", "kit/echo", "repo=acme/site"]))
                .finish()
                .ok();
        }
        night
    }
}

/// The rows under a title of the first session that has it.
#[track_caller]
fn under(report: &str, title: &str) -> String {
    let (_, rest) = report.split_once(&format!("\n  {title} ")).expect(report);
    let first = rest.lines().next().into_iter();
    let rest = rest.lines().skip(1).take_while(|line| line.starts_with("    "));
    Vec::from_iter(first.chain(rest).map(str::trim)).join("\n")
}

fn command_in(report: &str, start: &str) -> String {
    let line = report.lines().find_map(|line| Some(&line[line.find(start)?..]));
    line.expect(report).to_owned()
}

fn paste(home: &Home, command: &str) -> String {
    Running::start(home.program("sh").args(["-c", command])).finish().ok()
}

#[test]
fn a_night_reads_as_one_session_on_one_screen() {
    let night = Night::worked();
    let report = night.home.ok(&["report"]);
    assert!(report.starts_with("claude-code in ~/project · "), "{report}");
    assert!(report.lines().skip(1).all(|line| line.starts_with("  ")), "{report}");
    assert_has(
        &report,
        "17 calls: 12 ran, 1 failed, 1 with an unknown outcome, 3 refused or missed",
    );
    assert_has(under(&report, "Written"), "maybe.txt (outcome unknown), src/new.rs");
    assert_eq!(under(&report, "Deleted"), "test");
    assert_has(under(&report, "Risky"), "rm -r test · it ");
    assert_has(under(&report, "Commands"), "cargo test ×3 (1 failed)");
    assert_eq!(under(&report, "Reads"), "3");
    assert_has(under(&report, "Services"), "git push origin main\nkit/echo repo: acme/site ×4");
    assert_has(under(&report, "Hosts"), "docs.example.test");
    assert_has(under(&report, "Refused"), "Ask Kim.");
    assert_has(&report, r"<img src=x>\u001b[2J\u202e.txt");
    let is_fine = |line: &str| line.chars().count() <= 100 || line.contains("gatepost allow");
    assert!(report.lines().all(is_fine) && report.lines().count() <= 30, "{report}");
    assert_lacks(&report, "milk");
}

#[test]
fn each_refusal_has_the_command_that_lifts_it_and_says_when_that_is_done() {
    let night = Night::worked();
    let (home, report) = (&night.home, night.home.ok(&["report"]));
    assert_eq!(report.matches("gatepost allow").count(), 1, "{report}");
    assert_eq!(report.matches("gatepost rules revoke").count(), 2, "{report}");
    paste(home, &command_in(&report, "gatepost allow"));
    paste(home, &command_in(&report, "gatepost rules revoke"));
    let later = home.ok(&["report"]);
    ["allows it now", "is no longer in force"].iter().for_each(|it| assert_has(&later, it));
    assert_lacks(later, "gatepost allow");
    assert!(night.asks("make test") && !night.asks("make deploy"));
}

#[test]
fn a_protection_is_named_and_a_no_has_its_reason() {
    let night = Night::new();
    let home = &night.home;
    home.ok(&["profile", "add", "day"]);
    home.ok(&["protect", "*.pem"]);
    night.hook("PreToolUse", "Read", &json!({ "file_path": home.write("project/key.pem", "") }));
    Fixture::add(home, "kit", &[], &[]);
    let call = home.start(&["call", "kit/echo", "repo=a/b", "--profile", "day"]);
    home.ok(&["deny", &home.approval(), "--reason", "not that one"]);
    call.finish().fails(4);

    let report = home.ok(&["report", "--profile", "claude-code"]);
    assert_has(under(&report, "Refused"), "In the way: protect *.pem");
    assert_lacks(report, "gatepost allow");
    let report = home.ok(&["report", "--profile", "day"]);
    assert_has(under(&report, "Refused"), "You said no: not that one\ngatepost allow 'kit/echo'");
    assert_lacks(report, "Services");
}

#[test]
fn an_agents_shell_is_shown_no_command_that_loosens_a_rule() {
    let night = Night::worked();
    night.home.write(".claude.json", "{}");
    night.home.ok(&["connect", "claude-code", "--yes"]);
    let mut command = night.home.command(&["report"]);
    let report = Running::start(command.env("GATEPOST_AGENT", "claude-code")).finish().ok();
    assert_has(&report, "command runs make test");
    ["gatepost allow", "revoke"].iter().for_each(|it| assert_lacks(&report, it));
}

#[test]
fn conversations_stay_apart_and_a_long_list_leads_to_its_rest() {
    let mut night = Night::new();
    night.runs("ls");
    night.conversation = "talk-2";
    let files = Vec::from_iter((0..30).map(|at| format!("file-{at:02}.txt"))).join(" ");
    night.runs(&format!("touch {files}"));
    let home = &night.home;
    let sessions = home.json("report")["sessions"].take();
    assert_eq!([&sessions[0]["id"], &sessions[1]["id"]], ["talk-1", "talk-2"]);
    assert_eq!(items(&sessions[1]["written"]["rows"]).len(), 30);

    let report = home.ok(&["report", "--since", "yesterday", "--profile", "claude-code"]);
    let written = under(&report, "Written");
    assert_has(&written, &format!("and {} more", 30 - written.matches(".txt").count()));
    let whole = paste(home, &command_in(&report, "gatepost report"));
    assert_eq!(whole.matches(".txt").count(), 30, "{whole}");
    assert_has(paste(home, &command_in(&report, "gatepost audit")), "touch file-00.txt");
    assert_lacks(whole, "only a part");
    night.runs(&format!("touch {files} {}", files.replace("file", "more")));
    assert_has(home.ok(&["report"]), "For 1 call, the log has only a part of what it did.");
    assert_has(home.run(&["report", "--profile", "default"]).stderr, "no call of profile default");
}

#[test]
fn a_time_is_taken_as_people_write_it_unless_it_is_ambiguous() {
    let night = Night::new();
    night.runs("touch a");
    for command in ["report", "audit"] {
        for since in ["2H", "yesterday", "2020-01-31", "2020-01-31 22:00"] {
            assert_has(night.home.ok(&[command, "--since", since]), "touch");
        }
        let now = jiff::Timestamp::now().to_string();
        assert_eq!(night.home.ok(&[command, "--since", &now]), "");
    }
    let refusal = night.home.fails(&["allow", "host/read", "--for", "2M"], 2);
    assert_has(refusal, "minutes or months");
}

#[test]
fn the_page_can_make_the_rule_that_an_entry_names_and_no_other() {
    let night = Night::worked();
    let home = &night.home;
    let link = home.ok(&["ui", "--no-browser"]);
    let (origin, secret) = link.split_once("/#").unwrap();
    let entered = Web::default().post(&format!("{origin}/v1/bearer"), json!({ "secret": secret }));
    let bearer = format!("Bearer {}", string(&entered.json()["secret"]));
    let post = |route: &str, body: &Value| {
        let headers = [("authorization", &*bearer)];
        Web::default().send("POST", &format!("{origin}{route}"), &headers, &body.to_string())
    };
    let rows = home.json("report")["sessions"][0]["refused"]["rows"].take();
    let route = |row: usize| format!("/v1/audit/{}/rule", rows[row]["entries"][0]);
    let named = &rows[1]["remedy"]["allow"];

    let whole_shell = json!({ "calls": "host/shell", "conditions": [] });
    assert_eq!(post(&route(1), &whole_shell).status, 400);
    assert_eq!([0, 2].map(|other| post(&route(other), named).status), [400; 2]);
    assert_eq!(post("/v1/audit/1/rule", named).status, 404);
    assert_eq!(post("/v1/runs", &json!({})).status, 405);
    assert_eq!(Web::default().get(&format!("{origin}/v1/report")).status, 401);
    assert_eq!(home.agent_api().get("/v1/report").status, 404);
    assert_eq!(home.agent_api().post(&route(1), named.clone()).status, 404);
    assert!(!night.asks("make test"));

    let made = post(&route(1), named).json();
    assert_eq!(
        (&made["profile"], &made["conditions"]),
        (&json!("claude-code"), &named["conditions"])
    );
    assert!(night.asks("make test"));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs bubblewrap")]
fn a_run_ends_with_its_own_report_and_keeps_its_exit_code() {
    let night = Night::worked();
    let run = |script: &str| {
        Running::start(&mut night.gatepost(&["run", "--", "sh", "-c", script])).finish()
    };
    assert_lacks(run("true").stderr, "This run");
    let script = "gatepost call kit/echo repo=a/b; gatepost call kit/echo repo=a/b; \
        gatepost call kit/whoami 2> /dev/null; curl -s http://refused.test; exit 7";
    let ended = run(script);
    assert_eq!(ended.code, Some(7));
    assert_has(&ended.stderr, "gatepost: This run made 4 calls: 2 ran, 2 refused or missed");
    assert_has(&ended.stderr, "kit/echo repo: a/b ×2");
    assert_has(&ended.stderr, "gatepost allow 'kit/whoami' --profile claude-code");
    assert_eq!(ended.stderr.lines().filter(|it| it.contains("refused.test")).count(), 1);
    assert_lacks(&ended.stderr, "cargo test");
    assert_lacks(run("curl -s http://refused.test").stderr, "This run");

    let sessions = night.home.json("report")["sessions"].take();
    assert_eq!((items(&sessions).len(), &sessions[1]["agent"]), (3, &json!("sh")));
    assert_eq!(night.home.audit(&["--session", &string(&sessions[1]["id"])]).len(), 4);
}

fn check_looks(page: &mut Chromium, name: &str) {
    for width in [390, 1280] {
        page.step(json!(["resize", width, 900]));
        assert_eq!(page.step(json!(["violations"])), json!([]), "{name} at {width}");
        let overflow = "['html', 'main'].map((it) => document.querySelector(it)).some((it) => it.scrollWidth > it.clientWidth)";
        assert_eq!(page.read(overflow), false, "{name} at {width}");
        if let Ok(directory) = std::env::var("GATEPOST_TEST_PICTURES") {
            page.step(json!(["screenshot", format!("{directory}/{name}-{width}.png")]));
        }
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Chromium")]
fn on_the_page_a_row_opens_and_a_missed_calls_rule_is_made_after_a_dialog() {
    let night = Night::worked();
    let mut page = Chromium::at(&night.home, &night.home.ok(&["ui", "--no-browser"]));
    page.go_to("Report");
    page.sees(".session .of-risky", "rm -r test");
    page.sees(".session .of-written", r"<img src=x>\u001b[2J\u202e.txt");
    check_looks(&mut page, "report");

    page.tab_to("cargo test");
    page.press("Enter");
    page.sees(".logged", "cargo test parser");
    night.runs("go vet");
    page.sees("button", "Show what is new");
    page.sees(".logged", "failed");
    check_looks(&mut page, "report-row");
    page.click("Show what is new");
    page.sees(".session .of-commands", "go vet");

    page.click("Make this rule");
    page.sees("dialog", "command runs make test");
    page.press("Escape");
    assert_lacks(night.home.ok(&["rules"]), "make test");
    page.click("Make this rule");
    page.sees("dialog button:not(:disabled)", "Make the rule");
    check_looks(&mut page, "report-rule");
    page.click("Make the rule");
    page.sees(".session .of-refused", "allows it now");
    assert!(night.asks("make test"));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs Chromium and bubblewrap")]
fn the_page_shows_each_run_while_it_is_open() {
    let night = Night::new();
    Fixture::allowed(&night.home, "kit", &[], &[]);
    let mut page = Chromium::at(&night.home, &night.home.ok(&["ui", "--no-browser"]));
    page.go_to("Agents");
    let confined = Running::start(&mut night.gatepost(&["run", "--", "cat"]));
    page.sees(".runs", "catin a sandbox");
    let script = "gatepost call kit/echo repo=a/b; cat";
    let unconfined =
        Running::start(&mut night.gatepost(&["run", "--no-sandbox", "--", "sh", "-c", script]));
    page.sees(
        ".runs",
        &format!("shno sandboxprofile claude-code · {}", night.home.path("project")),
    );
    check_looks(&mut page, "runs");
    confined.finish().ok();
    wait_until("one run to be left", || {
        page.read("document.querySelectorAll('.runs li').length") == 1
    });
    page.go_to("its report");
    page.sees(".session", "kit/echo repo: a/b");
    unconfined.finish().ok();
}
