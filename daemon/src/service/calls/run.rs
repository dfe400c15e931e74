//! The steps of a routed call in their order: clear, send, finish.

use std::sync::Arc;

use gatepost_proto::{Result, ToolCall, outcome::NOT_SENT, system::System, text};
use serde_json::value::RawValue;
use tracing::Instrument;

use super::api_tools::ApiTools;
use super::clear::{Clearance, Clearing, Ready};
use super::consents::SignIns;
use super::finish::finish;
use super::parked::ParkedCalls;
use super::route::Target;
use super::send::{Sending, Sent};
use super::tasks::{self, Tasks};
use crate::domain::{
    Call, Definition, Method, Object, Params, Payload, Reply, describe_error, outcome_unknown,
};
use crate::mcp::Agent;
use crate::runtime::offload;
use crate::service::{
    admin::{AdminPolicy, Freshness, Refreshed},
    gate::Gate,
    servers::Servers,
    state::Session,
};

/// How often a call may be cleared and then not run before it is given up.
const MAX_ATTEMPTS: usize = 8;
const RESENT: &str = "the server had forgotten its session, and turned the first try away";

/// The only way from an agent to a server's tools, prompts and resources.
pub struct Calls {
    pub gate: Arc<Gate>,
    pub servers: Arc<Servers>,
    pub admin: Arc<AdminPolicy>,
    pub sign_ins: Arc<SignIns>,
    pub tasks: Arc<Tasks>,
    pub api_tools: Arc<ApiTools>,
    pub parked: ParkedCalls,
}

impl Calls {
    pub fn run<'a>(
        &'a self,
        refreshed: Refreshed<'a>,
        session: &'a Arc<Session>,
        agent: &'a Agent,
        target: Target,
    ) -> impl Future<Output = Result<Reply>> + 'a {
        let span = target.span(session);
        self.run_steps(refreshed, session, agent, target).instrument(span)
    }

    async fn run_steps(
        &self,
        refreshed: Refreshed<'_>,
        session: &Arc<Session>,
        agent: &Agent,
        target: Target,
    ) -> Result<Reply> {
        let _in_flight = session.reserve_call(target.params.bytes())?;
        let config = refreshed.config();
        if let Some(api) = config.labels.get(&target.label).filter(|it| it.has_tools()) {
            return Box::pin(self.api_tools.run(session, agent, api, target)).await;
        }
        if config.labels.get(&target.label).is_some_and(|it| it.is_api()) {
            let message = format!("{} is an API without tools", target.label);
            let hint = "use gatepost fetch, or ask the user to run gatepost setup --api-tools";
            bail!(InvalidRequest, message, hint);
        }
        let server = config.server(&target.label)?.clone();
        if let Some(task) = tasks::continued_by(&target.params, agent) {
            let call = target.into_call(session.caller_of(agent), &server);
            return Box::pin(self.tasks.resume(&task, session, agent, &call)).await;
        }
        match self.attempts(session, agent, &server, target).await {
            Err(error) => {
                Err(Box::pin(self.sign_ins.with_consent(&session.peer, &server, error)).await)
            }
            reply => reply,
        }
    }

    async fn attempts(
        &self,
        session: &Arc<Session>,
        agent: &Agent,
        server: &Arc<Definition>,
        target: Target,
    ) -> Result<Reply> {
        let method = target.method;
        let mut clearing = Clearing::new(&self.gate, &self.servers, session, agent, server, target);
        let mut unused = None;
        let mut is_resent = false;
        for _ in 0..MAX_ATTEMPTS {
            let Ready { mut cleared, live } = match clearing.clear(unused.take()).await? {
                Clearance::Ready(ready) => ready,
                Clearance::Forwarded(question) => return Ok(question),
                Clearance::Moved(cleared) => {
                    unused = Some(cleared);
                    continue;
                }
            };
            let invitation = match tasks::invite(session, agent, cleared.call(), &live) {
                Ok(invitation) => invitation,
                Err(full) => return Err(cleared.refuse(full)),
            };
            let invites_task = invitation.is_some();
            let sending = Sending {
                gate: &self.gate,
                parked: &self.parked,
                session,
                agent,
                method,
                cleared: &cleared,
                live: &live,
                invites_task,
            };
            match sending.send().await {
                Sent::Task(exchange, created) => {
                    let made = tasks::Made::by(&sending, exchange, created, invitation);
                    return Box::pin(self.tasks.begin(made, cleared, session, agent)).await;
                }
                Sent::Ended(Ok(reply)) if invitation.is_some_and(|it| it.must_be_task) => {
                    return self.tasks.ended_at_once(reply, cleared, session);
                }
                Sent::TurnedAway(_) if !is_resent => {
                    cleared.note(RESENT);
                    is_resent = true;
                }
                Sent::HeldBack => {}
                Sent::Ended(reply) | Sent::TurnedAway(reply) => {
                    if matches!(reply, Ok(Reply::Result(_))) {
                        self.servers.note_answer(&server.label);
                    }
                    let reply = match reply {
                        Ok(reply) if System::current() == System::MacOs => {
                            let call = cleared.call();
                            Ok(Box::pin(self.servers.explain_failure(server, call, reply)).await)
                        }
                        reply => reply,
                    };
                    return finish(cleared, reply);
                }
            }
            agent.note_sent(false);
            unused = Some(cleared);
        }
        unused.into_iter().for_each(|cleared| cleared.finish(NOT_SENT));
        let message = format!("{} keeps restarting, so the call did not run", server.label);
        Err(error!(ServerUnavailable, message, "try again shortly").retryable())
    }

    /// A call from the JSON API. It gives the tool's result as the server wrote it.
    pub async fn call(&self, session: &Arc<Session>, call: ToolCall) -> Result<Object> {
        let ToolCall { server: label, tool, arguments, .. } = call;
        let params = tool_params(&tool, arguments).await?;
        let tool = Some(tool.into());
        let target = Target { label: label.clone(), method: Method::CallTool, tool, params };
        let refreshed = self.admin.refresh(Freshness::ForSession(session)).await;
        let (code, message) = match self.run(refreshed, session, &Agent::plain(), target).await? {
            Reply::Result(result) => return Ok(result),
            Reply::Error(error) => describe_error(&error),
        };
        let message =
            format!("{label} answered with error {code}: {}", text::excerpt(&message, 2000));
        Err(error!(ServerError, message, "check the arguments against gatepost tools --json"))
    }

    /// A subscription passes the gate like a read, but its server hears of each resource only once.
    pub async fn subscribe(
        &self,
        refreshed: Refreshed<'_>,
        session: &Arc<Session>,
        target: Target,
        is_counted: bool,
    ) -> Result<Reply> {
        let server = refreshed.config().server(&target.label)?.clone();
        let uri: String = target.params.read("uri").unwrap_or_default();
        let call = target.into_call(session.caller(), &server);
        self.gate.screen(&call).await?;
        let instance = self.servers.instance(&server, session)?;
        instance.claim_roots(session);
        instance.hold_for(session);
        let live = instance.connect().await?;
        let cleared = self.gate.clear_plain(Call { caller: session.caller(), ..call }).await?;
        let claim = cleared.claim();
        let subscribed = async {
            let reply = instance.subscribe(&live.connection, session, &uri, is_counted).await;
            if matches!(reply, Ok(Reply::Result(_))) || !live.connection.is_forgotten() {
                return reply;
            }
            let renewed = instance.connect().await?;
            match self.gate.confirm(&claim, &session.caller())? {
                true => instance.subscribe(&renewed.connection, session, &uri, is_counted).await,
                false => reply,
            }
        };
        let reply = tokio::time::timeout(server.connect_timeout().get(), subscribed).await;
        let late =
            |_| Err(outcome_unknown(&format!("{} did not confirm the subscription", server.label)));
        finish(cleared, reply.unwrap_or_else(late))
    }
}

/// The checked parameters of a call that came through the JSON API.
pub async fn tool_params(tool: &str, arguments: Option<Box<RawValue>>) -> Result<Params> {
    let tool = tool.to_owned();
    let arguments = arguments.map(Payload::from);
    let bytes = arguments.as_ref().map_or(0, Payload::len);
    offload(bytes, move || Params::of_tool(&tool, arguments)).await
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{AuditKind, Decider, Effect, ErrorCode, Mode, Tighten};

    use crate::{
        domain::{JUDGEMENTS, inbox::Answer},
        service::testing::*,
    };

    #[tokio::test]
    async fn a_warm_allowed_call_is_judged_once_and_audited_with_its_rule() {
        let rig = Rig::new("");
        let rule = rig.rule(Effect::Allow, "echo").await;
        let session = rig.plain_session().await;
        rig.call(&session, "echo").await.unwrap();

        JUDGEMENTS.set(0);
        let result = rig.call(&session, "echo").await.unwrap();
        assert_eq!((JUDGEMENTS.get(), result.inner("echoed").read("name")), (1, Some("echo")));
        let entry = rig.audited(AuditKind::Call).await.pop().unwrap();
        assert_eq!((entry.rule, entry.outcome.as_deref()), (Some(rule), Some("ok")));
    }

    #[tokio::test]
    async fn a_blocked_call_starts_no_server() {
        let rig = Rig::new("");
        rig.rule(Effect::Block, "erase").await;
        let refusal = failure(rig.call(&rig.plain_session().await, "erase").await);
        assert_eq!((refusal.code, rig.times_heard("initialize")), (ErrorCode::Forbidden, 0));
    }

    #[tokio::test]
    async fn a_yes_is_judged_again_before_the_call_is_sent() {
        let rig = Rig::new("");
        let session = rig.plain_session().await;
        let answer = async {
            rig.gate.answer(&rig.approval().await, Answer::Once, Decider::Owner).unwrap();
            rig.follower.tighten(&session, Tighten::default().with_mode(Mode::Off)).unwrap();
        };
        let (result, ()) = tokio::join!(rig.call(&session, "erase"), answer);
        assert_eq!(
            (failure(result).code, rig.times_heard("tools/call")),
            (ErrorCode::Forbidden, 0)
        );
    }
}
