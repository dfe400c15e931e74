//! The only way to a server: connect, clear the call against what is really there, and send it.

use std::sync::Arc;

use gatepost_proto::{Class, Error, ErrorCode, Name, Result, ToolCall, text};
use serde_json::value::RawValue;

use super::rounds::Rounds;
use crate::{
    domain::{
        call::{Call, check_params},
        json::{self, Object},
        message::{List, Method, Payload, Reply, describe_error},
    },
    mcp::{downstream::Agent, upstream::outcome_unknown},
    service::{
        Services,
        gate::Cleared,
        servers::{Instance, Live},
        sessions::Session,
    },
};

/// How often a tool may change between a yes and its dispatch before the call is given up.
const MAX_REDEFINITIONS: usize = 3;

pub struct Errand<'a> {
    pub label: &'a Name,
    pub method: Method,
    /// The server's own name for the tool. `None` for a read.
    pub tool: Option<&'a str>,
    pub params: Payload,
}

impl Services {
    /// A call from the JSON API. It gives the tool's result as the server wrote it.
    pub async fn call(&self, session: &Arc<Session>, call: ToolCall) -> Result<Box<RawValue>> {
        let mut params = Object::default();
        params.set("name", json::raw(&call.tool));
        params.set("arguments", call.arguments.unwrap_or_else(|| Object::default().to_raw()));
        let params: Payload = params.to_raw().into();
        check_params(&params)?;
        let errand = Errand {
            label: &call.server,
            method: Method::CallTool,
            tool: Some(&call.tool),
            params,
        };
        match self.dispatch(session, &Agent::plain(), errand).await? {
            Reply::Result(result) => Ok(result),
            Reply::Error(error) => {
                let (code, message) = describe_error(&error);
                let message = format!(
                    "{} answered with error {code}: {}",
                    call.server,
                    text::excerpt(&message, 2000)
                );
                Err(Error::new(
                    ErrorCode::ServerError,
                    message,
                    "check the arguments against gatepost tools --json",
                ))
            }
        }
    }

    pub(super) async fn dispatch(
        &self,
        session: &Arc<Session>,
        agent: &Agent,
        errand: Errand<'_>,
    ) -> Result<Reply> {
        let instance = self.instance_for(session, &errand)?;
        let sent = async {
            let (cleared, live) = self.clear(session, agent, &instance, &errand).await?;
            // The clock starts here, however long the person took.
            let limit = live.definition.call_timeout();
            let rounds = Rounds {
                gate: &self.gate,
                session,
                agent,
                instance: &instance,
                live: &live,
                method: errand.method,
                cleared,
            };
            tokio::time::timeout(limit.get(), rounds.run()).await.unwrap_or_else(|_| {
                Err(outcome_unknown(&format!(
                    "{} did not answer within its call_timeout of {limit}",
                    errand.label
                )))
            })
        };
        match sent.await {
            Err(error) => Err(self.with_consent(&instance.definition(), error).await),
            reply => reply,
        }
    }

    pub(super) async fn subscribe(
        &self,
        session: &Arc<Session>,
        label: &Name,
        params: Payload,
        uri: &str,
        is_counted: bool,
    ) -> Result<Reply> {
        let errand = Errand { label, method: Method::Subscribe, tool: None, params };
        let instance = self.instance_for(session, &errand)?;
        let (_cleared, live) = self.clear(session, &Agent::plain(), &instance, &errand).await?;
        let subscribed = tokio::time::timeout(
            live.definition.connect_timeout().get(),
            instance.subscribe(&live.connection, session, uri, is_counted),
        );
        subscribed.await.unwrap_or_else(|_| {
            Err(outcome_unknown(&format!("{label} did not confirm the subscription")))
        })
    }

    /// Nothing is started for a call that its session could never make.
    fn instance_for(&self, session: &Arc<Session>, errand: &Errand<'_>) -> Result<Arc<Instance>> {
        let (config, chosen) = (self.config.get(), &session.options.servers);
        let definition = config.server(errand.label)?;
        if !(chosen.is_empty() || chosen.contains(errand.label))
            || errand.tool.is_some() && !self.sees_tools(session)
        {
            let message = format!(
                "the tools of {} are not available to this session, in mode {}",
                errand.label,
                self.mode_of(session)
            );
            return Err(Error::new(
                ErrorCode::Forbidden,
                message,
                "do not repeat the call; tell the user if the task needs it",
            ));
        }
        self.servers.instance(definition, session)
    }

    /// The server may restart or change its tools while a person thinks, so it is checked again after the yes.
    async fn clear(
        &self,
        session: &Arc<Session>,
        agent: &Agent,
        instance: &Arc<Instance>,
        errand: &Errand<'_>,
    ) -> Result<(Cleared, Live)> {
        let patience = Some(self.config.get().profile(&session.profile)?.approval_wait.get())
            .filter(|_| agent.is_mcp());
        instance.hold_for(session);
        let mut live = instance.connect().await?;
        for _ in 0..MAX_REDEFINITIONS {
            let call = Arc::new(describe(session, errand, &live)?);
            let cleared = self.gate.clear(call, patience, &agent.hung_up).await?;
            let shown = std::mem::replace(&mut live, instance.connect().await?);
            if Arc::ptr_eq(&shown.catalog, &live.catalog)
                || describe(session, errand, &live)?.pin() == cleared.call().pin()
            {
                return Ok((cleared, live));
            }
        }
        let message = format!("{} keeps changing this tool, so the call did not run", errand.label);
        Err(Error::new(ErrorCode::ServerError, message, "report it to the server's author"))
    }
}

fn describe(session: &Session, errand: &Errand<'_>, live: &Live) -> Result<Call> {
    let definition = errand.tool.map(|tool| {
        live.catalog.list(List::Tools).get(tool).cloned().ok_or_else(|| {
            let message =
                format!("{} has no tool named {}", errand.label, text::excerpt(tool, 128));
            Error::new(ErrorCode::NotFound, message, "list the tools again (gatepost tools)")
        })
    });
    Ok(Call {
        caller: session.caller(),
        label: errand.label.clone(),
        identity: live.definition.identity,
        tool: errand.tool.unwrap_or(errand.method.name()).to_owned(),
        definition: definition.transpose()?,
        // What a tool says of itself counts for nothing.
        class: if errand.tool.is_some() { Class::Unknown } else { Class::Read },
        params: errand.params.clone(),
    })
}
