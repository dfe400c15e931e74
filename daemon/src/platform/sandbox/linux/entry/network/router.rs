//! Deciding what becomes of each packet that comes out of the TUN device.

use std::net::{IpAddr, SocketAddr};
use std::os::fd::AsFd;
use std::{io, sync::Arc};

use futures::StreamExt;
use tokio::net::unix::pipe;

use super::connections::State;
use super::link::MTU;
use super::names::{self, Names};
use super::packet::{self, Content, Ends};
use super::routes::{self, DNS_PORT};
use super::{carrier::Carrier, listeners, own_sockets};
use crate::domain::Destination;

pub struct Router {
    carrier: Arc<Carrier>,
    /// The ports of the loopback that lead to the machine, each range as its first and last.
    forwarded: Vec<[u16; 2]>,
    /// How many connections may be open or waiting at once.
    limit: usize,
    names: Names,
}

impl Router {
    pub fn new(carrier: Carrier, forwarded: Vec<[u16; 2]>, limit: usize) -> Self {
        Self { carrier: carrier.into(), forwarded, limit, names: Names::default() }
    }

    /// Returns only if the device fails.
    pub async fn run(mut self) -> io::Result<()> {
        for listener in self.carrier.link.listeners() {
            let accepted = listeners::accepted(listener.try_clone()?)?;
            let carrier = self.carrier.clone();
            tokio::spawn(accepted.for_each(move |(stream, from)| {
                if routes::is_neighbour(from.ip()) {
                    carrier.connections.lock().hand_over(from.port(), stream);
                }
                std::future::ready(())
            }));
        }
        // Tokio's reader of pipes waits for any descriptor, and each read of this one gives a packet.
        let device = self.carrier.link.device.as_fd().try_clone_to_owned()?;
        let device = pipe::Receiver::from_owned_fd_unchecked(device)?;
        let mut buffer = vec![0; MTU.into()];
        loop {
            device.readable().await?;
            match device.try_read(&mut buffer) {
                Ok(length) => self.route(&mut buffer[..length]),
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => {
                    self.carrier.connections.lock().forget_ended();
                }
                Err(cause) => return Err(cause),
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    fn route(&mut self, packet: &mut [u8]) {
        let link = &self.carrier.link;
        match packet::read(packet) {
            Some((ends, Content::Udp(query))) if ends.to.port() == DNS_PORT => {
                let answer = self.names.answer(query);
                if let Some(answer) = answer.and_then(|it| packet::udp(ends.reversed(), &it)) {
                    link.send(ends.reversed(), &answer);
                }
            }
            Some((ends, Content::Udp(_))) => self.pass_back(ends, packet),
            Some((ends, _)) if routes::is_neighbour(ends.to.ip()) => {
                let client = self.carrier.connections.lock().at_port(ends.to.port());
                let is_from_listener =
                    |it: &Ends| link.ends_at_listener(*it, ends.to.port()) == Some(ends.reversed());
                match client.filter(is_from_listener) {
                    Some(client) => link.send_between(client.reversed(), packet),
                    None => link.refuse(packet),
                }
            }
            Some((ends, Content::Syn)) => self.route_from_client(ends, true, packet),
            Some((ends, Content::OtherTcp)) => self.route_from_client(ends, false, packet),
            None => {}
        }
    }

    fn route_from_client(&self, ends: Ends, is_syn: bool, packet: &mut [u8]) {
        let link = &self.carrier.link;
        let mut connections = self.carrier.connections.lock();
        match connections.state_of(ends, is_syn) {
            Some(State::Released(port, _)) => {
                if let Some(inner) = link.ends_at_listener(ends, *port) {
                    link.send_between(inner, packet);
                }
            }
            Some(State::Held(syn)) if is_syn => *syn = packet.to_vec(),
            Some(State::Held(_)) => {}
            None if is_syn && self.leads_out(ends.to) => match self.destination_of(ends.to) {
                Some(destination) if connections.count() < self.limit => {
                    connections.hold(ends, packet.to_vec());
                    tokio::spawn(self.carrier.clone().carry(ends, destination));
                }
                _ => link.refuse(packet),
            },
            None => self.pass_back(ends, packet),
        }
    }

    /// The kernel treats a packet for its loopback as if it had never left. No other has a receiver.
    fn pass_back(&self, ends: Ends, packet: &[u8]) {
        if ends.to.ip().is_loopback() {
            self.carrier.link.send(ends, packet);
        } else {
            self.carrier.link.refuse(packet);
        }
    }

    /// The sandbox's own listeners come before the machine's.
    fn leads_out(&self, host: SocketAddr) -> bool {
        !host.ip().is_loopback()
            || (listeners::covers(&self.forwarded, host.port()) && !own_sockets::has_listener(host))
    }

    fn destination_of(&self, host: SocketAddr) -> Option<Destination> {
        let name = match host.ip() {
            IpAddr::V4(made_up) if names::is_made_up(made_up) => self.names.name_of(made_up)?,
            // The daemon takes the two addresses of localhost for each other.
            IpAddr::V6(address) if address.is_loopback() => "127.0.0.1",
            address => &address.to_string(),
        };
        Destination::new(name, host.port())
    }
}
