//! The request that a rule's name and some arguments stand for, so that `explain` judges a real one.

use gatepost_proto::{Error, Name, Result, text};
use http::{HeaderValue, Method, header::CONTENT_TYPE};
use url::Url;

use super::{Outbound, git, graphql};
use crate::domain::{
    base::{Object, Payload, Root, json},
    call::{MUTATION, PUSH, PUSH_DELETE, QUERY},
};

const MAX_OPTION_BYTES: usize = 4096;

impl Outbound {
    /// `name` is `METHOD:PATH`, where the path is whole or lies under the root, or `MUTATION:FIELD`.
    pub fn example(
        label: &Name,
        root: &Root,
        name: &str,
        arguments: Option<Payload>,
    ) -> Result<Self> {
        let unnamed = || {
            let hint = format!("write it like '{label}/POST:/orders'");
            error!(
                InvalidRequest,
                "a request to an API has a method and a path under its root", hint
            )
        };
        let url_of = |path: &str| url_under(root, path).ok_or_else(unnamed);
        let (method, path) = name.split_once(':').ok_or_else(unnamed)?;
        let arguments = arguments.filter(|it| it.get() != "{}");
        let members = || arguments.as_ref().map(Payload::object).unwrap_or_default();
        match &*method.to_uppercase() {
            method @ (PUSH | PUSH_DELETE) => {
                let url =
                    url_of(&format!("{}/{}", repository_under(root, path), git::RECEIVE_PACK))?;
                push(url, method == PUSH_DELETE, &members())
            }
            MUTATION => {
                let own = Some(root.without_own_query(root.url())).filter(graphql::is_endpoint);
                mutation(own.map_or_else(|| url_of("/graphql"), Ok)?, path, &members())
            }
            method => {
                Ok(ordinary(method.parse().map_err(|_| unnamed())?, url_of(path)?, arguments))
            }
        }
    }
}

fn url_under(root: &Root, path: &str) -> Option<Url> {
    let whole = root.url().join(path).ok().filter(|url| root.covers(url));
    let below = || {
        let text =
            format!("{}/{}", root.to_string().trim_end_matches('/'), path.trim_start_matches('/'));
        text.parse().ok().filter(|url| root.covers(url))
    };
    whole.or_else(below).map(|url| root.without_own_query(&url))
}

/// A root that is itself the repository may have the `.git` that the repository's name lacks.
fn repository_under(root: &Root, path: &str) -> String {
    let path = format!("/{}", path.trim_matches('/'));
    let with_suffix = format!("{path}.git");
    let is_root = root.url().path().trim_end_matches('/') == with_suffix;
    if is_root { with_suffix } else { path.trim_end_matches('/').to_owned() }
}

fn ordinary(method: Method, url: Url, arguments: Option<Payload>) -> Outbound {
    let is_query = method == QUERY;
    let is_fetch = url.path().ends_with(&format!("/{}", git::UPLOAD_PACK));
    if is_fetch && (is_query || method == Method::POST) && arguments.is_none() {
        return git::probe(url, git::UPLOAD_PACK);
    }
    if is_query && graphql::is_endpoint(&url) {
        let simplest = || Object::default().with("query", json::raw("{__typename}")).to_payload();
        return with_json(Method::POST, url, &arguments.unwrap_or_else(simplest));
    }
    match arguments {
        Some(body) if !method.is_safe() => with_json(method, url, &body),
        fields => {
            let mut request = Outbound { method, ..Outbound::get(url) };
            for (name, value) in fields.map(|it| it.object()).unwrap_or_default().iter() {
                request.url.query_pairs_mut().append_pair(&name, &text_of(value));
            }
            request
        }
    }
}

fn push(url: Url, deletes: bool, arguments: &Object) -> Result<Outbound> {
    let texts = |name: &str| {
        let values = arguments.get(name).map(|it| it.items().unwrap_or_else(|| vec![it.clone()]));
        Vec::from_iter(values.iter().flatten().map(text_of))
    };
    let mut updated = texts("ref");
    let mut deleted = texts("deleted");
    let options = texts("option");
    if deletes && deleted.is_empty() {
        deleted.clone_from(&updated);
    }
    updated.retain(|name| !deleted.contains(name));
    let refs = Vec::from_iter(updated.iter().chain(&deleted));
    let is_known = |name: &str| ["ref", "deleted", "option"].contains(&name);
    if refs.is_empty()
        || !refs.iter().all(|name| git::is_ref_name(name))
        || !arguments.iter().all(|(name, _)| is_known(&name))
        || !options.iter().all(|option| (1..=MAX_OPTION_BYTES).contains(&option.len()))
    {
        let message = "a push is judged by the whole names of its refs, and by its options";
        let hint = "give ref=refs/heads/main, and if need be deleted=REF and option=TEXT";
        bail!(InvalidRequest, message, hint);
    }
    Ok(git::example(url, &updated, &deleted, &options))
}

/// Each argument becomes a variable. A dot in its name reaches into an object, as in a condition.
fn mutation(url: Url, field: &str, arguments: &Object) -> Result<Outbound> {
    let mut variables = Object::default();
    for (name, value) in arguments.iter() {
        set_nested(&mut variables, &Vec::from_iter(name.splitn(8, '.')), value);
    }
    let names = Vec::from_iter(variables.iter().map(|(name, _)| name.into_owned()));
    let is_name = |name: &&str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if let Some(odd) = names.iter().map(String::as_str).chain([field]).find(|it| !is_name(it)) {
        let message = format!("\"{}\" is no name in GraphQL", text::excerpt(odd, 64));
        return Err(Error::invalid(
            message,
            "write it like MUTATION:createIssue input.title=Hello",
        ));
    }
    let list = |item: fn(&String) -> String| match Vec::from_iter(names.iter().map(item)).join(" ")
    {
        items if items.is_empty() => items,
        items => format!("({items})"),
    };
    let declared = list(|name| format!("${name}: Any"));
    let passed = list(|name| format!("{name}: ${name}"));
    let body = Object::default()
        .with("query", json::raw(&format!("mutation{declared} {{ {field}{passed} }}")))
        .with("variables", variables.to_payload());
    Ok(with_json(Method::POST, url, &body.to_payload()))
}

fn set_nested(object: &mut Object, keys: &[&str], value: &Payload) {
    match keys {
        [] => {}
        [last] => object.set(last, value.clone()),
        [first, rest @ ..] => {
            let mut inner = object.inner(first);
            set_nested(&mut inner, rest, value);
            object.set(first, inner.to_payload());
        }
    }
}

fn with_json(method: Method, url: Url, body: &Payload) -> Outbound {
    let headers = [(CONTENT_TYPE, HeaderValue::from_static("application/json"))];
    Outbound::new(method, url, headers.into_iter().collect(), body.get().to_owned().into())
}

fn text_of(value: &Payload) -> String {
    value.read().unwrap_or_else(|| value.get().to_owned())
}
