//! Adding, changing and removing profiles.

use std::sync::Arc;

use gatepost_proto::{AddProfile, Name, Places, ProfileSettings, ProfileStatus, Result};

use super::config_editor::ConfigEditor;
use crate::domain::{Caller, Config, Profile, edits};
use crate::service::{
    credentials::EndpointSecrets,
    state::{Configuration, Rules},
};

/// Edits the config's profiles, and shows each as it is in force.
pub struct Profiles {
    pub places: Places,
    pub config: Arc<Configuration>,
    pub editor: Arc<ConfigEditor>,
    pub rules: Arc<Rules>,
    pub endpoint_secrets: Arc<EndpointSecrets>,
}

impl Profiles {
    pub fn all(&self) -> Result<Vec<ProfileStatus>> {
        self.config.get().profiles.keys().map(|name| self.get(name)).collect()
    }

    pub fn get(&self, name: &Name) -> Result<ProfileStatus> {
        let config = self.config.get();
        let Profile { servers, tokens, workspaces, consents, forward, unattended, .. } =
            config.profile(name)?.clone();
        Ok(ProfileStatus {
            name: name.clone(),
            mode: config.mode_of(&Caller::of_profile(name)),
            socket: self.places.agent_socket(name)?,
            servers,
            tokens,
            workspaces,
            consents,
            forward,
            unattended,
        })
    }

    pub async fn add(&self, AddProfile { name, settings, .. }: AddProfile) -> Result<()> {
        self.places.agent_socket(&name)?;
        if self.config.on_disk().await?.profile(&name).is_err() {
            // One of this name may have been taken out of the file by hand.
            self.forget_profile(&name).await?;
        }
        self.editor
            .edit(move |config, document| {
                if config.profiles.contains_key(&name) {
                    let hint = format!("change it with gatepost profile set {name}");
                    bail!(AlreadyExists, "profile {name} already exists", hint);
                }
                edits::set_profile(document, &name, checked(config, &settings)?)
            })
            .await
    }

    pub async fn change(&self, name: Name, settings: ProfileSettings) -> Result<()> {
        self.editor
            .edit(move |config, document| {
                config.profile(&name)?;
                edits::set_profile(document, &name, checked(config, &settings)?)
            })
            .await
    }

    pub async fn remove(&self, name: &Name) -> Result<()> {
        if *name == Name::default_profile() {
            let hint = "shut it with gatepost profile set default --mode off";
            bail!(InvalidRequest, "the default profile always exists", hint);
        }
        let old = name.clone();
        self.editor
            .edit(move |config, document| {
                config.profile(&old).map(|_| edits::remove_profile(document, &old))
            })
            .await?;
        self.forget_profile(name).await
    }

    /// Leaves no rule or secret for a later profile of the same name to inherit.
    async fn forget_profile(&self, name: &Name) -> Result<()> {
        self.rules.forget(|rule| rule.profile.as_ref() == Some(name)).await?;
        self.endpoint_secrets.remove(name).await
    }
}

fn checked<'a>(config: &Config, settings: &'a ProfileSettings) -> Result<&'a ProfileSettings> {
    let profile = Profile::new(settings.clone())?;
    let mut labels = profile.servers.listed().iter().chain(profile.tokens.listed());
    labels.try_for_each(|label| config.label(label).map(drop)).map(|()| settings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::service::testing::*;

    #[tokio::test]
    async fn a_removed_profile_loses_its_sessions_and_its_endpoint_secret() {
        let rig = Rig::new("[profiles.night]");
        let profile = name("night");
        let session = rig.sessions.plain(&peer(&profile)).unwrap();
        let secret = rig.endpoint_secrets.of_profile(&profile, false).await.unwrap();
        rig.profiles.remove(&profile).await.unwrap();
        rig.profiles.add(AddProfile::new(profile)).await.unwrap();
        assert!(session.ended.is_cancelled());
        assert_eq!(rig.endpoint_secrets.profile_of(secret.expose()).await.unwrap(), None);
    }
}
