//! Making the rule that protects files.

use gatepost_proto::{Effect, Name, NewRule, Result};

use super::conditions::followed;
use crate::{
    domain::{HOST_IDENTITY, Protection, Rule},
    platform::links,
};

pub async fn rule_for(request: NewRule) -> Result<Rule> {
    if request.label != Name::host() || request.class.is_some() || !request.conditions.is_empty() {
        let message = "a protection holds for every tool, so it has the label host and no class or conditions";
        bail!(
            InvalidRequest,
            message,
            "to keep files from one server, block its tools with --where 'path under DIRECTORY'"
        );
    }
    let workspace = request.workspace.as_deref().filter(|it| it.is_absolute());
    let mut protection = Protection::typed(&request.pattern, workspace, links::home())?;
    protection.writes_only = request.writes_only;
    protection.servers_only = request.servers_only;
    if let Some(real) = &mut protection.real {
        *real = followed(real).await?;
    }
    let rule = Rule::new(Effect::Protect, Name::host(), "*".to_owned().try_into()?, *HOST_IDENTITY);
    Ok(Rule { protection: Some(protection.into()), ..rule })
}
