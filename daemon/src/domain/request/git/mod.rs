//! What git's requests over HTTP do: a fetch reads, and a push changes the refs that it names.

mod commands;
mod packets;
mod reads;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use gatepost_proto::Class;
use http::{
    HeaderValue, Method,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use memchr::memmem;
use percent_encoding::percent_decode_str;
use url::Url;

pub use self::commands::is_ref_name;
use self::commands::{Commands, PACK};
use super::{Cause, Outbound, fields, meaning::Meaning, path, shown};
use crate::domain::{
    arguments::Arguments,
    base::{Object, Root, json, root::decodings},
    call::{
        Contents, Description, Operation, PUSH, PUSH_DELETE, Part, Push, Unreadable, UnreadableKind,
    },
};

pub const UPLOAD_PACK: &str = "git-upload-pack";
pub const RECEIVE_PACK: &str = "git-receive-pack";

/// git sends these with every push, so a question leaves them out.
const USUAL_HEADERS: [&str; 8] = [
    "accept",
    "accept-encoding",
    "accept-language",
    "content-length",
    "content-type",
    "git-protocol",
    "pragma",
    "user-agent",
];

/// Nothing if the request is neither a read of git's nor a push. `plain` has its names as any request.
pub fn meaning(request: &Outbound, root: &Root, plain: &Operation) -> Option<Meaning> {
    let path = path::of_plain_post(request).filter(|_| !plain.is_overridden());
    if path.as_ref().is_some_and(|path| reads::is_read(request, path)) {
        return Some(Meaning::ordinary(request, plain.as_query()));
    }
    if !may_be_push(request, plain) {
        return None;
    }
    let Some(repository) = path.as_deref().and_then(pushed_repository) else {
        let cause = "it is not a plain POST to a repository's git-receive-pack";
        return Some(unreadable(request, plain, UnreadableKind::PushToAnyRepository, cause));
    };
    Some(match commands_of(request) {
        Ok(commands) => push(request, root, plain, repository, commands),
        Err(cause) => unreadable(request, plain, UnreadableKind::Push, cause),
    })
}

/// Whether a service may take it for a push, however it is spelled.
pub fn may_be_push(request: &Outbound, plain: &Operation) -> bool {
    let mentions =
        |text: &[u8]| memmem::find(&text.to_ascii_lowercase(), b"receive-pack").is_some();
    if request.method == Method::POST && request.url.path().ends_with(&format!("/{RECEIVE_PACK}")) {
        return true;
    }
    // A REST service may hold a file of that name, and no push starts as JSON does.
    let is_json = request.body.starts_with(b"{") && !request.headers.contains_key(CONTENT_ENCODING);
    let query = request.url.query().unwrap_or_default();
    request.has_body()
        && !is_json
        && (plain.possible_paths().any(|path| mentions(path.as_bytes()))
            || decodings(query).iter().any(|query| mentions(query.as_bytes()))
            || request.headers.get_all(CONTENT_TYPE).iter().any(|kind| mentions(kind.as_bytes())))
}

impl Outbound {
    /// The body of an `application/x-git-receive-pack-result` that rejects each ref for this
    /// reason. Nothing if this is no readable push, or if the client asked for no report.
    pub fn refusal_report(&self, reason: &str) -> Option<Vec<u8>> {
        pushed_repository(&path::of_plain_post(self)?)?;
        commands_of(self).ok()?.refusal(reason)
    }
}

/// A request to one of git's services that has no commands.
pub fn probe(url: Url, service: &str) -> Outbound {
    let kind = HeaderValue::try_from(reads::content_type_of(service)).ok();
    let headers = kind.map(|kind| (CONTENT_TYPE, kind)).into_iter().collect();
    Outbound::new(Method::POST, url, headers, packets::FLUSH.into())
}

/// A push that updates some refs and deletes others, with made-up ids and no pack.
pub fn example(url: Url, updated: &[String], deleted: &[String], options: &[String]) -> Outbound {
    let [zero, old, new] = ["0", "1", "2"].map(|digit| digit.repeat(40));
    let updates = updated.iter().map(|name| format!("{old} {new} {name}"));
    let mut lines =
        Vec::from_iter(updates.chain(deleted.iter().map(|it| format!("{old} {zero} {it}"))));
    lines.iter_mut().take(1).for_each(|first| first.push_str("\0report-status push-options"));
    let list = |lines: &[String]| {
        let packets = lines.iter().flat_map(|line| packets::write(line.as_bytes()));
        Vec::from_iter(packets.chain(packets::FLUSH.to_vec()))
    };
    Outbound { body: [list(&lines), list(options)].concat().into(), ..probe(url, RECEIVE_PACK) }
}

/// The repository's path. Nothing if the service may find that repository under a shorter name.
fn pushed_repository(path: &str) -> Option<&str> {
    let repository = without_suffix(path.strip_suffix(RECEIVE_PACK)?.strip_suffix('/')?);
    (shortest_name(repository) == repository).then_some(repository)
}

/// git finds `a`, `a.git` and `a/.git` under the one name.
fn without_suffix(path: &str) -> &str {
    path.strip_suffix(".git").unwrap_or(path).trim_end_matches('/')
}

fn shortest_name(mut path: &str) -> &str {
    loop {
        path = path.trim_end_matches('/');
        match path.split_at_checked(path.len().saturating_sub(".git".len())) {
            Some((start, end)) if end.eq_ignore_ascii_case(".git") => path = start,
            _ => return path,
        }
    }
}

fn commands_of(request: &Outbound) -> Result<Commands, Cause> {
    if request.headers.contains_key(CONTENT_ENCODING) {
        return Err("it is compressed or encoded");
    }
    if !reads::has_type_of(request, RECEIVE_PACK) {
        return Err("it does not have the content type of a push");
    }
    Commands::read(&request.body)
}

fn name(method: &str, repository: &str) -> String {
    format!("{method}:/{}", repository.trim_start_matches('/'))
}

/// The names by which a block covers a push to any repository that the request may mean.
fn block_aliases(plain: &Operation, may_delete: bool) -> Vec<String> {
    let methods: &[&str] = if may_delete { &[PUSH, PUSH_DELETE, "DELETE"] } else { &[PUSH] };
    let repositories = plain.possible_paths().map(|path| {
        let service = path.to_ascii_lowercase().rfind(&format!("/{RECEIVE_PACK}"));
        shortest_name(&path[..service.unwrap_or(path.len())])
    });
    let mut aliases = plain.block_aliases.clone();
    for repository in BTreeSet::from_iter(repositories) {
        aliases.extend(methods.iter().map(|method| name(method, repository)));
    }
    if may_delete {
        // A block such as `DELETE:/owner/repo/*` is about everything in that repository.
        aliases.extend(BTreeSet::from_iter(plain.possible_paths().map(|it| name("DELETE", it))));
    }
    aliases
}

fn push(
    request: &Outbound,
    root: &Root,
    plain: &Operation,
    repository: &str,
    commands: Commands,
) -> Meaning {
    let Commands { mut updates, options, .. } = commands;
    updates.sort();
    let push = Push { repository: repository.trim_start_matches('/').to_owned(), updates, options };
    let under_root = percent_decode_str(root.path_under(&request.url)).decode_utf8_lossy();
    let under_root = pushed_repository(&under_root).unwrap_or_default().trim_start_matches('/');

    let method = if push.deletes() { PUSH_DELETE } else { PUSH };
    let operation = Operation {
        block_aliases: block_aliases(plain, push.deletes()),
        class: Class::Unknown,
        ..plain.renamed(name(method, repository), vec![name(method, under_root)])
    };
    // A condition may name the repository in either of the ways that a pattern may.
    let by_root = (!under_root.is_empty() && under_root != push.repository)
        .then(|| Description::Same(Part::new(operation.clone(), &arguments(&push, under_root))));
    Meaning {
        operation,
        arguments: arguments(&push, &push.repository),
        descriptions: Vec::from_iter(by_root),
        shown: shown_push(request, &push),
        contents: Contents::Push(push.into()),
    }
}

fn arguments(push: &Push, repository: &str) -> Arguments {
    let mut arguments = Object::default().with("repository", json::raw(repository));
    for (name, values) in [
        ("ref", Vec::from_iter(push.refs())),
        ("deleted", Vec::from_iter(push.deleted())),
        ("option", Vec::from_iter(push.options.iter().map(String::as_str))),
    ] {
        if !values.is_empty() {
            arguments.set(name, json::raw(&values));
        }
    }
    fields::of_object(&arguments.to_payload())
}

/// It is short, so that a notification can show all of an ordinary push and offer to approve it.
fn shown_push(request: &Outbound, push: &Push) -> Object {
    let mut shown = Object::default()
        .with("refs", json::raw(&push.lines()))
        .with("repository", json::raw(&push.repository));
    if !push.options.is_empty() {
        shown.set("options", json::raw(&push.options));
    }
    let mut headers = shown::headers(request);
    headers.retain(|name, _| !USUAL_HEADERS.contains(name));
    if !headers.is_empty() {
        shown.set("headers", json::raw(&headers));
    }
    shown
}

fn unreadable(
    request: &Outbound,
    plain: &Operation,
    kind: UnreadableKind,
    cause: Cause,
) -> Meaning {
    let before_pack = memmem::find(&request.body, PACK).unwrap_or(request.body.len());
    let head = shown::head(request, shown::warning("push", cause));
    Meaning {
        operation: Operation {
            block_aliases: block_aliases(plain, true),
            class: Class::Unknown,
            ..plain.clone()
        },
        contents: Contents::Unreadable(Unreadable { kind, cause, is_shown_whole: false }),
        arguments: fields::unread(cause),
        descriptions: Vec::new(),
        shown: shown::with_start(head, request, &request.body[..before_pack]),
    }
}
