//! The connections that programs have opened by themselves, and where their packets go.
//!
//! The kernel's TCP serves both ends of each. A client's packets are readdressed to a listener of the
//! entry, as if from a port of a made-up neighbour, and the listener's packets are readdressed back.

use std::collections::HashMap;

use tokio::{net::TcpStream, sync::oneshot};

use super::packet::Ends;

/// Each connection is known by the ends of its client's packets.
#[derive(Default)]
pub struct Connections {
    states: HashMap<Ends, State>,
    /// The connection that has each port of the neighbour.
    by_port: HashMap<u16, Ends>,
    last_port: u16,
    /// Their last packets may still be in the device.
    ended: Vec<Ends>,
}

pub enum State {
    /// The client's latest SYN, which is held back until the daemon has answered.
    Held(Vec<u8>),
    /// It has this port of the neighbour, and its task waits for the listener's stream or has it.
    Released(u16, Option<oneshot::Sender<TcpStream>>),
}

pub struct Released {
    pub syn: Vec<u8>,
    pub port: u16,
    pub accepted: oneshot::Receiver<TcpStream>,
}

impl Connections {
    pub fn count(&self) -> usize {
        self.states.len()
    }

    /// A SYN between the ends of a connection that has ended starts a new one.
    pub fn state_of(&mut self, ends: Ends, is_syn: bool) -> Option<&mut State> {
        if is_syn && self.ended.contains(&ends) {
            self.forget_ended();
        }
        self.states.get_mut(&ends)
    }

    pub fn at_port(&self, port: u16) -> Option<Ends> {
        self.by_port.get(&port).copied()
    }

    pub fn hold(&mut self, ends: Ends, syn: Vec<u8>) {
        self.states.insert(ends, State::Held(syn));
    }

    /// Ports are given out in turn, so the kernel has forgotten one by the time that it comes again.
    pub fn release(&mut self, ends: Ends) -> Option<Released> {
        let mut ports = (self.last_port..=u16::MAX).skip(1).chain(1..=self.last_port);
        let port = ports.find(|port| !self.by_port.contains_key(port))?;
        let syn = self.held_syn(ends)?;
        let (tell, accepted) = oneshot::channel();
        self.states.insert(ends, State::Released(port, Some(tell)));
        self.by_port.insert(port, ends);
        self.last_port = port;
        Some(Released { syn, port, accepted })
    }

    pub fn held_syn(&self, ends: Ends) -> Option<Vec<u8>> {
        match self.states.get(&ends)? {
            State::Held(syn) => Some(syn.clone()),
            State::Released(..) => None,
        }
    }

    /// A stream that no connection waits for is closed.
    pub fn hand_over(&mut self, port: u16, stream: TcpStream) {
        if let Some(ends) = self.by_port.get(&port)
            && let Some(State::Released(_, waiting)) = self.states.get_mut(ends)
            && let Some(waiting) = waiting.take()
        {
            let _ = waiting.send(stream);
        }
    }

    pub fn end(&mut self, ends: Ends) {
        self.ended.push(ends);
    }

    /// Call this only while the device is empty, so that no packet of theirs is still to come.
    pub fn forget_ended(&mut self) {
        for ends in self.ended.drain(..) {
            if let Some(State::Released(port, _)) = self.states.remove(&ends) {
                self.by_port.remove(&port);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(port: u16) -> Ends {
        Ends { from: ([10, 0, 0, 1], port).into(), to: ([10, 0, 0, 2], 80).into() }
    }

    fn open(connections: &mut Connections, ends: Ends) -> u16 {
        connections.hold(ends, Vec::new());
        connections.release(ends).unwrap().port
    }

    #[test]
    fn ports_are_given_out_in_turn_and_never_twice_at_once() {
        let mut connections = Connections::default();
        assert_eq!(open(&mut connections, from(1)), 1);
        for expected in (2..=u16::MAX).chain([2]) {
            assert_eq!(open(&mut connections, from(2)), expected);
            connections.end(from(2));
            connections.forget_ended();
        }
        assert_eq!((connections.count(), connections.at_port(1)), (1, Some(from(1))));
    }

    #[test]
    fn a_connection_that_has_ended_takes_its_last_packets_and_no_syn() {
        let mut connections = Connections::default();
        let port = open(&mut connections, from(1));
        connections.end(from(1));
        assert!(connections.state_of(from(1), false).is_some());
        assert!(connections.state_of(from(1), true).is_none());
        assert_eq!(connections.at_port(port), None);
    }
}
