//! Codex.

mod hooks;
mod permissions;
mod rules;
mod sandbox;

use std::path::PathBuf;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use gatepost_proto::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::*;
use crate::documents::{At, Document, Edit, Edits, Purpose, at, files_in, members::is_local};

pub const HOST: Host = Host(&Codex);

static FACTS: Facts = Facts {
    name: "codex",
    programs: &["codex"],
    packages: &["@openai/codex"],
    directory: |folders| folders.in_home(".codex", "CODEX_HOME"),
    files: &["config.toml"],
    project_files: &[".codex/config.toml"],
    system_directory: Some(["/etc/codex", "/etc/codex", r"C:\ProgramData\OpenAI\Codex"]),
    system_settings: &["config.toml", "managed_config.toml"],
    table: "mcp_servers",
    merges_entries: true,
    handover: Handover::Special,
    passes_only_named_variables: true,
    shell_variable: Some("CODEX_THREAD_ID"),
    around_name: ["mcp__", "__"],
    ..USUAL
};

struct Codex;

impl Conventions for Codex {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn hooks(&self) -> Option<&'static dyn Hooks> {
        Some(&hooks::CodexHooks)
    }

    fn table_of_projects(&self, folders: &Folders) -> Option<(PathBuf, At)> {
        Some((HOST.main_file(folders), at(&["projects"])))
    }

    /// Each of its profiles has a file.
    fn further_settings(&self, folders: &Folders) -> Vec<PathBuf> {
        files_in(&HOST.directory(folders), ".config.toml")
    }

    fn file_defaults(&self, document: &Document) -> FileDefaults {
        const PORT: &str = "mcp_oauth_callback_port";
        const URL: &str = "mcp_oauth_callback_url";
        let mut passed_over = document.keys(&[]);
        passed_over.retain(|key| key.starts_with("mcp_oauth") && key != PORT && key != URL);
        let url = document.get(&at(&[URL]));
        if url.as_str().is_some_and(|url| !is_local(url)) {
            passed_over.push(format!("{URL}, which is off this machine"));
            return FileDefaults { passed_over, ..FileDefaults::default() };
        }
        let sign_in = json!({ "callback_port": document.get(&at(&[PORT])), "callback_url": url });
        FileDefaults { sign_in, passed_over, ..FileDefaults::default() }
    }

    fn call_timeout(&self, entry: &Value) -> Option<f64> {
        seconds(&entry["tool_timeout_sec"])
    }

    fn redirect_uri(&self, redirect: &Redirect) -> Option<String> {
        let id = redirect.has_client.then(|| callback_id(redirect.server_url));
        Some(format!("http://127.0.0.1:{}/callback{}", redirect.port?, id.unwrap_or_default()))
    }

    fn barrier(&self, _: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        let Some(file) = HOST.system_directory().map(|it| it.join("requirements.toml")) else {
            return Ok(None);
        };
        let reason =
            format!("{} admits servers by what they run, which would change", file.display());
        Ok(settings.get(&file, &["mcp_servers"])?.is_object().then_some(Barrier::ByTarget(reason)))
    }

    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        permissions::stance(listed, settings)
    }

    fn shell_rules(&self, settings: &Settings) -> Result<Vec<ShellRule>> {
        rules::of_shell(settings)
    }

    fn sandbox_needs(
        &self,
        command: &[String],
        settings: &Settings,
    ) -> Result<Option<SandboxNeeds>> {
        sandbox::needs(command, settings).map(Some)
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        let pattern = json!([guards::spellings(), guards::COMMANDS]);
        let text = format!(
            "{}\nprefix_rule(pattern = {pattern}, decision = \"forbidden\")\n",
            guards::HEADING
        );
        let rules = HOST.directory(settings.folders).join("rules").join(rules::GUARDS);
        let variable = at(&["shell_environment_policy", "set", guards::AGENT_VARIABLE]);
        Ok(vec![
            Edit::File { text }.to(&rules, Purpose::Guard),
            Edit::set(variable, HOST.name()).to(&HOST.main_file(settings.folders), Purpose::Guard),
        ])
    }
}

/// Codex ends the address with a digest of the server's URL.
fn callback_id(url: &str) -> String {
    let slash = if url.matches('/').count() == 2 { "/" } else { "" };
    format!("/{}", URL_SAFE_NO_PAD.encode(&Sha256::digest([url, slash].concat())[..9]))
}
