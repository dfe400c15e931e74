//! Step 1: finding the server that a tool, prompt or resource belongs to.

use std::{borrow::Cow, cmp::Reverse, sync::Arc};

use gatepost_proto::{Class, Error, Name, Result, text};
use serde_json::json;
use tracing::Span;

use super::seen::SeenLists;
use crate::domain::{
    Call, Caller, Definition, Entry, Habits, Holder, Holders, List, Method, Object, Params,
    RESOURCE_NOT_FOUND, Reply, Subject, View, json, read_names,
};
use crate::service::{gate::call_span, state::Session};

/// Where a request goes, and what is sent there.
#[derive(Clone)]
pub struct Target {
    pub label: Name,
    pub method: Method,
    /// The server's own name for the tool. `None` for a read.
    pub tool: Option<Arc<str>>,
    /// They have the server's own name in place of the one that the agent knows.
    pub params: Params,
}

pub enum Route {
    Server(Target),
    /// The tool that stands in for those of a signed-out server.
    SignIn(Target),
    /// No server has that resource, which the protocol has an error for.
    Nowhere(Reply),
}

impl Target {
    pub fn span(&self, session: &Session) -> Span {
        let what = self.tool.as_deref().unwrap_or(self.method.name());
        call_span(Some(&session.peer.profile), &self.label, what)
    }

    /// The call as the gate sees it. What a tool says of itself counts for nothing.
    pub fn into_call(self, caller: Arc<Caller>, server: &Definition) -> Call {
        let subject = |name, class| Subject::named(&self.label, server.identity, name, class);
        if let Some(tool) = &self.tool {
            return Call::new(caller, subject(tool, Class::Unknown), self.params);
        }
        let (about, is_prompt) = reference(self.method, &self.params);
        let (method, member) =
            if is_prompt { (Method::GetPrompt, "name") } else { (Method::ReadResource, "uri") };
        let aliases = read_names(method, &about.read::<String>(member).unwrap_or_default());
        Call { aliases, ..Call::new(caller, subject(self.method.name(), Class::Read), self.params) }
    }
}

/// Finds the route by the lists that the agent has seen. Only a name that is not there waits for a server.
pub async fn find(seen: &SeenLists, method: Method, mut params: Params) -> Result<Route> {
    let (about, is_prompt) = reference(method, &params);
    if method != Method::CallTool && !is_prompt {
        if method == Method::Complete {
            member(&about, "type")?;
        }
        let uri = member(&about, "uri")?;
        return match resource_server(seen, &uri).await {
            Some(label) => Ok(Route::Server(Target { label, method, tool: None, params })),
            None if method == Method::Complete => {
                Err(error!(NotFound, "no server has that resource template", "list the templates"))
            }
            None => Ok(Route::Nowhere(no_such_resource(&uri))),
        };
    }
    let name = member(&about, "name")?;
    let list = if is_prompt { List::Prompts } else { List::Tools };
    if !is_prompt && seen.session.host_tools.get(&name).is_some() {
        let message = format!("{} is one of the host's own tools", text::excerpt(&name, 128));
        bail!(NotFound, message, "list the tools again");
    }
    let (label, own_name) = named(seen, list, &name).await?;
    let Some(own_name) = own_name else {
        return Ok(Route::SignIn(Target { label, method, tool: Some(name.into()), params }));
    };
    if *own_name != name {
        let renamed = about.into_owned().with("name", json::raw(&own_name));
        params.edit(|params| match method {
            Method::Complete => params.set("ref", renamed.to_payload()),
            _ => *params = renamed,
        });
    }
    Ok(Route::Server(Target { label, method, tool: (!is_prompt).then_some(own_name), params }))
}

/// The object that names what a request is about, and whether that is a prompt.
fn reference(method: Method, params: &Object) -> (Cow<'_, Object>, bool) {
    if method != Method::Complete {
        return (Cow::Borrowed(params), method == Method::GetPrompt);
    }
    let about = params.inner("ref");
    let is_prompt = about.read::<String>("type").is_some_and(|kind| kind == "ref/prompt");
    (Cow::Owned(about), is_prompt)
}

/// The server that has this name, and its own name for it unless that is a stand-in.
async fn named(seen: &SeenLists, list: List, name: &str) -> Result<(Name, Option<Arc<str>>)> {
    let of = |entry: &Entry| (entry.server.clone(), entry.key.clone());
    let view = seen.view_for(|view| Some(view.get(list, name)?.server.clone())).await;
    let entry = view.get(list, name);
    if let Some(tool) = entry.filter(|it| it.item.ui.as_ref().is_some_and(|ui| ui.page.is_some())) {
        note_opened(seen, &tool.server);
    }
    // A name whose server is signed out or gone still leads there, to be told so.
    let given = seen.names.given.lock().holder(list, name);
    if let Some(Holder { label, key }) = given {
        return Ok((label, Some(key)));
    }
    let reserved = || seen.reserved(&view).get(list, name).cloned();
    if let Some(holder) = entry.map_or_else(reserved, Holder::of) {
        Box::pin(seen.names.note_name(list, name, holder.clone())).await;
        return Ok((holder.label, Some(holder.key)));
    }
    if entry.is_none()
        && list == List::Tools
        && let Some(tool) = app_tool(seen, &view, name)?
    {
        return Ok(of(tool));
    }
    let sign_in = || {
        let servers = seen.lists.servers.of_session(&seen.session);
        let apis = view.entries(List::Tools).filter(|(_, it)| it.api_tool.is_some());
        let mut labels = servers.iter().map(|it| &it.label).chain(apis.map(|(_, it)| &it.server));
        let label = labels.find(|label| View::sign_in_name(label) == name);
        Some((label.filter(|_| list == List::Tools)?.clone(), None))
    };
    let found = entry.map(of).or_else(sign_in);
    found.ok_or_else(|| unknown(seen, list, name))
}

/// An app knows its server's own names, and nothing in its call says which server that is. Of several
/// that have the name, it can only be one whose app the agent has opened.
fn app_tool<'a>(seen: &SeenLists, view: &'a View, name: &'a str) -> Result<Option<&'a Entry>> {
    let mut tools = Vec::from_iter(view.app_tools(name).filter(|_| seen.session.shows_apps()));
    if tools.len() < 2 {
        return Ok(tools.pop());
    }
    tools.retain(|tool| seen.session.state.lock().opened_apps.contains(&tool.server));
    let [only] = tools[..] else {
        let message =
            format!("several servers' apps have a tool named {}", text::excerpt(name, 128));
        bail!(
            InvalidRequest,
            message,
            "ask the user to give each of them an entry of its own, with gatepost mcp --server"
        );
    };
    Ok(Some(only))
}

fn note_opened(seen: &SeenLists, server: &Name) {
    let opened = &mut seen.session.state.lock().opened_apps;
    opened.shift_remove(server);
    opened.insert(server.clone());
}

/// The server whose tool names a page. Of several, that is the one whose tool was called last.
async fn page_server(seen: &SeenLists, uri: &str) -> Option<Name> {
    let view = seen.view_for(|view| view.page_servers(uri).next().cloned()).await;
    let recency =
        |server: &&Name| Reverse(seen.session.state.lock().opened_apps.get_index_of(*server));
    let server = view.page_servers(uri).min_by_key(recency)?;
    note_opened(seen, server);
    Some(server.clone())
}

/// Servers also hand out links to resources that they neither list nor template. Where only
/// one has resources at all, such a link can only be its own.
async fn resource_server(seen: &SeenLists, uri: &str) -> Option<Name> {
    if uri.starts_with("ui://")
        && let Some(server) = page_server(seen, uri).await
    {
        return Some(server);
    }
    let listed = |view: &View| Some(view.get(List::Resources, uri)?.server.clone());
    let view = seen.view_for(listed).await;
    if let Some(server) = listed(&view) {
        return Some(server);
    }
    let reserved = seen.reserved(&view);
    let given = seen.names.given.lock();
    // The names of a server that has just gone are still in the latest list that the agent was given.
    let by_list = given.holder(List::Resources, uri).map(|holder| holder.label);
    let missing: [&Holders; 2] = [given.others(), &reserved];
    let by_missing = || missing.iter().find_map(|holders| holders.resource_server(uri));
    let by_template = || by_missing().or(given.resource_server(uri)).or(view.resource_server(uri));
    by_list.or_else(|| by_template().cloned()).or_else(|| match &view.resource_servers[..] {
        [only] if !missing.iter().any(|it| it.has_resources_beside(only)) => Some(only.clone()),
        _ => None,
    })
}

fn unknown(seen: &SeenLists, list: List, name: &str) -> Error {
    let kind = list.member().trim_end_matches('s');
    let statuses = seen.lists.servers.statuses_for(&seen.session);
    let skipped = statuses.into_iter().filter_map(|status| status.error);
    let notes: String = skipped.map(|error| format!("; {error} ({})", error.hint)).collect();
    let message = format!("there is no {kind} named {}{notes}", text::excerpt(name, 128));
    let hint = match list {
        List::Tools => Habits::of(seen.session.caller().client.as_deref()).relisting().into(),
        _ => format!("list the {} again", list.member()),
    };
    error!(NotFound, message, hint)
}

fn member(params: &Object, name: &str) -> Result<String> {
    let absent = || error!(InvalidRequest, "the request has no {name}", "give it as text");
    params.read(name).ok_or_else(absent)
}

fn no_such_resource(uri: &str) -> Reply {
    let error = json!({ "code": RESOURCE_NOT_FOUND, "message": "Resource not found", "data": { "uri": uri } });
    Reply::Error(json::raw(&error).object())
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{ErrorCode, HostTool, NewSession};

    use super::*;
    use crate::service::testing::*;

    async fn routed(rig: &Rig, options: NewSession, tool: &str) -> Result<Route> {
        let session = rig.session(options).await;
        let seen = SeenLists::new(rig.lists.clone(), Arc::clone(&session), Arc::default());
        find(&seen, Method::CallTool, Params::of_tool(tool, None)?).await
    }

    #[tokio::test]
    async fn a_prefixed_name_is_sent_as_the_servers_own() {
        let rig = Rig::new("");
        let prefixed = || NewSession::default().with_prefix(true);
        let Ok(Route::Server(target)) = routed(&rig, prefixed(), "kit_echo").await else {
            panic!("no route")
        };
        assert_eq!(
            (target.tool.as_deref(), target.params.read("name")),
            (Some("echo"), Some("echo"))
        );
        assert_eq!(failure(routed(&rig, prefixed(), "echo").await).code, ErrorCode::NotFound);
    }

    #[tokio::test]
    async fn a_hosts_own_tool_hides_a_servers() {
        let options =
            NewSession::default().with_host_tools(vec![HostTool::new("echo", Class::Read)]);
        assert_eq!(failure(routed(&Rig::new(""), options, "echo").await).code, ErrorCode::NotFound);
    }
}
