//! The ask rules that come with `--built-in-tools`.

use super::*;

fn rules_of(home: &Home, profile: &str) -> Vec<Value> {
    let rules = home.json("rules")["rules"].take();
    items(&rules).iter().filter(|rule| rule["profile"] == profile).cloned().collect()
}

fn revoke(home: &Home, profile: &str, name: &str) {
    let rules = rules_of(home, profile);
    let rule = rules.iter().find(|rule| rule["name"] == name).unwrap();
    home.ok(&["rules", "revoke", &string(&rule["id"])]);
}

fn with_agents() -> Home {
    let home = Home::new();
    [".claude", ".gemini", ".config/zed"].iter().for_each(|it| home.make_directory(it));
    home
}

fn counts(home: &Home) -> [usize; 3] {
    ["claude-code", "gemini", "zed"].map(|profile| rules_of(home, profile).len())
}

#[test]
fn the_set_is_shown_given_once_and_taken_away_with_its_agent() {
    let home = with_agents();
    home.ok(&["setup", "--yes"]);
    assert_has(home.ok(&["setup", "--built-in-tools", "--dry-run"]), "careful/forced-push");
    assert_eq!(counts(&home), [0; 3]);

    home.ok(&["setup", "--built-in-tools", "--yes"]);
    assert_eq!(counts(&home), [7, 7, 0]);
    for rule in rules_of(&home, "gemini") {
        assert_eq!(rule["effect"], "ask");
        assert_has(string(&rule["name"]), "careful/");
        assert_lacks(string(&rule["reason"]), "gatepost");
    }
    assert_has(home.ok(&["rules"]), "careful/sudo");

    revoke(&home, "claude-code", "careful/sudo");
    home.ok(&["setup", "--built-in-tools", "--yes"]);
    home.ok(&["connect", "claude-code", "--built-in-tools", "--yes"]);
    assert_eq!(counts(&home), [6, 7, 0]);
    assert_lacks(agent_findings(&home), "careful");

    home.ok(&["disconnect", "claude-code"]);
    assert_eq!(counts(&home), [0, 7, 0]);
    home.ok(&["connect", "claude-code", "--built-in-tools", "--yes"]);
    assert_eq!(counts(&home), [7, 7, 0]);
    home.ok(&["setup", "--undo", "--yes"]);
    assert_eq!(home.json("rules")["rules"], json!([]));
    assert_eq!(items(&home.json("status")["profiles"]).len(), 1);

    // A rule that the person has made again is their own.
    home.ok(&["connect", "claude-code", "--built-in-tools", "--yes"]);
    home.ok(&["ask", "host/*", "--where", "call involves sudo", "--profile", "claude-code"]);
    home.ok(&["disconnect", "claude-code"]);
    assert_eq!(counts(&home), [1, 0, 0]);
}

#[test]
fn in_an_unattended_profile_it_refuses_and_the_model_reads_the_reason() {
    let home = Home::new();
    home.make_directory("project");
    home.ok(&["connect", "claude-code", "--built-in-tools", "--yes"]);
    home.ok(&["profile", "set", "claude-code", "--unattended"]);
    let hook = |command: &str| {
        let event = json!({
            "hook_event_name": "PreToolUse", "session_id": "talk", "cwd": home.path("project"),
            "tool_name": "Bash", "tool_input": { "command": command },
        });
        home.run_with(&["hook", "claude-code"], &event.to_string()).ok()
    };
    assert_eq!(hook("git push origin main"), "");
    let refusal = parse(&hook("git push --force origin main"))["hookSpecificOutput"].take();
    assert_eq!(refusal["permissionDecision"], "deny");
    assert_has(string(&refusal["permissionDecisionReason"]), "Push without force");
}

#[test]
fn an_agent_that_had_the_hooks_under_an_earlier_release_gets_it_at_its_next_setup() {
    const LEDGER: &str = "gatepost/state/adoption.json";
    let home = with_agents();
    home.ok(&["setup", "--built-in-tools", "--yes"]);
    for rule in items(&home.json("rules")["rules"]) {
        home.ok(&["rules", "revoke", &string(&rule["id"])]);
    }
    let mut ledger = home.value(LEDGER);
    for new_key in ["restrictions", "hooked_by_rule"] {
        ledger.as_object_mut().unwrap().remove(new_key).unwrap();
    }
    home.write(LEDGER, ledger.to_string());
    assert_has(agent_findings(&home), "careful/sudo");
    home.ok(&["setup", "--yes"]);
    assert_eq!(counts(&home), [7, 7, 0]);
}

#[test]
fn a_hook_that_a_rule_brought_does_not_bring_it() {
    let home = with_agents();
    home.ok(&["setup", "--yes"]);
    home.ok(&["block", "host/fetch"]);
    home.ok(&["setup", "--yes"]);
    home.ok(&["rules", "revoke", &string(&home.json("rules")["rules"][0]["id"])]);
    home.ok(&["setup", "--yes"]);
    assert_eq!(counts(&home), [0; 3]);
    home.ok(&["connect", "gemini", "--built-in-tools", "--yes"]);
    assert_eq!(counts(&home), [0, 7, 0]);
}

#[test]
fn a_rule_of_the_persons_own_keeps_its_reason_and_outlasts_the_connection() {
    let home = Home::new();
    home.ok(&["profile", "add", "codex"]);
    let flags = ["--where", "call involves sudo", "--profile", "codex", "--reason", "Mine."];
    home.ok(&[&["ask", "host/*"][..], &flags].concat());
    home.ok(&["connect", "codex", "--built-in-tools", "--yes"]);
    assert_eq!(rules_of(&home, "codex").len(), 7);
    home.ok(&["disconnect", "codex"]);
    let reasons = Value::from_iter(rules_of(&home, "codex").iter().map(|it| it["reason"].clone()));
    assert_eq!(reasons, json!(["Mine."]));
}

#[test]
fn a_profile_that_was_removed_gets_it_again() {
    let home = Home::new();
    home.ok(&["connect", "codex", "--built-in-tools", "--yes"]);
    home.ok(&["profile", "remove", "codex"]);
    home.ok(&["connect", "codex", "--yes"]);
    assert_eq!(rules_of(&home, "codex").len(), 7);
}
