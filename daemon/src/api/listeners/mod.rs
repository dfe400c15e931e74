//! The sockets and ports that are open, kept in line with the config.

mod pages;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use axum::Router;
use futures::{StreamExt, TryStreamExt};
use gatepost_proto::entry::{AGENT_SOCKET, PROXY_SOCKET};
use gatepost_proto::{Endpoint, Name, OpenEndpoint, Result};
use tokio::sync::{Mutex, Notify};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::admission::{Admission, Pool};
use super::endpoint::McpEndpoint;
use super::page_access::Access;
use super::run_proxy::RunProxy;
use super::shared::AgentApi;
use super::{agent, endpoint, loopback, run_port};
use crate::platform::{
    descriptors,
    manager::Manager,
    socket::{Socket, Source},
};
use crate::service::{Network, OpenRun, Services};
use crate::{domain::Peer, proxy};

/// For the last answers to leave.
const LAST_ANSWERS: Duration = Duration::from_secs(1);

/// The routers of the owner's socket and of the page. They are handed in, since their handlers use the listeners.
pub struct OwnerRouters {
    pub control: fn(Arc<Listeners>) -> Router,
    pub page: fn(Arc<Services>, Arc<Access>) -> Router,
}

pub struct Listeners {
    pub(super) services: Arc<Services>,
    manager: Manager,
    routers: OwnerRouters,
    open: Mutex<Open>,
    pool: Pool,
    tasks: TaskTracker,
    /// Each lives as long as it is served.
    sockets: parking_lot::Mutex<Vec<Weak<Socket>>>,
    socket_opened: Notify,
}

#[derive(Default)]
struct Open {
    profiles: HashMap<Name, DropGuard>,
    endpoint: Option<(u16, Arc<McpEndpoint>, DropGuard)>,
    pages: Vec<Arc<Access>>,
}

impl Listeners {
    /// The control socket opens last: a client that finds it can count on the others.
    pub(super) async fn open(
        services: Arc<Services>,
        manager: Manager,
        routers: OwnerRouters,
    ) -> Result<Arc<Self>> {
        let listeners = Arc::new(Self {
            services,
            manager,
            routers,
            open: Mutex::default(),
            pool: Pool::new(),
            tasks: TaskTracker::new(),
            sockets: Default::default(),
            socket_opened: Notify::new(),
        });
        listeners.open_profiles().await?;
        for run in listeners.services.runs.resume().await {
            if let Err(error) =
                listeners.open_run(&run, run.network(listeners.services.gate.clone()))
            {
                tracing::error!(%error, run = %run.id(), "the sockets of a run stay closed");
            }
        }
        if let Err(error) = listeners.follow_config().await {
            tracing::warn!(%error, "the loopback endpoint stays closed");
        }
        listeners.reopen_page().await;
        let control = listeners.bind(&listeners.services.places.control_socket()?)?;
        let router = (listeners.routers.control)(listeners.clone());
        let stop = listeners.services.stop.clone();
        listeners.serve_from(Pool::boundless(), control, router, stop);
        Ok(listeners)
    }

    pub async fn reload(&self) -> Result<()> {
        self.services.editor.reload().await?;
        self.follow_config().await
    }

    /// Waits for the listeners to close after the daemon was told to stop.
    pub async fn closed(&self) {
        self.tasks.close();
        let _ = tokio::time::timeout(LAST_ANSWERS, self.tasks.wait()).await;
    }

    /// The control socket comes last, as it does at the start.
    pub fn restore_sockets(&self) -> Result<()> {
        let mut sockets = self.sockets();
        let run = self.services.places.run_dir();
        sockets.sort_by_key(|socket| socket.directory() == Some(&run));
        sockets.iter().try_for_each(|socket| socket.restore(&self.manager))
    }

    pub fn are_sockets_there(&self) -> bool {
        !self.sockets().iter().any(|socket| socket.is_deleted())
    }

    pub fn socket_directories(&self) -> Vec<PathBuf> {
        self.sockets().iter().filter_map(|socket| socket.directory().map(Path::to_owned)).collect()
    }

    pub async fn socket_opened(&self) {
        self.socket_opened.notified().await;
    }

    fn sockets(&self) -> Vec<Arc<Socket>> {
        let mut sockets = self.sockets.lock();
        sockets.retain(|socket| socket.strong_count() > 0);
        sockets.iter().filter_map(Weak::upgrade).collect()
    }

    fn bind(&self, path: &Path) -> Result<Arc<Socket>> {
        let socket = Socket::bind(path, &self.manager)?;
        self.sockets.lock().push(Arc::downgrade(&socket));
        self.socket_opened.notify_one();
        Ok(socket)
    }

    pub(super) async fn follow_config(&self) -> Result<()> {
        self.open_profiles().await?;
        match self.services.config.get().endpoint_port {
            Some(port) => drop(self.listen_on(port).await?),
            None => self.open.lock().await.endpoint = None,
        }
        Ok(())
    }

    pub(super) async fn open_endpoint(&self, request: OpenEndpoint) -> Result<Endpoint> {
        let services = &self.services;
        let profile = request.profile.unwrap_or_else(Name::default_profile);
        let secret = services.endpoint_secrets.of_profile(&profile, request.rotate).await?;
        let configured = services.config.get().endpoint_port;
        let (port, mcp) = self.listen_on(request.port.or(configured).unwrap_or(0)).await?;
        if request.rotate {
            mcp.evict(&profile);
        }
        if configured != Some(port) {
            services.editor.set_top_level("endpoint_port", Some(i64::from(port).into())).await?;
        }
        Ok(Endpoint { profile, url: format!("http://127.0.0.1:{port}{}", endpoint::PATH), secret })
    }

    pub(super) async fn open_profiles(&self) -> Result<()> {
        let (config, mut open) = (self.services.config.get(), self.open.lock().await);
        open.profiles.retain(|name, _| config.profiles.contains_key(name));
        for profile in config.profiles.keys() {
            if !open.profiles.contains_key(profile) {
                let socket = self.bind(&self.services.places.agent_socket(profile)?)?;
                let api =
                    AgentApi { services: self.services.clone(), peer: Peer::outside(profile) };
                let stop = self.services.stop.child_token();
                self.serve(socket, agent::router(api), stop.clone());
                open.profiles.insert(profile.clone(), stop.drop_guard());
            }
        }
        Ok(())
    }

    /// These sockets are not put back if they are deleted, since the sandbox would not see new ones.
    pub(super) fn open_run(&self, run: &Arc<OpenRun>, network: Network) -> Result<()> {
        let bind =
            |name| Socket::bind(&self.services.places.run_socket(run.id(), name)?, &self.manager);
        let of_agent = bind(AGENT_SOCKET)?;
        let connections = match run.take_port() {
            Some((port, listener)) => run_port::connections(port, listener),
            None => bind(PROXY_SOCKET)?.connections().map_ok(proxy::Accepted::from).boxed(),
        };
        let api = AgentApi { services: self.services.clone(), peer: run.peer.clone() };
        self.serve(of_agent, agent::router(api), run.ended.clone());
        let limit = proxy::run_connections(descriptors::limit());
        let opener = RunProxy::new(self.services.clone(), run.clone(), network);
        let relaying = proxy::serve(connections, opener, limit);
        self.tasks.spawn(run.ended.clone().run_until_cancelled_owned(relaying));
        Ok(())
    }

    /// Port 0 is any free one, or the one that is already open.
    async fn listen_on(&self, port: u16) -> Result<(u16, Arc<McpEndpoint>)> {
        let mut open = self.open.lock().await;
        if let Some((bound, mcp, _)) =
            open.endpoint.as_ref().filter(|(bound, ..)| port == 0 || port == *bound)
        {
            return Ok((*bound, mcp.clone()));
        }
        let (port, listener) = loopback::bind(port, "gatepost endpoint").await?;
        let stop = self.services.stop.child_token();
        let mcp = McpEndpoint::new(self.services.clone(), port, stop.clone());
        self.serve(listener, mcp.clone().router(), stop.clone());
        open.endpoint = Some((port, mcp.clone(), stop.drop_guard()));
        Ok((port, mcp))
    }

    fn serve(&self, source: impl Source, router: Router, stop: CancellationToken) {
        self.serve_from(self.pool.clone(), source, router, stop);
    }

    fn serve_from(&self, pool: Pool, source: impl Source, router: Router, stop: CancellationToken) {
        // Given the router itself, axum would build it anew for each connection.
        let serving = axum::serve(Admission::new(source, pool), router.into_make_service());
        self.tasks.spawn(serving.with_graceful_shutdown(stop.cancelled_owned()).into_future());
    }
}
