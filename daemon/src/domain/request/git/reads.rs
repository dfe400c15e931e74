//! The POSTs of git that only read. They run unasked, so each must be just what git sends.

use std::io::Read;

use flate2::read::GzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};

use super::{
    RECEIVE_PACK, UPLOAD_PACK,
    commands::is_object_id,
    packets::{self, FLUSH, Packet},
};
use crate::domain::{
    base::{Payload, json},
    request::{Outbound, media_type::media_type, path},
};

/// The commands of protocol version 2, none of which changes the repository.
const COMMANDS: [&str; 4] = ["bundle-uri", "fetch", "ls-refs", "object-info"];
/// This holds the first line of a request, which in version 0 lists the client's capabilities.
const START_BYTES: u64 = 4096;
const MAX_COMPRESSED_START_BYTES: usize = 64 * 1024;

const LFS_BATCH: &str = "/info/lfs/objects/batch";
const LFS_MEMBERS: [&str; 5] = ["hash_algo", "objects", "operation", "ref", "transfers"];

/// `path` is that of a plain POST.
pub fn is_read(request: &Outbound, path: &str) -> bool {
    let is_read = match path.rsplit('/').next() {
        Some(UPLOAD_PACK) => has_type_of(request, UPLOAD_PACK) && is_fetch(request),
        Some(RECEIVE_PACK) => has_type_of(request, RECEIVE_PACK) && is_probe(request),
        _ => path.ends_with(LFS_BATCH) && is_lfs_download(request),
    };
    is_read && !path::names_script(path)
}

pub fn content_type_of(service: &str) -> String {
    format!("application/x-{service}-request")
}

pub fn has_type_of(request: &Outbound, service: &str) -> bool {
    Vec::from_iter(request.headers.get_all(CONTENT_TYPE)) == [&content_type_of(service)]
}

/// Before a large request, git sends an empty one to learn whether it must sign in.
fn is_probe(request: &Outbound) -> bool {
    request.body == FLUSH && !request.has_more && !request.headers.contains_key(CONTENT_ENCODING)
}

fn is_fetch(request: &Outbound) -> bool {
    match Vec::from_iter(request.headers.get_all(CONTENT_ENCODING))[..] {
        [] => is_probe(request) || begins_as_fetch(&request.body),
        [coding] if coding == "gzip" || coding == "x-gzip" => {
            let compressed = &request.body[..request.body.len().min(MAX_COMPRESSED_START_BYTES)];
            let mut start = Vec::new();
            // The stream may be cut short, and what came before the cut is enough.
            let _ = GzDecoder::new(compressed).take(START_BYTES).read_to_end(&mut start);
            begins_as_fetch(&start)
        }
        _ => false,
    }
}

fn begins_as_fetch(mut body: &[u8]) -> bool {
    let Ok(Packet::Line(line)) = packets::take(&mut body) else { return false };
    let line = str::from_utf8(line).unwrap_or_default();
    let wanted = line.strip_prefix("want ").and_then(|rest| rest.split(' ').next());
    wanted.is_some_and(is_object_id)
        || line.strip_prefix("command=").is_some_and(|command| COMMANDS.contains(&command))
}

fn is_lfs_download(request: &Outbound) -> bool {
    let is_typed = media_type(&request.headers)
        .is_ok_and(|kind| kind.essence == "application/vnd.git-lfs+json");
    let text = str::from_utf8(&request.body).ok().filter(|_| is_typed && !request.has_more);
    let Some(body) = text.and_then(|text| Payload::parse(text).ok()) else { return false };
    let members = body.object();
    json::check_unambiguous(body.get()).is_ok()
        && members.iter().all(|(name, _)| LFS_MEMBERS.contains(&&*name))
        && members.read::<String>("operation").is_some_and(|it| it == "download")
}
