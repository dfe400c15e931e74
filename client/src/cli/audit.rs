use clap::Args;
use gatepost_proto::{
    AuditEntries, AuditEntry, AuditFilter, AuditKind, Decision, Error, ErrorCode, Name, NarrowRule,
    Result, text,
};
use indexmap::IndexMap;
use jiff::{Timestamp, tz::TimeZone};

use super::{candidates, output, paste, since::Since, values::word};
use crate::Control;

const USUAL_COUNT: usize = 100;

#[derive(Args)]
pub struct Audit {
    /// Only entries that have each of these words
    #[arg(value_name = "WORDS")]
    words: Vec<String>,
    /// The same as giving the words by themselves
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this profile
    #[arg(long)]
    #[arg(add = candidates::profiles())]
    profile: Option<Name>,
    /// Only this server or API
    #[arg(long, value_name = "LABEL")]
    #[arg(add = candidates::labels())]
    server: Option<Name>,
    /// Only tools that match
    #[arg(long, value_name = "GLOB")]
    tool: Option<String>,
    /// call, sign_in, token or policy
    #[arg(long, value_parser = kind)]
    kind: Option<AuditKind>,
    /// allowed, approved, denied, blocked, hidden, missed, waiting, expired, withdrawn or refused
    #[arg(long, value_parser = word::<Decision>)]
    decision: Option<Decision>,
    /// Only this far back, such as 12h, yesterday, 22:00 or 2026-03-01
    #[arg(long, value_name = "TIME")]
    since: Option<Since>,
    /// How many of the latest entries [default: 100, or 10000 with --missed]
    #[arg(short = 'n', long)]
    limit: Option<usize>,
    /// The calls that did not run for want of a yes, and the rules that would allow them
    #[arg(long, conflicts_with_all = ["kind", "decision"])]
    missed: bool,
    /// Go on printing entries as they are finished
    #[arg(short, long)]
    follow: bool,
    /// Print JSON; with --follow, a line for each entry
    #[arg(long)]
    json: bool,
}

impl Audit {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let mut filter = self.filter();
        if self.follow {
            let print = |entry: AuditEntry| match self.json {
                true => output::say(output::one_line(&entry)),
                false => output::say(lines(&entry)),
            };
            filter.limit = Some(self.limit.unwrap_or(10));
            control.follow_audit(&filter)?.try_for_each(print)?;
            let (message, hint) =
                ("the daemon has stopped", "run the command again, which starts it");
            return Err(Error::new(ErrorCode::DaemonUnavailable, message, hint).retryable());
        }
        let usual = if self.missed { AuditFilter::MAX_LIMIT } else { USUAL_COUNT };
        let entries = latest(&control, filter, self.limit.unwrap_or(usual))?;
        match (self.json, self.missed) {
            (true, _) => output::json(&AuditEntries { entries }),
            _ if entries.is_empty() => {
                output::note(if self.missed { "Nothing was missed." } else { "No entry matches." });
                Ok(())
            }
            (_, true) => output::say(missed(&entries)),
            (_, false) => output::say(Vec::from_iter(entries.iter().map(lines)).join("\n")),
        }
    }

    fn filter(&self) -> AuditFilter {
        let mut filter = AuditFilter::default();
        filter.since = self.since.as_ref().map(|since| since.moment);
        filter.decision = self.decision;
        filter.missed = self.missed;
        filter.kind = self.kind;
        filter.tool = self.tool.clone();
        filter.profile = self.profile.clone();
        filter.server = self.server.clone();
        let words = Vec::from_iter(self.words.iter().chain(&self.search).cloned());
        filter.search = (!words.is_empty()).then(|| words.join(" "));
        filter.session = self.session.clone();
        filter
    }
}

fn kind(text: &str) -> Result<AuditKind, &'static str> {
    let kind = word(text).ok().filter(|&kind| kind != AuditKind::Gap);
    kind.ok_or("expected call, sign_in, token or policy")
}

fn latest(control: &Control, mut filter: AuditFilter, count: usize) -> Result<Vec<AuditEntry>> {
    let mut entries = Vec::new();
    loop {
        let wanted = (count - entries.len()).min(AuditFilter::MAX_LIMIT);
        filter.limit = Some(wanted);
        let earlier = control.audit(&filter)?.entries;
        let is_all = earlier.len() < wanted;
        entries.splice(0..0, earlier);
        if is_all || entries.len() >= count {
            return Ok(entries);
        }
        filter.before = entries.first().map(|entry| entry.id);
    }
}

/// What was done stands on the first line, and what came of it below.
fn lines(entry: &AuditEntry) -> String {
    let mut ending = entry.ending_in_words();
    let profile = entry.profile.as_ref().map(Name::to_string);
    let subject = match entry.kind {
        AuditKind::Call => entry.action_in_words(),
        _ => {
            let parts = [entry.action_in_words(), std::mem::take(&mut ending)];
            Vec::from_iter(parts.into_iter().filter(|it| !it.is_empty())).join(": ")
        }
    };
    let first = [Some(local(entry.time)), profile, Some(subject)];
    let first = Vec::from_iter(first.into_iter().flatten()).join("  ");
    let arguments = entry.arguments.as_ref().map(output::one_line);
    let below = [Some(ending), arguments].into_iter().flatten().filter(|it| !it.is_empty());
    let all = [first].into_iter().chain(below.map(|it| format!("    {it}")));
    Vec::from_iter(all.map(|line| text::visible(&line))).join("\n")
}

/// The calls that would be allowed by one rule stand together, with the last of them named.
fn missed(entries: &[AuditEntry]) -> String {
    let mut wanted: IndexMap<(String, String), (usize, &AuditEntry)> = IndexMap::new();
    for entry in entries {
        let key = match (allow_command(entry), &entry.why_no_allow) {
            (Some(command), _) => (command, String::new()),
            (None, why) => (why.clone().unwrap_or_default(), entry.action_in_words()),
        };
        let (count, last) = wanted.entry(key).or_insert((0, entry));
        *count += 1;
        *last = entry;
    }
    let lines = |((remedy, _), (count, last)): ((String, String), (usize, &AuditEntry))| {
        let calls = output::counted(count, "call");
        let time = local(last.time);
        let action = text::visible(&last.action_in_words());
        format!("{calls}, last at {time}: {action}\n    {}", text::visible(&remedy))
    };
    Vec::from_iter(wanted.into_iter().map(lines)).join("\n")
}

fn allow_command(entry: &AuditEntry) -> Option<String> {
    let rule = NarrowRule {
        calls: entry.would_allow.clone()?,
        conditions: entry.would_allow_where.clone(),
        only: entry.would_allow_only.clone(),
    };
    Some(paste::allow(&rule, entry.profile.as_ref()))
}

fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
