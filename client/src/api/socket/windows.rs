use std::{io, path::Path, time::Duration};

use interprocess::{
    ConnectWaitMode,
    local_socket::{Stream, prelude::*},
    os::windows::named_pipe::{DuplexPipeStream, local_socket},
};
use winsafe::{HPROCESS, TokenInfo, co};

/// A pipe is busy between two clients, and for good once its daemon has stopped listening.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

pub fn connect(path: &Path) -> io::Result<Stream> {
    let pipe = DuplexPipeStream::connect_by_path_with_wait_mode(
        path,
        ConnectWaitMode::Timeout(BUSY_TIMEOUT),
    )?;
    Ok(local_socket::Stream::from(pipe).into())
}

/// Any user can make a pipe of any name. Another user's process usually cannot even be opened.
pub fn is_own_user(stream: &Stream) -> io::Result<bool> {
    let listener = stream.peer_creds()?.pid().and_then(sid_of);
    Ok(listener.is_some() && listener == sid_of(std::process::id()))
}

/// A pipe has no timeouts, so only the daemon's own deadlines bound a wait.
pub fn set_patience(_: &Stream, _: Option<Duration>) -> io::Result<()> {
    Ok(())
}

/// A pipe cannot be half closed.
pub fn finish_writing(_: &Stream) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

fn sid_of(pid: u32) -> Option<String> {
    let process = HPROCESS::OpenProcess(co::PROCESS::QUERY_LIMITED_INFORMATION, false, pid).ok()?;
    let token = process.OpenProcessToken(co::TOKEN::QUERY).ok()?;
    match token.GetTokenInformation(co::TOKEN_INFORMATION_CLASS::User).ok()? {
        TokenInfo::User(user) => winsafe::ConvertSidToStringSid(user.User.Sid()?).ok(),
        _ => None,
    }
}

pub fn await_input(_: &Stream) {}
