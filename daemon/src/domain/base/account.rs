//! The variables by which an agent chooses the account in which programs act.

use std::collections::BTreeMap;

use gatepost_proto::{LabelSettings, Result, environment, text};

const MAX_BYTES: usize = 32 * 1024;

/// All the variables that choose an account, as one process is to have them. One that is absent is unset.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Account(BTreeMap<String, String>);

impl Account {
    /// What an agent says that it was started with.
    pub fn new(variables: BTreeMap<String, String>) -> Result<Self> {
        if let Some(name) = variables.keys().find(|name| !environment::chooses_account(name)) {
            let message = format!("{} does not choose an account", text::excerpt(name, 64));
            bail!(InvalidRequest, message, "put it in the env of the server that needs it");
        }
        let account = Self(variables);
        if account.bytes() > MAX_BYTES || account.0.values().any(|value| value.contains('\0')) {
            let message = "the variables that choose an account hold a NUL, or more than 32 KiB";
            bail!(InvalidRequest, message, "start the agent with shorter values");
        }
        Ok(account)
    }

    /// What was recorded when the server was added, which counts where no agent chooses.
    pub fn recorded(settings: &LabelSettings) -> Self {
        let recorded = settings.inherited_env.iter().filter(|(name, _)| is_open(settings, name));
        Self(recorded.map(|(name, value)| (name.clone(), value.clone())).collect())
    }

    /// What a server's process gets for an agent with this account. Nothing if that is what was recorded.
    pub fn for_server(&self, settings: &LabelSettings) -> Option<Self> {
        let recorded = Self::recorded(settings);
        let mut chosen = self.0.clone();
        chosen.retain(|name, _| is_open(settings, name));
        if !self.0.keys().any(|name| environment::CONTAINER_ENGINE.contains(&name.as_str())) {
            let local = recorded.0.iter().filter(|it| environment::is_local_engine(it.0, it.1));
            chosen.extend(local.map(|(name, value)| (name.clone(), value.clone())));
        }
        Some(Self(chosen)).filter(|chosen| *chosen != recorded)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn bytes(&self) -> usize {
        self.variables().map(|(name, value)| name.len() + value.len()).sum()
    }
}

/// Whether the variable chooses an account, and the server's own `env` leaves it to the agent.
fn is_open(settings: &LabelSettings, name: &str) -> bool {
    // Some of AWS's libraries would take the agent's profile before the server's own key.
    let has_own_key = name == "AWS_PROFILE" && settings.env.contains_key("AWS_ACCESS_KEY_ID");
    environment::chooses_account(name) && !settings.env.contains_key(name) && !has_own_key
}

#[cfg(test)]
mod tests {
    use gatepost_proto::Secret;

    use super::*;

    fn account(pairs: &[(&str, &str)]) -> Result<Account> {
        Account::new(pairs.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect())
    }

    #[test]
    fn the_servers_own_env_comes_first_and_of_what_was_recorded_only_a_local_engine_stays() {
        let engine = ("DOCKER_HOST", "unix:///engine");
        let mut settings = LabelSettings::default();
        settings.env.insert("AWS_PROFILE".into(), Secret::new("own"));
        settings.inherited_env.extend(account(&[engine, ("KUBECONFIG", "/old")]).unwrap().0);
        let given = |pairs| account(pairs).unwrap().for_server(&settings);
        assert_eq!(given(&[("AWS_PROFILE", "agents"), ("KUBECONFIG", "/old")]), None);
        assert_eq!(given(&[]), account(&[engine]).ok());
        assert_eq!(given(&[("DOCKER_CONTEXT", "far")]), account(&[("DOCKER_CONTEXT", "far")]).ok());
    }

    #[test]
    fn no_other_variable_can_be_passed_as_one() {
        assert!(account(&[("LD_PRELOAD", "/a")]).is_err());
        assert!(account(&[("AWS_PROFILE", "a\0")]).is_err());
    }
}
