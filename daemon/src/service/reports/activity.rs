//! The audit log in numbers, and a page at a time.

use std::{collections::HashSet, sync::Arc};

use gatepost_proto::{Activity, ActivityFilter, ActivityRow, AuditEntry, Error, Result};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::domain::activity::{Facet, Tally};
use crate::service::state::{Audit, Configuration};
use crate::store::Store;

const ROWS: usize = 100;

pub struct Activities {
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub audit: Arc<Audit>,
}

impl Activities {
    pub async fn read(&self, filter: ActivityFilter) -> Result<Activity> {
        let since = self.start_of(&filter);
        if let Some(words) = filter.search.clone().filter(|it| !it.trim().is_empty()) {
            return self.search(filter, words, since).await;
        }
        let (tally, counted_from) = self.count(filter.clone(), since).await?;
        let summing = tokio::task::spawn_blocking(move || {
            (tally.summary(), HashSet::from_iter(tally.keys()))
        });
        let (mut activity, facets) = summing.await.map_err(Error::internal)?;

        let facets = Arc::new(facets);
        let mut before = filter.before.unwrap_or(i64::MAX);
        let wanted = activity.total.min(ROWS as u64 + 1) as usize;
        while activity.rows.len() < wanted {
            before = self.store.skip_audit(counted_from..before, facets.clone()).await?;
            let Some((entries, lowest)) = self.store.read_audit(since..before, ROWS + 1).await?
            else {
                break;
            };
            for entry in entries.into_iter().filter(|entry| Facet::of(entry).matches(&filter)) {
                activity.rows.push(entry.into());
            }
            before = lowest;
        }
        Ok(cut_to_page(activity))
    }

    /// The counts know no words, so this reads each entry of the period, a page at a time.
    async fn search(&self, filter: ActivityFilter, words: String, since: i64) -> Result<Activity> {
        self.audit.flush().await?;
        let mut tally = new_tally(filter.clone(), since).await?;
        let mut found = Vec::new();
        let mut before = i64::MAX;
        while let Some((page, lowest)) = self.store.read_audit(since..before, usize::MAX).await? {
            let (filter, words) = (filter.clone(), words.clone());
            let sift = move || {
                let is_wanted =
                    |it: &AuditEntry| Facet::of(it).matches(&filter) && it.has_words(&words);
                for entry in page.into_iter().filter(is_wanted) {
                    tally.add_entry(&entry);
                    if found.len() <= ROWS && filter.before.is_none_or(|it| entry.id < it) {
                        found.push(entry);
                    }
                }
                (tally, found)
            };
            (tally, found) = tokio::task::spawn_blocking(sift).await.map_err(Error::internal)?;
            before = lowest;
        }
        let rows = found.into_iter().map(ActivityRow::from).collect();
        Ok(cut_to_page(Activity { rows, ..tally.summary() }))
    }

    /// Every entry that is kept.
    pub(super) async fn count_all(&self) -> Result<Tally> {
        let all = ActivityFilter::default();
        Ok(self.count(all.clone(), self.start_of(&all)).await?.0)
    }

    fn start_of(&self, filter: &ActivityFilter) -> i64 {
        let oldest = self.config.get().audit.oldest(Timestamp::now()).max(0);
        filter.since.map_or(oldest, |since| since.as_microsecond().max(oldest))
    }

    async fn count(&self, filter: ActivityFilter, since: i64) -> Result<(Tally, i64)> {
        self.audit.flush().await?;
        self.store.count_audit(new_tally(filter, since).await?).await
    }
}

async fn new_tally(filter: ActivityFilter, since: i64) -> Result<Tally> {
    let named = match filter.time_zone.clone() {
        // The zones are read from the disk.
        Some(name) => {
            let reading = tokio::task::spawn_blocking(move || TimeZone::get(&name).ok());
            reading.await.map_err(Error::internal)?
        }
        None => None,
    };
    let offset = Offset::from_seconds(i32::from(filter.utc_offset.unwrap_or(0)) * 60);
    let offset = offset.map_err(|_| {
        Error::invalid("no time zone has that utc_offset", "give it in minutes, such as 330")
    })?;
    let zone = named.unwrap_or_else(|| TimeZone::fixed(offset));
    Ok(Tally::new(filter, since, Timestamp::now().as_microsecond(), &zone))
}

/// A row past the page shows that there is a next one.
fn cut_to_page(mut activity: Activity) -> Activity {
    activity.next = activity.rows.get(ROWS).map(|_| activity.rows[ROWS - 1].entry.id);
    activity.rows.truncate(ROWS);
    activity
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{AuditFilter, AuditKind, CallResult, Decision};

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn counts_and_pages_agree_with_the_entries_as_they_are_rewritten_and_dropped() {
        let rig = Rig::new("audit.max_mib = 1");
        let mut random = fastrand::Rng::with_seed(1);
        let now = Timestamp::now().as_microsecond();
        let ago = |seconds: i64| now - seconds * 1_000_000;
        let mut seconds =
            Vec::from_iter((0..4000).map(|_| random.i64(1..200).pow(3) + random.i64(0..5000)));
        seconds.sort_by_key(|it| -it);
        seconds.dedup();
        for batch in seconds.chunks(500) {
            let drafts = Vec::from_iter(batch.iter().map(|&seconds| {
                let mut entry = rig.audit.entry(AuditKind::Call);
                entry.id = ago(seconds);
                entry.decision = Some(Decision::Allowed);
                (entry.server, entry.tool) =
                    (Some(name("kit")), Some(format!("T{}", random.u8(..3))));
                rig.audit.draft(&entry);
                entry
            }));
            rig.audit.flush().await.unwrap();
            for mut entry in drafts {
                entry.outcome =
                    Some(if random.u8(..9) == 0 { "tool_error" } else { "ok" }.to_owned());
                rig.audit.finish(entry);
            }
            rig.audit.flush().await.unwrap();
        }
        for (hours, result) in [1, 24, 168, 2000]
            .into_iter()
            .flat_map(|it| [(it, CallResult::Ran), (it, CallResult::Failed)])
        {
            let since = Timestamp::from_microsecond(ago(hours * 3600)).ok();
            let all = AuditFilter::default()
                .with_since(since)
                .with_tool("T1".to_owned())
                .with_limit(10_000);
            let all = rig.audit.read(&all).await.unwrap();
            let expected = Vec::from_iter(
                all.iter().rev().filter(|it| it.result() == Some(result)).map(|it| it.id),
            );

            let mut filter = ActivityFilter::default();
            let mut ids = Vec::new();
            filter.since = since;
            filter.tool = Some("kit/t1".to_owned());
            filter.result = Some(result);
            loop {
                let page = rig.activities.read(filter.clone()).await.unwrap();
                let in_bars: u64 =
                    page.bars.iter().map(|bar| bar.calls.ran + bar.calls.failed).sum();
                assert_eq!([page.total, in_bars], [expected.len() as u64; 2]);
                ids.extend(page.rows.iter().map(|row| row.entry.id));
                let Some(next) = page.next else { break };
                filter.before = Some(next);
            }
            assert!(ids == expected && !ids.is_empty(), "{hours} {result:?}");
        }
        assert!(rig.activities.read(ActivityFilter::default()).await.unwrap().total < 3500);
    }
}
