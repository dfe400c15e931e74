//! The process's supply of file descriptors. Windows has no such limit.

use std::{fs::File, io};

pub const HINT: &str =
    "end some agents or servers, or start the daemon with a higher limit (ulimit -n)";

/// Twice the sessions of a profile and some more, and the most that macOS gives.
const WANTED: u64 = 10_240;

/// The usual soft limit, 256 or 1,024, is below the number of sessions that may be open.
pub fn raise_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource::Nofile, getrlimit, setrlimit};
        let mut limit = getrlimit(Nofile);
        let wanted = WANTED.min(limit.maximum.unwrap_or(WANTED));
        limit.current = limit.current.map(|current| current.max(wanted));
        if let Err(cause) = setrlimit(Nofile, limit) {
            tracing::warn!(%cause, "cannot raise the limit of open files");
        }
    }
}

/// At most what is wanted, which also bounds the memory of a flood.
pub fn limit() -> usize {
    #[cfg(unix)]
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(windows)]
    let limit = None;
    limit.into_iter().fold(WANTED, u64::min) as usize
}

pub fn spare() -> Option<File> {
    cfg!(unix).then(|| File::open("/dev/null").ok())?
}

pub fn ran_out(cause: &io::Error) -> bool {
    /// `ENFILE` and `EMFILE`, which are the same on every Unix.
    const CODES: [i32; 2] = [23, 24];
    cfg!(unix) && cause.raw_os_error().is_some_and(|code| CODES.contains(&code))
}
