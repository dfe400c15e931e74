//! The person's toolchains, without the settings and tokens that lie beside them.
//!
//! Only the parts with programs are shown. Where a toolchain lies in the home, the rest of its
//! directory is in the private home, so its caches can be written and last.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::path::{Path, PathBuf};

use super::search_path::{self, entries_of};
use crate::platform::process::Launch;
use crate::platform::sandbox::linux::layout::{Layout, Mount};
use crate::platform::sandbox::linux::system;

/// A toolchain or a version manager whose programs look for each other in one directory.
struct Toolchain {
    /// The variable that names that directory.
    variable: &'static str,
    /// Where it lies otherwise. `~` is the home, and `DATA` and `CACHE` are its directories for those.
    usual: &'static str,
    /// The entries of that directory that hold programs, with spaces between them.
    parts: &'static str,
}

const fn toolchain(variable: &'static str, usual: &'static str, parts: &'static str) -> Toolchain {
    Toolchain { variable, usual, parts }
}

const KNOWN: [Toolchain; 21] = [
    toolchain("RUSTUP_HOME", "~/.rustup", "settings.toml toolchains"),
    toolchain("NVM_DIR", "~/.nvm", "alias nvm-exec nvm.sh versions"),
    toolchain("FNM_DIR", "DATA/fnm ~/.fnm", "aliases fnm node-versions"),
    toolchain(
        "VOLTA_HOME",
        "~/.volta",
        "bin layout.v3 layout.v4 tools/image tools/shared tools/user",
    ),
    toolchain("BUN_INSTALL", "~/.bun", "bin install/global/node_modules"),
    toolchain("PNPM_HOME", "DATA/pnpm", ".tools global nodejs"),
    toolchain("PYENV_ROOT", "~/.pyenv", "bin libexec plugins pyenv.d shims version versions"),
    toolchain("UV_PYTHON_INSTALL_DIR", "DATA/uv/python", "."),
    toolchain("RBENV_ROOT", "~/.rbenv", "bin libexec plugins rbenv.d shims version versions"),
    toolchain("SDKMAN_DIR", "~/.sdkman", "candidates"),
    toolchain("MISE_DATA_DIR", "DATA/mise", "installs plugins shims"),
    toolchain("ASDF_DATA_DIR", "~/.asdf", "bin installs lib libexec plugins shims version.txt"),
    toolchain("ELAN_HOME", "~/.elan", "settings.toml toolchains"),
    toolchain("GHCUP_DIR", "~/.ghcup", "bin ghc hls"),
    toolchain("DOTNET_ROOT", "~/.dotnet", "dotnet host packs sdk sdk-manifests shared templates"),
    toolchain(
        "ANDROID_HOME",
        "",
        "build-tools cmake cmdline-tools licenses ndk platform-tools platforms",
    ),
    toolchain("PLAYWRIGHT_BROWSERS_PATH", "CACHE/ms-playwright", "."),
    toolchain(
        "HOMEBREW_PREFIX",
        "/home/linuxbrew/.linuxbrew ~/.linuxbrew",
        "Cellar bin etc/ca-certificates etc/ld.so.cache etc/openssl@3 include lib opt sbin share",
    ),
    toolchain("", "~", ".tool-versions"),
    toolchain("", "~/.config/mise", "config.toml"),
    toolchain("", "/snap", "."),
];

/// Each names a directory whose `bin` need not be on the `PATH`.
const PREFIXES: [&str; 4] = ["CONDA_PREFIX", "GOROOT", "JAVA_HOME", "VIRTUAL_ENV"];

/// Where the directory of a toolchain may have tokens.
const SETTINGS: [&str; 8] = [
    ".condarc",
    "config.toml",
    "credentials",
    "credentials.toml",
    "etc/npmrc",
    "lib/node_modules/npm/npmrc",
    "pip.conf",
    "conf/settings.xml",
];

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
    for toolchain in &KNOWN {
        let mut places = named(toolchain.variable)
            .into_iter()
            .chain(toolchain.usual.split_whitespace().map(whole));
        let Some(top) = places.find(|it| it.is_dir()) else { continue };
        for part in toolchain.parts.split(' ') {
            layout.show_program(&top.join(part));
        }
        // Its programs write locks and downloads there, also where that is not in the private home.
        let real = layout.resolve(&top).map(|it| it.real).filter(|it| !layout.holds_real_home(it));
        if let Some(real) = real.filter(|it| layout.mount_of(it).is_none()) {
            layout.insert(real, Mount::Scratch);
        }
        if layout.home() != layout.real_home() && !toolchain.variable.is_empty() {
            found
                .variables
                .insert(toolchain.variable.to_owned(), top.to_string_lossy().into_owned());
        }
        found.prefixes.extend(versions_in(&top));
        found.prefixes.insert(top);
    }
    let on_path = variables.get("PATH").into_iter().flat_map(env::split_paths);
    let of_prefixes = PREFIXES.into_iter().filter_map(named).map(|it| it.join("bin"));
    for directory in BTreeSet::from_iter(on_path.chain(of_prefixes)) {
        search_path::show(layout, launch, &directory);
        found.prefixes.extend(directory.parent().map(Path::to_owned));
    }
    found.prefixes.extend(named("CARGO_HOME"));
    found
}

impl Toolchains {
    /// Hides the settings that lie within a part that is shown. Those under a grant stay.
    pub fn hide_settings(&self, layout: &mut Layout) {
        let files = self.prefixes.iter().flat_map(|it| SETTINGS.map(|name| it.join(name)));
        for file in files.filter(|it| it.is_file()).filter_map(|it| it.canonicalize().ok()) {
            let Some((mount, Mount::Program)) = layout.mount_of(&file) else { continue };
            match (system::may_hold_secret(&file), mount == file) {
                (false, _) => {}
                (true, true) => layout.remove(&file),
                (true, false) => layout.hide(file),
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
