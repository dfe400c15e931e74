//! The machine's programs and their settings, without its keys and passwords.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::layout::Layout;
use crate::platform::files;

pub const SYSTEM: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix/store", "/gnu/store"];

/// These parts of `/etc` hold no secret.
const PUBLIC: &str = "alternatives ca-certificates crypto-policies debian_version fonts group ld.so.cache \
    localtime mime.types os-release passwd pki/ca-trust pki/java pki/tls/cert.pem pki/tls/certs \
    pki/tls/openssl.cnf protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf timezone";

/// The settings that runtimes keep in `/etc`. A `*` stands for a version. Some of their files may
/// have a password in them.
const OF_RUNTIMES: &str = "ImageMagick-* R ant.conf chromium chromium-browser chromium.d clang dotnet \
    firefox firefox-esr ghostscript gradle groovy java java-* jvm libreoffice lua* maven mono npmrc \
    papersize perl php php.d php.ini pip.conf postgresql-common python3 python3.* texmf uv";

/// The files among them in which people put a registry's or a proxy's password.
const WITH_PASSWORDS: &str =
    "gradle.properties net.properties npmrc php.ini pip.conf settings.xml uv.toml";
const KEY_ENDINGS: [&str; 8] =
    [".jks", ".key", ".keystore", ".p12", ".password", ".pem", ".pfx", "settings-security.xml"];
const MAX_FILES_OF_RUNTIME: usize = 400;

/// These name the authorities that a program is to trust.
const AUTHORITIES: &str = "AWS_CA_BUNDLE CURL_CA_BUNDLE DENO_CERT GIT_SSL_CAINFO NIX_SSL_CERT_FILE \
    NODE_EXTRA_CA_CERTS PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE";

/// Shows the system's programs and settings, and the authorities that the variables name.
pub fn show<'a>(layout: &mut Layout, variable: impl Fn(&str) -> Option<&'a str>) {
    let etc = Path::new("/etc");
    let public = PUBLIC.split_whitespace().map(|name| etc.join(name));
    let authorities = AUTHORITIES.split_whitespace().filter_map(variable);
    let authorities = authorities.flat_map(env::split_paths).filter(|it| it.is_absolute());
    for path in SYSTEM.into_iter().map(PathBuf::from).chain(public).chain(authorities) {
        layout.show_program(&path);
    }
    for path in settings_of_runtimes(etc) {
        layout.show_program(&path);
    }
}

fn settings_of_runtimes(etc: &Path) -> Vec<PathBuf> {
    let is_of_runtime = |name: &str| {
        let is_it = |it: &str| it.strip_suffix('*').map_or(name == it, |it| name.starts_with(it));
        OF_RUNTIMES.split_whitespace().any(is_it)
    };
    let entries = fs::read_dir(etc).into_iter().flatten().flatten();
    let found = entries.filter(|it| it.file_name().to_str().is_some_and(is_of_runtime));
    found.flat_map(|it| public_parts(it.path(), &mut { MAX_FILES_OF_RUNTIME })).collect()
}

/// The path itself if all that it holds is public, and otherwise the largest parts of it that are.
fn public_parts(path: PathBuf, files_left: &mut usize) -> Vec<PathBuf> {
    let Some(left) = files_left.checked_sub(1) else { return Vec::new() };
    *files_left = left;
    let Ok(found) = path.symlink_metadata() else { return Vec::new() };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_password = || WITH_PASSWORDS.split(' ').any(|it| it == name) && may_hold_secret(&path);
    let is_key = KEY_ENDINGS.iter().any(|it| name.ends_with(it));
    if found.permissions().mode() & 0o004 == 0 || is_key || has_password() {
        return Vec::new();
    }
    if !found.is_dir() {
        return vec![path];
    }
    let entries =
        Vec::from_iter(fs::read_dir(&path).into_iter().flatten().flatten().map(|it| it.path()));
    let parts = Vec::from_iter(entries.iter().flat_map(|it| public_parts(it.clone(), files_left)));
    if parts == entries {
        return vec![path];
    }
    // A link that is shown alone would bring its target, which nothing has judged.
    parts.into_iter().filter(|it| !it.is_symlink()).collect()
}

/// Whether a file of settings has a password or a token in it, or cannot be shown to have none.
pub fn may_hold_secret(file: &Path) -> bool {
    let Ok(text) = files::read_text(file) else { return true };
    let mut parts = text.split("<!--");
    let first = parts.next().into_iter();
    let outside_comments = first.chain(parts.filter_map(|it| Some(it.split_once("-->")?.1)));
    let lines = outside_comments.flat_map(str::lines).map(str::trim);
    lines.filter(|line| !line.starts_with(['#', ';'])).map(str::to_ascii_lowercase).any(|line| {
        let has_user = line.split("://").skip(1).any(|rest| {
            rest.split(['/', ' ']).next().is_some_and(|authority| authority.contains('@'))
        });
        // Conda puts a channel's token after `/t/`.
        let words = ["_auth", "authorization", "passphrase", "password", "secret", "token", "/t/"];
        has_user || words.iter().any(|it| line.contains(it))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    #[test]
    fn a_runtime_gets_its_settings_but_for_those_with_a_key_or_a_password() {
        let disk = Disk::with(&[
            "etc/java-17/security/java.security",
            "etc/java-17/management/jmxremote.password",
            "etc/maven/m2.conf",
            "etc/python3.11/sitecustomize.py",
            "etc/shadow",
        ]);
        let etc = disk.0.join("etc");
        for (file, text) in [
            ("maven/settings.xml", "<!-- <password>an example</password> -->"),
            ("npmrc", "//example.com/:_authToken=hush"),
            ("pip.conf", "index-url = https://me:hush@example.com/simple"),
        ] {
            fs::write(etc.join(file), text).unwrap();
        }
        let mut found = settings_of_runtimes(&etc);
        found.sort();
        assert_eq!(found, ["java-17/security", "maven", "python3.11"].map(|it| etc.join(it)));
    }
}
