//! Going back loses nothing of the person's, and no key stays beside an agent's file.

use super::*;

const KEY: &str = "kept-from-all-eyes";

fn keyed(home: &Home, journal: &str) -> Value {
    with(entry(home, journal), json!({ "env": { "TOKEN": KEY } }))
}

fn secrets(home: &Home) -> Value {
    parse(&home.ok(&["secret", "list", "--json"]))["secrets"].take()
}

#[test]
fn undo_keeps_a_rotated_key_a_sign_in_a_block_and_a_profiles_settings() {
    let (home, mock) = (Home::new(), Mock::start());
    let mut servers = Value::from_iter(
        ["rotated", "by-api", "blocked", "plain"].map(|name| (name, keyed(&home, name))),
    );
    servers["remote"] = json!({ "url": mock.url("/mcp") });
    write_servers(&home, CURSOR, servers);
    home.ok(&["setup", "--yes"]);
    home.run_with(&["secret", "set", "rotated-TOKEN"], "the-new-key").ok();
    let (json, body) = ([("content-type", "application/json")], r#"{"value": "another"}"#);
    home.control_api().send("PUT", "/v1/secrets/by-api-TOKEN", &json, body);
    home.login(&["remote"]);
    home.ok(&["block", "blocked/exit"]);
    home.ok(&["profile", "set", "cursor", "--approval-wait", "5s"]);

    assert_has(home.run(&["setup", "--undo"]).stderr, "rotated stays");
    assert_eq!(labels(&home), ["blocked", "by-api", "remote", "rotated"]);
    assert_eq!(secrets(&home), json!(["blocked-TOKEN", "by-api-TOKEN", "rotated-TOKEN"]));
    assert_eq!(whoami(&home, "rotated", &home.path(""))["env"]["TOKEN"], "the-new-key");
    assert_eq!(home.slot("remote")["state"], "signed_in");
    assert_has(home.config(), "approval_wait");
}

#[test]
fn importing_an_edited_entry_keeps_the_key_that_was_rotated() {
    let home = Home::new();
    write_servers(&home, CURSOR, json!({ "a": keyed(&home, "before") }));
    home.ok(&["import", "--yes"]);
    home.run_with(&["secret", "set", "a-TOKEN"], "the-new-key").ok();
    write_servers(&home, CURSOR, json!({ "a": keyed(&home, "after") }));
    home.ok(&["import", "--yes"]);
    assert_eq!(whoami(&home, "a", &home.path(""))["env"]["TOKEN"], "the-new-key");
}

#[test]
fn after_setup_no_file_outside_the_state_directory_has_the_key() {
    let home = Home::new();
    write_servers(&home, CURSOR, json!({ "a": keyed(&home, "a") }));
    write_servers(&home, ".claude.json", json!({ "a": keyed(&home, "a") }));
    let before = snapshot(&home);
    home.ok(&["setup", "--yes"]);
    assert_lacks(format!("{:?}", snapshot(&home)), KEY);
    home.ok(&["setup", "--undo"]);
    assert_eq!(snapshot(&home), before);
}
