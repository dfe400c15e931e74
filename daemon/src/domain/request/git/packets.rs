//! git's pkt-line framing, in which four hexadecimal digits give each packet's length.

pub const FLUSH: &[u8] = b"0000";
const HEAD_BYTES: usize = 4;
pub const MAX_DATA_BYTES: usize = 65520 - HEAD_BYTES;

#[derive(Debug, PartialEq)]
pub enum Packet<'a> {
    /// Without the line feed that may end it.
    Line(&'a [u8]),
    Flush,
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    CutShort,
    Malformed,
}

/// Takes one packet off the start of `rest`.
pub fn take<'a>(rest: &mut &'a [u8]) -> Result<Packet<'a>, Fault> {
    let (head, after) = rest.split_at_checked(HEAD_BYTES).ok_or(Fault::CutShort)?;
    let add =
        |length: usize, &digit: &u8| Some(length * 16 + char::from(digit).to_digit(16)? as usize);
    let length = head.iter().try_fold(0, add).ok_or(Fault::Malformed)?;
    if length == 0 {
        *rest = after;
        return Ok(Packet::Flush);
    }
    let length = length.checked_sub(HEAD_BYTES).filter(|it| (1..=MAX_DATA_BYTES).contains(it));
    let (data, after) =
        after.split_at_checked(length.ok_or(Fault::Malformed)?).ok_or(Fault::CutShort)?;
    *rest = after;
    Ok(Packet::Line(data.strip_suffix(b"\n").unwrap_or(data)))
}

/// `data` has at most [`MAX_DATA_BYTES`].
pub fn write(data: &[u8]) -> Vec<u8> {
    [format!("{:04x}", data.len() + HEAD_BYTES).as_bytes(), data].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packet_reads_back_and_a_bad_length_is_told_from_a_cut() {
        let written = [&write(b"want x\n"), FLUSH].concat();
        let mut rest = &written[..];
        assert_eq!(take(&mut rest), Ok(Packet::Line(b"want x")));
        assert_eq!(take(&mut rest), Ok(Packet::Flush));
        assert_eq!(take(&mut rest), Err(Fault::CutShort));
        assert_eq!(take(&mut &b"0009a"[..]), Err(Fault::CutShort));
        for odd in ["+005a", "0001", "0004", "ffffa", "PACK"] {
            assert_eq!(take(&mut odd.as_bytes()), Err(Fault::Malformed), "{odd}");
        }
    }
}
