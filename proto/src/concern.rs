use std::fmt;

/// A kind of harm that a call may do. A condition names one as `call involves WORD`, and the careful
/// set has one ask rule for each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Concern {
    /// It deletes the workspace, its `.git`, a tree outside it, or a tree at a computed path.
    Deletion,
    /// It overwrites or deletes what a remote repository has.
    ForcedPush,
    /// It has git throw away changes or commits.
    DiscardedWork,
    /// It reaches a key, a cloud credential or a `.env` file.
    Secrets,
    /// It writes a shell's start-up file, a git hook or an agent's settings.
    StartUpFiles,
    /// It runs code that it has just downloaded.
    DownloadedCode,
    /// It runs something as another user.
    Sudo,
}

impl Concern {
    /// All of them.
    pub const ALL: [Self; 7] = [
        Self::Deletion,
        Self::ForcedPush,
        Self::DiscardedWork,
        Self::Secrets,
        Self::StartUpFiles,
        Self::DownloadedCode,
        Self::Sudo,
    ];

    /// The one that conditions call by this word.
    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|concern| concern.word() == word)
    }

    /// Its word in a condition.
    pub fn word(self) -> &'static str {
        match self {
            Self::Deletion => "deletion",
            Self::ForcedPush => "forced-push",
            Self::DiscardedWork => "discarded-work",
            Self::Secrets => "secrets",
            Self::StartUpFiles => "start-up-files",
            Self::DownloadedCode => "downloaded-code",
            Self::Sudo => "sudo",
        }
    }

    /// The condition that tests it.
    pub fn condition(self) -> String {
        format!("call involves {self}")
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.word())
    }
}
