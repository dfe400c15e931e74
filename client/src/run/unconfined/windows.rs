//! Waiting for the command, which shares this process's console and so gets Ctrl-C by itself.

use std::{ffi::OsStr, io, path::PathBuf, process::Child, sync::Arc};

use signal_hook::consts::SIGINT;

use crate::run::Ending;

/// Windows by itself finds only an `.exe`, and npm installs each program as a `.cmd`.
pub fn program(name: &OsStr) -> PathBuf {
    which::which(name).unwrap_or_else(|_| name.into())
}

pub fn wait(mut child: Child, _: &mut bool) -> io::Result<Ending> {
    // The run must last for as long as the command outlives an interrupt.
    signal_hook::flag::register(SIGINT, Arc::default())?;
    let code = child.wait()?.code().and_then(|code| code.try_into().ok());
    Ok(Ending::Exited(code.unwrap_or(u8::MAX)))
}
