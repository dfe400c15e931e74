//! Reading a refused request to its end. Most clients write the whole body before they read, so
//! if the connection closed on the refusal they would see a broken pipe and not its cause.

use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::Request;
use futures::{StreamExt, TryStreamExt, future, stream};

const DISCARD_TIME: Duration = Duration::from_secs(5);

pub async fn discard_unread(request: Request) -> Request {
    let discard = |rest: BodyDataStream| {
        if !rest.is_end_stream() {
            tokio::spawn(tokio::time::timeout(DISCARD_TIME, rest.try_for_each(|_| future::ok(()))));
        }
    };
    request.map(|body| {
        let mut rest = scopeguard::guard(body.into_data_stream(), discard);
        Body::from_stream(stream::poll_fn(move |context| rest.poll_next_unpin(context)))
    })
}
