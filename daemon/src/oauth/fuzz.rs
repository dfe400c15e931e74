//! A provider's reply, read as each of the things that it may be.

use std::sync::Arc;

use futures::FutureExt;
use gatepost_proto::{LabelSettings, Secret, text};
use http::{HeaderValue, StatusCode};
use oauth2::{TokenResponse, basic::BasicTokenResponse};

use super::{Metadata, Reach, document::ProviderDocument, grants::normalise};
use crate::domain::{Challenge, Definition, root::is_loopback};
use crate::net::Net;

const SENT: &str = "hush-9";

/// The input is a status, and then the body.
pub fn replies(input: &[u8]) {
    let Some((status, body)) = input.split_first_chunk::<3>() else { return };
    challenge(&String::from_utf8_lossy(body));
    let mut response = http::Response::new(body.to_vec());
    *response.status_mut() = StatusCode::from_bytes(status).unwrap_or_default();
    match ProviderDocument::read(response.into(), &[SENT]).now_or_never().unwrap() {
        Ok(reply) => {
            token(&reply);
            metadata(&reply);
        }
        Err(failure) => {
            assert!(!(failure.rejects_grant() && failure.is_transient()), "{failure}");
            let said = failure.to_string();
            assert!(!said.contains(SENT) && text::visible(&said) == said, "{said}");
        }
    }
}

/// A reply that was accepted has spent the refresh token, so nothing may refuse it later.
fn token(reply: &ProviderDocument) {
    let Ok(normal) = normalise(reply) else { return };
    let token: BasicTokenResponse = serde_json::from_slice(&normal).unwrap();
    HeaderValue::from_str(token.access_token().secret()).unwrap();
    assert!(token.expires_in().is_none_or(|lifetime| !lifetime.is_zero()));
}

fn metadata(reply: &ProviderDocument) {
    let mut settings = LabelSettings::default();
    settings.url = Some(Secret::new("https://api.example.test"));
    let definition = Definition::new("crm".parse().unwrap(), true, settings).unwrap();
    let reach = Reach::new(&Arc::new(Net::new()), &definition, true);
    let Ok(read) = Metadata::read("", reply, &definition.settings.oauth, &reach) else { return };
    let others = [read.authorization_endpoint, read.device_endpoint, read.registration_endpoint];
    for url in others.into_iter().flatten().chain([read.token_endpoint]) {
        assert!(url.scheme() == "https" && !is_loopback(&url), "{url}");
    }
}

/// Quoted, any text is one value, and can add no parameter of its own.
fn challenge(text: &str) {
    let _ = Challenge::find([text]);
    let quoted = text.replace('\\', r"\\").replace('"', "\\\"");
    let found = Challenge::find([&*format!("Basic realm=\"{quoted}\", Bearer error=\"{quoted}\"")]);
    assert_eq!(found, Some(Challenge { error: Some(text.to_owned()), ..Challenge::default() }));
}
