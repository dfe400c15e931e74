//! A real agent works with SAP's OData server, behind a gateway that wants a sign-in and a CSRF token.

use super::*;

/// A home in which Claude Code has the API `erp`, with the provider and the gateway's origin.
fn with_shop(connect_flags: &[&str]) -> (Home, Mock, String) {
    let home = home_of(&[Real::Claude]);
    let provider = Mock::start();
    let mut gateway =
        Running::start(home.program("node").arg(fixture_file("odata.js")).arg(&provider.origin));
    let origin = gateway.first_line();
    home.servers.lock().unwrap().push(gateway);
    home.ok(&[&["connect", "claude-code", "--yes"], connect_flags].concat());
    home.ok(&["add", "erp", &format!("{origin}/sap/opu/odata/shop?sap-client=300"), "--api"]);
    (home, provider, origin)
}

/// Each call of the label in the audit log, with what became of it.
fn calls(home: &Home, label: &str) -> Vec<String> {
    let entries = home.audit(&["--kind", "call"]).into_iter().filter(|it| it["server"] == label);
    entries.map(|it| ["tool", "decision", "by"].map(|key| string(&it[key])).join(" ")).collect()
}

/// The service's own JSON in a result that the model was shown.
fn answer_in(result: &str) -> Value {
    parse(&string(&parse(result)["content"][0]["text"]))
}

#[test]
fn with_its_shell_off_it_goes_from_a_sign_in_and_a_description_to_an_approved_write() {
    let (home, _provider, origin) = with_shop(&[]);
    let seen = || items(&Web::default().get(&format!("{origin}/seen")).json()).to_vec();
    let mut turn = Turn::with_flags(Real::Claude, &home, &["--disallowedTools", "Bash", "Monitor"]);
    turn.await_tool("gatepost", "erp_describe");
    assert!(!turn.tools().contains(&"Bash".to_owned()));

    assert_has(turn.call("gatepost", "erp_describe", json!({})), "gatepost login erp");
    home.login(&["erp"]);
    assert_has(turn.call("gatepost", "erp_describe", json!({})), "Books");
    let described = turn.call("gatepost", "erp_describe", json!({ "query": "books" }));
    ["title", "stock"].iter().for_each(|field| assert_has(&described, field));

    let query = json!({ "$filter": "title eq 'Book 2'" });
    let read = turn.call("gatepost", "erp_read", json!({ "path": "Books", "query": query }));
    let rows = answer_in(&read)["value"].take();
    let [book] = items(&rows) else { panic!("not one book: {read}") };
    let etag = &book["@odata.etag"];

    let body = json!({ "stock": 7 });
    let write = json!({ "method": "PATCH", "path": "Books(2)", "body": body, "etag": etag });
    turn.begin("gatepost", "erp_write", write);
    let asked = home.approvals(1).remove(0);
    assert_eq!((&asked["server"], &asked["profile"]), (&json!("erp"), &json!("claude-code")));
    assert!(seen().iter().all(|request| request["method"] == "GET"));
    home.approve();
    assert_has(turn.result(), "HTTP 20");
    let after = answer_in(&turn.call("gatepost", "erp_read", json!({ "path": "Books(2)" })));
    assert_eq!((&after["title"], &after["stock"]), (&json!("Book 2"), &json!(7)));

    let writes = seen().into_iter().filter(|request| request["method"] == "PATCH");
    assert_eq!(Vec::from_iter(writes.map(|it| it["isRefused"].clone())), [true, false]);
    let patches = calls(&home, "erp").into_iter().filter(|call| call.starts_with("PATCH"));
    assert_eq!(Vec::from_iter(patches), ["PATCH:/sap/opu/odata/shop/Books(2) approved owner"]);
    let conversation = turn.conversation();
    assert_lacks(&conversation, &home.ok(&["token", "erp"]));
    seen().iter().for_each(|request| assert_lacks(&conversation, &string(&request["session"])));
    turn.end();
}

#[test]
fn a_fetch_in_its_shell_asks_once_for_a_write_and_never_for_a_read() {
    let (home, _provider, _) = with_shop(&["--built-in-tools"]);
    home.login(&["erp"]);
    let mut turn = Turn::with_flags(Real::Claude, &home, &["--permission-mode", "default"]);
    turn.begin_shell("gatepost fetch 'erp/Books?$filter=ID eq 3'");
    assert_has(turn.result(), "Book 3");

    turn.begin_shell(r#"gatepost fetch erp/Books -d '{"ID": 9, "title": "New"}'"#);
    let asked = home.approvals(1).remove(0);
    assert_eq!((&asked["server"], &asked["profile"]), (&json!("erp"), &json!("claude-code")));
    home.approve();
    assert_has(turn.result(), "New");
    turn.end();
    assert_eq!(calls(&home, "host"), ["shell allowed fetch"; 2]);
}
