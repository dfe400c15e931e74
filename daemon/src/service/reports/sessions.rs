//! What the agents did in a period, and making the rule that a missed call names.

use std::sync::Arc;

use gatepost_proto::{
    ActivityRow, AuditEntry, Effect, Error, NarrowRule, NewRule, Report, ReportEntries,
    ReportFilter, ReportRow, Result, Rule,
};
use jiff::{SignedDuration, Timestamp};
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::domain::report::{ReportBuilder, narrow_rule};
use crate::service::rules::RuleEditor;
use crate::service::state::{Audit, Configuration};
use crate::store::Store;

const USUAL_PERIOD: SignedDuration = SignedDuration::from_hours(12);

/// Each report in the making holds memory and a thread.
static REPORTS_AT_ONCE: Semaphore = Semaphore::const_new(4);

pub struct SessionReports {
    pub config: Arc<Configuration>,
    pub store: Arc<Store>,
    pub audit: Arc<Audit>,
    pub rule_editor: Arc<RuleEditor>,
}

impl SessionReports {
    /// It reads only the entries of the period. The store is held just to copy a page of them, and
    /// they are decoded and folded on another thread.
    pub async fn read(&self, filter: ReportFilter) -> Result<Report> {
        let _turn = REPORTS_AT_ONCE.acquire().await.map_err(Error::internal)?;
        self.audit.flush().await?;
        let now = Timestamp::now();
        let since = filter.since.unwrap_or(now - USUAL_PERIOD);
        let mut next = Some(since.as_microsecond().max(self.config.get().audit.oldest(now)));
        let mut folding = ReportBuilder::new(filter, self.rule_editor.list().await?);
        while let Some(from) = next {
            let page = self.store.audit_from(from).await?;
            next = page.next;
            let fold = move || {
                page.entries().for_each(|entry| folding.add(&entry));
                folding
            };
            folding = spawn_blocking(fold).await.map_err(Error::internal)?;
        }
        spawn_blocking(move || folding.finish(since)).await.map_err(Error::internal)
    }

    /// `ids` are those of a row, with commas between them.
    pub async fn entries(&self, ids: &str) -> Result<ReportEntries> {
        let ids: Option<Vec<i64>> = ids.split(',').map(|id| id.parse().ok()).collect();
        let Some(ids) = ids.filter(|ids| ids.len() <= ReportRow::MAX_ENTRIES) else {
            let message = format!("ids must be 1 to {} numbers", ReportRow::MAX_ENTRIES);
            bail!(InvalidRequest, message, "give those of a row, with commas between them");
        };
        self.audit.flush().await?;
        let mut entries = Vec::new();
        for id in ids {
            entries.extend(self.entry(id).await?.map(ActivityRow::from));
        }
        Ok(ReportEntries { entries })
    }

    /// The caller chooses nothing of the rule. `shown` only proves that the person saw this one.
    pub async fn allow(&self, id: i64, shown: &NarrowRule) -> Result<Rule> {
        self.audit.flush().await?;
        let entry = self.entry(id).await?.ok_or_else(|| {
            error!(NotFound, "the audit log has no such entry", "read the report again")
        })?;
        let named = narrow_rule(&entry).filter(|named| named == shown);
        let Some((label, pattern)) = named.as_ref().and_then(|it| it.calls.split_once('/')) else {
            bail!(InvalidRequest, "that entry does not name this rule", "read the report again");
        };
        let rule = NewRule::new(Effect::Allow, label.parse()?, pattern)
            .with_conditions(entry.would_allow_where)
            .with_only(entry.would_allow_only)
            .with_profile(entry.profile)
            .with_workspace(entry.workspace);
        self.rule_editor.make(rule).await
    }

    async fn entry(&self, id: i64) -> Result<Option<AuditEntry>> {
        let found = self.store.read_audit(id..id.saturating_add(1), 1).await?;
        Ok(found.and_then(|(mut entries, _)| entries.pop()))
    }
}
