//! Putting the daemon together, and taking it down in order.

mod program;
mod run_directory;
mod uninstall;

use std::{future::Future, io, path::PathBuf, sync::Arc, time::Duration};

use futures::{FutureExt, TryFutureExt};
use gatepost_proto::{ErrorCode, Name, Places, Result};
pub use program::main;
use rmcp::{RoleClient, transport::IntoTransport};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::api;
use crate::api::Listeners;
use crate::mcp::Pipe;
use crate::platform::{
    config_file::ConfigFile, files, lock::InstanceLock, manager::Manager, process::Spawner,
};
use crate::service::{Configuration, Factories, Freshness, Services, keep_notifying};

/// How long a daemon that makes way for the service may take to stop.
const HANDOVER: Duration = Duration::from_secs(60);

/// Describes a daemon before it starts.
pub struct Builder {
    places: Places,
    key_file: Option<PathBuf>,
    policy_files: Vec<PathBuf>,
    factories: Factories,
    manager: Manager,
    /// This very program, if it is `gatepostd`.
    program: Option<PathBuf>,
}

impl Builder {
    /// A daemon with its config, store and sockets in these places.
    pub fn new(places: Places) -> Self {
        Self {
            places,
            key_file: Default::default(),
            policy_files: Default::default(),
            factories: Default::default(),
            manager: Default::default(),
            program: Default::default(),
        }
    }

    /// Keeps the store's key in this file, whatever the config says.
    #[must_use]
    pub fn key_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.key_file = Some(path.into());
        self
    }

    /// Adds a server that is reached through any rmcp transport. `connect` is called each time
    /// that the server is started. It comes after the config's servers, and replaces one of the same label.
    #[must_use]
    pub fn server<Connecting, Transport, Fault, Adapter>(
        mut self,
        label: Name,
        connect: impl Fn() -> Connecting + Send + Sync + 'static,
    ) -> Self
    where
        Connecting: Future<Output = io::Result<Transport>> + Send + 'static,
        Transport: IntoTransport<RoleClient, Fault, Adapter>,
        Fault: std::error::Error + Send + 'static,
    {
        let factory = move || connect().map_ok(|it| Pipe::typed(it.into_transport())).boxed();
        self.factories.insert(label, Box::new(factory));
        self
    }

    /// Takes the user's lock and opens the sockets. Call it inside a tokio runtime.
    pub async fn start(self) -> Result<Daemon> {
        let Self { places, key_file, policy_files, factories, manager, program } = self;
        places.agent_socket(&Name::default_profile())?;
        files::private_dir(&places.run_dir())?;
        files::private_dir(&places.state_dir())?;
        let lock = match InstanceLock::take(&places, Duration::ZERO).await {
            Err(held)
                if held.code == ErrorCode::AlreadyExists
                    && manager.displace(&places.lock_file()) =>
            {
                InstanceLock::take(&places, HANDOVER).await?
            }
            taken => taken?,
        };
        let (lock, spawner) = (Arc::new(lock), Spawner::new(&places, program));
        if lock.after_crash {
            spawner.end_leftovers();
        }
        let embedded = factories.keys().cloned().collect();
        let config = Configuration::load(ConfigFile::locate(&places)?, embedded, key_file)?;
        let services = Services::new(places, config, spawner, factories, policy_files);
        services.admin.refresh(Freshness::FilesOnly).await;
        services.rules.note_host_blocks_if_unknown().await;
        let listeners =
            api::open(services.clone(), manager).await.inspect_err(|_| services.stop.cancel())?;
        let keeping =
            run_directory::keep_whole(services.clone(), listeners.clone(), Arc::downgrade(&lock));
        let background =
            [tokio::spawn(services.clone().run_background_work()), tokio::spawn(keeping)]
                .map(AbortOnDropHandle::new);
        let notifying = TaskTracker::new();
        notifying.spawn(keep_notifying(services.feed.clone()));
        notifying.spawn(services.phone.clone().keep_pushing());
        notifying.close();
        tracing::info!(version = gatepost_proto::VERSION, pid = std::process::id(), "ready");
        Ok(Daemon { services, listeners, lock, notifying, _background: background })
    }
}

/// A running daemon.
pub struct Daemon {
    services: Arc<Services>,
    listeners: Arc<Listeners>,
    lock: Arc<InstanceLock>,
    notifying: TaskTracker,
    _background: [AbortOnDropHandle<()>; 2],
}

impl Daemon {
    /// Applies `config.toml`. After an error the last good config stays.
    pub async fn reload(&self) -> Result<()> {
        self.listeners.reload().await
    }

    /// Waits until the owner asks the daemon to stop.
    pub async fn stop_requested(&self) {
        self.services.stop.cancelled().await;
    }

    /// Closes the sockets, withdraws the approvals, ends every server and stores every token.
    /// The lock is held until the daemon is dropped.
    pub async fn shut_down(&self) {
        self.services.stop.cancel();
        self.services.shut_down().await;
        tokio::join!(self.listeners.closed(), self.notifying.wait());
        // A failure is logged, and nothing more can be done about it.
        let _ = self.services.audit.flush().await;
        self.services.store.close().await;
        self.lock.mark_clean();
        tracing::info!("stopped");
    }
}
