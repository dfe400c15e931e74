//! Keeping a sandbox from the machine's Unix sockets.

use std::path::PathBuf;

use landlock::{
    AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr,
};

/// The sockets under a grant are hidden as the sandbox is made. From Linux 7.1 on, Landlock also
/// refuses those that are opened later, and lets the sandbox's own be.
pub fn refuse_outside(granted: &[PathBuf]) -> Result<(), axum::BoxError> {
    let ruleset = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let Ok(ruleset) = ruleset.handle_access(AccessFs::ResolveUnix | AccessFs::Refer) else {
        return Ok(());
    };
    // Any ruleset forbids moving a file to another directory, unless it says otherwise.
    let mut ruleset =
        ruleset.create()?.add_rule(PathBeneath::new(PathFd::new("/")?, AccessFs::Refer))?;
    for socket in granted {
        ruleset =
            ruleset.add_rule(PathBeneath::new(PathFd::new(socket)?, AccessFs::ResolveUnix))?;
    }
    Ok(ruleset.restrict_self().map(drop)?)
}
