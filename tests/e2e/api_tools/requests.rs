use super::*;

#[test]
fn a_read_asks_for_json_and_its_path_and_query_arrive_as_they_were_meant() {
    let (mock, home) = with_api();
    let path = "/api/Files('a%20b%23%2F100%25%C3%A9')";
    mock.always(path, Act::json(200, json!({})));
    let query = json!({ "$filter": "a eq 'x+y&z'", "tag": [1, 2] });
    let mut agent = Agent::legacy(&home);
    let written = "Files('a b#/100%é')?$top=1";
    for written in
        [written.to_owned(), format!("/api/{written}"), mock.url(&format!("/api/{written}"))]
    {
        assert_eq!(
            text_of(&agent.call("erp_read", json!({ "path": written, "query": query }))),
            "{}"
        );
        let sent = mock.seen(path).pop().unwrap();
        assert_eq!(sent.query, "$top=1&$filter=a%20eq%20%27x%2By%26z%27&tag=1&tag=2");
        assert_eq!(sent.header("accept"), Some("application/json"));
    }
}

#[test]
fn a_mistake_is_a_result_that_the_model_reads_and_nothing_is_sent() {
    let (mock, home) = with_api();
    let (mut agent, sent) = (Agent::legacy(&home), mock.all_seen().len());
    for (tool, arguments, word) in [
        ("erp_read", json!({ "path": "../token" }), "leads out"),
        ("erp_read", json!({ "path": mock.url("/token") }), "leads out"),
        ("erp_read", json!({ "path": "Books", "$top": 1 }), "path, query"),
        ("erp_write", json!({ "path": "Books", "method": "get" }), "erp_read"),
        ("erp_write", json!({ "path": "Books", "method": "trace" }), "credential"),
    ] {
        assert_has(error_of(&agent.call(tool, arguments)), word);
    }
    assert_eq!(mock.all_seen().len(), sent);
}

#[test]
fn a_body_and_an_etag_go_unchanged_and_the_answer_keeps_its_digits() {
    let (mock, home) = with_api();
    mock.on("/api/Books(1)", |sent| reply(200, ("etag", "W/\"2\""), &sent.body));
    home.ok(&["allow", "erp/PATCH:/Books*"]);
    let body = r#"{"price": 1.10, "id":12345678901234567890123}"#;
    let arguments =
        format!(r#"{{"method":"patch","path":"Books(1)","etag":"W/\"1\"","body":{body}}}"#);
    let mut agent = Agent::legacy(&home);
    agent.write(format!(
        r#"{{"jsonrpc":"2.0","id":99,"method":"tools/call","params":{{"name":"erp_write","arguments":{arguments}}}}}"#
    ));
    let response = agent.response(99);
    assert_eq!(text_of(&response), body);
    assert_has(notes_of(&response), "ETag: W/\"2\"");
    assert_eq!(mock.seen("/api/Books(1)")[0].header("if-match"), Some("W/\"1\""));
}

#[test]
fn a_form_of_the_other_version_is_named_and_not_sent() {
    for (version, query, right) in [
        (2, json!({ "$count": true }), "$inlinecount=allpages"),
        (4, json!({ "$filter": "substringof('a',title)" }), "contains(Field,'text')"),
    ] {
        let (mock, home) = with_api();
        serve_metadata(&mock, version);
        let mut agent = Agent::legacy(&home);
        assert_has(text_of(&agent.call("erp_describe", json!({}))), "Books");
        assert_has(
            error_of(&agent.call("erp_read", json!({ "path": "Books", "query": query }))),
            right,
        );
        assert!(mock.seen("/api/Books").is_empty());
    }
}

#[test]
fn a_describe_is_a_read_of_the_metadata_and_leaves_out_what_is_blocked() {
    let (mock, home) = with_api();
    serve_metadata(&mock, 4);
    let mut agent = Agent::legacy(&home);
    assert_has(text_of(&agent.call("erp_describe", json!({}))), "Salaries");
    assert_eq!(home.audit(&["--kind", "call"])[0]["tool"], "GET:/api/$metadata");
    home.ok(&["block", "erp/GET:/salaries*"]);
    let overview = text_of(&agent.call("erp_describe", json!({})));
    assert_has(&overview, "Books");
    assert_lacks(&overview, "Salaries");
    home.ok(&["block", "erp/GET:/$metadata"]);
    assert_has(error_of(&agent.call("erp_describe", json!({}))), "blocked");
}
