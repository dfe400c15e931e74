//! Whether a label's settings make sense together.

use std::path::{Component, Path, PathBuf};

use gatepost_proto::{
    Grant, LabelSettings, OAuthSettings, Result, Sandbox, Secret, environment, text,
};
use http::{HeaderName, HeaderValue};
use url::Url;

use super::{REVISIONS, Target, placeholders, templates};
use crate::domain::base::{HostGrant, Root, parse_secure_url, root::is_loopback, template};

/// Of each kind, in one sandbox.
const MAX_GRANTS: usize = 256;

/// Parameters that carry the security of the code grant.
const RESERVED_PARAMS: [&str; 8] = [
    "client_id",
    "code_challenge",
    "code_challenge_method",
    "redirect_uri",
    "resource",
    "response_type",
    "scope",
    "state",
];

pub fn checked_target(api: bool, settings: &LabelSettings) -> Result<Target> {
    let target = target(api, settings)?;
    check_fit(&target, settings)?;
    check_values(settings)?;
    placeholders::check(&settings.placeholders)?;
    settings.openapi.as_deref().map_or(Ok(()), check_openapi)?;
    check_oauth(&settings.oauth)?;
    settings.sandbox.iter().try_for_each(check_sandbox)?;
    Ok(target)
}

fn target(api: bool, settings: &LabelSettings) -> Result<Target> {
    match (&settings.command, &settings.url, &settings.socket) {
        (None, Some(url), None) if api => Root::parse(url.expose()).map(Target::Api),
        (None, Some(url), None) => Root::parse(url.expose()).map(Target::Http),
        _ if api => {
            let message = "an API has a url, and no command or socket";
            Err(error!(InvalidRequest, message, "give it a URL"))
        }
        (Some(command), None, None) if !command.trim().is_empty() && !command.contains('\0') => {
            Ok(Target::Program(command.clone()))
        }
        (None, None, Some(path)) if path.is_absolute() => Ok(Target::Socket(path.clone())),
        _ => Err(error!(
            InvalidRequest,
            "a server has exactly one of a command, a url and an absolute socket path",
            "give it one of them"
        )),
    }
}

/// A setting that would do nothing is a mistake that the owner wants to hear of.
fn check_fit(target: &Target, settings: &LabelSettings) -> Result<()> {
    let program = matches!(target, Target::Program(_));
    let web = matches!(target, Target::Http(_) | Target::Api(_));
    let server = !matches!(target, Target::Api(_));
    let has_bearer = settings.bearer.is_some();
    let fixed = has_bearer || settings.basic.is_some();
    let misfit = [
        ("args", !settings.args.is_empty(), program, "a program"),
        ("env", !settings.env.is_empty(), program, "a program"),
        ("cwd", settings.cwd.is_some(), program, "a program"),
        ("path", settings.path.is_some(), program, "a program"),
        ("inherited_env", !settings.inherited_env.is_empty(), program, "a program"),
        ("pin", settings.pin.is_some(), program, "a program"),
        ("sandbox", settings.sandbox.is_some(), program, "a program"),
        ("headers", !settings.headers.is_empty(), web, "a URL"),
        ("bearer", settings.bearer.is_some(), web, "a URL"),
        ("basic", settings.basic.is_some(), web && !has_bearer, "a URL with no bearer"),
        ("ca_file", settings.ca_file.is_some(), web, "a URL"),
        ("client_certificate_file", settings.client_certificate_file.is_some(), web, "a URL"),
        ("proxy", settings.proxy.is_some(), web, "a URL"),
        ("export", settings.export.is_some(), web, "a URL"),
        ("oauth", !settings.oauth.is_empty(), web && !fixed, "a URL with no static credential"),
        ("placeholders", !settings.placeholders.is_empty(), !server, "an API"),
        ("tools", settings.tools.is_some(), !server, "an API"),
        ("openapi", settings.openapi.is_some(), !server, "an API"),
        ("share", settings.share.is_some(), server, "a server"),
        ("roots", settings.roots.is_some(), server, "a server"),
        ("revision", settings.revision.is_some(), server, "a server"),
    ]
    .into_iter()
    .find(|&(_, is_set, fits, _)| is_set && !fits);
    match misfit {
        Some((key, _, _, kind)) => {
            Err(error!(InvalidRequest, "{key} applies only to {kind}", "leave {key} out"))
        }
        None => Ok(()),
    }
}

fn check_values(settings: &LabelSettings) -> Result<()> {
    for value in templates(settings) {
        template::pieces(value)?;
    }
    if settings.revision.as_deref().is_some_and(|revision| !REVISIONS.contains(&revision)) {
        let hint = format!("set it to one of {}", REVISIONS.join(", "));
        bail!(InvalidRequest, "revision is not one that Gatepost speaks", hint);
    }
    if settings.env.keys().any(|name| name.is_empty() || name.contains(['=', '\0'])) {
        bail!(InvalidRequest, "a name in env is empty or holds =", "write it as NAME=VALUE");
    }
    // Rules are not pinned to these, so they cannot be ones that choose what the program does.
    let is_foreign = |name: &&String| !environment::names().any(|known| known == *name);
    if let Some(name) = settings.inherited_env.keys().find(is_foreign) {
        let message = format!("inherited_env cannot hold {}", text::excerpt(name, 64));
        bail!(InvalidRequest, message, "put it in env");
    }
    let paths = [
        ("cwd", settings.cwd.as_ref()),
        ("ca_file", settings.ca_file.as_ref()),
        ("client_certificate_file", settings.client_certificate_file.as_ref()),
    ];
    for (key, path) in
        paths.into_iter().chain(settings.projects.iter().map(|path| ("a project", Some(path))))
    {
        if path.is_some_and(|path| !path.is_absolute()) {
            let message = format!("{key} is not an absolute path");
            bail!(InvalidRequest, message, "give the whole path, without ~");
        }
    }
    let is_proxy =
        |proxy: &str| proxy == "none" || Url::parse(proxy).is_ok_and(|url| url.has_host());
    if settings.proxy.as_ref().is_some_and(|proxy| !is_proxy(proxy.expose())) {
        let hint = "set it to none, or a URL like http://proxy:3128";
        bail!(InvalidRequest, "proxy is not understood", hint);
    }
    let malformed = |(name, value): (&String, &Secret)| {
        name.parse::<HeaderName>().is_err() || value.expose().parse::<HeaderValue>().is_err()
    };
    if settings.headers.iter().any(malformed) {
        let message = "a header has a space in its name or a line break in its value";
        bail!(InvalidRequest, message, "write it as Name: value, on one line");
    }
    Ok(())
}

/// The error does not quote the value, since a query may hold a key.
fn check_openapi(place: &str) -> Result<()> {
    if Path::new(place).is_absolute() {
        return Ok(());
    }
    if !place.contains("://") {
        let message = "openapi is neither a URL nor an absolute path";
        bail!(InvalidRequest, message, "give the whole path, without ~");
    }
    Root::parse(place)
        .map(drop)
        .map_err(|error| error!(InvalidRequest, "openapi: {error}", error.hint))
}

fn check_sandbox(sandbox: &Sandbox) -> Result<()> {
    let Sandbox { read, write, net, .. } = sandbox;
    if [read.len(), write.len(), net.len()].iter().any(|&count| count > MAX_GRANTS) {
        let message = format!("a sandbox has at most {MAX_GRANTS} grants of each kind");
        bail!(InvalidRequest, message, "grant a directory above them, or *.DOMAIN");
    }
    // A leading slash is enough, so that a config that is shared with Windows still loads there.
    let is_whole = |path: &&PathBuf| {
        path.has_root() && path.components().all(|part| part != Component::ParentDir)
    };
    if let Some(path) = read.iter().chain(write).find(|path| !is_whole(path)) {
        let message = format!(
            "the grant {} is not an absolute path",
            text::excerpt(&Path::to_string_lossy(path), 200)
        );
        bail!(InvalidRequest, message, "give the whole path, without ~ or ..");
    }
    net.iter().try_for_each(|grant| HostGrant::parse(grant).map(drop))
}

fn check_oauth(oauth: &OAuthSettings) -> Result<()> {
    let resource = oauth.resource.as_deref().filter(|value| !matches!(*value, "send" | "omit"));
    if resource.is_some_and(|value| !value.contains(':')) {
        bail!(InvalidRequest, "resource is not understood", "set it to send, omit or a URI");
    }
    for (key, url) in [
        ("issuer", &oauth.issuer),
        ("redirect_issuer", &oauth.redirect_issuer.clone().filter(|it| it != "none")),
        ("client_metadata_url", &oauth.client_metadata_url),
        ("idp_issuer", &oauth.idp_issuer),
        ("authorization_endpoint", &oauth.authorization_endpoint),
        ("token_endpoint", &oauth.token_endpoint),
        ("device_endpoint", &oauth.device_endpoint),
        ("revocation_endpoint", &oauth.revocation_endpoint),
    ] {
        if let Some(Err(error)) = url.as_deref().map(parse_secure_url) {
            bail!(InvalidRequest, "{key}: {error}", error.hint);
        }
    }
    let can_listen = |uri: &str| {
        parse_secure_url(uri).is_ok_and(|url| url.scheme() == "http" && is_loopback(&url))
    };
    if oauth.redirect_uri.as_deref().is_some_and(|uri| !can_listen(uri)) {
        let message = "redirect_uri is not an address that the daemon can listen on";
        bail!(InvalidRequest, message, "use one like http://localhost:41900/callback");
    }
    if let Some(name) =
        RESERVED_PARAMS.iter().find(|name| oauth.authorize_params.contains_key(**name))
    {
        bail!(InvalidRequest, "authorize_params cannot set {name}", "leave it out");
    }
    check_requirements(oauth)
}

fn check_requirements(oauth: &OAuthSettings) -> Result<()> {
    let has_client = oauth.client_id.is_some() || oauth.client_metadata_url.is_some();
    let has_proof = oauth.client_secret.is_some() || oauth.private_key.is_some();
    let grant = |grant: Grant| oauth.grant == Some(grant);
    let other_endpoint = oauth.authorization_endpoint.is_some() || oauth.device_endpoint.is_some();
    let lacks_proof = grant(Grant::ClientCredentials) && !has_proof;
    let lacks_assertion = grant(Grant::JwtBearer) && oauth.assertion.is_none();
    let lacks_id_token = grant(Grant::IdentityAssertion) && oauth.id_token.is_none();
    let lacks_endpoint = other_endpoint && oauth.token_endpoint.is_none();
    let unmet = [
        (has_proof && !has_client, "a client secret or key", "client-id"),
        (lacks_proof, "the client-credentials grant", "client-secret-file"),
        (lacks_assertion, "the jwt-bearer grant", "assertion-file"),
        (lacks_id_token, "an identity assertion", "id-token-file"),
        (oauth.id_token.is_some() && oauth.idp_issuer.is_none(), "an ID token", "idp-issuer"),
        (lacks_endpoint, "an endpoint set by hand", "token-endpoint"),
    ]
    .into_iter()
    .find(|(unmet, ..)| *unmet);
    match unmet {
        Some((_, what, flag)) => Err(error!(
            InvalidRequest,
            format!("{what} also needs {}", flag.trim_end_matches("-file").replace('-', "_")),
            "add --{flag}"
        )),
        None => Ok(()),
    }
}

/// Checked when a label is added. A config that has such a setting already still loads.
pub fn check_grant_uses_all(oauth: &OAuthSettings, grant: Option<Grant>) -> Result<()> {
    match grant.filter(|grant| oauth.redirect_uri.is_some() && !grant.needs_person()) {
        Some(grant) => Err(error!(
            InvalidRequest,
            "the {grant} grant has no use for redirect_uri", "leave it out"
        )),
        None => Ok(()),
    }
}
