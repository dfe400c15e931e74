//! The paths that Gatepost makes in its data directory. Anything else there is somebody else's.

use std::path::Path;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// A directory that leads to some of the others.
    Parent,
    Store,
    /// A log, a lock, a socket or a cache.
    WorkingFile,
    ProgramCopy,
    Install,
    ServerHome,
    /// What a server's sandbox is made from, while it runs.
    StandIns,
    ServerData,
    Run,
    RunHome,
    Backups,
}

/// A `*` stands for any part of one name. A file that is missing here is kept, and named as not Gatepost's.
const PATHS: [(Kind, &[&str]); 10] = [
    (Kind::Store, &["state/store.db"]),
    (
        Kind::WorkingFile,
        &[
            "state/store.db-wal",
            "state/store.db-shm",
            "state/store.db-journal",
            "state/store.lock",
            "state/audit-1.spool",
            "state/audit-2.spool",
            "state/adoption.json",
            "state/config-path",
            "state/daemon.log",
            "state/daemon.log.old",
            "state/gatepost.xml",
            "state/host-blocks",
            "state/page-port.json",
            "state/service",
            "state/.gatepost-draft",
            "state/agent-settings/*/given-*",
            "state/agent-settings/*/left-*",
            "state/descriptions/*",
            "state/groups.d/*",
            "state/links/gatepost-link-*",
            "state/names/bridges/*/*",
            "state/names/labels/*",
            "run/adoption.lock",
            "run/daemon.lock",
            "run/control.sock",
            "run/*/agent.sock",
            "run/.*/proxy.sock",
            "servers/*/spare-in-cache.json",
            ".gatepost-draft",
        ],
    ),
    (
        Kind::ProgramCopy,
        &[
            "bin/version",
            "bin/gatepost",
            "bin/gatepost.exe",
            "bin/gatepost.old",
            "bin/gatepostd",
            "bin/gatepostd.exe",
            "bin/gatepostd.old",
        ],
    ),
    (Kind::ServerData, &["servers/.kept"]),
    (Kind::Install, &["servers/*/installs/*"]),
    (Kind::ServerHome, &["servers/*/home"]),
    (Kind::StandIns, &["servers/*/sandbox-*"]),
    (Kind::Run, &["state/runs/*"]),
    (Kind::RunHome, &["homes/*"]),
    (Kind::Backups, &["state/backups"]),
];

/// `path` starts at the data directory.
pub fn kind_of(path: &Path) -> Option<Kind> {
    let names: Vec<&str> = path.iter().map(|name| name.to_str()).collect::<Option<_>>()?;
    let mut found = None;
    for (kind, patterns) in PATHS {
        for pattern in patterns {
            let parts = Vec::from_iter(pattern.split('/'));
            if !parts.iter().zip(&names).all(|(part, name)| matches(part, name)) {
                continue;
            }
            if parts.len() == names.len() {
                return Some(kind);
            }
            if parts.len() > names.len() {
                found = Some(Kind::Parent);
            }
        }
    }
    found
}

fn matches(part: &str, name: &str) -> bool {
    match part.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => part == name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_gateposts_only_by_its_whole_name_and_place() {
        for (path, kind) in [
            ("state", Some(Kind::Parent)),
            ("state/store.db", Some(Kind::Store)),
            ("state/store.db.bak", None),
            ("state/store.db/inside", None),
            ("store.db", None),
            ("run/.a1/proxy.sock", Some(Kind::WorkingFile)),
            ("run/nginx/other.sock", None),
            ("servers/.kept", Some(Kind::ServerData)),
            ("servers/kit/installs/a1", Some(Kind::Install)),
            ("servers/kit/notes.txt", None),
            ("bin/rg", None),
        ] {
            assert_eq!(kind_of(Path::new(path)), kind, "{path}");
        }
    }
}
