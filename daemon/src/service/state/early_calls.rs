//! The calls of which a host has reported one stage, and may yet report the other.

use gatepost_proto::Decider;
use indexmap::IndexMap;

use crate::domain::Digest;

/// Far more than an agent has under way at once.
const KEPT: usize = 256;

/// What the gate made of a call at its first stage.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct EarlyCall {
    pub arguments: Digest,
    /// The id of its entry in the audit log.
    pub entry: i64,
    /// Who said yes to it, if it was asked about.
    pub approved_by: Option<Decider>,
}

/// The latest of them by their keys.
#[derive(Default)]
pub struct EarlyCalls(IndexMap<Digest, EarlyCall>);

impl EarlyCalls {
    pub fn note(&mut self, key: Digest, call: EarlyCall) {
        if self.0.shift_remove(&key).is_none() && self.0.len() == KEPT {
            self.0.shift_remove_index(0);
        }
        self.0.insert(key, call);
    }

    /// Each is given once, so that one yes answers one question.
    pub fn take(&mut self, key: Digest) -> Option<EarlyCall> {
        self.0.shift_remove(&key)
    }

    /// For a call that has ended, whose entry no later stage may take over.
    pub fn forget(&mut self, entry: i64) {
        self.0.retain(|_, call| call.entry != entry);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_given_once_and_the_oldest_makes_room() {
        let (mut calls, key) = (EarlyCalls::default(), |at: usize| Digest::of([at.to_string()]));
        let call = EarlyCall { arguments: key(0), entry: 1, approved_by: Some(Decider::Owner) };
        (0..=KEPT).for_each(|at| calls.note(key(at), call));
        assert_eq!([0, 1, 1].map(|at| calls.take(key(at))), [None, Some(call), None]);
    }
}
