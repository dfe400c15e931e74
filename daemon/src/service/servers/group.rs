//! The instances of one label, and which of them a session uses.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gatepost_proto::Share;

use super::{instance::Instance, log::Log};
use crate::domain::{Account, Definition, Digest, Listing, RootList, SessionId};
use crate::service::state::Session;

/// Who shares an instance.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Scope {
    User,
    Workspace(Option<PathBuf>),
    Session(SessionId),
    /// Those of a scope whose agents were started in this account.
    InAccount(Box<Scope>, Account),
    /// Those of a scope whose roots are not the ones that its first instance was given.
    Rooted(Box<Scope>, Option<RootList>),
    /// The 2025 agents of a scope whose server speaks both eras.
    Legacy(Box<Scope>),
    /// Those of a scope whose agents show apps.
    Apps(Box<Scope>),
}

impl Scope {
    pub fn has_apps(&self) -> bool {
        match self {
            Self::Rooted(inner, _) | Self::Legacy(inner) => inner.has_apps(),
            other => matches!(other, Self::Apps(_)),
        }
    }
}

#[derive(Default)]
pub struct Group {
    pub log: Arc<Log>,
    pub instances: HashMap<Scope, Arc<Instance>>,
    /// The last one whose session ended, which still speaks for the label.
    pub last_ended: Option<Arc<Instance>>,
    /// While it has no instance, what the store has for the settings with this digest.
    pub stored: Option<(Digest, Option<Listing>)>,
}

/// The scope of an instance that is yet to be made, and the one for 2026 agents that it stands beside.
type Vacancy = (Scope, Option<Arc<Instance>>);

impl Group {
    pub fn find(
        &self,
        definition: &Definition,
        session: &Session,
        account: Option<Account>,
    ) -> Result<Arc<Instance>, Vacancy> {
        let mut scope = match definition.share() {
            Share::Workspace => Scope::Workspace(place_of(definition, session)),
            Share::Session => Scope::Session(session.id.clone()),
            _ => Scope::User,
        };
        if let Some(account) = account.filter(|_| definition.share() != Share::Session) {
            scope = Scope::InAccount(scope.into(), account);
        }
        if session.shows_apps() && definition.share() != Share::Session {
            let plain = self.instances.get(&scope);
            let apps = Scope::Apps(scope.clone().into());
            if !self
                .instances
                .get(&apps)
                .is_some_and(|apps| apps.gives_way_to(plain.map(Arc::as_ref)))
            {
                scope = apps;
            }
        }
        let modern = self.instances.get(&scope).filter(|first| first.has_better_era_for(session));
        match (modern, &scope) {
            (Some(own), Scope::Session(_)) => own.prefer_legacy(own),
            (Some(_), _) => scope = Scope::Legacy(scope.into()),
            (None, _) => {}
        }
        if definition.takes_agents_roots() && definition.share() != Share::Session {
            let roots = session.roots_for(definition);
            if self.instances.get(&scope).is_some_and(|first| !first.serves(&roots)) {
                scope = Scope::Rooted(scope.into(), roots);
            }
        }
        self.instances.get(&scope).cloned().ok_or_else(|| (scope, modern.cloned()))
    }
}

pub fn place_of(definition: &Definition, session: &Session) -> Option<PathBuf> {
    definition.place_for(session.options.workspace.as_deref()).map(Path::to_owned)
}
