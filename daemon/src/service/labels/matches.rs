//! Telling whether a server that the owner is about to add is there already. The comparison is made
//! here, so that no stored secret has to leave.

use gatepost_proto::{ErrorCode, LabelSettings, Match, Name, Result, Secret};

use crate::domain::{Config, Definition, Root, Target, root::is_loopback};
use crate::service::credentials::Secrets;

pub async fn find_match(
    config: &Config,
    secrets: &Secrets,
    wanted: LabelSettings,
) -> Result<Match> {
    let (shape, values) = split(&wanted);
    let target = Definition::new(Name::default_profile(), false, shape.clone())?.target;
    let is_endpoint = |root: &Root| {
        is_loopback(root.url())
            && root.url().port().is_some_and(|port| Some(port) == config.endpoint_port)
    };
    let is_gatepost = matches!(&target, Target::Http(root) if is_endpoint(root));
    for server in config.servers().filter(|server| server.target == target) {
        let (its_shape, its_values) = split(&server.settings);
        if identifying_settings(&its_shape) == identifying_settings(&shape)
            && are_equal(secrets, &its_values, &values).await?
        {
            let (label, projects) = (server.label.clone(), server.settings.projects.clone());
            return Ok(Match { label: Some(label), projects, is_gatepost });
        }
    }
    Ok(Match { label: None, projects: Vec::new(), is_gatepost })
}

async fn are_equal(secrets: &Secrets, configured: &[Secret], given: &[Secret]) -> Result<bool> {
    for (configured, given) in configured.iter().zip(given).filter(|(one, other)| one != other) {
        match (secrets.fill(configured).await, secrets.fill(given).await) {
            (Ok(filled), other)
                if filled == *given || other.as_ref().is_ok_and(|other| *other == filled) => {}
            (Err(error), _) if error.code != ErrorCode::SecretMissing => return Err(error),
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// The settings with each value that may name a secret taken out, and those values.
fn split(settings: &LabelSettings) -> (LabelSettings, Vec<Secret>) {
    let mut shape = settings.clone();
    shape.env.sort_keys();
    shape.headers =
        shape.headers.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value)).collect();
    shape.headers.sort_keys();
    let listed =
        shape.args.iter_mut().chain(shape.env.values_mut()).chain(shape.headers.values_mut());
    let values = listed.chain(&mut shape.bearer).chain(&mut shape.oauth.client_secret);
    let values = values.map(|value| std::mem::replace(value, Secret::new(""))).collect();
    (shape, values)
}

/// What makes it that server. Sharing, timeouts and the like are the owner's to tune.
fn identifying_settings(shape: &LabelSettings) -> impl PartialEq {
    let LabelSettings { args, env, cwd, headers, bearer, basic, oauth, .. } = shape;
    (args, env, cwd, headers, bearer, basic, &oauth.client_id, &oauth.client_secret)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::{credentials::StoredSecret, testing::*};

    #[tokio::test]
    async fn a_server_matches_by_the_value_of_its_secret_and_whatever_its_timeouts() {
        let rig =
            Rig::new("[servers.db]\ncommand = 'db'\nargs = ['${secret:key}']\nidle_timeout = '1m'");
        rig.secret_editor
            .set(&name("key"), Some(&StoredSecret::Value(Secret::new("right"))))
            .await
            .unwrap();
        for (argument, label) in [("right", Some(name("db"))), ("wrong", None)] {
            let mut wanted = LabelSettings::default();
            wanted.command = Some("db".into());
            wanted.args = vec![Secret::new(argument)];
            let found = find_match(&rig.config.get(), &rig.secrets, wanted).await.unwrap();
            assert_eq!(found.label, label);
        }
    }
}
