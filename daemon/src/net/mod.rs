//! The daemon's own HTTP requests: to providers, servers, APIs, the phone and the administrator.

mod clients;
mod path;
pub mod resolver;
mod responses;
mod tls;

pub use clients::Net;
pub use path::NetPath;
pub use responses::{cause_of, challenge_of, read_body, redirect_of};
pub use tls::{config as tls_config, is_untrusted};
