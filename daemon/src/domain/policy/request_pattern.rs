//! What the pattern of a rule for an API may be about.

use crate::domain::{base::Pattern, call::MUTATION};

/// Whether the pattern may match some name with this method. In doubt it may.
pub fn may_name(pattern: &str, method: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(':') else { return pattern.contains('*') };
    if !start.contains(Pattern::MARKS) {
        return start.eq_ignore_ascii_case(method);
    }
    match Pattern::try_from(start.to_owned()) {
        // No mutation's name has a slash, so `*:/admin*` is about none.
        Ok(glob) => {
            let is_path = rest.split('{').next().is_some_and(|it| it.contains('/'));
            glob.matches_in_any_case(method) && !(method == MUTATION && is_path)
        }
        // A group spans the colon.
        Err(_) => pattern.contains(method) || pattern.contains("*:"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_about_paths_or_other_methods_names_no_mutation() {
        let names = |pattern| may_name(pattern, MUTATION);
        let about = ["*", "MUTATION:a", "*:*Issue", "{DELETE,MUTATION}:*", "{GET:/a,MUTATION:b}"];
        assert_eq!(about.map(names), [true; 5]);
        let others = ["token", "DELETE:*", "*:/admin*", "*:*/admin", "{GET:/a,PUT:/b}"];
        assert_eq!(others.map(names), [false; 5]);
    }
}
