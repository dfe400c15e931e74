//! What every instance needs.

use std::{collections::HashMap, sync::Arc};

use futures::future::BoxFuture;
use gatepost_proto::{Name, Places};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::mcp::Pipe;
use crate::platform::installs::{Manifest, ServerFiles};
use crate::platform::process::Spawner;
use crate::runtime::{PATH_DEADLINE, use_path};
use crate::service::{
    credentials::{Secrets, Sender},
    gate::Gate,
    state::{Configuration, Events, Health, Rules},
};
use crate::store::Store;

/// The ways to reach the servers of a program that embeds the daemon.
pub type Factories = indexmap::IndexMap<
    Name,
    Box<dyn Fn() -> BoxFuture<'static, std::io::Result<Pipe>> + Send + Sync>,
>;

/// What it takes to start a server.
pub struct ServerDeps {
    pub places: Places,
    pub config: Arc<Configuration>,
    pub gate: Arc<Gate>,
    pub rules: Arc<Rules>,
    pub health: Arc<Health>,
    pub store: Arc<Store>,
    pub secrets: Secrets,
    pub sender: Arc<Sender>,
    pub spawner: Arc<Spawner>,
    pub factories: Arc<Factories>,
    pub events: Events,
}

impl ServerDeps {
    /// What an install of a server holds. Nothing if there is no such install.
    pub async fn manifest(&self, label: &Name, id: Option<&Name>) -> Option<Manifest> {
        let id = id?.clone();
        let files = ServerFiles::of(&self.places, label);
        use_path(&files.install(&id), PATH_DEADLINE, move |_| files.manifest(&id)).await.ok()?.ok()
    }
}

pub struct Shared {
    pub deps: Arc<ServerDeps>,
    /// Rises whenever any instance or the config changes.
    pub version: watch::Sender<u64>,
    /// The same news, for those who look at the state themselves.
    pub changed: Notify,
    pub tasks: TaskTracker,
    pub stop: CancellationToken,
    /// The labels whose programs may not start now, each with a token that is cancelled when they may.
    pub paused: Mutex<HashMap<Name, CancellationToken>>,
}

impl Shared {
    pub fn new(deps: Arc<ServerDeps>) -> Self {
        Self {
            deps,
            version: watch::Sender::new(0),
            changed: Notify::new(),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            paused: Mutex::default(),
        }
    }

    pub fn announce(&self) {
        self.version.send_modify(|version| *version += 1);
        self.changed.notify_waiters();
    }
}
