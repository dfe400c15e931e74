//! The lists by which some agents admit or refuse a server by its name, command or URL.

use std::path::Path;

use gatepost_proto::Result;
use serde_json::Value;

use super::{
    listed::{Barrier, Listed},
    settings::Settings,
    wildcard,
};
use crate::documents::{items, texts, transport};

pub fn barrier(listed: &Listed, settings: &Settings) -> Result<Option<Barrier>> {
    let Listed { name, entry, .. } = *listed;
    let mut is_allowed = None;
    for (file, project) in &settings.layers(listed.host, listed.project) {
        // Another project's list of names goes on holding there by itself.
        let is_own = project.is_none() || listed.project.is_some();
        let denied = settings.get(file, &["deniedMcpServers"])?;
        let allowed = settings.get(file, &["allowedMcpServers"])?;
        let is_named = |list: &Value| items(list).any(|item| item["serverName"] == name);
        let is_url = entry["url"].is_string();
        if is_own && is_named(&denied) {
            return Ok(Some(Barrier::Off));
        }
        if !entry.is_null() && items(&denied).any(|item| may_deny(item, entry)) {
            return Ok(Some(by_target("deniedMcpServers", file, settings)));
        }
        if items(&allowed).any(|item| {
            item.get("serverCommand").is_some() || is_url && item.get("serverUrl").is_some()
        }) {
            return Ok(Some(by_target("allowedMcpServers", file, settings)));
        }
        if is_own && allowed.is_array() {
            is_allowed = Some(is_allowed == Some(true) || is_named(&allowed));
        }
    }
    Ok((is_allowed == Some(false)).then_some(Barrier::Off))
}

pub fn by_target(list: &str, file: &Path, settings: &Settings) -> Barrier {
    let file = settings.folders.shown(file);
    Barrier::ByTarget(format!("{list} in {file} goes by what an entry runs, which would change"))
}

/// Variables are not filled in and only hosts are compared, so a doubtful item counts as a match.
fn may_deny(item: &Value, entry: &Value) -> bool {
    let host_of = |url: &str| {
        let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
        let authority = rest.split(['/', '?']).next().unwrap_or_default();
        authority
            .rsplit('@')
            .next()
            .and_then(|it| it.split(':').next())
            .unwrap_or_default()
            .to_lowercase()
    };
    let (denied, own) = match (item["serverUrl"].as_str(), entry["url"].as_str()) {
        (Some(denied), Some(own)) => (host_of(denied), host_of(own)),
        (None, None) if item["serverCommand"].is_array() => (
            texts(&item["serverCommand"]).join(" "),
            transport::command(entry).unwrap_or_default().join(" "),
        ),
        _ => return false,
    };
    denied.contains("${") || own.contains("${") || wildcard::matches(&denied, &own)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deny_by_target_is_taken_to_match_unless_it_cannot() {
        let (url, program) = (
            json!({ "url": "https://me@Db.example.test:8/mcp" }),
            json!({ "command": "x", "args": ["y"] }),
        );
        assert!(may_deny(&json!({ "serverUrl": "https://*.example.test/*" }), &url));
        assert!(may_deny(&json!({ "serverCommand": ["x", "${ARGUMENT}"] }), &program));
        assert!(!may_deny(&json!({ "serverUrl": "https://other.test" }), &url));
        assert!(!may_deny(&json!({ "serverUrl": "*" }), &program));
        assert!(!may_deny(&json!({ "serverCommand": ["x"] }), &program));
    }
}
