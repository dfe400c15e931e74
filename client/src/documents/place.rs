use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::At;

/// Where an entry stands.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub file: PathBuf,
    pub at: At,
}
