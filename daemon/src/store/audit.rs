//! The rows of the audit log, kept within their age and size.

use std::{ops::Range, sync::Arc};

use gatepost_proto::{AuditEntry, Result};
use rusqlite::Connection;

use super::Store;

/// Few enough that a long search keeps no token waiting.
const PAGE: u32 = 1000;

impl Store {
    /// Adds or updates the entries. Then it drops those below `oldest`, and more until the rest fit.
    pub async fn write_audit(
        &self,
        entries: Vec<Arc<AuditEntry>>,
        oldest: i64,
        max_bytes: i64,
    ) -> Result<()> {
        let write = move |db: &mut Connection| {
            let transaction = db.transaction()?;
            let put = "INSERT INTO audit (id, record) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2";
            let mut put = transaction.prepare(put)?;
            for entry in entries {
                put.execute((entry.id, serde_json::to_string(&entry).unwrap_or_default()))?;
            }
            drop(put);
            transaction.execute("DELETE FROM audit WHERE id < ?1", [oldest])?;
            let trim = "DELETE FROM audit WHERE id = (SELECT min(id) FROM audit)
                        AND (SELECT audit_bytes FROM store) > ?1";
            let mut trim = transaction.prepare(trim)?;
            while trim.execute([max_bytes])? > 0 {}
            drop(trim);
            transaction.commit()
        };
        self.database.run(write).await
    }

    /// The newest entries with these ids, newest first, and the lowest id among them.
    pub async fn read_audit(&self, ids: Range<i64>) -> Result<Option<(Vec<AuditEntry>, i64)>> {
        let read = move |db: &mut Connection| {
            let sql =
                "SELECT id, record FROM audit WHERE id >= ?1 AND id < ?2 ORDER BY id DESC LIMIT ?3";
            let mut select = db.prepare(sql)?;
            let rows = select.query_map((ids.start, ids.end, PAGE), |row| row.try_into())?;
            let rows: Vec<(i64, String)> = rows.collect::<rusqlite::Result<_>>()?;
            let entries = rows.iter().filter_map(|(_, record)| serde_json::from_str(record).ok());
            Ok(rows.last().map(|&(lowest, _)| (entries.collect(), lowest)))
        };
        self.database.run(read).await
    }
}
