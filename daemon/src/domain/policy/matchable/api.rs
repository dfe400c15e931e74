//! Rules for an API, which name requests as `METHOD:PATH`.

use gatepost_proto::{Result, text};
use percent_encoding::percent_decode_str;

use super::Scope;
use crate::domain::{arguments::Kind, base::Pattern, call::OVERRIDE, policy::conditions::Test};

/// Those of HTTP, OData and WebDAV, and the caches' `PURGE`.
const METHODS: &str = "ACL BIND CHECKIN CHECKOUT CONNECT COPY DELETE GET HEAD LABEL LINK LOCK MERGE MKCALENDAR MKCOL MOVE \
    OPTIONS PATCH POST PROPFIND PROPPATCH PURGE PUT QUERY REBIND REPORT SEARCH TRACE UNBIND UNCHECKOUT UNLINK UNLOCK UPDATE";

/// A request's path is decoded and starts with a slash.
pub fn as_meant(pattern: &str) -> String {
    let Some((method, path)) = pattern.split_once(':') else { return pattern.to_owned() };
    let path = path.trim_start();
    let has_start = path.is_empty() || path.starts_with(['/', '*']) || path.starts_with("{/");
    let slash = if has_start || path.contains("://") { "" } else { "/" };
    format!("{}:{slash}{}", method.trim_end(), percent_decode_str(path).decode_utf8_lossy())
}

pub fn check(scope: Scope<'_>) -> Result<()> {
    let (label, pattern) = (scope.label, scope.pattern.as_str());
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
        let is_known =
            |glob: Pattern| METHODS.split(' ').chain([OVERRIDE]).any(|it| glob.matches(it));
        if !Pattern::try_from(method.to_owned()).map_or(!method.is_empty(), is_known) {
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
    }
    for condition in scope.conditions {
        let first = condition.argument.keys().first().map_or("", |key| &key.name);
        let is_method = |value: &str| METHODS.split(' ').any(|it| it == value);
        let is_about_request = match (first, condition.test.as_written()) {
            ("method", Test::Is(Kind::Text, value)) => is_method(value),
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
}
