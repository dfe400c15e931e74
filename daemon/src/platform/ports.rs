//! The TCP ports on which something listens on this machine's loopback. Only Linux lists them here,
//! and only there is a sandbox.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::IpAddr;

const LISTENING: &str = "0A";
const MAX_PORTS: usize = 1024;

pub fn listening_on_loopback() -> Vec<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    let each =
        tables.flat_map(|table| ports_in(BufReader::new(table).lines().map_while(Result::ok)));
    each.take(MAX_PORTS).collect()
}

/// The listeners stand first in a table, so its connections, which may be many, are not read.
fn ports_in(lines: impl Iterator<Item = String>) -> impl Iterator<Item = u16> {
    let listeners =
        lines.skip(1).take_while(|line| line.split_whitespace().nth(3) == Some(LISTENING));
    listeners.filter_map(|line| {
        let (address, port) = line.split_whitespace().nth(1)?.split_once(':')?;
        let address = address_of(address)?.to_canonical();
        u16::from_str_radix(port, 16)
            .ok()
            .filter(|_| address.is_loopback() || address.is_unspecified())
    })
}

/// The table has each four bytes of an address as a number in the machine's own byte order.
fn address_of(digits: &str) -> Option<IpAddr> {
    let word =
        |at: usize| u32::from_str_radix(digits.get(at..at + 8)?, 16).ok().map(u32::to_ne_bytes);
    let bytes = (0..digits.len()).step_by(8).map(word).collect::<Option<Vec<_>>>()?.concat();
    let v4 = <[u8; 4]>::try_from(&bytes[..]).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(&bytes[..]).map(IpAddr::from)).ok()
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::*;

    #[test]
    fn a_listener_counts_if_the_loopback_reaches_it() {
        let table = [
            "sl local_address rem_address st",
            "0: 0100007F:0050 00000000:0000 0A",
            "1: 0100000A:0051 00000000:0000 0A",
            "2: 00000000000000000000000001000000:0052 0:0000 0A",
            "3: 00000000:0053 00000000:0000 0A",
            "4: 0100007F:0054 0100007F:0050 01",
        ];
        assert_eq!(Vec::from_iter(ports_in(table.map(str::to_owned).into_iter())), [80, 82, 83]);
    }
}
