use futures::StreamExt;
use gatepost_proto::{Error, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::platform::Signal;

pub struct Signals(signal_hook_tokio::Signals);

impl Signals {
    pub fn catch() -> Result<Self> {
        signal_hook_tokio::Signals::new([SIGHUP, SIGINT, SIGTERM])
            .map(Self)
            .map_err(Error::internal)
    }

    pub async fn next(&mut self) -> Signal {
        if self.0.next().await == Some(SIGHUP) { Signal::Reload } else { Signal::Stop }
    }
}
