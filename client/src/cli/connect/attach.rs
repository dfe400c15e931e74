//! Seeing each server work through Gatepost before an agent is made to rely on that.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::PathBuf,
    thread,
};

use gatepost_proto::{Error, Name, ProfileStatus, Result};

use super::Adoption;
use crate::{
    Control,
    adopt::Link,
    api::workspace,
    cli::{classify::Reviewed, login, logs, output, terminal},
};

/// More at once would make slow starters miss their timeouts.
const AT_ONCE: usize = 4;

/// A label, and where it is tried.
type Trial = (Name, Option<PathBuf>);

pub struct Attached {
    pub links: Vec<Link>,
    pub tools: HashMap<Name, Vec<String>>,
}

impl Attached {
    pub fn tools_of(&self, link: &Link) -> Vec<String> {
        link.label.as_ref().and_then(|label| self.tools.get(label)).cloned().unwrap_or_default()
    }

    /// The tools of each server that an agent was connected to, with their hints.
    pub fn reviews(&self, control: &Control) -> Vec<Reviewed> {
        let trials = BTreeMap::from_iter(self.links.iter().filter_map(trial_of));
        trials
            .into_iter()
            .filter_map(|(label, place)| Reviewed::of(control, label, place).ok())
            .collect()
    }
}

impl Adoption {
    /// Why a link could not work whatever its server does.
    pub(super) fn obstacle(link: &Link, profiles: &[ProfileStatus]) -> Option<String> {
        if link.project().is_some_and(|project| !project.is_dir()) {
            return Some("its project's directory does not exist".to_owned());
        }
        let (host, label) = (link.host, link.label.as_ref()?);
        let profile = profiles.iter().find(|profile| *profile.name == host.to_string())?;
        (!profile.servers.admits(|seen| seen == label))
            .then(|| format!("profile {host} does not see {label}; change that with gatepost profile set {host} --servers"))
    }

    /// A link whose server fails is named and dropped.
    pub(super) fn attach(&self, mut links: Vec<Link>) -> Attached {
        let mut trials: Vec<Trial> = links.iter().filter_map(trial_of).collect();
        trials.sort();
        trials.dedup();
        let mut outcomes = HashMap::new();
        for batch in trials.chunks(AT_ONCE) {
            let labels: Vec<&str> = batch.iter().map(|(label, _)| &**label).collect();
            let tried = terminal::waiting(&format!("Attaching {}", labels.join(", ")), || {
                try_all(&self.control, batch)
            });
            for (trial, outcome) in batch.iter().zip(tried) {
                outcomes.insert(trial.clone(), outcome.or_else(|error| self.sign_in(trial, error)));
            }
        }
        // A server that several agents were to be given is named once.
        let mut named: HashSet<_> =
            links.iter().filter(|link| !link.is_extra()).map(|link| link.label.clone()).collect();
        links.retain(|link| {
            let Some(Err(error)) = trial_of(link).and_then(|trial| outcomes.get(&trial)) else {
                return true;
            };
            if !link.is_extra() || named.insert(link.label.clone()) {
                self.leave(link, &format!("{error}; {}, then run this again", error.hint));
                link.label
                    .iter()
                    .filter(|_| !error.needs_sign_in())
                    .for_each(|label| drop(logs::show_last(&self.control, label, &[])));
            }
            false
        });
        let tools = outcomes
            .into_iter()
            .filter_map(|((label, _), tools)| Some((label, tools.ok()?)))
            .collect();
        Attached { links, tools }
    }

    fn sign_in(&self, trial @ (label, _): &Trial, error: Error) -> Result<Vec<String>> {
        let agrees = || self.flags.yes || terminal::agrees(&format!("Sign in to {label} now?"));
        if !(login::can_mend(&error) && agrees()) {
            return Err(error);
        }
        login::sign_in(label)?;
        tools(&self.control, trial)
    }

    pub(super) fn leave(&self, link: &Link, reason: &str) {
        match link.entry() {
            Some(entry) => {
                output::warn(&format!("{} stays there: {reason}", entry.shown(&self.folders)))
            }
            None => output::warn(&format!("{} is not given {}: {reason}", link.host, link.name)),
        }
    }
}

pub fn place_of(link: &Link) -> Option<PathBuf> {
    link.project().cloned().or_else(workspace)
}

fn trial_of(link: &Link) -> Option<Trial> {
    Some((link.label.clone()?, place_of(link)))
}

fn try_all(control: &Control, trials: &[Trial]) -> Vec<Result<Vec<String>>> {
    thread::scope(|scope| {
        let running: Vec<_> =
            trials.iter().map(|trial| scope.spawn(|| tools(control, trial))).collect();
        running
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|_| Err(Error::internal("a thread failed"))))
            .collect()
    })
}

fn tools(control: &Control, (label, place): &Trial) -> Result<Vec<String>> {
    Ok(control.review(label, place.as_deref())?.tools.into_iter().map(|tool| tool.tool).collect())
}
