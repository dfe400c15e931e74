//! The network inside a sandbox, which leads only to the daemon's proxy.
//!
//! A program that honours the proxy variables comes to `proxy_port`. The packets of any other come
//! out of a TUN device to the `router`, and each of its connections becomes a `CONNECT`.

mod carrier;
mod connections;
mod daemon;
mod held_ports;
mod link;
mod listeners;
pub mod name_files;
mod names;
mod own_sockets;
mod packet;
mod proxy_port;
mod published;
mod router;
mod routes;
mod unsent;

use std::net::TcpListener;
use std::os::unix::net::SocketAddr;
use std::{io, thread};

use carrier::Carrier;
use daemon::Daemon;
use gatepost_proto::{entry::Start, environment};
use link::Link;
use nix::sched::{CloneFlags, unshare};
use proxy_port::ProxyPort;
use router::Router;
use routes::Routes;
use unsent::Unsent;

use crate::platform::descriptors;

/// For each of the two ways out. The daemon's limit is lower, so that its refusal, which gives a
/// reason, comes first.
const MAX_CONNECTIONS: usize = 2048;

pub struct Network {
    daemon: Daemon,
    proxy: ProxyPort,
    /// The error says why the machine allows no more than the proxy variables.
    link: Result<Link, String>,
    forwarded: Vec<[u16; 2]>,
    /// Without the link, these stand in for the machine's listeners on the granted ports.
    held: Vec<TcpListener>,
    /// Each port inside with the listener outside that leads to it.
    ports: Vec<(u16, TcpListener)>,
}

impl Network {
    /// This takes capabilities, and may move the thread to another network namespace.
    pub fn set_up(
        daemon: SocketAddr,
        start: &Start,
        ports: Vec<(u16, TcpListener)>,
    ) -> io::Result<Self> {
        name_files::write()?;
        // For a user who is not root, bubblewrap makes the network in a user namespace above this one,
        // where no capability of this process counts. If this fails, that network is still there.
        if unshare(CloneFlags::CLONE_NEWNET).is_ok() {
            Routes::open()?.bring_up_loopback()?;
        }
        let forwarded = start.loopback_ports.clone();
        let published = ports.iter().map(|(port, _)| [*port; 2]);
        let avoided = Vec::from_iter(published.chain(forwarded.iter().copied()));
        let authorities = proxy_port::authorities_of(&start.variables, &start.directory);
        let proxy = ProxyPort::open(&avoided, authorities)?;
        let link = own_sockets::check_kernel(proxy.address)
            .map_err(|cause| format!("the kernel does not tell of sockets (tcp_diag): {cause}"))
            .and_then(|()| Link::set_up(&forwarded, &avoided));
        let is_held = |port: &u16| link.is_err() && !start.ports.contains(port);
        let held =
            held_ports::hold(&Vec::from_iter(start.granted_ports.iter().copied().filter(is_held)));
        Ok(Self { daemon: Daemon(daemon.into()), proxy, link, forwarded, held, ports })
    }

    /// Why only the proxy variables lead out, if that is so.
    pub fn why_only_proxy(&self) -> Option<String> {
        self.link.as_ref().err().cloned()
    }

    /// A variable without a value is to be taken away.
    pub fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        let url = format!("http://{}", self.proxy.address);
        let set = environment::PROXY.map(|name| (name, Some(url.clone())));
        // Node honours the others only when it is told to.
        let for_node = self.link.is_err().then(|| ("NODE_USE_ENV_PROXY", Some("1".to_owned())));
        let exempt = for_node.is_some().then(|| self.proxy.address.to_string());
        let exempt = environment::NO_PROXY.map(|name| (name, exempt.clone()));
        set.into_iter().chain(exempt).chain(for_node).collect()
    }

    /// Gives what to call once the programs have ended, which waits until their last bytes are out.
    pub fn serve_in_background(self) -> io::Result<impl FnOnce()> {
        // The command has started by now, and keeps the limit that it would have had outside.
        descriptors::raise_limit();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let unsent = Unsent::default();
        for (port, listener) in self.ports {
            runtime.spawn(published::serve(port, listener));
        }
        if let Ok(link) = self.link {
            let (daemon, unsent) = (self.daemon.clone(), unsent.clone());
            let carrier = Carrier { link, connections: Default::default(), daemon, unsent };
            runtime.spawn(Router::new(carrier, self.forwarded, MAX_CONNECTIONS).run());
        }
        let held = self.held.iter().flat_map(TcpListener::local_addr).map(|it| it.port()).collect();
        for listener in self.held {
            runtime.spawn(held_ports::serve(listener, self.daemon.clone(), unsent.clone()));
        }
        let proxy = self.proxy.serve(self.daemon, held, unsent.clone(), MAX_CONNECTIONS);
        thread::Builder::new().spawn(move || runtime.block_on(proxy))?;
        Ok(move || unsent.wait())
    }
}
