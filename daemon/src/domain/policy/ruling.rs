//! What the policy says of a call, before any answer of the person's is counted.

use std::sync::Arc;

use gatepost_proto::{Decider, Error};

use super::Rule;

/// Only the gate acts on a ruling. Others read one to list a tool or to explain a call.
#[derive(Debug, Clone)]
#[must_use]
pub enum Ruling {
    /// With the rule that lets it, if that is not the mode.
    Run(Option<Arc<Rule>>),
    Ask,
    /// This rule asks, or may refuse the call and cannot be judged. Only a yes to this very call lets it run.
    AskByRule(Arc<Rule>),
    /// Only a yes to this very call lets it run, for this reason.
    AskEachTime(&'static str),
    Refuse(Refusal),
}

#[derive(Debug, Clone)]
pub enum Refusal {
    Hidden(Decider, Error),
    Blocked {
        rule: Arc<Rule>,
        /// The call, or the part of a batch, that the rule covers.
        name: String,
    },
}

/// The order of rulings, from the most lenient. Of several rulings, the greatest counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strictness {
    Runs,
    RunsByRule,
    Asks,
    AsksEachTime,
    Refused,
}

impl Ruling {
    pub fn strictness(&self) -> Strictness {
        match self {
            Self::Run(None) => Strictness::Runs,
            Self::Run(Some(_)) => Strictness::RunsByRule,
            Self::Ask => Strictness::Asks,
            Self::AskByRule(_) | Self::AskEachTime(_) => Strictness::AsksEachTime,
            Self::Refuse(_) => Strictness::Refused,
        }
    }
}
