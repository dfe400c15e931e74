//! A request's body that is passed on while it still arrives.

use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use futures::stream::{self, BoxStream, Fuse};
use futures::{Stream, StreamExt};
use gatepost_proto::{Error, Result};
use parking_lot::Mutex;

use crate::domain::{ByteBudget, FieldWatch, Outbound, Reserved, forbidden, profile_full};

/// A service refuses a token after the head, by when no more than the sockets' buffers has left.
const MAX_KEPT_BYTES: usize = 8 * 1024 * 1024;

/// Owns the part of a body that the gate has not read. It keeps the start of what it has passed
/// on, so that the request can be sent again with a new token.
#[derive(Clone)]
pub struct Upload(Arc<Mutex<State>>);

struct State {
    rest: Fuse<BoxStream<'static, Result<Bytes>>>,
    watch: Option<FieldWatch>,
    /// Absent once more has been passed on than can be kept.
    kept: Option<(Vec<Bytes>, Reserved)>,
    /// Rises with each sending. Only the latest may read.
    turn: usize,
    waiting: Option<Waker>,
    failure: Option<Error>,
}

impl Upload {
    pub fn new(
        body: impl Stream<Item = Result<Bytes>> + Send + 'static,
        budget: &ByteBudget,
    ) -> Self {
        Self(Arc::new(Mutex::new(State {
            rest: body.boxed().fuse(),
            watch: None,
            kept: Some((Vec::new(), budget.part(MAX_KEPT_BYTES).nothing())),
            turn: 0,
            waiting: None,
            failure: None,
        })))
    }

    /// Reads on into the request, until that has more than `limit` bytes or the whole body.
    pub async fn read_ahead(
        &self,
        request: &mut Outbound,
        limit: usize,
        reserved: &mut Reserved,
    ) -> Result<()> {
        let mut read = Vec::from(std::mem::take(&mut request.body));
        while request.has_more && read.len() <= limit {
            match self.next().await.transpose()? {
                Some(piece) => {
                    reserved.grow(piece.len()).map_err(|_| profile_full())?;
                    read.extend_from_slice(&piece);
                }
                None => request.has_more = false,
            }
        }
        request.body = read.into();
        self.0.lock().watch = request.field_watch();
        Ok(())
    }

    /// Many programs read no answer before they have sent all.
    pub async fn discard(self) {
        self.0.lock().take_turn();
        while let Some(Ok(_)) = self.next().await {}
    }

    /// Why the body ended early, if that was not the service's doing.
    pub fn failure(&self) -> Option<Error> {
        self.0.lock().failure.clone()
    }

    /// The whole body, beginning with `start`. Nothing if an earlier sending has taken too much of it.
    pub(super) fn send_from(
        &self,
        start: Bytes,
    ) -> Option<impl Stream<Item = Result<Bytes>> + use<>> {
        let mut state = self.0.lock();
        let sent_before = state.kept.as_ref()?.0.clone();
        let turn = state.take_turn();
        let upload = self.clone();
        let rest = stream::poll_fn(move |context| upload.0.lock().pass_on(turn, context));
        Some(stream::iter([start].into_iter().chain(sent_before).map(Ok)).chain(rest))
    }

    async fn next(&self) -> Option<Result<Bytes>> {
        std::future::poll_fn(|context| self.0.lock().rest.poll_next_unpin(context)).await
    }
}

impl State {
    /// An earlier sending is woken, so that its connection ends.
    fn take_turn(&mut self) -> usize {
        self.waiting.take().into_iter().for_each(Waker::wake);
        self.turn += 1;
        self.turn
    }

    /// A body that has failed never ends as if it were whole.
    fn pass_on(&mut self, turn: usize, context: &mut Context<'_>) -> Poll<Option<Result<Bytes>>> {
        if turn != self.turn || self.failure.is_some() {
            return Poll::Ready(Some(Err(Error::internal("this sending was given up"))));
        }
        self.waiting = Some(context.waker().clone());
        let piece = ready!(self.rest.poll_next_unpin(context));
        let piece = piece.map(|piece| piece.and_then(|piece| self.check_and_keep(piece)));
        self.failure = piece.as_ref().and_then(|it| it.as_ref().err()).cloned();
        Poll::Ready(piece)
    }

    fn check_and_keep(&mut self, piece: Bytes) -> Result<Bytes> {
        if self.watch.as_mut().is_some_and(|watch| watch.finds_override(&piece)) {
            let message = "the request was broken off, since a late field of its body, such as \
                _method, may name another method than the one that was allowed";
            return Err(forbidden(message.to_owned()));
        }
        self.kept = self.kept.take().and_then(|(mut pieces, mut reserved)| {
            reserved.grow(piece.len()).ok()?;
            // A piece may hold on to a much larger buffer.
            pieces.push(Bytes::copy_from_slice(&piece));
            Some((pieces, reserved))
        });
        Ok(piece)
    }
}

#[cfg(test)]
mod tests {
    use futures::TryStreamExt;
    use http::Method;

    use super::*;

    async fn begun(pieces: Vec<Bytes>) -> (Upload, Outbound) {
        let budget = ByteBudget::default();
        let upload = Upload::new(stream::iter(pieces).map(Ok), &budget);
        let get = Outbound::get("https://a.test/".parse().unwrap());
        let mut request = Outbound { method: Method::POST, has_more: true, ..get };
        upload.read_ahead(&mut request, 0, &mut budget.nothing()).await.unwrap();
        (upload, request)
    }

    #[tokio::test]
    async fn a_second_sending_has_the_whole_body_and_ends_the_first() {
        let (upload, request) = begun(["a", "b", "c"].map(Bytes::from).into()).await;
        let mut first = upload.send_from(request.body.clone()).unwrap();
        assert_eq!(first.by_ref().take(2).count().await, 2);
        let second = upload.send_from(request.body).unwrap();
        assert!(first.next().await.unwrap().is_err());
        assert_eq!(second.try_collect::<Vec<_>>().await.unwrap(), ["a", "b", "c"]);
    }

    #[tokio::test]
    async fn a_body_of_which_too_much_has_left_is_not_sent_again() {
        let (upload, request) = begun(vec![vec![b'='; MAX_KEPT_BYTES / 2].into(); 4]).await;
        assert_eq!(upload.send_from(request.body.clone()).unwrap().count().await, 4);
        assert!(upload.send_from(request.body).is_none());
    }

    #[tokio::test]
    async fn a_late_method_field_never_leaves() {
        let (upload, request) = begun(["a=1", "&_method=DELETE"].map(Bytes::from).into()).await;
        let sent = upload.send_from(request.body).unwrap().take(3).map(|it| it.is_ok());
        assert_eq!(sent.collect::<Vec<_>>().await, [true, false, false]);
        assert!(upload.failure().is_some());
    }
}
