//! An entry's settings for signing in, in each agent's spelling.

use serde_json::Value;

use super::{Entry, Reason};
use crate::{
    agents::Redirect,
    documents::members::{first, is_local, word, words},
};

/// Those of the table `oauth` or `auth`.
pub const KEYS: &[&str] = &[
    "CLIENT_ID",
    "CLIENT_SECRET",
    "audiences",
    "authorizationUrl",
    "callbackPort",
    "callback_port",
    "callback_url",
    "clientId",
    "clientSecret",
    "client_id",
    "client_secret",
    "enabled",
    "issuer",
    "oauthScopes",
    "redirectPort",
    "redirectUri",
    "redirect_uri",
    "scope",
    "scopes",
    "tokenUrl",
];

#[derive(Default)]
pub struct OAuth {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub audiences: Vec<String>,
    pub issuer: Option<String>,
    pub redirect_uri: Option<String>,
    pub resource: Option<String>,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: Option<String>,
    /// The settings that Gatepost has nothing like.
    pub passed_over: Vec<String>,
}

impl OAuth {
    pub fn read(entry: &Entry) -> Result<Self, Reason> {
        let value = &entry.value;
        let has_sign_in = entry.file.host.is_some_and(|it| it.facts().keeps_sign_in_in_entry);
        let tables: &[&str] =
            if has_sign_in { &["oauthClient"] } else { &["oauth", "auth", "oauthClient"] };
        let table = first(value, tables).map_or(&Value::Null, |(_, table)| table);
        let either = |inner: &[&str], outer: &[&str]| {
            Ok::<_, Reason>(word(table, inner)?.or(word(value, outer)?))
        };
        let client_id =
            either(&["clientId", "client_id", "CLIENT_ID"], &["oauthClientId", "oauth_client_id"])?;
        let scopes = [
            words(table, "scopes")?,
            words(table, "scope")?,
            words(table, "oauthScopes")?,
            words(value, "scopes")?,
            words(value, "oauthScopes")?,
        ];
        let mut passed_over = entry.defaults.passed_over.clone();
        passed_over.extend((*table == false).then(|| "oauth: false".to_owned()));
        let mut redirect_uri = redirect_uri(entry, table, client_id.is_some())?;
        if redirect_uri.take_if(|uri| !is_local(uri)).is_some() {
            passed_over.push("a redirect address off this machine".to_owned());
        }
        Ok(Self {
            client_id,
            client_secret: either(
                &["clientSecret", "client_secret", "CLIENT_SECRET"],
                &["oauthClientSecret", "oauth_client_secret"],
            )?,
            scopes: scopes.concat().join(" ").split_whitespace().map(str::to_owned).collect(),
            audiences: words(table, "audiences")?,
            issuer: word(table, &["issuer"])?,
            redirect_uri,
            resource: word(value, &["oauth_resource", "oauthResource"])?,
            authorization_endpoint: word(table, &["authorizationUrl"])?,
            token_endpoint: word(table, &["tokenUrl"])?,
            passed_over,
        })
    }
}

/// A client that was registered by hand knows only the address that the agent used.
fn redirect_uri(entry: &Entry, table: &Value, has_client: bool) -> Result<Option<String>, Reason> {
    let port = word(table, &["callbackPort", "callback_port", "redirectPort"])?;
    let port = port.or(word(&entry.value, &["oauth_callback_port"])?);
    let port = port.or(word(&entry.defaults.sign_in, &["callback_port"])?);
    let given = word(table, &["redirectUri", "redirect_uri", "callback_url"])?;
    if let Some(given) = given.or(word(&entry.defaults.sign_in, &["callback_url"])?) {
        let portless = given.strip_prefix("http://127.0.0.1/").zip(port);
        return Ok(Some(
            portless
                .map_or(given.clone(), |(path, port)| format!("http://127.0.0.1:{port}/{path}")),
        ));
    }
    let server_url = entry.value["url"].as_str().unwrap_or_default();
    let redirect = Redirect { port: port.as_deref(), has_client, server_url };
    // The one agent that spells the key so always uses this port.
    let of_key = table.get("CLIENT_ID").filter(|_| has_client).map(|_| "8787");
    let usual = redirect.port.or(of_key).map(|port| format!("http://localhost:{port}/callback"));
    Ok(entry.author.and_then(|host| host.redirect_uri(&redirect)).or(usual))
}
