//! The files that a call names in arguments that are no commands, and what its tool does with them.

use std::path::{Path, PathBuf};

use gatepost_proto::{Class, built_in::Shared};
use url::Url;

use super::Lookup;
use crate::domain::{
    arguments::{Argument, Found, NamedFile, words_of},
    base::is_among,
    call::Call,
    effects::{Access, FileUse, Narrowing, Reach, Site},
    policy::offer,
};

const MAX_LOOKED_UP: usize = 1024;
const LISTING: &str = "dir directories find glob info list ls stat status tree";
const SEARCHING: &str = "archive compress copy cp grep many pack search sync tar upload zip";
const READING: &str = "cat describe diff fetch get log open query read show view";
const MOVING: &str = "move mv rename";
const DELETING: &str = "clean delete erase purge remove rm trash unlink";
const WRITING: &str =
    "add append apply chmod create edit insert mkdir patch put replace save set touch update write";
const DESTINATIONS: &str = "dest destination dst new out output target to";

pub fn named_by(call: &Call, lookup: &Lookup, usual: &Path, site: Site<'_>) -> Vec<NamedFile> {
    let leaves = call.arguments.leaves();
    let commands = offer::command_arguments(call);
    let texts = leaves.iter().filter(|(name, _)| !commands.contains(name));
    let mut texts = Vec::from_iter(
        texts.filter_map(|(name, leaf)| Some((name.clone(), leaf.as_text()?.to_owned()))),
    );
    texts.retain(|(name, text)| may_be_path(name, text, call.hosted.shared));
    texts.extend(
        call.params
            .read::<String>("uri")
            .filter(|it| it.starts_with("file:"))
            .map(|uri| (Argument::named("uri"), uri)),
    );
    let tool = Tool::of(call, lookup.class);
    if tool.is_own_search && !texts.iter().any(|(name, _)| name.names_path()) {
        texts.push((Argument::named("path"), usual.to_string_lossy().into_owned()));
    }
    let own_bases =
        texts.iter().filter(|(name, text)| offer::is_base(name) && Path::new(text).is_absolute());
    let mut bases = Vec::from_iter(own_bases.map(|(_, text)| PathBuf::from(text)).take(4));
    if bases.is_empty() {
        bases.extend(
            [usual.to_owned()].into_iter().chain(lookup.server_directories.iter().cloned()),
        );
    }
    let mut files = Vec::new();
    for (argument, text) in &texts {
        let text = plain(text, site.home);
        let is_guess = !Path::new(&text).is_absolute();
        for base in &bases[..if is_guess { bases.len() } else { 1 }] {
            let reach = if files.len() < MAX_LOOKED_UP {
                tool.reach(argument, &text, call)
            } else {
                Access::Mentions.alone()
            };
            let uses = FileUse::of_text(&text, base, &reach, site);
            files.extend(uses.into_iter().map(|file| NamedFile {
                argument: argument.clone(),
                file,
                is_guess,
            }));
        }
    }
    files
}

/// Prose that has a path in it is none.
fn may_be_path(name: &Argument, text: &str, shared: Option<Shared>) -> bool {
    let text = text.trim();
    let is_rooted =
        Path::new(text).is_absolute() || text.starts_with("~/") || text.starts_with("file:");
    match shared {
        _ if text.is_empty() || text.len() > 4096 || text.contains('\n') => false,
        Some(Shared::Read | Shared::Edit) => name.names_path(),
        Some(Shared::Fetch) => text.starts_with("file:"),
        Some(Shared::Shell) => false,
        None if name.names_path() => true,
        None if offer::is_prose(name) || is_filter(name) => is_rooted && !text.contains(' '),
        None => is_rooted || !text.contains("://") && (!text.contains(' ') || name.may_name_path()),
    }
}

/// Servers and agents trim a path, take its quotes off, and know the home and `file:` URLs.
pub fn plain(text: &str, home: &Path) -> String {
    let text = text.trim().trim_matches(['"', '\'']).trim_start_matches('@');
    let from_url = || Url::parse(text).ok().filter(|it| it.scheme() == "file")?.to_file_path().ok();
    let in_home = text.strip_prefix('~').filter(|it| it.is_empty() || it.starts_with('/'));
    let path = in_home.map(|rest| home.join(rest.trim_start_matches('/'))).or_else(from_url);
    path.map_or_else(|| text.to_owned(), |it| it.to_string_lossy().into_owned())
}

/// What a tool's name and class say of how it uses its paths.
pub struct Tool {
    access: Access,
    reaches_below: bool,
    /// It is an agent's own search, which is ripgrep and starts in the agent's directory.
    is_own_search: bool,
}

impl Tool {
    pub fn of(call: &Call, class: Class) -> Self {
        let words = Vec::from_iter(
            call.aliases
                .iter()
                .filter(|_| call.hosted.shared.is_some())
                .chain([&call.tool])
                .flat_map(|it| words_of(it)),
        );
        let says = |verbs: &str| words.iter().any(|word| is_among(verbs, word));
        let (access, reaches_below) = match call.hosted.shared {
            Some(Shared::Read | Shared::Fetch) => (Access::Reads, false),
            _ if class == Class::Read && (says(DELETING) || says(MOVING) || says(WRITING)) => {
                (Access::Reads, false)
            }
            _ if says(DELETING) => (Access::Deletes, true),
            _ if says(MOVING) => (Access::Moves, true),
            _ if says(WRITING) => (Access::Writes, false),
            _ if says(SEARCHING) => (Access::Reads, true),
            _ if says(READING) && !says("info") => (Access::Reads, false),
            _ if says(LISTING) => (Access::Lists, false),
            _ if class == Class::Read => (Access::Reads, false),
            _ => (Access::MayWrite, false),
        };
        let is_own_search = call.label == gatepost_proto::Name::host()
            && is_among("Grep grep grep_search rg search_file_content", &call.tool);
        Self { access, reaches_below, is_own_search }
    }

    pub fn reach(&self, argument: &Argument, text: &str, call: &Call) -> Reach {
        let is_destination = argument
            .keys()
            .last()
            .is_some_and(|key| words_of(&key.name).any(|it| is_among(DESTINATIONS, &it)));
        match self.access {
            // A word that is not named as a path is more likely an id or a name.
            _ if !argument.may_name_path() && !text.contains(['/', '.']) => Access::MayRead.alone(),
            _ if offer::is_base(argument)
                && !(self.reaches_below && self.access == Access::Reads) =>
            {
                Access::WorksIn.alone()
            }
            Access::Reads | Access::Moves
                if is_destination && self.reaches_below && !self.is_own_search =>
            {
                Access::Writes.alone()
            }
            access if self.is_own_search => Reach { access, below: Some(narrowing(call)) },
            access if self.reaches_below => access.with_all_below(),
            access => access.alone(),
        }
    }
}

fn is_filter(name: &Argument) -> bool {
    is_among("glob include include_pattern type", &name.to_string())
}

fn narrowing(call: &Call) -> Narrowing {
    let texts = |names: &str| {
        let found = names.split(' ').flat_map(|name| call.arguments.find(&Argument::named(name)));
        Vec::from_iter(found.filter_map(|it| {
            if let Found::Value(value) = it { Some(value.text.clone()) } else { None }
        }))
    };
    let globs = texts("glob include include_pattern");
    // One text may hold several globs.
    let each = globs
        .iter()
        .flat_map(|it| it.split_whitespace())
        .flat_map(|it| it.split(move |c| c == ',' && !it.contains('{')));
    let includes =
        Vec::from_iter(each.filter(|it| !it.starts_with('!') && !it.is_empty()).map(str::to_owned));
    let skips_ignored = includes.is_empty() && !texts("no_ignore").iter().any(|it| it != "false");
    Narrowing { includes, types: texts("type"), skips_ignored, ..Narrowing::default() }
}
