//! A tool and its arguments, as they are typed on the command line.

use std::io;

use gatepost_proto::{Error, Name, Result, text};
use indexmap::IndexMap;
use serde_json::{Value, value::RawValue};

use super::{session::CommandSession, terminal};

pub fn split_tool(typed: &str) -> Result<(Name, &str)> {
    let (server, tool) = typed.split_once('/').ok_or_else(|| {
        Error::invalid("name the tool as LABEL/TOOL", "gatepost tools lists them")
    })?;
    Ok((server.parse()?, tool))
}

/// One JSON object, `-` for one on stdin, or pairs of `key=value`.
pub fn read(words: &[String], schema: impl FnOnce() -> Result<Value>) -> Result<Box<RawValue>> {
    match words {
        [stdin] if stdin == "-" => object(&io::read_to_string(io::stdin()).map_err(not_json)?),
        [json] if json.trim_start().starts_with(['{', '[']) => object(json),
        pairs => from_pairs(pairs, schema),
    }
}

fn object(json: &str) -> Result<Box<RawValue>> {
    serde_json::from_str(text::without_mark(json)).map_err(not_json)
}

fn not_json(cause: impl std::fmt::Display) -> Error {
    Error::invalid(
        format!("the arguments are not JSON: {cause}"),
        "write them like '{\"path\": \"notes.txt\"}', or as path=notes.txt",
    )
}

/// A value is JSON if it reads as JSON, unless the tool wants text there: `zip=01234` and
/// `title=true` stay what was typed.
fn from_pairs(pairs: &[String], schema: impl FnOnce() -> Result<Value>) -> Result<Box<RawValue>> {
    let mut typed: IndexMap<&str, &str> = IndexMap::new();
    for pair in pairs {
        let fault = |fault: &str| {
            let message = format!("the argument \"{}\" {fault}", text::excerpt(pair, 48));
            Error::invalid(message, "give each key once, as key=value, or give one JSON object")
        };
        let split = pair.split_once('=').filter(|(key, _)| !key.is_empty());
        let (key, value) = split.ok_or_else(|| fault("is not key=value"))?;
        if typed.insert(key, value).is_some() {
            return Err(fault("repeats its key"));
        }
    }
    let schema =
        if typed.values().any(|value| object(value).is_ok()) { schema()? } else { Value::Null };
    let member = |(key, value): (&&str, &&str)| {
        let json = object(value).ok().filter(|_| !wants_text(&schema["properties"][key]));
        Ok((key.to_string(), json.map_or_else(|| serde_json::value::to_raw_value(value), Ok)?))
    };
    let members: serde_json::Result<IndexMap<_, _>> = typed.iter().map(member).collect();
    members.and_then(|members| serde_json::value::to_raw_value(&members)).map_err(Error::internal)
}

/// Whether the schema takes text and, null aside, nothing else.
fn wants_text(schema: &Value) -> bool {
    let choices = schema["anyOf"].as_array().into_iter().flatten().chain([schema]);
    let types = choices.filter_map(|choice| choice.get("type"));
    let mut types = types
        .flat_map(|named| named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice))
        .filter(|named| **named != "null")
        .peekable();
    types.peek().is_some() && types.all(|named| named == "string")
}

pub fn schema(session: &CommandSession, server: &Name, tool: &str) -> Result<Value> {
    let listed =
        terminal::waiting("Looking up the tool", || session.agent.tools(Some(&session.id)))?;
    let found = listed.tools.iter().find(|listed| listed.server == *server && listed.tool == tool);
    let definition =
        found.and_then(|found| serde_json::from_str::<Value>(found.definition.get()).ok());
    Ok(definition.unwrap_or_default()["inputSchema"].clone())
}
