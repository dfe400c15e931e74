//! Sending the inventory that the administrator's policy asks for.

use std::{collections::HashMap, time::Duration};

use bytes::Bytes;
use gatepost_proto::{ServerState, ServerStatus};
use http::Method;
use serde_json::json;

use super::policy::AdminPolicy;
use crate::{domain::Digest, service::servers::Servers};

const GATHERING: Duration = Duration::from_millis(200);

/// Tells each `report_url` what is attached, whenever that differs from what it was last told.
pub async fn keep_reporting(policy: &AdminPolicy, servers: &Servers) {
    let client = &policy.client;
    let mut version = servers.version();
    let mut checked_at = policy.watch_checks();
    let mut told = HashMap::<String, Digest>::new();
    loop {
        tokio::select! {
            _ = version.changed() => {}
            _ = checked_at.changed() => {}
        }
        let admin = client.config.get().last_known_admin().clone();
        let urls = Vec::from_iter(admin.documents().filter_map(|it| it.report_url.as_ref()));
        // Until a session has started, nothing is attached and nothing need be sent.
        if urls.is_empty() || checked_at.borrow().is_none() {
            continue;
        }
        tokio::time::sleep(GATHERING).await;
        let inventory = Bytes::from(inventory(&admin.user, servers.statuses()));
        let digest = Digest::of([&inventory]);
        for url in urls {
            if told.get(url.url().as_str()) == Some(&digest) {
                continue;
            }
            match client.ask(Method::POST, url, inventory.clone()).await {
                Ok(_) => drop(told.insert(url.url().to_string(), digest)),
                Err(error) => tracing::warn!(%url, %error, "cannot report the inventory"),
            }
        }
    }
}

fn inventory(user: &str, servers: Vec<ServerStatus>) -> String {
    let attached =
        servers.into_iter().filter(|server| !server.api && server.state == ServerState::Attached);
    let servers =
        attached.map(|it| json!({ "label": it.label, "target": it.target, "tools": it.tools }));
    json!({ "user": user, "servers": Vec::from_iter(servers) }).to_string()
}
