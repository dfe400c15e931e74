//! The machine's Unix sockets, which a sandbox must not reach through a grant.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Where a desktop keeps the sockets of its bus, its display and its agents.
const SOCKET_DIRECTORIES: [&str; 4] =
    ["/run/user", "/run/dbus", "/tmp/.X11-unix", "/tmp/.ICE-unix"];

/// The sockets that are open on the machine, and the directories in which new ones usually appear.
/// A read-only mount does not keep anyone from connecting to them.
pub fn paths() -> Vec<PathBuf> {
    let named = ["XDG_RUNTIME_DIR", "SSH_AUTH_SOCK"].into_iter().filter_map(env::var_os);
    let named = named.filter_map(|path| Path::new(&path).canonicalize().ok());
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let table = String::from_utf8_lossy(&table);
    let open = table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..])));
    SOCKET_DIRECTORIES.map(PathBuf::from).into_iter().chain(named).chain(open).collect()
}

/// The table of sockets keeps a path whose file has gone, or has become something else.
pub fn is_socket_or_directory(path: &Path) -> bool {
    let is_real = path.canonicalize().is_ok_and(|real| real == path);
    is_real && path.metadata().is_ok_and(|it| it.is_dir() || it.file_type().is_socket())
}
