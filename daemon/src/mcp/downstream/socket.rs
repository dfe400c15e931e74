//! MCP as lines on an upgraded connection of an agent socket.
//!
//! rmcp takes the handshake and checks the first request that has a new `_meta`. Requests like
//! that one go straight to the relay, and their replies straight to the socket.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;
use std::{future, io};

use futures::{StreamExt, stream::BoxStream};
use parking_lot::Mutex;
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, RequestId, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::AbortHandle;
use tokio::time::timeout;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::agent::{Agent, Channel};
use super::handler::Handler;
use super::inbound::{Inbound, Relayed, refusal};
use super::relay::Relay;
use super::respond::respond;
use super::seal::unseal;
use super::subscription::is_early_acknowledgement;
use crate::domain::{ByteBudget, CANCELLED, INVALID_REQUEST};
use crate::mcp::{lines, outbox::Outbox};

/// How long requests may run on after the agent has closed its end. rmcp gives its own as long.
const LAST_ANSWERS: Duration = Duration::from_secs(5);

/// Serves one agent until it leaves or `stop` is cancelled.
pub async fn serve_stream(
    stream: impl AsyncRead + AsyncWrite + Send + 'static,
    relay: Arc<dyn Relay>,
    budget: &ByteBudget,
    stop: CancellationToken,
) {
    let (source, sink) = tokio::io::split(stream);
    let outbox = Arc::new(Outbox::new(sink, budget));
    let channel = Arc::new(Channel { outbox: Some(Arc::downgrade(&outbox)), ..Channel::default() });
    let handler = Arc::new(Handler::of(relay.clone(), channel.clone()));
    let hung_up = channel.hung_up.clone();
    let requests = Arc::new(Requests {
        relay,
        channel,
        stop,
        running: Mutex::default(),
        tasks: TaskTracker::new(),
    });
    let lines = lines::read(source, budget, None, Inbound::all);
    let transport = SocketTransport {
        lines: lines.take_until(hung_up.clone().cancelled_owned()).boxed(),
        handler: handler.clone(),
        requests: requests.clone(),
        batch: VecDeque::new(),
    };
    let through_rmcp = async {
        if let Ok(service) = handler.serve_with_ct(transport, requests.stop.child_token()).await {
            let _ = service.waiting().await;
        }
        hung_up.cancel();
    };
    let last_answers = async {
        hung_up.cancelled().await;
        requests.tasks.close();
        let _ = timeout(LAST_ANSWERS, requests.tasks.wait()).await;
        requests.running.lock().drain().for_each(|(_, task)| task.abort());
    };
    tokio::join!(through_rmcp, last_answers);
    if let Some(outbox) = Arc::into_inner(outbox) {
        outbox.close().await;
    }
    requests.stop.cancel();
}

/// The requests of one agent that do not pass through rmcp.
struct Requests {
    relay: Arc<dyn Relay>,
    channel: Arc<Channel>,
    stop: CancellationToken,
    running: Mutex<HashMap<RequestId, AbortHandle>>,
    tasks: TaskTracker,
}

impl Requests {
    fn start(self: &Arc<Self>, Relayed { id, method, params, .. }: Relayed, agent: Agent) {
        let requests = self.clone();
        let own_id = id.clone();
        let mut running = self.running.lock();
        let task = self.tasks.spawn(async move {
            let reply = respond(&*requests.relay, method, params, &agent, &requests.stop).await;
            requests.channel.answer(&own_id, &reply);
            requests.running.lock().remove(&own_id);
        });
        running.insert(id, task.abort_handle());
    }

    fn cancel(&self, id: &Value) {
        let id = serde_json::from_value(id.clone()).ok();
        id.and_then(|id: RequestId| self.running.lock().remove(&id)).inspect(AbortHandle::abort);
    }
}

/// Lines are read only when rmcp asks for one, so all requests start in the order of their arrival.
struct SocketTransport {
    lines: BoxStream<'static, Vec<Inbound>>,
    handler: Arc<Handler>,
    requests: Arc<Requests>,
    batch: VecDeque<Inbound>,
}

impl SocketTransport {
    /// Gives what is left of the message for rmcp.
    fn take(&self, inbound: Inbound) -> Option<ClientJsonRpcMessage> {
        let channel = &self.requests.channel;
        let refuse = |refusal: Value| channel.write(refusal.to_string().into());
        let (stub, relayed) = match inbound {
            Inbound::Refused(refusal) => {
                refuse(refusal);
                return None;
            }
            Inbound::Other(message) => (message, None),
            Inbound::Relayed(request) => match self.handler.known_agent(&request) {
                Some(agent) => {
                    self.requests.start(*request, agent);
                    return None;
                }
                None => (request.stub(false), Some(request)),
            },
        };
        if stub["method"] == CANCELLED {
            self.requests.cancel(&stub["params"]["requestId"]);
        }
        // It is decoded from text, as over HTTP, since each kind of source compiles all of rmcp's model again.
        let mut message = serde_json::from_slice(stub.to_string().as_bytes()).ok();
        match (&mut message, relayed) {
            (Some(ClientJsonRpcMessage::Request(request)), Some(relayed)) => {
                request.request.extensions_mut().insert((relayed, channel.clone()));
            }
            (None, _) if !stub["id"].is_null() => {
                let fault = "is not a JSON-RPC 2.0 request with an object as its params";
                refuse(refusal(&stub["id"], INVALID_REQUEST, fault));
            }
            _ => {}
        }
        message
    }
}

impl Transport<RoleServer> for SocketTransport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let stub = json!(message);
        if !is_early_acknowledgement(&stub) {
            self.requests.channel.write(unseal(stub, || None));
        }
        future::ready(Ok(()))
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            while let Some(inbound) = self.batch.pop_front() {
                if let Some(message) = self.take(inbound) {
                    return Some(message);
                }
            }
            let Some(batch) = self.lines.next().await else { break };
            self.batch = batch.into();
        }
        // Requests run on for some seconds after the agent's end of input, but approvals must not.
        self.requests.channel.hung_up.cancel();
        None
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
