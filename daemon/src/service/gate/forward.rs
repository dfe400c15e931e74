//! Putting an approval to the person through the agent's own host, as an elicitation.

use gatepost_proto::{Approval, Row, RowKind, text};
use serde_json::json;

use crate::domain::{
    Call, Dialog, ELICIT, Era, Habits, Object, Params, Reply, inbox::Answer, input_request,
    input_response, json,
};
use crate::mcp::Agent;

/// Starts the `requestState` of a round that is the gate's own. The approval's id follows.
const STATE_PREFIX: &str = "gatepost-approval:";
/// A host would cut a longer question short, and the person could not see all that would run.
const MAX_QUESTION_BYTES: usize = 16 * 1024;

/// What a 2026 agent's next round says about an approval.
#[derive(Clone)]
pub struct HostAnswer {
    pub(super) id: String,
    /// Absent if the person dismissed the question.
    pub(super) answer: Option<Answer>,
}

impl HostAnswer {
    /// Takes the gate's own round out of a call's parameters, which leaves the call that was shown.
    pub fn take_from(params: &mut Params, era: Era) -> Option<Self> {
        let state = params.read::<String>("requestState").filter(|_| era == Era::Modern)?;
        let id = state.strip_prefix(STATE_PREFIX)?.to_owned();
        let answer = input_response(params).and_then(|result| answer_in(&result));
        params.remove_round();
        Some(Self { id, answer })
    }
}

/// `None` where the host cannot be asked, and the person must answer in the inbox.
pub fn question(agent: &Agent, call: &Call, approval: &Approval) -> Option<Object> {
    // The gate's round would take the place of the one that the call is in.
    if agent.era == Era::Modern && call.round().is_some()
        || call.params.bytes() > MAX_QUESTION_BYTES
    {
        return None;
    }
    let habits = Habits::of(agent.name.as_deref());
    if call.caller.stateless && habits.accepts_empty_forms {
        return None;
    }
    let message = wording(approval, habits.dialog)?.join("\n");
    let mut properties = json!({});
    if !call.caller.stateless {
        properties["session"] = json!({
            "type": "boolean",
            "title": "Also for the rest of this session",
            "default": false,
        });
    }
    let schema = json!({ "type": "object", "properties": properties });
    let question = json::raw(&json!({ "message": message, "requestedSchema": schema })).object();
    (question.bytes() <= MAX_QUESTION_BYTES && agent.can_answer(ELICIT, &question))
        .then_some(question)
}

/// The fullest text that the dialog shows whole. The arguments come first and are never left out.
fn wording(approval: &Approval, dialog: Option<Dialog>) -> Option<Vec<String>> {
    let title = format!("Gatepost: let {}/{} run?", approval.server, text::visible(&approval.tool));
    let mut above = approval.layout().rows;
    above.retain(|row| row.kind != RowKind::Diff);
    let heading = above.iter().position(|row| row.kind == RowKind::Heading)?;
    let call = above.split_off(heading).split_off(1);
    let why = Vec::from_iter(above.extract_if(.., |row| row.kind == RowKind::Why));
    let (description, changed): (Vec<Row>, Vec<Row>) =
        above.into_iter().partition(|row| row.kind == RowKind::Description);
    let lines = |parts: &[&[Row]]| {
        let rows = parts.iter().copied().flatten();
        Vec::from_iter([title.clone()].into_iter().chain(rows.flat_map(Row::lines)))
    };
    let full = lines(&[&call, &why, &changed, &description]);
    let Some(dialog) = dialog else { return Some(full) };
    let as_json = (approval.extra.is_none() && changed.is_empty()).then(|| {
        let characters = Vec::from_iter(text::readable_json(approval.arguments.get()).chars());
        let broken = characters.chunks(dialog.columns).map(String::from_iter);
        Vec::from_iter([title.clone()].into_iter().chain(broken))
    });
    let fullest_first = [full, lines(&[&call, &why, &changed]), lines(&[&call, &changed])];
    fullest_first.into_iter().chain(as_json).find(|text| dialog.shows(text))
}

pub async fn ask(agent: &Agent, question: Object) -> Option<Answer> {
    match agent.ask(ELICIT, question).await {
        Reply::Result(result) => answer_in(&result),
        Reply::Error(_) => None,
    }
}

pub fn as_result(question: &Object, approval: &str) -> Reply {
    input_request(ELICIT, question, &format!("{STATE_PREFIX}{approval}"))
}

fn answer_in(result: &Object) -> Option<Answer> {
    let for_session = result.inner("content").read("session");
    match result.read::<&str>("action")? {
        "accept" if for_session == Some(true) => Some(Answer::Session),
        "accept" => Some(Answer::Once),
        "decline" => Some(Answer::Deny(None)),
        _ => None,
    }
}
