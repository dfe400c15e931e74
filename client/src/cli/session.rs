//! The flags and the session of the commands that act as an agent.

use std::env;

use clap::Args;
use gatepost_proto::{Error, ErrorCode, Name, NewSession, Period, Result};

use super::candidates;
use crate::{Agent, account, adopt::shell, api::given_socket};

/// So that the session of a command that was killed does not linger.
const IDLE_TIMEOUT: Period = Period::seconds(10);

#[derive(Args, Default)]
pub struct AsAgent {
    /// The profile to act as [default: $GATEPOST_PROFILE, that of the agent whose shell this is, or default]
    #[arg(long)]
    #[arg(add = candidates::profiles())]
    profile: Option<Name>,
}

impl AsAgent {
    /// Any profile may be named. An agent's entries for `gatepost mcp` name theirs, and are started
    /// with the same variables as its shell.
    pub fn agent(&self) -> Result<Agent> {
        let profile = match self.named()? {
            Some(named) => named,
            None => shell::agent().map_or(Ok(Name::default_profile()), |it| it.host.profile())?,
        };
        Agent::of_profile(&profile)
    }

    /// The same, but a connected agent's shell can name only that agent's profile.
    pub fn own_agent(&self) -> Result<Agent> {
        if let Some(named) = self.named()?.filter(|_| given_socket().is_none())
            && let Some(host) = shell::agent().map(|agent| agent.host)
            && named != host.profile()?
        {
            let message =
                format!("this is the shell of {host}, which cannot act as profile {named}");
            let hint = "leave out --profile and GATEPOST_PROFILE";
            return Err(Error::new(ErrorCode::Forbidden, message, hint));
        }
        self.agent()
    }

    fn named(&self) -> Result<Option<Name>> {
        let variable = || env::var("GATEPOST_PROFILE").ok().filter(|name| !name.is_empty());
        self.profile.clone().map(Ok).or_else(|| variable().map(|name| name.parse())).transpose()
    }
}

/// The session in `GATEPOST_SESSION`, or one that ends with the command.
pub struct CommandSession {
    pub agent: Agent,
    pub id: String,
    is_own: bool,
}

impl CommandSession {
    pub fn open(agent: Agent, client: &str, options: NewSession) -> Result<Self> {
        if let Some(id) = env::var("GATEPOST_SESSION").ok().filter(|id| !id.is_empty()) {
            return Ok(Self { agent, id, is_own: false });
        }
        let options = options.with_client(client.to_owned()).with_idle_timeout(IDLE_TIMEOUT);
        let id = agent.open_session_here(options.with_account(account::chosen()))?.id;
        Ok(Self { agent, id, is_own: true })
    }
}

impl Drop for CommandSession {
    fn drop(&mut self) {
        if self.is_own {
            // It expires by itself if this fails.
            let _ = self.agent.without_starting().end_session(&self.id);
        }
    }
}
