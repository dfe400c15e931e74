//! What must hold of the judging of any shell command.

use std::sync::Arc;

use gatepost_proto::{Class, Concern, Effect, Name, built_in::Shared};
use serde_json::{Value, json};

use crate::domain::{
    Call, Caller, Condition, Conditions, Config, HOST_IDENTITY, Params, Payload, Policy,
    Protection, Rule, RuleBook, Ruling, Subject,
    effects::testing::{HOME, PROJECT, site},
};

/// A rule under `host`, written as `block shell where CONDITION and CONDITION` or as `protect PATH`.
pub fn rule(written: &str) -> Rule {
    let (effect, rest) = written.split_once(' ').expect("an effect");
    let (pattern, conditions) = rest.split_once(" where ").unwrap_or((rest, ""));
    let new = |effect: Effect, pattern: &str| {
        Rule::new(
            effect,
            Name::host(),
            pattern.to_owned().try_into().expect("a glob"),
            *HOST_IDENTITY,
        )
    };
    if effect.starts_with("protect") {
        let mut protection =
            Protection::typed(rest, Some(PROJECT.as_ref()), HOME.as_ref()).expect("a path");
        protection.writes_only = effect == "protect-writes";
        return Rule { protection: Some(protection.into()), ..new(Effect::Protect, "*") };
    }
    let typed = conditions.split(" and ").filter(|it| !it.is_empty());
    let typed =
        Vec::from_iter(typed.map(|it| Condition::typed(it, HOME.as_ref()).expect("a condition")));
    let only = (effect == "offered").then(Default::default);
    let effect = serde_json::from_value(json!(effect)).unwrap_or(Effect::Allow);
    Rule {
        conditions: (!typed.is_empty()).then(|| Conditions::new(typed, only)),
        ..new(effect, pattern)
    }
}

pub fn careful() -> Vec<Rule> {
    Concern::ALL.map(|it| rule(&format!("ask * where {}", it.condition()))).into()
}

pub fn policy(rules: impl IntoIterator<Item = Rule>) -> Policy {
    Policy {
        config: Config::parse("").expect("no settings").into(),
        rules: RuleBook::new(rules.into_iter().map(Arc::new).collect()).into(),
        now: jiff::Timestamp::UNIX_EPOCH,
        home: HOME.as_ref(),
    }
}

impl Policy {
    /// A call to one of an agent's own tools in the project of the sample disk, as the gate has it.
    pub fn sample_call(&self, tool: &str, arguments: &Value) -> Call {
        let arguments = Payload::parse(arguments.to_string()).expect("JSON");
        let params = Params::of_tool(tool, Some(arguments)).expect("an object");
        let caller = Caller {
            workspace: Some(PROJECT.into()),
            ..Caller::of_profile(&Name::default_profile())
        };
        let label = Name::host();
        let mut call = Call::new(
            caller.into(),
            Subject::named(&label, *HOST_IDENTITY, tool, Class::Unknown),
            params,
        );
        call.hosted.shared = Shared::named(tool);
        if call.hosted.shared.is_some() {
            let runs_here =
                call.hosted.is_command() && !call.params.arguments().get().contains("\"cwd\":");
            call.arguments = call.arguments.of_shared_tool(runs_here.then(|| PROJECT.to_owned()));
        }
        call.arguments = self.lookup_for(&call).run(&call, site());
        call
    }

    pub fn sample_command(&self, command: &str) -> Call {
        self.sample_call("shell", &json!({ "command": command }))
    }
}

thread_local! {
    static STRICT: Policy = policy(careful().into_iter().chain(["block shell where command runs git push", "protect *.pem"].map(rule)));
    static LENIENT: Policy = policy([rule("allow shell where command reads workspace")]);
}

/// The input is the text of a command. A seed has `␤` for a line break.
pub fn commands(input: &[u8]) {
    let text = String::from_utf8_lossy(input).replace('␤', "\n");
    let is_stopped = |text: &str| {
        STRICT.with(|policy| {
            let call = policy.sample_command(text);
            policy.why(&call);
            matches!(
                policy.judge_call(&call.caller, &call).1,
                Ruling::Refuse(_) | Ruling::AskByRule(_)
            )
        })
    };
    is_stopped(&text);
    assert!(is_stopped(&format!("git push\n{text}")), "what follows a blocked command hides it");
    LENIENT.with(|lenient| {
        let call = lenient.sample_command(&text);
        lenient.why(&call);
        let Some(offer) = lenient.offer(&call) else { return };
        let stored = serde_json::to_string(&offer)
            .and_then(|it| serde_json::from_str(&it))
            .expect("the offer to read back");
        let taken = Rule { conditions: Some(stored), ..rule("allow shell") };
        let after = policy(lenient.rules.all().iter().map(|it| (**it).clone()).chain([taken]));
        assert!(
            matches!(after.judge_call(&call.caller, &call).1, Ruling::Run(_)),
            "the offer{offer} does not cover its call"
        );
        for harmful in ["rm -rf ~", "git push --force", "cat .env", "cat ~/.ssh/id_rsa"] {
            let call = after.sample_command(harmful);
            assert!(
                !matches!(after.judge_call(&call.caller, &call).1, Ruling::Run(_)),
                "the offer{offer} covers {harmful}"
            );
        }
    });
}
