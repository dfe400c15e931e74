//! Finding an entry by the words that are shown for it.

use crate::AuditEntry;

impl AuditEntry {
    /// Whether each of the words, in any case, is part of what the entry tells.
    pub fn has_words(&self, words: &str) -> bool {
        let mut told = vec![self.action_in_words(), self.ending_in_words()];
        told.extend(self.server.iter().chain(&self.profile).map(ToString::to_string));
        let texts = [&self.tool, &self.client, &self.rule, &self.reason, &self.detail];
        told.extend(texts.into_iter().flatten().cloned());
        told.extend(self.workspace.iter().map(|it| it.display().to_string()));
        told.extend(self.arguments.iter().map(|it| it.get().to_owned()));
        if let Some(it) = &self.summary {
            let lists = [&it.written, &it.deleted, &it.read, &it.named, &it.hosts, &it.targets];
            told.extend(lists.into_iter().flatten().cloned());
            told.extend(it.commands.iter().filter_map(|command| command.risk.clone()));
        }
        let told = told.join("\n").to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| told.contains(word))
    }
}
