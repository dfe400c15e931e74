#[cfg(unix)]
mod allows;
#[cfg(unix)]
mod blocks;
#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod fetches;
#[cfg(unix)]
mod files;
#[cfg(unix)]
mod hosts;
#[cfg(unix)]
mod offers;
#[cfg(unix)]
mod programs;
#[cfg(unix)]
mod reasons;

use gatepost_proto::{Effect, Tighten};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::domain::config::{Admin, AdminDocument, AdminSource};

thread_local! {
 /// How often this thread has judged anything.
 pub static JUDGEMENTS: std::cell::Cell<usize> = const { std::cell::Cell::new(0) };
}

const MODES: [Mode; 4] = [Mode::Off, Mode::ReadOnly, Mode::Ask, Mode::Auto];
const CLASSES: [Class; 4] = [Class::Read, Class::Write, Class::Destructive, Class::Unknown];

fn strictness(ruling: &Ruling) -> u8 {
    match ruling {
        Ruling::Run(_) => 0,
        Ruling::Ask | Ruling::AskByRule(_) | Ruling::AskEachTime(_) => 1,
        Ruling::Refuse(_) => 2,
    }
}

fn document() -> impl Strategy<Value = String> {
    let lines = [
        vec!["", "local_servers = 'allow'", "local_servers = 'disable'"],
        vec!["", "developer_users = ['me']", "developer_users = ['other']"],
        vec![
            "",
            "max_mode = 'off'",
            "max_mode = 'read-only'",
            "max_mode = 'ask'",
            "max_mode = 'auto'",
        ],
        vec!["", "allowed_programs = ['/opt/*']", "allowed_programs = []"],
        vec!["", "", "", "", "", "", "", "unreadable"],
    ];
    lines.map(select).prop_map(|lines| lines.join("\n"))
}

/// The settings of the owner and the session.
#[derive(Debug, Clone)]
struct Local {
    command: &'static str,
    modes: [Mode; 2],
    class: Class,
    is_allowed: bool,
}

fn local() -> impl Strategy<Value = Local> {
    let command = select(vec!["/opt/server", "/opt/../tmp/server", "server"]);
    (command, [select(&MODES), select(&MODES)], select(&CLASSES), any::<bool>())
        .prop_map(|(command, modes, class, is_allowed)| Local { command, modes, class, is_allowed })
}

fn judge(documents: &[String], local: &Local) -> Ruling {
    let source = format!(
        "servers.kit.command = '{}'\nprofiles.default.mode = '{}'",
        local.command, local.modes[0]
    );
    let mut config = Config::parse(&source).unwrap();
    let read = |text: &String| AdminSource {
        place: "a file".to_owned(),
        document: AdminDocument::parse(text).map_err(|fault| fault.message),
    };
    config.admin =
        Arc::new(Admin { user: "me".to_owned(), sources: documents.iter().map(read).collect() });

    let (label, identity) =
        config.labels.first().map(|(label, kit)| (label.clone(), kit.identity)).unwrap();
    let rule = |effect: Effect| Rule {
        id: effect.to_string(),
        effect,
        class: Some(local.class),
        label: label.clone(),
        pattern: "*".to_owned().try_into().unwrap(),
        profile: None,
        expires_at: None,
        identity,
        tools: None,
        conditions: None,
        reason: None,
        protection: None,
        times_renewed: 0,
    };
    let effects = [Effect::Classify].into_iter().chain(local.is_allowed.then_some(Effect::Allow));
    let rules = Arc::new(RuleBook::new(effects.map(rule).map(Arc::new).collect()));

    let mut caller = Caller::of_profile(&Name::default_profile());
    for mode in [local.modes[1], Mode::Auto] {
        caller.limits = caller.limits.tightened(Tighten::default().with_mode(mode)).into();
    }
    let subject = Subject::named(&label, identity, "tool", Class::Unknown);
    Policy { config: config.into(), rules, now: Timestamp::UNIX_EPOCH, home: "/home".as_ref() }
        .judge(&caller, &subject)
        .1
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn nothing_local_loosens_the_administrator(own in document(), more in document(), local in local()) {
        let alone = judge(std::slice::from_ref(&own), &local);
        prop_assert!(strictness(&alone) >= strictness(&judge(&[], &local)));
        prop_assert!(strictness(&judge(&[own.clone(), more], &local)) >= strictness(&alone));

        let is_listed = own.contains("/opt/*") && local.command == "/opt/server";
        let is_banned = own.contains("disable") || own.contains("allowed_programs") && !is_listed;
        let must_refuse = own.contains("unreadable")
            || is_banned && !own.contains("'me'")
            || own.contains("'off'")
            || own.contains("read-only") && local.class != Class::Read
            || local.modes.contains(&Mode::Off);
        let must_ask = own.contains("'ask'") && local.class != Class::Read && !local.is_allowed;
        let least = if must_refuse { 2 } else { u8::from(must_ask) };
prop_assert!(strictness(&alone) >= least);
    }
}
