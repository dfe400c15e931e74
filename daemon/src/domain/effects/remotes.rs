//! The operands that name something on another machine, as those of `scp` and `docker push` do.

use super::{
    CallEffect, Word,
    programs::{Reading, Remotes},
    web,
    word::{self, mark},
};

/// An operand that names a file on another machine. Both halves keep their marks.
struct RemoteFile<'a> {
    login: &'a str,
    path: &'a str,
}

impl Reading {
    /// The hosts that its operands name. A computed operand may name any.
    pub(super) fn remote_hosts(&self) -> Vec<CallEffect> {
        self.invocation.operands.iter().flat_map(|it| self.hosts_in(it)).collect()
    }

    /// The path on the other machine, if the operand names a file there.
    pub(super) fn remote_path<'w>(&self, operand: &'w Word) -> Option<&'w str> {
        match self.remotes()? {
            Remotes::Paths => self.remote_file(operand).map(|it| it.path),
            Remotes::Buckets => operand.strip_prefix("s3://"),
            Remotes::Hosts | Remotes::Images => None,
        }
    }

    fn remotes(&self) -> Option<Remotes> {
        self.entries.last()?.remotes
    }

    fn hosts_in(&self, operand: &Word) -> Vec<CallEffect> {
        let login_of_file = || self.remote_file(operand).map(|it| it.login);
        let login = match self.remotes() {
            None | Some(Remotes::Buckets) => return Vec::new(),
            Some(Remotes::Paths) => login_of_file(),
            Some(Remotes::Hosts) => login_of_file().or(Some(&**operand)),
            Some(Remotes::Images) => registry_of(operand),
        };
        let start = login.or(operand.split('/').next()).unwrap_or_default();
        let is_computed = operand.may_be_options() || start.contains(mark::ALL_COMPUTED);
        let named = login.map(|it| CallEffect::connects(web::host_in_login(&word::shown(it))));
        named.into_iter().chain(is_computed.then(|| CallEffect::connects(None))).collect()
    }

    /// For `[USER@]HOST:PATH`, and for a URL whose scheme is the program's name.
    fn remote_file<'w>(&self, operand: &'w str) -> Option<RemoteFile<'w>> {
        let (start, rest) = operand.split_once(':')?;
        let is_drive = cfg!(windows) && start.len() == 1;
        if start.is_empty() || start.contains('/') || is_drive {
            return None;
        }
        let is_scheme = start.eq_ignore_ascii_case(&self.invocation.names[0]);
        let (login, path) = match (rest.strip_prefix("//"), operand.find("]:")) {
            (Some(url), _) if is_scheme => url.split_once('/').unwrap_or((url, "")),
            // An IPv6 address has colons of its own.
            (_, Some(end)) if start.contains(['[', mark::CLASS]) => {
                (&operand[..=end], &operand[end + 2..])
            }
            _ => (start, rest),
        };
        Some(RemoteFile { login, path })
    }
}

/// An image that names no registry goes to the one that the engine is set to, which is not known.
fn registry_of(image: &str) -> Option<&str> {
    let (first, _) = image.strip_prefix("docker://").unwrap_or(image).split_once('/')?;
    (first.contains(['.', ':']) || first == "localhost").then_some(first)
}
