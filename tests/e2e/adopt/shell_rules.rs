//! One agent's denies and asks of shell commands, which come to hold for all agents.

use super::*;

const SETTINGS: &str = ".claude/settings.json";
const SETUP: [&str; 4] = ["setup", "--yes", "--safeguards", "--no-careful"];

/// Each as its effect, its profile if it has one, and its command.
fn rules(home: &Home) -> Vec<String> {
    let line = |rule: &Value| {
        let profile = rule["profile"].as_str().map(|it| format!(" {it}")).unwrap_or_default();
        let command = string(&rule["conditions"][0]).replace("command runs ", "");
        format!("{}{profile}: {command}", string(&rule["effect"]))
    };
    let mut rules = Vec::from_iter(items(&home.json("rules")["rules"]).iter().map(line));
    rules.sort();
    rules
}

fn with_claude_and_gemini() -> Home {
    let home = Home::new();
    let lists =
        json!({ "deny": ["Bash(git push:*)"], "ask": ["Bash(npm publish *)", "Bash(git push *)"] });
    home.merge(SETTINGS, json!({ "permissions": lists }));
    home.make_directory(".gemini");
    home
}

#[test]
fn what_one_agent_denies_the_hook_of_another_refuses_until_undo() {
    let home = with_claude_and_gemini();
    let before = snapshot(&home);
    let mut setup = home.terminal(&["setup", "--no-careful"]);
    assert_has(setup.shows("Go ahead?"), "refuse git push");
    setup.answers(&[("Go ahead?", "y"), ("marked +", "y")]);
    setup.exits(0);
    assert_eq!(rules(&home), ["ask gemini: npm publish", "block: git push"]);

    let hook = |command: &str| {
        let groups = home.value(".gemini/settings.json")["hooks"]["BeforeTool"].take();
        let group = items(&groups).iter().find(|it| it["matcher"] == "*").unwrap();
        let event = json!({
            "hook_event_name": "BeforeTool", "session_id": "talk", "cwd": home.path(""),
            "tool_name": "run_shell_command", "tool_input": { "command": command },
        });
        assert_has(string(&group["hooks"][0]["command"]), "hook gemini");
        home.run_with(&["hook", "gemini"], &event.to_string()).ok()
    };
    assert_has(hook("git -C . push origin main"), "settings for claude-code deny that");
    assert_eq!(hook("git status"), "");
    home.ok(&["profile", "set", "gemini", "--unattended"]);
    assert_has(hook("npm publish"), "settings for claude-code ask about that");

    home.ok(&["disconnect", "claude-code"]);
    assert_eq!(rules(&home).len(), 2);
    assert_has(home.ok(&["setup", "--undo"]), "Unblock git push");
    assert_eq!((rules(&home), snapshot(&home)), (Vec::new(), before));
}

#[test]
fn each_agents_way_of_writing_them_is_read_and_what_cannot_be_said_truly_is_named() {
    let home = Home::new();
    let denying = |rules: &[&str]| json!({ "permissions": { "deny": rules } });
    home.merge(
        SETTINGS,
        denying(&["Bash(sudo:*)", "Bash(rm -rf *)", "Bash(env)", "Bash(git * main)", "Bash"]),
    );
    home.merge("shop/.claude/settings.json", denying(&["Bash(make deploy:*)"]));
    home.merge(".qwen/settings.json", denying(&["Shell(qwen a)"]));
    home.merge(".copilot/settings.json", denying(&["Shell(copilot a *)"]));
    home.merge(".cursor/cli-config.json", denying(&["Shell(dd)", "Shell(git:push*)"]));
    let codex = "prefix_rule(pattern = ['codex', ['a', 'b']], decision = 'forbidden')\n\
                 prefix_rule(pattern = ['codex', MORE], decision = 'prompt')";
    home.write(".codex/rules/own.rules", codex);
    home.merge(
        ".gemini/settings.json",
        json!({ "tools": { "exclude": ["run_shell_command(gemini a)"] } }),
    );
    let policy = |key: &str, command: &str, decision: &str, priority: u32| json!({ "toolName": "run_shell_command", key: command, "decision": decision, "priority": priority });
    let policies = [
        policy("commandPrefix", "gemini b", "deny", 100),
        policy("commandPrefix", "docker", "deny", 100),
        policy("commandPrefix", "docker ps", "allow", 200),
        policy("commandRegex", "shred.*", "deny", 100),
    ];
    home.merge(".gemini/policies/own.toml", json!({ "rule": policies }));
    let in_order = r#"{ "permission": { "bash": {
        "*": "ask", "opencode a *": "deny", "helm *": "deny", "helm list *": "allow", "mkfs*": "deny"
    } } }"#;
    home.write(".config/opencode/opencode.json", in_order);

    let in_shop = |args: &[&str]| {
        Running::start(home.command(args).current_dir(home.path("shop"))).finish().ok()
    };
    let plan = in_shop(&["setup", "--dry-run"]);
    for named in [
        "Bash(env), since it holds only for the command with no further word",
        "Bash(git * main), since it is not",
        "Bash(make deploy:*), since it holds only in this project",
        "Shell(git:push*), since",
        "['codex',MORE], since",
        "docker, since another rule",
        "shred.*, since",
        "helm *, since another rule",
        "mkfs*, since",
    ] {
        assert_has(&plan, named);
    }
    in_shop(&SETUP);
    let blocked = [
        "codex a",
        "codex b",
        "copilot a",
        "dd",
        "gemini a",
        "gemini b",
        "opencode a",
        "qwen a",
        "rm -rf",
        "sudo",
    ];
    assert_eq!(rules(&home), blocked.map(|it| format!("block: {it}")));

    // Gatepost's own guards are no rules of the person's.
    assert_has(home.run(&SETUP).stderr, "nothing to change");
}

#[test]
fn yes_alone_and_the_flag_against_it_make_none_and_a_revoked_one_stays_away() {
    let home = with_claude_and_gemini();
    home.ok(&["setup", "--yes"]);
    home.ok(&[&SETUP[..], &["--no-shell-rules"]].concat());
    assert_eq!(rules(&home), [""; 0]);
    home.ok(&SETUP);
    assert_eq!(rules(&home).len(), 2);
    for rule in items(&home.json("rules")["rules"]).iter().filter(|it| it["effect"] == "ask") {
        home.ok(&["rules", "revoke", &string(&rule["id"])]);
    }
    home.ok(&SETUP);
    assert_eq!(rules(&home), ["block: git push"]);
    home.ok(&["rules", "revoke", &string(&home.json("rules")["rules"][0]["id"])]);
    home.ok(&SETUP);
    assert_eq!(rules(&home), [""; 0]);
}

#[test]
fn a_block_that_the_person_made_before_or_again_outlasts_undo_with_its_reason() {
    let own = ["block", "host/shell", "--where", "command runs git push", "--reason", "Mine."];
    for commands in [[&own[..], &SETUP], [&SETUP[..], &own]] {
        let home = with_claude_and_gemini();
        commands.iter().for_each(|command| drop(home.ok(command)));
        home.ok(&["setup", "--undo"]);
        assert_eq!(rules(&home), ["block: git push"]);
        assert_eq!(home.json("rules")["rules"][0]["reason"], "Mine.");
    }
}
