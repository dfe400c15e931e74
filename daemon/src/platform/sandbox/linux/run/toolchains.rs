//! The person's toolchains, without the settings and tokens that lie beside them.
//!
//! Only the parts with programs are shown. Where a toolchain lies in the home, the rest of its
//! directory is in the private home, so its caches can be written and last.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, DirEntry, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, iter};

use crate::platform::process::Launch;
use crate::platform::sandbox::linux::layout::{Layout, Mount};
use crate::platform::sandbox::linux::{runtime, system};

/// A toolchain or a version manager whose programs look for each other in one directory.
struct Kind {
    /// The variable that names that directory.
    variable: &'static str,
    /// Where it lies otherwise. `~` is the home, and `DATA` and `CACHE` are its directories for those.
    usual: &'static str,
    parts: &'static str,
}

const fn kind(variable: &'static str, usual: &'static str, parts: &'static str) -> Kind {
    Kind { variable, usual, parts }
}

const KINDS: [Kind; 20] = [
    kind("RUSTUP_HOME", "~/.rustup", "settings.toml toolchains"),
    kind("NVM_DIR", "~/.nvm", "alias nvm-exec nvm.sh versions"),
    kind("FNM_DIR", "DATA/fnm ~/.fnm", "aliases fnm node-versions"),
    kind("VOLTA_HOME", "~/.volta", "bin layout.v3 layout.v4 tools/image tools/shared tools/user"),
    kind("BUN_INSTALL", "~/.bun", "bin install/global/node_modules"),
    kind("PNPM_HOME", "DATA/pnpm", ".tools global nodejs"),
    kind("PYENV_ROOT", "~/.pyenv", "bin libexec plugins pyenv.d shims version versions"),
    kind("UV_PYTHON_INSTALL_DIR", "DATA/uv/python", "."),
    kind("RBENV_ROOT", "~/.rbenv", "bin libexec plugins rbenv.d shims version versions"),
    kind("SDKMAN_DIR", "~/.sdkman", "candidates"),
    kind("MISE_DATA_DIR", "DATA/mise", "installs plugins shims"),
    kind("ASDF_DATA_DIR", "~/.asdf", "bin installs lib libexec plugins shims version.txt"),
    kind("ELAN_HOME", "~/.elan", "settings.toml toolchains"),
    kind("GHCUP_DIR", "~/.ghcup", "bin ghc hls"),
    kind("DOTNET_ROOT", "~/.dotnet", "dotnet host packs sdk sdk-manifests shared templates"),
    kind(
        "ANDROID_HOME",
        "",
        "build-tools cmake cmdline-tools licenses ndk platform-tools platforms",
    ),
    kind("PLAYWRIGHT_BROWSERS_PATH", "CACHE/ms-playwright", "."),
    kind(
        "HOMEBREW_PREFIX",
        "/home/linuxbrew/.linuxbrew ~/.linuxbrew",
        "Cellar bin etc/ca-certificates etc/ld.so.cache etc/openssl@3 include lib opt sbin share",
    ),
    kind("", "~", ".tool-versions"),
    kind("", "/snap", "."),
];

/// Each names a directory whose `bin` need not be on the `PATH`.
const PREFIXES: [&str; 4] = ["CONDA_PREFIX", "GOROOT", "JAVA_HOME", "VIRTUAL_ENV"];

/// Where the directory of a toolchain may have tokens.
const SETTINGS: [&str; 7] = [
    ".condarc",
    "credentials",
    "credentials.toml",
    "etc/npmrc",
    "lib/node_modules/npm/npmrc",
    "pip.conf",
    "conf/settings.xml",
];

/// Each program that is shown alone is a mount, and each link may lead to several.
const MAX_SINGLE_PROGRAMS: usize = 40;
const MAX_ENTRIES: usize = 2000;

pub struct Toolchains {
    /// What leads the programs to their toolchains, if the private home is not in the real one's place.
    pub variables: BTreeMap<String, String>,
    /// The directories that may have settings in them.
    prefixes: BTreeSet<PathBuf>,
}

pub fn show(
    layout: &mut Layout,
    launch: &Launch,
    variables: &BTreeMap<String, String>,
) -> Toolchains {
    let named = |name: &str| variables.get(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let home = layout.real_home().to_owned();
    let starts = [
        ("DATA", named("XDG_DATA_HOME").unwrap_or_else(|| home.join(".local/share"))),
        ("CACHE", named("XDG_CACHE_HOME").unwrap_or_else(|| home.join(".cache"))),
        ("~", home),
    ];
    let whole = |usual: &str| {
        let below = |(start, path): &(&str, PathBuf)| {
            Some(path.join(Path::new(usual).strip_prefix(start).ok()?))
        };
        starts.iter().find_map(below).unwrap_or_else(|| usual.into())
    };
    let mut found = Toolchains { variables: BTreeMap::new(), prefixes: BTreeSet::new() };
    for kind in &KINDS {
        let mut places =
            named(kind.variable).into_iter().chain(kind.usual.split_whitespace().map(whole));
        let Some(top) = places.find(|it| it.is_dir()) else { continue };
        for part in kind.parts.split(' ') {
            layout.show_program(&top.join(part));
        }
        if layout.home() != layout.real_home() && !kind.variable.is_empty() {
            found.variables.insert(kind.variable.to_owned(), top.to_string_lossy().into_owned());
        }
        found.prefixes.extend(versions_in(&top));
    }
    let search_path = variables.get("PATH").into_iter().flat_map(env::split_paths);
    let of_prefixes = PREFIXES.into_iter().filter_map(named).map(|it| it.join("bin"));
    for directory in BTreeSet::from_iter(search_path.chain(of_prefixes)) {
        if directory.is_absolute() && !is_windows_drive(&directory) {
            show_programs_in(layout, launch, &directory);
            found.prefixes.extend(directory.parent().map(Path::to_owned));
        }
    }
    found.prefixes.extend(named("CARGO_HOME"));
    found
}

impl Toolchains {
    /// Hides the settings that lie within a part that is shown. A grant that shows them is meant.
    pub fn hide_settings(&self, layout: &mut Layout) {
        let files = self.prefixes.iter().flat_map(|it| SETTINGS.map(|name| it.join(name)));
        for file in files.filter(|it| it.is_file()).filter_map(|it| it.canonicalize().ok()) {
            let is_shown = matches!(layout.mount_of(&file), Some((_, Mount::Program)));
            if is_shown && system::may_hold_secret(&file) {
                layout.hide(file);
            }
        }
    }
}

/// The directories of the versions that a version manager has installed.
fn versions_in(top: &Path) -> Vec<PathBuf> {
    let below = |directory: PathBuf| entries_of(&directory).into_iter().map(|it| it.path());
    let holders = ["versions", "versions/node", "installs/node", "installs/nodejs"];
    let holders = holders.into_iter().chain(["tools/image/node", "candidates/maven"]);
    let of_fnm = below(top.join("node-versions")).map(|it| it.join("installation"));
    holders.flat_map(|it| below(top.join(it))).chain(of_fnm).collect()
}

/// Shows a directory of the `PATH` if it has only programs, and otherwise each of its programs alone.
fn show_programs_in(layout: &mut Layout, launch: &Launch, directory: &Path) {
    let Some(real) = layout.resolve(directory).map(|it| it.real) else { return };
    let is_systems =
        ["/usr/bin", "/usr/sbin", "/bin", "/sbin"].iter().any(|it| real == Path::new(it));
    if is_systems || real.ends_with("shims") && layout.shows(&real) {
        return layout.show_way_to(directory);
    }
    for start in iter::once(directory).chain((real != directory).then_some(&*real)) {
        runtime::show_prefix(layout, &start.join("program"));
    }
    let entries = entries_of(&real);
    let is_link = |entry: &DirEntry| entry.file_type().is_ok_and(|it| it.is_symlink());
    if !layout.shows(&real) {
        let is_for_programs = ["bin", "sbin", ".bin", "shims"].iter().any(|it| real.ends_with(it));
        let is_harmless = |entry: &DirEntry| is_link(entry) || is_executable(&entry.path());
        if is_for_programs && entries.len() < MAX_ENTRIES && entries.iter().all(is_harmless) {
            layout.show_program(&real);
        } else {
            let programs = entries.iter().map(DirEntry::path).filter(|it| is_program(it));
            for program in programs.take(MAX_SINGLE_PROGRAMS) {
                layout.show_program(&directory.join(program.file_name().unwrap_or_default()));
            }
        }
    }
    layout.show_way_to(directory);
    // Installers such as pipx and uv put links here, to programs that lie elsewhere.
    let leads_elsewhere = |link: &PathBuf| {
        let target = fs::read_link(link).unwrap_or_default();
        target.components().count() > 1
    };
    let links = entries.iter().filter(|it| is_link(it)).map(DirEntry::path).filter(leads_elsewhere);
    let mut shown = 0;
    for link in links {
        let Ok(target) = link.canonicalize() else { continue };
        if shown < MAX_SINGLE_PROGRAMS && !layout.shows(&target) && is_program(&target) {
            runtime::show_runnable(layout, launch, &link);
            shown += 1;
        } else {
            layout.show_way_to(&link);
        }
    }
}

fn entries_of(directory: &Path) -> Vec<DirEntry> {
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
