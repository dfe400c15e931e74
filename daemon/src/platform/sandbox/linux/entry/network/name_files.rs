//! The files from which the resolvers inside a sandbox learn how to look a name up.

use std::{fs, io, path::Path};

/// `/etc` is read-only by the time that the entry runs, so it has links to this directory.
pub const DIRECTORY: &str = "/dev/gatepost/etc";
pub const NAMES: [&str; 3] = ["hosts", "nsswitch.conf", "resolv.conf"];

pub fn write() -> io::Result<()> {
    // With one address for localhost, a server and its client agree on it, and a refusal comes once.
    let hosts = format!("127.0.0.1 localhost\n127.0.0.1 {}\n::1 ip6-localhost\n", own_name());
    let contents = [&hosts, "hosts: files dns\n", "nameserver 127.0.0.1\n"];
    let directory = Path::new(DIRECTORY);
    fs::create_dir_all(directory)?;
    NAMES.iter().zip(contents).try_for_each(|(name, text)| fs::write(directory.join(name), text))
}

/// Java, for one, looks the machine's own name up, and listens at the address that it gets.
pub fn own_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
