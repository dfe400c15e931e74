//! The loopback port of a run without a sandbox. Every user of the machine can connect to it, so
//! it has a password.

use std::{io, net::Ipv4Addr, path::PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use gatepost_proto::{Result, Secret};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;

use crate::domain::Digest;
use crate::service::credentials::random_secret;

const USER: &str = "gatepost";

/// It holds no secret, so it is part of the run's record.
#[derive(Clone, Serialize, Deserialize)]
pub struct ProxyPort {
    pub number: u16,
    /// That of the user and the password, as a `Proxy-Authorization` header has them.
    digest: Digest,
    /// The authorities that the person's variables name, for clients that leave TLS to the proxy.
    pub authorities: Vec<PathBuf>,
}

impl ProxyPort {
    /// Listens on a free port. The URL is the only place that has the password.
    pub async fn open(authorities: Vec<PathBuf>) -> Result<(Self, TcpListener, Secret)> {
        let listener = listen(0).await?;
        let number = listener.local_addr().map_err(unavailable)?.port();
        let login = Secret::new(format!("{USER}:{}", random_secret().expose()));
        let digest = Digest::plain(&STANDARD.encode(login.expose()));
        let url = Secret::new(format!("http://{}@127.0.0.1:{number}", login.expose()));
        Ok((Self { number, digest, authorities }, listener, url))
    }

    /// For a daemon that has started again.
    pub async fn reopen(&self) -> Result<TcpListener> {
        listen(self.number).await
    }

    /// Digests are compared, so the time that it takes says nothing of the password.
    pub fn admits(&self, authorization: &str) -> bool {
        authorization.split_once(' ').is_some_and(|(scheme, login)| {
            scheme.eq_ignore_ascii_case("basic") && Digest::plain(login.trim()) == self.digest
        })
    }
}

async fn listen(port: u16) -> Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unavailable)
}

fn unavailable(cause: io::Error) -> gatepost_proto::Error {
    let message = format!("cannot listen on 127.0.0.1 for the run's proxy: {cause}");
    error!(DaemonUnavailable, message, "check that the loopback is up, and start the run again")
}
