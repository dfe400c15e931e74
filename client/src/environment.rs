//! What a server needs of the shell that adds it, since the daemon may be started without it.

use std::{env, ffi::OsString};

use gatepost_proto::environment::{DESKTOP, chooses_account, is_local_engine, names};
use indexmap::IndexMap;

/// These say where a password manager keeps its vault, or which account is meant. None unlocks it.
const OF_PASSWORD_MANAGERS: [&str; 14] = [
    "AWS_PROFILE",
    "AWS_REGION",
    "BITWARDENCLI_APPDATA_DIR",
    "CLOUDSDK_CONFIG",
    "GNUPGHOME",
    "GOPASS_HOMEDIR",
    "OP_ACCOUNT",
    "OP_CONFIG_DIR",
    "PASSAGE_DIR",
    "PASSAGE_IDENTITIES_FILE",
    "PASSWORD_STORE_DIR",
    "PASSWORD_STORE_GPG_OPTS",
    "VAULT_ADDR",
    "VAULT_NAMESPACE",
];

/// What a secret's command gets. The desktop changes with each login, so it comes from the daemon.
pub fn of_password_managers() -> impl Iterator<Item = (String, String)> {
    let set = OF_PASSWORD_MANAGERS
        .iter()
        .filter_map(|&name| Some((name.to_owned(), env::var(name).ok()?)));
    set.chain(of_this_shell().into_iter().filter(|(name, _)| !DESKTOP.contains(&name.as_str())))
}

/// Nothing for a variable whose name or value is not UTF-8.
pub fn as_text((name, value): (OsString, OsString)) -> Option<(String, String)> {
    Some((name.into_string().ok()?, value.into_string().ok()?))
}

/// `GATEPOST_HOME` as a whole path, for what an agent starts.
pub fn gatepost_home() -> Option<String> {
    Some(std::path::absolute(env::var_os("GATEPOST_HOME")?).ok()?.display().to_string())
}

/// What a label keeps. A variable that chooses an account comes from each agent instead, unless
/// it only says where this machine's own container engine is.
pub fn to_record() -> IndexMap<String, String> {
    let is_kept =
        |(name, value): &(String, String)| !chooses_account(name) || is_local_engine(name, value);
    of_this_shell().into_iter().filter(is_kept).collect()
}

/// The config holds these in clear, so an address with a password in it is left out.
fn of_this_shell() -> IndexMap<String, String> {
    let has_password = |value: &str| {
        let user = value.split_once("://").and_then(|(_, rest)| rest.split_once('@'));
        user.is_some_and(|(user, _)| user.contains(':'))
    };
    let set = names().filter_map(|name| Some((name.to_owned(), env::var(name).ok()?)));
    set.filter(|(_, value)| !value.is_empty() && !has_password(value)).collect()
}
