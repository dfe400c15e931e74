//! Finding where the edits of an earlier run are no longer the ones that would be made now.
//!
//! That is so when the person has changed their settings since, or when an earlier Gatepost made
//! them. `doctor` reports what is found, and `setup` and `connect` mend it.

mod accounts;
mod unchecked;

use std::path::Path;

use gatepost_proto::{Name, Result, Sharing};
use serde_json::json;

use super::{
    document::{self, below},
    edit::{Edit, Edits, Purpose, Step},
    entry::{Entry, program_place},
    guards, hooks,
    hookup::Hookup,
    host::{Folders, Host},
    imported::unless_gone,
    ledger::Ledger,
    link::{Link, NO_ROOTS, TIMEOUT, one_word},
    permissions::Stance,
    place::Place,
    removal::take_out,
    settings::Settings,
    survey::Survey,
};
use crate::Control;

pub struct Repair {
    pub host: Host,
    /// What is wrong, as a sentence.
    pub fault: String,
    /// Whether the agent or a server has more power meanwhile than the person gave it.
    pub loosens: bool,
    actions: Vec<Action>,
}

/// Picks edits by their file and step.
type Selector = Box<dyn Fn(&Path, &Step) -> bool>;

enum Action {
    Retract(Selector),
    Write(Edits),
    MoveBackups,
    PassAccount(accounts::Mending),
    WriteGuards,
    WriteHooks(hooks::Reach),
    SetWords(Place, Vec<String>),
    TakeOut(Host, Place),
    SetSharing(Name, Sharing),
    RemoveLabel(Name),
    RevokeRule(String),
}

pub struct Inspection<'a> {
    pub survey: &'a Survey,
    pub ledger: &'a Ledger,
    /// The files as the person has them.
    pub settings: &'a Settings<'a>,
    pub control: &'a Control,
}

impl Inspection<'_> {
    pub fn repairs(&self, host: Host) -> Result<Vec<Repair>> {
        let of_hooks = Vec::from_iter(self.of_hooks(host)?);
        let Some(agent) = self.ledger.agent(host) else { return Ok(of_hooks) };
        let (mut repairs, given_back) = self.of_unchecked_labels(host)?;
        repairs.extend(of_hooks);
        repairs.extend(self.of_backups(host));
        let servers = self.control.status()?.servers;
        for hookup in self.hookups(host).filter(|it| !given_back.contains(&it.entry.place())) {
            if let [label] = &hookup.labels[..]
                && !servers.iter().any(|server| *server.label == **label)
            {
                let shown = hookup.entry.shown(self.settings.folders);
                let fault = format!("{shown} names server {label}, which does not exist");
                let actions = vec![Action::TakeOut(host, hookup.entry.place())];
                repairs.push(Repair { host, fault, loosens: true, actions });
                continue;
            }
            repairs.extend(self.of_handover(host, hookup.entry)?);
            repairs.extend(self.of_flags(host, &hookup)?);
            repairs.extend(self.of_accounts(host, &hookup)?);
            repairs.extend(self.of_unchecked_rules(host, &hookup)?);
        }
        if agent.guards && !guards::are_in_force(host, self.settings)? {
            let actions = vec![
                Action::Retract(Box::new(|_, step| step.purpose == Purpose::Guard)),
                Action::WriteGuards,
            ];
            let fault =
                "its guards do not keep its shell from all of the owner's commands".to_owned();
            repairs.push(Repair { host, fault, loosens: true, actions });
        }
        Ok(repairs)
    }

    fn of_backups(&self, host: Host) -> Option<Repair> {
        let exposed = self.ledger.exposed_backups(host).into_iter();
        let shown = Vec::from_iter(exposed.map(|backup| self.settings.folders.shown(backup)));
        let fault = format!(
            "these backups may hold keys, and belong in the state directory: {}",
            shown.join(", ")
        );
        let actions = vec![Action::MoveBackups];
        (!shown.is_empty()).then_some(Repair { host, fault, loosens: false, actions })
    }

    fn of_hooks(&self, host: Host) -> Result<Option<Repair>> {
        let folders = self.settings.folders;
        let Some(reach) = hooks::installed(host, self.ledger) else { return Ok(None) };
        if hooks::are_current(host, reach, folders)? {
            return Ok(None);
        }
        let actions = vec![Action::Retract(Box::new(hooks::is_hook)), Action::WriteHooks(reach)];
        let fault =
            "the hooks for its built-in tools are missing or out of date, so a block may not hold"
                .to_owned();
        Ok(Some(Repair { host, fault, loosens: true, actions }))
    }

    /// The entries that Gatepost wrote, and that are still there.
    fn hookups(&self, host: Host) -> impl Iterator<Item = Hookup<'_>> {
        let entries = self.survey.entries.iter().filter(move |entry| entry.file.host == Some(host));
        entries.filter(|entry| self.ledger.has_written(&entry.place())).filter_map(Hookup::of)
    }

    /// What the agent says about an entry, without the settings that Gatepost has added to it.
    fn stance(&self, host: Host, entry: &Entry, tools: &[String]) -> Result<(Link, Stance)> {
        let mut own = entry.clone();
        let theirs = self.settings.document(&entry.file.path)?.get(&entry.at);
        for (_, step) in self.handover_of(host, &entry.place()) {
            if let (Edit::Set { at, .. }, Some(keys)) = (&step.edit, own.value.as_object_mut())
                && let Some([key]) = at.strip_prefix(&entry.at[..])
            {
                keys.insert(key.clone(), theirs[key].clone());
            }
        }
        let link = Link::existing(host, &own);
        let stance = Stance::of(&link, tools, self.settings)?;
        Ok((link, stance))
    }

    fn handover_of(&self, host: Host, place: &Place) -> Edits {
        let steps = self
            .ledger
            .steps(host)
            .filter(|(_, step)| step.purpose == Purpose::Handover(place.clone()));
        steps.map(|(change, step)| (change.file.clone(), step.clone())).collect()
    }

    fn of_handover(&self, host: Host, entry: &Entry) -> Result<Option<Repair>> {
        let made = self.handover_of(host, &entry.place());
        if made.is_empty() {
            return Ok(None);
        }
        let of_no_tools = self.stance(host, entry, &[])?.1;
        let named = made.iter().filter_map(|(_, step)| of_no_tools.tool_in(&step.edit));
        let (link, stance) = self.stance(host, entry, &Vec::from_iter(named))?;
        let is_safe = !link.has_ungated_namesake(self.survey, &[]);
        let wanted = if is_safe { stance.handover } else { Edits::new() };
        let mut stale = Edits::new();
        for (file, step) in made.into_iter().filter(|made| !wanted.contains(made)) {
            if !step.edit.is_needed(&step.edit.document(&file, document::read(&file)?)?) {
                stale.push((file, step));
            }
        }
        let Some((file, step)) = stale.first() else { return Ok(None) };
        let what = match &step.edit {
            Edit::Set { at, .. } => at.join("."),
            _ => "the allow".to_owned(),
        };
        let file = self.settings.folders.shown(file);
        let fault = format!(
            "{what} in {file}, which Gatepost wrote for {}, can let through what {host} would refuse or ask about",
            entry.name
        );
        let is_stale =
            move |file: &Path, step: &Step| stale.iter().any(|it| it.0 == file && it.1 == *step);
        Ok(Some(Repair {
            host,
            fault,
            loosens: true,
            actions: vec![Action::Retract(Box::new(is_stale)), Action::Write(wanted)],
        }))
    }

    /// Flags that the person has added to the entry stay.
    fn of_flags(&self, host: Host, hookup: &Hookup) -> Result<Option<Repair>> {
        let (entry, mut words) = (hookup.entry, hookup.words.clone());
        let (place, name) = (entry.place(), entry.shown(self.settings.folders));
        let mut faults = Vec::new();
        if let Some(timeout) = Link::existing(host, entry).timeout.map(one_word)
            && !words.windows(2).any(|pair| pair == [TIMEOUT, &timeout])
            && !words.iter().any(|word| word.starts_with(&format!("{TIMEOUT}=")))
        {
            if let Some(old) = words.iter().position(|word| word == TIMEOUT) {
                words.drain(old..words.len().min(old + 2));
            }
            faults.push(format!("{name} does not tell Gatepost of its timeout of {timeout}"));
            words.extend([TIMEOUT.to_owned(), timeout]);
        }
        if self.ledger.made.unchecked_agents.contains(&host)
            && host.facts().gives_roots != Some(true)
            && !words.iter().any(|word| word == NO_ROOTS)
            && self.original(&place)?.is_some()
        {
            faults.push(format!(
                "{name} does not tell Gatepost that {host} gave its server no roots"
            ));
            words.push(NO_ROOTS.to_owned());
        }
        // Through a wrapper, the words at the end may not be the bridge's.
        let is_direct = words.get(1).is_some_and(|word| word == "mcp");
        let actions = vec![Action::SetWords(place, words)];
        Ok((is_direct && !faults.is_empty()).then(|| Repair {
            host,
            fault: faults.join(", and "),
            loosens: false,
            actions,
        }))
    }
}

impl Repair {
    pub fn apply(self, ledger: &mut Ledger, control: &Control, folders: &Folders) -> Result<()> {
        let host = self.host;
        for action in self.actions {
            match action {
                Action::Retract(is_meant) => ledger.retract(host, is_meant)?,
                Action::Write(edits) => ledger.write_all(host, edits)?,
                Action::MoveBackups => ledger.move_backups(host)?,
                Action::PassAccount(mending) => mending.apply(ledger, control)?,
                Action::WriteGuards => {
                    let edits = guards::edits(host, &Settings::new(folders, Some(ledger)))?;
                    ledger.write_all(host, edits)?;
                }
                Action::WriteHooks(reach) => hooks::install(host, reach, ledger, folders)?,
                Action::SetWords(place, words) => ledger.revise_entry(&place, &|document| {
                    let at = &program_place(document, &place.at);
                    let command = below(at, "command");
                    match document.get(&command).is_array() {
                        true => document.set(&command, &json!(words)),
                        false => document.set(&below(at, "args"), &json!(words[1..])),
                    }
                })?,
                Action::TakeOut(host, place) => take_out(host, &place, ledger)?,
                Action::SetSharing(label, sharing) => {
                    let imported = ledger.made.labels.iter_mut().find(|it| it.label == label);
                    imported.map(|imported| imported.set_sharing(&sharing, control)).transpose()?;
                }
                Action::RemoveLabel(label) => {
                    let imported = ledger.made.labels.extract_if(.., |it| it.label == label).next();
                    imported.map(|imported| imported.remove(control)).transpose()?;
                }
                Action::RevokeRule(id) => unless_gone(control.revoke_rule(&id))?,
            }
        }
        ledger.save()
    }
}
