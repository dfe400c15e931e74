//! Putting an agent's hooks into its files, and finding them there again.

use std::path::Path;

use gatepost_proto::{Error, ErrorCode, Result, Rule};

use super::ledger::Ledger;
use crate::{
    agents::{Folders, Host, Obstacle, Reach, Settings},
    documents::{self, Edit, Edits, Purpose, Step},
};

/// The hooks that an agent is to have.
#[derive(Clone)]
pub struct Installation {
    pub host: Host,
    pub reach: Reach,
    pub edits: Edits,
}

impl Installation {
    /// Nothing if the agent has hooks that reach as far as is `wanted` and possible, or can have none.
    pub fn lacking(
        host: Host,
        wanted: Reach,
        ledger: &Ledger,
        settings: &Settings,
    ) -> Result<Option<Self>> {
        let Some(hooks) = host.hooks() else { return Ok(None) };
        let reach = wanted.min(hooks.reach());
        (installed(host, ledger) < Some(reach)).then(|| Self::of(host, reach, settings)).transpose()
    }

    pub fn of(host: Host, reach: Reach, settings: &Settings) -> Result<Self> {
        Ok(Self { host, reach, edits: host.required_hooks()?.edits(reach, settings)? })
    }

    /// Whether the agent's files have all of them.
    pub fn is_made(&self) -> Result<bool> {
        self.edits
            .iter()
            .try_fold(true, |is_made, (file, step)| Ok(is_made && step.edit.is_made_in(file)?))
    }

    /// Applies them, and notes that a rule brought them and no choice of the person's.
    pub fn apply_for_rule(self, ledger: &mut Ledger) -> Result<()> {
        if !ledger.made.hooked_by_rule.contains(&self.host) {
            ledger.made.hooked_by_rule.push(self.host);
        }
        self.apply(ledger).and_then(|()| ledger.save())
    }

    /// Earlier hooks of Gatepost's make way.
    pub fn apply(self, ledger: &mut Ledger) -> Result<()> {
        let Self { host, edits, .. } = self;
        let is_wanted =
            |file: &Path, step: &Step| edits.iter().any(|it| it.0 == file && it.1 == *step);
        ledger.retract(host, |file, step| is_hook(host, file, step) && !is_wanted(file, step))?;
        for (file, step) in &edits {
            if let Edit::File { text } = &step.edit
                && documents::read(file)?
                    .is_some_and(|own| !own.is_empty() && own != text.as_bytes())
            {
                let message =
                    format!("{} is there, and is not as Gatepost writes it", file.display());
                return Err(Error::new(
                    ErrorCode::AlreadyExists,
                    message,
                    "move it away, then run this again",
                ));
            }
        }
        ledger.write_all(host, edits)
    }
}

pub fn is_hook(host: Host, file: &Path, step: &Step) -> bool {
    reach_of(host, file, step).is_some()
}

pub fn installed(host: Host, ledger: &Ledger) -> Option<Reach> {
    ledger.steps(host).filter_map(|(change, step)| reach_of(host, &change.file, step)).max()
}

/// Whether one of the rules restricts this agent's own tools.
pub fn are_needed(rules: &[Rule], host: Host) -> bool {
    rules.iter().any(|rule| {
        rule.needs_hook()
            && rule.profile.as_ref().is_none_or(|profile| **profile == host.to_string())
    })
}

/// Whether the person chose to bring this agent's own tools to the gate. Where an agent's hooks can
/// only refuse, those that a rule brought look the same, and earlier releases did not record that.
pub fn were_chosen(host: Host, ledger: &Ledger, rules: &[Rule]) -> bool {
    match installed(host, ledger) {
        Some(Reach::Questions) => true,
        Some(Reach::Blocks) => {
            host.hooks().is_some_and(|hooks| hooks.reach() == Reach::Blocks)
                && !ledger.made.hooked_by_rule.contains(&host)
                && !are_needed(rules, host)
        }
        None => false,
    }
}

/// Why no rule holds for the own tools of a connected agent, in the project that this command runs in.
pub fn obstacle(host: Host, ledger: &Ledger, folders: &Folders) -> Option<Obstacle> {
    let obstacle =
        |cause: &str, fix: &str| Some(Obstacle { cause: cause.to_owned(), fix: fix.to_owned() });
    match host.hooks() {
        None => obstacle("Gatepost has no hook for it", "refuse those calls in its own settings"),
        Some(_) if installed(host, ledger).is_none() => {
            obstacle("it has no hook", "gatepost setup")
        }
        Some(hooks) => hooks
            .obstacle(&Settings::new(folders))
            .unwrap_or_else(|error| obstacle(&error.message, &error.hint)),
    }
}

/// Hooks have no purpose of their own in the ledger, so the agent's module tells them by their form.
fn reach_of(host: Host, file: &Path, step: &Step) -> Option<Reach> {
    host.hooks()?.reach_of(file, &step.edit).filter(|_| step.purpose == Purpose::Structure)
}
