//! Speaking to an ntfy server. No error quotes a URL, since each has a topic in it.

use std::{sync::Arc, time::Duration};

use futures::TryStreamExt;
use gatepost_proto::{Error, Result, Secret};
use http::{HeaderValue, Method, StatusCode, header::AUTHORIZATION};
use reqwest::{RequestBuilder, Response};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::{
    codec::{FramedRead, LinesCodec},
    io::StreamReader,
};

use super::credential::Credential;
use crate::domain::{
    Root,
    phone::{Codes, Message},
};
use crate::net::{Net, NetPath, cause_of, read_body};

const PATIENCE: Duration = Duration::from_secs(10);
/// The server sends a keepalive every 45 seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// Anyone who knows a topic can post to it, up to 4,096 bytes that JSON may escape.
const MAX_LINE_BYTES: usize = 64 * 1024;
const CHECK_THE_SERVER: &str =
    "check the ntfy server and the way to it; gatepost phone test tries it";
/// ntfy's priorities: one that vibrates and pops up, and one that makes no sound.
const HIGH: u8 = 4;
const LOW: u8 = 2;

/// The way to one phone. It is part of a sealed record.
#[derive(Clone, Serialize, Deserialize)]
pub struct Topics {
    /// The server, with no slash at its end.
    pub server: String,
    #[serde(flatten)]
    pub credential: Credential,
    pub token_in_buttons: bool,
    pub questions: Secret,
    pub answers: Secret,
}

pub struct Ntfy {
    pub net: Arc<Net>,
    pub topics: Topics,
}

/// One line of a topic's stream.
#[derive(Deserialize)]
struct Line {
    event: String,
    #[serde(default)]
    message: String,
}

impl Ntfy {
    /// A later push with the same `id` takes the place of this one.
    pub async fn push(
        &self,
        id: &str,
        message: &Message,
        codes: Option<&Codes>,
        is_quiet: bool,
    ) -> Result<()> {
        let Topics { server, credential, token_in_buttons, questions, answers } = &self.topics;
        let header = credential.header().filter(|_| *token_in_buttons);
        let headers = header.map_or(json!({}), |it| json!({ "Authorization": it.expose() }));
        let url = format!("{server}/{}", answers.expose());
        let button = |(label, code): (&str, &String)| {
            json!({
                "action": "http", "label": label, "method": "POST", "url": url,
                "headers": headers, "body": code, "clear": true,
            })
        };
        let approve = codes.filter(|_| message.is_whole).map(|it| ("Approve", &it.approve));
        let buttons = Vec::from_iter(
            approve.into_iter().chain(codes.map(|it| ("Deny", &it.deny))).map(button),
        );
        let push = json!({
            "topic": questions.expose(), "sequence_id": id, "title": message.title, "message": message.body,
            "priority": if is_quiet { LOW } else { HIGH }, "actions": buttons,
        });
        let request = self.signed(Method::POST, "").await?.body(push.to_string());
        self.accepted(request.timeout(PATIENCE)).await.map(drop)
    }

    pub async fn clear(&self, id: &str) -> Result<()> {
        let request = self
            .signed(Method::PUT, &format!("{}/{id}/clear", self.topics.questions.expose()))
            .await?;
        match self.send(request.timeout(PATIENCE)).await?.status() {
            // An older server has no such route, and the push stays with buttons that do nothing.
            StatusCode::NOT_FOUND => Ok(()),
            status => self.check(status),
        }
    }

    /// Gives `hear` each answer of the last `since` and each later one, and nothing for any other
    /// sign of life. It ends only by failing.
    pub async fn listen(&self, since: Duration, mut hear: impl FnMut(Option<&str>)) -> Error {
        let follow = async {
            let path = format!("{}/json?since={}s", self.topics.answers.expose(), since.as_secs());
            let response =
                timeout(PATIENCE, self.accepted(self.signed(Method::GET, &path).await?)).await;
            let bytes =
                response.map_err(|_| self.unreachable("no answer in time"))??.bytes_stream();
            let bytes =
                StreamReader::new(bytes.map_err(|cause| std::io::Error::other(cause_of(cause))));
            let mut lines = FramedRead::new(bytes, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
            loop {
                let line = timeout(LONGEST_SILENCE, lines.try_next())
                    .await
                    .map_err(|_| self.unreachable("it fell silent"))?;
                let line = line.map_err(|cause| self.unreachable(&cause.to_string()))?;
                let line = line.ok_or_else(|| self.unreachable("it hung up"))?;
                let line: Line = serde_json::from_str(&line).map_err(|_| self.not_ntfy())?;
                hear((line.event == "message").then(|| line.message.trim()));
                tokio::task::consume_budget().await;
            }
        };
        let Err(error): Result<std::convert::Infallible> = follow.await;
        error
    }

    /// Whether it is an ntfy server that lets the daemon read the answers. It sends no message.
    pub async fn probe(&self) -> Result<()> {
        // A proxy before the server may want the credential even for this.
        let response =
            self.send(self.signed(Method::GET, "v1/health").await?.timeout(PATIENCE)).await?;
        let status = response.status();
        if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return self.check(status);
        }
        let body = read_body(response, MAX_LINE_BYTES)
            .await
            .map_err(|cause| self.unreachable(&cause_of(cause)))?;
        let health: Value = serde_json::from_slice(&body.unwrap_or_default()).unwrap_or_default();
        if health["healthy"] != true {
            return Err(if status.is_server_error() {
                self.unreachable(&format!("it answered {status}"))
            } else {
                self.not_ntfy()
            });
        }
        let poll = format!("{}/json?poll=1&since=1s", self.topics.answers.expose());
        self.accepted(self.signed(Method::GET, &poll).await?.timeout(PATIENCE)).await.map(drop)
    }

    /// The app adds no credential to a button's request. Ours may go into the buttons only if
    /// the server keeps strangers from reading them.
    pub async fn needs_token_in_buttons(&self) -> Result<bool> {
        let Topics { server, credential, questions, answers, .. } = &self.topics;
        let has_credential = credential.header().is_some();
        let noun = credential.noun();
        let is_refused = async |request: RequestBuilder| {
            let response = self.send(request.timeout(PATIENCE)).await?;
            match response.status() {
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if has_credential => Ok(true),
                status => self.check(status).map(|()| false),
            }
        };
        let answer = self.unsigned(Method::POST, answers.expose()).await?.body("pairing");
        if !is_refused(answer).await? {
            return Ok(false);
        }
        let poll = format!("{}/json?poll=1&since=1s", questions.expose());
        if !is_refused(self.unsigned(Method::GET, &poll).await?).await? {
            let message = format!(
                "{server} takes an answer only with your {noun}, and would show that {noun} to anyone who knows the topic"
            );
            bail!(
                Forbidden,
                message,
                "on that server, run: ntfy access everyone 'gatepost-answers-*' write-only"
            );
        }
        let answer = self.signed(Method::POST, answers.expose()).await?.body("pairing");
        self.accepted(answer.timeout(PATIENCE)).await.map(|_| true)
    }

    async fn unsigned(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let server = &self.topics.server;
        let client = self.net.client(&NetPath::default(), Root::parse(server)?.url()).await?;
        Ok(client.request(method, format!("{server}/{path}")))
    }

    async fn signed(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let request = self.unsigned(method, path).await?;
        let Some(header) = self.topics.credential.header() else { return Ok(request) };
        let mut value = HeaderValue::from_str(header.expose()).map_err(Error::internal)?;
        value.set_sensitive(true);
        Ok(request.header(AUTHORIZATION, value))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        request.send().await.map_err(|cause| self.unreachable(&cause_of(cause)))
    }

    async fn accepted(&self, request: RequestBuilder) -> Result<Response> {
        let response = self.send(request).await?;
        self.check(response.status()).map(|()| response)
    }

    fn check(&self, status: StatusCode) -> Result<()> {
        let message = format!("the phone's server {} answered {status}", self.topics.server);
        Err(match status {
            _ if status.is_success() => return Ok(()),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                error!(
                    Forbidden,
                    message,
                    "pair again with --token-file or --user, as someone who may read and write the topics gatepost-*"
                )
            }
            StatusCode::TOO_MANY_REQUESTS => {
                error!(LimitReached, message, "wait, or raise your limits on that server")
                    .retryable()
            }
            _ => error!(ServerUnavailable, message, CHECK_THE_SERVER).retryable(),
        })
    }

    fn unreachable(&self, cause: &str) -> Error {
        let message = format!("cannot reach the phone's server {}: {cause}", self.topics.server);
        error!(ServerUnavailable, message, CHECK_THE_SERVER).retryable()
    }

    fn not_ntfy(&self) -> Error {
        let message = format!("{} does not answer as an ntfy server does", self.topics.server);
        error!(
            ServerUnavailable,
            message, "give the server's own address with no topic, such as https://ntfy.sh"
        )
    }
}
