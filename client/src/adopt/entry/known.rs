//! Every key that an entry may have. Any other might be a restriction that Gatepost would lift.

use std::sync::LazyLock;

use gatepost_proto::text;
use regex_lite::Regex;
use serde_json::Value;

use super::{Reason, oauth, pattern};
use crate::{agents::Host, documents::transport::TRANSPORT_KEYS};

/// The agent applies these itself, to Gatepost's entry as it did to the server's.
const AGENTS_OWN: &[&str] = &[
    "alwaysAllow",
    "alwaysLoad",
    "autoApprove",
    "bareElicitationCapability",
    "codemode",
    "default_tools_approval_mode",
    "deferTools",
    "disableToolCache",
    "disabled",
    "disabledTools",
    "disabled_tools",
    "enabled",
    "enabled_tools",
    "excludeTools",
    "filterMapping",
    "includeTools",
    "omit_tools_from",
    "protocol",
    "required",
    "role",
    "startup_readiness",
    "startup_timeout_ms",
    "startup_timeout_sec",
    "supports_parallel_tool_calls",
    "timeout",
    "tool_input_schema_max_bytes",
    "tool_timeout_sec",
    "tools",
    "trust",
    // These only describe it.
    "description",
    "displayName",
    "gallery",
    "name",
    "source",
    "version",
];

/// Keys whose effect would be lost, with what the entry then relies on.
const UNCARRIED: [(&str, &str); 13] = [
    ("headersHelper", "a program that makes its headers"),
    ("http_headers_helper", "a program that makes its headers"),
    ("sandbox", "the agent's sandbox"),
    ("sandboxEnabled", "the agent's sandbox"),
    ("remote", "running on a remote host"),
    ("environment_id", "running in another environment"),
    ("experimental_environment", "running in another environment"),
    ("remoteConfigured", "the settings of an organization"),
    ("tcp", "a WebSocket"),
    ("authProviderType", "Google's own credentials"),
    ("targetAudience", "Google's own credentials"),
    ("targetServiceAccount", "Google's own credentials"),
    ("toolPermissions", "permissions that hold only for a URL"),
];

/// Values with which those keys ask for nothing special.
const PLAIN_VALUES: [&str; 2] = ["local", "dynamic_discovery"];

/// Keys that people and catalogs add as notes, or that only tune the agent's own connection.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^(//|#|\$schema$)|^[_$]*(comments?|notes?|description|title|label|icon|colou?r|docs|homepage",
        r"|repository|author|license|tags|category|dev|discoveryCache|request_timeout_ms)[_\d]*$",
    ))
});

pub fn check(entry: &Value, host: Option<Host>) -> Result<(), Reason> {
    let keys = entry.as_object().ok_or("it is not a table of settings")?;
    let is_plain = |value: &Value| {
        value.is_null() || value == false || PLAIN_VALUES.iter().any(|it| value == it)
    };
    if let Some((key, need)) = UNCARRIED.iter().find(|(key, _)| !is_plain(&entry[key])) {
        return Err(format!("it relies on {need} ({key})"));
    }
    if let Some(reason) = host.and_then(|host| host.uncarried(entry)) {
        return Err(reason);
    }
    let is_known = |key: &str| {
        TRANSPORT_KEYS.contains(&key)
            || AGENTS_OWN.contains(&key)
            || host.is_some_and(|host| host.facts().own_keys.contains(&key))
            || UNCARRIED.iter().any(|(uncarried, _)| *uncarried == key)
            || HARMLESS.is_match(key)
    };
    let mut unknown = Vec::from_iter(
        keys.iter()
            .filter(|(key, value)| !is_known(key) && !value.is_null())
            .map(|(key, _)| key.clone()),
    );
    let inner: [(&str, &[&str]); _] = [
        ("oauth", oauth::KEYS),
        ("oauthClient", oauth::KEYS),
        ("transport", &["type", "command", "args", "env", "cwd", "url", "headers"]),
        ("auth", oauth::KEYS),
        ("requestInit", &["headers"]),
        ("command", &["path", "args", "env"]),
    ];
    // Gatepost makes a new sign-in, so it has no use for one that the agent keeps there.
    let has_sign_in = host.is_some_and(|host| host.facts().keeps_sign_in_in_entry);
    for (table, known) in inner.into_iter().filter(|(table, _)| !has_sign_in || *table != "oauth") {
        let keys = entry[table].as_object().into_iter().flat_map(|table| table.keys());
        unknown.extend(
            keys.filter(|key| !known.contains(&key.as_str())).map(|key| format!("{table}.{key}")),
        );
    }
    unknown.extend(
        entry["auth"]
            .as_str()
            .filter(|kind| *kind != "oauth")
            .map(|_| "that kind of auth".to_owned()),
    );
    match text::excerpt(&unknown.join(", "), 200) {
        named if named.is_empty() => Ok(()),
        named => Err(format!(
            "Gatepost does not understand {named}, which may be a restriction; if it is none, take it out and run this again"
        )),
    }
}

/// What is passed over in an entry that is taken all the same.
pub fn passed_over(entry: &Value) -> impl Iterator<Item = &String> {
    let keys = entry.as_object().into_iter().flat_map(|table| table.keys());
    keys.filter(|key| HARMLESS.is_match(key) && !AGENTS_OWN.contains(&key.as_str()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unknown_key_stops_an_entry_whatever_its_value_unless_it_is_a_note() {
        for value in [json!(false), json!([]), json!("x")] {
            assert!(check(&json!({ "network": value }), None).unwrap_err().contains("network"));
        }
        assert!(
            check(&json!({ "oauth": { "xaa": true } }), None).unwrap_err().contains("oauth.xaa")
        );
        let noted =
            json!({ "_comment": "x", "environment_id": "local", "remote": false, "any": null });
        assert_eq!(check(&noted, None), Ok(()));
        assert_eq!(Vec::from_iter(passed_over(&noted)), ["_comment"]);
    }
}
