//! Counting the audit log, so that the cost of a count does not grow with the number of entries.
//!
//! Entries that no filter can tell apart share a [`Facet`]. The store counts each facet by the
//! minute, the hour and the day, and any period is made of a few of each.

use std::{cmp::Reverse, collections::HashMap, hash::Hash, ops::Range, path::PathBuf};

use gatepost_proto::{
    Activity, ActivityBar, ActivityFilter, ActivityShare, AuditEntry, AuditKind, CallCounts,
    CallResult, Name,
};
use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};

pub use super::bars::MINUTE;
use super::bars::{self, DAY, HOUR};
use super::base::Digest;

pub const SPANS: [i64; 3] = [MINUTE, HOUR, DAY];

const MAX_SHARES: usize = 100;

/// All that entries are filtered and grouped by. It is stored, so fields are only ever added.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Facet {
    kind: AuditKind,
    profile: Option<Name>,
    client: Option<String>,
    workspace: Option<PathBuf>,
    server: Option<Name>,
    tool: Option<String>,
    result: Option<CallResult>,
    rule: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_rules: Vec<String>,
}

impl Facet {
    pub fn of(entry: &AuditEntry) -> Self {
        Self {
            kind: entry.kind,
            profile: entry.profile.clone(),
            client: entry.client.clone(),
            workspace: entry.workspace.clone(),
            server: entry.server.clone(),
            tool: entry.tool.clone(),
            result: entry.result(),
            rule: entry.rule.clone(),
            other_rules: entry.other_rules.clone(),
        }
    }

    /// Its key and its record in the store.
    pub fn stored(&self) -> (i64, String) {
        let record = serde_json::to_string(self).unwrap_or_default();
        let start = Digest::plain(&record).as_ref().first_chunk().copied().unwrap_or_default();
        (i64::from_be_bytes(start), record)
    }

    fn rules(&self) -> impl Iterator<Item = &String> {
        self.rule.iter().chain(&self.other_rules)
    }

    /// The times of the filter are not looked at.
    pub fn matches(&self, filter: &ActivityFilter) -> bool {
        fn agrees<T: PartialEq>(wanted: &Option<T>, found: &Option<T>) -> bool {
            wanted.is_none() || wanted == found
        }
        let has_part = |part: &String| {
            let name = self.server.as_ref().zip(self.tool.as_ref());
            name.is_some_and(|(server, tool)| {
                format!("{server}/{tool}").to_lowercase().contains(&part.trim().to_lowercase())
            })
        };
        agrees(&filter.kind, &Some(self.kind))
            && agrees(&filter.profile, &self.profile)
            && agrees(&filter.client, &self.client)
            && agrees(&filter.workspace, &self.workspace)
            && agrees(&filter.server, &self.server)
            && agrees(&filter.result, &self.result)
            && filter.rule.iter().all(|wanted| self.rules().any(|id| id == wanted))
            && filter.tool.iter().all(has_part)
    }
}

/// What some entries of one facet add up to. It is negative for an entry that is taken back.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sum {
    pub entries: i64,
    pub duration_ms: i64,
    pub last_id: i64,
}

impl Sum {
    pub fn of(entry: &AuditEntry, sign: i64) -> Self {
        let duration = entry.duration_ms.and_then(|it| i64::try_from(it).ok()).unwrap_or(0);
        Self { entries: sign, duration_ms: sign * duration, last_id: entry.id }
    }

    pub fn add(&mut self, other: Self) {
        self.entries += other.entries;
        self.duration_ms = self.duration_ms.saturating_add(other.duration_ms);
        self.last_id = self.last_id.max(other.last_id);
    }

    fn add_to(self, counts: &mut CallCounts, result: Option<CallResult>) {
        let count = match result {
            Some(CallResult::Ran) => &mut counts.ran,
            Some(CallResult::Failed) => &mut counts.failed,
            Some(CallResult::Unanswered) => &mut counts.unanswered,
            Some(CallResult::Unused) => &mut counts.unused,
            Some(CallResult::Unreported) => &mut counts.unreported,
            Some(_) => &mut counts.refused,
            None => return,
        };
        *count = count.saturating_add_signed(self.entries);
        counts.duration_ms = counts.duration_ms.saturating_add_signed(self.duration_ms);
    }
}

pub fn floor(time: i64, span: i64) -> i64 {
    time.saturating_sub(time.rem_euclid(span))
}

fn ceiling(time: i64, span: i64) -> i64 {
    floor(time.saturating_add(span - 1), span)
}

/// Adds the fewest counts of these spans that together stand for the ids, in the order of time.
fn cover(ids: Range<i64>, spans: &[i64], counts: &mut Vec<(i64, Range<i64>)>) {
    let Some((&widest, narrower)) = spans.split_last() else { return };
    let end = if ids.end == i64::MAX { ids.end } else { floor(ids.end, widest) };
    let whole = ceiling(ids.start, widest)..end;
    if whole.is_empty() {
        return cover(ids, narrower, counts);
    }
    cover(ids.start..whole.start, narrower, counts);
    counts.push((widest, whole));
    if end < ids.end {
        cover(end..ids.end, narrower, counts);
    }
}

/// A count that is under way.
pub struct Tally {
    filter: ActivityFilter,
    since: i64,
    bar_starts: Vec<i64>,
    bars: Vec<CallCounts>,
    /// By key, each facet that was met. Nothing for one that does not match.
    facets: HashMap<i64, Option<(Facet, Sum)>>,
}

impl Tally {
    pub fn new(filter: ActivityFilter, since: i64, now: i64, zone: &TimeZone) -> Self {
        let bar_starts = bars::starts(since, now, zone);
        let bars = vec![CallCounts::default(); bar_starts.len()];
        Self { filter, since, bar_starts, bars, facets: HashMap::new() }
    }

    /// The ids whose entries have to be read one by one, and which counts stand for all later ones.
    /// No count that starts before `whole_from` can be trusted.
    pub fn plan(&self, whole_from: i64) -> (Range<i64>, Vec<(i64, Range<i64>)>) {
        let counted_from = ceiling(self.since.max(whole_from), MINUTE);
        let ends = self.bar_starts.iter().skip(1).chain([&i64::MAX]);
        let mut counted = Vec::new();
        for (&start, &end) in self.bar_starts.iter().zip(ends) {
            cover(start.max(counted_from)..end, &SPANS, &mut counted);
        }
        (self.since..counted_from, counted)
    }

    pub fn knows(&self, key: i64) -> bool {
        self.facets.contains_key(&key)
    }

    pub fn learn(&mut self, key: i64, facet: Option<Facet>, last_id: i64) {
        let matching = facet.filter(|facet| facet.matches(&self.filter));
        self.facets
            .entry(key)
            .or_insert(matching.map(|it| (it, Sum { last_id, ..Sum::default() })));
    }

    pub fn add(&mut self, time: i64, key: i64, sum: Sum) {
        let Some(Some((facet, total))) = self.facets.get_mut(&key) else { return };
        total.add(sum);
        let bar = self.bar_starts.partition_point(|&start| start <= time).saturating_sub(1);
        sum.add_to(&mut self.bars[bar], facet.result);
    }

    pub fn add_entry(&mut self, entry: &AuditEntry) {
        let facet = Facet::of(entry);
        let key = facet.stored().0;
        self.learn(key, Some(facet), entry.id);
        self.add(entry.id, key, Sum::of(entry, 1));
    }

    /// The keys of the facets that match.
    pub fn keys(&self) -> impl Iterator<Item = i64> {
        self.facets.iter().filter(|(_, matching)| matching.is_some()).map(|(key, _)| *key)
    }

    /// The calls that each rule decided.
    pub fn by_rule(&self) -> HashMap<&str, Sum> {
        let mut sums = HashMap::<_, Sum>::new();
        for (facet, sum) in self.calls() {
            facet.rules().for_each(|rule| sums.entry(rule.as_str()).or_default().add(*sum));
        }
        sums
    }

    /// How many entries say of each rule that it was made.
    pub fn times_made(&self) -> HashMap<&str, i64> {
        let mut counts = HashMap::new();
        for (facet, sum) in self.facets.values().flatten() {
            if let (AuditKind::Policy, Some(rule)) = (facet.kind, &facet.rule) {
                *counts.entry(rule.as_str()).or_default() += sum.entries;
            }
        }
        counts
    }

    /// Without its rows.
    pub fn summary(&self) -> Activity {
        let mut activity = Activity::default();
        for (facet, sum) in self.facets.values().flatten() {
            activity.total = activity.total.saturating_add_signed(sum.entries);
            sum.add_to(&mut activity.calls, facet.result);
        }
        let bar = |(calls, &start): (&CallCounts, &i64)| {
            let start = Timestamp::from_microsecond(start).unwrap_or_default();
            ActivityBar { start, calls: calls.clone() }
        };
        activity.bars = self.bars.iter().zip(&self.bar_starts).map(bar).collect();
        activity.servers = self.shares(|it| it.server.clone(), |share, it| share.server = it);
        activity.agents = self.shares(
            |it| (it.profile.clone(), it.client.clone()),
            |share, it| (share.profile, share.client) = it,
        );
        activity.workspaces =
            self.shares(|it| it.workspace.clone(), |share, it| share.workspace = it);
        activity
    }

    fn calls(&self) -> impl Iterator<Item = &(Facet, Sum)> {
        self.facets
            .values()
            .flatten()
            .filter(|(facet, sum)| facet.result.is_some() && sum.entries > 0)
    }

    fn shares<K: Ord + Hash>(
        &self,
        key: fn(&Facet) -> K,
        name: fn(&mut ActivityShare, K),
    ) -> Vec<ActivityShare> {
        let mut groups = HashMap::<K, (i64, ActivityShare)>::new();
        for (facet, sum) in self.calls() {
            let (count, share) = groups.entry(key(facet)).or_default();
            *count += sum.entries;
            sum.add_to(&mut share.calls, facet.result);
        }
        let mut groups = Vec::from_iter(
            groups.into_iter().map(|(key, (count, share))| ((Reverse(count), key), share)),
        );
        groups.sort_by(|one, other| one.0.cmp(&other.0));
        let named = |((_, key), mut share): ((_, K), ActivityShare)| {
            name(&mut share, key);
            share
        };
        groups.into_iter().take(MAX_SHARES).map(named).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pieces_of_a_period_meet_and_none_lies_in_two_bars() {
        let zones = [TimeZone::UTC, TimeZone::posix("<+0545>-5:45").unwrap()];
        for length in [0, HOUR, DAY, 7 * DAY, 90 * DAY, 5000 * DAY] {
            for zone in &zones {
                let since = 20_000 * DAY + 12_345_678_901;
                let tally = Tally::new(ActivityFilter::default(), since, since + length, zone);
                let (single, counted) = tally.plan(0);
                let end = counted.iter().fold(single.end, |end, (span, ids)| {
                    assert!(ids.start == end && ids.start % span == 0);
                    assert!(!tally.bar_starts.iter().any(|&it| ids.start < it && it < ids.end));
                    ids.end
                });
                assert!((single.start, end) == (since, i64::MAX) && tally.bars.len() <= 38);
            }
        }
    }
}
