//! Text that never grows past its limit.

/// Kept free for the words that say what did not fit.
const RESERVE_BYTES: usize = 300;

pub struct Lines {
    pub text: String,
    limit: usize,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { text: String::new(), limit }
    }

    /// How many more bytes of whole lines fit.
    pub fn room(&self) -> usize {
        self.limit.saturating_sub(self.text.len() + RESERVE_BYTES)
    }

    /// A line that does not fit is left out.
    pub fn add(&mut self, line: &str) {
        if line.len() < self.room() {
            self.text.extend([line, "\n"]);
        }
    }

    /// Adds a line of as many items as fit in `room`, which ends with the number of the others.
    pub fn add_list<T: AsRef<str>>(
        &mut self,
        start: &str,
        items: impl ExactSizeIterator<Item = T>,
        room: usize,
    ) {
        let room = room.min(self.room());
        let mut left = items.len();
        let mut line = start.to_owned();
        for item in items {
            if line.len() + item.as_ref().len() > room {
                break;
            }
            line.extend([if line.len() == start.len() { " " } else { ", " }, item.as_ref()]);
            left -= 1;
        }
        if left > 0 {
            line += &format!(" ({left} not shown)");
        }
        if line.len() > start.len() && self.text.len() + line.len() < self.limit {
            self.text.extend([&line, "\n"]);
        }
    }
}

/// A service's own words after a name, which cannot end their quotes.
pub fn quoted(words: &str) -> String {
    if words.is_empty() { String::new() } else { format!(" \"{}\"", words.replace('"', "'")) }
}
