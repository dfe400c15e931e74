//! The parser, behind the limits that keep its time in proportion to the text.

use std::panic;

use shuck_ast::{Span, StmtSeq};
use shuck_parser::parser::{Parser, ShellDialect, ShellProfile};

use crate::domain::effects::Doubt;

pub const TOO_DEEP: Doubt = "it is nested too deeply";
pub const NOT_A_COMMAND: Doubt = "it cannot be read as a shell command";

const MAX_DEPTH: usize = 32;
const MAX_PARSER_STEPS: usize = 100_000;
/// The parser looks far ahead from each bracket that is still open.
const MAX_OPEN_BRACKETS: usize = 96;

pub fn parse(text: &str) -> Result<StmtSeq, Doubt> {
    check_brackets(text)?;
    let parse = || {
        let profile = ShellProfile::native(ShellDialect::Bash);
        Parser::with_limits_and_profile(text, MAX_DEPTH, MAX_PARSER_STEPS, profile).parse()
    };
    let parsed = panic::catch_unwind(parse).ok().filter(|it| it.is_ok());
    parsed.map(|it| it.file.body).ok_or(NOT_A_COMMAND)
}

/// The length of the substitution or expansion at the start of the text, up to its closing bracket.
pub fn expansion_length(text: &str) -> Option<usize> {
    let word = panic::catch_unwind(|| Parser::parse_word_string(text)).ok()?;
    let span = word.parts.first()?.span;
    let closing = if text[1..].starts_with('(') { ')' } else { '}' };
    let found = text.get(..span.end.offset()).filter(|it| it.len() > 2 && it.ends_with(closing))?;
    (span.start.offset() == 0).then_some(found.len())
}

pub fn text_of(span: Span, source: &str) -> Option<&str> {
    source.get(span.start.offset()..span.end.offset())
}

fn check_brackets(text: &str) -> Result<(), Doubt> {
    let mut open = [0_usize; 2];
    for byte in text.bytes() {
        match byte {
            b'(' => open[0] += 1,
            b'{' => open[1] += 1,
            b')' => open[0] = open[0].saturating_sub(1),
            b'}' => open[1] = open[1].saturating_sub(1),
            _ => continue,
        }
        if open[0] + open[1] > MAX_OPEN_BRACKETS {
            return Err(TOO_DEEP);
        }
    }
    Ok(())
}
