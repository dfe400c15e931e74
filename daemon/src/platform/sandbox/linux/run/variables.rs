//! The variables that a run's command starts with.

use std::collections::BTreeMap;
use std::path::Path;

use gatepost_proto::environment;

use crate::platform::sandbox::linux::layout::{Layout, Mount};

/// These lead to the person's desktop, keys, container engine or own settings for git.
const LEADING_OUT: [&str; 8] =
    ["CONTAINER_", "DBUS_", "DOCKER_", "GIT_CONFIG", "GPG_", "KUBECONFIG", "SSH_", "TMUX"];

/// Each names a directory that its program writes. Without it, the program uses one in the home.
const WRITTEN: &str = "BUN_INSTALL_CACHE_DIR CARGO_HOME CARGO_TARGET_DIR COREPACK_HOME DENO_DIR GOBIN \
    GOCACHE GOMODCACHE GOPATH GRADLE_USER_HOME NPM_CONFIG_CACHE PIP_CACHE_DIR PNPM_HOME UV_CACHE_DIR \
    UV_TOOL_DIR XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME YARN_CACHE_FOLDER \
    npm_config_cache";

const USUAL_PATH: &str = "/usr/local/bin:/usr/bin:/bin";

/// The caller's variables as they must be inside. `own_programs` is the directory with `gatepost`.
pub fn inside(
    outside: &BTreeMap<String, String>,
    layout: &Layout,
    own_programs: &str,
) -> BTreeMap<String, String> {
    let mut variables = outside.clone();
    variables.retain(|name, value| {
        let leads_out = environment::DESKTOP.contains(&name.as_str())
            || LEADING_OUT.iter().any(|start| name.starts_with(start));
        let is_written = WRITTEN.split_whitespace().any(|it| it == name);
        !leads_out && (!is_written || can_write(layout, Path::new(value)))
    });
    let search_path = outside.get("PATH").map_or(USUAL_PATH, String::as_str);
    variables.insert("PATH".to_owned(), format!("{own_programs}:{search_path}"));
    variables.insert("HOME".to_owned(), layout.home().to_string_lossy().into_owned());
    for name in ["TMP", "TEMP"] {
        variables.remove(name);
    }
    variables.insert("TMPDIR".to_owned(), "/tmp".to_owned());
    variables
}

/// What is written to `/tmp` does not last, so that is no place for a cache.
fn can_write(layout: &Layout, path: &Path) -> bool {
    let mount = layout.mount_of(path).map(|(_, mount)| mount);
    path.is_relative() || matches!(mount, Some(Mount::Write | Mount::PrivateHome(_)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn a_cache_that_cannot_be_written_and_a_way_out_are_left_out() {
        let disk = Disk::with(&[]);
        let cache = disk.0.join("home/cache").display().to_string();
        let outside = [
            ("CARGO_HOME", "/usr/local/cargo"),
            ("UV_CACHE_DIR", &cache),
            ("SSH_AUTH_SOCK", "/run/agent"),
            ("XDG_RUNTIME_DIR", "/run/user/1"),
            ("PATH", "/bin"),
        ];
        let outside = outside.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let found = inside(&outside, &disk.layout(&[], &[]).unwrap(), "/own");
        assert_eq!(Vec::from_iter(found.keys()), ["HOME", "PATH", "TMPDIR", "UV_CACHE_DIR"]);
        assert_eq!(found["PATH"], "/own:/bin");
    }
}
