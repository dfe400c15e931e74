//! The authorization code grant with PKCE.

use std::collections::HashMap;

use gatepost_proto::{Error, Name, OAuthSettings, Result, text};
use http::StatusCode;
use indexmap::IndexMap;
use oauth2::basic::BasicClient;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, Scope};
use url::Url;

use super::{Provider, TokenEndpoint, failure::Refusal};
use crate::domain::{OFFLINE_ACCESS, Source, TokenSet, issuer};

/// These issuers, like Entra, let a person pick among the accounts that they are signed in to.
const WITH_CHOOSER: [&str; 2] = ["https://accounts.google.com", "https://github.com/"];

/// The parameters that the browser came back with.
pub type Redirect = HashMap<String, String>;

pub struct CodeFlow {
    pub url: Url,
    pub state: CsrfToken,
    verifier: PkceCodeVerifier,
    redirect_uri: String,
    scopes: Vec<String>,
    expects_iss: bool,
    /// The owner's `redirect_issuer`.
    other_issuer: Option<String>,
    /// With endpoints set by hand, nothing says what the provider calls itself.
    knows_issuer: bool,
}

impl CodeFlow {
    /// With `asks_who`, the provider does not take the account that the browser is signed in to.
    pub fn begin(
        provider: &Provider,
        endpoint: &TokenEndpoint,
        redirect_uri: &str,
        scopes: Vec<String>,
        settings: &OAuthSettings,
        asks_who: bool,
    ) -> Result<Self> {
        let authorize = provider.metadata.authorization_endpoint.clone();
        let authorize = authorize.ok_or_else(|| Error::internal("no authorization endpoint"))?;
        let client =
            BasicClient::new(ClientId::new(endpoint.source.client.id.clone().unwrap_or_default()))
                .set_auth_uri(AuthUrl::from_url(authorize));

        let mut params: IndexMap<&str, &str> = IndexMap::from([("redirect_uri", redirect_uri)]);
        params.extend(provider.resource.as_deref().map(|resource| ("resource", resource)));
        // OpenID Connect ignores offline_access without this. Entra does not need it, and with it
        // turns away every user who may not consent for themselves.
        let needs_consent =
            !provider.is_entra && scopes.iter().any(|scope| scope == OFFLINE_ACCESS);
        let has_chooser = provider.is_entra
            || WITH_CHOOSER.iter().any(|it| provider.metadata.issuer.starts_with(it));
        let mut prompts = Vec::new();
        if asks_who {
            prompts.push(if has_chooser { "select_account" } else { "login" });
        }
        if needs_consent {
            prompts.push("consent");
        }
        let prompt = prompts.join(" ");
        params.insert("prompt", &prompt);
        let extra = settings.authorize_params.iter();
        params.extend(extra.map(|(name, value)| (name.as_str(), value.as_str())));

        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let request = client
            .authorize_url(CsrfToken::new_random)
            .add_scopes(scopes.iter().cloned().map(Scope::new))
            .set_pkce_challenge(challenge);
        let set = params.into_iter().filter(|(_, value)| !value.is_empty());
        let (url, state) =
            set.fold(request, |request, (name, value)| request.add_extra_param(name, value)).url();
        Ok(Self {
            url,
            state,
            verifier,
            redirect_uri: redirect_uri.to_owned(),
            scopes,
            expects_iss: provider.metadata.sends_iss
                && settings.redirect_issuer.as_deref() != Some("none"),
            other_issuer: settings.redirect_issuer.clone(),
            knows_issuer: provider.knows_issuer,
        })
    }

    /// Takes a redirect whose `state` was already matched.
    pub async fn finish(
        self,
        label: &Name,
        endpoint: &TokenEndpoint,
        redirect: &Redirect,
    ) -> Result<TokenSet> {
        let param = |name: &str| redirect.get(name).map(String::as_str);
        self.check_issuer(label, &endpoint.source, param("iss"))?;
        let Some(code) = param("code").filter(|_| param("error").is_none()) else {
            let refusal =
                Refusal::new(StatusCode::OK, true, param("error"), param("error_description"), &[]);
            let hint = refusal.hint(label);
            bail!(ConsentRefused, "the sign-in to {label} was refused: {refusal}", hint);
        };
        let exchanged =
            endpoint.exchange_code(code, self.verifier, &self.redirect_uri, &self.scopes).await;
        exchanged.map_err(|failure| failure.into_error(label))
    }

    fn check_issuer(&self, label: &Name, source: &Source, iss: Option<&str>) -> Result<()> {
        let is_on = |url: &Url| {
            iss.and_then(|iss| Url::parse(iss).ok()).is_some_and(|iss| iss.origin() == url.origin())
        };
        // The code goes to the token endpoint, so no setting lets it be another provider's code.
        let is_own_name = is_on(&source.token_endpoint);
        let (fault, hint) = match iss {
            Some(iss)
                if issuer::is_exactly(iss, &source.issuer)
                    || !self.knows_issuer && is_on(&self.url)
                    || is_own_name && self.other_issuer.as_deref() == Some(iss) =>
            {
                return Ok(());
            }
            None if !self.expects_iss => return Ok(()),
            Some(iss) => {
                let iss = text::excerpt(iss, 200);
                let hint = match is_own_name {
                    true => format!(
                        "it has two names, so set oauth.redirect_issuer of {label}: --redirect-issuer {iss}"
                    ),
                    false => format!(
                        "only if that is the provider that you trust with {label}, set oauth.issuer: --issuer {iss}"
                    ),
                };
                (format!("came from {iss}"), hint)
            }
            None => (
                "did not name its issuer".to_owned(),
                format!(
                    "to sign in all the same, set oauth.redirect_issuer of {label}: --redirect-issuer none"
                ),
            ),
        };
        let expected = text::excerpt(&source.issuer, 200);
        let message = format!("the sign-in to {label} was expected from {expected}, but {fault}");
        Err(error!(IssuerMismatch, message, hint))
    }
}
