//! What becomes of a runner's options when its package is installed.

use super::Runner;
use crate::domain::base::is_among;

#[derive(Clone, Copy)]
pub enum Use {
    Dropped,
    DroppedWithValue,
    Kept,
    KeptWithValue,
    NamesPackage,
    RunsInBun,
}

/// Each use with the options that have it.
type Table = &'static [(Use, &'static str)];

const OF_ALL: Table = &[(Use::Dropped, "-q --quiet --verbose --offline --no-progress --no-color")];
const OF_NPM: Table = &[
    (Use::NamesPackage, "-p --package"),
    (Use::DroppedWithValue, "--loglevel --logs-dir --logs-max"),
    (
        Use::Dropped,
        "-y --yes --no -s --silent -d -dd -ddd --progress --color --no-install --prefer-offline \
         --prefer-online --ignore-existing --ignore-scripts --fund --no-fund --audit --no-audit \
         --update-notifier --no-update-notifier --no-save --no-package-lock --unicode --no-unicode",
    ),
    (Use::Kept, "--legacy-peer-deps -f --force --strict-ssl --no-strict-ssl --no-optional"),
    (
        Use::KeptWithValue,
        "--registry --userconfig --cache --before --min-release-age --cafile --proxy --https-proxy \
         --noproxy --omit --fetch-retries --fetch-timeout",
    ),
];
const OF_BUN: Table = &[
    (Use::NamesPackage, "-p --package"),
    (Use::RunsInBun, "-b --bun"),
    (Use::Dropped, "-y --yes --silent --no-install --ignore-scripts --trust"),
    (Use::KeptWithValue, "--registry --cafile"),
];
const OF_PNPM: Table = &[
    (Use::NamesPackage, "--package"),
    (Use::Dropped, "-y --yes -s --silent --color --use-stderr --ignore-workspace --prefer-offline"),
    (Use::DroppedWithValue, "--loglevel --reporter --allow-build"),
    (Use::KeptWithValue, "--registry --userconfig"),
];
const OF_YARN: Table = &[(Use::NamesPackage, "-p --package")];
const OF_UV: Table = &[
    (Use::NamesPackage, "--from"),
    (
        Use::DroppedWithValue,
        "--link-mode --color --refresh-package --reinstall-package -P --upgrade-package",
    ),
    (
        Use::Dropped,
        "--isolated --no-env-file --no-build --compile-bytecode --refresh --reinstall -U --upgrade \
         -v -vv -qq",
    ),
    (
        Use::Kept,
        "-n --no-cache --no-index --no-config --no-sources --native-tls --system-certs \
         --managed-python --no-managed-python --no-python-downloads",
    ),
    (
        Use::KeptWithValue,
        "-w --with --with-requirements -c --constraints -b --build-constraints --overrides -p --python \
         --python-preference --index --default-index -i --index-url --extra-index-url -f --find-links \
         --index-strategy --keyring-provider --resolution --prerelease --fork-strategy --exclude-newer \
         --exclude-newer-package --cache-dir --allow-insecure-host --config-file --torch-backend",
    ),
];
const OF_PIPX: Table = &[
    (Use::NamesPackage, "--spec"),
    (Use::Dropped, "-v --no-cache"),
    (Use::KeptWithValue, "--python -i --index-url --with"),
];

/// An option that is not known may change what runs, so it is not guessed at.
pub fn use_of(runner: Runner, option: &str) -> Option<Use> {
    let own = match runner {
        Runner::Npx | Runner::NpmExec
            if option.starts_with("--@") && option.ends_with(":registry") =>
        {
            return Some(Use::KeptWithValue);
        }
        Runner::Npx | Runner::NpmExec => OF_NPM,
        Runner::Bun => OF_BUN,
        Runner::Pnpm => OF_PNPM,
        Runner::Yarn => OF_YARN,
        Runner::Uv => OF_UV,
        Runner::Pipx => OF_PIPX,
    };

    own.iter()
        .chain(OF_ALL)
        .find(|(_, options)| is_among(options, option))
        .map(|(its_use, _)| *its_use)
}

/// Whether the installer can run behind a wrapper with this argument. Another option could, for
/// example, move the install into a project's directory.
pub fn is_known_to_wrappers(word: &str) -> bool {
    !word.starts_with('-') || ["--", "-q", "--quiet", "--silent", "-y", "--yes"].contains(&word)
}
