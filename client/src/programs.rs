//! Where Gatepost's two programs are.

use std::{env, path::PathBuf};

/// This program. Its place on the `PATH` outlasts an upgrade, where the file behind a link may not.
pub fn client() -> PathBuf {
    let own = env::current_exe().and_then(dunce::canonicalize).ok();
    let mut on_path = which::which_all_global("gatepost").into_iter().flatten();
    let linked =
        on_path.find(|found| found.is_absolute() && dunce::canonicalize(found).ok() == own);
    linked.or(own).unwrap_or_else(|| "gatepost".into())
}

/// The daemon beside it, or else the one on the `PATH`.
pub fn daemon() -> PathBuf {
    let name = format!("gatepostd{}", env::consts::EXE_SUFFIX);
    let beside =
        [client()].into_iter().chain(env::current_exe()).map(|own| own.with_file_name(&name));
    let mut found = beside.chain(which::which_global(&name));
    found.find(|program| program.is_absolute() && program.is_file()).unwrap_or_else(|| name.into())
}
