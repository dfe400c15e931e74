//! The content type of a body, where every service would read it alike.

use http::{HeaderMap, HeaderValue, header};

use super::Cause;

pub struct MediaType {
    pub essence: String,
    pub boundary: Option<String>,
}

/// The one content type of a body that is sent as plain UTF-8.
pub fn media_type(headers: &HeaderMap) -> Result<MediaType, Cause> {
    let is_plain = |coding: &HeaderValue| {
        ["binary", "7bit", "8bit", "identity"]
            .iter()
            .any(|plain| coding.as_bytes().eq_ignore_ascii_case(plain.as_bytes()))
    };
    let codings =
        ["content-encoding", "content-transfer-encoding"].map(|name| headers.get_all(name));
    if !codings.iter().flatten().all(is_plain) {
        return Err("it is compressed or encoded");
    }
    const UNCLEAR: Cause = "it does not have one clear content type";
    let [line] = Vec::from_iter(headers.get_all(header::CONTENT_TYPE))[..] else {
        return Err(UNCLEAR);
    };
    // Strict parsers refuse `boundary=batch(1)`, which OData's own examples have.
    let mut pieces = line.to_str().map_err(|_| UNCLEAR)?.split(';').map(str::trim);
    let mut kind = MediaType {
        essence: pieces.next().unwrap_or_default().to_ascii_lowercase(),
        boundary: None,
    };
    for piece in pieces.filter(|piece| !piece.is_empty()) {
        let (name, value) = piece.split_once('=').ok_or(UNCLEAR)?;
        let value =
            value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value);
        let is_clear = match name.to_ascii_lowercase().as_str() {
            "boundary" => kind.boundary.replace(value.to_owned()).is_none() && !value.is_empty(),
            "charset" => value.eq_ignore_ascii_case("utf-8"),
            _ => !piece.to_ascii_lowercase().contains("boundary"),
        };
        if !is_clear || value.contains(['"', '\\', ',']) {
            return Err(UNCLEAR);
        }
    }
    Ok(kind)
}
