//! What happens when things break. `tests/endure` runs the long forms.

mod descriptors;
mod kills;
mod limits;
mod losses;
#[cfg(feature = "_components")]
mod mounts;
mod soak;
mod stalls;
mod store;
