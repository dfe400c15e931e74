//! Carrying out a plan.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use gatepost_proto::{AddProfile, Error, ErrorCode, Name, Result};

use super::{AgentPlan, Plan, connection::Connection};
use crate::{
    adopt::{
        api_tools,
        console::Target,
        hooks::{self, Installation},
        ledger::Connected,
        link::Link,
        restriction::Restriction,
    },
    agents::{Host, Obstacle, Reach, Settings},
    documents::{Edits, Place, Step, by_file},
};

/// A label, and the project in which it is tried.
pub type Trial = (Name, Option<PathBuf>);
/// The tools that each trial listed.
pub type Tried = HashMap<Trial, Result<Vec<String>>>;

#[derive(Default)]
pub struct Applied {
    /// The agents that were given an entry.
    pub connected: Vec<Host>,
    /// The servers of those entries.
    pub servers: BTreeSet<Trial>,
    /// What went wrong for one agent did not keep the others from their turn.
    pub failures: Vec<Error>,
}

impl Plan {
    /// `try_servers` sees each server work through Gatepost before an agent is made to rely on that.
    pub fn apply(
        mut self,
        target: &mut Target,
        try_servers: impl FnOnce(Vec<Trial>) -> Tried,
    ) -> Result<Applied> {
        let mended = self.repairs.len();
        for repair in self.repairs.drain(..) {
            repair.apply(target.ledger, target.control)?;
        }
        if mended > 0 {
            let settings = if mended == 1 { "setting" } else { "settings" };
            target.console.note(&format!(
                "Mended {mended} {settings}. An agent that is running needs a restart."
            ));
        }
        for label in &self.api_tools {
            api_tools::switch(label, true, target.control, target.ledger)?;
            target.console.note(&format!("{label} now has tools."));
        }
        let failed = self.import.apply(self.choices.storing, target)?;
        self.keep(|connection| {
            connection.forget_labels(&failed);
            connection.link.label.as_ref().is_none_or(|label| !failed.contains(label))
        });
        let trials = BTreeSet::from_iter(self.connections().filter_map(|it| trial_of(&it.link)));
        let tried = try_servers(trials.into_iter().collect());
        self.drop_failed(&tried, target);
        self.drop_outdated(target);

        let mut applied = Applied::default();
        let mut failure = None;
        for agent in self.agents {
            let mut writer = Writer { host: agent.host(), target, written: Vec::new() };
            failure = writer.apply(agent, &tried, &mut applied)?.or(failure);
        }
        applied.failures.extend(failure.filter(|_| applied.connected.is_empty()));
        Ok(applied)
    }

    fn keep(&mut self, mut is_kept: impl FnMut(&mut Connection) -> bool) {
        self.agents.iter_mut().for_each(|agent| agent.connections.retain_mut(&mut is_kept));
    }

    fn drop_failed(&mut self, tried: &Tried, target: &Target) {
        // A server that several agents were to be given is named once.
        let replacing = self.connections().map(|it| &it.link).filter(|link| !link.is_extra());
        let mut named = HashSet::<_>::from_iter(replacing.map(|link| link.label.clone()));
        self.keep(|Connection { link, .. }| {
            let Some(trial) = trial_of(link) else { return true };
            let Some(Err(error)) = tried.get(&trial) else { return tried.contains_key(&trial) };
            if !link.is_extra() || named.insert(link.label.clone()) {
                let reason = format!("{error}; {}, then run this again", error.hint);
                target.console.warn(&link.why_not_made(&reason, target.folders));
                if !error.needs_sign_in() {
                    target.console.show_log(&trial.0);
                }
            }
            false
        });
    }

    /// The person may have edited an agent's files while they were signing in.
    fn drop_outdated(&mut self, target: &Target) {
        let live = Settings::new(target.folders);
        let own = target.ledger.settings(target.folders);
        self.keep(|connection| {
            let reason = match connection.is_current(&live, &own) {
                Ok(true) => return true,
                Ok(false) => "its file was changed meanwhile; run this again".to_owned(),
                Err(error) => format!("{error}; {}", error.hint),
            };
            target.console.warn(&connection.link.why_not_made(&reason, target.folders));
            false
        });
    }
}

/// Writes the files of one agent.
struct Writer<'a, 'b> {
    host: Host,
    target: &'a mut Target<'b>,
    /// The files that the person has been told of.
    written: Vec<PathBuf>,
}

impl Writer<'_, '_> {
    /// Also gives the last failure to write an entry.
    fn apply(
        &mut self,
        mut agent: AgentPlan,
        tried: &Tried,
        applied: &mut Applied,
    ) -> Result<Option<Error>> {
        let earlier = self.target.ledger.agent(self.host);
        if agent.connections.is_empty() && earlier.is_none() {
            agent.protections.clear();
        }
        let has_rules = !agent.protections.is_empty() || !agent.careful_rules.is_empty();
        if !agent.connections.is_empty() || agent.hooks.is_some() || has_rules {
            self.make_profile()?;
        }
        // These come before the entries, so no server reaches the files in between.
        self.protect(&agent.protections);
        let failure = self.write_entries(&mut agent);
        let is_connecting = !agent.connections.is_empty();
        if is_connecting {
            applied.connected.push(self.host);
            applied.servers.extend(agent.connections.iter().filter_map(|it| trial_of(&it.link)));
        }
        self.hand_over(&agent.connections, tried)?;
        let has_hooks = agent.hooks.is_some_and(|hooks| {
            self.install(hooks, agent.are_hooks_chosen)
                .map_err(|error| applied.failures.push(error))
                .is_ok()
        });
        if hooks::installed(self.host, self.target.ledger).is_some() {
            applied.failures.extend(self.give_careful_set(&agent.careful_rules).err());
        }
        if is_connecting || has_hooks && earlier.is_none() {
            self.write_or_warn(agent.guards);
            self.target.ledger.note_agent(agent.record)?;
        } else if let Some(earlier) = earlier.filter(|it| it.takes_all != agent.record.takes_all) {
            self.target
                .ledger
                .note_agent(Connected { takes_all: agent.record.takes_all, ..earlier })?;
        }
        Ok(failure)
    }

    fn make_profile(&mut self) -> Result<()> {
        match self.target.control.add_profile(&AddProfile::new(self.host.profile()?)) {
            Err(error) if error.code == ErrorCode::AlreadyExists => Ok(()),
            made => made.and_then(|_| {
                self.target.ledger.made.profiles.push(self.host);
                self.target.ledger.save()
            }),
        }
    }

    /// A connection whose file cannot be written is named and taken out.
    fn write_entries(&mut self, agent: &mut AgentPlan) -> Option<Error> {
        if !agent.connections.is_empty() {
            self.write_or_warn(agent.first_edits.clone());
        }
        let mut failure = None;
        for (file, steps) in by_file(agent.connections.iter().map(|it| it.entry.clone()).collect())
        {
            let Err(error) = self.write(&file, steps) else { continue };
            for Connection { link, .. } in
                agent.connections.extract_if(.., |it| it.link.file == file)
            {
                let reason = format!("{error}; {}", error.hint);
                self.target.console.warn(&link.why_not_made(&reason, self.target.folders));
            }
            failure = Some(error);
        }
        failure
    }

    /// This follows the entries, so the agent never stops asking about a server that is outside the gate.
    fn hand_over(&mut self, connections: &[Connection], tried: &Tried) -> Result<()> {
        let replaced = HashSet::<Place>::from_iter(connections.iter().map(|it| it.link.place()));
        let mut edits = Edits::new();
        let mut rules = Vec::new();
        for connection in connections {
            let link = &connection.link;
            let tools = trial_of(link)
                .and_then(|trial| tried.get(&trial)?.as_deref().ok())
                .unwrap_or_default();
            rules.extend(connection.rules(tools)?);
            let handover = connection.handover(tools);
            if connection
                .handover_covers
                .iter()
                .flat_map(|it| it.iter())
                .all(|entry| replaced.contains(entry))
            {
                edits.extend(handover);
            } else if !handover.is_empty() {
                self.target.console.warn(&format!(
                    "{} goes on asking about {}, since a server of that name stays outside the gate",
                    link.host, link.name
                ));
            }
        }
        self.write_or_warn(edits);
        for rule in rules {
            match self.target.control.make_rule(&rule) {
                Ok(rule) => {
                    self.target.console.note(&format!(
                        "Allowed {}/{} for {}",
                        rule.label, rule.pattern, self.host
                    ));
                    self.target.ledger.made.rules.push((self.host, rule.id));
                }
                Err(error) => self.target.console.warn(&format!("{error}; {}", error.hint)),
            }
        }
        Ok(())
    }

    /// A pattern that the daemon does not take costs only its own protection.
    fn protect(&mut self, protections: &[Restriction]) {
        let Target { control, ledger, console, .. } = self.target;
        let host = self.host;
        for protection in protections {
            let name = &protection.name;
            match protection.give(&[], control, ledger) {
                Ok(()) => console.note(&format!("Gave {host} the rule to {name}")),
                Err(error) => console
                    .warn(&format!("{host} lacks the rule to {name}: {error}; {}", error.hint)),
            }
        }
    }

    fn give_careful_set(&mut self, rules: &[Restriction]) -> Result<()> {
        if rules.is_empty() {
            return Ok(());
        }
        let Target { control, ledger, console, .. } = self.target;
        let existing = control.rules()?.rules;
        rules.iter().try_for_each(|rule| rule.give(&existing, control, ledger))?;
        console.note(&format!("Gave {} the careful set, which gatepost rules lists.", self.host));
        Ok(())
    }

    fn install(&mut self, hooks: Installation, are_chosen: bool) -> Result<()> {
        let Installation { host, reach, .. } = hooks;
        let file = hooks.edits.first().map(|(file, _)| file.clone());
        match are_chosen {
            true => hooks.apply(self.target.ledger)?,
            false => hooks.apply_for_rule(self.target.ledger)?,
        }
        if let Some(file) = file.filter(|file| !self.written.contains(file)) {
            self.target.console.note(&format!("Wrote {}", self.target.folders.shown(&file)));
        }
        self.target.console.note(&match reach {
            Reach::Blocks => format!("Blocks, asks and protections now hold for the built-in tools of {host}, from its next start. It still asks by itself."),
            Reach::Questions => format!("The built-in tools of {host} now ask in the inbox and obey your rules, from its next start."),
        });
        if let Some(Obstacle { cause, fix }) =
            hooks::obstacle(host, self.target.ledger, self.target.folders)
        {
            self.target
                .console
                .warn(&format!("{host} will not run them yet, since {cause}; {fix}"));
        }
        Ok(())
    }

    fn write_or_warn(&mut self, edits: Edits) {
        for (file, steps) in by_file(edits) {
            if let Err(error) = self.write(&file, steps) {
                self.target.console.warn(&format!("{error}; {}", error.hint));
            }
        }
    }

    fn write(&mut self, file: &Path, steps: Vec<Step>) -> Result<()> {
        let Some(change) = self.target.ledger.write(self.host, file, steps)? else { return Ok(()) };
        if !self.written.contains(&change.file) {
            let folders = self.target.folders;
            let backup = change.backup.map(|backup| {
                format!(" (the old one, with any keys in it, is {})", folders.shown(&backup))
            });
            self.target.console.note(&format!(
                "Wrote {}{}",
                folders.shown(file),
                backup.unwrap_or_default()
            ));
            self.written.push(change.file);
        }
        Ok(())
    }
}

fn trial_of(link: &Link) -> Option<Trial> {
    Some((link.label.clone()?, link.workspace()))
}
