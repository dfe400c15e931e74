//! The requests that one server is working on, whose they are, and what has come for each.

use std::collections::{HashMap, HashSet, VecDeque};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use gatepost_proto::Result;
use rmcp::model::RequestId;
use tokio::sync::oneshot;

use super::refusal::Refusal;
use crate::domain::{ByteBudget, Digest, Object, Reply, Reserved, SessionId};

/// A server may go on with a cancelled call, and what it then asks must not reach another session.
const CANCELLED_LIFETIME: Duration = Duration::from_secs(60);
const MAX_CANCELLED: usize = 4096;
const MAX_ELICITATIONS: usize = 256;
/// What a waiting event is charged beyond its bytes, which also bounds how many there are.
const EVENT_OVERHEAD: usize = 2048;

/// What comes for a request, in the order in which the server sent it.
pub enum CallEvent {
    Progress(Object),
    Log(Object),
    Ask(Question),
    /// A subscription is now in force.
    Acknowledged,
    /// The server has answered with a task. The request stays open, for what comes about that task.
    Task(Object),
    /// The server says that the request's task has changed.
    TaskChanged,
    Done(Result<Reply>),
}

/// What a request has to do with a task, which is known by the server's own id.
#[derive(PartialEq)]
pub(super) enum TaskLink {
    None,
    /// The server may answer it with one.
    Invited,
    Made(String),
    AsksAbout(String),
}

/// A server's own request.
pub struct Question {
    pub method: String,
    pub params: Object,
    pub answer: oneshot::Sender<Reply>,
}

/// The open requests of one connection.
#[derive(Default)]
pub(super) struct InFlight {
    open: HashMap<RequestId, OpenRequest>,
    cancelled: HashMap<RequestId, (SessionId, Instant)>,
    /// At most two, which is enough to know that there are several.
    callers: Vec<SessionId>,
    /// The latest URL elicitations, and who is to hear that each is complete.
    elicitations: VecDeque<(Digest, SessionId)>,
    sent: u64,
}

pub(super) struct OpenRequest {
    pub wants_progress: bool,
    /// Whether rmcp needs to see the tools of the answer, to make headers from their schemas.
    pub shows_tools: bool,
    /// Known once the request has ended with an HTTP status that is a failure.
    pub refusal: Option<Refusal>,
    pub task: TaskLink,
    order: u64,
    owner: Option<SessionId>,
    /// Beyond it, what comes for an agent that is slower than its server is dropped.
    budget: ByteBudget,
    events: VecDeque<(CallEvent, Option<Reserved>)>,
    is_done: bool,
    waker: Option<Waker>,
}

impl OpenRequest {
    pub fn new(owner: Option<SessionId>, budget: ByteBudget) -> Self {
        Self {
            wants_progress: false,
            shows_tools: false,
            refusal: None,
            task: TaskLink::None,
            order: 0,
            owner,
            budget,
            events: VecDeque::new(),
            is_done: false,
            waker: None,
        }
    }

    pub fn has_task(&self) -> bool {
        matches!(self.task, TaskLink::Made(_))
    }

    pub fn push(&mut self, event: CallEvent) {
        let reserved = match &event {
            _ if self.is_done => return,
            CallEvent::Done(_) | CallEvent::Task(_) => None,
            CallEvent::Acknowledged | CallEvent::TaskChanged => {
                Some(self.budget.reserve(EVENT_OVERHEAD))
            }
            CallEvent::Progress(params)
            | CallEvent::Log(params)
            | CallEvent::Ask(Question { params, .. }) => {
                Some(self.budget.reserve(params.bytes() + EVENT_OVERHEAD))
            }
        };
        if let Ok(reserved) = reserved.transpose() {
            self.is_done = matches!(event, CallEvent::Done(_));
            self.events.push_back((event, reserved));
            self.waker.take().inspect(Waker::wake_by_ref);
        }
    }

    pub fn poll(&mut self, context: &Context<'_>) -> Poll<CallEvent> {
        let next = self.events.pop_front();
        self.waker = next.is_none().then(|| context.waker().clone());
        next.map_or(Poll::Pending, |(event, _)| Poll::Ready(event))
    }
}

impl InFlight {
    pub fn get(&mut self, id: &RequestId) -> Option<&mut OpenRequest> {
        self.open.get_mut(id)
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut OpenRequest> {
        self.open.values_mut()
    }

    pub fn owners(&self) -> impl Iterator<Item = &SessionId> {
        self.open.values().filter_map(|request| request.owner.as_ref())
    }

    /// The only session that has ever called, if there is just one.
    pub fn sole_caller(&self) -> Option<SessionId> {
        self.callers.first().filter(|_| self.callers.len() == 1).cloned()
    }

    pub fn register(&mut self, id: RequestId, request: OpenRequest) {
        let is_new = |owner: &&SessionId| self.callers.len() < 2 && !self.callers.contains(owner);
        let new = request.owner.as_ref().filter(is_new).cloned();
        self.callers.extend(new);
        self.sent += 1;
        self.open.insert(id, OpenRequest { order: self.sent, ..request });
    }

    /// Forgets a request. Says whether the server has yet to answer it, and so must be told.
    pub fn remove(&mut self, id: &RequestId) -> bool {
        let Some(request) =
            self.open.remove(id).filter(|request| !request.is_done && !request.has_task())
        else {
            return false;
        };
        if let Some(owner) = request.owner {
            self.note_cancelled(id.clone(), owner);
        }
        true
    }

    /// A cancelled call that was answered is no longer running.
    pub fn note_answer(&mut self, id: &RequestId) {
        self.cancelled.remove(id);
    }

    pub fn expect_completion(&mut self, call: Option<&RequestId>, asked: &Object) {
        let owner = call.and_then(|call| self.open.get(call)?.owner.clone());
        if let Some((id, owner)) = asked.read::<String>("elicitationId").zip(owner) {
            self.elicitations.push_back((Digest::of([id]), owner));
        }
        if self.elicitations.len() > MAX_ELICITATIONS {
            self.elicitations.pop_front();
        }
    }

    /// Who is to hear that this elicitation is complete.
    pub fn take_completion(&mut self, elicitation: &str) -> Option<SessionId> {
        let id = Digest::of([elicitation]);
        let at = self.elicitations.iter().position(|(asked, _)| *asked == id)?;
        self.elicitations.remove(at).map(|(_, session)| session)
    }

    fn note_cancelled(&mut self, id: RequestId, owner: SessionId) {
        if self.cancelled.len() >= MAX_CANCELLED {
            // Two sessions' cancelled calls are enough to show that the sender is ambiguous.
            let mut seen = HashSet::new();
            self.cancelled.retain(|_, (owner, since)| {
                *since = Instant::now();
                seen.len() < 2 && seen.insert(owner.clone())
            });
        }
        self.cancelled.insert(id, (owner, Instant::now()));
    }

    /// The call that made the task with this id of the server's.
    pub fn maker_of(&self, task: &str) -> Option<RequestId> {
        let made = |call: &OpenRequest| matches!(&call.task, TaskLink::Made(id) if id == task);
        self.open.iter().find(|(_, call)| made(call)).map(|(id, _)| id.clone())
    }

    /// The call that a server's own message is about: the one whose task it names, the one whose
    /// stream it came on, or the newest, if all that may still be running belong to one session.
    pub fn cause(&mut self, stream: Option<&RequestId>, task: Option<&str>) -> Option<RequestId> {
        if let Some(maker) = task.and_then(|task| self.maker_of(task)) {
            return Some(maker);
        }
        if let Some(id) = stream {
            let call = self.open.get(id)?;
            return match &call.task {
                TaskLink::AsksAbout(task) => self.maker_of(task),
                _ => call.owner.as_ref().map(|_| id.clone()),
            };
        }
        // A task that has ended here may go on there, and what it asks is nobody else's to answer.
        if task.is_some() {
            return None;
        }
        self.cancelled.retain(|_, (_, since)| since.elapsed() < CANCELLED_LIFETIME);
        // What belongs to a task must name it, so tasks count only where there is no other call.
        let has_plain = self.open.values().any(|call| call.owner.is_some() && !call.has_task());
        let calls = || {
            self.open
                .iter()
                .filter(|(_, call)| call.owner.is_some() && call.has_task() != has_plain)
        };
        let (newest, call) = calls().max_by_key(|(_, call)| call.order)?;
        let mut owners = calls()
            .filter_map(|(_, call)| call.owner.as_ref())
            .chain(self.cancelled.values().map(|(owner, _)| owner));
        owners.all(|owner| Some(owner) == call.owner.as_ref()).then(|| newest.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(in_flight: &mut InFlight, id: i64, owner: &str) -> RequestId {
        let request = OpenRequest::new(Some(owner.into()), ByteBudget::new(2 * EVENT_OVERHEAD));
        in_flight.register(RequestId::Number(id), request);
        RequestId::Number(id)
    }

    #[test]
    fn a_question_has_no_cause_while_another_sessions_cancelled_call_may_run() {
        let mut in_flight = InFlight::default();
        let (cancelled, running) = (open(&mut in_flight, 1, "a"), open(&mut in_flight, 2, "b"));
        assert!(in_flight.remove(&cancelled));
        assert_eq!(in_flight.cause(None, None), None);
        in_flight.note_answer(&cancelled);
        assert_eq!(in_flight.cause(None, None), Some(running));
    }

    #[test]
    fn a_question_goes_to_the_task_that_it_names_and_a_task_hides_no_plain_call() {
        let mut in_flight = InFlight::default();
        let (maker, plain) = (open(&mut in_flight, 1, "a"), open(&mut in_flight, 2, "b"));
        in_flight.get(&maker).unwrap().task = TaskLink::Made("t".into());
        let causes = [Some("t"), Some("ended"), None].map(|task| in_flight.cause(None, task));
        assert_eq!(causes, [Some(maker.clone()), None, Some(plain)]);
        assert!(!in_flight.remove(&maker), "a task is not cancelled as a request");
    }

    #[test]
    fn events_beyond_the_budget_are_dropped_but_the_answer_never_is() {
        let mut in_flight = InFlight::default();
        let id = open(&mut in_flight, 1, "a");
        let request = in_flight.get(&id).unwrap();
        (0..5).for_each(|_| request.push(CallEvent::Acknowledged));
        request.push(CallEvent::Done(Ok(Reply::Result(Object::default()))));
        assert!(matches!(request.events.make_contiguous(), [_, _, (CallEvent::Done(_), _)]));
        assert!(!in_flight.remove(&id));
    }
}
