use clap::Args;
use gatepost_proto::{
    AuditEntries, AuditEntry, AuditFilter, AuditKind, Decision, Error, ErrorCode, Name, Period,
    Result, text,
};
use indexmap::IndexMap;
use jiff::{Timestamp, tz::TimeZone};

use super::{candidates, output, values::word};
use crate::{Control, adopt::shell};

const USUAL_COUNT: usize = 100;

#[derive(Args)]
pub struct Audit {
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
    /// Only this far back, such as 12h
    #[arg(long, value_name = "TIME")]
    since: Option<Period>,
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
        let (control, mut filter) = (Control::from_env()?, self.filter()?);
        if self.follow {
            let print = |entry: AuditEntry| match self.json {
                true => output::say(output::one_line(&entry)),
                false => output::say(output::table(&[row(&entry)], "")),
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
            (_, true) => output::say(output::table(&missed(&entries), "")),
            (_, false) => {
                output::say(output::table(&entries.iter().map(row).collect::<Vec<_>>(), ""))
            }
        }
    }

    fn filter(&self) -> Result<AuditFilter> {
        let since = self.since.map(|since| Timestamp::now().checked_sub(since.get()));
        let mut filter = AuditFilter::default();
        filter.since = since.transpose().map_err(Error::internal)?;
        (filter.decision, filter.missed) = (self.decision, self.missed);
        (filter.kind, filter.tool) = (self.kind, self.tool.clone());
        (filter.profile, filter.server) = (self.profile.clone(), self.server.clone());
        Ok(filter)
    }
}

fn kind(text: &str) -> Result<AuditKind, &'static str> {
    let kind = word(&text.replace('-', "_")).ok().filter(|&kind| kind != AuditKind::Gap);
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

fn row(entry: &AuditEntry) -> Vec<String> {
    let shown = |value: Option<String>| value.unwrap_or_default();
    let subject =
        [entry.server.as_deref(), entry.tool.as_deref()].into_iter().flatten().collect::<Vec<_>>();
    let what = [
        entry.decision.map(|decision| decision.to_string()),
        entry.by.map(|by| format!("by {}", by.to_string().replace('_', " "))),
        entry.rule.clone().map(|rule| match entry.conditions.is_empty() {
            true => rule,
            false => format!("{rule} ({})", entry.conditions.join("; ")),
        }),
    ];
    let result = [
        entry.outcome.clone(),
        entry.duration_ms.map(|ms| format!("in {ms} ms")),
        entry.detail.clone(),
    ];
    let words =
        |parts: [Option<String>; 3]| parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let told = [words(what), words(result), shown(entry.arguments.as_ref().map(output::one_line))];
    vec![
        local(entry.time),
        entry.kind.to_string(),
        shown(entry.profile.as_ref().map(Name::to_string)),
        subject.join("/"),
        told.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": "),
    ]
}

/// A row for each rule that a profile wanted.
fn missed(entries: &[AuditEntry]) -> Vec<Vec<String>> {
    let mut wanted: IndexMap<String, (usize, Timestamp)> = IndexMap::new();
    for entry in entries {
        if let Some(rule) = &entry.would_allow {
            let profile = entry.profile.iter().map(|profile| format!(" --profile {profile}"));
            let conditions =
                entry.would_allow_where.iter().map(|it| format!(" --where {}", quoted(it)));
            // No text that a model reads names a command that allows.
            let start = if shell::agent().is_some() { "" } else { "gatepost allow " };
            let command =
                format!("{start}{}{}", quoted(rule), String::from_iter(conditions.chain(profile)));
            let (count, last) = wanted.entry(command).or_default();
            (*count, *last) = (*count + 1, entry.time);
        }
    }
    let row = |(command, (count, last)): (String, (usize, Timestamp))| {
        vec![output::counted(count, "call"), format!("last at {}", local(last)), command]
    };
    wanted.into_iter().map(row).collect()
}

/// The text is a server's or an agent's choice, and its line is made to be pasted.
fn quoted(word: &str) -> String {
    format!("'{}'", text::visible(word).replace('\'', r"'\''"))
}

fn local(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}
