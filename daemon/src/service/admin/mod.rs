//! The administrator's policy, and making any change of policy reach what is running.

mod client;
mod follow;
mod policy;
mod report;

pub use client::AdminClient;
pub use follow::PolicyFollower;
pub use policy::{AdminPolicy, Freshness, Refreshed};
pub use report::keep_reporting;
