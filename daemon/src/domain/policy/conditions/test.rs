//! What each test means for one value.

use std::path::{Path, PathBuf};

use gatepost_proto::Concern;

use super::paths::{self, Below, Directory};
use super::{Facts, Fit, NEARLY, Purpose};
use crate::domain::{
    arguments::{Argument, Kind, OTHER_TYPE, Value},
    base::Pattern,
    effects::{Doubt, Start, path, web},
};

const NO_PROJECT: Doubt = "the session works in no project";
const NOT_ONE_ADDRESS: Doubt = "it is not one plain address";

#[derive(Debug, Clone)]
pub enum Test {
    Is(Kind, String),
    Like(Box<Pattern>),
    /// A list with just these members in this order, or just this object.
    Are(serde_json::Value),
    Under(Directory),
    /// An `is` or `like` whose value starts with a directory. `as_text` judges what is no path.
    At {
        directory: Directory,
        below: Below,
        as_text: Box<Test>,
    },
    /// Any other `is` or `like` on an argument that may be a path.
    Anywhere {
        pattern: Box<Pattern>,
        as_text: Box<Test>,
    },
    /// This directory of the calling session's workspace.
    UnderWorkspace(PathBuf),
    /// A path that is read from, and stays in, the directory that another argument names.
    Inside(Argument),
    /// `name` starts with a dot if it stands for all hosts below it.
    Host {
        name: String,
        port: Option<u16>,
    },
    Runs(Start),
    /// A command that only reads, under the directory that this `under` names.
    Reads(Box<Test>),
    /// A further directory that the rule's commands may work in.
    Within(Box<Test>),
    Involves(Concern),
}

impl From<bool> for Fit {
    fn from(holds: bool) -> Self {
        if holds { Self::Holds } else { Self::Fails }
    }
}

impl Test {
    /// The tests of a command's parts, of a whole list or of the whole call fail here.
    pub(super) fn of_value(
        &self,
        argument: &Argument,
        value: &Value,
        facts: Facts<'_>,
        purpose: Purpose,
    ) -> Fit {
        let text = value.as_text().ok_or(OTHER_TYPE);
        let fit = match self {
            Self::Is(kind, wanted) => is(*kind, wanted, value),
            Self::Like(pattern) => text.and_then(|text| like(pattern, text)),
            Self::Under(directory) => {
                text.and_then(|text| directory.fit(&Below::Anything, text, facts, purpose))
            }
            Self::At { directory, below, as_text } => text.and_then(|text| {
                directory.fit(below, text, facts, purpose).or_else(|doubt| {
                    let is_path = argument.may_name_path()
                        || text.starts_with('~')
                        || path::check_absolute(text).is_ok();
                    match as_text.of_value(argument, value, facts, purpose) {
                        Fit::Holds if purpose == Purpose::Block => Ok(Fit::Holds),
                        _ if is_path => Err(doubt),
                        fit => Ok(fit),
                    }
                })
            }),
            Self::Anywhere { pattern, as_text } => {
                let as_text = as_text.of_value(argument, value, facts, purpose);
                match text.ok().filter(|text| argument.holds_path(text)) {
                    Some(text) => paths::fit_anywhere(pattern, as_text, text, facts, purpose),
                    None => Ok(as_text),
                }
            }
            Self::UnderWorkspace(part) => {
                let workspace = match purpose {
                    Purpose::Block => facts.workspace,
                    Purpose::Allow => facts.project(),
                    Purpose::Offer => facts.ordinary_project(),
                };
                workspace.ok_or(NO_PROJECT).and_then(|workspace| {
                    Directory::new(workspace.join(part)).fit(
                        &Below::Anything,
                        text?,
                        facts,
                        purpose,
                    )
                })
            }
            Self::Inside(base) => {
                text.and_then(|text| paths::fit_inside(base, text, facts, purpose))
            }
            Self::Host { .. } => text
                .and_then(web::host_of)
                .map(|(host, port)| self.names_host(&host, port, purpose == Purpose::Offer).into()),
            Self::Runs(_) | Self::Reads(_) | Self::Within(_) | Self::Involves(_) | Self::Are(_) => {
                Ok(Fit::Fails)
            }
        };
        fit.unwrap_or_else(Fit::Unclear)
    }

    /// The directories that it names, whose links a block follows.
    pub fn directories(&self, workspace: Option<&Path>) -> Vec<PathBuf> {
        match self {
            Self::Under(Directory { written, real })
            | Self::At { directory: Directory { written, real }, .. } => {
                [written].into_iter().chain((real != written).then_some(real)).cloned().collect()
            }
            Self::UnderWorkspace(part) => Vec::from_iter(workspace.map(|it| it.join(part))),
            Self::Reads(directory) | Self::Within(directory) => directory.directories(workspace),
            _ => Vec::new(),
        }
    }

    /// A rule that began as an offer keeps to its port, even the usual one.
    pub fn names_host(&self, host: &str, its_port: Option<u16>, is_offer: bool) -> bool {
        let Self::Host { name, port } = self else { return false };
        let is_named = host == name || name.starts_with('.') && host.ends_with(name);
        let is_usual = its_port.is_none() && port.is_none_or(|it| matches!(it, 80 | 443));
        is_named && (is_usual || port.is_none() && !is_offer || its_port == *port)
    }

    pub fn is_of_paths(&self) -> bool {
        matches!(
            self,
            Self::Under(_) | Self::UnderWorkspace(_) | Self::At { .. } | Self::Anywhere { .. }
        )
    }

    /// How one spelling of a file stands to it as a block's test.
    pub fn fit_of_path(&self, path: &Path, workspace: Option<&Path>) -> Fit {
        match self {
            Self::Under(directory) => directory.fit_for_block(&Below::Anything, path),
            Self::At { directory, below, .. } => directory.fit_for_block(below, path),
            Self::UnderWorkspace(part) => workspace.map_or(Fit::Unclear(NO_PROJECT), |it| {
                Directory::new(it.join(part)).fit_for_block(&Below::Anything, path)
            }),
            Self::Anywhere { pattern, .. } => paths::like_from_anywhere(pattern, path),
            Self::Reads(directory) | Self::Within(directory) => {
                directory.fit_of_path(path, workspace)
            }
            _ => Fit::Fails,
        }
    }

    /// Whether a path without links lies in the directory that it names for an allow.
    pub(super) fn allows_path(&self, path: &Path, facts: Facts<'_>) -> bool {
        match self {
            Self::Under(directory) | Self::At { directory, below: Below::Nothing, .. } => {
                path.starts_with(&directory.real)
            }
            Self::At { directory, below, .. } => {
                path.strip_prefix(&directory.real).is_ok_and(|rest| below.fit(rest) == Fit::Holds)
            }
            Self::UnderWorkspace(part) => {
                facts.project().is_some_and(|it| path.starts_with(it.join(part)))
            }
            Self::Anywhere { pattern, .. } => pattern.matches(&path.to_string_lossy()),
            _ => false,
        }
    }

    /// The `is` or `like` that it was written as, or else itself.
    pub fn as_written(&self) -> &Self {
        match self {
            Self::At { as_text, .. } | Self::Anywhere { as_text, .. } => as_text,
            plain => plain,
        }
    }
}

/// What is left of a value for a server that is careless about case, spaces and a number's form.
pub(super) fn loosely(text: &str) -> String {
    let text = path::composed(text.trim()).to_lowercase();
    text.parse::<f64>().map_or(text, |number| number.to_string())
}

fn is(kind: Kind, wanted: &str, value: &Value) -> Result<Fit, Doubt> {
    // An id may be written as text, but the text "false" is true to many a server.
    let is_comparable = kind == value.kind
        || (kind, value.kind) == (Kind::Number, Kind::Text)
        || value.kind == Kind::Field
            && (kind != Kind::Word || matches!(&*value.text, "true" | "false"));
    if !is_comparable || value.kind == Kind::Word && (value.text == "null") != (wanted == "null") {
        return Err(OTHER_TYPE);
    }
    if value.text == wanted {
        return Ok(Fit::Holds);
    }
    if web::is_one_address(wanted) && !web::is_one_address(&value.text) {
        return Err(NOT_ONE_ADDRESS);
    }
    Ok(if loosely(&value.text) == loosely(wanted) { NEARLY } else { Fit::Fails })
}

fn like(pattern: &Pattern, text: &str) -> Result<Fit, Doubt> {
    if pattern.as_str().contains('@')
        && !pattern.as_str().starts_with('@')
        && !pattern.as_str().contains(['/', ':'])
    {
        let is_one = web::is_one_address(text).then_some(()).ok_or(NOT_ONE_ADDRESS);
        return is_one.map(|()| pattern.matches_in_any_case(text).into());
    }
    if has_parent_step(text)
        || pattern.as_str().matches('@').count().max(1) < text.matches('@').count()
            && pattern.as_str().contains('@')
    {
        return Err("it has a .. or several addresses");
    }
    Ok(match pattern.matches(text) {
        true => Fit::Holds,
        false if pattern.matches_in_any_case(text.trim()) => NEARLY,
        false if pattern.matches_in_any_case(&path::composed(text.trim())) => NEARLY,
        false => Fit::Fails,
    })
}

pub(super) fn has_parent_step(text: &str) -> bool {
    text.split(['/', '\\']).any(|segment| segment == "..")
}
