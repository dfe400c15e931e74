//! Reading the audit log from its older end, a page at a time.

use gatepost_proto::{AuditEntry, Result};
use rusqlite::Connection;

use super::Store;

/// Copying so much keeps no token and no approved call waiting.
const PAGE_BYTES: usize = 256 * 1024;

/// Entries as they are stored, so that they can be decoded while the store is free.
pub struct AuditPage {
    records: Vec<(i64, String)>,
    /// The id with which the next page starts, if there is one.
    pub next: Option<i64>,
}

impl AuditPage {
    /// Oldest first.
    pub fn entries(&self) -> impl Iterator<Item = AuditEntry> {
        self.records.iter().filter_map(|(id, record)| {
            Some(AuditEntry { id: *id, ..serde_json::from_str(record).ok()? })
        })
    }
}

impl Store {
    pub async fn audit_from(&self, id: i64) -> Result<AuditPage> {
        let read = move |db: &mut Connection| {
            let mut select =
                db.prepare("SELECT id, record FROM audit WHERE id >= ?1 ORDER BY id")?;
            let (mut records, mut bytes) = (Vec::new(), 0);
            for row in select.query_map([id], |row| row.try_into())? {
                let (id, record): (i64, String) = row?;
                if bytes >= PAGE_BYTES {
                    return Ok(AuditPage { records, next: Some(id) });
                }
                bytes += record.len();
                records.push((id, record));
            }
            Ok(AuditPage { records, next: None })
        };
        self.database.run(read).await
    }
}
