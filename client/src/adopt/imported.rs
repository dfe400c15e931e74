//! A label that an import made, with the entries that it was made of.

use std::path::PathBuf;

use gatepost_proto::{
    Error, ErrorCode, LabelSettings, Name, Result, ServerStatus, Settings, Sharing, SlotState,
    Status,
};
use serde::{Deserialize, Serialize};

use super::{
    change::digest,
    entry::{Context, Entry},
};
use crate::{Control, documents::At};

#[derive(Clone, Serialize, Deserialize)]
pub struct Imported {
    pub label: Name,
    /// Only `setup` takes its labels away again.
    pub by_setup: bool,
    pub origins: Vec<Origin>,
    /// Those that the import stored, and that the person has not set since.
    secrets: Vec<Name>,
    /// Whether the person has set one of them. Releases up to 0.3 kept no record of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    has_own_secret: Option<bool>,
    /// Tells it from a later server of the same name.
    target: String,
    settings_digest: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    file: PathBuf,
    at: At,
    digest: String,
}

impl Origin {
    pub fn of(entry: &Entry) -> Self {
        Self {
            file: entry.file.path.clone(),
            at: entry.at.clone(),
            digest: digest(entry.value.to_string().as_bytes()),
        }
    }

    pub fn is_at(&self, entry: &Entry) -> bool {
        self.file == entry.file.path && self.at == entry.at
    }
}

impl Imported {
    pub fn new(
        label: &Name,
        secrets: Vec<Name>,
        by_setup: bool,
        control: &Control,
    ) -> Result<Self> {
        let status = control.status()?;
        let server = status.servers.iter().find(|server| server.label == *label);
        let target = server.map(|server| server.target.clone()).unwrap_or_default();
        let settings_digest = settings_digest(label, &control.settings()?)?;
        Ok(Self {
            label: label.clone(),
            by_setup,
            origins: Vec::new(),
            secrets,
            has_own_secret: Some(false),
            target,
            settings_digest,
        })
    }

    pub fn server<'a>(&self, status: &'a Status) -> Option<&'a ServerStatus> {
        status
            .servers
            .iter()
            .find(|server| server.label == self.label && server.target == self.target)
    }

    /// What the agents called it.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.origins.iter().filter_map(|origin| origin.at.last())
    }

    /// What one of its entries says today, with the keys in clear.
    pub fn original(&self, entries: &[Entry], context: &Context) -> Option<LabelSettings> {
        let mut own = entries.iter().filter(|entry| self.origins.contains(&Origin::of(entry)));
        own.find_map(|entry| entry.draft_anyway(context).ok()).map(|draft| draft.in_clear())
    }

    pub fn is_unedited(&self, written: &Settings) -> Result<bool> {
        Ok(settings_digest(&self.label, written)? == self.settings_digest)
    }

    pub fn has_stored(&self, secret: &Name) -> bool {
        self.secrets.contains(secret)
    }

    /// From now on the store may have the only copy of that secret.
    pub fn note_secret_set(&mut self, secret: &Name) {
        if self.has_stored(secret) {
            self.secrets.retain(|stored| stored != secret);
            self.has_own_secret = Some(true);
        }
    }

    /// What of the person's would be lost with the label, in words that follow "since". `original`
    /// is what its entry says today, in clear, where that can be read.
    pub fn reason_to_keep(
        &self,
        original: Option<&LabelSettings>,
        control: &Control,
    ) -> Result<Option<&'static str>> {
        let label = &self.label;
        let status = control.status()?;
        let slot = status.slots.iter().find(|slot| slot.label == *label);
        let exists = slot.is_some() || status.servers.iter().any(|server| server.label == *label);
        // A program can set a secret without the ledger's hearing of it, so the values are compared too.
        let has_other_key = || match original {
            Some(original) => control.find_match(original).is_ok_and(|it| it.label.is_none()),
            None => self.has_own_secret.is_none(),
        };
        let rules = control.rules()?.rules;
        Ok(if !exists {
            None
        } else if !self.is_unedited(&control.settings()?)? {
            Some("you have changed it")
        } else if self.has_own_secret == Some(true) || !self.secrets.is_empty() && has_other_key() {
            Some("the store may have the only copy of its key")
        } else if slot.is_some_and(|it| it.state == SlotState::SignedIn) {
            Some("you have signed in to it")
        } else if rules.iter().any(|rule| rule.label == *label && rule.effect.restricts()) {
            Some("you have a block or an ask rule for some of its tools")
        } else {
            None
        })
    }

    /// Those of these variables that the label has as the import stored them.
    pub fn stored_variables(&self, names: &[&String], written: &Settings) -> Vec<String> {
        let env = settings_of(&self.label, written).env;
        let is_stored = |name: &&&String| {
            let value = env.get(**name).map(|value| value.expose());
            self.secrets.iter().any(|secret| value == Some(&format!("${{secret:{secret}}}")))
        };
        names.iter().filter(is_stored).map(|name| (*name).clone()).collect()
    }

    /// Takes variables out of the label's `env`. Their secrets stay until the label is removed.
    pub fn drop_variables(&mut self, names: &[String], control: &Control) -> Result<()> {
        let mut settings = settings_of(&self.label, &control.settings()?);
        settings.env.retain(|name, _| !names.contains(name));
        self.revise(control, |label| control.replace(label, &settings))
    }

    pub fn set_sharing(&mut self, sharing: &Sharing, control: &Control) -> Result<()> {
        self.revise(control, |label| control.set_sharing(label, sharing))
    }

    /// A change of Gatepost's own does not make the label one that the person has edited.
    fn revise(&mut self, control: &Control, edit: impl FnOnce(&Name) -> Result<()>) -> Result<()> {
        let was_unedited = self.is_unedited(&control.settings()?)?;
        edit(&self.label)?;
        if was_unedited {
            self.settings_digest = settings_digest(&self.label, &control.settings()?)?;
        }
        Ok(())
    }

    /// Removes the label, and those of its secrets that nothing else names. Gives a warning, if there is one.
    pub fn remove(&self, control: &Control) -> Result<Option<String>> {
        let removed = unless_gone(control.remove(&self.label))?;
        let config = serde_json::to_string(&control.settings()?).map_err(Error::internal)?;
        let mut unused =
            self.secrets.iter().filter(|name| !config.contains(&format!("${{secret:{name}}}")));
        unused
            .try_for_each(|name| unless_gone(control.remove_secret(name)))
            .map(|()| removed.warning)
    }
}

pub fn unless_gone<T: Default>(removed: Result<T>) -> Result<T> {
    removed.or_else(
        |error| if error.code == ErrorCode::NotFound { Ok(T::default()) } else { Err(error) },
    )
}

pub fn sharing_of(label: &Name, written: &Settings) -> Sharing {
    let settings = settings_of(label, written);
    Sharing::default().with_share(settings.share).with_roots(settings.roots)
}

fn settings_of(label: &Name, written: &Settings) -> LabelSettings {
    written.servers.get(label).cloned().unwrap_or_default()
}

/// The ledger keeps it, so it is always made from the keys as they are written, in their sorted order.
fn settings_digest(label: &Name, written: &Settings) -> Result<String> {
    let mut settings = settings_of(label, written);
    // A later import may offer it in more projects, and `setup` offers the pin. Neither is an edit of the person's.
    settings.projects.clear();
    settings.pin = None;
    let written = toml_edit::ser::to_string(&settings).map_err(Error::internal)?;
    let sorted: serde_json::Value = toml_edit::de::from_str(&written).map_err(Error::internal)?;
    Ok(digest(sorted.to_string().as_bytes()))
}
