//! The part of `gatepost doctor` that only the daemon can do. It starts no server, and signs in nowhere.

use std::{path::Path, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use gatepost_proto::{
    Checkup, Error, Finding, Name, Result, Secret, SlotState, system::System, text,
};

use super::rules::RuleReports;
use crate::domain::{ApiTool, Definition, Root, Target, sign_in_required};
use crate::net::Net;
use crate::oauth;
use crate::oauth::{Clues, Reach};
use crate::platform::{desktop::script_editor::Permission, process::Launch};
use crate::runtime::{PATH_DEADLINE, use_path};
use crate::service::{
    admin::{AdminPolicy, Freshness},
    answers::phone::Phone,
    credentials::{Secrets, Slots},
    labels::Sandboxes,
    servers::{ClosedFolder, Servers},
    state::{Audit, Configuration},
};
use crate::store::{KeySource, Store};

const LABELS_AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(20);
const CHECK_THE_WAY: &str = "check its URL, the network and the proxy";

/// Looks at each part of the daemon, and at the way to each label.
pub struct Checkups {
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub audit: Arc<Audit>,
    pub net: Arc<Net>,
    pub secrets: Secrets,
    pub slots: Arc<Slots>,
    pub servers: Arc<Servers>,
    pub admin: Arc<AdminPolicy>,
    pub phone: Arc<Phone>,
    pub sandboxes: Arc<Sandboxes>,
    pub rule_reports: Arc<RuleReports>,
}

impl Checkups {
    pub async fn run(self: Arc<Self>) -> Checkup {
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        let config = refreshed.config();
        let faults = [
            ("config", self.config.on_disk().await.err()),
            ("audit log", self.audit.failure()),
            ("administrator's policy", refreshed.admin().check_readable().err()),
        ];
        let faults =
            faults.into_iter().filter_map(|(subject, error)| Some(Finding::of(subject, error?)));
        let mut findings: Vec<Finding> = faults.collect();
        findings.push(self.check_key().await);
        findings.extend(self.store.was_rewritten().then(|| {
            let message =
                "it was deleted while the daemon ran, and has been written anew with nothing lost";
            let hint = "find what deleted it; to start afresh, first run gatepost daemon stop";
            Finding::warning("store", message, hint)
        }));
        let definitions: Vec<Arc<Definition>> = config.labels.values().cloned().collect();
        let checks =
            stream::iter(definitions).map(|definition| self.clone().check_label(definition));
        let (of_labels, phone) =
            tokio::join!(checks.buffered(LABELS_AT_ONCE).collect::<Vec<_>>(), self.phone.examine());
        findings.extend(of_labels);
        findings.push(self.sandboxes.finding_of_run().await);
        for server in config.servers().filter(|server| server.settings.sandbox.is_some()) {
            findings.extend(self.sandboxes.findings(server).await);
        }
        let of_rules = self.rule_reports.findings().await;
        findings.extend(of_rules.unwrap_or_else(|error| vec![Finding::of("rules", error)]));
        if System::current() == System::MacOs && config.notifications {
            findings.push(Permission::read().await.finding());
        }
        let reached = phone.server.map(|server| Finding::ok("phone", format!("{server} answers")));
        findings.extend(phone.error.map(|error| Finding::of("phone", error)).or(reached));
        Checkup { findings }
    }

    async fn check_key(&self) -> Finding {
        let source = self.config.key_source();
        let subject = if source == KeySource::Keyring { "keyring" } else { "key file" };
        let is_needed = self.store.holds_sealed().await.unwrap_or(true);
        match self.store.prove().await {
            Ok(()) => Finding::ok(subject, format!("the store opens with the key in {source}")),
            Err(error) if is_needed => Finding::of(subject, error),
            Err(error) => Finding::warning(
                subject,
                format!("{error}; no sign-in or secret can be kept"),
                error.hint,
            ),
        }
    }

    async fn check_label(self: Arc<Self>, definition: Arc<Definition>) -> Finding {
        let subject =
            format!("{} {}", if definition.is_api() { "API" } else { "server" }, definition.label);
        match tokio::time::timeout(PATIENCE, self.examine(&definition)).await {
            Ok(Ok(seen)) => Finding::ok(subject, seen),
            Ok(Err(error)) if error.needs_sign_in() => {
                Finding::warning(subject, error.message, error.hint)
            }
            Ok(Err(error)) => Finding::of(subject, error),
            Err(_) => Finding::problem(subject, "it did not answer in time", CHECK_THE_WAY),
        }
    }

    async fn examine(&self, definition: &Definition) -> Result<String> {
        self.config.get().last_known_admin().check(definition)?;
        if definition.settings.disabled {
            return Ok("it is disabled".to_owned());
        }
        for template in definition.templates() {
            self.secrets.fill(&Secret::new(template)).await?;
        }
        let document = definition.settings.openapi.as_deref().map(Path::new);
        if let Some(file) = document.filter(|it| it.is_absolute() && definition.has_tools())
            && !use_path(file, PATH_DEADLINE, Path::exists).await.unwrap_or(false)
        {
            let message = format!("its OpenAPI document {} does not exist", file.display());
            bail!(InvalidRequest, message, "put it back, or change openapi in config.toml");
        }
        let seen = match &definition.target {
            Target::Program(_) => self.locate(definition).await?,
            Target::Http(root) | Target::Api(root) => self.discover(definition, root).await?,
            Target::Socket(path)
                if cfg!(unix)
                    && !use_path(path, PATH_DEADLINE, Path::exists).await.unwrap_or(false) =>
            {
                let message = format!("{} does not exist", path.display());
                bail!(InvalidRequest, message, "start the server that listens there");
            }
            Target::Socket(_) | Target::Embedded => definition.shown_target(),
        };
        match self.servers.latest_status(definition).error {
            Some(error) => {
                Err(Error::new(error.code, format!("its last start failed: {error}"), error.hint))
            }
            None if definition.has_tools() => Ok(format!(
                "{seen}; its tools are {}",
                ApiTool::names(&definition.label).join(", ")
            )),
            None => Ok(seen),
        }
    }

    async fn discover(&self, definition: &Definition, root: &Root) -> Result<String> {
        let label = &definition.label;
        let state = self.slots.status(definition).await.map(|slot| slot.state);
        if state == Some(SlotState::Static) {
            return Ok(format!("{root} has a static credential"));
        }
        let reach = Reach::of(&self.net, definition).await;
        let challenge = oauth::probe(&reach, definition, root).await;
        let signs_in = challenge.is_some()
            || state == Some(SlotState::SignedIn)
            || !definition.settings.oauth.is_empty();
        let clues = Clues { challenge, agent_challenge: None };
        let provider = match oauth::discover(&reach, definition, root, &clues).await {
            Ok(provider) => provider,
            Err(_) if !reach.answers(root.url()).await => {
                bail!(InvalidRequest, "{root} does not answer", CHECK_THE_WAY);
            }
            Err(_) if !signs_in => return Ok(format!("{root} asks for no sign-in")),
            Err(error) => return Err(error),
        };
        let issuer = text::excerpt(&provider.metadata.issuer, 200);
        if state == Some(SlotState::SignedIn)
            || definition.unattended_grant().is_some()
            || !signs_in
        {
            return Ok(format!("its provider is {issuer}"));
        }
        let mut error = sign_in_required(label);
        error.message = format!("its provider is {issuer}, and you are not signed in");
        Err(error)
    }

    async fn locate(&self, server: &Definition) -> Result<String> {
        let (deps, label) = (&self.sandboxes.deps, server.label.clone());
        let closed = match self.servers.still_closed(&label).await {
            None => ClosedFolder::find(server, None, "").await,
            closed => closed,
        };
        if let Some(closed) = closed {
            return Err(closed.error(&label));
        }
        let launch = deps.launch_of(server, server.place_for(None), &mut Vec::new()).await?;
        // Its sandbox has findings of its own.
        let mut open = server.clone();
        open.settings.sandbox = None;
        deps.with_prepared(&open, None, launch, move |it| check_launch(&label, &it.launch)).await
    }
}

fn check_launch(label: &Name, launch: &Launch) -> Result<String> {
    let command = &launch.command;
    if let Some(missing) = launch.cwd.as_ref().filter(|cwd| !cwd.is_dir()) {
        let message = format!("its directory {} does not exist", missing.display());
        bail!(InvalidRequest, message, "make it, or change the config");
    }
    launch.locate().map(|found| format!("runs {}", found.display())).map_err(|_| {
        let searched = launch.search_path().unwrap_or_default();
        let hint =
            format!("install it, or change command or path under [servers.{label}] in the config");
        let message = format!("{command} is not a program on its PATH, {}", searched.display());
        error!(InvalidRequest, message, hint)
    })
}

#[cfg(test)]
mod tests {
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_missing_program_is_found_without_starting_anything() {
        let rig = Rig::new("servers.gone.command = '/no/such/program'");
        let findings = rig.checkups.clone().run().await.findings;
        let gone = findings.iter().find(|finding| finding.subject == "server gone").unwrap();
        assert!(gone.message.contains("is not a program") && rig.times_heard("initialize") == 0);
    }
}
