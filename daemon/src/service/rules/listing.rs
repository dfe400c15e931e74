//! The rules as the API shows them.

use gatepost_proto::{self as proto, Result, text};
use jiff::Timestamp;

use super::editor::RuleEditor;
use crate::domain::{Catalog, Definition, Item, List, Rule};

impl RuleEditor {
    /// The rules and session answers in force. It starts nothing.
    pub async fn list(&self) -> Result<Vec<proto::Rule>> {
        let book = self.rules.load().await?;
        self.servers.recalled().await;
        let now = Timestamp::now();
        let standing = book.all().iter().filter(|rule| rule.is_live(now));
        Ok(standing
            .map(|rule| self.as_it_stands(rule))
            .chain(self.gate.session_answers())
            .collect())
    }

    pub async fn find(&self, id: &str) -> Result<proto::Rule> {
        let book = self.rules.load().await?;
        let standing = book.all().iter().find(|it| it.id == id && it.is_live(Timestamp::now()));
        let answer = || self.gate.session_answers().into_iter().find(|answer| answer.id == id);
        let rule = standing.map(|rule| self.as_it_stands(rule)).or_else(answer);
        rule.ok_or_else(|| {
            let message = format!("there is no such rule as {}", text::excerpt(id, 40));
            error!(NotFound, message, "gatepost rules lists them")
        })
    }

    /// The rule with what has changed under it since it was made.
    pub fn as_it_stands(&self, rule: &Rule) -> proto::Rule {
        let mut shown = rule.shown();
        let config = self.config.get();
        // A rule that restricts goes by name alone, so no change touches it.
        if let Some(now) = config.labels.get(&rule.label).filter(|_| !rule.effect.restricts()) {
            shown.is_void =
                rule.identity != now.identity && rule.identity != now.network_identity();
            shown.changed_tools = self.changed_tools(rule, now);
        }
        shown
    }

    /// None counts as changed while the server's tools are unknown.
    fn changed_tools(&self, rule: &Rule, server: &Definition) -> Vec<String> {
        let with_apps = self.servers.listed_with_apps(&server.label);
        let catalogs =
            Vec::from_iter(self.servers.known_catalog(server).into_iter().chain(with_apps));
        if catalogs.is_empty() {
            return Vec::new();
        }
        let lists = |catalog: &Catalog, tool: &str, then: &Item| {
            catalog.list(List::Tools).get(tool).is_some_and(|now| now.pin == then.pin)
        };
        let pinned = rule.tools.iter().flatten();
        let changed =
            pinned.filter(|(tool, then)| !catalogs.iter().any(|it| lists(it, tool, then)));
        changed.map(|(tool, _)| tool.clone()).collect()
    }
}
