//! What a plan has to say about single servers and tools. There can be many of one kind.

use crate::agents::Host;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Remark {
    pub topic: Topic,
    pub host: Host,
    /// The server or the tool.
    pub subject: String,
    /// The whole sentence, with the cause and the fix.
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Topic {
    /// The agent runs the server outside the gate.
    Outside,
    /// Both the agent and Gatepost will ask about the server.
    AsksTwice,
    /// The agent's allow of the tool gives no rule.
    AllowNotKept,
    /// The agent refuses some tools of the server, and those that are given it will not.
    RefusalNotShared,
}
