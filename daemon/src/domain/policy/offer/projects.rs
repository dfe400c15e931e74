//! Widening an offer that is about one workspace to each caller's own.

use std::path::{Path, PathBuf};

use crate::domain::{
    call::Call,
    policy::conditions::{Condition, Conditions, Facts, Test, quoted},
};

/// The conditions with `workspace` in the place of the caller's project. Nothing if they are not
/// about the workspace. Those of a command always are, since they hold in any project.
pub fn for_all(conditions: &Conditions, call: &Call, home: &Path) -> Option<Conditions> {
    let facts =
        Facts { arguments: &call.arguments, workspace: call.caller.workspace.as_deref(), home };
    let widened = conditions.replacing(|it| in_any_project(it, facts.ordinary_project()?));
    let is_about_workspace =
        |it: &Condition| it.is_of_parts() || matches!(it.test, Test::UnderWorkspace(_));
    widened.all().iter().any(is_about_workspace).then_some(widened)
}

fn in_any_project(condition: &Condition, project: &Path) -> Option<Condition> {
    let (word, test) = match &condition.test {
        Test::Reads(test) => ("reads", &**test),
        Test::Within(test) => ("within", &**test),
        test => ("under", test),
    };
    let Test::Under(directory) = test else { return None };
    let rest = directory.real.strip_prefix(project).ok()?;
    let place: PathBuf = Path::new("workspace").iter().chain(rest).collect();
    let written = format!("{} {word} {}", condition.argument, quoted(place.to_str()?));
    Condition::parse(&written, Path::new("")).ok()
}
