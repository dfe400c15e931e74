//! The patches by which some agents edit several files at once.

pub const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const HEADINGS: [&str; 4] =
    ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];

/// Every file that it may touch. A line of context that looks like a heading counts too.
pub fn paths(patch: &str) -> Vec<&str> {
    let named = patch
        .lines()
        .map(str::trim)
        .filter_map(|line| HEADINGS.iter().find_map(|it| line.strip_prefix(it)));
    indexmap::IndexSet::<_>::from_iter(named.map(str::trim)).into_iter().collect()
}

/// The patch without whatever stands round it.
pub fn within(text: &str) -> Option<&str> {
    text.get(text.find(BEGIN)?..text.rfind(END)? + END.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "*** Begin Patch\n*** Update File: a b\r\n*** Move to: ../c\n+*** Add File: no\n  *** Delete File:d\n*** End Patch";

    #[test]
    fn every_file_is_named_with_where_it_moves_to() {
        assert_eq!(paths(PATCH), ["a b", "../c", "d"]);
    }
}
