//! How much `setup` asks, prints and writes, for four agents and five servers of the usual kinds.

use super::*;

const COLUMNS: u16 = 100;
const SETTINGS: &str = ".claude/settings.json";
const KEY: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";
const YES: [(&str, &str); 3] = [("Go ahead?", "y"), ("marked +", ""), ("without asking you?", "")];

struct Newcomer {
    home: Home,
    _registry: Registry,
    _provider: Oidc,
}

impl Newcomer {
    /// Like a machine without a desktop, it has neither a keyring nor a key file.
    fn new() -> Self {
        let home = Home::new().without("GATEPOST_KEY_FILE");
        let (registry, provider) = (Registry::start(&home), Oidc::start(&home, &[]));
        ["notes", "shop/.git"].iter().for_each(|it| home.make_directory(it));
        let uv = json!({ "no-index": true, "find-links": [component("wheels")], "python-downloads": "never" });
        home.merge(".config/uv/uv.toml", uv);

        let package = "@modelcontextprotocol/server-filesystem";
        let files = json!({ "command": "npx", "args": ["-y", package, home.path("notes")] });
        let time = json!({ "command": component("python/bin/uvx"), "args": ["mcp-server-time"] });
        let github = with(entry(&home, "github"), json!({ "env": { "GITHUB_TOKEN": KEY } }));
        let linear = json!({ "type": "http", "url": provider.url("/mcp") });
        let memory =
            json!({ "command": "npx", "args": ["-y", "@modelcontextprotocol/server-memory"] });
        write_servers(
            &home,
            ".claude.json",
            json!({ "files": files, "github": github, "linear": linear }),
        );
        write_servers(&home, CURSOR, json!({ "files": files, "linear": linear }));
        home.merge(
            ".codex/config.toml",
            json!({ "mcp_servers": { "files": files, "time": time } }),
        );
        let trusted = with(time, json!({ "trust": true }));
        write_servers(&home, ".gemini/settings.json", json!({ "github": github, "time": trusted }));
        write_servers(&home, "shop/.mcp.json", json!({ "memory": memory }));

        let permissions = json!({
            "allow": ["Bash(npm test:*)", "Bash(git status)", "mcp__files__read_text_file", "mcp__files__list_directory", "mcp__github__echo"],
            "ask": ["Bash(git push:*)", "Bash(npm publish:*)"],
            "deny": ["Bash(terraform destroy:*)", "Bash(git * --no-verify)", "Read(./.env)", "Read(~/.aws/**)"],
        });
        let settings =
            json!({ "model": "opus", "includeCoAuthoredBy": false, "permissions": permissions });
        home.write(SETTINGS, format!("{settings:#}\n"));
        let allow = json!({ "permissions": { "allow": ["mcp__files__write_file", "mcp__files__edit_file"] } });
        home.merge("shop/.claude/settings.local.json", allow);
        let rule =
            r#"prefix_rule(pattern = ["kubectl", ["delete", "drain"]], decision = "forbidden")"#;
        home.write(".codex/rules/default.rules", rule);
        Self { home, _registry: registry, _provider: provider }
    }

    /// Says yes to each question, and stops at the sign-in.
    fn setup(&self) -> Terminal {
        let mut command = self.home.command(&["setup"]);
        command.current_dir(self.home.path("shop"));
        let mut setup = Terminal::of_width(command, COLUMNS);
        setup.answers(&YES);
        setup.shows("To sign in to linear");
        setup
    }

    fn agents_files(&self) -> BTreeMap<String, (u32, String)> {
        let own = [".claude", ".codex", ".cursor", ".gemini", "shop"].map(|it| self.home.path(it));
        let mut files = snapshot(&self.home);
        files.retain(|path, _| own.iter().any(|it| path.starts_with(it)));
        files
    }
}

/// Gives the last line.
#[track_caller]
fn assert_short(setup: &mut Terminal) -> String {
    let text = setup.exits(0);
    let rows = setup.rows(COLUMNS);
    let shown = rows.join("\n");
    println!("{shown}\n{} lines", rows.len());
    assert_eq!(text.to_lowercase().matches("[y/n]").count(), 3, "{shown}");
    assert!(rows.len() <= 50, "{} lines:\n{shown}", rows.len());
    for jargon in ["share:", "roots", "class ", "profile", "workspace", "label", KEY] {
        assert_lacks(&text, jargon);
    }
    rows.last().unwrap().clone()
}

#[test]
fn three_questions_and_fifty_lines_connect_four_agents_and_undo_gives_each_byte_back() {
    let newcomer = Newcomer::new();
    let (home, before) = (&newcomer.home, newcomer.agents_files());
    let own_lines = home.read(SETTINGS).lines().count();
    let mut setup = newcomer.setup();
    Browser::default().sign_in(&string(&home.json("pending")["consents"][0]["url"]));
    assert_has(
        assert_short(&mut setup),
        "Next: run gatepost watch, and ask claude-code to use files",
    );

    let shown = setup.shows("Next:");
    for needs_the_person in
        ["--project-files", "trust the hooks", "Bash(git * --no-verify)", "needs a restart"]
    {
        assert_has(&shown, needs_the_person);
    }
    assert_eq!(labels(home), ["files", "github", "linear", "time"]);
    assert_eq!(names(home, CURSOR, "mcpServers"), labels(home));
    assert_lacks(home.config() + &home.read(".claude.json"), KEY);
    for label in ["files", "time"] {
        assert!(!settings(home, label)["pin"].is_null(), "{label}");
    }
    let rules = home.json("rules")["rules"].take();
    let count = |effect: &str| items(&rules).iter().filter(|it| it["effect"] == effect).count();
    assert_eq!(
        ["allow", "classify", "block", "ask", "protect"].map(count),
        [4, 0, 3, 4 * 7 + 3 * 2, 2]
    );
    home.ok(&[
        "call",
        "files/list_directory",
        &format!("path={}", home.path("notes")),
        "--profile",
        "claude-code",
    ]);

    let written = home.read(SETTINGS);
    println!("{own_lines} lines became {}:\n{written}", written.lines().count());
    assert!(written.lines().count() <= own_lines + 22, "{written}");
    assert_lacks(written, "PermissionRequest");

    home.ok(&["setup", "--undo"]);
    assert_eq!(newcomer.agents_files(), before);
    assert_eq!(home.json("rules")["rules"], json!([]));
}

#[test]
fn a_sign_in_that_is_skipped_leaves_its_entries_and_becomes_the_next_step() {
    let newcomer = Newcomer::new();
    let linear = || newcomer.home.value(CURSOR)["mcpServers"]["linear"].take();
    let before = linear();
    let mut setup = newcomer.setup();
    setup.enter("");
    assert_has(assert_short(&mut setup), "Next: gatepost login linear");
    assert_eq!(linear(), before);
    assert_has(newcomer.home.read(CURSOR), "--server");
}
