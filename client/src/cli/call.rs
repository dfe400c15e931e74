use std::io;

use clap::Args;
use gatepost_proto::{Error, ErrorCode, Name, NewSession, Result, ToolCall, text};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    ask, output,
    session::{AsAgent, CommandSession},
    terminal,
};

#[derive(Args)]
pub struct Call {
    #[arg(value_name = "LABEL/TOOL")]
    tool: String,
    /// One JSON object (- reads it from stdin), or key=value pairs
    #[arg(value_name = "JSON | KEY=VALUE")]
    arguments: Vec<String>,
    /// Print the whole result, as the server wrote it
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    as_agent: AsAgent,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Outcome<'a> {
    #[serde(borrow)]
    content: Vec<&'a RawValue>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
    is_error: Option<bool>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Content {
    Text { text: String },
}

impl Call {
    pub fn run(self) -> Result<()> {
        let (server, tool) = self.tool.split_once('/').ok_or_else(|| {
            Error::invalid("name the tool as LABEL/TOOL", "gatepost tools lists them")
        })?;
        let server: Name = server.parse()?;
        let options = NewSession::default().with_servers([server.clone()]);
        let session = CommandSession::open(self.as_agent.agent()?, "gatepost call", options)?;
        let arguments = match &self.arguments[..] {
            [stdin] if stdin == "-" => object(&io::read_to_string(io::stdin()).map_err(not_json)?)?,
            [json] if json.trim_start().starts_with(['{', '[']) => object(json)?,
            pairs => from_pairs(pairs, || schema(&session, &server, tool))?,
        };
        let (agent, tool, arguments) = (session.agent.clone(), tool.to_owned(), Some(arguments));
        let call =
            ToolCall::new(server, tool).with_session(session.id.clone()).with_arguments(arguments);
        self.print(&ask::through_gate(&session, move || agent.call(&call))?)
    }

    fn print(&self, result: &RawValue) -> Result<()> {
        let outcome: Outcome<'_> = serde_json::from_str(result.get()).unwrap_or_default();
        if self.json || outcome.content.is_empty() && outcome.structured_content.is_none() {
            output::json(&result)?;
        } else if outcome.content.is_empty() {
            output::json(&outcome.structured_content)?;
        } else {
            for item in outcome.content {
                match serde_json::from_str(item.get()) {
                    Ok(Content::Text { text }) => output::relay(&text)?,
                    Err(_) => output::json(&item)?,
                }
            }
        }
        if outcome.is_error == Some(true) {
            let message = format!("{} reported a failure", self.tool);
            return Err(Error::new(ErrorCode::ServerError, message, "its result says why"));
        }
        Ok(())
    }
}

fn object(json: &str) -> Result<Box<RawValue>> {
    serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(not_json)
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

fn schema(session: &CommandSession, server: &Name, tool: &str) -> Result<Value> {
    let listed =
        terminal::waiting("Looking up the tool", || session.agent.tools(Some(&session.id)))?;
    let found = listed.tools.iter().find(|listed| listed.server == *server && listed.tool == tool);
    let definition =
        found.and_then(|found| serde_json::from_str::<Value>(found.definition.get()).ok());
    Ok(definition.unwrap_or_default()["inputSchema"].clone())
}
