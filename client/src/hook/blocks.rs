//! Whether a block, an ask rule or a protection may hold for an agent's own tools, as far as that is
//! known without the daemon.

use std::{fs, io::ErrorKind};

use gatepost_proto::{Name, Places, built_in::HostBlock};
use jiff::Timestamp;

use crate::{
    agents::Host,
    api::{given_socket, is_inside_run},
};

/// It is true in doubt. An agent that has no profile acts as the default one, whose rules so count too.
pub fn may_hold(host: Host) -> bool {
    // In a run, the agent can write whatever lies where the daemon's files would.
    let Some(places) = Places::from_env().ok().filter(|_| !is_inside_run()) else { return true };
    let binds = |block: HostBlock| {
        let is_its =
            |profile: &Name| **profile == host.to_string() || *profile == Name::default_profile();
        block.profile.as_ref().is_none_or(is_its)
            && block.expires_at.is_none_or(|end| Timestamp::now() < end)
    };
    match fs::read_to_string(places.host_blocks_file()) {
        Ok(lines) => lines.lines().any(|line| serde_json::from_str(line).map_or(true, binds)),
        // A confined agent sees none of the daemon's files.
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            places.store_file().exists() || given_socket().is_some() && !places.state_dir().exists()
        }
        Err(_) => true,
    }
}
