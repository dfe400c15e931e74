//! Passing open descriptors between the entry of a sandbox and its starter.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use gatepost_proto::entry::MAX_DESCRIPTORS;
use rustix::net::{
    self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};

pub fn send(channel: BorrowedFd<'_>, descriptor: BorrowedFd<'_>) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let descriptors = [descriptor];
    let mut beside = SendAncillaryBuffer::new(&mut space);
    beside.push(SendAncillaryMessage::ScmRights(&descriptors));
    net::sendmsg(channel, &[IoSlice::new(b"1")], &mut beside, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// Gives the first descriptor of the next message, and then the others.
pub fn receive(channel: BorrowedFd<'_>) -> io::Result<(OwnedFd, Vec<OwnedFd>)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut beside = RecvAncillaryBuffer::new(&mut space);
    rustix::io::retry_on_intr(|| {
        net::recvmsg(
            channel,
            &mut [IoSliceMut::new(&mut [0])],
            &mut beside,
            RecvFlags::CMSG_CLOEXEC,
        )
    })?;
    let received = match beside.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(mut all)) => all.next().map(|it| (it, all.collect())),
        _ => None,
    };
    received.ok_or_else(|| io::Error::other("it ended without a word"))
}
