//! Resource subscriptions. A server hears of each resource once, however many sessions watch it.

use std::{collections::HashMap, sync::Arc};

use gatepost_proto::Result;
use scopeguard::ScopeGuard;
use serde_json::json;

use super::{Instance, listening::Listening};
use crate::domain::{Era, Method, Notice, Object, Reply, SessionId};
use crate::mcp::{Connection, Request};
use crate::runtime::spawn_if_running;
use crate::service::state::Session;

const MAX_SUBSCRIPTIONS: usize = 4096;

#[derive(Default)]
pub(super) struct Subscription {
    /// A 2026 agent may watch one resource on several streams.
    watchers: HashMap<SessionId, usize>,
    /// The `subscriptions/listen` that a 2026 server answers on.
    stream: Option<Listening>,
}

impl Instance {
    pub async fn subscribe(
        self: &Arc<Self>,
        connection: &Arc<Connection>,
        session: &Session,
        uri: &str,
        is_counted: bool,
    ) -> Result<Reply> {
        let is_first = {
            let subscriptions = &mut self.state.lock().subscriptions;
            if subscriptions.len() >= MAX_SUBSCRIPTIONS && !subscriptions.contains_key(uri) {
                let message = format!(
                    "{} has {MAX_SUBSCRIPTIONS} subscriptions, which is the limit",
                    self.label
                );
                bail!(LimitReached, message, "unsubscribe from some");
            }
            let watchers = &mut subscriptions.entry(uri.to_owned()).or_default().watchers;
            let is_first = watchers.is_empty();
            let count = watchers.entry(session.id.clone()).or_default();
            *count = if is_counted { *count + 1 } else { 1 };
            is_first
        };
        // The entry goes even if the server never answers, or the next to ask would be told that it had.
        let unconfirmed = scopeguard::guard((), |()| self.unsubscribe(&session.id, uri));
        let reply = if is_first {
            self.open(connection, uri, Some(session.id.clone())).await
        } else {
            Ok(Reply::result(&json!({})))
        };
        if matches!(reply, Ok(Reply::Result(_))) {
            ScopeGuard::into_inner(unconfirmed);
        }
        reply
    }

    pub fn unsubscribe(&self, session: &SessionId, uri: &str) {
        self.drop_watchers(|it, watcher, count| {
            count - usize::from(it == uri && watcher == session)
        });
    }

    pub(super) fn unsubscribe_all(&self, session: &SessionId) {
        self.drop_watchers(|_, watcher, count| if watcher == session { 0 } else { count });
    }

    /// A server that was started again has forgotten who watches what.
    pub(super) fn resubscribe(self: &Arc<Self>, connection: &Arc<Connection>) {
        for uri in self.state.lock().subscriptions.keys() {
            let instance = self.clone();
            let connection = connection.clone();
            let uri = uri.clone();
            tokio::spawn(async move { instance.open(&connection, &uri, None).await });
        }
    }

    /// An update may name a resource inside the one that is watched.
    pub(super) fn tell_subscribers(&self, params: &Object) {
        let Some(uri) = params.read::<String>("uri") else { return };
        let covers = |watched: &str| {
            uri.strip_prefix(watched.trim_end_matches('/'))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let state = self.state.lock();
        let watches = |session: &SessionId| {
            state.subscriptions.iter().any(|(watched, subscription)| {
                covers(watched) && subscription.watchers.contains_key(session)
            })
        };
        let watching = state.users.iter().filter(|(id, _)| watches(id));
        for session in watching.filter_map(|(_, session)| session.upgrade()) {
            session.tell(Notice::ResourceUpdated(params.clone()));
        }
    }

    async fn open(
        &self,
        connection: &Arc<Connection>,
        uri: &str,
        owner: Option<SessionId>,
    ) -> Result<Reply> {
        if connection.era == Era::Legacy {
            let request =
                Request { owner, ..Request::own(Method::Subscribe, &json!({ "uri": uri })) };
            return connection.send(request).await?.answer().await;
        }
        let stream = match Listening::for_resource(connection, uri).await {
            Ok(stream) => stream,
            Err(refusal) => return refusal,
        };
        if let Some(subscription) = self.state.lock().subscriptions.get_mut(uri) {
            subscription.stream = Some(stream);
        }
        Ok(Reply::result(&json!({})))
    }

    fn drop_watchers(&self, remaining: impl Fn(&str, &SessionId, usize) -> usize) {
        let legacy = self.connection().filter(|connection| connection.era == Era::Legacy);
        self.state.lock().subscriptions.retain(|uri, subscription| {
            subscription.watchers.retain(|watcher, count| {
                *count = remaining(uri, watcher, *count);
                *count > 0
            });
            if let Some(connection) = legacy.clone().filter(|_| subscription.watchers.is_empty()) {
                let request = Request::own(Method::Unsubscribe, &json!({ "uri": uri }));
                spawn_if_running(async move { connection.send(request).await?.answer().await });
            }
            !subscription.watchers.is_empty()
        });
    }
}
