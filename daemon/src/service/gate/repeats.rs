//! The entries of the calls that were told to come back for their answer. The repeat of such a call
//! goes on in the same entry, so that one call counts once however often it is sent.

use std::collections::HashMap;

use jiff::Timestamp;

use super::record::EntryIds;
use crate::domain::{Call, Digest, SessionId};

/// A repeat takes one out before it can leave one, so there are no more than calls have waited at once.
#[derive(Default)]
pub struct Repeats(HashMap<SessionId, Vec<Expected>>);

struct Expected {
    sameness: Digest,
    ids: EntryIds,
    /// Set once the approval has an answer. An identical call after this moment is a new one.
    until: Option<Timestamp>,
}

impl Repeats {
    pub fn expect(&mut self, call: &Call, ids: EntryIds, until: Option<Timestamp>) {
        let expected = Expected { sameness: call.sameness(), ids, until };
        self.0.entry(call.caller.session.clone()).or_default().push(expected);
    }

    /// The oldest entry that this call repeats.
    pub fn take(&mut self, call: &Call, now: Timestamp) -> Option<EntryIds> {
        self.take_where(call, |_| true, now)
    }

    /// The oldest entry of this call that still says that it waits.
    pub fn take_unanswered(&mut self, call: &Call, now: Timestamp) -> Option<EntryIds> {
        self.take_where(call, |it| it.until.is_none(), now)
    }

    pub fn end_session(&mut self, session: &SessionId) {
        self.0.remove(session);
    }

    fn take_where(
        &mut self,
        call: &Call,
        is_wanted: impl Fn(&Expected) -> bool,
        now: Timestamp,
    ) -> Option<EntryIds> {
        let all = self.0.get_mut(&call.caller.session)?;
        all.retain(|it| it.until.is_none_or(|until| now < until));
        let sameness = call.sameness();
        let place = all.iter().position(|it| it.sameness == sameness && is_wanted(it));
        let ids = place.map(|place| all.remove(place).ids);
        if all.is_empty() {
            self.0.remove(&call.caller.session);
        }
        ids
    }
}
