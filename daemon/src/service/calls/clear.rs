//! Step 2: putting a call to the gate, with its tool as the running server defines it.

use std::sync::Arc;

use gatepost_proto::{
    Result,
    outcome::{NOT_SENT, TOOL_CHANGED},
    text,
};

use super::route::Target;
use crate::domain::{Call, Definition, Habits, List, Reply};
use crate::mcp::Agent;
use crate::service::{
    gate::{Cleared, Gate, GateOutcome, HostAnswer},
    servers::{Instance, Live, Servers},
    state::Session,
};

/// How often a tool or its rules may change between a yes and the sending before the call is given up.
const MAX_REDEFINITIONS: usize = 4;

/// One call on its way through the gate.
pub struct Clearing<'a> {
    gate: &'a Arc<Gate>,
    servers: &'a Servers,
    session: &'a Arc<Session>,
    agent: &'a Agent,
    server: &'a Arc<Definition>,
    call: Arc<Call>,
    is_tool: bool,
    tries: Tries,
}

/// What one try at clearing a call leaves for the next.
#[derive(Default)]
struct Tries {
    from_host: Option<HostAnswer>,
    /// Known once the call has passed the gate's first look.
    instance: Option<Arc<Instance>>,
    has_changed_era: bool,
}

/// A call that may be sent to this connection now.
pub struct Ready {
    pub cleared: Cleared,
    pub live: Live,
}

pub enum Clearance {
    Ready(Ready),
    /// The question is put to a 2026 agent's host as this result.
    Forwarded(Reply),
    /// The session turned out to need another instance. The call keeps its clearance for that.
    Moved(Cleared),
}

impl<'a> Clearing<'a> {
    pub fn new(
        gate: &'a Arc<Gate>,
        servers: &'a Servers,
        session: &'a Arc<Session>,
        agent: &'a Agent,
        server: &'a Arc<Definition>,
        mut target: Target,
    ) -> Self {
        let from_host = HostAnswer::take_from(&mut target.params, agent.era);
        let tries = Tries { from_host, ..Tries::default() };
        let is_tool = target.tool.is_some();
        let call = target.into_call(session.caller_of(agent), server).into();
        Self { gate, servers, session, agent, server, call, is_tool, tries }
    }

    /// `unused` is the clearance of an earlier try, which the server is known not to have run.
    pub async fn clear(&mut self, unused: Option<Cleared>) -> Result<Clearance> {
        match unused.is_none().then(|| self.at_once()).flatten() {
            Some(ready) => Ok(Clearance::Ready(ready)),
            None => Box::pin(self.with_waiting(unused)).await,
        }
    }

    /// An allowed call to a running server waits for nothing, so one judgement is enough.
    fn at_once(&mut self) -> Option<Ready> {
        if self.lacks_roots() {
            return None;
        }
        let (instance, live) = self.servers.running(self.server, self.session)?;
        self.define(&live).ok()?;
        let cleared = self.gate.clear_at_once(&self.call)?;
        instance.hold_for(self.session);
        instance.claim_roots(self.session);
        self.servers.stop_if_superseded(&instance);
        Some(Ready { cleared, live })
    }

    /// The server and the rules may change while a person thinks or a server starts, so both are
    /// checked again after the yes.
    async fn with_waiting(&mut self, mut unused: Option<Cleared>) -> Result<Clearance> {
        let instance = self.instance().await?;
        instance.hold_for(self.session);
        for _ in 0..MAX_REDEFINITIONS {
            let cleared = match unused.take() {
                Some(cleared) => cleared,
                None => {
                    self.define(&instance.connect().await?)?;
                    let from_host = self.tries.from_host.take();
                    match self.gate.clear(self.call.clone(), self.agent, from_host).await? {
                        GateOutcome::Cleared(cleared) => cleared,
                        GateOutcome::Forwarded(asked) => return Ok(Clearance::Forwarded(asked)),
                    }
                }
            };
            let checked = instance.connect().await.and_then(|live| {
                self.define(&live)?;
                Ok((self.gate.confirm(&cleared.claim(), &self.call.caller)?, live))
            });
            match checked {
                Err(error) => {
                    cleared.finish(error.code);
                    return Err(error);
                }
                Ok(_) if self.call.pinned() != cleared.call().pinned() => {
                    cleared.finish(TOOL_CHANGED)
                }
                Ok((false, _)) => cleared.finish(NOT_SENT),
                Ok((true, live)) => return self.or_move(&instance, Ready { cleared, live }),
            }
        }
        let message =
            format!("{} keeps changing this tool, so the call did not run", self.call.label);
        Err(error!(ServerError, message, "report it to the server's author"))
    }

    /// Nothing is started for a call that its session could never make.
    async fn instance(&mut self) -> Result<Arc<Instance>> {
        if let Some(instance) = &self.tries.instance {
            return Ok(instance.clone());
        }
        self.gate.screen(&self.call).await?;
        if self.lacks_roots() {
            self.session.learn_roots(self.agent).await;
        }
        let instance = self.servers.instance(self.server, self.session)?;
        // A server that is about to start will ask for this caller's roots.
        instance.claim_roots(self.session);
        Ok(self.tries.instance.insert(instance).clone())
    }

    /// Only its start shows that a server speaks the agent's era too, or asks for roots.
    fn or_move(&mut self, instance: &Instance, ready: Ready) -> Result<Clearance> {
        let has_better = !self.tries.has_changed_era && instance.has_better_era_for(self.session);
        if has_better || !instance.claim_roots(self.session) {
            self.tries.has_changed_era |= has_better;
            self.tries.instance =
                Some(self.servers.instance(&ready.live.definition, self.session)?);
            return Ok(Clearance::Moved(ready.cleared));
        }
        self.servers.stop_if_superseded(instance);
        Ok(Clearance::Ready(ready))
    }

    fn lacks_roots(&self) -> bool {
        self.server.takes_agents_roots()
            && self.session.lacks_roots(self.agent, &self.gate.policy().config)
    }

    /// Brings the call up to date with its caller, and with its tool as this very connection defines it.
    fn define(&mut self, live: &Live) -> Result<()> {
        let call = Arc::make_mut(&mut self.call);
        call.caller = self.session.caller_of(self.agent);
        call.identity = live.definition.identity;
        let tool = live
            .catalog
            .list(List::Tools)
            .get(&call.tool)
            .filter(|tool| self.is_tool && (tool.is_for_model() || self.session.shows_apps()))
            .cloned();
        call.define(tool);
        if self.is_tool && call.definition.is_none() {
            let message =
                format!("{} has no tool named {}", call.label, text::excerpt(&call.tool, 128));
            let hint = Habits::of(call.caller.client.as_deref()).relisting();
            bail!(NotFound, message, "{hint} (gatepost tools)");
        }
        Ok(())
    }
}
