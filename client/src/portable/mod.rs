//! A setup that can go to another person or machine: what `export` prints and `import` reads.
//!
//! Nothing here asks or prints.

mod harmless;
mod home;
mod loosening;
mod recognise;
mod redact;
mod rules;

use std::path::Path;

use gatepost_proto::{Error, ErrorCode, LabelSettings, Name, Pin, ProfileSettings, Result};
use indexmap::IndexMap;
pub use loosening::{
    Loosening, loosening_of_tools, loosenings_of_label, loosenings_of_profile, takes_requests_of,
};
pub use recognise::holds_key;
pub use redact::{Replaced, has_key_to_write, secret_names};
pub use rules::{PortableProtection, PortableRule};
use serde::{Deserialize, Serialize};
use toml_edit::DocumentMut;

use crate::{Control, documents::read_text};

const FORMAT: u32 = 2;
const FORMAT_KEY: &str = "gatepost_export";
/// An agent's file may also have `profiles`, so that key alone does not tell.
const OWN_KEYS: [&str; 8] =
    [FORMAT_KEY, "servers", "apis", "blocks", "asks", "protections", "classes", "allows"];

/// Labels and profiles have the keys of `config.toml`. No key can name a secret's command.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Portable {
    gatepost_export: u32,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub servers: IndexMap<Name, LabelSettings>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub apis: IndexMap<Name, LabelSettings>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub profiles: IndexMap<Name, ProfileSettings>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<PortableRule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub asks: Vec<PortableRule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protections: Vec<PortableProtection>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<PortableRule>,
    /// Only a person writes these. An export has none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub allows: Vec<PortableRule>,
}

impl Portable {
    /// The labels and profiles that the daemon has, with their keys as they are written.
    pub fn of_daemon(control: &Control) -> Result<Self> {
        let written = control.settings()?;
        Ok(Self {
            servers: written.servers,
            apis: written.apis,
            profiles: written.profiles,
            ..Self::default()
        })
    }

    /// Nothing if the file is not of this kind, and so may be an agent's.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let Some(text) = read_text(path)? else { return Ok(None) };
        let document = match text.parse::<DocumentMut>() {
            Ok(document) => document,
            Err(error) if text.contains(FORMAT_KEY) => {
                return Err(fault(path, &text, error.span(), error.message()));
            }
            Err(_) => return Ok(None),
        };
        let is_own = OWN_KEYS.iter().any(|key| document.contains_key(key))
            || document.len() == 1 && document.contains_key("profiles");
        if !is_own || document.contains_key("mcp_servers") {
            return Ok(None);
        }
        if document
            .get(FORMAT_KEY)
            .and_then(|it| it.as_integer())
            .is_some_and(|it| it > FORMAT.into())
        {
            let message = format!("a newer Gatepost wrote {}", path.display());
            return Err(Error::new(ErrorCode::InvalidConfig, message, "upgrade Gatepost"));
        }
        let read = toml_edit::de::from_str::<Self>(&text);
        let mut read = read.map_err(|error| fault(path, &text, error.span(), error.message()))?;
        read.labels_mut().for_each(|(_, settings)| forget_machine(settings));
        Ok(Some(read))
    }

    /// Takes out every key, and what holds only on this machine. Gives each label's keys.
    pub fn redact(&mut self) -> IndexMap<Name, Replaced> {
        let mut reserved = Vec::from_iter(self.labels().flat_map(|(_, _, it)| secret_names(it)));
        let redact = |(label, settings): (&Name, &mut LabelSettings)| {
            forget_machine(settings);
            (label.clone(), redact::replace_keys(label, settings, &mut reserved))
        };
        self.labels_mut().map(redact).collect()
    }

    /// Each with whether it is an API.
    pub fn labels(&self) -> impl Iterator<Item = (&Name, bool, &LabelSettings)> {
        let servers = self.servers.iter().map(|(label, settings)| (label, false, settings));
        servers.chain(self.apis.iter().map(|(label, settings)| (label, true, settings)))
    }

    pub fn label(&self, label: &Name) -> Option<&LabelSettings> {
        self.servers.get(label).or(self.apis.get(label))
    }

    pub fn to_toml(&self) -> Result<String> {
        let whole = Self { gatepost_export: FORMAT, ..self.clone() };
        toml_edit::ser::to_string_pretty(&whole).map_err(Error::internal)
    }

    fn labels_mut(&mut self) -> impl Iterator<Item = (&Name, &mut LabelSettings)> {
        self.servers.iter_mut().chain(&mut self.apis)
    }
}

/// A pinned server stays pinned, and so does not start until it is installed where it goes.
pub fn forget_machine(settings: &mut LabelSettings) {
    settings.path = None;
    settings.inherited_env.clear();
    settings.pin = settings.pin.as_ref().map(|_| Pin::default());
}

fn fault(path: &Path, text: &str, span: Option<std::ops::Range<usize>>, cause: &str) -> Error {
    let line = span.map(|span| text.bytes().take(span.start).filter(|&it| it == b'\n').count() + 1);
    let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
    let message = format!("{}{line}: {}", path.display(), cause.trim());
    Error::new(ErrorCode::InvalidConfig, message, "mend that, then run this again")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Option<Portable>> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        Portable::read(file.path())
    }

    #[test]
    fn an_agents_file_is_not_taken_for_an_export() {
        for text in
            [r#"{"servers": {}}"#, "[profiles.a]\n[mcp_servers.b]", "model = 'm'\n[profiles.a]", ""]
        {
            assert!(read(text).unwrap().is_none(), "{text}");
        }
        assert!(read("[profiles.a]\nmode = 'ask'").unwrap().is_some());
    }

    #[test]
    fn a_key_that_an_export_cannot_have_is_named_with_its_line() {
        let Err(error) = read("[servers.a]\ncommand = 'a'\n\n[secrets.key]\ncommand = ['x']")
        else {
            panic!()
        };
        assert!(error.message.contains("line 4: unknown field `secrets`"), "{error}");
        assert!(
            read("gatepost_export = 3\n[future]").is_err_and(|it| it.message.contains("newer"))
        );
    }
}
