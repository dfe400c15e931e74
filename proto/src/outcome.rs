//! The values of [`AuditEntry::outcome`](crate::AuditEntry::outcome) that are not error codes.

/// It ended well.
pub const OK: &str = "ok";
/// The tool reported an error, or a command ended with a status other than 0.
pub const TOOL_ERROR: &str = "tool_error";
/// The server asked the agent for more, and the next round has an entry of its own.
pub const INPUT_REQUIRED: &str = "input_required";
/// It was stopped while it ran.
pub const CANCELLED: &str = "cancelled";
/// It had a yes, and its caller did not come back for that.
pub const UNUSED: &str = "unused";
/// It was cleared, and the rules changed before it was sent.
pub const NOT_SENT: &str = "not_sent";
/// It was cleared, and its tool changed before it was sent.
pub const TOOL_CHANGED: &str = "tool_changed";
/// It is to one of the agent's own tools, and the agent has not said what became of it.
pub const LEFT_TO_HOST: &str = "left_to_host";
/// The agent ran its own tool, and did not say whether that ended well.
pub const RAN: &str = "ran";
/// Gatepost gave a yes, and the agent's own permissions or dialog refused the call.
pub const REFUSED_BY_HOST: &str = "refused_by_host";
/// The status of a service's answer follows this, unless it was a success.
pub const HTTP_PREFIX: &str = "http_";
