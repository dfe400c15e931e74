//! One run, from when it is planned until its project has been checked.

use std::{path::PathBuf, sync::Arc, time::Duration};

use gatepost_proto::{
    AuditKind, Error, Name, Result, RunCertificate, RunInProgress, RunReport, SetAside,
};
use parking_lot::Mutex;
use rustls::ServerConfig;
use tokio::net::TcpListener;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::{
    Runs,
    hosts::{ApiFaults, RefusedHosts, RefusedRequests},
    port::ProxyPort,
    record::{Record, RunFiles},
    siblings::Siblings,
};
use crate::domain::{Caller, Destination, HostGrant, Peer, RunScope, Sandboxed};
use crate::platform::sandbox::{self, ProjectChange, ProjectWatch};
use crate::proxy;
use crate::service::{gate::Gate, network::Network};

/// `gatepost run` hands its certificate over about a second after the daemon has started again.
const CERTIFICATE_PATIENCE: Duration = Duration::from_secs(10);

/// A run that this daemon serves. Its sockets are open until `ended` is cancelled.
pub struct OpenRun {
    pub peer: Peer,
    /// Also cancelled when the daemon stops, which the run outlives.
    pub ended: CancellationToken,
    record: Record,
    grants: Vec<HostGrant>,
    hosts: Arc<RefusedHosts>,
    requests: RefusedRequests,
    faults: ApiFaults,
    api_origins: Vec<Destination>,
    /// The certificate's key is only ever in memory, so a daemon that starts again lacks this at first.
    tls: watch::Sender<Option<Arc<ServerConfig>>>,
    /// Without a sandbox, this listens on its proxy port until the caller takes it.
    pub(super) listener: Mutex<Option<TcpListener>>,
    /// Cancelled when its command has said that nothing runs inside any more.
    pub(super) is_over: CancellationToken,
    pub(super) exposed: watch::Sender<Option<PathBuf>>,
    pub(super) report: watch::Sender<Option<RunReport>>,
}

impl OpenRun {
    pub(super) fn new(record: Record, ended: CancellationToken) -> Result<Self> {
        let is_confined = record.proxy_port.is_none();
        let grants = match is_confined {
            true => record.net.iter().map(|it| HostGrant::parse(it)).collect::<Result<_>>()?,
            false => vec![HostGrant::EVERYTHING],
        };
        let Record { id, profile, workspace, directory, command, .. } = record.clone();
        let scope = RunScope { id, workspace, directory, is_confined, command };
        let peer = Peer { profile, run: Some(scope.into()) };
        Ok(Self {
            peer,
            ended,
            grants,
            hosts: Arc::default(),
            requests: RefusedRequests::default(),
            faults: ApiFaults::default(),
            api_origins: record.apis.destinations(),
            tls: watch::Sender::default(),
            listener: Mutex::default(),
            is_over: CancellationToken::new(),
            exposed: watch::Sender::default(),
            report: watch::Sender::default(),
            record,
        })
    }

    pub fn id(&self) -> &Name {
        &self.record.id
    }

    pub(super) fn shown(&self) -> RunInProgress {
        let Record { id, command, workspace, profile, since, proxy_port, .. } = self.record.clone();
        RunInProgress { id, command, workspace, profile, since, is_sandboxed: proxy_port.is_none() }
    }

    /// The host and port of each API that its profile saw in its project at its start.
    pub fn api_origins(&self) -> &[Destination] {
        &self.api_origins
    }

    /// The ports of the machine's loopback that those APIs have.
    pub fn loopback_api_ports(&self) -> Vec<u16> {
        self.record.apis.loopback_ports()
    }

    /// The port by which a run without a sandbox reaches the daemon. It is given once.
    pub fn take_port(&self) -> Option<(ProxyPort, TcpListener)> {
        self.record.proxy_port.clone().zip(self.listener.lock().take())
    }

    /// How the daemon answers TLS in the place of those APIs.
    pub async fn tls(&self) -> Result<Arc<ServerConfig>> {
        let mut tls = self.tls.subscribe();
        if self.lacks_certificate() {
            let _ = tokio::time::timeout(CERTIFICATE_PATIENCE, tls.changed()).await;
        }
        tls.borrow().clone().ok_or_else(|| {
            let message = "the daemon has no certificate for this run";
            let hint = "try again, or ask the user to start the run anew";
            error!(DaemonUnavailable, message, hint).retryable()
        })
    }

    pub(super) fn lacks_certificate(&self) -> bool {
        self.tls.borrow().is_none() && !self.record.apis.secure_destinations().is_empty()
    }

    pub(super) fn set_certificate(&self, leaf: &RunCertificate) -> Result<()> {
        self.tls.send_replace(Some(proxy::server_config(leaf)?));
        Ok(())
    }

    /// The end of the run names it. `name` is as a rule would have it.
    pub fn note_refused_request(&self, name: String) {
        self.requests.note(&name);
    }

    /// The end of the run tells of it, if it is the person's to mend.
    pub fn note_failed_request(&self, error: &Error) {
        self.faults.note(error);
    }

    /// There must be only one, since the answers for the run's session end with it.
    pub fn network(&self, gate: Arc<Gate>) -> Network {
        let caller = Caller {
            session: self.session().into(),
            client: self.record.agent.as_ref().map(|agent| agent.name.to_string()),
            stateless: false,
            ..self.peer.caller()
        };
        let port = self.record.proxy_port.as_ref();
        Network {
            gate,
            sandboxed: Sandboxed::run(self.grants.clone()),
            caller: caller.into(),
            journal: self.hosts.clone(),
            own_ports: self.record.ports.iter().copied().chain(port.map(|it| it.number)).collect(),
            authorities: port.map(|it| proxy::Authorities::new(it.authorities.clone())),
            unwanted: Vec::from_iter(
                self.record.agent.iter().flat_map(|it| it.unwanted_at_start.clone()),
            )
            .into(),
        }
    }

    /// No agent can choose an id with a colon for its own session.
    fn session(&self) -> String {
        format!("run:{}", self.id())
    }
}

impl Runs {
    /// Watches the project while the run lasts, and then finishes it. A daemon that stops leaves that to the next.
    pub(super) async fn attend(
        self: Arc<Self>,
        run: Arc<OpenRun>,
        files: RunFiles,
        mut project: Option<ProjectWatch>,
        unlocked: oneshot::Receiver<()>,
    ) {
        let Record { agent, private_home, siblings, .. } = run.record.clone();
        let mut told = Vec::new();
        let follow_project = async {
            let Some(project) = &mut project else { return std::future::pending().await };
            loop {
                match project.next().await {
                    ProjectChange::SetAside(all) => self.tell_of(&run, &all, &mut told),
                    ProjectChange::Exposed(path) => drop(run.exposed.send_replace(Some(path))),
                }
            }
        };
        let follow_sign_in = async {
            if let Some(agent) = agent.clone() {
                sandbox::keep_sign_ins_alike(agent, private_home.clone()).await;
            }
            std::future::pending().await
        };
        let was_killed = tokio::select! {
            biased;
            () = run.is_over.cancelled() => false,
            _ = unlocked => true,
            () = self.stop.cancelled() => return,
            never = follow_project => never,
            never = follow_sign_in => never,
        };
        run.ended.cancel();
        self.sessions.end_where(|session| session.peer == run.peer);

        let finish = move || {
            let mut report = project.map(ProjectWatch::finish).unwrap_or_default();
            report
                .notes
                .extend(agent.iter().flat_map(|it| sandbox::finish_agent(it, &private_home)));
            report.notes.extend(siblings.iter().flat_map(Siblings::notes));
            if was_killed {
                let lines =
                    report.set_aside.iter().map(SetAside::to_string).chain(report.notes.clone());
                // The audit log and the daemon's log have these too.
                let _ = files.keep_untold(&Vec::from_iter(lines));
            }
            files.remove();
            report
        };
        let mut report = tokio::task::spawn_blocking(finish).await.unwrap_or_else(|cause| {
            let note =
                format!("The project could not be checked, which is a bug in Gatepost: {cause}");
            RunReport { notes: vec![note], ..RunReport::default() }
        });
        self.tell_of(&run, &report.set_aside, &mut told);
        report.notes.iter().for_each(|note| self.note(&run, note.clone()));
        run.hosts.add_to(&mut report);
        run.requests.add_to(&mut report);
        run.faults.add_to(&mut report);
        self.open.lock().remove(run.id());
        self.sessions.note_change();
        run.report.send_replace(Some(report));
    }

    fn tell_of(&self, run: &OpenRun, all: &[SetAside], told: &mut Vec<PathBuf>) {
        for change in all.iter().filter(|it| !told.contains(&it.kept_at)) {
            tracing::warn!(run = %run.id(), path = ?change.path, kept_at = ?change.kept_at, "set aside");
            self.note(run, change.to_string());
        }
        told.extend(all.iter().map(|it| it.kept_at.clone()));
    }

    pub(super) fn note(&self, run: &OpenRun, detail: String) {
        let mut entry = self.audit.entry(AuditKind::Policy);
        entry.profile = Some(run.peer.profile.clone());
        entry.session = Some(run.session());
        entry.run = Some(run.id().clone());
        entry.run_command = run.record.command.clone();
        entry.workspace = Some(run.record.workspace.clone());
        entry.detail = Some(detail);
        self.audit.finish(entry);
    }
}
