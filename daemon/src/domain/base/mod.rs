//! Small types that know nothing of the rest.

mod account;
mod byte_budget;
mod digest;
pub mod harmless;
mod hosts;
pub mod json;
pub mod mask;
mod pattern;
mod pieces;
mod program_keys;
mod program_mask;
pub mod root;
pub mod template;
mod word_list;

pub use account::Account;
pub use byte_budget::*;
pub use digest::Digest;
pub use hosts::{Destination, HostGrant, is_public};
pub use json::{LARGE_BYTES, Object, Payload};
pub use mask::Mask;
pub use pattern::Pattern;
pub use pieces::Pieces;
pub use program_keys::ProgramKeys;
pub use program_mask::ProgramMask;
pub use root::{Root, parse_secure_url};
pub use word_list::is_among;

pub type SessionId = std::sync::Arc<str>;
