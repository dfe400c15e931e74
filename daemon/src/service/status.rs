use gatepost_proto::{DaemonStatus, Pending, ProfileStatus, Result, Status, VERSION};

use super::Services;

impl Services {
    pub async fn status(&self) -> Result<Status> {
        let config = self.config.get();
        let profiles = config.profiles.iter().map(|(name, profile)| {
            Ok(ProfileStatus {
                name: name.clone(),
                mode: profile.mode,
                socket: self.places.agent_socket(name)?,
            })
        });
        Ok(Status {
            daemon: DaemonStatus {
                pid: std::process::id(),
                version: VERSION.to_owned(),
                control_socket: self.places.control_socket()?,
                config: self.config.path().to_owned(),
                config_error: self.config.error(),
                sessions: self.sessions.count(),
            },
            profiles: profiles.collect::<Result<_>>()?,
            servers: self.servers.statuses(),
            shadowed: self.servers.shadowed(),
            slots: self.slots.statuses().await,
        })
    }

    pub fn pending(&self) -> Pending {
        Pending { approvals: self.gate.pending(|_| true), consents: self.slots.consents() }
    }
}
