//! Setting a server's sandbox, and finding the grant that it lacks.

use std::sync::Arc;

use gatepost_proto::{Finding, Name, Result, Sandbox, Secret, Share, text};
use indexmap::IndexSet;
use toml_edit::DocumentMut;

use super::installs::Installs;
use crate::domain::{Config, Definition, Target, edits};
use crate::platform::sandbox::{self, Support};
use crate::service::{
    admin::{AdminPolicy, Freshness},
    servers::{Prepared, ServerDeps, Servers},
    settings::ConfigEditor,
    state::Configuration,
};

/// A server's own lines are a stranger's words, so only its latest few are looked through.
const MAX_LINES: usize = 50;
const MAX_PATHS: usize = 200;
const MAX_SUGGESTIONS: usize = 5;

/// The owner's view of the sandboxes.
pub struct Sandboxes {
    pub config: Arc<Configuration>,
    pub editor: Arc<ConfigEditor>,
    pub admin: Arc<AdminPolicy>,
    pub servers: Arc<Servers>,
    pub deps: Arc<ServerDeps>,
    pub installs: Arc<Installs>,
}

/// Something that a sandboxed server seems to want, and the option that would grant it.
struct MissingGrant {
    seen: String,
    option: &'static str,
    value: String,
}

impl MissingGrant {
    fn command(&self, label: &Name) -> String {
        let value = shlex::try_quote(&self.value).unwrap_or_default();
        format!("if it should have that, run gatepost sandbox {label} {} {value}", self.option)
    }
}

impl Sandboxes {
    pub async fn set(&self, label: Name, sandbox: Option<Sandbox>) -> Result<()> {
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        let config = refreshed.config();
        let server = config.server(&label)?;
        if !matches!(server.target, Target::Program(_)) {
            bail!(
                InvalidRequest,
                "{label} is not a program that Gatepost starts",
                "only such a server can have a sandbox"
            );
        }
        if sandbox.is_some() != server.settings.sandbox.is_some() {
            self.installs.check_no_data_is_left_behind(server).await?;
        }
        let mut settings = server.settings.clone();
        settings.sandbox.clone_from(&sandbox);
        let changed = Definition::new(label.clone(), false, settings)?;
        // A change that mends only one of the administrator's objections is still taken.
        if refreshed.admin().check(server).is_ok() {
            refreshed.admin().check(&changed)?;
        }
        let set = move |config: &Config, document: &mut DocumentMut| {
            config.server(&label)?;
            edits::set_table(document, &label, "sandbox", sandbox.as_ref())
        };
        self.editor.edit(set).await
    }

    /// A server's log. Under it stands what its sandbox may lack.
    pub async fn log(&self, label: &Name) -> Result<Vec<String>> {
        let server = self.config.get().server(label)?.clone();
        let mut lines = self.servers.log(label).lines();
        if server.settings.sandbox.is_some() {
            let has_failed = self.servers.status(&server).error.is_some();
            let advice = match self.examine(&server, has_failed).await {
                Ok(lacks) => lacks
                    .iter()
                    .map(|lack| format!("{}; {}", lack.seen, lack.command(label)))
                    .collect(),
                Err(error) => vec![error.message, without_sandbox(label)],
            };
            lines.extend(advice.iter().map(|line| text::visible(&format!("gatepost: {line}"))));
        }
        Ok(lines)
    }

    pub async fn findings(&self, server: &Definition) -> Vec<Finding> {
        let label = &server.label;
        let subject = format!("sandbox {}", server.label);
        match self.examine(server, true).await {
            Ok(lacks) if lacks.is_empty() => vec![Finding::ok(subject, "it can be enforced")],
            Ok(lacks) => lacks
                .iter()
                .map(|it| Finding::warning(&subject, &it.seen, it.command(label)))
                .collect(),
            Err(error) => vec![Finding::problem(
                subject,
                error.message,
                format!("{}; {}", error.hint, without_sandbox(label)),
            )],
        }
    }

    /// Whether `run` can be enforced here, and with which network. That holds for servers too.
    pub async fn finding_of_run(&self) -> Finding {
        let daemon = self.deps.spawner.daemon.clone();
        let support = tokio::task::spawn_blocking(move || sandbox::probe(daemon.as_deref())).await;
        let support = support.unwrap_or_else(|cause| Support::Refused(cause.to_string()));
        let is_in_use = self.config.get().servers().any(|it| it.settings.sandbox.is_some());
        finding_of(support, is_in_use)
    }

    /// Fails if the sandbox cannot be made. `probes` has an empty one made, to be sure.
    async fn examine(&self, server: &Definition, probes: bool) -> Result<Vec<MissingGrant>> {
        let log = self.servers.log(&server.label);
        let settings = &server.settings;
        let values = settings.args.iter().chain(settings.env.values()).map(|it| it.expose());
        let values = values
            .filter(|it| !it.contains("${"))
            .map(|it| it.rsplit_once('=').map_or(it, |it| it.1));
        let given = Vec::from_iter(values.map(str::to_owned));
        let said = paths_in(&log.lines());

        // A value that names a secret is never a path to show, and may not be set yet.
        let mut plain = server.clone();
        plain.settings.env.retain(|_, value| !value.expose().contains("${"));
        plain
            .settings
            .args
            .iter_mut()
            .filter(|it| it.expose().contains("${"))
            .for_each(|it| *it = Secret::new("-"));
        let workspace = server.place_for(None).filter(|_| server.share() != Share::User);
        let launch = self.deps.launch_of(&plain, workspace, &mut Vec::new()).await?;
        // Each agent brings its own workspace, so a path that is missing here may be in the sandbox then.
        let unless =
            if server.share() == Share::User { "" } else { " unless an agent works there" };
        let look = move |Prepared { sandbox, .. }| {
            let Some(plan) = sandbox else { return Ok(Vec::new()) };
            if probes {
                plan.probe()?;
            }
            let named = given.iter().chain(&said).filter(|it| !it.is_empty());
            let missing = IndexSet::<_>::from_iter(
                named.filter_map(|it| plan.missing_grant_for(it.as_ref())),
            );
            let missing = missing.iter().map(|path| MissingGrant {
                seen: format!("it names {}, which is not in its sandbox{unless}", path.display()),
                option: "--read",
                value: path.display().to_string(),
            });
            let unwritable = IndexSet::<_>::from_iter(
                said.iter().filter_map(|it| plan.read_grant_of(it.as_ref())),
            );
            let unwritable = unwritable.iter().map(|path| MissingGrant {
                seen: format!("it names a file under {}, which it may only read", path.display()),
                option: "--write",
                value: path.display().to_string(),
            });
            Ok(missing.chain(unwritable).take(MAX_SUGGESTIONS).collect())
        };
        let mut lacks: Vec<MissingGrant> =
            self.deps.with_prepared(server, workspace, launch, look).await?;
        let hosts = log
            .lacking_hosts()
            .into_iter()
            .filter(|host| !settings.sandbox.iter().any(|it| it.net.contains(host)));
        lacks.extend(hosts.map(|host| MissingGrant {
            seen: format!("it was not let through to {host}"),
            option: "--net",
            value: host,
        }));
        Ok(lacks)
    }
}

/// A machine that allows no sandbox has no fault. Each server that needs one has a finding of its own.
fn finding_of(support: Support, is_in_use: bool) -> Finding {
    let subject = "sandbox";
    let unavailable = |cause: &str, hint: &str| {
        let instead = "or use --no-sandbox, which confines nothing";
        Finding::ok(
            subject,
            format!("gatepost run is not available here: {cause}; {hint}, {instead}"),
        )
    };
    match support {
        Support::Whole => {
            Finding::ok(subject, "gatepost run can be enforced, and any program in it can connect")
        }
        Support::OnlyProxy(cause) => {
            let message = format!(
                "gatepost run can be enforced, but only programs that honour proxy variables can \
                 connect from a sandbox, since {cause}"
            );
            let hint = "let your user open /dev/net/tun, and use capabilities in a user namespace";
            if is_in_use {
                Finding::warning(subject, message, hint)
            } else {
                Finding::ok(subject, format!("{message}; for the others, {hint}"))
            }
        }
        Support::Refused(said) => unavailable(
            &format!("bubblewrap could not make a sandbox: {said}"),
            "allow unprivileged user namespaces on this machine",
        ),
        Support::NotInstalled(missing) => unavailable(&missing.message, &missing.hint),
    }
}

fn without_sandbox(label: &Name) -> String {
    format!("gatepost sandbox {label} --off would let it run with all your rights")
}

/// Whatever looks like an absolute path in a server's latest lines, the latest first.
fn paths_in(lines: &[String]) -> Vec<String> {
    let own = lines.iter().rev().filter(|line| !line.starts_with("gatepost: it ")).take(MAX_LINES);
    let candidates = own.flat_map(|line| {
        // A path with a space in it is usually quoted.
        let words = line.split(|c: char| c.is_whitespace() || "'\"`():,;".contains(c));
        line.split(['\'', '"', '`']).chain(words)
    });
    candidates
        .filter(|it| it.starts_with('/') && !it.starts_with("//"))
        .take(MAX_PATHS)
        .map(str::to_owned)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[test]
    fn paths_are_found_as_programs_write_them() {
        let lines = ["ENOENT: open '/a/my notes'", "at run (/b/c.js:1:2) https://d.test/e"]
            .map(str::to_owned);
        assert_eq!(paths_in(&lines), ["/b/c.js", "/a/my notes", "/a/my"]);
    }

    #[tokio::test]
    async fn a_sandbox_is_set_and_taken_off_without_a_change_to_what_rules_are_pinned_to() {
        let rig = Rig::new(
            "# Mine.\n[servers.a]\ncommand = 'a'\n\n[servers.a.sandbox]\nnet = ['old.test']\n",
        );
        let identity = rig.config.get().labels[&name("a")].identity;
        for sandbox in [
            Some(Sandbox::default().with_net(["a.test".to_owned()])),
            Some(Sandbox::default()),
            None,
        ] {
            rig.sandboxes.set(name("a"), sandbox.clone()).await.unwrap();
            let confinement = rig.servers.detailed_statuses().await.remove(0).confinement;
            assert_eq!(confinement.unwrap().sandbox, sandbox);
            assert_eq!(rig.config.get().labels[&name("a")].identity, identity);
        }
        assert!(rig.sandboxes.set(name("kit"), Some(Sandbox::default())).await.is_err());
    }
}
