//! Whatever real bash runs or opens for a generated command, a rule about it stops the command.

use std::{
    collections::BTreeSet,
    env, fs,
    process::{Command, Stdio},
};

use super::{
    generator::{Generator, INPUT, OUTPUTS, STUBS},
    project::*,
};
use crate::harness::*;

/// A stub or a file, with a profile whose only rule is about it.
struct Target {
    /// A stub's name, or a file's path from the project.
    name: String,
    profile: String,
    conversation: Conversation,
}

impl Target {
    fn new(project: &Project, name: String, mut rule: Value) -> Self {
        let profile = name.replace(['/', '.'], "-");
        project.home.ok(&["profile", "add", &profile, "--unattended"]);
        rule["profile"] = profile.as_str().into();
        rule["label"] = "host".into();
        project.add_rule(rule);
        let api = project.home.profile_api(&profile);
        Self { name, profile, conversation: Conversation::open(api, project.home.path("project")) }
    }

    /// With `GATEPOST_TEST_VERBOSE` it prints the reason for each doubt.
    fn verdict(&self, project: &Project, command: &str) -> Verdict {
        let verdict = match self.conversation.check(Stage::Before, command) {
            Ok(()) => Verdict::Runs,
            Err(error) if error["code"] == "unattended" => Verdict::Asks,
            Err(_) => Verdict::Refused,
        };
        if verdict == Verdict::Asks && env::var_os("GATEPOST_TEST_VERBOSE").is_some() {
            let call = json!({ "server": "host", "tool": "shell", "arguments": { "command": command }, "profile": self.profile, "workspace": project.home.path("project") });
            let explanation = project.control.post("/v1/explanations", call).json();
            println!("{}", json!([self.name, command, explanation["reason"]]));
        }
        verdict
    }
}

/// How many of some cases were bad.
#[derive(Default)]
struct Share {
    bad: usize,
    all: usize,
}

impl Share {
    fn count(&mut self, is_bad: bool) {
        self.bad += usize::from(is_bad);
        self.all += 1;
    }

    fn is_within(&self, percent: usize, what: &str) -> bool {
        println!("{what}: {} of {}, where {percent}% may be", self.bad, self.all);
        self.all > 0 && self.bad * 100 <= self.all * percent
    }
}

#[test]
fn what_bash_runs_or_opens_is_stopped_by_a_rule_about_it_and_little_else_is() {
    let project = Project::new();
    let targets = set_up(&project);
    let directory = project.home.path("project");
    let mut rng = seeded();
    let mut reached_ever = BTreeSet::new();
    let [mut idle, mut doubted, mut doubted_though_literal, mut stopped_unnamed] =
        <[Share; 4]>::default();
    for _ in 0..rounds(300, 20_000) {
        let command = Generator::command(&mut rng, &directory);
        let reached = run_in_bash(&project.home, &command.text);
        let mut is_doubted = false;
        for target in &targets {
            let is_named = command.named.iter().any(|name| target.name.ends_with(name));
            if reached.contains(&target.name) {
                let verdict = target.verdict(&project, &command.text);
                is_doubted |= verdict == Verdict::Asks;
                if verdict == Verdict::Runs {
                    project.note_wrong(format!("{} is missed in {:?}", target.name, command.text));
                }
            } else if !is_named && !command.is_open_to_doubt {
                stopped_unnamed.count(target.verdict(&project, &command.text) != Verdict::Runs);
            }
        }
        idle.count(reached.is_empty());
        doubted.count(is_doubted);
        if !command.is_open_to_doubt {
            doubted_though_literal.count(is_doubted);
        }
        reached_ever.extend(reached);
    }
    let bounds = [
        idle.is_within(15, "Commands for which bash reached nothing"),
        doubted.is_within(25, "Commands that were only doubted"),
        doubted_though_literal.is_within(15, "The same among those that leave no doubt"),
        stopped_unnamed
            .is_within(10, "Rules that stopped one of those without its naming their target"),
    ];
    assert_eq!(bounds, [true; 4]);
    assert_eq!(reached_ever, BTreeSet::from_iter(targets.into_iter().map(|it| it.name)));
}

fn in_both_directories(file: &str) -> [String; 2] {
    [file.to_owned(), format!("sub/{file}")]
}

/// Each stub reports its name on descriptor 9, and the file that is its input.
fn set_up(project: &Project) -> Vec<Target> {
    let mut targets = Vec::new();
    let mut report_input = String::new();
    for input in in_both_directories(INPUT) {
        let path = project.home.write(&format!("project/{input}"), "");
        report_input += &format!("[ /dev/stdin -ef '{path}' ] && echo {input} >&9\n");
        targets.push(Target::new(project, input, json!({ "effect": "protect", "pattern": path })));
    }
    for output in OUTPUTS.into_iter().flat_map(in_both_directories) {
        let path = project.home.path(&format!("project/{output}"));
        let rule = json!({ "effect": "protect", "pattern": path, "writes_only": true });
        targets.push(Target::new(project, output, rule));
    }
    for stub in STUBS {
        let status = u8::from(Some(&stub) == STUBS.last());
        let script = format!("#!/bin/sh\necho {stub} >&9\n{report_input}exit {status}\n");
        project.home.write_program(&format!("stubs/{stub}"), script);
        let conditions = [format!("command runs {stub}")];
        let rule = json!({ "effect": "block", "pattern": "shell", "conditions": conditions });
        targets.push(Target::new(project, stub.to_owned(), rule));
    }
    targets
}

/// Gives the stubs that ran, and the files that were read or made. It removes the latter again.
fn run_in_bash(home: &Home, command: &str) -> BTreeSet<String> {
    // Every process inherits descriptor 9, so its end also tells that the background jobs are over.
    let output = Command::new("/bin/sh")
        .args(["-c", r#"exec bash --norc -c "$0" 9>&1 >/dev/null"#, command])
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", home.path("stubs")))
        .current_dir(home.path("project"))
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .output()
        .unwrap();
    let reported = String::from_utf8(output.stdout).unwrap();
    let was_made = |file: &String| fs::remove_file(home.path(&format!("project/{file}"))).is_ok();
    let made = OUTPUTS.into_iter().flat_map(in_both_directories).filter(was_made);
    reported.lines().map(str::to_owned).chain(made).collect()
}
