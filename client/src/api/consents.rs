use gatepost_proto::{Consent, Result, SlotStatus, StartConsent};
use http::Method;

use super::{dial::Dialer, exchange::escaped};

/// Sign-ins that wait for a person. One client may start a consent and another complete it.
#[derive(Debug, Clone, Copy)]
pub struct Consents<'a>(pub(crate) &'a Dialer);

impl Consents<'_> {
    /// Returns at once, with the label's pending consent if it has one.
    pub fn start(self, request: &StartConsent) -> Result<Consent> {
        self.0.post("/v1/consents", request)
    }

    /// A consent that is still pending.
    pub fn get(self, id: &str) -> Result<Consent> {
        self.0.get(format!("/v1/consents/{}", escaped(id)))
    }

    /// Waits until the person has signed in, or the consent has ended some other way.
    pub fn complete(self, id: &str) -> Result<SlotStatus> {
        let path = format!("/v1/consents/{}/complete", escaped(id));
        self.0.request(Method::POST, path).patient().answer()
    }

    /// Ends it, so that the next attempt starts clean.
    pub fn cancel(self, id: &str) -> Result<()> {
        self.0.delete(format!("/v1/consents/{}", escaped(id)))
    }
}
