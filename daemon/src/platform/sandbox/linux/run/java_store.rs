//! Java's store of authorities, the file `cacerts`.
//!
//! It is in the format JKS or PKCS #12. Java reads either at that path, and both hold the
//! certificates in clear, so a copy is always written as JKS.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rustls::RootCertStore;

const MAGIC: u32 = 0xfeed_feed;
const VERSION: u32 = 2;
const TRUSTED_ENTRY: u32 = 2;
/// The checksum of every `cacerts` is made with these two texts.
const PASSWORD: &str = "changeit";
const SALT: &str = "Mighty Aphrodite";

/// A store with the authorities of this one, and one more. Nothing if none can be read in it.
pub fn with_added(store: &[u8], added: &[u8]) -> Option<Vec<u8>> {
    let mut all = Some(certificates_in(store)).filter(|it| !it.is_empty())?;
    all.push(added);
    let mut content = [MAGIC, VERSION, all.len().try_into().ok()?].map(u32::to_be_bytes).concat();
    for (number, certificate) in all.into_iter().enumerate() {
        content.extend(TRUSTED_ENTRY.to_be_bytes());
        push_text(&mut content, &format!("authority-{number}"))?;
        // This is the time at which it was added.
        content.extend(0_u64.to_be_bytes());
        push_text(&mut content, "X.509")?;
        content.extend(u32::try_from(certificate.len()).ok()?.to_be_bytes());
        content.extend(certificate);
    }
    let password = Vec::from_iter(PASSWORD.encode_utf16().flat_map(u16::to_be_bytes));
    let checksum =
        digest(&SHA1_FOR_LEGACY_USE_ONLY, &[&password, SALT.as_bytes(), &content].concat());
    content.extend(checksum.as_ref());
    Some(content)
}

fn push_text(content: &mut Vec<u8>, text: &str) -> Option<()> {
    content.extend(u16::try_from(text.len()).ok()?.to_be_bytes());
    content.extend(text.as_bytes());
    Some(())
}

/// A certificate starts as a DER sequence whose length takes two bytes, and holds another at once.
fn certificates_in(mut rest: &[u8]) -> Vec<&[u8]> {
    let is_certificate = |der: &&[u8]| RootCertStore::empty().add((*der).into()).is_ok();
    let mut found = Vec::new();
    while !rest.is_empty() {
        let certificate = match *rest {
            [0x30, 0x82, high, low, 0x30, ..] => {
                rest.get(..4 + usize::from(u16::from_be_bytes([high, low]))).filter(is_certificate)
            }
            _ => None,
        };
        found.extend(certificate);
        rest = &rest[certificate.map_or(1, <[u8]>::len)..];
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{domain::Destination, proxy::RunAuthority};

    #[test]
    fn a_copy_keeps_each_authority_and_a_store_with_none_in_clear_is_left_alone() {
        let [own, added] = [(); 2].map(|()| {
            let host = [Destination::new("a.test", 1).unwrap()];
            let made = RunAuthority::new(&"a".parse().unwrap(), &host, jiff::Timestamp::now());
            pem::parse(made.unwrap().trusted).unwrap().into_contents()
        });
        let around = [0x30, 0x82, 0, 9, 0x30, 0x82];
        let copy = with_added(&[&around[..], &own, &around].concat(), &added).unwrap();
        assert_eq!(certificates_in(&copy), [&own, &added]);
        assert_eq!(with_added(&own[..own.len() - 1], &added), None);
    }
}
