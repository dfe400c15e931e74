//! The sender as one HTTP server's connection sees it.

use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use gatepost_proto::Result;
use http::{HeaderMap, Method};
use reqwest::Response;
use url::Url;

use super::{SendOptions, Sender, attempt::transport_error};
use crate::domain::{Definition, Outbound};
use crate::mcp::{HttpSender, SendCheck};
use crate::net;

pub struct ServerSender {
    pub sender: Arc<Sender>,
    pub definition: Arc<Definition>,
    pub root: Url,
}

impl HttpSender for ServerSender {
    fn send(
        &self,
        method: Method,
        url: Option<Url>,
        headers: HeaderMap,
        body: Bytes,
        check: Option<SendCheck>,
    ) -> BoxFuture<'_, Result<Response>> {
        let is_probe = headers.get("mcp-method").is_some_and(|it| it == "server/discover");
        let request =
            Outbound::new(method, url.unwrap_or_else(|| self.root.clone()), headers, body);
        let options = SendOptions { check, is_probe, ..SendOptions::default() };
        async move { self.sender.send(&self.definition, &request, &options).await }.boxed()
    }

    fn read(&self, response: Response, limit: usize) -> BoxFuture<'_, Result<Option<Vec<u8>>>> {
        net::read_body(response, limit)
            .map(|body| body.map_err(|error| transport_error(&self.definition.label, error, false)))
            .boxed()
    }
}
