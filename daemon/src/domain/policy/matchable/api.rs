//! Rules for an API, which name requests as `METHOD:PATH`.

use gatepost_proto::{Result, text};
use percent_encoding::percent_decode_str;

use super::{Scope, mutation, push};
use crate::domain::{
    arguments::Kind,
    base::{Pattern, is_among},
    call::{MUTATION, OVERRIDE, PUSH, PUSH_DELETE},
    policy::conditions::Test,
};

/// Those of HTTP, OData and WebDAV, and the caches' `PURGE`.
const METHODS: &str = "ACL BIND CHECKIN CHECKOUT CONNECT COPY DELETE GET HEAD LABEL LINK LOCK MERGE MKCALENDAR MKCOL MOVE \
    OPTIONS PATCH POST PROPFIND PROPPATCH PURGE PUT QUERY REBIND REPORT SEARCH TRACE UNBIND UNCHECKOUT UNLINK UNLOCK UPDATE";

/// A request's path is decoded and starts with a slash.
pub fn as_meant(pattern: &str) -> String {
    let Some((method, path)) = pattern.split_once(':') else { return pattern.to_owned() };
    let path = path.trim_start();
    let in_capitals = method.trim_end().to_ascii_uppercase();
    if in_capitals == MUTATION {
        return format!("{MUTATION}:{}", mutation::as_meant(path));
    }
    let has_start = path.is_empty() || path.starts_with(['/', '*']) || path.starts_with("{/");
    let slash = if has_start || path.contains("://") { "" } else { "/" };
    let path = format!("{slash}{}", percent_decode_str(path).decode_utf8_lossy());
    match names_only_pushes(&in_capitals) {
        true => format!("{in_capitals}:{}", push::as_meant(&path)),
        false => format!("{}:{path}", method.trim_end()),
    }
}

/// The methods that this part of a pattern matches. Nothing if it is no glob by itself.
fn methods_matching(method: &str) -> Option<Vec<&'static str>> {
    let glob = Pattern::try_from(method.to_owned()).ok()?;
    let all = METHODS.split(' ').chain([OVERRIDE, MUTATION, PUSH, PUSH_DELETE]);
    Some(all.filter(|it| glob.matches(it)).collect())
}

fn names_only_pushes(method: &str) -> bool {
    let is_push = |it: &&str| [PUSH, PUSH_DELETE].contains(it);
    method.contains(PUSH)
        && methods_matching(method).is_some_and(|all| !all.is_empty() && all.iter().all(is_push))
}

pub fn check(scope: Scope<'_>) -> Result<()> {
    let label = scope.label;
    let pattern = scope.pattern.as_str();
    let example = format!("write it like '{label}/POST:/orders*'");
    if pattern != "*" {
        let split = pattern.split_once(':').filter(|(method, path)| {
            !method.contains(char::is_lowercase) && !path.is_empty() && !path.contains("://")
        });
        let Some((method, path)) = split else {
            bail!(
                InvalidRequest,
                "a rule for an API names a method, in capitals, and a path",
                example
            );
        };
        // A group that spans the colon leaves a method that cannot be read by itself.
        if methods_matching(method).map_or(method.is_empty(), |all| all.is_empty()) {
            let message = format!("\"{}\" is no HTTP method", text::excerpt(method, 32));
            bail!(InvalidRequest, message, example);
        }
        let mut groups = path.split('{').skip(1).filter_map(|it| it.split_once('}'));
        let is_template = groups.any(|(group, _)| !group.contains(',') && !group.ends_with('\\'));
        if is_template || path.contains("/:") || path.contains(['<', '|']) {
            let hint = format!(
                "write * for any text and {{a,b}} for a choice, as in '{label}/DELETE:/Books*'"
            );
            bail!(InvalidRequest, "a rule's path is a glob, and has no placeholders", hint);
        }
        if path.split_once('?').is_some_and(|(_, query)| query.contains('=')) {
            let hint = "leave the query out, and test it with --where 'NAME is VALUE'";
            bail!(InvalidRequest, "a rule's path has no query", hint);
        }
        if method == MUTATION {
            return mutation::check(scope, path);
        }
        if names_only_pushes(method) {
            return push::check(scope, method, path);
        }
    }
    for condition in scope.conditions {
        let first = condition.argument.keys().first().map_or("", |key| &key.name);

        let is_about_request = match (first, condition.test.as_written()) {
            ("method", Test::Is(Kind::Text, value)) => is_among(METHODS, value),
            ("url" | "path", Test::Like(_) | Test::Under(_)) => true,
            _ => first == "headers",
        };
        if is_about_request {
            let message =
                format!("conditions test the query and the body of a request, not its {first}");
            let hint = format!(
                "{example}, or write query.{first} or body.{first} for a field of that name"
            );
            bail!(InvalidRequest, message, hint);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_gets_its_slash_and_loses_its_escapes() {
        let typed = ["DELETE:Books*", "GET: /My%20Books", "*:{a,b}", "POST:*", "token"];
        let meant = ["DELETE:/Books*", "GET:/My Books", "*:/{a,b}", "POST:*", "token"];
        assert_eq!(typed.map(as_meant), meant);
    }

    #[test]
    fn a_push_and_a_mutation_get_the_names_that_calls_have() {
        for (typed, meant) in [
            ("push:o/r.git", "PUSH:/o/r"),
            ("PUSH*:/o/r.git/git-receive-pack", "PUSH*:/o/r"),
            ("PUSH-DELETE:/o/*.git/", "PUSH-DELETE:/o/*"),
            ("PUSH:/", "PUSH:/"),
            ("PUSH:/o/.github", "PUSH:/o/.github"),
            ("mutation:/createIssue", "MUTATION:createIssue"),
            ("MUTATION:a, b", "MUTATION:{a,b}"),
            ("*:/o/r.git/", "*:/o/r.git/"),
        ] {
            assert_eq!([as_meant(typed), as_meant(meant)], [meant; 2]);
        }
    }
}
