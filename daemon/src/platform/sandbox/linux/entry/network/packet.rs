//! Reading, readdressing and answering the packets that come out of the TUN device.

use std::net::{IpAddr, SocketAddr};

use etherparse::{
    Icmpv4Type, Icmpv6Type, IpHeaders, IpNumber, IpSlice, PacketBuilder, PacketBuilderStep,
    TcpSlice, UdpSlice, icmpv4, icmpv6,
};

use crate::platform::sandbox::linux::netlink::octets_of;

const HOP_LIMIT: u8 = 64;
/// An ICMP error quotes this much of the packet, which is enough to find its socket.
const QUOTED_BYTES: usize = 128;

// These are the places of fields, each from the start of its header.
const IPV4_CHECKSUM_AT: usize = 10;
const IPV4_ADDRESSES_AT: usize = 12;
const IPV6_ADDRESSES_AT: usize = 8;
const TCP_CHECKSUM_AT: usize = 16;

/// The sender and the receiver of a packet. Both are of one family.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ends {
    pub from: SocketAddr,
    pub to: SocketAddr,
}

pub enum Content<'a> {
    /// The first packet of a TCP connection.
    Syn,
    OtherTcp,
    Udp(&'a [u8]),
}

impl Ends {
    pub fn reversed(self) -> Self {
        Self { from: self.to, to: self.from }
    }

    fn builder(self) -> Option<PacketBuilderStep<IpHeaders>> {
        match (self.from.ip(), self.to.ip()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                Some(PacketBuilder::ipv4(from.octets(), to.octets(), HOP_LIMIT))
            }
            (IpAddr::V6(from), IpAddr::V6(to)) => {
                Some(PacketBuilder::ipv6(from.octets(), to.octets(), HOP_LIMIT))
            }
            _ => None,
        }
    }
}

/// Gives nothing for what is neither TCP nor UDP to a single host.
pub fn read(packet: &[u8]) -> Option<(Ends, Content<'_>)> {
    let ip = IpSlice::from_slice(packet).ok().filter(|ip| !ip.is_fragmenting_payload())?;
    let (from, to) = (ip.source_addr(), ip.destination_addr());
    let (from_port, to_port, content) = match ip.payload_ip_number() {
        _ if to.is_multicast() || to == IpAddr::from([u8::MAX; 4]) => return None,
        IpNumber::TCP => {
            let tcp = TcpSlice::from_slice(ip.payload().payload).ok()?;
            let content = if tcp.syn() && !tcp.ack() { Content::Syn } else { Content::OtherTcp };
            (tcp.source_port(), tcp.destination_port(), content)
        }
        IpNumber::UDP => {
            let udp = UdpSlice::from_slice(ip.payload().payload).ok()?;
            (udp.source_port(), udp.destination_port(), Content::Udp(udp.payload()))
        }
        _ => return None,
    };
    Some((Ends { from: (from, from_port).into(), to: (to, to_port).into() }, content))
}

/// Replaces the ends of a TCP packet that `read` has accepted. The new ones are of the same family.
pub fn readdress(packet: &mut [u8], ends: Ends) {
    let Ok(ip) = IpSlice::from_slice(packet) else { return };
    let tcp_at = packet.len() - ip.payload().payload.len();
    let addresses = [ends.from, ends.to].map(|it| octets_of(it.ip())).concat();
    let ports = [ends.from, ends.to].map(|it| it.port().to_be_bytes()).concat();
    let tcp_checksum_at = tcp_at + TCP_CHECKSUM_AT;
    if ends.to.is_ipv4() {
        replace(packet, IPV4_ADDRESSES_AT, &addresses, &[IPV4_CHECKSUM_AT, tcp_checksum_at]);
    } else {
        replace(packet, IPV6_ADDRESSES_AT, &addresses, &[tcp_checksum_at]);
    }
    replace(packet, tcp_at, &ports, &[tcp_checksum_at]);
}

/// Corrects each checksum by the difference, as RFC 1624 says, so the payload is never read.
fn replace(packet: &mut [u8], at: usize, new: &[u8], checksums_at: &[usize]) {
    let word = |bytes: &[u8]| u16::from_be_bytes([bytes[0], bytes[1]]);
    let field = &mut packet[at..at + new.len()];
    let changes = field.chunks(2).map(|old| !word(old)).chain(new.chunks(2).map(word));
    let difference: u32 = changes.map(u32::from).sum();
    field.copy_from_slice(new);
    for &at in checksums_at {
        let mut sum = u32::from(!word(&packet[at..])) + difference;
        while sum > u16::MAX.into() {
            sum = (sum >> 16) + (sum & 0xffff);
        }
        packet[at..at + 2].copy_from_slice(&(!(sum as u16)).to_be_bytes());
    }
}

pub fn udp(ends: Ends, payload: &[u8]) -> Option<Vec<u8>> {
    let mut packet = Vec::new();
    let builder = ends.builder()?.udp(ends.from.port(), ends.to.port());
    builder.write_to_vec(&mut packet, payload).ok().map(|()| packet)
}

/// What a host answers when the port is closed. On that answer to UDP, QUIC gives way to TCP.
pub fn refusal(packet: &[u8]) -> Option<Vec<u8>> {
    let (ends, content) = read(packet)?;
    let builder = ends.reversed().builder()?;
    let mut refusal = Vec::new();
    let quoted = &packet[..packet.len().min(QUOTED_BYTES)];
    let written = match content {
        Content::Udp(_) if ends.to.is_ipv4() => builder
            .icmpv4(Icmpv4Type::DestinationUnreachable(icmpv4::DestUnreachableHeader::Port))
            .write_to_vec(&mut refusal, quoted),
        Content::Udp(_) => builder
            .icmpv6(Icmpv6Type::DestinationUnreachable(icmpv6::DestUnreachableCode::Port))
            .write_to_vec(&mut refusal, quoted),
        Content::Syn | Content::OtherTcp => {
            let segment = IpSlice::from_slice(packet).ok()?.payload().payload;
            let tcp = TcpSlice::from_slice(segment).ok().filter(|it| !it.rst())?;
            let sequence = if tcp.ack() { tcp.acknowledgment_number() } else { 0 };
            let reset = builder.tcp(ends.to.port(), ends.from.port(), sequence, 0).rst();
            reset.ack(tcp.sequence_number().wrapping_add(1)).write_to_vec(&mut refusal, &[])
        }
    };
    written.ok().map(|()| refusal)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn between(from: &str, to: &str) -> Ends {
        Ends { from: from.parse().unwrap(), to: to.parse().unwrap() }
    }

    fn syn(ends: Ends, payload: &[u8]) -> Vec<u8> {
        let mut packet = Vec::new();
        let builder = ends.builder().unwrap().tcp(ends.from.port(), ends.to.port(), 7, 100).syn();
        builder.write_to_vec(&mut packet, payload).unwrap();
        packet
    }

    #[test]
    fn only_a_whole_packet_to_a_single_host_is_read() {
        for ends in [between("127.0.0.1:9", "10.0.0.1:53"), between("[::1]:9", "[fd00::1]:53")] {
            let packet = udp(ends, b"said").unwrap();
            assert!(matches!(read(&packet), Some((it, Content::Udp(b"said"))) if it == ends));
            assert!((0..packet.len()).all(|length| read(&packet[..length]).is_none()));
        }
        for many in ["224.0.0.251:53", "255.255.255.255:53"] {
            assert!(read(&udp(between("10.0.0.1:9", many), b"").unwrap()).is_none());
        }
    }

    #[test]
    fn a_reset_answers_a_syn_and_nothing_answers_a_reset() {
        let ends = between("10.0.0.1:9", "10.0.0.2:80");
        let reset = refusal(&syn(ends, b"")).unwrap();
        assert_eq!(read(&reset).unwrap().0, ends.reversed());
        assert_eq!(refusal(&reset), None);
    }

    proptest! {
        #[test]
        fn a_readdressed_packet_is_the_one_that_would_have_been_built(
            ipv4: [([u8; 4], u16); 4],
            ipv6: [([u8; 16], u16); 4],
            payload: Vec<u8>,
        ) {
            for all in [ipv4.map(SocketAddr::from), ipv6.map(SocketAddr::from)] {
                let [old, new] = [0, 2].map(|at| Ends { from: all[at], to: all[at + 1] });
                let mut packet = syn(old, &payload);
                readdress(&mut packet, new);
                prop_assert_eq!(packet, syn(new, &payload));
            }
        }
    }
}
