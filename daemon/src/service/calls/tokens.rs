//! Handing access tokens to agents.

use std::{path::PathBuf, sync::Arc};

use gatepost_proto::{
    Acquire, AuditKind, Decision, Error, ErrorCode, Name, Result, Secret, Token, TokenRequest,
};

use super::consents::SignIns;
use crate::domain::{Challenge, Definition, Peer, Rejection, TokenSet};
use crate::service::{
    admin::{AdminPolicy, Freshness},
    credentials::{Ask, Sender, Slots, check_step_up, needs_more_access},
    gate::Gate,
    sessions::real_directory,
    state::{Audit, Rules},
};

/// Hands out tokens, which bypass the rules, so each request is judged and audited.
pub struct Tokens {
    pub rules: Arc<Rules>,
    pub audit: Arc<Audit>,
    pub gate: Arc<Gate>,
    pub slots: Arc<Slots>,
    pub sender: Arc<Sender>,
    pub admin: Arc<AdminPolicy>,
    pub sign_ins: Arc<SignIns>,
}

impl Tokens {
    pub async fn token(&self, peer: &Peer, request: TokenRequest) -> Result<Token> {
        let definition = self
            .exported(peer, request.label.as_ref(), request.url.as_deref(), &request.workspace)
            .await?;
        self.held_token(definition, request)
            .await
            .inspect(|token| self.note_export(&peer.profile, token))
    }

    /// Gets a token for a request that the agent sent itself and that was refused.
    pub async fn acquire(&self, peer: &Peer, request: Acquire) -> Result<Token> {
        let definition = self
            .exported(peer, request.label.as_ref(), request.url.as_deref(), &request.workspace)
            .await?;
        let token = self.acquired_token(peer, definition, request).await;
        token.inspect(|token| self.note_export(&peer.profile, token))
    }

    async fn held_token(
        &self,
        definition: Arc<Definition>,
        request: TokenRequest,
    ) -> Result<Token> {
        if definition.has_static_credential() {
            return self.static_token(&definition, request.rejected.as_ref()).await;
        }
        let rejection = request.rejected.map(|token| Rejection { token, definite: true });
        match self.slots.of(&definition)?.token(&definition, rejection).await {
            Err(error) if error.needs_sign_in() && definition.has_key_header() => {
                let message =
                    format!("{} has a key in a header of its own, and no token", definition.label);
                Err(error!(NotFound, message, "use gatepost fetch, which sends it for you"))
            }
            tokens => export(&definition, &*tokens?),
        }
    }

    async fn acquired_token(
        &self,
        peer: &Peer,
        definition: Arc<Definition>,
        request: Acquire,
    ) -> Result<Token> {
        if definition.has_static_credential() {
            return self.static_token(&definition, request.rejected.as_ref()).await;
        }
        let claimed =
            Challenge::find(request.challenges.iter().map(String::as_str)).unwrap_or_default();
        let lacks_scope = claimed.says("insufficient_scope");
        if !matches!((request.status, lacks_scope), (None | Some(401), _) | (Some(403), true)) {
            let message =
                "only a 401, or a 403 that says insufficient_scope, can be mended by a token";
            bail!(InvalidRequest, message, "treat the answer as the service's own");
        }
        let slot = self.slots.of(&definition)?;
        let definite = claimed.says("invalid_token");
        let rejection =
            request.rejected.filter(|_| !lacks_scope).map(|token| Rejection { token, definite });
        let mut tokens = slot.token_for(&definition, rejection, Some(claimed.clone())).await;
        if let Ok(held) = &tokens
            && lacks_scope
            && !claimed.scopes.iter().all(|scope| held.granted_scopes.contains(scope))
        {
            check_step_up(&definition, &slot, held, &claimed)?;
            let rejection = Rejection { token: held.access.clone(), definite: false };
            tokens = match definition.unattended_grant() {
                Some(_) => {
                    slot.token_for(&definition, Some(rejection), Some(claimed.clone())).await
                }
                None => {
                    slot.note_agent_challenge(claimed.clone());
                    Err(needs_more_access(&definition.label))
                }
            };
        }
        match tokens {
            Err(error) if error.needs_sign_in() && request.interactive => {
                self.sign_ins.check_start(peer, &definition.label).await?;
                let ask = Ask { agent_challenge: Some(claimed), ..Ask::default() };
                let consent = slot.start_consent(ask).await?;
                Err(self.sign_ins.showing(peer, consent, error))
            }
            tokens => export(&definition, &*tokens?),
        }
    }

    async fn exported(
        &self,
        peer: &Peer,
        label: Option<&Name>,
        url: Option<&str>,
        workspace: &Option<PathBuf>,
    ) -> Result<Arc<Definition>> {
        let refreshed = self.admin.refresh(Freshness::ForToken).await;
        self.rules.load().await?;
        self.audit.check_backlog()?;
        let config = refreshed.config();
        let mut caller = peer.caller();
        // Most requests need no look at the disk, since few labels with a URL are a project's.
        let is_by_project = |it: &Arc<Definition>| {
            it.root().is_some()
                && !it.settings.projects.is_empty()
                && label.is_none_or(|label| it.label == *label)
        };
        if peer.run.is_none() && config.labels.values().any(is_by_project) {
            let granted = peer.rights(&config)?;
            let real = match real_directory(workspace.clone()).await {
                // A caller in a container may name a directory that is not here.
                Err(error) if error.code == ErrorCode::InvalidRequest => None,
                real => real?,
            };
            caller.workspace = real.filter(|path| granted.grants(path));
        }
        let definition = refreshed.config().label_for(&caller, label, url)?;
        self.gate.policy().check_export(&caller, &definition).inspect_err(|refusal| {
            self.note_token(
                &peer.profile,
                &definition.label,
                Decision::Refused,
                refusal.message.clone(),
            );
        })?;
        Ok(definition)
    }

    fn note_export(&self, profile: &Name, token: &Token) {
        self.audit.known_secrets.add("token", token.access_token.expose());
        let end =
            token.expires_at.map(|end| format!(" that lasts until {end:.0}")).unwrap_or_default();
        let detail = format!("handed out a token{end}");
        self.note_token(profile, &token.label, Decision::Allowed, detail);
    }

    fn note_token(&self, profile: &Name, label: &Name, decision: Decision, detail: String) {
        let mut entry = self.audit.entry(AuditKind::Token);
        (entry.profile, entry.server) = (Some(profile.clone()), Some(label.clone()));
        (entry.decision, entry.detail) = (Some(decision), Some(detail));
        self.audit.finish(entry);
    }

    async fn static_token(
        &self,
        definition: &Definition,
        rejected: Option<&Secret>,
    ) -> Result<Token> {
        let label = definition.label.clone();
        let header = self.sender.static_authorization(definition).await?;
        let header = header.ok_or_else(|| Error::internal("no static credential"))?;
        let (scheme, token) = header.expose().split_once(' ').unwrap_or(("", header.expose()));
        if rejected.is_some_and(|rejected| rejected.expose() == token) {
            let message = format!("the credential of {label} is static, so it cannot be refreshed");
            bail!(CredentialRejected, message, "its owner must set a new one");
        }
        let access_token = Secret::new(token);
        let token_type = scheme.to_owned();
        Ok(Token { label, access_token, token_type, expires_at: None, scopes: Vec::new() })
    }
}

fn export(definition: &Definition, tokens: &TokenSet) -> Result<Token> {
    let label = definition.label.clone();
    if tokens.dpop_bound {
        let message = format!(
            "the token of {label} is bound to a key, from a sign-in made before it was exported"
        );
        bail!(SignInRequired, message, "gatepost logout {label}, then gatepost login {label}");
    }
    Ok(Token {
        label,
        access_token: tokens.access.clone(),
        token_type: tokens.scheme().to_owned(),
        expires_at: tokens.expires_at,
        scopes: tokens.granted_scopes.clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn only_a_label_that_exports_hands_out_its_token_and_both_answers_are_audited() {
        let api = "url = 'https://crm.example.test'\nbearer = 'key'";
        let rig = Rig::new(&format!("[apis.open]\n{api}\nexport = true\n[apis.kept]\n{api}"));
        let token = async |label| {
            rig.tokens
                .token(&peer("default"), TokenRequest::default().with_label(name(label)))
                .await
        };
        assert_eq!(token("open").await.unwrap().access_token.expose(), "key");
        assert_eq!(failure(token("kept").await).code, ErrorCode::Forbidden);
        let decisions =
            rig.audited(AuditKind::Token).await.into_iter().filter_map(|it| it.decision);
        assert_eq!(Vec::from_iter(decisions), [Decision::Allowed, Decision::Refused]);
    }
}
