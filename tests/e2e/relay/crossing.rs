//! Sessions that use the same ids and tokens never get each other's messages.

use std::{collections::HashMap, thread};

use crate::harness::*;

const SESSIONS: usize = 12;
const CALLS: u64 = 25;

#[test]
fn no_reply_progress_or_request_reaches_the_wrong_session() {
    let servers = [&[][..], &["--modern"], &["--listen=http"], &["--listen=http", "--modern"]];
    for (seed, options) in servers.into_iter().enumerate() {
        let home = Home::new();
        Fixture::allowed(&home, "kit", &[], options);
        let tallies: Vec<[usize; 3]> = thread::scope(|scope| {
            let sessions: Vec<_> = (0..SESSIONS)
                .map(|session| (session, Agent::of(&home, Era::BOTH[session % 2])))
                .map(|(session, agent)| {
                    scope.spawn(move || drive(agent, (seed * SESSIONS + session) as u64))
                })
                .collect();
            sessions.into_iter().map(|session| session.join().unwrap()).collect()
        });
        let [replies, steps, questions] =
            [0, 1, 2].map(|kind| tallies.iter().map(|tally| tally[kind]).sum::<usize>());
        // Over stdio, a question of a 2025 server that could be several sessions' reaches none.
        assert!(
            replies > 100 && steps > 100 && (questions > 20 || options.is_empty()),
            "{tallies:?}"
        );
    }
}

/// Makes random calls, each tagged with its session and id, and checks all that comes back. Gives
/// how many replies, progress notes and questions that was.
fn drive(mut agent: Agent, seed: u64) -> [usize; 3] {
    let mut random = fastrand::Rng::with_seed(seed);
    let (own, mut tally) = (format!("<{seed}:"), [0; 3]);
    let mut open: HashMap<u64, (String, Value)> = HashMap::new();
    let mut tags: HashMap<u64, String> = HashMap::new();
    let mut made = 0;
    while made < CALLS || !open.is_empty() {
        if made < CALLS && (open.is_empty() || random.bool()) {
            made += 1;
            let (tag, hangs) = (format!("{own}{made}>"), random.u8(..4) == 0);
            let arguments = json!({
                "tag": tag,
                "steps": random.u8(..4),
                "ask": random.choice([None, None, Some("form"), Some("sampling")]),
                "until": hangs.then_some("/never"),
            });
            let params = json!({ "name": "work", "arguments": arguments, "_meta": { "progressToken": made } });
            let id = agent.send("tools/call", params.clone());
            tags.insert(made, tag.clone());
            if hangs || random.u8(..8) == 0 {
                agent.cancel(id);
            } else {
                open.insert(id, (tag, params));
            }
            continue;
        }
        let (message, line) = agent.take(|_| true);
        assert_eq!(line.matches('<').count(), line.matches(&own).count(), "seed {seed} got {line}");
        match message["method"].as_str() {
            Some("notifications/progress") => {
                let params = &message["params"];
                assert_eq!(params["message"], tags[&params["progressToken"].as_u64().unwrap()]);
                tally[1] += 1;
            }
            Some("notifications/cancelled") => {}
            Some(_) => {
                agent.answer(&message, json!({ "by": format!("{own}answer>") }));
                tally[2] += 1;
            }
            None => {
                let Some((tag, mut params)) = open.remove(&message["id"].as_u64().unwrap()) else {
                    continue;
                };
                let result = &message["result"];
                if let Some((key, _)) =
                    result["inputRequests"].as_object().and_then(|all| all.iter().next())
                {
                    params["requestState"] = result["requestState"].clone();
                    params["inputResponses"] = json!({ key: { "by": format!("{own}answer>") } });
                    open.insert(agent.send("tools/call", params.clone()), (tag, params));
                    tally[2] += 1;
                } else {
                    assert_eq!(parse(&text_of(&message))["tag"], tag);
                    tally[0] += 1;
                }
            }
        }
    }
    tally
}
