//! Importing what `gatepost export` printed. Anyone may have written it.

use std::env;

use gatepost_proto::{
    AddLabel, AddProfile, Class, Effect, Error, ErrorCode, LabelSettings, Name, NewRule,
    ProfileSettings, Result,
};
use indexmap::IndexMap;
use serde_json::{Value, json};

use crate::{
    Control,
    api::workspace,
    cli::{export, host_rules, output, store, terminal},
    environment,
    failure::with_hint,
    portable::{
        Loosening, Portable, PortableProtection, PortableRule, Replaced, forget_machine,
        has_key_to_write, loosening_of_tools, loosenings_of_label, loosenings_of_profile,
        secret_names, takes_requests_of,
    },
};

/// One import, with the setup as it was before.
struct Importer<'a> {
    control: &'a Control,
    /// Whether what loosens can be asked about. Otherwise it is left out.
    asks: bool,
    dry_run: bool,
    config: Portable,
    /// The same as an export would show it, to tell whether a label is unchanged.
    as_exported: Portable,
    /// The keys that the config has in clear, by the names that an export gives them.
    keys_in_clear: IndexMap<Name, Replaced>,
    stored: Vec<String>,
    /// The secrets that are set, and those that a label here names or would name in an export.
    own_secrets: Vec<String>,
    /// Those and the file's, which a new name must not be.
    reserved: Vec<String>,
    /// Whether it has made a rule that holds only in an agent with the hook.
    needs_hooks: bool,
    changes: usize,
    failures: usize,
}

pub fn import(file: &Portable, control: &Control, yes: bool, dry_run: bool) -> Result<()> {
    output::say(file.to_toml()?)?;
    if !dry_run && !yes && !terminal::is_attended() {
        return Err(Error::invalid(
            "nothing was imported, since that needs a yes",
            "run this at a terminal, or add --yes",
        ));
    }
    if !dry_run && !yes && !terminal::confirm("Import this? Its programs will run as you.") {
        output::note("Nothing was imported.");
        return Ok(());
    }
    let own_rules = export::lasting(control)?;
    let rules = export::about_tools(&own_rules);
    let config = Portable::of_daemon(control)?;
    let stored = control.secrets()?.secrets;
    let mut as_exported = config.clone();
    let keys_in_clear = as_exported.redact();
    let named =
        |setup: &Portable| Vec::from_iter(setup.labels().flat_map(|(_, _, it)| secret_names(it)));
    let own_secrets = [stored.clone(), named(&as_exported)].concat();
    let mut importer = Importer {
        control,
        asks: !yes && !dry_run,
        dry_run,
        reserved: [own_secrets.clone(), named(file)].concat(),
        config,
        as_exported,
        keys_in_clear,
        stored,
        own_secrets,
        needs_hooks: false,
        changes: 0,
        failures: 0,
    };
    for (label, is_api, settings) in file.labels() {
        let changed = importer.label(label, is_api, settings.clone());
        importer.report(label, changed);
    }
    for (name, settings) in &file.profiles {
        let changed = importer.profile(name, settings.clone());
        importer.report(&format!("profile {name}"), changed);
    }
    importer.protections(&file.protections, &export::protections(&own_rules));
    for (effect, listed) in [
        (Effect::Block, &file.blocks),
        (Effect::Ask, &file.asks),
        (Effect::Classify, &file.classes),
        (Effect::Allow, &file.allows),
    ] {
        // A rule that the person has keeps the reason that they gave it.
        let is_new = |rule: &&PortableRule| {
            !rules.iter().any(|(own_effect, own)| *own_effect == effect && own.is_like(rule))
        };
        // No class of the person's can be replaced on an API that has none.
        let only_tightens = |rule: &&PortableRule| {
            let is_its_class = |(effect, own): &(Effect, PortableRule)| {
                *effect == Effect::Classify && own.label == rule.label
            };
            effect.restricts()
                || file.apis.contains_key(&rule.label)
                    && effect == Effect::Classify
                    && makes_requests_ask(rule)
                    && !rules.iter().any(is_its_class)
        };
        let new = Vec::from_iter(listed.iter().filter(is_new));
        // The newest class counts, so their order is kept.
        for run in new.chunk_by(|one, other| only_tightens(one) == only_tightens(other)) {
            importer.rules(effect, run, only_tightens(&run[0]));
        }
    }
    if importer.needs_hooks {
        let enforced = control.rules().and_then(|made| host_rules::enforce(&made.rules));
        importer.report("a hook for the rules", enforced.map(|()| false));
    }
    output::note(match importer.changes == 0 || dry_run {
        true => "Nothing was changed.",
        false => "gatepost setup gives new servers to your agents.",
    });
    let outcome = if dry_run { file.clone() } else { Portable::of_daemon(control)? };
    say_next_steps(file, &outcome, &control.secrets()?.secrets)?;
    if importer.failures > 0 {
        let message = format!("{} of the file failed", output::counted(importer.failures, "part"));
        return Err(Error::new(
            ErrorCode::InvalidConfig,
            message,
            "mend what is named above, then import it again",
        ));
    }
    Ok(())
}

impl Importer<'_> {
    /// Says whether anything was changed.
    fn label(&mut self, label: &Name, is_api: bool, mut settings: LabelSettings) -> Result<bool> {
        let own = self.config.label(label).cloned().zip(self.as_exported.label(label).cloned());
        if let Some((now, known)) = &own {
            if self.config.apis.contains_key(label) != is_api {
                let message = "a server and an API cannot have the same label";
                return Err(Error::invalid(message, "rename it in the file"));
            }
            // Whether it is disabled here is this person's own choice.
            settings.disabled |= known.disabled;
            // A file from an earlier release says nothing of tools, so it neither gives nor takes them.
            settings.tools = settings.tools.or(known.tools);
            let changes = changes(&json!(known), &json!(settings), true);
            // A file may have in clear what an export would replace.
            let mut in_clear = now.clone();
            forget_machine(&mut in_clear);
            if changes.is_empty()
                || json!(in_clear) == json!(settings)
                || !self.agrees(&format!("the file change your {label} ({changes})"))
            {
                return Ok(false);
            }
        } else if let Some((api, _)) =
            self.config.apis.iter().find(|(_, own)| takes_requests_of(&settings, own))
            && !self
                .agrees(&format!("{label} take requests that now go by your {api} and its rules"))
        {
            return Ok(false);
        }
        let mut loosenings =
            loosenings_of_label(label, is_api, &settings, &self.own_secrets, &mut self.reserved);
        let own_tools = own.as_ref().and_then(|(now, _)| now.tools);
        loosenings.extend(loosening_of_tools(label, &settings, own_tools));
        self.leave_out_unless_agreed(loosenings, &mut settings);
        if settings.command.is_some() {
            settings.path = env::var("PATH").ok();
            settings.inherited_env = environment::to_record();
        }
        if let Some((now, known)) = &own {
            self.keep_own(label, now, known, &mut settings)?;
        }
        settings.disabled |= has_key_to_write(&settings);
        match own {
            _ if self.dry_run => Ok(true),
            Some(_) => self.control.replace(label, &settings).map(|()| true),
            None => self.add(label, is_api, settings).map(|()| true),
        }
    }

    /// The daemon gives tools to a new API that says nothing of them. Here it is left for `setup` to offer.
    fn add(&self, label: &Name, is_api: bool, mut settings: LabelSettings) -> Result<()> {
        let is_undecided = is_api && settings.tools.is_none();
        if is_undecided {
            settings.tools = Some(false);
        }
        let request = AddLabel::new(label.clone(), settings).with_api(is_api).with_unattached(true);
        self.control.add(&request)?;
        if is_undecided { self.control.set_tools(label, None) } else { Ok(()) }
    }

    /// Keeps what an export cannot say of a label that is replaced: its install, and its keys. Those
    /// go into the store first, since the config may have their only copy.
    fn keep_own(
        &self,
        label: &Name,
        now: &LabelSettings,
        known: &LabelSettings,
        new: &mut LabelSettings,
    ) -> Result<()> {
        for (name, key) in self.keys_in_clear.get(label).into_iter().flatten() {
            if self.stored.contains(name) {
                let message =
                    format!("its key in config.toml would take the place of your secret {name}");
                return Err(Error::invalid(message, "move that key into the store yourself first"));
            }
            store::with_key(self.control, || self.control.set_secret(&name.parse()?, key.clone()))?;
        }
        if (&new.command, &new.args) == (&known.command, &known.args) && new.pin.is_some() {
            new.pin = now.pin.clone().or(new.pin.take());
        }
        if (&new.url, &new.proxy) == (&known.url, &known.proxy) && has_key_to_write(known) {
            new.url = now.url.clone();
            new.proxy = now.proxy.clone();
            if new.openapi == known.openapi {
                new.openapi = now.openapi.clone();
            }
        }
        Ok(())
    }

    fn profile(&mut self, name: &Name, mut settings: ProfileSettings) -> Result<bool> {
        let usual = (*name == Name::default_profile()).then(ProfileSettings::default);
        let now = self.config.profiles.get(name).cloned().or(usual);
        if let Some(now) = &now {
            let changes = changes(&json!(now), &json!(settings), false);
            if changes.is_empty()
                || !self.agrees(&format!("the file change your profile {name} ({changes})"))
            {
                return Ok(false);
            }
        }
        self.leave_out_unless_agreed(
            loosenings_of_profile(name, &settings, &now.clone().unwrap_or_default()),
            &mut settings,
        );
        match now {
            _ if self.dry_run => Ok(true),
            Some(_) => self.control.change_profile(name, &settings).map(|_| true),
            None => self
                .control
                .add_profile(&AddProfile::new(name.clone()).with_settings(settings))
                .map(|_| true),
        }
    }

    /// The classes of one label are asked about together, since a server may have dozens.
    fn rules(&mut self, effect: Effect, rules: &[&PortableRule], only_tighten: bool) {
        for group in
            rules.chunk_by(|one, other| effect == Effect::Classify && one.label == other.label)
        {
            let listed = Vec::from_iter(group.iter().map(ToString::to_string)).join(", ");
            let is_wanted = match effect {
                _ if only_tighten => true,
                Effect::Classify => self.agrees(&format!("the file class {listed}")),
                _ => self.agrees(&format!("{listed} run unasked")),
            };
            for rule in group.iter().filter(|_| is_wanted) {
                let made = self.make(rule.request(effect));
                self.report(&format!("the rule to {effect} {rule}"), made);
            }
        }
    }

    fn protections(&mut self, listed: &[PortableProtection], own: &[PortableProtection]) {
        for protection in listed.iter().filter(|it| !own.iter().any(|own| own.is_like(it))) {
            let made = self.make(protection.request());
            self.report(&format!("the rule to protect {protection}"), made);
        }
    }

    fn make(&mut self, request: NewRule) -> Result<bool> {
        if !self.dry_run {
            let request = request.with_workspace(workspace());
            let make = || self.control.make_rule(&request);
            let made = terminal::waiting(&format!("Looking up {}", request.label), make)?;
            self.needs_hooks |= made.needs_hook();
        }
        Ok(true)
    }

    fn leave_out_unless_agreed<T>(&self, loosenings: Vec<Loosening<T>>, settings: &mut T) {
        for loosening in loosenings.into_iter().filter(|it| !self.agrees(&it.what)) {
            (loosening.leave_out)(settings);
        }
    }

    /// `what` follows the word "let".
    fn agrees(&self, what: &str) -> bool {
        if !self.asks {
            output::warn(&format!(
                "left out: letting {what}. That needs its own yes, at a terminal and without --yes."
            ));
        }
        self.asks && terminal::confirm(&format!("Let {what}?"))
    }

    fn report(&mut self, part: &str, changed: Result<bool>) {
        match changed {
            Ok(false) => {}
            Ok(true) => {
                self.changes += 1;
                output::note(format!(
                    "{} {part}.",
                    if self.dry_run { "Would import" } else { "Imported" }
                ));
            }
            Err(error) => {
                self.failures += 1;
                output::warn(&format!("{part} was not imported: {}", with_hint(&error)));
            }
        }
    }
}

/// Whether a class on an API is at least as strict as what its requests have by nature.
fn makes_requests_ask(rule: &PortableRule) -> bool {
    match rule.class {
        Some(Class::Destructive | Class::Unknown) => true,
        Some(Class::Write) => ["GET:", "HEAD:"].iter().any(|it| rule.tool.starts_with(it)),
        _ => false,
    }
}

/// A label is replaced whole, so a key that the file lacks is a change too. A profile keeps such a key.
fn changes(now: &Value, given: &Value, is_whole: bool) -> String {
    let tables = [now, given].into_iter().filter_map(Value::as_object);
    let keys = std::collections::BTreeSet::from_iter(tables.flat_map(|table| table.keys()));
    let changed = keys
        .into_iter()
        .filter(|key| now[key] != given[key] && (is_whole || !given[key].is_null()));
    let shown =
        |value: &Value| if value.is_null() { "nothing".to_owned() } else { value.to_string() };
    Vec::from_iter(
        changed.map(|key| format!("{key} from {} to {}", shown(&now[key]), shown(&given[key]))),
    )
    .join(", ")
}

fn say_next_steps(file: &Portable, config: &Portable, stored: &[String]) -> Result<()> {
    let mut steps = indexmap::IndexSet::new();
    for (label, _, settings) in config.labels().filter(|(label, ..)| file.label(label).is_some()) {
        let unset = secret_names(settings).into_iter().filter(|name| !stored.contains(name));
        steps.extend(unset.map(|name| format!("gatepost secret set {name}")));
        if settings.pin.as_ref().is_some_and(|pin| pin.install.is_none()) {
            steps.insert(format!("gatepost pin {label}"));
        }
        if has_key_to_write(settings) {
            steps.insert(format!(
                "gatepost enable {label}   # after writing the key into its url, proxy or openapi in config.toml, which cannot name a secret"
            ));
        }
    }
    match steps.is_empty() {
        true => Ok(()),
        false => output::say(format!("Still to do:\n  {}", Vec::from_iter(steps).join("\n  "))),
    }
}
