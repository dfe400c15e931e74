//! One HTTP/1.1 request on a connection of its own.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    time::Duration,
};

use gatepost_proto::{Error, ErrorBody, ErrorCode, Hello, Result, VERSION};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, header};
use percent_encoding::{NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::{Serialize, de::DeserializeOwned};

use super::{dial::Dialer, socket::Socket};

/// Above the longest chain of the daemon's own deadlines, for requests that wait for no person.
const PATIENCE: Duration = Duration::from_secs(180);
const MAX_HEAD_BYTES: u64 = 1024 * 1024;
const MAX_HEADERS: usize = 256;
const MAX_RESENDS: u32 = 2;
const REPLACE: &str =
    "run gatepost daemon stop, and the next command starts the one that is installed";

/// The body of an answer, read as it arrives.
pub struct Body(Box<dyn Read + Send>);

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

pub struct Request<'a> {
    dialer: &'a Dialer,
    method: Method,
    path: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    patience: Option<Duration>,
}

/// Text as one segment of a path, or one value of a query.
pub fn escaped(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, NON_ALPHANUMERIC)
}

impl Dialer {
    pub fn request(&self, method: Method, path: impl Into<String>) -> Request<'_> {
        Request {
            dialer: self,
            method,
            path: path.into(),
            headers: self.headers.clone(),
            body: Vec::new(),
            patience: Some(PATIENCE),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: impl Into<String>) -> Result<T> {
        self.request(Method::GET, path).answer()
    }

    pub fn post<T: DeserializeOwned>(
        &self,
        path: impl Into<String>,
        body: &impl Serialize,
    ) -> Result<T> {
        self.request(Method::POST, path).json(body)?.answer()
    }

    pub fn delete<T: DeserializeOwned>(&self, path: impl Into<String>) -> Result<T> {
        self.request(Method::DELETE, path).answer()
    }

    /// The error for an answer that lacks what this client needs. Only a refusal carries the
    /// daemon's version, so the daemon is asked for it.
    pub fn not_understood(&self) -> Error {
        let hello = self.request(Method::GET, "/v1/hello").stream().and_then(decode::<Hello>);
        not_understood(hello.ok().flatten().as_ref().map(|hello| &*hello.version))
    }
}

impl Request<'_> {
    pub fn json(mut self, body: &impl Serialize) -> Result<Self> {
        self.body = serde_json::to_vec(body).map_err(|cause| {
            Error::invalid(format!("cannot write the request: {cause}"), "keep paths in UTF-8")
        })?;
        Ok(self)
    }

    /// For a wait whose length the owner sets and the daemon bounds.
    pub fn patient(self) -> Self {
        Self { patience: None, ..self }
    }

    /// The decoded answer. One without a body decodes as `()`.
    pub fn answer<T: DeserializeOwned>(self) -> Result<T> {
        let dialer = self.dialer;
        decode(self.stream()?)?.ok_or_else(|| dialer.not_understood())
    }

    pub fn stream(self) -> Result<Body> {
        accepted(self.send()?)
    }

    /// Any answer, whatever its status.
    pub fn send(self) -> Result<Response<Body>> {
        let is_head = self.method == Method::HEAD;
        let (head, rest) = self.transmit()?;
        Ok(with_body(head, rest, is_head))
    }

    /// Turns the connection into another protocol.
    pub fn upgrade(mut self, protocol: &'static str) -> Result<BufReader<Socket>> {
        self.headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        self.headers.insert(header::UPGRADE, HeaderValue::from_static(protocol));
        let (head, rest) = self.transmit()?;
        if !head.status().is_informational() {
            return Err(refusal(with_body(head, rest, false)));
        }
        rest.get_ref().set_patience(None).map_err(broken)?;
        Ok(rest)
    }

    fn transmit(mut self) -> Result<(Response<()>, BufReader<Socket>)> {
        self.headers.insert(header::HOST, HeaderValue::from_static("gatepost"));
        self.headers.insert(header::CONTENT_LENGTH, self.body.len().into());
        self.headers.remove(header::TRANSFER_ENCODING);
        self.headers.remove(header::EXPECT);
        self.headers.entry(header::CONNECTION).or_insert(HeaderValue::from_static("close"));
        let mut request = format!("{} {} HTTP/1.1\r\n", self.method, self.path).into_bytes();
        for (name, value) in &self.headers {
            request.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
        }
        request.extend(b"\r\n");
        // In one write, so that the daemon wakes once.
        request.append(&mut self.body);

        let mut resends = 0;
        loop {
            let mut socket = self.dialer.connect()?;
            socket.set_patience(self.patience).map_err(broken)?;
            // A daemon that refuses a body stops reading it, and its answer says why.
            let written = socket.write_all(&request);
            let mut rest = BufReader::new(socket);
            let cause = match read_head(&mut rest) {
                Ok(head) => return Ok((head, rest)),
                Err(cause) => written.err().unwrap_or(cause),
            };
            // On a local socket these mean that the request was never read to its end, as by a
            // daemon in the moment of its death. So it has not run, and may go to the next.
            let is_unread =
                matches!(cause.kind(), io::ErrorKind::ConnectionReset | io::ErrorKind::BrokenPipe);
            if !is_unread || resends == MAX_RESENDS {
                return Err(broken(cause));
            }
            resends += 1;
        }
    }
}

fn read_head(source: &mut impl BufRead) -> io::Result<Response<()>> {
    let mut source = source.take(MAX_HEAD_BYTES);
    let mut bytes = Vec::new();
    while !bytes.ends_with(b"\r\n\r\n") {
        if source.read_until(b'\n', &mut bytes)? == 0 {
            return Err(io::Error::other("it hung up"));
        }
    }
    let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Response::new(&mut fields);
    parsed.parse(&bytes).map_err(io::Error::other)?;
    let head = Response::builder().status(parsed.code.unwrap_or_default());
    let head = parsed.headers.iter().fold(head, |head, field| head.header(field.name, field.value));
    head.body(()).map_err(io::Error::other)
}

fn with_body(head: Response<()>, rest: BufReader<Socket>, is_head: bool) -> Response<Body> {
    let field = |name: HeaderName| head.headers().get(name).and_then(|value| value.to_str().ok());
    let body: Box<dyn Read + Send> = if is_head || matches!(head.status().as_u16(), 204 | 304) {
        Box::new(io::empty())
    } else if field(header::TRANSFER_ENCODING).is_some() {
        Box::new(chunked_transfer::Decoder::new(Unfinished(rest)))
    } else if let Some(length) = field(header::CONTENT_LENGTH).and_then(|n| n.parse().ok()) {
        Box::new(Unfinished(rest).take(length))
    } else {
        Box::new(rest)
    };
    head.map(|()| Body(body))
}

/// A source that owes more bytes, so that a body that was cut short is not taken for a whole one.
struct Unfinished<R>(R);

impl<R: Read> Read for Unfinished<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if !buffer.is_empty() => Err(io::ErrorKind::UnexpectedEof.into()),
            read => Ok(read),
        }
    }
}

fn accepted(response: Response<Body>) -> Result<Body> {
    if response.status().is_success() {
        return Ok(response.into_body());
    }
    Err(refusal(response))
}

pub fn refusal(response: Response<Body>) -> Error {
    let (head, body) = response.into_parts();
    let version = head.headers.get(gatepost_proto::header::VERSION).and_then(|it| it.to_str().ok());
    let mut error = match decode(body) {
        Ok(Some(ErrorBody { error })) => error,
        Ok(None) => return not_understood(version),
        Err(broken) => return broken,
    };
    // With these codes a daemon refuses a route or a member that it does not know.
    if matches!(error.code, ErrorCode::InvalidRequest | ErrorCode::NotFound)
        && let Some(fix) = fix_for_version(version)
    {
        error.hint += &format!("; or, {fix}");
    }
    error
}

fn not_understood(version: Option<&str>) -> Error {
    let hint = fix_for_version(version).unwrap_or_else(|| REPLACE.to_owned());
    Error::new(ErrorCode::DaemonUnavailable, "the daemon's answer is not understood", hint)
}

/// Names both versions, if the daemon's is known to be another.
fn fix_for_version(daemon: Option<&str>) -> Option<String> {
    let daemon = daemon.filter(|version| *version != VERSION)?;
    Some(format!("since the daemon is version {daemon} and this client is {VERSION}, {REPLACE}"))
}

/// Nothing if the body is not a `T`. Serde's own message is dropped, since it could quote a token.
fn decode<T: DeserializeOwned>(mut body: Body) -> Result<Option<T>> {
    let mut bytes = Vec::new();
    body.read_to_end(&mut bytes).map_err(broken)?;
    Ok(serde_json::from_slice(if bytes.is_empty() { b"null" } else { &bytes }).ok())
}

pub fn broken(cause: io::Error) -> Error {
    let cause = match cause.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => "no answer in time".to_owned(),
        _ => cause.to_string(),
    };
    Error::new(
        ErrorCode::OutcomeUnknown,
        format!("outcome unknown: the connection to the daemon broke ({cause})"),
        "check whether the request took effect before you repeat it; gatepost logs may say more",
    )
}
