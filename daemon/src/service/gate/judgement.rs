//! The one place where a ruling and the person's answers become what happens to a call.

use std::sync::Arc;

use gatepost_proto::{Decider, Decision};
use jiff::Timestamp;

use crate::domain::{Call, Refusal, Rule, Ruling, Stage, inbox::Inbox};

#[must_use]
pub enum Judgement {
    Runs(Grounds),
    Asks,
    Refused(Refusal),
}

/// Why a call may run, as the audit log will have it.
pub struct Grounds {
    pub decision: Decision,
    pub by: Decider,
    pub basis: Basis,
}

pub enum Basis {
    None,
    /// The id of an answer for the session.
    Answer(String),
    Rule(Arc<Rule>),
}

impl Grounds {
    /// Nobody was asked about this call.
    pub fn unasked(by: Decider, basis: Basis) -> Self {
        Self { decision: Decision::Allowed, by, basis }
    }
}

/// Which of the person's answers count beside the policy.
pub enum Answers<'a> {
    /// The policy alone decides.
    None,
    /// The person has said yes to this very call, so only a refusal can stop it.
    Yes(Decider),
    /// An answer for the session counts.
    ForSession(&'a Inbox<super::Waiter>),
    /// For a call that has just arrived, all that the inbox holds counts. A further round that was
    /// granted is used up.
    All(&'a mut Inbox<super::Waiter>, Timestamp),
}

/// No answer lifts a refusal, and no rule lifts the person's no to this very call.
pub fn interpret(ruling: Ruling, call: &Call, answers: Answers<'_>) -> Judgement {
    let takes_session_answer = match (ruling, &answers) {
        (Ruling::Refuse(refusal), _) => return Judgement::Refused(refusal),
        (_, &Answers::Yes(by)) => {
            return Judgement::Runs(Grounds {
                decision: Decision::Approved,
                by,
                basis: Basis::None,
            });
        }
        (_, Answers::All(inbox, _)) if inbox.holds_denial(call) => return Judgement::Asks,
        (Ruling::Run(rule), _) => return Judgement::Runs(by_policy(call, rule)),
        (Ruling::Ask, _) => true,
        // The ruling may turn into a refusal once the call's paths have been looked up.
        (Ruling::AskByRule(_) | Ruling::AskEachTime(_), _) if !call.arguments.are_looked_up() => {
            return Judgement::Asks;
        }
        (Ruling::AskByRule(_) | Ruling::AskEachTime(_), _) => false,
    };
    let inbox = match answers {
        Answers::None | Answers::Yes(_) => return Judgement::Asks,
        Answers::ForSession(inbox) => inbox,
        Answers::All(inbox, now) => {
            if inbox.takes_continuation(call, now) {
                return Judgement::Runs(Grounds::unasked(Decider::Continuation, Basis::None));
            }
            inbox
        }
    };
    match inbox.session_answer(call).filter(|_| takes_session_answer) {
        Some(id) => {
            Judgement::Runs(Grounds::unasked(Decider::SessionAnswer, Basis::Answer(id.to_owned())))
        }
        None => Judgement::Asks,
    }
}

fn by_policy(call: &Call, rule: Option<Arc<Rule>>) -> Grounds {
    let by = match rule {
        Some(_) => Decider::Rule,
        None if call.hosted.stage == Stage::Before => Decider::Host,
        None if call.is_connection() => Decider::Grant,
        None if call.is_only_fetch() => Decider::Fetch,
        None => Decider::Mode,
    };
    Grounds::unasked(by, rule.map_or(Basis::None, Basis::Rule))
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Approval;
    use tokio::sync::oneshot;

    use super::*;
    use crate::domain::{forbidden, inbox::Answer};
    use crate::service::{gate::Waiter, testing::*};

    /// A call whose paths are known, and an inbox in which it got this answer while its caller was away.
    async fn answered(answer: Answer) -> (Arc<Call>, Inbox<Waiter>) {
        let rig = Rig::new("");
        let call = rig.call_of(&rig.plain_session().await, "erase");
        let call =
            Arc::new(Call { arguments: call.arguments.with_findings(Default::default()), ..call });
        let mut inbox = Inbox::default();
        let approval = || Approval { id: "one".to_owned(), ..call.approval() };
        let (ticket, _) = inbox.ask(&call, oneshot::channel().0, approval).unwrap();
        inbox.leave(ticket, false);
        inbox.answer("one", answer, Decider::Owner).unwrap();
        (call, inbox)
    }

    #[tokio::test]
    async fn no_answer_lifts_a_refusal() {
        let (call, mut inbox) = answered(Answer::Session).await;
        let is_refused = |answers: Answers<'_>| {
            let hidden = Refusal::Hidden(Decider::Mode, forbidden("off".to_owned()));
            matches!(interpret(Ruling::Refuse(hidden), &call, answers), Judgement::Refused(_))
        };
        assert!(is_refused(Answers::Yes(Decider::Owner)));
        assert!(is_refused(Answers::ForSession(&inbox)));
        assert!(is_refused(Answers::All(&mut inbox, Timestamp::now())));
    }

    #[tokio::test]
    async fn an_answer_for_the_session_does_not_cover_a_call_that_asks_each_time() {
        let (call, inbox) = answered(Answer::Session).await;
        let judge = |ruling| interpret(ruling, &call, Answers::ForSession(&inbox));
        assert!(matches!(judge(Ruling::Ask), Judgement::Runs(_)));
        assert!(matches!(judge(Ruling::AskEachTime("told to")), Judgement::Asks));
    }

    #[tokio::test]
    async fn no_allow_lifts_a_denial_that_its_caller_has_yet_to_hear() {
        let (call, mut inbox) = answered(Answer::Deny(None)).await;
        let answers = Answers::All(&mut inbox, Timestamp::now());
        assert!(matches!(interpret(Ruling::Run(None), &call, answers), Judgement::Asks));
    }
}
