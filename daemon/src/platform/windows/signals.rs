use gatepost_proto::{Error, Result};
use tokio::signal::windows::{self, CtrlC, CtrlClose, CtrlShutdown};

use crate::platform::Signal;

pub struct Signals(CtrlC, CtrlClose, CtrlShutdown);

impl Signals {
    pub fn catch() -> Result<Self> {
        let catch =
            || Ok(Self(windows::ctrl_c()?, windows::ctrl_close()?, windows::ctrl_shutdown()?));
        catch().map_err(|cause: std::io::Error| Error::internal(cause))
    }

    pub async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.0.recv() => Signal::Stop,
            _ = self.1.recv() => Signal::Stop,
            _ = self.2.recv() => Signal::Stop,
        }
    }
}
