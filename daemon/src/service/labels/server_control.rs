//! Trying a server, and starting it afresh.

use std::sync::Arc;

use gatepost_proto::{AuditKind, Name, Result, ServerStatus};
use tokio::time::timeout;

use crate::domain::Definition;
use crate::service::{
    admin::{AdminPolicy, Freshness, Refreshed},
    servers::{Servers, without_call},
    state::{Aspect, Audit, Health},
};

pub struct ServerControl {
    pub audit: Arc<Audit>,
    pub health: Arc<Health>,
    pub admin: Arc<AdminPolicy>,
    pub servers: Arc<Servers>,
}

impl ServerControl {
    /// Stops all its processes and connections, and starts one. The status says how that went.
    pub async fn restart(&self, label: &Name) -> Result<ServerStatus> {
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        let server = usable(refreshed, label)?;
        self.audit.note(AuditKind::Policy, Some(label), format!("restarted {label}"));
        self.servers.restart(&server);
        self.try_it(refreshed, &server).await
    }

    /// Has it list its tools now. No call is disturbed.
    pub async fn check(&self, label: &Name) -> Result<ServerStatus> {
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        self.try_it(refreshed, &usable(refreshed, label)?).await
    }

    async fn try_it(
        &self,
        refreshed: Refreshed<'_>,
        server: &Arc<Definition>,
    ) -> Result<ServerStatus> {
        let label = &server.label;
        let limit = server.connect_timeout();
        let trial = refreshed.trial(None).await?;
        let instance = self.servers.instance(server, &trial)?;
        instance.end_pause();
        let ran = instance.connection();
        let mut live = instance.connect().await;
        if let (Some(connection), Ok(_)) = (ran, &live) {
            let late = error!(
                ServerUnavailable,
                "{label} did not answer within {limit}", "gatepost restart {label}"
            );
            let listed = timeout(limit.get(), connection.read_catalog()).await.unwrap_or(Err(late));
            let listed = listed.map_err(|error| without_call(label, "listing its tools", error));
            if listed.is_ok() {
                // Only the instance's own reading reaches the status and the agents.
                let _ = timeout(limit.get(), instance.reread_lists()).await;
            }
            live =
                if connection.is_forgotten() { instance.connect().await } else { listed.and(live) };
        }
        match live {
            Ok(_) => self.health.clear(label, Aspect::Reach),
            Err(error) => self.health.failed(server, Aspect::Reach, &error),
        }
        Ok(self.servers.with_details(self.servers.status(server)).await)
    }
}

fn usable(refreshed: Refreshed<'_>, label: &Name) -> Result<Arc<Definition>> {
    let config = refreshed.config();
    let server = config.server(label)?;
    config.check_usable(server)?;
    Ok(server.clone())
}

#[cfg(test)]
mod tests {
    use gatepost_proto::ServerState;

    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_check_keeps_the_connection_and_a_restart_replaces_it() {
        let rig = Rig::new("");
        let session = rig.plain_session().await;
        let kit = rig.config.get().labels[&name("kit")].clone();
        let connection = || rig.servers.running(&kit, &session).unwrap().1.connection;
        assert_eq!(
            rig.server_control.check(&kit.label).await.unwrap().state,
            ServerState::Attached
        );
        let first = connection();
        rig.server_control.check(&kit.label).await.unwrap();
        assert!(Arc::ptr_eq(&first, &connection()));
        rig.server_control.restart(&kit.label).await.unwrap();
        assert!(!Arc::ptr_eq(&first, &connection()));
    }
}
