//! `mcp-remote` only lets an agent reach a URL, which Gatepost does by itself.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use super::{pattern, written::Written};
use crate::documents::members::is_local;

static PACKAGE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|[/\\])mcp-remote(@[^/\s]+|\.cmd)?$"));
static LAUNCHER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(-.*|/c|dlx|exec|x|(.*[/\\])?(npx|npm|pnpm|pnpx|yarn|bunx?|cmd|node)(\.cmd|\.exe)?)$",
    )
});

/// None if it is something else, or does more than a plain URL would. It then stays a program.
pub fn unwrapped(wrapper: &Written) -> Option<Written> {
    let start = wrapper.command.iter().rposition(|word| PACKAGE.is_match(word))?;
    let is_launched = wrapper.command[..start]
        .iter()
        .all(|word| LAUNCHER.is_match(word) || PACKAGE.is_match(word));
    let sets_network = |name: &str| name.starts_with("NODE_EXTRA") || name.starts_with("NODE_TLS");
    if !is_launched
        || wrapper.env_file.is_some()
        || wrapper.env.iter().any(|(name, _)| sets_network(name))
    {
        return None;
    }
    let mut plain = Written {
        was_wrapped: true,
        connect_timeout: wrapper.connect_timeout,
        ..Written::default()
    };
    let mut words = wrapper.command[start + 1..].iter();
    let mut port = None;
    while let Some(word) = words.next() {
        match word.as_str() {
            "--debug" | "--silent" | "--allow-http" => {}
            "--transport" | "--auth-timeout" => drop(words.next()?),
            "--resource" => plain.oauth.resource = Some(words.next()?.clone()),
            "--disable-resource-parameter" => plain.oauth.resource = Some("omit".to_owned()),
            "--header" => {
                let (name, value) = words.next()?.split_once(':')?;
                plain.headers.push((name.trim().to_owned(), filled(value.trim(), wrapper)));
            }
            "--static-oauth-client-info" => {
                let client: Value = serde_json::from_str(words.next()?).ok()?;
                plain.oauth.client_id = Some(client["client_id"].as_str()?.to_owned());
                plain.oauth.client_secret = client["client_secret"].as_str().map(str::to_owned);
            }
            "--static-oauth-client-metadata" => {
                let metadata: Value = serde_json::from_str(words.next()?).ok()?;
                let scopes = metadata["scope"].as_str().unwrap_or_default();
                plain.oauth.scopes = scopes.split_whitespace().map(str::to_owned).collect();
            }
            flag if flag.starts_with('-') => return None,
            _ if plain.url.is_none() => plain.url = Some(word.clone()),
            _ => port = Some(word.parse::<u16>().ok()?),
        }
    }
    let port = port.filter(|_| plain.oauth.client_id.is_some());
    plain.oauth.redirect_uri = port.map(|port| format!("http://localhost:{port}/oauth/callback"));
    plain.url.as_deref().is_some_and(is_reachable).then_some(plain)
}

/// The wrapper fills a header in from the variables that the entry gives it.
fn filled(value: &str, wrapper: &Written) -> String {
    let fill = |value: String, (name, given): &(String, String)| {
        value.replace(&format!("${{{name}}}"), given)
    };
    wrapper.env.iter().fold(value.to_owned(), fill)
}

/// Gatepost speaks plain HTTP only to this machine.
fn is_reachable(url: &str) -> bool {
    !url.starts_with("http://") || is_local(url)
}
