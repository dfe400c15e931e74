//! What the other parts read and write. Nothing here acts by itself, except to write the audit log.

mod audit;
mod configuration;
mod early_calls;
mod events;
mod health;
mod host_blocks;
mod host_tools;
mod known_secrets;
mod open_calls;
mod rules;
mod running_calls;
mod session;

pub use audit::Audit;
pub use configuration::Configuration;
pub use early_calls::EarlyCall;
pub use events::{DaemonEvent, Events};
pub use health::{Aspect, Health};
pub use host_tools::HostTools;
pub use open_calls::{CallName, OpenCall};
pub use rules::Rules;
pub use running_calls::RunningMark;
pub use session::{ProfileLimits, Session};
