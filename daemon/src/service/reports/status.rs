//! What `gatepost status` shows.

use std::sync::Arc;

use gatepost_proto::{DaemonStatus, Places, Result, Status, VERSION};

use crate::service::{
    admin::{AdminPolicy, Freshness},
    answers::phone::Phone,
    credentials::Slots,
    servers::Servers,
    sessions::Sessions,
    settings::Profiles,
    state::{Audit, Configuration},
};

/// The whole daemon at a glance.
pub struct Overview {
    pub places: Places,
    pub config: Arc<Configuration>,
    pub audit: Arc<Audit>,
    pub slots: Arc<Slots>,
    pub servers: Arc<Servers>,
    pub sessions: Arc<Sessions>,
    pub admin: Arc<AdminPolicy>,
    pub profiles: Arc<Profiles>,
    pub phone: Arc<Phone>,
}

impl Overview {
    pub async fn status(&self) -> Result<Status> {
        let admin = self.admin.refresh(Freshness::FilesOnly).await.admin();
        let policies = admin.sources.iter().map(|source| source.place.clone()).collect();
        let phone = self.phone.status().await;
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
            profiles: self.profiles.all()?,
            servers: self.servers.detailed_statuses().await,
            shadowed: self.servers.shadowed(),
            slots: self.slots.statuses().await,
            phone: (phone.server.is_some() || phone.error.is_some()).then_some(phone),
        })
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::ServerState;

    use crate::service::testing::*;

    #[tokio::test]
    async fn a_server_that_may_not_start_says_whether_the_owner_or_the_administrator_chose_that() {
        let rig =
            Rig::new("servers.a = { command = 'a', disabled = true }\nservers.b.command = 'b'");
        let policy = rig.directory.path().join("policy.toml");
        std::fs::write(policy, "allowed_programs = ['embedded']").unwrap();
        let servers = rig.overview.status().await.unwrap().servers;
        let states = Vec::from_iter(servers.iter().map(|server| server.state));
        assert_eq!(states, [ServerState::Disabled, ServerState::Forbidden, ServerState::Idle]);
    }

    #[tokio::test]
    async fn the_status_counts_sessions_and_starts_no_server() {
        let rig = Rig::new("");
        let _session = rig.plain_session().await;
        let status = rig.overview.status().await.unwrap();
        assert_eq!((status.daemon.sessions, status.servers[0].state), (1, ServerState::Idle));
    }
}
