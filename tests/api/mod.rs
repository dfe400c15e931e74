//! The JSON API as other people's programs meet it.

mod examples;
mod refusals;
mod schemas;
mod versions;
