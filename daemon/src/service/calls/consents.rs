//! The sign-ins that an agent may start and see.

use std::sync::Arc;

use gatepost_proto::{Class, Consent, Error, ErrorCode, Name, Result};

use crate::domain::{Call, Definition, Object, Params, Peer, SIGN_IN, Subject};
use crate::service::{
    credentials::{Ask, Slots},
    gate::Gate,
    state::{Configuration, Rules},
};

/// Starts consents for agents, as far as their profiles and the rules let them.
pub struct SignIns {
    pub config: Arc<Configuration>,
    pub rules: Arc<Rules>,
    pub gate: Arc<Gate>,
    pub slots: Arc<Slots>,
}

impl SignIns {
    /// Adds a pending consent to an error that a sign-in would mend. If none can be started the
    /// error stays as it is, and `gatepost login` says why.
    pub async fn with_consent(
        &self,
        peer: &Peer,
        definition: &Arc<Definition>,
        error: Error,
    ) -> Error {
        let is_attended =
            self.config.get().profile(&peer.profile).is_ok_and(|profile| !profile.unattended);
        if let Some(slot) =
            self.slots.of(definition).ok().filter(|_| error.needs_sign_in() && is_attended)
            && !self.blocks_sign_in(peer, definition)
            && let Ok(consent) = slot.start_consent(Ask::default()).await
        {
            return self.showing(peer, consent, error);
        }
        error
    }

    /// For an agent that asks for a sign-in by itself. A refusal is audited here, and a sign-in when it ends.
    pub async fn check_start(&self, peer: &Peer, label: &Name) -> Result<()> {
        let definition = self.config.get().label(label)?.clone();
        let subject = sign_in_to(&definition);
        let call = Call::new(peer.caller().into(), subject, Params::own(Object::default()));
        self.rules.load().await?;
        if self.blocks_sign_in(peer, &definition) { self.gate.screen(&call).await } else { Ok(()) }
    }

    fn blocks_sign_in(&self, peer: &Peer, definition: &Definition) -> bool {
        let subject = sign_in_to(definition);
        let policy = self.gate.policy();
        policy.rules.about(&peer.profile, &subject, policy.now).block().is_some()
    }

    /// Puts the consent into the error, if the peer may see it.
    pub fn showing(&self, peer: &Peer, consent: Consent, mut error: Error) -> Error {
        if self.config.get().check_consents_of(peer, &consent.label).is_ok() {
            error.code = ErrorCode::ConsentRequired;
            error.consent = Some(consent.into());
        }
        error
    }

    pub fn check_consent(&self, peer: &Peer, id: &str) -> Result<()> {
        self.config.get().check_consents_of(peer, &self.slots.label_of_consent(id)?)
    }
}

fn sign_in_to(definition: &Definition) -> Subject<'_> {
    Subject::named(&definition.label, definition.identity, SIGN_IN, Class::Read)
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Effect;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_block_keeps_an_agent_from_starting_a_sign_in() {
        let rig = Rig::new("");
        let profile = peer("default");
        let label = name("kit");
        rig.sign_ins.check_start(&profile, &label).await.unwrap();
        rig.rule(Effect::Block, SIGN_IN).await;
        assert_eq!(
            failure(rig.sign_ins.check_start(&profile, &label).await).code,
            ErrorCode::Forbidden
        );
    }
}
