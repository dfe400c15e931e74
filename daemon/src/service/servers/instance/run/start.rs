//! Starting or reaching a server, up to the first reading of its lists.

use std::{io, sync::Arc, time::Duration};

use futures::future::OptionFuture;
use gatepost_proto::{Error, Name, Result, Secret};
use tokio::time::{Instant, sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{Attached, Run, exited, update};
use crate::domain::{Caller, Era, ProgramKeys, ProgramMask, Sandboxed, Target};
use crate::mcp::{Connection, Dial, Failed, Pipe, Running};
use crate::platform::{
    sandbox::{self, Plan, ProxySocket},
    socket::{self, Source},
};
use crate::proxy;
use crate::runtime::offload;
use crate::service::{
    credentials::ServerSender,
    gate::short_id,
    network::Network,
    servers::instance::{Phase, RunHandle, listening::Listening, observer::InstanceObserver},
    servers::launch::{Prepared, cannot_start, without_call},
};

/// Long enough for `npx` to download a server.
const LATEST_JOIN: Duration = Duration::from_secs(5 * 60);
const LONGEST_PROBE: Duration = Duration::from_secs(5);

impl Run {
    pub(super) async fn start_in_time(&mut self, previous: &RunHandle) -> Result<Attached> {
        let (instance, handle) = (self.instance.clone(), self.handle.clone());
        let label = self.definition.label.clone();
        let limit = self.definition.connect_timeout();
        let late = |waited: String, outlook: &str| {
            let hint = format!("see gatepost logs {label}, or give it a longer connect_timeout");
            let message = format!("{label} did not answer within {waited}{outlook}");
            error!(ServerUnavailable, message, hint).retryable()
        };
        let give_up = async {
            sleep(limit.get()).await;
            let is_paused = instance.shared.paused.lock().contains_key(&label);
            let error = match is_paused || !previous.ended.is_cancelled() {
                true => error!(
                    ServerUnavailable,
                    "{label} was changed, and starts again when the calls to its old process have finished",
                    "try again later, or end those calls with gatepost restart {label}"
                )
                .retryable(),
                false => late(limit.to_string(), "; it may still join"),
            };
            update(&instance, &handle, |state| {
                (state.phase, state.failure) = (Phase::Late, Some(error))
            });
            sleep(LATEST_JOIN.saturating_sub(limit.get())).await;
        };
        let start = async {
            // Two processes of one server may fight over a lock or a port.
            if matches!(self.definition.target, Target::Program(_)) {
                previous.ended.cancelled().await;
                let paused = instance.shared.paused.lock().get(&label).cloned();
                OptionFuture::from(paused.map(CancellationToken::cancelled_owned)).await;
            }
            self.start().await
        };
        tokio::select! {
            started = start => started.map_err(|it| without_call(&label, "it was being greeted", it)),
            () = give_up => Err(late(format!("{} s", LATEST_JOIN.max(limit.get()).as_secs()), "")),
        }
    }

    async fn start(&mut self) -> Result<Attached> {
        let fixed = self.definition.fixed_era();
        let expected = {
            let state = self.instance.state.lock();
            state.prefers_legacy.then_some(Era::Legacy).or(state.era)
        };
        let (connection, running) = match self.dial(fixed.or(expected)).await {
            Err(Failed { try_era: Some(era), error }) if fixed.is_none() => {
                self.end_process().await;
                self.dial(Some(era)).await.map_err(|second| {
                    if second.error.needs_sign_in() { second.error } else { error }
                })?
            }
            dialled => dialled.map_err(|failed| failed.error)?,
        };
        let listening = Listening::for_lists(&self.instance, &connection).await?;
        let announced = {
            let mut state = self.instance.state.lock();
            state.may_have_missed = false;
            state.announced
        };
        let catalog = connection.read_catalog().await;
        let catalog =
            catalog.map_err(|it| without_call(&connection.label, "listing its tools", it))?;
        self.instance.wait_for_roots(&connection).await;
        self.publish(catalog, announced, &connection).await;
        // However long the start took, nobody has had the chance to use it yet.
        self.instance.state.lock().last_used = Instant::now();
        self.instance.resubscribe(&connection);
        let shown = self.definition.shown_target();
        tracing::info!(label = %connection.label, target = shown, era = ?connection.era, "attached");
        Ok(Attached { connection, running, listening })
    }

    async fn dial(&mut self, era: Option<Era>) -> Result<(Arc<Connection>, Running), Failed> {
        let (definition, shared) = (self.definition.clone(), self.instance.shared.clone());
        self.instance.got_roots.send_replace(false);
        let dial = Dial {
            label: definition.label.clone(),
            observer: Arc::new(InstanceObserver(Arc::downgrade(&self.instance))),
            era,
            revision: definition.settings.revision.clone(),
            patience: LONGEST_PROBE.min(definition.connect_timeout().get() / 3),
            has_roots: self.instance.declares_roots(),
            has_apps: self.instance.has_apps,
            answered_late: CancellationToken::new(),
        };
        let unreachable = |cause: io::Error| {
            let label = &definition.label;
            let target = definition.shown_target();
            let message = format!("cannot connect to {label} at {target}: {cause}");
            error!(ServerUnavailable, message, "start the server, then try again").retryable()
        };
        let pipe = match &definition.target {
            Target::Http(root) | Target::Api(root) => {
                let sender = shared.deps.sender.clone();
                let root = root.url().clone();
                let sender = ServerSender { sender, definition: definition.clone(), root };
                return dial.http(Arc::new(sender)).await;
            }
            Target::Program(_) => self.spawn().await,
            Target::Socket(path) => socket::connect(path)
                .await
                .map(tokio::io::split)
                .map(|(source, sink)| Pipe::lines(source, sink))
                .map_err(unreachable),
            Target::Embedded => match shared.deps.factories.get(&definition.label) {
                Some(factory) => factory().await.map_err(unreachable),
                None => Err(Error::internal("an embedded server without a factory")),
            },
        };
        let greeting = dial.pipe(pipe.map_err(|error| Failed { error, try_era: None })?);
        tokio::select! {
            greeted = greeting => greeted,
            // Something that it started may hold its output open.
            () = exited(&mut self.process) => {
                Err(Failed { error: dial.closed(), try_era: dial.era_for_new_process() })
            }
        }
    }

    async fn spawn(&mut self) -> Result<Pipe> {
        let (definition, deps) = (self.definition.clone(), self.instance.shared.deps.clone());
        let workspace = self.instance.workspace.as_deref();
        let log = self.instance.log.clone();
        let mut used = Vec::new();
        let mut keys = ProgramKeys::default();
        let account = self.instance.account.as_ref();
        let launch = deps.launch_in(&definition, workspace, account, &mut used, &mut keys).await?;
        used.extend(keys.texts().map(Secret::new));
        let mask =
            offload(keys.texts().map(str::len).sum(), move || ProgramMask::of(&keys)).await?;
        let own =
            launch.env.iter().rev().take(definition.settings.env.len()).map(|(_, value)| value);
        log.hide(launch.args.iter().chain(own).chain(&used));

        let label = definition.label.clone();
        let spawner = deps.spawner.clone();
        let notes = log.clone();
        let start = move |Prepared { launch, sandbox }| {
            sandbox.iter().flat_map(Plan::notes).for_each(|note| notes.note(&note));
            match sandbox {
                Some(plan) => {
                    plan.spawn(&spawner).map(|(process, streams, it)| (process, streams, Some(it)))
                }
                None => spawner.spawn(&launch).map(|(process, streams)| (process, streams, None)),
            }
            .map_err(|cause| cannot_start(&label, &launch, &cause))
        };
        let (process, streams, sandboxed) =
            deps.with_prepared(&definition, workspace, launch, start).await?;
        self.process = Some(process);
        let logging = tokio::spawn(async move { log.follow(streams.stderr).await });
        self.stderr = Some(AbortOnDropHandle::new(logging));
        if let Some((handover, protection)) = sandboxed {
            self.protection = Some(protection);
            let network = self.network();
            let ports = network.loopback_ports().await;
            let granted = network.granted_ports();
            let socket = tokio::task::spawn_blocking(|| handover.complete(ports, granted));
            self.serve_proxy(socket.await.map_err(Error::internal)?, network).await?;
        }
        Ok(Pipe::masked_lines(streams.stdout, streams.stdin, mask)
            .starting_while(move || streams.input.has_unread()))
    }

    fn network(&self) -> Network {
        // The default profile says how long a question lasts, and whether anyone is there to answer.
        let caller = Caller {
            // No agent can choose an id with a colon for its own session.
            session: format!("{}:{}", self.definition.label, short_id()).into(),
            workspace: self.instance.workspace.clone(),
            stateless: false,
            ..Caller::of_profile(&Name::default_profile())
        };
        Network {
            gate: self.instance.shared.deps.gate.clone(),
            sandboxed: Sandboxed::server(&self.definition),
            caller: caller.into(),
            journal: self.instance.log.clone(),
            own_ports: Vec::new(),
            unwanted: Default::default(),
            authorities: None,
        }
    }

    /// Without the socket there is no sandbox, and the server has not been started.
    async fn serve_proxy(
        &mut self,
        socket: io::Result<ProxySocket>,
        network: Network,
    ) -> Result<()> {
        let (instance, definition) = (self.instance.clone(), self.definition.clone());
        match socket {
            Ok(socket) => {
                let limit = proxy::SERVER_CONNECTIONS;
                let serving = tokio::spawn(proxy::serve(socket.connections(), network, limit));
                self.proxy = Some(AbortOnDropHandle::new(serving));
                Ok(())
            }
            Err(cause) => {
                self.end_process().await;
                let said = instance.log.lines().pop().unwrap_or_else(|| cause.to_string());
                Err(sandbox::not_enforced(&definition.label, &said))
            }
        }
    }
}
