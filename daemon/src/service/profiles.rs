//! Adding, changing and removing profiles.

use gatepost_proto::{AddProfile, Error, ErrorCode, Name, ProfileSettings, ProfileStatus, Result};

use super::Services;
use crate::{
    domain::{call::Caller, config::Config, edits, policy::Profile},
    store::Row,
};

impl Services {
    pub fn profiles(&self) -> Result<Vec<ProfileStatus>> {
        self.config.get().profiles.keys().map(|name| self.profile(name)).collect()
    }

    pub fn profile(&self, name: &Name) -> Result<ProfileStatus> {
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

    pub async fn add_profile(&self, AddProfile { name, settings, .. }: AddProfile) -> Result<()> {
        self.places.agent_socket(&name)?;
        if self.config.on_disk()?.profile(&name).is_err() {
            // One of this name may have been taken out of the file by hand.
            self.forget_profile(&name).await?;
        }
        self.edit(|config, document| {
            if config.profiles.contains_key(&name) {
                let hint = format!("change it with gatepost profile set {name}");
                return Err(Error::new(
                    ErrorCode::AlreadyExists,
                    format!("profile {name} already exists"),
                    hint,
                ));
            }
            edits::set_profile(document, &name, checked(config, &settings)?)
        })
        .await
    }

    pub async fn change_profile(&self, name: &Name, settings: &ProfileSettings) -> Result<()> {
        self.edit(|config, document| {
            config.profile(name)?;
            edits::set_profile(document, name, checked(config, settings)?)
        })
        .await
    }

    pub async fn remove_profile(&self, name: &Name) -> Result<()> {
        if *name == Name::default_profile() {
            let hint = "shut it with gatepost profile set default --mode off";
            return Err(Error::invalid("the default profile always exists", hint));
        }
        self.edit(|config, document| {
            config.profile(name).map(|_| edits::remove_profile(document, name))
        })
        .await?;
        self.forget_profile(name).await
    }

    /// Leaves no rule or secret for a later profile of the same name to inherit.
    async fn forget_profile(&self, name: &Name) -> Result<()> {
        self.rules.forget(|rule| rule.profile.as_ref() == Some(name)).await?;
        self.store.delete(&Row::endpoint_secret(name, "")).await?;
        self.endpoint_digests.forget();
        Ok(())
    }
}

fn checked<'a>(config: &Config, settings: &'a ProfileSettings) -> Result<&'a ProfileSettings> {
    let profile = Profile::new(settings.clone())?;
    let mut labels = profile.servers.listed().iter().chain(profile.tokens.listed());
    labels.try_for_each(|label| config.label(label).map(drop)).map(|()| settings)
}
