//! Reading a refused request to its end. Most clients write the whole body before they read, so
//! if the connection closed on the refusal they would see a broken pipe and not its cause.

use std::{mem, time::Duration};

use axum::{
    body::{Body, BodyDataStream, HttpBody},
    extract::Request,
};
use futures::{StreamExt, TryStreamExt, future, stream};

const PATIENCE: Duration = Duration::from_secs(5);

struct Rest(BodyDataStream);

impl Drop for Rest {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let rest = mem::replace(&mut self.0, Body::empty().into_data_stream());
            tokio::spawn(tokio::time::timeout(PATIENCE, rest.try_for_each(|_| future::ok(()))));
        }
    }
}

pub async fn discard_unread(request: Request) -> Request {
    request.map(|body| {
        let mut rest = Rest(body.into_data_stream());
        Body::from_stream(stream::poll_fn(move |context| {
            // The whole of it is captured, since that is what has the destructor.
            let rest = &mut rest;
            rest.0.poll_next_unpin(context)
        }))
    })
}
