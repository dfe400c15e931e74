//! Rules for an MCP server: its tools, its reads and its sandbox's connections.

use std::collections::BTreeMap;

use gatepost_proto::{Effect, Error, Name, Result, text};

use super::{Scope, nearest, tools_that_take, without_conditions};
use crate::domain::{
    base::Pattern,
    call::CONNECT,
    config::Definition,
    mcp::{Catalog, Item, List, Method},
};

/// The requests that a block can name beside the tools.
const READS: [Method; 4] =
    [Method::ReadResource, Method::Subscribe, Method::GetPrompt, Method::Complete];

/// A connection's name has its host in lower case, and its port.
pub fn as_meant(pattern: &str) -> String {
    let Some(host) = pattern.strip_prefix(CONNECT) else { return pattern.to_owned() };
    let has_port =
        host.ends_with('*') || host.rsplit(']').next().is_some_and(|it| it.contains(':'));
    format!("{CONNECT}{}{}", host.to_lowercase(), if has_port { "" } else { ":*" })
}

pub fn check(scope: Scope<'_>, server: &Definition, catalog: Option<&Catalog>) -> Result<()> {
    let label = scope.label;
    let pattern = scope.pattern.as_str();
    if pattern.starts_with(CONNECT) {
        if server.settings.sandbox.is_none() {
            let message =
                format!("{label} has no sandbox, so Gatepost does not see its connections");
            bail!(InvalidRequest, message, "first run gatepost sandbox {label}");
        }
        return check_connection(scope);
    }
    let Some(catalog) = catalog else { return Ok(()) };
    let unlisted = match tools_matching(catalog, label, scope.pattern) {
        Ok(tools) => return tools_that_take(scope.conditions, tools).map(drop),
        Err(unlisted) => unlisted,
    };
    let is_read = |method: &Method| {
        scope.pattern.matches(method.name()) || pattern.starts_with(&format!("{}:", method.name()))
    };
    match READS.iter().find(|method| is_read(method)) {
        _ if !scope.effect.restricts() => Err(unlisted),
        Some(Method::ReadResource | Method::Subscribe) => {
            let hint =
                format!("name the resources instead, as in '{label}/resources/read:URI-GLOB'");
            without_conditions(scope, "the reading of a resource has no arguments", &hint)
        }
        Some(_) => Ok(()),
        // A glob also covers the tools that the server adds later.
        None if pattern.contains(Pattern::MARKS)
            && meant_tool(catalog, label, pattern).is_none() =>
        {
            Ok(())
        }
        None if pattern.contains(Pattern::MARKS) => Err(unlisted),
        None => {
            let hint = format!(
                "{}; a glob such as '{label}/{pattern}*' also blocks a tool that is yet to come",
                unlisted.hint
            );
            Err(Error::new(unlisted.code, unlisted.message, hint))
        }
    }
}

/// For a server's sandbox, or under the label `host` for that of a run.
pub fn check_connection(scope: Scope<'_>) -> Result<()> {
    let hint = format!("write it like '{}/{CONNECT}example.com:443'", scope.label);
    if scope.pattern.as_str().contains('/') {
        bail!(InvalidRequest, "a connection has a host and a port, and no URL", hint);
    }
    if scope.effect == Effect::Classify {
        bail!(InvalidRequest, "a connection has no class", "allow it or block it instead");
    }
    without_conditions(scope, "a connection has no arguments", &hint)
}

/// A pattern that is a tool's very name means that tool, whatever characters it has.
pub fn tools_matching(
    catalog: &Catalog,
    label: &Name,
    pattern: &Pattern,
) -> Result<BTreeMap<String, Item>> {
    let tools = catalog.list(List::Tools);
    let typed = pattern.as_str();
    let is_exact = tools.get(typed).is_some() && typed != "*";
    let is_meant = |name: &str| if is_exact { name == typed } else { pattern.matches(name) };
    let found = tools.iter().filter(|(name, _)| is_meant(name));
    let found = found.map(|(name, item)| (name.to_string(), item.clone()));
    Some(found.collect::<BTreeMap<_, _>>()).filter(|found| !found.is_empty()).ok_or_else(|| {
        let message = match text::excerpt(typed, 64) {
            shown if typed.contains(Pattern::MARKS) => {
                format!("no tool of {label} matches {shown}")
            }
            shown => format!("{label} has no tool named {shown}"),
        };
        let hint = match meant_tool(catalog, label, typed) {
            Some(tool) => format!("it has {}", text::excerpt(tool, 128)),
            None => "gatepost tools lists them".to_owned(),
        };
        error!(NotFound, message, hint)
    })
}

/// The tool that was mistyped, or that was named as an agent names it.
fn meant_tool<'a>(catalog: &'a Catalog, label: &Name, pattern: &str) -> Option<&'a str> {
    let starts = [format!("mcp__{label}__"), format!("mcp_{label}_"), format!("{label}_")];
    let own = starts.iter().find_map(|start| pattern.strip_prefix(start)).unwrap_or(pattern);
    nearest(own, catalog.list(List::Tools).iter().map(|(name, _)| &**name), 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_without_a_port_means_every_port() {
        let typed = ["connect:API.test", "connect:a.test:443", "connect:127.*", "Connect"];
        let meant = ["connect:api.test:*", "connect:a.test:443", "connect:127.*", "Connect"];
        assert_eq!(typed.map(as_meant), meant);
    }
}
