//! The requests of `tests/releases/exchanges.jsonl`, one to a line. Each has its status, and only
//! those members of its answer that the manual or an example shows.

use std::{collections::BTreeMap, mem::discriminant, thread};

use serde::{Deserialize, Serialize};

use super::*;

/// Only the type of these is promised: they differ from run to run, or are words for a person.
const UNPROMISED: [&str; 10] =
    ["bars", "findings", "hint", "id", "message", "path", "session", "sessions", "socket", "url"];

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Exchange {
    /// `control`, a profile, or `browser`.
    to: String,
    /// The method and the path.
    ask: String,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    body: Value,
    /// Names parts of the answer for later lines. A GET is repeated until they are there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    keep: BTreeMap<String, String>,
    /// A `call` or a `stream` ends only after later lines.
    #[serde(skip_serializing_if = "Option::is_none")]
    waits: Option<String>,
    #[serde(default)]
    status: u16,
    #[serde(default)]
    answer: Value,
}

pub fn replay(home: &Home) {
    let recorded = read();
    let live = run(&recorded, home);
    for (then, now) in recorded.iter().zip(&live) {
        let is_kept = then.status == now.status && is_kept(&then.answer, &now.answer);
        assert!(
            is_kept,
            "{}\nthen {} {}\nnow  {} {}",
            then.ask, then.status, then.answer, now.status, now.answer
        );
    }
    let mut check = home.program(&component("python/bin/python"));
    check.args([fixture_file("check_answers.py"), source_file("docs/openapi")]);
    let mut check = Running::start(&mut check);
    check.feed(&json!(live).to_string());
    check.finish().ok();
}

/// An answer may gain members, and nothing else.
fn is_kept(then: &Value, now: &Value) -> bool {
    let member_is_kept = |(name, then): (&String, &Value)| match now.get(name) {
        Some(now) if UNPROMISED.contains(&&**name) => discriminant(then) == discriminant(now),
        Some(now) if name == "capabilities" => items(then).iter().all(|it| items(now).contains(it)),
        now => now.is_some_and(|now| is_kept(then, now)),
    };
    match (then, now) {
        (Value::Object(then), _) => then.iter().all(member_is_kept),
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(then, now)| is_kept(then, now))
        }
        _ => then == now,
    }
}

fn read() -> Vec<Exchange> {
    let text = fs::read_to_string(source_file("tests/releases/exchanges.jsonl")).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn run(script: &[Exchange], home: &Home) -> Vec<Exchange> {
    home.ok(&["daemon", "start"]);
    let mut kept = BTreeMap::from([("home".to_owned(), home.path("."))]);
    let mut endings: Vec<Box<dyn FnOnce() -> Reply>> = Vec::new();
    for exchange in script {
        let fill = |text: &str| {
            kept.iter().fold(text.to_owned(), |text, (name, value)| {
                text.replace(&format!("{{{name}}}"), value)
            })
        };
        let (method, path) = exchange.ask.split_once(' ').unwrap();
        let (method, path, headers) = (method.to_owned(), fill(path), exchange.headers.clone());
        let body =
            if exchange.body.is_null() { String::new() } else { fill(&exchange.body.to_string()) };
        let api = match &*exchange.to {
            "browser" => {
                let page = Browser::default().sign_in(&path);
                endings.push(Box::new(move || Reply { body: String::new(), ..page }));
                continue;
            }
            "control" => Web::on_socket(&home.path("gatepost/run/control.sock")),
            profile => Web::on_socket(&home.path(&format!("gatepost/run/{profile}/agent.sock"))),
        };
        let begin = move || {
            let headers = Vec::from_iter(headers.iter().map(|(name, value)| (&**name, &**value)));
            api.begin(&method, &path, &headers, &body).unwrap()
        };
        endings.push(match exchange.waits.as_deref() {
            Some("call") => {
                let calling = thread::spawn(move || begin()().unwrap());
                Box::new(|| calling.join().unwrap())
            }
            Some(_) => {
                let rest = begin();
                Box::new(|| rest().unwrap())
            }
            None => {
                let reply = wait_for(&exchange.ask, || {
                    let reply = begin()().unwrap();
                    let (answer, is_get) = (answer_in(&reply), exchange.ask.starts_with("GET"));
                    for (name, pointer) in &exchange.keep {
                        assert!(
                            is_get || answer.pointer(pointer).is_some(),
                            "{}: {answer}",
                            exchange.ask
                        );
                        kept.insert(name.clone(), string(answer.pointer(pointer)?));
                    }
                    Some(reply)
                });
                Box::new(|| reply)
            }
        });
        // The streams end with the daemon.
        if exchange.ask == "POST /v1/stop" {
            home.ok(&["daemon", "stop"]);
        }
    }
    let ended = |(exchange, end): (&Exchange, Box<dyn FnOnce() -> Reply>)| {
        let reply = end();
        Exchange { status: reply.status, answer: answer_in(&reply), ..exchange.clone() }
    };
    script.iter().zip(endings).map(ended).collect()
}

/// Of a stream of events, the first of each name. Of a stream of lines, the first.
fn answer_in(reply: &Reply) -> Value {
    if reply.header("content-type") != Some("text/event-stream") {
        return reply.body.lines().next().map_or(Value::Null, parse);
    }
    let frames = reply.body.rsplit("\n\n");
    let events = frames.filter_map(|frame| frame.strip_prefix("event: ")?.split_once("\ndata: "));
    Value::from_iter(events.map(|(name, data)| (name, parse(data))))
}
