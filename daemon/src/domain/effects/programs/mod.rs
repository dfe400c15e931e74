//! What everyday programs do with their words. The facts are data, which `docs/programs.md` describes.

mod catalog;
mod entry;
pub(super) mod find;
mod invocation;
pub(super) mod scripts;
mod start;
mod unknown;

#[cfg(test)]
pub use catalog::FILES;
pub use entry::Does;
pub(super) use entry::{GivenOption, Language, Prints, Remotes, Reveals, Role, is_like};
pub use invocation::Invocation;
pub(super) use invocation::{Argument, Reading};
pub use start::Start;
pub(super) use unknown::is_known;
