//! What an agent is told without having asked, as rmcp is to carry it.

use rmcp::model::{CustomNotification, ServerNotification};
use serde_json::json;
use tokio::sync::mpsc::Receiver;

use super::agent::Agent;
use super::seal::{seal, sealed_params};
use crate::domain::{Notice, Object};

pub async fn tell_legacy_agent(agent: Agent, mut notices: Receiver<Notice>) {
    while let Some(notice) = notices.recv().await {
        if let Some(notification) = notification(notice) {
            agent.send(notification).await;
        }
    }
}

pub fn notification(notice: Notice) -> Option<ServerNotification> {
    let custom = |method: &str, params: &Object| {
        Some(CustomNotification::new(method, Some(sealed_params(params))).into())
    };
    let stub = match notice {
        Notice::ListChanged(list) => {
            json!({ "method": format!("notifications/{}/list_changed", list.capability()) })
        }
        Notice::Log(params) => return custom("notifications/message", &params),
        Notice::ElicitationCompleted(params) => {
            return custom("notifications/elicitation/complete", &params);
        }
        Notice::ResourceUpdated(params) => json!({
            "method": "notifications/resources/updated",
            "params": { "uri": params.read::<String>("uri")?, "_meta": seal(Some(&params)) },
        }),
    };
    serde_json::from_value(stub).ok()
}
