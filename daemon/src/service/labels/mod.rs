//! Adding, changing, trying and removing servers and APIs, with their installs and sandboxes.

mod editor;
mod installs;
mod matches;
mod sandboxes;
mod server_control;

pub use editor::Labels;
pub use installs::Installs;
pub use matches::find_match;
pub use sandboxes::Sandboxes;
pub use server_control::ServerControl;
