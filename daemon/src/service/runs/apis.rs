//! The APIs whose credentials a run's programs use.

use std::path::Path;

use gatepost_proto::{Name, RunApi};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::domain::{Config, Destination, Peer, RunScope};

/// What a run's profile sees in its project at its start. It holds no secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Apis {
    /// Each has only a scheme, a host and a port.
    pub origins: Vec<Url>,
}

/// The APIs that a run would have. `directory` is where its command starts, with no links in it.
pub fn seen_by(config: &Config, profile: &Name, directory: &Path) -> Vec<RunApi> {
    let scope = RunScope {
        id: profile.clone(),
        workspace: directory.to_owned(),
        directory: directory.to_owned(),
        is_confined: true,
        command: None,
    };
    let caller = Peer { profile: profile.clone(), run: Some(scope.into()) }.caller();
    let seen = config.labels.values().filter(|it| it.is_api() && config.shows(&caller, it));
    let described = seen.map(|api| RunApi {
        label: api.label.clone(),
        root: api.shown_target(),
        placeholders: api.settings.placeholders.clone(),
    });
    described.collect()
}

impl Apis {
    pub fn of(seen: &[RunApi]) -> Self {
        let origins = seen.iter().filter_map(|api| Url::parse(&api.root).ok()?.join("/").ok());
        let origins = origins.filter(|origin| Destination::of_url(origin).is_some());
        Self { origins: IndexSet::<Url>::from_iter(origins).into_iter().collect() }
    }

    pub fn destinations(&self) -> Vec<Destination> {
        self.origins.iter().filter_map(Destination::of_url).collect()
    }

    /// Those that are reached by TLS.
    pub fn secure_destinations(&self) -> Vec<Destination> {
        self.origins
            .iter()
            .filter(|it| it.scheme() == "https")
            .filter_map(Destination::of_url)
            .collect()
    }

    /// The ports of those on this machine's loopback.
    pub fn loopback_ports(&self) -> Vec<u16> {
        let is_loopback = |it: &Destination| {
            it.loopback().is_some() || it.address().is_some_and(|it| it.is_loopback())
        };
        self.destinations().into_iter().filter(is_loopback).map(|it| it.port).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_has_the_apis_of_its_profile_and_its_project_and_no_server() {
        let config = Config::parse(
            "servers.mcp.url = 'https://mcp.test'
             apis.all.url = 'https://me:hush@a.test/v1?key=hush'
             apis.twin.url = 'https://a.test/v2'
             apis.local = { url = 'http://localhost:81', projects = ['/work'] }
             apis.elsewhere = { url = 'https://b.test', projects = ['/other'] }
             apis.off = { url = 'https://c.test', disabled = true }
             profiles.narrow.servers = ['local']",
        );
        let config = config.unwrap();
        let seen =
            |name: &str| Apis::of(&seen_by(&config, &name.parse().unwrap(), "/work/a".as_ref()));
        let origins = |name| Vec::from_iter(seen(name).origins.into_iter().map(String::from));
        assert_eq!(origins("default"), ["https://a.test/", "http://localhost:81/"]);
        assert_eq!(origins("narrow"), ["http://localhost:81/"]);
        assert_eq!(seen("default").secure_destinations().len(), 1);
        assert_eq!(seen("default").loopback_ports(), [81]);
    }
}
