//! What the tools of an API do with a model's arguments, and with the service's answers.

mod address;
mod answer;
mod arguments;
pub mod dialect;
mod failure;
mod fit;
mod query;
pub mod visibility;

pub use address::url_of;
pub use answer::{Answer, Asked, MAX_READ_BYTES};
pub use arguments::{request_of, words_to_describe};
