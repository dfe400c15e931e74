//! Sending a request with one set of credentials.

mod csrf;

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use futures::stream;
use gatepost_proto::{Error, Name, Result, Secret};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use parking_lot::Mutex;
use reqwest::{Body, Response, ResponseBuilderExt};

use super::{MAX_REDIRECTS, SendOptions, Sender, Upload, jar::Jar, next_hop, too_many_redirects};
use crate::domain::{Definition, Digest, Mask, Outbound, TokenSet, outcome_unknown};
use crate::net::{self, Net, NetPath};
use crate::oauth::Dpop;

/// A shorter cookie is a setting such as a language, which also stands in links.
const SHORTEST_SECRET_COOKIE: usize = 24;
/// A shorter password may be an ordinary word.
const SHORTEST_MASKED_PASSWORD: usize = 12;

/// What a service has given a label, for as long as the label is the same user to it.
pub struct LabelState {
    user: Digest,
    pub jar: Mutex<Jar>,
    pub mask: Mutex<Mask>,
    pub fetching_csrf_token: tokio::sync::Mutex<()>,
    dpop_nonce: Mutex<Option<String>>,
}

pub struct Attempt<'a> {
    net: &'a Net,
    definition: &'a Definition,
    tokens: Option<&'a TokenSet>,
    /// The configured headers and the `Authorization` header.
    credentials: Vec<(&'a str, Secret)>,
    pub options: &'a SendOptions,
    pub state: Arc<LabelState>,
}

impl<'a> Attempt<'a> {
    pub async fn new(
        sender: &'a Sender,
        definition: &'a Definition,
        tokens: Option<&'a TokenSet>,
        options: &'a SendOptions,
    ) -> Result<Self> {
        let (mut credentials, mut secrets) = (Vec::new(), Vec::new());
        for (name, value) in &definition.settings.headers {
            let is_stored =
                ["${secret:", "${file:"].iter().any(|kind| value.expose().contains(kind));
            let value = sender.secrets.fill(value).await?;
            secrets.extend((is_stored || Definition::is_key_header(name)).then(|| value.clone()));
            credentials.push((name.as_str(), value));
        }
        let fixed = sender.static_authorization(definition).await?;
        let values = credentials.iter().map(|(_, value)| value).chain(&fixed);
        let signed_in = [u8::from(tokens.is_some())];
        let values = values.map(|it| it.expose().as_bytes());
        let user = Digest::of(values.chain([definition.identity.as_ref(), &signed_in]));
        let by_token =
            || tokens.map(|it| Secret::new(format!("{} {}", it.scheme(), it.access.expose())));
        if let Some(authorization) = fixed.or_else(by_token) {
            secrets.push(authorization.clone());
            credentials.push(("authorization", authorization));
        }
        let query = definition.root().into_iter().flat_map(|root| root.url().query_pairs());
        let keys = query.filter(|(name, _)| Definition::is_key_header(name));
        secrets.extend(keys.map(|(_, key)| Secret::new(key)));

        let mut state = Arc::new(LabelState {
            user,
            jar: Mutex::default(),
            mask: Mutex::default(),
            fetching_csrf_token: tokio::sync::Mutex::default(),
            dpop_nonce: Mutex::default(),
        });
        if !options.only_lends_credential {
            let mut states = sender.states.lock();
            let known = states.entry(definition.label.clone()).or_insert_with(|| state.clone());
            if known.user != user {
                *known = state;
            }
            state = known.clone();
            secrets.iter().for_each(|it| add_with_parts(&mut state.mask.lock(), it.expose()));
        }
        Ok(Self { net: &sender.net, definition, tokens, credentials, options, state })
    }

    /// An API's redirect is not followed here, since each hop must go through the gate.
    pub async fn send(&self, request: &Outbound) -> Result<Response> {
        let jar = &self.state.jar;
        if !self.is_agents_request() {
            return self.follow(request.clone(), jar).await;
        }
        let mut request = request.clone();
        if let Some(token) = jar.lock().csrf_token.as_ref().filter(|_| !request.method.is_safe()) {
            request.headers.insert(csrf::HEADER, token.clone());
        }
        let response = self.transmit(&request, jar).await?;
        if !csrf::is_demanded(&response) {
            return Ok(response);
        }
        let Some(own) = self.jar_with_token(request.headers.get(csrf::HEADER)).await? else {
            return Ok(response);
        };
        if let Some(token) = &own.csrf_token {
            request.headers.insert(csrf::HEADER, token.clone());
        }
        self.options.notes.lock().push("sent again with a new CSRF token");
        let response = self.transmit(&request, &own.into()).await?;
        self.keep(&response, jar);
        Ok(response)
    }

    async fn follow(&self, mut request: Outbound, jar: &Mutex<Jar>) -> Result<Response> {
        for _ in 0..=MAX_REDIRECTS {
            let response = self.transmit(&request, jar).await?;
            match next_hop(self.definition, &request, &response) {
                Some(url) => request.url = url,
                None => return Ok(response),
            }
        }
        Err(too_many_redirects(&self.definition.label))
    }

    pub(super) async fn transmit(&self, request: &Outbound, jar: &Mutex<Jar>) -> Result<Response> {
        let response = self.transmit_once(request, jar).await?;
        let wants_nonce = response.status() == StatusCode::UNAUTHORIZED
            && net::challenge_of(response.headers()).is_some_and(|it| it.says(Dpop::NONCE_ERROR));
        if wants_nonce { self.transmit_once(request, jar).await } else { Ok(response) }
    }

    async fn transmit_once(&self, request: &Outbound, jar: &Mutex<Jar>) -> Result<Response> {
        let (definition, label) = (self.definition, &self.definition.label);
        let root = definition.root().ok_or_else(|| Error::internal("a request without a root"))?;
        if self.options.check.as_ref().is_some_and(|check| !check()) {
            let message = format!("the call to {label} is no longer allowed, so it was not sent");
            bail!(Cancelled, message, "try again");
        }
        let Outbound { method, mut url, mut headers, body, has_more } = request.clone();
        if self.is_agents_request() {
            url = root.with_own_query(&url);
        }
        let _ = url.set_username("");
        let _ = url.set_password(None);
        for (name, value) in &self.credentials {
            self.set(&mut headers, name, value.expose())?;
        }
        if let Some(tokens) = self.tokens.filter(|tokens| tokens.dpop_bound)
            && let Some(key) = &tokens.source.dpop_key
        {
            let mut dpop = Dpop::new(key)?;
            dpop.nonce = self.state.dpop_nonce.lock().clone();
            let proof = dpop.proof(&method, &url, Some(&tokens.access))?;
            self.set(&mut headers, Dpop::HEADER, &proof)?;
        }
        if root.has_beside(&request.url) {
            jar.lock().add_to(&url, &mut headers);
        } else if !self.credentials.is_empty() {
            let message = format!("{label} asks for its credential at an address outside its root");
            bail!(ServerError, message, "report it to the server's author");
        }
        // A server that compresses an event stream may hold its events back.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let is_safe = method.is_safe();
        let upload = self.options.upload.as_ref().filter(|_| has_more);
        let body = match upload {
            Some(upload) => {
                if !headers.contains_key(header::CONTENT_LENGTH) {
                    // Without it, a GET would lose its body.
                    headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
                }
                Body::wrap_stream(upload.send_from(body).ok_or_else(|| not_kept(label))?)
            }
            None => {
                if !is_safe && body.is_empty() {
                    // IIS refuses a write without it.
                    headers.insert(header::CONTENT_LENGTH, 0.into());
                }
                body.into()
            }
        };
        let path = NetPath::of(&definition.settings);
        let decoding = self.net.client(&path, &url).await?;
        let client = match self.is_agents_request() && is_safe && !has_more {
            true => self.net.api_client(&path, &url).await?,
            false => decoding.clone(),
        };
        let sending = client.request(method, url).headers(headers).body(body);
        let again = is_safe.then(|| sending.try_clone()?.build().ok()).flatten();
        let response = match (sending.send().await, again) {
            (Ok(response), Some(again)) if is_packed_text(&response) => {
                decoding.execute(again).await
            }
            (response, _) => response,
        };
        let response = response.map_err(|error| {
            let of_body = upload.and_then(Upload::failure);
            of_body.unwrap_or_else(|| transport_error(label, error, is_safe))
        })?;
        self.keep(&response, jar);
        self.masked(response)
    }

    fn is_agents_request(&self) -> bool {
        self.definition.is_api() && !self.options.only_lends_credential
    }

    fn set(&self, headers: &mut HeaderMap, name: &str, value: &str) -> Result<()> {
        let (Ok(parsed), Ok(mut value)) =
            (name.parse::<HeaderName>(), value.parse::<HeaderValue>())
        else {
            let label = &self.definition.label;
            let message = format!(
                "the {name} header of {label} would hold a line break or control character"
            );
            bail!(InvalidConfig, message, "keep the credential on one line");
        };
        value.set_sensitive(true);
        headers.insert(parsed, value);
        Ok(())
    }

    fn keep(&self, response: &Response, jar: &Mutex<Jar>) {
        let mut jar = jar.lock();
        let headers = response.headers();
        if let Some(nonce) = Dpop::nonce_in(headers) {
            *self.state.dpop_nonce.lock() = Some(nonce);
        }
        // The cookie of a session that has ended may be what the service refuses.
        if response.status() == StatusCode::UNAUTHORIZED {
            *jar = Jar::default();
        }
        // The session that comes with such a refusal has no token, and would displace one that has.
        if !csrf::is_demanded(response) {
            jar.store(response.url(), headers);
        }
        jar.csrf_token = csrf::token_in(headers).or(jar.csrf_token.take());
        if headers.contains_key(header::SET_COOKIE) {
            let pairs = jar.pairs(response.url());
            let secrets = pairs.iter().filter(|pair| pair.len() >= SHORTEST_SECRET_COOKIE);
            secrets.for_each(|pair| self.state.mask.lock().add_as_written(pair));
        }
    }

    fn masked(&self, response: Response) -> Result<Response> {
        if self.options.only_lends_credential || self.state.mask.lock().is_empty() {
            return Ok(response);
        }
        let mut head =
            http::Response::builder().status(response.status()).url(response.url().clone());
        head.headers_mut().into_iter().for_each(|headers| headers.clone_from(response.headers()));
        let start = (Some(response), Vec::new(), self.state.clone());
        let pieces = stream::try_unfold(start, async |(response, mut held, state)| {
            let Some(mut response) = response else { return reqwest::Result::Ok(None) };
            let Some(piece) = response.chunk().await? else {
                return Ok(Some((Bytes::from(held), (None, Vec::new(), state))));
            };
            let piece = state.mask.lock().apply_to_piece(&mut held, &piece);
            Ok(Some((piece.into(), (Some(response), held, state))))
        });
        let response = head.extension(self.state.clone()).body(Body::wrap_stream(pieces));
        response.map(Response::from).map_err(Error::internal)
    }
}

/// A service may repeat a header whole, without its scheme, or decoded.
fn add_with_parts(mask: &mut Mask, value: &str) {
    let Some((scheme, token)) = value.split_once(' ') else { return mask.add(value) };
    mask.add(token);
    mask.add_as_written(value);
    let pair = BASE64_STANDARD.decode(token).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"));
    if let Some(pair) = pair.and_then(|pair| String::from_utf8(pair).ok()) {
        mask.add_as_written(&pair);
        let password = pair.split_once(':').map(|(_, password)| password);
        password.filter(|it| it.len() >= SHORTEST_MASKED_PASSWORD).inspect(|it| mask.add(it));
    }
}

/// An error or a text may repeat the credential, which can be masked only once it is decoded.
fn is_packed_text(response: &Response) -> bool {
    let headers = response.headers();
    let kind = headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or("text");
    let is_text = ["text", "json", "xml"].iter().any(|it| kind.to_ascii_lowercase().contains(it));
    headers.get(header::CONTENT_ENCODING).is_some_and(|it| it == "gzip")
        && (is_text || !response.status().is_success())
}

fn not_kept(label: &Name) -> Error {
    let message = format!(
        "{label} wanted a new token and did not run the request, whose body was too large to keep"
    );
    error!(Cancelled, message, "Gatepost has that token now, so send the request again").retryable()
}

pub fn transport_error(label: &Name, error: reqwest::Error, is_safe: bool) -> Error {
    if !is_safe && !error.is_connect() {
        let cause = net::cause_of(error);
        return outcome_unknown(&format!("the connection to {label} broke: {cause}"));
    }
    let hint = match net::is_untrusted(&error) {
        true => format!(
            "if you trust its certificate, name that or its authority in ca_file of {label} (--ca-file)"
        ),
        false => "check its URL and the network, and that it is running".to_owned(),
    };
    let message = format!("cannot reach {label}: {}", net::cause_of(error));
    error!(ServerUnavailable, message, hint).retryable()
}
