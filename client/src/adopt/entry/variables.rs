//! Filling in the variables of an entry as its agent would.

use std::{env, path::Path, sync::LazyLock};

use gatepost_proto::{Secret, environment::chooses_account, text};
use regex_lite::{Captures, Regex};

use super::{Entry, Reason, keys, pattern};
use crate::{
    adopt::names,
    agents::{Folders, Host, Syntax},
};

const BRACED: &str = r"\$\{(?<name>[A-Za-z_]\w*)(?::-(?<default>[^}]*))?\}";
const BARE: &str = r"\$(?<bare>[A-Za-z_]\w*)";
const EDITOR: &str = r"\$\{(?<kind>env|input|file|config|command|workspaceFolder):(?<argument>[^}]*)\}|\$\{(?<word>userHome|workspace(?:Folder|Root)(?:Basename)?|pathSeparator|/)\}";
const ENV: &str = r"\$\{(?<kind>env):(?<argument>[^}]*)\}";
const WORKSPACE: &str = r"\$\{(?<word>workspaceFolder)\}";
/// Only a shell can fill these in, so an entry with one stays where it is.
const OTHER_EXPANSION: &str = r"\$\([^)]*\)?|\$\{[^}]*\}?|`[^`]*`?|\\\$";
const BARE_BRACES: &str = r"\{(?<own_kind>env|file):(?<own_argument>[^}]+)\}";

/// Variables that say where things are. Their values are written out, not stored.
const ORDINARY: [&str; 10] = [
    "APPDATA",
    "HOME",
    "LANG",
    "LOCALAPPDATA",
    "PATH",
    "SHELL",
    "TMPDIR",
    "USER",
    "USERNAME",
    "USERPROFILE",
];

/// Whether it stands for the project, whatever this shell has in it.
fn is_of_project(name: &str) -> bool {
    name == "PWD" || Host::all().iter().any(|host| host.facts().project_variable == Some(name))
}

/// If it stands for a plugin's directory, the name of a plugin's file of servers.
fn plugin_file_of(name: &str) -> Option<&'static str> {
    let mut plugins = Host::all().iter().filter_map(|host| host.facts().plugins.as_ref());
    Some(plugins.find(|plugins| plugins.variable == name)?.file)
}

impl Syntax {
    /// How to name a variable so that the agent fills it in.
    pub fn advice(self, name: &str) -> String {
        match self {
            Self::Braced | Self::Shell | Self::FullShell | Self::Any => {
                format!("write it as ${{{name}}}")
            }
            Self::Env | Self::EnvOrWorkspace | Self::Editor => {
                format!("write it as ${{env:{name}}}")
            }
            Self::BareBraces => format!("write it as {{env:{name}}}"),
            Self::None => "write its value there".to_owned(),
        }
    }

    /// The variables that the text names, and that may differ from one start of its agent to the next.
    pub fn variables_in(self, text: &str) -> impl Iterator<Item = &str> {
        let all = self.pattern().into_iter().flat_map(move |pattern| pattern.captures_iter(text));
        let names = all.filter_map(|found| {
            let group =
                |names: [&str; 2]| Some(names.iter().find_map(|it| found.name(it))?.as_str());
            let is_variable = group(["kind", "own_kind"]) == Some("env");
            group(["name", "bare"]).or(group(["argument", "own_argument"]).filter(|_| is_variable))
        });
        names.filter(|name| {
            !ORDINARY.contains(name) && !is_of_project(name) && plugin_file_of(name).is_none()
        })
    }

    fn pattern(self) -> Option<&'static Regex> {
        static PATTERNS: LazyLock<Vec<(Syntax, Regex)>> = LazyLock::new(|| {
            let all: [(_, &[&str]); _] = [
                (Syntax::Braced, &[BRACED]),
                (Syntax::Shell, &[BRACED, BARE]),
                (Syntax::FullShell, &[BRACED, BARE, OTHER_EXPANSION]),
                (Syntax::Env, &[ENV]),
                (Syntax::EnvOrWorkspace, &[ENV, WORKSPACE]),
                (Syntax::Editor, &[EDITOR]),
                (Syntax::BareBraces, &[BARE_BRACES]),
                (Syntax::Any, &[EDITOR, BRACED, BARE_BRACES]),
            ];
            all.map(|(syntax, alternatives)| (syntax, pattern(&alternatives.join("|")))).into()
        });
        PATTERNS.iter().find(|(syntax, _)| *syntax == self).map(|(_, pattern)| pattern)
    }
}

pub struct Context<'a> {
    pub folders: &'a Folders,
    /// The names in the store.
    pub secrets: &'a [String],
}

/// A stretch of a setting.
#[derive(Clone)]
pub enum Piece {
    Text(String),
    Held(Held),
    /// One of Gatepost's own, such as `${file:PATH}`.
    Reference(String),
    /// Whichever project the agent works in.
    Workspace,
}

/// A value that can go into the store.
#[derive(Clone)]
pub struct Held {
    pub name: String,
    pub value: Secret,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// This command's environment, which the daemon does not have, or an `envFile`.
    Variable,
    /// It was in clear, and looks like a key.
    Key,
    /// Text that the daemon would take for a reference to one of the person's secrets.
    Literal,
}

impl Piece {
    pub fn held(source: Source, name: &str, value: String) -> Self {
        match value.is_empty() {
            true => Self::Text(value),
            false => Self::Held(Held {
                name: name.trim_start_matches('-').to_owned(),
                value: Secret::new(value),
                source,
            }),
        }
    }
}

pub struct Filler<'a> {
    pub entry: &'a Entry,
    pub context: &'a Context<'a>,
    pub syntax: Syntax,
}

impl Filler<'_> {
    pub fn pieces(&self, written: &str) -> Result<Vec<Piece>, Reason> {
        let mut pieces = Vec::new();
        let mut end = 0;
        for found in self.syntax.pattern().iter().flat_map(|pattern| pattern.captures_iter(written))
        {
            let whole = found.get(0).map_or(0..0, |whole| whole.range());
            pieces.extend([Piece::Text(written[end..whole.start].to_owned()), self.piece(&found)?]);
            end = whole.end;
        }
        pieces.push(Piece::Text(written[end..].to_owned()));
        Ok(pieces)
    }

    /// For a setting that cannot name a secret, and so is written out in the config.
    pub fn plain(&self, what: &str, written: &str) -> Result<String, Reason> {
        let unfit = || {
            format!(
                "its {what} takes a value that may be secret, which the config would hold in clear; \
                 write the value into the entry and run this again"
            )
        };
        if self.syntax.pattern().is_some_and(|pattern| {
            pattern
                .captures_iter(written)
                .any(|found| found.name("kind").is_some_and(|it| it.as_str() == "input"))
        }) {
            return Err(unfit());
        }
        let spell = |piece: Piece| match piece {
            Piece::Text(text) => Ok(text),
            Piece::Workspace => Ok(".".to_owned()),
            Piece::Held(held) if !keys::may_hold_key(&held.name, held.value.expose()) => {
                Ok(held.value.expose().to_owned())
            }
            _ => Err(unfit()),
        };
        self.pieces(written)?.into_iter().map(spell).collect()
    }

    fn piece(&self, found: &Captures) -> Result<Piece, Reason> {
        let group =
            |names: &[&str]| names.iter().find_map(|name| found.name(name)).map(|it| it.as_str());
        if let Some(name) = group(&["name", "bare"]) {
            // In pa$word, a password is likelier than a variable that is not set.
            let is_doubtful = group(&["bare"]).is_some() && name.contains(char::is_lowercase);
            return self.variable(name, group(&["default"]).or(is_doubtful.then_some(&found[0])));
        }
        let kind = group(&["kind", "own_kind", "word"]).unwrap_or_default();
        let project = self.entry.project.as_deref();
        match (kind, group(&["argument", "own_argument"])) {
            ("env", Some(name)) => self.variable(name, None),
            ("file", Some(path)) => Ok(self.file(path)),
            ("input", Some(id)) => self.input(id),
            ("userHome", None) => Ok(spelled(&self.context.folders.home)),
            ("pathSeparator" | "/", None) => Ok(Piece::Text(std::path::MAIN_SEPARATOR.to_string())),
            ("workspaceFolder" | "workspaceRoot", None) => {
                Ok(project.map_or(Piece::Workspace, spelled))
            }
            ("workspaceFolderBasename", None)
                if let Some(name) = project.and_then(Path::file_name) =>
            {
                Ok(spelled(name.as_ref()))
            }
            _ => Err(format!("only the agent can fill in {}", text::excerpt(&found[0], 64))),
        }
    }

    pub fn variable(&self, name: &str, default: Option<&str>) -> Result<Piece, Reason> {
        let file = &self.entry.file.path;
        match name {
            _ if is_of_project(name) => {
                return Ok(self.entry.project.as_deref().map_or(Piece::Workspace, spelled));
            }
            _ if plugin_file_of(name).is_some_and(|it| file.ends_with(it))
                && let Some(plugin) = file.parent() =>
            {
                return Ok(spelled(plugin));
            }
            _ if chooses_account(name) => {
                return Err(format!(
                    "{name} chooses an account at each start, and Gatepost can pass it on only as that \
                     variable; let the server read it from there, or write its value into the entry"
                ));
            }
            _ => {}
        }
        match (env::var(name).ok(), default) {
            (Some(value), _) if !value.is_empty() && !ORDINARY.contains(&name) => {
                Ok(Piece::held(Source::Variable, name, value))
            }
            (Some(value), default) if !value.is_empty() || default.is_none() => {
                Ok(Piece::Text(value))
            }
            (_, Some(default)) => Ok(Piece::Text(default.to_owned())),
            _ => Err(format!("{} is not set; set it and run this again", text::excerpt(name, 64))),
        }
    }

    fn file(&self, path: &str) -> Piece {
        let directory = self.entry.file.path.parent().unwrap_or(Path::new(""));
        Piece::Reference(format!(
            "${{file:{}}}",
            directory.join(self.context.folders.expand(path)).display()
        ))
    }

    /// The editor keeps what was typed for an input where nothing else can read it.
    fn input(&self, id: &str) -> Result<Piece, Reason> {
        // Each file has inputs of its own, so one project's key must not reach another's server.
        let project = self.entry.file.project.as_deref().and_then(Path::file_name);
        let name = names::fit(
            &project.map_or(id.to_owned(), |project| format!("{}-{id}", project.display())),
        );
        if self.context.secrets.iter().any(|stored| *stored == *name) {
            return Ok(Piece::Reference(format!("${{secret:{name}}}")));
        }
        let id = text::excerpt(id, 64);
        Err(format!(
            "only the agent knows ${{input:{id}}}; run gatepost secret set {name}, then this again"
        ))
    }
}

fn spelled(path: &Path) -> Piece {
    Piece::Text(path.display().to_string())
}
