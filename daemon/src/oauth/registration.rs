//! Dynamic client registration (RFC 7591).

use gatepost_proto::{Grant, Name, Result, Secret};
use http::{Method, StatusCode, header};
use serde_json::json;
use url::Url;

use super::document::ProviderDocument;
use super::metadata::{DEVICE_GRANT, may_have};
use super::{Failure, Provider, Reach};
use crate::domain::{Client, ClientAuth, Registration, root::shown};

/// What glewlwyd calls the device grant.
const DEVICE_GRANT_ALIAS: &str = "device_authorization";
const CODE_GRANT: &str = "authorization_code";
const REFRESH_GRANT: &str = "refresh_token";
/// Some providers demand a redirect even of a client that has only the device grant.
const UNUSED_REDIRECT: &str = "http://127.0.0.1/callback";

pub async fn register(
    reach: &Reach,
    label: &Name,
    provider: &Provider,
    grant: Grant,
    redirect_uri: Option<&str>,
    scopes: &[String],
) -> Result<Registration> {
    let no_client = |cause: String| {
        let hint = format!(
            "register Gatepost with the provider yourself, and set oauth.client_id of {label} (--client-id)"
        );
        error!(NoClientId, "{label} has no client id: {cause}", hint)
    };
    let Some(endpoint) = &provider.metadata.registration_endpoint else {
        return Err(no_client("its provider does not offer registration".to_owned()));
    };
    // Some providers let a client use only the scopes that it registered. Others refuse to
    // register one that belongs to the service and not to them.
    let scopes = Some(scopes).filter(|scopes| {
        !scopes.is_empty() && scopes.iter().all(|scope| provider.metadata.scopes.contains(scope))
    });
    let application = Application { reach, provider, endpoint, scopes };
    let name = if grant == Grant::Device { DEVICE_GRANT } else { CODE_GRANT };
    // Refresh is asked for even where it is not listed: glewlwyd has it, and does not say so.
    let mut result = application.send(&[name, REFRESH_GRANT], redirect_uri).await;
    // After a refusal: the same with a redirect, the other name of the device grant, and no refresh.
    for (is_worth_trying, grant_types) in [
        (grant == Grant::Device, &[name, REFRESH_GRANT][..]),
        (grant == Grant::Device, &[DEVICE_GRANT_ALIAS, REFRESH_GRANT]),
        (!may_have(&provider.metadata.grants, REFRESH_GRANT), &[name]),
    ] {
        let is_refused = |failure: &Failure| failure.status() == Some(StatusCode::BAD_REQUEST);
        if is_worth_trying && result.as_ref().is_err_and(is_refused) {
            result = application
                .send(grant_types, redirect_uri.or(Some(UNUSED_REDIRECT)))
                .await
                .or(result);
        }
    }
    match result {
        Ok(client) => Ok(Registration {
            client,
            grant,
            redirect_uri: redirect_uri.map(str::to_owned),
            scopes: scopes.map(<[String]>::to_vec),
        }),
        Err(failure) => Err(provider.unproven.clone().unwrap_or_else(|| {
            let mut error = no_client(format!("registration at {} {failure}", shown(endpoint)));
            if let Failure::Refused(refusal) = &failure
                && let Some(setting) = refusal.registration_setting()
            {
                error.hint = format!("set {setting} to what it accepts, or {}", error.hint);
            }
            if failure.is_transient() { error.retryable() } else { error }
        })),
    }
}

struct Application<'a> {
    reach: &'a Reach,
    provider: &'a Provider,
    endpoint: &'a Url,
    scopes: Option<&'a [String]>,
}

impl Application<'_> {
    async fn send(
        &self,
        grant_types: &[&str],
        redirect_uri: Option<&str>,
    ) -> Result<Client, Failure> {
        let metadata = &self.provider.metadata;

        let mut body = json!({
            "client_name": "Gatepost",
            "application_type": "native",
            "grant_types": grant_types,
            "response_types": Vec::from_iter(grant_types.contains(&CODE_GRANT).then_some("code")),
            "redirect_uris": Vec::from_iter(redirect_uri),
            "token_endpoint_auth_method": metadata.preferred_auth(),
        });
        if let Some(scopes) = self.scopes {
            body["scope"] = scopes.join(" ").into();
        }
        let request = self.reach.request(Method::POST, self.endpoint).await?;
        let request = request
            .header(header::CONTENT_TYPE, "application/json")
            .header(header::ACCEPT, "application/json");
        let reply =
            ProviderDocument::read(request.body(body.to_string()).send().await?, &[]).await?;

        let id = reply.text("client_id").ok_or(Failure::Unreadable("has no client_id"))?;
        let secret = reply.text("client_secret").map(Secret::new);
        let auth = match (reply.text("token_endpoint_auth_method"), &secret) {
            (_, None) | (Some("none"), _) => ClientAuth::None,
            (Some("client_secret_post"), _) => ClientAuth::ClientSecretPost,
            (Some("client_secret_basic"), _)
                if metadata.secret_auth() != ClientAuth::ClientSecretEither =>
            {
                ClientAuth::ClientSecretBasic
            }
            (_, Some(_)) => metadata.auth_for_issued_secret(),
        };
        Ok(Client { id: Some(id.to_owned()), auth, registered: true, secret })
    }
}
