//! What an agent's host may do about its own session: ask and report about its own tools, and pass on
//! its person's answers.

use std::{sync::Arc, time::Duration};

use gatepost_proto::{
    AuditKind, Class, Decider, Decision, Error, ErrorCode, HostCall, HostReport, HostStage, Name,
    Result, built_in::Shared, text,
};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::run::tool_params;
use crate::domain::{
    Call, Caller, Digest, HOST_IDENTITY, Hosted, Item, Stage, Subject, host_report::Reported,
    inbox::Answer,
};
use crate::service::{
    admin::{AdminPolicy, Freshness},
    gate::{Cleared, Gate, call_span},
    state::{Audit, CallName, Configuration, EarlyCall, OpenCall, Session},
};

const MAX_NAME_BYTES: usize = 512;
const MAX_REASON_CHARS: usize = 1000;
/// How long a report waits for the question that it has ended to be on record.
const RECORDING: Duration = Duration::from_secs(1);

/// Judges a host's own tools, and takes the answers that it forwards.
pub struct Hosts {
    pub config: Arc<Configuration>,
    pub gate: Arc<Gate>,
    pub audit: Arc<Audit>,
    pub admin: Arc<AdminPolicy>,
}

impl Hosts {
    /// The host runs the tool itself, if this succeeds.
    pub async fn check_host_call(&self, session: &Session, asked: HostCall) -> Result<()> {
        let digest = |text: &Option<String>| text.as_ref().map(|text| Digest::of([text]));
        let name = CallName { id: digest(&asked.id), key: digest(&asked.key) };
        if matches!(asked.stage, Some(HostStage::Answered | HostStage::After)) {
            return self.take_report(session, name, &asked).await;
        }
        let _in_flight =
            session.reserve_call(asked.arguments.as_ref().map_or(0, |it| it.get().len()))?;
        let context = asked.context.clone().unwrap_or_default();
        let is_first_stage = (asked.stage == Some(HostStage::Before)) != context.asks_first;
        let mut call = call_of(session, asked).await?;
        call.hosted.key = name.key;
        let early = name.key.filter(|_| !is_first_stage);
        let early = early.and_then(|key| session.state.lock().early_calls.take(key));
        self.admin.refresh(Freshness::ForSession(session)).await;
        let is_same = early.is_some_and(|it| it.arguments == call.params.arguments_digest);
        let is_question = call.hosted.stage == Stage::Asking;
        call.hosted.entry = match early {
            // Some hosts say only when they ask that a command is to leave their sandbox.
            Some(_)
                if is_question && !is_same && !context.is_restated && !call.leaves_sandbox() =>
            {
                let message = "the call's arguments are not those of its earlier stage";
                bail!(InvalidRequest, message, "answer it in the agent");
            }
            Some(early) if is_question || is_same => Some(early.entry),
            None if !is_first_stage => entry_of_earlier_question(session, name, is_question),
            _ => None,
        };
        if let Some(early) = early.filter(|_| is_same) {
            // A reason is something that the person has not seen yet.
            let has_answer =
                !is_question || early.approved_by.is_some() && call.hosted.reason.is_none();
            // The earlier stage's entry tells of this call, unless a newer rule now stops it.
            if has_answer && self.gate.still_runs(call.clone(), early.approved_by).await? {
                note_open(session, early.entry, name, None);
                return Ok(());
            }
        }
        let cleared = self.clear(session, call, name).await?;
        let entry = cleared.entry();
        if let Some(key) = name.key.filter(|_| is_first_stage) {
            let early = EarlyCall {
                arguments: cleared.call().params.arguments_digest,
                entry: entry.id,
                approved_by: entry.by.filter(|_| entry.decision == Some(Decision::Approved)),
            };
            session.state.lock().early_calls.note(key, early);
        }
        note_open(session, entry.id, name, None);
        cleared.leave_to_host();
        Ok(())
    }

    /// A question stays open to a report if it gets no answer, since the host's own dialog then asks.
    async fn clear(&self, session: &Session, mut call: Call, name: CallName) -> Result<Cleared> {
        let is_question = call.hosted.stage == Stage::Asking;
        let recorded = CancellationToken::new();
        let _until_recorded = recorded.clone().drop_guard();
        if is_question {
            let new_entry = || self.audit.entry(AuditKind::Call).id;
            let entry = *call.hosted.entry.get_or_insert_with(new_entry);
            note_open(session, entry, name, Some(recorded));
        }
        let entry = call.hosted.entry;
        let span = call_span(call.profile(), &call.label, &call.tool);
        self.gate.clear_plain(call).instrument(span).await.inspect_err(|error| {
            let has_no_answer =
                matches!(error.code, ErrorCode::ApprovalExpired | ErrorCode::Cancelled);
            if !(is_question && has_no_answer) {
                let open_calls = &mut session.state.lock().open_calls;
                if let Some(entry) = entry {
                    open_calls.remove(entry);
                }
                open_calls.forget_alike(name);
            }
        })
    }

    /// Puts what the host says of one of this session's own calls into the call's entry.
    async fn take_report(&self, session: &Session, name: CallName, told: &HostCall) -> Result<()> {
        let report = told.report.filter(|_| told.stage == Some(HostStage::After));
        let open = {
            let mut state = session.state.lock();
            let Some(open) = state.open_calls.find(name).cloned() else { return Ok(()) };
            if report.is_some_and(|report| report != HostReport::Accepted) {
                state.open_calls.remove(open.entry);
                state.early_calls.forget(open.entry);
            }
            open
        };
        let is_waiting = open.question.as_ref().is_some_and(|recorded| !recorded.is_cancelled());
        if let Some(key) = open.name.key.filter(|_| is_waiting) {
            self.gate.leave_to_host(&session.id, key);
        }
        let was_question = open.question.is_some();
        let reported = Reported { report, duration_ms: told.duration_ms, was_question };
        let audit = self.audit.clone();
        // It goes on if the host hangs up, as a hook does when its question has ended.
        let amending = tokio::spawn(async move {
            if let Some(recorded) = open.question {
                let _ = tokio::time::timeout(RECORDING, recorded.cancelled()).await;
            }
            audit.amend(open.entry, |entry| reported.amend(entry)).await
        });
        amending.await.map_err(Error::internal)?
    }

    pub fn forward_answer(&self, session: &Session, approval: &str, answer: Answer) -> Result<()> {
        let profile = &session.peer.profile;
        if !session.peer.rights(&self.config.get())?.forward {
            let message = format!("profile {profile} may not forward approvals");
            bail!(Forbidden, message, "ask the user to answer in gatepost watch");
        }
        if self.gate.pending(|open| open.id == approval && *open.session == *session.id).is_empty()
        {
            let message = "no such approval of this session is waiting";
            bail!(NotFound, message, "it may have been answered elsewhere");
        }
        self.gate.answer(approval, answer, Decider::Forwarded)
    }
}

async fn call_of(session: &Session, asked: HostCall) -> Result<Call> {
    let declared = session.host_tools.get(&asked.tool);
    let is_conversation = session.options.conversation.is_some();
    if declared.is_none() && !(is_conversation && (1..=MAX_NAME_BYTES).contains(&asked.tool.len()))
    {
        let tool = text::excerpt(&asked.tool, 128);
        bail!(
            NotFound,
            "this session declared no tool named {tool}",
            "declare it in host_tools when you open the session"
        );
    }
    host_call(session.caller(), asked, declared, is_conversation).await
}

fn note_open(session: &Session, entry: i64, name: CallName, question: Option<CancellationToken>) {
    if name != CallName::default() {
        session.state.lock().open_calls.note(OpenCall { entry, name, question });
    }
}

/// A call goes on after a question that the host's own dialog has answered: to a second question,
/// or to the stage at which a host that asks first can be refused.
fn entry_of_earlier_question(session: &Session, name: CallName, is_question: bool) -> Option<i64> {
    let state = session.state.lock();
    let open = state.open_calls.find(name)?;
    let is_over = open.question.as_ref().is_some_and(CancellationToken::is_cancelled);
    let is_same_call = match is_question {
        true => name.id.is_some() && open.name == name,
        false => open.name.id.is_none(),
    };
    (is_over && is_same_call).then_some(open.entry)
}

/// A call to a host's tool, whether it is checked or only explained. `declared` has the tool's
/// class and definition. Only a hook reports its agent's tools under the shared names.
pub async fn host_call(
    caller: Arc<Caller>,
    asked: HostCall,
    declared: Option<&(Class, Item)>,
    is_from_hook: bool,
) -> Result<Call> {
    let HostCall { tool, arguments, stage, reason, context, .. } = asked;
    let label = Name::host();
    let context = context.unwrap_or_default();
    let subject = match declared {
        Some((class, definition)) => {
            Subject { class: *class, ..Subject::tool(&label, *HOST_IDENTITY, &tool, definition) }
        }
        // The tool has no class, so the call asks in every mode.
        None => Subject::named(&label, *HOST_IDENTITY, &tool, Class::Unknown),
    };
    let mut call = Call::new(caller, subject, tool_params(&tool, arguments).await?);
    let shared = Shared::named(&tool).filter(|_| is_from_hook);
    call.aliases = Vec::from_iter(context.own_name.filter(|it| it.len() <= MAX_NAME_BYTES));
    let common = shared.into_iter().flat_map(Shared::common_names).map(ToString::to_string);
    call.block_aliases = common.chain(call.aliases.clone()).chain([tool]).collect();
    let directory = context.directory.clone().map(Into::into);
    if shared.is_some() {
        call.arguments = call
            .arguments
            .of_shared_tool(context.directory.filter(|_| shared == Some(Shared::Shell)));
    }
    call.hosted = Hosted {
        stage: if stage == Some(HostStage::Before) { Stage::Before } else { Stage::Asking },
        shared,
        directory,
        needs_person: context.needs_person,
        reason: reason.map(|reason| text::excerpt(&reason, MAX_REASON_CHARS)),
        ..Hosted::default()
    };
    Ok(call)
}

#[cfg(test)]
mod tests {
    use gatepost_proto::{HostTool, NewSession};

    use super::*;
    use crate::service::testing::*;

    fn at_stage(stage: HostStage, path: &str) -> HostCall {
        let arguments = serde_json::value::to_raw_value(&serde_json::json!({ "path": path })).ok();
        HostCall::new("edit").with_arguments(arguments).with_stage(stage).with_key("one".to_owned())
    }

    #[tokio::test]
    async fn the_stages_of_a_call_share_an_entry_and_its_hosts_answer_is_no_yes() {
        let rig = Rig::new("");
        let session = rig.session(NewSession::default().with_conversation("talk".to_owned())).await;
        let check = |stage| rig.hosts.check_host_call(&session, at_stage(stage, "a"));
        check(HostStage::Before).await.unwrap();
        let answer = async {
            rig.approval().await;
            check(HostStage::Answered).await.unwrap();
        };
        assert_eq!(
            failure(tokio::join!(check(HostStage::Asking), answer).0).code,
            ErrorCode::Cancelled
        );
        let [entry] = &rig.audited(AuditKind::Call).await[..] else { panic!("not one entry") };
        assert_eq!(
            (entry.decision, entry.by, &entry.would_allow),
            (Some(Decision::Withdrawn), Some(Decider::Host), &None)
        );
    }

    #[tokio::test]
    async fn a_question_about_other_arguments_than_its_call_had_is_not_taken() {
        let rig = Rig::new("");
        let session = rig.session(NewSession::default().with_conversation("talk".to_owned())).await;
        rig.hosts.check_host_call(&session, at_stage(HostStage::Before, "a")).await.unwrap();
        let refusal =
            failure(rig.hosts.check_host_call(&session, at_stage(HostStage::Asking, "b")).await);
        assert_eq!(refusal.code, ErrorCode::InvalidRequest);
    }

    #[tokio::test]
    async fn a_host_may_ask_only_about_the_tools_that_it_declared() {
        let rig = Rig::new("");
        let session = rig
            .session(
                NewSession::default().with_host_tools(vec![HostTool::new("look", Class::Read)]),
            )
            .await;
        rig.hosts.check_host_call(&session, HostCall::new("look")).await.unwrap();
        assert_eq!(
            failure(rig.hosts.check_host_call(&session, HostCall::new("shell")).await).code,
            ErrorCode::NotFound
        );
    }
}
