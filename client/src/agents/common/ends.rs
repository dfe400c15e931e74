//! What several agents have in common when they tell their hook that a call has ended.

use gatepost_proto::HostReport;
use serde_json::Value;

use super::event::Members;

pub const SUCCESS: &str = "PostToolUse";
pub const FAILURE: &str = "PostToolUseFailure";

/// A member of an event, or null.
pub fn member<'a>(members: &'a Members, name: &str) -> &'a Value {
    members.get(name).unwrap_or(&Value::Null)
}

/// For an agent that has one event for a success and another for a failure.
pub fn in_usual_form(members: &Members) -> Option<HostReport> {
    match member(members, "hook_event_name").as_str()? {
        SUCCESS => Some(HostReport::Succeeded),
        FAILURE if member(members, "is_interrupt") == true => Some(HostReport::Interrupted),
        FAILURE => Some(HostReport::Failed),
        _ => None,
    }
}

/// For a command, whose status is missing if it goes on in the background.
pub fn of_status(status: Option<i64>) -> HostReport {
    match status {
        Some(0) => HostReport::Succeeded,
        Some(_) => HostReport::Failed,
        None => HostReport::Ran,
    }
}

pub fn milliseconds(value: &Value) -> Option<u32> {
    value.as_f64().filter(|it| (0.0..f64::from(u32::MAX)).contains(it)).map(|it| it as u32)
}
