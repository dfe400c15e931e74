//! Requests to a sample API, and what some rules make of them.

use std::sync::Arc;

use bytes::Bytes;
use gatepost_proto::{Effect, Name};
use http::{HeaderName, Method};
use jiff::Timestamp;

use super::Outbound;
use crate::domain::{Call, Caller, Condition, Conditions, Config, Policy, Rule, RuleBook, Ruling};

const ROOT: &str = "https://forge.example.test/v1";

fn config(root: &str) -> Config {
    Config::parse(&format!("[apis.forge]\nurl = '{root}'\nbearer = 'key'")).unwrap()
}

pub fn get(path: &str) -> Outbound {
    Outbound::get(format!("{ROOT}{path}").parse().unwrap())
}

pub fn post(path: &str, kind: &str, body: impl Into<Bytes>) -> Outbound {
    let request = Outbound { method: Method::POST, body: body.into(), ..get(path) };
    with_header(request, &format!("content-type: {kind}"))
}

pub fn with_header(mut request: Outbound, line: &str) -> Outbound {
    let (name, value) = line.split_once(": ").unwrap();
    request.headers.append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
    request
}

pub fn call(request: &Outbound) -> Call {
    call_under(ROOT, request)
}

pub fn call_under(root: &str, request: &Outbound) -> Call {
    let api = config(root).labels[0].clone();
    request.as_call(Caller::of_profile(&Name::default_profile()).into(), &api, api.root().unwrap())
}

/// The arguments that its question shows.
pub fn question(request: &Outbound) -> serde_json::Value {
    call(request).params.arguments().read().unwrap()
}

/// Each rule is written like `block PUSH:* where ref is refs/heads/main`.
pub fn verdict(request: &Outbound, rules: &[&str]) -> &'static str {
    let call = call(request);
    let rule = |written: &&str| {
        let (effect, rest) = written.split_once(' ').unwrap();
        let effect = if effect == "allow" { Effect::Allow } else { Effect::Block };
        let (pattern, condition) =
            rest.split_once(" where ").map_or((rest, None), |it| (it.0, Some(it.1)));
        let condition = condition.map(|it| Condition::typed(it, "/home".as_ref()).unwrap());
        Arc::new(Rule {
            conditions: condition.map(|it| Conditions::new(vec![it], None)),
            ..Rule::new(
                effect,
                call.label.clone(),
                pattern.to_owned().try_into().unwrap(),
                call.identity,
            )
        })
    };
    let policy = Policy {
        config: config(ROOT).into(),
        rules: RuleBook::new(rules.iter().map(rule).collect()).into(),
        now: Timestamp::UNIX_EPOCH,
        home: "/home".as_ref(),
    };
    match policy.judge_call(&call.caller, &call).1 {
        Ruling::Run(_) => "runs",
        Ruling::Ask => "asks",
        Ruling::AskByRule(_) | Ruling::AskEachTime(_) => "asks each time",
        Ruling::Refuse(_) => "refused",
    }
}
