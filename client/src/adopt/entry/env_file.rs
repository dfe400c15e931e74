//! The `envFile` of editors, in which a `$` is only a character.

use std::{path::Path, sync::LazyLock};

use regex_lite::Regex;

use super::{Reason, pattern, written::Pairs};
use crate::documents;

static ASSIGNMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^(?:export\s+)?([\w.-]+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^"'].*?)?)(?:\s+#.*)?$"#)
});

pub fn read(path: &Path) -> Result<Pairs, Reason> {
    let bytes = documents::read(path).map_err(|error| error.message)?;
    let bytes = bytes.ok_or_else(|| format!("its envFile {} does not exist", path.display()))?;
    let text = documents::decode(path, &bytes).map_err(|error| error.message)?;
    let lines = text.lines().map(str::trim).zip(1..);
    let assign = |(line, number): (&str, usize)| {
        let found = ASSIGNMENT.captures(line).filter(|_| !line.contains('\0'));
        let found =
            found.ok_or_else(|| format!("{}, line {number}, is not NAME=VALUE", path.display()))?;
        let quoted = found.get(2).map(|value| value.as_str().replace("\\n", "\n"));
        let literal = found.get(3).or(found.get(4)).map(|value| value.as_str().to_owned());
        Ok((found[1].to_owned(), quoted.or(literal).unwrap_or_default()))
    };
    lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(assign).collect()
}
