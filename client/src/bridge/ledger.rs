//! What the bridge must remember to carry an agent over to a new daemon. It does no I/O.

use std::{borrow::Cow, collections::HashMap};

use gatepost_proto::{Error, text};
use indexmap::IndexMap;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

const INTERNAL_ERROR: i32 = -32603;
const CANCELLED: &str = "notifications/cancelled";
/// The id of every request that the bridge repeats for the agent starts with this.
const REPLAY: &str = "gatepost-replay-";
/// So does, after a restart, the id of each question of the daemon: a new daemon counts from zero
/// again, and a late answer to the old one must not be taken for an answer to it.
const QUESTION: &str = "gatepost-question-";

#[derive(Default)]
pub struct Ledger {
    /// By id, with what the request sets up if it succeeds.
    in_flight: HashMap<Value, Option<(Standing, Value)>>,
    standing: IndexMap<Standing, Value>,
    /// The acknowledged `subscriptions/listen` requests, which never end by themselves.
    listening: IndexMap<Value, Value>,
    /// The daemon's open questions: the id that the agent knows, and the daemon's own.
    questions: HashMap<Value, Value>,
    restarts: u64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Standing {
    Initialize,
    Initialized,
    LogLevel,
    Subscription(Value),
    Listen,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(default)]
    id: Value,
    #[serde(borrow)]
    method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

impl Message<'_> {
    fn is_request(&self) -> bool {
        self.method.is_some() && !self.id.is_null()
    }

    fn param(&self, pointer: &str) -> Value {
        self.params().pointer(pointer).cloned().unwrap_or_default()
    }

    fn params(&self) -> Value {
        self.params.and_then(|params| serde_json::from_str(params.get()).ok()).unwrap_or(json!({}))
    }

    fn whole(&self) -> Value {
        json!({ "jsonrpc": "2.0", "method": self.method, "params": self.params() })
    }
}

/// One message, or those of a batch. What is neither is for the daemon to refuse.
fn messages(line: &[u8]) -> Vec<Message<'_>> {
    // As the daemon reads it.
    let line = text::decode(line).map_or(line, str::as_bytes);
    if line.trim_ascii_start().starts_with(b"[") {
        return serde_json::from_slice(line).unwrap_or_default();
    }
    serde_json::from_slice(line).into_iter().collect()
}

impl Ledger {
    /// Notes a line of the agent's, and gives what to send in its place.
    pub fn outbound<'a>(&mut self, line: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let messages = messages(line);
        if let [answer @ Message { method: None, .. }] = &messages[..]
            && !answer.id.is_null()
        {
            return match self.questions.remove(&answer.id) {
                Some(own) if own != answer.id => Some(with_id(line, &own).into()),
                None if self.restarts > 0 => None,
                _ => Some(line.into()),
            };
        }
        messages.iter().for_each(|message| self.note(message));
        Some(line.into())
    }

    fn note(&mut self, message: &Message<'_>) {
        let subscription = || Standing::Subscription(message.param("/uri"));
        let sets_up = match message.method.as_deref() {
            Some("initialize") => Some(Standing::Initialize),
            Some("logging/setLevel") => Some(Standing::LogLevel),
            Some("resources/subscribe") => Some(subscription()),
            Some("subscriptions/listen") => Some(Standing::Listen),
            Some("resources/unsubscribe") => self.standing.shift_remove(&subscription()).and(None),
            Some("notifications/initialized") => {
                self.standing.insert(Standing::Initialized, message.whole()).and(None)
            }
            Some(CANCELLED) => {
                let id = message.param("/requestId");
                self.in_flight.remove(&id);
                self.listening.shift_remove(&id).and(None)
            }
            _ => None,
        };
        if message.is_request() {
            self.in_flight.insert(message.id.clone(), sets_up.map(|what| (what, message.whole())));
        }
    }

    /// Takes back a line that did not reach the daemon.
    pub fn unsend(&mut self, line: &[u8]) {
        for request in messages(line).iter().filter(|message| message.is_request()) {
            self.in_flight.remove(&request.id);
        }
    }

    pub fn owes_answers(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Handles a line that needs no daemon while there is none, and gives the answer to it.
    pub fn while_away(&mut self, line: &[u8]) -> Vec<u8> {
        let (pings, rest): (Vec<_>, Vec<_>) =
            messages(line).into_iter().partition(Message::is_request);
        rest.iter().for_each(|message| self.note(message));
        lines(pings.iter().map(|ping| json!({ "jsonrpc": "2.0", "id": ping.id, "result": {} })))
    }

    /// Notes a line of the daemon's, and gives what the agent is to get for it.
    pub fn inbound(&mut self, line: Vec<u8>) -> Vec<u8> {
        let Ok(message) = serde_json::from_slice::<Message<'_>>(&line) else { return line };
        match message.method.as_deref() {
            None if message.id.as_str().and_then(|id| id.strip_prefix(REPLAY)) == Some("0") => {
                return lists_changed();
            }
            None if message.id.as_str().is_some_and(|id| id.starts_with(REPLAY))
                || self.listening.contains_key(&message.id) =>
            {
                return Vec::new();
            }
            None => {
                let set_up = self.in_flight.remove(&message.id).flatten();
                self.standing.extend(set_up.filter(|_| message.error.is_none()));
            }
            Some("notifications/subscriptions/acknowledged") => {
                let id = message.param("/_meta/io.modelcontextprotocol~1subscriptionId");
                match self.in_flight.remove(&id).flatten() {
                    Some((_, request)) => drop(self.listening.insert(id, request)),
                    None => return self.listening.get(&id).map_or(Vec::new(), |r| missed(&id, r)),
                }
            }
            Some(CANCELLED) => {
                let known = self.as_known(&message.param("/requestId"));
                if self.questions.remove(&known).is_some() && self.restarts > 0 {
                    return lines([cancellation(&known)]);
                }
            }
            Some(_) if message.is_request() => {
                let known = self.as_known(&message.id);
                self.questions.insert(known.clone(), message.id.clone());
                if self.restarts > 0 {
                    return with_id(&line, &known);
                }
            }
            Some(_) => {}
        }
        line
    }

    /// What the agent is told when the daemon has gone.
    pub fn lost(&mut self) -> Vec<u8> {
        self.restarts += 1;
        let text = "Outcome unknown: Gatepost stopped before this request was answered. \
                    Check whether it took effect before you repeat it.";
        let failures = self.in_flight.drain().map(|(id, _)| failure(&id, text));
        lines(failures.chain(self.questions.drain().map(|(known, _)| cancellation(&known))))
    }

    /// What a new daemon must hear before anything else.
    pub fn replay(&self) -> Vec<u8> {
        let with_id = |request: &Value, id: Value| {
            let mut request = request.clone();
            request["id"] = id;
            request
        };
        let standing =
            self.standing.iter().enumerate().map(|(index, (what, message))| match what {
                Standing::Initialized => message.clone(),
                _ => with_id(message, format!("{REPLAY}{index}").into()),
            });
        lines(standing.chain(self.listening.iter().map(|(id, listen)| with_id(listen, id.clone()))))
    }

    fn as_known(&self, own: &Value) -> Value {
        match self.restarts {
            0 => own.clone(),
            restarts => format!("{QUESTION}{restarts}-{own}").into(),
        }
    }
}

/// Whether the line is worth starting a daemon for.
pub fn needs_daemon(line: &[u8]) -> bool {
    let messages = messages(line);
    let is_work =
        |message: &Message<'_>| message.is_request() && message.method.as_deref() != Some("ping");
    messages.iter().any(is_work) || messages.is_empty() && !line.trim_ascii().is_empty()
}

/// Answers each request of a line that was never sent.
pub fn refuse(line: &[u8], error: &Error) -> Vec<u8> {
    let text = format!("Gatepost: {error}; the request was not sent.\nWhat to do: {}.", error.hint);
    let requests = messages(line).into_iter().filter(Message::is_request);
    lines(requests.map(|request| failure(&request.id, &text)))
}

const LISTS: [&str; 3] = ["tools", "prompts", "resources"];

/// The config may have been edited while no daemon ran.
fn lists_changed() -> Vec<u8> {
    lines(LISTS.map(list_changed))
}

/// The same, for the lists that a subscription asked about.
fn missed(id: &Value, listen: &Value) -> Vec<u8> {
    let filter = &listen["params"]["notifications"];
    let asked = LISTS.into_iter().filter(|list| filter[format!("{list}ListChanged")] == true);
    lines(asked.map(list_changed).map(|mut change| {
        change["params"] = json!({ "_meta": { "io.modelcontextprotocol/subscriptionId": id } });
        change
    }))
}

fn list_changed(list: &str) -> Value {
    json!({ "jsonrpc": "2.0", "method": format!("notifications/{list}/list_changed") })
}

fn failure(id: &Value, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": INTERNAL_ERROR, "message": message } })
}

fn cancellation(id: &Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": CANCELLED, "params": { "requestId": id } })
}

fn lines(messages: impl IntoIterator<Item = Value>) -> Vec<u8> {
    messages.into_iter().flat_map(|message| format!("{message}\n").into_bytes()).collect()
}

/// The payload stays the text that it was.
fn with_id(line: &[u8], id: &Value) -> Vec<u8> {
    let edit = || {
        let id = serde_json::value::to_raw_value(id)?;
        let mut members: IndexMap<String, &RawValue> = serde_json::from_slice(line)?;
        members.insert("id".to_owned(), &id);
        serde_json::to_string(&members)
    };
    edit().map_or_else(|_| line.to_vec(), |text| (text + "\n").into_bytes())
}
