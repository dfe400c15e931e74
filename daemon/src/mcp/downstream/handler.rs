//! rmcp's `ServerHandler`, each relayed method of which only finds its request and seals the reply.

#![expect(deprecated, reason = "logging and resources/subscribe are what 2025 agents speak")]

use std::sync::{Arc, OnceLock};

use gatepost_proto::{MAX_DOCUMENT_BYTES, VERSION};
use parking_lot::Mutex;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::json;

use super::agent::{Agent, Channel, dropped_answer};
use super::inbound::{LEGACY_TASK_METHOD, Relayed};
use super::notices::tell_legacy_agent;
use super::relay::{Relay, Relays};
use super::respond::respond;
use super::seal::seal;
use super::subscription;
use crate::domain::{Era, Habits, Method, Object, Reply, apps, describe_error, task};
use crate::mcp::meta::{self, PROGRESS_TOKEN};

type Context = RequestContext<RoleServer>;
type Answer<T> = Result<T, ErrorData>;

/// One agent's MCP server, as rmcp needs it.
pub struct Handler {
    relay: OnceLock<Arc<dyn Relay>>,
    /// Over HTTP, only the first message tells whether the caller has a session of its own.
    relays: Option<Arc<dyn Relays>>,
    /// That of a socket. Over HTTP, each request brings its own.
    channel: Arc<Channel>,
    /// The `_meta` that rmcp last accepted on a socket, and the agent that it describes.
    accepted: Mutex<Option<(Object, Agent)>>,
}

impl Handler {
    pub fn of(relay: Arc<dyn Relay>, channel: Arc<Channel>) -> Self {
        Self { relay: relay.into(), relays: None, channel, accepted: Mutex::default() }
    }

    pub fn among(relays: Arc<dyn Relays>) -> Self {
        Self {
            relay: OnceLock::new(),
            relays: Some(relays),
            channel: Arc::default(),
            accepted: Mutex::default(),
        }
    }

    /// The agent of a request that need not pass through rmcp, since it has accepted its like.
    pub fn known_agent(&self, request: &Relayed) -> Option<Agent> {
        let accepted = self.accepted.lock();
        let (hop, agent) = accepted.as_ref()?;
        (meta::is_same_agent(hop, &request.hop) && request.is_plainly_valid())
            .then(|| agent.with_request(request.hop.read(PROGRESS_TOKEN)))
    }

    fn relay(&self, agent: &Agent, stateful: bool) -> Answer<&Arc<dyn Relay>> {
        if let (None, Some(relays)) = (self.relay.get(), &self.relays) {
            let relay = if stateful { relays.open() } else { relays.stateless(agent.shows_apps) };
            let _ = self.relay.set(relay.map_err(|error| {
                ErrorData::internal_error(format!("{error}; {}", error.hint), None)
            })?);
        }
        let relay =
            self.relay.get().ok_or_else(|| ErrorData::internal_error("no session", None))?;
        relay.meet(agent);
        Ok(relay)
    }

    fn relay_for(&self, context: &Context) -> Answer<&Arc<dyn Relay>> {
        self.relay(&Agent::of(context, self.channel.clone()), false)
    }

    async fn pass(&self, mut context: Context) -> Answer<MetaObject> {
        let extensions = &mut context.extensions;
        let carried: Option<(Box<Relayed>, Arc<Channel>)> = extensions
            .remove()
            .or_else(|| extensions.get_mut::<http::request::Parts>()?.extensions.remove());
        let (request, channel) = carried
            .ok_or_else(|| ErrorData::internal_error("the request lost its payload", None))?;
        let agent = Agent::of(&context, channel.clone());
        let is_http = self.relays.is_some();
        if !is_http {
            let hop = request.hop.to_payload().detached().object();
            *self.accepted.lock() = Some((hop, agent.clone()));
        }
        let relay = self.relay(&agent, false)?;
        let mut reply =
            respond(&**relay, request.method, request.params, &agent, &context.ct).await;
        if let (Reply::Result(result), true) = (&reply, is_http) {
            match channel.budget.reserve_one(result.bytes()) {
                Ok(reserved) => *channel.reserved.lock() = Some(reserved),
                Err(_) => reply = dropped_answer(),
            }
        }
        match reply {
            // An agent that has lost the stream can only get what rmcp keeps for it.
            Reply::Result(large)
                if is_http
                    && large.bytes() > MAX_DOCUMENT_BYTES
                    && !channel.hung_up.is_cancelled() =>
            {
                *channel.large_reply.lock() = Some(large);
                Ok(seal(None))
            }
            Reply::Result(result) => Ok(seal(Some(&result))),
            Reply::Error(error) => {
                let code = describe_error(&error).0;
                let data = seal(Some(&error)).0.into();
                Err(ErrorData::new(ErrorCode(code), "", Some(data)))
            }
        }
    }
}

/// Defines each of these methods to answer with an empty result that carries the sealed reply.
macro_rules! relayed {
    ($($method:ident($params:ty) -> $answer:ty = $empty:expr;)+) => {$(
        async fn $method(&self, _: $params, context: Context) -> Answer<$answer> {
            let mut result = $empty;
            result.meta = Some(self.pass(context).await?);
            Ok(result.into())
        }
    )+};
}

impl ServerHandler for Handler {
    /// Everything, since servers come and go while a session lasts.
    fn get_info(&self) -> ServerConfig {
        let info = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "serverInfo": { "name": "gatepost", "version": VERSION },
            "capabilities": {
                "tools": { "listChanged": true },
                "prompts": { "listChanged": true },
                "resources": { "listChanged": true, "subscribe": true },
                "completions": {},
                "logging": {},
                "extensions": { task::EXTENSION: {}, apps::EXTENSION: {} },
            },
        });
        serde_json::from_value(info).unwrap_or_default()
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Context,
    ) -> Answer<InitializeResult> {
        context.peer.set_peer_info(request.clone());
        let mut result = self.negotiate_initialize(&request)?;
        let agent = Agent::of(&context, self.channel.clone());
        let relay = self.relay(&agent, true)?;
        // Each era has its own way to say that there are tasks, and earlier revisions have none.
        if let Some(extensions) = &mut result.capabilities.extensions {
            extensions.remove(task::EXTENSION);
        }
        if result.protocol_version == ProtocolVersion::LATEST_WITH_INITIALIZE {
            let tasks =
                json!({ "list": {}, "cancel": {}, "requests": { "tools": { "call": {} } } });
            result.capabilities.extra.insert("tasks".to_owned(), tasks);
        }
        let is_plain = context.meta.is_empty() && agent.era == Era::Legacy;
        *self.accepted.lock() = is_plain.then(|| (Object::default(), agent.clone()));
        relay.greeted(agent.clone());
        tokio::spawn(tell_legacy_agent(agent, relay.notices()));
        result.instructions = relay.instructions().await;
        Ok(result)
    }

    async fn discover(&self, context: Context) -> Answer<DiscoverResult> {
        if Habits::of(context.client_info().as_ref().map(|client| &*client.name)).needs_handshake {
            let message = "Gatepost serves this host by initialize.";
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None));
        }
        let versions = ProtocolVersion::KNOWN_VERSIONS.to_vec();
        let mut result = DiscoverResult::from_server_info(versions, self.get_info());
        result.instructions = self.relay_for(&context)?.instructions().await;
        Ok(result)
    }

    relayed! {
        list_tools(Option<PaginatedRequestParams>) -> ListToolsResult = ListToolsResult::default();
        list_prompts(Option<PaginatedRequestParams>) -> ListPromptsResult = ListPromptsResult::default();
        list_resources(Option<PaginatedRequestParams>) -> ListResourcesResult = ListResourcesResult::default();
        list_resource_templates(Option<PaginatedRequestParams>) -> ListResourceTemplatesResult
            = ListResourceTemplatesResult::default();
        call_tool(CallToolRequestParams) -> CallToolResponse = CallToolResult::default();
        get_prompt(GetPromptRequestParams) -> GetPromptResponse = GetPromptResult::new(Vec::new());
        read_resource(ReadResourceRequestParams) -> ReadResourceResponse = ReadResourceResult::new(Vec::new());
        complete(CompleteRequestParams) -> CompleteResult = CompleteResult::default();
    }

    async fn get_task(&self, _: GetTaskParams, context: Context) -> Answer<GetTaskResult> {
        let sealed = self.pass(context).await?;
        let stub = json!({ "taskId": "", "status": "working", "createdAt": "", "lastUpdatedAt": "", "ttlMs": 0, "_meta": sealed });
        serde_json::from_value(stub)
            .map_err(|cause| ErrorData::internal_error(cause.to_string(), None))
    }

    async fn update_task(&self, _: UpdateTaskParams, context: Context) -> Answer<()> {
        self.pass(context).await.map(drop)
    }

    async fn cancel_task(&self, _: CancelTaskParams, context: Context) -> Answer<()> {
        self.pass(context).await.map(drop)
    }

    /// The requests about tasks that rmcp has no type for come this way.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Context,
    ) -> Answer<CustomResult> {
        if request.method != LEGACY_TASK_METHOD
            && !matches!(Method::parse(&request.method), Some(Method::Task(_)))
        {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        }
        Ok(CustomResult(json!({ "_meta": self.pass(context).await? })))
    }

    async fn subscribe(&self, _: SubscribeRequestParams, context: Context) -> Answer<()> {
        self.pass(context).await.map(drop)
    }

    async fn unsubscribe(&self, _: UnsubscribeRequestParams, context: Context) -> Answer<()> {
        self.pass(context).await.map(drop)
    }

    async fn set_level(&self, _: SetLevelRequestParams, context: Context) -> Answer<()> {
        self.pass(context).await.map(drop)
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Answer<()> {
        subscription::serve(&**self.relay_for(context.request_context())?, &context).await;
        Ok(())
    }

    async fn on_roots_list_changed(&self, _context: NotificationContext<RoleServer>) {
        if let Some(relay) = self.relay.get() {
            relay.roots_changed().await;
        }
    }

    /// rmcp checks the `Mcp-Param-*` headers against this.
    fn get_tool(&self, name: &str) -> Option<Tool> {
        let relay =
            self.relay.get().cloned().or_else(|| self.relays.as_ref()?.stateless(false).ok())?;
        let schema: JsonObject = relay.tool(name)?.object().read("inputSchema")?;
        Some(Tool::new(name.to_owned(), "", schema))
    }
}
