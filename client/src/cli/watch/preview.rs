//! What the answer in an open dialog would do, kept current without holding up the keys.

use std::{
    sync::mpsc::{self, Receiver, TryRecvError},
    thread,
};

use gatepost_proto::{Approve, Preview, Result};

use crate::Control;

/// The id of an approval, and the answer that is being made for it.
pub type Draft = (String, Approve);

/// At most one request is under way, however fast the person types.
#[derive(Default)]
pub struct Previews {
    latest: Option<(Draft, Result<Preview>)>,
    asking: Option<(Draft, Receiver<Result<Preview>>)>,
    /// Whether the waiting calls have changed since the latest request was sent.
    pub is_stale: bool,
}

impl Previews {
    /// Takes what has arrived, and asks again if the draft or the inbox has changed.
    pub fn follow(&mut self, control: &Control, draft: Option<Draft>) {
        let Some(draft) = draft else {
            *self = Self::default();
            return;
        };
        if let Some((asked, answer)) = self.asking.take() {
            match answer.try_recv() {
                Ok(preview) => self.latest = Some((asked, preview)),
                Err(TryRecvError::Empty) => {
                    self.asking = Some((asked, answer));
                    return;
                }
                Err(TryRecvError::Disconnected) => {}
            }
        }
        if self.is_stale || self.of(&draft).is_none() {
            let (sender, answer) = mpsc::channel();
            let (control, asked) = (control.clone(), draft.clone());
            thread::spawn(move || drop(sender.send(control.preview(&asked.0, &asked.1))));
            self.asking = Some((draft, answer));
            self.is_stale = false;
        }
    }

    pub fn is_asking(&self) -> bool {
        self.asking.is_some()
    }

    /// What is on the screen, which may be about the draft as it was a key ago.
    pub fn shown(&self) -> Option<&Result<Preview>> {
        self.latest.as_ref().map(|(_, preview)| preview)
    }

    /// Says whether `preview` lets a call run that the one on the screen did not count.
    pub fn replace(&mut self, draft: Draft, preview: Result<Preview>) -> bool {
        let seen = self.shown().and_then(|it| it.as_ref().ok()).map_or(&[][..], |it| &it.released);
        let has_grown = preview.iter().flat_map(|it| &it.released).any(|id| !seen.contains(id));
        self.latest = Some((draft, preview));
        self.asking = None;
        has_grown
    }

    fn of(&self, draft: &Draft) -> Option<&Result<Preview>> {
        self.latest.as_ref().filter(|(about, _)| about == draft).map(|(_, preview)| preview)
    }
}
