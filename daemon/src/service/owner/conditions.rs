//! Reading the conditions that the owner gives for a rule.

use gatepost_proto::Result;

use crate::domain::Condition;
use crate::platform::{links, spelling::resolve_leniently};
use crate::runtime::{PATH_DEADLINE, use_path};

const MAX_CONDITIONS: usize = 256;
const MAX_BYTES: usize = 4096;

/// Each directory is pinned to where it leads now.
pub async fn parsed(written: &[String]) -> Result<Vec<Condition>> {
    if written.len() > MAX_CONDITIONS || written.iter().any(|it| it.len() > MAX_BYTES) {
        bail!(
            TooLarge,
            "a rule may have {MAX_CONDITIONS} conditions of 4 KiB each",
            "make several rules"
        );
    }
    let mut conditions = Vec::new();
    for written in written {
        let mut condition = Condition::typed(written, links::home())?;
        if let Some(directory) = condition.directory() {
            *directory = use_path(directory, PATH_DEADLINE, resolve_leniently)
                .await
                .flatten()
                .map_err(|cause| {
                    let message = format!("cannot follow {}: {cause}", directory.display());
                    error!(InvalidRequest, message, "name a directory that you can open")
                })?;
        }
        conditions.push(condition);
    }
    Ok(conditions)
}
