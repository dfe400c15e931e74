//! The loopback listener that a browser comes back to, and the page that it is shown.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::{collections::VecDeque, io, time::Duration};

use axum::Router;
use axum::extract::State;
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::serve::Listener;
use futures::future::{self, FutureExt};
use gatepost_proto::{Error, Name, Result, Secret, text};
use http::{StatusCode, Uri, header};
use oauth2::CsrfToken;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, mpsc, oneshot, watch};
use tokio_util::{io::InspectReader, sync::CancellationToken, task::AbortOnDropHandle};
use url::{Host, Url, form_urlencoded};

use super::code::Redirect;

/// Any local user can reach the port, and must not use up the daemon's descriptors.
const MAX_CONNECTIONS: usize = 16;

const LINGER: Duration = Duration::from_secs(5 * 60);
const MAX_LINGERING: usize = 4;

/// The listeners of sign-ins that have ended, by port. Ports belong to the whole process.
static LINGERING: Mutex<VecDeque<(u16, AbortOnDropHandle<()>)>> = Mutex::new(VecDeque::new());

/// How a consent ended, once it has.
pub type Outcome = watch::Receiver<Option<Result<()>>>;

/// An address that the person pasted, and where to say whether it belongs to this consent.
pub type Paste = (Secret, oneshot::Sender<bool>);

pub struct RedirectListener {
    /// As the provider must be told it, to the letter.
    pub uri: String,
    path: String,
    port: u16,
    sockets: Vec<TcpListener>,
}

struct Expected {
    label: Name,
    path: String,
    state: CsrfToken,
    arrived: mpsc::Sender<Redirect>,
    outcome: Outcome,
}

impl RedirectListener {
    /// Listens at `uri`, or on any free port.
    pub async fn bind(uri: Option<&str>) -> Result<Self> {
        let url =
            Url::parse(uri.unwrap_or("http://127.0.0.1:0/callback")).map_err(Error::internal)?;
        let port = url.port_or_known_default().unwrap_or_default();
        let unavailable = |cause: io::Error| {
            let hint = "stop the program that holds the port, or choose another in oauth.redirect_uri (--redirect-uri)";
            let message =
                format!("cannot listen on port {port} for the sign-in's redirect: {cause}");
            error!(RedirectPortUnavailable, message, hint)
        };
        let address: IpAddr = match url.host() {
            Some(Host::Ipv4(address)) => address.into(),
            Some(Host::Ipv6(address)) => address.into(),
            _ => Ipv4Addr::LOCALHOST.into(),
        };
        take_back(port).await;
        let first = TcpListener::bind((address, port)).await.map_err(unavailable)?;
        let bound = first.local_addr().map_err(unavailable)?.port();
        let mut sockets = vec![first];
        // A browser may take localhost to mean ::1, where nobody else must be listening.
        if url.domain().is_some() {
            match TcpListener::bind((Ipv6Addr::LOCALHOST, bound)).await {
                Ok(second) => sockets.push(second),
                Err(cause) if cause.kind() == io::ErrorKind::AddrInUse => {
                    return Err(unavailable(cause));
                }
                Err(_no_ipv6) => {}
            }
        }
        let mut actual = url.clone();
        let _ = actual.set_port(Some(bound));
        let uri = uri.filter(|_| port != 0).unwrap_or(actual.as_str()).to_owned();
        Ok(Self { uri, path: url.path().to_owned(), port: bound, sockets })
    }

    /// Waits for the redirect that carries `state`, from the browser or pasted. After that, or when this
    /// is dropped, the port goes on telling `outcome` to a browser that comes late or reloads.
    pub async fn wait(
        self,
        label: &Name,
        state: &CsrfToken,
        mut pastes: mpsc::Receiver<Paste>,
        outcome: Outcome,
    ) -> Redirect {
        let (arrived, mut arrivals) = mpsc::channel(1);
        let (label, state) = (label.clone(), state.clone());
        let expected = Arc::new(Expected { label, path: self.path, state, arrived, outcome });
        let router = Router::new().fallback(get(take_redirect)).with_state(expected.clone());
        let serve = |socket: TcpListener| {
            let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
            axum::serve(Capped { socket, permits }, router.clone()).into_future()
        };
        let ended = CancellationToken::new();
        let serving = future::join_all(self.sockets.into_iter().map(serve));
        let lingering = ended.clone().cancelled_owned().then(|()| tokio::time::sleep(LINGER));
        let serving = tokio::spawn(future::select(serving, lingering.boxed()).map(drop));
        let _lingers = scopeguard::guard(serving, |serving| {
            ended.cancel();
            let mut all = LINGERING.lock();
            all.push_back((self.port, AbortOnDropHandle::new(serving)));
            if all.len() > MAX_LINGERING {
                all.pop_front();
            }
        });
        loop {
            tokio::select! {
                Some(redirect) = arrivals.recv() => return redirect,
                Some((pasted, is_accepted)) = pastes.recv() => {
                    let url = Url::parse(pasted.expose().trim()).ok();
                    let redirect = url.and_then(|url| expected.recognise(url.query()?));
                    let _ = is_accepted.send(redirect.is_some());
                    if let Some(redirect) = redirect {
                        return redirect;
                    }
                }
            }
        }
    }
}

/// Closes the port if only a sign-in that has ended holds it.
async fn take_back(port: u16) {
    let found = {
        let mut all = LINGERING.lock();
        all.iter().rposition(|(held, _)| *held == port).and_then(|at| all.remove(at))
    };
    if let Some((_, serving)) = found {
        serving.abort();
        let _ = serving.await;
    }
}

struct Capped {
    socket: TcpListener,
    permits: Arc<Semaphore>,
}

impl Listener for Capped {
    type Io = InspectReader<TcpStream, Box<dyn FnMut(&[u8]) + Send>>;
    type Addr = ();

    async fn accept(&mut self) -> (Self::Io, ()) {
        let permit = self.permits.clone().acquire_owned().await;
        let (stream, _) = Listener::accept(&mut self.socket).await;
        let _ = stream.set_nodelay(true);
        // The reader only serves to keep the permit for as long as the stream.
        let until_closed = move |_: &[u8]| {
            let _held = &permit;
        };
        (InspectReader::new(stream, Box::new(until_closed)), ())
    }

    fn local_addr(&self) -> io::Result<()> {
        Ok(())
    }
}

impl Expected {
    fn recognise(&self, query: &str) -> Option<Redirect> {
        let redirect: Redirect = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        let is_answer = redirect.contains_key("code") || redirect.contains_key("error");
        (is_answer && CsrfToken::new(redirect.get("state")?.clone()) == self.state)
            .then_some(redirect)
    }
}

async fn take_redirect(State(expected): State<Arc<Expected>>, uri: Uri) -> Response {
    let query = uri.query().filter(|_| uri.path() == expected.path);
    let Some(redirect) = query.and_then(|query| expected.recognise(query)) else {
        let title = "This is not the sign-in that Gatepost is waiting for";
        return page(false, title, "Open the newest link that Gatepost gave you.", "");
    };
    let _ = expected.arrived.try_send(redirect);
    let (label, mut outcome) = (&expected.label, expected.outcome.clone());
    let outcome = outcome.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
    let Err(error) = outcome.unwrap_or_else(|| Err(Error::internal("the daemon stopped"))) else {
        let detail = "Your agents can use it now. You can close this tab.";
        return page(true, &format!("Signed in to {label}"), detail, "");
    };
    let hint = format!("What to do: {}", error.hint);
    page(false, &format!("Not signed in to {label}"), &error.message, &hint)
}

fn page(is_good: bool, title: &str, detail: &str, hint: &str) -> Response {
    let escape = |raw: &str| {
        text::visible(raw).replace('&', "&amp;").replace('<', "&lt;").replace('{', "&#123;")
    };
    let html = include_str!("redirect.html")
        .replace("{state}", if is_good { "good" } else { "bad" })
        .replace("{title}", &escape(title))
        .replace("{detail}", &escape(detail))
        .replace("{hint}", &escape(hint));
    let headers = [
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
        ),
        (header::CACHE_CONTROL, "no-store"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CONNECTION, "close"),
    ];
    let status = if is_good { StatusCode::OK } else { StatusCode::BAD_REQUEST };
    (status, headers, Html(html)).into_response()
}
