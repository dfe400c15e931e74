//! Where the names in an OData request can lead.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// For each navigation property, operation and singleton, the entity sets whose rows it can give.
/// Where the metadata binds it to no set, those are all sets that can hold its type.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Navigations(BTreeMap<String, BTreeSet<String>>);

impl Navigations {
    /// The name may be in any case, and may have its namespace before it.
    pub fn sets_reached_by(&self, name: &str) -> impl Iterator<Item = &str> + use<'_> {
        self.0.get(&key(name)).into_iter().flatten().map(String::as_str)
    }

    pub fn add(&mut self, name: &str, set: &str) {
        self.0.entry(key(name)).or_default().insert(set.to_owned());
    }
}

fn key(name: &str) -> String {
    name.rsplit('.').next().unwrap_or(name).to_lowercase()
}
