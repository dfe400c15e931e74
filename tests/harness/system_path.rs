//! The programs that a test may start by name.

use std::{env, fs, io::ErrorKind, os::unix::fs::symlink, path::Path, sync::LazyLock};

use super::source_file;

/// POSIX guarantees each of these. A plain `cargo test` finds no others, whatever the machine has.
const POSIX_UTILITIES: &str = "awk cat chmod cp date dirname echo env false find grep head id ln ls mkdir \
                               mkfifo mv printf rm sed sh sleep tee test touch tr true";

/// The directories that follow Gatepost's own on a test's `PATH`.
pub static SYSTEM_PATH: LazyLock<String> = LazyLock::new(|| {
    if cfg!(feature = "_components") {
        format!("{}:/usr/bin:/bin", source_file("tests/components/installed/bin"))
    } else {
        link_posix_utilities()
    }
});

fn link_posix_utilities() -> String {
    let links = concat!(env!("CARGO_TARGET_TMPDIR"), "/posix");
    fs::create_dir_all(links).unwrap();
    let path = format!("/usr/bin:/bin:{}", env::var("PATH").unwrap_or_default());
    for name in POSIX_UTILITIES.split(' ') {
        let found =
            env::split_paths(&path).map(|directory| directory.join(name)).find(|it| it.is_file());
        let found = found.unwrap_or_else(|| panic!("{name} is not on the PATH"));
        if let Err(cause) = symlink(found, Path::new(links).join(name)) {
            assert_eq!(cause.kind(), ErrorKind::AlreadyExists, "{cause}");
        }
    }
    links.to_owned()
}
