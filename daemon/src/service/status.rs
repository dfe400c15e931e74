use gatepost_proto::{DaemonStatus, Pending, Result, Status, VERSION};

use super::Services;

impl Services {
    pub async fn status(&self) -> Result<Status> {
        self.glance_at_admin().await;
        let policies =
            self.config.get().admin.sources.iter().map(|source| source.place.clone()).collect();
        Ok(Status {
            daemon: DaemonStatus {
                pid: std::process::id(),
                version: VERSION.to_owned(),
                control_socket: self.places.control_socket()?,
                config: self.config.path().to_owned(),
                config_error: self.config.error(),
                audit_error: self.audit.failure(),
                policies,
                sessions: self.sessions.count(),
                tasks: tokio::runtime::Handle::current().metrics().num_alive_tasks(),
            },
            profiles: self.profiles()?,
            servers: self.servers.statuses(),
            shadowed: self.servers.shadowed(),
            slots: self.slots.statuses().await,
        })
    }

    pub fn pending(&self) -> Pending {
        Pending { approvals: self.gate.pending(|_| true), consents: self.slots.consents() }
    }
}
