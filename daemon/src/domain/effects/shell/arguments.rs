//! What a program does with each of its words, by the word's role.

use std::{path::Path, sync::Arc};

use gatepost_proto::Concern;

use super::{
    Reader,
    parameters::setting,
    scope::{Scope, joined},
};
use crate::domain::effects::{
    Access, CallEffect, Does, FileUse, Lines, Narrowing, Reach, Step, UNCLEAR_URL, Word, Zone,
    is_among,
    programs::{Argument, Reading, Role, is_like, scripts},
    web,
    word::mark,
};

pub const RUNS_DOWNLOAD: CallEffect =
    CallEffect::Harm { why: "runs code that it downloads", concern: Some(Concern::DownloadedCode) };
pub const COMPUTED: CallEffect = CallEffect::Unknown("a word of it is computed");
/// No further word of a text in another language is tried as a path.
const MAX_MENTIONS: usize = 64;

impl Reader<'_> {
    pub(super) fn step_of(&mut self, reading: &Reading, scope: &Scope) -> Step {
        let mut inner = scope.clone();
        let mut step = Step {
            invocation: reading.invocation.clone(),
            directory: None,
            global_effects: Vec::new(),
            effects: Vec::new(),
        };
        for argument in reading.arguments.iter().filter(|it| it.role == Role::Directory) {
            step.global_effects.extend(self.files(
                &argument.word,
                inner.directory.as_deref(),
                &Access::WorksIn.alone(),
            ));
            inner.directory = joined(&inner, &argument.word).map(|whole| {
                self.site
                    .disk
                    .place(&whole)
                    .and_then(|it| it.readings.into_iter().next())
                    .unwrap_or(whole)
            });
        }
        step.directory = inner.directory;
        let directory = step.directory.as_deref();
        let takes_any_words = reading.has(|entry| entry.any_words);
        let narrowing = narrowing(reading);
        for argument in &reading.arguments {
            let effects = self.effects_of(argument, reading, &narrowing, directory);
            match argument.is_global {
                true => step.global_effects.extend(effects),
                false => step.effects.extend(effects),
            }
        }
        let is_unclear = |it: &Argument| {
            it.word.may_be_options()
                && (it.is_operand()
                    || !it.word.starts_with(mark::COMPUTED)
                    || it.word.contains(mark::WORDS))
        };
        let has_computed_option =
            reading.invocation.options.iter().any(|it| it.0.contains(mark::is_mark));
        if !takes_any_words && (has_computed_option || reading.arguments.iter().any(is_unclear)) {
            step.effects.push(COMPUTED);
        }
        let names_file = |it: &Argument| {
            it.is_operand()
                && !matches!(it.role, Role::Text | Role::Name | Role::Any | Role::Url | Role::Login)
                && !it.role.is_program()
        };
        if let Some(role) = reading.facts.here.filter(|_| !reading.arguments.iter().any(names_file))
        {
            let here = Argument { role, word: Word::new("."), is_global: false, option: None };
            step.effects.extend(self.effects_of(&here, reading, &narrowing, directory));
        }
        step.effects.extend(reading.remote_hosts());
        step.effects.extend(self.effects_of_unknown(reading, directory));
        step.global_effects.extend(reading.global_harm.map(|it| harm(it.why, it.concern)));
        step.global_effects.extend(reading.invocation.is_ambiguous.then_some(CallEffect::Unknown(
            "it has an option that Gatepost does not know before its subcommand",
        )));
        if reading.invocation.does == Does::Harm {
            // A repository in the temporary directory holds no work of the person's.
            let is_scratch = directory.is_some_and(|it| self.site.zone_of(it).0 == Zone::Temporary);
            let is_local =
                |it: &Concern| matches!(it, Concern::DiscardedWork | Concern::StartUpFiles);
            let is_global =
                reading.invocation.options.iter().any(|it| is_among("--global --system", &it.0));
            step.effects.push(harm(
                reading.facts.why,
                reading.facts.concern.filter(|it| !is_scratch || is_global || !is_local(it)),
            ));
        }
        step
    }

    fn effects_of(
        &mut self,
        argument: &Argument,
        reading: &Reading,
        narrowing: &Narrowing,
        directory: Option<&Path>,
    ) -> Vec<CallEffect> {
        let word = &argument.word;
        let checked =
            |is_plain: fn(&str) -> bool| !word.is_computed() && is_plain(&word.to_string());
        let reach = match argument.role {
            Role::List => Access::Lists.alone(),
            Role::Read => Access::Reads.alone(),
            Role::Write => Access::Writes.alone(),
            Role::Delete => Access::Deletes.alone(),
            Role::Search => Reach { access: Access::Reads, below: Some(narrowing.clone()) },
            Role::Rewrite => Reach { access: Access::Writes, below: Some(narrowing.clone()) },
            Role::DeleteTree => Access::Deletes.with_all_below(),
            Role::Move => Access::Moves.with_all_below(),
            Role::Destination => return self.destination(argument, reading, directory),
            Role::Any if reading.has(|entry| entry.any_words) => return Vec::new(),
            Role::Any if reading.invocation.does == Does::Harm => {
                return self.perhaps_file(word, Access::MayWrite, directory);
            }
            Role::Any => return self.perhaps_file(word, Access::MayRead, directory),
            Role::Name if word.is_computed() => return vec![COMPUTED],
            Role::Name => {
                let code = word.contains(' ').then(|| CallEffect::Code(word.to_string().into()));
                let is_path = word.starts_with(['/', '.']);
                let file = if is_path {
                    self.files(word, directory, &Access::MayRead.alone())
                } else {
                    Vec::new()
                };
                return file.into_iter().chain(code).collect();
            }
            Role::Data => {
                let file = word.split_once(['@', '<']).filter(|(name, _)| {
                    name.is_empty() || name.ends_with('=') || !name.contains([' ', '=', '{', ':'])
                });
                return match file {
                    Some((_, file)) => self.files(
                        &Word::new(file.split(';').next().unwrap_or_default()),
                        directory,
                        &Access::Reads.alone(),
                    ),
                    None => Vec::from_iter(word.is_computed().then_some(COMPUTED)),
                };
            }
            Role::Url => return self.url(word, directory),
            Role::Login => return contact(word, web::host_in_login),
            Role::SshSetting => return ssh_setting(word),
            Role::Script if is_among("- /dev/stdin", word) => return Vec::new(),
            Role::Script => return self.script_file(Some(word), directory),
            Role::Sed if checked(scripts::sed_only_prints) => return Vec::new(),
            Role::Awk if checked(scripts::awk_only_prints) => return Vec::new(),
            Role::Jq if checked(scripts::jq_only_prints) => return Vec::new(),
            Role::Code | Role::Sed | Role::Awk | Role::Jq => {
                return [code(word), self.mentions(word, directory)].concat();
            }
            Role::Setting => {
                let key = word.split('=').next().unwrap_or_default();
                let mut harmless =
                    reading.entries.iter().flat_map(|it| it.harmless_settings.split_whitespace());
                let is_harmless =
                    harmless.any(|glob| is_like(glob, if glob.contains('=') { word } else { key }));
                return Vec::from_iter((!is_harmless).then_some(CallEffect::RunsAnything(
                    "it has a setting that may run any command",
                )));
            }
            Role::Assignment => {
                return Vec::from_iter(
                    word.as_assignment().map(|(name, value)| setting(name, value)),
                );
            }
            _ => return Vec::new(),
        };
        let effects = self.files(word, directory, &reach);
        let is_remote_source = argument.role == Role::Search
            && argument.is_operand()
            && reading.remote_path(word).is_some();
        // No local file is read, but a copy of a secret or of a protected name must still ask.
        if is_remote_source
            && !word.is_computed()
            && effects.iter().all(|it| it.concern().is_none())
        {
            return self.files(word, directory, &Access::Mentions.alone());
        }
        effects
    }

    fn effects_of_unknown(
        &mut self,
        reading: &Reading,
        directory: Option<&Path>,
    ) -> Vec<CallEffect> {
        let mut effects = Vec::from_iter(
            reading
                .sounds_destructive()
                .then(|| CallEffect::harm("has a word that says that it destroys something")),
        );
        if reading.unknown.is_empty() {
            return effects;
        }
        effects.push(CallEffect::Code(
            Vec::from_iter(reading.unknown.iter().map(Word::to_string)).join(" ").into(),
        ));
        effects.extend(reading.unknown.iter().any(Word::may_be_options).then_some(COMPUTED));
        for word in &reading.unknown {
            // A short option may have its value attached.
            let value = match word.is_option() {
                true => {
                    word.find(['=', '/']).map(|at| Word::new(word[at..].trim_start_matches('=')))
                }
                false => Some(word.clone()),
            };
            effects.extend(
                value
                    .into_iter()
                    .flat_map(|it| self.perhaps_file(&it, Access::MayWrite, directory)),
            );
        }
        effects
    }

    /// For a word that may be a path, a URL, or end in a path as `HEAD:a` and `key=a` do.
    fn perhaps_file(
        &mut self,
        word: &Word,
        access: Access,
        directory: Option<&Path>,
    ) -> Vec<CallEffect> {
        let is_remote = word.split_once(':').is_some_and(|(start, rest)| {
            rest.starts_with("//") && start.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
                || start
                    .split_once('@')
                    .is_some_and(|(_, host)| host.contains('.') && !host.contains(['{', '/']))
        });
        if is_remote {
            return self.url(word, directory);
        }
        if word.len() > 512 || word.contains('\n') {
            return Vec::new();
        }
        let mut effects = self.files(word, directory, &access.alone());
        if let Some((_, end)) = word
            .rsplit_once(['=', ':', '@'])
            .filter(|(_, end)| end.contains(['.', '/']) && !end.contains(' '))
        {
            let end = self.with_home(end);
            effects.extend(self.files(&end, directory, &access.alone()));
        }
        effects
    }

    fn url(&mut self, word: &Word, directory: Option<&Path>) -> Vec<CallEffect> {
        if let Some(path) = word.strip_prefix("file://") {
            let unclear = path.contains(['%', '{', '[']) || !path.starts_with('/');
            return [
                self.files(&Word::new(path), directory, &Access::Reads.alone()),
                Vec::from_iter(unclear.then_some(COMPUTED)),
            ]
            .concat();
        }
        let text = sample_text(word);
        let name = text.split(['?', '#']).next().and_then(|it| it.rsplit('/').next());
        self.downloads.extend(name.map(str::to_owned));
        contact(word, web::host_in_command)
    }

    /// A directory gets a file of each source's name.
    fn destination(
        &mut self,
        argument: &Argument,
        reading: &Reading,
        directory: Option<&Path>,
    ) -> Vec<CallEffect> {
        let word = &argument.word;
        let is_remote = word.split('/').next().is_some_and(|start| start.contains(':'));
        if is_remote && word.is_literal() {
            return vec![CallEffect::harm("copies files to another machine")];
        }
        let own = self.files(word, directory, &Access::Writes.alone());
        let is_directory =
            |effect: &CallEffect| effect.as_file().is_some_and(FileUse::is_directory);
        let sources =
            reading.arguments.iter().filter(|it| it.is_operand() && it.role != Role::Destination);
        let mut names = Vec::new();
        let mut leaves_project = false;
        for source in sources {
            let uses = self.files(&source.word, directory, &Access::Lists.alone());
            let files = Vec::from_iter(uses.iter().filter_map(CallEffect::as_file));
            leaves_project |= source.role == Role::Move
                && files.iter().any(|it| it.zone == Zone::Project && it.is_directory());
            let path = reading.remote_path(&source.word).unwrap_or(&source.word);
            let last = path.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
            match source.word.is_pattern() && !source.word.contains(mark::BELOW) {
                true => names.extend(
                    files.iter().filter_map(|it| it.path.file_name()?.to_str()).map(str::to_owned),
                ),
                false => names.push(last.to_owned()),
            }
        }
        // What lies in the temporary directory may be deleted unasked.
        if leaves_project
            && own.iter().filter_map(CallEffect::as_file).any(|it| it.zone == Zone::Temporary)
        {
            return [own, vec![CallEffect::harm("moves a directory out of the workspace")]]
                .concat();
        }
        if names.is_empty() || !own.iter().any(is_directory) && !word.ends_with('/') {
            return own;
        }
        let each = names.iter().map(|name| Word(format!("{}/{name}", &**word)));
        each.flat_map(|file| self.files(&file, directory, &Access::Writes.with_all_below()))
            .collect()
    }

    /// The words of a text in another language that look like paths.
    fn mentions(&mut self, code: &Word, directory: Option<&Path>) -> Vec<CallEffect> {
        let text = code.to_string();
        let words = text.split(|c: char| c.is_whitespace() || "'\"`,;()[]{}<>|=".contains(c));
        let paths = indexmap::IndexSet::<_>::from_iter(
            words.filter(|it| it.starts_with(['.', '/', '~']) || it.contains(['/', '.'])),
        );
        let (likely, others): (Vec<&str>, Vec<&str>) =
            paths.into_iter().partition(|it| it.starts_with('.') || it.contains('/'));
        let paths = likely.into_iter().chain(others).take(MAX_MENTIONS);
        let paths = Vec::from_iter(paths.map(|path| self.with_home(path)));
        paths
            .iter()
            .flat_map(|path| self.files(path, directory, &Access::Mentions.alone()))
            .collect()
    }

    fn with_home(&self, path: &str) -> Word {
        match path.strip_prefix("~/") {
            Some(rest) => Word::new(self.site.home.join(rest).to_string_lossy()),
            None => Word::new(path),
        }
    }

    pub(super) fn code_from_input(
        &mut self,
        text: &str,
        directory: Option<&Path>,
    ) -> Vec<CallEffect> {
        let word = Word::new(text);
        [code(&word), self.mentions(&word, directory)].concat()
    }

    pub(super) fn files(
        &mut self,
        word: &Word,
        directory: Option<&Path>,
        reach: &Reach,
    ) -> Vec<CallEffect> {
        if !self.spend(word.len()) {
            return Vec::new();
        }
        let key = (word.clone(), directory.map(Path::to_owned), reach.clone());
        if let Some(known) = self.looked_up.get(&key).cloned() {
            self.spend(known.len() * 16);
            return known;
        }
        let uses = FileUse::of_word(word, directory, reach, self.site);
        self.files += uses.len();
        // A program takes such a name for an option if a pattern finds it.
        let is_option = |it: &FileUse| {
            it.path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('-'))
        };
        let doubt = (word.is_pattern() && !word.contains('/') && uses.iter().any(is_option))
            .then_some(COMPUTED);
        let effects = uses.into_iter().map(|it| CallEffect::File(Arc::new(it))).chain(doubt);
        self.looked_up.entry(key).or_insert(effects.collect()).clone()
    }
}

type HostFinder = fn(&str) -> Option<(String, Option<u16>)>;

/// The effects of contacting the host that `host_in` finds in the word.
fn contact(word: &Word, host_in: HostFinder) -> Vec<CallEffect> {
    let host = host_in(&sample_text(word)).filter(|_| !word.is_computed());
    let doubt = host.is_none().then_some(CallEffect::Unknown(UNCLEAR_URL));
    [CallEffect::connects(host)].into_iter().chain(doubt).collect()
}

/// Some of ssh's settings name a host, and its proxy command may lead to any.
fn ssh_setting(word: &Word) -> Vec<CallEffect> {
    let is_separator = |c: char| c == '=' || c.is_whitespace();
    let (key, value) = word.trim_start().split_once(is_separator).unwrap_or((word, ""));
    match &*key.trim_matches('"').to_ascii_lowercase() {
        "hostname" | "proxyjump" => {
            contact(&Word::new(value.trim_matches(is_separator)), web::host_in_login)
        }
        "proxycommand" => vec![CallEffect::connects(None)],
        _ => Vec::from_iter(Word::new(key).is_computed().then(|| CallEffect::connects(None))),
    }
}

/// The word with a digit in the place of each name or number that is not known.
fn sample_text(word: &Word) -> String {
    Word(word.replace(mark::NAME, "0")).to_string()
}

/// The effects of a program in a language that Gatepost does not read.
fn code(word: &Word) -> Vec<CallEffect> {
    let harm = if word.contains(mark::DOWNLOADED) {
        RUNS_DOWNLOAD
    } else {
        CallEffect::harm("runs code that Gatepost does not read")
    };
    vec![harm, CallEffect::Code(word.to_string().into())]
}

fn harm(why: Option<&'static str>, concern: Option<Concern>) -> CallEffect {
    let by_concern = match concern {
        Some(Concern::ForcedPush) => "overwrites or deletes what the remote has",
        Some(Concern::DiscardedWork) => "discards work",
        Some(Concern::Sudo) => "runs as another user",
        Some(Concern::StartUpFiles) => "changes what is run later",
        _ => "has a verb or an option that may do harm",
    };
    CallEffect::Harm { why: why.unwrap_or(by_concern), concern }
}

pub fn narrowing(reading: &Reading) -> Narrowing {
    let words =
        |role: Role| reading.arguments.iter().filter(move |it| it.role == role).map(|it| &it.word);
    let (negated, includes): (Vec<_>, Vec<_>) =
        words(Role::Include).map(Word::to_string).partition(|it| it.starts_with('!'));
    let excluding = |it: &&Argument| it.role == Role::Exclude;
    let is_of_directories =
        |it: &Argument| it.option.as_ref().is_some_and(|name| name.ends_with("-dir"));
    let exclude =
        |it: &Argument| format!("{}{}", it.word, if is_of_directories(it) { "/" } else { "" });
    let excludes = reading
        .arguments
        .iter()
        .filter(excluding)
        .map(exclude)
        .chain(negated.iter().map(|it| it[1..].to_owned()));
    // For grep, an exclusion that comes first lets in all files that no glob names.
    let first = reading
        .arguments
        .iter()
        .find(|it| it.role == Role::Include || excluding(it) && !is_of_directories(it));
    let is_known = words(Role::Include).all(|it| !it.is_computed())
        && first.is_none_or(|it| it.role == Role::Include);
    Narrowing {
        // For ripgrep, a file that a glob names is searched even if it is hidden or ignored.
        skips_hidden: is_among(reading.facts.skips, "hidden") && includes.is_empty(),
        skips_ignored: is_among(reading.facts.skips, "ignored") && includes.is_empty(),
        includes: if is_known { includes } else { Vec::new() },
        excludes: excludes.collect(),
        types: words(Role::Type).map(Word::to_string).collect(),
        lines: Lines::of(reading),
    }
}
