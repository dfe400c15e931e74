//! One label of a plan, and adding it.

use std::path::{Path, PathBuf};

use gatepost_proto::{AddLabel, Name, Projects, Result, Secret, Share, Sharing};
use indexmap::IndexSet;

use super::{
    entry::{Draft, Entry, Source},
    imported::{Imported, Origin, unless_gone},
    ledger::Ledger,
    names,
};
use crate::Control;

/// One label, and all the entries that describe it.
pub struct Server {
    pub label: Name,
    pub draft: Draft,
    pub entries: Vec<Entry>,
    /// The label as it is now, if it exists.
    pub(super) known: Option<Known>,
    /// What an import made of its entry before that was edited.
    pub supersedes: Option<Imported>,
}

#[derive(Clone)]
pub(super) struct Known {
    pub projects: Vec<PathBuf>,
    pub sharing: Sharing,
    /// Whether an import made it and nobody has edited it, so that its sharing may be changed.
    pub is_as_imported: bool,
}

impl Server {
    pub fn is_new(&self) -> bool {
        self.known.is_none()
    }

    pub fn is_changed(&self) -> bool {
        let now = (self.projects(), self.sharing());
        self.known.as_ref().is_none_or(|known| (known.projects.clone(), known.sharing) != now)
    }

    /// How it is shared once the plan is carried out.
    pub fn sharing(&self) -> Sharing {
        match &self.known {
            None => self.draft.need.sharing,
            Some(known) if known.is_as_imported => self.draft.need.raised(known.sharing),
            Some(known) => known.sharing,
        }
    }

    /// Whether one process serves all of the person's agents.
    pub fn is_shared_by_all(&self) -> bool {
        self.sharing().share.is_none_or(|share| share == Share::User)
    }

    /// Whether settings of the person's give it another directory or other roots than its entries did.
    pub fn moves(&self) -> bool {
        self.draft.base.command.is_some() && !self.draft.need.is_met_by(self.sharing())
    }

    pub fn changes_projects(&self) -> bool {
        self.known.as_ref().is_some_and(|known| known.projects != self.projects())
    }

    /// Whether a project's own file would add it, or have it offered somewhere new.
    pub fn needs_trust(&self) -> bool {
        let own = self.entries.iter().filter(|entry| !entry.is_shared());
        let is_vouched_for = !self.is_new() || own.clone().next().is_some();
        !is_vouched_for || self.projects_with(own) != self.projects()
    }

    /// Where it is offered. Everywhere if empty.
    pub fn projects(&self) -> Vec<PathBuf> {
        self.projects_with(self.entries.iter())
    }

    fn projects_with<'a>(&self, entries: impl Iterator<Item = &'a Entry>) -> Vec<PathBuf> {
        let wanted: Option<Vec<&PathBuf>> = entries.map(|entry| entry.project.as_ref()).collect();
        let known = self.known.as_ref().map(|known| known.projects.clone());
        let Some(wanted) = wanted.filter(|_| known != Some(Vec::new())) else {
            return Vec::new();
        };
        let all = known.into_iter().flatten().chain(wanted.into_iter().cloned());
        IndexSet::<_>::from_iter(all).into_iter().collect()
    }

    /// Whether its command fetches its package unasked, so that a pin installs nothing that it would
    /// not have. Any other `npx`, and a project's command, may mean a program that is installed here.
    pub fn fetches_its_package(&self, home: &Path) -> bool {
        let settings = self.draft.in_clear();
        let program = settings.command.as_deref().and_then(|it| Path::new(it).file_stem());
        let mut options =
            settings.args.iter().map(Secret::expose).take_while(|it| it.starts_with('-'));
        let says_yes = options.any(|option| option == "-y" || option == "--yes");
        // A runner prefers a copy that the person has installed, whose data a pin would leave behind.
        let package = settings.args.iter().map(Secret::expose).find(|it| !it.starts_with('-'));
        let name = package.map(|it| it.rfind('@').filter(|at| *at > 0).map_or(it, |at| &it[..at]));
        let is_installed = name.is_some_and(|name| {
            ["node_modules", ".local/share/uv/tools"]
                .iter()
                .any(|it| home.join(it).join(name).exists())
        });
        self.projects().is_empty()
            && !is_installed
            && settings.cwd.is_none()
            && program.is_some_and(|name| name == "uvx" || name == "npx" && says_yes)
    }

    /// The names of the values from this source.
    pub fn held(&self, source: Source) -> Vec<String> {
        let mut names = Vec::new();
        self.draft.settings(|held| {
            if self.is_new() && held.source == source {
                names.push(held.name.to_owned());
            }
            String::new()
        });
        names.dedup();
        names
    }

    pub fn needs_store(&self, stores_keys: bool) -> bool {
        let sources = [Source::Variable, Source::Literal]
            .into_iter()
            .chain(stores_keys.then_some(Source::Key));
        sources.flat_map(|source| self.held(source)).next().is_some()
    }

    /// Adds the label, or offers it in more projects. Gives the secrets that it stored, and starts nothing.
    pub fn import(
        &self,
        control: &Control,
        ledger: &Ledger,
        stores_keys: bool,
    ) -> Result<Vec<Name>> {
        if self.is_new() {
            if let Some(earlier) = &self.supersedes {
                earlier.remove(control)?;
            }
            return self.add(control, stores_keys);
        }
        if !self.changes_projects() {
            return Ok(Vec::new());
        }
        // What an agent allowed in one project, it has not allowed in the next.
        let is_adopted = |id: &str| ledger.made.rules.iter().any(|(_, made)| made == id);
        for rule in control
            .rules()?
            .rules
            .iter()
            .filter(|rule| rule.label == self.label && is_adopted(&rule.id))
        {
            unless_gone(control.revoke_rule(&rule.id))?;
        }
        control.set_projects(&self.label, &Projects::new(self.projects())).map(|()| Vec::new())
    }

    pub fn record(
        &self,
        secrets: Vec<Name>,
        by_setup: bool,
        control: &Control,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let labels = &mut ledger.made.labels;
        if self.is_new() {
            labels.retain(|earlier| earlier.label != self.label);
            labels.push(Imported::new(&self.label, secrets, by_setup, control)?);
        }
        if let Some(imported) = labels.iter_mut().find(|imported| imported.label == self.label) {
            if self.known.as_ref().is_some_and(|known| known.sharing != self.sharing()) {
                imported.set_sharing(&self.sharing(), control)?;
            }
            let origins = &mut imported.origins;
            origins.retain(|origin| !self.entries.iter().any(|entry| origin.is_at(entry)));
            origins.extend(self.entries.iter().map(Origin::of));
        }
        ledger.save()
    }

    /// After a failure none of its secrets is left.
    fn add(&self, control: &Control, stores_keys: bool) -> Result<Vec<Name>> {
        let mut taken = control.secrets()?.secrets;
        let mut secrets = Vec::<(Name, Secret)>::new();
        let mut settings = self.draft.settings(|held| {
            if held.source == Source::Key && !stores_keys {
                return held.value.expose().to_owned();
            }
            let name = names::claim(&format!("{}-{}", self.label, held.name), &mut taken);
            secrets.push((name.clone(), held.value.clone()));
            format!("${{secret:{name}}}")
        });
        settings.projects = self.projects();
        let request = AddLabel::new(self.label.clone(), settings).with_unattached(true);
        let stored =
            secrets.iter().try_for_each(|(name, value)| control.set_secret(name, value.clone()));
        let names: Vec<Name> = secrets.into_iter().map(|(name, _)| name).collect();
        match stored.and_then(|()| control.add(&request)) {
            Ok(_) => Ok(names),
            Err(error) => {
                names.iter().for_each(|name| drop(control.remove_secret(name)));
                Err(error)
            }
        }
    }
}
