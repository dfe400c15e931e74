//! ReportBuilder the audit log into a report, whose memory and size are bounded however long the log is.
//!
//! `grouping` says which session an entry belongs to, `session_lists` which rows it adds there, and
//! `remedy` what would let a refused call run.

mod grouping;
mod list;
mod remedy;
mod session_lists;
#[cfg(all(test, unix))]
mod tests;

use gatepost_proto::{AuditEntry, Report, ReportFilter, Rule};
use grouping::{Group, Groups};
use jiff::Timestamp;
pub use remedy::narrow_rule;
use session_lists::SessionLists;

const MAX_SESSIONS: usize = 500;
/// What the rows of all sessions may take together.
const MAX_BYTES: usize = 16 * 1024 * 1024;

/// A report in the making. It takes the entries of its period, oldest first.
pub struct ReportBuilder {
    filter: ReportFilter,
    /// The rules in force now.
    rules: Vec<Rule>,
    groups: Groups<SessionLists>,
    /// No less than the rows take.
    bytes: usize,
    calls_left_out: u64,
}

impl ReportBuilder {
    pub fn new(filter: ReportFilter, rules: Vec<Rule>) -> Self {
        Self { filter, rules, groups: Groups::default(), bytes: 0, calls_left_out: 0 }
    }

    pub fn add(&mut self, entry: &AuditEntry) {
        let is_other_profile =
            self.filter.profile.is_some() && self.filter.profile != entry.profile;
        if is_other_profile || entry.result().is_none() && grouping::run_of(entry).is_none() {
            return;
        }
        let (group, absorbed) = self.groups.place(entry);
        absorbed.into_iter().for_each(|other| group.contents.absorb(other));
        let before = group.contents.bytes();
        group.contents.add(entry, group.workspace.as_deref(), &self.rules);
        self.bytes += group.contents.bytes() - before;
        if self.bytes > MAX_BYTES || self.groups.count() > MAX_SESSIONS {
            self.drop_sessions_over_limits();
        }
    }

    fn drop_sessions_over_limits(&mut self) {
        self.bytes = self.groups.all().map(|group| group.contents.bytes()).sum();
        while self.bytes > MAX_BYTES || self.groups.count() > MAX_SESSIONS {
            let wanted = self.filter.session.as_deref();
            let Some(dropped) = self.groups.remove_longest_silent(wanted) else { return };
            self.bytes -= dropped.contents.bytes();
            if wanted.is_none() {
                self.calls_left_out += dropped.contents.calls();
            }
        }
    }

    pub fn finish(self, since: Timestamp) -> Report {
        let ReportFilter { session, rows, .. } = self.filter;
        let is_wanted =
            |group: &Group<SessionLists>| session.as_ref().is_none_or(|id| *id == group.id);
        let report_of = |group: Group<SessionLists>| {
            let heading = group.heading();
            group.contents.fill(heading, rows.unwrap_or(usize::MAX))
        };
        let mut sessions = Vec::from_iter(self.groups.into_all().filter(is_wanted).map(report_of));
        sessions.sort_by_key(|session| session.began);
        Report { since, sessions, calls_left_out: self.calls_left_out }
    }
}
