//! Finding the program that fetches a package in a server's command.

use gatepost_proto::{LabelSettings, Secret};

use super::Installer;

/// A program that fetches a package at each start.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Runner {
    Npx,
    NpmExec,
    Bun,
    Pnpm,
    Yarn,
    Uv,
    Pipx,
}

/// Each runner's program, and the subcommand that makes it fetch.
const RUNNERS: [(&str, &[&str], Runner); 12] = [
    ("npx", &[], Runner::Npx),
    ("npm", &["exec"], Runner::NpmExec),
    ("npm", &["x"], Runner::NpmExec),
    ("uvx", &[], Runner::Uv),
    ("uv", &["tool", "run"], Runner::Uv),
    ("bunx", &[], Runner::Bun),
    ("bun", &["x"], Runner::Bun),
    ("pnpx", &[], Runner::Pnpm),
    ("pnx", &[], Runner::Pnpm),
    ("pnpm", &["dlx"], Runner::Pnpm),
    ("yarn", &["dlx"], Runner::Yarn),
    ("pipx", &["run"], Runner::Pipx),
];

impl Runner {
    /// What installs its packages for a pin.
    pub fn installer(self) -> Installer {
        if matches!(self, Self::Uv | Self::Pipx) { Installer::Uv } else { Installer::Npm }
    }
}

/// A command that fetches a package, in its parts.
pub(super) struct Invocation<'a> {
    pub runner: Runner,
    /// The arguments of a program such as `mise` or `env` that starts the runner, if there is one.
    pub wrapper: Option<Vec<&'a str>>,
    /// The runner's arguments, without its subcommand.
    pub arguments: Vec<&'a str>,
}

impl<'a> Invocation<'a> {
    pub fn of(settings: &'a LabelSettings) -> Option<Self> {
        let command = settings.command.as_deref()?;
        let words = Vec::from_iter(settings.args.iter().map(Secret::expose));
        let first = words.first().copied().unwrap_or_default();
        let runner_at = match &*stem(command) {
            // On Windows, many agents need `cmd /c` before `npx`.
            "cmd" if first.eq_ignore_ascii_case("/c") => {
                return Self::direct(words.get(1)?, &words[2..]);
            }
            "mise" if words.iter().any(|word| ["x", "exec"].contains(word)) => {
                words.iter().position(|word| *word == "--")? + 1
            }
            "env" => words.iter().position(|word| !word.contains('=') && !word.starts_with('-'))?,
            _ => return Self::direct(command, &words),
        };
        let direct = Self::direct(words.get(runner_at)?, &words[runner_at + 1..])?;
        Some(Self { wrapper: Some(words[..runner_at].to_vec()), ..direct })
    }

    fn direct(program: &str, words: &[&'a str]) -> Option<Self> {
        let program = stem(program);
        // Options may stand before a subcommand, as in `pnpm --silent dlx`.
        let (options, rest) =
            words.split_at(words.iter().take_while(|it| it.starts_with('-')).count());
        let (_, subcommand, runner) = RUNNERS
            .into_iter()
            .find(|(name, subcommand, _)| *name == program && rest.starts_with(subcommand))?;
        Some(Self {
            runner,
            wrapper: None,
            arguments: [options, &rest[subcommand.len()..]].concat(),
        })
    }
}

fn stem(program: &str) -> String {
    let file = program.rsplit(['/', '\\']).next().unwrap_or(program).to_ascii_lowercase();
    file.trim_end_matches(".cmd").trim_end_matches(".exe").to_owned()
}
