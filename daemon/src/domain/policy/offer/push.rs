//! The offer for a git push, which is for that repository and those very refs.

use std::path::Path;

use gatepost_proto::text;

use super::MAX_CONDITIONS;
use crate::domain::{
    call::Push,
    policy::conditions::{Condition, quoted},
};

/// Nothing for a push that deletes a ref.
pub(super) fn conditions(push: &Push) -> Option<Vec<Condition>> {
    if push.deletes() || push.updates.len() > MAX_CONDITIONS {
        return None;
    }
    let repository = format!("repository is {}", quoted(&push.repository));
    let options = push.options.iter().map(|option| format!("option is {}", quoted(option)));
    let written = [repository].into_iter().chain(on_refs(push)).chain(options);
    written.map(|it| Condition::parse(&it, Path::new("")).ok()).collect()
}

/// The conditions that keep an allow to its refs, or to the first of very many.
pub fn on_refs(push: &Push) -> Vec<String> {
    push.refs().take(MAX_CONDITIONS).map(|name| format!("ref is {}", quoted(name))).collect()
}

/// Such as "Allow pushing refs/heads/fix to acme/site".
pub fn in_words(push: &Push) -> String {
    let refs = Vec::from_iter(push.refs()).join(" or ");
    let repository = if push.repository.is_empty() { "/" } else { &push.repository };
    let mut words = format!("Allow pushing {refs} to {repository}");
    if !push.options.is_empty() {
        words += &format!(", with the option {}", push.options.join(" or "));
    }
    text::visible(&words)
}
