//! One of git's settings, and the text of a file of them.

/// One line of a config. Its section and key are in lower case.
#[derive(Debug, Clone, PartialEq)]
pub struct Setting {
    pub section: String,
    pub subsection: Option<String>,
    pub key: String,
    /// A key alone stands for true.
    pub value: Option<String>,
}

impl Setting {
    /// From a name as `git config` prints it.
    pub fn named(name: &str, value: Option<&str>) -> Option<Self> {
        let (section, rest) = name.split_once('.')?;
        let (subsection, key) = rest.rsplit_once('.').map_or((None, rest), |it| (Some(it.0), it.1));
        Some(Self {
            section: section.to_owned(),
            subsection: subsection.map(str::to_owned),
            key: key.to_owned(),
            value: value.map(str::to_owned),
        })
    }

    /// From one entry of `git config --list --null`.
    pub fn listed(entry: &str) -> Option<Self> {
        let (name, value) = entry.split_once('\n').map_or((entry, None), |it| (it.0, Some(it.1)));
        Self::named(name, value)
    }

    /// The name as `git config` takes it.
    #[cfg(target_os = "linux")]
    pub fn name(&self) -> String {
        match &self.subsection {
            Some(subsection) => format!("{}.{subsection}.{}", self.section, self.key),
            None => format!("{}.{}", self.section, self.key),
        }
    }
}

/// The text of a config with these settings.
pub fn write<'a>(settings: impl IntoIterator<Item = &'a Setting>) -> String {
    let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let mut text = String::new();
    let mut header = None;
    for Setting { section, subsection, key, value } in settings {
        if header.replace((section, subsection)) != Some((section, subsection)) {
            text += &match subsection {
                Some(subsection) => format!("[{section} \"{}\"]\n", escaped(subsection)),
                None => format!("[{section}]\n"),
            };
        }
        let is_bare = |it: char| it.is_alphanumeric() || "+-./:@_*".contains(it);
        text += &match value {
            None => format!("\t{key}\n"),
            Some(value) if value.chars().all(is_bare) => format!("\t{key} = {value}\n"),
            Some(value) => {
                let value = escaped(value).replace('\n', "\\n").replace('\u{8}', "\\b");
                format!("\t{key} = \"{value}\"\n")
            }
        };
    }
    text
}
