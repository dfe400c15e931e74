//! Turning what people call their servers into names that Gatepost takes.

use gatepost_proto::Name;

const MAX_LENGTH: usize = 32;

/// `Web Search` becomes `Web-Search`.
pub fn fit(wanted: &str) -> Name {
    let is_kept = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    let words: Vec<&str> = wanted.split(|c| !is_kept(c)).filter(|word| !word.is_empty()).collect();
    let name: String =
        words.join("-").trim_start_matches(['_', '-']).chars().take(MAX_LENGTH).collect();
    name.parse().or_else(|_| "server".parse()).expect("that is a valid name")
}

/// The name that is closest to `wanted` and not `taken`, which it then is.
pub fn claim(wanted: &str, taken: &mut Vec<String>) -> Name {
    let stem = fit(wanted);
    let mut number = 1;
    let mut name = stem.clone();
    while taken.iter().any(|other| other.eq_ignore_ascii_case(&name)) {
        number += 1;
        let ending = format!("-{number}");
        name = fit(&format!("{stem:.0$}{ending}", MAX_LENGTH - ending.len()));
    }
    taken.push(name.to_string());
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_a_distinct_valid_one() {
        let (long, mut taken) = ("x".repeat(40), Vec::new());
        let claimed = ["Web Search", "web/search", "検索", "_a", &long, &long]
            .map(|it| claim(it, &mut taken).to_string());
        assert_eq!(claimed[..4], ["Web-Search", "web-search-2", "server", "a"]);
        assert_eq!(claimed[4..], [long[..32].to_owned(), format!("{}-2", &long[..30])]);
    }
}
