//! The conditions of an offered rule on one line, for the person to change before they take it.

const SEPARATOR: &str = " and ";

pub fn join(conditions: &[String]) -> String {
    conditions.join(SEPARATOR)
}

/// An `and` between double quotes belongs to its value.
pub fn split(line: &str) -> Vec<String> {
    let mut conditions = vec![String::new()];
    let mut is_quoted = false;
    let mut is_escaped = false;
    for c in line.chars() {
        let last = conditions.len() - 1;
        conditions[last].push(c);
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = is_quoted && c == '\\' && !is_escaped;
        if let Some(length) =
            conditions[last].strip_suffix(SEPARATOR).filter(|_| !is_quoted).map(str::len)
        {
            conditions[last].truncate(length);
            conditions.push(String::new());
        }
    }
    conditions.into_iter().filter(|it| !it.trim().is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_conditions_come_back_as_they_were() {
        let conditions = [r#"a is "x\" and y""#.to_owned(), "b is éz".to_owned()];
        assert_eq!(split(&join(&conditions)), conditions);
    }
}
