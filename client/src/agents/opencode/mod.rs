//! OpenCode. Kilo was made from it, and uses what is public here.

pub mod denies;
pub mod guards;
mod hooks;
mod permissions;
mod providers;
mod sandbox;

use std::path::PathBuf;

use gatepost_proto::Result;
use serde_json::Value;

use super::*;
use crate::documents::{At, Document, Edits, at, items, transport::describes_server};

pub const HOST: Host = Host(&Opencode);

pub const FAMILY: Facts = Facts {
    table: "mcp",
    merges_entries: true,
    form: Form::CommandList,
    syntax: Syntax::BareBraces,
    timeout: Timeout::AnyMilliseconds,
    gives_roots: Some(true),
    around_name: ["", "_"],
    // An allow of `git_*` covers `git_prod` too.
    allow_separator: "_",
    handover: Handover::Special,
    server_lists: &[&["policies"], &["experimental", "policies"]],
    ..USUAL
};

static FACTS: Facts = Facts {
    name: "opencode",
    programs: &["opencode", "opencode2"],
    packages: &["opencode-ai", "@opencode/cli"],
    directory: |folders| folders.dot_config().join("opencode"),
    files: &["opencode.json", "opencode.jsonc", "config.json"],
    other_files,
    project_files: &[
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        "opencode.json",
        "opencode.jsonc",
    ],
    shell_variable: Some("OPENCODE"),
    ..FAMILY
};

struct Opencode;

impl Conventions for Opencode {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn hooks(&self) -> Option<&'static dyn Hooks> {
        Some(&hooks::OpencodeHooks)
    }

    fn tables(&self, file: &File, document: &Document) -> Vec<Table> {
        let first = Table { settings: &["servers", "timeout"], ..file.table(at(&["mcp"])) };
        let nested = has_nested_servers(document).then(|| file.table(at(&["mcp", "servers"])));
        [first].into_iter().chain(nested).collect()
    }

    fn table_for_new_entries(&self, document: &Document) -> Option<At> {
        let is_second_version =
            has_nested_servers(document) || document.get(&at(&["permissions"])).is_array();
        is_second_version.then(|| at(&["mcp", "servers"]))
    }

    fn file_defaults(&self, document: &Document) -> FileDefaults {
        let general = document.get(&at(&["mcp", "timeout"]));
        let experimental = document.get(&at(&["experimental", "mcp_timeout"]));
        FileDefaults {
            call_timeout: of_phase(&general, "execution").or(experimental.as_f64()),
            start_timeout: of_phase(&general, "startup"),
            ..FileDefaults::default()
        }
    }

    fn call_timeout(&self, entry: &Value) -> Option<f64> {
        of_phase(&entry["timeout"], "execution")
    }

    fn start_timeout(&self, entry: &Value) -> Option<f64> {
        of_phase(&entry["timeout"], "startup")
    }

    fn redirect_uri(&self, redirect: &Redirect) -> Option<String> {
        let port = redirect.port.or(redirect.has_client.then_some("19876"))?;
        Some(format!("http://127.0.0.1:{port}/mcp/oauth/callback"))
    }

    fn barrier(&self, listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
        let uses = [
            ("mcp.use", listed.name.to_owned()),
            ("integration.use", format!("mcp:{}", listed.name)),
        ];
        let is_about = |policy: &&Value| {
            let fits = |key: &str, text: &str| {
                wildcard::matches(policy[key].as_str().unwrap_or_default(), text)
            };
            uses.iter()
                .any(|(action, resource)| fits("action", action) && fits("resource", resource))
        };
        for file in listed.own_layers(settings) {
            let lists = [
                settings.get(&file, &["policies"])?,
                settings.get(&file, &["experimental", "policies"])?,
            ];
            if lists
                .iter()
                .flat_map(items)
                .rfind(is_about)
                .is_some_and(|last| last["effect"] == "deny")
            {
                return Ok(Some(Barrier::Off));
            }
        }
        Ok(None)
    }

    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        permissions::stance(listed, settings)
    }

    fn shell_rules(&self, settings: &Settings) -> Result<Vec<ShellRule>> {
        denies::of_shell(HOST, settings)
    }

    fn denied_files(&self, settings: &Settings) -> Result<Vec<DeniedFiles>> {
        denies::of_files(HOST, settings)
    }

    fn sandbox_needs(
        &self,
        command: &[String],
        settings: &Settings,
    ) -> Result<Option<SandboxNeeds>> {
        sandbox::needs(command, settings).map(Some)
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        guards::edits(HOST, &super::guards::ALLOWING, settings)
    }

    fn outranks_guards(&self, document: &Document) -> bool {
        !guards::refuses_all(document)
    }
}

fn other_files(folders: &Folders) -> Vec<PathBuf> {
    let directories = [Some(folders.home.join(".opencode")), moved("OPENCODE_CONFIG_DIR")];
    let within =
        |directory: PathBuf| ["opencode.json", "opencode.jsonc"].map(|it| directory.join(it));
    directories.into_iter().flatten().flat_map(within).chain(moved("OPENCODE_CONFIG")).collect()
}

/// OpenCode 2 has them one level down. OpenCode 1 could have a server of that name.
fn has_nested_servers(document: &Document) -> bool {
    let nested = document.get(&at(&["mcp", "servers"]));
    nested.is_object() && !describes_server(&nested)
}

/// A timeout is one number, or a table with one for each phase.
fn of_phase(timeout: &Value, phase: &str) -> Option<f64> {
    timeout.as_f64().or(timeout[phase].as_f64())
}
