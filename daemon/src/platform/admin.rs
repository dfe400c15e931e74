//! Where the administrator's policy files are, and who the daemon runs as.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use gatepost_proto::MAX_DOCUMENT_BYTES;

use super::descriptors;
pub use super::os::user_name;
use crate::domain::policy::{AdminDocument, AdminSource};

/// The system's file if there is one, and each further one whether it exists or not. Having no
/// descriptor to read one with says nothing about it, so it then stays as it is `known`.
pub fn read_policies(further: &[PathBuf], known: &[AdminSource]) -> Vec<AdminSource> {
    // A link that leads nowhere is a policy that cannot be read.
    let is_absent = |cause: io::Error| cause.kind() == io::ErrorKind::NotFound;
    let system = Some(super::os::system_policy())
        .filter(|path| !path.symlink_metadata().is_err_and(is_absent));
    let source = |path: &PathBuf| {
        let place = path.display().to_string();
        let document = match (read(path), known.iter().find(|known| known.place == place)) {
            (Ok(text), _) => AdminDocument::parse(&text).map_err(|fault| fault.to_string()),
            (Err(cause), Some(known)) if descriptors::ran_out(&cause) => known.document.clone(),
            (Err(cause), _) => Err(cause.to_string()),
        };
        AdminSource { place, document }
    };
    system.iter().chain(further).map(source).collect()
}

fn read(path: &Path) -> io::Result<String> {
    let metadata = path.metadata()?;
    if !metadata.is_file() || metadata.len() > MAX_DOCUMENT_BYTES as u64 {
        return Err(io::Error::other("it is not a regular file of at most 1 MiB"));
    }
    let mut text = String::new();
    File::open(path)?.read_to_string(&mut text).map(|_| text)
}
