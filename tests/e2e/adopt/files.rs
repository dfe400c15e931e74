//! Agents' files as people save them.

use std::os::unix::fs::symlink;

use super::*;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn marks_line_ends_and_encodings_make_no_difference_and_come_back() {
    let home = Home::new();
    let server = with(entry(&home, "notes"), json!({ "env": { "VAULT": "für später" } }));
    let json = format!("// mine\n{:#}\n", json!({ "mcpServers": { "notes": server } }));
    let toml = format!(
        "# mine\n[mcp_servers.notes]\ncommand = \"{FIXTURE_SERVER}\"\nargs = {}\n\n[mcp_servers.notes.env]\nVAULT = \"für später\"\n",
        server["args"]
    );
    for (agent, file, clean) in [("cursor", CURSOR, json), ("codex", ".codex/config.toml", toml)] {
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for saved in [
            clean.clone().into_bytes(),
            clean.trim_end().into(),
            utf16(&clean),
            windows.clone().into_bytes(),
        ] {
            let path = home.write(file, &saved);
            home.ok(&["connect", agent, "--yes"]);
            let written = home.read(file);
            assert_has(&written, " mine");
            assert_has(&written, "--server");
            if saved == windows.as_bytes() {
                assert!(written.starts_with('\u{feff}'));
                assert_lacks(written.replace("\r\n", ""), "\n");
            }
            home.ok(&["disconnect", agent]);
            assert_eq!(fs::read(path).unwrap(), saved);
        }
    }
    assert_eq!(labels(&home), ["notes"]);
    assert_eq!(settings(&home, "notes")["env"]["VAULT"], "für später");
}

#[test]
fn a_broken_file_is_named_with_its_line_and_not_touched() {
    let home = Home::new();
    let cases: [(&str, &str, &[u8]); 5] = [
        ("cursor", CURSOR, b"{\n \"mcpServers\": {\n  \"a\": {\"command\": \"hidden\" \"args\": []}\n }\n}"),
        ("cursor", CURSOR, b"{\"mcpServers\": {\n  \"a\": {\"command\": \"x\"},\n  \"a\": {\"command\": \"hidden\"}}}"),
        ("cursor", CURSOR, b"{\"mcpServers\": {\n  \"a\": {\n  \"command\": \"hidden-f\xfcr\"}}}"),
        ("cursor", CURSOR, "{\"mcpServers\": {\n  \"a\": {\n  \"command\": “hidden”}}}".as_bytes()),
        ("codex", ".codex/config.toml", b"[mcp_servers.a]\r\ncommand = \"x\"\r\nargs = hidden\r\n"),
    ];
    for (agent, file, content) in cases {
        let path = home.write(file, content);
        for command in ["import", "connect"] {
            let error = home.fails(&[command, agent, "--yes"], 1);
            assert_has(&error, &format!("{path}, line 3: "));
            assert_lacks(error, "hidden");
        }
    }
    write_servers(&home, ".claude.json", json!({ "good": entry(&home, "good") }));
    let setup = home.run(&["setup", "--yes"]);
    assert_eq!(setup.stderr.matches(", line 3: ").count(), 2);
    setup.ok();
    assert_has(home.read(".claude.json"), "--profile");
    cases[3..]
        .iter()
        .for_each(|(_, file, content)| assert_eq!(fs::read(home.path(file)).unwrap(), *content));
}

#[test]
fn comments_order_permissions_and_links_survive_and_the_backup_is_private() {
    let home = Home::new();
    let [first, last] = ["z", "a"].map(|name| entry(&home, name)["args"].take());
    let text = format!(
        "{{\n  // one\n  \"mcpServers\": {{\n    \"z\": {{\n      \"command\": \"{FIXTURE_SERVER}\", // two\n      \"args\": {first},\n      \"timeout\": 5\n    }}, /* three */\n    \"a\": {{ \"command\": \"{FIXTURE_SERVER}\", \"args\": {last} }},\n  }},\n  \"b\": 1.50, \"b\": 2\n}}"
    );
    let target = home.write("dotfiles/mcp.json", &text);
    fs::set_permissions(&target, fs::Permissions::from_mode(0o664)).unwrap();
    fs::create_dir(home.path(".cursor")).unwrap();
    symlink(&target, home.path(CURSOR)).unwrap();
    home.ok(&["connect", "cursor", "--yes"]);

    let written = home.read("dotfiles/mcp.json");
    let places = [
        "// one",
        "\"z\": {",
        "// two",
        "--server",
        "\"timeout\": 5",
        "/* three */",
        "\"a\": {",
        "1.50",
    ]
    .map(|part| written.find(part).expect(part));
    assert!(places.is_sorted(), "{written}");
    let mode = |path: &str| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert!(Path::new(&home.path(CURSOR)).is_symlink());
    assert_eq!((mode(&target), mode(&home.path(CURSORS_BACKUP))), (0o664, 0o600));
    assert_eq!(home.read(CURSORS_BACKUP), text);
}

#[test]
fn a_read_only_file_stays_and_its_agent_goes_on_asking() {
    let home = Home::new();
    let path = write_servers(&home, ".claude.json", json!({ "a": entry(&home, "a") }));
    fs::set_permissions(path, fs::Permissions::from_mode(0o444)).unwrap();
    let before = snapshot(&home);
    assert_has(
        home.fails(&["connect", "claude-code", "--yes", "--prompt", "host"], 1),
        "read-only",
    );
    home.fails(&["connect", "claude-code", "--yes"], 1);
    assert_eq!(snapshot(&home), before);
    assert_eq!(home.json("rules")["rules"], json!([]));
}

#[test]
fn the_comments_of_keys_that_go_stay() {
    let home = Home::new();
    let args = entry(&home, "a")["args"].take();
    let toml = format!(
        "[mcp_servers.a] # one\ncommand = \"{FIXTURE_SERVER}\"\nargs = {args}\n# two\ncwd = \"/\" # three\n\n# [mcp_servers.four]\n[mcp_servers.a.env]\nA = \"b\"\n"
    );
    let json = format!(
        "{{\"mcpServers\": {{\"a\": {{ // one\n  \"command\": \"{FIXTURE_SERVER}\", \"args\": {args},\n  // two\n  \"cwd\": \"/\", // three\n  /* four */ \"envFile\": null }}}}}}"
    );
    for (agent, file, table, text) in [
        ("codex", ".codex/config.toml", "mcp_servers", toml),
        ("cursor", CURSOR, "mcpServers", json),
    ] {
        home.write(file, text);
        home.ok(&["connect", agent, "--yes"]);
        ["one", "two", "three", "four"]
            .iter()
            .for_each(|comment| assert_has(home.read(file), comment));
        assert_eq!(home.value(file)[table]["a"]["cwd"], Value::Null);
    }
}

#[test]
fn a_file_of_two_agents_in_a_repository_is_written_once_and_backed_up_outside_it() {
    let home = Home::new();
    write_servers(&home, "dotfiles/cursor/mcp.json", json!({ "a": entry(&home, "a") }));
    ["dotfiles/.git", ".codeium/windsurf"]
        .iter()
        .for_each(|it| fs::create_dir_all(home.path(it)).unwrap());
    symlink(home.path("dotfiles/cursor"), home.path(".cursor")).unwrap();
    symlink(home.path(CURSOR), home.path(".codeium/windsurf/mcp_config.json")).unwrap();
    let before = snapshot(&home);
    assert_has(home.run(&["setup", "--yes"]).stderr, "windsurf has the same file as cursor");
    assert_eq!(home.value(CURSOR)["mcpServers"]["a"]["args"][2], "cursor");
    assert!(snapshot(&home).keys().eq(before.keys()));
    assert_lacks(home.run(&["setup", "--undo"]).stderr, "warning");
    assert_eq!(snapshot(&home), before);
}

#[test]
fn files_are_found_where_their_makers_have_them_today() {
    let home = Home::new();
    let files = [".copilot/mcp-config.json", ".config/devin/mcp_config.json"];
    write_servers(
        &home,
        files[0],
        json!({ "copilot": with(entry(&home, "copilot"), json!({ "type": "local", "tools": ["*"] })) }),
    );
    write_servers(&home, files[1], json!({ "devin": entry(&home, "devin") }));
    home.merge(
        ".opencode/opencode.json",
        json!({ "mcp": { "old": entry(&home, "old"), "servers": { "new": entry(&home, "new") } } }),
    );
    let before = snapshot(&home);
    home.ok(&["setup", "--yes"]);
    assert_eq!(labels(&home), ["copilot", "devin", "new", "old"]);
    files.iter().for_each(|file| assert_eq!(home.read(file).matches("--server").count(), 4));
    home.ok(&["setup", "--undo"]);
    assert_eq!(snapshot(&home), before);

    write_servers(&home, "moved/mcp-config.json", json!({ "moved": entry(&home, "moved") }));
    let moved = home.path("moved");
    let home = home.with("COPILOT_HOME", &moved);
    home.ok(&["import", "vscode"]);
    assert_eq!(labels(&home), ["moved"]);
}

#[test]
fn a_plugins_servers_are_imported_for_every_project() {
    let home = Home::new();
    let servers = json!({ "notes": { "command": "${CLAUDE_PLUGIN_ROOT}/bin/notes" } });
    home.ok(&["import", &home.write("plugin/.mcp.json", servers.to_string())]);
    let notes = settings(&home, "notes");
    assert_eq!(
        [&notes["command"], &notes["projects"]],
        [&json!(home.path("plugin/bin/notes")), &Value::Null]
    );
}
