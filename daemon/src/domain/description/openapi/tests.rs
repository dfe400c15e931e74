use super::read_openapi;
use crate::domain::base::Root;
use crate::domain::description::{Refusal, testing::*};

const PETS: &str = r##"
openapi: 3.1.0
info: {title: Pets}
servers:
  - url: https://{region}.pets.test/{version}
    variables: {region: {default: eu}, version: {default: v1}}
x-common: &common
  tags: [pets]
paths:
  /pets/{id}:
    parameters:
      - $ref: '#/components/parameters/Id'
    put:
      <<: *common
      operationId: replacePet
      parameters:
        - {name: If-Match, in: header}
        - {name: mode, in: query, required: true, schema: {type: string, enum: [soft, hard]}}
      requestBody:
        content:
          application/xml: {}
          application/json: {schema: {$ref: '#/components/schemas/Pet'}}
    get:
      summary: Find an animal
      responses:
        200:
          content:
            application/json: {schema: {type: array, items: {$ref: 'other.yaml#/Far'}}}
  /uploads:
    servers: [{url: 'https://files.test/v1'}]
    post: {}
components:
  parameters:
    Id: {name: id, in: path, schema: {type: integer}, example: 7}
  schemas:
    Named:
      properties:
        id: {type: integer, readOnly: true}
        name: {type: [string, 'null'], description: "What it\nis called"}
    Pet:
      allOf:
        - $ref: '#/components/schemas/Named'
        - required: [id, name, mother, food]
          properties:
            mother: {$ref: '#/components/schemas/Pet'}
            food: {oneOf: [{type: string, format: date}, {$ref: '#/components/schemas/Loop'}]}
    Loop: {$ref: '#/components/schemas/Loop'}
"##;

fn read(document: &str, root: &str) -> Result<Vec<u8>, Refusal> {
    read_openapi(document.as_bytes(), &Root::parse(root).unwrap())
}

#[test]
fn an_operation_has_what_its_references_its_path_and_its_aliases_give_it() {
    let stored = read(PETS, "https://eu.pets.test/v1").unwrap();
    let body = r#""body":{"name":"A","mother":{},"food":"2026-01-31"}"#;
    for query in ["replacePet", "put /pets/{id}"] {
        assert_has(
            &text_of(&stored, Some(query), &[]),
            &[
                "## PUT /pets/{id}",
                &format!(
                    r#"{{"method":"PUT","path":"pets/7","query":{{"mode":"soft"}},{body},"etag":"#
                ),
                "- mode: string [soft | hard], in the query, required",
                "- id: integer, read-only",
                r#"- name: string, required "What it is called""#,
                "no reference to another document",
                "outside the root are left out (1)",
            ],
        );
    }
    let found = text_of(&stored, Some("animals"), &[]);
    assert_has(&found, &[r#"erp_read {"path":"pets/7"}"#, "Answer: list of Far"]);
    assert_lacks(&text_of(&stored, None, &["PUT:"]), &["PUT", "uploads"]);
}

#[test]
fn the_operation_that_says_just_what_the_query_does_comes_first() {
    let document = "openapi: 3.0.0
paths:
  /pulls/{pull}/requests: {get: {summary: List the requests for reviews of a pull request}}
  /changes: {get: {summary: List pull requests}}";
    let text = text_of(&read(document, "https://a.test").unwrap(), Some("list pull request"), &[]);
    assert_eq!(
        text.lines().find(|it| it.starts_with("##")),
        Some(r#"## GET /changes "List pull requests""#)
    );
}

#[test]
fn paths_are_told_from_the_root() {
    for (root, path) in [
        ("https://eu.pets.test", "GET /v1/pets/{id}"),
        ("https://eu.pets.test/v1/pets/", "GET /{id}"),
        ("http://localhost:1/v1", "GET /pets/{id}"),
        ("https://gateway.test/animals", "GET /pets/{id}"),
        ("https://eu.pets.test/v2", "lists nothing"),
    ] {
        assert_has(&text_of(&read(PETS, root).unwrap(), None, &[]), &[path]);
    }
}

#[test]
fn swagger_2_has_its_body_among_its_parameters() {
    let document = r##"{"swagger": "2.0", "basePath": "/api", "paths": {"/users": {"post": {
        "parameters": [{"in": "body", "name": "b", "schema": {"type": "array", "items": {"$ref": "#/definitions/U"}}},
                       {"in": "query", "name": "limit", "type": "integer", "required": true, "minimum": 5}],
        "responses": {"201": {"schema": {"$ref": "#/definitions/U"}}}}}},
      "definitions": {"U": {"properties": {"admin": {"type": "boolean"}}}}}"##;
    let stored = read(&format!("\u{feff}{document}"), "https://a.test/api").unwrap();
    let example =
        r#"{"method":"POST","path":"users","query":{"limit":5},"body":"[{\"admin\":true}]"}"#;
    assert_has(&text_of(&stored, Some("/users"), &[]), &[example, "Answer: U"]);
}

#[test]
fn a_long_chain_of_schemas_needs_no_stack_and_a_large_service_is_listed_by_topic() {
    let schemas = repeated(5000, |at| {
        let next = format!(r##"{{"$ref":"#/s/{}"}}"##, at + 1);
        format!(r#""{at}":{{"allOf":[{next}],"required":["a"],"properties":{{"a":{next}}}}},"#)
    });
    let paths = repeated(2000, |at| format!(r#""/things/number{at}":{{"get":{{}}}},"#));
    let post = r##"{"post":{"parameters":[{"in":"body","schema":{"$ref":"#/s/0"}}]}}"##;
    let document =
        format!(r#"{{"swagger":"2.0","s":{{{schemas}"":0}},"paths":{{{paths}"/a":{post}}}}}"#);
    let stored = read(&document, "https://a.test").unwrap();
    assert_has(&text_of(&stored, Some("/a"), &[]), &[r#""body":{"a":{"a":"#]);
    assert_has(&text_of(&stored, None, &[]), &["things (2000)", "not shown)"]);
}

#[test]
fn a_document_that_is_not_used_has_its_cause() {
    let refusal = |text: &str| read(text, "https://a.test").unwrap_err();
    for other in ["", "<html>", "{}", "just: yaml"] {
        assert_eq!(refusal(other), Refusal::OtherKind);
    }
    for deep in [r#"{"a":"#.repeat(100_000), "- ".repeat(100_000), "a: &a [*a]".to_owned()] {
        assert_eq!(refusal(&deep), Refusal::TooDeep);
    }
    let doubling = repeated(40, |at| format!("a{0}: &a{0} [*a{at}, *a{at}]\n", at + 1));
    assert_eq!(refusal(&format!("a0: &a0 x\n{doubling}")), Refusal::TooManyValues);
    let nesting = repeated(200, |at| format!("a{0}: &a{0} [*a{at}]\n", at + 1));
    assert_eq!(refusal(&format!("a0: &a0 x\n{nesting}")), Refusal::TooDeep);
    for broken in [r#"{"openapi": }"#, "openapi: [3"] {
        assert!(matches!(refusal(broken), Refusal::Malformed(..)));
    }
}
