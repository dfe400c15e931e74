//! The person's phone, reached through an ntfy server.

mod credential;
mod ntfy;
mod pushing;

use std::sync::Arc;

use credential::Credential;
use gatepost_proto::{
    AuditKind, Error, ErrorCode, PairPhone, PairedPhone, Period, PhoneStatus, Result, Secret,
};
use ntfy::{Ntfy, Topics};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use uuid::Uuid;

use crate::domain::{Root, phone::Message};
use crate::net::Net;
use crate::service::{
    admin::{AdminPolicy, Freshness},
    feed::Feed,
    state::{Audit, Configuration},
};
use crate::store::{Row, Store};

const USUAL_WAIT: Period = Period::seconds(30);
const MAX_URL_BYTES: usize = 200;

/// Owns the pairing, and what is known of its server's health. No call ever waits for it.
pub struct Phone {
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub audit: Arc<Audit>,
    pub net: Arc<Net>,
    pub admin: Arc<AdminPolicy>,
    pub feed: Arc<Feed>,
    pub state: State,
}

#[derive(Default)]
pub struct State {
    /// It is sent to whenever the stored pairing has changed.
    changes: watch::Sender<()>,
    push_failure: Mutex<Option<Error>>,
    listen_failure: Mutex<Option<Error>>,
}

/// A sealed record, so fields are only ever added.
#[derive(Serialize, Deserialize)]
struct Pairing {
    topics: Topics,
    after: Period,
    no_arguments: bool,
    #[serde(default)]
    ios: bool,
}

impl Phone {
    /// Pairing again with the same server keeps the topics, so that the phone stays subscribed.
    pub async fn pair(&self, request: PairPhone) -> Result<PairedPhone> {
        self.admin.refresh(Freshness::Fetched).await.admin().check_phone()?;
        let PairPhone { url, after, token, user, password, ios, no_arguments, .. } = request;
        let server = plain_server(&url)?;
        let credential = Credential::new(token, user, password)?;
        self.store.prove().await?;
        let (questions, answers) =
            match self.pairing().await?.filter(|it| it.topics.server == server) {
                Some(Pairing { topics, .. }) => (topics.questions, topics.answers),
                None => {
                    (Secret::new(random("gatepost-")), Secret::new(random("gatepost-answers-")))
                }
            };
        let mut ntfy =
            self.ntfy(Topics { server, credential, token_in_buttons: false, questions, answers });
        ntfy.probe().await?;
        ntfy.topics.token_in_buttons = ntfy.needs_token_in_buttons().await?;

        let pairing =
            Pairing { topics: ntfy.topics, after: after.unwrap_or(USUAL_WAIT), no_arguments, ios };
        self.store.put(&Row::phone(), &pairing).await?;
        let Topics { server, questions, token_in_buttons, .. } = pairing.topics;
        self.audit.note(AuditKind::Policy, None, format!("paired a phone through {server}"));
        self.pairing_changed();
        let topic_url = Secret::new(format!("{server}/{}", questions.expose()));
        Ok(PairedPhone { topic_url, token_in_buttons })
    }

    pub async fn unpair(&self) -> Result<()> {
        if self.store.delete(&Row::phone()).await? {
            self.audit.note(AuditKind::Policy, None, "switched the phone off");
        }
        self.pairing_changed();
        Ok(())
    }

    /// Ends every code that was given out.
    pub fn pairing_changed(&self) {
        self.note_health(&Ok(()));
        self.state.changes.send_replace(());
    }

    pub async fn test(&self) -> Result<()> {
        let off = error!(NotFound, "no phone is paired", "gatepost phone on URL");
        let ntfy = self.ntfy(self.pairing().await?.ok_or(off)?.topics);
        self.admin.refresh(Freshness::Fetched).await.admin().check_phone()?;
        let pushed = ntfy.push(&random(""), &Message::of_test(), None, false).await;
        self.note_health(&pushed);
        pushed
    }

    /// It sends no request.
    pub async fn status(&self) -> PhoneStatus {
        match self.pairing().await {
            Ok(Some(Pairing { topics, after, no_arguments, .. })) => {
                let push_failure = self.state.push_failure.lock().clone();
                let failure = push_failure.or_else(|| self.state.listen_failure.lock().clone());
                let error = self.check_allowed().err().or(failure);
                PhoneStatus { server: Some(topics.server), after: Some(after), no_arguments, error }
            }
            // A store that cannot be read at all is reported elsewhere, and may have no phone.
            Err(error) if self.store.has(&Row::phone()).await.unwrap_or(false) => {
                PhoneStatus { error: Some(error), ..PhoneStatus::default() }
            }
            _ => PhoneStatus::default(),
        }
    }

    /// The same after trying the server.
    pub async fn examine(&self) -> PhoneStatus {
        if let (Ok(Some(pairing)), Ok(())) = (self.pairing().await, self.check_allowed()) {
            let probed = self.ntfy(pairing.topics).probe().await;
            // A server that can be reached may still refuse pushes.
            let is_refusing = self
                .state
                .push_failure
                .lock()
                .as_ref()
                .is_some_and(|it| it.code != ErrorCode::ServerUnavailable);
            if !is_refusing || probed.is_err() {
                self.note_health(&probed);
            }
        }
        self.status().await
    }

    /// Fails if the administrator's policy, as it was last known, forbids a phone.
    fn check_allowed(&self) -> Result<()> {
        self.config.get().last_known_admin().check_phone()
    }

    async fn pairing(&self) -> Result<Option<Pairing>> {
        // A daemon that was never given anything to keep makes no store for a look at its status.
        if self.store.exists() { self.store.get(&Row::phone()).await } else { Ok(None) }
    }

    fn ntfy(&self, topics: Topics) -> Ntfy {
        Ntfy { net: self.net.clone(), topics }
    }

    fn note_health(&self, outcome: &Result<()>) {
        *self.state.push_failure.lock() = outcome.clone().err();
        *self.state.listen_failure.lock() = None;
    }
}

/// With 122 random bits.
fn random(start: &str) -> String {
    format!("{start}{}", Uuid::new_v4().simple())
}

fn plain_server(url: &str) -> Result<String> {
    let root = Root::parse(url)?;
    let url = root.url();
    let shown = root.to_string();
    if url.query().is_some()
        || !url.username().is_empty()
        || url.password().is_some()
        || shown.len() > MAX_URL_BYTES
    {
        bail!(
            InvalidRequest,
            "the server's URL has a query or a user, or is too long",
            "give a token with --token-file, or a user with --user, instead"
        );
    }
    Ok(shown.trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pairing_that_an_earlier_release_stored_keeps_its_token() {
        let stored = r#"{"after":"30s","no_arguments":false,"topics":{"server":"https://push.test",
            "token":"tk_a","token_in_buttons":true,"questions":"q","answers":"a"}}"#;
        let pairing: Pairing = serde_json::from_str(stored).unwrap();
        assert_eq!(pairing.topics.credential.header(), Some(Secret::new("Bearer tk_a")));
        assert!(!pairing.ios);
    }

    #[test]
    fn a_server_is_a_secure_url_that_holds_no_credential() {
        assert_eq!(plain_server("https://push.test/ntfy/").unwrap(), "https://push.test/ntfy");
        for url in [
            "http://push.test",
            "https://ann:word@push.test",
            "https://push.test/?auth=word",
            "push.test",
        ] {
            assert!(!plain_server(url).unwrap_err().message.contains("word"), "{url}");
        }
    }
}
