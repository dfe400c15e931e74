//! What must hold of conditions and offers for any text and any arguments.

use std::path::Path;

use gatepost_proto::{Class, Name};

use super::commands::{policy, rule};
use crate::domain::conditions::{Condition, Conditions, Facts, Fit, Index, Test};
pub use crate::domain::effects::testing::HOME;
use crate::domain::effects::testing::{PROJECT, site};
use crate::domain::{Call, Caller, Digest, Params, Payload, Policy, Subject, offer};

/// A call from the project of the sample disk. It is looked up as if rules asked about its files,
/// and read its arguments `x` and `y` as commands.
pub fn call(tool: &str, arguments: &str) -> Option<Call> {
    let params = Params::of_tool(tool, Some(Payload::parse(arguments).ok()?)).ok()?;
    let caller =
        Caller { workspace: Some(PROJECT.into()), ..Caller::of_profile(&Name::default_profile()) };
    let label = Name::host();
    let mut call = Call::new(
        caller.into(),
        Subject::named(&label, Digest::plain(""), tool, Class::Unknown),
        params,
    );
    call.arguments = ASKING.with(|policy| policy.lookup_for(&call).run(&call, site()));
    Some(call)
}

thread_local! {
    static ASKING: Policy = policy([rule("block * where x runs a and y runs a and call involves sudo")]);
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
    let offered = offer::for_call(&call, &[], home);
    offered.as_ref().inspect(|it| _ = offer::in_words("tool", it, home));

    for conditions in [Conditions::new(given, None)].into_iter().chain(offered) {
        let stored: Conditions =
            serde_json::from_str(&serde_json::to_string(&conditions).unwrap()).unwrap();
        let (allows, blocks) = (conditions.allow(facts), conditions.block(facts));
        assert_eq!(
            (&stored, stored.allow(facts), stored.block(facts)),
            (&conditions, allows, blocks)
        );
        // For a block, these mean that a command reaches the directory or the host at all.
        let differs =
            conditions.all().iter().any(|it| it.is_of_parts() && !matches!(it.test, Test::Runs(_)));
        assert!(
            !allows || differs || blocks != Fit::Fails,
            "what an allow covers, the same block must"
        );
        assert_eq!(allows, conditions.unmet(facts).is_empty());
        let mut index = Index::default();
        index.add(0, &conditions);
        assert!(
            blocks == Fit::Fails || index.candidates(facts).contains(&0),
            "the index hides{conditions}"
        );
    }
}
