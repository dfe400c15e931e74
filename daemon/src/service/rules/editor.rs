//! Making and revoking rules.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use gatepost_proto::{
    self as proto, AuditKind, Class, Classes, Effect, Error, Name, NewRule, Result, Review,
    ReviewedTool, text,
};
use jiff::Timestamp;

use super::{conditions, protections};
use crate::{
    domain::{
        CONNECT, Catalog, Conditions, Definition, Digest, HOST_IDENTITY, Item, List, Pattern, Rule,
        Subject,
        matchable::{self, Known, Scope},
    },
    service::{
        admin::{AdminPolicy, Freshness, PolicyFollower, Refreshed},
        descriptions::Descriptions,
        gate::{Gate, short_id},
        servers::Servers,
        sessions::Sessions,
        state::{Audit, Configuration, Rules},
    },
};

const MAX_REASON_CHARS: usize = 500;

/// Turns what the owner asks for into rules that are pinned to what the owner saw.
pub struct RuleEditor {
    pub config: Arc<Configuration>,
    pub rules: Arc<Rules>,
    pub audit: Arc<Audit>,
    pub gate: Arc<Gate>,
    pub descriptions: Arc<Descriptions>,
    pub servers: Arc<Servers>,
    pub sessions: Arc<Sessions>,
    pub admin: Arc<AdminPolicy>,
    pub follower: Arc<PolicyFollower>,
}

impl RuleEditor {
    pub async fn revoke(&self, id: &str) -> Result<()> {
        let rule = self.find(id).await?;
        match rule.session {
            Some(_) => self.gate.revoke_session_answer(id),
            None => self.rules.forget(|rule| rule.id == id).await?,
        }
        self.rules_changed("revoked", &[rule]);
        Ok(())
    }

    pub async fn make(&self, request: NewRule) -> Result<proto::Rule> {
        let reason =
            request.reason.as_deref().map(|it| checked_reason(it, request.effect)).transpose()?;
        let expires_at = request.lasts.map(|lasts| Timestamp::now().checked_add(lasts.get()));
        let expires_at = expires_at.transpose().map_err(Error::internal)?;
        request
            .profile
            .as_ref()
            .map(|profile| self.config.get().profile(profile).map(drop))
            .transpose()?;
        let profile = request.profile.clone();
        let rule = match request.effect {
            Effect::Protect => protections::rule_for(request).await?,
            _ => self.rule_for_calls(request).await?,
        };
        let rule = Rule { id: short_id(), profile, expires_at, reason, ..rule };
        self.add_rules(vec![rule]).await?.pop().ok_or_else(|| Error::internal("no rule was made"))
    }

    async fn rule_for_calls(&self, request: NewRule) -> Result<Rule> {
        if request.writes_only || request.servers_only {
            bail!(
                InvalidRequest,
                "only a protection has writes_only or servers_only",
                "leave them out"
            );
        }
        let NewRule { effect, class, label, pattern, profile, workspace, conditions, only, .. } =
            request;
        if only.is_some() && (effect != Effect::Allow || conditions.is_empty()) {
            bail!(InvalidRequest, "only an allow with conditions takes only", "leave it out");
        }
        let only = only.as_deref().map(conditions::argument_names).transpose()?;
        if (effect == Effect::Classify) != class.is_some() {
            let message = "a rule has a class if it classifies, and only then";
            bail!(InvalidRequest, message, "give both or neither");
        }
        let config = self.config.get();
        let definition = (label != Name::host()).then(|| config.label(&label)).transpose()?;
        let pattern = Pattern::try_from(matchable::as_meant(&pattern, definition.map(|it| &**it)))?;
        if !conditions.is_empty() && effect == Effect::Classify {
            bail!(InvalidRequest, "a class cannot have conditions", "leave them out");
        }
        let confined = definition
            .filter(|it| it.settings.sandbox.is_some() && pattern.as_str().starts_with(CONNECT));
        if confined.is_some()
            && (effect == Effect::Classify || profile.is_some() || !conditions.is_empty())
        {
            let message = "a rule about a server's connections has no class, profile or conditions";
            bail!(InvalidRequest, message, "leave them out");
        }
        let identity =
            confined.map(|it| it.network_identity()).or(definition.map(|it| it.identity));
        let conditions = conditions::parsed(&conditions, workspace.as_deref()).await?;
        if label == Name::host() {
            conditions::check_no_directory_is_named(&conditions).await?;
        }
        let scope = Scope { effect, label: &label, pattern: &pattern, conditions: &conditions };
        let tools = match definition.filter(|it| !it.is_api() && confined.is_none()) {
            Some(server) if !effect.restricts() => {
                self.check_matchable(scope, None)?;
                let tools = self.tools_matching(server, workspace, &pattern).await?;
                Some(matchable::tools_that_take(&conditions, tools)?)
            }
            Some(server) => self.check_block(scope, server, workspace).await.map(|()| None)?,
            None => self.check_matchable(scope, None).map(|()| None)?,
        };
        let conditions = (!conditions.is_empty()).then(|| Conditions::new(conditions, only));
        Ok(Rule {
            class,
            tools,
            conditions,
            ..Rule::new(effect, label, pattern, identity.unwrap_or(*HOST_IDENTITY))
        })
    }

    pub async fn review(&self, label: &Name, workspace: Option<PathBuf>) -> Result<Review> {
        let definition = self.config.get().server(label)?.clone();
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        let catalog = self.catalog_of(refreshed, &definition, workspace).await?;
        self.review_of(&definition, &catalog).await
    }

    pub async fn review_of(&self, definition: &Definition, catalog: &Catalog) -> Result<Review> {
        let (label, rules) = (&definition.label, self.rules.load().await?);
        let reviewed = |(tool, item): (&Arc<str>, &Item)| {
            let subject = Subject::tool(label, definition.identity, tool, item);
            ReviewedTool {
                tool: tool.to_string(),
                description: item.description(),
                class: rules.about(&Name::default_profile(), &subject, Timestamp::now()).class(),
                suggested: item.suggested_class(),
                fingerprint: reviewed_as(definition, item),
            }
        };
        Ok(Review { tools: catalog.list(List::Tools).iter().map(reviewed).collect() })
    }

    pub async fn classify(&self, label: &Name, classes: Classes) -> Result<Vec<proto::Rule>> {
        let definition = self.config.get().server(label)?.clone();
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        let catalog = self.catalog_of(refreshed, &definition, classes.workspace).await?;
        let rule = |tool: String, class: Class, fingerprint: &str| {
            let item = catalog.list(List::Tools).get(&tool);
            let item = item
                .filter(|item| reviewed_as(&definition, item) == fingerprint)
                .ok_or_else(|| {
                    let message = format!(
                        "{label}/{} has changed since it was reviewed",
                        text::excerpt(&tool, 128)
                    );
                    error!(Cancelled, message, "review it again; nothing was classified")
                })?;
            let pattern = Pattern::literal(&tool).try_into()?;
            Ok(Rule {
                id: short_id(),
                class: Some(class),
                tools: Some([(tool, item.clone())].into()),
                ..Rule::new(Effect::Classify, label.clone(), pattern, definition.identity)
            })
        };
        let rules = classes.tools.into_iter().map(|it| rule(it.tool, it.class, &it.fingerprint));
        self.add_rules(rules.collect::<Result<_>>()?).await
    }

    pub(super) async fn add_rules(&self, rules: Vec<Rule>) -> Result<Vec<proto::Rule>> {
        let made: Vec<proto::Rule> = self.rules.add(rules).await?.iter().map(Rule::shown).collect();
        self.rules_changed("made", &made);
        Ok(made)
    }

    fn rules_changed(&self, verb: &str, rules: &[proto::Rule]) {
        for rule in rules {
            let mut entry = self.audit.entry(AuditKind::Policy);
            let class = rule.class.map(|class| format!(" as {class}")).unwrap_or_default();
            let end = rule.expires_at.map(|end| format!(" until {end:.0}")).unwrap_or_default();
            let label = if rule.effect == Effect::Protect {
                String::new()
            } else {
                format!("{}/", rule.label)
            };
            entry.detail = Some(format!(
                "{verb} the rule: {} {label}{}{class}{end}",
                rule.effect, rule.pattern
            ));
            (entry.server, entry.profile) = (Some(rule.label.clone()), rule.profile.clone());
            entry.rule = Some(rule.id.clone());
            self.audit.finish(entry);
        }
        self.follower.rules_changed();
    }

    /// `catalog` has the tools of the rule's server, where they are known.
    pub(super) fn check_matchable(
        &self,
        scope: Scope<'_>,
        catalog: Option<&Catalog>,
    ) -> Result<()> {
        let sessions = if *scope.label == Name::host() { self.sessions.all() } else { Vec::new() };
        let host_tools =
            Vec::from_iter(sessions.iter().flat_map(|it| it.host_tools.names()).cloned());
        matchable::check(
            scope,
            Known { config: &self.config.get(), catalog, host_tools: &host_tools },
        )
    }

    /// The same against the tools that the server last listed, for any kind of agent.
    pub fn check_against_known(&self, scope: Scope<'_>) -> Result<()> {
        let config = self.config.get();
        let known = config.labels.get(scope.label).and_then(|it| self.servers.known_catalog(it));
        self.check_matchable(scope, known.as_deref()).or_else(|error| {
            let with_apps = self.servers.listed_with_apps(scope.label).ok_or(error.clone())?;
            self.check_matchable(scope, Some(&with_apps)).map_err(|_| error)
        })
    }

    /// A block is made even if its server cannot list its tools now. The server is asked for them
    /// only for conditions, or where its last known tools would refuse the block.
    async fn check_block(
        &self,
        scope: Scope<'_>,
        server: &Arc<Definition>,
        workspace: Option<PathBuf>,
    ) -> Result<()> {
        self.servers.recalled().await;
        let by_known = self.check_against_known(scope);
        if by_known.is_ok() && scope.conditions.is_empty() {
            return Ok(());
        }
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        match self.catalog_of(refreshed, server, workspace).await {
            Ok(listed) => self
                .check_matchable(scope, Some(&listed))
                .or_else(|_| self.check_against_known(scope)),
            Err(_) => by_known,
        }
    }

    /// Also those that the server lists only for agents that show apps. It is not started for them
    /// unless no other tool matches.
    async fn tools_matching(
        &self,
        server: &Arc<Definition>,
        workspace: Option<PathBuf>,
        pattern: &Pattern,
    ) -> Result<BTreeMap<String, Item>> {
        let of =
            |catalog: Arc<Catalog>| matchable::tools_matching(&catalog, &server.label, pattern);
        let refreshed = self.admin.refresh(Freshness::Fetched).await;
        match of(self.catalog_of(refreshed, server, workspace.clone()).await?) {
            Ok(plain) => {
                let with_apps =
                    self.servers.listed_with_apps(&server.label).and_then(|it| of(it).ok());
                Ok(with_apps.into_iter().flatten().chain(plain).collect())
            }
            Err(none) => {
                let trial = refreshed.trial(workspace).await?;
                trial.note_apps(true);
                let with_apps = self.servers.instance(server, &trial)?.known_catalog().await;
                // Looking it up again stops a second process that turned out to be of no use.
                self.servers.instance(server, &trial)?;
                with_apps.and_then(of).map_err(|_| none)
            }
        }
    }

    pub(super) async fn catalog_of(
        &self,
        refreshed: Refreshed<'_>,
        server: &Arc<Definition>,
        workspace: Option<PathBuf>,
    ) -> Result<Arc<Catalog>> {
        let trial = refreshed.trial(workspace).await?;
        self.servers.instance(server, &trial)?.known_catalog().await
    }
}

fn checked_reason(reason: &str, effect: Effect) -> Result<String> {
    let reason = Vec::from_iter(reason.split_whitespace()).join(" ");
    if !effect.restricts() {
        bail!(InvalidRequest, "only a rule that stops calls has a reason", "leave it out");
    }
    if reason.is_empty() || reason.chars().count() > MAX_REASON_CHARS {
        bail!(
            InvalidRequest,
            "a reason has 1 to {MAX_REASON_CHARS} characters",
            "say in a sentence what the model should do instead"
        );
    }
    Ok(text::visible(&reason))
}

fn reviewed_as(server: &Definition, item: &Item) -> String {
    Digest::of([server.identity, item.fingerprint]).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn an_allow_is_pinned_to_the_tools_that_match_now_and_replaces_its_like() {
        let rig = Rig::new("");
        let older = rig.rule(Effect::Allow, "e*").await;
        let newer = rig.rule(Effect::Allow, "e*").await;
        assert_eq!(older, newer);
        let [rule] = &rig.rule_editor.list().await.unwrap()[..] else { panic!("not one rule") };
        assert_eq!((&rule.id, rule.tools.join(" ")), (&newer, "echo erase".to_owned()));
    }
}
