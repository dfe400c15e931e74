//! `gatepost report`, and the report with which a run ends.

mod screen;

use clap::Args;
use gatepost_proto::{Name, ReportFilter, Result, SessionReport};
use jiff::Timestamp;
use screen::{Screen, Size};

use super::{candidates, output, paste, since::Since};
use crate::Control;

const USUAL_PERIOD: &str = "12h";

#[derive(Args)]
pub struct Report {
    /// How far back, such as 2h, yesterday, 22:00 or 2026-03-01
    #[arg(long, value_name = "TIME", default_value = USUAL_PERIOD)]
    since: Since,
    /// Only this profile
    #[arg(long)]
    #[arg(add = candidates::profiles())]
    profile: Option<Name>,
    /// Only this session, with its lists in full
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    session: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Report {
    pub fn run(self) -> Result<()> {
        let size = if self.session.is_some() { Size::WHOLE } else { Size::SCREEN };
        let filter = ReportFilter::default()
            .with_since(self.since.moment)
            .with_profile(self.profile.clone())
            .with_session(self.session.clone())
            .with_rows((!self.json && self.session.is_none()).then_some(size.words));
        let report = Control::from_env()?.report(&filter)?;
        if self.json {
            return output::json(&report);
        }
        let screens = report.sessions.iter().map(|session| self.lines(session, size).join("\n"));
        match report.sessions.is_empty() {
            true => output::note(self.nothing_found()),
            false => output::say(Vec::from_iter(screens).join("\n\n"))?,
        }
        if report.calls_left_out > 0 {
            output::warn(&format!(
                "{} earlier calls did not fit in this report; narrow it with --since or --profile",
                report.calls_left_out
            ));
        }
        Ok(())
    }

    fn lines(&self, session: &SessionReport, size: Size) -> Vec<String> {
        let mut screen = Screen::of(session, size);
        let id = paste::word(&session.id);
        let since = paste::word(&self.since.written);
        if screen.is_cut && self.session.is_none() {
            let since = (since != USUAL_PERIOD).then(|| format!(" --since {since}"));
            let since = since.unwrap_or_default();
            screen.command("The rest", &format!("gatepost report --session {id}{since}"));
        }
        if screen.is_cut || self.session.is_some() {
            let audit = match (session.is_joined, &session.profile) {
                (false, _) => format!("--session {id}"),
                (true, Some(profile)) => format!("--profile {profile} --since {since}"),
                (true, None) => format!("--tool 'connect:*' --since {since}"),
            };
            screen.command("Entries", &format!("gatepost audit {audit}"));
        }
        [screen::heading(session), screen.lines].concat()
    }

    fn nothing_found(&self) -> String {
        let whose = match (&self.session, &self.profile) {
            (Some(_), _) => " of that session".to_owned(),
            (None, Some(profile)) => format!(" of profile {profile}"),
            (None, None) => String::new(),
        };
        let since = screen::day_and_time(self.since.moment);
        format!("The log has no call{whose} since {since}. To look further back, use --since.")
    }
}

/// What a run did since it `began`, less the refused hosts and the notes that `run` tells by itself.
/// There are no lines if nothing else was logged.
pub fn of_run(control: &Control, run: &Name, began: Timestamp) -> Result<Vec<String>> {
    let id = format!("run:{run}");
    let filter = ReportFilter::default().with_since(began).with_session(id.clone());
    let Some(mut session) = control.report(&filter)?.sessions.pop() else { return Ok(Vec::new()) };
    let is_cut = session.refused.more > 0;
    session.refused.rows.retain(|row| !row.is_connection);
    session.notes = Default::default();
    let has_only_refused_hosts =
        session.calls.refused == session.calls.total() && session.refused.rows.is_empty();
    if has_only_refused_hosts && !is_cut {
        return Ok(Vec::new());
    }
    let mut screen = Screen::of(&session, Size::SHORT);
    if screen.is_cut {
        // The command must still reach back to the start of the run if it is typed an hour from now.
        let hours = Timestamp::now().duration_since(began).as_hours();
        let since = if hours < 11 { String::new() } else { format!(" --since {began:.0}") };
        screen.command("The rest", &format!("gatepost report --session {id}{since}"));
    }
    let heading = format!("gatepost: This run made {}", screen::totals(session.calls));
    Ok([screen::wrapped(&heading, 0), screen.lines].concat())
}
