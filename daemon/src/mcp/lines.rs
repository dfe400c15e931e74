//! Reading newline-delimited messages from a byte stream, within their bounds.

use futures::{StreamExt, stream::BoxStream};
use gatepost_proto::MAX_MESSAGE_BYTES;
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use super::frame::Outline;
use crate::domain::room::{Full, PROFILE_BYTES, Room, Taken};

pub enum Line {
    Text(String),
    /// The outline of a line that was dropped, and what was wrong with it.
    Unusable(String, Fault),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    TooLarge,
    NoRoom,
    NotJson,
}

impl From<Full> for Fault {
    fn from(full: Full) -> Self {
        if full == Full::Own { Self::TooLarge } else { Self::NoRoom }
    }
}

impl Fault {
    pub fn describe(self) -> String {
        match self {
            Self::TooLarge => {
                format!("is larger than the limit of {} MiB", MAX_MESSAGE_BYTES >> 20)
            }
            Self::NoRoom => format!(
                "came while its profile had {} MiB of unfinished or unread messages, which is the limit",
                PROFILE_BYTES >> 20
            ),
            Self::NotJson => "is not a JSON-RPC message in UTF-8".to_owned(),
        }
    }
}

impl Line {
    pub fn from_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(
            |error| Self::Unusable(Outline::of(error.as_bytes()).text(), Fault::NotJson),
            Self::Text,
        )
    }
}

/// Taking the next line is cancel-safe: a half-read one stays in the stream.
pub fn read(
    source: impl AsyncRead + Send + Unpin + 'static,
    shared: &Room,
) -> BoxStream<'static, Line> {
    let next = async |(mut source, room): (BufReader<_>, Room)| {
        let mut line = Partial::Kept(Vec::new(), room.nothing());
        loop {
            let chunk = source.fill_buf().await.ok()?;
            if chunk.is_empty() && matches!(&line, Partial::Kept(bytes, _) if bytes.is_empty()) {
                return None;
            }
            let end = memchr::memchr(b'\n', chunk);
            let (part, is_last) =
                (&chunk[..end.unwrap_or(chunk.len())], end.is_some() || chunk.is_empty());
            line.extend(part);
            let taken = part.len() + usize::from(end.is_some());
            source.consume(taken);
            if is_last {
                return Some((line.finish(), (source, room)));
            }
        }
    };
    let start = (BufReader::new(source), shared.part(MAX_MESSAGE_BYTES));
    futures::stream::unfold(start, next).fuse().boxed()
}

enum Partial {
    Kept(Vec<u8>, Taken),
    Dropped(Outline, Full),
}

impl Partial {
    fn extend(&mut self, part: &[u8]) {
        if let Self::Kept(bytes, taken) = self
            && let Err(full) = taken.grow(part.len())
        {
            *self = Self::Dropped(Outline::of(bytes), full);
        }
        match self {
            Self::Kept(bytes, _) => bytes.extend_from_slice(part),
            Self::Dropped(outline, _) => outline.feed(part),
        }
    }

    fn finish(self) -> Line {
        match self {
            Self::Kept(bytes, _) => Line::from_bytes(bytes),
            Self::Dropped(outline, full) => Line::Unusable(outline.text(), full.into()),
        }
    }
}
