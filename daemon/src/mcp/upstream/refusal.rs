//! A server's refusal, kept to tell whether its session is gone.

use gatepost_proto::Result;
use http::StatusCode;

use crate::domain::{Digest, Object, Reply, describe_error};

/// How a server refused a request.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Refusal {
    pub status: StatusCode,
    has_session: bool,
    pub code: Option<i32>,
    /// Only ever compared with that of another refusal.
    text: Digest,
}

impl Refusal {
    /// `error` is the JSON-RPC error in the body, if it has one.
    pub fn new(status: StatusCode, has_session: bool, error: Option<&Object>, body: &str) -> Self {
        let (code, message) = error.map(describe_error).unzip();
        Self { status, has_session, code, text: Digest::plain(message.as_deref().unwrap_or(body)) }
    }

    /// `by_status` is there if the HTTP status was a failure.
    pub fn of(by_status: Option<Self>, reply: &Result<Reply>) -> Option<Self> {
        by_status.or_else(|| match reply {
            Ok(Reply::Error(error)) => Some(Self::new(StatusCode::OK, false, Some(error), "")),
            _ => None,
        })
    }

    pub fn ends_session(&self) -> bool {
        self.has_session && self.status == StatusCode::NOT_FOUND
    }

    /// A server that is busy or out of reach still has its sessions, and what they hold.
    pub fn may_be_about_session(&self) -> bool {
        self.status.as_u16() <= 500 && self.status != StatusCode::TOO_MANY_REQUESTS
    }
}
