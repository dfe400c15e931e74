//! Having a server start from another install, or by its command, with its data and with no call lost.

use std::{pin::pin, sync::Arc, time::Duration};

use gatepost_proto::{Error, Name, Pin, Result};
use tokio::{sync::oneshot, time::timeout};
use toml_edit::DocumentMut;

use super::{Installs, in_use};
use crate::domain::{Config, Definition, Package, edits};
use crate::platform::installs::{Cache, Handover, ServerFiles};
use crate::service::admin::Freshness;

/// Long enough for a process that is in no call to end. After it, the switch goes on unattended.
const DRAIN_PATIENCE: Duration = Duration::from_secs(5);

impl Installs {
    /// The install that was in use is kept as the previous one, and any older one goes.
    pub async fn pin(self: &Arc<Self>, label: Name, id: Name) -> Result<()> {
        let server = self.config.get().server(&label)?.clone();
        let wanted = id.clone();
        let manifest = self.on_disk(&label, move |files| files.manifest(&wanted)).await?;
        if manifest.made_for != Package::of(&server.settings)?.digest() {
            bail!(
                InvalidRequest,
                "that install was made for another command than {label} has now",
                "gatepost pin {label}"
            );
        }
        self.switch(label, Some(id)).await
    }

    pub async fn unpin(self: &Arc<Self>, label: Name) -> Result<()> {
        let mut unpinned = Definition::clone(self.config.get().server(&label)?);
        unpinned.settings.pin = None;
        self.admin.refresh(Freshness::Fetched).await.admin().check(&unpinned)?;
        self.switch(label, None).await
    }

    /// A sandbox has a cache of its own, so a server that is not pinned would find its data gone.
    pub async fn check_no_data_is_left_behind(&self, server: &Definition) -> Result<()> {
        let label = &server.label;
        let handover = self.handover(server, None).await;
        match self.on_disk(label, move |_| Ok(handover.written_in_cache())).await? {
            Some(file) => {
                let message =
                    format!("{label} has written {}, and would no longer find it", file.display());
                Err(error!(
                    InvalidRequest,
                    message, "first run gatepost pin {label}, which takes its data along"
                ))
            }
            None => Ok(()),
        }
    }

    /// For a server that has been removed. Its data goes back to the cache too, if that can be done
    /// without a fetch, since `setup --undo` has an agent start the server from there again.
    pub async fn forget_server(&self, server: &Definition) -> Result<()> {
        let label = &server.label;
        let turn = self.turns.to_switch(label).await?;
        if in_use(server).is_some() {
            let handover = self.handover(server, None).await;
            if let Err(error) = self.on_disk(label, move |_| handover.give_back()).await {
                tracing::info!(%label, %error, "the server's data is only kept");
            }
        }
        drop(turn);
        self.forget(label).await
    }

    /// It runs as a task of its own, so that a caller who hangs up leaves nothing half done.
    async fn switch(self: &Arc<Self>, label: Name, to: Option<Name>) -> Result<()> {
        let (answer, answered) = oneshot::channel();
        let installs = self.clone();
        self.servers.spawn(async move {
            let mut answer = Some(answer);
            let switched = installs.run_switch(&label, to, &mut answer).await;
            installs.sweep(&label).await;
            match (answer, switched) {
                (Some(answer), switched) => drop(answer.send(switched)),
                (None, Err(error)) => {
                    tracing::warn!(%label, %error, "a part of the server's data did not follow it");
                    installs.servers.log(&label).note(&error.message);
                }
                (None, Ok(())) => {}
            }
        });
        answered.await.map_err(Error::internal)?
    }

    /// It takes `answer` if calls keep the old process running for long.
    async fn run_switch(
        &self,
        label: &Name,
        to: Option<Name>,
        answer: &mut Option<oneshot::Sender<Result<()>>>,
    ) -> Result<()> {
        let _turn = self.turns.to_switch(label).await?;
        let server = self.config.get().server(label)?.clone();
        let ids = in_use(&server).into_iter().chain(&to);
        let _held = Vec::from_iter(ids.map(|id| self.turns.hold(label, id)));
        to.iter().for_each(|id| self.turns.end_offer(label, Some(id)));

        let handover = self.handover(&server, to.clone()).await;
        let mut paused = Some(self.servers.pause_starts(label));
        let first = handover.clone();
        let has_data = self.on_disk(label, move |_| first.begin()).await.map_err(|mut error| {
            error.message = format!("{label} was left as it is: {error}");
            error
        })?;
        self.set_pin(label, to).await?;

        let mut drained = pin!(self.servers.drained(label));
        if timeout(DRAIN_PATIENCE, &mut drained).await.is_err() {
            if let Some(answer) = answer.take() {
                let _ = answer.send(Ok(()));
            }
            // Two processes must not each change their own copy of the data.
            paused.take_if(|_| !has_data);
            drained.await;
        }
        self.on_disk(label, move |_| handover.finish()).await.map_err(|mut error| {
            error.message =
                format!("{label} was switched, but its last writes did not follow it: {error}");
            error
        })
    }

    async fn handover(&self, server: &Definition, to: Option<Name>) -> Handover {
        let files = ServerFiles::of(&self.deps.places, &server.label);
        let from = in_use(server).cloned();
        let cache = async {
            let mut package = Package::of(&server.settings)?;
            let context = self.installers_context(server, &mut package, &mut Vec::new()).await?;
            let is_sandboxed = server.settings.sandbox.is_some();
            Ok(Cache { files: files.clone(), package, context, is_sandboxed })
        };
        Handover { cache: cache.await, files, from, to }
    }

    async fn set_pin(&self, label: &Name, id: Option<Name>) -> Result<()> {
        let label = label.clone();
        let set = move |config: &Config, document: &mut DocumentMut| {
            let old = config.server(&label)?.settings.pin.clone().unwrap_or_default();
            let pin = id.as_ref().map(|id| {
                let mut pin = Pin::default();
                pin.previous =
                    [old.install, old.previous].into_iter().flatten().find(|it| it != id);
                pin.install = Some(id.clone());
                pin
            });
            edits::set_table(document, &label, "pin", pin.as_ref())
        };
        self.editor.edit(set).await
    }
}
