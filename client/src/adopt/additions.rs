//! Giving an agent the servers that it does not have.

use gatepost_proto::{Name, Result};
use serde_json::Value;

use super::{
    entry::{Entry, host_timeout},
    hookup::Hookup,
    import::Import,
    imported::{Imported, Origin},
    ledger::Ledger,
    link::Link,
    names,
    survey::Survey,
};
use crate::{
    agents::{File, Host, Settings},
    documents::{Document, below, items},
};

const FOR_ALL: &str = "gatepost";

pub struct Additions<'a> {
    pub survey: &'a Survey,
    pub import: &'a Import,
    pub ledger: &'a Ledger,
    pub settings: &'a Settings<'a>,
}

impl Additions<'_> {
    /// An agent with no servers gets one entry for all of `labels`. Another gets one for each that
    /// it lacks if it `takes_all`, but not for one that the person has taken out again.
    pub fn for_agent(&self, host: Host, labels: &[Name], takes_all: bool) -> Result<Vec<Link>> {
        let is_empty = self.is_empty(host);
        let kept_back = self.kept_back_by_reader(host);
        if is_empty && kept_back.is_empty() {
            let link = self.link(host, None)?;
            // An agent's refusals go by a server's name, which this entry would hide.
            let may_refuse =
                link.stance(self.settings).map_or(true, |it| it.refuses_other_servers());
            if !may_refuse && !self.names_servers(host) {
                return Ok(Vec::from_iter(self.is_loaded(&link).then_some(link)));
            }
        }
        let mut links = self.lacking(host, if takes_all || is_empty { labels } else { &[] })?;
        links.retain(|link| !self.ledger.has_written(&link.place()));
        Ok(links)
    }

    /// Whether it has no servers, not even one that is switched off, and has never been connected.
    pub fn is_empty(&self, host: Host) -> bool {
        self.entries(host).next().is_none() && !self.ledger.hosts().contains(&host)
    }

    pub fn lacking(&self, host: Host, labels: &[Name]) -> Result<Vec<Link>> {
        let kept_back = self.kept_back_by_reader(host);
        let is_kept_back = |label: &Name| {
            let is_withheld =
                |reader: Host| self.import.withheld.contains(&(reader, label.clone()));
            kept_back.contains(label) || borrowers(host).into_iter().any(is_withheld)
        };
        let wanted = labels.iter().filter(|label| {
            !self.reaches(host, label) && !self.is_withheld(host, label) && !is_kept_back(label)
        });
        let mut links =
            wanted.map(|label| self.link(host, Some(label))).collect::<Result<Vec<_>>>()?;
        links.retain(|link| !self.has_name(host, &link.name) && self.is_loaded(link));
        Ok(links)
    }

    pub fn reaches(&self, host: Host, label: &Name) -> bool {
        Hookup::all_in(self.survey).iter().any(|hookup| {
            hookup.entry.file.is_read_by(host)
                && (hookup.labels.is_empty() || hookup.labels.contains(&label.to_string()))
        })
    }

    /// It is not given what it has switched off, nor another agent's server of a name that it has,
    /// which may be another account. Nobody is given a server whose every entry must stay.
    fn is_withheld(&self, host: Host, label: &Name) -> bool {
        let planned = self.import.servers.iter().filter(|server| server.label == *label);
        let imported = self.ledger.made.labels.iter().find(|imported| imported.label == *label);
        let mut names = planned
            .flat_map(|server| &server.entries)
            .map(|entry| &entry.name)
            .chain(imported.into_iter().flat_map(Imported::names));
        let is_left_everywhere = imported.is_some_and(|imported| {
            let stays = |entry: &Entry| entry.obstacle().is_some();
            let entry_of =
                |origin| self.survey.entries.iter().find(|entry| Origin::is_at(origin, entry));
            !imported.origins.is_empty()
                && imported.origins.iter().all(|origin| entry_of(origin).is_some_and(stays))
        });
        self.import.withheld.contains(&(host, label.clone()))
            || names.any(|name| self.has_name(host, name))
            || is_left_everywhere
    }

    /// Whether the agent has any list that names servers. One entry for all servers would go round it.
    fn names_servers(&self, host: Host) -> bool {
        let has_items = |list: Result<Value>| list.is_ok_and(|list| items(&list).next().is_some());
        let lists = host.facts().server_lists;
        let mut layers = self.settings.layers(host, None).into_iter();
        host.has_other_server_lists(self.settings)
            || layers
                .any(|(file, _)| lists.iter().any(|keys| has_items(self.settings.get(&file, keys))))
    }

    /// An agent that borrows this one's file must not get through it a server that it has switched
    /// off or confined.
    fn kept_back_by_reader(&self, host: Host) -> Vec<Name> {
        let entries = Survey::of_hosts(&borrowers(host), self.settings.folders).entries.into_iter();
        entries
            .filter(|entry| entry.obstacle().is_some())
            .map(|entry| names::fit(&entry.name))
            .collect()
    }

    fn is_loaded(&self, link: &Link) -> bool {
        link.listed().barrier(self.settings).is_none()
    }

    fn has_name(&self, host: Host, name: &str) -> bool {
        self.entries(host).any(|it| names::fit(&it.name).eq_ignore_ascii_case(&names::fit(name)))
            || self
                .survey
                .namesakes(host, name)
                .any(|other| other.name == name && other.file.is_merged())
    }

    fn entries(&self, host: Host) -> impl Iterator<Item = &Entry> {
        self.survey.entries.iter().filter(move |entry| entry.file.is_read_by(host))
    }

    fn link(&self, host: Host, label: Option<&Name>) -> Result<Link> {
        let folders = self.settings.folders;
        let file = File { host: Some(host), path: host.main_file(folders), project: None };
        let document = Document::open(&file.path)?;
        let name = label.map_or(FOR_ALL, |label| label);
        Ok(Link {
            host,
            at: below(&file.main_table(&document, folders), name),
            timeout: host_timeout(host, &Value::Null, &host.file_defaults(&document)),
            file: file.path,
            name: name.to_owned(),
            label: label.cloned(),
            replaces: None,
            is_wider: false,
            needs_workspace: true,
        })
    }
}

fn borrowers(lender: Host) -> Vec<Host> {
    Host::all().iter().copied().filter(|host| host.facts().borrows_from == Some(lender)).collect()
}
