//! Counting what a profile's requests and their unread answers take against its budget.

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use bytes::Bytes;
use derive_more::AsRef;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use gatepost_proto::Error;

use super::wire::ApiResult;
use crate::domain::{ByteBudget, LARGE_BYTES, Reserved, profile_full};

/// These bytes count until the HTTP server has taken the last of them.
#[derive(AsRef)]
struct Counted {
    #[as_ref([u8])]
    bytes: Bytes,
    _reserved: Reserved,
}

/// Lends the budget to whoever reads the request's body, and counts the answer.
pub async fn within_budget(
    State(budget): State<ByteBudget>,
    mut request: Request,
    next: Next,
) -> ApiResult<Response> {
    request.extensions_mut().insert(budget.clone());
    let is_read = request.method().is_safe();
    let counted = counted(&budget, next.run(request).await);
    Ok(counted.map_err(|mut error| {
        if !is_read {
            error.message += "; the request was carried out, but its answer was dropped";
            error.retryable = false;
        }
        error
    })?)
}

/// An answer of known size is refused if it does not fit. A stream breaks off where it does not.
pub fn counted(budget: &ByteBudget, response: Response) -> Result<Response, Error> {
    let budget = budget.part(usize::MAX);
    let size = response.body().size_hint().exact();
    if size.is_some_and(|size| size < LARGE_BYTES as u64) {
        return Ok(response);
    }
    let (mut head, body) = response.into_parts();
    let mut whole =
        size.map(|size| budget.reserve(size as usize)).transpose().map_err(|_| profile_full())?;
    head.headers.extend(size.map(|size| (http::header::CONTENT_LENGTH, size.into())));
    let chunks = body.into_data_stream().map(move |bytes| {
        let bytes = bytes?;
        let reserved = whole.take().map_or_else(|| budget.reserve(bytes.len()), Ok);
        let _reserved = reserved.map_err(|_| axum::Error::new(profile_full()))?;
        Ok::<_, axum::Error>(slices(Bytes::from_owner(Counted { bytes, _reserved })))
    });
    Ok(Response::from_parts(head, Body::from_stream(chunks.try_flatten())))
}

/// The HTTP server copies what it is given and lets go of it, so it gets a little at a time.
fn slices(bytes: Bytes) -> impl Stream<Item = Result<Bytes, axum::Error>> {
    let starts = (0..bytes.len()).step_by(LARGE_BYTES);
    stream::iter(starts.map(move |at| Ok(bytes.slice(at..bytes.len().min(at + LARGE_BYTES)))))
}
