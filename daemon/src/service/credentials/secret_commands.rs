//! Secrets that a program prints, such as a password manager. Their values are never kept.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use futures::future::{BoxFuture, FutureExt, WeakShared};
use gatepost_proto::{
    Error, MAX_DOCUMENT_BYTES, Name, Period, Result, Secret, SecretCommand, text,
};
use parking_lot::Mutex;

use crate::platform::{
    output::{Output, output_of},
    process::Launch,
};
use crate::runtime::{PATH_DEADLINE, use_path};
use crate::service::state::Configuration;

/// Long enough to type a passphrase or touch a key.
const USUAL_TIMEOUT: Period = Period::seconds(30);
const MAX_TIMEOUT: Period = Period::seconds(120);

type Run = WeakShared<BoxFuture<'static, Result<Secret>>>;

/// Runs each secret's command. Those who need one secret at the same time share one run, so that
/// the person is asked to unlock their manager once.
pub struct SecretCommands {
    pub config: Arc<Configuration>,
    pub running: Mutex<HashMap<Name, Run>>,
}

impl SecretCommands {
    /// Whether the command is one that could be run now.
    pub async fn check(&self, name: &Name, source: &SecretCommand) -> Result<()> {
        if source.command.is_empty() || source.cwd.as_ref().is_some_and(|cwd| !cwd.is_absolute()) {
            let message = "a secret's command needs a program, and any directory as a whole path";
            bail!(InvalidRequest, message, "gatepost secret set {name} -- COMMAND");
        }
        if source.timeout.is_some_and(|timeout| timeout.get() > MAX_TIMEOUT.get()) {
            bail!(
                InvalidRequest,
                "a secret's command may take at most {MAX_TIMEOUT}",
                "give it less"
            );
        }
        self.config.get().last_known_admin().check_secret_command(name, &source.command)?;
        locate(name, &launch_of(source)).await.map(drop)
    }

    pub async fn value(&self, name: &Name, source: SecretCommand) -> Result<Secret> {
        self.config.get().last_known_admin().check_secret_command(name, &source.command)?;
        let shared = {
            let mut running = self.running.lock();
            running.retain(|_, run| run.upgrade().is_some_and(|run| run.peek().is_none()));
            running.get(name).and_then(WeakShared::upgrade).unwrap_or_else(|| {
                let shared = run(name.clone(), source).boxed().shared();
                running.extend(shared.downgrade().map(|weak| (name.clone(), weak)));
                shared
            })
        };
        shared.await
    }

    /// Keeps later callers from joining a run of the command that the secret had before.
    pub fn forget(&self, name: &Name) {
        self.running.lock().remove(name);
    }
}

async fn run(name: Name, source: SecretCommand) -> Result<Secret> {
    let launch = launch_of(&source);
    let timeout = source.timeout.unwrap_or(USUAL_TIMEOUT);
    let program = locate(&name, &launch).await?;
    let output = output_of(&launch, &program, MAX_DOCUMENT_BYTES);
    // What it wrote may hold the secret, and an agent reads this error, so none of that is quoted.
    let cause = match tokio::time::timeout(timeout.get(), output).await {
        Ok(Ok(Output::Printed(bytes))) => match text::decode(&bytes).map(secret_in) {
            Some("") => "printed nothing".to_owned(),
            Some(value) => return Ok(Secret::new(value)),
            None => "printed something that is not UTF-8 text".to_owned(),
        },
        Ok(Ok(Output::Failed(status))) => format!("failed ({status})"),
        Ok(Ok(Output::TooLong)) => "printed more than 1 MiB".to_owned(),
        Ok(Err(cause)) => format!("cannot be run: {cause}"),
        Err(_) => format!("did not finish within {timeout}"),
    };
    Err(failure(
        &name,
        &launch,
        &cause,
        "unlock the password manager, or run that command yourself to see why",
    ))
}

async fn locate(name: &Name, launch: &Launch) -> Result<PathBuf> {
    let path = launch.first_path();
    let sought = launch.clone();
    use_path(&path, PATH_DEADLINE, move |_| sought.locate()).await.flatten().map_err(|cause| {
        failure(
            name,
            launch,
            &format!("was not found ({cause})"),
            "install it, or give its whole path",
        )
    })
}

fn launch_of(source: &SecretCommand) -> Launch {
    let mut words = source.command.iter();
    Launch {
        command: words.next().cloned().unwrap_or_default(),
        args: words.map(Secret::new).collect(),
        env: source.env.clone().into_iter().collect(),
        cwd: source.cwd.clone(),
    }
}

/// Password managers print notes after the first line. A PEM key or a JSON object is taken whole.
fn secret_in(printed: &str) -> &str {
    let is_object =
        printed.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(printed).is_ok();
    match is_object || printed.starts_with("-----BEGIN ") {
        true => printed.trim(),
        false => printed.lines().next().unwrap_or_default().trim(),
    }
}

fn failure(name: &Name, launch: &Launch, cause: &str, hint: &str) -> Error {
    let program = text::excerpt(&launch.command, 200);
    error!(SecretMissing, format!("the command of the secret {name}, {program}, {cause}"), hint)
}

#[cfg(test)]
mod tests {
    use super::*;
    #[cfg(unix)]
    use crate::service::testing::*;

    #[tokio::test]
    #[cfg(unix)]
    async fn callers_at_one_time_share_a_run_and_a_later_one_has_its_own() {
        let rig = Rig::new("");
        let name = name("crm");
        let source = SecretCommand::new(["sh", "-c", "echo $$"].map(String::from).into());
        let value = || rig.secret_editor.commands.value(&name, source.clone());
        let (one, other) = tokio::join!(value(), value());
        assert_eq!(one.as_ref().unwrap(), &other.unwrap());
        assert_ne!(one.unwrap(), value().await.unwrap());
    }

    #[test]
    fn a_secret_is_the_first_line_unless_it_is_a_key_or_an_object() {
        assert_eq!(secret_in("hunter2\r\nuser: me\n"), "hunter2");
        assert_eq!(secret_in("{odd}\nuser: me\n"), "{odd}");
        assert_eq!(secret_in("\nuser: me\n"), "");
        for whole in
            ["-----BEGIN PRIVATE KEY-----\nAA\n-----END PRIVATE KEY-----", "{\n \"a\": 1\n}"]
        {
            assert_eq!(secret_in(&format!("{whole}\n")), whole);
        }
    }
}
