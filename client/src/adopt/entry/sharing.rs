//! Choosing who shares one process of a server.

use std::sync::LazyLock;

use gatepost_proto::{Roots, Share, Sharing};
use regex_lite::Regex;

use super::{Entry, pattern};
use crate::documents::members::is_local;

static HOLDS_STATE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)playwright|puppeteer|selenium|chrome-devtools|browser-?(mcp|use|base|tools)|(^|mcp[-_])browser(\s|$)|sequential-?thinking|desktop-commander",
    )
});
/// These work on the client's roots or directory. The filesystem server's roots replace its arguments.
static USES_ROOTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)server-filesystem|mcp-server-git(@\S+)?$|\bserena\b|language-server")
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

/// These are known to work the same in any directory.
static WORKS_ANYWHERE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"server-(memory|everything|github|gitlab|slack|brave-search|google-maps|postgres)\b",
        r"|mcp[-_]server[-_](time|fetch)\b|github-mcp-server|context7-mcp|\bmcp-remote\b",
    ))
});

/// What a server must have to work as it did under its agent.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Need {
    pub sharing: Sharing,
    /// Why it is not shared by all.
    pub reason: Option<&'static str>,
    /// Whether it is known to go wrong with less. Otherwise the choice is only the careful one.
    pub is_certain: bool,
}

impl Need {
    pub fn of_program(
        command: &[String],
        env_values: &[String],
        has_cwd: bool,
        entry: &Entry,
    ) -> Self {
        let line = command.join(" ");
        let mut values = command.iter().skip(1).chain(env_values);
        let works_anywhere =
            WORKS_ANYWHERE.is_match(&line) && !command.iter().any(|word| word.starts_with('.'));
        let in_project = |reason| Some((Share::Workspace, reason));
        let known = if holds_state(&entry.name, &line) {
            Some((Share::Session, "it holds state"))
        } else if has_cwd {
            None
        } else if values.any(|value| RELATIVE_PATH.is_match(value)) {
            in_project("it has a relative path")
        } else if RUNS_IN_PROJECT.is_match(&line) {
            in_project("it is a program of the project")
        } else if USES_ROOTS.is_match(&line) {
            in_project("it works on the agent's roots")
        } else {
            in_project("it runs in its project").filter(|_| entry.project.is_some())
        };
        let may_use_directory = !has_cwd
            && !works_anywhere
            && entry.file.host.is_none_or(|host| host.facts().starts_in_project);
        let careful = in_project("it may use the directory that its agent starts it in")
            .filter(|_| may_use_directory);
        let (share, reason) = known.or(careful).unzip();
        let sharing = Sharing::default().with_share(share).with_roots(roots_of(entry));
        Self { sharing, reason, is_certain: known.is_some() || USES_ROOTS.is_match(&line) }
    }

    /// Only a server on this machine has a use for roots.
    pub fn of_url(url: &str, entry: &Entry) -> Self {
        let roots = Some(roots_of(entry)).filter(|roots| *roots == Roots::Agent && is_local(url));
        let share = holds_state(&entry.name, url).then_some(Share::Session);
        Self {
            sharing: Sharing::default().with_roots(roots).with_share(share),
            reason: share.map(|_| "it holds state"),
            is_certain: false,
        }
    }

    /// What serves both.
    pub fn and(self, other: Self) -> Self {
        let rank = |need: &Self| (share_rank(need.sharing.share), need.is_certain);
        let narrower = if rank(&other) > rank(&self) { other } else { self };
        let sharing = other.raised(self.sharing);
        Self { sharing, reason: narrower.reason, is_certain: self.is_certain || other.is_certain }
    }

    /// A label's settings, changed as little as this need allows.
    pub fn raised(self, now: Sharing) -> Sharing {
        let own = self.sharing;
        let share =
            if share_rank(own.share) > share_rank(now.share) { own.share } else { now.share };
        // An entry of an agent without roots says so itself, so the agents that have some decide.
        let roots =
            if own.roots == Some(Roots::Agent) { own.roots } else { now.roots.or(own.roots) };
        Sharing::default().with_share(share).with_roots(roots)
    }

    /// Whether a server with these settings would work as it did.
    pub fn is_met_by(self, now: Sharing) -> bool {
        let has_roots = |share: Option<Share>| share_rank(share) > 0;
        let roots_fit = match (self.sharing.roots, now.roots) {
            (Some(Roots::Agent), roots) => {
                roots == Some(Roots::Agent) || roots.is_none() && has_roots(now.share)
            }
            (Some(_), None) => !has_roots(now.share),
            _ => true,
        };
        roots_fit && share_rank(now.share) >= share_rank(self.sharing.share)
    }
}

/// Whether agents would disturb each other if they shared the server of this name, and of this
/// command line or URL.
pub fn holds_state(name: &str, target: &str) -> bool {
    HOLDS_STATE.is_match(name) || HOLDS_STATE.is_match(target)
}

fn roots_of(entry: &Entry) -> Roots {
    match entry.file.dialect().and_then(|host| host.facts().gives_roots) {
        Some(false) => Roots::None,
        _ => Roots::Agent,
    }
}

fn share_rank(share: Option<Share>) -> u8 {
    match share {
        Some(Share::Session) => 2,
        Some(Share::Workspace) => 1,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn need(share: Option<Share>, roots: Roots) -> Need {
        Need { sharing: Sharing::default().with_share(share).with_roots(roots), ..Need::default() }
    }

    #[test]
    fn two_agents_needs_give_the_narrower_share_and_the_roots_of_the_one_that_has_some() {
        let (rootless, with_roots) =
            (need(Some(Share::Workspace), Roots::None), need(None, Roots::Agent));
        let both = need(Some(Share::Workspace), Roots::Agent);
        assert_eq!((rootless.and(with_roots), with_roots.and(rootless)), (both, both));
        assert!(rootless.is_met_by(both.sharing) && !with_roots.is_met_by(rootless.sharing));
        assert!(!rootless.is_met_by(Sharing::default().with_share(Share::Workspace)));
    }
}
