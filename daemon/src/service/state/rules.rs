//! The owner's standing decisions, held in memory so that a call never waits for the disk.

use std::sync::Arc;

use gatepost_proto::{Places, Result};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::host_blocks::{FileState, HostBlocksFile};
use crate::domain::{Rule, RuleBook};
use crate::runtime::until;
use crate::store::Store;

const MAX_RULES: usize = 20_000;
/// So many rules stay in the store after their end, since the clock that ended them may come back.
const MAX_EXPIRED: usize = 500;

/// The rules in the store. A change is in the store before it is in force.
pub struct Rules {
    store: Arc<Store>,
    host_blocks: HostBlocksFile,
    book: Mutex<Option<Arc<RuleBook>>>,
    using_store: tokio::sync::Mutex<()>,
    changed: Notify,
}

impl Rules {
    pub fn new(store: Arc<Store>, places: &Places) -> Self {
        let (book, using_store, changed) = Default::default();
        Self { store, host_blocks: HostBlocksFile::new(places), book, using_store, changed }
    }

    /// Empty until they are loaded. No call is decided before that, since a block may be among them.
    pub fn current(&self) -> Arc<RuleBook> {
        self.book.lock().clone().unwrap_or_default()
    }

    pub fn is_loaded(&self) -> bool {
        self.book.lock().is_some()
    }

    pub async fn load(&self) -> Result<Arc<RuleBook>> {
        if let Some(book) = self.book.lock().clone() {
            return Ok(book);
        }
        let _using_store = self.using_store.lock().await;
        if self.book.lock().is_none() {
            self.set(self.store.rules().await?.into_iter().map(Arc::new).collect());
            self.note_host_blocks().await;
        }
        Ok(self.current())
    }

    /// While the file is missing, a hook that gets no decision must refuse every call.
    pub async fn note_host_blocks_if_unknown(&self) {
        match self.host_blocks.state() {
            FileState::Written => {}
            FileState::NoStore => self.note_host_blocks().await,
            // Each call reports a store that cannot be read.
            FileState::Missing => drop(self.load().await),
        }
    }

    /// A file that cannot be written lists too many blocks or none at all, and both make a hook refuse.
    async fn note_host_blocks(&self) {
        if let Err(error) =
            self.host_blocks.write(self.current().all().iter().map(|it| &**it)).await
        {
            tracing::warn!(%error, "the list of host blocks is out of date");
        }
    }

    /// Drops some rules and adds others, all or nothing. It also sweeps out expired ones once there are many.
    pub async fn edit(&self, is_dropped: impl Fn(&Rule) -> bool, added: Vec<Rule>) -> Result<()> {
        self.load().await?;
        let (_using_store, now) = (self.using_store.lock().await, Timestamp::now());
        let book = self.current();
        let expired = book.all().iter().filter(|rule| !rule.is_live(now)).count();
        let sweeps = expired > MAX_EXPIRED || book.all().len() + added.len() > MAX_RULES;
        let goes = |rule: &Arc<Rule>| is_dropped(rule) || sweeps && !rule.is_live(now);
        let (dropped, mut kept): (Vec<_>, Vec<_>) = book.all().iter().cloned().partition(goes);
        if kept.len() + added.len() > MAX_RULES {
            let message = format!("that would be more than {MAX_RULES} rules, which is the limit");
            bail!(LimitReached, message, "revoke some");
        }
        // A new block is listed before it is accepted, and an old one until it has gone.
        self.host_blocks.write(book.all().iter().map(|it| &**it).chain(&added)).await?;
        let stored = self
            .store
            .replace_rules(dropped.iter().map(|it| it.id.clone()).collect(), &added)
            .await;
        if stored.is_ok() {
            kept.extend(added.into_iter().map(Arc::new));
            self.set(kept);
        }
        self.note_host_blocks().await;
        stored
    }

    pub async fn forget(&self, is_dropped: impl Fn(&Rule) -> bool) -> Result<()> {
        self.edit(is_dropped, Vec::new()).await
    }

    /// Waits until a rule has reached its end.
    pub async fn next_expiry(&self) {
        loop {
            let (now, book) = (Timestamp::now(), self.current());
            let end =
                book.all().iter().filter_map(|rule| rule.expires_at).filter(|&end| end > now).min();
            let at = end.map(|end| Instant::now() + end.duration_since(now).unsigned_abs());
            tokio::select! {
                () = self.changed.notified() => {}
                () = until(at) => return,
            }
        }
    }

    fn set(&self, rules: Vec<Arc<Rule>>) {
        *self.book.lock() = Some(Arc::new(RuleBook::new(rules)));
        self.changed.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Effect;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn what_is_in_force_is_what_a_new_daemon_reads() {
        let rig = Rig::new("");
        let [dropped, kept] =
            [rig.rule(Effect::Block, "a").await, rig.rule(Effect::Block, "b").await];
        rig.rules.forget(|rule| rule.id == dropped).await.unwrap();
        for book in
            [rig.rules.current(), Rules::new(rig.store.clone(), &rig.places).load().await.unwrap()]
        {
            assert_eq!(Vec::from_iter(book.all().iter().map(|rule| &rule.id)), [&kept]);
        }
    }
}
