use super::*;

fn finding(findings: &Value, subject: &str) -> String {
    let found = items(findings).iter().find(|finding| finding["subject"] == subject);
    let found = found.unwrap_or_else(|| panic!("nothing about {subject} in {findings}"));
    format!(
        "{} {} / {}",
        string(&found["verdict"]),
        string(&found["message"]),
        found["fix"].as_str().unwrap_or_default()
    )
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs oidc-provider")]
fn every_finding_comes_with_its_fix_and_no_server_is_started() {
    let home = Home::new();
    let provider = Oidc::start(&home, &[]);
    write_servers(
        &home,
        "any.json",
        json!({ "good": entry(&home, "good"), "gone": { "command": "no-such-program" } }),
    );
    home.ok(&["import", "any.json"]);
    home.ok(&["add", "crm", &provider.url("/odata"), "--api"]);
    home.ok(&["add", "down", &format!("http://127.0.0.1:{}", free_port()), "--api"]);
    write_servers(
        &home,
        CURSOR,
        json!({ "a": { "command": "gatepost", "args": ["mcp", "--server=lost"] } }),
    );
    write_servers(&home, ".claude.json", json!({ "own": { "command": "x" } }));
    write_servers(
        &home,
        ".gemini/settings.json",
        json!({ "a": { "command": "/moved/gatepost", "args": ["mcp"] } }),
    );
    home.write(".codex/config.toml", "\n[broken");
    fs::set_permissions(home.path("gatepost/config.toml"), fs::Permissions::from_mode(0o644))
        .unwrap();

    let doctor = home.run(&["doctor", "--json"]);
    let findings = parse(&doctor.stdout)["findings"].take();
    doctor.fails(1);
    let expected = [
        ("version", "ok", env!("CARGO_PKG_VERSION")),
        ("permissions", "problem", "chmod go= "),
        ("key file", "ok", "store.key"),
        ("server good", "ok", "/fixture_server"),
        ("server gone", "problem", "is not a program on its PATH, /"),
        ("API crm", "warning", "gatepost login crm"),
        ("API down", "problem", "does not answer"),
        ("agent cursor", "problem", "server lost"),
        ("agent claude-code", "warning", "own / gatepost connect claude-code"),
        ("agent gemini", "problem", "/moved/gatepost"),
        ("agent codex", "problem", "line 2"),
    ];
    for (subject, verdict, part) in expected {
        let found = finding(&findings, subject);
        assert!(found.starts_with(verdict) && found.contains(part), "{subject}: {found}");
    }
    assert!(
        items(&findings)
            .iter()
            .all(|finding| (finding["verdict"] == "ok") == finding["fix"].is_null())
    );
    assert_eq!(Fixture::new(&home, "journals/good", &[]).pids(), [0; 0]);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs a real keyring")]
fn a_missing_keyring_is_a_warning_and_a_working_one_is_seen() {
    let home = Home::new().without("GATEPOST_KEY_FILE");
    let found = finding(&home.json("doctor")["findings"], "keyring");
    assert!(found.starts_with("warning") && found.contains("GATEPOST_KEY_FILE"), "{found}");
    let _keyring = Keyring::start(&home);
    assert_has(finding(&home.json("doctor")["findings"], "keyring"), "ok the store opens");
}

#[test]
fn a_daemon_that_cannot_start_is_a_finding() {
    let home = Home::new();
    home.write("gatepost/state", "a file where a directory belongs");
    let doctor = home.run(&["doctor"]);
    assert_has(&doctor.stdout, "problem  daemon");
    doctor.fails(1);
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs man")]
fn man_shows_the_flags_of_a_command() {
    let home = Home::new();
    home.ok(&["man", "man/man1"]);
    let page =
        Running::start(home.program("man").args(["-M", &home.path("man"), "gatepost-setup"]))
            .finish()
            .ok();
    assert_has(page, "--undo");
}

#[test]
fn a_server_that_an_agent_starts_from_elsewhere_is_named_by_setup_and_by_doctor() {
    let servers =
        json!({ "stray": { "command": "x" }, "off": { "command": "x", "disabled": true } });
    let table = json!({ "mcpServers": servers }).to_string();
    let places = [
        ("crush", ".config/crush/crushrc", "mcp add stray --command x\n# mcp add off\n".to_owned()),
        ("crush", "project/.crushrc", "mcp add 'stray' \\\r\n  --command x\r\n".to_owned()),
        ("copilot", "project/.mcp.json", table.clone()),
        ("copilot", "project/.mcp.json", servers.to_string()),
        ("qwen", "project/.mcp.json", table.clone()),
        ("qwen", ".qwen/extensions/one/qwen-extension.json", table.clone()),
        ("gemini", ".gemini/extensions/one/gemini-extension.json", table.clone()),
        (
            "kiro",
            ".kiro/settings/mcp.json",
            json!({ "powers": { "mcpServers": servers } }).to_string(),
        ),
        ("kiro", ".kiro/agents/own.json", table.clone()),
        ("claude-code", "plugin/.mcp.json", table),
    ];
    for (agent, file, content) in places {
        let home = Home::new();
        home.make_directory("project/.git");
        home.write(file, content);
        if file.starts_with("plugin") {
            let installs =
                json!({ "plugins": { "one": [{ "installPath": home.path("plugin") }] } });
            home.merge(".claude/plugins/installed_plugins.json", installs);
            home.merge(".claude/settings.json", json!({ "enabledPlugins": { "one": true } }));
        }
        let run = |line: &[&str]| {
            Running::start(home.command(line).current_dir(home.path("project"))).finish()
        };
        let named = format!("runs stray from ~/{file} outside the gate");
        assert_has(run(&["connect", agent, "--yes"]).stderr, &format!("{agent} {named}"));
        let report = run(&["doctor"]).stdout;
        assert_eq!(report.matches(&named).count(), 1, "{report}");
        assert_lacks(&report, "runs off");
        assert_lacks(&report, "all its servers go through");
    }
}
