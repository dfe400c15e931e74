//! One line of text that the person types: a reason, or the conditions of a rule.

use ratatui::crossterm::event::KeyCode;
use tui_input::{Input, InputRequest};

pub struct LineEditor {
    input: Input,
    /// What is typed or pasted past this length is dropped.
    max_bytes: usize,
}

impl LineEditor {
    pub fn new(text: String, max_bytes: usize) -> Self {
        Self { input: Input::new(text), max_bytes }
    }

    pub fn text(&self) -> &str {
        self.input.value()
    }

    /// The text before the cursor, and the rest.
    pub fn halves(&self) -> [&str; 2] {
        let text = self.text();
        let cursor = text.char_indices().nth(self.input.cursor()).map_or(text.len(), |(at, _)| at);
        text.split_at(cursor).into()
    }

    pub fn type_in(&mut self, text: &str) {
        for typed in text.chars().map(|c| if c.is_control() { ' ' } else { c }) {
            if self.text().len() + typed.len_utf8() > self.max_bytes {
                break;
            }
            self.input.handle(InputRequest::InsertChar(typed));
        }
    }

    pub fn take_key(&mut self, code: KeyCode) {
        self.input.handle(match code {
            KeyCode::Char(typed) => return self.type_in(&typed.to_string()),
            KeyCode::Left => InputRequest::GoToPrevChar,
            KeyCode::Right => InputRequest::GoToNextChar,
            KeyCode::Home => InputRequest::GoToStart,
            KeyCode::End => InputRequest::GoToEnd,
            KeyCode::Backspace => InputRequest::DeletePrevChar,
            KeyCode::Delete => InputRequest::DeleteNextChar,
            _ => return,
        });
    }

    /// Takes a key that is pressed with Ctrl or Alt, as a shell does.
    pub fn take_chord(&mut self, code: KeyCode) {
        self.input.handle(match code {
            KeyCode::Char('u') => {
                self.input = Input::from(self.halves()[1]).with_cursor(0);
                return;
            }
            KeyCode::Char('a') => InputRequest::GoToStart,
            KeyCode::Char('e') => InputRequest::GoToEnd,
            KeyCode::Char('k') => InputRequest::DeleteTillEnd,
            KeyCode::Char('w') | KeyCode::Backspace => InputRequest::DeletePrevWord,
            KeyCode::Left => InputRequest::GoToPrevWord,
            KeyCode::Right => InputRequest::GoToNextWord,
            _ => return,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_edit_at_the_cursor() {
        let mut editor = LineEditor::new("one two éz".to_owned(), 100);
        for key in [KeyCode::Left, KeyCode::Backspace, KeyCode::Char('ü')] {
            editor.take_key(key);
        }
        assert_eq!(editor.halves(), ["one two ü", "z"]);
        editor.take_chord(KeyCode::Char('w'));
        assert_eq!(editor.halves(), ["one two ", "z"]);
        editor.take_chord(KeyCode::Char('u'));
        assert_eq!(editor.halves(), ["", "z"]);
    }

    #[test]
    fn a_paste_stays_on_one_line_and_within_the_limit() {
        let mut editor = LineEditor::new(String::new(), 5);
        editor.type_in("a\néüz");
        assert_eq!(editor.text(), "a é");
    }
}
