//! The addresses, routes and routing rules of a sandbox's network.
//!
//! All that is not for the loopback goes to the TUN device. So do the loopback's forwarded ports, by
//! rules that come before the kernel's own. No socket holds those ports, so a program can bind them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::platform::sandbox::linux::netlink::{Netlink, attribute, family_of, octets_of};

/// The loopback is the first device of every network namespace.
pub const LOOPBACK_DEVICE: u32 = 1;
pub const DNS_PORT: u16 = 53;

/// The sandbox's addresses of one family.
pub struct Addresses {
    /// That of the TUN device. Without one, a resolver would take the machine to be offline.
    pub own: IpAddr,
    /// A made-up host, from which the entry's listener gets its connections.
    pub neighbour: IpAddr,
    /// The usual address, and the length of the prefix that all of the loopback has.
    loopback: (IpAddr, u8),
}

/// These are from the range that is set aside for testing networks, which no host is in.
pub const IPV4: Addresses = Addresses {
    own: IpAddr::V4(Ipv4Addr::new(198, 19, 127, 1)),
    neighbour: IpAddr::V4(Ipv4Addr::new(198, 19, 127, 2)),
    loopback: (IpAddr::V4(Ipv4Addr::LOCALHOST), 8),
};

pub const IPV6: Addresses = Addresses {
    own: IpAddr::V6(Ipv6Addr::new(0xfd67, 0x6174, 0x6570, 0, 0, 0, 0, 1)),
    neighbour: IpAddr::V6(Ipv6Addr::new(0xfd67, 0x6174, 0x6570, 0, 0, 0, 0, 2)),
    loopback: (IpAddr::V6(Ipv6Addr::LOCALHOST), 128),
};

/// A burst of new connections waits in the device, and a lost SYN is repeated only after a second.
const QUEUED_PACKETS: u32 = 4096;

const FORWARDED_TABLE: u8 = 100;
const FORWARDED_PRIORITY: u32 = 1;
const LOCAL_PRIORITY: u32 = 2;
/// Each rule takes time to add, and the kernel tries them one by one.
const MAX_PORT_RULES: usize = 128;

// These are from linux/fib_rules.h and linux/ip.h, which the crate libc does not have.
const FR_ACT_TO_TBL: u8 = 1;
const FRA_DST: u16 = 1;
const FRA_PRIORITY: u16 = 6;
const FRA_IP_PROTO: u16 = 22;
const FRA_DPORT_RANGE: u16 = 24;
const IFLA_INET_CONF: u16 = 1;
const IPV4_DEVCONF_ROUTE_LOCALNET: u16 = 26;

pub fn is_neighbour(address: IpAddr) -> bool {
    [IPV4.neighbour, IPV6.neighbour].contains(&address)
}

pub struct Routes(Netlink);

impl Routes {
    pub fn open() -> io::Result<Self> {
        Netlink::open(None).map(Self)
    }

    pub fn bring_up_loopback(&self) -> io::Result<()> {
        self.bring_up(LOOPBACK_DEVICE, &[])
    }

    /// Packets from the loopback may leave by it.
    pub fn bring_up_device(&self, device: u32) -> io::Result<()> {
        let setting = attribute(IPV4_DEVCONF_ROUTE_LOCALNET, &1_u32.to_ne_bytes());
        let of_ipv4 = attribute(libc::AF_INET as u16, &attribute(IFLA_INET_CONF, &setting));
        let queue = attribute(libc::IFLA_TXQLEN, &QUEUED_PACKETS.to_ne_bytes());
        self.bring_up(device, &[attribute(libc::IFLA_AF_SPEC, &of_ipv4), queue].concat())
    }

    /// Each step leaves the loopback working, so that a failure takes nothing else with it.
    pub fn lead_to(
        &self,
        device: u32,
        &Addresses { own, loopback, .. }: &Addresses,
        forwarded: &[[u16; 2]],
    ) -> io::Result<()> {
        self.add_address(device, own)?;
        self.add_default_route(device, libc::RT_TABLE_MAIN, own)?;
        // IPv6 gives its loopback address to no route through another device.
        let source = if own.is_ipv4() { loopback.0 } else { own };
        self.add_default_route(device, FORWARDED_TABLE, source)?;
        // Look-ups are answered whichever server a resolv.conf names, also one on the loopback.
        self.divert(loopback, libc::IPPROTO_UDP, Some([DNS_PORT; 2]))?;
        for ports in port_rules(forwarded) {
            self.divert(loopback, libc::IPPROTO_TCP, ports)?;
        }
        self.move_local_rule_back(family_of(own))
    }

    fn bring_up(&self, device: u32, settings: &[u8]) -> io::Result<()> {
        let up = (libc::IFF_UP as u32).to_ne_bytes();
        self.0.change(libc::RTM_SETLINK, 0, &[&[0; 4], &device.to_ne_bytes(), &up, &up, settings])
    }

    fn add_address(&self, device: u32, address: IpAddr) -> io::Result<()> {
        let octets = octets_of(address);
        let prefix_length = (octets.len() * 8) as u8;
        let header = [family_of(address), prefix_length, libc::IFA_F_NODAD as u8, 0];
        let address = attribute(libc::IFA_LOCAL, &octets);
        let parts: [&[u8]; 3] = [&header, &device.to_ne_bytes(), &address];
        self.0.change(libc::RTM_NEWADDR, libc::NLM_F_CREATE, &parts)
    }

    fn add_default_route(&self, device: u32, table: u8, source: IpAddr) -> io::Result<()> {
        let header = [family_of(source), 0, 0, 0, table, libc::RTPROT_STATIC, 0, libc::RTN_UNICAST];
        let device = attribute(libc::RTA_OIF, &device.to_ne_bytes());
        let source = attribute(libc::RTA_PREFSRC, &octets_of(source));
        let parts: [&[u8]; 4] = [&header, &[0; 4], &device, &source];
        self.0.change(libc::RTM_NEWROUTE, libc::NLM_F_CREATE, &parts)
    }

    fn divert(
        &self,
        (address, prefix_length): (IpAddr, u8),
        protocol: i32,
        ports: Option<[u16; 2]>,
    ) -> io::Result<()> {
        let ports = ports.map(|it| attribute(FRA_DPORT_RANGE, &it.map(u16::to_ne_bytes).concat()));
        let parts: [&[u8]; 5] = [
            &rule(family_of(address), prefix_length, FORWARDED_TABLE),
            &attribute(FRA_PRIORITY, &FORWARDED_PRIORITY.to_ne_bytes()),
            &attribute(FRA_DST, &octets_of(address)),
            &attribute(FRA_IP_PROTO, &[protocol as u8]),
            &ports.unwrap_or_default(),
        ];
        self.0.change(libc::RTM_NEWRULE, libc::NLM_F_CREATE, &parts)
    }

    fn move_local_rule_back(&self, family: u8) -> io::Result<()> {
        let local = rule(family, 0, libc::RT_TABLE_LOCAL);
        let [old, new] = [0, LOCAL_PRIORITY].map(|it| attribute(FRA_PRIORITY, &it.to_ne_bytes()));
        self.0.change(libc::RTM_NEWRULE, libc::NLM_F_CREATE, &[&local, &new])?;
        self.0.change(libc::RTM_DELRULE, 0, &[&local, &old])
    }
}

fn rule(family: u8, prefix_length: u8, table: u8) -> [u8; 12] {
    [family, prefix_length, 0, 0, table, 0, 0, FR_ACT_TO_TBL, 0, 0, 0, 0]
}

/// The ports of each rule. One that has none takes every port, which only costs speed, since the
/// packets for ports that are not forwarded are given back to the kernel.
fn port_rules(forwarded: &[[u16; 2]]) -> Vec<Option<[u16; 2]>> {
    // The kernel takes no range with the first port or the last in it.
    let is_taken = |&[first, last]: &[u16; 2]| 0 < first && first <= last && last < u16::MAX;
    if forwarded.len() <= MAX_PORT_RULES && forwarded.iter().all(is_taken) {
        forwarded.iter().copied().map(Some).collect()
    } else {
        vec![None]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_that_the_kernel_cannot_list_become_one_rule_for_all() {
        assert_eq!(port_rules(&[]), []);
        assert_eq!(port_rules(&[[80, 80], [90, 99]]), [Some([80, 80]), Some([90, 99])]);
        assert_eq!(port_rules(&[[80, 80], [u16::MAX; 2]]), [None]);
        assert_eq!(port_rules(&Vec::from_iter((1..1000).map(|port| [port; 2]))), [None]);
    }
}
