//! The variables by which an entry chooses an account. People set them anew for each agent that they
//! start, so they stay in the agent's entry, and the bridge passes them on.

use std::collections::BTreeMap;

use gatepost_proto::environment::{ACCOUNT, chooses_account};

use super::{Syntax, written::Written};

#[derive(Clone, Default)]
pub struct Account {
    /// Each with its value as the entry has it, for the agent to fill in.
    pub env: BTreeMap<String, String>,
    /// Those that the entry has its agent hand on by name.
    pub passed: Vec<String>,
    syntax: Option<Syntax>,
}

impl Account {
    /// For a new entry of an agent that hands on only the variables that an entry names.
    pub fn passing_all() -> Self {
        Self { passed: ACCOUNT.iter().map(|&name| name.to_owned()).collect(), ..Self::default() }
    }

    /// Takes them out of the entry, whose rest becomes the label.
    pub(super) fn take(written: &mut Written, syntax: Syntax) -> Self {
        let is_live = |name: &str, value: &str| {
            chooses_account(name) && syntax.variables_in(value).next().is_some()
        };
        let live = written.env.extract_if(.., |(name, value)| is_live(name, value));
        let mut env = BTreeMap::from_iter(live);
        // `docker run -e NAME` gives the container what docker itself was given.
        for at in written.container_variables() {
            let word = &mut written.command[at];
            if let Some((name, value)) = word.split_once('=').filter(|it| is_live(it.0, it.1)) {
                env.insert(name.to_owned(), value.to_owned());
                *word = name.to_owned();
            }
        }
        let passed = written.passed.extract_if(.., |name| chooses_account(name)).collect();
        Self { env, passed, syntax: Some(syntax) }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.env.keys().chain(&self.passed)
    }

    /// The variables of other names that it takes a value from. Entries that differ in these are
    /// for different accounts.
    pub fn own_sources(&self) -> Vec<String> {
        let Some(syntax) = self.syntax else { return Vec::new() };
        let sources = self.env.iter().flat_map(|(name, value)| {
            syntax.variables_in(value).filter(move |source| source != name)
        });
        sources.map(str::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_value_that_its_agent_takes_from_a_variable_is_taken_out() {
        let env = [
            ("AWS_PROFILE", "{env:AWS_PROFILE}"),
            ("AWS_REGION", "eu-{env:ZONE}"),
            ("GH_HOST", "fixed.example"),
            ("KUBECONFIG", "{env:HOME}/.kube/work"),
            ("TOKEN", "{env:TOKEN}"),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
        let mut written = Written { env, ..Written::default() };
        let account = Account::take(&mut written, Syntax::BareBraces);
        assert_eq!(Vec::from_iter(account.names()), ["AWS_PROFILE", "AWS_REGION"]);
        assert_eq!((account.own_sources(), written.env.len()), (vec!["ZONE".to_owned()], 3));
    }
}
