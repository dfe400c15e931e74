//! Windows. Each module has a counterpart for Unix.

pub mod detach;
pub mod manager;
pub mod signals;
pub mod socket;
pub mod tree;

use std::path::PathBuf;

/// From the system's own records: `USERNAME` is anyone's to set.
pub fn user_name() -> String {
    winsafe::GetUserName().unwrap_or_default()
}

/// Only an administrator can write there, which is not so of `ProgramData`. No variable says where.
pub fn system_policy() -> PathBuf {
    let system = PathBuf::from(winsafe::GetSystemDirectory().unwrap_or_default());
    let drive = system.ancestors().last().filter(|root| root.is_absolute());
    drive.unwrap_or(r"C:\".as_ref()).join(r"Program Files\Gatepost\policy.toml")
}
