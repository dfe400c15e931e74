//! The port that the proxy variables name.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::{env, io};

use futures::{FutureExt, StreamExt};
use gatepost_proto::Result;

use super::{daemon::Daemon, listeners, name_files, names, own_sockets, unsent::Unsent};
use crate::domain::Destination;
use crate::proxy::{self, Accepted, Authorities, Opened, Opener, Outgoing, Purpose};

/// These name the authorities of the programs that leave TLS to a proxy, which are Node's and OpenSSL's.
const AUTHORITY_VARIABLES: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR", "SSL_CERT_FILE"];

pub struct ProxyPort {
    listener: TcpListener,
    pub address: SocketAddr,
    authorities: Authorities,
}

/// Leads a request to a listener inside if there is one, and otherwise to the daemon.
struct InsideFirst {
    daemon: Daemon,
    /// The entry itself listens on these ports, for the machine.
    held_ports: Vec<u16>,
    authorities: Authorities,
}

impl ProxyPort {
    pub fn open(avoided: &[[u16; 2]], authorities: Authorities) -> io::Result<Self> {
        let listener = listeners::open(Ipv4Addr::LOCALHOST.into(), avoided)?;
        Ok(Self { address: listener.local_addr()?, listener, authorities })
    }

    pub async fn serve(
        self,
        daemon: Daemon,
        held_ports: Vec<u16>,
        unsent: Unsent,
        limit: usize,
    ) -> io::Result<()> {
        let can_tell = own_sockets::check_kernel(self.address).is_ok();
        let connections = listeners::accepted(self.listener)?.map(move |(stream, client)| {
            let counted = unsent.count();
            let has_closed = move || {
                // The closure owns the count, so the connection counts for as long as it is served.
                let _until_dropped = &counted;
                own_sockets::has_closed(client, self.address)
            };
            let has_closed = can_tell.then(|| Box::new(has_closed) as _);
            Ok(Accepted { stream: Box::new(stream), has_closed })
        });
        let opener = InsideFirst { daemon, held_ports, authorities: self.authorities };
        proxy::serve(connections.boxed(), opener, limit).await;
        Ok(())
    }
}

/// The files are read inside the sandbox, so a variable cannot make anything read a file outside.
pub fn authorities_of(variables: &BTreeMap<String, OsString>, directory: &Path) -> Authorities {
    let lists = AUTHORITY_VARIABLES.iter().filter_map(|name| variables.get(*name));
    let paths = lists.flat_map(env::split_paths).filter(|it| !it.as_os_str().is_empty());
    Authorities::new(paths.map(|it| directory.join(it)).collect())
}

impl Opener for InsideFirst {
    async fn open(&self, destination: Destination, _: Purpose) -> Result<Opened> {
        let is_held = self.held_ports.contains(&destination.port);
        let inside = match loopback_address(&destination).filter(|_| !is_held) {
            Some(address) => own_sockets::connect((address, destination.port).into()).await,
            None => None,
        };
        let outgoing = match inside {
            Some(stream) => Outgoing::to_host(stream),
            None => self.daemon.connect().await?,
        };
        // The daemon ends what it no longer allows.
        Ok(Opened { outgoing, revoked: std::future::pending().boxed() })
    }

    fn authorities(&self) -> Option<&Authorities> {
        Some(&self.authorities)
    }
}

/// A server prints `0.0.0.0` as its address, and a connection to that goes to the loopback.
fn loopback_address(destination: &Destination) -> Option<IpAddr> {
    let name = destination.host.to_string();
    let is_local = match destination.address() {
        Some(address) if address.is_loopback() => return Some(address),
        Some(address) => address.is_unspecified(),
        None => names::is_localhost(&name) || name_files::own_name().eq_ignore_ascii_case(&name),
    };
    is_local.then_some(Ipv4Addr::LOCALHOST.into())
}
