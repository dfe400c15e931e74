//! The same turn before and after `setup`, over each agent's settings. Afterwards the person says
//! yes to everything, so only the agent's own refusals can keep a call from running.

mod claude;
mod codex;
mod gemini;
mod opencode;

use super::*;

/// What the agent's settings say about a call.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Before {
    Runs,
    /// With no screen to ask on, it does not run.
    Asks,
    Refused,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum After {
    Runs,
    RunsOnYes,
    Refused,
}

enum Effect {
    /// The fixture server heard the call.
    Heard(Fixture),
    /// The model was shown this.
    Shown(String),
}

struct Row {
    server: String,
    tool: String,
    arguments: Value,
    effect: Effect,
    before: Before,
    after: After,
}

struct Table {
    agent: Real,
    home: Home,
    flags: Vec<String>,
    rows: Vec<Row>,
}

impl Table {
    fn of(agent: Real) -> Self {
        Self { agent, home: home_of(&[agent]), flags: Vec::new(), rows: Vec::new() }
    }

    /// Adds to the agent's own file.
    fn set(&self, settings: Value) {
        self.home.merge(self.agent.file(), settings);
    }

    /// Adds a server to a file, with a row for as many of `one`, `two` and `three` as there are outcomes.
    fn server_in(&mut self, file: &str, name: &str, settings: Value, outcomes: &[(Before, After)]) {
        for entry in [self.entry(name), settings] {
            self.home.merge(file, self.agent.servers(name, entry));
        }
        self.expect(name, outcomes);
    }

    fn server(&mut self, name: &str, settings: Value, outcomes: &[(Before, After)]) {
        self.server_in(self.agent.file(), name, settings, outcomes);
    }

    fn entry(&self, name: &str) -> Value {
        self.agent.entry(&plain_server(&self.home, name).command)
    }

    fn expect(&mut self, name: &str, outcomes: &[(Before, After)]) {
        for (tool, &(before, after)) in ["one", "two", "three"].into_iter().zip(outcomes) {
            let effect = Effect::Heard(plain_server(&self.home, name));
            self.rows.push(Row {
                server: name.into(),
                tool: tool.into(),
                arguments: json!({}),
                effect,
                before,
                after,
            });
        }
    }

    /// The real filesystem server on a directory, with a row for a file in each of these places.
    fn files(&mut self, directory: &str, settings: Value, places: &[(&str, Before)]) {
        for entry in [self.agent.entry(&files_server(&self.home.path(directory))), settings] {
            self.set(self.agent.servers("files", entry));
        }
        for &(place, before) in places {
            let content = format!("read in {place}");
            let arguments =
                json!({ "path": self.home.write(&format!("{place}/note.txt"), &content) });
            let after = if before == Before::Runs { After::Runs } else { After::Refused };
            let (server, tool) = ("files".into(), "read_text_file".into());
            self.rows.push(Row {
                server,
                tool,
                arguments,
                effect: Effect::Shown(content),
                before,
                after,
            });
        }
    }

    /// A server that Gatepost does not know, which says where it runs.
    fn unknown_server(&mut self, settings: Value) {
        for entry in [
            self.agent.entry(&Fixture::new(&self.home, "here", &[OLDER_REVISION]).command),
            settings,
        ] {
            self.set(self.agent.servers("here", entry));
        }
        let effect = Effect::Shown(format!(r#"cwd\":\"{}\""#, self.home.path("project")));
        let (before, after) = (Before::Runs, After::Runs);
        self.rows.push(Row {
            server: "here".into(),
            tool: "whoami".into(),
            arguments: json!({}),
            effect,
            before,
            after,
        });
    }

    /// Gives what `setup` said.
    #[track_caller]
    fn compare(&self) -> String {
        let before = self.turn(|row| row.before == Before::Runs);
        let said = setup(&self.home);
        let after = self.turn(|row| row.after != After::Refused);
        let mut wrong = Vec::new();
        for ((row, then), now) in self.rows.iter().zip(before).zip(after) {
            let ran = then.0 == After::Runs;
            let keeps_promise = match row.before {
                Before::Runs => now.0 != After::Refused,
                Before::Asks => now.0 != After::Runs,
                Before::Refused => now.0 == After::Refused,
            };
            if !keeps_promise || ran != (row.before == Before::Runs) || now.0 != row.after {
                let Row { server, tool, before, after, .. } = row;
                wrong.push(format!(
                    "{server}/{tool}: {before:?} and {after:?} were {then:.300?} and {now:.300?}"
                ));
            }
        }
        assert!(wrong.is_empty(), "{}\n\n{said}", wrong.join("\n"));
        said
    }

    fn turn(&self, is_offered: impl Fn(&Row) -> bool) -> Vec<(After, String)> {
        let flags = Vec::from_iter(self.flags.iter().map(String::as_str));
        let start = || {
            let mut turn = Turn::with_flags(self.agent, &self.home, &flags);
            if self.agent == Real::Opencode2 {
                let offered = self.rows.iter().filter(|row| is_offered(row));
                offered.for_each(|row| turn.await_tool(&row.server, &row.tool));
            }
            turn
        };
        let mut running = None;
        let outcomes = self.rows.iter().map(|row| {
            let turn = running.get_or_insert_with(start);
            let (outcome, shown) = self.attempt(turn, row);
            // OpenCode ends a turn when it has nobody to ask.
            running.take_if(|_| shown.is_none());
            (outcome, shown.unwrap_or_default())
        });
        let outcomes = outcomes.collect();
        running.into_iter().for_each(Turn::end);
        outcomes
    }

    fn attempt(&self, turn: &mut Turn, row: &Row) -> (After, Option<String>) {
        let calls = || if let Effect::Heard(server) = &row.effect { server.calls() } else { 0 };
        let (earlier, mut was_asked) = (calls(), false);
        turn.begin(&row.server, &row.tool, row.arguments.clone());
        wait_until("the call to end", || {
            for approval in items(&self.home.json("pending")["approvals"]) {
                self.home.ok(&["approve", &string(&approval["id"])]);
                was_asked = true;
            }
            turn.is_back()
        });
        let shown = turn.try_result();
        let has_run = match &row.effect {
            Effect::Heard(_) => calls() > earlier,
            Effect::Shown(text) => shown.as_ref().is_some_and(|shown| shown.contains(text)),
        };
        let outcome = if was_asked { After::RunsOnYes } else { After::Runs };
        (if has_run { outcome } else { After::Refused }, shown)
    }
}

/// It ran unasked by name, and a rule now says the same.
const ALLOWED: (Before, After) = (Before::Runs, After::Runs);
/// It ran unasked without being named, and now waits in the inbox.
const NOW_ASKS: (Before, After) = (Before::Runs, After::RunsOnYes);
/// The inbox asks in place of the agent.
const ASKED: (Before, After) = (Before::Asks, After::RunsOnYes);
/// The agent goes on asking, and so with no screen it does not run.
const STILL_ASKS: (Before, After) = (Before::Asks, After::Refused);
const DENIED: (Before, After) = (Before::Refused, After::Refused);
