//! Reading newline-delimited messages from a byte stream, within their bounds.

use futures::{StreamExt, stream::BoxStream};
use gatepost_proto::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::frame::{Line, Parsed};
use super::outline::Outline;
use crate::domain::{ByteBudget, ProgramMask};
use crate::runtime::offload;

/// Gives what `then` makes of each parsed line. Taking the next is cancel-safe, since a line that
/// is half read or half parsed stays in the stream.
pub fn read<T: Send + 'static>(
    source: impl AsyncRead + Send + Unpin + 'static,
    shared: &ByteBudget,
    mask: Option<ProgramMask>,
    then: fn(Parsed) -> T,
) -> BoxStream<'static, T> {
    let next = move |(mut source, budget, mask): (
        BufReader<_>,
        ByteBudget,
        Option<ProgramMask>,
    )| async move {
        // A peer that floods its stream must not keep the one thread to itself.
        tokio::task::consume_budget().await;
        let (mut line, mut reserved) = (Line::Whole(Vec::new()), budget.nothing());
        loop {
            let chunk = source.fill_buf().await.ok()?;
            if chunk.is_empty() && matches!(&line, Line::Whole(bytes) if bytes.is_empty()) {
                return None;
            }
            let end = memchr::memchr(b'\n', chunk);
            let part = &chunk[..end.unwrap_or(chunk.len())];
            let is_last = end.is_some() || chunk.is_empty();
            if let Line::Whole(bytes) = &line
                && let Err(full) = reserved.grow(part.len())
            {
                (line, reserved) =
                    (Line::Dropped(Outline::of(bytes), full.into()), budget.nothing());
            }
            match &mut line {
                Line::Whole(bytes) => bytes.extend_from_slice(part),
                Line::Dropped(outline, _) => outline.feed(part),
            }
            let taken = part.len() + usize::from(end.is_some());
            source.consume(taken);
            if is_last {
                let line = match (line, mask.clone()) {
                    (Line::Whole(bytes), Some(mask)) => {
                        Line::Whole(offload(bytes.len(), move || mask.apply(bytes)).await)
                    }
                    (line, _) => line,
                };
                return Some((line.parse_then(then).await, (source, budget, mask)));
            }
        }
    };
    let start = (BufReader::new(source), shared.part(MAX_MESSAGE_BYTES), mask);
    futures::stream::unfold(start, next).fuse().boxed()
}
