//! Making and revoking rules, and saying what the rules or an answer would do to a call.

mod conditions;
mod editor;
mod explain;
mod listing;
mod offers;
mod preview;
mod protections;
mod reach;

pub use editor::RuleEditor;
