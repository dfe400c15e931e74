//! A 2026 agent's `subscriptions/listen`.
//!
//! rmcp acknowledges the request before its handler runs, when no server has been asked to watch
//! anything. An update in between would be lost. So the transports drop that acknowledgement, and
//! one is sent from here.

use std::time::Duration;

use rmcp::model::{CustomNotification, ServerNotification};
use rmcp::service::SubscriptionContext;
use serde_json::{Value, json};
use tokio::{sync::oneshot, time::timeout};

use super::notices::notification;
use super::relay::Relay;
use super::seal::{SEAL, sealed_params};
use crate::domain::{Object, json::raw};
use crate::mcp::meta::SUBSCRIPTION_ID;

pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// An agent may do nothing until it is acknowledged, so a slow server is not waited for any longer.
const MAX_DELAY: Duration = Duration::from_secs(5);

/// Tells the agent of changes until it cancels, or its session ends.
pub async fn serve(relay: &dyn Relay, context: &SubscriptionContext) {
    let uris = context.accepted().resource_subscriptions.clone().unwrap_or_default();
    let (watching, is_watching) = oneshot::channel();
    let mut notices = relay.notices();
    let tell = async {
        let _ = timeout(MAX_DELAY, is_watching).await;
        let _ = context.request_context().peer.send_notification(acknowledgement(context)).await;
        while let Some(notice) = notices.recv().await {
            if let Some(notification) = notification(notice) {
                // The sink refuses what this subscription did not ask for.
                let _ = context.sink().send(notification).await;
            }
        }
    };
    tokio::select! {
        () = context.cancelled() => {}
        () = relay.watch(uris, watching) => {}
        () = tell => {}
    }
}

fn acknowledgement(context: &SubscriptionContext) -> ServerNotification {
    let accepted = Object::default().with("notifications", raw(context.accepted()));
    let mut params = sealed_params(&accepted);
    params["_meta"][SUBSCRIPTION_ID] = json!(context.request_context().id);
    CustomNotification::new(ACKNOWLEDGED, Some(params)).into()
}

/// Whether this is rmcp's own acknowledgement, which has no seal.
pub fn is_early_acknowledgement(stub: &Value) -> bool {
    stub["method"] == ACKNOWLEDGED && stub["params"]["_meta"].get(SEAL).is_none()
}
