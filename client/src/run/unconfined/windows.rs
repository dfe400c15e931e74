//! Waiting for the command, which shares this process's console and so gets Ctrl-C by itself.

use std::{ffi::OsStr, io, path::PathBuf, process::Child, sync::Arc};

use signal_hook::consts::SIGINT;

use crate::run::Ending;

/// Windows by itself finds only an `.exe`, and npm installs each program as a `.cmd`.
pub fn program(name: &OsStr) -> PathBuf {
    which::which(name).unwrap_or_else(|_| name.into())
}

pub struct Caught;

/// The run must last for as long as the command outlives an interrupt.
pub fn catch_signals() -> io::Result<Caught> {
    signal_hook::flag::register(SIGINT, Arc::default()).map(|_| Caught)
}

pub fn wait(mut child: Child, _: Caught, _: &mut bool) -> io::Result<Ending> {
    let code = child.wait()?.code().and_then(|code| code.try_into().ok());
    Ok(Ending::Exited(code.unwrap_or(u8::MAX)))
}
