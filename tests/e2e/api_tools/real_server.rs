//! The tools with SAP's OData server, behind a gateway like SAP's.

use super::*;

fn shop() -> Home {
    let home = Home::new();
    let mut server = Running::start(home.program("node").arg(fixture_file("odata.js")));
    let root = format!("{}/sap/opu/odata/shop?sap-client=300", server.first_line());
    home.servers.lock().unwrap().push(server);
    home.ok(&["add", "erp", &root, "--api", "--basic", "clerk:a-password-of-the-clerk"]);
    home
}

#[test]
fn an_agent_describes_pages_and_writes_with_an_etag() {
    let home = shop();
    let mut agent = Agent::legacy(&home);
    assert_has(text_of(&agent.call("erp_describe", json!({ "query": "books" }))), "stock");
    let mut read = |arguments| parse(&text_of(&agent.call("erp_read", arguments)));
    let query = json!({ "$filter": "ID gt 1 and contains(title,'Book ')", "$select": "ID" });
    let (mut page, mut ids) = (read(json!({ "path": "Books", "query": query })), Vec::new());
    while let Some(next) = page["@odata.nextLink"].as_str() {
        ids.extend(items(&page["value"]).iter().map(|book| book["ID"].clone()));
        page = read(json!({ "path": next }));
    }
    assert_eq!(ids, [2, 3, 4, 5]);
    assert_eq!(read(json!({ "path": "Books/$count" })), 5);

    let etag = read(json!({ "path": "Books(1)" }))["@odata.etag"].take();
    let mut write = |etag: &Value| {
        let edit = json!({ "method": "PATCH", "path": "Books(1)", "body": { "title": "New" }, "etag": etag });
        let call = agent.begin("erp_write", edit);
        home.approve();
        agent.response(call)
    };
    assert_has(error_of(&write(&Value::Null)), "wants an etag");
    assert_eq!(write(&etag)["result"]["isError"], false);
    assert_has(error_of(&write(&etag)), "not the record's current one");
    assert_has(home.ok(&["call", "erp/read", "path=Books(1)"]), "New");
}

#[test]
fn the_official_clients_take_the_list_and_a_result() {
    let home = shop();
    let read = json!({ "name": "erp_read", "arguments": { "path": "Books(2)" } });
    let steps = home.write("steps.json", json!([["lists"], ["call", read]]).to_string());
    for kind in ["sdk", "legacy", "modern"] {
        let client = [&fixture_file("client.js"), kind, &steps, "gatepost", "mcp"];
        let results = parse(&Running::start(home.program("node").args(client)).finish().ok());
        assert_has(&results[0]["result"], "erp_write");
        assert_has(&results[1]["result"], "Book 2");
    }
}
