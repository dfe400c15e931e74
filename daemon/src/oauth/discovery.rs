//! From a service root to the provider that protects it (RFC 9728, RFC 8414, OpenID discovery).

use gatepost_proto::{Error, OAuthSettings, Result, text};
use http::{Method, StatusCode, header};
use url::{Origin, Url};

use super::{Failure, Reach, document::ProviderDocument, metadata::Metadata};
use crate::domain::{
    Challenge, Definition, Root,
    issuer::{self, with_path},
    root::{is_under, shown},
};
use crate::net;

const MAX_REDIRECTS: usize = 3;
const MAX_LISTED_ISSUERS: usize = 4;

pub struct Provider {
    pub metadata: Metadata,
    /// The value of the `resource` parameter, if one is sent.
    pub resource: Option<String>,
    pub advertised_scopes: Vec<String>,
    /// Whether tokens should be bound to a key.
    pub takes_dpop: bool,
    /// Whether metadata or the owner named the issuer, rather than an origin standing in for it.
    pub knows_issuer: bool,
    pub is_entra: bool,
    /// Set where the endpoints are a guess: what to report if the guess proves wrong.
    pub unproven: Option<Error>,
}

#[derive(Default)]
pub struct Clues {
    /// What the service said to the daemon itself.
    pub challenge: Option<Challenge>,
    /// A metadata URL that an agent passed on. It is tried last, and only on the root's origin.
    pub agent_challenge: Option<String>,
}

/// Asks the root, without credentials, what it wants.
pub async fn probe(reach: &Reach, definition: &Definition, root: &Root) -> Option<Challenge> {
    let mut url = root.url().clone();
    for _ in 0..=MAX_REDIRECTS {
        let request = if definition.is_api() {
            reach.request(Method::GET, &url).await.ok()?
        } else {
            let request = reach.request(Method::POST, &url).await.ok()?;
            request
                .header(header::CONTENT_TYPE, "application/json")
                .header(header::ACCEPT, "application/json, text/event-stream")
                .body(r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#)
        };
        let response = request.send().await.ok()?;
        if response.status() == StatusCode::UNAUTHORIZED {
            return Some(net::challenge_of(response.headers()).unwrap_or_default());
        }
        url = net::redirect_of(&response).filter(|next| root.covers(next))?;
    }
    None
}

pub async fn discover(
    reach: &Reach,
    definition: &Definition,
    root: &Root,
    clues: &Clues,
) -> Result<Provider> {
    let oauth = &definition.settings.oauth;
    let mut search = Search::new(reach, oauth);
    let mut service = search.service(root, clues).await?;
    let resource = match oauth.resource.as_deref() {
        None => service.resource.take(),
        Some("send") => service.resource.take().or_else(|| Some(root.to_string())),
        Some("omit") => None,
        Some(other) => Some(other.to_owned()),
    };
    let found = match (&oauth.issuer, &oauth.token_endpoint) {
        (Some(pinned), _) => search.pinned(pinned, &service.issuers).await?,
        (None, Some(_)) => None,
        (None, None) => search.first_of(&service.issuers).await?,
    };
    let knows_issuer = found.is_some() || oauth.issuer.is_some();
    let has_client = oauth.client_id.is_some();
    let may_guess =
        !service.described && !definition.is_api() && !has_client && oauth.issuer.is_none();
    let (metadata, unproven) = match (found, &oauth.token_endpoint) {
        (Some(metadata), _) => (metadata, None),
        (None, Some(endpoint)) => {
            let origin = reach.admit(endpoint)?.origin().ascii_serialization();
            let issuer = oauth.issuer.as_ref().unwrap_or(&origin);
            (Metadata::read(issuer, &ProviderDocument::default(), oauth, reach)?, None)
        }
        (None, None) if may_guess && clues.challenge.is_some() && search.outage.is_none() => {
            (Metadata::by_convention(root.url(), reach)?, Some(search.failure()))
        }
        (None, None) => return Err(search.failure()),
    };
    let takes_dpop = metadata.takes_dpop && service.may_take_dpop;
    let by_challenge = clues.challenge.as_ref().is_some_and(|it| it.authorization_uri.is_some());
    Ok(Provider {
        is_entra: by_challenge || metadata.is_entra,
        metadata,
        takes_dpop,
        resource,
        advertised_scopes: service.scopes,
        knows_issuer,
        unproven,
    })
}

/// The metadata of an issuer that the owner named.
pub async fn discover_issuer(reach: &Reach, issuer: &str) -> Result<Metadata> {
    let nothing_by_hand = OAuthSettings::default();
    let mut search = Search::new(reach, &nothing_by_hand);
    search.metadata(issuer, issuer).await?.ok_or_else(|| search.failure())
}

/// What a service says about itself.
struct Service {
    /// Whether it named its issuers. If not, its own origin stands in.
    described: bool,
    issuers: Vec<String>,
    /// A service that takes only bearer tokens refuses a bound one, whatever its provider can do.
    may_take_dpop: bool,
    resource: Option<String>,
    scopes: Vec<String>,
}

struct Search<'a> {
    reach: &'a Reach,
    oauth: &'a OAuthSettings,
    tried: Vec<String>,
    /// The first address that could not be read for an outage, with the cause.
    outage: Option<String>,
    /// Each further request to these would take as long to fail.
    silent: Vec<Origin>,
    /// A document was found, but for another issuer or resource.
    mismatch: Option<Error>,
}

impl<'a> Search<'a> {
    fn new(reach: &'a Reach, oauth: &'a OAuthSettings) -> Self {
        Self { reach, oauth, tried: Vec::new(), outage: None, silent: Vec::new(), mismatch: None }
    }

    async fn service(&mut self, root: &Root, clues: &Clues) -> Result<Service> {
        let challenge = clues.challenge.clone().unwrap_or_default();
        for url in
            resource_metadata_urls(self.reach, root, &challenge, clues.agent_challenge.as_deref())?
        {
            let Some(document) = self.fetch(url, &["resource", "authorization_servers"]).await
            else {
                continue;
            };
            let resource =
                document.text("resource").map_or_else(|| root.to_string(), str::to_owned);
            if !Url::parse(&resource).is_ok_and(|resource| is_under(root.url(), &resource)) {
                self.mismatch.get_or_insert(error!(
                    DiscoveryFailed,
                    format!(
                        "the metadata of {root} describes another resource, {}",
                        text::excerpt(&resource, 200)
                    ),
                    "check the URL; if it is right, name the provider in oauth.issuer (--issuer)"
                ));
                continue;
            }
            self.mismatch = None;
            let issuers =
                document.list("authorization_servers").filter(|issuers| !issuers.is_empty());
            return Ok(Service {
                described: issuers.is_some(),
                may_take_dpop: challenge.offers_dpop
                    || document.flag("dpop_bound_access_tokens_required")
                    || document.list("dpop_signing_alg_values_supported").is_some(),
                issuers: issuers.unwrap_or_else(|| vec![root.url().origin().ascii_serialization()]),
                resource: Some(resource),
                scopes: document.list("scopes_supported").unwrap_or_default(),
            });
        }
        let by_hand = self.oauth.issuer.is_some() || self.oauth.token_endpoint.is_some();
        if let Some(mismatch) = self.mismatch.take().filter(|_| !by_hand) {
            return Err(mismatch);
        }
        // The document that could not be read may name another issuer than any guess would.
        if self.outage.is_some() && !by_hand {
            return Err(self.failure());
        }
        Ok(entra_service(root, &challenge).unwrap_or_else(|| Service {
            described: false,
            may_take_dpop: challenge.offers_dpop,
            issuers: vec![root.url().origin().ascii_serialization()],
            resource: Some(root.to_string()),
            scopes: Vec::new(),
        }))
    }

    async fn first_of(&mut self, issuers: &[String]) -> Result<Option<Metadata>> {
        for issuer in issuers.iter().take(MAX_LISTED_ISSUERS) {
            if let Some(metadata) = self.metadata(issuer, issuer).await? {
                return Ok(Some(metadata));
            }
        }
        Ok(None)
    }

    /// A pinned issuer that publishes nothing itself may be described where the service points.
    /// Anyone can claim its name there, so no configured secret goes by such a document.
    async fn pinned(&mut self, pinned: &str, listed: &[String]) -> Result<Option<Metadata>> {
        self.outage = None;
        self.silent.clear();
        let own = self.metadata(pinned, pinned).await?;
        let oauth = self.oauth;
        let has_secret =
            [&oauth.client_secret, &oauth.private_key, &oauth.assertion, &oauth.id_token]
                .iter()
                .any(|secret| secret.is_some());
        let lacks_registration =
            own.as_ref().is_some_and(|own| own.registration_endpoint.is_none());
        if lacks_registration && oauth.client_id.is_none() {
            return Ok(self.of_tenant(pinned, listed).await.or(own));
        }
        if own.is_some() || self.outage.is_some() || has_secret || oauth.token_endpoint.is_some() {
            return Ok(own);
        }
        for location in
            listed.iter().take(MAX_LISTED_ISSUERS).filter(|location| *location != pinned)
        {
            if let Some(metadata) = self.metadata(location, pinned).await? {
                return Ok(Some(metadata));
            }
        }
        Ok(None)
    }

    /// Atlassian offers registration only in a document under the tenant's path, which names the
    /// bare origin as its issuer. On that origin, only the issuer can have written it.
    async fn of_tenant(&mut self, pinned: &str, listed: &[String]) -> Option<Metadata> {
        let origin = |url: &str| Url::parse(url).ok().map(|url| url.origin());
        let tenants = listed
            .iter()
            .filter(|location| *location != pinned && origin(location) == origin(pinned));
        for location in tenants.take(MAX_LISTED_ISSUERS) {
            let found = self.metadata(location, pinned).await.ok().flatten();
            if found.as_ref().is_some_and(|found| found.registration_endpoint.is_some()) {
                return found;
            }
        }
        None
    }

    async fn metadata(&mut self, location: &str, expected: &str) -> Result<Option<Metadata>> {
        for url in issuer::metadata_urls(&self.reach.admit(location)?) {
            let Some(document) = self.fetch(url, &["issuer"]).await else { continue };
            let claimed = document.text("issuer").unwrap_or_default();
            if issuer::is_same(expected, claimed) {
                return Metadata::read(claimed, &document, self.oauth, self.reach).map(Some);
            }
            let (expected, claimed) = (text::excerpt(expected, 200), text::excerpt(claimed, 200));
            self.mismatch.get_or_insert(error!(
                IssuerMismatch,
                "the issuer should be {expected}, but its metadata says {claimed}",
                "if you trust it, set oauth.issuer to exactly that: --issuer {claimed}"
            ));
        }
        Ok(None)
    }

    /// A document with one of the `marks`. Anything else, such as a site's front page, is a miss.
    async fn fetch(&mut self, url: Url, marks: &[&str]) -> Option<ProviderDocument> {
        let miss = match self.get(url.clone()).await {
            Ok(document) if marks.iter().any(|mark| document.list(mark).is_some()) => {
                return Some(document);
            }
            Ok(_) | Err(Failure::Unreadable(_)) => "not a metadata document".to_owned(),
            Err(Failure::Refused(refusal)) => refusal.to_string(),
            Err(Failure::Local(error)) => error.message,
            Err(Failure::Unreachable(cause) | Failure::Unanswered(cause)) => {
                self.outage.get_or_insert_with(|| format!("{} ({cause})", shown(&url)));
                cause
            }
        };
        self.tried.push(format!("{} ({miss})", shown(&url)));
        None
    }

    async fn get(&mut self, mut url: Url) -> Result<ProviderDocument, Failure> {
        for _ in 0..=MAX_REDIRECTS {
            if self.silent.contains(&url.origin()) {
                return Err(Failure::Unreachable("its host does not answer".to_owned()));
            }
            let request = self.reach.request(Method::GET, &url).await?;
            let response = request.header(header::ACCEPT, "application/json").send().await;
            if response.as_ref().is_err_and(reqwest::Error::is_timeout) {
                self.silent.push(url.origin());
            }
            let response = response?;
            match net::redirect_of(&response) {
                Some(next) => url = next,
                None => return ProviderDocument::read(response, &[]).await,
            }
        }
        Err(Failure::Unreadable("redirects too often"))
    }

    fn failure(&mut self) -> Error {
        self.mismatch.take().unwrap_or_else(|| {
            if let Some(outage) = &self.outage {
                let message = format!("the provider is down or cannot be reached: {outage}");
                let hint =
                    "try again later; if it lasts, check the network and the provider's status";
                return error!(DiscoveryFailed, message, hint).retryable();
            }
            let message = format!("found no OAuth metadata; tried {}", self.tried.join(", "));
            let hint = "check the URL, name the provider with --issuer, or set \
                        --authorization-endpoint and --token-endpoint";
            error!(DiscoveryFailed, message, hint)
        })
    }
}

fn resource_metadata_urls(
    reach: &Reach,
    root: &Root,
    challenge: &Challenge,
    agent_challenge: Option<&str>,
) -> Result<Vec<Url>> {
    let root = root.url();
    let named = challenge.resource_metadata.as_deref().and_then(|url| root.join(url).ok());
    let well_known = [root.path().trim_end_matches('/'), ""]
        .map(|path| with_path(root, &format!("/.well-known/oauth-protected-resource{path}")));
    let agent_challenge = agent_challenge
        .and_then(|url| Url::parse(url).ok())
        .filter(|url| url.origin() == root.origin());
    let named = named.map(|url| reach.admit(url.as_str())).transpose()?;
    let urls: indexmap::IndexSet<Url> =
        named.into_iter().chain(well_known).chain(agent_challenge).collect();
    Ok(urls.into_iter().collect())
}

/// Services behind Entra name their tenant, or its authorization endpoint, and their own id instead.
fn entra_service(root: &Root, challenge: &Challenge) -> Option<Service> {
    let named = challenge.authorization_uri.as_deref()?;
    let tenant = named.split("/oauth2/").next()?.trim_end_matches('/').trim_end_matches("/v2.0");
    let resource =
        challenge.resource_id.clone().unwrap_or_else(|| root.url().origin().ascii_serialization());
    Some(Service {
        described: true,
        may_take_dpop: false,
        issuers: vec![format!("{tenant}/v2.0"), tenant.to_owned()],
        // Entra takes the resource from the scope, and refuses the parameter.
        resource: None,
        scopes: vec![format!("{}/.default", resource.trim_end_matches('/'))],
    })
}
