//! Loading and unloading the launchd agent.
//!
//! `launchctl bootout` returns while the job is still ending, and until it has gone `bootstrap` fails
//! with the same code as for any other fault. So each step here waits for its effect.

use std::{thread, time::Duration};

use super::Complaint;

const PAUSE: Duration = Duration::from_millis(250);
/// This outlasts the `ExitTimeOut` of the agent's file, after which launchd kills the daemon.
const PAUSES_TO_UNLOAD: usize = 280;
/// launchd may hold on to the label for a few seconds more.
const PAUSES_TO_LOAD: usize = 24;

/// The agent in one user's domain.
pub struct Job<F> {
    domain: String,
    launchctl: F,
    pause: Duration,
}

impl<F: FnMut(&[&str]) -> Result<(), Complaint>> Job<F> {
    pub fn new(user_id: &str, launchctl: F) -> Self {
        Self { domain: format!("gui/{user_id}"), launchctl, pause: PAUSE }
    }

    /// Loads this file, in the place of the job that is there.
    pub fn load(&mut self, file: &str) -> Result<(), Complaint> {
        let retries = if self.is_loaded() { PAUSES_TO_LOAD } else { 0 };
        self.unload()?;
        let mut loaded = (self.launchctl)(&["bootstrap", &self.domain, file]);
        for _ in 0..retries {
            if loaded.is_ok() {
                break;
            }
            thread::sleep(self.pause);
            loaded = (self.launchctl)(&["bootstrap", &self.domain, file]);
        }
        loaded
    }

    /// Returns once the job has gone, or at once if there is none.
    pub fn unload(&mut self) -> Result<(), Complaint> {
        // It also fails where there is no job, and for one that is slow to end.
        let asked = self.tell("bootout");
        for _ in 0..PAUSES_TO_UNLOAD {
            if !self.is_loaded() {
                return Ok(());
            }
            thread::sleep(self.pause);
        }
        asked.and(Err("launchd has not ended the daemon that it was running".to_owned()))
    }

    pub fn start(&mut self) -> Result<(), Complaint> {
        self.tell("kickstart")
    }

    fn is_loaded(&mut self) -> bool {
        self.tell("print").is_ok()
    }

    fn tell(&mut self, command: &str) -> Result<(), Complaint> {
        (self.launchctl)(&[command, &format!("{}/gatepost", self.domain)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A launchd whose time is the count of commands since a `bootout`.
    #[derive(Default)]
    struct Launchd {
        file: Option<String>,
        ends_after: usize,
        frees_label_after: usize,
        since_bootout: Option<usize>,
    }

    impl Launchd {
        fn running(ends_after: usize, frees_label_after: usize) -> Self {
            Self { file: Some("old".into()), ends_after, frees_label_after, since_bootout: None }
        }

        fn job(&mut self) -> Job<impl FnMut(&[&str]) -> Result<(), Complaint>> {
            let job = Job::new("501", move |words: &[&str]| self.answer(words));
            Job { pause: Duration::ZERO, ..job }
        }

        fn answer(&mut self, words: &[&str]) -> Result<(), Complaint> {
            self.since_bootout = self.since_bootout.map(|count| count + 1);
            self.file.take_if(|_| self.since_bootout.is_some_and(|it| it >= self.ends_after));
            let is_free = self.since_bootout.is_none_or(|it| it >= self.frees_label_after);
            match (words, &self.file) {
                (["print", "gui/501/gatepost"], Some(_)) => {}
                (["bootout", "gui/501/gatepost"], Some(_)) => self.since_bootout = Some(0),
                (["bootstrap", "gui/501", file], None) if is_free => {
                    self.file = Some((*file).to_owned());
                    self.since_bootout = None;
                }
                _ => return Err(format!("{} failed", words[0])),
            }
            Ok(())
        }
    }

    #[test]
    fn an_install_ends_with_the_new_job_loaded_however_slowly_the_old_one_goes() {
        for mut launchd in [Launchd::default(), Launchd::running(1, 1), Launchd::running(200, 210)]
        {
            assert_eq!(launchd.job().load("new"), Ok(()));
            assert_eq!(launchd.file.as_deref(), Some("new"));
        }
    }

    #[test]
    fn unloading_returns_only_when_the_job_has_gone() {
        let mut launchd = Launchd::running(50, 50);
        assert_eq!(launchd.job().unload(), Ok(()));
        assert_eq!(launchd.file, None);
    }

    #[test]
    fn a_job_that_never_goes_and_a_label_that_is_never_freed_are_reported() {
        let stuck = Launchd::running(usize::MAX, 0).job().load("new");
        assert!(stuck.unwrap_err().contains("has not ended"));
        let held = Launchd::running(1, usize::MAX).job().load("new");
        assert_eq!(held, Err("bootstrap failed".to_owned()));
    }
}
