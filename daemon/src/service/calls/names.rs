//! Keeping each name with its label: for one agent as long as it runs, and for a server that is
//! signed out or failing as long as it is configured.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{Arc, Weak},
};

use gatepost_proto::{Name, Places};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::name_files;
use crate::domain::{Catalog, GivenNames, Holder, Holders, List, SessionId, View};
use crate::runtime::on_another_thread;
use crate::service::{
    servers::Servers,
    state::{Configuration, Session},
};

pub struct Names {
    pub places: Places,
    pub config: Arc<Configuration>,
    pub servers: Arc<Servers>,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    /// What each server listed last. Its catalog is forgotten with its sign-in, and this is not.
    last_listed: OnceCell<Mutex<HashMap<Name, Arc<Holders>>>>,
    /// Each request of a stateless session is a connection of its own.
    stateless: Mutex<HashMap<SessionId, Stateless>>,
}

struct Stateless {
    session: Weak<Session>,
    names: Arc<AgentNames>,
}

/// The names that one agent has been given.
#[derive(Default)]
pub struct AgentNames {
    pub given: Mutex<GivenNames>,
    /// For a bridge, which outlives its sessions and the daemon. It is locked while it is written.
    file: Option<tokio::sync::Mutex<PathBuf>>,
}

impl Names {
    pub async fn of_bridge(&self, session: &Session, bridge: Option<u64>) -> Arc<AgentNames> {
        // The names of a single server have nowhere else to go.
        let Some(bridge) = bridge.filter(|_| session.options.servers.len() != 1) else {
            return Arc::default();
        };
        let file = self.directory("bridges").join(&*session.peer.profile).join(bridge.to_string());
        let (recalled, file) = on_another_thread(move || (name_files::read(&file), file)).await;
        let given = GivenNames::recalled(recalled.unwrap_or_default());
        Arc::new(AgentNames { given: given.into(), file: Some(file.into()) })
    }

    pub fn of_stateless(&self, session: &Arc<Session>) -> Arc<AgentNames> {
        let mut all = self.state.stateless.lock();
        all.retain(|_, it| it.session.strong_count() > 0);
        let new = || Stateless { session: Arc::downgrade(session), names: Arc::default() };
        all.entry(session.id.clone()).or_insert_with(new).names.clone()
    }

    /// The names of the session's servers that are missing from the view. It needs [`Self::load`].
    pub fn reserved(&self, session: &Session, view: &View) -> Holders {
        let config = self.config.get();
        let caller = session.caller();
        let mut reserved = Holders::default();
        let mut earlier = Vec::new();
        let Some(last_listed) = self.state.last_listed.get() else { return reserved };
        earlier.extend(config.labels.values().filter(|it| it.has_tools()).map(|api| &api.label));
        for server in config.servers().filter(|server| config.shows(&caller, server)) {
            if view.has_lists_of(&server.label) {
                earlier.push(&server.label);
            } else if let Some(last) = last_listed.lock().get(&server.label) {
                reserved.reserve(last, view, &earlier);
            }
        }
        reserved
    }

    pub async fn load(&self) -> &Mutex<HashMap<Name, Arc<Holders>>> {
        let load = || async {
            let files = self.directory("labels");
            let read = move || {
                let of_label = |file: PathBuf| {
                    let label = file.file_name()?.to_str()?.parse().ok()?;
                    Some((label, Arc::new(name_files::read(&file)?)))
                };
                Mutex::new(name_files::all_in(&files).into_iter().filter_map(of_label).collect())
            };
            on_another_thread(read).await
        };
        self.state.last_listed.get_or_init(load).await
    }

    /// Notes what each server lists, and forgets the servers that are removed. It never ends.
    pub async fn keep_recording(&self) {
        let mut changes = self.servers.version();
        let mut recorded = HashMap::<Name, Weak<Catalog>>::new();
        while changes.changed().await.is_ok() {
            let config = self.config.get();
            let listed = Vec::from_iter(config.servers().filter_map(|server| {
                let catalog = self.servers.known_catalog(server)?;
                let before = recorded.insert(server.label.clone(), Arc::downgrade(&catalog));
                let is_new = before.is_none_or(|before| before.as_ptr() != Arc::as_ptr(&catalog));
                is_new.then(|| (server.label.clone(), catalog))
            }));
            for (label, catalog) in listed {
                self.record(&label, Arc::new(Holders::of_catalog(&label, &catalog))).await;
            }
            let is_gone = |label: &Name| !config.labels.contains_key(label);
            recorded.retain(|label, _| !is_gone(label));
            let last_listed = self.load().await;
            let gone = Vec::from_iter(last_listed.lock().extract_if(|label, _| is_gone(label)));
            for (label, _) in gone {
                let file = self.directory("labels").join(&*label);
                on_another_thread(move || drop(fs::remove_file(file))).await;
            }
        }
    }

    async fn record(&self, label: &Name, names: Arc<Holders>) {
        let before = self.load().await.lock().insert(label.clone(), names.clone());
        if before.is_none_or(|before| before != names) {
            let file = self.directory("labels").join(&**label);
            on_another_thread(move || name_files::write(&file, &names)).await;
        }
    }

    fn directory(&self, kind: &str) -> PathBuf {
        self.places.state_dir().join("names").join(kind)
    }
}

impl AgentNames {
    /// The names are stored before the agent gets them.
    pub async fn note_view(&self, view: &Arc<View>) {
        let is_new = self.given.lock().note_view(view);
        if is_new {
            self.store().await;
        }
    }

    pub async fn note_name(&self, list: List, name: &str, holder: Holder) {
        self.given.lock().note_name(list, name, holder);
        self.store().await;
    }

    async fn store(&self) {
        let Some(file) = &self.file else { return };
        let file = file.lock().await;
        let path = file.clone();
        let given = self.given.lock().clone();
        let write = move || {
            name_files::make_room_for(&path);
            name_files::write(&path, &given.into_holders());
        };
        on_another_thread(write).await;
    }
}
