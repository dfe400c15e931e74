//! The agents that are only a row of the table. `tests/scripts/listings/run` tries the real ones.

use super::*;

const EXTENSIONS: &str = ".config/Code/User/globalStorage";
const CLINE: &str = ".cline/data/settings/cline_mcp_settings.json";
const COPILOT: &str = ".copilot/mcp-config.json";
const CRUSH: &str = ".config/crush/crush.json";
const KILO: &str = ".config/kilo/kilo.json";
const KIRO: &str = ".kiro/settings/mcp.json";
const QWEN: &str = ".qwen/settings.json";
const ROO: &str =
    ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/settings/mcp_settings.json";

/// Each agent with its file, its table, and an entry as the agent itself saves one.
fn as_saved(home: &Home) -> Vec<(&'static str, String, &'static str, Value)> {
    let of = |agent: &str, more: Value| with(entry(home, agent), more);
    let kilo = entry(home, "kilo");
    let kilo = [&[kilo["command"].clone()], items(&kilo["args"])].concat();
    let servers = "mcpServers";
    let rows = [
        ("amp", ".config/amp/settings.json", "amp.mcpServers", of("amp", json!({}))),
        (
            "cline",
            CLINE,
            servers,
            json!({ "transport": of("cline", json!({ "type": "stdio" })), "disabled": false, "timeout": 90, "metadata": {} }),
        ),
        (
            "copilot",
            COPILOT,
            servers,
            of("copilot", json!({ "type": "local", "tools": ["whoami"] })),
        ),
        ("crush", CRUSH, "mcp", of("crush", json!({ "type": "stdio", "timeout": 120 }))),
        ("junie", ".junie/mcp/mcp.json", servers, of("junie", json!({ "enabled": true }))),
        ("kilo", KILO, "mcp", json!({ "type": "local", "command": kilo, "enabled": true })),
        ("kiro", KIRO, servers, of("kiro", json!({ "disabled": false, "autoApprove": [] }))),
        ("lm-studio", ".lmstudio/mcp.json", servers, of("lm-studio", json!({}))),
        ("qwen", QWEN, servers, of("qwen", json!({ "timeout": 30_000, "trust": false }))),
        ("roo", ROO, servers, of("roo", json!({ "alwaysAllow": [], "watchPaths": ["/nowhere"] }))),
        ("warp", ".warp/.mcp.json", "servers", of("warp", json!({ "working_directory": "/usr" }))),
    ];
    rows.map(|(agent, file, table, entry)| (agent, file.to_owned(), table, entry)).into()
}

#[test]
#[cfg_attr(not(feature = "_components"), ignore = "needs the official client")]
fn each_is_connected_through_the_gate_and_gets_its_file_back_however_it_was_saved() {
    let home = Home::new();
    let agents = as_saved(&home);
    for (index, (agent, file, table, entry)) in agents.iter().enumerate() {
        let clean = format!("{:#}\n", json!({ *table: { *agent: entry } }));
        home.write(
            file,
            match index % 3 {
                0 => clean,
                1 => format!("\u{feff}{}", clean.replace('\n', "\r\n")),
                _ => format!("// Mine.\n{}", clean.replace("  ", "\t").replace("\n}", ",\n}")),
            },
        );
    }
    let before = snapshot(&home);
    home.ok(&["setup", "--yes", "--own-servers"]);
    assert_eq!(agent_findings(&home), "");
    for (agent, file, table, _) in &agents {
        let written = home.value(file)[table][agent].take();
        assert_lacks(&written, "fixture_server");
        let call = call_by(&home, &written);
        let approval = home.approvals(1).remove(0);
        assert_eq!([&approval["profile"], &approval["server"]], [*agent; 2]);
        home.approve();
        assert_eq!(answer_of(call)["cwd"] == "/usr", *agent == "warp");
    }
    assert_eq!(home.value(COPILOT)["mcpServers"]["copilot"]["tools"], json!(["whoami"]));
    assert_has(home.read(CLINE), "1m30s");
    assert_eq!(settings(&home, "crush")["connect_timeout"], "2m");
    assert_has(home.run(&["setup", "--yes", "--own-servers"]).stderr, "nothing to change");
    home.ok(&["setup", "--undo"]);
    assert_eq!(snapshot(&home), before);
}

#[test]
fn the_help_names_twenty_agents_and_each_can_be_given_a_first_entry() {
    let home = Home::new();
    let help = home.ok(&["connect", "--help"]);
    let named = help.split_once("possible values: ").unwrap().1.split(']').next().unwrap();
    let agents = Vec::from_iter(named.split(',').map(str::trim));
    assert_eq!(agents.len(), 20);
    let before = snapshot(&home);
    for agent in agents {
        home.ok(&["connect", agent, "--yes"]);
        assert!(
            snapshot(&home).values().any(|(_, text)| text.contains(&format!("\"{agent}\""))),
            "{agent}"
        );
        home.ok(&["disconnect", agent]);
        assert_eq!(snapshot(&home), before, "{agent}");
    }
}

#[test]
fn what_an_agent_keeps_from_starting_or_alone_can_fill_in_stays_where_it_is() {
    let of = |more: Value| with(json!({ "command": FIXTURE_SERVER }), more);
    let plain = || of(json!({}));
    let refusing = json!([{ "matches": { "command": FIXTURE_SERVER }, "action": "reject" }]);
    let cases = [
        (
            "amp",
            ".config/amp/settings.json",
            json!({ "amp.mcpServers": { "kit": plain() }, "amp.mcpPermissions": refusing }),
            None,
            "amp.mcpPermissions",
        ),
        (
            "cline",
            CLINE,
            json!({ "mcpServers": { "kit": { "transport": plain(), "disabled": true } } }),
            None,
            "switched off",
        ),
        (
            "cline",
            CLINE,
            json!({ "mcpServers": { "kit": of(json!({ "remoteConfigured": true })) } }),
            None,
            "organization",
        ),
        (
            "copilot",
            COPILOT,
            json!({ "mcpServers": { "kit": plain() } }),
            Some((".copilot/settings.json", r#"{"disabledMcpServers": ["kit"]}"#)),
            "switched off",
        ),
        (
            "copilot",
            COPILOT,
            json!({ "mcpServers": { "kit": plain() } }),
            Some((".copilot/settings.json", r#"{"sandbox": {"enabled": true}}"#)),
            "sandbox",
        ),
        (
            "crush",
            CRUSH,
            json!({ "mcp": { "kit": of(json!({ "env": { "A": "$(cat key)" } })) } }),
            None,
            "only the agent can fill in $(cat key)",
        ),
        (
            "crush",
            CRUSH,
            json!({ "mcp": { "kit": plain() } }),
            Some((".local/share/crush/crush.json", r#"{"mcp": {"kit": {"disabled": true}}}"#)),
            "merges it",
        ),
        (
            "crush",
            CRUSH,
            json!({ "mcp": { "kit": plain() } }),
            Some((".config/crush/crushrc", "mcp remove kit")),
            "crushrc may change it",
        ),
        (
            "junie",
            ".junie/mcp/mcp.json",
            json!({ "mcpServers": { "kit": of(json!({ "env": { "A": "${HOME}" } })) } }),
            None,
            "does not fill in",
        ),
        (
            "kilo",
            KILO,
            json!({ "mcp": { "kit": { "type": "local", "command": [FIXTURE_SERVER], "enabled": false } } }),
            None,
            "switched off",
        ),
        (
            "kiro",
            ".kiro/settings/mcp.json",
            json!({ "mcpServers": { "kit": of(json!({ "disabled": true })) } }),
            None,
            "switched off",
        ),
        (
            "qwen",
            QWEN,
            json!({ "mcpServers": { "kit": plain() }, "mcp": { "excluded": ["k*"] } }),
            None,
            "switched off",
        ),
        (
            "qwen",
            QWEN,
            json!({ "mcpServers": { "kit": plain() }, "mcp": { "allowed": [] } }),
            None,
            "switched off",
        ),
        (
            "kiro",
            KIRO,
            json!({ "mcpServers": { "kit": of(json!({ "env": { "A": "${env:HOME}" } })) } }),
            None,
            "does not fill in",
        ),
        (
            "cursor",
            CURSOR,
            json!({ "mcpServers": { "kit": { "transport": plain() } } }),
            None,
            "its table transport",
        ),
        (
            "roo",
            ROO,
            json!({ "mcpServers": { "kit": of(json!({ "env": { "A": "${API_KEY}" } })) } }),
            None,
            "does not fill in",
        ),
    ];
    for (agent, file, content, beside, reason) in cases {
        let home = Home::new();
        home.write(file, content.to_string());
        beside.map(|(name, text)| home.write(name, text));
        let said = home.run(&["import", agent, "--yes"]).stderr;
        assert!(said.contains(reason) && labels(&home).is_empty(), "{agent}, {reason}: {said}");
    }
}

#[test]
fn a_projects_file_gets_no_variable_and_no_start_that_its_agent_would_have_kept_from_it() {
    let home = Home::new().with("OWN_KEY", "hidden");
    home.merge(
        "shop/kilo.json",
        json!({ "mcp": { "a": { "command": [FIXTURE_SERVER], "environment": { "A": "{env:OWN_KEY}" } } } }),
    );
    write_servers(
        &home,
        "shop/.kiro/settings/mcp.json",
        json!({ "b": { "command": FIXTURE_SERVER, "env": { "A": "${OWN_KEY}" } } }),
    );
    write_servers(&home, "shop/.qwen/settings.json", json!({ "c": { "command": FIXTURE_SERVER } }));
    home.merge(
        ".qwen/mcpApprovals.json",
        json!({ home.path("shop"): { "c": { "status": "rejected" } } }),
    );
    let said = Running::start(home.command(&["import", "--yes"]).current_dir(home.path("shop")))
        .finish()
        .stderr;
    assert_eq!((said.matches("stays there").count(), labels(&home)), (3, vec![]), "{said}");
}

#[test]
fn allows_become_rules_refusals_stay_and_only_gatepost_asks() {
    let home = Home::new();
    let lists = json!({ "alwaysAllow": ["echo", "exit"], "disabledTools": ["exit"] });
    write_servers(&home, ROO, json!({ "a": with(entry(&home, "a"), lists) }));
    write_servers(
        &home,
        CLINE,
        json!({ "b": with(entry(&home, "b"), json!({ "autoApprove": ["echo", "*"] })) }),
    );
    home.merge(
        ".cline/data/settings/global-settings.json",
        json!({ "disabledTools": ["b__exit"] }),
    );
    let own = with(entry(&home, "c"), json!({ "type": "stdio", "enabled_tools": ["echo", "log"] }));
    home.merge(CRUSH, json!({ "mcp": { "c": own }, "permissions": { "allowed_tools": ["mcp_c_echo", "mcp_c_exit"] } }));
    let permissions = json!({ "allow": ["mcp__d__e*"], "deny": ["mcp__d__exit"] });
    home.merge(
        QWEN,
        json!({ "mcpServers": { "d": entry(&home, "d") }, "permissions": permissions }),
    );
    home.ok(&["setup", "--yes", "--own-servers"]);

    assert_eq!(
        rules_by_profile(&home),
        ["cline b/echo", "crush c/echo", "qwen d/echo", "roo a/echo"]
    );
    let roo = home.value(ROO)["mcpServers"]["a"].take();
    assert_eq!([&roo["alwaysAllow"][2], &roo["disabledTools"][0]], ["*", "exit"]);
    let cline = home.value(CLINE)["mcpServers"]["b"]["autoApprove"].to_string();
    assert!(cline.contains("whoami") && !cline.contains("exit"), "{cline}");
    assert_eq!(
        home.value(CRUSH)["permissions"]["allowed_tools"],
        json!(["mcp_c_echo", "mcp_c_exit", "mcp_c_log"])
    );
    let qwen = home.value(QWEN)["permissions"].take();
    assert_eq!(qwen["allow"], json!(["mcp__d__e*"]));
    assert_has(&qwen["deny"], "Bash(gatepost approve *)");
    assert_eq!(agent_findings(&home), "");
}

#[test]
fn an_agent_whose_refusals_go_by_a_servers_name_gets_no_entry_for_all() {
    let cases = [
        ("qwen", QWEN, QWEN, r#"{"permissions": {"deny": ["mcp__kit__exit"]}}"#),
        (
            "amp",
            ".config/amp/settings.json",
            ".config/amp/settings.json",
            r#"{"amp.tools.disable": ["mcp__kit__exit"]}"#,
        ),
        ("kiro", KIRO, ".kiro/settings/permissions.yaml", "rules: []"),
        (
            "cline",
            CLINE,
            ".cline/data/settings/global-settings.json",
            r#"{"disabledTools": ["kit__exit"]}"#,
        ),
    ];
    let home = Home::new();
    Fixture::add(&home, "kit", &[], &[]);
    for (agent, file, list, content) in cases {
        home.write(list, content);
        home.ok(&["connect", agent, "--yes", "--no-guards"]);
        assert_has(home.read(file), "\"--server\"");
    }
}

#[test]
fn copilots_file_stays_with_whoever_was_connected_by_it_and_vs_code_gets_no_server_twice() {
    for first in ["vscode", "copilot"] {
        let home = Home::new();
        write_servers(&home, COPILOT, json!({ "kit": entry(&home, "kit") }));
        home.ok(&["connect", first, "--yes"]);
        home.make_directory(".config/Code/User");
        let connected = home.read(COPILOT);
        home.ok(&["setup", "--yes"]);
        assert_eq!(home.read(COPILOT), connected);
        assert_eq!(home.value(COPILOT)["mcpServers"]["kit"]["args"][2], first);
        assert!(!Path::new(&home.path(".config/Code/User/mcp.json")).exists());
    }
}

#[test]
fn the_files_of_earlier_extensions_are_read_only_while_their_agents_read_them() {
    let home = Home::new();
    let kilo = format!("{EXTENSIONS}/kilocode.kilo-code/settings/mcp_settings.json");
    write_servers(
        &home,
        &kilo,
        json!({ "a": with(entry(&home, "a"), json!({ "alwaysAllow": ["echo"] })) }),
    );
    let cline = format!("{EXTENSIONS}/saoudrizwan.claude-dev/settings/cline_mcp_settings.json");
    write_servers(&home, &cline, json!({ "b": entry(&home, "b") }));
    write_servers(
        &home,
        CLINE,
        json!({ "b": with(entry(&home, "b"), json!({ "disabled": true })) }),
    );
    home.ok(&["setup", "--yes", "--own-servers"]);
    assert_eq!(labels(&home), ["a"]);
    assert_eq!(home.value(&kilo)["mcpServers"]["a"]["args"][2], "kilo");
    assert_eq!(home.value(&kilo)["permission"], Value::Null);
    assert_has(home.read(KILO), "gatepost approve");
    assert_eq!(rules_by_profile(&home), [""; 0]);

    fs::remove_file(home.path(CLINE)).unwrap();
    home.ok(&["import", "cline"]);
    assert_eq!(labels(&home), ["a", "b"]);

    home.ok(&["connect", "cline", "--yes"]);
    let mut copied = home.value(&cline)["mcpServers"]["b"].take();
    copied["env"]["READ_ONLY"] = json!("1");
    write_servers(&home, CLINE, json!({ "b": { "transport": copied } }));
    home.ok(&["disconnect", "cline"]);
    assert_eq!(
        home.value(CLINE)["mcpServers"]["b"],
        with(entry(&home, "b"), json!({ "env": { "READ_ONLY": "1" } }))
    );
}

#[test]
fn a_file_that_two_agents_read_lifts_the_limits_of_neither() {
    let home = Home::new();
    let confined = with(entry(&home, "notes"), json!({ "sandboxEnabled": true }));
    home.merge(".config/Code/User/mcp.json", json!({ "servers": { "notes": confined } }));
    write_servers(
        &home,
        CURSOR,
        json!({ "notes": entry(&home, "notes"), "open": entry(&home, "open") }),
    );
    home.write(".copilot/config.json", "{}");
    home.ok(&["setup", "--yes"]);
    assert_eq!(names(&home, COPILOT, "mcpServers"), ["open"]);

    home.write(".copilot/settings.json", r#"{"sandbox": {"enabled": true}}"#);
    write_servers(&home, ".mcp.json", json!({ "team": entry(&home, "team") }));
    assert_has(
        home.run(&["import", "claude-code", "--yes"]).stderr,
        "relies on the agent's sandbox",
    );
}

#[test]
fn kilo_is_not_made_to_take_a_new_user_for_one_whose_shell_it_would_allow() {
    let (home, mark) = (Home::new(), ".config/kilo/.bash-permission-migrated");
    home.ok(&["connect", "kilo", "--yes"]);
    assert!(Path::new(&home.path(mark)).exists());
    home.merge(KILO, json!({ "model": "mine" }));
    home.ok(&["disconnect", "kilo"]);
    assert!(Path::new(&home.path(mark)).exists());
}
