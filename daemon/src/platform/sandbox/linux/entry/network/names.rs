//! Name look-ups inside a sandbox. None leaves it, since a name can itself carry data out.
//!
//! Each name gets a made-up address, and a connection to that address is one to the name.

use std::collections::{HashMap, VecDeque};
use std::net::Ipv4Addr;
use std::sync::Arc;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::domain::Destination;

/// These are the last of the range that is set aside for testing networks, which no host is in.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 19, 128, 0);
const ADDRESSES: u32 = 1 << 15;
/// Half of the addresses, so that one whose name was dropped leads nowhere for long afterwards.
const MAX_NAMES: usize = ADDRESSES as usize / 2;
const SECONDS_TO_LIVE: u32 = 60;
/// A query has one name of at most 255 bytes, and a few options.
const MAX_QUERY_BYTES: usize = 1232;

/// The latest names that were looked up. Each has the address after that of the one before it.
#[derive(Default)]
pub struct Names {
    oldest_first: VecDeque<Arc<str>>,
    /// How far the oldest name's address is from the first address.
    start: u32,
    addresses: HashMap<Arc<str>, Ipv4Addr>,
}

pub fn is_made_up(address: Ipv4Addr) -> bool {
    address.to_bits().wrapping_sub(FIRST_ADDRESS.to_bits()) < ADDRESSES
}

pub fn is_localhost(name: &str) -> bool {
    name.rsplit('.').next() == Some("localhost")
}

impl Names {
    /// `address` must be a made-up one.
    pub fn name_of(&self, address: Ipv4Addr) -> Option<&str> {
        let at = address.to_bits().wrapping_sub(FIRST_ADDRESS.to_bits() + self.start) % ADDRESSES;
        self.oldest_first.get(at as usize).map(|name| &**name)
    }

    /// A name has an IPv4 address and no other record. What is not a query gets no answer.
    pub fn answer(&mut self, query: &[u8]) -> Option<Vec<u8>> {
        let query = Packet::parse(query.get(..MAX_QUERY_BYTES).unwrap_or(query)).ok()?;
        let question =
            query.questions.first().filter(|_| !query.has_flags(PacketFlag::RESPONSE))?;
        let mut reply = Packet::new_reply(query.id());
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        reply.questions.push(question.clone());
        match host_name(&question.qname) {
            Some(name) if question.qtype == QTYPE::TYPE(TYPE::A) => {
                let address = RData::A(self.address_of(&name).into());
                let name = question.qname.clone();
                reply.answers.push(ResourceRecord::new(name, CLASS::IN, SECONDS_TO_LIVE, address));
            }
            Some(_) => {}
            None => *reply.rcode_mut() = RCODE::NameError,
        }
        reply.build_bytes_vec_compressed().ok()
    }

    fn address_of(&mut self, name: &str) -> Ipv4Addr {
        if is_localhost(name) {
            return Ipv4Addr::LOCALHOST;
        }
        if let Some(address) = self.addresses.get(name) {
            return *address;
        }
        if self.oldest_first.len() == MAX_NAMES
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.addresses.remove(&oldest);
            self.start = (self.start + 1) % ADDRESSES;
        }
        let offset = (self.start + self.oldest_first.len() as u32) % ADDRESSES;
        let address = Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + offset);
        let name = Arc::<str>::from(name);
        self.addresses.insert(name.clone(), address);
        self.oldest_first.push_back(name);
        address
    }
}

/// The name in its one spelling, if the daemon would take it for that of a host.
fn host_name(name: &simple_dns::Name<'_>) -> Option<String> {
    let labels = Vec::from_iter(name.as_bytes()).join(&b'.');
    let destination = Destination::new(str::from_utf8(&labels).ok()?, 1)?;
    destination.address().is_none().then(|| destination.host.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use simple_dns::{Name, Question};

    use super::*;

    fn look_up(names: &mut Names, name: &str, kind: TYPE) -> (RCODE, Option<Ipv4Addr>) {
        let mut query = Packet::new_query(7);
        let name = Name::new_unchecked(name);
        query.questions.push(Question::new(name, kind.into(), CLASS::IN.into(), false));
        let reply = names.answer(&query.build_bytes_vec().unwrap()).unwrap();
        let reply = Packet::parse(&reply).unwrap();
        let address = reply.answers.first().map(|record| match &record.rdata {
            RData::A(found) => found.address.into(),
            other => panic!("{other:?}"),
        });
        (reply.rcode(), address)
    }

    #[test]
    fn a_name_has_one_made_up_address_and_no_other_record() {
        let mut names = Names::default();
        let address = look_up(&mut names, "A.test", TYPE::A).1.unwrap();
        assert!(is_made_up(address) && !is_made_up(Ipv4Addr::new(198, 19, 127, 255)));
        assert_eq!(names.name_of(address), Some("a.test"));
        assert_eq!(look_up(&mut names, "a.TEST", TYPE::A).1, Some(address));
        assert_ne!(look_up(&mut names, "b.test", TYPE::A).1, Some(address));
        assert_eq!(look_up(&mut names, "a.test", TYPE::AAAA), (RCODE::NoError, None));
        assert_eq!(look_up(&mut names, "a b.test", TYPE::A), (RCODE::NameError, None));
        assert_eq!(look_up(&mut names, "app.localhost", TYPE::A).1, Some(Ipv4Addr::LOCALHOST));
    }

    #[test]
    fn the_oldest_name_is_dropped_and_its_address_then_leads_nowhere() {
        let mut names = Names::default();
        let given =
            Vec::from_iter((0..3 * MAX_NAMES).map(|at| names.address_of(&format!("n{at}"))));
        assert_eq!((names.oldest_first.len(), names.addresses.len()), (MAX_NAMES, MAX_NAMES));
        for (at, address) in given.into_iter().enumerate().skip(MAX_NAMES) {
            let expected = (at >= 2 * MAX_NAMES).then(|| format!("n{at}"));
            assert_eq!(names.name_of(address), expected.as_deref());
        }
    }

    proptest! {
        #[test]
        fn no_bytes_panic_the_resolver(rest in prop::collection::vec(0..8_u8, 0..40)) {
            let one_question = [0, 7, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
            let _ = Names::default().answer(&[&one_question, &rest[..]].concat());
        }
    }
}
