//! Rows that hold no secret.

use gatepost_proto::{Error, Name, Result};
use jiff::Timestamp;
use rusqlite::OptionalExtension;

use super::Store;
use crate::domain::{Catalog, Digest, Root, Rule};

/// The most recently written catalogs of a label are kept.
const MAX_WORKSPACES: u32 = 256;

/// A catalog is also bound to the sign-in, by being forgotten when that changes.
#[derive(Clone)]
pub struct CatalogKey {
    pub label: Name,
    pub workspace: String,
    pub identity: Digest,
}

impl Store {
    /// The issuer that this configured client belongs to: `issuer` itself, the first time.
    pub async fn bind_client(&self, label: &Name, client: Digest, issuer: &str) -> Result<String> {
        let sql = "INSERT INTO client_issuers (label, client, issuer) VALUES (?1, ?2, ?3)
                   ON CONFLICT DO UPDATE SET client = ?2, issuer = iif(client = ?2, issuer, ?3)
                   RETURNING issuer";
        let row = (label.to_string(), client.to_string(), issuer.to_owned());
        self.database.run(move |db| db.query_row(sql, row, |row| row.get(0))).await
    }

    pub async fn rules(&self) -> Result<Vec<Rule>> {
        let sql = "SELECT record FROM rules ORDER BY rowid";
        let read =
            self.database.run(|db| db.prepare(sql)?.query_map([], |row| row.get(0))?.collect());
        let records: Vec<String> = read.await?;
        // Each tool of each rule has its pin worked out, which is done beside the daemon's other work.
        let parse = move || records.iter().map(|record| serde_json::from_str(record)).collect();
        let parsed: serde_json::Result<_> =
            tokio::task::spawn_blocking(parse).await.map_err(Error::internal)?;
        parsed.map_err(Error::internal)
    }

    /// Deletes some rules and adds others, all or nothing.
    pub async fn replace_rules(&self, old: Vec<String>, new: &[Rule]) -> Result<()> {
        let record = |rule: &Rule| {
            serde_json::to_string(rule)
                .map(|record| (rule.id.clone(), rule.label.to_string(), record))
        };
        let new: Vec<_> =
            new.iter().map(record).collect::<Result<_, _>>().map_err(Error::internal)?;
        let replace = move |db: &mut rusqlite::Connection| {
            let transaction = db.transaction()?;
            for id in old {
                transaction.execute("DELETE FROM rules WHERE id = ?1", [id])?;
            }
            for row in new {
                transaction
                    .execute("INSERT INTO rules (id, label, record) VALUES (?1, ?2, ?3)", row)?;
            }
            transaction.commit()
        };
        self.database.run(replace).await
    }

    /// The last good copy of a fetched policy, and when it was fetched.
    pub async fn policy(&self, url: &Root) -> Result<Option<(Timestamp, String)>> {
        let sql = "SELECT fetched_at, document FROM policies WHERE url = ?1";
        let key = policy_key(url);
        let read = self.database.run(|db| db.query_row(sql, [key], |it| it.try_into()).optional());
        let row: Option<(i64, String)> = read.await?;
        Ok(row.and_then(|(at, document)| Some((Timestamp::from_second(at).ok()?, document))))
    }

    pub async fn put_policy(&self, url: &Root, at: Timestamp, document: String) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO policies (url, fetched_at, document) VALUES (?1, ?2, ?3)";
        let row = (policy_key(url), at.as_second(), document);
        self.database.run(move |db| db.execute(sql, row)).await.map(drop)
    }

    /// A record that cannot be read is as good as none: the server is asked again.
    pub async fn catalog(&self, key: CatalogKey) -> Result<Option<Catalog>> {
        let sql =
            "SELECT record FROM catalogs WHERE label = ?1 AND workspace = ?2 AND identity = ?3";
        let key = (key.label.to_string(), key.workspace, key.identity.to_string());
        let record: Option<String> =
            self.database.run(|db| db.query_row(sql, key, |row| row.get(0)).optional()).await?;
        Ok(record.and_then(|record| serde_json::from_str(&record).ok()))
    }

    pub async fn put_catalog(&self, key: CatalogKey, catalog: &Catalog) -> Result<()> {
        let record = serde_json::to_string(catalog).map_err(Error::internal)?;
        let put = move |db: &mut rusqlite::Connection| {
            db.execute(
                "INSERT OR REPLACE INTO catalogs (label, workspace, identity, record) VALUES (?1, ?2, ?3, ?4)",
                (&*key.label, key.workspace, key.identity.to_string(), record),
            )?;
            db.execute(
                "DELETE FROM catalogs WHERE rowid IN
                 (SELECT rowid FROM catalogs WHERE label = ?1 ORDER BY rowid DESC LIMIT -1 OFFSET ?2)",
                (&*key.label, MAX_WORKSPACES),
            )
        };
        self.database.run(put).await.map(drop)
    }

    /// The one that was written last, for whichever workspace.
    pub async fn latest_catalog(&self, label: &Name, identity: Digest) -> Result<Option<Catalog>> {
        let sql =
            "SELECT record FROM catalogs WHERE label = ?1 AND identity = ?2 ORDER BY rowid DESC";
        let key = (label.to_string(), identity.to_string());
        let read = move |db: &mut rusqlite::Connection| {
            let record: Option<String> = db.query_row(sql, key, |row| row.get(0)).optional()?;
            Ok(record.and_then(|record| serde_json::from_str(&record).ok()))
        };
        self.database.run(read).await
    }

    pub async fn has_catalog(&self, label: &Name, identity: Digest) -> Result<bool> {
        let sql = "SELECT count(*) > 0 FROM catalogs WHERE label = ?1 AND identity = ?2";
        let key = (label.to_string(), identity.to_string());
        self.database.run(|db| db.query_row(sql, key, |row| row.get(0))).await
    }

    /// Each is its label, its aspect, a digest of its settings and its error as JSON.
    pub async fn failures(&self) -> Result<Vec<(String, String, String, String)>> {
        let sql = "SELECT label, aspect, settings, record FROM failures";
        self.database
            .run(|db| db.prepare(sql)?.query_map([], |row| row.try_into())?.collect())
            .await
    }

    pub async fn set_failure(
        &self,
        label: &Name,
        aspect: &'static str,
        failure: Option<(String, Error)>,
    ) -> Result<()> {
        let label = label.to_string();
        let set = move |db: &mut rusqlite::Connection| match failure {
            None => {
                db.execute("DELETE FROM failures WHERE label = ?1 AND aspect = ?2", (label, aspect))
            }
            Some((settings, error)) => db.execute(
                "INSERT OR REPLACE INTO failures VALUES (?1, ?2, ?3, ?4)",
                (label, aspect, settings, serde_json::to_string(&error).unwrap_or_default()),
            ),
        };
        self.database.run(set).await.map(drop)
    }

    pub async fn forget_catalogs(&self, label: &Name) -> Result<()> {
        let (sql, label) = ("DELETE FROM catalogs WHERE label = ?1", label.to_string());
        self.database.run(|db| db.execute(sql, [label])).await.map(drop)
    }

    /// Leaves nothing for a later label of the same name to inherit.
    pub async fn forget_label(&self, label: &Name) -> Result<()> {
        let label = label.to_string();
        let forget = move |db: &mut rusqlite::Connection| {
            let transaction = db.transaction()?;
            transaction.execute(
                "DELETE FROM sealed WHERE kind IN ('tokens', 'refreshing', 'registration') AND name = ?1",
                [&label],
            )?;
            for table in ["client_issuers", "catalogs"] {
                transaction.execute(&format!("DELETE FROM {table} WHERE label = ?1"), [&label])?;
            }
            transaction.commit()
        };
        self.database.run(forget).await
    }
}

/// The URL's query may hold a key.
fn policy_key(url: &Root) -> String {
    Digest::of([url.url().as_str()]).to_string()
}
