//! Which label a name belongs to. Two accounts on one service list the same names, so a name that
//! passed to the next server would send the agent's call to another account.

use std::sync::Arc;

use gatepost_proto::Name;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, MAX_ITEMS};
use super::message::List;
use super::view::{Entry, Exceptions, View, fits};

/// For each list. A server that keeps changing its names makes the older half give way.
const MAX_HELD: usize = 4 * MAX_ITEMS;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    pub label: Name,
    /// The server's own name for it.
    pub key: Arc<str>,
}

/// Names with their labels. It is a stored record, so fields are only ever added.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Holders {
    lists: [IndexMap<Arc<str>, Holder>; 4],
    /// The servers that have resources at all.
    resource_servers: IndexSet<Name>,
}

/// Every name that one agent has been given. None of them ever changes its label.
#[derive(Clone, Default)]
pub struct GivenNames {
    /// Sessions share their views, so this costs a session nothing.
    latest: Option<Arc<View>>,
    /// The names that `latest` lacks.
    others: Holders,
}

impl Holder {
    /// Nothing for the stand-in tool of a signed-out server.
    pub fn of(entry: &Entry) -> Option<Self> {
        Some(Self { label: entry.server.clone(), key: entry.key.clone()? })
    }
}

impl Holders {
    pub fn of_catalog(label: &Name, catalog: &Catalog) -> Self {
        let names = |list| {
            let holder = |key: &Arc<str>| Holder { label: label.clone(), key: key.clone() };
            catalog.list(list).iter().map(|(key, _)| (key.clone(), holder(key))).collect()
        };
        let resource_servers = catalog.offers("resources", None).then(|| label.clone());
        Self {
            lists: List::ALL.map(names),
            resource_servers: resource_servers.into_iter().collect(),
        }
    }

    /// Adds the names that a server which is missing from the view would have in it, by what it
    /// listed `last`. `earlier` are the servers that come before it.
    pub fn reserve(&mut self, last: &Self, view: &View, earlier: &[&Name]) {
        for (list, _, holder) in last.iter() {
            let name = view.name_for(list, &holder.label, &holder.key);
            if view.get(list, &name).is_none_or(|entry| !earlier.contains(&&entry.server)) {
                self.hold(list, name, holder.clone());
            }
        }
        self.resource_servers.extend(last.resource_servers.iter().cloned());
    }

    pub fn get(&self, list: List, name: &str) -> Option<&Holder> {
        self.lists[list as usize].get(name)
    }

    /// The label of a resource that it has, or has a template for.
    pub fn resource_server(&self, uri: &str) -> Option<&Name> {
        let mut templates = self.lists[List::Templates as usize].iter();
        let templated = || templates.find(|(it, _)| ***it == *uri || fits(it, uri)).map(|it| it.1);
        self.get(List::Resources, uri).or_else(templated).map(|holder| &holder.label)
    }

    pub fn has_resources_beside(&self, server: &Name) -> bool {
        self.resource_servers.iter().any(|other| other != server)
    }

    fn hold(&mut self, list: List, name: Arc<str>, holder: Holder) {
        let held = &mut self.lists[list as usize];
        if held.len() >= MAX_HELD {
            held.drain(..MAX_HELD / 2);
        }
        held.entry(name).or_insert(holder);
    }

    fn iter(&self) -> impl Iterator<Item = (List, &Arc<str>, &Holder)> {
        List::ALL.into_iter().flat_map(|list| {
            self.lists[list as usize].iter().map(move |(name, holder)| (list, name, holder))
        })
    }
}

impl GivenNames {
    pub fn recalled(others: Holders) -> Self {
        Self { latest: None, others }
    }

    pub fn holder(&self, list: List, name: &str) -> Option<Holder> {
        let listed = self.latest.as_ref().and_then(|view| Holder::of(view.get(list, name)?));
        listed.or_else(|| self.others.get(list, name).cloned())
    }

    /// The server that had the resource in the latest view that it was given.
    pub fn resource_server(&self, uri: &str) -> Option<&Name> {
        self.latest.as_ref()?.resource_server(uri)
    }

    /// The names that are not in the latest view that it was given.
    pub fn others(&self) -> &Holders {
        &self.others
    }

    /// The merged view with each name left to the label that it was given for, or else to the label
    /// that it is `reserved` for. `last` is what this gave before, and is used again if it fits.
    pub fn adapt(
        &self,
        merged: Arc<View>,
        reserved: &Holders,
        last: Option<&Arc<View>>,
    ) -> Arc<View> {
        let latest = self.latest.as_deref().filter(|latest| latest.key != merged.key);
        let given = latest.into_iter().flat_map(names_in);
        let given =
            given.chain(self.others.iter().map(|(list, name, it)| (list, name, it.clone())));
        let reserved = reserved.iter().filter(|(list, name, _)| self.holder(*list, name).is_none());
        let all = given.chain(reserved.map(|(list, name, it)| (list, name, it.clone())));
        let exceptions = Exceptions::from_iter(all.filter_map(|(list, name, holder)| {
            let is_contested = merged.get(list, name)?.server != holder.label;
            is_contested.then(|| ((list as usize, name.clone()), holder.label))
        }));
        if exceptions.is_empty() {
            return merged;
        }
        let key = merged.key_except(&exceptions);
        let known = last.filter(|last| last.key == key).cloned();
        known.unwrap_or_else(|| Arc::new(merged.except(&exceptions)))
    }

    /// Notes an adapted view that the agent is given. Says whether it is a new one.
    pub fn note_view(&mut self, view: &Arc<View>) -> bool {
        if self.latest.as_ref().is_some_and(|latest| latest.key == view.key) {
            return false;
        }
        if let Some(old) = self.latest.replace(view.clone()) {
            names_in(&old).for_each(|(list, name, it)| self.others.hold(list, name.clone(), it));
        }
        for (list, held) in List::ALL.into_iter().zip(&mut self.others.lists) {
            held.retain(|name, it| view.get(list, name).is_none_or(|now| now.server != it.label));
        }
        self.others.resource_servers.extend(view.resource_servers.iter().cloned());
        true
    }

    /// Notes a name that the agent uses without having listed it.
    pub fn note_name(&mut self, list: List, name: &str, holder: Holder) {
        self.others.hold(list, name.into(), holder);
    }

    /// All of them, to be stored.
    pub fn into_holders(mut self) -> Holders {
        for (list, name, holder) in self.latest.as_deref().into_iter().flat_map(names_in) {
            self.others.lists[list as usize].entry(name.clone()).or_insert(holder);
        }
        self.others
    }
}

fn names_in(view: &View) -> impl Iterator<Item = (List, &Arc<str>, Holder)> {
    List::ALL.into_iter().flat_map(|list| {
        view.entries(list).filter_map(move |(name, entry)| Some((list, name, Holder::of(entry)?)))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::mcp::{Era, Listing, ViewOptions};

    fn catalog() -> Catalog {
        let lists = json!([{ "echo": { "definition": { "name": "echo" } } }, {}, {}, {}]);
        let stored = json!({ "era": Era::Legacy, "capabilities": {}, "lists": lists });
        serde_json::from_str(&stored.to_string()).unwrap()
    }

    fn merged(labels: &[&str]) -> Arc<View> {
        let listing = || Listing::Catalog(Arc::new(catalog()), catalog().fingerprint());
        let listings =
            Vec::from_iter(labels.iter().map(|label| (label.parse().unwrap(), listing())));
        Arc::new(View::merge(&listings, ViewOptions::default()))
    }

    fn owner(view: &View) -> Option<&str> {
        view.get(List::Tools, "echo").map(|entry| &*entry.server)
    }

    #[test]
    fn a_given_name_outlasts_its_server_and_yields_to_no_earlier_one() {
        let mut given = GivenNames::default();
        for (labels, expected) in [
            (&["b", "c"][..], Some("b")),
            (&["c"], None),
            (&["a", "c"], None),
            (&["a", "b", "c"], Some("b")),
        ] {
            let view = given.adapt(merged(labels), &Holders::default(), None);
            assert_eq!(owner(&view), expected, "{labels:?}");
            given.note_view(&view);
        }
    }

    #[test]
    fn a_missing_server_reserves_its_names_only_against_later_ones() {
        let (last, view) = (Holders::of_catalog(&"b".parse().unwrap(), &catalog()), merged(&["a"]));
        for (earlier, expected) in [(&[&"a".parse().unwrap()][..], Some("a")), (&[], None)] {
            let mut reserved = Holders::default();
            reserved.reserve(&last, &view, earlier);
            assert_eq!(
                owner(&GivenNames::default().adapt(view.clone(), &reserved, None)),
                expected
            );
        }
    }
}
