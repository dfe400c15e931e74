//! What waits, and which of it is in front of the person.
//!
//! A key must never land on a call that the person has not seen. So the item in front changes only
//! when they move to another, or when there is none and the keyboard has been still for a moment.

use std::time::{Duration, Instant};

use gatepost_proto::{Approval, ApprovalOutcome, Consent, Event, text};
use indexmap::IndexMap;
use jiff::Timestamp;

/// Longer than a double press, and than the delay before a held key repeats.
const STILLNESS: Duration = Duration::from_millis(700);
/// How long a sign-in that succeeded stays in front, if nothing else waits. Any other ending stays.
const LINGER: Duration = Duration::from_millis(1500);

pub enum Item {
    Approval(Box<Approval>),
    Consent(Consent),
}

impl Item {
    pub fn id(&self) -> &str {
        match self {
            Self::Approval(approval) => &approval.id,
            Self::Consent(consent) => &consent.id,
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Approval(call) => format!("{}/{}", call.server, text::excerpt(&call.tool, 200)),
            Self::Consent(consent) => format!("Sign in to {}", consent.label),
        }
    }

    pub fn deadline(&self) -> Timestamp {
        match self {
            Self::Approval(approval) => approval.deadline,
            Self::Consent(consent) => consent.deadline,
        }
    }
}

pub struct Inbox {
    /// Oldest first. Only the one in front may have ended.
    pub items: IndexMap<String, Item>,
    front: Option<String>,
    /// How the item in front ended elsewhere, and when it goes by itself if it does.
    ending: Option<(String, Option<Instant>)>,
    still_at: Instant,
}

impl Inbox {
    pub fn new(now: Instant) -> Self {
        Self { items: IndexMap::new(), front: None, ending: None, still_at: now }
    }

    pub fn front(&self) -> Option<(usize, &Item)> {
        let (index, _, item) = self.items.get_full(self.front.as_ref()?)?;
        Some((index, item))
    }

    pub fn ending(&self) -> Option<&str> {
        self.ending.as_ref().map(|(how, _)| how.as_str())
    }

    pub fn waiting(&self) -> usize {
        self.items.len() - usize::from(self.ending.is_some())
    }

    /// Says whether something new waits.
    pub fn follow(&mut self, event: Event, now: Instant) -> bool {
        let approval = |approval: Approval| Item::Approval(approval.into());
        let arrived: Vec<Item> = match event {
            Event::Snapshot(all) => {
                let consents = all.consents.into_iter().map(Item::Consent);
                let items: Vec<Item> =
                    all.approvals.into_iter().map(approval).chain(consents).collect();
                let is_gone = |id: &str| items.iter().all(|item| item.id() != id);
                self.end_where(is_gone, "No longer waiting", None);
                items
            }
            Event::ApprovalOpened(opened) => vec![approval(opened)],
            Event::ConsentOpened(consent) => vec![Item::Consent(consent)],
            Event::ApprovalClosed { id, outcome, cause } => {
                let cause = cause.map(|it| format!(": {}", text::visible(&it))).unwrap_or_default();
                self.end_where(
                    |other| other == id,
                    &format!("{}{cause}", ending_of(outcome)),
                    None,
                );
                Vec::new()
            }
            Event::ConsentClosed { id, error, .. } => {
                let goes_at = error.is_none().then(|| now + LINGER);
                let how =
                    error.map_or("Signed in".to_owned(), |error| text::visible(&error.message));
                self.end_where(|other| other == id, &how, goes_at);
                Vec::new()
            }
            _ => Vec::new(),
        };
        let before = self.items.len();
        self.items.extend(arrived.into_iter().map(|item| (item.id().to_owned(), item)));
        self.items.len() > before
    }

    pub fn end_where(
        &mut self,
        has_ended: impl Fn(&str) -> bool,
        how: &str,
        goes_at: Option<Instant>,
    ) {
        let front = self.front.as_deref();
        self.items.retain(|id, _| Some(id.as_str()) == front || !has_ended(id));
        if front.is_some_and(has_ended) {
            self.ending.get_or_insert((how.to_owned(), goes_at));
        }
    }

    pub fn is_still(&self, now: Instant) -> bool {
        now >= self.still_at
    }

    pub fn note_key(&mut self, now: Instant) {
        self.still_at = now + STILLNESS;
    }

    /// Takes the item in front away, and leaves its place empty for a moment.
    pub fn dismiss(&mut self) {
        self.front.take().and_then(|id| self.items.shift_remove(&id));
        self.ending = None;
    }

    pub fn step(&mut self, by: isize) {
        let (mut index, mut by) = self.front().map_or((0, 0), |(index, _)| (index, by));
        if self.ending.is_some() {
            self.dismiss();
            by -= isize::from(by > 0);
        }
        index = index.saturating_add_signed(by).min(self.items.len().saturating_sub(1));
        self.front = self.items.get_index(index).map(|(id, _)| id.clone());
    }

    /// Makes the change that time alone brings. Gives the moment of the next one.
    pub fn settle(&mut self, now: Instant) -> Option<Instant> {
        let due = match (&self.front, &self.ending) {
            (None, _) if !self.items.is_empty() => self.still_at,
            (_, Some((_, Some(goes_at)))) if self.items.len() == 1 => self.still_at.max(*goes_at),
            _ => return None,
        };
        if now < due {
            return Some(due);
        }
        self.step(0);
        None
    }
}

fn ending_of(outcome: ApprovalOutcome) -> &'static str {
    match outcome {
        ApprovalOutcome::Approved => "Approved elsewhere",
        ApprovalOutcome::Denied => "Denied elsewhere",
        ApprovalOutcome::Expired => "Expired",
        _ => "Withdrawn",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with(ids: &[&str], now: Instant) -> Inbox {
        let mut inbox = Inbox::new(now);
        for &id in ids {
            let consent = json!({ "id": id, "label": "crm", "grant": "code", "url": "", "deadline": Timestamp::MAX });
            inbox.follow(Event::ConsentOpened(serde_json::from_value(consent).unwrap()), now);
        }
        inbox.settle(now);
        inbox
    }

    fn front(inbox: &Inbox) -> Option<&str> {
        inbox.front().map(|(_, item)| item.id())
    }

    #[test]
    fn nothing_comes_to_the_front_under_a_held_key() {
        let mut now = Instant::now();
        let mut inbox = with(&["a", "b"], now);
        inbox.dismiss();
        for _ in 0..10 {
            inbox.note_key(now);
            now += STILLNESS / 2;
            inbox.settle(now);
            assert_eq!(front(&inbox), None);
        }
        inbox.settle(now + STILLNESS);
        assert_eq!(front(&inbox), Some("b"));
    }

    #[test]
    fn an_item_that_ended_elsewhere_keeps_its_place_until_the_person_moves() {
        let now = Instant::now();
        let mut inbox = with(&["a", "b", "c"], now);
        inbox.end_where(|id| id == "a", "Expired", None);
        inbox.settle(now + LINGER * 100);
        assert_eq!(
            (front(&inbox), inbox.ending(), inbox.waiting()),
            (Some("a"), Some("Expired"), 2)
        );
        inbox.step(1);
        assert_eq!((front(&inbox), inbox.ending()), (Some("b"), None));
    }
}
