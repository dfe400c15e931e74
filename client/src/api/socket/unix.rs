use std::{io, net::Shutdown, path::Path, time::Duration};

use interprocess::local_socket::{GenericFilePath, Stream, prelude::*};

pub fn is_own_user(stream: &Stream) -> io::Result<bool> {
    Ok(peer_uid(stream)? == Some(rustix::process::geteuid().as_raw()))
}

pub fn set_patience(stream: &Stream, patience: Option<Duration>) -> io::Result<()> {
    stream.set_recv_timeout(patience)?;
    stream.set_send_timeout(patience)
}

pub fn finish_writing(Stream::UdSocket(stream): &Stream) -> io::Result<()> {
    stream.inner().shutdown(Shutdown::Write)
}

/// interprocess takes a peer in another pid namespace, as the daemon is to a sandbox, for an error.
#[cfg(target_os = "linux")]
fn peer_uid(stream: &Stream) -> io::Result<Option<u32>> {
    use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
    let Stream::UdSocket(stream) = stream;
    Ok(Some(getsockopt(stream.inner(), PeerCredentials)?.uid()))
}

#[cfg(not(target_os = "linux"))]
fn peer_uid(stream: &Stream) -> io::Result<Option<u32>> {
    Ok(stream.peer_creds()?.euid())
}

pub fn connect(path: &Path) -> io::Result<Stream> {
    Stream::connect(path.to_fs_name::<GenericFilePath>()?)
}

/// Linux wakes a thread that waits in a read each time that the peer takes what was written.
pub fn await_input(stream: &Stream) {
    use rustix::event::{PollFd, PollFlags, poll};
    let Stream::UdSocket(stream) = stream;
    // If this fails, the read waits.
    let _ = poll(&mut [PollFd::new(stream.inner(), PollFlags::IN)], None);
}
