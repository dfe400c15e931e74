//! The calls that were let through and have not ended, for warning a person who would stop them.

use std::{collections::BTreeMap, sync::Arc};

use gatepost_proto::{AuditEntry, RunningCall};
use parking_lot::Mutex;

/// By the ids of their entries. The limits on calls in flight bound it.
#[derive(Clone, Default)]
pub struct RunningCalls(Arc<Mutex<BTreeMap<i64, RunningCall>>>);

/// Keeps one call among the running ones.
pub struct RunningMark {
    calls: RunningCalls,
    id: i64,
}

impl RunningCalls {
    pub fn begin(&self, entry: &AuditEntry) -> Option<RunningMark> {
        let call = RunningCall {
            session: entry.session.clone()?,
            server: entry.server.clone()?,
            tool: entry.tool.clone()?,
        };
        self.0.lock().insert(entry.id, call);
        Some(RunningMark { calls: self.clone(), id: entry.id })
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<RunningCall> {
        self.0.lock().values().cloned().collect()
    }
}

impl Drop for RunningMark {
    fn drop(&mut self) {
        self.calls.0.lock().remove(&self.id);
    }
}
