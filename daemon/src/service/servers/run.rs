//! One life of a server, from its start to the end of all that it started.

use std::{future, io, path::Path, sync::Arc, time::Duration};

use gatepost_proto::{Error, ErrorCode, Result, Secret, Share, text};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Instance,
    instance::{Phase, RunHandle, State},
    observer::InstanceObserver,
};
use crate::{
    domain::{
        Definition, Target,
        catalog::Catalog,
        message::{Era, Method},
    },
    mcp::upstream::{Connection, Dial, Exchange, Failed, Pipe, Request, Running},
    platform::{
        descriptors,
        process::{Launch, Process},
        socket,
    },
    service::{deadline::until, send::ServerSender, slots::stopping},
};

/// Long enough for `npx` to download a server.
const LATEST_JOIN: Duration = Duration::from_secs(5 * 60);
const SLOW_FAILURE: Duration = Duration::from_secs(3);
const LONGEST_PROBE: Duration = Duration::from_secs(5);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(30);

/// Between two readings of the lists, however often a server announces changes.
const REFRESH_PAUSE: Duration = Duration::from_millis(20);

/// For the last words of a process that has exited, and between looks at calls that are finishing.
const DRAIN: Duration = Duration::from_millis(200);

pub struct Run {
    instance: Arc<Instance>,
    definition: Arc<Definition>,
    handle: RunHandle,
    began: Instant,
    process: Option<Process>,
    stderr: Option<AbortOnDropHandle<()>>,
}

struct Attached {
    connection: Arc<Connection>,
    running: Running,
    /// A 2026 server announces changes only to those who listen.
    _listening: Option<Exchange>,
}

impl Run {
    pub(super) fn new(
        instance: Arc<Instance>,
        definition: Arc<Definition>,
        handle: RunHandle,
    ) -> Self {
        Self { instance, definition, handle, began: Instant::now(), process: None, stderr: None }
    }

    pub(super) async fn run(mut self, previous: RunHandle, restore: bool) {
        let handle = self.handle.clone();
        let _ended = handle.ended.clone().drop_guard();
        if restore && self.restore().await {
            return;
        }
        let started = tokio::select! {
            biased;
            () = handle.stop.cancelled() => Err(stopping()),
            () = handle.replaced.cancelled() => Err(stopping()),
            started = self.start_in_time(&previous) => started,
        };
        match started {
            Ok(attached) => self.serve(attached).await,
            Err(mut error) => {
                if let Some(status) = self
                    .end_process()
                    .await
                    .filter(|_| error.code == ErrorCode::ServerUnavailable && !error.retryable)
                {
                    error.message =
                        format!("{} stopped before it was ready ({status})", self.definition.label);
                }
                self.fail(error, Duration::ZERO);
            }
        }
    }

    /// Whether the store had the lists, so that nothing need start yet.
    async fn restore(&self) -> bool {
        let stored = self
            .instance
            .context
            .means
            .store
            .catalog(self.instance.catalog_key(&self.definition))
            .await
            .ok()
            .flatten();
        let found = stored.is_some();
        self.update(|state| {
            state.phase = if found { Phase::Stopped } else { Phase::Starting };
            state.era = stored.as_ref().map(|catalog| catalog.era).or(state.era);
            state.catalog = stored
                .map(|catalog| (catalog.fingerprint(), catalog))
                .map(|(fingerprint, catalog)| (Arc::new(catalog), fingerprint));
        });
        found
    }

    async fn start_in_time(&mut self, previous: &RunHandle) -> Result<Attached> {
        let (instance, handle, label, limit) = (
            self.instance.clone(),
            self.handle.clone(),
            self.definition.label.clone(),
            self.definition.connect_timeout(),
        );
        let late = |waited: String, outlook: &str| {
            let hint = format!("see gatepost logs {label}, or give it a longer connect_timeout");
            Error::new(
                ErrorCode::ServerUnavailable,
                format!("{label} did not answer within {waited}{outlook}"),
                hint,
            )
            .retryable()
        };
        let give_up = async {
            sleep(limit.get()).await;
            let error = late(limit.to_string(), "; it may still join");
            update(&instance, &handle, |state| {
                (state.phase, state.failure) = (Phase::Late, Some(error))
            });
            sleep(LATEST_JOIN.saturating_sub(limit.get())).await;
        };
        let start = async {
            // Two processes of one server may fight over a lock or a port.
            if matches!(self.definition.target, Target::Program(_)) {
                previous.ended.cancelled().await;
            }
            self.start().await
        };
        tokio::select! {
            started = start => started,
            () = give_up => Err(late(format!("{} s", LATEST_JOIN.max(limit.get()).as_secs()), "")),
        }
    }

    async fn start(&mut self) -> Result<Attached> {
        let remembered = self.instance.state.lock().era;
        let (connection, running) = match self.dial(remembered).await {
            Err(Failed { try_era: Some(era), error }) => {
                self.end_process().await;
                self.dial(Some(era)).await.map_err(|second| {
                    if second.error.needs_sign_in() { second.error } else { error }
                })?
            }
            dialled => dialled.map_err(|failed| failed.error)?,
        };
        let announces = |list: &str| {
            crate::domain::catalog::offers(&connection.capabilities, list, Some("listChanged"))
        };
        let changes = ["tools", "prompts", "resources"].into_iter().filter(|list| announces(list));
        let filter: serde_json::Map<_, _> =
            changes.map(|list| (format!("{list}ListChanged"), true.into())).collect();
        let mut listening = None;
        if connection.era == Era::Modern && !filter.is_empty() {
            listening = Some(
                connection
                    .send(Request::own(Method::Listen, &json!({ "notifications": filter })))
                    .await?,
            );
        }
        let announced = self.instance.state.lock().announced;
        let catalog = connection.read_catalog().await.map_err(|error| match error.code {
            ErrorCode::OutcomeUnknown => {
                let message = format!(
                    "{} failed while listing its tools: {}",
                    connection.label,
                    error.message.trim_start_matches("outcome unknown: ")
                );
                Error::new(
                    ErrorCode::ServerUnavailable,
                    message,
                    format!("gatepost logs {}", connection.label),
                )
            }
            _ => error,
        })?;
        self.publish(catalog, announced, &connection).await;
        // However long the start took, nobody has had the chance to use it yet.
        self.instance.state.lock().last_used = Instant::now();
        self.instance.resubscribe(&connection);
        tracing::info!(label = %connection.label, target = self.definition.shown_target(), era = ?connection.era, "attached");
        Ok(Attached { connection, running, _listening: listening })
    }

    async fn dial(&mut self, era: Option<Era>) -> Result<(Arc<Connection>, Running), Failed> {
        let (definition, context) = (self.definition.clone(), self.instance.context.clone());
        let dial = Dial {
            label: definition.label.clone(),
            observer: Arc::new(InstanceObserver(Arc::downgrade(&self.instance))),
            era,
            patience: LONGEST_PROBE.min(definition.connect_timeout().get() / 3),
            has_roots: definition.share() != Share::User,
        };
        let unreachable = |cause: io::Error| {
            let message = format!(
                "cannot connect to {} at {}: {cause}",
                definition.label,
                definition.shown_target()
            );
            Error::new(ErrorCode::ServerUnavailable, message, "start the server, then try again")
                .retryable()
        };
        let pipe = match &definition.target {
            Target::Http(root) | Target::Api(root) => {
                let sender = ServerSender {
                    sender: context.means.sender.clone(),
                    definition: definition.clone(),
                    root: root.url().clone(),
                };
                return dial.http(Arc::new(sender)).await;
            }
            Target::Program(command) => self.spawn(command).await,
            Target::Socket(path) => socket::connect(path)
                .await
                .map(tokio::io::split)
                .map(|(source, sink)| Pipe::lines(source, sink))
                .map_err(unreachable),
            Target::Embedded => match context.means.factories.get(&definition.label) {
                Some(factory) => factory().await.map_err(unreachable),
                None => Err(Error::internal("an embedded server without a factory")),
            },
        };
        let greeting = dial.pipe(pipe.map_err(|error| Failed { error, try_era: None })?);
        tokio::select! {
            greeted = greeting => greeted,
            // Something that it started may hold its output open.
            () = exited(&mut self.process) => {
                Err(Failed { error: dial.closed(), try_era: era.is_none().then_some(Era::Legacy) })
            }
        }
    }

    async fn spawn(&mut self, command: &str) -> Result<Pipe> {
        let (settings, means, log) =
            (&self.definition.settings, &self.instance.context.means, self.instance.log.clone());
        let workspace = self.instance.workspace.clone();
        // An agent can put a link in the place of a directory that it was granted.
        if workspace
            .as_ref()
            .is_some_and(|path| dunce::canonicalize(path).is_ok_and(|real| real != *path))
        {
            let message = "the workspace has become a link to another directory";
            return Err(Error::new(
                ErrorCode::Forbidden,
                message,
                "start the agent again in its project",
            ));
        }
        let cwd = if self.definition.share() == Share::Workspace {
            workspace.or(settings.cwd.clone())
        } else {
            settings.cwd.clone().or(workspace)
        };
        let mut launch =
            Launch { command: command.to_owned(), args: Vec::new(), env: Vec::new(), cwd };
        let mut used = Vec::new();
        for argument in &settings.args {
            launch.args.push(means.secrets.fill_noting(argument, &mut used).await?);
        }
        for (name, value) in &settings.env {
            launch.env.push((name.clone(), means.secrets.fill_noting(value, &mut used).await?));
        }
        log.hide(launch.args.iter().chain(launch.env.iter().map(|(_, value)| value)).chain(&used));
        launch
            .env
            .splice(0..0, settings.path.iter().map(|path| ("PATH".to_owned(), Secret::new(path))));

        let (process, streams) =
            means.spawner.spawn(&launch).map_err(|cause| self.cannot_start(&launch, &cause))?;
        self.process = Some(process);
        self.stderr =
            Some(AbortOnDropHandle::new(tokio::spawn(
                async move { log.follow(streams.stderr).await },
            )));
        Ok(Pipe::lines(streams.stdout, streams.stdin)
            .starting_while(move || streams.input.has_unread()))
    }

    fn cannot_start(&self, launch: &Launch, cause: &io::Error) -> Error {
        let (label, command) = (&self.definition.label, text::excerpt(&launch.command, 200));
        let (cause, hint) = match launch.cwd.as_deref().filter(|cwd| !Path::is_dir(cwd)) {
            Some(cwd) => (
                format!("its directory {} does not exist", cwd.display()),
                "make it, or change cwd in the config",
            ),
            None if cause.kind() == io::ErrorKind::NotFound => {
                (format!("{command} was not found"), "install it, or give its whole path")
            }
            None if descriptors::ran_out(cause) => (cause.to_string(), descriptors::HINT),
            None => (format!("{command}: {cause}"), "check that it is a program that you may run"),
        };
        Error::new(ErrorCode::ServerUnavailable, format!("cannot start {label}: {cause}"), hint)
    }

    async fn serve(&mut self, attached: Attached) {
        let Attached { connection, running, _listening } = attached;
        let (started_at, mut process) = (Instant::now(), self.process.take());

        let finished_calls = async {
            self.handle.replaced.cancelled().await;
            while connection.is_busy() {
                sleep(DRAIN).await;
            }
        };
        let crashed = tokio::select! {
            biased;
            () = self.handle.stop.cancelled() => false,
            () = running.closed() => true,
            () = exited(&mut process) => true,
            () = finished_calls => false,
            () = self.tend(&connection) => false,
        };
        let label = &self.definition.label;
        if crashed {
            let error = Error::new(
                ErrorCode::ServerUnavailable,
                format!("{label} stopped by itself"),
                format!("gatepost logs {label}"),
            );
            self.fail(error.retryable(), started_at.elapsed());
        } else {
            tracing::info!(%label, "stopping");
            self.update(|state| state.phase = Phase::Stopped);
        }
        drop(_listening);
        running.close().await;
        self.process = process;
        self.end_process().await;
    }

    /// Keeps the lists current, and returns when the server has been idle for long enough.
    async fn tend(&self, connection: &Arc<Connection>) {
        let (instance, limit) = (&self.instance, self.definition.idle_timeout());
        while !self.handle.replaced.is_cancelled() {
            let (announced, is_stale, idle_at) = {
                let state = instance.state.lock();
                (
                    state.announced,
                    state.announced > state.reflected,
                    state.users.is_empty().then(|| state.last_used + limit),
                )
            };
            if is_stale {
                match timeout(REFRESH_TIMEOUT, connection.read_catalog()).await {
                    Ok(Ok(catalog)) => self.publish(catalog, announced, connection).await,
                    _ => self.update(|state| {
                        (state.reflected, state.listed_at) = (announced, Instant::now())
                    }),
                }
                sleep(REFRESH_PAUSE).await;
            } else if idle_at.is_some_and(|at| at <= Instant::now()) {
                return;
            } else {
                tokio::select! {
                    () = instance.wake.notified() => {}
                    () = until(idle_at) => {}
                    () = self.handle.replaced.cancelled() => {}
                }
            }
        }
        future::pending().await
    }

    async fn publish(&self, catalog: Catalog, announced: u64, connection: &Arc<Connection>) {
        let fingerprint = catalog.fingerprint();
        let is_new = self
            .instance
            .state
            .lock()
            .catalog
            .as_ref()
            .is_none_or(|(_, known)| *known != fingerprint);
        if is_new
            && !self.handle.replaced.is_cancelled()
            && let Err(error) = self
                .instance
                .context
                .means
                .store
                .put_catalog(self.instance.catalog_key(&self.definition), &catalog)
                .await
        {
            tracing::warn!(label = %connection.label, %error, "cannot store the catalog");
        }
        self.update(|state| {
            (state.phase, state.failure, state.era) =
                (Phase::Running(connection.clone()), None, Some(catalog.era));
            (state.reflected, state.listed_at) = (announced, Instant::now());
            if is_new {
                state.catalog = Some((Arc::new(catalog), fingerprint));
            }
        });
    }

    fn fail(&self, error: Error, ran_for: Duration) {
        self.update(|state| {
            tracing::warn!(label = %self.definition.label, %error, "not attached");
            // These are mended by a person, after which nobody should have to wait.
            let is_mendable = error.needs_sign_in()
                || matches!(error.code, ErrorCode::SecretMissing | ErrorCode::StoreLocked);
            let pause = if is_mendable { Duration::ZERO } else { state.backoff.fail(ran_for) };
            if pause.is_zero() && matches!(state.phase, Phase::Running(_)) {
                state.phase = Phase::Stopped;
                return;
            }
            state.failures += 1;
            let was_slow =
                matches!(state.phase, Phase::Starting) && self.began.elapsed() > SLOW_FAILURE;
            let was_late = matches!(state.phase, Phase::Late) || was_slow && !is_mendable;
            (state.phase, state.failure) =
                (Phase::Failed { retry_at: Instant::now() + pause, was_late }, Some(error));
        });
    }

    async fn end_process(&mut self) -> Option<std::process::ExitStatus> {
        let status = self.process.take()?.end().await;
        let _ = timeout(DRAIN, self.stderr.take()?).await;
        status
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        update(&self.instance, &self.handle, change);
    }
}

async fn exited(process: &mut Option<Process>) {
    match process {
        Some(process) => process.exited().await,
        None => future::pending().await,
    }
    sleep(DRAIN).await;
}

/// A run that was replaced changes nothing.
fn update(instance: &Instance, handle: &RunHandle, change: impl FnOnce(&mut State)) {
    if !handle.replaced.is_cancelled() {
        let mut state = instance.state.lock();
        change(&mut state);
        instance.announce(&mut state);
    }
}
