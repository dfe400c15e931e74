//! Taking an entry of Gatepost's out of an agent's file.

use gatepost_proto::Result;

use super::ledger::Ledger;
use crate::{
    agents::Host,
    documents::{Place, Purpose},
};

/// The server's own entry is not put back, since it would run outside the gate. The agent's allow
/// goes first, or it would cover whatever server has that name next.
pub fn take_out(host: Host, place: &Place, ledger: &mut Ledger) -> Result<()> {
    ledger.retract(host, |_, step| step.purpose == Purpose::Handover(place.clone()))?;
    ledger.revise_entry(place, &|document| {
        document.remove(&place.at);
        Ok(())
    })?;
    ledger.note_taken_out(place)
}
