//! What an agent's host may do about its own session: ask about its own tools, and pass on
//! its person's answers.

use std::sync::Arc;

use gatepost_proto::{
    Class, Decider, Decision, HostCall, HostStage, Name, Result, built_in::Shared, text,
};
use tracing::Instrument;

use super::run::tool_params;
use crate::domain::{
    Call, Caller, Digest, HOST_IDENTITY, Hosted, Item, Stage, Subject, inbox::Answer,
};
use crate::service::{
    admin::{AdminPolicy, Freshness},
    gate::{Gate, call_span},
    state::{Configuration, EarlyCall, Session},
};

const MAX_NAME_BYTES: usize = 512;
const MAX_REASON_CHARS: usize = 1000;

/// Judges a host's own tools, and takes the answers that it forwards.
pub struct Hosts {
    pub config: Arc<Configuration>,
    pub gate: Arc<Gate>,
    pub admin: Arc<AdminPolicy>,
}

impl Hosts {
    /// The host runs the tool itself, if this succeeds.
    pub async fn check_host_call(&self, session: &Session, asked: HostCall) -> Result<()> {
        let key = asked.key.as_ref().map(|key| Digest::of([key]));
        if asked.stage == Some(HostStage::Answered) {
            key.inspect(|key| self.gate.leave_to_host(&session.id, *key));
            return Ok(());
        }
        let _in_flight =
            session.reserve_call(asked.arguments.as_ref().map_or(0, |it| it.get().len()))?;
        let context = asked.context.clone().unwrap_or_default();
        let is_first_stage = (asked.stage == Some(HostStage::Before)) != context.asks_first;
        let mut call = call_of(session, asked).await?;
        call.hosted.key = key;
        let early = key
            .filter(|_| !is_first_stage)
            .and_then(|key| session.state.lock().early_calls.take(key));
        self.admin.refresh(Freshness::ForSession(session)).await;
        match early {
            Some(early) if !context.asks_first => {
                continue_as_question(&mut call, early, context.is_restated)?
            }
            Some(early) if early.arguments == call.params.arguments_digest => {
                // The question's entry tells of this call, unless a newer rule now stops it.
                if self.gate.still_runs(call.clone(), early.approved_by).await? {
                    return Ok(());
                }
                call.hosted.entry = Some(early.entry);
            }
            _ => {}
        }
        let span = call_span(call.profile(), &call.label, &call.tool);
        let cleared = self.gate.clear_plain(call).instrument(span).await?;
        if let Some(key) = key.filter(|_| is_first_stage) {
            let entry = cleared.entry();
            let early = EarlyCall {
                arguments: cleared.call().params.arguments_digest,
                entry: entry.id,
                approved_by: entry.by.filter(|_| entry.decision == Some(Decision::Approved)),
            };
            session.state.lock().early_calls.note(key, early);
        }
        cleared.finish("left_to_host");
        Ok(())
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

/// Ties a question to what its call was told before the host's own permissions.
fn continue_as_question(call: &mut Call, early: EarlyCall, is_restated: bool) -> Result<()> {
    let is_same = early.arguments == call.params.arguments_digest;
    // Some hosts say only when they ask that a command is to leave their sandbox.
    if !is_same && !is_restated && !call.leaves_sandbox() {
        bail!(
            InvalidRequest,
            "the call's arguments are not those of its earlier stage",
            "answer it in the agent"
        );
    }
    // A reason is something that the person has not seen yet.
    if is_same && early.approved_by.is_some() && call.hosted.reason.is_none() {
        call.hosted.stage = Stage::AlreadyApproved;
    }
    call.hosted.entry = early.approved_by.is_none().then_some(early.entry);
    Ok(())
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
    let (label, context) = (Name::host(), context.unwrap_or_default());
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
    use gatepost_proto::{AuditKind, ErrorCode, HostTool, NewSession};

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
