//! The keys of an entry that say how its server is reached.

use std::{path::Path, sync::LazyLock};

use regex_lite::Regex;
use serde_json::Value;

use super::{
    At, Document, below,
    members::{Reason, word, words},
};
use crate::keys::pattern;

/// These say how to reach a server. They are carried over, and taken out of the entry.
pub const TRANSPORT_KEYS: [&str; 34] = [
    "type",
    "transport",
    "transportType",
    "command",
    "args",
    "env",
    "environment",
    "env_vars",
    "envFile",
    "cwd",
    "working_directory",
    "dev",
    "url",
    "httpUrl",
    "serverUrl",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token",
    "bearer_token_env_var",
    "auth",
    "authProviderType",
    "oauth",
    "oauthClient",
    "oauthClientId",
    "oauthClientSecret",
    "oauthResource",
    "oauthScopes",
    "oauth_callback_port",
    "oauth_client_id",
    "oauth_client_secret",
    "oauth_resource",
    "scopes",
    "requestInit",
];

/// Whether the program or URL is in a table of its own.
pub fn is_nested(entry: &Value) -> bool {
    ["command", "url"].iter().any(|key| entry["transport"][key].is_string())
}

pub fn transport_of(entry: &Value) -> &Value {
    if is_nested(entry) && entry["command"].is_null() { &entry["transport"] } else { entry }
}

/// The program and its arguments. None for a URL.
pub fn command(entry: &Value) -> Result<Vec<String>, Reason> {
    let entry = transport_of(entry);
    let (program, arguments) = match &entry["command"] {
        Value::Array(_) => return Ok([words(entry, "command")?, words(entry, "args")?].concat()),
        nested @ Value::Object(_) => (word(nested, &["path"])?, words(nested, "args")?),
        _ => (word(entry, &["command"])?, words(entry, "args")?),
    };
    let Some(program) = program else { return Ok(Vec::new()) };
    // Some agents take a whole command line here.
    let first_word = program.split_whitespace().next().unwrap_or_default();
    let is_line = !first_word.contains(['/', '\\', '$']) || Path::new(first_word).is_file();
    let program = match is_line && first_word != program && !Path::new(&program).is_file() {
        true => shlex::split(&program).ok_or("its command has a quote that is not closed")?,
        false => vec![program],
    };
    Ok([program, arguments].concat())
}

/// Where the entry at this place has its program.
pub fn program_place(document: &Document, entry: &[String]) -> At {
    if is_nested(&document.get(entry)) { below(entry, "transport") } else { entry.to_vec() }
}

/// The program and arguments of an entry that starts Gatepost, by itself or through a wrapper.
pub fn gatepost_command(value: &Value) -> Option<Vec<String>> {
    static STARTS_GATEPOST: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"(?i)(^|[\s/\\"'])gatepost(-bwrap\s|(\.exe)?["']?\s+mcp\b)"#));
    Some(command(value).ok()?).filter(|words| STARTS_GATEPOST.is_match(&words.join(" ")))
}

pub fn describes_server(value: &Value) -> bool {
    let is_given = |key: &&str| value[*key].is_string() || value[*key].is_array();
    ["command", "url", "httpUrl", "serverUrl"].iter().any(is_given)
}
