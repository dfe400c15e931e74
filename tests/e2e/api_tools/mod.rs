//! The three tools of an API.

mod answers;
mod approvals;
mod lists;
#[cfg(feature = "_components")]
mod real_server;
mod requests;
mod rules;
mod sign_in;

use crate::harness::*;

const TOOLS: [&str; 3] = ["erp_describe", "erp_read", "erp_write"];

/// A mock, and a home that has its API as `erp`. Only the paths that a test scripts need no sign-in.
fn with_api() -> (Mock, Home) {
    let (mock, home) = (Mock::start(), Home::new());
    home.ok(&["add", "erp", &mock.url("/api"), "--api"]);
    (mock, home)
}

/// The `$metadata` of a service of this version, with the entity sets `Books` and `Salaries`.
fn serve_metadata(mock: &Mock, version: u8) {
    let (head, edm) = match version {
        2 => (
            r#"Version="1.0" xmlns:edmx="http://schemas.microsoft.com/ado/2007/06/edmx""#,
            "http://schemas.microsoft.com/ado/2008/09/edm",
        ),
        _ => (
            r#"Version="4.0" xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx""#,
            "http://docs.oasis-open.org/odata/ns/edm",
        ),
    };
    let document = format!(
        r#"<edmx:Edmx {head}><edmx:DataServices><Schema Namespace="S" xmlns="{edm}">
        <EntityType Name="Row"><Key><PropertyRef Name="ID"/></Key><Property Name="ID" Type="Edm.Int32"/></EntityType>
        <EntityContainer Name="C"><EntitySet Name="Books" EntityType="S.Row"/>
        <EntitySet Name="Salaries" EntityType="S.Row"/></EntityContainer>
        </Schema></edmx:DataServices></edmx:Edmx>"#
    );
    mock.always("/api/$metadata", reply(200, ("content-type", "application/xml"), &document));
}

fn reply(status: u16, (name, value): (&'static str, &str), body: &str) -> Act {
    Act::Reply(status, vec![(name, value.to_owned())], body.to_owned())
}

/// What Gatepost says beside the service's own text.
#[track_caller]
fn notes_of(response: &Value) -> String {
    string(&response["result"]["content"][1]["text"])
}

#[track_caller]
fn error_of(response: &Value) -> String {
    assert_eq!(response["result"]["isError"], true, "{response:.2000}");
    text_of(response)
}

/// Calls a tool and accepts its elicitation. Gives that, and the id of the request that will end the call.
fn accept_question(agent: &mut Agent, tool: &str, arguments: Value) -> (Value, u64) {
    let (call, accept) = (agent.begin(tool, arguments.clone()), json!({ "action": "accept" }));
    if agent.era == Era::Legacy {
        let question = agent.next("elicitation/create");
        agent.answer(&question, accept);
        return (question["params"].clone(), call);
    }
    let round = agent.response(call)["result"].take();
    let next = json!({
        "name": tool,
        "arguments": arguments,
        "requestState": round["requestState"],
        "inputResponses": { "input": accept },
    });
    (round["inputRequests"]["input"]["params"].clone(), agent.send("tools/call", next))
}
