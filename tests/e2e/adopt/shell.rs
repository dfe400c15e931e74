//! Gatepost's commands in the shell of a connected agent.

use std::process::Command;

use super::*;

const CLAUDE_SETTINGS: &str = ".claude/settings.json";

fn connected() -> (Home, Fixture) {
    let home = Home::new();
    let kit = Fixture::add(&home, "kit", &[], &[]);
    home.ok(&["connect", "claude-code", "--yes"]);
    (home, kit)
}

/// With the variables that Claude Code's settings have it set.
fn in_shell(home: &Home, args: &[&str]) -> Command {
    let (mut command, env) = (home.command(args), home.value(CLAUDE_SETTINGS)["env"].take());
    command.envs(env.as_object().into_iter().flatten().map(|(name, it)| (name, string(it))));
    command
}

fn run(command: &mut Command) -> Finished {
    Running::start(command).finish()
}

#[test]
fn a_command_acts_as_the_agents_profile_and_cannot_name_another() {
    let (home, kit) = connected();
    home.ok(&["allow", "kit/*"]);
    home.ok(&["block", "kit/echo", "--profile", "claude-code"]);
    run(&mut in_shell(&home, &["call", "kit/echo"])).fails(4);
    run(&mut in_shell(&home, &["call", "kit/echo", "--profile", "default"])).fails(4);
    run(in_shell(&home, &["call", "kit/echo"]).env("GATEPOST_PROFILE", "default")).fails(4);
    assert_eq!(kit.calls(), 0);
    run(&mut in_shell(&home, &["call", "kit/whoami", "--profile", "claude-code"])).ok();

    let offers_echo = |args: &[&str]| {
        let mut bridge = Agent::start(in_shell(&home, args), Era::Legacy, json!({}));
        bridge.tools().contains(&"echo".to_owned())
    };
    assert!(!offers_echo(&["mcp"]) && offers_echo(&["mcp", "--profile", "default"]));
}

#[test]
fn it_may_ask_and_protect_but_that_loosens_no_earlier_rule() {
    let (home, _kit) = connected();
    home.ok(&["protect", "~/keys"]);
    for rule in [
        &["protect", "~/keys", "--writes"][..],
        &["protect", "~/keys", "--for", "1m"],
        &["ask", "kit/echo"],
    ] {
        run(&mut in_shell(&home, rule)).ok();
    }
    let rules = home.json("rules")["rules"].take();
    let is_whole = |rule: &Value| {
        rule["effect"] == "protect" && rule["writes_only"] == false && rule["expires_at"].is_null()
    };
    assert!(items(&rules).iter().any(is_whole), "{rules}");
}

#[test]
fn nothing_is_asked_at_its_terminal_and_no_text_names_a_way_to_allow() {
    let (home, kit) = connected();
    let mut call = Terminal::start(in_shell(&home, &["call", "kit/echo"]));
    let id = home.approval();
    assert_has(call.shows(&id), "waits for approval");
    call.enter("y");
    assert_lacks(Terminal::start(in_shell(&home, &["pending"])).exits(0), "gatepost approve");
    assert_lacks(run(&mut in_shell(&home, &["approve", &id])).fails(4), "gatepost approve");
    run(&mut in_shell(&home, &["deny", &id])).ok();
    call.exits(4);
    assert_eq!(kit.calls(), 0);

    home.ok(&["profile", "set", "claude-code", "--unattended"]);
    run(&mut in_shell(&home, &["call", "kit/echo"])).fails(4);
    let missed = run(&mut in_shell(&home, &["audit", "--missed"])).ok();
    assert_has(&missed, "kit/echo");
    assert_lacks(missed, "gatepost allow");
}

#[test]
fn what_would_loosen_is_refused_and_what_reads_or_tightens_works() {
    let (home, _) = connected();
    let config = home.config();
    for line in [
        "allow kit/echo",
        "classify kit --yes",
        "rules revoke any",
        "profile set claude-code --mode auto",
        "add other -- true",
        "disconnect claude-code",
        "setup --undo",
        "secret remove any",
        "ui --no-browser",
        "endpoint",
        "daemon stop",
    ] {
        let refusal = run(&mut in_shell(&home, &Vec::from_iter(line.split(' ')))).fails(4);
        assert_has(refusal, "the shell of claude-code");
    }
    assert_eq!((home.config(), home.json("rules")["rules"].take()), (config, json!([])));
    for line in ["status", "rules", "profile list", "secret list", "tools", "block kit/exit"] {
        run(&mut in_shell(&home, &Vec::from_iter(line.split(' ')))).ok();
    }
}

#[test]
fn an_agent_that_is_not_connected_can_set_gatepost_up() {
    let home = Home::new();
    let as_gemini = |args: &[&str]| run(home.command(args).env("GEMINI_CLI", "1"));
    as_gemini(&["allow", "host/shell"]).ok();
    as_gemini(&["connect", "gemini", "--yes"]).ok();
    as_gemini(&["allow", "host/edit"]).fails(4);
    home.ok(&["disconnect", "gemini"]);
    as_gemini(&["allow", "host/edit"]).ok();
}

#[test]
fn doctor_misses_the_variable_setup_writes_it_and_disconnect_takes_it_out() {
    let (home, _) = connected();
    home.merge(CLAUDE_SETTINGS, json!({ "env": "" }));
    home.merge(CLAUDE_SETTINGS, json!({ "env": { "MINE": "1" } }));
    assert_has(agent_findings(&home), "problem agent claude-code");
    home.ok(&["setup", "--yes"]);
    run(&mut in_shell(&home, &["allow", "kit/echo"])).fails(4);
    home.ok(&["disconnect", "claude-code"]);
    assert_eq!(home.value(CLAUDE_SETTINGS)["env"], json!({ "MINE": "1" }));
}

#[test]
fn setup_takes_out_the_guards_that_an_earlier_release_wrote_beyond_todays() {
    const LEDGER: &str = "gatepost/state/adoption.json";
    let (home, _) = connected();
    let (settings, guard) = (home.value(CLAUDE_SETTINGS), "Bash(gatepost ui *)");
    let mut denies = settings["permissions"]["deny"].clone();
    denies.as_array_mut().unwrap().extend([json!(guard), json!("Bash(mine *)")]);
    home.merge(CLAUDE_SETTINGS, json!({ "permissions": { "deny": denies } }));
    let mut ledger = home.value(LEDGER);
    let mut changes = ledger["changes"].as_array_mut().unwrap().iter_mut();
    let change = changes.find(|it| it["file"] == home.path(CLAUDE_SETTINGS)).unwrap();
    let edit = json!({ "edit": "push", "at": ["permissions", "deny"], "value": guard, "purpose": "guard" });
    change["edits"].as_array_mut().unwrap().push(edit);
    home.write(LEDGER, ledger.to_string());

    assert_has(agent_findings(&home), "warning agent claude-code: its settings have more guards");
    home.ok(&["setup", "--yes"]);
    let kept = ["Bash(gatepost allow *)", "Bash(gatepost approve *)", "Bash(mine *)"];
    assert_eq!(home.value(CLAUDE_SETTINGS)["permissions"]["deny"], json!(kept));
    assert_eq!(agent_findings(&home), "");
    home.ok(&["setup", "--undo"]);
    assert_eq!(home.value(CLAUDE_SETTINGS), json!({ "permissions": { "deny": ["Bash(mine *)"] } }));
}
