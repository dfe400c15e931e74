//! What a session is for a person: one agent's work in one project.
//!
//! The daemon has a session for each conversation, bridge and command. An entry names its run or its
//! conversation, if it has one. Any other entry goes by its profile, client, project and time.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use gatepost_proto::{AuditEntry, Name, SessionReport, built_in::CONNECT};
use jiff::{SignedDuration, Timestamp};

/// A conversation takes in the calls of a new bridge that come this close to its own.
const NEAR: SignedDuration = SignedDuration::from_mins(30);
/// Where there is no conversation, a new bridge after such a silence is a new session.
const LONG_SILENCE: SignedDuration = SignedDuration::from_hours(6);
/// A bridge that has been forgotten is placed again as a new one is.
const MAX_BRIDGES: usize = 4096;
/// Gatepost's own commands call themselves so, as in `gatepost fetch`.
const COMMAND: &str = "gatepost ";

/// What one of the daemon's sessions is, and what a group has been started or taken over by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Run,
    /// A sandboxed server's own connections.
    Server,
    Conversation,
    /// An MCP session, or that of a client of the API.
    Bridge,
    /// One `gatepost call` or `gatepost fetch`.
    Command,
}

/// What tells one of the daemon's sessions from the others.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    source: Source,
    id: String,
    profile: Option<Name>,
    /// Set only for a bridge, since strangers share a stateless session.
    client: Option<String>,
    /// Set only for a server, whose processes count as one in each project.
    workspace: Option<PathBuf>,
}

/// One session as a person sees it.
pub struct Group<T> {
    pub id: String,
    pub workspace: Option<PathBuf>,
    pub contents: T,
    key: Key,
    client: Option<String>,
    began: Timestamp,
    last_call: Timestamp,
    /// The first and the last entry of the conversation itself.
    own_calls: [Timestamp; 2],
    is_joined: bool,
}

/// The groups so far, each under a number that is never used again.
#[derive(Default)]
pub struct Groups<T> {
    all: BTreeMap<u64, Group<T>>,
    next: u64,
    /// The group of each run, server and conversation.
    own: HashMap<Key, u64>,
    /// The group with which each bridge began.
    bridges: HashMap<Key, u64>,
}

/// Older entries name their run only as the session of its connections and requests.
pub fn run_of(entry: &AuditEntry) -> Option<&str> {
    entry.run.as_deref().or_else(|| entry.session.as_deref()?.strip_prefix("run:"))
}

impl Key {
    fn of(entry: &AuditEntry) -> Self {
        let id = entry.session.clone().unwrap_or_default();
        let profile = entry.profile.clone();
        let key = Self { source: Source::Bridge, id, profile, client: None, workspace: None };
        if let Some(run) = run_of(entry) {
            return Self { source: Source::Run, id: format!("run:{run}"), ..key };
        }
        if entry.profile.is_none() && entry.tool.as_ref().is_some_and(|it| it.starts_with(CONNECT))
        {
            let id = entry.server.as_deref().unwrap_or_default().to_owned();
            return Self { source: Source::Server, id, workspace: entry.workspace.clone(), ..key };
        }
        if entry.is_conversation || entry.server.as_deref() == Some(&*Name::host()) {
            return Self { source: Source::Conversation, ..key };
        }
        match entry.client.as_ref().is_some_and(|it| it.starts_with(COMMAND)) {
            true => Self { source: Source::Command, ..key },
            false => Self { client: entry.client.clone(), ..key },
        }
    }
}

impl<T: Default> Groups<T> {
    /// The entry's group. It also gives the contents of the groups that turn out to be parts of it.
    pub fn place(&mut self, entry: &AuditEntry) -> (&mut Group<T>, Vec<T>) {
        let key = Key::of(entry);
        let found = match key.source {
            Source::Run | Source::Server | Source::Conversation => self.own.get(&key).copied(),
            Source::Bridge => {
                self.of_known_bridge(&key, entry).or_else(|| self.nearest(&key, entry))
            }
            Source::Command => self.nearest(&key, entry),
        };
        let number = found.unwrap_or(self.next);
        self.next = self.next.max(number + 1);
        self.remember(&key, number);
        let parts = match key.source {
            Source::Conversation => self.take_parts(number, entry),
            _ => Vec::new(),
        };
        let group = self.all.entry(number).or_insert_with(|| Group::new(key.clone(), entry));
        group.note(&key, entry);
        for part in &parts {
            group.began = group.began.min(part.began);
            group.is_joined = true;
        }
        (group, parts.into_iter().map(|part| part.contents).collect())
    }

    fn remember(&mut self, key: &Key, number: u64) {
        match key.source {
            Source::Command => {}
            Source::Bridge if self.bridges.get(key).is_some_and(|it| self.all.contains_key(it)) => {
            }
            Source::Bridge => {
                if self.bridges.len() >= MAX_BRIDGES {
                    self.bridges.clear();
                }
                self.bridges.insert(key.clone(), number);
            }
            _ if self.own.contains_key(key) => {}
            _ => drop(self.own.insert(key.clone(), number)),
        }
    }

    /// An agent keeps its bridges when it starts a new conversation, so they follow it there.
    fn of_known_bridge(&self, key: &Key, entry: &AuditEntry) -> Option<u64> {
        let first = *self.bridges.get(key)?;
        let [_, fell_silent] = self.all.get(&first)?.own_calls;
        let later = self.all.range(first + 1..).filter(|(_, group)| {
            group.key.source == Source::Conversation
                && group.own_calls[0] > fell_silent
                && group.is_near(entry.time)
                && group.takes(key, entry.client.as_deref(), entry.workspace.as_deref())
        });
        Some(later.max_by_key(|(_, group)| group.own_calls[1]).map_or(first, |it| *it.0))
    }

    /// The group of the same agent and project that acted last. A conversation goes before others.
    fn nearest(&self, key: &Key, entry: &AuditEntry) -> Option<u64> {
        let client = entry.client.as_deref();
        let workspace = entry.workspace.as_deref();
        let near = self.all.iter().filter(|(_, group)| group.is_near(entry.time));
        let last_acted = |group: &Group<T>| match group.key.source {
            Source::Conversation => (true, group.own_calls[1]),
            _ => (false, group.last_call),
        };
        let in_project = near.clone().filter(|(_, group)| group.takes(key, client, workspace));
        // An agent's shell has that agent's profile, wherever it has changed to.
        let elsewhere = near.filter(|(_, group)| {
            key.source == Source::Command
                && group.key.profile == key.profile
                && group.has_own_profile()
        });
        let found = in_project.max_by_key(|it| last_acted(it.1));
        found.or_else(|| elsewhere.max_by_key(|it| last_acted(it.1))).map(|it| *it.0)
    }

    /// The calls to servers that came shortly before this entry of a conversation are its own.
    fn take_parts(&mut self, conversation: u64, entry: &AuditEntry) -> Vec<Group<T>> {
        let Some(profile) = &entry.profile else { return Vec::new() };
        let is_part = |_: &u64, group: &mut Group<T>| {
            matches!(group.key.source, Source::Bridge | Source::Command)
                && entry.time.duration_since(group.last_call) <= NEAR
                && group.key.profile == entry.profile
                && is_inside(entry.workspace.as_deref(), group.workspace.as_deref())
                && match group.key.source {
                    // Without a shell call before it, a command is likelier the person's own.
                    Source::Command => entry.client.as_deref() == Some(&**profile),
                    _ => is_one_agent(profile, entry.client.as_deref(), group.client.as_deref()),
                }
        };
        let (numbers, parts): (Vec<u64>, Vec<Group<T>>) = self.all.extract_if(.., is_part).unzip();
        if !numbers.is_empty() {
            let moved = self.bridges.values_mut().filter(|it| numbers.contains(it));
            moved.for_each(|number| *number = conversation);
        }
        parts
    }

    /// It spares the group with this id, and the only one.
    pub fn remove_longest_silent(&mut self, spared: Option<&str>) -> Option<Group<T>> {
        let others = self.all.iter().filter(|(_, group)| Some(&*group.id) != spared);
        let (&number, _) = others.min_by_key(|it| it.1.last_call).filter(|_| self.count() > 1)?;
        let group = self.all.remove(&number)?;
        self.own.remove(&group.key);
        Some(group)
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn all(&self) -> impl Iterator<Item = &Group<T>> {
        self.all.values()
    }

    pub fn into_all(self) -> impl Iterator<Item = Group<T>> {
        self.all.into_values()
    }
}

impl<T: Default> Group<T> {
    fn new(key: Key, entry: &AuditEntry) -> Self {
        Self {
            id: match key.source {
                Source::Server => entry.session.clone().unwrap_or_default(),
                _ => key.id.clone(),
            },
            workspace: None,
            contents: T::default(),
            key,
            client: None,
            began: entry.time,
            last_call: entry.time,
            own_calls: [entry.time; 2],
            is_joined: false,
        }
    }

    fn note(&mut self, key: &Key, entry: &AuditEntry) {
        self.last_call = self.last_call.max(entry.time);
        self.is_joined |= key.source != Source::Run && entry.session.as_ref() != Some(&self.id);
        if key.source == Source::Conversation {
            self.own_calls[1] = entry.time;
        }
        // A bridge knows the agent's name and its project better than a command does.
        if (self.key.source, key.source) == (Source::Command, Source::Bridge) {
            self.key.source = Source::Bridge;
            self.client = None;
        }
        if self.client.is_none() {
            self.client = entry.run_command.clone().or_else(|| entry.client.clone());
        }
        if self.workspace.is_none() {
            self.workspace = entry.workspace.clone();
        }
    }

    /// Whether a bridge or a command that it has not seen could join it at this time.
    fn is_near(&self, time: Timestamp) -> bool {
        let silence = time.duration_since(self.last_call);
        match self.key.source {
            Source::Run | Source::Server => false,
            Source::Conversation => silence <= NEAR,
            Source::Bridge | Source::Command => silence <= LONG_SILENCE,
        }
    }

    /// Whether a bridge or a command is of its agent and its project.
    fn takes(&self, key: &Key, client: Option<&str>, workspace: Option<&Path>) -> bool {
        let own = self.workspace.as_deref();
        let Some(profile) = key.profile.as_ref().filter(|_| key.profile == self.key.profile) else {
            return false;
        };
        match (self.key.source, key.source) {
            (_, Source::Command) => is_inside(workspace, own) || is_inside(own, workspace),
            (Source::Command, _) => own == workspace,
            // A hook gives the directory to which its agent has changed.
            (Source::Conversation, _) => {
                is_inside(own, workspace) && is_one_agent(profile, self.client.as_deref(), client)
            }
            _ => own == workspace && is_one_agent(profile, self.client.as_deref(), client),
        }
    }

    fn has_own_profile(&self) -> bool {
        self.key.source == Source::Conversation
            && self.client.as_deref() == self.key.profile.as_deref()
    }

    /// Who worked, where and when.
    pub fn heading(&self) -> SessionReport {
        let run = self.key.id.strip_prefix("run:").filter(|_| self.key.source == Source::Run);
        SessionReport {
            id: self.id.clone(),
            is_joined: self.is_joined,
            agent: match (self.key.source, &self.client) {
                (Source::Server, _) => format!("the server {}", self.key.id),
                (_, Some(client)) => client.clone(),
                (Source::Run, None) => "a command".to_owned(),
                (_, None) => "an unnamed client".to_owned(),
            },
            profile: self.key.profile.clone(),
            workspace: self.workspace.clone(),
            run: run.and_then(|id| id.parse().ok()),
            began: self.began,
            last_call: self.last_call,
            ..SessionReport::default()
        }
    }
}

fn is_inside(inner: Option<&Path>, outer: Option<&Path>) -> bool {
    inner.zip(outer).map_or(inner == outer, |(inner, outer)| inner.starts_with(outer))
}

/// An agent's hook and its bridges give it different names, such as `codex` and `codex-mcp-client`.
/// A profile that is named after an agent is that agent's alone.
fn is_one_agent(profile: &str, one: Option<&str>, other: Option<&str>) -> bool {
    let Some((one, other)) = one.zip(other) else { return one == other || one == Some(profile) };
    one == other
        || one == profile
        || has_words_of(one, other)
        || has_words_of(other, one)
        || has_words_of(one, profile) && has_words_of(other, profile)
}

fn has_words_of(name: &str, part: &str) -> bool {
    let is_gap = |c: char| !c.is_alphanumeric();
    part.split(is_gap).all(|word| name.split(is_gap).any(|it| it.eq_ignore_ascii_case(word)))
}
