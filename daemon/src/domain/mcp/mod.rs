//! What MCP's messages and lists mean, apart from how they travel.

mod api_tool;
pub mod apps;
mod catalog;
mod habits;
mod holders;
mod message;
mod params;
pub mod pin;
mod roots;
pub mod search;
mod shape;
mod strict;
pub mod task;
mod view;

pub use self::{
    api_tool::*, catalog::*, habits::*, holders::*, message::*, params::*, roots::*, view::*,
};
