//! Judging a command on the sample disk, for the tests beside this file.

use Outcome::*;
use serde_json::{Value, json};

use crate::domain::{
    Policy, Ruling,
    fuzz::commands::{careful, policy, rule},
};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Outcome {
    Allowed,
    /// No rule decides it.
    Unruled,
    Asked,
    Refused,
}

pub fn policy_of(rules: &[&str]) -> Policy {
    policy(rules.iter().flat_map(|it| if *it == "careful" { careful() } else { vec![rule(it)] }))
}

pub fn judged_call(rules: &[&str], tool: &str, arguments: &Value) -> Outcome {
    let policy = policy_of(rules);
    let call = policy.sample_call(tool, arguments);
    match policy.judge_call(&call.caller, &call).1 {
        Ruling::Run(_) => Allowed,
        Ruling::Ask | Ruling::AskEachTime(_) => Unruled,
        Ruling::AskByRule(_) => Asked,
        Ruling::Refuse(_) => Refused,
    }
}

pub fn judged(rules: &[&str], command: &str) -> Outcome {
    judged_call(rules, "shell", &json!({ "command": command }))
}

/// It is empty if there is none.
pub fn offer(rules: &[&str], command: &str) -> String {
    let policy = policy_of(rules);
    let texts =
        policy.offer(&policy.sample_command(command)).map(|it| it.texts()).unwrap_or_default();
    Vec::from_iter(texts.iter().map(|it| it.trim_start_matches("command "))).join("; ")
}

/// Each line of `commands` is one, and `\n` in it stands for a line break.
#[track_caller]
pub fn check(rules: &[&str], wanted: Outcome, commands: &str) {
    let each =
        commands.lines().map(|it| it.trim().replace("\\n", "\n")).filter(|it| !it.is_empty());
    let wrong = Vec::from_iter(each.map(|it| (judged(rules, &it), it)).filter(|it| it.0 != wanted));
    assert!(wrong.is_empty(), "not {wanted:?}: {wrong:#?}");
}

pub const PUSH: &[&str] = &["block shell where command runs git push"];
