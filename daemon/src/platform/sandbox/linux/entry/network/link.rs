//! Where the packets of a sandbox come out of the kernel, and how packets go back in.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;

use rustix::net::{self, AddressFamily, SendFlags, SocketFlags, SocketType, ipproto};
use tun_rs::{DeviceBuilder, SyncDevice};

use super::listeners;
use super::packet::{self, Ends};
use super::routes::{self, Routes};

/// Large packets make a download fast, since each costs a system call.
pub const MTU: u16 = u16::MAX;

pub struct Link {
    pub device: SyncDevice,
    ipv4: Family,
    /// A machine may have IPv6 switched off.
    ipv6: Option<Family>,
}

/// What the link has for each of IPv4 and IPv6.
struct Family {
    /// The kernel takes packets with a loopback address from no other device, so a raw socket sends those.
    to_loopback: OwnedFd,
    /// It takes the connections that the daemon has let through.
    listener: TcpListener,
    listens_at: SocketAddr,
    neighbour: IpAddr,
}

impl Link {
    /// The error says what the machine does not allow.
    pub fn set_up(forwarded: &[[u16; 2]], avoided: &[[u16; 2]]) -> Result<Self, String> {
        let device = DeviceBuilder::new().name("gatepost").mtu(MTU).build_sync();
        let device = device
            .map_err(|cause| format!("no network device can be made with /dev/net/tun: {cause}"))?;
        Self::route(device, forwarded, avoided)
            .map_err(|cause| format!("the kernel refused the sandbox's routes: {cause}"))
    }

    fn route(device: SyncDevice, forwarded: &[[u16; 2]], avoided: &[[u16; 2]]) -> io::Result<Self> {
        let routes = Routes::open()?;
        let index = device.if_index()?;
        routes.bring_up_device(index)?;
        let family = |addresses: routes::Addresses| {
            let to_loopback = raw_socket(addresses.own)?;
            routes.lead_to(index, &addresses, forwarded)?;
            let listener = listeners::open(addresses.own, avoided)?;
            let listens_at = listener.local_addr()?;
            io::Result::Ok(Family {
                to_loopback,
                listener,
                listens_at,
                neighbour: addresses.neighbour,
            })
        };
        let ipv4 = family(routes::IPV4)?;
        let ipv6 = family(routes::IPV6).ok();
        device.set_nonblocking(true)?;
        // The device then goes with the namespace, and the end of a run does not wait for that.
        device.persist()?;
        Ok(Self { device, ipv4, ipv6 })
    }

    pub fn listeners(&self) -> impl Iterator<Item = &TcpListener> {
        [&self.ipv4].into_iter().chain(&self.ipv6).map(|family| &family.listener)
    }

    /// The ends that a client's packets get, if its connection has this port of the neighbour.
    pub fn ends_at_listener(&self, client: Ends, port: u16) -> Option<Ends> {
        let family = self.family_of(client.to.ip())?;
        Some(Ends { from: (family.neighbour, port).into(), to: family.listens_at })
    }

    /// A packet that the kernel does not take is lost, which TCP and resolvers make up for.
    pub fn send(&self, ends: Ends, packet: &[u8]) {
        let to = ends.to.ip();
        match self.family_of(to).filter(|_| to.is_loopback() || ends.from.ip().is_loopback()) {
            Some(Family { to_loopback, .. }) => {
                _ = net::sendto(to_loopback, packet, SendFlags::empty(), &SocketAddr::new(to, 0));
            }
            None => _ = self.device.send(packet),
        }
    }

    pub fn send_between(&self, ends: Ends, tcp_packet: &mut [u8]) {
        packet::readdress(tcp_packet, ends);
        self.send(ends, tcp_packet);
    }

    pub fn refuse(&self, packet: &[u8]) {
        if let Some(((ends, _), refusal)) = packet::read(packet).zip(packet::refusal(packet)) {
            self.send(ends.reversed(), &refusal);
        }
    }

    fn family_of(&self, address: IpAddr) -> Option<&Family> {
        if address.is_ipv4() { Some(&self.ipv4) } else { self.ipv6.as_ref() }
    }
}

/// It only sends, and no routing rule for TCP or UDP applies to it.
fn raw_socket(like: IpAddr) -> io::Result<OwnedFd> {
    let family = if like.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(net::socket_with(family, SocketType::RAW, flags, Some(ipproto::RAW))?)
}
