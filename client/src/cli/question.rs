//! Showing a person a call that waits, and taking their answer.

use std::{
    sync::mpsc::{self, Sender},
    thread,
};

use gatepost_proto::{
    Approval, Approve, Class, Deny, Error, Event, Extent, Name, Offer, Result, text,
};

use super::{output, session::CommandSession, terminal};
use crate::{Control, api::given_socket};

/// All of a call. Nothing that the server will get is shortened.
pub fn describe(approval: &Approval, offer: &Offer) -> String {
    let Approval { id, server, tool, profile, .. } = approval;
    let mut from = match approval.is_connection {
        true if *server == Name::host() => vec![format!("a run of {profile} asks to connect")],
        true => vec![format!("{server} itself asks, to connect from its sandbox")],
        false if approval.class == Class::Unknown => {
            vec!["unclassified".to_owned(), format!("profile {profile}")]
        }
        false => vec![format!("class {}", approval.class), format!("profile {profile}")],
    };
    from.extend(approval.client.iter().map(|client| format!("client \"{client}\"")));
    from.extend(approval.workspace.iter().map(|path| format!("in {}", path.display())));
    from.push(format!("{} left", output::time_left(approval.deadline)));

    let mut lines = vec![format!("{id}  {server}/{tool}"), format!("  {}", from.join(", "))];
    lines.extend(approval.layout().lines().iter().map(|line| format!("  {line}")));
    lines.extend(offer.near_rule.iter().map(|why| format!("  near rule: {why}")));
    lines.extend(offer.words.iter().map(|words| format!("  offer: {words}")));
    lines.iter().map(|line| text::visible(line)).collect::<Vec<_>>().join("\n")
}

/// A call that has just ended offers nothing.
pub fn offer(control: &Control, approval: &str) -> Offer {
    control.offer(approval).unwrap_or_default()
}

/// How far a yes went.
pub struct Approved {
    /// In words that follow "approved".
    pub how: String,
    /// The rule that it made, in words.
    pub rule: Option<String>,
}

pub fn approve(control: &Control, id: &str, answer: &Approve) -> Result<Approved> {
    // A call that has gone, or an answer that cannot be taken, is refused below.
    let reach = control.reach(id).ok();
    let preview = control.preview(id, answer).ok();
    control.approve(id, answer)?;
    let mut how = String::from(match answer.extent()? {
        Extent::Once => "once",
        Extent::Session => "for the session",
        Extent::Always => "and allowed from now on",
        Extent::Similar(_) => "and similar calls allowed from now on",
    });
    let released = preview.as_ref().map_or(0, |it| it.released.len());
    if released > 0 {
        how += &format!(", with {}", output::counted(released, "other waiting call"));
    }
    if reach.is_some_and(|it| !it.is_awaited) {
        how += "; it runs when the agent repeats the call";
    }
    let rule = preview.filter(|_| answer.similar || answer.always).map(|it| it.words);
    Ok(Approved { how, rule })
}

/// Sends the answer that the person typed. `false` if it was none of those offered.
fn answer(control: &Control, approval: &Approval, typed: &str) -> Result<bool> {
    let id = &approval.id;
    let (word, reason) = typed.split_once(' ').unwrap_or((typed, ""));
    match (word.to_lowercase().as_str(), reason.trim()) {
        ("y" | "yes", "") => control.approve(id, &Approve::ONCE)?,
        ("s" | "session", "") => control.approve(id, &Approve::SESSION)?,
        ("r" | "rule", "") if offer(control, id).conditions.is_some() => {
            control.approve(id, &Approve::SIMILAR)?
        }
        ("a" | "always", "") if !approval.is_shell => control.approve(id, &Approve::ALWAYS)?,
        ("n" | "no" | "no,", reason) => {
            control.deny(id, &Deny::default().with_reason(reason.to_owned()))?
        }
        _ => return Ok(false),
    }
    Ok(true)
}

enum Step<T> {
    Asked(Box<Approval>),
    Closed(String),
    Typed(Option<String>),
    Done(Result<T>),
}

/// Runs a request of `session` that may have to ask. A person at the terminal is asked there, and
/// an answer from anywhere else counts as well.
pub fn through_gate<T: Send + 'static>(
    session: &CommandSession,
    request: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, steps) = mpsc::channel();
    let mut events = session.agent.events(Some(&session.id))?;
    let tell = sender.clone();
    // What the snapshot holds was asked by others in this session.
    events.next();
    thread::spawn(move || {
        events.filter_map(step_of).try_for_each(|step| tell.send(step).map_err(drop))
    });
    let tell = sender.clone();
    thread::spawn(move || drop(tell.send(Step::Done(request()))));

    // A client that was handed only an agent's socket has no right to answer.
    let may_ask = terminal::is_attended() && given_socket().is_none();
    let mut asking: Option<Box<Approval>> = None;
    loop {
        let step = match asking {
            Some(_) => steps.recv(),
            None => terminal::waiting("Waiting for the answer", || steps.recv()),
        };
        match (step.map_err(Error::internal)?, &asking) {
            (Step::Done(result), _) => return result,
            (Step::Asked(approval), None) if may_ask => {
                output::note(describe(&approval, &offer(&Control::from_env()?, &approval.id)));
                listen(&approval, &sender);
                asking = Some(approval);
            }
            // A model may be reading this, so it names no command that says yes.
            (Step::Asked(approval), None) => output::note(format!(
                "{}/{} waits for approval {}; the user answers it in gatepost watch",
                approval.server,
                text::visible(&approval.tool),
                approval.id
            )),
            (Step::Closed(id), Some(asked)) if id == asked.id => {
                output::note("\nAnswered elsewhere.");
                // The line that is still being read must not answer a later question.
                return wait_out(&steps);
            }
            (Step::Typed(typed), Some(asked)) => {
                match answer(&Control::from_env()?, asked, typed.as_deref().unwrap_or("n")) {
                    Ok(false) => listen(asked, &sender),
                    Ok(true) => asking = None,
                    Err(late) => {
                        output::warn(&late.message);
                        asking = None;
                    }
                }
            }
            _ => {}
        }
    }
}

fn wait_out<T>(steps: &mpsc::Receiver<Step<T>>) -> Result<T> {
    terminal::waiting("Waiting for the answer", || {
        loop {
            if let Step::Done(result) = steps.recv().map_err(Error::internal)? {
                return result;
            }
        }
    })
}

fn step_of<T>(event: Event) -> Option<Step<T>> {
    match event {
        Event::ApprovalOpened(approval) => Some(Step::Asked(approval.into())),
        Event::ApprovalClosed { id, .. } => Some(Step::Closed(id)),
        _ => None,
    }
}

fn listen<T: Send + 'static>(approval: &Approval, sender: &Sender<Step<T>>) {
    let always = if approval.is_shell { "" } else { "a = always, " };
    terminal::prompt(&format!(
        "Run it? y = once, s = for this session, r = make the offered rule, {always}n [REASON] = no:"
    ));
    let sender = sender.clone();
    thread::spawn(move || drop(sender.send(Step::Typed(terminal::read_line()))));
}
