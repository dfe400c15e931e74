use std::thread;

use clap::Args;
use gatepost_proto::{Consent, Error, ErrorCode, Grant, Name, Result, Secret, StartConsent, text};

use super::{
    browser, candidates, output,
    store::{self, WithoutKeyring},
    terminal,
    values::word,
};
use crate::Control;

#[derive(Args)]
pub struct Login {
    #[arg(add = candidates::labels())]
    label: Name,
    /// Sign in on another device, by a code or by pasting the address that its browser ends on
    #[arg(long)]
    no_browser: bool,
    /// code or device [default: the configured one, or what suits this machine]
    #[arg(long, value_parser = word::<Grant>)]
    grant: Option<Grant>,
    /// End the pending sign-in instead
    #[arg(long, conflicts_with_all = ["no_browser", "grant"])]
    cancel: bool,
}

/// Shows a consent, and waits for its end. It is told whether a browser is at hand.
type Attend = fn(&Control, &Consent, bool) -> Result<()>;

impl Login {
    pub fn run(self) -> Result<()> {
        if self.cancel {
            let cancelled = Control::from_env()?.cancel_sign_in(&self.label);
            return cancelled.map(|()| output::note("Cancelled."));
        }
        self.sign_in(WithoutKeyring::OfferFile, attend)?;
        output::note(format!("Signed in to {}.", self.label));
        Ok(())
    }

    fn sign_in(&self, without_keyring: WithoutKeyring, attend: Attend) -> Result<()> {
        let control = Control::from_env()?;
        let label = &self.label;
        let browser = !self.no_browser && browser::is_at_hand();
        let request = StartConsent::new(label.clone()).with_grant(self.grant).with_browser(browser);
        let started = store::with_key_or(without_keyring, &control, || {
            terminal::waiting("Finding the provider", || control.consents().start(&request))
        });
        match started {
            Ok(consent) => attend(&control, &consent, browser)?,
            Err(no_person) if no_person.code == ErrorCode::ConsentNotNeeded => {
                let granted = store::with_key_or(without_keyring, &control, || {
                    terminal::waiting("Getting a token", || control.run_grant(label))
                });
                granted.map_err(|error| if error.needs_sign_in() { no_person } else { error })?;
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }
}

/// Whether a person is here, and their signing in could mend this failure.
pub fn can_mend(error: &Error) -> bool {
    terminal::is_attended() && (error.needs_sign_in() || error.needs_key_file)
}

/// Does what `gatepost login LABEL` does.
pub fn sign_in(label: &Name) -> Result<()> {
    Login { label: label.clone(), no_browser: false, grant: None, cancel: false }.run()
}

/// The same as a step of a plan, which has said where the store's key may go.
pub fn sign_in_as_planned(label: &Name, attend: Attend) -> Result<()> {
    let login = Login { label: label.clone(), no_browser: false, grant: None, cancel: false };
    login.sign_in(WithoutKeyring::UseFile, attend)
}

fn attend(control: &Control, consent: &Consent, browser: bool) -> Result<()> {
    let url = text::visible(&consent.url);
    output::note(format!("To sign in to {}, open\n\n  {url}\n", consent.label));
    if let Some(code) = &consent.user_code {
        output::note(format!("and enter the code {}\n", text::visible(code)));
        terminal::show_qr_code(&consent.url);
    }
    let complete = || control.consents().complete(&consent.id).map(drop);
    if browser {
        let url = consent.url.clone();
        thread::spawn(move || browser::open_sign_in(&url).map_err(output::warn));
    } else if consent.grant == Grant::Code {
        output::note(
            "A browser on another machine ends on a page that fails to load. Paste its address here.",
        );
        let (control, id) = (control.clone(), consent.id.clone());
        thread::spawn(move || take_pasted(&control, &id));
        return complete();
    }
    terminal::waiting("Waiting for you to sign in", complete)
}

fn take_pasted(control: &Control, consent: &str) {
    while let Some(line) = terminal::read_line() {
        if line.is_empty() {
            continue;
        }
        match control.paste_redirect(consent, Secret::new(line)) {
            Ok(()) => return,
            Err(error) => output::report("warning", &error),
        }
    }
}
