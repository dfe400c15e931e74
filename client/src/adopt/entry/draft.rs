//! A label's settings before it has a name, with the values that belong in the store kept apart.

use std::{
    collections::BTreeMap,
    env,
    path::{self, Path, PathBuf},
};

use gatepost_proto::{LabelSettings, Period, Secret, environment::chooses_account, text};

use super::{
    Context, Entry, Need, Reason, Syntax, env_file, keys, known,
    variables::{Filler, Held, Piece, Source},
    written::Written,
};
use crate::environment;

/// The daemon's own limit for a call, which an entry only ever raises.
const USUAL_CALL_TIMEOUT: Period = Period::seconds(30 * 60);

type Setting = Vec<Piece>;

#[derive(Clone, Default)]
pub struct Draft {
    /// All but the settings below.
    pub base: LabelSettings,
    args: Vec<Setting>,
    env: BTreeMap<String, Setting>,
    headers: BTreeMap<String, Setting>,
    client_secret: Option<Setting>,
    pub need: Need,
    /// The entry's settings that have no effect in Gatepost.
    pub passed_over: Vec<String>,
    /// Variables that it would be handed if they were set.
    pub unset: Vec<String>,
}

impl Draft {
    pub fn new(entry: &Entry, written: Written, context: &Context) -> Result<Self, Reason> {
        let syntax = if written.was_wrapped { Syntax::Any } else { entry.syntax };
        let filler = Filler { entry, context, syntax };
        let mut draft = Self::default();
        draft.base.connect_timeout = written.connect_timeout;
        draft.base.call_timeout =
            entry.timeout().filter(|timeout| timeout.get() > USUAL_CALL_TIMEOUT.get());
        draft.passed_over = known::passed_over(&entry.value).cloned().collect();
        draft.base.projects = entry.project.iter().cloned().collect();
        match &written.url {
            Some(url) => draft.take_url(&filler.plain("URL", url)?, &written, &filler)?,
            None => draft.take_program(&written, &filler)?,
        }
        Ok(draft)
    }

    /// For an entry whose label exists, and whose variables are no longer set.
    pub fn needing(need: Need) -> Self {
        Self { need, ..Self::default() }
    }

    /// `place` gives the text that stands for a value: itself, or its name in the store.
    pub fn settings(&self, mut place: impl FnMut(&Held) -> String) -> LabelSettings {
        let mut spell = |setting: &Setting| {
            let pieces = setting.iter().map(|piece| match piece {
                Piece::Text(text) | Piece::Reference(text) => text.clone(),
                Piece::Workspace => ".".to_owned(),
                Piece::Held(held) => place(held),
            });
            Secret::new(pieces.collect::<String>())
        };
        let mut settings = self.base.clone();
        settings.share = self.need.sharing.share;
        settings.roots = self.need.sharing.roots;
        settings.args = self.args.iter().map(&mut spell).collect();
        settings.env = self.env.iter().map(|(name, value)| (name.clone(), spell(value))).collect();
        settings.headers =
            self.headers.iter().map(|(name, value)| (name.clone(), spell(value))).collect();
        settings.oauth.client_secret = self.client_secret.as_ref().map(spell);
        settings
    }

    pub fn in_clear(&self) -> LabelSettings {
        self.settings(|held| held.value.expose().to_owned())
    }

    /// What runs or is reached, without its keys. A key can be anywhere in a variable or a header, so
    /// their values are shown only `in_full`, for a person who must judge a stranger's entry.
    pub fn shown(&self, in_full: bool) -> String {
        let settings = self.settings(|held| match held.source {
            Source::Variable => format!("${}", held.name),
            Source::Key | Source::Literal => keys::masked(&held.name, held.value.expose()),
        });
        let quoted = |word: &str| match word.is_empty() || word.contains(char::is_whitespace) {
            true => format!("'{word}'"),
            false => word.to_owned(),
        };
        let value =
            |value: &Secret| if in_full { quoted(value.expose()) } else { "…".to_owned() };
        let env = settings.env.iter().map(|(name, its)| format!("{name}={}", value(its)));
        let url = settings.url.iter().map(|url| keys::masked_url(url.expose()));
        let command =
            settings.command.as_deref().into_iter().chain(settings.args.iter().map(Secret::expose));
        let headers =
            settings.headers.iter().map(|(name, its)| format!("({name}: {})", value(its)));
        let words: Vec<String> = env.chain(command.map(quoted)).chain(url).chain(headers).collect();
        words.join(" ")
    }

    pub fn has_key_in_url(&self) -> bool {
        self.base.url.as_ref().is_some_and(|url| keys::may_hold_key("", url.expose()))
    }

    fn take_url(&mut self, url: &str, written: &Written, filler: &Filler) -> Result<(), Reason> {
        if let Some(socket) = url.strip_prefix("unix://") {
            return Err(format!("it speaks HTTP on the socket {socket}, which Gatepost does not"));
        }
        self.base.url = Some(Secret::new(url));
        self.need = Need::of_url(url, filler.entry);
        for (name, value) in &written.headers {
            self.headers.insert(name.clone(), named_value(name, value, filler)?);
        }
        for (name, variable) in &written.header_variables {
            self.headers.insert(name.clone(), vec![filler.variable(variable, None)?]);
        }
        if let Some(variable) = &written.bearer_variable {
            let value = vec![Piece::Text("Bearer ".to_owned()), filler.variable(variable, None)?];
            self.headers.insert("Authorization".to_owned(), value);
        }
        if self.headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
            return Ok(());
        }
        let given = &written.oauth;
        let oauth = &mut self.base.oauth;
        let plain = |value: &Option<String>| {
            value.as_deref().map(|value| filler.plain("OAuth setting", value)).transpose()
        };
        self.passed_over.extend(given.passed_over.iter().cloned());
        let audience = Some(given.audiences.join(" ")).filter(|it| !it.is_empty());
        oauth.authorize_params.extend(plain(&audience)?.map(|it| ("audience".to_owned(), it)));
        oauth.issuer = plain(&given.issuer)?;
        oauth.client_id = plain(&given.client_id)?;
        oauth.redirect_uri = plain(&given.redirect_uri)?;
        oauth.resource = plain(&given.resource)?;
        oauth.authorization_endpoint = plain(&given.authorization_endpoint)?;
        oauth.token_endpoint = plain(&given.token_endpoint)?;
        oauth.scopes.clone_from(&given.scopes);
        let secret = given.client_secret.as_deref();
        self.client_secret =
            secret.map(|it| named_value("client-secret", it, filler)).transpose()?;
        Ok(())
    }

    fn take_program(&mut self, written: &Written, filler: &Filler) -> Result<(), Reason> {
        let project = filler.entry.project.as_deref();
        let path = |what: &str, path: &str| {
            filler.plain(what, path).map(|path| filler.context.folders.expand(&path))
        };
        self.passed_over.extend(written.ignored_cwd.map(str::to_owned));
        let cwd = written.cwd.as_deref().map(|cwd| path("cwd", cwd)).transpose()?;
        // The project is where it runs anyway.
        let cwd = cwd.filter(|cwd| cwd != Path::new(".") && Some(&**cwd) != project);
        self.base.cwd = cwd.map(|cwd| anchored("cwd", &cwd, project)).transpose()?;

        let mut program = path("command", &written.command[0])?;
        if program.to_string_lossy().contains(path::is_separator) {
            program = anchored("command", &program, self.base.cwd.as_deref().or(project))?;
        }
        self.base.command = Some(program.display().to_string());
        self.base.path = env::var("PATH").ok();
        self.base.inherited_env = environment::to_record();

        if let Some(file) = &written.env_file {
            for (name, value) in
                env_file::read(&anchored("envFile", &path("envFile", file)?, project)?)?
            {
                self.env.insert(name.clone(), vec![Piece::held(Source::Variable, &name, value)]);
            }
        }
        for (name, value) in &written.env {
            if filler.entry.file.host.is_some_and(|host| host.keeps_back(name)) {
                self.passed_over.push(format!("env.{name}"));
                continue;
            }
            self.env.insert(name.clone(), named_value(name, value, filler)?);
        }
        // `docker run -e NAME` takes the value from its own environment.
        let of_container = written.container_variables().into_iter().map(|at| &written.command[at]);
        let by_name = of_container.filter(|word| !word.contains('=') && !chooses_account(word));
        for name in written.passed.iter().chain(by_name) {
            match filler.variable(name, None) {
                _ if self.env.contains_key(name) => {}
                // A server starts without its key, and fails only when it is called.
                Err(_) if !keys::is_key(name, "a value") => self.unset.push(name.clone()),
                value => drop(self.env.insert(name.clone(), vec![value?])),
            }
        }
        for pair in written.command.windows(2) {
            self.args.push(argument(&pair[0], &pair[1], filler)?);
        }
        self.choose_share(filler.entry);
        Ok(())
    }

    fn choose_share(&mut self, entry: &Entry) {
        let settings = self.in_clear();
        let clear = |value: &Secret| value.expose().to_owned();
        let command: Vec<String> =
            settings.command.iter().cloned().chain(settings.args.iter().map(clear)).collect();
        let values = Vec::from_iter(settings.env.values().map(clear));
        self.need = Need::of_program(&command, &values, settings.cwd.is_some(), entry);
    }
}

/// The value of a variable or header. A placeholder in another program's syntax is a slip, or
/// something that only the agent knows how to fill in.
fn named_value(name: &str, written: &str, filler: &Filler) -> Result<Setting, Reason> {
    let pieces = guarded(name, filler.pieces(written)?);
    // Another agent's way to name a variable is also the daemon's, and so would be kept as literal text.
    let is_unfilled = match &pieces[..] {
        [Piece::Held(held)] => held.source == Source::Literal && written.contains("${env:"),
        pieces => matches!(pieces, [Piece::Text(_)]),
    };
    match keys::placeholder(written) {
        Some(variable) if is_unfilled => Err(format!(
            "{} is {}, a placeholder that this agent does not fill in; {} and run this again",
            text::excerpt(name, 64),
            text::excerpt(written, 64),
            filler.entry.syntax.advice(variable)
        )),
        _ => Ok(pieces),
    }
}

fn anchored(what: &str, path: &Path, directory: Option<&Path>) -> Result<PathBuf, Reason> {
    let joined = directory.map_or_else(|| path.to_owned(), |directory| directory.join(path));
    match joined.is_absolute() {
        true => Ok(joined.components().collect()),
        false => Err(format!(
            "its {what} is a relative path, and belongs to no project; write the whole path"
        )),
    }
}

/// A key is named by the flag before it, or by what stands before its `=`.
fn argument(previous: &str, word: &str, filler: &Filler) -> Result<Setting, Reason> {
    let is_name =
        |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    let flag = Some(previous)
        .filter(|flag| flag.starts_with('-') && is_name(flag) && !word.starts_with('-'));
    match word.split_once('=') {
        Some((name, value))
            if is_name(name) && !flag.is_some_and(|flag| keys::is_key(flag, name)) =>
        {
            Ok([vec![Piece::Text(format!("{name}="))], guarded(name, filler.pieces(value)?)]
                .concat())
        }
        _ => Ok(guarded(flag.unwrap_or("argument"), filler.pieces(word)?)),
    }
}

/// Marks a key, and text that the daemon would take for a reference to one of the person's secrets.
fn guarded(name: &str, pieces: Setting) -> Setting {
    let is_whole = pieces
        .iter()
        .filter(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()))
        .count()
        == 1;
    let guard = |piece: Piece| match piece {
        Piece::Text(text)
            if ["${secret:", "${file:", "${env:"].iter().any(|start| text.contains(start)) =>
        {
            Piece::held(Source::Literal, name, text)
        }
        Piece::Text(text) if keys::is_key(if is_whole { name } else { "" }, &text) => {
            Piece::held(Source::Key, name, text)
        }
        piece => piece,
    };
    pieces.into_iter().map(guard).collect()
}
