//! What the owner reads: the status, the checkup, the audit log's counts and what the rules have done.

mod activity;
mod checkup;
mod cover;
mod rules;
mod sessions;
mod status;

pub use activity::Activities;
pub use checkup::Checkups;
pub use rules::RuleReports;
pub use sessions::SessionReports;
pub use status::Overview;
