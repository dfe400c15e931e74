//! Today's checks, made on what was adopted under format 1 of the ledger. They are made once, so
//! that what the person changes afterwards is left as they have it.

use std::path::Path;

use gatepost_proto::{Result, Rule, Status};

use super::{Action, Inspection, Repair};
use crate::adopt::{
    edit::{Edit, Purpose, Step},
    entry::{Context, Entry, Need, Reason, gatepost_command},
    file::File,
    hookup::Hookup,
    host::Host,
    imported::{Imported, sharing_of},
    ledger::Prompt,
    place::Place,
    survey::entries_in,
};

impl Inspection<'_> {
    /// Also gives the places of the entries that go back to their agent.
    pub(super) fn of_unchecked_labels(&self, host: Host) -> Result<(Vec<Repair>, Vec<Place>)> {
        let (mut repairs, mut given_back) = (Vec::new(), Vec::new());
        if !self.ledger.made.unchecked_agents.contains(&host) {
            return Ok((repairs, given_back));
        }
        let status = self.control.status()?;
        for imported in self.ledger.made.labels.iter().filter(|it| it.server(&status).is_some()) {
            let mut originals = Vec::new();
            for origin in &imported.origins {
                originals.extend(self.original(&origin.place())?);
            }
            let (unfit, fit): (Vec<&Entry>, Vec<&Entry>) =
                originals.iter().partition(|it| self.obstacle(it).is_some());
            let is_its = |entry: &&&Entry| entry.file.host == Some(host);
            for entry in unfit.iter().filter(is_its) {
                given_back.push(entry.place());
                let is_last = unfit.len() == imported.origins.len();
                repairs.push(self.giving_back(host, entry, is_last.then_some(imported))?);
            }
            let need = fit.iter().filter_map(|entry| entry.need()).reduce(Need::and);
            if let Some(need) = need.filter(|_| fit.iter().any(|entry| is_its(&entry))) {
                repairs.extend(of_sharing(host, imported, need, &status)?);
            }
        }
        Ok((repairs, given_back))
    }

    /// An allow-list became rules without regard to the lines that outranked it.
    pub(super) fn of_unchecked_rules(&self, host: Host, hookup: &Hookup) -> Result<Vec<Repair>> {
        let is_inbox =
            self.ledger.agent(host).is_some_and(|agent| agent.prompt == Some(Prompt::Inbox));
        if host != Host::Opencode || !is_inbox || !self.ledger.made.unchecked_agents.contains(&host)
        {
            return Ok(Vec::new());
        }
        let (_, stance) = self.stance(host, hookup.entry, &[])?;
        let mut rules = self.control.rules()?.rules;
        rules.retain(|rule| {
            self.ledger.made.rules.contains(&(host, rule.id.clone()))
                && hookup.labels.contains(&rule.label.to_string())
                && !rule.tools.iter().all(|tool| stance.runs_unasked(tool))
        });
        let repair = |rule: Rule| {
            let fault = format!(
                "the rule {}/{} lets tools run that {host} asked about",
                rule.label, rule.pattern
            );
            Repair { host, fault, loosens: true, actions: vec![Action::RevokeRule(rule.id)] }
        };
        Ok(rules.into_iter().map(repair).collect())
    }

    /// The entry that Gatepost's replaced, as its backup has it.
    pub(super) fn original(&self, place: &Place) -> Result<Option<Entry>> {
        let Some(change) = self.ledger.writer_of(place) else { return Ok(None) };
        let file = File { host: Some(change.host), ..File::at(&place.file, self.settings.folders) };
        let entries = entries_in(&file, &change.before()?, self.settings)?;
        Ok(entries
            .into_iter()
            .find(|entry| entry.at == place.at && gatepost_command(&entry.value).is_none()))
    }

    fn obstacle(&self, entry: &Entry) -> Option<Reason> {
        entry.obstacle().or_else(|| self.survey.merge_of(entry, self.settings.folders))
    }

    /// `orphan` is its label, if no other entry stands for that.
    fn giving_back(&self, host: Host, entry: &Entry, orphan: Option<&Imported>) -> Result<Repair> {
        let (place, reason) = (entry.place(), self.obstacle(entry).unwrap_or_default());
        let mut fault = format!(
            "{} should not have been taken over, since {reason}",
            entry.shown(self.settings.folders)
        );
        let is_its = move |file: &Path, step: &Step| match &step.edit {
            Edit::Entry { at, .. } => file == place.file && *at == place.at,
            _ => step.purpose == Purpose::Handover(place.clone()),
        };
        let mut actions = vec![Action::Retract(Box::new(is_its))];
        let Some(imported) = orphan else {
            return Ok(Repair { host, fault, loosens: true, actions });
        };
        let label = &imported.label;
        for other in self.ledger.hosts() {
            let copies = self.hookups(other).filter(|it| it.labels == [label.to_string()]);
            let copies =
                copies.filter(|it| !imported.origins.iter().any(|origin| origin.is_at(it.entry)));
            actions.extend(copies.map(|copy| Action::TakeOut(other, copy.entry.place())));
        }
        let context = Context { folders: self.settings.folders, secrets: &[] };
        let original = entry.draft_anyway(&context).ok().map(|draft| draft.in_clear());
        match imported.reason_to_keep(original.as_ref(), self.control)?.is_none() {
            true => actions.push(Action::RemoveLabel(label.clone())),
            false => {
                fault += &format!(
                    " (you have put {label} to use, so only gatepost remove {label} takes it from Gatepost)"
                )
            }
        }
        Ok(Repair { host, fault, loosens: true, actions })
    }
}

fn of_sharing(
    host: Host,
    imported: &Imported,
    need: Need,
    status: &Status,
) -> Result<Option<Repair>> {
    let (label, now) = (&imported.label, sharing_of(&imported.label, status)?);
    // A share that the person has chosen stays.
    let share = now.share.filter(|_| !imported.is_unedited(status).unwrap_or(false));
    let wanted = need.raised(now);
    let wanted = wanted.with_share(share.or(wanted.share));
    let what = if wanted.share == now.share { "roots" } else { "directory and roots" };
    let fault = format!("{label} does not have the {what} that {host} gave it");
    let loosens = need.is_certain && !need.is_met_by(now);
    Ok((wanted != now).then(|| Repair {
        host,
        fault,
        loosens,
        actions: vec![Action::SetSharing(label.clone(), wanted)],
    }))
}
