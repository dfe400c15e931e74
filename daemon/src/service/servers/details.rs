//! The members of a server's status that only the owner is given.

use futures::future::join_all;
use gatepost_proto::{
    Confinement, Effect, Install, LeftOutTool, Name, ServerState, ServerStatus, Share,
};
use jiff::Timestamp;

use super::Servers;
use crate::domain::{CONNECT, Definition, Package, Target};

const LAST_LINES: usize = 10;

impl Servers {
    /// Every server's status with its details. It starts nothing.
    pub async fn detailed_statuses(&self) -> Vec<ServerStatus> {
        let statuses = self.recalled().await.statuses();
        join_all(statuses.into_iter().map(|status| self.with_details(status))).await
    }

    /// Adds the log, the malformed tools and the confinement.
    pub async fn with_details(&self, mut status: ServerStatus) -> ServerStatus {
        let config = self.config.get();
        let Some(server) = config.labels.get(&status.label) else { return status };
        if let Some(catalog) = self.known_catalog(server) {
            for (tool, reason) in &catalog.left_out {
                status.left_out.push(LeftOutTool { tool: tool.clone(), reason: reason.clone() });
            }
        }
        if !matches!(server.target, Target::Program(_)) {
            return status;
        }
        if status.state == ServerState::Skipped {
            let mut lines = self.log(&server.label).lines();
            status.log = lines.split_off(lines.len().saturating_sub(LAST_LINES));
        }
        let closed = self.still_closed(&server.label).await.map(|it| it.error(&server.label));
        status.warning = closed.map(|error| format!("{error}; {}", error.hint));
        status.confinement = Some(Box::new(self.confinement(server).await));
        status
    }

    async fn confinement(&self, server: &Definition) -> Confinement {
        let settings = &server.settings;
        let pin = settings.pin.clone().unwrap_or_default();
        let is_confined = settings.sandbox.is_some();
        Confinement {
            can_pin: Package::of(settings).is_ok(),
            pinned: settings.pin.is_some(),
            install: self.usable_install(server, pin.install.as_ref()).await,
            previous: self.usable_install(server, pin.previous.as_ref()).await,
            sandbox: settings.sandbox.clone(),
            workspace: is_confined && server.share() != Share::User,
            allowed_hosts: if is_confined { self.allowed_hosts(server).await } else { Vec::new() },
        }
    }

    /// Nothing if the install is missing, or was made for another command.
    async fn usable_install(&self, server: &Definition, id: Option<&Name>) -> Option<Install> {
        let manifest = self.shared.deps.manifest(&server.label, id).await?;
        let is_for_its_command = manifest.made_for == Package::of(&server.settings).ok()?.digest();
        is_for_its_command.then_some(manifest.shown(id?))
    }

    /// No rule lets a connection through while the rules cannot be read, so none is listed then.
    async fn allowed_hosts(&self, server: &Definition) -> Vec<String> {
        let book = self.shared.deps.rules.load().await.unwrap_or_default();
        let identity = server.network_identity();
        let now = Timestamp::now();
        let own =
            book.all().iter().filter(|it| it.label == server.label && it.identity == identity);
        let allows = own.filter(|rule| rule.effect == Effect::Allow && rule.is_live(now));
        let hosts = allows.filter_map(|rule| rule.pattern.as_str().strip_prefix(CONNECT));
        hosts.map(|host| host.replace('\\', "")).collect()
    }
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Error;

    use crate::service::{state::Aspect, testing::*};

    #[tokio::test]
    async fn a_failed_programs_last_lines_are_a_detail_and_no_part_of_the_reason() {
        let rig = Rig::new("servers.db.command = 'db'");
        let db = rig.config.get().labels[&name("db")].clone();
        let session = rig.plain_session().await;
        rig.servers.instance(&db, &session).unwrap();
        rig.servers.log(&db.label).push("out of cheese");
        rig.health.failed(&db, Aspect::Reach, &Error::invalid("it ended", "start it"));

        let plain = rig.servers.status(&db);
        assert_eq!(plain.reason.as_deref(), Some("it ended"));
        assert!(plain.log.is_empty() && plain.confinement.is_none());
        assert_eq!(rig.servers.with_details(plain).await.log, ["out of cheese"]);
    }
}
