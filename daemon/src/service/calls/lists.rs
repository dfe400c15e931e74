//! The merged lists as policy lets a session see them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use gatepost_proto::{Class, Name, Result, ShadowedTool, Tool, Tools};
use parking_lot::Mutex;

use super::names::Names;
use crate::domain::api_tools::visibility;
use crate::domain::search::tools::{FIND, MAX_QUERY_BYTES, MAX_RESULTS, USE, fixed_tools};
use crate::domain::{
    Digest, Entry, List, Method, Object, Payload, Profile, Reader, Reply, Ruling, SIGN_IN,
    SessionId, Subject, View, read_names,
};
use crate::mcp::Agent;
use crate::runtime::{offload, on_another_thread};
use crate::service::{
    admin::{AdminPolicy, Freshness},
    gate::Gate,
    servers::{Instance, Servers},
    state::{Rules, Session},
};

/// All that decides what a session sees of a view.
#[derive(PartialEq, Eq, Hash)]
struct Likeness {
    view: Digest,
    profile: Name,
    mode: u8,
    /// Set for a session with host tools, which is like no other.
    session: Option<SessionId>,
}

/// The sessions that look at one view are few, so this is reached only as they come and go.
const MAX_REMEMBERED: usize = 4096;

/// Filters the servers' lists by policy.
pub struct Lists {
    pub rules: Arc<Rules>,
    pub gate: Arc<Gate>,
    pub servers: Arc<Servers>,
    pub admin: Arc<AdminPolicy>,
    pub names: Arc<Names>,
    pub digests: ListDigests,
}

/// The digests of what each kind of session sees, under one revision of the policy.
#[derive(Default)]
pub struct ListDigests(Mutex<(u64, HashMap<Likeness, [Digest; 4]>)>);

impl Lists {
    /// The view for a request that lists, once each server is attached or skipped.
    pub async fn view(&self, session: &Arc<Session>, agent: &Agent) -> Result<Arc<View>> {
        self.rules.load().await?;
        let takes_roots = |server: &Arc<Instance>| server.definition().takes_agents_roots();
        if session.lacks_roots(agent, &self.gate.policy().config)
            && self.servers.of_session(session).iter().any(takes_roots)
        {
            session.learn_roots(agent).await;
        }
        Ok(self.servers.listing(session).await)
    }

    pub fn reply(&self, session: &Session, view: &View, list: List, reader: Reader) -> Reply {
        if list == List::Tools && self.searches(session) {
            return listed(list, self.with_search(session, Some(view), reader).iter());
        }
        let visible = self.visible(session, list, view.entries(list));
        listed(list, visible.map(|(name, entry, _)| entry.definition(list, name, reader)))
    }

    /// A digest of each list as the session sees it. Sessions that are alike are judged once.
    pub fn digests(&self, session: &Session, view: &View) -> [Digest; 4] {
        let revision = *self.gate.revision().borrow();
        let mode = self.gate.policy().config.mode_of(&session.caller());
        let (known_at, known) = &mut *self.digests.0.lock();
        if std::mem::replace(known_at, revision) != revision || known.len() == MAX_REMEMBERED {
            known.clear();
        }
        let digest =
            |list: List| {
                let visible = self.visible(session, list, view.entries(list));
                Digest::of(visible.flat_map(|(name, entry, _)| {
                    [name.as_bytes(), entry.item.fingerprint.as_ref()]
                }))
            };
        let likeness = Likeness {
            view: view.key,
            profile: session.peer.profile.clone(),
            mode: mode as u8,
            session: session.host_tools.names().next().map(|_| session.id.clone()),
        };
        let mut digests = *known.entry(likeness).or_insert_with(|| List::ALL.map(digest));
        if self.searches(session) {
            let listed = self.with_search(session, Some(view), Reader::Modern);
            digests[List::Tools as usize] = Digest::of(listed.iter().map(Payload::get));
        }
        digests
    }

    /// What a session of the JSON API can call, and what became of each server. With `search` it has
    /// only the tools that match those words best, in that order.
    pub async fn tools(&self, session: &Arc<Session>, search: Option<&str>) -> Result<Tools> {
        self.admin.refresh(Freshness::ForSession(session)).await;
        let view = self.view(session, &Agent::plain()).await?;
        if let Some(words) = search {
            Self::prepare_search(&view, words).await?;
        }
        let (candidates, limit): (Box<dyn Iterator<Item = _> + Send>, _) = match search {
            Some(words) => (Box::new(view.search(words)), MAX_RESULTS),
            None => (Box::new(view.entries(List::Tools)), usize::MAX),
        };
        let mut visible = self.visible(session, List::Tools, candidates);
        let shown = visible.by_ref().take(limit).filter_map(|(name, entry, class)| {
            Some((name.to_string(), entry.key.as_deref()?.to_owned(), class, entry.clone()))
        });
        let shown = Vec::from_iter(shown);
        let mut servers = self.servers.statuses_for(session);
        let further_matches = visible.count();
        let by_host = session.host_tools.names().filter_map(|name| {
            let hidden = view.get(List::Tools, name)?;
            let server = hidden.server.clone();
            let tool = hidden.key.as_deref()?.to_owned();
            Some(ShadowedTool { server, tool, by: Name::host() })
        });
        let names: HashSet<&str> = shown.iter().map(|(name, ..)| &**name).collect();
        let by_server = view.shadowed.iter().filter(|loser| names.contains(&*loser.tool));
        let shadowed = by_server.cloned().chain(by_host).collect();
        let bytes = shown.iter().map(|(.., entry)| entry.item.definition.len()).sum();
        let describe = move || {
            let tools = Vec::from_iter(shown.into_iter().map(|(name, tool, class, entry)| {
                let description = entry.item.description();
                let definition = entry.item.definition.to_raw_value();
                Tool { name, server: entry.server, tool, class, description, definition }
            }));
            for server in &mut servers {
                let own = tools.iter().filter(|tool| tool.server == server.label);
                server.tools = own.map(|tool| tool.tool.clone()).collect();
            }
            Tools { shadowed, tools, servers, further_matches }
        };
        Ok(offload(bytes, describe).await)
    }

    /// What would be refused is left out, and so is a tool that the host has one of its own for.
    pub(super) fn visible<'a, Entries: Iterator<Item = (&'a Arc<str>, &'a Entry)>>(
        &self,
        session: &'a Session,
        list: List,
        entries: Entries,
    ) -> impl Iterator<Item = (&'a Arc<str>, &'a Entry, Class)> + use<'a, Entries> {
        let policy = self.gate.policy();
        let caller = session.caller();
        entries.filter_map(move |(name, entry)| {
            let label = &entry.server;
            let key = entry.key.as_deref().unwrap_or(name);
            let definition = policy.config.labels.get(label)?;
            if let Some(tool) = entry.api_tool {
                let class = visibility::class_if_shown(&policy, &caller, definition, tool)?;
                return session.host_tools.get(name).is_none().then_some((name, entry, class));
            }
            let identity = definition.identity;
            let (class, ruling) = if list == List::Tools {
                let aliases = entry.key.is_none().then(|| SIGN_IN.to_owned());
                let subject = Subject {
                    aliases: aliases.as_slice(),
                    ..Subject::tool(label, identity, key, &entry.item)
                };
                Some(policy.judge(&caller, &subject))
                    .filter(|_| session.host_tools.get(name).is_none())?
            } else {
                let method =
                    if list == List::Prompts { Method::GetPrompt } else { Method::ReadResource };
                let subject = Subject::named(label, identity, method.name(), Class::Read);
                policy.judge(&caller, &Subject { aliases: &read_names(method, key), ..subject })
            };
            (!matches!(ruling, Ruling::Refuse(_))).then_some((name, entry, class))
        })
    }

    /// Whether the session gets `find_tools` and `use_tool` in the place of the list of tools.
    pub fn searches(&self, session: &Session) -> bool {
        session.options.search || self.holds_for_profile(session, |profile| profile.search)
    }

    /// Whether some tools stay listed beside those two.
    pub fn keeps_tools(&self, session: &Session) -> bool {
        !session.kept_tools.is_empty()
            || self.holds_for_profile(session, |profile| !profile.kept_tools.is_empty())
    }

    fn holds_for_profile(&self, session: &Session, test: fn(&Profile) -> bool) -> bool {
        self.gate.policy().config.profiles.get(&session.peer.profile).is_some_and(test)
    }

    /// The two tools, and those that the person keeps listed. The two change only with the config.
    pub fn with_search(
        &self,
        session: &Session,
        view: Option<&View>,
        reader: Reader,
    ) -> Vec<Payload> {
        let config = self.gate.policy().config;
        let caller = session.caller();
        let servers = config.labels.values().filter(|it| !it.is_api() || it.has_tools());
        let servers = servers.filter(|server| config.shows(&caller, server)).map(|it| &*it.label);
        let of_profile = config.profiles.get(&session.peer.profile).map(|it| &it.kept_tools);
        let patterns = Vec::from_iter(of_profile.into_iter().flatten().chain(&session.kept_tools));
        let is_kept = |(name, entry): &(&Arc<str>, &Entry)| {
            let own = format!("{}/{}", entry.server, entry.key.as_deref().unwrap_or(name));
            let short = entry.api_tool.map(|tool| format!("{}/{}", entry.server, tool.verb()));
            let is_named = |name: &String| patterns.iter().any(|pattern| pattern.matches(name));
            ![FIND, USE].contains(&&***name) && (is_named(&own) || short.iter().any(is_named))
        };
        let kept = view
            .filter(|_| !patterns.is_empty())
            .into_iter()
            .flat_map(|view| view.entries(List::Tools))
            .filter(is_kept);
        let kept = self
            .visible(session, List::Tools, kept)
            .map(|(name, entry, _)| entry.definition(List::Tools, name, reader).clone());
        fixed_tools(&Vec::from_iter(servers)).into_iter().chain(kept).collect()
    }

    /// The index of thousands of tools takes a while, and so is built on another thread.
    pub async fn prepare_search(view: &Arc<View>, words: &str) -> Result<()> {
        if words.trim().is_empty() || words.len() > MAX_QUERY_BYTES {
            bail!(
                InvalidRequest,
                "a search takes 1 to {MAX_QUERY_BYTES} bytes of words",
                "say in a few words what the tool is to do"
            );
        }
        if !view.has_index() {
            let view = view.clone();
            on_another_thread(move || _ = view.index()).await;
        }
        Ok(())
    }
}

pub fn listed<'a>(list: List, items: impl Iterator<Item = &'a Payload>) -> Reply {
    let items =
        Payload::unchecked(format!("[{}]", Vec::from_iter(items.map(Payload::get)).join(",")));
    Reply::Result(Object::default().with(list.member(), items))
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{Mode, NewSession};

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn sessions_in_different_modes_do_not_share_a_judgement() {
        let rig = Rig::new("");
        let usual = rig.plain_session().await;
        let strict = rig.session(NewSession::default().with_mode(Mode::ReadOnly)).await;
        let view = rig.lists.view(&usual, &Agent::plain()).await.unwrap();
        assert_ne!(rig.lists.digests(&usual, &view), rig.lists.digests(&strict, &view));
        assert_eq!(rig.lists.tools(&usual, None).await.unwrap().tools.len(), 2);
        assert!(rig.lists.tools(&strict, None).await.unwrap().tools.is_empty());
    }
}
