//! Choosing who shares one process of a server.

use std::sync::LazyLock;

use gatepost_proto::Share;
use regex_lite::Regex;

use super::pattern;

static HOLDS_STATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)playwright|puppeteer|selenium|chrome-devtools|browser-?(mcp|use|base|tools)|(^|mcp[-_])browser(\s|$)|sequential-?thinking|desktop-commander",
    )
});
/// These work on the client's roots or directory unless an argument says otherwise.
static USES_ROOTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(server-filesystem|mcp-server-git)(@\S+|[/\\]dist[/\\]index\.js)?$|server-filesystem\S* \w[\w.-]*(\s|$)|\bserena\b|language-server",
    )
});
/// These run a program of the project that they are started in.
static RUNS_IN_PROJECT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|[/\\])((uv|poetry|npm|pnpm|yarn|bun|cargo|go) run [^-/]|bundle exec |php artisan |npx (-y )?nx )",
    )
});
static RELATIVE_PATH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|=|://)\.\.?([/\\:]|$)|(^|=|^sqlite:/{0,3})\w[\w ./\\-]*\.([cm]?[jt]s|py|rb|sh|jar|jsonl?|ya?ml|toml|env|db|sqlite3?)$",
    )
});

pub struct Program<'a> {
    pub name: &'a str,
    pub command: &'a [String],
    pub env_values: &'a [String],
    pub has_cwd: bool,
    pub has_project: bool,
}

/// With the reason, unless it is the usual one.
pub fn choose(program: &Program) -> Option<(Share, &'static str)> {
    let line = program.command.join(" ");
    let mut values = program.command.iter().skip(1).chain(program.env_values);
    if HOLDS_STATE.is_match(&line) || HOLDS_STATE.is_match(program.name) {
        Some((Share::Session, "it holds state"))
    } else if program.has_cwd {
        None
    } else if values.any(|value| RELATIVE_PATH.is_match(value)) {
        Some((Share::Workspace, "it has a relative path"))
    } else if RUNS_IN_PROJECT.is_match(&line) {
        Some((Share::Workspace, "it is a program of the project"))
    } else if USES_ROOTS.is_match(&line) {
        Some((Share::Workspace, "it works on the agent's roots"))
    } else {
        program.has_project.then_some((Share::Workspace, "it runs in its project"))
    }
}
