//! Where a description comes from, and getting it from there.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::{sync::Arc, time::Duration};

use gatepost_proto::{Error, Result, VERSION, text};
use http::{HeaderValue, StatusCode, header::ACCEPT};
use reqwest::Response;
use url::Url;

use super::reader::Reader;
use crate::domain::description::{FORMAT, MAX_DOCUMENT_BYTES, Refusal};
use crate::domain::{Definition, Digest, Outbound, Root, parse_secure_url, root};
use crate::net::{self, NetPath};
use crate::runtime::{PATH_DEADLINE, use_path};
use crate::service::credentials::{MAX_REDIRECTS, SendOptions, Sender, too_many_redirects};

/// SAP's gateway can take a minute to make its metadata for the first time.
const LONGEST_FETCH: Duration = Duration::from_secs(120);
const OPENAPI_TYPES: &str = "application/json, application/yaml;q=0.9, */*;q=0.8";

/// Where one document of one API is.
#[derive(Clone)]
pub struct Origin {
    pub api: Arc<Definition>,
    root: Root,
    place: Place,
}

#[derive(Clone)]
enum Place {
    Metadata(Url),
    OpenApiUrl(Url),
    OpenApiFile(PathBuf),
}

impl Origin {
    pub fn metadata(api: &Arc<Definition>) -> Result<Self> {
        let root = api.root().ok_or_else(|| Error::internal("a description without a root"))?;
        let mut url = root.url().clone();
        url.set_query(None);
        url.set_path(&format!("{}/$metadata", url.path().trim_end_matches('/')));
        Ok(Self { api: api.clone(), root: root.clone(), place: Place::Metadata(url) })
    }

    /// The document that the settings name, or else `$metadata`.
    pub fn of(api: &Arc<Definition>) -> Result<Self> {
        let metadata = Self::metadata(api)?;
        let place = match api.settings.openapi.as_deref() {
            None => return Ok(metadata),
            Some(path) if Path::new(path).is_absolute() => Place::OpenApiFile(path.into()),
            Some(url) => Place::OpenApiUrl(parse_secure_url(url)?),
        };
        Ok(Self { place, ..metadata })
    }

    pub fn file_name(&self) -> &'static str {
        if self.is_metadata() { "metadata" } else { "openapi" }
    }

    /// What a stored description must have been made from. For a file, it changes when that does.
    pub async fn key(&self) -> Result<Digest> {
        let place = match &self.place {
            Place::Metadata(_) => String::new(),
            Place::OpenApiUrl(url) => url.to_string(),
            Place::OpenApiFile(path) => {
                let found = use_path(path, PATH_DEADLINE, Path::metadata).await.flatten();
                let found = found.map_err(|cause| self.unreadable(&cause))?;
                format!("{path:?} {} {:?}", found.len(), found.modified().ok())
            }
        };
        let Definition { identity, account, .. } = &*self.api;
        let reader = [VERSION.as_bytes(), &[FORMAT]];
        Ok(Digest::of(
            [identity.as_ref(), account.as_ref(), place.as_bytes()].into_iter().chain(reader),
        ))
    }

    /// The bytes of the description, or `None` if the service has no `$metadata`.
    pub async fn fetch(&self, sender: &Sender, reader: Reader) -> Result<Option<Vec<u8>>> {
        let document = match &self.place {
            Place::OpenApiFile(path) => {
                let read = use_path(path, PATH_DEADLINE, read_file).await.flatten();
                Some(read.map_err(|cause| self.unreadable(&cause))?)
            }
            Place::Metadata(url) | Place::OpenApiUrl(url) => {
                let patience = LONGEST_FETCH.min(self.api.call_timeout().get());
                let download = tokio::time::timeout(patience, self.download(sender, url)).await;
                download.map_err(|_| self.unavailable("no answer in time"))??
            }
        };
        let Some(document) = document else { return Ok(None) };
        let root = (!self.is_metadata()).then(|| self.root.clone());
        let read = reader.read(document, root).await;
        match read.map_err(|cause| self.unavailable(&cause.to_string()))? {
            Err(Refusal::OtherKind) if self.is_metadata() => Ok(None),
            read => read.map(Some).map_err(|refusal| self.refused(&refusal)),
        }
    }

    async fn download(&self, sender: &Sender, url: &Url) -> Result<Option<Vec<u8>>> {
        let response = self.follow(sender, url.clone()).await?;
        let status = response.status();
        let is_transient = status.is_server_error() || matches!(status.as_u16(), 408 | 425 | 429);
        let is_turned_away = matches!(status.as_u16(), 401 | 403 | 407);
        if is_transient && status != StatusCode::NOT_IMPLEMENTED {
            return Err(self.unavailable(&format!("the answer was {status}")));
        } else if !status.is_success() && self.is_metadata() && !is_turned_away {
            return Ok(None);
        } else if !status.is_success() {
            let message = format!("cannot get {}: the answer was {status}", self.shown());
            bail!(
                ServerError,
                message,
                self.hint("check its URL, and that this account may read it")
            );
        }
        if response.content_length().is_some_and(|length| length > MAX_DOCUMENT_BYTES as u64) {
            return Err(self.refused(&Refusal::TooLarge));
        }
        let body = net::read_body(response, MAX_DOCUMENT_BYTES).await;
        let body = body.map_err(|cause| self.unavailable(&net::cause_of(cause)))?;
        body.map(Some).ok_or_else(|| self.refused(&Refusal::TooLarge))
    }

    /// The credential goes along only for as long as every hop has been under the root. `$metadata`
    /// is not followed out of the root, and an OpenAPI document not to another host.
    async fn follow(&self, sender: &Sender, mut url: Url) -> Result<Response> {
        let mut is_under_root = true;
        for _ in 0..=MAX_REDIRECTS {
            is_under_root &= self.root.covers(&url);
            let response = match is_under_root {
                true => self.get_signed_in(sender, &url).await?,
                false => self.get_as_stranger(sender, &url).await?,
            };
            let Some(next) = net::redirect_of(&response) else { return Ok(response) };
            if next.origin() != url.origin() || self.is_metadata() && !self.root.covers(&next) {
                let target = text::excerpt(&root::shown(&next), 200);
                let message =
                    format!("{} redirects to {target}, which is not followed", self.shown());
                bail!(ServerError, message, self.hint("check its URL and its sign-in"));
            }
            url = next;
        }
        Err(too_many_redirects(&self.api.label))
    }

    async fn get_signed_in(&self, sender: &Sender, url: &Url) -> Result<Response> {
        let mut request = Outbound::get(url.clone());
        let types = if self.is_metadata() { "application/xml" } else { OPENAPI_TYPES };
        request.headers.insert(ACCEPT, HeaderValue::from_static(types));
        sender.send(&self.api, &request, &SendOptions::default()).await
    }

    /// It goes by the label's proxy and authorities. Its client certificate is a credential too.
    async fn get_as_stranger(&self, sender: &Sender, url: &Url) -> Result<Response> {
        let mut settings = self.api.settings.clone();
        settings.client_certificate_file = None;
        let client = sender.net.client(&NetPath::of(&settings), url).await?;
        let sent = client.get(url.clone()).header(ACCEPT, OPENAPI_TYPES).send().await;
        sent.map_err(|cause| self.unavailable(&net::cause_of(cause)))
    }

    fn is_metadata(&self) -> bool {
        matches!(self.place, Place::Metadata(_))
    }

    /// An agent reads this, so it names no URL and no file.
    fn shown(&self) -> String {
        let kind = if self.is_metadata() { "$metadata" } else { "OpenAPI document" };
        format!("the {kind} of {}", self.api.label)
    }

    fn hint(&self, fix: &str) -> String {
        let label = &self.api.label;
        format!("{fix}; {label}_read and {label}_write work without it")
    }

    fn unavailable(&self, cause: &str) -> Error {
        let message = format!("cannot get {}: {cause}", self.shown());
        error!(ServerUnavailable, message, self.hint("try again later")).retryable()
    }

    fn unreadable(&self, cause: &io::Error) -> Error {
        let message = format!("cannot read {}: {cause}", self.shown());
        error!(InvalidConfig, message, self.hint("check the file that its setting openapi names"))
    }

    fn refused(&self, refusal: &Refusal) -> Error {
        let message = format!("cannot use {}: {refusal}", self.shown());
        match refusal {
            Refusal::OtherKind | Refusal::HasDtd | Refusal::Malformed(..) => {
                let fix = "name a valid OpenAPI document, in JSON or YAML, in its setting openapi";
                error!(ServerError, message, self.hint(fix))
            }
            _ => error!(
                TooLarge,
                message,
                self.hint("name a smaller document in its setting openapi")
            ),
        }
    }
}

/// It reads one byte past the limit, so that the reader refuses a file that is too large.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_DOCUMENT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
