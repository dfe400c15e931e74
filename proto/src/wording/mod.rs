//! An entry of the audit log in plain words, which the commands and the page share.

mod action;
mod ending;
mod search;
