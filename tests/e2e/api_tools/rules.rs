//! The offer for a collection, and the requests that may reach a blocked entity set.

use super::*;

const METADATA: &str = r#"<edmx:Edmx Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx">
    <edmx:DataServices><Schema Namespace="S" xmlns="http://docs.oasis-open.org/odata/ns/edm">
    <EntityType Name="Pay"><Key><PropertyRef Name="ID"/></Key><Property Name="ID" Type="Edm.Int32"/></EntityType>
    <EntityType Name="Person"><Key><PropertyRef Name="ID"/></Key><Property Name="ID" Type="Edm.Int32"/>
    <NavigationProperty Name="pay" Type="S.Pay"/><NavigationProperty Name="boss" Type="S.Person"/></EntityType>
    <EntityContainer Name="C"><EntitySet Name="Salaries" EntityType="S.Pay"/>
    <EntitySet Name="Staff" EntityType="S.Person"><NavigationPropertyBinding Path="pay" Target="Salaries"/>
    <NavigationPropertyBinding Path="boss" Target="Staff"/></EntitySet>
    <FunctionImport Name="Top" Function="S.Top" EntitySet="Salaries"/></EntityContainer>
    <Function Name="Top"><ReturnType Type="Collection(S.Pay)"/></Function>
    </Schema></edmx:DataServices></edmx:Edmx>"#;

fn decision(home: &Home, request: &str) -> String {
    string(&parse(&home.ok(&["explain", "--json", &format!("erp/{request}")]))["decision"])
}

#[test]
fn the_offer_for_a_write_covers_that_method_on_each_key_of_its_collection_alone() {
    let (mock, home) = with_api();
    for (path, offered) in [("Books(1)", "Books(…)"), ("orders/17", "orders/…"), ("Notes", "Notes")]
    {
        mock.always(&format!("/api/{path}"), Act::json(200, json!({})));
        let arguments = json!({ "method": "PATCH", "path": path, "body": { "stock": 4 } });
        let call = home.start(&["call", "erp/erp_write", "--json", &arguments.to_string()]);
        let id = home.approval();
        assert_has(
            home.ok(&["pending"]),
            &format!("Allow PATCH on /api/{offered}, with any values"),
        );
        home.ok(&["approve", &id, "--similar"]);
        call.finish().ok();
    }
    mock.always("/api/Books(2)", Act::json(200, json!({})));
    home.ok(&["fetch", "erp/Books(2)", "-X", "PATCH", "-d", r#"{"title":"Emma"}"#]);
    assert_eq!(decision(&home, "PATCH:/orders/18"), "runs");
    for other in
        ["DELETE:/Books(1)", "PATCH:/Books2(1)", "PATCH:/Books(1)/author", "PATCH:/orders/1/a/2"]
    {
        assert_eq!(decision(&home, other), "asks", "{other}");
    }
    assert_lacks(home.run(&["doctor"]).stdout, "cannot match");
}

#[test]
fn a_navigation_that_the_metadata_leads_to_a_blocked_set_asks() {
    let (mock, home) = with_api();
    mock.always("/api/$metadata", reply(200, ("content-type", "application/xml"), METADATA));
    mock.always("/api/Staff", Act::json(200, json!({ "value": [] })));
    home.ok(&["fetch", "erp/Staff?$expand=pay"]);
    assert!(mock.seen("/api/$metadata").is_empty());

    home.ok(&["block", "erp/GET:/Salaries*"]);
    home.ok(&["fetch", "erp/Staff?$expand=boss"]);
    let asking = home.start(&["fetch", "erp/Staff?$expand=boss($expand=pay)"]);
    assert_has(&home.approvals(1)[0]["why"], "it may reach Salaries");
    home.ok(&["deny", &home.approval()]);
    asking.finish().fails(4);
    assert_eq!(decision(&home, "GET:/Staff(1)/pay"), "asks");
    assert_eq!(decision(&home, "GET:/Top()"), "asks");
    assert_eq!(decision(&home, "GET:/Staff(1)/boss"), "runs");
    assert_eq!([mock.seen("/api/Staff").len(), mock.seen("/api/$metadata").len()], [2, 1]);
}

#[test]
fn a_write_whose_body_has_rows_of_a_blocked_set_asks() {
    let (mock, home) = with_api();
    mock.always("/api/$metadata", reply(200, ("content-type", "application/xml"), METADATA));
    mock.always("/api/Staff(1)", Act::json(200, json!({})));
    home.ok(&["allow", "erp/{POST,PATCH}:/Staff*"]);
    home.ok(&["block", "erp/POST:/Salaries*"]);
    let harmless = r#"{"name": "pay", "address": {"lines": []}, "boss": {"name": "Salaries"}}"#;
    home.ok(&["fetch", "erp/Staff(1)", "-X", "PATCH", "-d", harmless]);

    for (method, path) in [("POST", "erp/Staff"), ("PATCH", "erp/Staff(1)")] {
        let body = r#"{"boss": {"pay": [{"amount": 1}]}}"#;
        let asking = home.start(&["fetch", path, "-X", method, "-d", body]);
        assert_has(&home.approvals(1)[0]["why"], "it may reach Salaries");
        home.ok(&["deny", &home.approval()]);
        asking.finish().fails(4);
    }
    assert_eq!([mock.seen("/api/Staff").len(), mock.seen("/api/Staff(1)").len()], [0, 1]);
}

#[test]
fn while_the_metadata_cannot_be_read_any_navigation_asks_and_a_rest_path_runs() {
    let (mock, home) = with_api();
    mock.always("/api/$metadata", Act::text(500, "down"));
    home.ok(&["block", "erp/GET:/Salaries*"]);
    assert_eq!(decision(&home, "GET:/Staff(1)/boss"), "asks");
    assert_eq!(decision(&home, "GET:/Staff(1)"), "runs");
    assert_eq!(decision(&home, "GET:/users/1/posts"), "runs");
}
