//! The calls to its own tools on which a session's host may still report.

use std::collections::VecDeque;

use tokio_util::sync::CancellationToken;

use crate::domain::Digest;

/// Far more than an agent has under way at once. Some calls never get a report.
const KEPT: usize = 256;

/// How a host names one of its calls. It never learns the id of an entry.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct CallName {
    pub id: Option<Digest>,
    /// Identical calls share it.
    pub key: Option<Digest>,
}

#[derive(Clone)]
pub struct OpenCall {
    /// The id of its entry in the audit log.
    pub entry: i64,
    pub name: CallName,
    /// Set if the host has put it as a question, and cancelled once that question is on record.
    pub question: Option<CancellationToken>,
}

/// The latest last.
#[derive(Default)]
pub struct OpenCalls(VecDeque<OpenCall>);

impl OpenCalls {
    /// A later stage of a call adds to what its earlier one told.
    pub fn note(&mut self, mut call: OpenCall) {
        if let Some(earlier) = self.remove(call.entry) {
            call.name.id = call.name.id.or(earlier.name.id);
            call.question = call.question.or(earlier.question);
        }
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(call);
    }

    /// The arguments, and so the key, may have changed by the time of a report, and the calls of a
    /// script may share an id. Of identical calls with no id it is the latest, since an earlier one may
    /// have been refused without a report.
    pub fn find(&self, name: CallName) -> Option<&OpenCall> {
        let latest = |is_it: &dyn Fn(CallName) -> bool| self.0.iter().rfind(|it| is_it(it.name));
        let has_id = |other: CallName| name.id.is_some() && other.id == name.id;
        let has_key = |other: CallName| name.key.is_some() && other.key == name.key;
        latest(&|other| has_id(other) && has_key(other))
            .or_else(|| latest(&has_id))
            .or_else(|| latest(&|other| has_key(other) && other.id.zip(name.id).is_none()))
    }

    pub fn remove(&mut self, entry: i64) -> Option<OpenCall> {
        self.0.remove(self.0.iter().rposition(|call| call.entry == entry)?)
    }

    /// For a call that was refused. A report on it must not be taken for an identical earlier call.
    pub fn forget_alike(&mut self, name: CallName) {
        self.0.retain(|call| call.name != name);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(id: Option<&str>, key: &str) -> CallName {
        CallName { id: id.map(|id| Digest::of([id])), key: Some(Digest::of([key])) }
    }

    #[test]
    fn a_call_is_found_by_its_id_and_only_without_one_by_its_key() {
        let mut calls = OpenCalls::default();
        let names =
            [name(Some("a"), "ls"), name(Some("b"), "ls"), name(None, "cp"), name(None, "cp")];
        for (name, entry) in names.into_iter().zip(1..) {
            calls.note(OpenCall { entry, name, question: None });
        }
        let found = |id, key| calls.find(name(id, key)).map(|call| call.entry);
        assert_eq!(found(Some("a"), "changed"), Some(1));
        assert_eq!(found(Some("c"), "ls"), None);
        assert_eq!(found(None, "cp"), Some(4));
        assert!(calls.find(CallName::default()).is_none());
    }

    #[test]
    fn the_oldest_makes_room() {
        let mut calls = OpenCalls::default();
        for entry in 0..=KEPT as i64 {
            calls.note(OpenCall { entry, name: name(None, "ls"), question: None });
        }
        assert!(calls.remove(0).is_none() && calls.remove(1).is_some());
    }
}
