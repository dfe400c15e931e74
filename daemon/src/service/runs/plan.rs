//! Working out what a new run's command gets.

use gatepost_proto::{NewRun, PLACEHOLDER, Result, Run};
use jiff::Timestamp;

use super::apis::{self, Apis};
use crate::domain::Config;
use crate::platform::files;
use crate::platform::sandbox::{self, ProjectWatch, RunDescription};
use crate::proxy::RunAuthority;

pub struct Planned {
    pub plan: Run,
    pub apis: Apis,
    /// A run without a sandbox has none.
    pub project: Option<ProjectWatch>,
}

impl Planned {
    /// Any step may hang with its file system.
    pub fn new(mut description: RunDescription, config: &Config) -> Result<Self> {
        let NewRun { id, profile, directory, .. } = &description.request;
        // The plan says what is wrong with a directory that cannot be used.
        let directory = dunce::canonicalize(directory).unwrap_or_else(|_| directory.clone());
        let seen = apis::seen_by(config, profile, &directory);
        let apis = Apis::of(&seen);
        let secure = Some(apis.secure_destinations()).filter(|it| !it.is_empty());
        let authority =
            secure.map(|it| RunAuthority::new(id, &it, Timestamp::now())).transpose()?;
        let (trusted, certificate) = authority.map(|it| (it.trusted, it.leaf)).unzip();
        description.api_origins.clone_from(&apis.origins);
        description.authority = trusted;

        files::private_dir(&description.sockets)?;
        let (mut plan, project) = match description.request.no_sandbox {
            true => (sandbox::plan_unconfined(&description)?, None),
            false => {
                sandbox::plan_run(&description).map(|(plan, project)| (plan, Some(project)))?
            }
        };
        plan.certificate = certificate;
        let placeholders = seen.into_iter().flat_map(|api| api.placeholders);
        plan.binding_variables.extend(placeholders.map(|name| (name, PLACEHOLDER.to_owned())));
        Ok(Self { plan, apis, project })
    }
}
