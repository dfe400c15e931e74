//! What a command such as `npx` or `uvx` would fetch and run.

mod options;
mod runner;

use std::ops::Not;

use gatepost_proto::{Error, LabelSettings, Result, text};
use options::Use;
use runner::Invocation;
pub use runner::Runner;
use serde::Serialize;

use crate::domain::base::{Digest, json};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub enum Installer {
    Npm,
    Uv,
}

/// The part of a command that an install takes the place of. Its words may still name secrets.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Package {
    pub installer: Installer,
    /// What is installed. The first holds the server.
    pub specs: Vec<String>,
    /// The options that go to the installer.
    pub options: Vec<String>,
    /// Absent where npm chooses among the package's programs.
    pub program: Option<String>,
    /// The arguments of the program that starts the runner, such as `mise`. It also starts the
    /// installer and the pinned server, since it chooses their runtime and variables.
    #[serde(skip)]
    pub wrapper: Option<Vec<String>>,
    /// Whether Bun takes the place of Node.js.
    #[serde(skip_serializing_if = "Not::not")]
    pub runs_in_bun: bool,
    #[serde(skip)]
    pub runner: Runner,
    /// How many of the command's arguments come before the server's own.
    #[serde(skip)]
    pub leading_arguments: usize,
}

impl Installer {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Uv => "uv",
        }
    }
}

impl Package {
    pub fn of(settings: &LabelSettings) -> Result<Self> {
        let Some(Invocation { runner, wrapper, arguments }) = Invocation::of(settings) else {
            let message = "only a server that npx, uvx or the like starts can be pinned";
            let hint = "install its program yourself, or add it as an npx or uvx command";
            bail!(InvalidRequest, message, hint)
        };
        let unknown = |option: &str| {
            cannot_pin(format!("its command has the option {}", text::excerpt(option, 32)))
        };
        if let Some(word) = wrapper.iter().flatten().find(|it| !options::is_known_to_wrappers(it)) {
            return Err(unknown(word.split('=').next().unwrap_or(word)));
        }
        let installer = runner.installer();
        let mut specs = Vec::new();
        let mut options = Vec::new();
        let mut runs_in_bun = false;
        let mut words = arguments.into_iter();
        let no_package = || cannot_pin("its command names no package".to_owned());
        let first = loop {
            let word = words.next().ok_or_else(no_package)?;
            let (option, joined) =
                word.split_once('=').map_or((word, None), |it| (it.0, Some(it.1)));
            let mut value =
                || joined.or_else(|| words.next()).map(str::to_owned).ok_or_else(no_package);
            match options::use_of(runner, option) {
                _ if word == "--" => break words.next().ok_or_else(no_package)?,
                // After a switch, these may be its value and not a package.
                _ if ["true", "false", "always"].contains(&word) => return Err(unknown(word)),
                _ if !word.starts_with('-') => break word,
                Some(Use::Dropped) => {}
                Some(Use::DroppedWithValue) => drop(value()?),
                Some(Use::Kept) => options.push(word.to_owned()),
                Some(Use::KeptWithValue) => options.extend([option.to_owned(), value()?]),
                Some(Use::NamesPackage) => specs.push(value()?),
                // This takes a link named `node`, which Windows cannot make and a wrapper may hide.
                Some(Use::RunsInBun) if !cfg!(windows) && wrapper.is_none() => runs_in_bun = true,
                Some(Use::RunsInBun) | None => return Err(unknown(option)),
            }
        };
        let first = if installer == Installer::Uv { without_exe(first) } else { first };
        let program = match installer {
            Installer::Npm => Some(first).filter(|_| !specs.is_empty()),
            Installer::Uv => Some(name_in(installer, first)),
        };
        specs.extend(specs.is_empty().then(|| first.to_owned()));
        if specs.iter().any(|spec| spec.strip_prefix("file:").unwrap_or(spec).starts_with('.')) {
            return Err(cannot_pin("its package is a relative path".to_owned()));
        }
        let mut words = words.peekable();
        // Only `npm exec` takes the first `--` after the package for itself.
        words.next_if(|word| *word == "--" && runner == Runner::NpmExec);
        Ok(Self {
            installer,
            specs,
            options,
            program: program.map(str::to_owned),
            wrapper: wrapper.map(|words| words.into_iter().map(str::to_owned).collect()),
            runs_in_bun,
            runner,
            leading_arguments: settings.args.len() - words.count(),
        })
    }

    /// Whether the command is one of those that fetch a package at each start, pinnable or not.
    pub fn is_fetched_by(settings: &LabelSettings) -> bool {
        Invocation::of(settings).is_some()
    }

    /// Whether its directory has a say in what runs. All runners for JavaScript look there first
    /// unless they are pinned, and `mise` always reads its settings there.
    pub fn is_sought_in_directory(settings: &LabelSettings) -> bool {
        Invocation::of(settings).is_some_and(|it| {
            it.wrapper.is_some_and(|words| words.contains(&"--"))
                || settings.pin.is_none() && it.runner.installer() == Installer::Npm
        })
    }

    /// An install serves only the command that it was made for.
    pub fn digest(&self) -> Digest {
        json::fingerprint(&json::raw(self))
    }

    /// The first package's name, if its spec is one of a registry's.
    pub fn name(&self) -> &str {
        name_in(self.installer, &self.specs[0])
    }

    pub fn at_version(mut self, version: &str) -> Result<Self> {
        let spec = &self.specs[0];
        let name = self.name();
        if name.is_empty() || name.contains(':') || name.contains('/') != name.starts_with('@') {
            let hint = "leave the version out, or add the server anew with another command";
            bail!(
                InvalidRequest,
                "its package does not come from a registry, so no version can be chosen",
                hint
            );
        }
        let extras =
            spec[name.len()..].split_inclusive(']').next().filter(|it| it.starts_with('['));
        self.specs[0] = format!("{name}{}@{version}", extras.unwrap_or_default());
        Ok(self)
    }
}

/// On Windows, uvx needs the ending for a program whose name has a dot.
fn without_exe(program: &str) -> &str {
    program.strip_suffix(".exe").or(program.strip_suffix(".EXE")).unwrap_or(program)
}

fn name_in(installer: Installer, spec: &str) -> &str {
    let marks = if installer == Installer::Npm { "@" } else { "@[=<>!~; " };
    let end = spec.char_indices().skip(1).find(|(_, c)| marks.contains(*c));
    &spec[..end.map_or(spec.len(), |(at, _)| at)]
}

fn cannot_pin(cause: String) -> Error {
    error!(InvalidRequest, "it cannot be pinned, since {cause}", "change its args in the config")
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Secret;

    use super::*;

    fn settings(line: &str) -> LabelSettings {
        let (mut settings, mut words) = (LabelSettings::default(), line.split(' '));
        settings.command = words.next().map(str::to_owned);
        settings.args = words.map(Secret::new).collect();
        settings
    }

    #[test]
    fn a_command_is_split_into_what_is_installed_and_what_the_server_gets() {
        for (line, expected) in [
            ("npx -y @a/b@1 --port 1", "@a/b@1 |  |  | --port 1"),
            ("/opt/node/bin/npx --registry=http://r --yes -- b", "b | --registry http://r |  | "),
            ("cmd /c npx.cmd -p a --package=b tool -y", "a b |  | tool | -y"),
            ("npm exec --yes b -- --port", "b |  |  | --port"),
            ("npx --no-progress -y b", "b |  |  | "),
            ("bunx -y -p a tool x", "a |  | tool | x"),
            ("pnpm --silent --package=a dlx --registry r tool x", "a | --registry r | tool | x"),
            ("yarn dlx -q b x", "b |  |  | x"),
            ("mise x node@22 -- npx -y b x", "b |  |  | x"),
            ("/usr/bin/env A=b uvx c x", "c |  | c | x"),
            ("pipx run --spec a==1 tool x", "a==1 |  | tool | x"),
            ("uvx.exe --from a.b@latest a.b.exe x", "a.b@latest |  | a.b | x"),
            ("uvx b.exe", "b |  | b | "),
            ("npx b -- --port", "b |  |  | -- --port"),
            ("uvx -q --python 3.12 b[cli]==1.2 -v", "b[cli]==1.2 | --python 3.12 | b | -v"),
            (
                "uv tool run --from git+https://r/a --with c tool x",
                "git+https://r/a | --with c | tool | x",
            ),
        ] {
            let settings = settings(line);
            let Package { specs, options, program, leading_arguments, .. } =
                Package::of(&settings).unwrap();
            let own = Vec::from_iter(settings.args[leading_arguments..].iter().map(Secret::expose));
            let parts =
                [specs.join(" "), options.join(" "), program.unwrap_or_default(), own.join(" ")];
            assert_eq!(parts.join(" | "), expected, "{line}");
        }
    }

    #[test]
    fn a_command_that_is_not_understood_in_full_is_not_pinned() {
        for line in [
            "node b",
            "npm start",
            "pnpm dlx -c b",
            "mise x -C /project -- npx b",
            "mise x --",
            "env -i npx b",
            "cmd /c",
            "npx",
            "npx -y",
            "npx -p",
            "npm exec --progress false b",
            "npx -c b",
            "npx ./b",
            "uvx --env-file f b",
        ] {
            assert!(Package::of(&settings(line)).is_err(), "{line}");
        }
        assert!(
            Package::is_fetched_by(&settings("pnpm dlx b"))
                && !Package::is_fetched_by(&settings("pnpm start"))
        );
    }

    #[test]
    fn the_digest_is_made_of_the_same_members_as_in_stored_installs() {
        let stored = r#"{"installer":"Npm","specs":["b"],"options":[],"program":null}"#;
        assert_eq!(json::raw(&Package::of(&settings("npx b")).unwrap()).get(), stored);
    }

    #[test]
    fn another_version_keeps_the_name_and_its_extras() {
        let at_two = |line| {
            Package::of(&settings(line)).unwrap().at_version("2").map(|it| it.specs.concat()).ok()
        };
        assert_eq!(at_two("npx @a/b@^1").unwrap(), "@a/b@2");
        assert_eq!(at_two("uvx b[cli]>=1").unwrap(), "b[cli]@2");
        assert_eq!([at_two("npx github:a/b"), at_two("npx a/b")], [None, None]);
    }
}
