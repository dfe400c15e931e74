//! The document that a provider answers with, read as generously as its meaning allows.

use gatepost_proto::{MAX_DOCUMENT_BYTES, text};
use reqwest::Response;
use serde_json::{Map, Value};

use super::{Failure, failure::Refusal};
use crate::net::{cause_of, read_body};

/// Ten years. A longer lifetime is as good as none, and may overflow a clock.
const LONGEST_LIFETIME: f64 = 315_360_000.0;

/// It has no `Debug`, and nothing quotes it: it may hold a token.
#[derive(Default)]
pub struct ProviderDocument(Map<String, Value>);

impl ProviderDocument {
    /// A successful reply, or why it is not one. `sent` are secrets that a refusal may echo.
    pub async fn read(response: Response, sent: &[&str]) -> Result<Self, Failure> {
        let status = response.status();
        let body = read_body(response, MAX_DOCUMENT_BYTES).await;
        let body = body.map_err(|error| Failure::Unanswered(cause_of(error)))?;
        let body = body.ok_or(Failure::Unreadable("is larger than 1 MiB"))?;
        let reply = Self::parse(&String::from_utf8_lossy(&body));
        let error = reply.as_ref().and_then(|reply| reply.text("error"));
        match status.as_u16() {
            408 | 425 | 429 if error == Some("slow_down") => {}
            408 | 425 | 429 | 503 => return Err(Failure::Unreachable(format!("HTTP {status}"))),
            // A gateway says this when the provider behind it has done its work too slowly.
            500.. => return Err(Failure::Unanswered(format!("HTTP {status}"))),
            _ => {}
        }
        if status.is_success() && error.is_none() {
            return reply.ok_or(Failure::Unreadable("is not a JSON object"));
        }
        let description = reply.as_ref().and_then(|reply| reply.text("error_description"));
        let is_bare = reply.as_ref().is_some_and(|reply| reply.0.is_empty());
        Err(Failure::Refused(Refusal::new(status, is_bare, error, description, sent)))
    }

    /// JSON, or the form encoding that GitHub and other early providers answer in.
    fn parse(body: &str) -> Option<Self> {
        let body = text::without_mark(body).trim();
        if body.starts_with('{') {
            return serde_json::from_str(body).ok().map(Self);
        }
        let pairs = url::form_urlencoded::parse(body.as_bytes());
        let form = Self(pairs.map(|(name, value)| (name.into(), value.into())).collect());
        let known =
            ["access_token", "device_code", "error"].iter().any(|name| form.0.contains_key(*name));
        (known || body.is_empty()).then_some(form)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// Zero and less, which some providers write for "never", are no length.
    pub fn seconds(&self, name: &str) -> Option<u64> {
        let value = self.0.get(name)?;
        let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
        let seconds = if seconds > 0.0 { seconds.max(1.0) } else { seconds };
        (1.0..=LONGEST_LIFETIME).contains(&seconds).then_some(seconds as u64)
    }

    /// A list written as an array, or as text with spaces between.
    pub fn list(&self, name: &str) -> Option<Vec<String>> {
        match self.0.get(name)? {
            Value::String(text) => Some(text.split_whitespace().map(str::to_owned).collect()),
            Value::Array(items) => {
                Some(items.iter().filter_map(Value::as_str).map(str::to_owned).collect())
            }
            _ => None,
        }
    }

    pub fn flag(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|value| *value == true || *value == "true")
    }
}
