//! `find_tools` and `use_tool`, which stand in for a long list of tools.

use std::sync::Arc;

use gatepost_proto::{Error, Result, text};

use super::lists::Lists;
use super::route::{Route, Target};
use super::seen::SeenLists;
use crate::domain::search::{
    answer, count_of_names,
    tools::{FIND, MAX_RESULTS, USE, USUAL_RESULTS},
};
use crate::domain::{Entry, List, Method, Object, Params, Payload, Reader, Reply, json};
use crate::mcp::Agent;
use crate::runtime::offload;

/// Answers `find_tools`. It only reads the lists, so like them it does not pass the gate.
pub async fn find(seen: &Arc<SeenLists>, agent: &Agent, params: &Params) -> Result<Reply> {
    let arguments = params.inner("arguments");
    let lists = &seen.lists;
    let session = &seen.session;
    let words = arguments.read::<String>("query").unwrap_or_default();
    let limit = arguments.read::<f64>("limit").map(|it| it as usize);
    let limit =
        limit.unwrap_or_else(|| USUAL_RESULTS.max(count_of_names(&words))).clamp(1, MAX_RESULTS);
    let server = arguments.read::<String>("server").filter(|it| !it.is_empty());
    lists.rules.load().await?;
    let view = seen.current(agent).await?;
    Lists::prepare_search(&view, &words).await?;

    let is_wanted = |(_, entry): &(_, &Entry)| {
        entry.item.is_for_model() && server.as_ref().is_none_or(|it| *it == *entry.server)
    };
    let mut matches = lists.visible(session, List::Tools, view.search(&words).filter(is_wanted));
    let found = Vec::from_iter(matches.by_ref().take(limit).map(|(name, entry, _)| {
        let mut tool = entry.definition(List::Tools, name, Reader::Legacy).object();
        // A model has no use for these, and an icon may be large.
        tool.retain(|member| !matches!(member, "icons" | "_meta" | "execution"));
        tool.with("server", json::raw(&entry.server))
    }));
    let is_empty = found.is_empty();
    let mut answer = answer::of(found, matches.count());
    if is_empty {
        let skipped =
            lists.servers.statuses_for(session).into_iter().filter_map(|status| status.error);
        let notes =
            String::from_iter(skipped.map(|error| format!(" Also, {error} ({}).", error.hint)));
        answer.set(
            "note",
            json::raw(&format!(
                "No tool matches. Try other words, such as a verb and what it acts on.{notes}"
            )),
        );
    }
    Ok(Reply::tool_text(answer.to_payload().get(), false))
}

/// The call that `use_tool` stands for, as if the agent had made it itself.
pub async fn route_use(seen: &Arc<SeenLists>, agent: &Agent, params: &Params) -> Result<Route> {
    let outer = params.inner("arguments");
    let misused = |cause: &str| {
        error!(
            InvalidRequest,
            "{USE} {cause}",
            "give it the tool's name as name, and the tool's own arguments as the object arguments"
        )
    };
    let name = outer.read::<String>("name").ok_or_else(|| misused("was given no name"))?;
    if let Some((stray, _)) =
        outer.iter().find(|(member, _)| !["name", "arguments"].contains(&&**member))
    {
        return Err(misused(&format!("has no argument {}", text::excerpt(&stray, 64))));
    }
    let view = seen.current(agent).await?;
    let is_offered = |(name, entry): &(&Arc<str>, &Entry)| {
        entry.item.is_for_model() && seen.session.host_tools.get(name).is_none()
    };
    let (listed, entry) = view.any_tool(&name).filter(is_offered).ok_or_else(|| {
        error!(
            NotFound,
            format!("there is no tool named {}", text::excerpt(&name, 128)),
            "search for it with {FIND}"
        )
    })?;
    let tool = entry.key.clone().unwrap_or_else(|| listed.clone());
    let rest = Object::clone(params).with("name", json::raw(&tool));
    let given = outer.get("arguments").cloned();
    let checked = move || {
        let given = given.filter(|it| it.get() != "null").unwrap_or_else(Payload::empty_object);
        // Some models can fill an object that has no schema only as text.
        let as_text = given.read::<String>().and_then(|text| Payload::parse(text).ok());
        Params::check(rest.with("arguments", as_text.unwrap_or(given)))
    };
    let target = Target {
        label: entry.server.clone(),
        method: Method::CallTool,
        tool: Some(tool),
        params: offload(params.bytes(), checked).await?,
    };
    Ok(if entry.key.is_some() { Route::Server(target) } else { Route::SignIn(target) })
}

/// A mistake in the use of either tool is the model's to mend, so it is told as a result.
pub fn for_model(error: &Error) -> Reply {
    Reply::tool_text(&super::finish::failure_text(error), true)
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{Effect, NewSession};
    use serde_json::json;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn no_index_is_built_before_the_first_search_and_a_blocked_tool_is_never_found() {
        let rig = Rig::new("");
        let session = rig.session(NewSession::default().with_search(true)).await;
        let seen = SeenLists::new(rig.lists.clone(), Arc::clone(&session), Arc::default());
        let agent = Agent::plain();
        seen.list(List::Tools, &agent).await.unwrap();
        assert!(!seen.current(&agent).await.unwrap().has_index());

        rig.rule(Effect::Block, "erase").await;
        let params =
            Params::of_tool(FIND, Some(json::raw(&json!({ "query": "kit erase" })))).unwrap();
        let Ok(Reply::Result(found)) = find(&seen, &agent, &params).await else {
            panic!("no result")
        };
        let found = found.to_payload();
        assert!(found.get().contains("echo") && !found.get().contains("erase"));
        assert!(seen.current(&agent).await.unwrap().has_index());
    }
}
