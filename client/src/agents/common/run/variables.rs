//! Telling an agent's own variables from all others.

use crate::keys;

/// Each text is a list of words.
pub struct OwnVariables {
    /// These are its own, even if they hold a key.
    pub named: &'static str,
    /// How the names of its switches start. One that holds a key may be for another service.
    pub prefixes: &'static str,
    /// How the names of those start that tie it to a program outside, such as an editor.
    pub left_out: &'static str,
}

impl OwnVariables {
    pub fn include(&self, name: &str, value: &str) -> bool {
        let starts_as = |list: &str| list.split_whitespace().any(|start| name.starts_with(start));
        let is_switch = || value.parse::<u32>().is_ok() || !keys::is_key(name, value);
        self.named.split_whitespace().any(|own| own == name)
            || starts_as(self.prefixes) && !starts_as(self.left_out) && is_switch()
    }
}

/// Whether a variable's value switches something on.
pub fn is_on(value: Option<&str>) -> bool {
    value.is_some_and(|it| ["1", "true", "yes", "on"].contains(&it.to_lowercase().as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_the_agents_own_only_by_its_whole_name() {
        let own = OwnVariables { named: "A_API_KEY", prefixes: "A_", left_out: "A_IDE_" };
        let variables = [
            ("A_API_KEY", "abc"),
            ("A_MODEL", "large"),
            ("A_OUTPUT_TOKENS", "4096"),
            ("A_GITHUB_TOKEN", "abc"),
            ("A_IDE_PORT", "4000"),
            ("B_MODEL", "large"),
        ];
        let included = variables.map(|(name, value)| own.include(name, value));
        assert_eq!(included, [true, true, true, false, false, false]);
    }
}
