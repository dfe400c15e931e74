//! What a reader of one kind of request makes of it.

use gatepost_proto::Class;

use super::{Cause, Outbound, fields, shown};
use crate::domain::{
    arguments::Arguments,
    base::Object,
    call::{Contents, Description, Operation, QUERY, Unreadable, UnreadableKind},
};

/// The members of a call that depend on what kind of request it is.
pub struct Meaning {
    pub operation: Operation,
    pub contents: Contents,
    pub arguments: Arguments,
    pub descriptions: Vec<Description>,
    /// What the person who is asked sees.
    pub shown: Object,
}

impl Meaning {
    /// A request that does what its method and its path say.
    pub fn ordinary(request: &Outbound, operation: Operation) -> Self {
        Self {
            operation,
            contents: Contents::Single,
            arguments: fields::of(request),
            descriptions: Vec::new(),
            shown: shown::whole(request, Object::default()),
        }
    }

    /// A batch or a GraphQL request that cannot be read.
    pub fn unreadable(
        request: &Outbound,
        operation: Operation,
        kind: UnreadableKind,
        cause: Cause,
    ) -> Self {
        let topic = if kind == UnreadableKind::Batch { "batch" } else { "graphql" };
        Self {
            operation: Operation { class: Class::Unknown, ..operation },
            contents: Contents::Unreadable(Unreadable {
                kind,
                cause,
                is_shown_whole: !request.has_more,
            }),
            arguments: fields::unread(cause),
            descriptions: Vec::new(),
            shown: shown::whole(request, shown::warning(topic, cause)),
        }
    }
}

impl Operation {
    /// The same request under other names. Every rule on its plain names still covers it.
    pub(super) fn renamed(&self, tool: String, aliases: Vec<String>) -> Self {
        let plain = [&self.tool].into_iter().chain(&self.aliases).cloned();
        Self { tool, aliases: aliases.into_iter().chain(plain).collect(), ..self.clone() }
    }

    /// A POST that only reads. Its name is its own, so that an allow which is made from it covers
    /// no write to the same path. A block on reading that path covers it too.
    pub(super) fn as_query(&self) -> Self {
        let with = |method: &str, name: &String| {
            format!("{method}:{}", name.split_once(':').unwrap_or_default().1)
        };
        let aliases = self.aliases.iter().map(|name| with(QUERY, name)).collect();
        let mut query = self.renamed(with(QUERY, &self.tool), aliases);
        for method in [QUERY, "GET"] {
            query.block_aliases.extend(self.block_aliases.iter().map(|name| with(method, name)));
        }
        Self { class: Class::Read, ..query }
    }

    /// Each path that a service may take the request to have, some of them several times.
    pub(super) fn possible_paths(&self) -> impl Iterator<Item = &str> {
        self.block_aliases.iter().filter_map(|name| Some(name.split_once(':')?.1))
    }
}
