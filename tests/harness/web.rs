use std::{
    collections::{BTreeMap, HashMap},
    net::TcpListener,
    sync::LazyLock,
};

use reqwest::{Client, ClientBuilder, header::HeaderMap, redirect::Policy};
use tokio::runtime::{Builder, Runtime};
use url::Url;

use super::*;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    std::thread::spawn(|| RUNTIME.block_on(std::future::pending::<()>()));
    Builder::new_current_thread().enable_all().build().unwrap()
});

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

pub fn free_port() -> u16 {
    // The kernel may give out a port again before the test that got it has begun to listen.
    static GIVEN: std::sync::Mutex<Vec<u16>> = std::sync::Mutex::new(Vec::new());
    let mut given = GIVEN.lock().unwrap();
    let draw = || TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let port = std::iter::repeat_with(draw).find(|port| !given.contains(port)).unwrap();
    given.push(port);
    port
}

pub fn query_of(url: &str) -> HashMap<String, String> {
    Url::parse(url).unwrap().query_pairs().into_owned().collect()
}

/// An HTTP client that follows no redirects.
pub struct Web {
    client: Client,
    base: &'static str,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        parse(&self.body)
    }

    #[track_caller]
    pub fn error_code(&self) -> String {
        string(&self.json()["error"]["code"])
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

fn builder() -> ClientBuilder {
    let builder = Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0);
    builder.redirect(Policy::none()).timeout(DEADLINE)
}

impl Default for Web {
    fn default() -> Self {
        Self { client: builder().build().unwrap(), base: "" }
    }
}

impl Web {
    pub fn on_socket(path: &str) -> Self {
        Self { client: builder().unix_socket(path).build().unwrap(), base: "http://gatepost" }
    }

    pub fn try_send(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> reqwest::Result<Reply> {
        self.begin(method, url, headers, body)?()
    }

    /// Waits for the head of the answer. What it gives waits for the rest.
    pub fn begin(
        &self,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> reqwest::Result<impl FnOnce() -> reqwest::Result<Reply> + use<>> {
        let request = self.client.request(method.parse().unwrap(), format!("{}{url}", self.base));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let response = block_on(async { request.body(body.to_owned()).send().await })?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(move || Ok(Reply { status, headers, body: block_on(response.text())? }))
    }

    #[track_caller]
    pub fn send(&self, method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        self.try_send(method, url, headers, body).unwrap()
    }

    #[track_caller]
    pub fn get(&self, url: &str) -> Reply {
        self.send("GET", url, &[], "")
    }

    #[track_caller]
    pub fn post(&self, url: &str, body: Value) -> Reply {
        self.send("POST", url, &[("content-type", "application/json")], &body.to_string())
    }

    /// The status that a service gives to this token.
    pub fn status_with(&self, url: &str, token: &str) -> u16 {
        self.send("GET", url, &[("authorization", &format!("Bearer {token}"))], "").status
    }
}

/// A person's browser: it keeps cookies, follows redirects and fills in the forms that it meets.
#[derive(Default)]
pub struct Browser {
    web: Web,
    cookies: BTreeMap<String, String>,
    /// Who it signs in as, if not `alice`.
    pub account: Option<&'static str>,
}

impl Browser {
    pub fn send(&mut self, method: &str, url: &str, kind: &str, body: &str) -> Reply {
        let cookies = self.cookies.iter().map(|(name, value)| format!("{name}={value}"));
        let cookies = cookies.collect::<Vec<_>>().join("; ");
        let reply =
            self.web.send(method, url, &[("cookie", &cookies), ("content-type", kind)], body);
        for cookie in reply.headers.get_all("set-cookie") {
            let pair = cookie.to_str().unwrap().split(';').next().unwrap();
            let (name, value) = pair.split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        reply
    }

    /// Gives the page that it ends on.
    pub fn sign_in(&mut self, url: &str) -> Reply {
        let (mut url, mut form) = (Url::parse(url).unwrap(), None::<String>);
        for _ in 0..20 {
            let method = if form.is_some() { "POST" } else { "GET" };
            let kind = "application/x-www-form-urlencoded";
            let page = self.send(method, url.as_str(), kind, &form.take().unwrap_or_default());
            let filled = page
                .body
                .split_once("<form")
                .map(|(_, form)| fill(form, self.account.unwrap_or("alice")));
            let Some(next) = page.header("location").or(filled.as_ref().map(|(action, _)| *action))
            else {
                return page;
            };
            url = url.join(next).unwrap();
            form = filled.map(|(_, fields)| fields);
        }
        panic!("the sign-in does not end: {url}");
    }
}

/// A form's action and its fields. What is empty gets the account's name.
fn fill<'f>(form: &'f str, account: &str) -> (&'f str, String) {
    fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
        let tag = tag.split('>').next()?;
        tag.split_once(&format!(" {name}=\""))?.1.split('"').next()
    }
    let inputs = form.split("</form>").next().unwrap().split("<input").skip(1);
    let fields = inputs.filter_map(|input| {
        Some((attribute(input, "name")?, attribute(input, "value").unwrap_or(account)))
    });
    let fields = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
    (attribute(form, "action").unwrap(), fields)
}
