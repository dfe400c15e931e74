//! TLS on behalf of a client that sends the proxy a whole `https://` URL, as axios does.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use gatepost_proto::{Error, Result};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use tokio::{sync::OnceCell, time::timeout};
use tokio_rustls::TlsConnector;

use super::dial::Stream;
use crate::{domain::Destination, net};

pub(super) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

/// The system's certificate authorities, and those that the client was itself told to trust.
pub struct Authorities {
    /// Files, and directories of files.
    named: Vec<PathBuf>,
    /// Reading them takes longer than all the rest of a sandbox's start, and few clients need them.
    connector: OnceCell<TlsConnector>,
}

impl Authorities {
    pub fn new(named: Vec<PathBuf>) -> Self {
        Self { named, connector: OnceCell::new() }
    }

    pub(super) async fn handshake(
        &self,
        stream: Box<dyn Stream>,
        destination: &Destination,
    ) -> Result<impl Stream + use<>> {
        let name = match destination.address() {
            Some(address) => ServerName::from(address),
            None => ServerName::try_from(destination.host.to_string())
                .map_err(|cause| failed(destination, cause))?,
        };
        let connector = self.connector.get_or_try_init(|| async {
            let named = self.named.clone();
            let read = tokio::task::spawn_blocking(move || net::tls_config(read(&named), None));
            let config = read.await.map_err(Error::internal)?;
            Ok::<_, Error>(Arc::new(config.map_err(|cause| failed(destination, cause))?).into())
        });
        match timeout(HANDSHAKE_TIMEOUT, connector.await?.connect(name, stream)).await {
            Ok(secured) => secured.map_err(|cause| failed(destination, cause)),
            Err(_) => Err(failed(destination, "no answer in time")),
        }
    }
}

/// What is not a certificate is passed over, as the client itself would pass over it.
pub fn read(named: &[PathBuf]) -> Vec<CertificateDer<'static>> {
    let listed = named.iter().flat_map(fs::read_dir).flatten().flatten().map(|it| it.path());
    let files = listed.chain(named.iter().cloned()).filter(|it| it.is_file());
    let certificates = files.flat_map(CertificateDer::pem_file_iter).flatten().flatten();
    certificates.filter(|it| RootCertStore::empty().add(it.clone()).is_ok()).collect()
}

fn failed(destination: &Destination, cause: impl std::fmt::Display) -> Error {
    let hint = "if it has an authority of its own, name that in NODE_EXTRA_CA_CERTS at the start, \
        or for the host of an API in its ca_file";
    error!(ServerUnavailable, "TLS with {destination} failed: {cause}", hint)
}
