//! Carrying out a plan.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
};

use gatepost_proto::{AddProfile, Error, ErrorCode, Name, Result};
use indexmap::{IndexMap, IndexSet};

use super::{AgentPlan, Plan, connection::Connection};
use crate::{
    adopt::{
        api_tools,
        console::Target,
        hooks::{self, Installation},
        ledger::Connected,
        link::Link,
        restriction::Restriction,
        shell_rules,
    },
    agents::{Host, Obstacle, Settings},
    documents::{Edits, Place, Step, by_file},
    failure::with_hint,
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
    /// One of those agents, with its name for a server that it can be asked to use.
    pub example: Option<(Host, String)>,
    /// A server that was left out, since nobody has signed in to it.
    pub signed_out: Option<Name>,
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
        for repair in self.repairs.drain(..) {
            repair.apply(target.ledger, target.control)?;
        }
        for label in &self.api_tools {
            api_tools::switch_on(label, target.control, target.ledger)?;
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

        for (command, &denier) in &self.shell_rules.blocks {
            if let Err(error) = shell_rules::block(command, denier, target.control, target.ledger) {
                target.console.warn(&format!("{command} is not blocked: {}", with_hint(&error)));
            }
        }

        let signed_out =
            tried.iter().filter(|(_, it)| it.as_ref().is_err_and(Error::needs_sign_in));
        let signed_out = signed_out.map(|((label, _), _)| label.clone()).min();
        let mut applied = Applied { signed_out, ..Applied::default() };
        let mut failure = None;
        for agent in self.agents {
            let mut writer = Writer { host: agent.host(), target };
            failure = writer.apply(agent, &tried, &mut applied)?.or(failure);
        }
        applied.failures.extend(failure.filter(|_| applied.connected.is_empty()));
        Ok(applied)
    }

    fn keep(&mut self, mut is_kept: impl FnMut(&mut Connection) -> bool) {
        self.agents.iter_mut().for_each(|agent| agent.connections.retain_mut(&mut is_kept));
    }

    /// Names each server that failed once, however many agents have it.
    fn drop_failed(&mut self, tried: &Tried, target: &Target) {
        let mut failed = IndexMap::<Trial, Vec<Link>>::new();
        self.keep(|Connection { link, .. }| {
            let Some(trial) = trial_of(link) else { return true };
            let Some(Err(_)) = tried.get(&trial) else { return tried.contains_key(&trial) };
            failed.entry(trial).or_default().push(link.clone());
            false
        });
        for (trial, links) in failed {
            let Some(Err(error)) = tried.get(&trial) else { continue };
            let reason = format!("{}, then run this again", with_hint(error));
            let own = Vec::from_iter(links.iter().filter(|link| !link.is_extra()));
            let hosts = IndexSet::<_>::from_iter(own.iter().map(|link| link.host.name()));
            target.console.warn(&match own[..] {
                [] => links[0].why_not_made(&reason, target.folders),
                [link] => link.why_not_made(&reason, target.folders),
                _ => format!(
                    "{} in {} stays there: {reason}",
                    trial.0,
                    Vec::from_iter(hosts).join(", ")
                ),
            });
            if !error.needs_sign_in() {
                target.console.show_log(&trial.0);
            }
        }
    }

    /// The person may have edited an agent's files while they were signing in.
    fn drop_outdated(&mut self, target: &Target) {
        let live = Settings::new(target.folders);
        let own = target.ledger.settings(target.folders);
        self.keep(|connection| {
            let reason = match connection.is_current(&live, &own) {
                Ok(true) => return true,
                Ok(false) => "its file was changed meanwhile; run this again".to_owned(),
                Err(error) => with_hint(&error),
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
        if !agent.connections.is_empty() || agent.hooks.is_some() || agent.has_rules() {
            self.make_profile()?;
        }
        // These come before the entries, so no server reaches the files in between.
        self.give(&agent.protections)?;
        let failure = self.write_entries(&mut agent);
        let is_connecting = !agent.connections.is_empty();
        if is_connecting {
            applied.connected.push(self.host);
            applied.servers.extend(agent.connections.iter().filter_map(|it| trial_of(&it.link)));
        }
        let mut links = agent.connections.iter().map(|it| &it.link);
        let example = links.find(|link| link.label.is_some() && link.project().is_none());
        applied.example = applied.example.take().or(example.map(|it| (self.host, it.name.clone())));
        self.hand_over(&agent.connections, tried)?;
        let has_hooks = agent.hooks.is_some_and(|hooks| {
            self.install(hooks, agent.are_hooks_chosen)
                .map_err(|error| applied.failures.push(error))
                .is_ok()
        });
        if hooks::installed(self.host, self.target.ledger).is_some() {
            applied.failures.extend(self.give_careful_set(&agent.careful_rules).err());
            self.give(&agent.shell_asks)?;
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
                let reason = with_hint(&error);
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
                Ok(rule) => self.target.ledger.made.rules.push((self.host, rule.id)),
                Err(error) => self.target.console.warn(&with_hint(&error)),
            }
        }
        Ok(())
    }

    /// A rule that the daemon does not take costs no other.
    fn give(&mut self, rules: &[Restriction]) -> Result<()> {
        let Target { control, ledger, console, .. } = self.target;
        let existing = if rules.is_empty() { Vec::new() } else { control.rules()?.rules };
        for rule in rules {
            if let Err(error) = rule.give(&existing, control, ledger) {
                let host = self.host;
                let name = &rule.name;
                console.warn(&format!("{host} lacks the rule to {name}: {}", with_hint(&error)));
            }
        }
        Ok(())
    }

    fn give_careful_set(&mut self, rules: &[Restriction]) -> Result<()> {
        let Target { control, ledger, .. } = self.target;
        let existing = if rules.is_empty() { Vec::new() } else { control.rules()?.rules };
        rules.iter().try_for_each(|rule| rule.give(&existing, control, ledger))
    }

    fn install(&mut self, hooks: Installation, are_chosen: bool) -> Result<()> {
        let Target { ledger, folders, console, .. } = self.target;
        match are_chosen {
            true => hooks.apply(ledger)?,
            false => hooks.apply_for_rule(ledger)?,
        }
        if let Some(Obstacle { cause, fix }) = hooks::obstacle(self.host, ledger, folders) {
            console.warn(&format!("{} runs no hook yet, since {cause}; {fix}", self.host));
        }
        Ok(())
    }

    fn write_or_warn(&mut self, edits: Edits) {
        for (file, steps) in by_file(edits) {
            if let Err(error) = self.write(&file, steps) {
                self.target.console.warn(&with_hint(&error));
            }
        }
    }

    fn write(&mut self, file: &Path, steps: Vec<Step>) -> Result<()> {
        self.target.ledger.write(self.host, file, steps).map(drop)
    }
}

fn trial_of(link: &Link) -> Option<Trial> {
    Some((link.label.clone()?, link.workspace()))
}
