//! `gatepost watch`: the inbox on a terminal, or a line for each event.

mod condition_line;
mod feed;
mod inbox;
mod keys;
mod line_editor;
mod lines;
mod preview;
mod screen;
mod search;
mod wrap;

use std::{
    env,
    io::{self, IsTerminal},
};

use clap::Args;
use gatepost_proto::Result;

use super::output;
use crate::Control;

#[derive(Args)]
pub struct Watch {
    /// Print each event as a line of JSON, and ask nothing
    #[arg(long)]
    json: bool,
}

impl Watch {
    pub fn run(self) -> Result<()> {
        let control = Control::from_env()?;
        let events = feed::lasting(&control, Control::events)?;
        let is_dumb = env::var_os("TERM").is_some_and(|term| term == "dumb");
        if !self.json && !is_dumb && io::stdin().is_terminal() && io::stdout().is_terminal() {
            return screen::run(control.without_starting(), events);
        }
        for event in events {
            match event {
                Some(event) if self.json => output::say(output::one_line(&event))?,
                Some(event) => lines::of(&event).into_iter().try_for_each(output::say)?,
                None => output::note("The daemon has stopped. Waiting for it to start again."),
            }
        }
        Ok(())
    }
}
