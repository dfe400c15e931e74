//! One list of a session's report, which counts the rows that it has no room for.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use gatepost_proto::{ReportCounts, ReportList, ReportRow};
use indexmap::IndexMap;

const MAX_ROWS: usize = 500;
/// A full list still takes the first row of so many further kinds, so that a flood hides no other.
const MAX_LATE_KINDS: usize = 100;
/// Beyond so many, a row that did not fit is counted each time that it comes.
const MAX_UNLISTED: usize = 20_000;
/// What a row takes beside its texts.
const ROW_BYTES: usize = 600;
const DIGEST_BYTES: usize = 16;

/// Rows, each under the digest of what makes two of them the same.
#[derive(Default)]
pub struct List {
    rows: IndexMap<u64, Listed>,
    /// How many rows there are of each kind.
    kinds: HashMap<u64, usize>,
    unlisted: HashSet<u64>,
    uncounted: u64,
    bytes: usize,
}

pub struct Listed {
    pub row: ReportRow,
    pub kind: u64,
    /// How many rows of its kind came before it.
    pub place_in_kind: usize,
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub fn add_counts(sum: &mut ReportCounts, more: ReportCounts) {
    sum.ran += more.ran;
    sum.failed += more.failed;
    sum.unknown += more.unknown;
    sum.refused += more.refused;
}

impl List {
    /// Rows with the same text, reason and remedy become one.
    pub fn add(&mut self, kind: impl Hash, row: ReportRow) {
        self.add_as(digest((&row.text, &row.reason, &row.remedy)), digest(kind), row);
    }

    fn add_as(&mut self, key: u64, kind: u64, row: ReportRow) {
        if let Some(Listed { row: known, .. }) = self.rows.get_mut(&key) {
            add_counts(&mut known.calls, row.calls);
            known.entries.extend(row.entries);
            known.entries.sort_unstable();
            known.entries.dedup();
            known.entries.drain(..known.entries.len().saturating_sub(ReportRow::MAX_ENTRIES));
            return;
        }
        let room = MAX_ROWS + if self.kinds.contains_key(&kind) { 0 } else { MAX_LATE_KINDS };
        if self.rows.len() >= room {
            return self.count_unlisted(key);
        }
        let of_kind = self.kinds.entry(kind).or_default();
        self.bytes += ROW_BYTES + serde_json::to_string(&row).map_or(0, |it| it.len());
        self.rows.insert(key, Listed { row, kind, place_in_kind: *of_kind });
        *of_kind += 1;
    }

    fn count_unlisted(&mut self, key: u64) {
        if self.unlisted.contains(&key) || self.rows.contains_key(&key) {
            return;
        }
        if self.unlisted.len() < MAX_UNLISTED {
            self.unlisted.insert(key);
            self.bytes += DIGEST_BYTES;
        } else {
            self.uncounted += 1;
        }
    }

    pub fn absorb(&mut self, other: Self) {
        other.rows.into_iter().for_each(|(key, it)| self.add_as(key, it.kind, it.row));
        other.unlisted.into_iter().for_each(|key| self.count_unlisted(key));
        self.uncounted += other.uncounted;
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Rows that `order` ranks alike stay in the order in which they came.
    pub fn finish<K: Ord>(self, limit: usize, order: impl Fn(&Listed) -> K) -> ReportList {
        let mut listed = Vec::from_iter(self.rows.into_values());
        listed.sort_by_cached_key(order);
        let cut = listed.len().saturating_sub(limit) + self.unlisted.len();
        let rows = listed.into_iter().take(limit).map(|it| it.row).collect();
        ReportList { rows, more: cut as u64 + self.uncounted }
    }
}
