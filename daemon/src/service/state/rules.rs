//! The owner's standing decisions, held in memory so that a call never waits for the disk.

use std::{collections::HashSet, sync::Arc};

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
        Self {
            store,
            host_blocks: HostBlocksFile::new(places),
            book: Default::default(),
            using_store: Default::default(),
            changed: Default::default(),
        }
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
            let stored = self.store.rules().await?;
            self.put_in_force(&HashSet::new(), stored);
            self.note_host_blocks().await;
        }
        Ok(self.current())
    }

    /// Reads them before the first list needs them. Each call reports a store that cannot be read.
    pub async fn load_if_stored(&self) {
        if self.store.exists() {
            drop(self.load().await);
        }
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
        let writing = self.host_blocks.write(self.current().host_blocks());
        if let Err(error) = writing.await {
            tracing::warn!(%error, "the list of host blocks is out of date");
        }
    }

    /// Adds all or none, and gives them as they are stored. A rule that takes the place of its like
    /// keeps that one's id, and so its uses in the log.
    pub async fn add(&self, mut added: Vec<Rule>) -> Result<Vec<Rule>> {
        self.load().await?;
        let _using_store = self.using_store.lock().await;
        let mut replaced = HashSet::new();
        for rule in &mut added {
            let book = self.current();
            let is_unclaimed = |old: &&Arc<Rule>| replaced.insert(old.id.clone());
            let alike = book.replaced_by(rule).filter(is_unclaimed);
            // The one that the person still sees is the one that goes on.
            let continued = alike.max_by_key(|old| old.is_live(Timestamp::now())).cloned();
            if let Some(old) = continued {
                rule.id.clone_from(&old.id);
                rule.times_renewed = old.times_renewed.saturating_add(1);
            }
        }
        self.change(replaced, added.clone()).await.map(|()| added)
    }

    pub async fn forget(&self, is_dropped: impl Fn(&Rule) -> bool) -> Result<()> {
        self.load().await?;
        let _using_store = self.using_store.lock().await;
        self.change(self.ids_where(is_dropped), Vec::new()).await
    }

    /// It also sweeps out expired rules once there are many. The caller holds `using_store`.
    async fn change(&self, mut dropped: HashSet<String>, added: Vec<Rule>) -> Result<()> {
        let now = Timestamp::now();
        let total = self.current().all().len() + added.len();
        if self.current().count_expired(now) > MAX_EXPIRED || total > MAX_RULES {
            dropped.extend(self.ids_where(|rule| !rule.is_live(now)));
        }
        if total - dropped.len() > MAX_RULES {
            let message = format!("that would be more than {MAX_RULES} rules, which is the limit");
            bail!(LimitReached, message, "revoke some");
        }
        // A new block is listed before it is accepted, and an old one until it has gone.
        let mut blocks = self.current().host_blocks().clone();
        blocks.extend(added.iter().filter_map(Rule::as_host_block));
        self.host_blocks.write(&blocks).await?;
        let stored = self.store.replace_rules(dropped.iter().cloned().collect(), &added).await;
        if stored.is_ok() {
            self.put_in_force(&dropped, added);
        }
        if *self.current().host_blocks() != blocks {
            self.note_host_blocks().await;
        }
        stored
    }

    fn ids_where(&self, is_wanted: impl Fn(&Rule) -> bool) -> HashSet<String> {
        self.current().all().iter().filter(|it| is_wanted(it)).map(|it| it.id.clone()).collect()
    }

    /// Waits until a rule has reached its end.
    pub async fn next_expiry(&self) {
        loop {
            // The book is not held during the wait, or each new rule would have to copy it.
            let now = Timestamp::now();
            let end = self.current().next_end(now);
            let at = end.map(|end| Instant::now() + end.duration_since(now).unsigned_abs());
            tokio::select! {
                () = self.changed.notified() => {}
                () = until(at) => return,
            }
        }
    }

    fn put_in_force(&self, dropped: &HashSet<String>, added: Vec<Rule>) {
        let mut current = self.book.lock();
        let book = current.get_or_insert_default();
        if !dropped.is_empty() {
            let kept = book.all().iter().filter(|rule| !dropped.contains(&rule.id));
            *book = Arc::new(RuleBook::new(kept.cloned().collect()));
        }
        // The book is copied only if somebody still judges by it.
        let book = Arc::make_mut(book);
        added.into_iter().for_each(|rule| book.add(Arc::new(rule)));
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

    #[tokio::test]
    async fn a_new_rule_copies_the_book_only_for_somebody_who_still_holds_it() {
        let rig = Rig::new("");
        rig.rule(Effect::Block, "a").await;
        let address = Arc::as_ptr(&rig.rules.current());
        rig.rule(Effect::Block, "b").await;
        let held = rig.rules.current();
        assert_eq!(Arc::as_ptr(&held), address);

        rig.rule(Effect::Block, "c").await;
        assert_eq!((held.all().len(), rig.rules.current().all().len()), (2, 3));
    }
}
