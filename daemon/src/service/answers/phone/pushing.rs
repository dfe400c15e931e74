//! Pushing what waits, and listening for the answers. With nothing waiting it sends no request.

use std::{
    future,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::join_all;
use gatepost_proto::{Decider, Error, ErrorCode, Result};
use parking_lot::Mutex;
use tokio::{
    sync::watch,
    time::{sleep, sleep_until, timeout},
};

use super::{Ntfy, Pairing, Phone, random};
use crate::domain::phone::{App, Codes, Message, Pushes, Step};

/// The pause after a failure doubles up to the longest. ntfy grants one request every five seconds.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A server may ban an address that goes on after it was refused.
const REFUSED_PAUSE: Duration = Duration::from_secs(60);
/// The server counts in whole seconds.
const SINCE_MARGIN: Duration = Duration::from_secs(2);
const MAX_CLEARING_TRIES: u32 = 8;
const CLOSING_WAIT: Duration = Duration::from_secs(1);

/// Serves one pairing while it is in force.
struct Pusher<'a> {
    phone: &'a Phone,
    ntfy: Ntfy,
    after: Duration,
    shows_arguments: bool,
    pushes: Mutex<Pushes>,
    /// Since when the phone may have answered, while it may answer at all.
    answerable: watch::Sender<Option<Instant>>,
}

impl Phone {
    /// Ends once the daemon stops.
    pub async fn keep_pushing(self: Arc<Self>) {
        while !self.feed.stop.is_cancelled() {
            let mut changes = self.state.changes.subscribe();
            let mut pusher = None;
            let serve = async {
                let pusher = pusher.insert(Pusher::new(&self, self.pairing_once_needed().await));
                tokio::join!(pusher.keep_sending(), pusher.keep_listening());
            };
            tokio::select! {
                biased;
                () = self.feed.stop.cancelled() => {}
                _ = changes.changed() => {}
                () = Box::pin(serve) => {}
            }
            if let Some(pusher) = pusher.filter(|_| self.check_allowed().is_ok()) {
                let shown = pusher.pushes.lock().abandon();
                let _ =
                    timeout(CLOSING_WAIT, join_all(shown.iter().map(|id| pusher.ntfy.clear(id))))
                        .await;
            }
        }
    }

    /// The store's key is not asked for until something waits.
    async fn pairing_once_needed(&self) -> Pairing {
        let mut events = self.feed.events.subscribe();
        loop {
            while self.waiting().iter().all(Vec::is_empty) {
                let _ = events.recv().await;
            }
            match self.pairing().await {
                Ok(Some(pairing)) => return pairing,
                Ok(None) => future::pending().await,
                Err(_) => sleep(LONGEST_PAUSE).await,
            }
        }
    }

    /// The ids of the approvals and of the consents.
    fn waiting(&self) -> [Vec<String>; 2] {
        [
            self.feed.gate.pending_ids(),
            self.feed.slots.consents().into_iter().map(|it| it.id).collect(),
        ]
    }
}

impl<'a> Pusher<'a> {
    fn new(phone: &'a Phone, Pairing { topics, after, no_arguments, ios }: Pairing) -> Self {
        Self {
            phone,
            ntfy: phone.ntfy(topics),
            after: after.get(),
            shows_arguments: !no_arguments,
            pushes: Mutex::new(Pushes::new(if ios { App::Ios } else { App::Android })),
            answerable: watch::Sender::default(),
        }
    }

    async fn keep_sending(&self) {
        let mut events = self.phone.feed.events.subscribe();
        let mut not_before = Instant::now();
        let mut failures = 0;
        loop {
            let next = self.next_step().map(|(due, step)| (due.max(not_before), step));
            let step = match next {
                Some((due, step)) if due <= Instant::now() => step,
                Some((due, _)) => {
                    tokio::select! { () = sleep_until(due.into()) => {}, _ = events.recv() => {} }
                    continue;
                }
                None => {
                    let _ = events.recv().await;
                    continue;
                }
            };
            self.pushes.lock().note_try(&step);
            self.update_listening();
            let outcome = self.send(&step).await;
            match &outcome {
                Ok(()) => {
                    self.pushes.lock().note_done(&step, Instant::now());
                    failures = 0;
                }
                Err(error) => {
                    not_before = Instant::now() + pause_after(error, &mut failures);
                    // A push that cannot be cleared is harmless, and is not tried without end.
                    if matches!(step, Step::Clear(_)) && failures > MAX_CLEARING_TRIES {
                        self.pushes.lock().note_done(&step, Instant::now());
                    }
                }
            }
            *self.phone.state.push_failure.lock() = outcome.err();
        }
    }

    fn next_step(&self) -> Option<(Instant, Step)> {
        if self.phone.check_allowed().is_err() {
            self.pushes.lock().abandon();
        } else {
            let [approvals, consents] = self.phone.waiting();
            let codes = || Codes { approve: random(""), deny: random("") };
            self.pushes.lock().follow([&approvals, &consents], Instant::now(), self.after, codes);
        }
        self.update_listening();
        self.pushes.lock().next(Instant::now())
    }

    fn update_listening(&self) {
        self.answerable.send_replace(self.pushes.lock().answerable_since());
    }

    async fn send(&self, step: &Step) -> Result<()> {
        let feed = &self.phone.feed;
        match step {
            Step::Push { id, codes } => match feed.gate.waiting(id) {
                Ok((approval, _)) => {
                    let message = Message::of_approval(&approval, self.shows_arguments);
                    drop(approval);
                    self.ntfy.push(id, &message, Some(codes), false).await
                }
                Err(_) => match feed.slots.consents().iter().find(|consent| consent.id == *id) {
                    Some(consent) => {
                        self.ntfy.push(id, &Message::of_consent(consent), None, false).await
                    }
                    None => Ok(()),
                },
            },
            Step::Count { id, count, is_correction } => {
                self.ntfy.push(id, &Message::of_count(*count), None, *is_correction).await
            }
            Step::Clear(id) => self.ntfy.clear(id).await,
        }
    }

    async fn keep_listening(&self) {
        let mut answerable = self.answerable.subscribe();
        let failure = &self.phone.state.listen_failure;
        while answerable.wait_for(Option::is_some).await.is_ok() {
            let listen = async {
                let mut failures = 0;
                loop {
                    // The server keeps messages for a while, so an answer given during an outage is still heard.
                    let since =
                        self.answerable.borrow().map_or(Duration::ZERO, |since| since.elapsed());
                    let began = Instant::now();
                    let hear = |answer: Option<&str>| {
                        *failure.lock() = None;
                        answer.inspect(|code| self.take(code));
                    };
                    let error = self.ntfy.listen(since + SINCE_MARGIN, hear).await;
                    failures = if began.elapsed() > REFUSED_PAUSE { 0 } else { failures };
                    let pause = pause_after(&error, &mut failures);
                    *failure.lock() = Some(error);
                    sleep(pause).await;
                }
            };
            tokio::select! { () = listen => {}, _ = answerable.wait_for(Option::is_none) => {} }
            *failure.lock() = None;
        }
    }

    fn take(&self, code: &str) {
        let found =
            self.pushes.lock().answer_of(code).filter(|_| self.phone.check_allowed().is_ok());
        // An answer from elsewhere may have come first.
        if let Some((id, answer)) = found {
            let _ = self.phone.feed.gate.answer(&id, answer, Decider::Phone);
        }
    }
}

fn pause_after(error: &Error, failures: &mut u32) -> Duration {
    if *failures == 0 {
        tracing::warn!(%error, "the phone is out of reach");
    }
    *failures = failures.saturating_add(1);
    match error.code {
        ErrorCode::Forbidden | ErrorCode::LimitReached => REFUSED_PAUSE,
        _ => LONGEST_PAUSE.min(FIRST_PAUSE * 2u32.pow((*failures - 1).min(8))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_slow_down_and_a_refusal_is_left_alone_longest() {
        let outage = error!(ServerUnavailable, "down", "wait");
        let mut failures = 0;
        assert_eq!(
            [(); 6].map(|()| pause_after(&outage, &mut failures).as_secs()),
            [1, 2, 4, 8, 15, 15]
        );
        assert_eq!(pause_after(&error!(LimitReached, "full", "wait"), &mut 0), REFUSED_PAUSE);
    }
}
