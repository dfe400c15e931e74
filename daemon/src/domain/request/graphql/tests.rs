use serde_json::{Value, json};

use super::{super::testing::*, *};

const JSON: &str = "application/json; charset=utf-8";
const FORM: &str = "application/x-www-form-urlencoded";
const GUARDED: [&str; 2] = ["allow *", "block MUTATION:erase"];

fn sent(body: &Value) -> Outbound {
    post("/graphql", JSON, body.to_string())
}

fn document(text: &str) -> Outbound {
    sent(&json!({ "query": text }))
}

#[test]
fn a_document_with_only_queries_is_a_read_in_each_envelope() {
    let query = r#"{"query":"query mutation { mutation(a: \"mutation\") } # mutation { erase }"}"#;
    for request in [
        post("/graphql", JSON, query),
        post("/graphql/?op=x", FORM, query),
        post("/admin/graphql.json", JSON, format!("[{query},{query}]")),
        post("/gql", "application/graphql", "fragment F on Query { a }\r\n{ ...F }"),
        sent(&json!({ "query": "{a}", "variables": null, "extensions": { "clientLibrary": {} } })),
        get("/graphql?query=%7Ba%7D&variables=%7B%7D&operationName=x"),
    ] {
        assert_eq!(verdict(&request, &["block MUTATION:*"]), "runs", "{}", request.url);
        assert_eq!(verdict(&request, &["block GET:*"]), "refused");
    }
    assert_eq!(call(&document("{a}")).tool, "QUERY:/v1/graphql");
    assert_eq!(verdict(&document("{a}"), &["block POST:/graphql"]), "refused");
    assert_eq!(verdict(&document("mutation{a}"), &["allow QUERY:*"]), "asks");
}

#[test]
fn a_post_to_any_other_path_is_no_read() {
    for path in ["/search", "/GraphQL", "/graphql/purge", "/purge;/graphql", "/a.php/graphql"] {
        let request = post(path, JSON, r#"{"query":"{a}"}"#);
        assert_eq!(
            [verdict(&request, &[]), verdict(&request, &GUARDED)],
            ["asks", "runs"],
            "{path}"
        );
    }
}

#[test]
fn a_mutation_is_named_by_its_field_however_the_document_hides_that() {
    for text in [
        "mutation createIssue { erase }",
        "mutation { createIssue: erase __typename }",
        "mutation { ... on Mutation { ... @skip(if: true) { erase } } }",
        "mutation { ...A } fragment A on M { ...B ...A } fragment B on M { erase }",
        "query Safe { a } mutation Other { erase }",
    ] {
        let request = sent(&json!({ "query": text, "operationName": "Safe" }));
        assert_eq!(call(&request).tool, "MUTATION:erase", "{text}");
        assert_eq!(verdict(&request, &["allow MUTATION:createIssue"]), "asks");
        assert_eq!(verdict(&request, &["allow POST:/graphql"]), "runs");
        assert_eq!(verdict(&request, &GUARDED), "refused");
    }
}

#[test]
fn arguments_have_their_variables_and_defaults_filled_in() {
    let text = r#"mutation($in: In!, $n: Int = 5 , $given: Int = 1, $absent: ID) {
        a(input: $in, n: $n, given: $given, absent: $absent,
          list: [$absent, OPEN, -1.5e3 , true , null], inline: { text: "\u0041\n", block: """ b """ }) { id }
    }"#;
    let request =
        sent(&json!({ "query": text, "variables": { "in": { "repo": "R" }, "given": null } }));
    let expected = json!({
        "input": { "repo": "R" }, "n": 5, "given": null,
        "list": [null, "OPEN", -1.5e3, true, null], "inline": { "text": "A\n", "block": " b " },
    });
    assert_eq!(question(&request)["with"], expected);
    assert_eq!(verdict(&request, &["allow MUTATION:a where input.repo is R"]), "runs");
    assert_eq!(verdict(&request, &["allow MUTATION:a where input.repo is S"]), "asks");
}

#[test]
fn of_several_mutations_each_has_its_own_arguments_and_the_strictest_counts() {
    let allow = ["allow MUTATION:a where id is 1", "allow MUTATION:b"];
    let listed =
        sent(&json!([{ "query": "mutation { b }" }, { "query": "mutation { a(id: 1) }" }]));
    assert_eq!((&*call(&listed).tool, verdict(&listed, &allow)), ("MUTATION:b,a", "runs"));
    let twice = document("mutation { x: a(id: 1) y: a(id: 2) }");
    assert_eq!(verdict(&twice, &allow), "asks");
    assert_eq!(verdict(&twice, &["allow *", "block MUTATION:a where id is 2"]), "refused");
    assert_eq!(verdict(&twice, &["allow *", "block POST:/graphql"]), "refused");
}

#[test]
fn a_rule_on_the_post_still_tests_its_query_and_its_variables() {
    let request =
        sent(&json!({ "query": "mutation($v: ID) { a(id: $v) }", "variables": { "v": "x" } }));
    assert_eq!(verdict(&request, &["allow POST:/graphql where variables.v is x"]), "runs");
    let block = "block POST:/graphql where query like mutation*";
    assert_eq!(verdict(&request, &["allow MUTATION:a", block]), "refused");
}

#[test]
fn a_mutation_in_a_get_is_no_read() {
    let request = get("/graphql?query=mutation%7Berase%7D");
    assert_eq!(verdict(&request, &["allow GET:*", "allow GET:* where query like *"]), "asks");
    assert_eq!(verdict(&request, &["block POST:/graphql"]), "refused");
    assert_eq!(verdict(&get("/graphql/x?query=mutation%7Berase%7D"), &[]), "asks");
}

#[test]
fn a_block_covers_a_mutation_wherever_a_lenient_service_may_run_it() {
    let body = r#"{"query":"mutation{erase}"}"#;
    let paths =
        ["/GraphQL", "//graphql", "/graphql;x", "/graphql/v1", "/graphql.php", "/%2567raphql"];
    let others = [
        Outbound { method: Method::PUT, ..post("/graphql", JSON, body) },
        with_header(post("/a", JSON, body), "x-original-url: /v1/graphql"),
        post("/a", "application/graphql", "mutation{erase}"),
        post("/graphql/v1", JSON, r#"{"id":"stored"}"#),
        document("mutation{ERASE}"),
    ];
    for request in paths.map(|path| post(path, JSON, body)).iter().chain(&others) {
        assert_eq!(verdict(request, &GUARDED), "refused", "{}", request.url);
        assert_eq!(verdict(request, &["allow *"]), "runs", "{}", request.url);
        assert_eq!(verdict(request, &["allow MUTATION:erase"]), "asks", "{}", request.url);
    }
}

#[test]
fn a_repository_or_a_file_of_that_name_is_an_ordinary_resource() {
    let edit = post("/repos/nest/graphql", JSON, r#"{"description":"a"}"#);
    for request in [
        get("/repos/nest/graphql"),
        get("/repos/o/r/contents/graphql.json?ref=main"),
        post("/repos/graphql/js/issues", JSON, r#"{"title":"a"}"#),
        Outbound { method: Method::PATCH, ..edit },
    ] {
        let rules = ["allow P*:/repos/*", "block MUTATION:*"];
        assert_eq!(verdict(&request, &rules), "runs", "{}", request.url);
    }
}

#[test]
fn what_cannot_be_read_asks_and_only_a_block_that_may_be_about_it_refuses_it() {
    let many: String = (0..200).map(|at| format!("x{at}: a ")).collect();
    let reused = format!("mutation($v: T) {{ a(list: [{}]) }}", "$v ".repeat(100));
    let documents = [
        "",
        "{ a",
        "subscription { a }",
        "type Query { a: Int }",
        "fragment F on Q { a }",
        "mutation { ...Absent }",
        "mutation { ...F } fragment F on M { a } fragment F on M { erase }",
        "mutation { a(id: 1, id: 2) }",
        "mutation { a(id: $undeclared) }",
        "mutation { a(id) }",
        "{ a } # \r mutation { erase }",
        "{ a } # \u{2028} mutation { erase }",
        r#"{ a(b: """ \""" ) } mutation { erase(b: """) }"#,
        &format!("{}a{}", "{a".repeat(5000), "}".repeat(5000)),
        &format!("mutation {{ a(b: {}) }}", "[".repeat(5000)),
        &format!("mutation {{ {many} }}"),
        &format!("{{ {} }}", "a ".repeat(100_000)),
    ];
    let envelopes = [
        sent(&json!({ "extensions": { "persistedQuery": { "sha256Hash": "ab" } } })),
        sent(&json!({ "query": "{a}", "documentId": "ab" })),
        sent(&json!({ "query": "{a}", "Query": "mutation{erase}" })),
        sent(&json!({ "query": "mutation($v: T){a(v: $v)}", "variables": "{}" })),
        sent(&json!({ "query": reused, "variables": { "v": "x".repeat(100_000) } })),
        sent(&json!([])),
        post("/graphql", JSON, r#"{"query":"{a}","query":"mutation{erase}"}"#),
        post("/graphql?query=mutation%7Berase%7D", JSON, r#"{"query":"{a}"}"#),
        post("/graphql", FORM, r#"{"query":"{a}","operationName":"&query=mutation{erase}&"}"#),
        post("/graphql", "multipart/form-data; boundary=b", "--b--"),
        post("/graphql", "application/json; charset=utf-7", r#"{"query":"{a}"}"#),
        with_header(document("{a}"), "content-encoding: gzip"),
        with_header(document("{a}"), "x-http-method-override: PUT"),
        with_header(get("/graphql"), "upgrade: websocket"),
        get("/graphql?query=%7Ba%7D&query=mutation%7Berase%7D"),
        get("/graphql?id=stored"),
    ];
    for request in documents.map(document).iter().chain(&envelopes) {
        let about = format!("{} {:.200}", request.url, String::from_utf8_lossy(&request.body));
        assert_eq!(
            verdict(request, &["allow *", "block DELETE:*", "block *:/admin*"]),
            "asks",
            "{about}"
        );
        assert_eq!(verdict(request, &GUARDED), "refused", "{about}");
        assert_eq!(
            verdict(request, &["block MUTATION:a where id is 1"]),
            "asks each time",
            "{about}"
        );
    }
    let cut = Outbound { has_more: true, ..document("{a}") };
    assert_eq!(verdict(&cut, &["allow *"]), "asks each time");
}
