//! The typed clients of the daemon's two kinds of socket.

mod agent;
mod consents;
mod control;
mod dial;
mod events;
mod exchange;
mod socket;

pub use agent::{Agent, Fetch, workspace};
pub use consents::Consents;
pub use control::Control;
pub use dial::{given_socket, is_inside_run};
pub use events::Events;
pub use exchange::Body;
pub use socket::Socket;
