//! A model on loopback that holds each request until the test says what comes next.

use std::sync::mpsc;

use axum::{Router, body::Bytes, extract::DefaultBodyLimit, response::IntoResponse};
use tokio::{net::TcpListener, sync::oneshot, task::JoinHandle};

use super::format::{Format, Say};
use crate::harness::*;

pub struct Model {
    pub origin: String,
    pub requests: mpsc::Receiver<Request>,
    serving: JoinHandle<()>,
}

/// What the model was shown, and the way to answer it.
pub struct Request {
    pub body: Value,
    pub answer: oneshot::Sender<String>,
}

impl Model {
    pub fn start(format: Format) -> Self {
        let (sender, requests) = mpsc::channel();
        let respond = async move |body: Bytes| {
            let body: Value = serde_json::from_slice(&body).unwrap_or_default();
            // A request that offers no tools is a chore, such as a title.
            let stream = if format.tools(&body).is_empty() {
                format.stream(&Say::Text, 0)
            } else {
                let (answer, answered) = oneshot::channel();
                let _ = sender.send(Request { body, answer });
                answered.await.unwrap_or_default()
            };
            ([("content-type", "text/event-stream")], stream).into_response()
        };
        let router = Router::new().fallback(respond).layer(DefaultBodyLimit::disable());
        block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let origin = format!("http://{}", listener.local_addr().unwrap());
            let serving = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
            Self { origin, requests, serving }
        })
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.serving.abort();
    }
}
