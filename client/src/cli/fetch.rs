use std::{
    fs::File,
    io::{self, BufRead, BufReader, IsTerminal, Read},
};

use clap::Args;
use gatepost_proto::{Error, ErrorCode, MAX_MESSAGE_BYTES, Name, NewSession, Result};
use http::{HeaderValue, Method, Response, header};

use super::{
    candidates, output, question,
    session::{AsAgent, CommandSession},
    values::split_header,
};
use crate::Body;

const LONGEST_SHOWN_LINE: u64 = 1024 * 1024;

#[derive(Args)]
pub struct Fetch {
    /// An API's label and a path under its root, such as 'erp/Books?$top=2', or the whole URL
    #[arg(value_name = "LABEL/PATH | URL")]
    #[arg(add = candidates::apis())]
    url: String,
    /// The method [default: GET, or POST with a body]
    #[arg(short = 'X', long = "request", value_name = "METHOD")]
    method: Option<String>,
    /// A header, as 'Name: value'
    #[arg(short = 'H', long = "header", value_name = "HEADER")]
    headers: Vec<String>,
    /// The body; @FILE reads a file and @- reads stdin. JSON is labelled as such
    #[arg(short, long, allow_hyphen_values = true)]
    data: Option<String>,
    /// Print the status and the headers before the body
    #[arg(short, long)]
    include: bool,
    /// The label to use where several cover the URL
    #[arg(long)]
    #[arg(add = candidates::labels())]
    label: Option<Name>,
    #[command(flatten)]
    as_agent: AsAgent,
}

impl Fetch {
    pub fn run(self) -> Result<()> {
        let mut request = self.request()?;
        let session = CommandSession::open(
            self.as_agent.own_agent()?,
            "gatepost fetch",
            NewSession::default(),
        )?;
        request.session = Some(session.id.clone());
        let agent = session.agent.clone();
        let is_head = request.method == Method::HEAD;
        let response = question::through_gate(&session, move || agent.fetch(request))?;
        if self.include || is_head {
            print_head(&response)?;
        }
        let (head, body) = response.into_parts();
        print_body(body)?;

        let message = format!("the service answered HTTP {}", head.status);
        let failed = |hint: &str| Error::new(ErrorCode::ServerError, &message, hint);
        match head.status.as_u16() {
            200..300 | 304 => Ok(()),
            300..400 => {
                Err(failed("the credential does not follow this redirect; -i shows where it leads"))
            }
            429 | 503 => Err(failed("try again shortly").retryable()),
            _ => Err(failed("its body may say why")),
        }
    }

    fn request(&self) -> Result<crate::Fetch> {
        let usual = if self.data.is_some() { "POST" } else { "GET" };
        let method = self.method.as_deref().unwrap_or(usual).to_ascii_uppercase().parse();
        let mut request = crate::Fetch {
            method: method
                .map_err(|_| Error::invalid("that is not an HTTP method", "use one like POST"))?,
            url: self.url.clone(),
            body: self.data.as_deref().map(read_body).transpose()?.unwrap_or_default(),
            label: self.label.clone(),
            ..crate::Fetch::default()
        };
        for line in &self.headers {
            let (name, value) = split_header(line)?;
            request.headers.append(name, value);
        }
        if !request.body.is_empty() {
            let is_json = serde_json::from_slice::<serde::de::IgnoredAny>(&request.body).is_ok();
            let kind =
                if is_json { "application/json" } else { "application/x-www-form-urlencoded" };
            request.headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(kind));
        }
        Ok(request)
    }
}

fn read_body(data: &str) -> Result<Vec<u8>> {
    let Some(path) = data.strip_prefix('@') else { return Ok(data.into()) };
    let read = || {
        let source: Box<dyn Read> =
            if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
        // One byte over is enough for the daemon to name its limit.
        let mut body = Vec::new();
        source.take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut body).map(|_| body)
    };
    read().map_err(|cause| Error::invalid(format!("cannot read {path}: {cause}"), "check the path"))
}

fn print_head(response: &Response<Body>) -> Result<()> {
    output::say(format!("HTTP {}", response.status()))?;
    let ours = [header::CONNECTION, header::TRANSFER_ENCODING];
    for (name, value) in response.headers().iter().filter(|(name, _)| !ours.contains(name)) {
        output::say(format!("{name}: {}", String::from_utf8_lossy(value.as_bytes())))?;
    }
    output::say("")
}

fn print_body(body: Body) -> Result<()> {
    let broke = |cause: io::Error| {
        let message = format!("the answer broke off before its end: {cause}");
        Error::new(ErrorCode::ServerError, message, "what was printed is incomplete")
    };
    let mut body = BufReader::with_capacity(1 << 16, body);
    let at_terminal = io::stdout().is_terminal();
    while !body.fill_buf().map_err(broke)?.is_empty() {
        if at_terminal {
            let mut line = Vec::new();
            (&mut body).take(LONGEST_SHOWN_LINE).read_until(b'\n', &mut line).map_err(broke)?;
            output::say(String::from_utf8_lossy(&line))?;
        } else {
            output::write(body.buffer())?;
            body.consume(body.buffer().len());
        }
    }
    Ok(())
}
