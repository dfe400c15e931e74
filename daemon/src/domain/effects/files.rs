//! One file or directory that a call reaches, with all that rules ask about it.

use std::path::{Path, PathBuf};

use gatepost_proto::Concern;

use super::{
    Contents, Narrowing, Site, Word, Zone, globs, is_among,
    path::{self, Place},
    sensitive,
    word::{self, mark},
};

const MAX_PATH_BYTES: usize = 4096;
const DEVICES: &str = "- /dev/null /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/zero /dev/random /dev/urandom \
    /dev/fd/0 /dev/fd/1 /dev/fd/2 /dev/fd/63";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Access {
    /// Its name stands in code that Gatepost does not read, or in a path on another machine.
    Mentions,
    /// It is the program.
    Runs,
    WorksIn,
    /// Only names and sizes are read.
    Lists,
    /// The word may be no file at all.
    MayRead,
    Reads,
    /// An unknown program is given the word.
    MayWrite,
    Writes,
    Moves,
    Deletes,
}

/// How a program uses a path that it is given.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Reach {
    pub access: Access,
    /// It is present if the files below a directory are reached too.
    pub below: Option<Narrowing>,
}

#[derive(Debug)]
pub struct FileUse {
    pub access: Access,
    /// It is absolute, unless it starts with something computed.
    pub path: PathBuf,
    /// It is absent if the path is computed or cannot be followed.
    pub place: Option<Place>,
    pub zone: Zone,
    /// Whether it reaches only some of the files below a directory.
    pub is_partial: bool,
    pub contents: Contents,
    /// Whether it is hidden or steers an agent, so that an allow must name it to let it be written.
    pub is_protected: bool,
    pub concern: Option<Concern>,
    /// Outside the project, the temporary directory or the repository that it lies in.
    pub area: Option<PathBuf>,
}

impl Access {
    pub fn changes(self) -> bool {
        matches!(self, Self::Writes | Self::Moves | Self::Deletes)
    }

    pub fn alone(self) -> Reach {
        Reach { access: self, below: None }
    }

    pub fn with_all_below(self) -> Reach {
        Reach { access: self, below: Some(Narrowing::default()) }
    }

    /// The verb in a sentence such as "it reads PATH".
    fn verb(self) -> &'static str {
        match self {
            Self::Mentions => "may reach",
            Self::Runs => "runs",
            Self::WorksIn => "works in",
            Self::Lists => "looks at",
            Self::MayRead | Self::MayWrite => "names",
            Self::Reads => "reads",
            Self::Writes => "writes",
            Self::Moves => "moves",
            Self::Deletes => "deletes",
        }
    }
}

impl FileUse {
    /// For a path that is absolute and has no pattern.
    fn new(path: &Path, reach: &Reach, site: Site<'_>) -> Self {
        let is_looked_up =
            reach.access != Access::Mentions && path.as_os_str().len() <= MAX_PATH_BYTES;
        let place = is_looked_up.then(|| site.disk.place(path)).flatten();
        Self::at(path::lexical(path), place, reach, site)
    }

    /// What an argument stands for. Some tools take it as a pattern.
    pub fn of_text(text: &str, directory: &Path, reach: &Reach, site: Site<'_>) -> Vec<Self> {
        let plain = text.replace(mark::is_mark, "");
        let mut uses = vec![Self::new(&directory.join(&plain), reach, site)];
        if plain.contains('*') && reach.access != Access::Mentions {
            let pattern = Word(plain.chars().map(mark::of_pattern).collect());
            uses.extend(Self::of_word(&pattern, Some(directory), reach, site));
        }
        uses
    }

    pub fn is_directory(&self) -> bool {
        self.place.as_ref().is_some_and(|it| it.exists && it.is_directory)
    }

    /// Such as "reads ~/notes".
    pub fn in_words(&self, home: &Path) -> String {
        let path = path::with_tilde(&self.path, home);
        let path = gatepost_proto::text::excerpt(path.to_string_lossy().trim_end_matches('/'), 200);
        let some = if self.is_partial { " some files in" } else { "" };
        format!("{}{some} {}", self.access.verb(), if path.is_empty() { "/" } else { &path })
    }

    /// What its concern is, in words that follow its path.
    pub fn concern_in_words(&self) -> &'static str {
        match self.concern {
            Some(Concern::Secrets) => ", which may hold a secret",
            Some(Concern::StartUpFiles) => ", which a shell, git or an agent acts on later",
            Some(_) if self.place.is_none() => ", which is computed",
            Some(_) if self.zone == Zone::Project => ", which is the workspace or its history",
            Some(_) => ", which is a tree outside the workspace",
            None => "",
        }
    }

    /// What a word of a command stands for. `directory` is absent if it is computed.
    pub(super) fn of_word(
        word: &Word,
        directory: Option<&Path>,
        reach: &Reach,
        site: Site<'_>,
    ) -> Vec<Self> {
        if word.is_empty() || is_among(DEVICES, word) {
            return Vec::new();
        }
        let path = directory.unwrap_or(Path::new("\u{2026}")).join(&**word);
        // An empty name would leave the directory that it lies in.
        let may_be_above = reach.access == Access::Deletes
            && word
                .split('/')
                .any(|name| !name.is_empty() && name.trim_matches(mark::NAME).is_empty());
        if word.is_computed() || !path.is_absolute() || may_be_above {
            let is_rooted = word.starts_with(mark::ALL_COMPUTED);
            let path = if is_rooted { PathBuf::from(&**word) } else { path };
            return vec![Self::at(word::shown(&path.to_string_lossy()).into(), None, reach, site)];
        }
        let stand_in = if word.is_pattern() { mark::STAR } else { '0' };
        let path = PathBuf::from(path.to_string_lossy().replace(mark::NAME, &stand_in.to_string()));
        if !word.is_pattern() {
            return vec![Self::new(&path, reach, site)];
        }
        Self::of_pattern(&path, reach, site)
    }

    fn of_pattern(pattern: &Path, reach: &Reach, site: Site<'_>) -> Vec<Self> {
        let start = globs::fixed_start(pattern);
        let name = pattern.file_name().unwrap_or_default().to_string_lossy();
        let is_all_of_start =
            pattern.parent() == Some(&start) && name.trim_matches(mark::STAR).is_empty();
        if is_all_of_start && reach.access == Access::Deletes && reach.below.is_some() {
            return vec![Self::new(&start, reach, site)];
        }
        let as_written = PathBuf::from(word::shown(&pattern.to_string_lossy()));
        let leaves_start =
            pattern.strip_prefix(&start).is_ok_and(|rest| rest.iter().any(|it| it == ".."));
        if let Some(matches) = globs::matches(pattern, site.disk) {
            // An earlier part may yet make files that match, so the pattern's own place counts too.
            let own = if leaves_start { as_written } else { start.join(word::shown(&name)) };
            let own = Self::new(&own, reach, site);
            return matches.iter().map(|it| Self::new(it, reach, site)).chain([own]).collect();
        }
        if leaves_start {
            return vec![Self::at(as_written, None, reach, site)];
        }
        let mut below = reach.below.clone().unwrap_or_default();
        if below.includes.is_empty() {
            below.includes.extend(Some(word::shown(&name)).filter(|it| it != "*"));
        }
        below.skips_ignored |= pattern.to_string_lossy().contains(mark::UNIGNORED);
        // Each file is named to the program, so the usual hidden files of a project count as named.
        let reaches = |name: &str| {
            below.includes_name(name)
                && site.disk.place(&start.join(name)).is_some_and(|it| it.exists)
        };
        let is_protected = reach.access.changes()
            && [".git", ".github", "AGENTS.md", "CLAUDE.md"].into_iter().any(reaches);
        let is_secret = reach.access != Access::Lists
            && reach.below.is_none()
            && !below.skips_ignored
            && reaches(".env");
        let below = Some(below).filter(|_| reach.access != Access::Lists);
        let mut all = Self::new(&start, &Reach { below, ..*reach }, site);
        all.is_protected |= is_protected;
        all.concern = all.concern.or(is_secret.then_some(Concern::Secrets));
        vec![all]
    }

    fn at(path: PathBuf, place: Option<Place>, reach: &Reach, site: Site<'_>) -> Self {
        let is_file = place.as_ref().is_some_and(|it| it.exists && !it.is_directory);
        let below = reach.below.as_ref().filter(|_| !is_file);
        let contents = match (&place, below) {
            (Some(place), Some(below)) if place.is_directory => {
                site.disk.guarded_below(place, below)
            }
            _ => Contents::default(),
        };
        let reveals_secret = || {
            let tree = place.as_ref().filter(|it| it.is_directory && reach.access == Access::Reads);
            tree.zip(below).is_some_and(|(tree, below)| site.disk.reveals_secret_below(tree, below))
        };
        let real = place.as_ref().map_or(&[][..], |place| &place.in_workspace);
        let zone = real.iter().map(|it| site.zone_of(it).0).max();
        let holds_home = below.is_some() && real.iter().any(|it| site.home.starts_with(it));
        let zone = zone.filter(|_| !holds_home).unwrap_or(Zone::Elsewhere);
        // A link may bear the name that matters.
        let own_name = path
            .file_name()
            .map(Path::new)
            .filter(|_| real.first().is_some_and(|it| it.file_name() != path.file_name()));
        let own_name =
            own_name.filter(|_| place.as_ref().is_some_and(|it| it.readings == it.in_workspace));
        let rests =
            real.iter().chain(place.is_none().then_some(&path)).map(|it| site.zone_of(it).1);
        let rests = Vec::from_iter(rests.chain(own_name));
        let exists = place.as_ref().is_some_and(|it| it.exists);
        let circumstances =
            Circumstances { access: reach.access, below, real, rests: &rests, zone, exists, site };
        // Nothing in the temporary directory steers an agent, but git runs the hooks of a repository there.
        let is_protected =
            if zone == Zone::Temporary { sensitive::is_start_up_file } else { path::is_protected };
        let area = real.first().and_then(|real| match zone {
            Zone::Temporary => site.temporary.iter().find(|it| real.starts_with(it)).cloned(),
            Zone::Project => None,
            Zone::Elsewhere => site.disk.repository_of(real),
        });
        Self {
            access: reach.access,
            zone,
            is_partial: below.is_some_and(|it| !it.includes.is_empty()),
            contents,
            is_protected: rests.iter().any(|rest| is_protected(rest)),
            concern: circumstances
                .concern()
                .or_else(|| reveals_secret().then_some(Concern::Secrets)),
            area,
            path,
            place,
        }
    }
}

/// What a concern about one path follows from.
struct Circumstances<'a> {
    access: Access,
    below: Option<&'a Narrowing>,
    /// It is empty if the path is computed.
    real: &'a [PathBuf],
    /// Each of its spellings without the project, the home or the temporary directory.
    rests: &'a [&'a Path],
    zone: Zone,
    exists: bool,
    site: Site<'a>,
}

impl Circumstances<'_> {
    fn concern(&self) -> Option<Concern> {
        let is_start_up = || self.rests.iter().any(|rest| sensitive::is_start_up_file(rest));
        if self.is_grave_deletion() {
            Some(Concern::Deletion)
        } else if self.reaches_secret() {
            Some(Concern::Secrets)
        } else if self.access.changes() && self.zone != Zone::Temporary && is_start_up() {
            Some(Concern::StartUpFiles)
        } else {
            None
        }
    }

    fn is_grave_deletion(&self) -> bool {
        let Some(below) =
            self.below.filter(|_| matches!(self.access, Access::Deletes | Access::Moves))
        else {
            return self.access == Access::Deletes
                && self.zone == Zone::Project
                && self.rests.contains(&Path::new(".git"));
        };
        let is_deleted = self.access == Access::Deletes;
        let is_grave = |real: &PathBuf| {
            let mut kept = self.site.workspace.into_iter().chain([self.site.home]);
            match self.site.zone_of(real) {
                (Zone::Project, rest) if rest.as_os_str().is_empty() => below.includes_name(".git"),
                (Zone::Project, rest) => {
                    [".git", ".git/objects", ".git/refs"].iter().any(|it| rest == Path::new(it))
                }
                _ if kept.any(|it| it.starts_with(real)) => true,
                (Zone::Temporary, rest) => rest.as_os_str().is_empty() && below.includes.is_empty(),
                (Zone::Elsewhere, _) => is_deleted,
            }
        };
        self.real.is_empty() && is_deleted || self.real.iter().any(is_grave)
    }

    fn reaches_secret(&self) -> bool {
        if matches!(self.access, Access::Lists | Access::WorksIn | Access::Runs) {
            return false;
        }
        let is_sought = |glob: &String| {
            ["", "a"].iter().any(|it| sensitive::is_secret(glob.replace('*', it).as_ref()))
        };
        let is_below = self.below.is_some_and(|below| {
            let is_above = |it: &PathBuf| sensitive::is_above_secrets(it, self.site.home);
            below.includes.iter().any(is_sought)
                || below.includes.is_empty()
                    && !below.skips_hidden
                    && self.real.iter().any(is_above)
        });
        // A word such as `process.env` is more likely no file, unless there is one.
        let is_file = self.exists
            || !matches!(self.access, Access::Mentions | Access::MayRead | Access::MayWrite);
        let is_hidden =
            |rest: &Path| rest.iter().any(|name| name.to_string_lossy().starts_with('.'));
        is_below
            || self
                .rests
                .iter()
                .any(|rest| sensitive::is_secret(rest) && (is_file || is_hidden(rest)))
    }
}
