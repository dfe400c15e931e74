//! The files and variables by which a run's programs trust its authority, and all that they trusted before.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use gatepost_proto::NewRun;
use gatepost_proto::environment::{ALL_AUTHORITIES, FURTHER_AUTHORITIES};
use indexmap::IndexSet;
use pem::{EncodeConfig, LineEnding, Pem};
use rustls::pki_types::CertificateDer;

use super::git_setting::Setting;
use crate::platform::files;
use crate::proxy::read_authorities;

/// Where the kinds of Linux keep their authorities.
pub const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// The system's authorities, the person's and the run's.
pub const BUNDLE: &str = "bundle.pem";
/// Node reads all of its file at each start, so this one is without the system's.
const FURTHER: &str = "further.pem";
const WGET_SETTINGS: &str = "wgetrc";

/// The files of settings that name authorities, with their keys. A variable outranks each of them.
const IN_SETTINGS: [(&str, &str); 10] = [
    (".npmrc", "cafile"),
    ("/etc/pip.conf", "cert"),
    ("/etc/wgetrc", "ca_certificate"),
    ("~/.aws/config", "ca_bundle"),
    ("~/.cargo/config.toml", "cainfo"),
    ("~/.config/pip/pip.conf", "cert"),
    ("~/.npmrc", "cafile"),
    ("~/.pip/pip.conf", "cert"),
    ("~/AppData/Roaming/pip/pip.ini", "cert"),
    ("~/Library/Application Support/pip/pip.conf", "cert"),
];

/// The files and directories that the person's variables name.
pub fn named_authorities(request: &NewRun) -> Vec<PathBuf> {
    paths_of(request, |_| true)
}

/// Writes the files into `directory`, which the command finds at `place`. Returns the variables for them.
pub fn write<'a>(
    request: &NewRun,
    authority: &str,
    git_settings: impl Iterator<Item = &'a Setting>,
    directory: &Path,
    place: &Path,
) -> io::Result<BTreeMap<String, String>> {
    let of_git = git_settings.filter(|it| it.section == "http" && it.key == "sslcainfo");
    let of_git = of_git.filter_map(|it| Some(whole_path(request, it.value.as_ref()?)));
    let named = named_authorities(request).into_iter().chain(of_git).chain(in_settings(request));
    let (system_file, system) = system_authorities();
    let is_other = |path: &PathBuf| Some(path) != system_file.as_ref();
    let named =
        IndexSet::<PathBuf>::from_iter(named.flat_map(dunce::canonicalize).filter(is_other));
    let mut own = as_pem(read_authorities(&Vec::from_iter(named)));
    own.retain(|it| !system.contains(it));
    let further = paths_of(request, |name| FURTHER_AUTHORITIES.contains(&name));
    let further = as_pem(read_authorities(&further));

    let seen = |name: &str| place.join(name).to_string_lossy().into_owned();
    fs::create_dir_all(directory)?;
    let bundle = format!("{system}\n{}{authority}", String::from_iter(own));
    fs::write(directory.join(BUNDLE), bundle)?;
    fs::write(directory.join(FURTHER), String::from_iter(further) + authority)?;
    let for_wget = format!("{}\nca_certificate = {}\n", wget_settings(request), seen(BUNDLE));
    fs::write(directory.join(WGET_SETTINGS), for_wget)?;

    // The person may have spelt one in another case, which npm would read too.
    let is_of_bundle = |name: &&str| ALL_AUTHORITIES.iter().any(|it| it.eq_ignore_ascii_case(name));
    let respelt = request.authorities.keys().map(String::as_str).filter(is_of_bundle);
    let of_bundle = ALL_AUTHORITIES.into_iter().chain(respelt).map(|name| (name, BUNDLE));
    let of_further = FURTHER_AUTHORITIES.map(|name| (name, FURTHER));
    let all = of_bundle.chain(of_further).chain([("SYSTEM_WGETRC", WGET_SETTINGS)]);
    Ok(all.map(|(name, file)| (name.to_owned(), seen(file))).collect())
}

/// The machine's own may have a proxy's password, which a sandbox is not shown.
fn wget_settings(request: &NewRun) -> String {
    let own = request.no_sandbox.then(|| files::read_text("/etc/wgetrc".as_ref()));
    own.and_then(Result::ok).unwrap_or_default()
}

/// Their text, with the file that holds it if there is one. Reading that file is the fast way.
fn system_authorities() -> (Option<PathBuf>, String) {
    let read = |path: &&str| {
        let text = String::from_utf8_lossy(&fs::read(path).ok()?).into_owned();
        Some((dunce::canonicalize(path).ok(), text))
    };
    let of_file = SYSTEM_BUNDLES.iter().filter(|_| cfg!(target_os = "linux")).find_map(read);
    of_file.unwrap_or_else(|| {
        (None, String::from_iter(as_pem(rustls_native_certs::load_native_certs().certs)))
    })
}

/// Only certificates are ever copied, so a file that also holds a key gives nothing away.
fn as_pem(certificates: Vec<CertificateDer<'_>>) -> IndexSet<String> {
    let config = EncodeConfig::new().set_line_ending(LineEnding::LF);
    let encode =
        |der: &CertificateDer<'_>| pem::encode_config(&Pem::new("CERTIFICATE", &**der), config);
    certificates.iter().map(encode).collect()
}

fn paths_of(request: &NewRun, is_meant: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let lists = request.authorities.iter().filter(|(name, _)| is_meant(name));
    let paths = lists.flat_map(|(_, list)| env::split_paths(list));
    paths.filter(|it| !it.as_os_str().is_empty()).map(|it| whole_path(request, it)).collect()
}

fn in_settings(request: &NewRun) -> impl Iterator<Item = PathBuf> {
    IN_SETTINGS.into_iter().flat_map(|(file, key)| {
        let text = files::read_text(&whole_path(request, file)).unwrap_or_default();
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        let values = pairs.filter(|(name, _)| name.trim() == key);
        let values = values.map(|(_, value)| value.trim().trim_matches(['"', '\'']));
        Vec::from_iter(values.filter(|it| !it.is_empty()).map(|it| whole_path(request, it)))
    })
}

fn whole_path(request: &NewRun, path: impl AsRef<Path>) -> PathBuf {
    let home = || request.variables.get("HOME").map(PathBuf::from).or_else(env::home_dir);
    let in_home = path.as_ref().strip_prefix("~").ok().and_then(|rest| Some(home()?.join(rest)));
    in_home.unwrap_or_else(|| request.directory.join(path))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{domain::Destination, proxy::RunAuthority};

    #[test]
    fn the_bundle_has_what_the_person_names_and_never_a_key_beside_it() {
        let home = tempfile::tempdir().unwrap();
        let (home, id) = (home.path(), "a".parse().unwrap());
        let host = [Destination::new("a.test", 1).unwrap()];
        let [of_node, of_npm, of_git, of_run] =
            [(); 4].map(|()| RunAuthority::new(&id, &host, Timestamp::now()).unwrap());
        fs::write(home.join("node.pem"), of_node.trusted.clone() + of_node.leaf.key.expose())
            .unwrap();
        fs::write(home.join("npm.pem"), &of_npm.trusted).unwrap();
        fs::write(home.join("git.pem"), &of_git.trusted).unwrap();
        fs::write(home.join(".npmrc"), "cafile = \"~/npm.pem\"").unwrap();
        let named = [("NODE_EXTRA_CA_CERTS", "node.pem"), ("NPM_CONFIG_CAFILE", "missing")];
        let request = NewRun::new(id.clone(), id, home.into(), Vec::new())
            .with_variables([("HOME".to_owned(), home.display().to_string())])
            .with_authorities(named.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let setting = Setting::named("http.https://b.test.sslcainfo", Some("~/git.pem"));

        let variables = write(&request, &of_run.trusted, setting.iter(), home, home).unwrap();
        let has = |variable: &str| {
            let text = fs::read_to_string(&variables[variable]).unwrap();
            assert!(!text.contains("PRIVATE KEY"));
            let all = Vec::from_iter(pem::parse_many(text).unwrap());
            [&of_node, &of_npm, &of_git, &of_run]
                .map(|it| all.contains(&pem::parse(&it.trusted).unwrap()))
        };
        assert_eq!([has("SSL_CERT_FILE"), has("NPM_CONFIG_CAFILE")], [[true; 4]; 2]);
        assert_eq!(has("NODE_EXTRA_CA_CERTS"), [true, false, false, true]);
    }
}
