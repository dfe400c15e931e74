//! Keeping from an agent the keys that placeholders stand for, and the variables that its run fixes.

use gatepost_proto::{PLACEHOLDER, environment};

use super::{copies::keep_only, needs::Needs};
use crate::documents::Document;

impl Needs<'_> {
    pub fn placeholders(&self) -> impl Iterator<Item = &String> {
        self.settings.run_apis.iter().flat_map(|api| &api.placeholders)
    }

    pub fn is_placeholder(&self, name: &str) -> bool {
        self.placeholders().any(|it| it == name)
    }

    /// Whether a placeholder stands for one of these variables, which all open the same model. The
    /// agent then gets none of the others, and the caller leaves out its sign-in.
    pub fn replace_keys(&mut self, names: &str) -> bool {
        let names = Vec::from_iter(names.split_whitespace().map(str::to_owned));
        let replaced = Vec::from_iter(names.iter().filter(|it| self.is_placeholder(it)).cloned());
        self.withhold(replaced, names)
    }

    /// The same for a model at a URL under the root of an API that has a placeholder of any name.
    pub fn replace_keys_at(&mut self, url: &str, names: &str) -> bool {
        let is_under = |root: &str| {
            let rest = url.strip_prefix(root.trim_end_matches('/'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let apis = self.settings.run_apis.iter().filter(|api| is_under(&api.root));
        let replaced = Vec::from_iter(apis.flat_map(|api| api.placeholders.clone()));
        self.withhold(replaced, names.split_whitespace().map(str::to_owned).collect())
    }

    fn withhold(&mut self, replaced: Vec<String>, names: Vec<String>) -> bool {
        let is_replaced = !replaced.is_empty();
        if is_replaced {
            self.agent.replaced_keys.extend(replaced);
            self.withheld.extend(names);
        }
        is_replaced
    }

    /// Tells the person, who may not expect that the API's account pays for the model.
    pub fn note_unused_sign_in(&mut self) {
        let host = self.host();
        self.notes.push(format!(
            "{host} uses an API's credential through its placeholder, so its own sign-in stays outside"
        ));
    }

    /// Whether the agent must not get a value of the person's under this name.
    pub fn is_kept_out(&self, name: &str) -> bool {
        self.is_placeholder(name) || self.withheld.contains(name)
    }

    /// Whether the run's own value for this variable must not be replaced inside.
    pub fn is_fixed(&self, name: &str) -> bool {
        let has_authority = self.settings.run_apis.iter().any(|it| it.root.starts_with("https:"));
        self.is_kept_out(name) || has_authority && environment::names_authorities(name)
    }

    /// Takes those variables out of a table of its settings. The authorities that they name stay trusted.
    pub fn take_fixed_variables(&mut self, document: &mut Document, table: &[String]) {
        let values = document.get(table);
        for name in keep_only(document, table, |name, _| !self.is_fixed(name)) {
            self.set(&name, values[&name].as_str().unwrap_or_default());
        }
    }

    /// Gives it this value, also where an `env` before it sets another.
    pub fn replace_variable(&mut self, name: &str, value: String) {
        self.invocation.start.retain(|word| !word.starts_with(&format!("{name}=")));
        self.set(name, value);
    }

    /// The last step, after which neither its variables nor an `env` before it has a replaced key.
    pub(super) fn fix_variables(&mut self) {
        for (name, value) in self.invocation.assigned.clone() {
            if self.is_fixed(&name) {
                self.replace_variable(&name, value);
            }
        }
        self.inside.retain(|name, _| !self.withheld.contains(name));
        for name in Vec::from_iter(self.placeholders().cloned()) {
            self.set(&name, PLACEHOLDER);
        }
    }
}
