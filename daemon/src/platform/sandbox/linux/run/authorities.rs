//! Having the programs in a sandbox trust the run's authority, also those that read no variable.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::java_store;
use crate::platform::sandbox::linux::git::inside::Settings;
use crate::platform::sandbox::linux::layout::{Layout, Mount};
use crate::platform::sandbox::{RunDescription, trust};

/// Where the sandbox has the files that are made here.
const PLACE: &str = "/dev/gatepost/trust";

/// Every Java that the system has installed uses one of these.
const SYSTEM_JAVA_STORES: [&str; 2] = ["/etc/ssl/certs/java/cacerts", "/etc/pki/java/cacerts"];
/// Any other has its own, under its home.
const OWN_JAVA_STORES: [&str; 2] = ["lib/security/cacerts", "jre/lib/security/cacerts"];
const MAX_STORE_BYTES: u64 = 4 << 20;

/// Returns the variables that name the authorities. A run without an authority gets none.
pub fn show(
    layout: &mut Layout,
    description: &RunDescription,
    git: &Settings,
) -> io::Result<BTreeMap<String, String>> {
    let Some(authority) = &description.authority else { return Ok(BTreeMap::new()) };
    let request = &description.request;
    let directory = description.record.join("trust");
    let variables = trust::write(request, authority, git.all(), &directory, Path::new(PLACE))?;
    let read_only = |source| Mount::Bound { source, is_writable: false };
    for bundle in shown(layout, trust::SYSTEM_BUNDLES.map(PathBuf::from)) {
        layout.insert(bundle, read_only(directory.join(trust::BUNDLE)));
    }
    let added = pem::parse(authority).map_err(io::Error::other)?;
    for (store, number) in shown(layout, java_stores(&request.variables)).into_iter().zip(1..) {
        let is_small = store.metadata().is_ok_and(|it| it.len() <= MAX_STORE_BYTES);
        let content = is_small.then(|| fs::read(&store).ok()).flatten();
        if let Some(content) = content.and_then(|it| java_store::with_added(&it, added.contents()))
        {
            let copy = directory.join(format!("cacerts-{number}"));
            fs::write(&copy, content)?;
            layout.insert(store, read_only(copy));
        }
    }
    layout.insert(PLACE.into(), read_only(directory));
    Ok(variables)
}

/// Those of the files that the sandbox can read and not write, each where it really lies.
fn shown(layout: &Layout, files: impl IntoIterator<Item = PathBuf>) -> BTreeSet<PathBuf> {
    let real = files.into_iter().filter_map(|it| Some(layout.resolve(&it)?.real));
    real.filter(|it| layout.shows(it) && it.is_file()).collect()
}

fn java_stores(variables: &BTreeMap<String, String>) -> Vec<PathBuf> {
    let directories = variables.get("PATH").into_iter().flat_map(env::split_paths);
    let program =
        directories.filter(|it| it.is_absolute()).map(|it| it.join("java")).find(|it| it.is_file());
    let of_program =
        program.and_then(|it| Some(it.canonicalize().ok()?.ancestors().nth(2)?.to_owned()));
    let homes = variables.get("JAVA_HOME").map(PathBuf::from).into_iter().chain(of_program);
    let own = homes
        .filter(|it| it.is_absolute())
        .flat_map(|home| OWN_JAVA_STORES.map(|it| home.join(it)));
    own.chain(SYSTEM_JAVA_STORES.iter().map(|it| Path::new(it).to_owned())).collect()
}
