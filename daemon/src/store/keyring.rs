//! The OS keyring. Every call here blocks, perhaps on a prompt.

use std::time::Duration;

use gatepost_proto::{Error, Result, system::System};
use keyring_core::{Entry, api::CredentialStoreApi};
use zeroize::Zeroizing;

const SERVICE: &str = "gatepost";
const KEY_FILE: &str = "keep the key in a file: gatepost store key-file (or set GATEPOST_KEY_FILE)";
const ALWAYS_ALLOW: &str = "try again, and choose Always Allow when the Keychain asks about gatepostd, as it does after each upgrade";

/// `errSecUserCanceled` and `errSecAuthFailed`.
const KEYCHAIN_DENIED: [i32; 2] = [-128, -25293];
/// `errSecInteractionNotAllowed`, `errSecInteractionRequired` and `errSecInDarkWake`.
const KEYCHAIN_CANNOT_ASK: [i32; 3] = [-25308, -25315, -25320];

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

/// Deletes the store's key, if it is there. `is_expected` says that it should be.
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

/// The Keychain knows a program by its signature, so it asks for a password after each upgrade. The
/// wait for that ends before an agent gives up on its call.
pub fn deadline(system: System, awaits_person: bool) -> Duration {
    Duration::from_secs(if system == System::MacOs && awaits_person { 45 } else { 8 })
}

pub fn late(system: System, waited: Duration) -> Error {
    let cause = format!("no answer in {} s", waited.as_secs());
    if system != System::MacOs {
        return locked(&cause);
    }
    let message = format!("the Keychain has not given Gatepost its key ({cause})");
    error!(StoreLocked, message, ALWAYS_ALLOW).retryable()
}

fn locked(cause: &str) -> Error {
    let message = format!("the keyring that holds Gatepost's key is locked ({cause})");
    error!(StoreLocked, message, "unlock your keyring, then try again").retryable()
}

fn explain(error: keyring_core::Error) -> Error {
    explain_on(System::current(), keychain_status(&error), error)
}

/// Only a keyring that is not there leads to the offer of a key file. One that refuses still has the key.
fn explain_on(system: System, keychain_status: Option<i32>, error: keyring_core::Error) -> Error {
    let is_among = |codes: &[i32]| keychain_status.is_some_and(|status| codes.contains(&status));
    let hint = match (system, &error) {
        _ if is_among(&KEYCHAIN_DENIED) => {
            let message = "the Keychain was told not to give Gatepost its key";
            return error!(StoreLocked, message, ALWAYS_ALLOW).retryable();
        }
        _ if is_among(&KEYCHAIN_CANNOT_ASK) => {
            let message = "the Keychain must ask before it gives Gatepost its key, and has no screen to ask on";
            let hint = format!(
                "at the Mac's own screen, run gatepost daemon stop and try again; for use over SSH, {KEY_FILE}"
            );
            return error!(StoreLocked, message, hint).retryable();
        }
        (System::Linux, keyring_core::Error::NoStorageAccess(cause)) => {
            return locked(&cause.to_string());
        }
        (System::Linux, _) => "start a Secret Service such as gnome-keyring",
        (System::MacOs, _) => "check your login keychain in Keychain Access",
        (System::Windows, _) => "sign in at the desktop, so that the Credential Manager is there",
    };
    let message = format!("no keyring is available to hold Gatepost's key ({error})");
    let mut error = error!(StoreUnavailable, message, format!("{hint}, or {KEY_FILE}"));
    error.needs_key_file = true;
    error.retryable()
}

#[cfg(target_os = "macos")]
fn keychain_status(error: &keyring_core::Error) -> Option<i32> {
    let keyring_core::Error::PlatformFailure(cause) = error else { return None };
    cause.downcast_ref::<security_framework::base::Error>().map(|it| it.code())
}

#[cfg(not(target_os = "macos"))]
fn keychain_status(_: &keyring_core::Error) -> Option<i32> {
    None
}

#[cfg(test)]
mod tests {
    use gatepost_proto::ErrorCode;

    use super::*;

    fn failure() -> keyring_core::Error {
        keyring_core::Error::PlatformFailure("no".into())
    }

    #[test]
    fn a_keychain_that_refuses_or_cannot_ask_is_locked_and_not_missing() {
        for (status, fix) in [(-128, "Always Allow"), (-25293, "Always Allow"), (-25308, "SSH")] {
            let error = explain_on(System::MacOs, Some(status), failure());
            assert_eq!((error.code, error.needs_key_file), (ErrorCode::StoreLocked, false));
            assert!(error.hint.contains(fix), "{}", error.hint);
        }
    }

    #[test]
    fn a_missing_keyring_has_the_advice_of_its_own_system() {
        for (system, name) in [
            (System::Linux, "gnome-keyring"),
            (System::MacOs, "Keychain Access"),
            (System::Windows, "Credential Manager"),
        ] {
            let error = explain_on(system, None, failure());
            assert!(error.needs_key_file && error.hint.contains(name), "{}", error.hint);
            assert_eq!(error.hint.contains("gnome"), system == System::Linux);
        }
    }

    #[test]
    fn only_the_keychains_question_gets_the_time_to_type_a_password() {
        let seconds = |system, awaits_person| deadline(system, awaits_person).as_secs();
        assert!((30..60).contains(&seconds(System::MacOs, true)));
        assert_eq!((seconds(System::MacOs, false), seconds(System::Linux, true)), (8, 8));
        assert!(late(System::MacOs, Duration::ZERO).hint.contains("Always Allow"));
    }
}
