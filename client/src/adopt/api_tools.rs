//! Giving tools to the APIs that were added without a word on them, and taking that back.

use gatepost_proto::{Error, Name, Result};

use super::ledger::{Ledger, SwitchedTools};
use crate::Control;

/// The enabled APIs whose tools the person has neither asked for nor declined.
pub fn undecided(control: &Control) -> Result<Vec<Name>> {
    let apis = control.settings()?.apis.into_iter();
    Ok(apis.filter(|(_, it)| it.tools.is_none() && !it.disabled).map(|(label, _)| label).collect())
}

/// Those of the named APIs that have no tools, even if the person has declined them before.
pub fn lacking(named: &[Name], control: &Control) -> Result<Vec<Name>> {
    let apis = control.settings()?.apis;
    if let Some(label) = named.iter().find(|label| !apis.contains_key(*label)) {
        let message = format!("there is no API named {label}");
        return Err(Error::invalid(message, "gatepost status lists them under Sign-ins"));
    }
    let wanted =
        apis.into_iter().filter(|(label, it)| named.contains(label) && it.tools != Some(true));
    Ok(wanted.map(|(label, _)| label).collect())
}

/// The record comes first, so a crash leaves nothing that cannot be undone.
pub fn switch_on(label: &Name, control: &Control, ledger: &mut Ledger) -> Result<()> {
    let now = setting(label, control)?;
    let earlier = ledger.made.api_tools.extract_if(.., |it| it.label == *label).last();
    let before = earlier.filter(|_| now == Some(true)).map_or(now, |it| it.before);
    ledger.made.api_tools.push(SwitchedTools { label: label.clone(), before });
    ledger.save()?;
    control.set_tools(label, Some(true))
}

/// A setting that the person has changed since stays as it is.
pub fn undo(control: &Control, ledger: &mut Ledger) -> Result<()> {
    while let Some(SwitchedTools { label, before }) = ledger.made.api_tools.pop() {
        if setting(&label, control)? == Some(true) {
            control.set_tools(&label, before)?;
        }
        ledger.save()?;
    }
    Ok(())
}

fn setting(label: &Name, control: &Control) -> Result<Option<bool>> {
    Ok(control.settings()?.apis.get(label).and_then(|it| it.tools))
}
