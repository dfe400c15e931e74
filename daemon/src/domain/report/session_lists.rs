//! What one session did, as lists of rows.

use std::{cmp::Reverse, collections::HashSet, path::Path};

use gatepost_proto::built_in::{CONNECT, OTHER_TOOLS, Shared};
use gatepost_proto::{
    AuditEntry, CallResult, CallSummary, Class, CommandSummary, ErrorCode, Name, ReportCounts,
    ReportRow, Rule, SessionReport, outcome, text,
};

use super::list::{List, Listed, add_counts, digest};
use super::remedy;
use crate::domain::{base::is_among, call::PUSH};

const MAX_TEXT_CHARS: usize = 600;
const MAY_ONLY_READ: &str = "it has no class, and may be a read";
/// The agents' own tools that search files. They have no class, since the agents declare none.
const SEARCHES: &str = "Glob Grep LSP codesearch glob grep grep_search list list_directory lsp \
    read_many_files";

const MAX_GRAVE: usize = 100;

/// The counts and the lists of a [`SessionReport`].
#[derive(Default)]
pub struct SessionLists {
    calls: ReportCounts,
    reads: ReportCounts,
    without_summary: u64,
    partly_known: u64,
    written: List,
    deleted: List,
    risky: List,
    /// The digests of the programs that had a grave risk, whose rows come first.
    grave: HashSet<u64>,
    commands: List,
    service_writes: List,
    other_tools: List,
    hosts: List,
    refused: List,
    notes: List,
}

/// An entry, with its call counted as what it came to.
#[derive(Clone, Copy)]
struct Counted<'a> {
    entry: &'a AuditEntry,
    calls: ReportCounts,
}

impl<'a> Counted<'a> {
    fn of(entry: &'a AuditEntry) -> Self {
        let mut calls = ReportCounts::default();
        let is_unanswered = |code: &str| code == ErrorCode::OutcomeUnknown.to_string();
        match (entry.result(), entry.outcome.as_deref()) {
            (None, _) => {}
            (Some(CallResult::Ran), Some(_)) => calls.ran = 1,
            (Some(CallResult::Failed), Some(code)) if !is_unanswered(code) => calls.failed = 1,
            (Some(CallResult::Refused | CallResult::Unanswered | CallResult::Unused), _) => {
                calls.refused = 1
            }
            _ => calls.unknown = 1,
        }
        Self { entry, calls }
    }

    fn row(self, text: &str, reason: Option<&str>) -> ReportRow {
        ReportRow {
            text: text::excerpt(text, MAX_TEXT_CHARS),
            reason: reason.map(|it| text::excerpt(it, MAX_TEXT_CHARS)),
            calls: self.calls,
            entries: vec![self.entry.id],
            ..ReportRow::default()
        }
    }

    fn tool(self) -> &'a str {
        self.entry.tool.as_deref().unwrap_or_default()
    }

    /// Where it connects to, if it is a connection from a sandbox.
    fn destination(self) -> Option<&'a str> {
        let is_sandbox = self.entry.profile.is_none() || self.entry.server == Some(Name::host());
        self.tool().strip_prefix(CONNECT).filter(|_| is_sandbox)
    }

    /// A request to an API is named by its method, as in `POST:/orders`.
    fn method(self) -> Option<&'a str> {
        let is_method = |word: &&str| word.bytes().all(|it| it.is_ascii_uppercase() || it == b'-');
        self.tool().split_once(':').map(|(word, _)| word).filter(is_method)
    }
}

impl SessionLists {
    /// Files are named from `project`. `rules` are those in force now.
    pub fn add(&mut self, entry: &AuditEntry, project: Option<&Path>, rules: &[Rule]) {
        let call = Counted::of(entry);
        if entry.result().is_none() {
            return self.notes.add((), call.row(&entry.ending_in_words(), None));
        }
        add_counts(&mut self.calls, call.calls);
        self.without_summary += u64::from(entry.summary.is_none() && is_told_by_summary(call));
        if call.calls.refused > 0 {
            return self.add_refusal(call, rules);
        }
        // The round that ends the call has an entry of its own.
        if entry.outcome.as_deref() == Some(outcome::INPUT_REQUIRED) {
            return;
        }
        if let Some(destination) = call.destination() {
            let host = destination.strip_suffix(":443").unwrap_or(destination);
            return self.hosts.add((), call.row(host, None));
        }
        let none = CallSummary::default();
        let summary = entry.summary.as_ref().unwrap_or(&none);
        self.partly_known += u64::from(summary.is_partial);
        summary.hosts.iter().for_each(|host| self.hosts.add((), call.row(host, None)));
        add_files(&mut self.written, call, &summary.written, project);
        add_files(&mut self.deleted, call, &summary.deleted, project);
        match summary.commands.is_empty() {
            true => self.add_tool(call, summary),
            false => self.add_commands(call, summary),
        }
    }

    fn add_refusal(&mut self, call: Counted<'_>, rules: &[Rule]) {
        let entry = call.entry;
        let row = ReportRow {
            remedy: remedy::of(entry, rules),
            is_connection: call.destination().is_some(),
            ..call.row(&entry.action_in_words(), Some(&entry.ending_in_words()))
        };
        // One rule that was missed a hundred times must not push the others off the screen.
        let kind = (row.remedy.clone(), row.reason.clone());
        self.refused.add(kind, row);
    }

    fn add_commands(&mut self, call: Counted<'_>, summary: &CallSummary) {
        for (at, command) in summary.commands.iter().enumerate() {
            let before = summary.commands[..at].last();
            let program = &command.program;
            if command.writes_to_service {
                self.service_writes.add(program, call.row(&command.text, None));
            }
            match &command.risk {
                Some(risk) => {
                    let reason = format!("it {risk}");
                    if command.is_grave && self.grave.len() < MAX_GRAVE {
                        self.grave.insert(digest(program));
                    }
                    self.risky.add(program, call.row(&command.text, Some(&reason)));
                }
                None if command.operator.as_deref() == Some(CommandSummary::ALTERNATIVE)
                    && before.is_some_and(|it| it.program == *program && it.risk.is_none()) => {}
                None if command.only_reads => add_counts(&mut self.reads, call.calls),
                None => self.commands.add((), call.row(program, None)),
            }
        }
    }

    fn add_tool(&mut self, call: Counted<'_>, summary: &CallSummary) {
        let entry = call.entry;
        let tool = call.tool();
        let changes_files = !summary.written.is_empty() || !summary.deleted.is_empty();
        let is_agents_own = entry.server == Some(Name::host());
        let shared = Shared::named(tool).filter(|_| is_agents_own);
        let is_built_in = shared.is_some() || is_agents_own && is_among(OTHER_TOOLS, tool);
        let is_unclassified = matches!(entry.class, None | Some(Class::Unknown));
        let has_targets = !summary.targets.is_empty() || !summary.named.is_empty();
        let only_reads = entry.class == Some(Class::Read)
            || matches!(shared, Some(Shared::Read | Shared::Fetch))
            || is_agents_own && is_among(SEARCHES, tool)
            || is_unclassified && !has_targets && !summary.read.is_empty();

        if changes_files && is_agents_own && (is_built_in || !has_targets) {
            // The lists of files say all that it did.
        } else if changes_files && !has_targets {
            let name = format!("{}/{tool}", entry.server.as_deref().unwrap_or_default());
            self.service_writes.add((&entry.server, tool), call.row(&name, None));
        } else if only_reads && !changes_files {
            add_counts(&mut self.reads, call.calls);
        } else if is_built_in || is_agents_own && !has_targets {
            self.other_tools.add((), call.row(tool, None));
        } else {
            let may_only_read = is_unclassified && call.method().is_none() && !changes_files;
            let mut action = entry.action_in_words();
            // An older entry has the refs of a push only as its detail.
            if entry.summary.is_none() && call.method().is_some_and(|it| it.starts_with(PUSH)) {
                action.extend(entry.detail.iter().map(|refs| format!(" {refs}")));
            }
            let kind = (&entry.server, call.method().unwrap_or(tool));
            self.service_writes
                .add(kind, call.row(&action, may_only_read.then_some(MAY_ONLY_READ)));
        }
    }

    pub fn absorb(&mut self, other: Self) {
        add_counts(&mut self.calls, other.calls);
        add_counts(&mut self.reads, other.reads);
        self.without_summary += other.without_summary;
        self.partly_known += other.partly_known;
        self.written.absorb(other.written);
        self.deleted.absorb(other.deleted);
        self.risky.absorb(other.risky);
        self.grave.extend(other.grave.into_iter().take(MAX_GRAVE - self.grave.len()));
        self.commands.absorb(other.commands);
        self.service_writes.absorb(other.service_writes);
        self.other_tools.absorb(other.other_tools);
        self.hosts.absorb(other.hosts);
        self.refused.absorb(other.refused);
        self.notes.absorb(other.notes);
    }

    pub fn calls(&self) -> u64 {
        self.calls.total()
    }

    pub fn bytes(&self) -> usize {
        let lists = [
            &self.written,
            &self.deleted,
            &self.risky,
            &self.commands,
            &self.service_writes,
            &self.other_tools,
            &self.hosts,
            &self.refused,
            &self.notes,
        ];
        lists.into_iter().map(List::bytes).sum()
    }

    /// Each list gets at most `limit` rows.
    pub fn fill(self, heading: SessionReport, limit: usize) -> SessionReport {
        let by_path = |it: &Listed| (Path::new(&it.row.text).is_relative(), it.row.text.clone());
        let by_count = |it: &Listed| Reverse(it.row.calls.total());
        let by_kind = |it: &Listed| it.place_in_kind;
        let sure_first = |it: &Listed| (it.row.reason.is_some(), it.place_in_kind);
        SessionReport {
            calls: self.calls,
            reads: self.reads,
            without_summary: self.without_summary,
            partly_known: self.partly_known,
            written: self.written.finish(limit, by_path),
            deleted: self.deleted.finish(limit, by_path),
            risky: self
                .risky
                .finish(limit, |it| (!self.grave.contains(&it.kind), it.place_in_kind)),
            commands: self.commands.finish(limit, by_count),
            service_writes: self.service_writes.finish(limit, sure_first),
            other_tools: self.other_tools.finish(limit, by_count),
            hosts: self.hosts.finish(limit, by_count),
            refused: self.refused.finish(limit, by_kind),
            notes: self.notes.finish(limit, by_kind),
            ..heading
        }
    }
}

/// The name of a connection or a request says where it goes.
fn is_told_by_summary(call: Counted<'_>) -> bool {
    call.destination().is_none() && call.method().is_none()
}

fn add_files(list: &mut List, call: Counted<'_>, paths: &[String], project: Option<&Path>) {
    for path in paths.iter().map(Path::new) {
        let inside = project.and_then(|project| path.strip_prefix(project).ok());
        let inside = inside.filter(|it| !it.as_os_str().is_empty());
        // Each place outside the project is a kind of its own, so a full list still takes it.
        let kind = inside.is_none().then(|| path.parent());
        list.add(kind, call.row(&inside.unwrap_or(path).to_string_lossy(), None));
    }
}
