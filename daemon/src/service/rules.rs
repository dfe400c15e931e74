//! The owner's standing decisions, held in memory so that a call never waits for the disk.

use std::{collections::BTreeMap, sync::Arc};

use gatepost_proto::{self as proto, Error, ErrorCode, NewRule, Result, text};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{Services, gate::short_id};
use crate::{
    domain::{
        message::List,
        policy::{Pattern, Rule},
    },
    store::Store,
};

const MAX_RULES: usize = 10_000;

pub struct Rules {
    store: Arc<Store>,
    loaded: Mutex<Option<Arc<[Rule]>>>,
}

impl Rules {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, loaded: Mutex::default() }
    }

    /// None until they are loaded, so that calls ask.
    pub(super) fn current(&self) -> Arc<[Rule]> {
        self.loaded.lock().clone().unwrap_or_default()
    }

    pub(super) async fn load_if_possible(&self) {
        if self.loaded.lock().is_none()
            && let Err(error) = self.reload().await
        {
            tracing::warn!(%error, "cannot read the rules, so calls ask");
        }
    }

    pub(super) async fn reload(&self) -> Result<Arc<[Rule]>> {
        let rules = self.store.rules().await.map(Arc::<[Rule]>::from);
        *self.loaded.lock() = rules.clone().ok();
        rules
    }

    pub async fn list(&self) -> Result<Vec<proto::Rule>> {
        Ok(self
            .reload()
            .await?
            .iter()
            .filter(|rule| rule.is_live(Timestamp::now()))
            .map(shown)
            .collect())
    }

    pub async fn revoke(&self, id: &str) -> Result<()> {
        if !self.reload().await?.iter().any(|rule| rule.id == id) {
            return Err(Error::new(
                ErrorCode::NotFound,
                "there is no such rule",
                "gatepost rules lists them",
            ));
        }
        self.store.replace_rules(vec![id.to_owned()], None).await?;
        self.reload().await.map(drop)
    }

    /// Takes the place of a rule for the same calls, and sweeps out those that have expired.
    async fn add(&self, new: &Rule) -> Result<()> {
        let rules = self.reload().await?;
        let same = |old: &Rule| {
            (&old.label, old.pattern.as_str(), &old.profile)
                == (&new.label, new.pattern.as_str(), &new.profile)
        };
        let spent: Vec<String> = rules
            .iter()
            .filter(|old| same(old) || !old.is_live(Timestamp::now()))
            .map(|old| old.id.clone())
            .collect();
        if rules.len() - spent.len() >= MAX_RULES {
            return Err(Error::new(
                ErrorCode::LimitReached,
                format!("there are {MAX_RULES} rules, which is the limit"),
                "revoke some",
            ));
        }
        self.store.replace_rules(spent, Some(new)).await?;
        self.reload().await.map(drop)
    }
}

impl Services {
    pub async fn allow(&self, request: NewRule) -> Result<proto::Rule> {
        let NewRule { label, pattern, profile, lasts, workspace } = request;
        let config = self.config.get();
        let definition = config.label(&label)?;
        profile.as_ref().map(|profile| config.profile(profile)).transpose()?;
        let pattern = Pattern::try_from(pattern)?;
        let tools = if definition.is_api() {
            if !pattern.as_str().contains(':') && pattern.as_str() != "*" {
                return Err(Error::invalid(
                    "a rule for an API names a method and a path",
                    format!("write it like '{label}/POST:/orders*'"),
                ));
            }
            None
        } else {
            let trial = self.sessions.trial(workspace)?;
            let catalog = self.servers.instance(definition, &trial)?.known_catalog().await?;
            let matching =
                catalog.list(List::Tools).iter().filter(|(name, _)| pattern.matches(name));
            Some(
                matching
                    .map(|(name, item)| (name.to_string(), item.fingerprint))
                    .collect::<BTreeMap<_, _>>(),
            )
        };
        if tools.as_ref().is_some_and(BTreeMap::is_empty) {
            let message =
                format!("no tool of {label} matches {}", text::excerpt(pattern.as_str(), 64));
            return Err(Error::new(ErrorCode::NotFound, message, "gatepost tools lists them"));
        }
        let expires_at = lasts
            .map(|lasts| Timestamp::now().checked_add(lasts.get()))
            .transpose()
            .map_err(Error::internal)?;
        let rule = Rule {
            id: short_id(),
            label,
            pattern,
            profile,
            expires_at,
            identity: definition.identity,
            tools,
        };
        self.rules.add(&rule).await?;
        self.gate.reconsider();
        Ok(shown(&rule))
    }
}

fn shown(rule: &Rule) -> proto::Rule {
    proto::Rule {
        id: rule.id.clone(),
        label: rule.label.clone(),
        pattern: rule.pattern.as_str().to_owned(),
        profile: rule.profile.clone(),
        expires_at: rule.expires_at,
        tools: rule.tools.iter().flat_map(BTreeMap::keys).cloned().collect(),
    }
}
