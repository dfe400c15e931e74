//! The servers: which instance of each a session uses, and what all of them offer together.

mod apis;
mod closed_folder;
mod deps;
mod details;
mod group;
mod instance;
mod launch;
mod log;
mod status;
mod switching;
mod views;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use apis::ApiSignIns;
pub use closed_folder::ClosedFolder;
use deps::Shared;
pub use deps::{Factories, ServerDeps};
use gatepost_proto::{Name, Result, Share};
use group::{Group, Scope, place_of};
use instance::Surroundings;
pub use instance::{Instance, Live};
pub use launch::{Prepared, cannot_start, check_code_is_not_the_agents, without_call};
pub use log::Log;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::state::{Aspect, Configuration, Session};
use crate::domain::{Catalog, Definition, Digest, RootList, RootsBinding, SessionId, View};

/// For one label, over all its workspaces or sessions.
const MAX_INSTANCES: usize = 4096;

/// Every label's instances. Which one a session uses follows from how the label is shared.
pub struct Servers {
    config: Arc<Configuration>,
    shared: Arc<Shared>,
    groups: Mutex<HashMap<Name, Group>>,
    /// Sessions that see the same share one view.
    views: Mutex<HashMap<Digest, Weak<View>>>,
    sign_ins: ApiSignIns,
}

impl Servers {
    pub fn new(config: Arc<Configuration>, deps: Arc<ServerDeps>) -> Self {
        Self {
            config,
            shared: Shared::new(deps).into(),
            groups: Mutex::default(),
            views: Mutex::default(),
            sign_ins: ApiSignIns::default(),
        }
    }

    /// The instance that this session uses, if it is running and its lists are current.
    pub fn running(
        &self,
        definition: &Definition,
        session: &Session,
    ) -> Option<(Arc<Instance>, Live)> {
        let account = session.account_for(definition, &self.config.get());
        let instance =
            self.groups.lock().get(&definition.label)?.find(definition, session, account).ok()?;
        instance.live().map(|live| (instance, live))
    }

    /// The instance that this session uses. Making one starts nothing.
    pub fn instance(
        &self,
        definition: &Arc<Definition>,
        session: &Arc<Session>,
    ) -> Result<Arc<Instance>> {
        let config = self.config.get();
        let label = &definition.label;
        config.check_usable(definition)?;
        check_code_is_not_the_agents(definition, &session.caller(), &config)?;
        let mut groups = self.groups.lock();
        let group = groups.entry(label.clone()).or_default();
        let account = session.account_for(definition, &config);
        let (scope, modern) = match group.find(definition, session, account.clone()) {
            Ok(instance) => return Ok(instance),
            Err(vacancy) => vacancy,
        };
        if session.ended.is_cancelled() || config.labels.get(label) != Some(definition) {
            let message = format!("the session ended or {label} was changed");
            return Err(error!(Cancelled, message, "try again").retryable());
        }
        if group.instances.len() >= MAX_INSTANCES {
            group.instances.retain(|_, instance| instance.is_in_use());
        }
        if group.instances.len() >= MAX_INSTANCES {
            let message = format!("{label} has {MAX_INSTANCES} instances, which is the limit");
            return Err(error!(LimitReached, message, "end some sessions").retryable());
        }
        let owner = matches!(scope, Scope::Session(_)).then(|| Arc::downgrade(session));
        let workspace = place_of(definition, session).filter(|_| definition.share() != Share::User);
        let roots = match scope {
            _ if !definition.takes_agents_roots() => definition
                .takes_workspace_as_root()
                .then(|| RootsBinding::fixed(Some(RootList::of_workspace(workspace.as_deref())))),
            Scope::Session(_) | Scope::Rooted(..) => {
                Some(RootsBinding::fixed(session.roots_for(definition)))
            }
            _ => Some(RootsBinding::open(session.roots_for(definition))),
        };
        let (shared, log) = (self.shared.clone(), group.log.clone());
        let has_apps = scope.has_apps() || owner.is_some() && session.shows_apps();
        let around = Surroundings { workspace, account };
        group.instances.values().for_each(|other| other.give_way_to_account(&around));
        let instance =
            Instance::new(shared, definition.clone(), around, owner, roots, has_apps, log);
        modern.inspect(|modern| instance.prefer_legacy(modern));
        group.instances.insert(scope, instance.clone());
        group.stored = None;
        Ok(instance)
    }

    /// Two processes of one server may fight over a lock or a port. So when a call goes to the
    /// instance for 2025 agents, any other that nobody uses stops now and not when it is idle.
    pub fn stop_if_superseded(&self, called: &Instance) {
        if called.is_for_legacy_agents() {
            self.instances_of(&called.label).iter().for_each(|other| other.stop_if_unused());
        }
    }

    /// A server that answers a call works, whatever an earlier check found.
    pub fn note_answer(&self, label: &Name) {
        self.shared.deps.health.clear(label, Aspect::Reach);
    }

    /// Stops what was the session's alone, and lets the rest go idle.
    pub fn release(&self, session: &SessionId, is_given_up: impl Fn(&Name) -> bool) {
        for (_, group) in self.groups.lock().iter_mut().filter(|(label, _)| is_given_up(label)) {
            if let Some(own) = group.instances.remove(&Scope::Session(session.clone())) {
                own.retire();
                group.last_ended = Some(own);
            }
            group.instances.values().for_each(|instance| instance.release(session));
        }
    }

    /// Stops the servers that were edited, removed, disabled or forbidden, and no others. The future waits
    /// until they have ended. One that may finish its calls first is not waited for.
    pub fn config_changed(&self) -> impl Future<Output = ()> + use<> {
        let config = self.config.get();
        let mut ending = Vec::new();
        self.groups.lock().retain(|label, group| {
            let current =
                config.server(label).ok().filter(|server| config.check_usable(server).is_ok());
            group.last_ended.take_if(|last_ended| Some(&last_ended.definition()) != current);
            group.instances.retain(|_, instance| {
                let old = instance.definition();
                let kept = current.filter(|current| {
                    current.share() == old.share() && current.settings.roots == old.settings.roots
                });
                match kept {
                    Some(current) if *current == old => {}
                    Some(current) if switching::lets_calls_finish(&old, current) => {
                        instance.renew(current.clone());
                    }
                    Some(current) => ending.push(instance.redefine(current.clone(), false)),
                    None => ending.push(instance.retire()),
                }
                kept.is_some()
            });
            current.is_some()
        });
        self.shared.announce();
        async move {
            drop(futures::future::join_all(ending.iter().map(CancellationToken::cancelled)).await)
        }
    }

    /// For a server that must be given something anew.
    pub fn restart(&self, definition: &Arc<Definition>) {
        self.forget_failure(&definition.label);
        let instances = self.instances_of(&definition.label);
        instances.iter().for_each(|it| drop(it.redefine(definition.clone(), false)));
    }

    /// Calls in flight may finish on the old connection.
    pub fn account_changed(&self, label: &Name) {
        self.note_sign_in_used(label);
        self.groups.lock().get_mut(label).into_iter().for_each(|group| group.stored = None);
        self.instances_of(label).iter().for_each(|it| drop(it.redefine(it.definition(), true)));
    }

    /// What a server lists for agents that show apps, if one of them has had it listed.
    pub fn listed_with_apps(&self, label: &Name) -> Option<Arc<Catalog>> {
        self.instances_of(label).iter().filter(|it| it.has_apps).find_map(|it| it.listed())
    }

    pub fn log(&self, label: &Name) -> Arc<Log> {
        self.groups.lock().get(label).map(|group| group.log.clone()).unwrap_or_default()
    }

    /// Starts a server once by settings that are not in force, and gives what it lists.
    pub async fn try_out(
        &self,
        definition: Arc<Definition>,
        session: &Session,
        log: Arc<Log>,
    ) -> Result<Arc<Catalog>> {
        self.config.get().last_known_admin().check(&definition)?;
        let workspace =
            place_of(&definition, session).filter(|_| definition.share() != Share::User);
        let has_roots = definition.takes_workspace_as_root() || definition.takes_agents_roots();
        let roots = has_roots
            .then(|| RootsBinding::fixed(Some(RootList::of_workspace(workspace.as_deref()))));
        let around = Surroundings { workspace, account: None };
        let instance =
            Instance::new(self.shared.clone(), definition, around, None, roots, false, log);
        let instance = scopeguard::guard(instance, |instance| drop(instance.retire()));
        let listed = instance.connect().await.map(|live| live.catalog);
        instance.retire().cancelled().await;
        listed
    }

    /// The running instances that a session has to itself.
    pub fn own_instances(&self, session: &SessionId) -> Vec<Arc<Instance>> {
        let own = Scope::Session(session.clone());
        self.groups.lock().values().filter_map(|it| it.instances.get(&own).cloned()).collect()
    }

    pub async fn shut_down(&self) {
        self.shared.stop.cancel();
        self.shared.tasks.close();
        self.shared.tasks.wait().await;
    }

    fn forget_failure(&self, label: &Name) {
        self.shared.deps.health.clear(label, Aspect::Reach);
        self.groups.lock().get_mut(label).into_iter().for_each(|group| group.last_ended = None);
    }

    fn instances_of(&self, label: &Name) -> Vec<Arc<Instance>> {
        self.groups.lock().get(label).iter().flat_map(|it| it.instances.values().cloned()).collect()
    }

    fn latest(&self, label: &Name) -> Option<Arc<Instance>> {
        let groups = self.groups.lock();
        let group = groups.get(label)?;
        group.instances.values().chain(&group.last_ended).max_by_key(|it| it.changed_at()).cloned()
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::ServerState;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn an_instance_is_shared_as_far_as_its_label_says_and_making_one_starts_nothing() {
        let rig = Rig::new(
            "servers.all.command = 'none'\nservers.each = { command = 'none', share = 'session' }",
        );
        let sessions = [rig.plain_session().await, rig.plain_session().await];
        for (label, is_shared) in [("all", true), ("each", false)] {
            let definition = rig.config.get().labels[&name(label)].clone();
            let [one, other] =
                sessions.each_ref().map(|it| rig.servers.instance(&definition, it).unwrap());
            assert_eq!(Arc::ptr_eq(&one, &other), is_shared);
            assert_eq!(rig.servers.status(&definition).state, ServerState::Idle);
        }
    }

    #[tokio::test]
    async fn a_server_counts_as_running_from_its_greeting_until_it_is_restarted() {
        let rig = Rig::new("");
        let session = rig.plain_session().await;
        let kit = rig.config.get().labels[&name("kit")].clone();
        assert!(rig.servers.running(&kit, &session).is_none());
        rig.servers.instance(&kit, &session).unwrap().connect().await.unwrap();
        assert!(rig.servers.running(&kit, &session).is_some());
        rig.servers.restart(&kit);
        assert!(rig.servers.running(&kit, &session).is_none());
    }
}
