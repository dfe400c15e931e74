//! What the first program in a sandbox and the program that started it say to each other.
//!
//! The starter sends one byte with descriptors: the command's input, a listener for each of
//! [`Start::ports`], and any others that are to stay open while the sandbox lasts. A line with
//! [`Start`] follows, and then a line for each [`Order`]. When the starter hangs up, all inside ends.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use serde::{Deserialize, Serialize};

pub const MAX_PORTS: usize = 32;
/// The input, a run's lock, and the listeners.
pub const MAX_DESCRIPTORS: usize = 2 + MAX_PORTS;

/// Where the sandbox of a run has the daemon's sockets for that run.
pub const RUN_SOCKETS: &str = "/dev/gatepost/run";
/// It holds the run's id, so a prompt can show that its shell is inside.
pub const RUN_VARIABLE: &str = "GATEPOST_RUN";
pub const AGENT_SOCKET: &str = "agent.sock";
pub const PROXY_SOCKET: &str = "proxy.sock";

/// What the entry is to start. A daemon may start the entry of a newer install, so fields
/// are only ever added.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub variables: BTreeMap<String, OsString>,
    pub directory: PathBuf,
    /// The machine's sockets that the command may connect to.
    pub sockets: Vec<PathBuf>,
    /// The daemon's proxy. Without one, the entry opens a socket for it, and sends that back first.
    pub proxy: Option<PathBuf>,
    /// The ports of the machine's loopback that are to be forwarded, as ranges of a first and a last port.
    pub loopback_ports: Vec<[u16; 2]>,
    /// Those that a grant names by their number. Without a TUN device, no others are forwarded.
    pub granted_ports: Vec<u16>,
    /// The ports inside that the person may connect to from outside.
    pub ports: Vec<u16>,
    /// Whether the command is to have the terminal from its start.
    pub takes_terminal: bool,
}

/// What the starter tells the entry while the command runs.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Sends the signal with this number to the command's process group.
    Signal(i32),
    /// Lets a command that has stopped go on.
    Continue { takes_terminal: bool },
}

/// What the entry tells `gatepost run`, each on a line.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Why only the proxy variables lead out of the sandbox.
    OnlyProxy(String),
    /// Why the sandbox could not be completed. The command was not started.
    NotEnforced(String),
    /// The sandbox was made, and the command could not be run in it.
    NotStarted { is_missing: bool, cause: String },
    /// This signal has stopped the command, which may be continued.
    Stopped(i32),
    /// The command has ended with this exit code.
    Exited(i32),
    /// This signal has ended the command.
    Killed(i32),
}
