//! What must hold of the domain's parsers for any input.

pub(crate) mod commands;
pub(crate) mod conditions;
mod requests;
mod roots;

pub use self::{commands::commands, conditions::conditions, requests::requests, roots::roots};
