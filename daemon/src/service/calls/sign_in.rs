//! Telling an agent that a server is signed out, in a way that its person can act on.

use std::sync::Arc;

use gatepost_proto::{Consent, Error, Result};
use serde_json::json;
use tracing::Instrument;

use super::{finish::finish, route::Target, run::Calls};
use crate::domain::{
    Call, ELICIT, Era, Habits, Object, Reply, SIGN_IN, input_request, input_response, json,
    sign_in_required,
};
use crate::mcp::Agent;
use crate::service::{admin::Refreshed, state::Session};

/// Starts the `requestState` of a round that is the daemon's own. The consent's id follows.
const STATE_PREFIX: &str = "gatepost-sign-in:";

/// A call to a tool that may turn out to need a sign-in.
pub struct ToolCall<'a> {
    pub calls: &'a Calls,
    pub refreshed: Refreshed<'a>,
    pub session: &'a Arc<Session>,
    pub agent: &'a Agent,
    pub target: Target,
    /// Whether the tool only stands in for those of a signed-out server.
    pub is_stand_in: bool,
}

impl ToolCall<'_> {
    /// A host that can open a URL is given the sign-in, and the call goes on when that is done.
    /// Any other gets the error that names `gatepost login`.
    pub async fn run(mut self) -> Result<Reply> {
        let state = self.target.params.read::<String>("requestState");
        let state = state.filter(|_| self.agent.era == Era::Modern);
        if let Some(consent) = state.as_ref().and_then(|state| state.strip_prefix(STATE_PREFIX)) {
            Box::pin(self.finish_own_round(consent)).await?;
        }
        let error = match self.call().await {
            Err(error) if error.needs_sign_in() => error,
            other => return other,
        };
        let habits = Habits::of(self.agent.name.as_deref());
        Box::pin(self.offer_sign_in(error)).await.map_err(|mut error| {
            // An API's tools are in the list all along.
            let is_api =
                self.refreshed.config().label(&self.target.label).is_ok_and(|it| it.is_api());
            if self.is_stand_in && !is_api && habits.keeps_first_tools && error.needs_sign_in() {
                error.hint = format!("{}; then {}", error.hint, habits.relisting());
            }
            error
        })
    }

    async fn call(&self) -> Result<Reply> {
        match self.is_stand_in {
            true => Box::pin(self.call_stand_in()).instrument(self.target.span(self.session)).await,
            false => {
                self.calls.run(self.refreshed, self.session, self.agent, self.target.clone()).await
            }
        }
    }

    async fn offer_sign_in(&self, error: Error) -> Result<Reply> {
        let agent = self.agent;
        let asked =
            error.consent.as_ref().map(|consent| (&consent.id, elicitation(consent, agent.era)));
        let Some((id, question)) = asked.filter(|(_, question)| agent.can_answer(ELICIT, question))
        else {
            return Err(error);
        };
        if agent.era == Era::Modern {
            return Ok(input_request(ELICIT, &question, &format!("{STATE_PREFIX}{id}")));
        }
        let accepted = async {
            matches!(agent.ask(ELICIT, question).await, Reply::Result(it) if is_accepted(&it))
        };
        self.wait_for_sign_in(id, accepted).await?;
        let completed = Object::default().with("elicitationId", json::raw(id));
        agent.notify("notifications/elicitation/complete", completed).await;
        self.call().await
    }

    async fn call_stand_in(&self) -> Result<Reply> {
        let Self { calls, session, .. } = self;
        let label = &self.target.label;
        let server = self.refreshed.config().label(label)?.clone();
        let call = self.target.clone().into_call(session.caller_of(self.agent), &server);
        let call = Call { aliases: vec![SIGN_IN.to_owned()], ..call };
        let cleared = calls.gate.clear_unless_refused(call).await?;
        let next = match Habits::of(self.agent.name.as_deref()) {
            _ if server.is_api() => "Its tools now work".to_owned(),
            habits if habits.keeps_first_tools => {
                format!("To get its tools, {}", habits.relisting())
            }
            _ => "Its tools are now in the list".to_owned(),
        };
        let connected = async {
            match server.is_api() {
                true => calls.sign_ins.slots.of(&server)?.token(&server, None).await.map(drop),
                false => calls.servers.instance(&server, session)?.connect().await.map(drop),
            }
        };
        let reply = connected
            .await
            .map(|()| Reply::tool_text(&format!("Signed in to {label}. {next}."), false));
        match finish(cleared, reply) {
            Err(error) => Err(calls.sign_ins.with_consent(&session.peer, &server, error).await),
            reply => reply,
        }
    }

    /// Waits for the sign-in that the daemon asked for, and leaves the call as it first came.
    async fn finish_own_round(&mut self, consent: &str) -> Result<()> {
        let accepted =
            input_response(&self.target.params).is_some_and(|answer| is_accepted(&answer));
        self.calls.sign_ins.check_consent(&self.session.peer, consent)?;
        self.wait_for_sign_in(consent, async { accepted }).await?;
        self.target.params.remove_round();
        Ok(())
    }

    /// The consent stays pending if the agent's patience runs out first.
    async fn wait_for_sign_in(
        &self,
        consent: &str,
        accepted: impl Future<Output = bool>,
    ) -> Result<()> {
        let patience = self
            .session
            .caller()
            .patience(self.refreshed.config().profile(&self.session.peer.profile)?);
        let declined = async {
            if accepted.await {
                std::future::pending::<()>().await;
            }
        };
        tokio::select! {
            biased;
            done = self.calls.sign_ins.slots.complete(consent) => return done.map(drop),
            () = declined => {}
            () = tokio::time::sleep_until(self.agent.asked_at + patience) => {}
        }
        Err(sign_in_required(&self.target.label))
    }
}

fn elicitation(consent: &Consent, era: Era) -> Object {
    let code: String =
        consent.user_code.iter().map(|it| format!(" Enter the code {it}.")).collect();
    let message = format!("Sign in to {} for Gatepost.{code}", consent.label);
    let mut params = json!({ "mode": "url", "url": consent.url, "message": message });
    if era == Era::Legacy {
        params["elicitationId"] = consent.id.as_str().into();
    }
    json::raw(&params).object()
}

fn is_accepted(answer: &Object) -> bool {
    answer.read::<&str>("action") == Some("accept")
}
