//! Gemini CLI.

mod hooks;
mod permissions;
mod sandbox;
mod shell;

use std::{path::PathBuf, sync::LazyLock};

use gatepost_proto::Result;
use regex_lite::Regex;

use super::*;
use crate::documents::{At, Edits, Purpose, texts};
use crate::keys::pattern;

pub const HOST: Host = Host(&Gemini);

/// It keeps these from a server even if its entry sets them, since they load code.
static KEPT_BACK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(NODE_(OPTIONS|CLI_FLAGS|PATH)|_FORCE_NODE_OPTIONS|ELECTRON_RUN_AS_NODE|PYTHON(PATH|STARTUP)",
        r"|RUBY(OPT|LIB)|PERL5(OPT|LIB|DB)|LD_(PRELOAD|AUDIT|DEBUG|PROFILE|LIBRARY_PATH)|DYLD_\w+|BASH_ENV|ENV",
        r"|JAVA_TOOL_OPTIONS|_JAVA_OPTIONS|CLASSPATH|DOTNET_STARTUP_HOOKS|CORECLR_(PROFILER_PATH|ENABLE_PROFILING))$",
    ))
});

static FACTS: Facts = Facts {
    name: "gemini",
    programs: &["gemini"],
    packages: &["@google/gemini-cli"],
    directory: |folders| moved("GEMINI_CLI_HOME").as_ref().unwrap_or(&folders.home).join(".gemini"),
    files: &["settings.json"],
    project_files: &[".gemini/settings.json"],
    system_directory: Some([
        "/etc/gemini-cli",
        "/Library/Application Support/GeminiCli",
        r"C:\ProgramData\gemini-cli",
    ]),
    system_settings: &["settings.json", "system-defaults.json"],
    syntax: Syntax::Shell,
    timeout: Timeout::AnyMilliseconds,
    gives_roots: Some(true),
    handover: Handover::Special,
    server_lists: &[&["mcp", "excluded"], &["mcp", "allowed"]],
    system_variables: &["GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"],
    extension_file: Some("gemini-extension.json"),
    shell_variable: Some("GEMINI_CLI"),
    around_name: ["mcp_", "_"],
    ..USUAL
};

struct Gemini;

impl Conventions for Gemini {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn hooks(&self) -> Option<&'static dyn Hooks> {
        Some(&hooks::GeminiHooks)
    }

    fn table_of_projects(&self, folders: &Folders) -> Option<(PathBuf, At)> {
        Some((trust_file(folders), At::new()))
    }

    fn keeps_back(&self, variable: &str) -> bool {
        KEPT_BACK.is_match(variable)
    }

    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        let enablement = enablement_file(settings.folders);
        let mut is_off =
            settings.get(&enablement, &[&listed.name.trim().to_lowercase(), "enabled"])? == false;
        for file in listed.own_layers(settings) {
            let lists = settings.get(&file, &["mcp"])?;
            let has_it =
                |list: &str| texts(&lists[list]).iter().any(|it| it == listed.name || it == "*");
            is_off |=
                has_it("excluded") || !texts(&lists["allowed"]).is_empty() && !has_it("allowed");
        }
        Ok(is_off.then_some(Barrier::Off))
    }

    fn has_other_server_lists(&self, settings: &Settings) -> bool {
        settings
            .document(&enablement_file(settings.folders))
            .is_ok_and(|it| !it.keys(&[]).is_empty())
    }

    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        permissions::stance(listed, settings)
    }

    fn shell_rules(&self, settings: &Settings) -> Result<Vec<ShellRule>> {
        shell::rules(settings)
    }

    fn sandbox_needs(
        &self,
        command: &[String],
        settings: &Settings,
    ) -> Result<Option<SandboxNeeds>> {
        sandbox::needs(command, settings).map(Some)
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        let commands = guards::COMMANDS.join("|");
        // It is matched against the command as JSON, and dropped if a group is repeated or optional.
        let regex =
            format!(r#"[^\x00]*(\b|\\[nt])gatepost(\.exe|)[\\"']*( |\\t)[ \\"']*({commands})\b"#);
        let rule =
            "[[rule]]\ntoolName = \"run_shell_command\"\ndecision = \"deny\"\npriority = 999";
        let prefixes = guards::COMMANDS.map(|command| format!("gatepost {command}"));
        let text = format!(
            "{}\n{rule}\ncommandPrefix = {prefixes:?}\n\n{rule}\ncommandRegex = '''{regex}'''\n",
            guards::HEADING
        );
        permissions::policy_edits("gatepost.toml", text, Purpose::Guard, settings)
    }
}

fn enablement_file(folders: &Folders) -> PathBuf {
    HOST.directory(folders).join("mcp-server-enablement.json")
}

fn trust_file(folders: &Folders) -> PathBuf {
    moved("GEMINI_CLI_TRUSTED_FOLDERS_PATH")
        .unwrap_or_else(|| HOST.directory(folders).join("trustedFolders.json"))
}
