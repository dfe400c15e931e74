//! Having what a server wrote beside its program follow it to the tree that it runs from next.
//!
//! The files are copied before the config changes, so that a failure leaves the server as it was.
//! They are copied again once its old processes have ended, which may have written more.

use std::path::PathBuf;

use gatepost_proto::{Name, Result};

use super::tree::{Digests, Tree};
use super::{
    ServerFiles,
    cache::Cache,
    transfer::{MOVE_IT_OUT, Transfer},
};

/// One switch of a server. `from` and `to` are ids of installs, and `None` is the runner's cache.
#[derive(Clone)]
pub struct Handover {
    pub files: ServerFiles,
    pub from: Option<Name>,
    pub to: Option<Name>,
    /// Its error counts only if the cache is needed.
    pub cache: Result<Cache>,
}

/// The first tree of a transfer, and the files of it that the second has too.
type Sent = (Tree, Digests);

impl Handover {
    /// Says whether there was anything to follow the server.
    pub fn begin(&self) -> Result<bool> {
        Ok(self.copy(Cache::next)?.is_some_and(|(_, sent)| !sent.is_empty()))
    }

    /// From here on the second tree has the files that count.
    pub fn finish(&self) -> Result<()> {
        let copied = self.copy(Cache::next);
        let Some(id) = &self.to else {
            // npx and uvx empty their caches without asking, so the install's files stay worth keeping.
            let forgotten = self.files.forget_spare_in_cache();
            return copied.and(forgotten);
        };
        self.files.tree(id)?.iter().try_for_each(|tree| tree.set_spare(&Digests::new()))?;
        copied?.map_or(Ok(()), |(from, sent)| from.set_spare(&sent))
    }

    /// One of the files that a server which is not pinned has written in the cache.
    pub fn written_in_cache(&self) -> Option<PathBuf> {
        let tree = self.cache.as_ref().ok().filter(|_| self.from.is_none())?.existing().ok()??;
        Some(tree.root.join(tree.scan().ok()?.written.into_keys().next()?))
    }

    /// For a server that has been removed, and that an agent may start by its command again.
    pub fn give_back(&self) -> Result<()> {
        self.copy(Cache::existing).map(drop)
    }

    fn copy(&self, find_in_cache: fn(&Cache) -> Result<Option<Tree>>) -> Result<Option<Sent>> {
        let cache = || self.cache.as_ref().map_err(Clone::clone);
        let from = match &self.from {
            _ if self.from == self.to => None,
            Some(id) => self.files.tree(id)?,
            None => cache()?.existing()?,
        };
        let Some(from) = from else { return Ok(None) };
        let ours = from.scan()?;
        let to = match (&self.to, ours.written.keys().next()) {
            (Some(id), _) => self.files.tree(id)?,
            (None, None) => return Ok(None),
            (None, Some(_)) => {
                // Fetching may replace the cached tree, so what it holds is looked at first.
                if let Some(cached) = cache()?.existing()? {
                    Transfer::new(&from, &ours, &cached)?;
                }
                find_in_cache(cache()?)?
            }
        };
        let label = &self.files.label;
        let stranded = |cause: &str, hint: String| {
            let file =
                from.root.join(ours.written.keys().next().map_or("".as_ref(), |it| it.as_path()));
            error!(
                InvalidRequest,
                format!("{label} has written {}, and {cause}", file.display()),
                hint
            )
        };
        let is_sandboxed = self.to.is_none() && cache()?.is_sandboxed;
        let transfer = to.as_ref().map(|to| Transfer::new(&from, &ours, to)).transpose()?;
        let sent = match transfer {
            Some(transfer) if !is_sandboxed || transfer.changes_nothing() => {
                transfer.carry_out()?;
                transfer.sent
            }
            // The server could swap a directory of its private home for a link while the files are copied.
            _ if is_sandboxed => {
                let hint = "move that file out of the install, then try again".to_owned();
                return Err(stranded("Gatepost puts no files into a sandbox's cache", hint));
            }
            _ => {
                let cause = "the place that it would run from was not found";
                return Err(stranded(cause, MOVE_IT_OUT.to_owned()));
            }
        };
        Ok(Some((from, sent)))
    }
}
