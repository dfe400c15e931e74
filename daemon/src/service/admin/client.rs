//! Talking to the administrator's servers.

use std::{collections::HashMap, sync::Arc, time::Duration};

use bytes::Bytes;
use gatepost_proto::{MAX_DOCUMENT_BYTES, Result};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::domain::{AdminDocument, Definition, Outbound, Root};
use crate::net::{self, Net, NetPath};
use crate::service::{
    credentials::{SendOptions, Sender},
    state::Configuration,
};
use crate::store::Store;

/// A session's start waits for this, and hosts give it little time.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a server that hung is left alone, so that not every session waits for it.
const STALL_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_OUTAGE: SignedDuration = SignedDuration::from_hours(7 * 24);

pub struct AdminClient {
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub sender: Arc<Sender>,
    pub net: Arc<Net>,
    /// When each URL last gave no answer in time.
    pub stalled: Mutex<HashMap<String, Instant>>,
}

impl AdminClient {
    /// The document at a `policy_url`, or during an outage its last good copy.
    pub async fn policy(&self, url: &Root, may_fetch: bool) -> Result<AdminDocument, String> {
        let parse = |text: &str| AdminDocument::parse(text).map_err(|fault| fault.to_string());
        let admin = self.config.get().last_known_admin().clone();
        if let Some(known) =
            admin.sources.iter().find(|known| !may_fetch && known.place == url.to_string())
        {
            return known.document.clone();
        }
        let stalled_at = self.stalled.lock().get(&url.to_string()).copied();
        let is_stalled = stalled_at.is_some_and(|at| at.elapsed() < STALL_PAUSE);
        let fetch = (may_fetch && !is_stalled).then(|| self.ask(Method::GET, url, Bytes::new()));
        let outage = match futures::future::OptionFuture::from(fetch).await {
            None if is_stalled => "it did not answer in time (check the network)".to_owned(),
            None => "it is fetched when a session starts".to_owned(),
            Some(Err(error)) => format!("{error} ({})", error.hint),
            Some(Ok(body)) => {
                let text = String::from_utf8(body).map_err(|_| "it is not UTF-8".to_owned())?;
                let document = parse(&text)?;
                if let Err(error) = self.store.put_policy(url, Timestamp::now(), text).await {
                    tracing::warn!(%error, "cannot keep a copy of the administrator's policy");
                }
                return Ok(document);
            }
        };
        match self.store.policy(url).await.map_err(|error| error.message)? {
            Some((at, text)) if Timestamp::now().duration_since(at).abs() <= LONGEST_OUTAGE => {
                parse(&text)
            }
            Some(_) => Err(format!("its last good copy is more than a week old, and {outage}")),
            None => Err(format!("there is no copy of it, and {outage}")),
        }
    }

    pub async fn ask(&self, method: Method, url: &Root, body: Bytes) -> Result<Vec<u8>> {
        let failed = |cause: String, hint: &str| error!(ServerUnavailable, cause, hint);
        let unreachable = |error| {
            failed(format!("it cannot be reached: {}", net::cause_of(error)), "check the network")
        };
        let kind = (!body.is_empty())
            .then_some((header::CONTENT_TYPE, HeaderValue::from_static("application/json")));
        let request = Outbound::new(method, url.url().clone(), HeaderMap::from_iter(kind), body);
        let ask = async {
            let config = self.config.get();
            let is_read = request.method == Method::GET;
            let response = match config.covering(&request.url, None, None, Definition::is_api).ok()
            {
                // The owner's label lends its credential. Its proxy, authorities and other
                // headers could shape the answer.
                Some(label) => {
                    let mut label = label.as_ref().clone();
                    (label.settings.proxy, label.settings.ca_file) = (None, None);
                    label.settings.headers.retain(|name, _| Definition::is_key_header(name));
                    let options = SendOptions { only_lends_credential: true, ..Default::default() };
                    self.sender.send(&Arc::new(label), &request, &options).await?
                }
                None => {
                    let Outbound { method, url, headers, body, .. } = request;
                    let client = self.net.client(&NetPath::default(), &url).await?;
                    let request = client.request(method, url).headers(headers).body(body);
                    request.send().await.map_err(unreachable)?
                }
            };
            let status = response.status();
            // A part of the document, or none of it, would read as a laxer policy.
            if !status.is_success() || is_read && status != StatusCode::OK {
                let hint = match status.as_u16() {
                    401 => "add its URL as an API, and sign in to that",
                    _ => "ask whoever manages this machine",
                };
                return Err(failed(format!("it answered HTTP {status}"), hint));
            }
            let body = net::read_body(response, MAX_DOCUMENT_BYTES).await.map_err(unreachable)?;
            body.ok_or_else(|| {
                failed("it is larger than 1 MiB".to_owned(), "ask whoever manages this machine")
            })
        };
        let late = |_| {
            self.stalled.lock().insert(url.to_string(), Instant::now());
            failed("it did not answer in time".to_owned(), "check the network")
        };
        tokio::time::timeout(REQUEST_TIMEOUT, ask).await.map_err(late)?
    }
}
