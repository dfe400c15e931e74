use super::*;

const JSON: (&str, &str) = ("content-type", "application/json");

fn rows(ids: std::ops::Range<usize>) -> String {
    let row = |id| format!(r#"{{"ID":{id},"price":1.10,"text":"{}"}}"#, "é".repeat(200));
    Vec::from_iter(ids.map(row)).join(",")
}

#[test]
fn following_the_word_on_the_rest_gives_every_row_once() {
    let (mock, home) = with_api();
    mock.on("/api/Books", |sent| {
        let skip = sent.query.strip_prefix("$skip=").map_or(0, |skip| skip.parse().unwrap());
        reply(200, JSON, &format!(r#"{{"d":{{"results":[{}],"__next":"more"}}}}"#, rows(skip..500)))
    });
    let (mut agent, mut ids, mut path) = (Agent::legacy(&home), Vec::new(), "Books".to_owned());
    for _ in 0..3 {
        let response = agent.call("erp_read", json!({ "path": path }));
        let text = text_of(&response);
        assert!(text.chars().count() <= 50_000 && text.contains("1.10"));
        ids.extend(items(&parse(&text)["d"]["results"]).iter().map(|row| row["ID"].clone()));
        assert_eq!(text.contains("__next"), ids.len() == 500);
        if ids.len() < 500 {
            path = format!("Books?$skip={}", ids.len());
            assert_has(notes_of(&response), &path["Books?".len()..]);
        }
    }
    assert_eq!(ids, Vec::from_iter(0..500));
}

#[test]
fn an_answer_too_large_to_read_is_still_cut_between_rows() {
    let (mock, home) = with_api();
    mock.always("/api/Books", reply(200, JSON, &format!("[{}]", rows(0..25_000))));
    let response = Agent::legacy(&home).call("erp_read", json!({ "path": "Books" }));
    assert_eq!(response["result"]["isError"], false);
    let shown = items(&parse(&text_of(&response))).len();
    assert_has(notes_of(&response), &format!("the first {shown} of at least"));
}

#[test]
fn an_answer_that_never_ends_is_given_up() {
    let (mock, home) = with_api();
    home.configure(|config| config.replace("tools = true", "tools = true\ncall_timeout = \"2s\""));
    mock.always("/api/Books", Act::Drip("application/json"));
    let response = Agent::legacy(&home).call("erp_read", json!({ "path": "Books" }));
    assert_eq!(response["result"]["isError"], true);
    assert_has(response, "call_timeout");
    wait_until("the connection to close", || mock.drips() == 0);
}

#[test]
fn a_failure_is_a_tool_error_with_the_services_own_message() {
    let (mock, home) = with_api();
    let error = r#"{"error":{"code":"/IW/1","message":{"lang":"en","value":"No such function"}}}"#;
    mock.always("/api/Books", reply(400, ("dataserviceversion", "2.0"), error));
    let arguments = json!({ "path": "Books", "query": { "$filter": "contains(title,'a')" } });
    let told = error_of(&Agent::legacy(&home).call("erp_read", arguments));
    ["HTTP 400", "No such function", "substringof("]
        .into_iter()
        .for_each(|it| assert_has(&told, it));
    assert_eq!(home.audit(&["--kind", "call"])[0]["outcome"], "http_400");
}

#[test]
fn a_slip_in_the_path_or_the_query_gets_a_word() {
    let (mock, home) = with_api();
    mock.always("/api/erp/Books", Act::text(404, ""));
    mock.always("/api/Books/%7Bid%7D", Act::text(404, ""));
    mock.always("/api/Books", reply(200, ("odata-version", "4.0"), "{}"));
    let mut agent = Agent::legacy(&home);
    for (path, word) in
        [("erp/Books", "without the label"), ("Books/{id}", "real value"), ("Books?top=1", "$top")]
    {
        assert_has(agent.call("erp_read", json!({ "path": path })), word);
    }
}

#[test]
fn a_write_tells_its_status_and_where_the_new_record_is() {
    let (mock, home) = with_api();
    home.ok(&["allow", "erp/POST:*"]);
    mock.always("/api/Books", reply(201, ("location", "/api/Books(9)"), ""));
    let response =
        Agent::legacy(&home).call("erp_write", json!({ "method": "POST", "path": "Books" }));
    assert_eq!(text_of(&response), "erp answered HTTP 201 Created.\nLocation: /api/Books(9)");
}
