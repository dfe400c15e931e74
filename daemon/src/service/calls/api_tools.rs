//! A call to one of an API's three tools. A read or a write is a fetch whose caller may be an MCP agent.

use std::sync::Arc;

use futures::StreamExt;
use gatepost_proto::{Error, ErrorCode, Result, text};

use super::fetch::{Asker, Fetched, Fetches, SendOutcome};
use super::{finish::finish, route::Target, search::for_model};
use crate::domain::api_tools::{
    Answer, Asked, MAX_READ_BYTES, dialect, request_of, url_of, visibility, words_to_describe,
};
use crate::domain::{
    ApiTool, Definition, Habits, Outbound, Params, Reply, Reserved, Root, Ruling, sign_in_required,
};
use crate::mcp::Agent;
use crate::runtime::offload;
use crate::service::{
    descriptions::Descriptions,
    gate::{Gate, GateOutcome, HostAnswer},
    servers::Servers,
    state::Session,
};

pub struct ApiTools {
    pub gate: Arc<Gate>,
    pub servers: Arc<Servers>,
    pub fetches: Arc<Fetches>,
    pub descriptions: Arc<Descriptions>,
}

/// One call, and who makes it.
struct ApiCall<'a> {
    session: &'a Arc<Session>,
    asker: Asker<'a>,
    api: &'a Arc<Definition>,
    root: &'a Root,
    params: Params,
}

impl ApiTools {
    pub async fn run(
        &self,
        session: &Arc<Session>,
        agent: &Agent,
        api: &Arc<Definition>,
        target: Target,
    ) -> Result<Reply> {
        let Target { label, tool, mut params, .. } = target;
        let name = tool.unwrap_or_default();
        let Some((tool, root)) = ApiTool::named(&label, &name).zip(api.root()) else {
            let message = format!("{label} has no tool named {}", text::excerpt(&name, 128));
            let hint = Habits::of(agent.name.as_deref()).relisting();
            bail!(NotFound, message, "{hint} (gatepost tools)");
        };
        let from_host = HostAnswer::take_from(&mut params, agent.era);
        let asker = Asker { agent, from_host: from_host.as_ref(), is_of_tool: true };
        let call = ApiCall { session, asker, api, root, params };
        let reply = match tool {
            ApiTool::Describe => self.describe(call).await,
            ApiTool::Read | ApiTool::Write => self.send(tool, call).await,
        };
        match reply {
            // The model can mend its arguments, but only if it reads the error, as it does a result.
            Err(error)
                if agent.is_mcp()
                    && matches!(error.code, ErrorCode::InvalidRequest | ErrorCode::NotFound) =>
            {
                Ok(for_model(&error))
            }
            reply => reply,
        }
    }

    async fn describe(&self, call: ApiCall<'_>) -> Result<Reply> {
        let ApiCall { session, asker: Asker { agent, from_host, .. }, api, root, params } = call;
        let label = api.label.clone();
        let bytes = params.bytes();
        let words = move || words_to_describe(&label, params.inner("arguments"));
        let words = offload(bytes, words).await?;
        let read = Outbound::get(url_of(root, "$metadata")?.0);
        let read = read.as_call(session.caller_of(agent), api, root);
        let cleared = match self.gate.clear(read.into(), agent, from_host.cloned()).await? {
            GateOutcome::Cleared(cleared) => cleared,
            GateOutcome::Forwarded(question) => return Ok(question),
        };
        // The rules may change while the document is fetched.
        let is_hidden =
            |name: &str| visibility::is_refused(&self.gate.policy(), &session.caller(), api, name);
        let text = self.descriptions.describe(api, words.as_deref(), &is_hidden).await;
        match finish(cleared, text.map(|text| Reply::tool_text(&text, false))) {
            Err(error) => Err(self.with_consent(session, api, error).await),
            reply => reply,
        }
    }

    async fn send(&self, tool: ApiTool, call: ApiCall<'_>) -> Result<Reply> {
        let ApiCall { session, asker, api, root, params } = call;
        let label = api.label.clone();
        let own_root = root.clone();
        let bytes = params.bytes();
        let request = move || request_of(tool, &label, &own_root, params.inner("arguments"));
        let request = offload(bytes, request).await?;
        // The version is told to nobody who may not use the API.
        let is_shown = self.gate.policy().config.shows(&session.caller(), api);
        let version = self.descriptions.known_version(api).await.filter(|_| is_shown);
        if let Some(version) = version {
            dialect::check(&api.label, version, &request)?;
        }
        if self.servers.needs_sign_in(api).await
            && self.would_ask(session, api, root, &request).await?
        {
            // A yes would be spent on a request that the service turns away.
            return Err(self.with_consent(session, api, sign_in_required(&api.label)).await);
        }
        let fetched =
            match self.fetches.fetch_for_agent(session, asker, api, request.clone()).await? {
                SendOutcome::Sent(fetched) => fetched,
                SendOutcome::Forwarded(question) => return Ok(question),
            };
        let mut reserved = session.caller().budget.part(usize::MAX).nothing();
        let answer = read_answer(fetched, api, &mut reserved).await;
        let asked = Asked { label: api.label.clone(), request, version };
        Ok(offload(answer.body.len(), move || answer.into_reply(&asked)).await)
    }

    async fn would_ask(
        &self,
        session: &Session,
        api: &Arc<Definition>,
        root: &Root,
        request: &Outbound,
    ) -> Result<bool> {
        let request = request.clone();
        let caller = session.caller();
        let (api, root) = (api.clone(), root.clone());
        let call = offload(request.body.len(), move || request.as_call(caller, &api, &root)).await;
        let (.., ruling) = self.gate.preview(call).await?;
        Ok(!matches!(ruling, Ruling::Run(_) | Ruling::Refuse(_)))
    }

    async fn with_consent(&self, session: &Session, api: &Arc<Definition>, error: Error) -> Error {
        self.fetches.sign_ins.with_consent(&session.peer, api, error).await
    }
}

/// The status has come by now, so whatever becomes of the body, the model is told that.
async fn read_answer(fetched: Fetched, api: &Definition, reserved: &mut Reserved) -> Answer {
    let Fetched { status, headers, body: mut pieces } = fetched;
    let mut body = Vec::new();
    let reading = async {
        while let Some(piece) = pieces.next().await {
            let Ok(piece) = piece else { return Some("it broke off") };
            let kept = &piece[..piece.len().min(MAX_READ_BYTES - body.len())];
            if reserved.grow(kept.len()).is_err() {
                return Some("this profile has too much in flight");
            }
            body.extend_from_slice(kept);
            if kept.len() < piece.len() {
                return Some("it is very large");
            }
        }
        None
    };
    let unfinished = tokio::time::timeout(api.call_timeout().get(), reading).await;
    let unfinished = unfinished.unwrap_or(Some("it did not end within the call_timeout"));
    Answer { status, headers, body, unfinished }
}
