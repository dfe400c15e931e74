//! The stream on which a 2025 HTTP server speaks outside any request. A proxy, a new deployment or
//! a sleeping machine may cut it at any time, so it is opened again for as long as the connection lasts.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use http::{HeaderName, HeaderValue};
use sse_stream::Sse;
use tokio::time::{Instant, sleep};

use super::{Events, Failure, HttpClient};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

struct Notifications {
    client: HttpClient,
    session: Option<Arc<str>>,
    headers: HashMap<HeaderName, HeaderValue>,
    events: Events,
    last_event: Option<String>,
    opened_at: Instant,
    pause: Duration,
    /// Whether the server has said how soon to come back.
    wants_polling: bool,
}

/// Fails only for a server that has no such stream.
pub async fn open(
    client: HttpClient,
    session: Option<Arc<str>>,
    headers: HashMap<HeaderName, HeaderValue>,
) -> Result<Events, Failure> {
    let events = match client.get(session.as_deref(), None, headers.clone()).await {
        Ok(events) => events,
        Err(Failure::Client(error)) if error.retryable => stream::empty().boxed(),
        Err(_) => return Err(Failure::ServerDoesNotSupportSse),
    };
    let start = Notifications {
        client,
        session,
        headers,
        events,
        last_event: None,
        opened_at: Instant::now(),
        pause: FIRST_PAUSE,
        wants_polling: false,
    };
    Ok(stream::unfold(start, async |mut stream| Some((Ok(stream.next().await), stream))).boxed())
}

impl Notifications {
    async fn next(&mut self) -> Sse {
        loop {
            let next = self.events.next().await;
            let Some(Ok(event)) = next else {
                let was_closed = next.is_none();
                drop(next);
                self.reopen(was_closed).await;
                continue;
            };
            self.last_event = event.id.clone().or(self.last_event.take());
            if let Some(wish) = event.retry {
                self.wants_polling = true;
                self.pause = Duration::from_millis(wish).clamp(FIRST_PAUSE, LONGEST_PAUSE);
            }
            return event;
        }
    }

    /// `was_closed` says that the server ended the stream itself.
    async fn reopen(&mut self, was_closed: bool) {
        if self.opened_at.elapsed() > LONGEST_PAUSE {
            self.pause = FIRST_PAUSE;
        }
        let observer = &self.client.board.observer;
        for attempt in 0u64.. {
            let is_poll =
                attempt == 0 && was_closed && self.wants_polling && self.last_event.is_some();
            sleep(self.pause).await;
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
            let session = self.session.as_deref();
            let last_event = self.last_event.as_deref();
            match self.client.get(session, last_event, self.headers.clone()).await {
                Ok(events) => {
                    self.events = events;
                    self.opened_at = Instant::now();
                    // A server that has its clients poll replays what they missed, and few others do.
                    if !is_poll {
                        observer.lists_changed();
                    }
                    return;
                }
                Err(Failure::Client(_)) => {}
                // It no longer knows that event, or the session. Reading the lists shows which.
                Err(_) => {
                    self.last_event = None;
                    observer.lists_changed();
                }
            }
        }
    }
}
