//! Installing a server's package, and choosing the install that it starts from.

mod switch;
mod turns;

use std::{path::Path, process::ExitStatus, sync::Arc, time::Duration};

use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use gatepost_proto::{InstallStep, Installed, Name, NewInstall, Pin, Result, Secret};
use tokio::io::AsyncRead;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead};
use tokio_util::task::AbortOnDropHandle;
use turns::Turns;

use crate::domain::{Definition, Installer, Package, changes};
use crate::platform::{
    installs::{Manifest, ServerFiles},
    process::Launch,
};
use crate::runtime::{spawn_if_running, use_path};
use crate::service::{
    admin::{AdminPolicy, Freshness},
    gate::short_id,
    servers::{Log, ServerDeps, Servers, cannot_start},
    settings::ConfigEditor,
    state::{Configuration, Session},
};

const INSTALL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// A large tree takes a while to write out or to remove.
const DISK_DEADLINE: Duration = Duration::from_secs(5 * 60);
const MAX_LINE_BYTES: usize = 64 * 1024;
const LAST_LINES: usize = 10;

/// Makes installs and switches between them. The config names the one in use, so a switch is one
/// edit, and nothing before that edit can harm the server.
pub struct Installs {
    pub config: Arc<Configuration>,
    pub editor: Arc<ConfigEditor>,
    pub admin: Arc<AdminPolicy>,
    pub servers: Arc<Servers>,
    pub deps: Arc<ServerDeps>,
    pub turns: Turns,
}

impl Installs {
    /// Dropping the stream ends the installer, and removes what it has made.
    pub async fn install(
        self: Arc<Self>,
        label: Name,
        request: NewInstall,
    ) -> Result<impl Stream<Item = InstallStep> + use<>> {
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        let id = short_id().parse::<Name>()?;
        let current = refreshed.config().server(&label)?.clone();
        let mut candidate = Definition::clone(&current);
        let mut pin = Pin::default();
        Package::of(&current.settings)?;
        pin.install = Some(id.clone());
        candidate.settings.pin = Some(pin);
        refreshed.admin().check(&candidate)?;

        let trial = refreshed.trial(request.workspace.clone()).await?;
        let held = self.turns.hold_new(&label, &id)?;
        let (steps, mut received) = mpsc::channel(64);
        let work = AbortOnDropHandle::new(tokio::spawn(async move {
            let unfinished = scopeguard::guard((self.clone(), held), |(installs, held)| {
                drop(held);
                spawn_if_running(async move { installs.sweep(&label).await });
            });
            let label = &current.label;
            let made = async {
                self.sweep(label).await;
                let manifest = self.make(&current, &id, &request, &steps).await?;
                let _ = steps
                    .send(InstallStep::Progress("Starting it once, to list its tools".to_owned()))
                    .await;
                let installed =
                    self.compare(&current, candidate, &id, manifest, &request, &trial).await;
                let tried = id.clone();
                self.on_disk(label, move |files| files.note_trial(&tried)).await?;
                self.turns.offer(label, &id);
                Ok(installed)
            };
            let made = made.await;
            drop(scopeguard::ScopeGuard::into_inner(unfinished));
            let last = match made {
                Ok(installed) => InstallStep::Installed(Box::new(installed)),
                Err(error) => {
                    self.sweep(label).await;
                    InstallStep::Failed(error)
                }
            };
            let _ = steps.send(last).await;
        }));
        Ok(stream::poll_fn(move |context| {
            let _running = &work;
            received.poll_recv(context)
        }))
    }

    /// Removes one install that is not in use, or without an id all of them.
    pub async fn remove_unused(&self, label: &Name, id: Option<&Name>) -> Result<()> {
        self.config.get().server(label)?;
        self.turns.end_offer(label, id);
        self.sweep(label).await;
        Ok(())
    }

    /// Clears away what a killed daemon left. A label that is not in the config may only be commented out.
    pub async fn remove_leftovers(&self) {
        let directory = self.deps.places.servers_dir();
        if use_path(&directory, DISK_DEADLINE, Path::is_dir).await.unwrap_or(false) {
            for server in self.config.get().servers() {
                self.sweep(&server.label).await;
            }
        }
    }

    /// Leaves nothing for a later label of the same name to inherit. What the server wrote is kept apart.
    pub async fn forget(&self, label: &Name) -> Result<()> {
        self.turns.end_offer(label, None);
        self.on_disk(label, |files| files.remove_all()).await
    }

    async fn make(
        &self,
        server: &Definition,
        id: &Name,
        request: &NewInstall,
        steps: &mpsc::Sender<InstallStep>,
    ) -> Result<Manifest> {
        let label = &server.label;
        let mut package = Package::of(&server.settings)?;
        let made_for = package.digest();
        let mut used = Vec::new();
        let current =
            self.deps.manifest(label, in_use(server)).await.filter(|it| it.made_for == made_for);
        let wanted = request.version.clone().or_else(|| current.as_ref()?.wanted.clone());
        let repeated = current.filter(|_| request.same_version && request.version.is_none());
        if let Some(current) = &repeated {
            // A package from git or a URL has no version to choose.
            package = package.clone().at_version(&current.contents.version).unwrap_or(package);
        } else if let Some(version) = &wanted {
            package = package.at_version(version)?;
        }
        let installer = package.installer.program();
        let spec = package.name().to_owned();
        let mut context = self.installers_context(server, &mut package, &mut used).await?;
        context.env.splice(0..0, request.environment.clone());

        let new = id.clone();
        let scripts = request.scripts;
        let filled = package.clone();
        let model = repeated.and(in_use(server).cloned());
        let begin = move |files: ServerFiles| {
            let launch = files.begin(&new, &filled, scripts, &context)?;
            model.iter().try_for_each(|model| files.copy_lock(model, &new))?;
            Ok(launch)
        };
        let launch = self.on_disk(label, begin).await?;
        let log = Log::default();
        log.hide(&used);
        let spec = if spec.contains(':') { "its package" } else { &spec };
        let _ =
            steps.send(InstallStep::Progress(format!("Installing {spec} with {installer}"))).await;
        let failed = |cause: String| {
            let hint = match package.installer == Installer::Uv && !scripts {
                true => {
                    "see what uv said; a package that must be built from source needs --allow-scripts"
                }
                false => {
                    "see what it said, and check the package's name and your registry settings"
                }
            };
            error!(
                ServerUnavailable,
                "{installer} could not install the package of {label}: {cause}", hint
            )
        };
        let status = timeout(INSTALL_TIMEOUT, self.run(label, launch.clone(), &log, steps)).await;
        match status.map_err(|_| failed("it did not finish in time".to_owned()))?? {
            Some(status) if status.success() => {}
            status => {
                return Err(failed(
                    status.map_or_else(|| "it was ended".to_owned(), |it| it.to_string()),
                ));
            }
        }
        let id = id.clone();
        self.on_disk(label, move |files| {
            let manifest = Manifest::new(made_for, wanted, files.inspect(&id, &package, &launch)?);
            files.finish(&id, &manifest).map(|()| manifest)
        })
        .await
    }

    /// Fills in the package's secrets, and gives the server's launch as npm or uv is to have it.
    async fn installers_context(
        &self,
        server: &Definition,
        package: &mut Package,
        used: &mut Vec<Secret>,
    ) -> Result<Launch> {
        // The server's own secrets are no business of an installer's, and need not be set yet.
        let is_passed_on =
            |name: &str, value: &str| is_for_installers(name) || !value.contains("${");
        if let Some(words) = &mut package.wrapper {
            words.retain(|word| {
                word.split_once('=').is_none_or(|(name, value)| is_passed_on(name, value))
            });
        }
        let wrapper = package.wrapper.iter_mut().flatten();
        for word in package.options.iter_mut().chain(&mut package.specs).chain(wrapper) {
            let filled = self.deps.secrets.fill_noting(&Secret::new(&*word), used).await?;
            *word = filled.expose().to_owned();
            // A URL with a user or a query may hold a key.
            if word.contains("://") && word.contains(['@', '?']) {
                used.push(filled);
            }
        }
        let mut bare = server.clone();
        bare.settings.args.clear();
        bare.settings.env.retain(|name, value| is_passed_on(name, value.expose()));
        self.deps.launch_of(&bare, None, used).await
    }

    async fn run(
        &self,
        label: &Name,
        launch: Launch,
        log: &Log,
        steps: &mpsc::Sender<InstallStep>,
    ) -> Result<Option<ExitStatus>> {
        let (spawner, own) = (self.deps.spawner.clone(), label.clone());
        let spawn =
            move |_| spawner.spawn(&launch).map_err(|cause| cannot_start(&own, &launch, &cause));
        let (mut process, streams) = self.on_disk(label, spawn).await?;
        drop((streams.stdin, streams.input));
        let mut lines = stream::select(lines_of(streams.stdout), lines_of(streams.stderr));
        let relay = async {
            while let Some(line) = lines.next().await {
                let _ = steps.send(InstallStep::Progress(log.shown(&line))).await;
            }
        };
        // Ending what it started closes its output.
        let ended = async {
            process.exited().await;
            process.end().await
        };
        Ok(tokio::join!(ended, relay).0)
    }

    async fn compare(
        &self,
        current: &Arc<Definition>,
        candidate: Definition,
        id: &Name,
        new: Manifest,
        request: &NewInstall,
        trial: &Arc<Session>,
    ) -> Installed {
        let old = self.deps.manifest(&current.label, in_use(current)).await;
        let log = Arc::<Log>::default();
        let listed = self.servers.try_out(candidate.into(), trial, log.clone()).await;
        let lines = log.lines();
        let last_lines = &lines[lines.len().saturating_sub(LAST_LINES)..];
        let mut installed = Installed {
            install: new.shown(id),
            current: None,
            added_packages: Vec::new(),
            removed_packages: Vec::new(),
            skipped_scripts: if request.scripts { Vec::new() } else { new.contents.with_scripts },
            tools: None,
            error: listed.as_ref().err().cloned(),
            log: if listed.is_ok() { Vec::new() } else { last_lines.to_vec() },
        };
        let Some((old, old_id)) = old.zip(in_use(current)) else { return installed };
        let (before, now) = (&old.contents.packages, &new.contents.packages);
        installed.current = Some(old.shown(old_id));
        installed.added_packages = now.difference(before).cloned().collect();
        installed.removed_packages = before.difference(now).cloned().collect();
        let known = async { self.servers.instance(current, trial)?.known_catalog().await };
        let catalogs = known.await.ok().zip(listed.ok());
        installed.tools = catalogs.map(|(old, new)| changes::between(&old, &new));
        installed
    }

    /// Removes the installs that no command wants and that the config does not name, neither as it is
    /// in force nor on the disk.
    async fn sweep(&self, label: &Name) {
        // They are listed first, so that an install which begins meanwhile is not among them.
        let Ok(mut unused) = self.on_disk(label, |files| Ok(files.installs())).await else {
            return;
        };
        let Ok(on_disk) = self.config.on_disk().await else { return };
        let pins = [&*self.config.get(), &on_disk]
            .map(|config| config.labels.get(label).and_then(|it| it.settings.pin.clone()));
        let named =
            pins.into_iter().flatten().flat_map(|pin| [pin.install, pin.previous]).flatten();
        let kept = Vec::from_iter(named.chain(self.turns.wanted(label)));
        unused.retain(|id| !kept.contains(id));
        for id in unused {
            if let Err(error) = self.on_disk(label, move |files| files.remove_install(&id)).await {
                tracing::warn!(%label, %error, "an unused install stays, since it may hold data");
            }
        }
    }

    async fn on_disk<T: Send + 'static>(
        &self,
        label: &Name,
        work: impl FnOnce(ServerFiles) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = ServerFiles::of(&self.deps.places, label);
        let directory = files.directory().to_owned();
        use_path(&directory, DISK_DEADLINE, |_| work(files)).await.map_err(|cause| {
            error!(
                InvalidConfig,
                format!("cannot use {}: {cause}", directory.display()),
                "mend its mount"
            )
        })?
    }
}

fn in_use(server: &Definition) -> Option<&Name> {
    server.settings.pin.as_ref()?.install.as_ref()
}

fn is_for_installers(variable: &str) -> bool {
    let name = variable.to_ascii_uppercase();
    ["NPM_", "NODE_AUTH_", "UV_"].iter().any(|start| name.starts_with(start))
        || name.ends_with("_PROXY")
}

/// A line that is too long is left out. The rest is still read, or the installer would wait to write it.
fn lines_of(source: impl AsyncRead + Send + 'static) -> BoxStream<'static, String> {
    let codec = AnyDelimiterCodec::new_with_max_length(b"\r\n".into(), Vec::new(), MAX_LINE_BYTES);
    let lines = stream::unfold(Box::pin(FramedRead::new(source, codec)), async |mut lines| {
        loop {
            match lines.next().await? {
                Ok(line) => return Some((String::from_utf8_lossy(&line).into_owned(), lines)),
                // After an error the reader gives one `None`, and then goes on.
                Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => drop(lines.next().await),
                Err(AnyDelimiterCodecError::Io(_)) => return None,
            }
        }
    });
    lines.filter(|line| std::future::ready(!line.trim().is_empty())).boxed()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn an_installers_output_is_read_on_after_a_line_that_is_too_long() {
        let output = format!("first\n{}\nlast\n", "x".repeat(3 * MAX_LINE_BYTES));
        let lines: Vec<String> = lines_of(std::io::Cursor::new(output)).collect().await;
        assert_eq!(lines, ["first", "last"]);
    }

    #[tokio::test]
    async fn only_what_the_config_names_outlasts_a_restart_and_an_unfinished_install_is_never_used()
    {
        let rig = Rig::new(
            "servers.a = { command = 'npx', args = ['a'], pin = { install = 'new', previous = 'old' } }",
        );
        let files = ServerFiles::of(&rig.places, &name("a"));
        let ids = ["new", "old", "cut"].map(name);
        ids.iter().for_each(|id| std::fs::create_dir_all(files.install(id)).unwrap());
        assert!(rig.installs.pin(name("a"), name("cut")).await.is_err());
        rig.installs.remove_leftovers().await;
        assert_eq!(ids.map(|id| files.install(&id).exists()), [true, true, false]);
    }
}
