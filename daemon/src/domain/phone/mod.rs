//! What is pushed to the person's phone and when, and what its answers mean.

mod message;
mod pushes;

pub use message::Message;
pub use pushes::{App, Codes, Pushes, Step};
