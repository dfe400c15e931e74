//! The hosts that a run was not let through to, and its requests that were refused.

use gatepost_proto::{Error, ErrorCode, RunReport, text};
use indexmap::{IndexMap, IndexSet};
use parking_lot::Mutex;

use crate::domain::Destination;
use crate::service::network::{Journal, Progress};

/// The audit log has them all.
const MAX_HOSTS: usize = 64;
const MAX_REQUESTS: usize = 8;
const MAX_NAME_LENGTH: usize = 200;

/// Each host comes with whether a block refused it. One that was let through later is not among them.
#[derive(Default)]
pub struct RefusedHosts(Mutex<IndexMap<String, bool>>);

impl RefusedHosts {
    pub fn add_to(&self, report: &mut RunReport) {
        let hosts = self.0.lock();
        report.refused.extend(hosts.keys().cloned());
        let blocked = hosts.iter().filter(|&(_, &is_blocked)| is_blocked);
        report.blocked.extend(blocked.map(|(host, _)| host.clone()));
        let more =
            format!("Only the first {MAX_HOSTS} refused hosts are named; gatepost audit has all.");
        report.notes.extend((hosts.len() == MAX_HOSTS).then_some(more));
    }
}

impl Journal for RefusedHosts {
    fn note(&self, destination: &Destination, progress: Progress<'_>) {
        let mut hosts = self.0.lock();
        let host = destination.to_string();
        match progress {
            Progress::Cleared => drop(hosts.shift_remove(&host)),
            Progress::Failed(_) => {}
            _ if hosts.len() == MAX_HOSTS && !hosts.contains_key(&host) => {}
            Progress::Asks | Progress::Refused(_) => drop(hosts.insert(host, false)),
            Progress::Blocked(_) => drop(hosts.insert(host, true)),
        }
    }
}

/// The first few, each by the name that a rule would give it.
#[derive(Default)]
pub struct RefusedRequests(Mutex<IndexSet<String>>);

impl RefusedRequests {
    pub fn note(&self, name: &str) {
        let mut names = self.0.lock();
        if names.len() < MAX_REQUESTS {
            names.insert(text::excerpt(name, MAX_NAME_LENGTH));
        }
    }

    pub fn add_to(&self, report: &mut RunReport) {
        report.refused_requests.extend(self.0.lock().iter().cloned());
    }
}

/// The first few causes for which an API could not be used. Programs such as pip show none.
#[derive(Default)]
pub struct ApiFaults(Mutex<IndexSet<String>>);

impl ApiFaults {
    pub fn note(&self, error: &Error) {
        use ErrorCode::{CredentialRejected, InsufficientScope, SecretMissing, ServerUnavailable};
        let is_fault = error.needs_sign_in()
            || [CredentialRejected, InsufficientScope, SecretMissing, ServerUnavailable]
                .contains(&error.code);
        let mut faults = self.0.lock();
        if is_fault && faults.len() < MAX_REQUESTS {
            faults.insert(format!("A request failed: {error}; {}", error.hint));
        }
    }

    pub fn add_to(&self, report: &mut RunReport) {
        report.notes.extend(self.0.lock().iter().cloned());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_that_got_its_yes_is_not_reported_and_the_list_has_an_end() {
        let hosts = RefusedHosts::default();
        let mut report = RunReport::default();
        let at = |port| Destination::new("a.test", port).unwrap();
        hosts.note(&at(1), Progress::Asks);
        hosts.note(&at(1), Progress::Cleared);
        (2..100).for_each(|port| hosts.note(&at(port), Progress::Asks));
        hosts.add_to(&mut report);
        assert_eq!((&*report.refused[0], report.refused.len()), ("a.test:2", MAX_HOSTS));
        assert_eq!(report.notes.len(), 1);
    }
}
