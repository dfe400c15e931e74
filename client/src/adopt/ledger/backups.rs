//! Where the backups of agents' files are. Releases up to 0.3 left most of them beside their files.

use std::path::{Path, PathBuf};

use gatepost_proto::Result;

use super::Ledger;
use crate::{adopt::change::free_name, agents::Host, documents, files};

impl Ledger {
    /// The agent's backups that lie beside their files.
    pub fn exposed_backups(&self, host: Host) -> Vec<&Path> {
        let changes = 0..self.made.changes.len();
        changes.filter_map(|index| self.exposed_backup(index, host)).collect()
    }

    /// The record changes between the copy and the removal, so it always names a backup that exists.
    pub fn move_backups(&mut self, host: Host) -> Result<()> {
        for index in 0..self.made.changes.len() {
            let Some(old) = self.exposed_backup(index, host).map(Path::to_owned) else { continue };
            let Some(content) = documents::read(&old)? else { continue };
            let new = free_name(&self.backups_of(host), &self.made.changes[index].file);
            files::replace(&new, &content)?;
            self.made.changes[index].backup = Some(new);
            self.save()?;
            files::remove(&old)?;
        }
        Ok(())
    }

    pub(super) fn backups_of(&self, host: Host) -> PathBuf {
        self.backups.join(host.to_string())
    }

    fn exposed_backup(&self, index: usize, host: Host) -> Option<&Path> {
        let change = self.made.changes.get(index).filter(|change| change.host == host)?;
        let is_beside = |backup: &&Path| backup.parent() == change.file.parent() && backup.exists();
        change.backup.as_deref().filter(is_beside)
    }
}
