//! One request to a server, from when it is written to its answer.

use std::{future::poll_fn, sync::Arc, task::Poll, time::Duration};

use gatepost_proto::Result;
use rmcp::model::RequestId;

use super::Connection;
use crate::domain::{METHOD_NOT_FOUND, Object, Payload, Reply, TaskMethod, describe_error, task};
use crate::mcp::upstream::{in_flight::CallEvent, refusal::Refusal};
use crate::runtime::spawn_if_running;

const LATE_TASK_WAIT: Duration = Duration::from_secs(30);

/// A request that a server has been sent. Dropping it before its answer cancels the request.
pub struct Exchange {
    pub(super) connection: Arc<Connection>,
    pub(super) id: RequestId,
    /// Whether the server may still answer with a task that nobody has heard of.
    pub(super) awaits_task: bool,
}

impl Exchange {
    /// This is cancel-safe. It must not be called again after [`CallEvent::Done`].
    pub async fn next(&mut self) -> CallEvent {
        let board = &self.connection.board;
        let event = poll_fn(|context| {
            board.with(&self.id, |request| request.poll(context)).unwrap_or(Poll::Pending)
        });
        let event = event.await;
        self.awaits_task &= !matches!(event, CallEvent::Task(_) | CallEvent::Done(_));
        event
    }

    /// The answer, for a request whose other events mean nothing.
    pub async fn answer(mut self) -> Result<Reply> {
        let reply = self.end().await;
        // Many servers lack one list or another, and say so each time that it is read.
        if !matches!(&reply, Ok(Reply::Error(error)) if describe_error(error).0 == METHOD_NOT_FOUND)
        {
            self.check_session(&reply).await;
        }
        reply
    }

    /// Closes the connection if this ending shows that its session is gone. Says whether the
    /// request is also known not to have run, so that it may be sent again.
    pub async fn check_session(self, reply: &Result<Reply>) -> bool {
        let connection = self.connection.clone();
        match self.into_refusal(reply) {
            Some(refusal) => Box::pin(connection.check_session(refusal)).await,
            None => false,
        }
    }

    pub(super) async fn refusal(mut self) -> Option<Refusal> {
        let reply = self.end().await;
        self.into_refusal(&reply)
    }

    fn into_refusal(self, reply: &Result<Reply>) -> Option<Refusal> {
        Refusal::of(self.connection.board.with(&self.id, |request| request.refusal)?, reply)
    }

    async fn end(&mut self) -> Result<Reply> {
        loop {
            if let CallEvent::Done(reply) = self.next().await {
                return reply;
            }
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let (connection, id) = (&self.connection, &self.id);
        if self.awaits_task {
            connection.wire.cancel(id);
            spawn_if_running(cancel_late_task(Self {
                connection: connection.clone(),
                id: id.clone(),
                awaits_task: false,
            }));
        } else if connection.board.remove(id) {
            connection.wire.cancel(id);
        }
    }
}

/// A cancellation may cross the answer that names a task, which nobody would then ever end.
async fn cancel_late_task(mut exchange: Exchange) {
    let cancel = async {
        loop {
            match exchange.next().await {
                CallEvent::Done(_) => return None,
                CallEvent::Task(result) => {
                    let id = task::created_in(&result)?.read("taskId")?;
                    let connection = exchange.connection.clone();
                    let cancelling = connection.about_task(
                        TaskMethod::Cancel,
                        id,
                        Object::default(),
                        Payload::empty_object(),
                    );
                    return cancelling.await.ok();
                }
                _ => {}
            }
        }
    };
    let _ = tokio::time::timeout(LATE_TASK_WAIT, Box::pin(cancel)).await;
    // The server has been told already.
    exchange.connection.board.remove(&exchange.id);
}
