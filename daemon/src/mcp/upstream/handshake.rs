//! Finding out which era a server speaks, and greeting it.

use std::sync::{Arc, atomic::Ordering::Relaxed};
use std::time::Duration;

use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, StreamExt};
use gatepost_proto::{Error, ErrorCode, Name, VERSION};
use rmcp::RoleClient;
use rmcp::model::{ClientConfig, ProtocolVersion, RequestId};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, serve_client_with_lifecycle_and_ct,
};
use rmcp::transport::Transport;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::Connection;
use super::http::HttpClient;
use super::observer::Observer;
use super::pipe::{Pipe, PipeTransport};
use super::sender::HttpSender;
use super::sse;
use super::switchboard::Switchboard;
use super::wire::{Wire, cause_of};
use crate::domain::{Era, Object, Payload, Reply, apps, json, task};
use crate::mcp::{
    envelope,
    frame::{Kind, Parsed},
    meta::{self, CAPABILITIES, CLIENT_INFO, PROTOCOL_VERSION},
};

const PROBE_TICK: Duration = Duration::from_millis(100);

/// All that a greeting needs besides the channel.
pub struct Dial {
    pub label: Name,
    pub observer: Arc<dyn Observer>,
    /// The era to speak. Found out if absent.
    pub era: Option<Era>,
    /// The revision to ask for, if the owner has fixed one.
    pub revision: Option<String>,
    /// How long a server may sit on a probe that it has read before it counts as an old one.
    pub patience: Duration,
    pub has_roots: bool,
    /// Whether the server is told that its agents show apps.
    pub has_apps: bool,
    /// Set when a server answers the probe as one of 2026, after its patience has run out.
    pub answered_late: CancellationToken,
}

/// What a pipe's server made of `server/discover`.
enum Probed {
    Speaks(Era),
    Closed,
    Silent,
}

pub struct Failed {
    pub error: Error,
    /// An era that may fare better on a new channel.
    pub try_era: Option<Era>,
}

/// The protocol's own task, which ends when this is dropped.
pub struct Running {
    stop: DropGuard,
    stopped: Shared<BoxFuture<'static, ()>>,
}

impl Running {
    pub async fn closed(&self) {
        self.stopped.clone().await;
    }

    pub async fn close(self) {
        drop(self.stop);
        self.stopped.await;
    }
}

type Greeted = Result<(Arc<Connection>, Running), Failed>;

impl Dial {
    pub async fn pipe(&self, mut pipe: Pipe) -> Greeted {
        if let Some(era) = self.era {
            return self.greet_on(pipe, era).await;
        }
        // An old server may exit on a method that it does not know, or break and show that only later.
        let unprobed = |error| Failed { error, try_era: Some(Era::Legacy) };
        let board = Switchboard::new(&self.label, &self.observer);
        match self.probe(&mut pipe, &board).await {
            Probed::Speaks(era) => {
                self.greet_with(pipe, board, era).await.map_err(|failed| unprobed(failed.error))
            }
            Probed::Closed => Err(unprobed(self.closed())),
            Probed::Silent => self.greet_silent(pipe, board).await,
        }
    }

    /// A server that has not answered the probe may be an old one that ignores it. It may also be
    /// a new one that is still starting behind a relay such as `docker run -i`, which reads at once.
    async fn greet_silent(&self, pipe: Pipe, board: Arc<Switchboard>) -> Greeted {
        let late_answer = self.answered_late.clone();
        let (lent, kept) = pipe.lend(move |line| {
            if era_in_answer(line) == Some(Era::Modern) {
                late_answer.cancel();
            }
        });
        let ignores_initialize = async {
            self.answered_late.cancelled().await;
            sleep(self.patience).await;
        };
        let failed = tokio::select! {
            greeted = self.greet_with(lent, board, Era::Legacy) => match greeted {
                Ok(greeted) => return Ok(greeted),
                Err(failed) => failed,
            },
            () = ignores_initialize => Failed { error: self.closed(), try_era: None },
        };
        let was_refused = failed.try_era == Some(Era::Modern);
        if was_refused || self.answered_late.is_cancelled() {
            // The same process goes on, since another would be as slow to start.
            if let Ok(Ok(greeted)) = timeout(self.patience, self.greet_on(kept, Era::Modern)).await
            {
                return Ok(greeted);
            }
        }
        Err(Failed { try_era: self.era_for_new_process(), ..failed })
    }

    /// The era in which to greet a new process, after one has ended during its greeting.
    pub fn era_for_new_process(&self) -> Option<Era> {
        let era = if self.answered_late.is_cancelled() { Era::Modern } else { Era::Legacy };
        self.era.is_none().then_some(era)
    }

    /// However the server turns `server/discover` away, `initialize` is tried on a new transport.
    pub async fn http(&self, sender: Arc<dyn HttpSender>) -> Greeted {
        let modern = async { self.post_greeting(&sender, Era::Modern).await.0 };
        let modern = match self.era {
            Some(Era::Legacy) => None,
            Some(Era::Modern) => Some(modern.await),
            None => timeout(self.patience * 2, modern).await.ok(),
        };
        let refusal = match modern {
            Some(Err(Failed { error, .. })) if self.revision.is_none() && is_by_server(&error) => {
                Some(error)
            }
            Some(greeted) => return greeted,
            None => None,
        };
        self.legacy_http(&sender).await.map_err(|Failed { error, try_era }| {
            let is_unexplained = error.code == ErrorCode::ServerError && !error.retryable;
            match refusal {
                // A new server may refuse `initialize` before it looks at the credential.
                Some(refusal) if is_unexplained && is_about_credential(&refusal) => {
                    Failed { error: refusal, try_era: None }
                }
                Some(_) => Failed { error, try_era: None },
                None => {
                    Failed { try_era: try_era.or(is_unexplained.then_some(Era::Modern)), error }
                }
            }
        })
    }

    async fn legacy_http(&self, sender: &Arc<dyn HttpSender>) -> Greeted {
        let failed = match self.post_greeting(sender, Era::Legacy).await {
            (Err(failed), true) => failed,
            (greeted, _) => return greeted,
        };
        match sse::open_legacy(sender.clone()).await {
            Ok(pipe) => self.greet_on(pipe, Era::Legacy).await,
            Err(error) if error.needs_sign_in() => Err(Failed { error, try_era: None }),
            Err(_) => Err(failed),
        }
    }

    /// Also says whether the server refused as one does that speaks only HTTP+SSE.
    async fn post_greeting(&self, sender: &Arc<dyn HttpSender>, era: Era) -> (Greeted, bool) {
        let board = Switchboard::new(&self.label, &self.observer);
        let client =
            HttpClient { sender: sender.clone(), board: board.clone(), may_be_sse: Arc::default() };
        let may_be_sse = client.may_be_sse.clone();
        let greeted = self.greet(client.into_transport(), board, era).await;
        (greeted, may_be_sse.load(Relaxed))
    }

    async fn greet_on(&self, pipe: Pipe, era: Era) -> Greeted {
        self.greet_with(pipe, Switchboard::new(&self.label, &self.observer), era).await
    }

    async fn greet_with(&self, pipe: Pipe, board: Arc<Switchboard>, era: Era) -> Greeted {
        self.greet(PipeTransport::new(pipe, &board), board, era).await
    }

    /// rmcp's own probe gives up ten seconds after the start, which takes a slow start for an old
    /// server. This one counts only the time since the server read it.
    async fn probe(&self, pipe: &mut Pipe, board: &Arc<Switchboard>) -> Probed {
        let params = meta::with_hop(Object::default(), &own_meta(&json!({})));
        let id = RequestId::String("gatepost-probe".into());
        if (pipe.write)(envelope::request(&id, "server/discover", &params)).await.is_err() {
            return Probed::Closed;
        }
        let mut read_at = Instant::now();
        while read_at.elapsed() < self.patience {
            if let Ok(line) = timeout(PROBE_TICK, pipe.incoming.next()).await {
                let Some(line) = line else { return Probed::Closed };
                match era_in_answer(&line) {
                    Some(era) => return Probed::Speaks(era),
                    None => drop(board.receive(line, None)),
                }
            }
            if (pipe.is_starting)() {
                read_at = Instant::now();
            }
        }
        Probed::Silent
    }

    async fn greet(
        &self,
        transport: impl Transport<RoleClient> + 'static,
        board: Arc<Switchboard>,
        era: Era,
    ) -> Greeted {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        let lifecycle = match era {
            Era::Legacy => ClientLifecycleMode::Initialize,
            Era::Modern => ClientLifecycleMode::Discover { preferred_versions },
        };
        let stop = board.stop.clone();
        let client = self.client_info();
        let guard = stop.clone().drop_guard();
        let own_meta = own_meta(&json!(client.capabilities));
        let service = serve_client_with_lifecycle_and_ct(client, transport, lifecycle, stop).await;
        let service = service.map_err(|error| self.explain(error, era, &board))?;

        let is_legacy =
            service.peer_info().is_none_or(|info| info.protocol_version.has_initialize());
        let wire = board.wire.get().cloned().unwrap_or_else(|| Wire::Http(service.peer().clone()));
        let _ = board.wire.set(wire.clone());
        let hello = board.hello();
        let versions: Vec<ProtocolVersion> = hello.read("supportedVersions").unwrap_or_default();
        let is_earlier = |version: &ProtocolVersion| {
            ProtocolVersion::KNOWN_VERSIONS.contains(version) && version.has_initialize()
        };
        let era = if is_legacy { Era::Legacy } else { Era::Modern };
        let capabilities =
            hello.get("capabilities").map_or_else(|| json::raw(&()), Payload::detached);
        let connection = Connection {
            offers_tasks: task::are_offered(era, &capabilities),
            has_apps: self.has_apps,
            has_both_eras: !is_legacy && versions.iter().any(is_earlier),
            label: self.label.clone(),
            era,
            capabilities,
            instructions: hello.read("instructions"),
            wire,
            board,
            own_meta: if is_legacy { Object::default() } else { own_meta },
            has_roots: self.has_roots,
            state: Default::default(),
        };
        let stopped = service.waiting().map(drop).boxed().shared();
        Ok((Arc::new(connection), Running { stop: guard, stopped }))
    }

    /// A 2025 server is greeted once for all sessions, so it hears of all that any might answer.
    fn client_info(&self) -> ClientConfig {
        let mut capabilities = json!({ "sampling": {}, "elicitation": { "form": {}, "url": {} } });
        if self.has_roots {
            capabilities["roots"] = json!({ "listChanged": true });
        }
        if self.has_apps {
            capabilities["extensions"] = json!({ apps::EXTENSION: apps::capability() });
        }
        let fixed = self.revision.as_deref().filter(|_| self.era == Some(Era::Legacy));
        let info = json!({
            "protocolVersion": fixed.unwrap_or(ProtocolVersion::LATEST_WITH_INITIALIZE.as_str()),
            "capabilities": capabilities,
            "clientInfo": { "name": "gatepost", "version": VERSION },
        });
        serde_json::from_value(info).unwrap_or_default()
    }

    fn explain(&self, error: ClientInitializeError, era: Era, board: &Switchboard) -> Failed {
        let label = &self.label;
        let other_era = Some(if era == Era::Legacy { Era::Modern } else { Era::Legacy });
        let refused = |what: &str| {
            (error!(ServerError, "{label} {what}", "gatepost logs {label}"), other_era)
        };
        let closed = || board.take_failure().unwrap_or_else(|| self.closed());
        use ClientInitializeError::*;
        let (error, try_era) = match error {
            TransportError { error, .. } => (cause_of(&error).unwrap_or_else(closed), None),
            ConnectionClosed(_) => (closed(), other_era.filter(|_| era == Era::Modern)),
            JsonRpcError(error) => {
                self.observer.noise(&format!("the handshake was refused: {}", error.message));
                refused(&format!("refused the MCP handshake with error {}", error.code.0))
            }
            NoCompatibleProtocolVersion { .. } => {
                refused("speaks no MCP revision from 2024-11-05 to 2026-07-28")
            }
            _ => refused("did not answer the handshake as an MCP server does"),
        };
        Failed { error, try_era }
    }

    pub fn closed(&self) -> Error {
        let label = &self.label;
        error!(ServerUnavailable, "{label} stopped before it was ready", "gatepost logs {label}")
    }
}

fn is_about_credential(error: &Error) -> bool {
    error.needs_sign_in()
        || matches!(error.code, ErrorCode::CredentialRejected | ErrorCode::InsufficientScope)
}

/// Whether the request reached the server, so that another request may fare better.
fn is_by_server(error: &Error) -> bool {
    match error.code {
        ErrorCode::ServerError | ErrorCode::OutcomeUnknown | ErrorCode::TooLarge => true,
        ErrorCode::ServerUnavailable => !error.retryable,
        _ => is_about_credential(error),
    }
}

/// What a 2026 request says of its client.
fn own_meta(capabilities: &Value) -> Object {
    let meta = json!({
        CAPABILITIES: capabilities,
        CLIENT_INFO: { "name": "gatepost", "version": VERSION },
        PROTOCOL_VERSION: ProtocolVersion::V_2026_07_28,
    });
    json::raw(&meta).object()
}

fn era_in_answer(line: &Parsed) -> Option<Era> {
    let frame = line.as_ref().ok()?.first().filter(|frame| frame.is_json_rpc())?;
    let versions: Vec<ProtocolVersion> = match &frame.kind {
        Kind::Response { reply: Ok(Reply::Result(hello)), .. } => {
            hello.read("supportedVersions").unwrap_or_default()
        }
        Kind::Response { .. } => Vec::new(),
        _ => return None,
    };
    Some(if versions.contains(&ProtocolVersion::V_2026_07_28) { Era::Modern } else { Era::Legacy })
}
