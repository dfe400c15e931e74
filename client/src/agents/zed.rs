//! Zed.

use std::path::PathBuf;

use gatepost_proto::Result;
use serde_json::json;

use super::*;
use crate::documents::{Document, Edit, Edits, Purpose, at};

pub const HOST: Host = Host(&Zed);

static FACTS: Facts = Facts {
    name: "zed",
    directory,
    files: &["settings.json"],
    project_files: &[".zed/settings.json"],
    table: "context_servers",
    timeout: Timeout::CallSeconds,
    handover: Handover::Special,
    ..USUAL
};

struct Zed;

impl Conventions for Zed {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn file_defaults(&self, document: &Document) -> FileDefaults {
        let call_timeout = seconds(&document.get(&at(&["context_server_timeout"])));
        FileDefaults { call_timeout, ..FileDefaults::default() }
    }

    /// Zed has no pattern for all of a server's tools, so each is named.
    fn stance(&self, listed: &Listed, settings: &Settings) -> Result<Stance> {
        let mut stance = Stance::new(format!("mcp:{}:", listed.name));
        let file = HOST.main_file(settings.folders);
        let permissions = settings.get(&file, &["agent", "tool_permissions"])?;
        let named = permissions["tools"].as_object().into_iter().flatten();
        let named = named
            .filter(|(tool, _)| tool.starts_with("mcp:"))
            .map(|(tool, own)| (tool.as_str(), own));
        for (pattern, own) in named.chain([("mcp:*", &permissions)]) {
            match own["default"].as_str() {
                Some("allow") => stance.add(pattern, Permission::Allow, &file, true),
                Some("deny") => stance.add(pattern, Permission::Deny, &file, true),
                Some(_) => stance.add(pattern, Permission::Ask, &file, true),
                None => {}
            }
        }
        let tables = at(&["agent", "tool_permissions", "tools"]);
        let each = EachTool::InTable { tables, prefix: stance.prefix.clone(), key: "default" };
        stance.each_tool = Some((file, each));
        Ok(stance)
    }

    fn guards(&self, settings: &Settings) -> Result<Edits> {
        let list = at(&["agent", "tool_permissions", "tools", "terminal", "always_deny"]);
        let edit = Edit::push(list, json!({ "pattern": guards::any_command() }));
        Ok(vec![edit.to(&HOST.main_file(settings.folders), Purpose::Guard)])
    }
}

fn directory(folders: &Folders) -> PathBuf {
    match (cfg!(windows), cfg!(target_os = "macos")) {
        (true, _) => folders.config.join("Zed"),
        (_, true) => folders.home.join(".config/zed"),
        _ => folders.config.join("zed"),
    }
}
