//! Reading the members of an entry as people write them.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde_json::Value;

use crate::keys::pattern;

/// Why an entry cannot be carried over, in words that follow its name.
pub type Reason = String;

pub fn first<'a>(table: &'a Value, keys: &[&'a str]) -> Option<(&'a str, &'a Value)> {
    keys.iter().map(|&key| (key, &table[key])).find(|(_, value)| !value.is_null())
}

pub fn word(table: &Value, keys: &[&str]) -> Result<Option<String>, Reason> {
    let found = first(table, keys).map(|(key, value)| scalar(key, value)).transpose()?;
    Ok(found.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
}

pub fn words(table: &Value, key: &str) -> Result<Vec<String>, Reason> {
    match &table[key] {
        Value::Null => Ok(Vec::new()),
        Value::Array(list) => list.iter().map(|value| scalar(key, value)).collect(),
        Value::String(scopes) if key.to_lowercase().contains("scope") => Ok(vec![scopes.clone()]),
        _ => Err(format!("{key} is not a list")),
    }
}

/// People leave the quotes off a port or a flag, and agents put up with it.
pub fn scalar(key: &str, value: &Value) -> Result<String, Reason> {
    match value {
        Value::String(text) if !text.contains('\0') => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        _ => Err(format!("a value of {key} is not text")),
    }
}

pub fn is_local(url: &str) -> bool {
    static LOCAL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^http://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)"));
    LOCAL.is_match(url)
}
