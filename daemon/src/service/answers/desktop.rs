//! Keeping the desktop's notifications in line with what waits for a person.

use std::{collections::HashMap, io, sync::Arc, time::Duration};

use gatepost_proto::{Decider, Pending};
use tokio::time::{Instant, sleep_until, timeout};

use crate::domain::{inbox::Answer, notice::Notice};
use crate::platform::desktop::{Desktop, Press, Shown};
use crate::service::{feed::Feed, gate::Gate, state::DaemonEvent};

/// The least time between two changes. It gathers a burst, and keeps the second click of a
/// double click from landing on the next call's button.
const PACE: Duration = Duration::from_millis(700);
/// Whatever waits beside this many shares one notification.
const MAX_SINGLES: usize = 3;
const PATIENCE: Duration = Duration::from_secs(5);
const CLOSING_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Notifications {
    desktop: Desktop,
    /// By the id of their approval or consent, each with whether it has buttons.
    singles: HashMap<String, (Shown, bool)>,
    /// With the count that it shows.
    group: Option<(Shown, usize)>,
}

/// Ends once the daemon stops. A desktop that fails holds up nothing else.
pub async fn keep_notifying(feed: Arc<Feed>) {
    let mut changes = feed.events.subscribe();
    let mut notifications = Notifications::default();
    let mut is_stale = true;
    let mut not_before = Instant::now();
    loop {
        tokio::select! {
            () = feed.stop.cancelled() => break,
            change = changes.recv() => {
                is_stale |= !matches!(change, Ok(DaemonEvent::Server(_) | DaemonEvent::Slot(_)));
            }
            (shown, press) = notifications.desktop.next_press() => {
                let pressed = (shown, true);
                let found = notifications.singles.iter().find(|(_, single)| **single == pressed);
                found.inspect(|(id, _)| take_press(&feed.gate, id, press));
                not_before = Instant::now() + PACE;
            }
            () = sleep_until(not_before), if is_stale => {
                let is_on = feed.config.get().notifications;
                let pending = if is_on { feed.pending() } else { Pending::default() };
                let update = timeout(PATIENCE, notifications.update(&pending));
                let Some(updated) = feed.stop.run_until_cancelled(update).await else { break };
                match updated.unwrap_or_else(|late| Err(late.into())) {
                    Ok(false) => {}
                    Ok(true) => not_before = Instant::now() + PACE,
                    Err(cause) => {
                        tracing::debug!(%cause, "the desktop takes no notification");
                        not_before = Instant::now() + PACE;
                    }
                }
                is_stale = false;
            }
        }
    }
    let _ = timeout(CLOSING_WAIT, notifications.update(&Pending::default())).await;
}

/// `id` is that of the approval whose notification has the button.
fn take_press(gate: &Arc<Gate>, id: &str, press: Press) {
    let answer = match press {
        Press::Approve => Answer::Once,
        Press::Deny => Answer::Deny(None),
    };
    // An answer from elsewhere may have come first.
    let _ = gate.answer(id, answer, Decider::Owner);
}

impl Notifications {
    /// Says whether anything was shown.
    async fn update(&mut self, pending: &Pending) -> io::Result<bool> {
        let approvals = pending.approvals.iter().map(|approval| (&approval.id, approval.deadline));
        let consents = pending.consents.iter().map(|consent| (&consent.id, consent.deadline));
        let waiting: HashMap<_, _> = approvals.chain(consents).collect();
        let is_many = waiting.len() > MAX_SINGLES;

        let answered = self.singles.extract_if(|id, _| !waiting.contains_key(id));
        let mut gone: Vec<Shown> = answered.map(|(_, (shown, _))| shown).collect();
        gone.extend(self.group.take_if(|_| !is_many).map(|(shown, _)| shown));
        for shown in gone {
            // The person may have dismissed it already.
            let _ = self.desktop.close(&shown).await;
        }

        if let Some(&deadline) = waiting.values().max().filter(|_| is_many) {
            let (old, count) = self.group.clone().unzip();
            if count != Some(waiting.len()) {
                let notice = Notice::of_group(waiting.len(), deadline);
                self.group =
                    Some((self.desktop.show(&notice, old.as_ref()).await?.0, waiting.len()));
            }
            return Ok(count != Some(waiting.len()));
        }
        let approvals = pending.approvals.iter().map(|it| (&it.id, Notice::of_approval(it)));
        let consents = pending.consents.iter().map(|it| (&it.id, Notice::of_consent(it)));
        let new: Vec<_> =
            approvals.chain(consents).filter(|(id, _)| !self.singles.contains_key(*id)).collect();
        for (id, notice) in &new {
            self.singles.insert((*id).clone(), self.desktop.show(notice, None).await?);
        }
        Ok(!new.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn only_the_first_press_counts() {
        let rig = Rig::new("");
        let session = rig.plain_session().await;
        let press_both = async {
            let id = rig.approval().await;
            take_press(&rig.gate, &id, Press::Deny);
            take_press(&rig.gate, &id, Press::Approve);
        };
        let (result, ()) = tokio::join!(rig.call(&session, "erase"), press_both);
        assert_eq!(failure(result).code, gatepost_proto::ErrorCode::Denied);
        assert_eq!(rig.times_heard("tools/call"), 0);
    }
}
