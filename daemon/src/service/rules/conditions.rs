//! Reading the conditions that the owner gives for a rule.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use gatepost_proto::{Result, built_in::shared_argument};

use crate::domain::{Condition, arguments::Argument};
use crate::platform::{links, spelling::resolve_leniently};
use crate::runtime::{PATH_DEADLINE, use_path};

const MAX_CONDITIONS: usize = 256;
const MAX_BYTES: usize = 4096;

/// Each directory is pinned to where it leads now. `here` is where a relative one starts.
pub async fn parsed(written: &[String], here: Option<&Path>) -> Result<Vec<Condition>> {
    if written.len() > MAX_CONDITIONS || written.iter().any(|it| it.len() > MAX_BYTES) {
        bail!(
            TooLarge,
            "a rule may have {MAX_CONDITIONS} conditions of 4 KiB each",
            "make several rules"
        );
    }
    let mut conditions = Vec::new();
    for written in written {
        let mut condition = Condition::typed_in(written, links::home(), here)?;
        if let Some(directory) = condition.directory() {
            *directory = followed(directory).await?;
        }
        conditions.push(condition);
    }
    Ok(conditions)
}

/// They have spaces or commas between them.
pub fn argument_names(written: &str) -> Result<BTreeSet<Argument>> {
    let unreadable =
        || error!(InvalidRequest, "only is no list of names", "write it as 'command cwd'");
    let spaced = Some(written.replace(',', " "))
        .filter(|it| it.len() <= MAX_BYTES)
        .ok_or_else(unreadable)?;
    let (mut names, mut rest) = (BTreeSet::new(), spaced.trim());
    while !rest.is_empty() {
        let name;
        (name, rest) = Argument::read(rest).ok_or_else(unreadable)?;
        names.insert(name);
    }
    Ok(names)
}

pub async fn followed(path: &Path) -> Result<PathBuf> {
    use_path(path, PATH_DEADLINE, resolve_leniently).await.flatten().map_err(|cause| {
        let message = format!("cannot follow {}: {cause}", path.display());
        error!(InvalidRequest, message, "name a directory that you can open")
    })
}

/// An agent reads and edits only files, so a condition that names a directory alone would never hold.
pub async fn check_no_directory_is_named(conditions: &[Condition]) -> Result<()> {
    for condition in
        conditions.iter().filter(|it| shared_argument(&it.argument.to_string()) == "path")
    {
        if let Some(path) = condition.exact_path()
            && use_path(path, PATH_DEADLINE, Path::is_dir).await.unwrap_or(false)
        {
            let message = format!(
                "{} is a directory, and that condition covers nothing in it",
                path.display()
            );
            bail!(InvalidRequest, message, "use under");
        }
    }
    Ok(())
}
