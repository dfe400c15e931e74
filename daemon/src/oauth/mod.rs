//! Talking to OAuth providers and to the services behind them. Nothing here is remembered.

mod code;
mod device;
mod discovery;
mod document;
mod dpop;
mod endpoint;
mod failure;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod grants;
mod guard;
mod jwt;
mod metadata;
mod redirect;
mod registration;

pub use code::CodeFlow;
pub use device::DeviceFlow;
pub use discovery::{Clues, Provider, discover, discover_issuer, probe};
pub use dpop::Dpop;
pub use endpoint::TokenEndpoint;
pub use failure::Failure;
pub use guard::Reach;
pub use jwt::ClientKey;
pub use metadata::Metadata;
pub use redirect::{Outcome, Paste, RedirectListener};
pub use registration::register;
