//! A program's own keys in what it sends.

use crate::harness::*;

const KEY: &str = "hunter/\"01";
const MASKED: &str = "got **********";

#[test]
fn a_programs_key_is_masked_in_its_results_errors_progress_logs_resources_and_questions() {
    for era in Era::BOTH {
        let home = Home::new();
        home.run_with(&["secret", "set", "word"], KEY).ok();
        Fixture::allowed(&home, "kit", &["--env", "WORD=${secret:word}"], era.options());
        let (mut agent, said) = (Agent::legacy(&home), format!("got {KEY}"));
        assert_lacks(text_of(&agent.call("echo", json!({ "said": said }))), "hunter");

        let arguments = json!({ "tag": said, "steps": 1, "ask": "form" });
        let params =
            json!({ "name": "work", "arguments": arguments, "_meta": { "progressToken": 1 } });
        let work = agent.send("tools/call", params);
        assert_eq!(agent.next("notifications/progress")["params"]["message"], MASKED);
        let question = agent.next("elicitation/create");
        assert_eq!(question["params"]["message"], MASKED);
        agent.answer(&question, json!({ "action": "decline" }));
        assert_lacks(agent.response_line(work), "hunter");

        agent.call("log", json!({ "data": said }));
        assert_eq!(agent.next("notifications/message")["params"]["data"], MASKED);
        let failed = agent.call("fail", json!({ "said": said }));
        assert_eq!(failed["error"]["message"], MASKED);
        let read = agent.request("resources/read", json!({ "uri": "test://item/hunter%2F%2201" }));
        assert_eq!(read["result"]["contents"][0]["uri"], "test://item/**************");
    }
}

#[test]
fn keys_from_files_variables_and_addresses_are_masked_and_stored_settings_are_not() {
    let home = Home::new().with("DAEMONS", "from-variable-1");
    let mut flags = vec![
        format!("A=${{file:{}}}", home.write("key", "from-file-1\n")),
        "B=${env:DAEMONS}".to_owned(),
        "API_KEY=in-clear-1".to_owned(),
        format!("URL=https://a.example.test/?k=${{file:{}}}", home.write("part", "in-query-1")),
    ];
    let stored = [
        ("NOTES", "/home/me/notes"),
        ("REGION", "eu-central-1"),
        ("NODE_ENV", "production"),
        ("DATABASE_URL", "postgres://me:in-address-1@db.example.test/shop"),
    ];
    for (at, (name, value)) in stored.into_iter().enumerate() {
        home.run_with(&["secret", "set", &format!("s{at}")], value).ok();
        flags.push(format!("{name}=${{secret:s{at}}}"));
    }
    Fixture::allowed(&home, "kit", &Vec::from_iter(flags.iter().flat_map(|it| ["--env", it])), &[]);
    let echoed = |said: &str| parse(&home.ok(&["call", "kit/echo", &format!("said={said}")]));
    for key in ["from-file-1", "from-variable-1", "in-clear-1", "in-address-1", "in-query-1"] {
        assert_eq!(echoed(key)["said"], "*".repeat(key.len()));
    }
    let ordinary = "/home/me/notes in eu-central-1 for production at db.example.test";
    assert_eq!(echoed(ordinary)["said"], ordinary);
}
