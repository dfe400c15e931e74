//! Preparing the grants that need a person.

use futures::{FutureExt, future::BoxFuture};
use gatepost_proto::{Consent, Error, ErrorCode, Grant, Name, Period, Result};
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use uuid::Uuid;

use super::authorizer::{Authorizer, Found, GrantInput};
use crate::domain::{Registration, TokenSet};
use crate::oauth;
use crate::oauth::{CodeFlow, DeviceFlow, Failure, Paste, RedirectListener, TokenEndpoint};
use crate::store::Row;

pub struct Prepared {
    pub consent: Consent,
    pub outcome: watch::Sender<Option<Result<()>>>,
    pub pastes: mpsc::Sender<Paste>,
    pub finish: BoxFuture<'static, Result<TokenSet>>,
}

impl Authorizer {
    pub(super) async fn prepare(&self, input: GrantInput, patience: Period) -> Result<Prepared> {
        let GrantInput { definition, ask, .. } = &input;
        let label = definition.label.clone();
        let wanted = definition.unattended_grant().or(ask.grant).or(definition.configured_grant());
        if let Some(grant) = wanted.filter(|grant| !grant.needs_person()) {
            let message =
                format!("the {grant} grant needs no person, so {label} has no consent to give");
            let hint = "set the grant with gatepost add, then just use the label";
            bail!(ConsentNotNeeded, message, hint);
        }
        let found = self.find_provider(&input).await?;
        let grant = found.provider.metadata.choose_grant(&label, wanted, !ask.no_browser)?;
        let prepared = self.prepare_grant(&input, &found, grant, patience).await;
        // Google lists its device endpoint for all clients, and refuses those made for a desktop.
        let may_paste = grant == Grant::Device
            && wanted.is_none()
            && found.provider.metadata.offers(Grant::Code);
        let refusals = [ErrorCode::TokenEndpointRefused, ErrorCode::NoUsableGrant];
        match prepared {
            Err(error) if may_paste && refusals.contains(&error.code) => {
                tracing::info!(%label, %error, "using the code grant in place of the device grant");
                self.prepare_grant(&input, &found, Grant::Code, patience).await
            }
            prepared => prepared,
        }
    }

    async fn prepare_grant(
        &self,
        input: &GrantInput,
        found: &Found,
        grant: Grant,
        patience: Period,
    ) -> Result<Prepared> {
        let definition = &input.definition;
        let label = definition.label.clone();
        let scopes = found.scopes(input, grant);
        let (mut endpoint, listener) = self.client_for(input, found, grant, &scopes).await?;

        let outcome = watch::Sender::new(None);
        let (pastes, pasted) = mpsc::channel(4);
        let consent = |url: String, user_code: Option<String>, lasts| Consent {
            id: Uuid::new_v4().to_string(),
            label: definition.label.clone(),
            grant,
            url,
            user_code,
            deadline: Timestamp::now().saturating_add(lasts).unwrap_or(Timestamp::MAX),
        };
        if let Some(listener) = listener {
            let asks_who = self.shares_root(definition);
            let flow = CodeFlow::begin(
                &found.provider,
                &endpoint,
                &listener.uri,
                scopes,
                &definition.settings.oauth,
                asks_who,
            )?;
            let consent = consent(flow.url.to_string(), None, patience.get());
            let page_outcome = outcome.subscribe();
            let finish = async move {
                let redirect = listener.wait(&label, &flow.state, pasted, page_outcome);
                let redirect = timeout(patience.get(), redirect).await;
                let redirect = redirect.map_err(|_| timed_out(&label, patience))?;
                flow.finish(&label, &endpoint, &redirect).await
            };
            return Ok(Prepared { consent, outcome, pastes, finish: finish.boxed() });
        }
        let mut flow = DeviceFlow::begin(&found.provider, &endpoint, scopes.clone()).await;
        if endpoint.source.client.registered && flow.as_ref().is_err_and(Failure::rejects_client) {
            self.forget_client(&label).await;
            (endpoint, _) = self.client_for(input, found, grant, &scopes).await?;
            flow = DeviceFlow::begin(&found.provider, &endpoint, scopes).await;
        }
        let flow = flow.map_err(|failure| failure.into_error(&label))?;
        let (lasts, too_late) = match flow.lifetime.filter(|lifetime| *lifetime <= patience.get()) {
            Some(lifetime) => (lifetime, DeviceFlow::expired(&label)),
            None => (patience.get(), timed_out(&label, patience)),
        };
        let consent = consent(flow.url.to_string(), Some(flow.user_code.clone()), lasts);
        let finish = async move {
            timeout(lasts, flow.finish(&label, &endpoint)).await.unwrap_or(Err(too_late))
        };
        Ok(Prepared { consent, outcome, pastes, finish: finish.boxed() })
    }

    /// Makes the next sign-in register anew. If this fails, that one finds out for itself.
    pub(super) async fn forget_client(&self, label: &Name) {
        let _ = self.store.delete(&Row::registration(label, "")).await;
    }

    /// The client to sign in as: the configured one, the remembered one, the metadata document,
    /// or a new registration. The code grant also gets its listener.
    async fn client_for(
        &self,
        input: &GrantInput,
        found: &Found,
        grant: Grant,
        scopes: &[String],
    ) -> Result<(TokenEndpoint, Option<RedirectListener>)> {
        let definition = &input.definition;
        let label = &definition.label;
        let oauth = &definition.settings.oauth;
        let metadata = &found.provider.metadata;
        let listen = async |uri: Option<&str>| match grant {
            Grant::Code => RedirectListener::bind(uri).await.map(Some),
            _ => Ok(None),
        };
        let row = Row::registration(label, &metadata.issuer);
        if oauth.client_id.is_none()
            && let Some(remembered) = self.store.get::<Registration>(&row).await?
            && remembered.suits(grant, oauth.redirect_uri.as_deref(), scopes)
            && let Ok(listener) = listen(remembered.redirect_uri.as_deref()).await
        {
            let endpoint = self.endpoint_of(definition, found, grant, remembered.client).await?;
            let is_in_use = input.challenge.iter().any(|it| it.says("insufficient_scope"));
            if is_in_use || !endpoint.is_forgotten(remembered.redirect_uri.as_deref()).await {
                return Ok((endpoint, listener));
            }
        }
        let listener = listen(oauth.redirect_uri.as_deref()).await?;
        let client = match Self::configured_client(definition, metadata) {
            Some(client) => client,
            None => {
                let redirect_uri = listener.as_ref().map(|listener| listener.uri.as_str());
                let Found { reach, provider, .. } = found;
                let registration =
                    oauth::register(reach, label, provider, grant, redirect_uri, scopes).await?;
                self.store.put(&row, &registration).await?;
                registration.client
            }
        };
        Ok((self.endpoint_of(definition, found, grant, client).await?, listener))
    }
}

fn timed_out(label: &Name, patience: Period) -> Error {
    let hint = format!(
        "gatepost login {label} (sign_in_timeout in the config allows longer; if the provider showed \
         an error, set the oauth.redirect_uri or oauth.client_id that it knows)"
    );
    error!(ConsentTimedOut, "nobody finished signing in to {label} within {patience}", hint)
}
