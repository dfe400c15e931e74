//! What a summary says of a call's arguments, which is no more than an offer would hold fixed.

use std::{cell::LazyCell, path::Path};

use gatepost_proto::Class;

use super::Draft;
use crate::domain::{
    arguments::{Argument, Kind, Leaf, Value},
    base::harmless::{self, LEFT_OUT},
    call::Call,
    effects::{Access, path},
    policy::{
        lookup::files::{self, Tool},
        offer::roles::{self, Role},
        schema::Schema,
    },
};

/// The rows of a large call say no more than its first ones, and would hold up other calls.
const MAX_LEAVES: usize = 128;

pub struct Reader<'a> {
    pub call: &'a Call,
    pub class: Class,
    /// Whether it goes to an API, so that its paths are not of this machine.
    pub is_request: bool,
    /// Whether its command is in the summary already.
    pub is_command: bool,
    pub home: &'a Path,
}

impl Reader<'_> {
    pub fn add_to(&self, draft: &mut Draft<'_>) {
        let leaves = self.call.arguments.leaves();
        let values = leaves.iter().filter_map(|(name, leaf)| match leaf {
            Leaf::Value(value) if !roles::is_prose(name) || names_query(name) => {
                Some((name, *value))
            }
            _ => None,
        });
        let mut values = Vec::from_iter(values);
        draft.summary.is_partial |= values.len() > MAX_LEAVES || !self.call.arguments.are_decoded();
        // The arguments at the top say where the rows below them go.
        values.sort_by_key(|(name, _)| name.keys().len());
        values.truncate(MAX_LEAVES);

        let schema = LazyCell::new(|| Schema::of(self.call.definition.as_ref()));
        let base = values
            .iter()
            .find(|(name, value)| roles::is_base(name) && Path::new(&value.text).is_absolute());
        let is_remote = self.is_request
            || base.is_none() && values.iter().any(|(name, _)| roles::is_repository(name));
        let usual = self.call.hosted.directory.as_deref().or(self.call.caller.workspace.as_deref());
        let usual = usual.filter(|_| self.call.definition.is_none());
        let base = base.map(|(_, value)| Path::new(&value.text)).or(usual);
        for (name, value) in values {
            match roles::of(&self.call.tool, name, &schema, Some(value)) {
                Some(Role::Free | Role::Patch) => {}
                Some(Role::Command) if self.is_command => {}
                Some(Role::Path) if !is_remote => self.add_file(draft, name, &value.text, base),
                Some(Role::Url) if !self.is_request => {
                    draft.add_host_of(&value.text);
                    draft.add_target(&harmless::word(&value.text));
                }
                role => {
                    let is_choice = schema.about(name).iter().any(|it| it.get("enum").is_some());
                    let is_path = role == Some(Role::Path) || name.may_name_path();
                    let kept = target(name, value, is_choice || is_path);
                    // A field's name may be content too, as a key of a map is.
                    let name = harmless::word(name.to_string().trim_matches('"'));
                    if kept != LEFT_OUT && !kept.is_empty() && self.call.hosted.shared.is_none() {
                        draft.add_target(&format!("{name}: {kept}"));
                    }
                }
            }
        }
    }

    fn add_file(&self, draft: &mut Draft<'_>, name: &Argument, text: &str, base: Option<&Path>) {
        if text.is_empty() || text.contains('\n') {
            return;
        }
        let access = match Tool::of(self.call, self.class).reach(name, text, self.call).access {
            Access::MayRead => Access::MayWrite,
            access => access,
        };
        let whole = base.unwrap_or(Path::new(LEFT_OUT)).join(files::plain(text, self.home));
        let whole = if whole.is_absolute() { path::lexical(&whole) } else { whole };
        draft.add_file(access, &whole.to_string_lossy());
    }
}

fn names_query(name: &Argument) -> bool {
    name.keys().last().is_some_and(|key| key.name == "query")
}

fn target(name: &Argument, value: &Value, is_a_name: bool) -> String {
    let own_name = name.keys().last().map_or("", |key| &key.name);
    match value.kind {
        Kind::Word => value.text.clone(),
        _ if harmless::names_secret(own_name) && own_name != "key" => LEFT_OUT.to_owned(),
        _ if is_a_name || roles::names_target(name) => harmless::word(&value.text),
        // A text that does not say where the call goes is what the call writes there.
        Kind::Text | Kind::Number => harmless::statement(&value.text),
        Kind::Field => harmless::value(own_name, &value.text),
    }
}
