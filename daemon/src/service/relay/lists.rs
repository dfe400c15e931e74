//! The merged lists, and telling an agent when they change.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use gatepost_proto::{Class, Mode, Name, Tool, Tools};
use tokio_util::task::AbortOnDropHandle;

use super::SessionRelay;
use crate::{
    domain::{
        message::{Era, List, Notice, Payload, Reply},
        policy::{Decision, by_mode, effective_mode},
        view::{Entry, View},
    },
    service::{Services, sessions::Session},
};

/// Hosts give a handshake little time, and the servers can be waited for when the lists are asked.
const INSTRUCTIONS_WAIT: Duration = Duration::from_secs(3);

/// What the agent was last shown.
#[derive(Default)]
pub struct Seen {
    view: Option<Arc<View>>,
    /// An earlier view with tools that the current one lacks, to explain a call to one of them.
    pub former: Option<Arc<View>>,
    sees_tools: bool,
    /// The version of the servers that `view` is known to be complete for.
    settled_at: Option<u64>,
    watcher: Option<AbortOnDropHandle<()>>,
}

impl Seen {
    /// Takes in a new view, and gives the lists that differ from the last.
    fn replace(&mut self, view: Arc<View>, sees_tools: bool) -> Vec<List> {
        let saw_tools = std::mem::replace(&mut self.sees_tools, sees_tools);
        let Some(old) = self.view.replace(view.clone()) else { return Vec::new() };
        let mut changed: Vec<List> = List::ALL
            .into_iter()
            .filter(|&list| {
                old.differs(&view, list) || list == List::Tools && saw_tools != sees_tools
            })
            .collect();
        changed.dedup_by_key(|list| list.capability());
        let is_lost = |(name, entry): (&Arc<str>, &Entry)| {
            entry.key.is_some() && view.get(List::Tools, name).is_none()
        };
        if old.differs(&view, List::Tools) && old.entries(List::Tools).any(is_lost) {
            self.former = Some(old);
        }
        changed
    }
}

impl SessionRelay {
    pub(super) async fn list(&self, list: List, era: Era) -> Reply {
        let view = self.services.servers.listing(&self.session).await;
        self.show(&view);
        self.seen.lock().settled_at = Some(*self.services.servers.version().borrow());
        let visible = list != List::Tools || self.services.sees_tools(&self.session);
        let items: Vec<Payload> = view
            .entries(list)
            .filter(|_| visible)
            .map(|(name, entry)| entry.definition(list, name, era))
            .collect();
        Reply::result(&BTreeMap::from([(list.member(), items)]))
    }

    pub(super) async fn prompt_instructions(&self) -> Option<String> {
        let servers = &self.services.servers;
        let view =
            tokio::time::timeout(INSTRUCTIONS_WAIT, servers.settle(&self.session, |_| None)).await;
        view.unwrap_or_else(|_| servers.peek(&self.session)).instructions.clone()
    }

    /// A view in which `owner` finds what it looks for, if any has it.
    pub(super) async fn view_for(&self, owner: impl Fn(&View) -> Option<Name>) -> Arc<View> {
        let version = *self.services.servers.version().borrow();
        let current = {
            let seen = self.seen.lock();
            seen.view
                .clone()
                .filter(|view| seen.settled_at == Some(version) && owner(view).is_some())
        };
        match current {
            Some(view) => view,
            None => self.services.servers.settle(&self.session, owner).await,
        }
    }

    /// Notes what the agent has seen, and from then on tells it of changes.
    pub(super) fn show(&self, view: &Arc<View>) {
        let mut seen = self.seen.lock();
        if seen.watcher.is_some() {
            return;
        }
        seen.replace(view.clone(), self.services.sees_tools(&self.session));
        let (services, session, shared) =
            (self.services.clone(), Arc::clone(&self.session), Arc::downgrade(&self.seen));
        let mut version = services.servers.version();
        seen.watcher = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            while version.changed().await.is_ok()
                && let Some(seen) = shared.upgrade()
            {
                let view = services.servers.peek(&session);
                let mut seen = seen.lock();
                let changed = seen.replace(view, services.sees_tools(&session));
                seen.settled_at = seen.settled_at.map(|_| *version.borrow());
                // Each stream of a stateless session has a watcher, and all hear all of them.
                changed.into_iter().for_each(|list| session.tell(Notice::ListChanged(list)));
            }
        })));
    }
}

impl Services {
    /// What a session of the JSON API can call, and what became of each server.
    pub async fn tools(&self, session: &Arc<Session>) -> Tools {
        let view = self.servers.listing(session).await;
        let tool = |(name, entry): (&Arc<str>, &Entry)| {
            Some(Tool {
                name: name.to_string(),
                server: entry.server.clone(),
                tool: entry.key.as_deref()?.to_owned(),
                description: entry.item.description(),
                definition: entry.item.definition.clone(),
            })
        };
        let visible = self.sees_tools(session);
        let mut servers: Vec<_> =
            self.servers.of_session(session).iter().map(|instance| instance.status()).collect();
        servers.iter_mut().filter(|_| !visible).for_each(|server| server.tools.clear());
        Tools {
            tools: view.entries(List::Tools).filter(|_| visible).filter_map(tool).collect(),
            shadowed: view.shadowed.iter().filter(|_| visible).cloned().collect(),
            servers,
        }
    }

    pub fn mode_of(&self, session: &Session) -> Mode {
        self.config
            .get()
            .profile(&session.profile)
            .map_or(Mode::Off, |profile| effective_mode(profile.mode, session.options.mode))
    }

    /// Every tool has the class `unknown`, so a mode shows all of them or none.
    pub(super) fn sees_tools(&self, session: &Session) -> bool {
        by_mode(self.mode_of(session), Class::Unknown) != Decision::Hidden
    }
}
