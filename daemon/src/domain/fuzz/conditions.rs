//! What must hold of conditions and offers for any text and any arguments.

use std::path::Path;

use gatepost_proto::{Class, Name};

use crate::domain::arguments::path::{self, Place};
use crate::domain::conditions::{Condition, Conditions, Facts, Fit, Index};
use crate::domain::offer;
use crate::domain::{Call, Caller, Digest, Params, Payload, Subject};

/// The home on the made-up disk of [`call`].
pub const HOME: &str = "/home/me";

/// A call from `/home/me/project`, on a disk where `/home/me/project/link` leads to `/etc` and each
/// name without a dot is a directory.
pub fn call(tool: &str, arguments: &str) -> Option<Call> {
    let params = Params::of_tool(tool, Some(Payload::parse(arguments).ok()?)).ok()?;
    let workspace = Some("/home/me/project".into());
    let caller = Caller { workspace, ..Caller::of_profile(&Name::default_profile()) };
    let label = Name::host();
    let mut call = Call::new(
        caller.into(),
        Subject::named(&label, Digest::plain(""), tool, Class::Unknown),
        params,
    );
    let place = |text: String| {
        let named = path::lexical(text.as_ref());
        let real = named
            .strip_prefix("/home/me/project/link")
            .map_or(named.clone(), |it| Path::new("/etc").join(it));
        (
            text,
            Place {
                is_directory: real.extension().is_none(),
                readings: vec![real],
                names: vec![named],
            },
        )
    };
    call.arguments =
        call.arguments.with_places(call.arguments.paths().into_iter().map(place).collect());
    Some(call)
}

/// What conditions see of such a call.
pub fn facts(call: &Call) -> Facts<'_> {
    Facts {
        arguments: &call.arguments,
        workspace: call.caller.workspace.as_deref(),
        home: HOME.as_ref(),
    }
}

/// The input is conditions and then a JSON object, with `|||` between each two.
pub fn conditions(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut parts = text.rsplit("|||");
    let Some(call) = parts.next().and_then(|arguments| call("tool", arguments)) else { return };
    let (facts, home) = (facts(&call), Path::new(HOME));
    let given = Vec::from_iter(parts.filter_map(|written| Condition::typed(written, home).ok()));
    let offered = offer::for_call(&call, home);
    offered.as_ref().inspect(|it| _ = offer::in_words("tool", it, home));

    for conditions in [Conditions::new(given, None)].into_iter().chain(offered) {
        let stored: Conditions =
            serde_json::from_str(&serde_json::to_string(&conditions).unwrap()).unwrap();
        let (allows, blocks) = (conditions.allow(facts), conditions.block(facts));
        assert_eq!(
            (&stored, stored.allow(facts), stored.block(facts)),
            (&conditions, allows, blocks)
        );
        assert!(!allows || blocks == Fit::Holds, "what an allow covers, the same block must");
        assert_eq!(allows, conditions.unmet(facts).is_empty());
        let mut index = Index::default();
        index.add(0, &conditions);
        assert!(
            blocks == Fit::Fails || index.candidates(facts).contains(&0),
            "the index hides{conditions}"
        );
    }
}
