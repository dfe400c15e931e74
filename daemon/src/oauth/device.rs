//! The device authorization grant (RFC 8628).

use std::time::Duration;

use gatepost_proto::{Error, Name, Result, Secret, text};
use url::Url;

use super::endpoint::{Form, form};
use super::grants::with_scopes;
use super::metadata::DEVICE_GRANT;
use super::{Failure, Provider, TokenEndpoint};
use crate::domain::TokenSet;

/// Both the default interval and what each `slow_down` adds to it.
const POLL_STEP: Duration = Duration::from_secs(5);

pub struct DeviceFlow {
    pub url: Url,
    pub user_code: String,
    pub lifetime: Option<Duration>,
    device_code: Secret,
    interval: Duration,
    scopes: Vec<String>,
}

impl DeviceFlow {
    pub async fn begin(
        provider: &Provider,
        endpoint: &TokenEndpoint,
        scopes: Vec<String>,
    ) -> Result<Self, Failure> {
        let url = provider.metadata.device_endpoint.as_ref();
        let url = url.ok_or_else(|| Error::internal("no device endpoint"))?;
        let resource = Form::from_iter(provider.resource.clone().map(|it| ("resource".into(), it)));
        let reply =
            endpoint.post(url, endpoint.with_extra(with_scopes(resource, &scopes)), None).await?;
        let field = |names: &[&str]| {
            let found = names.iter().find_map(|name| reply.text(name));
            found.ok_or(Failure::Unreadable("is not a device authorization"))
        };
        let page = field(&["verification_uri_complete", "verification_uri", "verification_url"])?;
        Ok(Self {
            url: endpoint.reach.admit(page)?,
            user_code: text::excerpt(field(&["user_code"])?, 64),
            lifetime: reply.seconds("expires_in").map(Duration::from_secs),
            device_code: Secret::new(field(&["device_code"])?),
            interval: reply.seconds("interval").map_or(POLL_STEP, Duration::from_secs),
            scopes,
        })
    }

    /// Polls until the provider decides. The caller bounds the wait.
    pub async fn finish(mut self, label: &Name, endpoint: &TokenEndpoint) -> Result<TokenSet> {
        loop {
            tokio::time::sleep(self.interval).await;
            let form =
                form([("grant_type", DEVICE_GRANT), ("device_code", self.device_code.expose())]);
            match endpoint.extension_grant(form, &self.scopes).await {
                Ok(tokens) => return Ok(tokens),
                Err(failure) if failure.says("slow_down") => self.interval += POLL_STEP,
                Err(failure) if failure.says("authorization_pending") || failure.is_transient() => {
                }
                Err(failure) if failure.says("expired_token") => return Err(Self::expired(label)),
                Err(ref failure @ Failure::Refused(ref refusal))
                    if failure.says("access_denied") || failure.says("authorization_declined") =>
                {
                    let message = format!("the sign-in to {label} was {failure}");
                    bail!(ConsentRefused, message, refusal.hint(label));
                }
                Err(failure) => return Err(failure.into_error(label)),
            }
        }
    }

    pub fn expired(label: &Name) -> Error {
        let message = format!("the code for signing in to {label} expired before it was used");
        error!(DeviceCodeExpired, message, "gatepost login {label}")
    }
}
