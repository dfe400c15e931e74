//! Keeping commands that run side by side from each other's installs.

use std::{collections::HashMap, sync::Arc, time::Duration};

use gatepost_proto::{Name, Result};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::{Instant, timeout};

/// Long enough for a switch that waits for no call.
const TURN_TIMEOUT: Duration = Duration::from_secs(20);
/// How long a new install waits for a yes or a no, since the command that made it may have been killed.
const OFFER_LIFE: Duration = Duration::from_secs(24 * 60 * 60);
/// Of one label, the installs that are being made, and likewise those that wait for a yes.
const MAX_INSTALLS: usize = 8;

/// Who may switch each label now, and which installs are wanted though the config does not name them.
#[derive(Default)]
pub struct Turns(Arc<Mutex<HashMap<Name, OfLabel>>>);

#[derive(Default)]
struct OfLabel {
    switching: Arc<tokio::sync::Mutex<()>>,
    held: Vec<Name>,
    /// The oldest comes first.
    offered: Vec<(Name, Instant)>,
}

/// Keeps an install from being swept away while it is made, or while a switch needs it.
pub struct HeldInstall {
    turns: Turns,
    label: Name,
    id: Name,
}

impl Turns {
    pub async fn to_switch(&self, label: &Name) -> Result<OwnedMutexGuard<()>> {
        let turn = self.with(label, |own| own.switching.clone());
        timeout(TURN_TIMEOUT, turn.lock_owned()).await.map_err(|_| {
            error!(
                LimitReached,
                "{label} is changing its install already, and may be finishing calls on the old one",
                "try again later, or end those calls with gatepost restart {label}"
            )
            .retryable()
        })
    }

    pub fn hold_new(&self, label: &Name, id: &Name) -> Result<HeldInstall> {
        if self.with(label, |own| own.held.len()) >= MAX_INSTALLS {
            let message =
                format!("{MAX_INSTALLS} installs of {label} are under way, which is the limit");
            return Err(error!(LimitReached, message, "wait for them to end").retryable());
        }
        Ok(self.hold(label, id))
    }

    pub fn hold(&self, label: &Name, id: &Name) -> HeldInstall {
        self.with(label, |own| own.held.push(id.clone()));
        HeldInstall { turns: Self(self.0.clone()), label: label.clone(), id: id.clone() }
    }

    /// Keeps a finished install for whoever made it.
    pub fn offer(&self, label: &Name, id: &Name) {
        self.with(label, |own| {
            own.offered.push((id.clone(), Instant::now()));
            own.offered.drain(..own.offered.len().saturating_sub(MAX_INSTALLS));
        });
    }

    /// Without an id, it ends all of the label's offers.
    pub fn end_offer(&self, label: &Name, id: Option<&Name>) {
        self.with(label, |own| {
            own.offered.retain(|(offered, _)| id.is_some_and(|id| id != offered))
        });
    }

    pub fn wanted(&self, label: &Name) -> Vec<Name> {
        self.with(label, |own| {
            own.offered.retain(|(_, since)| since.elapsed() < OFFER_LIFE);
            own.held.iter().chain(own.offered.iter().map(|(id, _)| id)).cloned().collect()
        })
    }

    fn with<T>(&self, label: &Name, work: impl FnOnce(&mut OfLabel) -> T) -> T {
        work(self.0.lock().entry(label.clone()).or_default())
    }
}

impl Drop for HeldInstall {
    fn drop(&mut self) {
        self.turns.with(&self.label, |own| {
            own.held.iter().position(|id| *id == self.id).map(|at| own.held.swap_remove(at))
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::name;

    #[test]
    fn an_install_is_wanted_while_anyone_holds_it_or_it_is_offered() {
        let turns = Turns::default();
        let label = name("kit");
        let [one, other] = [name("one"), name("other")];
        let held = [turns.hold(&label, &one), turns.hold(&label, &one)];
        turns.offer(&label, &other);
        turns.end_offer(&label, Some(&one));
        let [first, second] = held;
        drop(first);
        assert_eq!(turns.wanted(&label), [one, other.clone()]);
        drop(second);
        assert_eq!(turns.wanted(&label), [other]);
    }
}
