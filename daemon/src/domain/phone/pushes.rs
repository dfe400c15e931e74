//! Which push is due, and which codes still answer something.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use indexmap::{IndexMap, IndexSet};

use crate::domain::inbox::Answer;

/// More than these at once become one count.
const MAX_SINGLES: usize = 3;
/// No push is sooner, so that the first of a burst is not sent alone.
const GATHERING: Duration = Duration::from_secs(1);
/// The pause before a count is corrected doubles between these. ntfy.sh takes 250 messages a day.
const COUNT_PAUSES: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(600)];
/// What is left to clear after a long outage. The buttons of any others do nothing.
const MAX_ENDED: usize = 16;
/// It is the id of no approval or consent.
const COUNT: &str = "count";

/// The ntfy app that shows the pushes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum App {
    /// Each push has its own buttons, and can be replaced or cleared. The web app does the same.
    Android,
    /// Only the newest buttons work. It shows a correction as another push, and a clearing as a blank one.
    Ios,
}

/// What the two buttons of one question post. Neither can be made from the other.
#[derive(Debug, Clone, PartialEq)]
pub struct Codes {
    pub approve: String,
    pub deny: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Push {
        id: String,
        codes: Codes,
    },
    /// It takes the place of the earlier push with this id, if `is_correction`.
    Count {
        id: &'static str,
        count: usize,
        is_correction: bool,
    },
    Clear(String),
}

/// What waits for the person, by its id, and how far each has come towards the phone.
pub struct Pushes {
    app: App,
    waiting: IndexMap<String, Waiting>,
    /// The ids of the pushes that the phone may have, even if their sending seemed to fail.
    tried: IndexSet<String>,
    count: Option<Count>,
}

struct Waiting {
    due: Instant,
    codes: Codes,
    is_approval: bool,
    is_sent: bool,
}

struct Count {
    shown: usize,
    sent: Instant,
    pause: Duration,
}

impl Pushes {
    pub fn new(app: App) -> Self {
        Self { app, waiting: IndexMap::new(), tried: IndexSet::new(), count: None }
    }

    /// Takes in all that waits now. What is new is due `after` so long.
    pub fn follow(
        &mut self,
        [approvals, consents]: [&[String]; 2],
        now: Instant,
        after: Duration,
        codes: impl Fn() -> Codes,
    ) {
        let all: HashSet<&String> = approvals.iter().chain(consents).collect();
        self.waiting.retain(|id, _| all.contains(id));
        for (at, id) in approvals.iter().chain(consents).enumerate() {
            let due = now + after.max(GATHERING);
            let is_approval = at < approvals.len();
            self.waiting.entry(id.clone()).or_insert_with(|| Waiting {
                due,
                codes: codes(),
                is_approval,
                is_sent: false,
            });
        }
        self.count.take_if(|_| all.len() <= MAX_SINGLES);
        let ended = Vec::from_iter(self.ended().cloned());
        let to_clear = if self.app == App::Ios { 0 } else { MAX_ENDED };
        ended.iter().rev().skip(to_clear).for_each(|id| _ = self.tried.shift_remove(id));
    }

    /// The next thing to do, and from when. A question that is due goes before any clearing.
    pub fn next(&self, now: Instant) -> Option<(Instant, Step)> {
        let count = self.waiting.len();
        let mut unsent = self.waiting.iter().filter(|(_, it)| !it.is_sent);
        let counting = |is_correction| Step::Count { id: COUNT, count, is_correction };
        let push = match (&self.count, unsent.clone().next()) {
            (Some(_), _) if self.app == App::Ios => None,
            (Some(earlier), _) => {
                (earlier.shown != count).then(|| (earlier.sent + earlier.pause, counting(true)))
            }
            (None, Some((_, first))) if count > MAX_SINGLES => Some((first.due, counting(false))),
            (None, _) => unsent
                .find(|(id, it)| !(it.is_approval && self.would_take_buttons(id)))
                .map(|(id, it)| (it.due, Step::Push { id: id.clone(), codes: it.codes.clone() })),
        };
        let clear = self.ended().next().map(|id| (now, Step::Clear(id.clone())));
        push.into_iter().chain(clear).min_by_key(|(due, _)| *due)
    }

    pub fn note_try(&mut self, step: &Step) {
        match step {
            Step::Push { id, .. } => _ = self.tried.insert(id.clone()),
            Step::Count { id, .. } => _ = self.tried.insert((*id).to_owned()),
            Step::Clear(_) => {}
        }
    }

    pub fn note_done(&mut self, step: &Step, now: Instant) {
        match step {
            Step::Push { id, .. } => {
                self.waiting.get_mut(id).into_iter().for_each(|it| it.is_sent = true)
            }
            Step::Count { count, .. } => {
                let pause = self
                    .count
                    .as_ref()
                    .map_or(COUNT_PAUSES[0], |it| COUNT_PAUSES[1].min(2 * it.pause));
                self.count = Some(Count { shown: *count, sent: now, pause });
            }
            Step::Clear(id) => _ = self.tried.shift_remove(id),
        }
    }

    /// When the oldest question that the phone may answer was due.
    pub fn answerable_since(&self) -> Option<Instant> {
        self.waiting
            .iter()
            .find(|(id, it)| it.is_approval && self.tried.contains(*id))
            .map(|(_, it)| it.due)
    }

    /// The approval that a code is for, and what it says. The answer ends that approval, and so both codes.
    pub fn answer_of(&self, code: &str) -> Option<(String, Answer)> {
        self.waiting.iter().filter(|(_, it)| it.is_approval).find_map(
            |(id, Waiting { codes, .. })| {
                let answer = [(&codes.approve, Answer::Once), (&codes.deny, Answer::Deny(None))]
                    .into_iter()
                    .find(|it| it.0 == code)?;
                Some((id.clone(), answer.1))
            },
        )
    }

    /// Forgets everything, and gives the ids of the pushes that are to be cleared.
    pub fn abandon(&mut self) -> IndexSet<String> {
        let app = self.app;
        let abandoned = std::mem::replace(self, Self::new(app));
        if app == App::Ios { IndexSet::new() } else { abandoned.tried }
    }

    /// Whether pushing this question would end the buttons of another that still waits.
    fn would_take_buttons(&self, id: &str) -> bool {
        let is_shown = |(other, it): (&String, &Waiting)| {
            other != id && it.is_approval && self.tried.contains(other)
        };
        self.app == App::Ios && self.waiting.iter().any(is_shown)
    }

    fn ended(&self) -> impl Iterator<Item = &String> {
        self.tried.iter().filter(|id| {
            if *id == COUNT {
                self.waiting.len() <= MAX_SINGLES
            } else {
                !self.waiting.contains_key(*id)
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    const AFTER: Duration = Duration::from_secs(30);

    struct Phone {
        pushes: Pushes,
        start: Instant,
        made: Cell<u32>,
    }

    impl Phone {
        fn new(app: App) -> Self {
            Self { pushes: Pushes::new(app), start: Instant::now(), made: Cell::new(0) }
        }

        /// What is sent at this second while these approvals wait.
        fn at(&mut self, second: u64, ids: &str) -> Vec<String> {
            let (now, ids) = (
                self.start + Duration::from_secs(second),
                Vec::from_iter(ids.chars().map(String::from)),
            );
            let codes = || {
                let number = self.made.replace(self.made.get() + 1);
                Codes { approve: format!("yes{number}"), deny: format!("no{number}") }
            };
            self.pushes.follow([&ids, &[]], now, AFTER, codes);
            let mut sent = Vec::new();
            while let Some((_, step)) = self.pushes.next(now).filter(|(due, _)| *due <= now) {
                self.pushes.note_try(&step);
                self.pushes.note_done(&step, now);
                sent.push(match step {
                    Step::Push { id, .. } => id,
                    Step::Count { count, .. } => count.to_string(),
                    Step::Clear(id) => format!("clear {id}"),
                });
            }
            sent
        }
    }

    #[test]
    fn only_what_outlasts_its_time_is_pushed_and_its_codes_end_with_it() {
        let mut phone = Phone::new(App::Android);
        assert!(phone.at(0, "ab").is_empty() && phone.at(29, "b").is_empty());
        assert_eq!(phone.pushes.answerable_since(), None);
        assert_eq!(phone.at(30, "b"), ["b"]);
        assert!(matches!(phone.pushes.answer_of("yes1"), Some((id, Answer::Once)) if id == "b"));
        assert!(matches!(phone.pushes.answer_of("no1"), Some((_, Answer::Deny(_)))));
        assert!(
            phone.pushes.answer_of("yes0").is_none() && phone.pushes.answerable_since().is_some()
        );
        assert_eq!(phone.at(31, ""), ["clear b"]);
        assert!(
            phone.pushes.answer_of("yes1").is_none() && phone.pushes.answerable_since().is_none()
        );
    }

    #[test]
    fn the_ios_app_gets_one_question_at_a_time_and_no_clearing_or_correction() {
        let mut phone = Phone::new(App::Ios);
        phone.at(0, "ab");
        assert_eq!(phone.at(30, "ab"), ["a"]);
        assert_eq!(phone.at(31, "bc"), ["b"]);
        assert_eq!(phone.at(61, "bcde"), ["4"]);
        assert!(phone.at(900, "bcdef").is_empty());
        assert_eq!(phone.at(901, "ef"), ["e"]);
        assert!(phone.pushes.abandon().is_empty());
    }

    #[test]
    fn a_burst_is_one_count_that_is_corrected_ever_more_seldom() {
        let mut phone = Phone::new(App::Android);
        phone.at(0, "abcd");
        assert_eq!(phone.at(30, "abcde"), ["5"]);
        assert!(phone.at(34, "abcdef").is_empty());
        assert_eq!(phone.at(35, "abcdef"), ["6"]);
        assert!(phone.at(44, "abcd").is_empty());
        assert_eq!(phone.at(45, "ab"), ["a", "b", "clear count"]);
    }
}
