use serde_json::{Value, json};

use super::*;
use crate::domain::fuzz::conditions::{HOME, call, facts};
use crate::domain::{Item, json::raw};

fn offered(arguments: &Value) -> Option<Conditions> {
    for_call(&call("tool", &arguments.to_string()).unwrap(), &[], HOME.as_ref())
}

#[track_caller]
fn offers(cases: Value) {
    for case in cases.as_array().unwrap() {
        assert_eq!(json!(offered(&case[0]).map(|it| it.texts())), case[1], "{}", case[0]);
    }
}

#[test]
fn a_path_is_held_to_the_workspace_or_its_directory_and_never_to_the_home() {
    offers(json!([
        [{ "path": "/home/me/project/src/a.rs", "content": "/etc/passwd" }, ["path under /home/me/project"]],
        [{ "destination": "/srv/out/a.txt" }, ["destination under /srv/out"]],
        [{ "repo_path": "/srv/site", "files": ["a.txt", "b.txt"] }, ["files inside repo_path", "repo_path under /srv/site"]],
        [{ "path": "docs/a.md", "repo": "site" }, ["path is docs/a.md", "repo is site"]],
        [{ "path": "/home/me/a.txt" }, null], [{ "path": "/a.txt" }, null], [{ "path": "/home" }, null],
        [{ "path": "a.txt" }, null], [{ "file": "~/project/a.txt" }, null], [{ "path": "/home/me/.ssh/a.pub" }, null],
        [{ "path": "/home/me/project/.env" }, null], [{ "patch": "--- a/x\n" }, null],
    ]));
}

#[test]
fn where_and_to_whom_stay_fixed_and_prose_and_measures_stay_free() {
    offers(json!([
        [{ "to": ["a@b.test", "c@b.test"], "subject": "Hi", "body": "x@y.test" }, ["to is a@b.test", "to is c@b.test"]],
        [{ "url": "https://a.test:81/x", "max_length": 5 }, ["url host a.test:81"]],
        [{ "repo_url": "https://a.test/o/r", "title": "Bug", "issue_number": 7 }, ["issue_number is 7", "repo_url is https://a.test/o/r"]],
        [{ "accountId": 42, "amount": 9, "force": false, "api_key": "k" }, ["accountId is 42", "amount is 9", "force is false"]],
        [{ "options": { "branch": "my branch" }, "gadget": "g1" }, ["gadget is g1", "options.branch is my branch"]],
        [{ "query": "rust traits", "limit": 5 }, []], [{}, []],
        [{ "args": ["a", "-n"], "cc": [], "file": 7 }, null],
        [{ "args": ["a", "-n"], "cc": [], "tag": null }, ["tag is null", "args are [\"a\",\"-n\"]", "cc are []"]],
        [{ "steps": [{ "do": "read", "id": 1 }, { "do": "drop", "id": 2 }] }, null],
        [{ "query": "SELECT 1" }, ["query is SELECT 1"]],
        [{ "url": "https://a.test@b.test/" }, null], [{ "dsn": "postgres://u:p@db/x" }, null],
    ]));
}

#[test]
fn nothing_is_offered_that_would_leave_one_of_several_commands_free() {
    offers(json!([
        [{ "build_command": "make lint", "command": "make test" }, ["build_command runs make lint", "command runs make test"]],
        [{ "build_command": "", "command": "make test" }, null],
    ]));
}

#[test]
fn the_schema_says_what_a_name_and_a_value_do_not() {
    let mut call = call("tool", r#"{"text":"one two","x":"a b","y":"note"}"#).unwrap();
    let properties = json!({ "text": { "enum": ["one two"] }, "x": { "description": "The account to debit" }, "y": { "description": "A comment" } });
    call.definition =
        Some(Item::new(&raw(&json!({ "inputSchema": { "properties": properties } }))));
    assert_eq!(
        for_call(&call, &[], HOME.as_ref()).unwrap().texts(),
        ["text is one two", "x is a b"]
    );
}

#[test]
fn an_offer_covers_neither_a_further_argument_nor_a_protected_file() {
    let offer =
        offered(&json!({ "path": "/home/me/project/a.rs", "edit": { "text": "a" } })).unwrap();
    assert_eq!(in_words("write", &offer, HOME.as_ref()), "Allow write under ~/project");
    let covers = |path: &str, edit: Value| {
        let arguments = json!({ "path": format!("/home/me/project/{path}"), "edit": edit });
        offer.allow(facts(&call("tool", &arguments.to_string()).unwrap()))
    };
    assert!(covers("b/c.rs", json!({ "text": "x".repeat(100_000) })));
    assert!(!covers("b.rs", json!({ "text": "a", "mode": null })));
    assert!(!covers("b.rs", json!({ "text": "a", "mode": 777 })));
    assert!(
        [".git/hooks/x", "a/.env", "AGENTS.md", "link/x"].iter().all(|it| !covers(it, json!({})))
    );
}
