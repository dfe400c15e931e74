//! Seeing each server work through Gatepost before an agent is made to rely on that.

use std::thread;

use gatepost_proto::{Error, Result, ServerState, ServerStatus};

use super::sign_in;
use crate::{
    Control,
    adopt::{Trial, Tried},
    cli::{login, terminal},
};

/// More at once would make slow starters miss their timeouts.
const AT_ONCE: usize = 4;

/// At a terminal, a sign-in that a server needs is begun.
pub fn try_servers(control: &Control, trials: Vec<Trial>) -> Tried {
    let sign_in = |trial @ (label, _): &Trial, mut error: Error| {
        if !login::can_mend(&error) {
            return Err(error);
        }
        match login::sign_in_as_planned(label, sign_in::attend) {
            Ok(()) => tools(control, trial),
            Err(_) if sign_in::was_skipped() => Err(error),
            // The server still needs the sign-in, and the failure says why it has none.
            Err(failure) => {
                error.message = failure.message;
                error.hint = failure.hint;
                Err(error)
            }
        }
    };
    let mut tried = Tried::new();
    for batch in trials.chunks(AT_ONCE) {
        let labels: Vec<&str> = batch.iter().map(|(label, _)| &**label).collect();
        let outcomes =
            terminal::waiting(&format!("Trying {}", labels.join(", ")), || try_all(control, batch));
        for (trial, outcome) in batch.iter().zip(outcomes) {
            tried.insert(trial.clone(), outcome.or_else(|error| sign_in(trial, error)));
        }
    }
    tried
}

fn try_all(control: &Control, trials: &[Trial]) -> Vec<Result<Vec<String>>> {
    thread::scope(|scope| {
        let running: Vec<_> =
            trials.iter().map(|trial| scope.spawn(|| tools(control, trial))).collect();
        running
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|_| Err(Error::internal("a thread failed"))))
            .collect()
    })
}

fn tools(control: &Control, (label, place): &Trial) -> Result<Vec<String>> {
    match control.status()?.servers.into_iter().find(|it| it.api && it.label == *label) {
        Some(api) => tools_of_api(api),
        None => {
            let reviewed = control.review(label, place.as_deref())?.tools;
            Ok(reviewed.into_iter().map(|tool| tool.tool).collect())
        }
    }
}

/// An API is not tried. Its tools are there even while it is down, and offer its sign-in themselves.
fn tools_of_api(api: ServerStatus) -> Result<Vec<String>> {
    let is_withheld = matches!(api.state, ServerState::Disabled | ServerState::Forbidden);
    api.error.filter(|_| is_withheld).map_or(Ok(api.tools), Err)
}
