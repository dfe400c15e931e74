//! The rules that connecting gives an agent's profile, and that can only stop or hold up calls.

use gatepost_proto::{Concern, Effect, Name, NewRule, Result, Rule};

use super::ledger::Ledger;
use crate::{
    Control,
    agents::{DeniedFiles, Host, Settings},
};

/// One such rule. Each is given once, so that one which the person has revoked does not come back.
pub struct Restriction {
    host: Host,
    /// The plan shows it by this, and the ledger remembers it by this.
    pub name: String,
    /// The files or the command that it is about.
    pub subject: String,
    request: NewRule,
}

impl Restriction {
    pub(super) fn new(host: Host, name: String, subject: String, request: NewRule) -> Result<Self> {
        Ok(Self { host, name, subject, request: request.with_profile(host.profile()?) })
    }

    /// The rules of the careful set that the agent has not been given.
    pub fn careful_set(host: Host, ledger: &Ledger) -> Result<Vec<Self>> {
        let profile = host.profile()?;
        let restriction = |concern: Concern| Self {
            host,
            name: format!("careful/{concern}"),
            subject: concern.to_string(),
            request: NewRule::new(Effect::Ask, Name::host(), "*")
                .with_conditions([concern.condition()])
                .with_profile(profile.clone())
                .with_reason(reason_for(concern).to_owned()),
        };
        Ok(Concern::ALL.into_iter().map(restriction).filter(|it| it.is_new(ledger)).collect())
    }

    /// A protection from servers for each of the agent's own denies of files that has not had one.
    pub fn protections(host: Host, ledger: &Ledger, settings: &Settings) -> Result<Vec<Self>> {
        let profile = host.profile()?;
        let denied = host.denied_files(settings)?;
        let adds_nothing = |files: &DeniedFiles| {
            files.writes_only
                && denied.contains(&DeniedFiles { writes_only: false, ..files.clone() })
        };
        let mut found: Vec<Self> = Vec::new();
        for files in denied.iter().filter(|files| !adds_nothing(files)) {
            let writes = if files.writes_only { " from writes" } else { "" };
            let subject = files.shown(settings.folders);
            let name = format!("protect {subject}{writes} from servers");
            let request = NewRule::new(Effect::Protect, Name::host(), &files.glob)
                .with_workspace(files.directory.clone())
                .with_writes_only(files.writes_only)
                .with_servers_only(true)
                .with_profile(profile.clone())
                .with_reason("The user's settings for this agent deny that.".to_owned());
            if found.iter().all(|earlier| earlier.name != name) {
                found.push(Self { host, name, subject, request });
            }
        }
        found.retain(|it| it.is_new(ledger));
        Ok(found)
    }

    /// A profile takes its rules with it when it is removed, so its successor is given them again.
    pub fn forget_lost(control: &Control, ledger: &mut Ledger) -> Result<()> {
        let profiles = control.profiles()?.profiles;
        let has_profile = |host: &Host| profiles.iter().any(|it| *it.name == *host.name());
        ledger.made.restrictions.retain(|(host, _)| has_profile(host));
        Ok(())
    }

    /// An ask rule that the person already has stays theirs, with its reason.
    pub fn give(&self, existing: &[Rule], control: &Control, ledger: &mut Ledger) -> Result<()> {
        let is_it = |rule: &Rule| {
            rule.name.as_ref() == Some(&self.name)
                && rule.profile == self.request.profile
                && rule.expires_at.is_none()
        };
        if !existing.iter().any(is_it) {
            let made = make_unless_own(&self.request, existing, control)?;
            ledger.made.rules.extend(made.map(|id| (self.host, id)));
        }
        ledger.made.restrictions.push((self.host, self.name.clone()));
        ledger.save()
    }

    pub(super) fn is_new(&self, ledger: &Ledger) -> bool {
        !ledger
            .made
            .restrictions
            .iter()
            .any(|(host, name)| *host == self.host && *name == self.name)
    }
}

/// Gives the rule's id, or nothing if the person already had that rule. Theirs keeps its reason.
pub(super) fn make_unless_own(
    request: &NewRule,
    existing: &[Rule],
    control: &Control,
) -> Result<Option<String>> {
    let id = control.make_rule(request)?.id;
    match existing.iter().find(|rule| rule.id == id && rule.expires_at.is_none()) {
        Some(own) => {
            control.make_rule(&request.clone().with_reason(own.reason.clone())).map(|_| None)
        }
        None => Ok(Some(id)),
    }
}

/// A model reads this when its call is stopped, so it says what to do instead.
fn reason_for(concern: Concern) -> &'static str {
    match concern {
        Concern::Deletion => {
            "Delete only inside the project or the temporary directory, by a literal path."
        }
        Concern::ForcedPush => "Push without force, or to a new branch.",
        Concern::DiscardedWork => "Commit or stash the work instead of discarding it.",
        Concern::Secrets => "Work without keys and .env files, or ask the user for what you need.",
        Concern::StartUpFiles => "Show the user the change, and let them make it.",
        Concern::DownloadedCode => "Save the download, and let the user read it before it runs.",
        Concern::Sudo => "Work without another user's rights, or ask the user to run the command.",
    }
}
