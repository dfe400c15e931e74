//! A rule that is accepted can match, and `doctor` names a stored one that cannot.

use super::conditions::{decisions, explained, with_files};
use crate::harness::*;

fn with_kit() -> Home {
    let home = Home::new();
    Fixture::allowed(&home, "kit", &[], &["--argument=command", "--argument=repo"]);
    home
}

#[test]
fn a_condition_is_read_as_it_is_meant() {
    for (typed, call) in [
        ("command runs 'git push'", json!({ "command": "git push -f" })),
        ("command runs \u{201c}git push\u{201d}", json!({ "command": "git push" })),
        ("repo is \u{2018}a\u{2019}", json!({ "repo": "a" })),
    ] {
        let home = with_kit();
        home.ok(&["block", "kit/echo", "--where", typed]);
        assert_eq!(decisions(&home, "kit/echo", [call, json!({})]), ["refused", "runs"], "{typed}");
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn what_could_never_hold_is_refused_with_its_cause() {
    let home = with_files();
    home.configure(|config| {
        config + "[apis.crm]\nurl = 'http://127.0.0.1:9/odata'\nbearer = 'a-long-key'\n"
    });
    for (calls, condition, cause) in [
        ("files/write_file", "path under /a and content is b", "its own --where"),
        ("files/write_file", "content is not a", "negation"),
        ("files/write_file", "path is /a/*", "use like"),
        ("files/edit_file", "dryRun is yes", "its type is \"boolean\""),
        ("files/list_directory_with_sizes", "sortBy is date", "one of \"name\", \"size\""),
        ("files/wirte_file", "", "it has write_file"),
        ("files/mcp__files__write_file", "", "it has write_file"),
        ("files/Write*", "", "it has write_file"),
        ("files/delete_file", "", "'files/delete_file*'"),
        ("files/connect:example.com", "", "has no sandbox"),
        ("files/resources/read", "uri like file:*", "URI-GLOB"),
        ("crm/DELTE:*", "", "no HTTP method"),
        ("crm/DELETE:https://crm.example.com/*", "", "a method, in capitals, and a path"),
        ("crm/GET:/Books?$top=1", "", "no query"),
        ("crm/*", "method is DELETE", "query and the body"),
        ("crm/DELETE:/Books/{id}", "", "no placeholders"),
        ("crm/DELETE:/Books/:id", "", "no placeholders"),
        ("host/Read", "file_path like *.env,*.pem", "several"),
        ("host/read", "path is ~/project/secret", "use under"),
        ("host/shel", "", "write host/shell"),
        ("host/Bash(git push:*)", "", "command runs git push"),
        ("host/mcp__files__write_file", "", "'files/write_file'"),
        ("host/shell", "url host a.test", "it has command, cwd"),
        ("host/edit", "path like src/*", "under ~/project"),
        ("host/fetch", "url is example.com", "url host example.com"),
    ] {
        let conditions = if condition.is_empty() { vec![] } else { vec!["--where", condition] };
        let refused = home.run(&[&["block", calls], &conditions[..]].concat());
        assert_ne!(refused.code, Some(0), "{calls} {condition}");
        assert_has(refused.stderr, cause);
    }
    let both =
        ["allow", "files/write_file", "--where", "path under /a", "--where", "path like *.md"];
    assert_has(home.fails(&both, 2), "either condition");
    assert_eq!(home.json("rules")["rules"], json!([]));

    home.ok(&["block", "host/WebFetch|Write"]);
    assert_eq!(explained(&home, "host/edit", &json!({ "path": "/a" }))["decision"], "refused");
    assert_has(home.ok(&["block", "crm/DELETE:Books*"]), "crm/DELETE:/Books*");
    assert_eq!(explained(&home, "crm/DELETE:/Books(1)", &json!({}))["decision"], "refused");
    home.ok(&["block", "files/drop_*"]);
}

#[test]
fn doctor_names_the_stored_rules_that_cannot_match() {
    let home = with_kit();
    home.ok(&["block", "kit/echo", "--where", "repo is sound"]);
    home.ok(&["doctor"]);
    let mistakes = [
        ("kit/echo", "command runs first", "first", "'git push'", "whole command"),
        ("kit/echo", "repo is second", "second", "not a", "negation"),
        ("host/edit", "path like /third/*", "/third", "~/notes", "~"),
        ("kit/exit", "", "\"exit\"", "\"exti\"", "no tool named exti"),
    ];
    let ids = mistakes.map(|(calls, condition, ..)| {
        let conditions = if condition.is_empty() { vec![] } else { vec!["--where", condition] };
        home.ok(&[&["block", calls], &conditions[..]].concat())[..7].to_owned()
    });
    home.ok(&["daemon", "stop"]);
    // An earlier release took each of these by its letter.
    let store = rusqlite::Connection::open(home.path("gatepost/state/store.db")).unwrap();
    for (_, _, sound, mistaken, _) in mistakes {
        store
            .execute("UPDATE rules SET record = replace(record, ?1, ?2)", [sound, mistaken])
            .unwrap();
    }
    drop(store);

    let findings = parse(&home.run(&["doctor", "--json"]).stdout);
    let of_rules = items(&findings["findings"])
        .iter()
        .filter(|it| string(&it["subject"]).starts_with("rule "));
    let of_rules = Vec::from_iter(of_rules);
    assert_eq!(of_rules.len(), mistakes.len(), "{findings}");
    for ((finding, id), (.., cause)) in of_rules.into_iter().zip(ids).zip(mistakes) {
        assert_has(&finding["message"], cause);
        assert_has(&finding["fix"], &format!("gatepost rules revoke {id}"));
    }
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs an official server")]
fn a_block_sees_the_default_that_the_server_gives_a_missing_argument() {
    let home = with_files();
    home.ok(&["allow", "files/edit_file"]);
    home.ok(&["block", "files/edit_file", "--where", "dryRun is false"]);
    let mut edit = json!({ "path": home.write("a", "old"), "edits": [{ "oldText": "old", "newText": "new" }] });
    assert_has(home.fails(&["call", "files/edit_file", &edit.to_string()], 4), "blocked");
    edit["dryRun"] = true.into();
    home.ok(&["call", "files/edit_file", &edit.to_string()]);
    assert_eq!(home.read("a"), "old");
}

#[test]
fn a_block_on_a_resource_holds_in_every_spelling_of_its_uri() {
    let home = with_kit();
    home.ok(&["block", "kit/resources/read:test://item/s*"]);
    let mut agent = Agent::legacy(&home);
    for uri in ["test://item/%73ecret", "test://item/a%2F..%2Fsecret"] {
        assert_has(agent.request("resources/read", json!({ "uri": uri })), "blocked");
    }
}
