//! What a call asks for, where its name alone does not say.

use std::{collections::BTreeSet, sync::Arc};

use derive_more::Display;
use gatepost_proto::{Class, text};

use crate::domain::{
    arguments::{Arguments, Findings},
    base::Digest,
};

/// Stands for the method of a request that the service may take for another.
pub const OVERRIDE: &str = "OVERRIDE";
/// Stands for the method of a POST that is known only to read.
pub const QUERY: &str = "QUERY";
/// Stands for the method of a git push that deletes no ref.
pub const PUSH: &str = "PUSH";
/// Stands for the method of a git push that deletes a ref. No allow of [`PUSH`] matches it.
pub const PUSH_DELETE: &str = "PUSH-DELETE";
/// Stands for the method of a GraphQL mutation, whose field takes the place of the path.
pub const MUTATION: &str = "MUTATION";

const SHORT_ID_CHARS: usize = 7;
const MAX_SUMMARY_CHARS: usize = 512;

/// One thing that a request asks a service to do.
#[derive(Debug, Clone)]
pub struct Operation {
    /// `METHOD:PATH`.
    pub tool: String,
    /// Other names that mean the same, such as the one with the path under the root.
    pub aliases: Vec<String>,
    pub block_aliases: Vec<String>,
    pub class: Class,
}

impl Operation {
    pub fn is_overridden(&self) -> bool {
        is_overridden(&self.tool)
    }
}

pub(super) fn is_overridden(tool: &str) -> bool {
    tool.strip_prefix(OVERRIDE).is_some_and(|rest| rest.starts_with(':'))
}

/// What a call asks for.
#[derive(Debug, Clone, Default)]
pub enum Contents {
    /// What its name says.
    #[default]
    Single,
    /// An OData batch, or several GraphQL mutations.
    Batch {
        parts: Vec<Part>,
        /// Whether it is sent directly under the label's root.
        is_at_root: bool,
    },
    Push(Arc<Push>),
    Unreadable(Unreadable),
    /// A connection to a host from the sandbox of a server or of a run.
    Connection {
        /// Whether its sandbox has a grant for that host.
        is_granted: bool,
        /// Whether the host is an address of this machine or its network.
        is_private: bool,
    },
}

/// Something in a call that is judged by itself.
#[derive(Debug, Clone)]
pub struct Part {
    pub operation: Operation,
    /// Without arguments of its own, it has those of the call.
    pub arguments: Option<Arguments>,
    pub unreadable: Option<Unreadable>,
}

impl Part {
    pub fn named(operation: Operation) -> Self {
        Self { operation, arguments: None, unreadable: None }
    }

    /// The gate looks up only the call's own arguments, so conditions go by the text of these.
    pub fn new(operation: Operation, arguments: &Arguments) -> Self {
        let findings = Findings { files: Some(Vec::new()), ..Findings::default() };
        Self { arguments: Some(arguments.with_findings(findings)), ..Self::named(operation) }
    }
}

/// Another way to describe the whole of a call, with other arguments.
#[derive(Debug, Clone)]
pub enum Description {
    /// It means the same, so allows count as well as blocks.
    Same(Part),
    /// A service may take the call for this, so only the rules that restrict count.
    Suspected(Part),
    Detour(Detour),
}

/// The entity sets that a request may reach beside its own. A rule that restricts one makes it ask.
#[derive(Debug, Clone)]
pub struct Detour {
    /// What it does to them.
    pub method: String,
    /// The paths at which the service may lie, both whole and under the root.
    pub services: Vec<String>,
    /// Each may be the name of a set, or of a navigation that leads to one.
    pub names: BTreeSet<String>,
    /// The start of its path, if that may be a function or a singleton that has the members of a set.
    pub start: Option<String>,
    /// The members of its body that hold rows if they are navigations.
    pub nested: BTreeSet<String>,
    /// Whether the request or the service looks like OData's. If not, the names are only words of a path.
    pub is_odata: bool,
    /// Whether the request has a form that only OData has.
    pub is_surely_odata: bool,
    pub may_be_any: bool,
}

impl Detour {
    /// Whether any of its words may be a navigation.
    pub fn has_navigation(&self) -> bool {
        !self.names.is_empty() || !self.nested.is_empty()
    }
}

/// A git push whose commands were read.
#[derive(Debug)]
pub struct Push {
    /// Its whole path, with no slash at the start and no `.git` at the end.
    pub repository: String,
    /// In the order in which they are shown, which has the deleted ones first.
    pub updates: Vec<RefUpdate>,
    pub options: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RefUpdate {
    pub change: RefChange,
    pub name: String,
    /// The ids of the objects before and after.
    pub ids: [String; 2],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display)]
pub enum RefChange {
    #[display("DELETE")]
    Delete,
    #[display("update")]
    Update,
    #[display("create")]
    Create,
}

impl Push {
    pub fn refs(&self) -> impl Iterator<Item = &str> {
        self.updates.iter().map(|it| &*it.name)
    }

    pub fn deleted(&self) -> impl Iterator<Item = &str> {
        self.updates.iter().filter(|it| it.change == RefChange::Delete).map(|it| &*it.name)
    }

    pub fn deletes(&self) -> bool {
        self.deleted().next().is_some()
    }

    pub fn refs_in_words(&self) -> String {
        text::excerpt(&Vec::from_iter(self.refs()).join(", "), MAX_SUMMARY_CHARS)
    }

    /// Such as "update refs/heads/main 1a2b3c4..5d6e7f8", for each ref.
    pub fn lines(&self) -> Vec<String> {
        let line = |RefUpdate { change, name, ids }: &RefUpdate| {
            let [old, new] = ids.each_ref().map(|id| id.get(..SHORT_ID_CHARS).unwrap_or(id));
            match change {
                RefChange::Delete => format!("{change} {name}"),
                RefChange::Update => format!("{change} {name} {old}..{new}"),
                RefChange::Create => format!("{change} {name} {new}"),
            }
        };
        self.updates.iter().map(line).collect()
    }

    /// For the audit log.
    pub fn summary(&self) -> String {
        text::excerpt(&self.lines().join(", "), MAX_SUMMARY_CHARS)
    }

    /// Equal for pushes to the same refs with the same options, whatever their commits.
    pub(super) fn target(&self) -> Digest {
        let mut refs = Vec::from_iter(self.refs());
        refs.sort_unstable();
        Digest::of([Digest::of(refs), Digest::of(self.deleted()), Digest::of(&self.options)])
    }

    /// Tells apart the pushes whose questions look alike, since those abbreviate the ids.
    pub(super) fn commits(&self) -> Digest {
        Digest::of(self.updates.iter().flat_map(|it| &it.ids))
    }
}

/// Why a request may do more than is known. No allow covers such a request.
#[derive(Debug, Clone, Copy)]
pub struct Unreadable {
    pub kind: UnreadableKind,
    pub cause: &'static str,
    /// Whether its question shows all of it. If not, an answer cannot stand for the next such request.
    pub is_shown_whole: bool,
}

/// What an unreadable request is taken for, which says which blocks cover it.
#[derive(Debug, Clone, Copy, PartialEq, Display)]
pub enum UnreadableKind {
    /// Every block covers it.
    #[display("batch")]
    Batch,
    /// Its names say which repository it is for, so the blocks on those cover it.
    #[display("push")]
    Push,
    /// Every block on a push covers it.
    #[display("push")]
    PushToAnyRepository,
    /// Every block on a mutation covers it.
    #[display("GraphQL request")]
    Graphql,
}
