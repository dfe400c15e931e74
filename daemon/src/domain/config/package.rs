//! What an `npx` or `uvx` command would fetch and run.

use gatepost_proto::{Error, LabelSettings, Result, Secret, text};
use serde::Serialize;

use crate::domain::base::{Digest, json};

/// Programs that fetch a package each time, with the words that make them do so.
const FETCHING: [&[&str]; 12] = [
    &["npx"],
    &["npm", "exec"],
    &["npm", "x"],
    &["uvx"],
    &["uv", "tool", "run"],
    &["bunx"],
    &["bun", "x"],
    &["pnpx"],
    &["pnx"],
    &["pnpm", "dlx"],
    &["yarn", "dlx"],
    &["pipx", "run"],
];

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
    /// How many of the command's arguments come before the server's own.
    #[serde(skip)]
    pub leading_arguments: usize,
}

/// What becomes of an option of `npx` or `uvx`.
enum Use {
    Dropped,
    Kept,
    KeptWithValue,
    DroppedWithValue,
    NamesPackage,
}

impl Installer {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Uv => "uv",
        }
    }

    /// An option that is not here may change what runs, so it is not guessed at.
    fn use_of(self, option: &str) -> Option<Use> {
        let is = |options: &str| options.split_whitespace().any(|known| known == option);
        Some(match self {
            _ if is("-q --quiet --offline") => Use::Dropped,
            Self::Npm if is("-p --package") => Use::NamesPackage,
            Self::Npm if is("--loglevel") => Use::DroppedWithValue,
            Self::Npm
                if is("-y --yes -s --silent --no-install --prefer-offline --prefer-online \
                       --ignore-scripts --no-fund --no-audit --no-update-notifier") =>
            {
                Use::Dropped
            }
            Self::Npm if is("--legacy-peer-deps") => Use::Kept,
            Self::Npm if is("--registry --userconfig --cache --before --min-release-age") => {
                Use::KeptWithValue
            }
            Self::Npm if option.starts_with("--@") && option.ends_with(":registry") => {
                Use::KeptWithValue
            }
            Self::Uv if is("--from") => Use::NamesPackage,
            Self::Uv if is("--link-mode --color") => Use::DroppedWithValue,
            Self::Uv
                if is("--isolated --no-progress --no-env-file --no-build --compile-bytecode \
                       --refresh --reinstall -U --upgrade -v --verbose") =>
            {
                Use::Dropped
            }
            Self::Uv
                if is(
                    "-n --no-cache --no-index --no-config --no-sources --native-tls --system-certs \
                       --managed-python --no-managed-python --no-python-downloads",
                ) =>
            {
                Use::Kept
            }
            Self::Uv
                if is(
                    "-w --with --with-requirements -c --constraints --overrides -p --python --index \
                       --default-index -i --index-url --extra-index-url -f --find-links --index-strategy \
                       --keyring-provider --resolution --prerelease --exclude-newer --cache-dir \
                       --allow-insecure-host --config-file --torch-backend",
                ) =>
            {
                Use::KeptWithValue
            }
            _ => return None,
        })
    }
}

impl Package {
    pub fn of(settings: &LabelSettings) -> Result<Self> {
        let (installer, start) = match fetcher(settings) {
            Some((["npx"] | ["npm", ..], start)) => (Installer::Npm, start),
            Some((["uvx"] | ["uv", ..], start)) => (Installer::Uv, start),
            _ => {
                let hint = "install its program yourself, or add it as an npx or uvx command";
                bail!(InvalidRequest, "only a server that npx or uvx starts can be pinned", hint)
            }
        };
        let (mut specs, mut options) = (Vec::new(), Vec::new());
        let mut words = settings.args[start..].iter().map(Secret::expose);
        let no_package = || cannot_pin("its command names no package".to_owned());
        let first = loop {
            let word = words.next().ok_or_else(no_package)?;
            let (option, joined) =
                word.split_once('=').map_or((word, None), |it| (it.0, Some(it.1)));
            let mut value =
                || joined.or_else(|| words.next()).map(str::to_owned).ok_or_else(no_package);
            match installer.use_of(option) {
                _ if word == "--" => break words.next().ok_or_else(no_package)?,
                _ if !word.starts_with('-') => break word,
                Some(Use::Dropped) => {}
                Some(Use::DroppedWithValue) => drop(value()?),
                Some(Use::Kept) => options.push(word.to_owned()),
                Some(Use::KeptWithValue) => options.extend([option.to_owned(), value()?]),
                Some(Use::NamesPackage) => specs.push(value()?),
                None => {
                    return Err(cannot_pin(format!(
                        "its command has the option {}",
                        text::excerpt(option, 32)
                    )));
                }
            }
        };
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
        words.next_if(|word| *word == "--" && matches!(fetcher(settings), Some((["npm", ..], _))));
        let leading_arguments = settings.args.len() - words.count();
        Ok(Self {
            installer,
            specs,
            options,
            program: program.map(str::to_owned),
            leading_arguments,
        })
    }

    /// Whether the command is one of those that fetch a package at each start, pinnable or not.
    pub fn is_fetched_by(settings: &LabelSettings) -> bool {
        fetcher(settings).is_some()
    }

    /// Whether it is one of those that look in their own directory first, as all for JavaScript do.
    pub fn is_sought_in_directory(settings: &LabelSettings) -> bool {
        fetcher(settings).is_some_and(|(words, _)| !["uvx", "uv", "pipx"].contains(&words[0]))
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
        let (spec, name) = (&self.specs[0], self.name());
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

/// The row of [`FETCHING`] that a command begins with, and how many of its arguments that takes.
fn fetcher(settings: &LabelSettings) -> Option<(&'static [&'static str], usize)> {
    let line =
        settings.command.as_deref().into_iter().chain(settings.args.iter().map(Secret::expose));
    let stem = |word: &str| {
        let file = word.rsplit(['/', '\\']).next().unwrap_or(word).to_ascii_lowercase();
        file.trim_end_matches(".cmd").trim_end_matches(".exe").to_owned()
    };
    let line = Vec::from_iter(line.take(5).map(stem));
    // On Windows, many agents need `cmd /c` before `npx`.
    let skipped = if line.starts_with(&["cmd".into(), "c".into()]) { 2 } else { 0 };
    let begins =
        |row: &&[&str]| line[skipped..].get(..row.len()).is_some_and(|start| start == *row);
    FETCHING.into_iter().find(begins).map(|row| (row, skipped + row.len() - 1))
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
            "bunx b",
            "npx",
            "npx -y",
            "npx -p",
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
    fn another_version_keeps_the_name_and_its_extras() {
        let at_two = |line| {
            Package::of(&settings(line)).unwrap().at_version("2").map(|it| it.specs.concat()).ok()
        };
        assert_eq!(at_two("npx @a/b@^1").unwrap(), "@a/b@2");
        assert_eq!(at_two("uvx b[cli]>=1").unwrap(), "b[cli]@2");
        assert_eq!([at_two("npx github:a/b"), at_two("npx a/b")], [None, None]);
    }
}
