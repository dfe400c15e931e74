//! The rows of the audit log, kept within their age and size.

use std::{ops::Range, sync::Arc};

use gatepost_proto::{AuditEntry, Result};
use rusqlite::Connection;

use super::Store;

/// Few enough that a long search keeps no token waiting.
const PAGE: u32 = 1000;
/// The file never shrinks, so room is made this often within a large batch.
const PART: usize = 128;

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
            let mut size: i64 =
                transaction.query_row("SELECT audit_bytes FROM store", [], |row| row.get(0))?;
            for part in entries.chunks(PART) {
                size = trim(&transaction, size + put(&transaction, part)?, oldest, max_bytes)?;
            }
            transaction.execute("UPDATE store SET audit_bytes = ?1", [size])?;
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

/// What a record takes in the file, with its key and its share of the slack in a page.
fn room(length: i64) -> i64 {
    length + length / 16 + 16
}

/// Gives how much the log has grown. A trigger that counted would double the cost of each row.
fn put(db: &Connection, entries: &[Arc<AuditEntry>]) -> rusqlite::Result<i64> {
    let mut insert = db.prepare("INSERT INTO audit VALUES (?1, ?2) ON CONFLICT DO NOTHING")?;
    let mut delete =
        db.prepare("DELETE FROM audit WHERE id = ?1 RETURNING octet_length(record)")?;
    let mut growth = 0;
    for entry in entries {
        let record = serde_json::to_string(entry).unwrap_or_default();
        if insert.execute((entry.id, &record))? == 0 {
            growth -= room(delete.query_row([entry.id], |row| row.get(0))?);
            insert.execute((entry.id, &record))?;
        }
        growth += room(record.len() as i64);
    }
    Ok(growth)
}

/// Gives the size that is left.
fn trim(db: &Connection, mut size: i64, oldest: i64, max_bytes: i64) -> rusqlite::Result<i64> {
    let mut select = db.prepare("SELECT id, octet_length(record) FROM audit ORDER BY id")?;
    let mut first_kept = i64::MAX;
    for row in select.query_map([], |row| row.try_into())? {
        let (id, length): (i64, i64) = row?;
        if id >= oldest && size <= max_bytes {
            first_kept = id;
            break;
        }
        size -= room(length);
    }
    db.execute("DELETE FROM audit WHERE id < ?1", [first_kept])?;
    Ok(size)
}
