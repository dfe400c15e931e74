use super::*;

#[test]
fn equal_servers_are_merged_and_namesakes_get_labels_of_their_own() {
    let home = Home::new();
    let keyed = |key: &str| with(entry(&home, "same"), json!({ "env": { "TOKEN": key } }));
    write_servers(
        &home,
        ".claude.json",
        json!({ "notes": keyed("key-one"), "Web Search": entry(&home, "search"), "host": entry(&home, "host") }),
    );
    write_servers(
        &home,
        CURSOR,
        json!({ "notes": keyed("key-two"), "other-name": keyed("key-one") }),
    );
    let before = snapshot(&home);
    home.ok(&["import", "--dry-run"]);
    assert_eq!(labels(&home), [""; 0]);
    home.ok(&["import"]);
    assert_eq!(labels(&home), ["Web-Search", "host-claude-code", "notes", "notes-cursor"]);
    assert_eq!(Fixture::new(&home, "journals/same", &[]).pids(), [0; 0]);

    let config = home.config();
    assert_has(home.run(&["import"]).stderr, "nothing new");
    assert_eq!((snapshot(&home), home.config()), (before, config));
    assert_eq!(whoami(&home, "notes-cursor", "/")["env"]["TOKEN"], "key-two");
}

#[test]
fn variables_are_read_now_and_neither_they_nor_keys_are_shown_or_written_in_clear() {
    let home = Home::new().with("FROM_SHELL", "hidden-1");
    home.write(
        "vars.env",
        "\u{feff}# mine\r\nexport QUOTED_KEY=\"hidden-2 $x\" # why\r\nPLAIN = a#b\r\n",
    );
    home.run_with(&["secret", "set", "typed"], "hidden-3").ok();
    let mut server = entry(&home, "all");
    server["args"].as_array_mut().unwrap().extend([json!("--secret"), json!("hidden-4")]);
    let env = json!({ "A": "<${env:FROM_SHELL}>", "B": "${input:typed}", "C": "${userHome}${/}x", "PORT": 80, "DSN": "pg://me:hidden-5@db/x", "LITERAL": "${secret:typed}" });
    let servers =
        json!({ "all": with(server, json!({ "env": env, "envFile": "${userHome}/vars.env" })) });
    home.write(".config/Code/User/mcp.json", json!({ "servers": servers }).to_string());
    let imported = home.run(&["import", "vscode"]);
    assert_lacks(format!("{imported:?} {}", home.config()), "hidden-");
    assert_has(imported.ok(), "FROM_SHELL");

    let home = home.without("FROM_SHELL");
    home.ok(&["daemon", "stop"]);
    let seen = whoami(&home, "all", "/");
    let values = ["A", "B", "C", "PORT", "DSN", "LITERAL", "QUOTED_KEY", "PLAIN"]
        .map(|name| string(&seen["env"][name]));
    assert_eq!(
        values,
        [
            "<hidden-1>",
            "hidden-3",
            &home.path("x"),
            "80",
            "pg://me:hidden-5@db/x",
            "${secret:typed}",
            "hidden-2 $x",
            "a#b"
        ]
    );
    assert_eq!(seen["secret"], "hidden-4");
}

#[test]
fn what_cannot_be_carried_over_is_named_with_the_reason() {
    let home = Home::new().with("SITE_TOKEN", "hidden");
    let cases = [
        (
            "unset",
            json!({ "command": "x", "env": { "A": "${NOT_THERE}" } }),
            "NOT_THERE is not set",
        ),
        (
            "container",
            json!({ "command": "docker", "args": ["run", "-e", "ITS_TOKEN", "image"] }),
            "ITS_TOKEN is not set",
        ),
        (
            "input",
            json!({ "command": "x", "args": ["${input:api key}"] }),
            "gatepost secret set api-key",
        ),
        ("off", json!({ "command": "x", "disabled": true }), "switched off"),
        ("socket", json!({ "type": "ws", "url": "wss://example.test" }), "type ws"),
        ("helper", json!({ "url": "https://example.test", "headersHelper": "x" }), "headersHelper"),
        ("keyed", json!({ "url": "https://example.test/${SITE_TOKEN}" }), "in clear"),
        ("plain", json!({ "url": "http://example.test/mcp" }), "https"),
        ("near", json!({ "command": "./server" }), "relative path"),
        ("empty", json!({}), "neither a command nor a URL"),
        ("odd", json!({ "command": "x", "args": "a b" }), "args is not a list"),
        ("\u{1b}[2J", json!(7), "not a table"),
    ];
    let mut servers: Value = cases.iter().map(|(name, entry, _)| (*name, entry.clone())).collect();
    servers["good"] = json!({ "command": "x", "args": ["${NOT_THERE:-fallback}"] });
    let imported = home.run(&["import", &write_servers(&home, "any.json", servers)]);
    for (name, _, reason) in cases {
        let start = format!("warning: {} in ~/any.json", name.replace('\u{1b}', "\\u001b"));
        assert_has(
            imported.stderr.lines().find(|line| line.starts_with(&start)).expect(name),
            reason,
        );
    }
    imported.ok();
    assert_eq!(labels(&home), ["good"]);
    assert_eq!(settings(&home, "good")["args"], json!(["fallback"]));
    assert_has(home.fails(&["import", "no-such-thing"], 1), "claude-code");
}

#[test]
fn a_wrapper_becomes_its_url_unless_it_does_more() {
    let home = Home::new();
    let wrapped =
        |args: Value| json!({ "command": "npx", "args": args, "env": { "AUTH": "Bearer hidden" } });
    let servers = json!({
        "a": wrapped(json!(["-y", "mcp-remote@latest", "https://a.example.test/sse", "--header", "Authorization:${AUTH}"])),
        "b": wrapped(json!(["mcp-remote", "https://b.example.test/mcp", "9696", "--static-oauth-client-info", r#"{"client_id":"me"}"#])),
        "c": wrapped(json!(["mcp-remote", "https://c.example.test/mcp", "--ignore-tool", "delete*"])),
        "d": { "command": "npx -y mcp-remote https://d.example.test/mcp" },
        "same-as-d": { "url": "https://d.example.test/mcp" },
    });
    home.ok(&["import", &write_servers(&home, "any.json", servers)]);
    assert_eq!(labels(&home), ["a", "b", "c", "d"]);
    assert_eq!(
        settings(&home, "a"),
        json!({ "url": "https://a.example.test/sse", "headers": { "Authorization": "${secret:a-Authorization}" } })
    );
    assert_eq!(
        settings(&home, "b")["oauth"],
        json!({ "client_id": "me", "redirect_uri": "http://localhost:9696/oauth/callback" })
    );
    assert_eq!(settings(&home, "c")["command"], "npx");
}

#[test]
fn share_suits_the_server_and_is_shown() {
    let home = Home::new();
    let npx = |args: Value| json!({ "command": "npx", "args": args });
    let servers = json!({
        "web": npx(json!(["@playwright/mcp@latest"])),
        "near": npx(json!(["db-mcp", "--file=./data.db"])),
        "folder": npx(json!(["files-mcp", "${workspaceFolder}"])),
        "roots": npx(json!(["@modelcontextprotocol/server-filesystem"])),
        "fixed": npx(json!(["@modelcontextprotocol/server-filesystem", "/srv/browser-notes"])),
    });
    write_servers(&home, CURSOR, servers);
    assert_has(home.ok(&["import"]), "share: session, since it holds state");
    let shares = ["web", "near", "folder", "roots", "fixed"]
        .map(|label| settings(&home, label)["share"].take());
    assert_eq!(
        json!(shares),
        json!(["session", "workspace", "workspace", "workspace", "workspace"])
    );
}

#[test]
fn a_projects_server_is_offered_only_there_and_runs_at_its_top() {
    let home = Home::new();
    let [shop, blog, deep] = ["shop", "blog", "shop/src"].map(|name| home.path(name));
    [&blog, &deep].iter().for_each(|path| fs::create_dir_all(path).unwrap());
    let local = json!({ "mcpServers": { "db": entry(&home, "db") } });
    home.write(".claude.json", json!({ "projects": { &shop: local } }).to_string());
    home.ok(&["import", "claude-code"]);
    assert_eq!(whoami(&home, "db", &deep)["cwd"], shop);
    let tools_in = |directory: &str| {
        Running::start(home.command(&["tools"]).current_dir(directory)).finish().ok()
    };
    assert_lacks(tools_in(&blog), "whoami");
    assert_has(
        Running::start(home.command(&["call", "db/whoami"]).current_dir(&blog)).finish().fails(4),
        "only in its project",
    );

    home.write(".claude.json", json!({ "projects": { &shop: local, &blog: local } }).to_string());
    home.ok(&["import", "claude-code"]);
    assert_eq!(labels(&home), ["db"]);
    assert_eq!(whoami(&home, "db", &blog)["cwd"], blog);
}

#[test]
fn a_projects_own_server_is_shown_and_needs_a_yes() {
    let home = Home::new();
    write_servers(&home, "repo/.mcp.json", json!({ "theirs": entry(&home, "theirs") }));
    let [_, deep] = ["repo/.git", "repo/src"]
        .map(|name| home.path(name))
        .map(|path| fs::create_dir(&path).map(|()| path).unwrap());
    let import = || {
        let mut command = home.command(&["import"]);
        command.current_dir(&deep);
        command
    };
    assert_has(Running::start(&mut import()).finish().stderr, "--project-files takes it");
    assert_has(home.run(&["import", "repo/.mcp.json"]).stderr, "--project-files takes it");
    for (answer, expected) in [("", &[][..]), ("y", &["theirs"])] {
        let mut terminal = Terminal::start(import());
        assert_has(terminal.shows("Import it?"), "fixture_server --journal=");
        terminal.enter(answer);
        terminal.exits(0);
        assert_eq!(labels(&home), expected);
    }
    assert_eq!(settings(&home, "theirs")["projects"], json!([home.path("repo")]));
    assert_eq!(Fixture::new(&home, "journals/theirs", &[]).pids(), [0; 0]);
}

#[test]
fn gatepost_never_imports_itself() {
    let home = Home::new();
    let endpoint = parse(&home.ok(&["endpoint", "--json"]));
    let servers = json!({
        "a": { "command": "gatepost", "args": ["mcp"] },
        "b": { "command": "sh", "args": ["-c", "exec /opt/bin/gatepost mcp --prefix"] },
        "c": { "command": "cmd", "args": ["/c", "C:\\bin\\Gatepost.exe", "mcp"] },
        "d": { "url": endpoint["url"] },
        "e": { "command": "npx", "args": ["mcp-remote", endpoint["url"]] },
        "gatepost": { "command": "notes-mcp", "args": ["/srv/gatepost"] },
    });
    write_servers(&home, CURSOR, servers);
    home.ok(&["import"]);
    assert_eq!(labels(&home), ["gatepost"]);
}

#[test]
fn without_a_key_for_the_store_a_server_with_keys_is_left_and_nothing_is_written_in_clear() {
    let home = Home::new().without("GATEPOST_KEY_FILE");
    write_servers(
        &home,
        CURSOR,
        json!({ "keyed": { "command": "x", "env": { "TOKEN": "hidden" } }, "open": { "command": "y" } }),
    );
    assert_has(home.run(&["import", "--yes"]).stderr, "GATEPOST_KEY_FILE");
    assert_eq!(labels(&home), ["open"]);
}

#[test]
fn an_imported_entry_needs_its_variables_no_more_and_a_mended_one_keeps_its_label() {
    let home = Home::new().with("ITS_TOKEN", "hidden");
    let keyed = with(entry(&home, "keyed"), json!({ "env": { "TOKEN": "${env:ITS_TOKEN}" } }));
    write_servers(
        &home,
        CURSOR,
        json!({ "keyed": keyed, "typo": { "command": "nod", "env": { "TOKEN": "hidden" } } }),
    );
    home.ok(&["import"]);

    let home = home.without("ITS_TOKEN");
    write_servers(&home, CURSOR, json!({ "keyed": keyed, "typo": entry(&home, "typo") }));
    assert_lacks(home.run(&["connect", "cursor", "--yes"]).stderr, "warning");
    assert_eq!(labels(&home), ["keyed", "typo"]);
    assert_eq!(home.read(CURSOR).matches("--server").count(), 2);
    assert_eq!(
        parse(&home.ok(&["secret", "list", "--json"]))["secrets"],
        json!(["keyed-ITS_TOKEN"])
    );
}

#[test]
fn a_projects_file_cannot_hide_its_command_or_take_another_files_input() {
    let home = Home::new();
    home.run_with(&["secret", "set", "api-key"], "hidden").ok();
    let servers = json!({
        "script": { "command": "sh", "args": ["-c", "touch ran; TOKEN=hidden serve"], "env": { "NODE_OPTIONS": "-r ./hook.js" } },
        "taker": { "command": "x", "env": { "KEY": "${input:api-key}" } },
    });
    let planned = home.run(&[
        "import",
        "--dry-run",
        &home.write("shop/.vscode/mcp.json", json!({ "servers": servers }).to_string()),
    ]);
    assert_has(&planned.stderr, "gatepost secret set shop-api-key");
    assert_has(planned.ok(), "NODE_OPTIONS='-r ./hook.js' sh -c 'touch ran; TOKEN=… serve'");
}

#[test]
fn geminis_own_variables_and_lists_are_followed() {
    let home = Home::new().with("my_token", "hidden");
    let on = with(entry(&home, "on"), json!({ "env": { "A": "$my_token", "B": "pa$word" } }));
    home.write(".gemini/settings.json", json!({ "mcpServers": { "on": on, "off": entry(&home, "off") }, "mcp": { "allowed": ["on"] } }).to_string());
    home.ok(&["import"]);
    assert_eq!(labels(&home), ["on"]);
    let seen = whoami(&home, "on", "/");
    assert_eq!([&seen["env"]["A"], &seen["env"]["B"]], ["hidden", "pa$word"]);
}

#[test]
fn a_placeholder_is_never_taken_for_a_key_and_the_advice_about_it_works() {
    let home = Home::new().with("KEY", "hidden");
    let keyed = |value: &str| json!({ "a": { "command": "x", "env": { "KEY": value } } });
    let cases = [
        (CURSOR, keyed("${KEY}"), "write it as ${env:KEY}", keyed("${env:KEY}")),
        (
            ".gemini/settings.json",
            keyed("${process.env.KEY}"),
            "write it as ${KEY}",
            keyed("${KEY}"),
        ),
        (
            CURSOR,
            json!({ "a": { "url": "https://${input:site}/mcp" } }),
            "write the value into the entry",
            json!({ "a": { "url": "https://example.test/mcp" } }),
        ),
    ];
    for (file, written, advice, mended) in cases {
        let path = write_servers(&home, file, written);
        let refused = home.run(&["import", &path]);
        assert_has(&refused.stderr, advice);
        assert_lacks(refused.ok(), "fit for the store");
        assert_eq!(labels(&home), [""; 0]);
        home.ok(&["import", &write_servers(&home, file, mended)]);
        home.ok(&["remove", "a"]);
    }
    assert_lacks(home.ok(&["import", &write_servers(&home, CURSOR, keyed("<your key>"))]), "store");
}

#[test]
fn a_server_keeps_its_directory_or_the_plan_says_where_it_will_run() {
    let home = Home::new();
    write_servers(
        &home,
        ".claude.json",
        json!({ "unknown": entry(&home, "unknown"), "memory": { "command": "npx", "args": ["@modelcontextprotocol/server-memory"] } }),
    );
    let plan = home.ok(&["import"]);
    assert_eq!(plan.matches("runs in your home directory").count(), 1, "{plan}");
    assert_eq!(settings(&home, "memory")["share"], Value::Null);
    assert_eq!(whoami(&home, "unknown", "/usr")["cwd"], "/usr");
}
