//! The commands at the start of a push's body, and the report that answers them.
//!
//! The service reads the same bytes with another parser, so only what git itself writes is read.

use gatepost_proto::text;

use super::packets::{self, FLUSH, Fault, MAX_DATA_BYTES, Packet};
use crate::domain::{
    call::{RefChange, RefUpdate},
    request::Cause,
};

const MAX_REFS: usize = 20_000;
const MAX_NAME_BYTES: usize = 1024;
const MAX_OPTIONS: usize = 256;
const MAX_REASON_BYTES: usize = 1000;
/// The lengths of an object's id in SHA-1 and in SHA-256.
const ID_LENGTHS: [usize; 2] = [40, 64];
pub const PACK: &[u8] = b"PACK";
/// The number of the side band that carries the report.
const DATA_BAND: u8 = 1;

const MALFORMED: Cause = "its commands are malformed";

pub struct Commands {
    /// In the order in which they were sent.
    pub updates: Vec<RefUpdate>,
    pub options: Vec<String>,
    capabilities: String,
}

impl Commands {
    /// `body` may end anywhere after the commands and the options.
    pub fn read(mut body: &[u8]) -> Result<Self, Cause> {
        let mut updates = Vec::<RefUpdate>::new();
        let mut capabilities = "";
        while let Some(mut line) = next_line(&mut body)? {
            if updates.is_empty() {
                if line.strip_prefix("shallow ").is_some_and(is_object_id) {
                    continue;
                }
                (line, capabilities) = line.split_once('\0').unwrap_or((line, ""));
            }
            if line == "push-cert" {
                return Err("it is signed");
            }
            updates.push(update(line)?);
            if updates.len() > MAX_REFS {
                return Err("it has more than 20,000 refs");
            }
        }
        let id_length = updates.first().ok_or("it has no commands")?.ids[0].len();
        if updates.iter().flat_map(|it| &it.ids).any(|id| id.len() != id_length) {
            return Err(MALFORMED);
        }
        let mut options = Vec::new();
        // Some servers find a capability anywhere in the list, and not only as a word.
        if capabilities.contains("push-options") {
            while let Some(option) = next_line(&mut body)? {
                if options.len() == MAX_OPTIONS || option.contains(char::is_control) {
                    return Err("it has too many options, or a control character in one");
                }
                options.push(option.to_owned());
            }
        }
        if !body.starts_with(PACK) && !PACK.starts_with(body) {
            return Err("what follows its commands is no pack");
        }
        Ok(Self { updates, options, capabilities: capabilities.to_owned() })
    }

    /// The answer that rejects every ref. Nothing if the client asked for no report.
    pub fn refusal(&self, reason: &str) -> Option<Vec<u8>> {
        if !self.asks_for("report-status") && !self.asks_for("report-status-v2") {
            return None;
        }
        let reason = text::visible(&Vec::from_iter(reason.split_whitespace()).join(" "));
        let reason = match &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)] {
            // The protocol allows neither as a reason.
            "" | "ok" => "refused",
            reason => reason,
        };
        let mut report = packets::write(b"unpack ok\n");
        for update in &self.updates {
            report.extend(packets::write(format!("ng {} {reason}\n", update.name).as_bytes()));
        }
        report.extend(FLUSH);
        if !self.asks_for("side-band-64k") {
            return Some(report);
        }
        let in_band = |piece: &[u8]| packets::write(&[&[DATA_BAND], piece].concat());
        Some(report.chunks(MAX_DATA_BYTES - 1).flat_map(in_band).chain(FLUSH.to_vec()).collect())
    }

    fn asks_for(&self, capability: &str) -> bool {
        self.capabilities.split(' ').any(|it| it == capability)
    }
}

/// Nothing at the flush that ends a list.
fn next_line<'a>(body: &mut &'a [u8]) -> Result<Option<&'a str>, Cause> {
    match packets::take(body) {
        Ok(Packet::Line(line)) => str::from_utf8(line).map(Some).map_err(|_| MALFORMED),
        Ok(Packet::Flush) => Ok(None),
        Err(Fault::CutShort) => Err("its commands do not end within what was read"),
        Err(Fault::Malformed) => Err(MALFORMED),
    }
}

fn update(line: &str) -> Result<RefUpdate, Cause> {
    let (old, rest) = line.split_once(' ').ok_or(MALFORMED)?;
    let (new, name) = rest.split_once(' ').ok_or(MALFORMED)?;
    if !is_object_id(old) || !is_object_id(new) {
        return Err(MALFORMED);
    }
    if !is_ref_name(name) {
        return Err("a ref's name is not valid");
    }
    let is_zero = |id: &str| id.bytes().all(|digit| digit == b'0');
    let change = match (is_zero(old), is_zero(new)) {
        (_, true) => RefChange::Delete,
        (true, false) => RefChange::Create,
        (false, false) => RefChange::Update,
    };
    Ok(RefUpdate { change, name: name.to_owned(), ids: [old, new].map(str::to_owned) })
}

pub fn is_object_id(text: &str) -> bool {
    ID_LENGTHS.contains(&text.len())
        && text.bytes().all(|it| matches!(it, b'0'..=b'9' | b'a'..=b'f'))
}

/// By the rules of `git check-ref-format`, and under `refs/`.
pub fn is_ref_name(name: &str) -> bool {
    let is_component =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    name.starts_with("refs/")
        && name.len() <= MAX_NAME_BYTES
        && name.split('/').all(is_component)
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !name.contains("..")
        && !name.contains("@{")
        && !name.ends_with('.')
}
