//! Finding where the edits of an earlier run are no longer the ones that would be made now.
//!
//! That is so when the person has changed their settings since, or when an earlier Gatepost made
//! them. `doctor` reports what is found, and `setup` and `connect` mend it.

mod accounts;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use gatepost_proto::Result;
use serde_json::json;

use super::{
    entry::Entry,
    hooks::{self, Installation},
    hookup::Hookup,
    ledger::Ledger,
    link::{TIMEOUT, one_word},
    removal::take_out,
    survey::Survey,
};
use crate::{
    Control,
    agents::{Host, Settings, Stance},
    documents::{self, Edit, Edits, Place, Purpose, Step, below, transport::program_place},
};

pub struct Repair {
    pub host: Host,
    /// What is wrong, as a sentence.
    pub fault: String,
    /// Whether the agent or a server has more power meanwhile than the person gave it.
    pub loosens: bool,
    actions: Vec<Action>,
}

enum Action {
    Retract(Edits),
    Write(Edits),
    MoveBackups,
    PassAccount(accounts::AccountRepair),
    WriteHooks(Installation),
    SetWords(Place, Vec<String>),
    TakeOut(Place),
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
        let mut repairs = Vec::from_iter(self.of_hooks(host)?);
        let Some(agent) = self.ledger.agent(host) else { return Ok(repairs) };
        repairs.extend(self.of_backups(host));
        let servers = self.control.status()?.servers;
        for hookup in self.hookups(host) {
            if let [label] = &hookup.labels[..]
                && !servers.iter().any(|server| *server.label == **label)
            {
                let shown = hookup.entry.shown(self.settings.folders);
                let fault = format!("{shown} names server {label}, which does not exist");
                let actions = vec![Action::TakeOut(hookup.entry.place())];
                repairs.push(Repair { host, fault, loosens: true, actions });
                continue;
            }
            repairs.extend(self.of_handover(host, hookup.entry)?);
            repairs.extend(self.of_timeout(host, &hookup));
            repairs.extend(self.of_accounts(host, &hookup)?);
        }
        if agent.guards {
            repairs.extend(self.of_guards(host)?);
        }
        Ok(repairs)
    }

    /// The agent's files must have every guard, and nothing there may outrank one.
    fn of_guards(&self, host: Host) -> Result<Option<Repair>> {
        let wanted = host.guards(self.settings)?;
        let mut live = HashMap::new();
        let mut are_made = true;
        for (file, step) in &wanted {
            if !live.contains_key(file) {
                live.insert(file, step.edit.document(file, documents::read(file)?)?);
            }
            are_made &= !step.edit.is_needed(&live[file]);
        }
        let mut made = self.made(host, |_, step| step.purpose == Purpose::Guard);
        if are_made && !live.values().any(|document| host.outranks_guards(document)) {
            made.retain(|guard| !wanted.contains(guard));
            let fault = "its settings have more guards than it needs".to_owned();
            let is_needed = !made.is_empty();
            let actions = vec![Action::Retract(made)];
            return Ok(is_needed.then_some(Repair { host, fault, loosens: false, actions }));
        }
        let fault = "its guards do not keep its shell from all of the owner's commands".to_owned();
        let actions = vec![Action::Retract(made), Action::Write(wanted)];
        Ok(Some(Repair { host, fault, loosens: true, actions }))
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
        let Some(reach) = hooks::installed(host, self.ledger) else { return Ok(None) };
        let wanted = Installation::of(host, reach, self.settings)?;
        if wanted.is_made()? {
            return Ok(None);
        }
        let made = self.made(host, |file, step| hooks::is_hook(host, file, step));
        let actions = vec![Action::Retract(made), Action::WriteHooks(wanted)];
        let fault =
            "the hooks for its built-in tools are missing or out of date, so a block, ask or protection may not hold"
                .to_owned();
        Ok(Some(Repair { host, fault, loosens: true, actions }))
    }

    /// The entries that Gatepost wrote, and that are still there.
    fn hookups(&self, host: Host) -> impl Iterator<Item = Hookup<'_>> {
        let entries = self.survey.entries.iter().filter(move |entry| entry.file.host == Some(host));
        entries.filter(|entry| self.ledger.has_written(&entry.place())).filter_map(Hookup::of)
    }

    /// What the agent says about an entry, without the settings that Gatepost has added to it.
    fn stance(&self, host: Host, entry: &Entry, handover: &Edits) -> Result<Stance> {
        let mut own = entry.clone();
        let theirs = self.settings.document(&entry.file.path)?.get(&entry.at);
        for (_, step) in handover {
            if let (Edit::Set { at, .. }, Some(keys)) = (&step.edit, own.value.as_object_mut())
                && let Some([key]) = at.strip_prefix(&entry.at[..])
            {
                keys.insert(key.clone(), theirs[key].clone());
            }
        }
        Stance::of(&own.listed(host), false, self.settings)
    }

    /// Some of the edits that Gatepost has made to the agent's files.
    fn made(&self, host: Host, is_meant: impl Fn(&Path, &Step) -> bool) -> Edits {
        let steps = self.ledger.steps(host).filter(|(change, step)| is_meant(&change.file, step));
        steps.map(|(change, step)| (change.file.clone(), step.clone())).collect()
    }

    fn of_handover(&self, host: Host, entry: &Entry) -> Result<Option<Repair>> {
        let purpose = Purpose::Handover(entry.place());
        let made = self.made(host, |_, step| step.purpose == purpose);
        if made.is_empty() {
            return Ok(None);
        }
        let stance = self.stance(host, entry, &made)?;
        let named = Vec::from_iter(made.iter().filter_map(|(_, step)| stance.tool_in(&step.edit)));
        let wanted = match self.survey.namesakes(host, &entry.name).next() {
            Some(_) => Edits::new(),
            None => stance.handover_for(&entry.place(), &named),
        };
        let mut stale = Edits::new();
        for (file, step) in made.into_iter().filter(|made| !wanted.contains(made)) {
            if step.edit.is_made_in(&file)? {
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
        let actions = vec![Action::Retract(stale), Action::Write(wanted)];
        Ok(Some(Repair { host, fault, loosens: true, actions }))
    }

    /// Flags that the person has added to the entry stay.
    fn of_timeout(&self, host: Host, hookup: &Hookup) -> Option<Repair> {
        let timeout = one_word(hookup.entry.timeout()?);
        let mut words = hookup.words.clone();
        // Through a wrapper, the words at the end may not be the bridge's.
        let is_direct = words.get(1).is_some_and(|word| word == "mcp");
        let is_told = words.windows(2).any(|pair| pair == [TIMEOUT, &timeout])
            || words.iter().any(|word| word.starts_with(&format!("{TIMEOUT}=")));
        if is_told || !is_direct {
            return None;
        }
        if let Some(old) = words.iter().position(|word| word == TIMEOUT) {
            words.drain(old..words.len().min(old + 2));
        }
        let name = hookup.entry.shown(self.settings.folders);
        let fault = format!("{name} does not tell Gatepost of its timeout of {timeout}");
        words.extend([TIMEOUT.to_owned(), timeout]);
        let actions = vec![Action::SetWords(hookup.entry.place(), words)];
        Some(Repair { host, fault, loosens: false, actions })
    }
}

impl Repair {
    /// What it writes into the agent's files, apart from its changes to an entry.
    pub fn edits(&self) -> impl Iterator<Item = &(PathBuf, Step)> {
        self.actions.iter().flat_map(|action| match action {
            Action::Write(edits) | Action::WriteHooks(Installation { edits, .. }) => &edits[..],
            _ => &[],
        })
    }

    pub fn apply(self, ledger: &mut Ledger, control: &Control) -> Result<()> {
        let host = self.host;
        for action in self.actions {
            match action {
                Action::Retract(edits) => ledger.retract(host, |file, step| {
                    edits.iter().any(|it| it.0 == file && it.1 == *step)
                })?,
                Action::Write(edits) => ledger.write_all(host, edits)?,
                Action::MoveBackups => ledger.move_backups(host)?,
                Action::PassAccount(repair) => repair.apply(ledger, control)?,
                Action::WriteHooks(hooks) => hooks.apply(ledger)?,
                Action::SetWords(place, words) => ledger.revise_entry(&place, &|document| {
                    let at = &program_place(document, &place.at);
                    let command = below(at, "command");
                    match document.get(&command).is_array() {
                        true => document.set(&command, &json!(words)),
                        false => document.set(&below(at, "args"), &json!(words[1..])),
                    }
                })?,
                Action::TakeOut(place) => take_out(host, &place, ledger)?,
            }
        }
        ledger.save()
    }
}
