//! What the tests mean for a path, which has many spellings and may lead elsewhere.

use std::path::{Path, PathBuf};

use super::{Facts, Fit, NEARLY, Purpose};
use crate::domain::{
    arguments::{Argument, Found},
    base::Pattern,
    effects::{Doubt, path},
};

pub const PROTECTED: Doubt = "it is a hidden file or one that steers an agent";

/// A directory, or a file, as a rule names it.
#[derive(Debug, Clone)]
pub struct Directory {
    pub written: PathBuf,
    /// Where it led when the rule was made, so that no later link can move an allow.
    pub real: PathBuf,
}

/// Which paths at or below a [`Directory`] a test means.
#[derive(Debug, Clone)]
pub enum Below {
    Anything,
    Nothing,
    Like(Box<Pattern>),
}

impl Directory {
    pub fn new(written: PathBuf) -> Self {
        Self { real: written.clone(), written }
    }

    pub fn fit(
        &self,
        below: &Below,
        text: &str,
        facts: Facts<'_>,
        purpose: Purpose,
    ) -> Result<Fit, Doubt> {
        let place = facts.arguments.place(text)?;
        if purpose == Purpose::Block {
            return Ok(purpose.over(place.spellings().map(|it| self.fit_for_block(below, it))));
        }
        let named = path::lexical(Path::new(text));
        let of_reading = |reading: &PathBuf, is_twin: bool| {
            let rest =
                reading.strip_prefix(&self.real).ok().filter(|it| below.fit(it) == Fit::Holds);
            let Some(rest) = rest else { return Fit::Fails };
            // A link may bear the name that is protected.
            let as_named = named
                .strip_prefix(&self.written)
                .ok()
                .filter(|_| !is_twin)
                .or(named.file_name().filter(|_| *reading != self.real).map(Path::new));
            let pattern = if let Below::Like(pattern) = below { Some(&**pattern) } else { None };
            match [rest].into_iter().chain(as_named).any(|it| has_unnamed_protected(it, pattern)) {
                true => Fit::Unclear(PROTECTED),
                false => Fit::Holds,
            }
        };
        let readings = place.readings.iter().zip(&place.in_workspace);
        Ok(purpose.over(
            readings
                .map(|(real, twin)| of_reading(real, false).max(of_reading(twin, twin != real))),
        ))
    }

    /// Some file systems ignore case, and nothing tells which do, so that difference asks.
    pub fn fit_for_block(&self, below: &Below, path: &Path) -> Fit {
        let composed = path::as_composed(path);
        let folded = path::as_folded(path);
        let of = |directory: &PathBuf| match composed.strip_prefix(path::as_composed(directory)) {
            Ok(rest) => below.fit(rest),
            Err(_) => folded
                .strip_prefix(path::as_folded(directory))
                .map_or(Fit::Fails, |rest| below.fit(rest).min(NEARLY)),
        };
        of(&self.written).max(of(&self.real))
    }
}

impl Below {
    pub fn fit(&self, rest: &Path) -> Fit {
        match self {
            Self::Anything => Fit::Holds,
            Self::Nothing => rest.as_os_str().is_empty().into(),
            Self::Like(pattern) => like(pattern, rest),
        }
    }
}

fn like(pattern: &Pattern, path: &Path) -> Fit {
    let composed = path::as_composed(path);
    match composed.to_string_lossy() {
        text if pattern.matches(&text) => Fit::Holds,
        text if pattern.matches_in_any_case(&text) => NEARLY,
        _ => Fit::Fails,
    }
}

/// A relative pattern may be meant from any directory.
pub fn like_from_anywhere(pattern: &Pattern, path: &Path) -> Fit {
    let ends = path.ancestors().skip(1).filter_map(|it| path.strip_prefix(it).ok());
    let of_end = ends.map(|end| like(pattern, end).min(NEARLY)).max();
    like(pattern, path).max(of_end.unwrap_or(Fit::Fails))
}

/// For a pattern that starts with no directory, such as `*.env` or `docs/*`. `as_text` is how the
/// path fits as it is written.
pub fn fit_anywhere(
    pattern: &Pattern,
    as_text: Fit,
    text: &str,
    facts: Facts<'_>,
    purpose: Purpose,
) -> Result<Fit, Doubt> {
    let is_absolute = Path::new(text).is_absolute();
    let paths = match facts.arguments.place(text) {
        Ok(place) if purpose == Purpose::Block => Vec::from_iter(place.spellings().cloned()),
        Ok(place) => place.readings.clone(),
        Err(doubt) if is_absolute && (purpose != Purpose::Block || as_text != Fit::Holds) => {
            return Err(doubt);
        }
        Err(_) => vec![path::lexical(text.as_ref())],
    };
    if purpose == Purpose::Block {
        return Ok(purpose
            .over(paths.iter().map(|it| like_from_anywhere(pattern, it)))
            .max(as_text));
    }
    let fit = purpose.over(paths.iter().map(|it| like(pattern, it))).min(as_text);
    match fit == Fit::Holds && is_protected(text, Some(pattern), facts) {
        true => Err(PROTECTED),
        false => Ok(fit),
    }
}

/// For a path that is read from the directory in the argument `base`.
pub fn fit_inside(
    base: &Argument,
    text: &str,
    facts: Facts<'_>,
    purpose: Purpose,
) -> Result<Fit, Doubt> {
    let [Found::Value(base)] = facts.arguments.find(base)[..] else {
        return Err("the call does not name one directory to read it from");
    };
    let [real] = &facts.arguments.place(&base.text)?.readings[..] else {
        return Err("its directory may be read in two ways");
    };
    let directory = Directory { written: PathBuf::from(&base.text), real: real.clone() };
    directory.fit(&Below::Anything, &path::joined(&base.text, text)?, facts, purpose)
}

/// Whether the path may be a protected file, for a rule that names no directory. The workspace and
/// the home may themselves lie under a hidden directory, which does not count.
pub fn is_protected(text: &str, pattern: Option<&Pattern>, facts: Facts<'_>) -> bool {
    let is_it = |path: &Path| {
        let in_project = facts.project().and_then(|project| path.strip_prefix(project).ok());
        let own = in_project.unwrap_or_else(|| path::beyond_home(path, facts.home));
        has_unnamed_protected(own, pattern)
    };
    match facts.arguments.place(text) {
        Ok(place) => {
            let named = path::lexical(text.as_ref());
            let is_in_worktree = place.readings != place.in_workspace;
            let named = if is_in_worktree {
                named.file_name().unwrap_or_default().as_ref()
            } else {
                &*named
            };
            place.in_workspace.iter().any(|it| is_it(it)) || is_it(named)
        }
        Err(_) => path::check_absolute(text).is_ok() || is_it(Path::new(&text.replace('\\', "/"))),
    }
}

/// A pattern names a protected file if one of its segments both matches it and spells it out.
fn has_unnamed_protected(path: &Path, pattern: Option<&Pattern>) -> bool {
    let is_named = |name: &str| {
        let segments = pattern.into_iter().flat_map(|it| it.as_str().split('/'));
        segments
            .filter(|it| path::is_protected(it.trim_start_matches('*').as_ref()))
            .filter(|it| !it.starts_with('*') || it.trim_start_matches('*') == name)
            .any(|it| Pattern::try_from(it.to_owned()).is_ok_and(|it| it.matches(name)))
    };
    path.iter().any(|name| path::is_protected(name.as_ref()) && !is_named(&name.to_string_lossy()))
}
