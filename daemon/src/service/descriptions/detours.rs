//! Finding the entity sets to which a request's navigations lead, before the gate judges it.

use std::sync::Arc;

use gatepost_proto::Result;

use super::Descriptions;
use crate::domain::{Call, Definition, Description, Policy, Ruling};

impl Descriptions {
    /// The service is asked for its `$metadata` only if a rule could be about what the call reaches.
    pub async fn follow_detours(
        &self,
        policy: &Policy,
        api: &Arc<Definition>,
        call: &mut Call,
    ) -> Result<()> {
        let is_restricted = |description: &Description| match description {
            Description::Detour(detour) => policy.restricts_method_of(call, detour),
            _ => false,
        };
        if !call.descriptions.iter().any(is_restricted)
            || matches!(policy.judge_call(&call.caller, call).1, Ruling::Refuse(_))
        {
            return Ok(());
        }
        let navigations = self.navigations(api).await;
        for description in &mut call.descriptions {
            let Description::Detour(detour) = description else { continue };
            match &navigations {
                Ok(Some(known)) => {
                    let sets = detour
                        .names
                        .iter()
                        .chain(&detour.start)
                        .chain(&detour.nested)
                        .flat_map(|name| known.sets_reached_by(name));
                    let sets = Vec::from_iter(sets.map(str::to_owned));
                    detour.names.extend(sets);
                    detour.is_odata = true;
                }
                Ok(None) => {}
                Err(error)
                    if error.needs_sign_in()
                        && detour.is_surely_odata
                        && detour.has_navigation() =>
                {
                    return Err(error.clone());
                }
                // Many a REST service refuses what it does not know, and `/users/1/posts` is no navigation there.
                Err(_) => detour.may_be_any |= detour.is_surely_odata && detour.has_navigation(),
            }
        }
        Ok(())
    }
}
