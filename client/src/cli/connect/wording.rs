//! Lists and lines that stay short however much there is to name.

use std::fmt::Display;

use indexmap::IndexSet;

use crate::cli::output;

/// The columns that a plan is written for.
pub const WIDTH: usize = 100;

/// The first items that fit in so many columns, each once, and a count of the others.
pub fn some_of(items: impl IntoIterator<Item = impl Display>, columns: usize) -> String {
    let items = IndexSet::<_>::from_iter(items.into_iter().map(|item| item.to_string()));
    let mut used = 0;
    let fits = |item: &&String| {
        let is_first = used == 0;
        used += console::measure_text_width(item) + 2;
        is_first || used <= columns
    };
    let shown = Vec::from_iter(items.iter().take_while(fits).map(String::as_str));
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A terminal has it broken between words. Its further lines stand under its first word.
pub fn paragraph(mark: &str, text: &str) -> String {
    let columns = console::Term::stdout().size_checked().map(|(_, columns)| usize::from(columns));
    let width = columns.map_or(usize::MAX, |columns| columns.clamp(WIDTH / 4, WIDTH) - mark.len());
    let line_break = format!("\n{}", " ".repeat(mark.len()));
    format!("{mark}{}", output::wrapped(text, width).join(&line_break))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_names_what_fits_and_counts_the_rest() {
        assert_eq!(some_of(["a", "b", "a"], 9), "a, b");
        assert_eq!(some_of(["a", "b", "c", "d"], 6), "a, b and 2 more");
        assert_eq!(some_of(["too long", "b"], 3), "too long and 1 more");
        assert_eq!(some_of([""; 0], 3), "");
    }
}
