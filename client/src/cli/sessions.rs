use clap::{Args, Subcommand};
use gatepost_proto::{OpenSession, OpenSessions, Result};
use jiff::tz::TimeZone;

use super::{candidates, output};
use crate::Control;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Sessions {
    #[command(subcommand)]
    change: Option<Change>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Subcommand)]
enum Change {
    /// End a session, with its waiting and running calls and session answers. Its agent can open a new one
    End {
        #[arg(add = candidates::sessions())]
        id: String,
    },
}

impl Sessions {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        if let Some(Change::End { id }) = self.change {
            return end(&control, id.trim());
        }
        let open = control.sessions()?;
        if self.json {
            return output::json(&open);
        }
        let table = |sessions: &[OpenSession]| {
            output::table(&Vec::from_iter(sessions.iter().map(|it| row(it, &open))), "")
        };
        if open.sessions.is_empty() {
            output::note("No agent is connected.");
        } else {
            output::say(table(&open.sessions))?;
        }
        if !open.quiet.is_empty() {
            output::say(format!("\nQuiet, so their agents may have left\n{}", table(&open.quiet)))?;
        }
        Ok(())
    }
}

fn end(control: &Control, id: &str) -> Result<()> {
    let running = running_in(id, &control.sessions()?);
    control.end_session(id)?;
    output::note("Ended.");
    if running > 0 {
        let calls = output::counted(running, "running call");
        output::warn(&format!("that stopped {calls}, which may have taken effect"));
    }
    Ok(())
}

fn running_in(session: &str, open: &OpenSessions) -> usize {
    open.running.iter().filter(|call| call.session == session).count()
}

fn row(session: &OpenSession, open: &OpenSessions) -> Vec<String> {
    let local = |time, format| TimeZone::system().to_datetime(time).strftime(format).to_string();
    let counts = [(session.waiting, "waiting"), (running_in(&session.id, open), "running")];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    let mut state = Vec::from_iter(counts.map(|(count, word)| format!("{count} {word}")));
    state.extend(session.last_heard.map(|time| local(time, "last heard %R")));
    vec![
        session.id.clone(),
        format!("profile {}, mode {}", session.profile, session.mode),
        session.client.clone().unwrap_or_default(),
        local(session.since, "since %F %R"),
        session.workspace.iter().map(|path| path.display().to_string()).collect(),
        state.join(", "),
    ]
}
