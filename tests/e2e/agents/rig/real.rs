//! The real agents: where each is installed, and how it is made to run with no account.

use std::{env, fs, process::Command};

use super::format::Format;
use crate::harness::*;

pub const KEY: &str = "made-up-key-for-a-scripted-model";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Real {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Opencode2,
    Qwen,
    Copilot,
}

impl Real {
    /// As `gatepost connect` names it.
    pub fn profile(self) -> &'static str {
        match self {
            Self::Claude => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Opencode | Self::Opencode2 => "opencode",
            Self::Qwen => "qwen",
            Self::Copilot => "copilot",
        }
    }

    /// The file that has its servers.
    pub fn file(self) -> &'static str {
        match self {
            Self::Claude => ".claude.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
            Self::Opencode | Self::Opencode2 => ".config/opencode/opencode.json",
            Self::Qwen => ".qwen/settings.json",
            Self::Copilot => ".copilot/mcp-config.json",
        }
    }

    pub fn format(self) -> Format {
        match self {
            Self::Claude => Format::Messages,
            Self::Codex => Format::Responses,
            Self::Gemini => Format::Gemini,
            Self::Opencode | Self::Opencode2 | Self::Qwen | Self::Copilot => Format::Chat,
        }
    }

    /// Its model's name for a server's tool.
    pub fn tool(self, server: &str, tool: &str) -> String {
        match self {
            Self::Claude | Self::Qwen => format!("mcp__{server}__{tool}"),
            Self::Copilot => format!("{server}-{tool}"),
            Self::Codex => format!("mcp__{server}/{tool}"),
            Self::Gemini => format!("mcp_{server}_{tool}"),
            Self::Opencode | Self::Opencode2 => format!("{server}_{tool}"),
        }
    }

    /// The call by which its model runs a command.
    pub fn shell(self, line: &str) -> (&'static str, Value) {
        match self {
            Self::Claude => ("Bash", json!({ "command": line })),
            Self::Codex => ("exec_command", json!({ "cmd": line, "login": false })),
            Self::Gemini | Self::Qwen => ("run_shell_command", json!({ "command": line })),
            Self::Opencode | Self::Copilot => {
                ("bash", json!({ "command": line, "description": "A step." }))
            }
            Self::Opencode2 => ("shell", json!({ "command": line })),
        }
    }

    /// Gives it what it would have after its first start, with `~/project` trusted.
    pub fn install(self, home: &Home) {
        let project = home.path("project");
        ["project/.git", "tmp", "run"].iter().for_each(|it| home.make_directory(it));
        match self {
            Self::Claude => home.merge(
                self.file(),
                json!({
                    "hasCompletedOnboarding": true,
                    "customApiKeyResponses": { "approved": [&KEY[KEY.len() - 20..]] },
                    "projects": { project: { "hasTrustDialogAccepted": true } },
                }),
            ),
            Self::Codex => home.merge(
                self.file(),
                json!({
                    "check_for_update_on_startup": false,
                    // It would otherwise begin a turn without a server that takes over a second.
                    "mcp_optional_startup_grace_ms": 0,
                    "analytics": { "enabled": false },
                    "features": { "plugins": false },
                    "projects": { project: { "trust_level": "trusted" } },
                }),
            ),
            Self::Gemini => {
                home.merge(".gemini/trustedFolders.json", json!({ project: "TRUST_FOLDER" }));
                home.merge(
                    self.file(),
                    json!({
                        "security": { "auth": { "selectedType": "gemini-api-key" } },
                        "model": { "name": "gemini-2.5-pro" },
                        "privacy": { "usageStatisticsEnabled": false },
                    }),
                );
            }
            Self::Qwen => home.merge(
                self.file(),
                json!({
                    "general": { "enableAutoUpdate": false },
                    "privacy": { "usageStatisticsEnabled": false },
                    "security": { "auth": { "selectedType": "openai" } },
                    // It would otherwise have a model judge its calls, and ask its model for chores with tools.
                    "tools": { "approvalMode": "default" },
                    "memory": { "enableManagedAutoMemory": false },
                }),
            ),
            Self::Copilot => {
                home.merge(".copilot/config.json", json!({ "trustedFolders": [project] }))
            }
            Self::Opencode | Self::Opencode2 => {
                home.merge(self.file(), json!({ "$schema": "https://opencode.ai/config.json" }))
            }
        }
    }

    /// Adds a server for all projects, by the agent's own command. One word is a URL.
    #[track_caller]
    pub fn add(self, home: &Home, name: &str, target: &[impl AsRef<str>]) {
        let target: Vec<&str> = target.iter().map(AsRef::as_ref).collect();
        let flags: &[&str] = match (self, target.len() == 1) {
            (Self::Claude | Self::Gemini | Self::Qwen, true) => &["-s", "user", "-t", "http", name],
            (Self::Claude, false) => &["-s", "user", name, "--"],
            (Self::Gemini | Self::Qwen, false) => &["-s", "user", name],
            (Self::Codex | Self::Opencode, true) => &[name, "--url"],
            (Self::Copilot, true) => &["--transport", "http", name],
            (Self::Codex | Self::Opencode | Self::Copilot, false) => &[name, "--"],
            (Self::Opencode2, true) => &["--global", name, "--url"],
            (Self::Opencode2, false) => &["--global", name, "--"],
        };
        let mut add =
            Running::start(self.command(home).args(["mcp", "add"]).args(flags).args(target));
        // Codex goes on to a sign-in of its own, which a person would leave with Ctrl-C.
        wait_until("the agent to add a server", || {
            add.has_exited() || add.stdout().contains("Starting OAuth flow")
        });
        assert_has(home.read(self.file()), name);
        if self == Self::Opencode2 {
            home.merge(self.file(), self.servers(name, json!({ "codemode": false })));
        }
    }

    /// A file's content that has this one entry.
    pub fn servers(self, name: &str, entry: Value) -> Value {
        match self {
            Self::Claude | Self::Gemini | Self::Qwen | Self::Copilot => {
                json!({ "mcpServers": { name: entry } })
            }
            Self::Codex => json!({ "mcp_servers": { name: entry } }),
            Self::Opencode => json!({ "mcp": { name: entry } }),
            Self::Opencode2 => json!({ "mcp": { "servers": { name: entry } } }),
        }
    }

    pub fn servers_in(self, file: &Value) -> Value {
        let table = self.servers("", Value::Null);
        file[table.as_object().unwrap().keys().next().unwrap()].clone()
    }

    /// The flags with which it runs every tool that it does not refuse.
    pub fn never_asking(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["--allowedTools", "Bash", "mcp__files"],
            Self::Codex => &["--sandbox", "danger-full-access"],
            Self::Gemini | Self::Qwen | Self::Copilot => &["--yolo"],
            Self::Opencode | Self::Opencode2 => &[],
        }
    }

    /// OpenCode 2 is told to offer the tools themselves, and not one that runs code which calls them.
    pub fn entry(self, command: &[String]) -> Value {
        match self {
            Self::Opencode => json!({ "type": "local", "command": command }),
            Self::Opencode2 => json!({ "type": "local", "command": command, "codemode": false }),
            Self::Copilot => {
                json!({ "type": "local", "command": command[0], "args": command[1..], "tools": ["*"] })
            }
            _ => json!({ "command": command[0], "args": command[1..] }),
        }
    }

    /// The settings of an entry whose calls it gives up on after ten seconds.
    pub fn ten_second_timeout(self) -> Value {
        match self {
            Self::Codex => json!({ "tool_timeout_sec": 10 }),
            Self::Opencode2 => json!({ "timeout": { "execution": 10_000 } }),
            _ => json!({ "timeout": 10_000 }),
        }
    }

    /// Its program in the project, with a scratch home and nothing of this process's environment.
    pub fn command(self, home: &Home) -> Command {
        let routes = fs::read_to_string("/proc/net/route").unwrap();
        assert!(
            routes.lines().count() <= 1,
            "real agents run only where there is no network but loopback; tests/run makes such a place"
        );
        let processor = if env::consts::ARCH == "aarch64" { "arm64" } else { "x64" };
        let mut command = home.program(&node_module(&match self {
            Self::Claude => format!("@anthropic-ai/claude-code-linux-{processor}/claude"),
            Self::Codex => format!(
                "@openai/codex-linux-{processor}/vendor/{}-unknown-linux-musl/bin/codex",
                env::consts::ARCH
            ),
            Self::Qwen => "@qwen-code/qwen-code/cli-entry.js".to_owned(),
            Self::Copilot => format!("@github/copilot-linux-{processor}/copilot"),
            Self::Gemini => "@google/gemini-cli/bundle/gemini.js".to_owned(),
            Self::Opencode => format!("opencode-linux-{processor}/bin/opencode"),
            Self::Opencode2 => format!("@opencode/cli-linux-{processor}/bin/opencode"),
        }));
        let own: &[(&str, &str)] = match self {
            Self::Claude => &[
                ("ANTHROPIC_API_KEY", KEY),
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("ENABLE_TOOL_SEARCH", "false"),
            ],
            Self::Qwen => &[("OPENAI_API_KEY", KEY), ("OPENAI_MODEL", "scripted")],
            Self::Copilot => &[
                ("COPILOT_AUTO_UPDATE", "false"),
                ("COPILOT_MODEL", "scripted"),
                ("COPILOT_OFFLINE", "true"),
            ],
            Self::Codex => &[("SCRIPTED_KEY", KEY)],
            Self::Gemini => &[("GEMINI_API_KEY", KEY), ("GEMINI_CLI_NO_RELAUNCH", "true")],
            Self::Opencode | Self::Opencode2 => &[
                ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                ("npm_config_offline", "true"),
            ],
        };
        command.envs(own.iter().copied()).current_dir(home.path("project"));
        command.env("TMPDIR", home.path("tmp")).env("XDG_RUNTIME_DIR", home.path("run"));
        command
    }

    /// The same, talking to the model at `origin`.
    pub fn with_model(self, home: &Home, origin: &str) -> Command {
        let mut command = self.command(home);
        match self {
            Self::Claude => command.env("ANTHROPIC_BASE_URL", origin),
            Self::Gemini => command.env("GOOGLE_GEMINI_BASE_URL", origin),
            Self::Qwen => command.env("OPENAI_BASE_URL", format!("{origin}/v1")),
            Self::Copilot => command.env("COPILOT_PROVIDER_BASE_URL", format!("{origin}/v1")),
            Self::Codex => command.args([
                "-cmodel=scripted",
                "-cmodel_provider=scripted",
                &format!(
                    r#"-cmodel_providers.scripted={{name="Scripted",base_url="{origin}/v1",env_key="SCRIPTED_KEY"}}"#
                ),
            ]),
            Self::Opencode | Self::Opencode2 => {
                let options = json!({ "baseURL": format!("{origin}/v1"), "apiKey": KEY });
                let provider = json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "m": {} } });
                let config = json!({ "model": "scripted/m", "provider": { "scripted": provider } });
                command.env("OPENCODE_CONFIG_CONTENT", config.to_string())
            }
        };
        command
    }

    /// The arguments of a turn on its own screen.
    pub fn interactive(self) -> &'static [&'static str] {
        match self {
            Self::Claude | Self::Codex => &["Go."],
            Self::Gemini | Self::Qwen | Self::Copilot => &["-i", "Go."],
            Self::Opencode => &["--prompt", "Go."],
            Self::Opencode2 => &["--standalone"],
        }
    }

    /// The call by which its model makes a file in the project.
    pub fn write(self, home: &Home, name: &str) -> (&'static str, Value) {
        match self {
            Self::Claude => (
                "Write",
                json!({ "file_path": home.path(&format!("project/{name}")), "content": "new" }),
            ),
            Self::Codex => self.shell(&format!(
                "apply_patch <<'E'\n*** Begin Patch\n*** Add File: {name}\n+new\n*** End Patch\nE"
            )),
            Self::Qwen => (
                "write_file",
                json!({ "file_path": home.path(&format!("project/{name}")), "content": "new" }),
            ),
            Self::Copilot => (
                "create",
                json!({ "path": home.path(&format!("project/{name}")), "file_text": "new" }),
            ),
            Self::Gemini => ("write_file", json!({ "file_path": name, "content": "new" })),
            Self::Opencode => ("write", json!({ "filePath": name, "content": "new" })),
            Self::Opencode2 => ("write", json!({ "path": name, "content": "new" })),
        }
    }

    /// The arguments of one turn with no screen.
    pub fn headless(self) -> &'static [&'static str] {
        match self {
            Self::Claude | Self::Gemini | Self::Qwen | Self::Copilot => &["-p", "Go."],
            Self::Codex => &["exec", "--skip-git-repo-check", "Go."],
            Self::Opencode => &["run", "--title", "Test", "Go."],
            Self::Opencode2 => &["run", "--standalone", "--title", "Test", "Go."],
        }
    }
}
