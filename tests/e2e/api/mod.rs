//! The JSON API as other people's programs meet it.

mod examples;
mod log;
mod refusals;
#[cfg(feature = "_components")]
mod schemas;
mod versions;
