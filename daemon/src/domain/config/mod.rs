//! What `config.toml` means.

mod address;
mod admin;
mod definition;
pub mod edits;
mod fault;
mod package;
mod profile;

pub use admin::{Admin, AdminDocument, AdminSource};
pub use definition::{Definition, Target};

pub use package::{Installer, Package, Runner};
pub use profile::{Profile, kept_tools};
use std::{
    num::NonZeroU32,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use definition::section;
use fault::Fault;
use gatepost_proto::{
    LabelSettings, Name, Period, ProfileSettings, Result, Settings, home::HomeMove,
};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Deserialize;
use toml_edit::{Document, Item};
use url::Url;

use super::base::{Digest, root::shown};

const SIGN_IN_TIMEOUT: Period = Period::seconds(300);

/// The owner's settings with their defaults filled in, and the administrator's policy beside them.
#[derive(Debug, Clone)]
pub struct Config {
    /// That of the file's text, by which a reload that changes nothing is recognised.
    pub source: Digest,
    pub key_file: Option<PathBuf>,
    pub sign_in_timeout: Period,
    pub endpoint_port: Option<u16>,
    pub notifications: bool,
    /// In the order of the file, which decides between equal tool names.
    pub labels: IndexMap<Name, Arc<Definition>>,
    pub profiles: IndexMap<Name, Profile>,
    pub audit: AuditSettings,
    /// Not from the file, which cannot loosen it.
    pub(super) admin: Arc<Admin>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuditSettings {
    /// Whether a call's arguments are kept, and not just their digest.
    pub arguments: bool,
    /// Whether an entry says what its call does.
    pub summaries: bool,
    keep: Period,
    max_mib: NonZeroU32,
}

impl Default for AuditSettings {
    fn default() -> Self {
        const MAX_MIB: NonZeroU32 = NonZeroU32::new(256).unwrap();
        Self {
            arguments: false,
            summaries: true,
            keep: Period::seconds(90 * 24 * 60 * 60),
            max_mib: MAX_MIB,
        }
    }
}

impl AuditSettings {
    /// The lowest id that is kept.
    pub fn oldest(self, now: Timestamp) -> i64 {
        now.checked_sub(self.keep.get()).map_or(0, Timestamp::as_microsecond)
    }

    pub fn max_bytes(self) -> i64 {
        i64::from(self.max_mib.get()) << 20
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    key_file: Option<PathBuf>,
    sign_in_timeout: Option<Period>,
    endpoint_port: Option<u16>,
    notifications: Option<bool>,
    servers: IndexMap<Name, LabelSettings>,
    apis: IndexMap<Name, LabelSettings>,
    profiles: IndexMap<Name, ProfileSettings>,
    audit: AuditSettings,
}

impl File {
    fn read_as_typed(mut self, home: &Path) -> Self {
        let labels = self.servers.values_mut().chain(self.apis.values_mut());
        labels.for_each(|settings| settings.read_as_typed(home));
        let expanding = HomeMove::expanding(home);
        self.profiles.values_mut().for_each(|settings| expanding.profile(settings));
        self.key_file.iter_mut().for_each(|path| expanding.path(path));
        self
    }
}

impl Config {
    #[cfg(any(test, fuzzing))]
    pub fn parse(source: &str) -> Result<Self, Fault> {
        Self::parse_in(source, Path::new("/home"))
    }

    /// `home` takes the place of a leading `~` in a path.
    pub fn parse_in(source: &str, home: &Path) -> Result<Self, Fault> {
        let fault = |span: Option<Range<usize>>, message: &str| Fault::at(source, span, message);
        let document = Document::parse(source.to_owned())
            .map_err(|error| fault(error.span(), error.message()))?;
        let key_span =
            |section: &str, key: &str| document.get(section)?.as_table_like()?.key(key)?.span();
        let mut file = toml_edit::de::from_document::<File>(document.clone())
            .map_err(|error| fault(error.span(), error.message()))?
            .read_as_typed(home);

        let mut labels = IndexMap::new();
        for (api, entries) in [(false, file.servers), (true, file.apis)] {
            for (label, settings) in entries {
                let at = |message: &str| {
                    fault(key_span(section(api), &label), &format!("{label}: {message}"))
                };
                let definition = Definition::new(label.clone(), api, settings);
                let definition =
                    definition.map_err(|error| at(&format!("{error}; {}", error.hint)))?;
                if labels.insert(label.clone(), Arc::new(definition)).is_some() {
                    return Err(at("a server and an API cannot have the same label"));
                }
            }
        }
        if file.key_file.as_ref().is_some_and(|path| !path.is_absolute()) {
            let span = document.get("key_file").and_then(Item::span);
            return Err(fault(span, "key_file is not an absolute path; give the whole path"));
        }
        let usual = file.profiles.shift_remove(&Name::default_profile()).unwrap_or_default();
        let profile = |(name, settings): (Name, ProfileSettings)| match Profile::new(settings) {
            Ok(profile) => Ok((name, profile)),
            Err(error) => {
                Err(fault(key_span("profiles", &name), &format!("{name}: {error}; {}", error.hint)))
            }
        };
        let profiles =
            [(Name::default_profile(), usual)].into_iter().chain(file.profiles).map(profile);
        Ok(Self {
            source: Digest::plain(source),
            key_file: file.key_file,
            sign_in_timeout: file.sign_in_timeout.unwrap_or(SIGN_IN_TIMEOUT),
            endpoint_port: file.endpoint_port,
            notifications: file.notifications.unwrap_or(true),
            labels,
            profiles: profiles.collect::<Result<_, _>>()?,
            audit: file.audit,
            admin: Arc::default(),
        })
    }

    /// The labels and profiles as they are written in a sound file.
    pub fn written_settings(source: &str, home: &Path) -> Result<Settings, Fault> {
        Self::parse_in(source, home)?;
        let File { servers, apis, profiles, .. } = toml_edit::de::from_str::<File>(source)
            .map_err(|error| Fault::at(source, error.span(), error.message()))?
            .read_as_typed(home);
        Ok(Settings { servers, apis, profiles })
    }

    /// The policy as some request last had it read. Work that a request starts takes it from that
    /// request's refresh instead.
    pub fn last_known_admin(&self) -> &Arc<Admin> {
        &self.admin
    }

    pub fn set_admin(&mut self, admin: Arc<Admin>) {
        self.admin = admin;
    }

    /// What the owner changed, each with its label if it has one. No setting's value is among
    /// this but a profile's.
    pub fn changes_since(&self, old: &Self) -> Vec<(Option<Name>, String)> {
        let label = |(label, verb): (&Name, &str)| {
            let verb =
                match [old, self].map(|it| it.labels.get(label).map(|it| it.settings.disabled)) {
                    [Some(false), Some(true)] => "disabled",
                    [Some(true), Some(false)] => "enabled",
                    _ => verb,
                };
            (Some(label.clone()), format!("{verb} {label}"))
        };
        let profile = |(name, verb): (&Name, &str)| {
            let now = self.profiles.get(name).map(|profile| format!(": {profile}"));
            (None, format!("{verb} the profile {name}{}", now.unwrap_or_default()))
        };
        let audit = (self.audit != old.audit)
            .then(|| (None, "changed the audit log's settings".to_owned()));
        let labels = differences(&old.labels, &self.labels).map(label);
        labels.chain(differences(&old.profiles, &self.profiles).map(profile)).chain(audit).collect()
    }

    pub fn label(&self, label: &Name) -> Result<&Arc<Definition>> {
        self.labels.get(label).ok_or_else(|| {
            let message = format!("there is no server or API named {label}");
            error!(NotFound, message, "gatepost status lists them")
        })
    }

    pub fn server(&self, label: &Name) -> Result<&Arc<Definition>> {
        Some(self.label(label)?).filter(|definition| !definition.is_api()).ok_or_else(|| {
            let message = format!("{label} is an API, not an MCP server");
            let hint = format!(
                "gatepost fetch {label}/PATH sends a request, and a rule names one like '{label}/POST:/orders*'"
            );
            error!(InvalidRequest, message, hint)
        })
    }

    pub fn api(&self, label: &Name) -> Result<&Arc<Definition>> {
        Some(self.label(label)?).filter(|definition| definition.is_api()).ok_or_else(|| {
            let message = format!("{label} is an MCP server, not an API");
            error!(InvalidRequest, message, "gatepost tools {label} lists its tools")
        })
    }

    pub fn servers(&self) -> impl Iterator<Item = &Arc<Definition>> {
        self.labels.values().filter(|definition| !definition.is_api())
    }

    pub fn profile(&self, name: &Name) -> Result<&Profile> {
        self.profiles.get(name).ok_or_else(|| {
            error!(NotFound, "there is no profile named {name}", "gatepost status lists them")
        })
    }

    /// The label whose root covers `url` most closely, among all or the one named. Of equally
    /// close ones, one that the caller sees is meant, and then that of the closest project. A project
    /// whose label is disabled does not get another account in its place.
    pub fn covering(
        &self,
        url: &Url,
        label: Option<&Name>,
        workspace: Option<&Path>,
        is_shown: impl Fn(&Definition) -> bool,
    ) -> Result<&Arc<Definition>> {
        let named = label.map(|label| self.label(label)).transpose()?;
        let candidates =
            self.labels.values().filter(|it| named.is_none_or(|n| n.label == it.label));
        let mut covering = Vec::from_iter(candidates.filter_map(|definition| {
            let depth = definition.root().filter(|root| root.covers(url))?.depth();
            let project = workspace.and_then(|path| definition.project_of(path));
            let closeness = project.map_or(0, |project| project.as_os_str().len());
            let is_shown = is_shown(definition);
            let may_be_meant = is_shown || definition.settings.disabled && project.is_some();
            Some(((depth, may_be_meant, closeness, is_shown), definition))
        }));
        covering.sort_by_key(|&(rank, _)| std::cmp::Reverse(rank));
        match covering[..] {
            // Equal ranks are a mistake only among labels that the caller sees.
            [(rank @ (.., true), one), (next_rank, other), ..] if rank == next_rank => {
                let message =
                    format!("both {} and {} cover {}", one.label, other.label, shown(url));
                bail!(InvalidRequest, message, "choose one with --label")
            }
            [(_, deepest), ..] => Ok(deepest),
            [] => {
                let label = label.map_or("any label", |label| label);
                let message = format!("{} is not under the root of {label}", shown(url));
                bail!(NotFound, message, "gatepost status lists the roots")
            }
        }
    }
}

fn differences<'a, T: PartialEq>(
    old: &'a IndexMap<Name, T>,
    new: &'a IndexMap<Name, T>,
) -> impl Iterator<Item = (&'a Name, &'static str)> {
    let removed = old.keys().filter(|name| !new.contains_key(*name)).map(|name| (name, "removed"));
    removed.chain(new.iter().filter_map(|(name, now)| match old.get(name) {
        None => Some((name, "added")),
        Some(before) => (before != now).then_some((name, "changed")),
    }))
}
