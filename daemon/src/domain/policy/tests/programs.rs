//! The examples in the files about programs.

use std::collections::BTreeMap;

use gatepost_proto::Concern;
use serde::Deserialize;

use super::commands::{Outcome, judged, offer};
use crate::domain::{effects::FILES, fuzz::commands::policy};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Examples {
    reads: Vec<String>,
    offers: BTreeMap<String, String>,
    never: Vec<String>,
    involves: BTreeMap<String, String>,
    runs_probe: Vec<String>,
}

#[derive(Deserialize)]
struct File {
    examples: Examples,
}

#[test]
fn each_example_holds() {
    let mut failures = Vec::new();
    for (name, text) in FILES {
        let File { examples } =
            toml_edit::de::from_str(text).unwrap_or_else(|it| panic!("{name}: {it}"));
        let mut check = |command: &str, found: &str, wanted: &str| {
            failures.extend(
                (found != wanted)
                    .then(|| format!("{name}: {command}\n    has [{found}], and not [{wanted}]")),
            );
        };
        let reads = examples.reads.iter().map(|it| (it, "reads workspace"));
        let never = examples.never.iter().map(|it| (it, ""));
        for (command, wanted) in
            examples.offers.iter().map(|(it, wanted)| (it, &**wanted)).chain(reads).chain(never)
        {
            check(command, &offer(&[], command), wanted);
        }
        for (command, wanted) in &examples.involves {
            let call = policy([]).sample_command(command);
            let effects = Vec::from_iter(
                call.arguments.commands().flat_map(|it| &it.parts).flat_map(|it| it.effects()),
            );
            let found = Concern::ALL
                .into_iter()
                .filter(|concern| effects.iter().any(|it| it.concern() == Some(*concern)));
            check(command, &Vec::from_iter(found.map(Concern::word)).join(" "), wanted);
        }
        for command in &examples.runs_probe {
            let is_stopped =
                judged(&["block shell where command runs probe"], command) != Outcome::Unruled;
            check(command, if is_stopped { "stopped" } else { "runs" }, "stopped");
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
