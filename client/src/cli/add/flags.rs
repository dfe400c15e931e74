//! The flags of `add` that only a URL has.

use std::{env, ffi::OsString, fs, path::PathBuf};

use clap::Args;
use gatepost_proto::{Error, Grant, LabelSettings, OAuthSettings, Result, Secret};

use crate::cli::values::{absolute, either, is_regular_file, split_header, split_pair, word};
use crate::keys;

#[derive(Args)]
pub struct WebFlags {
    /// A header for every request, as 'Name: value'; the value may hold '${secret:NAME}'
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// A static bearer token, best as '${secret:NAME}' or '${env:NAME}'
    #[arg(long, value_name = "TOKEN", conflicts_with = "bearer_file")]
    bearer: Option<String>,
    /// A file with a static bearer token, read at each use
    #[arg(long, value_name = "FILE")]
    bearer_file: Option<PathBuf>,
    /// A static user and password, best as 'USER:${secret:NAME}'
    #[arg(long, value_name = "USER:PASSWORD")]
    basic: Option<String>,
    /// Let agents have the token or static credential, by which they can go round every rule
    #[arg(long, conflicts_with = "no_export")]
    export: bool,
    /// Keep even an API's OAuth token from agents
    #[arg(long)]
    no_export: bool,
    /// A variable that gets a worthless value under gatepost run, such as GH_TOKEN; may be repeated
    #[arg(long = "placeholder", value_name = "NAME")]
    placeholders: Vec<String>,
    /// Further certificate authorities to trust, as PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate and its key, as PEM
    #[arg(long, value_name = "FILE")]
    client_certificate_file: Option<PathBuf>,
    /// A proxy's URL, or none [default: from the daemon's environment]
    #[arg(long, value_name = "URL")]
    proxy: Option<String>,
}

impl WebFlags {
    pub fn apply(self, settings: &mut LabelSettings) -> Result<()> {
        for line in &self.headers {
            let (name, value) = split_header(line)?;
            let value = Secret::new(String::from_utf8_lossy(value.as_bytes()));
            settings.headers.insert(name.to_string(), value);
        }
        settings.bearer = in_file(self.bearer_file)?.or(self.bearer.map(Secret::new));
        settings.basic = self.basic.map(Secret::new);
        settings.export = either(self.export, self.no_export);
        settings.ca_file = self.ca_file.as_deref().map(absolute).transpose()?;
        settings.client_certificate_file =
            self.client_certificate_file.as_deref().map(absolute).transpose()?;
        settings.proxy = self.proxy.map(Secret::new);
        for name in self.placeholders {
            check_is_no_value(&name)?;
            if !settings.placeholders.contains(&name) {
                settings.placeholders.push(name);
            }
        }
        Ok(())
    }
}

/// After `--placeholder $GH_TOKEN`, a key that looks like a name would be written to the config.
fn check_is_no_value(name: &str) -> Result<()> {
    let holds_it = |(own, value): (OsString, OsString)| {
        value == name && keys::is_key(&own.to_string_lossy(), name)
    };
    if keys::is_key("", name) || env::vars_os().any(holds_it) {
        let message = "--placeholder was given what looks like a key";
        return Err(Error::invalid(message, "give the variable's name, with no $"));
    }
    Ok(())
}

#[derive(Args)]
pub struct OAuthFlags {
    /// code, device, client-credentials, jwt-bearer or identity-assertion
    #[arg(long, value_parser = word::<Grant>)]
    grant: Option<Grant>,
    /// A scope to ask for; may be repeated. No challenge gets more than these
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// The only provider to sign in at
    #[arg(long, value_name = "URL")]
    issuer: Option<String>,
    /// The client that you registered with the provider
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// A file with that client's secret, read at each use
    #[arg(long, value_name = "FILE")]
    client_secret_file: Option<PathBuf>,
    /// The name of that client's secret, as stored by gatepost secret set
    #[arg(long, value_name = "NAME", conflicts_with = "client_secret_file")]
    client_secret_name: Option<gatepost_proto::Name>,
    /// A client-id metadata document that you host
    #[arg(long, value_name = "URL")]
    client_metadata_url: Option<String>,
    /// A PEM key that signs the client's assertions
    #[arg(long, value_name = "FILE")]
    private_key_file: Option<PathBuf>,
    /// That key's id at the provider
    #[arg(long, value_name = "ID")]
    key_id: Option<String>,
    /// Such as ES256 or PS256 [default: by the key]
    #[arg(long, value_name = "NAME")]
    signing_algorithm: Option<String>,
    /// A file with the workload's JWT, for the JWT bearer grant
    #[arg(long, value_name = "FILE")]
    assertion_file: Option<PathBuf>,
    /// A file with your ID token, for enterprise-managed authorization
    #[arg(long, value_name = "FILE")]
    id_token_file: Option<PathBuf>,
    /// The identity provider that issued that ID token
    #[arg(long, value_name = "URL")]
    idp_issuer: Option<String>,
    /// The client at that identity provider
    #[arg(long, value_name = "ID")]
    idp_client_id: Option<String>,
    /// A file with that client's secret
    #[arg(long, value_name = "FILE")]
    idp_client_secret_file: Option<PathBuf>,
    /// The loopback address that the provider redirects to [default: any free port]
    #[arg(long, value_name = "URL")]
    redirect_uri: Option<String>,
    /// For a provider whose redirect names no issuer, or not the one in its metadata
    #[arg(long, value_name = "none|URL")]
    redirect_issuer: Option<String>,
    /// A further parameter of the authorization request; may be repeated
    #[arg(long = "authorize-param", value_name = "NAME=VALUE")]
    authorize_params: Vec<String>,
    /// The resource indicator: send, omit or a URI
    #[arg(long)]
    resource: Option<String>,
    /// Bind the tokens to a key [default: if the provider and the service both offer it]
    #[arg(long, conflicts_with = "no_dpop")]
    dpop: bool,
    /// Never bind the tokens to a key
    #[arg(long)]
    no_dpop: bool,
    /// For a provider that publishes no metadata
    #[arg(long, value_name = "URL")]
    authorization_endpoint: Option<String>,
    /// For a provider that publishes no metadata
    #[arg(long, value_name = "URL")]
    token_endpoint: Option<String>,
    /// For a provider that publishes no metadata
    #[arg(long, value_name = "URL")]
    device_endpoint: Option<String>,
    /// For a provider that publishes no metadata
    #[arg(long, value_name = "URL")]
    revocation_endpoint: Option<String>,
}

impl OAuthFlags {
    pub fn settings(self) -> Result<OAuthSettings> {
        let mut oauth = OAuthSettings::default();
        for pair in &self.authorize_params {
            let (name, value) = split_pair("--authorize-param", pair)?;
            oauth.authorize_params.insert(name.to_owned(), value.to_owned());
        }
        let stored = self.client_secret_name.map(|name| Secret::new(format!("${{secret:{name}}}")));
        oauth.client_secret = in_file(self.client_secret_file)?.or(stored);
        oauth.private_key = in_file(self.private_key_file)?;
        oauth.assertion = in_file(self.assertion_file)?;
        oauth.id_token = in_file(self.id_token_file)?;
        oauth.idp_client_secret = in_file(self.idp_client_secret_file)?;
        oauth.scopes =
            self.scopes.iter().flat_map(|s| s.split_whitespace()).map(Into::into).collect();
        oauth.dpop = either(self.dpop, self.no_dpop);
        oauth.grant = self.grant;
        oauth.issuer = self.issuer;
        oauth.client_id = self.client_id;
        oauth.client_metadata_url = self.client_metadata_url;
        oauth.key_id = self.key_id;
        oauth.signing_algorithm = self.signing_algorithm;
        oauth.idp_issuer = self.idp_issuer;
        oauth.idp_client_id = self.idp_client_id;
        oauth.redirect_uri = self.redirect_uri;
        oauth.redirect_issuer = self.redirect_issuer;
        oauth.resource = self.resource;
        oauth.authorization_endpoint = self.authorization_endpoint;
        oauth.token_endpoint = self.token_endpoint;
        oauth.device_endpoint = self.device_endpoint;
        oauth.revocation_endpoint = self.revocation_endpoint;
        Ok(oauth)
    }
}

/// A setting that names the file, so that the config holds no copy of what is in it.
fn in_file(path: Option<PathBuf>) -> Result<Option<Secret>> {
    let Some(path) = path.as_deref().map(absolute).transpose()? else { return Ok(None) };
    let fault = match (fs::metadata(&path), path.to_str()) {
        (Err(cause), _) => cause.to_string(),
        (Ok(found), _) if !is_regular_file(&path, &found) => {
            "the daemon reads it at each use, so it must be a regular file".to_owned()
        }
        (_, Some(path)) if !path.contains('}') => {
            return Ok(Some(Secret::new(format!("${{file:{path}}}"))));
        }
        _ => "its name holds a } or is not UTF-8".to_owned(),
    };
    Err(Error::invalid(
        format!("cannot use {}: {fault}", path.display()),
        "name another file, or keep the value with gatepost secret set",
    ))
}
