//! Respelling the paths of settings from one home directory to another. Either may be `~`.

use std::path::{Path, PathBuf};

use crate::{LabelSettings, ProfileSettings, Secret, Selection};

/// A change of the home directory.
#[derive(Clone, Copy)]
pub struct HomeMove<'a> {
    from: &'a Path,
    to: &'a Path,
}

impl<'a> HomeMove<'a> {
    /// From a home to `~`.
    pub fn shortening(home: &'a Path) -> Self {
        Self { from: home, to: Path::new("~") }
    }

    /// From `~` to a home.
    pub fn expanding(home: &'a Path) -> Self {
        Self { from: Path::new("~"), to: home }
    }

    /// A path outside the first home stays as it is.
    pub fn path(self, path: &mut PathBuf) {
        if let Ok(rest) = path.strip_prefix(self.from) {
            *path = self.to.join(rest).components().collect();
        }
    }

    /// The same for a text that may be a path.
    pub fn text(self, text: &mut String) {
        let mut path = PathBuf::from(&*text);
        if path.starts_with(self.from) {
            self.path(&mut path);
            *text = path.display().to_string();
        }
    }

    /// The paths that Gatepost itself uses. A program's arguments are the program's to read.
    pub fn label(self, settings: &mut LabelSettings) {
        let LabelSettings { cwd, socket, ca_file, client_certificate_file, .. } = settings;
        let single = [cwd, socket, ca_file, client_certificate_file].into_iter().flatten();
        let granted =
            settings.sandbox.iter_mut().flat_map(|it| it.read.iter_mut().chain(&mut it.write));
        single.chain(&mut settings.projects).chain(granted).for_each(|path| self.path(path));
        settings.command.iter_mut().chain(&mut settings.openapi).for_each(|text| self.text(text));

        let oauth = &mut settings.oauth;
        let credentials = [
            &mut settings.bearer,
            &mut settings.basic,
            &mut oauth.client_secret,
            &mut oauth.private_key,
            &mut oauth.assertion,
            &mut oauth.id_token,
            &mut oauth.idp_client_secret,
        ];
        let listed = settings.env.values_mut().chain(settings.headers.values_mut());
        let values = listed.chain(&mut settings.args).chain(credentials.into_iter().flatten());
        values.for_each(|value| self.files_in(value));
    }

    /// Its workspaces.
    pub fn profile(self, settings: &mut ProfileSettings) {
        if let Some(Selection::Only(workspaces)) = &mut settings.workspaces {
            workspaces.iter_mut().for_each(|path| self.path(path));
        }
    }

    fn files_in(self, value: &mut Secret) {
        for separator in ['/', '\\'] {
            let start = |home: &Path| format!("${{file:{}{separator}", home.display());
            *value = Secret::new(value.expose().replace(&start(self.from), &start(self.to)));
        }
    }
}
