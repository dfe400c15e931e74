//! The OS keyring. Every call here blocks, perhaps on a prompt.

use gatepost_proto::{Error, Result};
use keyring_core::{Entry, api::CredentialStoreApi};
use zeroize::Zeroizing;

const SERVICE: &str = "gatepost";

/// The store's key. It is made only if there is none and `new_key` is given.
pub fn fetch(store_id: &str, new_key: Option<&str>) -> Result<Option<Zeroizing<Vec<u8>>>> {
    let entry = |user: &str| entry(user).map_err(explain);
    let key = entry(&format!("store-key-{store_id}"))?;
    match (key.get_secret(), new_key) {
        (Ok(found), _) => Ok(Some(found.into())),
        (Err(keyring_core::Error::NoEntry), Some(new_key)) => key
            .set_secret(new_key.as_bytes())
            .and_then(|()| key.get_secret())
            .map(|read| Some(read.into()))
            .map_err(explain),
        (Err(keyring_core::Error::NoEntry), None) => {
            // A locked collection can look empty, but it cannot be written to.
            let probe = entry(&format!("probe-{store_id}"))?;
            probe
                .set_password("probe")
                .and_then(|()| probe.delete_credential())
                .map_err(explain)?;
            Ok(key.get_secret().ok().map(Into::into))
        }
        (Err(error), _) => Err(explain(error)),
    }
}

/// Deletes the store's key, if it is there.
pub fn forget(store_id: &str, is_expected: bool) -> Result<()> {
    let delete = || entry(&format!("store-key-{store_id}"))?.delete_credential();
    match delete() {
        // The fetch tells a key that is gone from a locked keyring, and may ask the person to unlock it.
        Err(keyring_core::Error::NoEntry) if is_expected && fetch(store_id, None)?.is_some() => {
            delete().map_err(explain)
        }
        Err(keyring_core::Error::NoEntry) => Ok(()),
        deleted => deleted.map_err(explain),
    }
}

/// Connects anew each time: the session bus may come up after the daemon.
fn entry(user: &str) -> keyring_core::Result<Entry> {
    #[cfg(target_os = "macos")]
    let store = apple_native_keyring_store::keychain::Store::new()?;
    #[cfg(windows)]
    let store = windows_native_keyring_store::Store::new()?;
    #[cfg(all(unix, not(target_os = "macos")))]
    let store = zbus_secret_service_keyring_store::Store::new()?;
    store.build(SERVICE, user, None)
}

pub fn locked(cause: &str) -> Error {
    let message = format!("the keyring that holds Gatepost's key is locked ({cause})");
    error!(StoreLocked, message, "unlock your keyring, then try again").retryable()
}

fn explain(error: keyring_core::Error) -> Error {
    match error {
        keyring_core::Error::NoStorageAccess(cause) => locked(&cause.to_string()),
        other => {
            let mut error = error!(
                StoreUnavailable,
                "no keyring is available to hold Gatepost's key ({other})",
                "start a Secret Service such as gnome-keyring, or keep the key in a file: \
             gatepost store key-file (or set GATEPOST_KEY_FILE)"
            );
            error.needs_key_file = true;
            error.retryable()
        }
    }
}
