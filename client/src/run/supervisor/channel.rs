//! This process's end of the exchange with the entry of its sandbox.

use std::io::{self, IoSlice, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use gatepost_proto::entry::{MAX_DESCRIPTORS, Order, Start};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use serde::Serialize;

#[derive(Clone)]
pub struct Channel(pub Arc<UnixStream>);

impl Channel {
    pub fn start(&self, start: &Start, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
        let mut beside = SendAncillaryBuffer::new(&mut space);
        beside.push(SendAncillaryMessage::ScmRights(descriptors));
        sendmsg(&*self.0, &[IoSlice::new(b"1")], &mut beside, SendFlags::NOSIGNAL)?;
        self.write(start)
    }

    /// A sandbox that has ended needs no order.
    pub fn order(&self, order: Order) {
        let _ = self.write(&order);
    }

    /// Has the entry end all that runs inside.
    pub fn hang_up(&self) {
        let _ = self.0.shutdown(Shutdown::Write);
    }

    /// A line goes in one write, since several threads give orders.
    fn write(&self, message: &impl Serialize) -> io::Result<()> {
        (&*self.0).write_all((serde_json::to_string(message)? + "\n").as_bytes())
    }
}
