//! What the gate has found out about a call's arguments by looking at the disk.

use std::collections::HashMap;

use super::{Argument, Arguments, LONG_TEXT, Leaf, OTHER_TYPE, Value};
use crate::domain::effects::{
    Command, Doubt, FileUse,
    path::{self, Place},
};

pub const NOT_LOOKED_UP: Doubt = "its files could not be looked at in time";

/// The default stands for a look that found out nothing.
#[derive(Debug, Default)]
pub struct Findings {
    pub places: HashMap<String, Place>,
    /// Each with its text.
    pub commands: Vec<(String, Command)>,
    pub has_unread_commands: bool,
    /// The files that arguments other than commands name. It is absent if no rule asked for them.
    pub files: Option<Vec<NamedFile>>,
}

#[derive(Debug)]
pub struct NamedFile {
    pub argument: Argument,
    pub file: FileUse,
    /// Whether it is a relative path, read from one of the directories that it may be meant for.
    pub is_guess: bool,
}

impl Arguments {
    pub fn with_findings(&self, findings: Findings) -> Self {
        Self { findings: Some(findings.into()), ..self.clone() }
    }

    pub fn are_looked_up(&self) -> bool {
        self.findings.is_some()
    }

    pub fn place(&self, path: &str) -> Result<&Place, Doubt> {
        path::check_absolute(path)?;
        self.findings
            .as_ref()
            .and_then(|it| it.places.get(path))
            .ok_or("its links cannot be followed")
    }

    pub fn command(&self, value: &Value) -> Result<&Command, Doubt> {
        let text = value.as_text().ok_or(OTHER_TYPE)?;
        let mut all = self.findings.iter().flat_map(|it| &it.commands);
        all.find(|it| it.0 == text).map(|it| &it.1).ok_or(NOT_LOOKED_UP)
    }

    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.findings.iter().flat_map(|it| &it.commands).map(|it| &it.1)
    }

    pub fn files(&self) -> Option<&[NamedFile]> {
        self.findings.as_ref()?.files.as_deref()
    }

    /// Why there may be a command beside [`Self::commands`].
    pub fn unread_command(&self) -> Option<Doubt> {
        let has_more = self.findings.as_ref().is_some_and(|it| it.has_unread_commands);
        has_more
            .then_some("it has too many commands")
            .or_else(|| self.unread(|name, _| name.names_command()))
    }

    /// Why there may be a path beside [`Self::files`]. A long text is none.
    pub fn unread_path(&self) -> Option<Doubt> {
        self.unread(|name, doubt| {
            doubt != LONG_TEXT && (name.may_name_path() || name.names_words())
        })
    }

    fn unread(&self, counts: impl Fn(&Argument, Doubt) -> bool) -> Option<Doubt> {
        self.leaves().into_iter().find_map(|(name, leaf)| match leaf {
            Leaf::Unread(doubt) if name == Argument::WHOLE || counts(&name, doubt) => Some(doubt),
            _ => None,
        })
    }
}
