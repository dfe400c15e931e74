//! Bounds on the memory that a profile or a peer can make the daemon hold.

use std::pin::pin;
use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use futures::{Stream, StreamExt};
use gatepost_proto::{Error, MAX_MESSAGE_BYTES};

/// For all messages, calls, approvals and sessions of a profile together.
pub const PROFILE_BYTES: usize = 8 * MAX_MESSAGE_BYTES;

/// What a part can have however full the whole is, so that small messages always pass.
const ASSURED_BYTES: usize = 64 * 1024;

/// A number of bytes that several holders share. The default has no limit.
#[derive(Debug, Clone)]
pub struct ByteBudget(Arc<Account>);

#[derive(Debug)]
struct Account {
    limit: usize,
    taken: AtomicUsize,
    whole: Option<ByteBudget>,
}

/// Bytes of a budget, which are given back when this is dropped.
pub struct Reserved {
    budget: ByteBudget,
    bytes: usize,
}

/// Which limit refused.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Full {
    Own,
    Shared,
}

impl ByteBudget {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Account { limit, taken: 0.into(), whole: None }))
    }

    /// A budget with a limit of its own, whose bytes count against this one too.
    pub fn part(&self, limit: usize) -> Self {
        Self(Arc::new(Account { limit, taken: 0.into(), whole: Some(self.clone()) }))
    }

    pub fn reserve(&self, bytes: usize) -> Result<Reserved, Full> {
        let mut reserved = self.nothing();
        reserved.grow(bytes).map(|()| reserved)
    }

    /// Reserves bytes of a profile's budget for one thing, which always fits if it is small.
    pub fn reserve_one(&self, bytes: usize) -> Result<Reserved, Error> {
        self.part(usize::MAX).reserve(bytes).map_err(|_| profile_full())
    }

    pub fn nothing(&self) -> Reserved {
        Reserved { budget: self.clone(), bytes: 0 }
    }

    /// The whole of a body. One that breaks off is as good as one that is too large.
    pub async fn gather<Cause>(
        &self,
        chunks: impl Stream<Item = Result<impl AsRef<[u8]>, Cause>>,
    ) -> Result<Vec<u8>, Full> {
        let mut chunks = pin!(chunks);
        let mut reserved = self.nothing();
        let mut body = Vec::new();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| Full::Own)?;
            reserved.grow(chunk.as_ref().len())?;
            body.extend_from_slice(chunk.as_ref());
        }
        Ok(body)
    }

    fn accounts(&self) -> impl Iterator<Item = &Account> {
        std::iter::successors(Some(&*self.0), |part| part.whole.as_ref().map(|whole| &*whole.0))
    }
}

impl Default for ByteBudget {
    fn default() -> Self {
        Self::new(usize::MAX)
    }
}

impl Reserved {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn grow(&mut self, bytes: usize) -> Result<(), Full> {
        let own = &*self.budget.0;
        let after = |account: &Account| account.taken.load(Relaxed) + bytes;
        if after(own) > own.limit {
            return Err(Full::Own);
        }
        if after(own) > ASSURED_BYTES && self.budget.accounts().any(|it| after(it) > it.limit) {
            return Err(Full::Shared);
        }
        self.budget.accounts().for_each(|account| _ = account.taken.fetch_add(bytes, Relaxed));
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        self.budget.accounts().for_each(|account| _ = account.taken.fetch_sub(self.bytes, Relaxed));
    }
}

pub fn profile_full() -> Error {
    let mib = PROFILE_BYTES >> 20;
    let message =
        format!("this profile has {mib} MiB of unfinished or unread messages, which is the limit");
    error!(LimitReached, message, "finish or close some").retryable()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_budget_refuses_all_but_small_things_until_bytes_are_given_back() {
        let budget = ByteBudget::new(4 * ASSURED_BYTES);
        let all = budget.reserve_one(4 * ASSURED_BYTES).unwrap();
        assert!(budget.reserve_one(ASSURED_BYTES + 1).is_err());
        assert!(budget.reserve_one(ASSURED_BYTES).is_ok());
        drop(all);
        assert!(budget.reserve_one(4 * ASSURED_BYTES).is_ok());
    }
}
