//! The parts of an imported label or profile that need a yes of their own.

use gatepost_proto::{LabelSettings, Mode, Name, ProfileSettings, Secret};
use url::Url;

use super::{recognise::REFERENCE, redact::templates};
use crate::adopt::claim;

/// One thing by which settings of type `T` give more than adding a server does.
pub struct Loosening<T> {
    /// What a yes allows, in words that follow "let".
    pub what: String,
    pub leave_out: Box<dyn FnOnce(&mut T)>,
}

impl<T> Loosening<T> {
    fn new(what: String, leave_out: impl FnOnce(&mut T) + 'static) -> Self {
        Self { what, leave_out: Box::new(leave_out) }
    }
}

/// `own_secrets` are the names that mean something here already. A reference that is left out gives
/// way to a new secret, whose name is none of those that are `reserved`.
pub fn loosenings_of_label(
    label: &Name,
    is_api: bool,
    settings: &LabelSettings,
    own_secrets: &[String],
    reserved: &mut Vec<String>,
) -> Vec<Loosening<LabelSettings>> {
    let mut found = Vec::new();
    let mut seen = Vec::new();
    for (setting, value) in templates(&mut settings.clone()) {
        for reference in REFERENCE.captures_iter(value.expose()) {
            let whole = reference[0].to_owned();
            let name = &reference[2];
            let source = match &reference[1] {
                _ if seen.contains(&whole) => continue,
                "secret" if !own_secrets.iter().any(|own| own == name) => continue,
                "secret" => "your secret",
                "file" => "the file",
                _ => "the daemon's variable",
            };
            seen.push(whole.clone());
            let new = format!("${{secret:{}}}", claim(&format!("{label}-{setting}"), reserved));
            found.push(Loosening::new(
                format!("{label} have {source} {name}"),
                move |it: &mut LabelSettings| {
                    for (_, value) in templates(it) {
                        *value = Secret::new(value.expose().replace(&whole, &new));
                    }
                },
            ));
        }
    }
    if let Some(file) = &settings.client_certificate_file {
        let what = format!("{label} use the key in {}", file.display());
        found
            .push(Loosening::new(what, |it: &mut LabelSettings| it.client_certificate_file = None));
    }
    if let Some(file) = &settings.ca_file {
        let what = format!("{label} trust the authorities in {}", file.display());
        found.push(Loosening::new(what, |it: &mut LabelSettings| it.ca_file = None));
    }
    if settings.export == Some(true) {
        // Without the key, an API would export its token all the same.
        let what = format!("agents have the token of {label}");
        found.push(Loosening::new(what, move |it: &mut LabelSettings| {
            it.export = is_api.then_some(false)
        }));
    }
    found
}

/// `now` is the API's setting `tools` here, which stays if the file's is left out.
pub fn loosening_of_tools(
    label: &Name,
    settings: &LabelSettings,
    now: Option<bool>,
) -> Option<Loosening<LabelSettings>> {
    let place = settings.openapi.as_deref().and_then(|it| it.split('?').next());
    let described = place.map(|place| format!(", as {place} describes it")).unwrap_or_default();
    let what = format!("agents use {label} through tools{described}");
    (settings.tools == Some(true) && now != Some(true))
        .then(|| Loosening::new(what, move |it: &mut LabelSettings| it.tools = now))
}

/// Whether requests that go by a label with these settings would go by the new one. The longest
/// root wins, and the blocks of the one do not hold for the other.
pub fn takes_requests_of(new: &LabelSettings, own: &LabelSettings) -> bool {
    let url = |settings: &LabelSettings| Url::parse(settings.url.as_ref()?.expose()).ok();
    url(new).zip(url(own)).is_some_and(|(new, own)| {
        let directory = |url: &Url| format!("{}/", url.path().trim_end_matches('/')).to_lowercase();
        new.origin() == own.origin() && directory(&new).starts_with(&directory(&own))
    })
}

/// `now` are the profile's present settings, or the defaults for a new one.
pub fn loosenings_of_profile(
    name: &Name,
    settings: &ProfileSettings,
    now: &ProfileSettings,
) -> Vec<Loosening<ProfileSettings>> {
    let mut found = Vec::new();
    if let Some(mode) = settings.mode.filter(|mode| *mode > now.mode.unwrap_or(Mode::Ask)) {
        let what = format!("profile {name} have the mode {mode}");
        found.push(Loosening::new(what, |it: &mut ProfileSettings| it.mode = None));
    }
    if settings.forward == Some(true) && now.forward != Some(true) {
        let what = format!("the agents of profile {name} answer their own questions");
        found.push(Loosening::new(what, |it: &mut ProfileSettings| it.forward = None));
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_left_out_reaches_nothing_that_was_here_before() {
        let given = json!({
            "headers": { "A": "${secret:mine} ${secret:new}", "B": "${file:/key}${secret:mine}" },
            "bearer": "${env:KEY}", "client_certificate_file": "/own.pem", "export": true,
        });
        let mut settings: LabelSettings = serde_json::from_value(given).unwrap();
        let (own, mut reserved) = (["mine".to_owned()], vec!["crm-bearer".to_owned()]);
        let found =
            loosenings_of_label(&"crm".parse().unwrap(), true, &settings, &own, &mut reserved);
        assert_eq!(found.len(), 5);
        found.into_iter().for_each(|it| (it.leave_out)(&mut settings));
        let left = json!(settings);
        assert_eq!(
            left["headers"],
            json!({ "A": "${secret:crm-A} ${secret:new}", "B": "${secret:crm-B}${secret:crm-A}" })
        );
        assert_eq!(
            [&left["bearer"], &left["client_certificate_file"], &left["export"]],
            [&json!("${secret:crm-bearer-2}"), &json!(null), &json!(false)]
        );
    }
}
