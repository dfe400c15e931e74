//! Who may use the page on one port. All of it is in memory, and ends when the port closes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{collections::VecDeque, sync::Arc, time::Duration};

use gatepost_proto::{Page, Secret};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{domain::Digest, service::random_secret};

/// A link stays in the terminal's scrollback for much longer.
const LINK_LIFETIME: SignedDuration = SignedDuration::from_mins(5);
const IDLE: Duration = Duration::from_secs(10 * 60);
/// Of links, and of bearers. The oldest gives way.
const MAX_HELD: usize = 32;

/// Digests are compared, so the time that a check takes says nothing about a secret.
pub struct Access {
    pub port: u16,
    pub stop: CancellationToken,
    links: Mutex<VecDeque<(Digest, Timestamp)>>,
    bearers: Mutex<VecDeque<Digest>>,
    used: Notify,
    tabs: watch::Sender<()>,
    needs_clearing: AtomicBool,
    /// Keeps the port open by which the newest link has the browser cleared.
    clearing: Mutex<Option<DropGuard>>,
}

impl Access {
    /// Another user could have waited on a port that `was_foreseeable`, and left a script in the browser.
    pub fn new(port: u16, was_foreseeable: bool, stop: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            port,
            stop,
            links: Mutex::default(),
            bearers: Mutex::default(),
            used: Notify::new(),
            tabs: watch::Sender::new(()),
            needs_clearing: was_foreseeable.into(),
            clearing: Mutex::default(),
        })
    }

    pub fn needs_clearing(&self) -> bool {
        self.needs_clearing.load(Relaxed)
    }

    /// The token is cancelled when the clearing is done, or another has begun.
    pub fn start_clearing(&self) -> CancellationToken {
        let stop = self.stop.child_token();
        *self.clearing.lock() = Some(stop.clone().drop_guard());
        stop
    }

    /// Whether the secret is that of a link, which is not spent by this.
    pub fn finish_clearing(&self, secret: &Secret) -> bool {
        let digest = Digest::of([secret.expose()]);
        let is_link = self.links.lock().iter().any(|(held, _)| *held == digest);
        if is_link {
            self.needs_clearing.store(false, Relaxed);
            *self.clearing.lock() = None;
        }
        is_link
    }

    pub fn new_link(&self) -> Page {
        let (secret, port) = (random_secret(), self.port);
        hold(&mut self.links.lock(), (Digest::of([secret.expose()]), Timestamp::now()));
        self.used.notify_one();
        let url = Secret::new(format!("http://127.0.0.1:{port}/#{}", secret.expose()));
        Page { url, port, taken_port: None, clearing_url: None }
    }

    /// Spends a link's secret on a bearer.
    pub fn exchange(&self, secret: &Secret) -> Option<Secret> {
        let (digest, mut links) = (Digest::of([secret.expose()]), self.links.lock());
        let found = links.iter().position(|(held, _)| *held == digest)?;
        links
            .remove(found)
            .filter(|(_, made)| Timestamp::now().duration_since(*made) < LINK_LIFETIME)?;
        let bearer = random_secret();
        hold(&mut self.bearers.lock(), Digest::of([bearer.expose()]));
        Some(bearer)
    }

    pub fn admits(&self, bearer: &str) -> bool {
        let is_known = self.bearers.lock().contains(&Digest::of([bearer]));
        if is_known {
            self.used.notify_one();
        }
        is_known && !self.stop.is_cancelled()
    }

    /// The port stays open for as long as this is held.
    pub fn tab(&self) -> watch::Receiver<()> {
        self.tabs.subscribe()
    }

    pub async fn close_when_unused(self: Arc<Self>) {
        self.close_after(IDLE).await;
    }

    async fn close_after(self: Arc<Self>, idle: Duration) {
        let unused = async {
            while timeout(idle, self.used.notified()).await.is_ok() || !self.tabs.is_closed() {
                self.tabs.closed().await;
            }
        };
        self.stop.run_until_cancelled(unused).await;
        self.stop.cancel();
    }
}

fn hold<T>(held: &mut VecDeque<T>, newest: T) {
    held.truncate(MAX_HELD - 1);
    held.push_front(newest);
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test]
    async fn the_port_closes_a_while_after_its_last_tab() {
        let (access, idle) =
            (Access::new(1, false, CancellationToken::new()), Duration::from_millis(10));
        let tab = access.tab();
        tokio::spawn(access.clone().close_after(idle));
        sleep(idle * 3).await;
        let closed = Instant::now();
        drop(tab);
        access.stop.cancelled().await;
        assert!(closed.elapsed() >= idle);
    }
}
