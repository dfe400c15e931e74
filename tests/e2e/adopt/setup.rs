use super::*;

/// Each agent with its file, and the key of its servers there.
const AGENTS: [(&str, &str, &str); 9] = [
    ("claude-code", ".claude.json", "mcpServers"),
    ("claude-desktop", ".config/Claude/claude_desktop_config.json", "mcpServers"),
    ("cursor", CURSOR, "mcpServers"),
    ("vscode", ".config/Code/User/mcp.json", "servers"),
    ("codex", ".codex/config.toml", "mcp_servers"),
    ("gemini", ".gemini/settings.json", "mcpServers"),
    ("windsurf", ".codeium/windsurf/mcp_config.json", "mcpServers"),
    ("zed", ".config/zed/settings.json", "context_servers"),
    ("opencode", ".config/opencode/opencode.jsonc", "mcp"),
];
const KEY: &str = "kept-from-all-eyes";

/// The same server in every agent, each in its own way.
fn nine_agents() -> Home {
    let home = Home::new().with("NOTES_KEY", KEY);
    let (program, args) = (json!(FIXTURE_SERVER), entry(&home, "notes")["args"].take());
    let flat = |key: &str| json!({ "command": program, "args": args, "env": { "NOTES_KEY": key } });
    for (agent, file, table) in AGENTS {
        let entry = match agent {
            "claude-code" => with(flat("${NOTES_KEY}"), json!({ "type": "stdio" })),
            "cursor" | "vscode" | "windsurf" => flat("${env:NOTES_KEY}"),
            "gemini" => with(flat("$NOTES_KEY"), json!({ "timeout": 5000 })),
            "zed" => {
                json!({ "command": { "path": program, "args": args, "env": { "NOTES_KEY": KEY } } })
            }
            "opencode" => {
                json!({ "type": "local", "command": [program, args[0]], "environment": { "NOTES_KEY": "{env:NOTES_KEY}" } })
            }
            _ => flat(KEY),
        };
        let text = match agent {
            "codex" => format!(
                "model = \"any\" # mine\n\n# above\n[mcp_servers.notes]\ncommand = {program}\nargs = {args}\nenv_vars = [\"NOTES_KEY\"]\n"
            ),
            "vscode" | "zed" | "opencode" => format!(
                "// mine\n{{\n\t\"{table}\": {{\n\t\t// above\n\t\t\"notes\": {entry},\n\t}},\n}}\n"
            ),
            _ => format!("{:#}", json!({ table: { "notes": entry }, "theme": "mine" })),
        };
        home.write(file, text);
    }
    home
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn nine_agents_go_through_setup_share_one_process_and_get_their_files_back() {
    let home = nine_agents();
    let before = snapshot(&home);
    let setup = home.run(&["setup", "--yes"]);
    assert_lacks(format!("{setup:?}"), KEY);
    assert_lacks(&setup.stderr, "warning");
    setup.ok();
    assert_eq!(labels(&home), ["notes"]);
    assert_lacks(home.config(), KEY);

    // The first agent then starts the daemon, with nothing but what its entry says.
    home.ok(&["daemon", "stop"]);
    let (mut pids, notes) = (Vec::new(), Fixture::new(&home, "journals/notes", &[]));
    for (agent, file, table) in AGENTS {
        assert_has(home.read(file), "mine");
        assert_lacks(home.read(file), KEY);
        let call = call_by(&home, &home.value(file)[table]["notes"]);
        wait_until("the agent to start the daemon", || {
            Path::new(&home.path("gatepost/run/control.sock")).exists()
        });
        assert_eq!(home.approvals(1)[0]["profile"], agent);
        assert_eq!(notes.calls(), pids.len());
        home.approve();
        let answer = answer_of(call);
        assert_eq!(answer["env"]["NOTES_KEY"], KEY);
        pids.push(answer["pid"].clone());
    }
    assert!(pids.iter().all(|pid| *pid == pids[0]), "{pids:?}");

    let (connected, config) = (snapshot(&home), home.config());
    assert_has(home.run(&["setup", "--yes"]).stderr, "nothing to change");
    home.ok(&["import", "--yes"]);
    assert_eq!((snapshot(&home), home.config()), (connected, config));
    assert_eq!(home.ok(&["doctor"]).matches("all its servers go through Gatepost").count(), 9);

    home.ok(&["setup", "--undo"]);
    assert_eq!(snapshot(&home), before);
    assert_eq!(labels(&home), [""; 0]);
    assert_eq!(items(&home.json("status")["profiles"]).len(), 1);
    assert_eq!(parse(&home.ok(&["secret", "list", "--json"]))["secrets"], json!([]));
    assert_has(home.run(&["setup", "--undo"]).stderr, "nothing to undo");
}

#[test]
fn undo_keeps_what_was_added_to_each_agents_file_meanwhile() {
    let home = nine_agents();
    let before = AGENTS.map(|(_, file, _)| home.value(file));
    home.ok(&["setup", "--yes"]);
    for (_, file, _) in AGENTS {
        let text = home.read(file);
        home.write(
            file,
            if file.ends_with(".toml") {
                format!("later = 1\n{text}")
            } else {
                text.replacen('{', "{\"later\": 1,", 1)
            },
        );
    }
    home.ok(&["setup", "--undo", "--yes"]);
    for ((_, file, _), before) in AGENTS.into_iter().zip(before) {
        assert_eq!(home.value(file), with(before, json!({ "later": 1 })), "{file}");
    }
    assert_has(home.read(".codex/config.toml"), "# mine\n\n# above\n[mcp_servers.notes]\n");
    assert_has(home.read(".config/zed/settings.json"), "// above\n\t\t\"notes\": {");
    assert_lacks(format!("{:?}", snapshot(&home).keys()), "backup");
}

#[test]
fn nothing_changes_or_runs_without_a_yes() {
    let home = nine_agents();
    let before = snapshot(&home);
    let diff = home.ok(&["setup", "--dry-run"]);
    assert_has(&diff, "--- ~/.codex/config.toml");
    assert_has(&diff, "-mcpServers.notes: NOTES_KEY=");
    assert_has(&diff, r#""args":["mcp","--profile","cursor","--server","notes"]"#);
    assert_lacks(&diff, KEY);
    assert_has(home.fails(&["setup"], 2), "--yes");
    let mut terminal = home.terminal(&["setup"]);
    assert_has(terminal.shows("Go ahead?"), "claude-desktop");
    terminal.enter("");
    terminal.exits(0);
    assert_eq!((snapshot(&home), home.config()), (before, String::new()));
    assert_eq!(Fixture::new(&home, "journals/notes", &[]).pids(), [0; 0]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs oidc-provider")]
fn at_a_terminal_it_asks_and_signs_in_before_an_entry_is_replaced() {
    let home = Home::new();
    let provider = Oidc::start(&home, &[]);
    let local = with(entry(&home, "local"), json!({ "env": { "API_KEY": KEY } }));
    write_servers(
        &home,
        ".claude.json",
        json!({ "remote": { "type": "http", "url": provider.url("/mcp") }, "local": local }),
    );
    home.write(".claude/settings.json", r#"{"permissions": {"allow": ["mcp__remote__whoami"]}}"#);
    let mut terminal = home.terminal(&["setup", "--no-guards"]);
    terminal.answers(&[("Go ahead?", "y"), ("add later?", ""), ("without asking you?", "")]);
    terminal.shows("To sign in");
    assert_has(home.read(".claude.json"), &provider.url("/mcp"));
    Browser::default().sign_in(&string(&home.json("pending")["consents"][0]["url"]));
    terminal.exits(0);

    assert_has(
        call_by(&home, &home.value(".claude.json")["mcpServers"]["remote"]).finish().ok(),
        "You are alice.",
    );
    assert_lacks(home.config(), KEY);
    assert_lacks(home.read(".claude/settings.json"), "deny");
    assert_lacks(home.ok(&["rules"]), "classify");
}

#[test]
fn undo_leaves_what_the_person_added_changed_or_uses() {
    let home = Home::new();
    Fixture::add(&home, "mine", &[], &[]);
    write_servers(
        &home,
        CURSOR,
        json!({ "used": entry(&home, "used"), "plain": with(entry(&home, "plain"), json!({ "env": { "TOKEN": KEY } })), "tuned": entry(&home, "tuned") }),
    );
    home.ok(&["setup", "--yes"]);
    write_servers(
        &home,
        ".gemini/settings.json",
        json!({ "copy": home.value(CURSOR)["mcpServers"]["used"] }),
    );
    Fixture::add(&home, "borrower", &["--env", "T=${secret:plain-TOKEN}"], &[]);
    home.configure(|config| {
        config.replace("[servers.tuned]", "[servers.tuned]\nshare = \"session\"")
    });
    home.ok(&["setup", "--undo"]);
    assert_eq!(labels(&home), ["borrower", "mine", "tuned", "used"]);
    assert_eq!(parse(&home.ok(&["secret", "list", "--json"]))["secrets"], json!(["plain-TOKEN"]));
    home.ok(&["tools", "--profile", "cursor"]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs oidc-provider")]
fn with_a_key_file_a_shell_with_only_home_gets_a_token() {
    let home = Home::new().without("GATEPOST_HOME");
    let provider = Oidc::start(&home, &[]);
    home.ok(&["add", "crm", &provider.url("/odata"), "--api"]);
    home.login(&["crm"]);
    home.ok(&["daemon", "stop"]);
    let token =
        Running::start(home.command(&["token", "crm"]).env_clear().env("HOME", home.path("")))
            .finish()
            .ok();
    assert!(provider.accepts(&token));
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn each_agent_gets_the_others_servers_unless_told_otherwise() {
    let home = Home::new();
    write_servers(&home, CURSOR, json!({ "a": entry(&home, "a"), "mail": entry(&home, "work") }));
    write_servers(
        &home,
        ".gemini/settings.json",
        json!({ "b": entry(&home, "b"), "mail": entry(&home, "private") }),
    );
    fs::create_dir_all(home.path(".codeium/windsurf")).unwrap();
    let before = snapshot(&home);
    let names = |file: &str| {
        json!(home.value(file)["mcpServers"].as_object().unwrap().keys().collect::<Vec<_>>())
    };
    home.ok(&["setup", "--yes", "--own-servers"]);
    assert_eq!(names(CURSOR), json!(["a", "mail"]));
    home.ok(&["setup", "--undo"]);

    home.ok(&["setup", "--yes"]);
    assert_eq!(
        [names(CURSOR), names(".gemini/settings.json")],
        [json!(["a", "b", "mail"]), json!(["a", "b", "mail"])]
    );
    assert_eq!(names(".codeium/windsurf/mcp_config.json"), json!(["gatepost"]));
    assert_has(home.run(&["setup", "--yes"]).stderr, "nothing to change");
    let call = call_by(&home, &home.value(".gemini/settings.json")["mcpServers"]["a"]);
    home.approve();
    assert_eq!(answer_of(call)["pid"], json!(Fixture::new(&home, "journals/a", &[]).pids().last()));
    home.ok(&["setup", "--undo"]);
    assert_eq!(snapshot(&home), before);
}

#[test]
fn an_agent_without_roots_gives_no_directory_to_a_server_that_it_did_not_have() {
    let home = Home::new();
    let servers = json!({ "notes": { "command": "notes-server" } });
    home.merge(".gemini/settings.json", json!({ "mcpServers": servers }));
    home.write(".codex/config.toml", "[mcp_servers.own]\ncommand = \"own-server\"\n");
    let diff = home.ok(&["setup", "--dry-run"]);
    assert_has(diff, r#""codex","--server","notes","--no-roots"]"#);
}
