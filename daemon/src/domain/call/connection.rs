//! A connection from a sandbox, as a call.

use std::sync::Arc;

use gatepost_proto::{Class, Name};
use serde_json::json;

use super::{CONNECT, Call, Caller, Contents, HOST_IDENTITY, Subject};
use crate::domain::{
    base::{Destination, Digest, HostGrant, Object, json},
    config::Definition,
    mcp::Params,
};

/// A server or a run, as far as its connections are concerned.
pub struct Sandboxed {
    pub label: Name,
    pub identity: Digest,
    pub grants: Vec<HostGrant>,
}

impl Sandboxed {
    pub fn server(server: &Definition) -> Self {
        let net = server.settings.sandbox.iter().flat_map(|sandbox| &sandbox.net);
        let grants = net.filter_map(|grant| HostGrant::parse(grant).ok()).collect();
        Self { label: server.label.clone(), identity: server.network_identity(), grants }
    }

    /// A run's connections count among what its agent does by itself.
    pub fn run(grants: Vec<HostGrant>) -> Self {
        Self { label: Name::host(), identity: *HOST_IDENTITY, grants }
    }

    /// The caller stands for the server's process, or for the whole run.
    pub fn call(&self, caller: Arc<Caller>, destination: &Destination) -> Call {
        let name_of = |destination: &Destination| format!("{CONNECT}{destination}");
        let name = name_of(destination);
        let spellings = destination.spellings();
        let aliases = Vec::from_iter(spellings.iter().map(name_of).filter(|it| *it != name));
        let subject = Subject::named(&self.label, self.identity, &name, Class::Unknown);
        let arguments = json!({ "host": destination.host.to_string(), "port": destination.port });
        let params = Params::own(Object::default().with("arguments", json::raw(&arguments)));
        let is_granted =
            self.grants.iter().any(|grant| spellings.iter().any(|it| grant.covers(it)));
        let contents = Contents::Connection { is_granted, is_private: destination.is_private() };
        Call { contents, ..Call::new(caller, Subject { aliases: &aliases, ..subject }, params) }
    }
}
