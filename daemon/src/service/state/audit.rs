//! The audit log. Each entry is written to the spool at once, and reaches the database in a batch,
//! so that no call waits for a sync.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use futures::{Stream, StreamExt, stream};
use gatepost_proto::{AuditEntry, AuditFilter, AuditKind, Error, Name, Result};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{
    Notify,
    broadcast::{self, error::RecvError},
};

use super::{
    configuration::Configuration, known_secrets::KnownSecrets, running_calls::RunningCalls,
};
use crate::domain::Pattern;
use crate::store::{Spool, Store};

const GATHERING: Duration = Duration::from_millis(50);
/// Between two steps of dropping old entries, the store is free for others.
const PRUNING_PAUSE: Duration = Duration::from_millis(2);
const GROWTH_PACE: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_secs(2);
/// While the store fails or hangs. Past it, calls are refused rather than go unrecorded.
const MAX_UNWRITTEN: usize = 20_000;
/// A day, in microseconds.
const MAX_ID_LEAD: i64 = 86_400_000_000;
const FOLLOWER_BACKLOG: usize = 1024;
const USUAL_LIMIT: usize = 100;

/// The audit log. An entry stays in memory and in the spool until it is known to be in the database.
pub struct Audit {
    pub known_secrets: KnownSecrets,
    pub running: RunningCalls,
    config: Arc<Configuration>,
    store: Arc<Store>,
    state: Mutex<State>,
    has_work: Notify,
    writing: tokio::sync::Mutex<()>,
    /// Held from the reading of an entry to its change, so that no change is lost.
    amending: tokio::sync::Mutex<()>,
    finished: broadcast::Sender<Arc<AuditEntry>>,
}

struct State {
    spool: Spool,
    last_id: i64,
    unwritten: BTreeMap<i64, Arc<AuditEntry>>,
    failure: Option<Error>,
    /// Whether the last write left old entries for the next to drop.
    is_oversized: bool,
}

impl Audit {
    pub fn new(config: Arc<Configuration>, store: Arc<Store>) -> Self {
        let (spool, left) = Spool::open(store.directory());
        let has_work = Notify::new();
        if !left.is_empty() {
            has_work.notify_one();
        }
        let unwritten = left.into_iter().map(|entry| (entry.id, Arc::new(entry))).collect();
        let state = State { spool, last_id: 0, unwritten, failure: None, is_oversized: false };
        let finished = broadcast::Sender::new(FOLLOWER_BACKLOG);
        Self {
            known_secrets: Default::default(),
            running: Default::default(),
            config,
            store,
            state: state.into(),
            has_work,
            writing: Default::default(),
            amending: Default::default(),
            finished,
        }
    }

    /// An entry of this moment. Its id is the time in microseconds, which no restart repeats.
    pub fn entry(&self, kind: AuditKind) -> AuditEntry {
        let (mut entry, mut state) = (AuditEntry::default(), self.state.lock());
        (entry.kind, entry.time) = (kind, Timestamp::now());
        let now = entry.time.as_microsecond();
        // Ids that stayed far ahead after the clock came back would put these entries after all later ones.
        state.last_id =
            if state.last_id - now > MAX_ID_LEAD { now } else { now.max(state.last_id + 1) };
        entry.id = state.last_id;
        entry
    }

    /// Records something that is not a call.
    pub fn note(&self, kind: AuditKind, label: Option<&Name>, detail: impl Into<String>) {
        let mut entry = self.entry(kind);
        (entry.server, entry.detail) = (label.cloned(), Some(detail.into()));
        self.finish(entry);
    }

    /// Writes what is known so far, in case the daemon does not live to see the rest.
    pub fn draft(&self, entry: &AuditEntry) {
        self.put(Arc::new(entry.clone()));
    }

    pub fn finish(&self, entry: AuditEntry) {
        let entry = Arc::new(entry);
        let _ = self.finished.send(entry.clone());
        self.put(entry);
    }

    /// Finishes an entry anew, if it is still kept and `change` says that it has changed it.
    pub async fn amend(&self, id: i64, change: impl FnOnce(&mut AuditEntry) -> bool) -> Result<()> {
        let _one_at_a_time = self.amending.lock().await;
        let unwritten = || self.state.lock().unwritten.get(&id).map(|it| AuditEntry::clone(it));
        let found = match unwritten() {
            Some(entry) => Some(entry),
            None => {
                let stored = self.store.read_audit(id..id + 1, 1).await?;
                unwritten().or(stored.and_then(|(mut entries, _)| entries.pop()))
            }
        };
        if let Some(mut entry) = found
            && change(&mut entry)
        {
            self.finish(entry);
        }
        Ok(())
    }

    pub fn check_backlog(&self) -> Result<()> {
        let state = self.state.lock();
        if state.unwritten.len() < MAX_UNWRITTEN {
            return Ok(());
        }
        let (cause, hint) = match &state.failure {
            Some(failure) => (&*failure.message, &*failure.hint),
            None => ("the disk is not keeping up", "try again shortly"),
        };
        let message = format!("nothing runs while it cannot be put in the audit log: {cause}");
        Err(error!(StoreUnavailable, message, hint).retryable())
    }

    pub fn failure(&self) -> Option<Error> {
        self.state.lock().failure.clone()
    }

    pub async fn keep_writing(&self) {
        loop {
            self.has_work.notified().await;
            let is_pruning = self.state.lock().is_oversized;
            tokio::time::sleep(if is_pruning { PRUNING_PAUSE } else { GATHERING }).await;
            while self.flush().await.is_err() {
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    pub async fn flush(&self) -> Result<()> {
        let _one_at_a_time = self.writing.lock().await;
        let (batch, is_oversized) = {
            let mut state = self.state.lock();
            state.spool.begin_batch();
            (Vec::from_iter(state.unwritten.values().cloned()), state.is_oversized)
        };
        if batch.is_empty() && !is_oversized {
            return Ok(());
        }
        let bounds = self.config.get().audit;
        let now = Timestamp::now();
        let kept = bounds.oldest(now)..now.as_microsecond();
        let written = self.store.write_audit(batch.clone(), kept, bounds.max_bytes()).await;
        let mut state = self.state.lock();
        if let (Err(error), None) = (&written, &state.failure) {
            tracing::warn!(%error, "keeping the audit log in memory");
        }
        state.failure = written.clone().err();
        state.is_oversized = written?;
        for entry in &batch {
            if state.unwritten.get(&entry.id).is_some_and(|held| Arc::ptr_eq(held, entry)) {
                state.unwritten.remove(&entry.id);
            }
        }
        let is_all = state.unwritten.is_empty();
        if let Err(cause) = state.spool.end_batch(is_all) {
            tracing::warn!(%cause, "cannot erase the audit log's spool");
        }
        if state.is_oversized {
            self.has_work.notify_one();
        }
        Ok(())
    }

    /// The latest entries that match, oldest first.
    pub async fn read(&self, filter: &AuditFilter) -> Result<Vec<AuditEntry>> {
        let (matches, limit) = (matcher(filter)?, filter.limit.unwrap_or(USUAL_LIMIT));
        if limit > AuditFilter::MAX_LIMIT {
            let message = format!("the limit is {} entries at a time", AuditFilter::MAX_LIMIT);
            bail!(InvalidRequest, message, "read further back with before");
        }
        self.flush().await?;
        let oldest = self.config.get().audit.oldest(Timestamp::now());
        let oldest = filter.since.map_or(oldest, |since| since.as_microsecond().max(oldest));
        let (mut found, mut before) = (Vec::new(), filter.before.unwrap_or(i64::MAX));
        while found.len() < limit {
            let Some((page, lowest)) = self.store.read_audit(oldest..before, usize::MAX).await?
            else {
                break;
            };
            found.extend(page.into_iter().filter(&matches).take(limit - found.len()));
            before = lowest;
        }
        found.reverse();
        Ok(found)
    }

    /// The same, and then each entry as it is finished.
    pub async fn follow(
        &self,
        filter: &AuditFilter,
    ) -> Result<impl Stream<Item = AuditEntry> + use<>> {
        let (finished, matches) = (self.finished.subscribe(), matcher(filter)?);
        let past = self.read(filter).await?;
        let end_of = |entry: &AuditEntry| (entry.decision, entry.outcome.clone());
        let shown = BTreeMap::from_iter(past.iter().map(|entry| (entry.id, end_of(entry))));
        let live = stream::unfold(finished, async |mut finished| {
            let entry = match finished.recv().await {
                Ok(entry) => Arc::unwrap_or_clone(entry),
                Err(RecvError::Closed) => return None,
                Err(RecvError::Lagged(missed)) => {
                    let detail =
                        format!("{missed} entries came too fast to follow; they are in the log");
                    AuditEntry {
                        time: Timestamp::now(),
                        detail: Some(detail),
                        ..AuditEntry::default()
                    }
                }
            };
            Some((entry, finished))
        });
        let is_new = move |entry: &AuditEntry| {
            let was_shown = shown.get(&entry.id) == Some(&end_of(entry));
            std::future::ready(entry.kind == AuditKind::Gap || matches(entry) && !was_shown)
        };
        Ok(stream::iter(past).chain(live.filter(is_new)))
    }

    /// An item after entries were finished, and at most two a second.
    pub fn growth(&self) -> impl Stream<Item = ()> + use<> {
        stream::unfold(self.finished.subscribe(), async |mut finished| {
            if let Err(RecvError::Closed) = finished.recv().await {
                return None;
            }
            tokio::time::sleep(GROWTH_PACE).await;
            Some(((), finished.resubscribe()))
        })
    }

    fn put(&self, entry: Arc<AuditEntry>) {
        let mut state = self.state.lock();
        // The second half is for the calls that were running when the first half was full.
        if state.unwritten.len() < 2 * MAX_UNWRITTEN || state.unwritten.contains_key(&entry.id) {
            // A disk that refuses this also refuses the batch, whose failure is shown.
            if let Err(cause) = state.spool.add(&entry) {
                tracing::debug!(%cause, "cannot write to the audit log's spool");
            }
            state.unwritten.insert(entry.id, entry);
        }
        self.has_work.notify_one();
    }
}

fn matcher(filter: &AuditFilter) -> Result<impl Fn(&AuditEntry) -> bool + use<>> {
    fn agrees<T: PartialEq>(wanted: &Option<T>, found: &Option<T>) -> bool {
        wanted.is_none() || wanted == found
    }
    let (filter, tool) = (filter.clone(), filter.tool.clone().map(Pattern::try_from).transpose()?);
    Ok(move |entry: &AuditEntry| {
        agrees(&filter.kind, &Some(entry.kind))
            && agrees(&filter.profile, &entry.profile)
            && agrees(&filter.server, &entry.server)
            && agrees(&filter.decision, &entry.decision)
            && filter.session.iter().all(|id| entry.is_of_session(id))
            && (!filter.missed || entry.is_missed())
            && tool.iter().all(|glob| entry.tool.iter().any(|tool| glob.matches(tool)))
            && filter.search.iter().all(|words| entry.has_words(words))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_log_that_is_far_too_large_shrinks_in_small_steps() {
        let rig = Rig::new("");
        (0..80).for_each(|_| rig.audit.note(AuditKind::Policy, None, "x".repeat(100_000)));
        rig.audit.flush().await.unwrap();
        std::fs::write(rig.config.path(), "audit.max_mib = 1").unwrap();
        rig.editor.reload().await.unwrap();
        let mut counts = vec![rig.audited(AuditKind::Policy).await.len()];
        while rig.audit.state.lock().is_oversized {
            counts.push(rig.audited(AuditKind::Policy).await.len());
        }
        assert!(counts.len() >= 6 && counts.last() < Some(&15), "{counts:?}");
    }
}
