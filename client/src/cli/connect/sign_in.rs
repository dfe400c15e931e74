//! Waiting for a sign-in that a plan needs, and that the person may skip.

use std::{
    sync::{
        Once,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use gatepost_proto::{Consent, Grant, Result, Secret, text};
use parking_lot::Mutex;

use crate::{
    Control,
    cli::{browser, output, terminal},
};

/// The consent that a typed line is for. A read cannot be called off, so one thread reads for all.
static WAITING: Mutex<Option<String>> = Mutex::new(None);
static READER: Once = Once::new();
static IS_SKIPPED: AtomicBool = AtomicBool::new(false);

/// Whether the person has skipped a sign-in since this was last asked.
pub fn was_skipped() -> bool {
    IS_SKIPPED.swap(false, Ordering::SeqCst)
}

/// No question may follow this, since its answer would be read here.
pub fn attend(control: &Control, consent: &Consent, has_browser: bool) -> Result<()> {
    let how = match &consent.user_code {
        Some(code) => format!("open this and enter {}", text::visible(code)),
        None if has_browser || consent.grant != Grant::Code => "open this".to_owned(),
        None => "open this, and paste the address that it ends on".to_owned(),
    };
    let url = text::visible(&consent.url);
    output::note(format!("To sign in to {}, {how}. Enter skips it.\n{url}", consent.label));
    if has_browser {
        let url = consent.url.clone();
        thread::spawn(move || browser::open_sign_in(&url).map_err(output::warn));
    }
    *WAITING.lock() = Some(consent.id.clone());
    READER.call_once(|| {
        let control = control.clone();
        thread::spawn(move || read_lines(&control));
    });
    let completed = control.consents().complete(&consent.id);
    *WAITING.lock() = None;
    completed.map(drop)
}

fn read_lines(control: &Control) {
    while let Some(line) = terminal::read_line() {
        let Some(consent) = WAITING.lock().clone() else { continue };
        IS_SKIPPED.store(line.is_empty(), Ordering::SeqCst);
        let taken = match line.is_empty() {
            true => control.consents().cancel(&consent),
            false => control.paste_redirect(&consent, Secret::new(line)),
        };
        taken.unwrap_or_else(|error| output::report("warning", &error));
    }
}
