//! The programs on the person's `PATH`, without the documents that lie beside them.

use std::fs::{self, DirEntry, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::platform::process::Launch;
use crate::platform::sandbox::linux::{layout::Layout, runtime};

/// Each program that is shown alone is a mount, and so is each document that is hidden.
const MAX_SINGLE_FILES: usize = 64;
const MAX_ENTRIES: usize = 2000;

/// Shows the programs in a directory of the `PATH`, and those that its links lead to.
pub fn show(layout: &mut Layout, launch: &Launch, directory: &Path) {
    let usable = Some(directory).filter(|it| it.is_absolute() && !is_windows_drive(it));
    let Some(real) = usable.and_then(|it| layout.resolve(it)).map(|it| it.real) else { return };
    // The links of the system and of a version manager lead to their own files, and are many.
    let is_complete = layout.shows(&real) && !real.starts_with("/usr/local");
    let entries = if is_complete { Vec::new() } else { entries_of(&real) };
    runtime::show_prefix(layout, &directory.join("program"));
    if real != directory {
        runtime::show_prefix(layout, &real.join("program"));
    }
    if !layout.shows(&real) {
        show_entries(layout, directory, &real, &entries);
    }
    layout.show_way_to(directory);

    // Installers such as pipx and uv put links here, to programs that lie elsewhere.
    let mut mounts_left = MAX_SINGLE_FILES;
    for link in entries.iter().filter(|it| is_link(it)).map(DirEntry::path) {
        let leads_elsewhere = fs::read_link(&link).is_ok_and(|it| it.components().count() > 1);
        let Some(target) = leads_elsewhere.then(|| link.canonicalize().ok()).flatten() else {
            continue;
        };
        if mounts_left > 0 && !layout.shows(&target) && is_program(&target) {
            runtime::show_runnable(layout, launch, &link);
            show_package_in_opt(layout, &target);
            mounts_left -= 1;
        } else {
            layout.show_way_to(&link);
        }
    }
}

fn show_entries(layout: &mut Layout, directory: &Path, real: &Path, entries: &[DirEntry]) {
    let is_for_programs = ["bin", "sbin", ".bin", "shims"].iter().any(|it| real.ends_with(it));
    let others = entries.iter().filter(|it| !is_link(it) && !is_executable(&it.path()));
    let others = Vec::from_iter(others.map(DirEntry::path));
    // Hiding a few documents takes fewer mounts than showing each program.
    let has_few_others = 2 * others.len() <= entries.len().min(MAX_SINGLE_FILES);
    if is_for_programs && entries.len() < MAX_ENTRIES && has_few_others {
        layout.show_program(real);
        others.into_iter().for_each(|it| layout.hide(it));
        return;
    }
    for program in entries.iter().filter(|it| is_program(&it.path())).take(MAX_SINGLE_FILES) {
        layout.show_program(&directory.join(program.file_name()));
        show_package_in_opt(layout, &program.path());
    }
}

/// A package under `/opt` without a `bin`, such as Chrome or Zig, has its files beside its program.
fn show_package_in_opt(layout: &mut Layout, program: &Path) {
    let directory = program.parent().unwrap_or(program);
    let is_in_package = directory.strip_prefix("/opt").is_ok_and(|it| it.iter().next().is_some());
    if is_in_package && !directory.ancestors().any(|it| it.join(".git").exists()) {
        layout.show_program(directory);
    }
}

fn is_link(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|it| it.is_symlink())
}

pub fn entries_of(directory: &Path) -> Vec<DirEntry> {
    fs::read_dir(directory).into_iter().flatten().flatten().take(MAX_ENTRIES).collect()
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

/// On some file systems every document is executable, so the content must be that of a program too.
fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    is_executable(path)
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && (start.starts_with(b"#!") || start == *b"\x7fELF")
}

/// WSL puts dozens of slow directories on the `PATH`, whose programs would run outside the sandbox.
fn is_windows_drive(directory: &Path) -> bool {
    let drive = directory.strip_prefix("/mnt").ok().and_then(|it| it.iter().next());
    drive.is_some_and(|it| it.len() == 1)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn a_bin_is_one_mount_with_its_documents_hidden_and_a_jdk_brings_its_parts() {
        let programs = ["home/bin/a", "home/bin/b", "jdk/bin/java"];
        let others = ["home/bin/notes", "jdk/lib/modules", "jdk/conf/a", "jdk/mine"];
        let disk = Disk::with(&[&programs[..], &others].concat());
        for program in programs {
            fs::set_permissions(disk.0.join(program), fs::Permissions::from_mode(0o700)).unwrap();
        }
        let launch = Launch { command: "a".into(), args: Vec::new(), env: Vec::new(), cwd: None };
        let mut layout = disk.layout(&[], &[]).unwrap();
        for directory in ["home/bin", "jdk/bin"] {
            show(&mut layout, &launch, &disk.0.join(directory));
        }
        let listed = disk.listed(&layout).join(", ").replace(" Program", "");
        assert_eq!(listed, "home/bin, home/bin/notes HiddenFile, jdk/bin, jdk/conf, jdk/lib");
    }
}
