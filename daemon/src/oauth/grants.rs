//! The requests that end in a token set, and the one that revokes it.
//!
//! The oauth2 crate writes and reads the standard grants. It is strict, so it sees only replies
//! that were normalised here, and its errors, which quote bodies, are never shown.

use futures::{FutureExt, future::BoxFuture};
use gatepost_proto::Secret;
use jiff::Timestamp;
use oauth2::basic::{BasicClient, BasicRequestTokenError, BasicTokenResponse};
use oauth2::{
    AsyncHttpClient, AuthorizationCode, ClientId, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, PkceCodeVerifier, RefreshToken, RequestTokenError, Scope, TokenResponse,
    TokenUrl,
};
use serde_json::json;
use uuid::Uuid;

use super::document::ProviderDocument;
use super::endpoint::{Form, form};
use super::{Failure, TokenEndpoint};
use crate::domain::TokenSet;

type StandardClient =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;
type Exchanged = Result<BasicTokenResponse, BasicRequestTokenError<Failure>>;

const JWT_BEARER_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const UNREADABLE: Failure = Failure::Unreadable("is not a token response");

impl TokenEndpoint {
    pub(super) async fn exchange_code(
        &self,
        code: &str,
        verifier: PkceCodeVerifier,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<TokenSet, Failure> {
        let client = self.standard_client();
        let request = client
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .set_pkce_verifier(verifier);
        self.token_set(
            request.add_extra_param("redirect_uri", redirect_uri).request_async(self),
            scopes,
        )
        .await
    }

    pub async fn refresh(&self, old: &TokenSet, token: &Secret) -> Result<TokenSet, Failure> {
        let client = self.standard_client();
        let token = RefreshToken::new(token.expose().to_owned());
        let send = async |scopes: &[String]| {
            let request = client
                .exchange_refresh_token(&token)
                .add_scopes(scopes.iter().cloned().map(Scope::new));
            self.token_set(request.request_async(self), &old.granted_scopes).await
        };
        // Entra refuses a refresh without scopes, and a few providers refuse their own words back.
        let new = match send(&old.granted_scopes).await {
            Err(failure) if failure.rejects_scope() && !old.granted_scopes.is_empty() => {
                // If it will not do without them either, it has said nothing against the token.
                let unscoped = send(&[]).await;
                unscoped
                    .map_err(|again| if again.says("invalid_request") { failure } else { again })?
            }
            result => result?,
        };
        Ok(TokenSet {
            refresh: new.refresh.or_else(|| old.refresh.clone()),
            requested_scopes: old.requested_scopes.clone(),
            ..new
        })
    }

    pub async fn client_credentials(&self, scopes: &[String]) -> Result<TokenSet, Failure> {
        let client = self.standard_client();
        let request =
            client.exchange_client_credentials().add_scopes(scopes.iter().cloned().map(Scope::new));
        self.token_set(request.request_async(self), scopes).await
    }

    pub async fn jwt_bearer(
        &self,
        assertion: &Secret,
        scopes: &[String],
    ) -> Result<TokenSet, Failure> {
        let form = form([("grant_type", JWT_BEARER_GRANT), ("assertion", assertion.expose())]);
        self.extension_grant(with_scopes(form, scopes), scopes).await
    }

    /// Trades an ID token, at the identity provider, for an assertion addressed to `audience`.
    pub async fn identity_assertion(
        &self,
        id_token: &Secret,
        audience: &str,
        scopes: &[String],
    ) -> Result<Secret, Failure> {
        let form = form([
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:id-jag"),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token"),
            ("subject_token", id_token.expose()),
            ("audience", audience),
        ]);
        Ok(self.extension_grant(with_scopes(form, scopes), scopes).await?.access)
    }

    /// Revokes both tokens. `false` if the provider has no endpoint for it.
    pub async fn revoke(&self, tokens: &TokenSet) -> Result<bool, Failure> {
        let Some(url) = &self.source.revocation_endpoint else { return Ok(false) };
        let revoke = async |token: &Secret, kind: &str| {
            let form = form([("token", token.expose()), ("token_type_hint", kind)]);
            match self.post(url, form, None).await {
                Ok(_) | Err(Failure::Unreadable(_)) => Ok(true),
                Err(failure) => Err(failure),
            }
        };
        let Some(refresh) = &tokens.refresh else {
            return revoke(&tokens.access, "access_token").await;
        };
        revoke(refresh, "refresh_token").await?;
        // Providers of self-contained access tokens refuse this, and the grant is gone anyway.
        revoke(&tokens.access, "access_token").await.or(Ok(true))
    }

    /// A provider that has forgotten a client shows the person an error page and never redirects.
    /// Offering a made-up code finds that out first.
    pub async fn is_forgotten(&self, redirect_uri: Option<&str>) -> bool {
        let nonsense = Uuid::new_v4().simple().to_string().repeat(2);
        let mut form = form([
            ("grant_type", "authorization_code"),
            ("code", &nonsense),
            ("code_verifier", &nonsense),
        ]);
        form.extend(redirect_uri.map(|uri| ("redirect_uri".to_owned(), uri.to_owned())));
        self.post_grant(form).await.is_err_and(|failure| failure.rejects_client())
    }

    pub(super) async fn extension_grant(
        &self,
        form: Form,
        scopes: &[String],
    ) -> Result<TokenSet, Failure> {
        let exchange = async {
            let reply = self.post_grant(form).await.and_then(|reply| normalise(&reply));
            let parsed =
                reply.and_then(|reply| serde_json::from_slice(&reply).map_err(|_| UNREADABLE));
            parsed.map_err(RequestTokenError::Request)
        };
        self.token_set(exchange, scopes).await
    }

    fn standard_client(&self) -> StandardClient {
        BasicClient::new(ClientId::new(self.source.client.id.clone().unwrap_or_default()))
            .set_token_uri(TokenUrl::from_url(self.source.token_endpoint.clone()))
    }

    async fn token_set(
        &self,
        exchange: impl Future<Output = Exchanged>,
        asked: &[String],
    ) -> Result<TokenSet, Failure> {
        // Counted from before the request, a lifetime errs on the short side.
        let issued_at = Timestamp::now();
        let reply = exchange.await.map_err(|error| match error {
            RequestTokenError::Request(failure) => failure,
            _ => UNREADABLE,
        })?;
        let granted =
            reply.scopes().map(|scopes| scopes.iter().map(|scope| scope.to_string()).collect());
        Ok(TokenSet {
            access: Secret::new(reply.access_token().secret()),
            refresh: reply.refresh_token().map(|token| Secret::new(token.secret())),
            issued_at,
            expires_at: reply
                .expires_in()
                .and_then(|lifetime| issued_at.checked_add(lifetime).ok()),
            dpop_bound: self.source.dpop_key.is_some()
                && reply.token_type().as_ref().eq_ignore_ascii_case("dpop"),
            granted_scopes: granted.unwrap_or_else(|| asked.to_vec()),
            requested_scopes: asked.to_vec(),
            source: self.as_accepted(),
        })
    }
}

impl<'c> AsyncHttpClient<'c> for TokenEndpoint {
    type Error = Failure;
    type Future = BoxFuture<'c, Result<HttpResponse, Failure>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let form: Form = url::form_urlencoded::parse(request.body()).into_owned().collect();
        async move { normalise(&self.post_grant(form).await?).map(HttpResponse::new) }.boxed()
    }
}

pub(super) fn with_scopes(mut form: Form, scopes: &[String]) -> Form {
    form.extend((!scopes.is_empty()).then(|| ("scope".to_owned(), scopes.join(" "))));
    form
}

/// A token response as RFC 6749 has it, holding only the fields that are used.
pub(super) fn normalise(reply: &ProviderDocument) -> Result<Vec<u8>, Failure> {
    let access_token =
        reply.text("access_token").ok_or(Failure::Unreadable("has no access token"))?;
    if !access_token.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return Err(Failure::Unreadable("has an access token that cannot go in a header"));
    }
    let scopes = reply.list("scope").filter(|scopes| !scopes.is_empty());
    let normal = json!({
        "access_token": access_token,
        "token_type": reply.text("token_type").unwrap_or("bearer"),
        "refresh_token": reply.text("refresh_token"),
        "expires_in": reply.seconds("expires_in"),
        "scope": scopes.map(|scopes| scopes.join(" ")),
    });
    Ok(normal.to_string().into_bytes())
}
