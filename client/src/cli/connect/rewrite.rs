//! Making each agent's profile and rules, and writing its files.

use std::path::{Path, PathBuf};

use gatepost_proto::{AddProfile, Effect, ErrorCode, Name, NewRule, Result};
use indexmap::IndexMap;

use super::{
    Adoption, Choices, Prompt,
    attach::{Attached, place_of},
    or_warn,
};
use crate::{
    adopt::{Edits, Host, Link, permissions},
    cli::output,
};

impl Adoption {
    pub(super) fn rewrite(&mut self, mut attached: Attached, choices: &Choices) -> Result<()> {
        attached.links.retain(|link| {
            let is_current = or_warn(link.is_current());
            if !is_current {
                self.leave(link, "its file was changed meanwhile; run this again");
            }
            is_current
        });
        let (mut connected, mut failure) = (Vec::new(), None);
        for (file, links) in by_file(&attached.links) {
            let host = links[0].host;
            match self.rewrite_file(file, &links, &attached, choices) {
                Ok(()) if !connected.contains(&host) => connected.push(host),
                Ok(()) => {}
                Err(error) => {
                    links
                        .iter()
                        .for_each(|link| self.leave(link, &format!("{error}; {}", error.hint)));
                    failure = Some(error);
                }
            }
        }
        match (&connected[..], failure) {
            ([], Some(error)) => Err(error),
            _ => {
                conclude(&connected, choices);
                Ok(())
            }
        }
    }

    /// The entries are written first, so the agent never stops asking about a server that is outside the gate.
    fn rewrite_file(
        &mut self,
        file: &Path,
        links: &[&Link],
        attached: &Attached,
        choices: &Choices,
    ) -> Result<()> {
        let host = links[0].host;
        let rules: Vec<NewRule> = links
            .iter()
            .map(|link| self.rules(link, choices))
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .flatten()
            .collect();
        let tools = |link: &Link| {
            link.label
                .as_ref()
                .and_then(|label| attached.tools.get(label))
                .cloned()
                .unwrap_or_default()
        };
        let mut edits: Edits = links
            .iter()
            .flat_map(|link| self.edits(link, &attached.links, &tools(link), choices))
            .collect();
        if choices.guards {
            edits.extend(or_warn(self.guards(host)));
        }
        self.make_profile(host)?;
        let projects: Vec<&PathBuf> = links.iter().filter_map(|link| link.project()).collect();
        let own_files = [host.directory(&self.folders), host.main_file(&self.folders)];
        for (path, edits) in grouped(edits) {
            let is_in_project = projects.iter().any(|it| path.starts_with(it))
                && !own_files.iter().any(|it| path.starts_with(it));
            let written = self.ledger.write(host, &path, edits, is_in_project);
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
        self.ledger.save()
    }

    fn make_profile(&mut self, host: Host) -> Result<()> {
        match self.control.add_profile(&AddProfile::new(host.profile()?)) {
            Err(error) if error.code == ErrorCode::AlreadyExists => Ok(()),
            made => made.and_then(|_| {
                self.ledger.made.profiles.push(host);
                self.ledger.save()
            }),
        }
    }

    pub(super) fn rules(&self, link: &Link, choices: &Choices) -> Result<Vec<NewRule>> {
        let patterns = match choices.prompt {
            Prompt::Host if or_warn(permissions::asks(link)) => vec!["*".to_owned()],
            Prompt::Inbox if choices.makes_rules => or_warn(self.allow_list(link)),
            _ => Vec::new(),
        };
        let labels: Vec<Name> = match &link.label {
            Some(label) => vec![label.clone()],
            None => self
                .control
                .status()?
                .servers
                .into_iter()
                .filter(|it| it.projects.is_empty())
                .map(|it| it.label)
                .collect(),
        };
        let profile = link.host.profile()?;
        let rule = |label: &Name, pattern: &String| {
            NewRule::new(Effect::Allow, label.clone(), pattern)
                .with_profile(profile.clone())
                .with_workspace(place_of(link))
        };
        Ok(labels
            .iter()
            .flat_map(|label| patterns.iter().map(|pattern| rule(label, pattern)))
            .collect())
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

fn conclude(connected: &[Host], choices: &Choices) {
    let names = |hosts: &mut dyn Iterator<Item = &Host>| {
        hosts.map(Host::to_string).collect::<Vec<_>>().join(", ")
    };
    if connected.is_empty() {
        return output::note("No agent's file was changed.");
    }
    output::note(format!(
        "Connected {}. An agent that is running needs a restart.",
        names(&mut connected.iter())
    ));
    if choices.prompt == Prompt::Host {
        return output::note(
            "Each agent asks as before. Gatepost asks where the agent would not, and when a tool is new or has changed.",
        );
    }
    output::note("Calls wait for your answer in gatepost watch or gatepost ui.");
    let asking = names(&mut connected.iter().filter(|host| !permissions::can_stop_asking(**host)));
    if !asking.is_empty() {
        output::note(format!(
            "No file stops these from asking as well, so choose to always allow there: {asking}."
        ));
    }
}
