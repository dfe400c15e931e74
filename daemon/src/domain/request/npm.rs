//! The POST by which each `npm install` asks its registry for advisories. It only reads.

use super::{Outbound, meaning::Meaning, path};
use crate::domain::call::Operation;

/// npm falls back on the second, and other package managers use the third.
const AUDITS: [&str; 3] = [
    "/-/npm/v1/security/advisories/bulk",
    "/-/npm/v1/security/audits/quick",
    "/-/npm/v1/security/audits",
];

pub fn meaning(request: &Outbound, plain: &Operation) -> Option<Meaning> {
    let path = path::of_plain_post(request).filter(|_| !plain.is_overridden())?;
    let is_audit = AUDITS.iter().any(|it| path.ends_with(it)) && !path::names_script(&path);
    is_audit.then(|| Meaning::ordinary(request, plain.as_query()))
}

#[cfg(test)]
mod tests {
    use super::{super::testing::*, *};

    #[test]
    fn only_a_plain_post_for_advisories_is_a_read() {
        let paths =
            [AUDITS[0].into(), format!("/purge.php{}", AUDITS[0]), format!("{}?a", AUDITS[0])];
        let verdicts = paths.map(|path| verdict(&post(&path, "application/json", "{}"), &[]));
        assert_eq!(verdicts, ["runs", "asks", "asks"]);
    }
}
