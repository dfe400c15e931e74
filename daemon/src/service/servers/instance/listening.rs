//! A 2026 server says what has changed only on a `subscriptions/listen` stream, which a proxy or a
//! new deployment may end at any time.

use std::sync::{Arc, Weak};
use std::time::Duration;

use gatepost_proto::{ErrorCode, Result};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::Instance;
use crate::domain::{Era, Method, Reply, offers};
use crate::mcp::{CallEvent, Connection, Exchange, Request};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// Keeps a stream open until it is dropped.
pub struct Listening {
    _task: AbortOnDropHandle<()>,
}

struct Stream {
    connection: Arc<Connection>,
    params: Value,
    /// Whose lists it is about. None for a resource.
    lists_of: Weak<Instance>,
}

impl Listening {
    /// It does not wait to be acknowledged, since a server that never does so is still of use.
    pub async fn for_lists(
        instance: &Arc<Instance>,
        connection: &Arc<Connection>,
    ) -> Result<Option<Self>> {
        let announces = |list: &str| offers(&connection.capabilities, list, Some("listChanged"));
        let changes = ["tools", "prompts", "resources"].into_iter().filter(|list| announces(list));
        let filter: Map<_, _> =
            changes.map(|list| (format!("{list}ListChanged"), true.into())).collect();
        if connection.era == Era::Legacy || filter.is_empty() {
            return Ok(None);
        }
        let stream = Stream::new(connection, filter.into(), Arc::downgrade(instance));
        let exchange = stream.open().await?;
        Ok(Some(stream.keep_open(exchange, false)))
    }

    /// The error is the answer of a server that did not take the subscription.
    pub async fn for_resource(
        connection: &Arc<Connection>,
        uri: &str,
    ) -> Result<Self, Result<Reply>> {
        let stream =
            Stream::new(connection, json!({ "resourceSubscriptions": [uri] }), Weak::new());
        let mut exchange = stream.open().await.map_err(Err)?;
        acknowledgement(&mut exchange).await?;
        Ok(stream.keep_open(exchange, true))
    }
}

impl Stream {
    fn new(connection: &Arc<Connection>, filter: Value, lists_of: Weak<Instance>) -> Self {
        let params = json!({ "notifications": filter });
        Self { connection: connection.clone(), params, lists_of }
    }

    async fn open(&self) -> Result<Exchange> {
        self.connection.send(Request::own(Method::Listen, &self.params)).await
    }

    fn keep_open(self, exchange: Exchange, is_acknowledged: bool) -> Listening {
        let task = tokio::spawn(async move { _ = self.follow(exchange, is_acknowledged).await });
        Listening { _task: AbortOnDropHandle::new(task) }
    }

    /// Ends with the connection, or with a refusal that another try would meet too.
    async fn follow(&self, mut exchange: Exchange, mut is_acknowledged: bool) -> Option<()> {
        let (mut pause, mut reopened) = (FIRST_PAUSE, false);
        loop {
            let opened_at = Instant::now();
            let taken = if is_acknowledged { Ok(()) } else { acknowledgement(&mut exchange).await };
            match taken {
                Ok(()) => {
                    self.lists_of.upgrade().filter(|_| reopened).inspect(|it| it.lists_changed());
                    let _ = exchange.answer().await;
                }
                Err(Err(error)) if error.retryable || error.code == ErrorCode::OutcomeUnknown => {}
                Err(_) => return None,
            }
            self.lists_of.upgrade().inspect(|it| it.state.lock().may_have_missed = true);
            pause = if opened_at.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
            reopened = true;
            is_acknowledged = false;
            exchange = self.open().await.ok()?;
        }
    }
}

async fn acknowledgement(exchange: &mut Exchange) -> Result<(), Result<Reply>> {
    loop {
        match exchange.next().await {
            CallEvent::Acknowledged => return Ok(()),
            CallEvent::Done(end) => return Err(end),
            _ => {}
        }
    }
}
