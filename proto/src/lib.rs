//! What the Gatepost daemon and its clients agree on: wire types, error codes and where the
//! sockets are. This crate does no I/O.
//!
//! Later releases add fields and variants. So a request is made with `new` or `default` and then
//! `with_…`, and a pattern needs `..` or `_`. An answer is a plain struct, since the daemon builds
//! it: read its fields, and do not list them all. Unknown members of an answer are ignored.
//!
//! The features that start with `_`, and whatever is hidden from this documentation, are for
//! Gatepost's own crates and may change.

#![warn(missing_docs)]

mod activity;
mod approval;
mod audit;
#[doc(hidden)]
pub mod built_in;
mod concern;
mod confinement;
mod consent;
mod diff;
mod endpoint;
#[doc(hidden)]
pub mod entry;
#[doc(hidden)]
pub mod environment;
mod error;
mod event;
mod explanation;
mod finding;
#[doc(hidden)]
pub mod home;
mod layout;
mod name;
mod newer;
pub mod outcome;
mod page;
mod period;
mod phone;
mod places;
#[doc(hidden)]
pub mod privacy;
mod profile;
mod report;
mod rule;
mod run;
#[cfg(feature = "_schema")]
mod schema;
mod secret;
mod session;
mod settings;
#[doc(hidden)]
pub mod spelling;
mod status;
mod summary;
#[doc(hidden)]
pub mod system;
pub mod text;
mod token;
#[doc(hidden)]
pub mod uninstall;
mod wording;

pub use activity::{
    Activity, ActivityBar, ActivityFilter, ActivityRow, ActivityShare, CallCounts, CallResult,
};
pub use approval::{
    Approval, ApprovalOutcome, Approve, Class, Deny, Extent, Offer, OfferChanges, Pending, Preview,
    Reach, ToolChange,
};
pub use audit::{AuditEntries, AuditEntry, AuditFilter, AuditKind, Decider, Decision};
pub use concern::Concern;
pub use confinement::{
    ChangedTool, Confinement, Difference, Install, InstallStep, Installed, NewInstall, Pin,
    Sandbox, UseInstall,
};
pub use consent::{Consent, PastedRedirect, StartConsent};
pub use endpoint::{Endpoint, OpenEndpoint};
pub use error::{Error, ErrorBody, ErrorCode, Result};
pub use event::{Event, Snapshot};
pub use explanation::{Explain, Explanation, Prospect};
pub use finding::{Checkup, Finding, Verdict};
pub use layout::{Layout, Row, RowKind};
pub use name::Name;
pub use page::{OpenPage, Page};
pub use period::Period;
pub use phone::{PairPhone, PairedPhone, PhoneStatus};
pub use places::Places;
pub use profile::{AddProfile, ProfileSettings, ProfileStatus, Profiles, Selection};
pub use report::{
    NarrowRule, Report, ReportCounts, ReportEntries, ReportFilter, ReportList, ReportRemedy,
    ReportRow, RuleInTheWay, SessionReport,
};
pub use rule::{
    BlockTool, Classes, Effect, KnownTool, KnownTools, NewRule, Review, ReviewedTool, Rule,
    RuleUsage, Rules, ToolClass,
};
pub use run::{
    AgentNeeds, AgentSignIn, CopiedFile, Exposure, MixedHistory, NewRun, Run, RunApi, RunApis,
    RunCertificate, RunInProgress, RunPlace, RunReport, RunsInProgress, SetAside, SharedHistory,
};
pub use secret::{KeyFile, Secret, SecretCommand, SecretNames, SecretValue, UseKeyFile};
pub use session::{
    HostCall, HostContext, HostReport, HostStage, HostTool, Mode, NewSession, OpenSession,
    OpenSessions, RunningCall, Session, ShadowedTool, Tighten, Tool, ToolCall, Tools,
};
pub use settings::{
    AddLabel, ApiTools, Grant, LabelSettings, Match, OAuthSettings, Projects, Roots, Settings,
    Share, Sharing,
};
pub use status::{
    Added, DaemonStatus, Hello, LeftOutTool, Logs, LostSignIn, ServerState, ServerStatus,
    SlotState, SlotStatus, Status, Stopped, TokenSummary,
};
pub use summary::{CallSummary, CommandSummary};
pub use token::{Acquire, LoggedOut, Token, TokenRequest};

/// The version of this build.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a placeholder's variable holds inside a run. It opens nothing.
pub const PLACEHOLDER: &str = "gatepost-placeholder-not-a-real-key";

/// The most bytes in one MCP message or fetched request body.
pub const MAX_MESSAGE_BYTES: usize = 64 * 1024 * 1024;

/// The most bytes in any other API body, and in an OAuth document.
pub const MAX_DOCUMENT_BYTES: usize = 1024 * 1024;

/// Names of the headers that Gatepost's own routes use.
pub mod header {
    /// The `Upgrade` protocol that turns a connection into newline-delimited MCP.
    pub const MCP_UPGRADE: &str = "mcp";
    /// A number that a bridge sends with each of its upgrades, so that its agent's names for tools
    /// stay with their servers when it reconnects.
    pub const BRIDGE: &str = "gatepost-bridge";
    /// On the control socket, the variables that choose the account in which a server is tried, as a form.
    pub const ACCOUNT: &str = "gatepost-account";
    /// The daemon's version, in each of its refusals.
    pub const VERSION: &str = "gatepost-version";
    /// Where `/v1/fetch` sends the request: a URL, or `LABEL/PATH`.
    pub const URL: &str = "gatepost-url";
    /// Which label `/v1/fetch` uses when several cover the URL.
    pub const LABEL: &str = "gatepost-label";
    /// The session that a `/v1/fetch` request belongs to.
    pub const SESSION: &str = "gatepost-session";
    /// Marks an answer of `/v1/fetch` as the service's rather than the daemon's.
    pub const UPSTREAM: &str = "gatepost-upstream";
    /// The daemon's own error, as JSON, in an answer to `HEAD`, which has no body.
    pub const ERROR: &str = "gatepost-error";
}
