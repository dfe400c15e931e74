//! What one agent has been shown of the lists, and telling it when they change.

use std::{sync::Arc, time::Duration};

use gatepost_proto::{Name, Result};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::lists::{Lists, listed};
use super::names::AgentNames;
use crate::domain::{Digest, Holders, Limits, List, Notice, Reply, View};
use crate::mcp::Agent;
use crate::service::state::Session;

/// Hosts give a handshake little time, and the servers can be waited for when the lists are asked.
const INSTRUCTIONS_WAIT: Duration = Duration::from_secs(3);

/// The lists as one connection's agent knows them. Its calls are routed by these.
pub struct SeenLists {
    pub lists: Arc<Lists>,
    pub session: Arc<Session>,
    pub names: Arc<AgentNames>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    view: Option<Arc<View>>,
    /// The last view that had to be merged for this agent alone.
    adapted: Option<Arc<View>>,
    /// What policy left of each list.
    digests: Option<[Digest; 4]>,
    /// The servers' version, the session's limits and whether it showed apps, when `view` was known to be complete.
    settled_at: Option<(u64, Arc<Limits>, bool)>,
    watcher: Option<AbortOnDropHandle<()>>,
}

impl SeenLists {
    pub fn new(lists: Arc<Lists>, session: Arc<Session>, names: Arc<AgentNames>) -> Arc<Self> {
        Arc::new(Self { lists, session, names, state: Mutex::default() })
    }

    pub async fn list(self: &Arc<Self>, list: List, agent: &Agent) -> Result<Reply> {
        let (lists, session) = (&self.lists, &self.session);
        // No server need be waited for, since none has a say in such a list.
        if list == List::Tools && lists.searches(session) && !lists.keeps_tools(session) {
            self.watch_from_now().await;
            return Ok(listed(list, lists.with_search(session, None, agent.reader()).iter()));
        }
        let view = self.settled(agent).await?;
        Ok(lists.reply(session, &view, list, agent.reader()))
    }

    /// The view with every server attached or skipped, which is looked up anew only after a change.
    pub async fn current(self: &Arc<Self>, agent: &Agent) -> Result<Arc<View>> {
        match self.known() {
            Some(view) => {
                self.names.note_view(&view).await;
                Ok(view)
            }
            None => self.settled(agent).await,
        }
    }

    async fn settled(self: &Arc<Self>, agent: &Agent) -> Result<Arc<View>> {
        self.lists.names.load().await;
        let view = self.adapt(self.lists.view(&self.session, agent).await?);
        self.watch(&view);
        // The watcher may not yet have taken in the change that this view is from.
        let is_known = self.state.lock().view.as_ref().is_some_and(|known| known.key == view.key);
        self.state.lock().settled_at = is_known.then(|| self.now());
        self.names.note_view(&view).await;
        Ok(view)
    }

    /// The servers' merged view, with no name passed from one label to another.
    fn adapt(&self, merged: Arc<View>) -> Arc<View> {
        let key = merged.key;
        let reserved = self.reserved(&merged);
        let last = self.state.lock().adapted.take();
        let view = self.names.given.lock().adapt(merged, &reserved, last.as_ref());
        self.state.lock().adapted = (view.key != key).then(|| view.clone());
        view
    }

    /// The names of the session's servers that are signed out or failing.
    pub fn reserved(&self, view: &View) -> Holders {
        self.lists.names.reserved(&self.session, view)
    }

    fn known(&self) -> Option<Arc<View>> {
        let state = self.state.lock();
        state.view.clone().filter(|_| state.settled_at == Some(self.now()))
    }

    pub async fn instructions(&self) -> Option<String> {
        let (servers, session) = (&self.lists.servers, &self.session);
        let view = tokio::time::timeout(INSTRUCTIONS_WAIT, servers.settle(session, |_| None)).await;
        view.unwrap_or_else(|_| servers.peek(session)).instructions.clone()
    }

    /// A view in which `owner` finds what it looks for, if any has it.
    pub async fn view_for(&self, owner: impl Fn(&View) -> Option<Name>) -> Arc<View> {
        match self.known().filter(|view| owner(view).is_some()) {
            Some(view) => view,
            None => {
                Box::pin(self.lists.names.load()).await;
                self.adapt(Box::pin(self.lists.servers.settle(&self.session, owner)).await)
            }
        }
    }

    pub async fn watch_from_now(self: &Arc<Self>) {
        self.lists.names.load().await;
        self.watch(&self.adapt(self.lists.servers.peek(&self.session)));
    }

    /// Notes what the agent has seen, and from then on tells it of changes.
    fn watch(self: &Arc<Self>, view: &Arc<View>) {
        if self.state.lock().watcher.is_some() {
            return;
        }
        self.replace(view.clone());
        let seen = Arc::downgrade(self);
        let mut rules = self.lists.gate.revision();
        let mut servers = self.lists.servers.version();
        let mut limits = self.session.watch_limits();
        let watcher = tokio::spawn(async move {
            loop {
                // The servers come first, since a new config changes them and the policy at once.
                let may_have_other_servers = tokio::select! {
                    biased;
                    Ok(()) = servers.changed() => true,
                    Ok(()) = limits.changed() => true,
                    Ok(()) = rules.changed() => false,
                    else => return,
                };
                let Some(seen) = seen.upgrade() else { return };
                seen.tell_changes(may_have_other_servers);
            }
        });
        self.state.lock().watcher = Some(AbortOnDropHandle::new(watcher));
    }

    fn tell_changes(&self, may_have_other_servers: bool) {
        let (servers, session) = (&self.lists.servers, &self.session);
        let known = self.state.lock().view.clone().filter(|_| !may_have_other_servers);
        let changed = self.replace(known.unwrap_or_else(|| self.adapt(servers.peek(session))));
        // A server that is starting anew may be about to take a name back.
        if may_have_other_servers && servers.are_decided(session) {
            self.state.lock().settled_at = Some(self.now());
        }
        // Each stream of a stateless session has a watcher, and all hear all of them.
        changed.into_iter().for_each(|list| session.tell(Notice::ListChanged(list)));
    }

    /// Takes in a view, and gives the lists that now look different to the session.
    fn replace(&self, view: Arc<View>) -> Vec<List> {
        let now = self.lists.digests(&self.session, &view);
        let mut state = self.state.lock();
        state.view = Some(view);
        let before = state.digests.replace(now).unwrap_or(now);
        let mut changed = Vec::from_iter(
            List::ALL.into_iter().filter(|&list| before[list as usize] != now[list as usize]),
        );
        changed.dedup_by_key(|list| list.capability());
        changed
    }

    fn now(&self) -> (u64, Arc<Limits>, bool) {
        (
            self.lists.servers.version_now(),
            self.session.caller().limits.clone(),
            self.session.shows_apps(),
        )
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Effect;

    use super::*;
    use crate::{domain::JUDGEMENTS, service::testing::*};

    #[tokio::test]
    async fn a_rule_is_judged_once_for_sessions_that_are_alike_and_each_is_told() {
        let rig = Rig::new("");
        let mut agents = Vec::new();
        for _ in 0..10 {
            let session = rig.plain_session().await;
            let seen = SeenLists::new(rig.lists.clone(), Arc::clone(&session), Arc::default());
            seen.list(List::Tools, &Agent::plain()).await.unwrap();
            agents.push((session.listen(), seen, session));
        }
        JUDGEMENTS.set(0);
        rig.rule(Effect::Block, "erase").await;
        for (notices, ..) in &mut agents {
            assert!(matches!(notices.recv().await, Some(Notice::ListChanged(List::Tools))));
        }
        assert_eq!(JUDGEMENTS.get(), 2, "one for each tool");
    }
}
