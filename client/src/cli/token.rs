use clap::Args;
use gatepost_proto::{Error, Name, Result, TokenRequest};

use super::{candidates, output, session::AsAgent, terminal};
use crate::api::workspace;

#[derive(Args, Default)]
pub struct Token {
    /// A label, or a URL under a label's root
    #[arg(value_name = "LABEL|URL")]
    #[arg(add = candidates::labels())]
    target: String,
    /// Read the token that the service refused from stdin, and get another
    #[arg(long, value_name = "-")]
    rejected: Option<String>,
    /// The label to use where several cover the URL
    #[arg(long)]
    #[arg(add = candidates::labels())]
    label: Option<Name>,
    /// Print JSON, with the token's type, expiry and scopes
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    as_agent: AsAgent,
}

impl Token {
    /// The command without any flag.
    pub fn of(target: &str) -> Self {
        Self { target: target.to_owned(), ..Self::default() }
    }

    pub fn run(self) -> Result<()> {
        let rejected = match self.rejected.as_deref() {
            None => None,
            Some("-") => Some(terminal::read_secret("rejected token")?),
            Some(_) => {
                let message = "other users can read a token on a command line";
                return Err(Error::invalid(message, "write --rejected - and give it on stdin"));
            }
        };
        let request = if self.target.contains([':', '/']) {
            TokenRequest::default().with_label(self.label).with_url(self.target)
        } else if self.label.is_some_and(|label| *label != self.target) {
            return Err(Error::invalid("two labels are named", "give --label only with a URL"));
        } else {
            TokenRequest::default().with_label(self.target.parse::<Name>()?)
        };
        let request = request.with_rejected(rejected).with_workspace(workspace());
        let agent = self.as_agent.own_agent()?;
        let token = terminal::waiting("Getting the token", || agent.token(&request))?;
        if self.json { output::json(&token) } else { output::relay(token.access_token.expose()) }
    }
}
