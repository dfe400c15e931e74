//! The rules, questions and offers for GraphQL, as `gatepost fetch` sends it.

use super::{pushes::decision, requests::unasked};
use crate::harness::*;

/// As `gh issue create` sends it.
fn create_issue(repository: &str, title: &str) -> String {
    let query = "mutation IssueCreate($input: CreateIssueInput!) { createIssue(input: $input) { issue { url } } }";
    let input = json!({ "repositoryId": repository, "title": title, "body": "" });
    json!({ "query": query, "variables": { "input": input } }).to_string()
}

fn document(text: &str) -> String {
    json!({ "query": text }).to_string()
}

#[test]
fn mode_read_only_runs_a_query_and_no_mutation() {
    let (mock, home) = Mock::signed_in(Home::new());
    let url = mock.url("/api/graphql");
    home.configure(|config| config + "\n[profiles.default]\nmode = 'read-only'\n");
    unasked(&home, &["fetch", &url, "-d", &document("{ viewer { login } }")]).ok();
    unasked(&home, &["fetch", &url, "-d", &create_issue("R_1", "a")]).fails(4);
    unasked(&home, &["fetch", &format!("{url}?query=mutation%7Berase%7D")]).fails(4);
    assert_eq!(mock.seen("/api/graphql").len(), 1);
    assert_eq!(decision(&home, "QUERY:/graphql"), "runs");
    assert_eq!(decision(&home, "POST:/graphql query=query{a}"), "runs");
    assert_eq!(decision(&home, "MUTATION:createIssue"), "refused");
}

#[test]
fn the_offer_for_a_mutation_holds_its_target_and_leaves_its_prose_free() {
    let (mock, home) = Mock::signed_in(Home::new());
    let url = mock.url("/api/graphql");
    let sent = home.start(&["fetch", &url, "-d", &create_issue("R_1", "One")]);
    let asked = home.approvals(1).remove(0);
    assert_eq!(asked["tool"], "MUTATION:createIssue");
    assert_eq!(asked["arguments"]["with"]["input"]["title"], "One");
    assert_has(home.ok(&["pending"]), "Allow MUTATION:createIssue with input.repositoryId R_1");
    home.ok(&["approve", &home.approval(), "--similar"]);
    sent.finish().ok();
    unasked(&home, &["fetch", &url, "-d", &create_issue("R_1", "Two")]).ok();
    assert_eq!(mock.seen("/api/graphql")[1].body, create_issue("R_1", "Two"));
    assert_eq!(decision(&home, "MUTATION:createIssue input.repositoryId=R_1"), "runs");
    assert_eq!(decision(&home, "MUTATION:createIssue input.repositoryId=R_2"), "asks");
    assert_eq!(decision(&home, "MUTATION:deleteIssue input.repositoryId=R_1"), "asks");
    assert_lacks(home.run(&["doctor"]).stdout, "cannot match");
}

#[test]
fn always_allows_each_of_several_mutations_and_a_block_on_one_refuses_them_all() {
    let (mock, home) = Mock::signed_in(Home::new());
    let (url, both) = (mock.url("/api/graphql"), document("mutation { star(id: 1) watch(id: 1) }"));
    let sent = home.start(&["fetch", &url, "-d", &both]);
    assert_eq!(home.approvals(1)[0]["arguments"]["mutations"][1]["mutation"], "watch");
    home.ok(&["approve", &home.approval(), "--always"]);
    sent.finish().ok();
    let audited =
        Value::from_iter(home.audit(&["--kind", "call"]).iter().map(|it| it["tool"].clone()));
    assert_eq!(audited, json!(["MUTATION:star,watch", "MUTATION:star", "MUTATION:watch"]));
    assert_eq!(
        ["MUTATION:watch", "MUTATION:erase"].map(|it| decision(&home, it)),
        ["runs", "asks"]
    );

    home.ok(&["block", "crm/mutation:watch", "--where", "id is 1"]);
    assert_has(
        unasked(&home, &["fetch", &url, "-d", &both]).fails(4),
        "MUTATION:watch where id is 1",
    );
    let misplaced = ["block", "crm/MUTATION:watch", "--where", "variables.id is 1"];
    assert_has(home.fails(&misplaced, 2), "arguments of a mutation's field");
    assert_has(home.fails(&["block", "crm/MUTATION:/graphql"], 2), "top-level field");
}

#[test]
fn a_persisted_query_asks_whatever_is_allowed_and_a_block_on_any_mutation_refuses_it() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.ok(&["allow", "crm/*"]);
    home.ok(&["block", "crm/DELETE:*"]);
    let body = json!({ "extensions": { "persistedQuery": { "sha256Hash": "ab" } } }).to_string();
    let command = ["fetch", &mock.url("/api/graphql"), "-d", &body];
    let sent = home.start(&command);
    assert_has(&home.approvals(1)[0]["why"], "persisted query");
    assert_has(home.fails(&["approve", &home.approval(), "--always"], 2), "approve it once");
    home.approve();
    sent.finish().ok();
    home.ok(&["block", "crm/MUTATION:deleteRepository"]);
    assert_has(unasked(&home, &command).fails(4), "GraphQL request cannot be read");
    assert_eq!(mock.seen("/api/graphql").len(), 1);
}

#[test]
fn a_missed_mutation_suggests_its_own_rule_and_an_unreadable_request_none() {
    let (mock, home) = Mock::signed_in(Home::new());
    home.configure(|config| config + "\n[profiles.default]\nunattended = true\n");
    for body in [create_issue("R_1", "a"), document("mutation {")] {
        assert_has(
            home.run(&["fetch", &mock.url("/api/graphql"), "-d", &body]).stderr,
            "unattended",
        );
    }
    let missed = home.ok(&["audit", "--missed"]);
    assert_has(&missed, "'crm/MUTATION:createIssue'");
    assert_has(&missed, "crm/POST:/api/graphql\n    It cannot be read");
    assert_lacks(&missed, "'crm/POST:");
}
