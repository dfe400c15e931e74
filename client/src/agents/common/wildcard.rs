//! The patterns of agents' lists, in which `*` is any text and `?` any one character.

use wildmatch::WildMatch;

const SPECIAL: [char; 2] = ['*', '?'];

pub fn matches(pattern: &str, text: &str) -> bool {
    WildMatch::new(pattern).matches(text)
}

/// Whether it could match some name that starts with `prefix`.
pub fn may_reach(pattern: &str, prefix: &str) -> bool {
    let head = pattern.split(SPECIAL).next().unwrap_or_default();
    head.starts_with(prefix) || head != pattern && prefix.starts_with(head)
}

/// Whether it matches every name that starts with `prefix`.
pub fn covers(pattern: &str, prefix: &str) -> bool {
    pattern.ends_with('*') && matches(pattern, prefix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_placed_against_a_servers_tools() {
        let placed = |pattern| (may_reach(pattern, "git_"), covers(pattern, "git_"));
        assert_eq!(["*", "g?t*", "git_*"].map(placed), [(true, true); 3]);
        assert_eq!(["git_push", "*_push", "git_p*"].map(placed), [(true, false); 3]);
        assert_eq!(["git", "github_*", "webfetch"].map(placed), [(false, false); 3]);
        assert!(matches("a.b*", "a.b\nc") && !matches("a.b*", "axb"));
    }
}
