//! What an agent's hook does about one of the agent's own tools.
//!
//! An agent runs it before each call, where it can only refuse, and again where the agent would ask
//! its person, where it can answer. When it prints nothing, the agent decides as it would without it.
//! After the call, it only tells the daemon what became of it.
//!
//! All but the wait for a person happens before a deadline. A call to a built-in tool reads none of
//! the agent's files, and a question reads only those that apply in its project.

mod blocks;
mod calls;
mod input;
mod outcome;
mod transcript;

use std::{
    io::Read,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

pub use calls::explained;
use gatepost_proto::{Error, ErrorCode, HostCall, HostStage, NewSession, Period, Result};
pub use outcome::Outcome;
pub use transcript::watch_after_end;

use crate::{
    Agent,
    agents::{Event, Folders, Hooks, Host, Settings},
};

/// An agent runs the call when its hook times out, which by default is after a minute.
const DEADLINE: Duration = Duration::from_secs(55);
/// A question before a call waits for half of this, and so ends before the deadline.
const HOST_TIMEOUT: Period = Period::seconds(90);
/// A daemon that takes longer to open a session will not bring an answer either.
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);
/// Where no rule restricts its tools, the agent waits only for its call to be recorded.
const RECORDING_TIMEOUT: Duration = Duration::from_secs(10);
/// The agent waits for a report too, which a daemon that hangs must not hold up for longer.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// It fails only if the event cannot be read and a rule may restrict the call.
pub fn answer(host: Host, input: impl Read + Send + 'static) -> Result<Outcome> {
    let hooks = host.required_hooks()?;
    let start = Instant::now();
    let may_be_blocked = blocks::may_hold(host);
    let deadline = start + if may_be_blocked { DEADLINE } else { RECORDING_TIMEOUT };
    let event = match until(deadline, "the agent's event did not come in time", move || {
        input::read(hooks, input)
    }) {
        Ok(Some(event)) => event,
        Ok(None) => return Ok(Outcome::Silent),
        Err(error) if may_be_blocked => return Err(error),
        Err(error) => return Ok(Outcome::Unable(error)),
    };
    let stage = event.stage;
    if stage == HostStage::After {
        report(host, hooks, event);
        return Ok(Outcome::Silent);
    }
    let is_question = stage == HostStage::Asking;
    if is_question {
        transcript::watch(host, hooks, &event);
    }
    let opening =
        if is_question { start + OPENING_TIMEOUT } else { deadline.min(start + OPENING_TIMEOUT) };
    let late = "the agent's files or the daemon did not answer in time";
    let checked = match until(opening, late, move || Check::prepare(host, hooks, &event)) {
        Ok(None) => return Ok(Outcome::Silent),
        Ok(Some(check)) if is_question => check.run(),
        Ok(Some(check)) => until(deadline, "the daemon did not answer in time", || check.run()),
        Err(error) => Err(error),
    };
    Ok(Outcome::of(stage, checked, || blocks::may_hold(host)))
}

/// A report decides nothing, so its failure is silent. The call's entry then says that its end is not known.
fn report(host: Host, hooks: &'static dyn Hooks, event: Event) {
    let send = move || Check::prepare(host, hooks, &event)?.map_or(Ok(()), Check::run);
    let _ = until(Instant::now() + REPORT_TIMEOUT, "the daemon did not answer in time", send);
}

/// For the hook beside a connected server's entry.
pub fn check_server(host: Host, input: impl Read + Send + 'static) -> Result<Outcome> {
    let hooks = host.required_hooks()?;
    let check = move || {
        let folders = Folders::from_env()?;
        let event = input::read(hooks, input)?.filter(|event| event.stage == HostStage::Before);
        Ok(event.and_then(|event| hooks.check_server(&event, &Settings::new(&folders))))
    };
    let late = "the agent's event or files were not read in time";
    Ok(match until(Instant::now() + OPENING_TIMEOUT, late, check) {
        Ok(response) => response.map_or(Outcome::Silent, Outcome::Says),
        Err(error) => Outcome::Unable(error),
    })
}

/// What the gate is to be asked, and the session to ask it in.
struct Check {
    agent: Agent,
    session: String,
    calls: Vec<HostCall>,
}

impl Check {
    /// Nothing if the call is not the hook's to judge.
    fn prepare(host: Host, hooks: &dyn Hooks, event: &Event) -> Result<Option<Self>> {
        let folders = Folders::from_env()?;
        let settings = Settings::new(&folders);
        let is_agents_question =
            event.stage == HostStage::Asking && hooks.keeps_question(event, &settings);
        if is_agents_question || hooks.is_gated(event, &settings) {
            return Ok(None);
        }
        let calls = calls::of(hooks, event, &settings)?;
        if calls.is_empty() {
            return Ok(None);
        }
        let options = NewSession::default()
            .with_client(host.to_string())
            .with_conversation(event.conversation.clone())
            .with_host_timeout(HOST_TIMEOUT);
        // A daemon that had to be started would know nothing of the call that is reported.
        let is_report = event.stage == HostStage::After;
        let open_as = |agent: Agent| {
            let agent = if is_report { agent.without_starting() } else { agent };
            let session = agent.open_session_in(event.workspace(), options.clone())?;
            Ok::<_, Error>((agent, session.id))
        };
        // An agent that has no profile acts as the default one.
        let no_profile = if is_report { ErrorCode::DaemonUnavailable } else { ErrorCode::NotFound };
        let (agent, session) = match open_as(Agent::of_profile(&host.profile()?)?) {
            Err(error) if error.code == no_profile => open_as(Agent::from_env()?),
            opened => opened,
        }?;
        Ok(Some(Self { agent, session, calls }))
    }

    fn run(self) -> Result<()> {
        self.calls.iter().try_for_each(|call| self.agent.check(&self.session, call))
    }
}

/// `late` is the message of the error if the work is not done by then.
fn until<T: Send + 'static>(
    deadline: Instant,
    late: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (done, result) = mpsc::channel();
    thread::Builder::new().spawn(move || done.send(work())).map_err(Error::internal)?;
    result.recv_timeout(deadline.saturating_duration_since(Instant::now())).unwrap_or_else(|_| {
        let hint = "ask the user to run gatepost doctor, then repeat the call";
        Err(Error::new(ErrorCode::OutcomeUnknown, late, hint))
    })
}
