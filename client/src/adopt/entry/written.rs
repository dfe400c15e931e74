//! Each agent's way to write an entry, read into one shape. Variables are not yet filled in.

use std::path::Path;

use gatepost_proto::{Period, text};
use serde_json::Value;

use super::{Entry, Reason, oauth::OAuth, timeouts::startup_timeout};
use crate::documents::{
    members::{first, scalar, word, words},
    transport::{TRANSPORT_KEYS, command, is_nested, transport_of},
};

pub type Pairs = Vec<(String, String)>;

#[derive(Default)]
pub struct Written {
    pub command: Vec<String>,
    pub env: Pairs,
    /// Variables that the agent hands on from its own environment.
    pub passed: Vec<String>,
    pub env_file: Option<String>,
    pub cwd: Option<String>,
    /// The key of a directory that its agent takes no notice of.
    pub ignored_cwd: Option<&'static str>,
    pub url: Option<String>,
    pub headers: Pairs,
    /// Headers with the variable that holds each one's value.
    pub header_variables: Pairs,
    pub bearer_variable: Option<String>,
    pub oauth: OAuth,
    pub connect_timeout: Option<Period>,
    /// Whether it was a program, `mcp-remote`, which fills in `${NAME}` by itself.
    pub was_wrapped: bool,
}

impl Written {
    pub fn read(whole: &Entry) -> Result<Self, Reason> {
        let entry = transport_of(&whole.value);
        let dialect = whole.file.dialect();
        let is_beside = |key: &&str| {
            *key != "transport" && !whole.value[key].is_null() && !key.starts_with("oauth")
        };
        if is_nested(&whole.value)
            && (dialect.is_some_and(|host| !host.facts().nests_transport)
                || TRANSPORT_KEYS.iter().any(is_beside))
        {
            return Err("it is not clear whether its agent goes by its table transport".to_owned());
        }
        let is_read = |key: &&str| dialect.is_none_or(|host| host.facts().cwd_key == Some(key));
        let (cwd_keys, ignored): (Vec<_>, Vec<_>) =
            ["cwd", "working_directory"].into_iter().partition(is_read);
        check_transport(entry)?;
        let mut headers = pairs(entry, &["headers", "http_headers"])?;
        headers.extend(pairs(&entry["requestInit"], &["headers"])?);
        let bearer = word(entry, &["bearer_token"])?;
        headers.extend(bearer.map(|token| ("Authorization".to_owned(), format!("Bearer {token}"))));
        let mut env = pairs(entry, &["env", "environment"])?;
        env.extend(pairs(&entry["command"], &["env"])?);
        let written = Self {
            command: command(entry)?,
            env,
            passed: words(entry, "env_vars")?,
            env_file: word(entry, &["envFile"])?,
            cwd: word(entry, &cwd_keys)?,
            ignored_cwd: ignored.into_iter().find(|key| !entry[key].is_null()),
            url: word(entry, &["httpUrl", "serverUrl", "url"])?,
            headers,
            header_variables: pairs(entry, &["env_http_headers"])?,
            bearer_variable: word(entry, &["bearer_token_env_var"])?,
            oauth: OAuth::read(whole)?,
            connect_timeout: startup_timeout(dialect, &whole.value, &whole.defaults),
            was_wrapped: false,
        };
        match (written.command.is_empty(), &written.url) {
            (true, None) => Err("it has neither a command nor a URL".to_owned()),
            (false, Some(_)) => Err("it has both a command and a URL".to_owned()),
            _ => Ok(written),
        }
    }

    /// Where its command has the `NAME` or `NAME=VALUE` of a container's variable.
    pub fn container_variables(&self) -> Vec<usize> {
        let program = self.command.first().and_then(|program| Path::new(program).file_stem());
        let runs_container = program.is_some_and(|it| it == "docker" || it == "podman");
        let follows_flag = |at: &usize| ["-e", "--env"].contains(&&*self.command[at - 1]);
        (1..self.command.len()).filter(|at| runs_container && follows_flag(at)).collect()
    }
}

fn check_transport(entry: &Value) -> Result<(), Reason> {
    let kind = word(entry, &["type", "transportType"])?.unwrap_or_default();
    let known = ["", "stdio", "local", "remote", "http", "streamablehttp", "sse"];
    if !known.contains(&&*kind.to_lowercase().replace(['-', '_'], "")) {
        return Err(format!("Gatepost has no transport of type {}", text::excerpt(&kind, 32)));
    }
    Ok(())
}

fn pairs(table: &Value, keys: &[&str]) -> Result<Pairs, Reason> {
    let Some((key, found)) = first(table, keys) else { return Ok(Pairs::new()) };
    let found = found.as_object().ok_or_else(|| format!("{key} is not a table"))?;
    let set = found.iter().filter(|(_, value)| !value.is_null());
    set.map(|(name, value)| Ok((name.clone(), scalar(key, value)?))).collect()
}
