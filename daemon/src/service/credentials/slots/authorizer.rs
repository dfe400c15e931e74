//! Putting settings, the store and the provider together to get, renew and revoke tokens.

use std::{sync::Arc, time::Duration};

use gatepost_proto::{Error, Grant, LoggedOut, Result, Secret, text};
use tokio::time::{Instant, timeout};

use crate::domain::{
    Challenge, Client, ClientAuth, Definition, Digest, RenewFailure, Source, TokenSet, Wishes,
    issuer,
};
use crate::net::Net;
use crate::oauth;
use crate::oauth::{ClientKey, Clues, Dpop, Failure, Metadata, Provider, Reach, TokenEndpoint};
use crate::service::{credentials::secrets::Secrets, state::Configuration};
use crate::store::{Row, Store};

const NOTE_WAIT: Duration = Duration::from_secs(1);
/// A refresh whose answer is lost this soon is repeated while its callers still wait.
const QUICK_FAILURE: Duration = Duration::from_secs(5);

/// What the one who starts a consent has to say about it.
#[derive(Default)]
pub struct Ask {
    pub grant: Option<Grant>,
    pub no_browser: bool,
    /// The owner's choice of a grant replaces a pending consent of another.
    pub by_owner: bool,
    /// A challenge that an agent passed on, which is not trusted.
    pub agent_challenge: Option<Challenge>,
}

/// All that a grant starts from.
pub struct GrantInput {
    pub definition: Arc<Definition>,
    pub held: Option<Arc<TokenSet>>,
    pub challenge: Option<Challenge>,
    pub ask: Ask,
}

/// Talks to providers for the slots. It remembers nothing itself.
pub struct Authorizer {
    pub config: Arc<Configuration>,
    pub net: Arc<Net>,
    pub store: Arc<Store>,
    pub secrets: Secrets,
}

pub(super) struct Found {
    pub reach: Reach,
    pub provider: Provider,
    challenged_scopes: Vec<String>,
}

impl Found {
    pub fn scopes(&self, input: &GrantInput, grant: Grant) -> Vec<String> {
        let issuer = &self.provider.metadata.issuer;
        let wishes = Wishes {
            configured: &input.definition.settings.oauth.scopes,
            challenged: &self.challenged_scopes,
            advertised: &self.provider.advertised_scopes,
            held: input.held.as_deref().filter(|held| held.source.issuer == *issuer),
        };
        wishes.choose(grant, &self.provider.metadata.scopes)
    }
}

impl Authorizer {
    /// Proves the store first: a person must not sign in for tokens that cannot be kept.
    pub(super) async fn find_provider(&self, input: &GrantInput) -> Result<Found> {
        let definition = &input.definition;
        let root = definition.root().ok_or_else(|| Error::internal("a slot without a root"))?;
        self.store.prove().await?;
        let reach = Reach::of(&self.net, definition).await;
        // A service says more to a request without a token than to one with a bad token.
        let challenge = match (oauth::probe(&reach, definition, root).await, &input.challenge) {
            (Some(probed), Some(noted)) => Some(probed.completed_by(noted)),
            (probed, noted) => probed.or_else(|| noted.clone()),
        };
        let agent_challenge = input.ask.agent_challenge.clone().unwrap_or_default();
        let challenges = challenge.iter().chain([&agent_challenge]);
        let challenged_scopes = challenges.flat_map(|it| it.scopes.clone()).collect();
        let clues = Clues { challenge, agent_challenge: agent_challenge.resource_metadata };
        let provider = oauth::discover(&reach, definition, root, &clues).await?;
        self.keep_to_first_issuer(definition, &provider.metadata.issuer).await?;
        Ok(Found { reach, provider, challenged_scopes })
    }

    /// Two labels on one root are two accounts.
    pub(super) fn shares_root(&self, definition: &Definition) -> bool {
        let is_other = |it: &&Arc<Definition>| it.label != definition.label;
        self.config.get().labels.values().filter(is_other).any(|it| it.root() == definition.root())
    }

    /// A service that points to a new issuer must not be able to collect the old one's credentials.
    async fn keep_to_first_issuer(&self, definition: &Definition, found: &str) -> Result<()> {
        let (label, oauth) = (&definition.label, &definition.settings.oauth);
        let has_own = oauth.client_id.is_some() || definition.unattended_grant().is_some();
        if !has_own || oauth.issuer.is_some() || oauth.token_endpoint.is_some() {
            return Ok(());
        }
        let client = Digest::of([oauth.client_id.as_deref().unwrap_or_default()]);
        let first = self.store.bind_client(label, client, found).await?;
        if issuer::is_same(&first, found) {
            return Ok(());
        }
        let (first, found) = (text::excerpt(&first, 200), text::excerpt(found, 200));
        let hint = format!(
            "if the move is genuine, give {label} a client of the new issuer, or set oauth.issuer: --issuer {found}"
        );
        let message = format!(
            "{label} now names the issuer {found}, but its configured client belongs to {first}"
        );
        Err(error!(IssuerMismatch, message, hint))
    }

    pub(super) fn configured_client(
        definition: &Definition,
        metadata: &Metadata,
    ) -> Option<Client> {
        let oauth = &definition.settings.oauth;
        let document =
            oauth.client_metadata_url.clone().filter(|_| metadata.takes_client_metadata_url);
        let auth = match (&oauth.private_key, &oauth.client_secret) {
            (Some(_), _) => ClientAuth::PrivateKeyJwt,
            (None, Some(_)) => metadata.secret_auth(),
            (None, None) => ClientAuth::None,
        };
        oauth.client_id.clone().or(document).map(|id| Client::configured(Some(id), auth))
    }

    pub(super) async fn endpoint_of(
        &self,
        definition: &Definition,
        found: &Found,
        grant: Grant,
        client: Client,
    ) -> Result<TokenEndpoint> {
        let metadata = &found.provider.metadata;
        // Whoever is handed a bound token could not use it.
        let binds = !definition.exports_token()
            && definition.settings.oauth.dpop.unwrap_or(found.provider.takes_dpop);
        let source = Source {
            grant,
            issuer: metadata.issuer.clone(),
            token_endpoint: metadata.token_endpoint.clone(),
            revocation_endpoint: metadata.revocation_endpoint.clone(),
            resource: found.provider.resource.clone(),
            client,
            dpop_key: binds.then(Dpop::generate_key).transpose()?,
            public_root: found.reach.public_root,
        };
        self.endpoint(definition, source).await
    }

    async fn endpoint(&self, definition: &Definition, mut source: Source) -> Result<TokenEndpoint> {
        let oauth = &definition.settings.oauth;
        match oauth.resource.as_deref() {
            None | Some("send") => {}
            Some(chosen) => source.resource = (chosen != "omit").then(|| chosen.to_owned()),
        }
        let reach = Reach::new(&self.net, definition, source.public_root);
        let extra = Vec::from_iter(oauth.authorize_params.clone());
        if source.client.registered {
            return Ok(TokenEndpoint::new(reach, source, extra, None, None));
        }
        let secret = self.secrets.fill_optional(&oauth.client_secret).await?;
        let pem = self.secrets.fill_optional(&oauth.private_key).await?;
        let key = pem.map(|pem| ClientKey::new(&pem, oauth)).transpose()?;
        // The owner may have changed the kind of credential since the token was issued.
        source.client.auth = match (&key, &secret, source.client.auth) {
            (Some(_), ..) => ClientAuth::PrivateKeyJwt,
            (_, Some(_), ClientAuth::None | ClientAuth::PrivateKeyJwt) => {
                ClientAuth::ClientSecretEither
            }
            (.., auth) => auth,
        };
        Ok(TokenEndpoint::new(reach, source, extra, secret, key))
    }

    pub(super) async fn renew(&self, input: &GrantInput) -> Result<TokenSet, RenewFailure> {
        let definition = &input.definition;
        let label = &definition.label;
        let logged = |failure: Failure| {
            let error = failure.into_error(label);
            tracing::warn!(%label, %error, "cannot renew the token");
            error
        };
        let failed = |failure: Failure| RenewFailure::Failed(logged(failure));
        if let Some(grant) = definition.unattended_grant() {
            return self.run_unattended(input, grant).await.map_err(failed);
        }
        let Some((old, token)) =
            input.held.as_deref().and_then(|old| Some((old, old.refresh.as_ref()?)))
        else {
            return Err(RenewFailure::Rejected);
        };
        let endpoint =
            self.endpoint(definition, old.source.clone()).await.map_err(RenewFailure::Failed)?;
        // Without the note the refresh is no less likely to work.
        let note = Row::refreshing(label, definition.account);
        let _ = timeout(NOTE_WAIT, self.store.put(&note, &())).await;
        let began = Instant::now();
        let mut refreshed = endpoint.refresh(old, token).await;
        let was_lost = refreshed.as_ref().is_err_and(Failure::may_have_issued);
        if was_lost && began.elapsed() < QUICK_FAILURE {
            refreshed = endpoint.refresh(old, token).await;
        }
        match refreshed {
            Ok(tokens) => Ok(tokens),
            Err(failure)
                if failure.rejects_grant()
                    || failure.rejects_client() && old.source.client.registered =>
            {
                tracing::info!(%label, "signed out: the token endpoint {failure}");
                if failure.rejects_client() {
                    self.forget_client(label).await;
                }
                Err(RenewFailure::Rejected)
            }
            Err(failure) if was_lost => Err(RenewFailure::Unanswered(logged(failure))),
            Err(failure) => Err(failed(failure)),
        }
    }

    async fn run_unattended(&self, input: &GrantInput, grant: Grant) -> Result<TokenSet, Failure> {
        let definition = &input.definition;
        let Some(old) = input.held.as_deref() else {
            let (endpoint, scopes) = self.find_endpoint(input, grant).await?;
            return self.run_grant(definition, &endpoint, &scopes).await;
        };
        let challenges = input.challenge.iter().chain(&input.ask.agent_challenge);
        let challenged: Vec<String> =
            challenges.flat_map(|challenge| challenge.scopes.clone()).collect();
        let configured = &definition.settings.oauth.scopes;
        let wishes =
            Wishes { configured, challenged: &challenged, advertised: &[], held: Some(old) };
        let endpoint = self.endpoint(definition, old.source.clone()).await?;
        let failure = match self.run_grant(definition, &endpoint, &wishes.choose(grant, &[])).await
        {
            Err(failure @ (Failure::Refused(_) | Failure::Unreadable(_))) => failure,
            other => return other,
        };
        // Nobody will ever sign in to this slot, so only this finds an endpoint that has changed.
        let differs = |now: &Source| {
            now.token_endpoint != old.source.token_endpoint
                || now.client != endpoint.source.client && failure.may_lack_secret()
        };
        match self.find_endpoint(input, grant).await {
            Ok((moved, scopes)) if differs(&moved.source) => {
                self.run_grant(definition, &moved, &scopes).await
            }
            _ => Err(failure),
        }
    }

    async fn find_endpoint(
        &self,
        input: &GrantInput,
        grant: Grant,
    ) -> Result<(TokenEndpoint, Vec<String>)> {
        let definition = &input.definition;
        let found = self.find_provider(input).await?;
        let nobody = Client::configured(None, ClientAuth::None);
        let client =
            Self::configured_client(definition, &found.provider.metadata).unwrap_or(nobody);
        Ok((self.endpoint_of(definition, &found, grant, client).await?, found.scopes(input, grant)))
    }

    async fn run_grant(
        &self,
        definition: &Definition,
        endpoint: &TokenEndpoint,
        scopes: &[String],
    ) -> Result<TokenSet, Failure> {
        let assertion = match (endpoint.source.grant, &definition.settings.oauth.assertion) {
            (Grant::ClientCredentials, _) => return endpoint.client_credentials(scopes).await,
            (Grant::JwtBearer, Some(assertion)) => self.secrets.fill(assertion).await?,
            _ => self.identity_assertion(definition, endpoint, scopes).await?,
        };
        endpoint.jwt_bearer(&assertion, scopes).await
    }

    async fn identity_assertion(
        &self,
        definition: &Definition,
        target: &TokenEndpoint,
        scopes: &[String],
    ) -> Result<Secret, Failure> {
        let oauth = &definition.settings.oauth;
        let (Some(idp), Some(id_token)) = (&oauth.idp_issuer, &oauth.id_token) else {
            return Err(Error::internal("an identity assertion without its settings").into());
        };
        let reach = Reach::new(&self.net, definition, target.source.public_root);
        let metadata = oauth::discover_issuer(&reach, idp).await?;
        let secret = self.secrets.fill_optional(&oauth.idp_client_secret).await?;
        let client = Client::configured(oauth.idp_client_id.clone(), metadata.secret_auth());
        let source = Source {
            issuer: metadata.issuer,
            token_endpoint: metadata.token_endpoint,
            client,
            dpop_key: None,
            ..target.source.clone()
        };
        let idp = TokenEndpoint::new(reach, source, Vec::new(), secret, None);
        idp.identity_assertion(&self.secrets.fill(id_token).await?, &target.source.issuer, scopes)
            .await
    }

    pub(super) async fn revoke(&self, definition: &Definition, tokens: &TokenSet) -> LoggedOut {
        let revoked =
            async { self.endpoint(definition, tokens.source.clone()).await?.revoke(tokens).await };
        let warning = match revoked.await {
            Ok(true) => None,
            Ok(false) => Some("the provider has no revocation endpoint".to_owned()),
            Err(failure) => Some(format!("the revocation endpoint {failure}")),
        };
        LoggedOut { revoked: warning.is_none(), warning }
    }
}
