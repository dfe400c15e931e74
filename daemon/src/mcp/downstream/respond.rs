//! The reply to a relayed request, as its agent's era wants it.

use gatepost_proto::Result;
use tokio_util::sync::CancellationToken;

use super::{agent::Agent, relay::Relay};
use crate::domain::{
    Era, INTERNAL_ERROR, INVALID_PARAMS, Method, Params, Payload, RESOURCE_NOT_FOUND, Reply,
    describe_error, json,
};

/// Puts the request to the relay. If `stop` comes first, the reply says whether it may have run.
pub async fn respond(
    relay: &dyn Relay,
    method: Method,
    params: Result<Params>,
    agent: &Agent,
    stop: &CancellationToken,
) -> Reply {
    let reply = tokio::select! {
        biased;
        () = stop.cancelled() => stopped(method, agent.is_sent(), relay.is_ended_by_owner()),
        reply = relay.handle(method, params, agent) => reply,
    };
    for_era(reply, method, agent.era)
}

fn for_era(reply: Reply, method: Method, era: Era) -> Reply {
    let is_complete = era == Era::Modern && reply.input_required().is_none();
    match reply {
        Reply::Error(error) => {
            let code = match describe_error(&error).0 {
                RESOURCE_NOT_FOUND if era == Era::Modern => INVALID_PARAMS,
                code => code,
            };
            Reply::Error(error.with("code", json::raw(&code)))
        }
        Reply::Result(mut result) if is_complete => {
            let mut add_default = |name: &str, value: &str| {
                if result.get(name).is_none() {
                    result.set(name, Payload::unchecked(value.to_owned()));
                }
            };
            add_default("resultType", r#""complete""#);
            if matches!(method, Method::List(_) | Method::ReadResource) {
                add_default("ttlMs", "0");
                add_default("cacheScope", r#""private""#);
            }
            Reply::Result(result)
        }
        reply => reply,
    }
}

fn stopped(method: Method, is_sent: bool, is_by_owner: bool) -> Reply {
    let text = match (is_by_owner, is_sent) {
        (true, true) => {
            "The user ended this session in Gatepost while the call was running, so it may have \
             taken effect. Do not repeat it unless the user asks you to."
        }
        (true, false) => {
            "The user ended this session in Gatepost, so this call did not run. Do not repeat it \
             unless the user asks you to."
        }
        (false, true) => {
            "Outcome unknown: Gatepost stopped before the call was answered. Check before you repeat it."
        }
        (false, false) => {
            "Gatepost stopped before it sent this call. It did not run, and can be repeated."
        }
    };
    // A model reads a tool's result, but hosts keep most protocol errors from it.
    match method == Method::CallTool && (is_by_owner || !is_sent) {
        true => Reply::tool_text(text, true),
        false => Reply::error(INTERNAL_ERROR, text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shaped(reply: Reply, method: Method, era: Era) -> String {
        let (Reply::Result(body) | Reply::Error(body)) = for_era(reply, method, era);
        body.to_payload().get().to_owned()
    }

    #[test]
    fn only_a_2026_agent_gets_what_2026_adds_and_never_over_the_servers_own() {
        let result = || Reply::Result(Payload::parse(r#"{ "ttlMs": 5 }"#).unwrap().object());
        assert_eq!(shaped(result(), Method::ReadResource, Era::Legacy), r#"{ "ttlMs": 5 }"#);
        assert_eq!(
            shaped(result(), Method::ReadResource, Era::Modern),
            r#"{"ttlMs":5,"resultType":"complete","cacheScope":"private"}"#
        );
        let missing = || Reply::error(RESOURCE_NOT_FOUND, "");
        assert!(shaped(missing(), Method::ReadResource, Era::Legacy).contains("-32002"));
        assert!(shaped(missing(), Method::ReadResource, Era::Modern).contains("-32602"));
    }
}
