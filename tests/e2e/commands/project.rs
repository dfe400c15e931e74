//! An agent at work in a project, and a person who answers its questions.

use std::{
    fmt,
    sync::{Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use gatepost_client::proto::Concern;

use crate::harness::*;

/// How the tables and the fixtures write the test's home.
const HOME: &str = "/home/dev";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Runs,
    Asks,
    Refused,
}

pub const RUNS: &[Verdict] = &[Verdict::Runs];
pub const ASKS: &[Verdict] = &[Verdict::Asks];
pub const REFUSED: &[Verdict] = &[Verdict::Refused];
pub const STOPPED: &[Verdict] = &[Verdict::Asks, Verdict::Refused];

#[derive(Debug, Clone, Copy)]
pub enum Stage {
    /// The agent may yet run the call unasked, so only rules that restrict count.
    Before,
    /// The agent would ask its person.
    Asking,
}

#[derive(Clone, Copy)]
pub enum Answer {
    No,
    /// The person takes the offer, or approves the one call if there is none.
    Offer,
    ForSession,
}

/// What became of one call.
pub struct Outcome {
    pub verdict: Verdict,
    /// The approval, or null if the call did not ask.
    pub question: Value,
    /// The offer's conditions, or null if there was none.
    pub offer: Value,
    /// What the model was told, if the call did not run.
    pub refusal: String,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.verdict {
            Verdict::Runs => write!(f, "runs"),
            Verdict::Asks => write!(f, "asks: {}, offer {}", self.question["why"], self.offer),
            Verdict::Refused => write!(f, "is refused: {:.200}", self.refusal),
        }
    }
}

/// A session such as a hook opens. The JSON API spares the tests a process for each command.
pub struct Conversation {
    api: Web,
    checks: String,
    workspace: String,
}

impl Conversation {
    pub fn open(api: Web, workspace: String) -> Self {
        let name = format!("talk-{}", fastrand::u64(..));
        let session =
            api.post("/v1/sessions", json!({ "conversation": name, "workspace": workspace }));
        let checks = format!("/v1/sessions/{}/checks", string(&session.json()["id"]));
        Self { api, checks, workspace }
    }

    /// It waits for a person if the command asks, and gives the error if the command may not run.
    pub fn check(&self, stage: Stage, command: &str) -> Result<(), Value> {
        let stage = match stage {
            Stage::Before => "before",
            Stage::Asking => "asking",
        };
        let context = json!({ "own_name": "Bash", "directory": self.workspace });
        let call = json!({ "tool": "shell", "arguments": { "command": command }, "stage": stage, "context": context });
        error_of(&self.api.post(&self.checks, call))
    }
}

fn error_of(reply: &Reply) -> Result<(), Value> {
    if reply.status < 300 {
        return Ok(());
    }
    let is_decision = ["forbidden", "denied", "unattended"].contains(&&*reply.error_code());
    assert!(is_decision, "the gate gave no decision: {}", reply.body);
    Err(reply.json()["error"].take())
}

/// A home with the workspace `~/project`. It collects the rows of a test's tables that came out
/// wrong, and fails the test with all of them when it is dropped.
pub struct Project {
    pub home: Home,
    pub control: Web,
    conversation: Conversation,
    wrong_rows: Mutex<Vec<String>>,
}

impl Project {
    pub fn new() -> Self {
        let home = Home::new();
        let files = [
            "project/README.md",
            "project/src/a.py",
            "project/src/main.go",
            "project/docs/guide.md",
            "project/.git/HEAD",
            "other/notes.txt",
        ];
        files.iter().for_each(|file| _ = home.write(file, "text\n"));
        Self::at(home, "project")
    }

    pub fn at(home: Home, workspace: &str) -> Self {
        let conversation = Conversation::open(home.agent_api(), home.path(workspace));
        Self { control: home.control_api(), home, conversation, wrong_rows: Mutex::default() }
    }

    /// Starts a new conversation in this directory of the home.
    pub fn move_to(&mut self, workspace: &str) {
        self.conversation = Conversation::open(self.home.agent_api(), self.home.path(workspace));
    }

    /// Puts the test's home in the place of `/home/dev`.
    pub fn localized(&self, text: &str) -> String {
        text.replace(HOME, self.home.path("").trim_end_matches('/'))
    }

    #[track_caller]
    pub fn add_rule(&self, rule: Value) -> Value {
        let mut rule = parse(&self.localized(&rule.to_string()));
        rule["workspace"] = self.conversation.workspace.as_str().into();
        let reply = self.control.post("/v1/rules", rule);
        assert_eq!(reply.status, 201, "{}", reply.body);
        reply.json()
    }

    /// `tool` is written as `LABEL/GLOB`.
    #[track_caller]
    pub fn rule(&self, effect: &str, tool: &str, conditions: &[&str]) {
        let (label, pattern) = tool.split_once('/').unwrap();
        self.add_rule(
            json!({ "effect": effect, "label": label, "pattern": pattern, "conditions": conditions }),
        );
    }

    #[track_caller]
    pub fn allow(&self, words: &str) {
        self.rule("allow", "host/shell", &[&format!("command runs {words}")]);
    }

    #[track_caller]
    pub fn block(&self, words: &str) {
        self.rule("block", "host/shell", &[&format!("command runs {words}")]);
    }

    #[track_caller]
    pub fn protect(&self, path: &str) {
        self.add_rule(json!({ "effect": "protect", "label": "host", "pattern": path }));
    }

    #[track_caller]
    pub fn ask_about(&self, concerns: &[Concern]) {
        concerns.iter().for_each(|concern| self.rule("ask", "host/*", &[&concern.condition()]));
    }

    pub fn revoke(&self, is_unwanted: impl Fn(&Value) -> bool) {
        let listed = self.control.get("/v1/rules").json();
        for rule in items(&listed["rules"]).iter().filter(|rule| is_unwanted(rule)) {
            let route = format!("/v1/rules/{}", string(&rule["id"]));
            assert!(self.control.send("DELETE", &route, &[], "").status < 300);
        }
    }

    pub fn revoke_all(&self) {
        self.revoke(|_| true);
    }

    pub fn shell(&self, stage: Stage, command: &str, answer: Answer) -> Outcome {
        let command = self.localized(command);
        self.attend(answer, || {
            self.conversation.check(stage, &command).map_err(|error| error.to_string())
        })
    }

    /// A call to one of Claude Code's tools, through the real hook.
    pub fn hook(&self, stage: Stage, tool: &str, input: &Value, answer: Answer) -> Outcome {
        let stage = match stage {
            Stage::Before => "PreToolUse",
            Stage::Asking => "PermissionRequest",
        };
        let conversation = format!("talk-{}", fastrand::u64(..));
        let event = json!({ "hook_event_name": stage, "session_id": conversation, "cwd": self.conversation.workspace, "tool_name": tool, "tool_input": input });
        let event = self.localized(&event.to_string());
        self.attend(answer, || {
            let finished = self.home.run_with(&["hook", "claude-code"], &event);
            assert_eq!(finished.stderr, "", "the hook got no decision");
            let output = finished.ok();
            if output.contains("\"deny\"") { Err(output) } else { Ok(()) }
        })
    }

    /// A call to a server's tool, which is written as `LABEL/TOOL`. The server runs it if it may.
    pub fn call(&self, tool: &str, arguments: &Value, answer: Answer) -> Outcome {
        let (label, tool) = tool.split_once('/').unwrap();
        let session = self.conversation.checks.split('/').nth(3);
        let arguments = parse(&self.localized(&arguments.to_string()));
        let call =
            json!({ "session": session, "server": label, "tool": tool, "arguments": arguments });
        self.attend(answer, || {
            error_of(&self.conversation.api.post("/v1/calls", call)).map_err(|it| it.to_string())
        })
    }

    /// Makes a call, and answers its question if it has one.
    fn attend(&self, answer: Answer, call: impl FnOnce() -> Result<(), String> + Send) -> Outcome {
        let (done, result) = mpsc::channel();
        let deadline = Instant::now() + DEADLINE;
        let (mut question, mut offer) = (Value::Null, Value::Null);
        let result = thread::scope(|scope| {
            scope.spawn(move || done.send(call()));
            loop {
                match result.recv_timeout(Duration::from_millis(5)) {
                    Err(mpsc::RecvTimeoutError::Timeout) => assert!(Instant::now() < deadline),
                    ended => return ended.expect("the call panicked"),
                }
                let pending = self.control.get("/v1/pending").json();
                if let Some(waiting) = items(&pending["approvals"]).first() {
                    offer = self.answer(&string(&waiting["id"]), answer);
                    question = waiting.clone();
                }
            }
        });
        let verdict = match &result {
            _ if !question.is_null() => Verdict::Asks,
            Ok(()) => Verdict::Runs,
            Err(_) => Verdict::Refused,
        };
        Outcome { verdict, question, offer, refusal: result.err().unwrap_or_default() }
    }

    /// Gives the conditions that were offered.
    fn answer(&self, id: &str, answer: Answer) -> Value {
        let offer =
            self.control.get(&format!("/v1/approvals/{id}/offer")).json()["conditions"].take();
        let (verb, body) = match answer {
            Answer::No => ("deny", json!({})),
            Answer::Offer => ("approve", json!({ "similar": !offer.is_null() })),
            Answer::ForSession => ("approve", json!({ "session": true })),
        };
        let reply = self.control.post(&format!("/v1/approvals/{id}/{verb}"), body);
        if reply.status >= 300 {
            self.note_wrong(format!("the answer with the offer {offer} failed: {}", reply.body));
            self.control.post(&format!("/v1/approvals/{id}/deny"), json!({}));
        }
        offer
    }

    #[track_caller]
    pub fn note_wrong(&self, row: String) {
        let line = std::panic::Location::caller().line();
        self.wrong_rows.lock().unwrap().push(format!("line {line}: {row}"));
    }

    #[track_caller]
    pub fn expect(&self, wanted: &[Verdict], call: &str, outcome: &Outcome) {
        if !wanted.contains(&outcome.verdict) {
            self.note_wrong(format!("wanted {wanted:?}, but {call:.300} {outcome}"));
        }
    }

    #[track_caller]
    pub fn commands(&self, stage: Stage, wanted: &[Verdict], commands: &[&str]) {
        for command in commands {
            self.expect(wanted, &format!("{command:?}"), &self.shell(stage, command, Answer::No));
        }
    }

    #[track_caller]
    pub fn tools(&self, stage: Stage, wanted: &[Verdict], calls: &[(&str, Value)]) {
        for (tool, input) in calls {
            let outcome = match tool.contains('/') {
                true => self.call(tool, input, Answer::No),
                false => self.hook(stage, tool, input, Answer::No),
            };
            self.expect(wanted, &format!("{tool} {input}"), &outcome);
        }
    }

    /// Takes the offer that the command must have, and gives its conditions.
    #[track_caller]
    pub fn take_offer(&self, command: &str) -> Value {
        let outcome = self.shell(Stage::Asking, command, Answer::Offer);
        if outcome.offer.is_null() {
            self.note_wrong(format!("wanted an offer, but {command:?} {outcome}"));
        }
        outcome.offer
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let rows = self.wrong_rows.get_mut().unwrap().join("\n");
        if thread::panicking() {
            eprintln!("{rows}");
        } else {
            assert!(rows.is_empty(), "these rows are wrong:\n{rows}");
        }
    }
}
