//! The parts of an authorization server's metadata that Gatepost uses.

use gatepost_proto::{Grant, Name, OAuthSettings, Result};
use url::Url;

use super::{Reach, document::ProviderDocument};
use crate::domain::{ClientAuth, issuer::with_path};

pub const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";

/// Entra's metadata has these under any host, and no other provider's has.
const ENTRA_MEMBERS: [&str; 3] = ["cloud_instance_name", "msgraph_host", "tenant_region_scope"];
/// For endpoints that are set by hand.
const ENTRA_HOSTS: [&str; 5] = [
    ".ciamlogin.com",
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.partner.microsoftonline.cn",
    "login.windows.net",
];

#[derive(Debug, Clone)]
pub struct Metadata {
    /// As the provider spells it.
    pub issuer: String,
    pub authorization_endpoint: Option<Url>,
    pub token_endpoint: Url,
    pub device_endpoint: Option<Url>,
    pub registration_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub scopes: Vec<String>,
    pub sends_iss: bool,
    pub takes_client_metadata_url: bool,
    pub takes_dpop: bool,
    pub is_entra: bool,
    /// For these three, `None` means that the provider did not say.
    pub grants: Option<Vec<String>>,
    pkce_methods: Option<Vec<String>>,
    auth_methods: Option<Vec<String>>,
}

impl Metadata {
    /// `document` may be empty where `by_hand` has the endpoints, which take precedence.
    pub(super) fn read(
        issuer: &str,
        document: &ProviderDocument,
        by_hand: &OAuthSettings,
        reach: &Reach,
    ) -> Result<Self> {
        let endpoint = |set: &Option<String>, name: &str| {
            set.as_deref().or(document.text(name)).map(|url| reach.admit(url)).transpose()
        };
        let token_endpoint =
            endpoint(&by_hand.token_endpoint, "token_endpoint")?.ok_or_else(|| {
                let message = "the provider's metadata has no token endpoint";
                error!(DiscoveryFailed, message, "set oauth.token_endpoint (--token-endpoint)")
            })?;
        let dpop_algorithms =
            document.list("dpop_signing_alg_values_supported").unwrap_or_default();
        Ok(Self {
            issuer: issuer.to_owned(),
            is_entra: ENTRA_MEMBERS.iter().any(|name| document.text(name).is_some())
                || token_endpoint
                    .host_str()
                    .is_some_and(|host| ENTRA_HOSTS.iter().any(|own| host.ends_with(own))),
            authorization_endpoint: endpoint(
                &by_hand.authorization_endpoint,
                "authorization_endpoint",
            )?,
            token_endpoint,
            // A fault in an endpoint that may never be used does not spoil the rest.
            device_endpoint: endpoint(&by_hand.device_endpoint, "device_authorization_endpoint")
                .unwrap_or(None),
            registration_endpoint: endpoint(&None, "registration_endpoint").unwrap_or(None),
            revocation_endpoint: endpoint(&by_hand.revocation_endpoint, "revocation_endpoint")
                .unwrap_or(None),
            scopes: document.list("scopes_supported").unwrap_or_default(),
            sends_iss: document.flag("authorization_response_iss_parameter_supported"),
            takes_client_metadata_url: document.flag("client_id_metadata_document_supported"),
            takes_dpop: dpop_algorithms.iter().any(|algorithm| algorithm == "ES256"),
            grants: document.list("grant_types_supported"),
            pkce_methods: document.list("code_challenge_methods_supported"),
            auth_methods: document.list("token_endpoint_auth_methods_supported"),
        })
    }

    /// The fixed paths of MCP 2025-03-26, for a server that publishes nothing.
    pub(super) fn by_convention(root: &Url, reach: &Reach) -> Result<Self> {
        let mut paths = OAuthSettings::default();
        paths.authorization_endpoint = Some(with_path(root, "/authorize").into());
        paths.token_endpoint = Some(with_path(root, "/token").into());
        let metadata = Self::read(
            &root.origin().ascii_serialization(),
            &ProviderDocument::default(),
            &paths,
            reach,
        )?;
        Ok(Self { registration_endpoint: Some(with_path(root, "/register")), ..metadata })
    }

    pub fn offers(&self, grant: Grant) -> bool {
        match grant {
            Grant::Code => {
                self.authorization_endpoint.is_some()
                    && may_have(&self.grants, "authorization_code")
                    && may_have(&self.pkce_methods, "S256")
            }
            // Providers disagree on this grant's name, but not on its endpoint.
            Grant::Device => self.device_endpoint.is_some(),
            // Providers leave these out of their lists, and trying one costs no person anything.
            _ => true,
        }
    }

    /// The configured grant, or else the one that suits the person. With no browser and no
    /// device grant, that is still the code grant: the person pastes the redirect.
    pub fn choose_grant(
        &self,
        label: &Name,
        configured: Option<Grant>,
        browser: bool,
    ) -> Result<Grant> {
        let order = match configured {
            Some(grant) => vec![grant],
            None if browser => vec![Grant::Code, Grant::Device],
            None => vec![Grant::Device, Grant::Code],
        };
        order.into_iter().find(|&grant| self.offers(grant)).ok_or_else(|| {
            let lacking = configured
                .map_or("the code grant with PKCE S256 or the device grant".to_owned(), |grant| {
                    format!("the {grant} grant")
                });
            let message = format!("the provider of {label} does not offer {lacking}");
            let offered = [Grant::Code, Grant::Device].into_iter().find(|&it| self.offers(it));
            let hint = match offered {
                Some(grant) => format!("set oauth.grant of {label} to {grant} (--grant {grant})"),
                None => format!(
                    "set oauth.grant of {label} to one that needs no person (--grant); if its metadata only \
                     omits the grant, set oauth.token_endpoint and oauth.authorization_endpoint or \
                     oauth.device_endpoint, and no oauth.issuer"
                ),
            };
            error!(NoUsableGrant, message, hint)
        })
    }

    /// How to present a client secret. Some providers list both ways and read only one.
    pub fn secret_auth(&self) -> ClientAuth {
        let ways = ["client_secret_basic", "client_secret_post"];
        match ways.map(|way| may_have(&self.auth_methods, way)) {
            [true, true] => ClientAuth::ClientSecretEither,
            [false, true] => ClientAuth::ClientSecretPost,
            [_, false] => ClientAuth::ClientSecretBasic,
        }
    }

    /// A provider that takes no secrets may issue one all the same.
    pub(super) fn auth_for_issued_secret(&self) -> ClientAuth {
        let takes_secrets = ["client_secret_basic", "client_secret_post"]
            .iter()
            .any(|method| may_have(&self.auth_methods, method));
        if takes_secrets { self.secret_auth() } else { ClientAuth::None }
    }

    /// How a new client should ask to authenticate: with no secret, where that is possible.
    pub fn preferred_auth(&self) -> ClientAuth {
        match self.secret_auth() {
            _ if may_have(&self.auth_methods, "none") => ClientAuth::None,
            ClientAuth::ClientSecretEither => ClientAuth::ClientSecretBasic,
            only => only,
        }
    }
}

pub(super) fn may_have(list: &Option<Vec<String>>, item: &str) -> bool {
    list.as_ref().is_none_or(|list| list.iter().any(|listed| listed == item))
}
