//! Making each agent's profile and rules, and writing its files.

use std::path::Path;

use gatepost_proto::{AddProfile, ErrorCode, Result};
use indexmap::IndexMap;

use super::{Adoption, Choices, attach::Attached, or_warn};
use crate::{
    adopt::{Connected, Host, Link, Prompt, Settings, can_stop_asking, guards, kilo},
    cli::output,
};

impl Adoption {
    /// Gives the agents whose files were written.
    pub(super) fn rewrite(&mut self, attached: &Attached, choices: &Choices) -> Result<Vec<Host>> {
        let mut links = attached.links.clone();
        links.retain(|link| {
            let is_current = or_warn(link.is_current());
            if !is_current {
                self.leave(link, "its file was changed meanwhile; run this again");
            }
            is_current
        });
        let (mut connected, mut failure) = (Vec::new(), None);
        for (file, own) in by_file(&links) {
            let host = own[0].host;
            match self.rewrite_file(file, &own, &links, attached, choices) {
                Ok(()) if !connected.contains(&host) => connected.push(host),
                Ok(()) => {}
                Err(error) => {
                    own.iter()
                        .for_each(|link| self.leave(link, &format!("{error}; {}", error.hint)));
                    failure = Some(error);
                }
            }
        }
        failure.filter(|_| connected.is_empty()).map_or(Ok(connected), Err)
    }

    /// The entries are written first, so the agent never stops asking about a server that is outside the gate.
    fn rewrite_file(
        &mut self,
        file: &Path,
        links: &[&Link],
        all: &[Link],
        attached: &Attached,
        choices: &Choices,
    ) -> Result<()> {
        let (host, settings) = (links[0].host, Settings::new(&self.folders, Some(&self.ledger)));
        let (mut edits, mut rules) = (kilo::mark_as_new(host, &settings), Vec::new());
        for link in links {
            let steps = self.steps(link, all, &attached.tools_of(link), choices, &settings)?;
            steps
                .warnings
                .iter()
                .filter(|it| !self.warned.contains(it))
                .for_each(|it| output::warn(it));
            edits.extend(steps.edits);
            rules.extend(steps.rules);
        }
        if choices.guards {
            edits.extend(or_warn(guards::edits(host, &settings)));
        }
        let earlier = self.ledger.agent(host);
        let was_empty = self.additions(&settings).is_empty(host);
        let agent = Connected {
            host,
            prompt: self.prompt_of(host, choices),
            guards: choices.guards || earlier.is_some_and(|agent| agent.guards),
            takes_all: earlier
                .map_or(Some(was_empty || self.shares_all == Some(true)), |agent| agent.takes_all),
        };
        self.make_profile(host)?;
        for (path, edits) in grouped(edits) {
            let written = self.ledger.write(host, &path, edits);
            let Some(change) = (if path == file { written? } else { or_warn(written) }) else {
                continue;
            };
            let backup = change.backup.map(|backup| {
                format!(" (the old one, with any keys in it, is {})", self.folders.shown(&backup))
            });
            output::note(format!(
                "Wrote {}{}",
                self.folders.shown(&path),
                backup.unwrap_or_default()
            ));
        }
        for rule in rules {
            let made = or_warn(self.control.make_rule(&rule).map(Some));
            if let Some(rule) = made {
                output::note(format!("Allowed {}/{} for {host}", rule.label, rule.pattern));
                self.ledger.made.rules.push((host, rule.id));
            }
        }
        self.ledger.note_agent(agent)
    }

    pub(super) fn make_profile(&mut self, host: Host) -> Result<()> {
        match self.control.add_profile(&AddProfile::new(host.profile()?)) {
            Err(error) if error.code == ErrorCode::AlreadyExists => Ok(()),
            made => made.and_then(|_| {
                self.ledger.made.profiles.push(host);
                self.ledger.save()
            }),
        }
    }
}

pub fn by_file(links: &[Link]) -> IndexMap<&Path, Vec<&Link>> {
    grouped(links.iter().map(|link| (link.file.as_path(), link)))
}

pub fn grouped<K: std::hash::Hash + Eq, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> IndexMap<K, Vec<V>> {
    let mut groups = IndexMap::<K, Vec<V>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

pub fn conclude(connected: &[Host], choices: &Choices) {
    let names = |hosts: &mut dyn Iterator<Item = &Host>| {
        hosts.map(Host::to_string).collect::<Vec<_>>().join(", ")
    };
    if connected.is_empty() {
        return output::note("No agent was given a new entry.");
    }
    output::note(format!(
        "Connected {}. An agent that is running needs a restart.",
        names(&mut connected.iter())
    ));
    if choices.prompt == Some(Prompt::Host) {
        return output::note(
            "Each agent asks as before. Gatepost asks where the agent would not, and when a tool is new or has changed.",
        );
    }
    output::note("Calls wait for your answer in gatepost watch or gatepost ui.");
    let asking = names(&mut connected.iter().filter(|host| !can_stop_asking(**host)));
    if !asking.is_empty() {
        output::note(format!(
            "These go on asking as well, so choose to always allow there: {asking}."
        ));
    }
}
