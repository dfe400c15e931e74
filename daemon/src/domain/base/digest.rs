use std::fmt;

use derive_more::AsRef;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A SHA-256 fingerprint, which pins a decision to what it was made about.
#[derive(
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    AsRef,
    derive_more::Debug,
)]
#[as_ref([u8])]
#[debug("{self}")]
pub struct Digest([u8; 32]);

impl Digest {
    /// What `sha256sum` gives.
    pub fn plain(text: &str) -> Self {
        Self(Sha256::digest(text).into())
    }

    /// Each part is framed by its length, so that no two lists of parts collide.
    pub fn of<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(base16ct::lower::encode_str(&self.0, &mut [0; 64]).unwrap_or_default())
    }
}
