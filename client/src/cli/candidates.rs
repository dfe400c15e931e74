//! What a shell offers for a label, a tool or an id. Nothing is started to find out.

use clap_complete::{ArgValueCandidates, CompletionCandidate};
use gatepost_proto::{Places, Result, ServerStatus, text};

use crate::{
    Control,
    documents::{Document, at},
};

/// A word to offer, and what a shell may show beside it.
type Candidates = Vec<(String, String)>;

pub fn labels() -> ArgValueCandidates {
    offering(|control| {
        if let Ok(settings) = control.settings() {
            return Ok(plain(settings.servers.keys().chain(settings.apis.keys())));
        }
        // The daemon is stopped, and the names in its file are all that is needed.
        let config = Document::open(&Places::from_env()?.config_dir().join("config.toml"))?;
        Ok(plain(["servers", "apis"].into_iter().flat_map(|table| config.keys(&at(&[table])))))
    })
}

/// As `LABEL/`, which a path follows.
pub fn apis() -> ArgValueCandidates {
    offering(|control| Ok(plain(control.settings()?.apis.keys().map(|label| format!("{label}/")))))
}

/// As `LABEL/TOOL`, for the servers and APIs whose tools are known.
pub fn tools() -> ArgValueCandidates {
    offering(|control| Ok(plain(control.status()?.servers.iter().flat_map(tools_of))))
}

/// The same for a rule, which names the requests of an API and not its tools.
pub fn tools_of_rules() -> ArgValueCandidates {
    offering(|control| {
        let names = |it: &ServerStatus| match it.api {
            true => vec![format!("{}/", it.label)],
            false => tools_of(it),
        };
        Ok(plain(control.status()?.servers.iter().flat_map(names)))
    })
}

fn tools_of(server: &ServerStatus) -> Vec<String> {
    server.tools.iter().map(|tool| format!("{}/{tool}", server.label)).collect()
}

pub fn profiles() -> ArgValueCandidates {
    offering(|control| Ok(plain(control.profiles()?.profiles.iter().map(|it| &it.name))))
}

pub fn secrets() -> ArgValueCandidates {
    offering(|control| Ok(plain(control.secrets()?.secrets)))
}

pub fn approvals() -> ArgValueCandidates {
    offering(|control| {
        let waiting = control.pending()?.approvals.into_iter();
        Ok(waiting.map(|it| (it.id, format!("{}/{}", it.server, it.tool))).collect())
    })
}

pub fn rules() -> ArgValueCandidates {
    offering(|control| {
        let rules = control.rules()?.rules.into_iter();
        Ok(rules.map(|it| (it.id.clone(), super::output::rule_in_words(&it))).collect())
    })
}

pub fn sessions() -> ArgValueCandidates {
    offering(|control| {
        Ok(control
            .sessions()?
            .sessions
            .into_iter()
            .map(|it| (it.id, it.profile.to_string()))
            .collect())
    })
}

fn offering(find: fn(&Control) -> Result<Candidates>) -> ArgValueCandidates {
    ArgValueCandidates::new(move || {
        let found = Control::from_env().and_then(|control| find(&control.without_starting()));
        let safe = found.unwrap_or_default().into_iter().filter(|(word, _)| is_one_word(word));
        Vec::from_iter(safe.map(|(word, about)| {
            CompletionCandidate::new(word)
                .help((!about.is_empty()).then(|| text::visible(&about).into()))
        }))
    })
}

fn plain(words: impl IntoIterator<Item = impl ToString>) -> Candidates {
    words.into_iter().map(|word| (word.to_string(), String::new())).collect()
}

/// A server names its own tools, and a shell puts what is chosen on the command line unquoted.
fn is_one_word(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_a_shell_would_act_on_is_not_offered() {
        assert!(is_one_word("files/read_text-file.v2"));
        assert!(!["a/$(b)", "a/b c", "a/*", "a/b;c", "a/\u{1b}[2J"].into_iter().any(is_one_word));
    }
}
