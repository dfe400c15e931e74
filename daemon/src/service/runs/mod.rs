//! The commands of `gatepost run`. That command starts each with its sandbox, and the
//! daemon plans it, serves it and checks what it leaves behind.

mod apis;
mod hosts;
mod life;
mod plan;
mod port;
mod record;
mod siblings;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::{
    collections::{HashMap, HashSet},
    path::Path,
    sync::Arc,
    time::Duration,
};

use gatepost_proto::{
    Error, Exposure, Name, NewRun, Places, Result, Run, RunApis, RunCertificate, RunPlace,
    RunReport, RunsInProgress,
};
use jiff::Timestamp;
pub use life::OpenRun;
use parking_lot::Mutex;
use plan::Planned;
pub use port::ProxyPort;
pub use record::open_runs;
use record::{Record, RunFiles, command_in_words};
use siblings::Siblings;
use tokio_util::sync::CancellationToken;

use super::{
    admin::{AdminPolicy, Freshness},
    credentials::stopping,
    gate::Gate,
    servers::{ServerDeps, check_code_is_not_the_agents},
    sessions::Sessions,
    state::{Audit, Rules},
};
use crate::domain::{Caller, HostGrant, Peer};
use crate::platform::sandbox::{self, ProjectWatch, RunDescription};
use crate::runtime::{PATH_DEADLINE, use_path};

/// Each has a thread and two sockets.
const MAX_RUNS: usize = 128;
/// A large project may have to be read from a cold disk.
const PLAN_DEADLINE: Duration = Duration::from_secs(60);

/// Owns the open runs. A run lasts as long as its lock is held, whether or not this daemon does.
pub struct Runs {
    pub places: Places,
    pub stop: CancellationToken,
    pub audit: Arc<Audit>,
    pub rules: Arc<Rules>,
    pub gate: Arc<Gate>,
    pub sessions: Arc<Sessions>,
    pub admin: Arc<AdminPolicy>,
    pub deps: Arc<ServerDeps>,
    pub open: Mutex<HashMap<Name, Arc<OpenRun>>>,
    /// The ids of the runs that are being planned, which count as taken and towards the limit.
    pub beginning: Mutex<HashSet<Name>>,
}

impl Runs {
    /// The caller opens the run's sockets.
    pub async fn begin(self: &Arc<Self>, request: NewRun) -> Result<(Arc<OpenRun>, Run)> {
        self.admin.refresh(Freshness::FilesOnly).await;
        self.rules.load().await?;
        let policy = self.gate.policy();
        let files = RunFiles::of(&self.places, &request.id)?;
        policy.config.profile(&request.profile)?;
        self.check_may_begin(&request, &files)?;
        self.beginning.lock().insert(request.id.clone());
        let _reserved = scopeguard::guard(request.id.clone(), |id| {
            self.beginning.lock().remove(&id);
        });
        let description = RunDescription {
            private_home: self.places.homes_dir().join(home_name(&request)),
            record: files.directory.clone(),
            sockets: files.sockets.clone(),
            config_file: self.deps.config.path().to_owned(),
            hidden: self.deps.own_files().await,
            daemon: self.deps.spawner.daemon.clone(),
            protections: policy.protections_of_run(&request.profile),
            api_origins: Vec::new(),
            authority: None,
            request,
        };
        let opened = self.open(description, &files).await;
        opened.inspect_err(|_| files.remove())
    }

    /// The APIs that a run would have, which an agent's settings depend on.
    pub async fn apis(&self, place: &RunPlace) -> Result<RunApis> {
        self.admin.refresh(Freshness::FilesOnly).await;
        let config = self.gate.policy().config;
        config.profile(&place.profile)?;
        Ok(RunApis { apis: apis::seen_by(&config, &place.profile, &place.directory) })
    }

    pub fn in_progress(&self) -> RunsInProgress {
        let mut runs = Vec::from_iter(self.open.lock().values().map(|run| run.shown()));
        runs.sort_by_key(|run| run.since);
        RunsInProgress { runs }
    }

    fn check_may_begin(&self, request: &NewRun, files: &RunFiles) -> Result<()> {
        hosts_of(request).iter().try_for_each(|host| HostGrant::parse(host).map(drop))?;
        if request.no_sandbox && request.agent.is_some() {
            let message = "only a sandbox gives an agent files of its own";
            bail!(InvalidRequest, message, "leave agent or no_sandbox out");
        }
        let open = self.open.lock();
        let beginning = self.beginning.lock();
        if open.len() + beginning.len() >= MAX_RUNS {
            let message = format!("{MAX_RUNS} runs are open, which is the limit");
            return Err(error!(LimitReached, message, "wait for one to end").retryable());
        }
        let is_taken = open.contains_key(&request.id) || beginning.contains(&request.id);
        if is_taken || !files.is_locked() || request.command.is_empty() {
            let message = "a run needs a command, and a new id whose lock its caller holds";
            bail!(InvalidRequest, message, "start it with gatepost run");
        }
        Ok(())
    }

    async fn open(
        self: &Arc<Self>,
        description: RunDescription,
        files: &RunFiles,
    ) -> Result<(Arc<OpenRun>, Run)> {
        let (request, private_home) =
            (description.request.clone(), description.private_home.clone());
        let config = self.gate.policy().config;
        let plan = move |_: &Path| Planned::new(description, &config);
        let Planned { mut plan, apis, project } =
            use_path(&request.directory, PLAN_DEADLINE, plan).await.map_err(|cause| {
                let message = format!("cannot use {}: {cause}", request.directory.display());
                error!(ServerUnavailable, message, "mend its mount, then try again").retryable()
            })??;
        let (mut proxy_port, mut listener) = (None, None);
        if request.no_sandbox {
            let (port, bound, url) = ProxyPort::open(sandbox::named_authorities(&request)).await?;
            proxy_port = Some(port);
            listener = Some(bound);
            plan.proxy_url = Some(url);
        }
        let net = hosts_of(&request);
        let NewRun { id, profile, directory, command, ports, agent, no_sandbox, .. } = request;
        let workspace = plan.workspace.clone();
        let is_agent = agent.is_some();
        let home = plan.variables.get("HOME").map(Path::new);
        let siblings = home.and_then(|home| Siblings::of(&workspace, home, &private_home));
        let record = Record {
            id,
            profile,
            workspace,
            directory,
            net,
            ports,
            agent,
            private_home,
            siblings,
            apis,
            proxy_port,
            command: command_in_words(&command),
            since: Some(Timestamp::now()),
        };
        let run = Arc::new(OpenRun::new(record.clone(), self.stop.child_token())?);
        *run.listener.lock() = listener;
        plan.certificate.iter().try_for_each(|leaf| run.set_certificate(leaf))?;
        self.check_workspace(&run.peer.profile, &plan.workspace)?;
        if !no_sandbox {
            self.check_servers(&run.peer, &mut plan, is_agent)?;
        }
        files.write(record)?;
        self.start_attending(run.clone(), files.clone(), project)?;

        let untold = RunFiles::all(&self.places).flat_map(|earlier| earlier.take_untold());
        plan.notes.extend(untold.map(|line| format!("After a run that was killed: {line}")));
        Ok((run, plan))
    }

    fn check_workspace(&self, name: &Name, workspace: &Path) -> Result<()> {
        let config = self.gate.policy().config;
        let profile = config.profile(name)?;
        if !profile.workspaces.listed().is_empty() && !profile.grants(workspace) {
            let message =
                format!("profile {name} was not granted the workspace {}", workspace.display());
            let hint =
                format!("choose another profile, or see gatepost profile set {name} --workspace");
            bail!(Forbidden, message, hint);
        }
        Ok(())
    }

    /// Refuses where an agent would lack one of its servers, and notes the servers that lead out.
    fn check_servers(&self, peer: &Peer, plan: &mut Run, is_agent: bool) -> Result<()> {
        let policy = self.gate.policy();
        let caller = peer.caller();
        let config = &policy.config;
        let outside = Caller { run: None, ..caller.clone() };
        for server in config.labels.values().filter(|it| config.shows(&outside, it)) {
            let label = &server.label;
            let (fault, fix) = if !config.shows(&caller, server) {
                (
                    "works in a directory above the workspace",
                    "start the run in that directory".to_owned(),
                )
            } else if check_code_is_not_the_agents(server, &caller, config).is_err() {
                let fault =
                    "would load its code from the workspace, and run it outside the sandbox";
                (fault, format!("run gatepost pin {label}, or gatepost sandbox {label}"))
            } else {
                continue;
            };
            if is_agent {
                bail!(
                    InvalidConfig,
                    format!("the agent was not started, since its server {label} {fault}"),
                    fix
                );
            }
            plan.notes
                .push(format!("{label} cannot be called from inside, since it {fault}; {fix}."));
        }
        plan.open_servers = policy.open_servers(&caller);
        Ok(())
    }

    fn start_attending(
        self: &Arc<Self>,
        run: Arc<OpenRun>,
        files: RunFiles,
        project: Option<ProjectWatch>,
    ) -> Result<()> {
        let unlocked = files.unlocked().map_err(Error::internal)?;
        self.open.lock().insert(run.id().clone(), run.clone());
        self.sessions.note_change();
        tokio::spawn(self.clone().attend(run, files, project, unlocked));
        Ok(())
    }

    /// Goes on with the runs of an earlier daemon, and finishes those that have ended meanwhile.
    pub async fn resume(self: &Arc<Self>) -> Vec<Arc<OpenRun>> {
        let mut resumed = Vec::new();
        for files in Vec::from_iter(RunFiles::all(&self.places)) {
            match self.resume_one(&files).await {
                Ok(run) => resumed.extend(run),
                Err(cause) => {
                    tracing::error!(%cause, record = ?files.directory, "cannot go on with a run")
                }
            }
        }
        resumed
    }

    async fn resume_one(
        self: &Arc<Self>,
        files: &RunFiles,
    ) -> Result<Option<Arc<OpenRun>>, axum::BoxError> {
        let Some(record) = files.read()? else {
            files.remove_if_abandoned();
            return Ok(None);
        };
        let directory = files.directory.clone();
        let read = move |_: &Path| ProjectWatch::resume(&directory);
        let port = record.proxy_port.clone();
        let project = match port {
            None => Some(use_path(&record.workspace, PATH_DEADLINE, read).await??),
            Some(_) => None,
        };
        let run = Arc::new(OpenRun::new(record, self.stop.child_token())?);
        self.start_attending(run.clone(), files.clone(), project)?;
        if let Some(port) = port.filter(|_| files.is_locked()) {
            // Another program has its port, and may have been sent its password, so the run ends.
            let listener = port.reopen().await.inspect_err(|_| run.is_over.cancel())?;
            *run.listener.lock() = Some(listener);
        }
        Ok(files.is_locked().then_some(run))
    }

    /// Waits until the run's sandbox no longer hides a protected file.
    pub async fn exposure(&self, id: &Name) -> Result<Exposure> {
        let run = self.find(id)?;
        // Its caller would otherwise wait here, and never learn that the daemon has changed.
        if run.lacks_certificate() {
            let message = "the daemon has started again, and lacks the run's certificate";
            bail!(InvalidRequest, message, "put it at /v1/runs/{id}/certificate");
        }
        let mut exposed = run.exposed.subscribe();
        let found = run.ended.run_until_cancelled(exposed.wait_for(Option::is_some)).await;
        match found.and_then(|it| it.ok()?.clone()) {
            Some(path) => Ok(Exposure { path }),
            None if self.stop.is_cancelled() => Err(stopping()),
            None => Err(no_such_run()),
        }
    }

    pub fn restore_certificate(&self, id: &Name, leaf: &RunCertificate) -> Result<()> {
        self.find(id)?.set_certificate(leaf)
    }

    /// The caller vouches that nothing runs in the sandbox any more.
    pub async fn finish(&self, id: &Name) -> Result<RunReport> {
        let run = self.find(id)?;
        let mut report = run.report.subscribe();
        run.is_over.cancel();
        let done = self.stop.run_until_cancelled(report.wait_for(Option::is_some)).await;
        done.and_then(|it| it.ok()?.clone()).ok_or_else(stopping)
    }

    fn find(&self, id: &Name) -> Result<Arc<OpenRun>> {
        self.open.lock().get(id).cloned().ok_or_else(no_such_run)
    }
}

fn no_such_run() -> Error {
    error!(NotFound, "the daemon knows no such run", "see gatepost logs, and start the run again")
}

fn hosts_of(request: &NewRun) -> Vec<String> {
    let of_agent = request.agent.iter().flat_map(|agent| &agent.net);
    request.grants.net.iter().chain(of_agent).cloned().collect()
}

/// An agent under a profile that others use too has a home of its own, since that holds its settings.
fn home_name(request: &NewRun) -> String {
    match request.agent.as_ref().filter(|agent| agent.name != request.profile) {
        Some(agent) => format!("{}.{}", request.profile, agent.name),
        None => request.profile.to_string(),
    }
}
