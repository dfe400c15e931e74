//! Releases up to 0.3 stored the variables that choose an account, and took them out of the entry.

use gatepost_proto::{Name, Result};
use serde_json::{Value, json};

use super::{Action, Inspection, Repair};
use crate::{
    Control,
    adopt::{
        entry::{Account, Entry},
        hookup::Hookup,
        ledger::Ledger,
    },
    agents::{Form, Host},
    documents::{Place, below, transport::program_place},
};

/// Has an entry pass those variables on again, and takes the stored ones out of its label.
pub struct AccountRepair {
    place: Place,
    /// The key of the entry's table of variables.
    table: &'static str,
    account: Account,
    stored: Option<(Name, Vec<String>)>,
}

impl Inspection<'_> {
    /// What the person has written into the entry or the label since stays as they have it.
    pub(super) fn of_accounts(&self, host: Host, hookup: &Hookup) -> Result<Option<Repair>> {
        let entry = hookup.entry;
        let place = hookup.entry.place();
        let table = if host.dialect_of(&place.file).facts().form == Form::CommandList {
            "environment"
        } else {
            "env"
        };
        let Some(change) = self.ledger.writer_of(&place) else { return Ok(None) };
        let mut account = match change.before()?.get(&place.at) {
            Value::Null if host.facts().passes_only_named_variables => Account::passing_all(),
            value => Entry { value, ..entry.clone() }.account(),
        };
        let mut labels = self.ledger.made.labels.iter();
        let imported = labels.find(|it| it.origins.iter().any(|origin| origin.is_at(entry)));
        let mut stored = None;
        if let Some(imported) = imported.filter(|_| account.names().next().is_some()) {
            let names = Vec::from_iter(account.names());
            let names = imported.stored_variables(&names, &self.control.settings()?);
            stored = Some((imported.label.clone(), names)).filter(|it| !it.1.is_empty());
        }
        account.env.retain(|name, _| {
            entry.value[table][name].is_null() && entry.value["transport"][table][name].is_null()
        });
        account.passed.retain(|_| entry.value["env_vars"].is_null());
        let shown = entry.shown(self.settings.folders);
        let fault = match &stored {
            Some((_, names)) => {
                format!("{shown} gets {} as it was at its import", names.join(" and "))
            }
            None if account.names().next().is_none() => return Ok(None),
            None => format!("{shown} does not pass on the variables that choose an account"),
        };
        let loosens = stored.is_some();
        let actions = vec![Action::PassAccount(AccountRepair { place, table, account, stored })];
        Ok(Some(Repair { host, fault, loosens, actions }))
    }
}

impl AccountRepair {
    /// The entry comes first, so that the server never runs with no account chosen.
    pub fn apply(self, ledger: &mut Ledger, control: &Control) -> Result<()> {
        ledger.revise_entry(&self.place, &|document| {
            let at = program_place(document, &self.place.at);
            for (name, value) in &self.account.env {
                document.set(&below(&below(&at, self.table), name), &json!(value))?;
            }
            match &self.account.passed[..] {
                [] => Ok(()),
                passed => document.set(&below(&at, "env_vars"), &json!(passed)),
            }
        })?;
        let Some((label, names)) = &self.stored else { return Ok(()) };
        let imported = ledger.made.labels.iter_mut().find(|it| it.label == *label);
        imported.map_or(Ok(()), |imported| imported.drop_variables(names, control))
    }
}
