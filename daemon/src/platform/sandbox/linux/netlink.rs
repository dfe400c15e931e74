//! Requests to the kernel by netlink. The few that a sandbox needs are laid out here, since a crate
//! for them would add every other kind of request to the daemon's binary.

use std::{io, net::IpAddr, os::fd::OwnedFd};

use rustix::net::{self, AddressFamily, Protocol, RecvFlags, SendFlags, SocketFlags, SocketType};

const HEADER_BYTES: usize = 16;
/// Only the start of an answer is ever read, and the kernel drops the rest.
const ANSWER_BYTES: usize = 512;
/// The kernel puts no more than this into one part of a list.
const LIST_BYTES: usize = 32 * 1024;

// These are from linux/sock_diag.h and net/tcp_states.h.
pub const SOCK_DIAG_BY_FAMILY: u16 = 20;
pub const TCP_LISTEN: u8 = 10;

pub struct Netlink(OwnedFd);

impl Netlink {
    /// With no protocol it is the one for routes.
    pub fn open(protocol: Option<Protocol>) -> io::Result<Self> {
        let (family, kind) = (AddressFamily::NETLINK, SocketType::RAW);
        Ok(Self(net::socket_with(family, kind, SocketFlags::CLOEXEC, protocol)?))
    }

    /// Makes a change, and fails with the kernel's error.
    pub fn change(&self, kind: u16, flags: i32, parts: &[&[u8]]) -> io::Result<()> {
        self.ask(kind, flags | libc::NLM_F_ACK, parts).map(drop)
    }

    /// The kernel has answered by the time that the request is sent, so this never waits.
    pub fn ask(&self, kind: u16, flags: i32, parts: &[&[u8]]) -> io::Result<Vec<u8>> {
        self.send(kind, flags, parts)?;
        let mut answer = [0; ANSWER_BYTES];
        let (length, _) = net::recv(&self.0, &mut answer, RecvFlags::DONTWAIT)?;
        let body = answer.get(HEADER_BYTES..length).ok_or(io::ErrorKind::InvalidData)?;
        let is_outcome = answer[4..6] == (libc::NLMSG_ERROR as u16).to_ne_bytes();
        match body.first_chunk().map(|code| i32::from_ne_bytes(*code)) {
            Some(code) if is_outcome && code != 0 => Err(io::Error::from_raw_os_error(-code)),
            _ => Ok(body.to_vec()),
        }
    }

    /// Gives the bodies of all that match, or of about the first `limit`.
    pub fn list(&self, kind: u16, parts: &[&[u8]], limit: usize) -> io::Result<Vec<Vec<u8>>> {
        self.send(kind, libc::NLM_F_DUMP, parts)?;
        let mut bodies = Vec::new();
        let mut buffer = vec![0; LIST_BYTES];
        while bodies.len() < limit {
            let (length, _) = net::recv(&self.0, &mut buffer[..], RecvFlags::DONTWAIT)?;
            let mut rest = &buffer[..length];
            while let Some(length) = rest.first_chunk().map(|it| u32::from_ne_bytes(*it) as usize) {
                let body = rest.get(HEADER_BYTES..length).ok_or(io::ErrorKind::InvalidData)?;
                if rest[4..6] != kind.to_ne_bytes() {
                    // Both the end of a list and an error start with a code.
                    return match body.first_chunk().map_or(0, |it| i32::from_ne_bytes(*it)) {
                        0 => Ok(bodies),
                        code => Err(io::Error::from_raw_os_error(-code)),
                    };
                }
                bodies.push(body.to_vec());
                rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
            }
        }
        Ok(bodies)
    }

    fn send(&self, kind: u16, flags: i32, parts: &[&[u8]]) -> io::Result<()> {
        let body = parts.concat();
        let length = (HEADER_BYTES + body.len()) as u32;
        let flags = (flags | libc::NLM_F_REQUEST) as u16;
        let request =
            [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8], &body];
        Ok(net::send(&self.0, &request.concat(), SendFlags::empty()).map(drop)?)
    }
}

pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = 4 + value.len();
    let mut bytes = [&(length as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(length.next_multiple_of(4), 0);
    bytes
}

pub fn family_of(address: IpAddr) -> u8 {
    (if address.is_ipv4() { libc::AF_INET } else { libc::AF_INET6 }) as u8
}

pub fn octets_of(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}
