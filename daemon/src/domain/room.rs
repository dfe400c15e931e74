//! Bounds on the memory that messages take while they come in or wait to leave.

use std::{
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use futures::{Stream, StreamExt};
use gatepost_proto::MAX_MESSAGE_BYTES;

/// For all connections of a profile together.
pub const PROFILE_BYTES: usize = 8 * MAX_MESSAGE_BYTES;

/// What a part can have however full the whole is, so that small messages always pass.
const ASSURED_BYTES: usize = 64 * 1024;

/// A number of bytes that several holders share.
#[derive(Clone)]
pub struct Room(Arc<Account>);

struct Account {
    limit: usize,
    taken: AtomicUsize,
    whole: Option<Room>,
}

/// Given back when it is dropped.
pub struct Taken {
    room: Room,
    bytes: usize,
}

/// Which limit refused.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Full {
    Own,
    Shared,
}

impl Room {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Account { limit, taken: 0.into(), whole: None }))
    }

    /// A room with a limit of its own, whose bytes count against this one too.
    pub fn part(&self, limit: usize) -> Self {
        Self(Arc::new(Account { limit, taken: 0.into(), whole: Some(self.clone()) }))
    }

    pub fn take(&self, bytes: usize) -> Result<Taken, Full> {
        let mut taken = self.nothing();
        taken.grow(bytes).map(|()| taken)
    }

    pub fn nothing(&self) -> Taken {
        Taken { room: self.clone(), bytes: 0 }
    }

    /// The whole of a body. One that breaks off is as good as one that is too large.
    pub async fn gather<Cause>(
        &self,
        chunks: impl Stream<Item = Result<impl AsRef<[u8]>, Cause>>,
    ) -> Result<Vec<u8>, Full> {
        let (mut chunks, mut taken, mut body) = (pin!(chunks), self.nothing(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Full::Own)?;
            taken.grow(chunk.as_ref().len())?;
            body.extend_from_slice(chunk.as_ref());
        }
        Ok(body)
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> {
        std::iter::successors(Some(&*self.0), |part| part.whole.as_ref().map(|whole| &*whole.0))
    }
}

impl Taken {
    pub fn grow(&mut self, bytes: usize) -> Result<(), Full> {
        let (own, after) = (&*self.room.0, |account: &Account| account.taken.load(Relaxed) + bytes);
        if after(own) > own.limit {
            return Err(Full::Own);
        }
        if after(own) > ASSURED_BYTES && self.room.accounts().any(|it| after(it) > it.limit) {
            return Err(Full::Shared);
        }
        self.room.accounts().for_each(|account| _ = account.taken.fetch_add(bytes, Relaxed));
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.room.accounts().for_each(|account| _ = account.taken.fetch_sub(self.bytes, Relaxed));
    }
}
