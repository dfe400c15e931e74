//! Where the administrator's policy files are, and who the daemon runs as.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use gatepost_proto::MAX_DOCUMENT_BYTES;

pub use super::os::user_name;
use crate::domain::policy::{AdminDocument, AdminSource};

/// The system's file if there is one, and each further one whether it exists or not.
pub fn read_policies(further: &[PathBuf]) -> Vec<AdminSource> {
    // A link that leads nowhere is a policy that cannot be read.
    let is_absent = |cause: io::Error| cause.kind() == io::ErrorKind::NotFound;
    let system = Some(super::os::system_policy())
        .filter(|path| !path.symlink_metadata().is_err_and(is_absent));
    let source = |path: &PathBuf| AdminSource {
        place: path.display().to_string(),
        document: (read(path).map_err(|cause| cause.to_string()))
            .and_then(|text| AdminDocument::parse(&text).map_err(|fault| fault.to_string())),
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
