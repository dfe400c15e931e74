use super::*;
use crate::domain::effects::testing::{PROJECT, site};

fn read(text: &str) -> Command {
    Command::read(text, PROJECT.as_ref(), site())
}

/// The words of each program that runs, with commas between them.
fn words(text: &str) -> Vec<String> {
    let command = read(text);
    assert_eq!(command.unreadable, None, "{text}");
    let parts = command.parts.iter().filter(|it| it.standing == Standing::Runs);
    parts
        .map(|it| {
            Vec::from_iter(it.program().invocation.written.iter().map(ToString::to_string))
                .join(",")
        })
        .collect()
}

#[test]
fn quotes_escapes_and_comments_are_read_as_a_shell_reads_them() {
    assert_eq!(
        words(
            "g'i'\"t\" pu\\sh 'a; $b' \"c\\\"\\d\\$\" a#b '' $'\\t\\'' $\"e\" f$ # ; rm\nl\\\ns|wc&&x&"
        ),
        ["git,push,a; $b,c\"\\d$,a#b,,\t',e,f$", "ls", "wc", "x"]
    );
}

#[test]
fn known_values_are_filled_in_and_split_unless_they_are_quoted() {
    assert_eq!(
        words("a='b c'; e=; x $a \"$a\" $e ${a:-d} ~/f '~' g=~ $PWD"),
        ["x,b,c,b c,b,c,/home/me/f,~,g=/home/me,/home/me/project"]
    );
    assert_eq!(
        words("a=1; a=2 x $a; (a=3); x $a; x ~ann $1"),
        ["x,1", "x,1", "x,\u{2026},\u{2026}"]
    );
    assert_eq!(words("x \"$(cat <<'E'\na $b\nE\n)\" $(echo c)"), ["echo,c", "x,a $b,c"]);
}

#[test]
fn a_variable_has_each_value_that_it_may_have() {
    assert_eq!(words("a=1; x && a=2; y $a"), ["x", "y,2", "y,1"]);
    assert_eq!(words("for a in 1 2; do x $a; done"), ["x,1", "x,2"]);
    assert_eq!(words("a=1; while x $a; do a=2; done"), ["x,1", "x,\u{2026}"]);
    assert_eq!(words("a=1; for b in 1; do a=2; break; a=3; done; x $a").len(), 3);
    for changer in
        ["read a", "source b", "f() { a=2; }", ": ${a:=2}", "((a++))", "declare -n a=b", "a+=2"]
    {
        assert_eq!(
            words(&format!("a=1; {changer}; x \"$a\"")).pop().unwrap(),
            "x,\u{2026}",
            "{changer}"
        );
    }
}

#[test]
fn what_is_too_large_or_too_deep_is_given_up() {
    let doubling = format!("a=aaaaaaaa;{}", "a=$a$a;".repeat(40));
    let loops = format!("{}x;{}", "for a in 1 2 3 4 5 6 7 8; do ".repeat(8), "done;".repeat(8));
    for text in [
        "x;".repeat(MAX_PARTS + 1),
        (0..2 * MAX_FILES).fold("cat".to_owned(), |text, at| format!("{text} {at}")),
        doubling,
        loops,
    ] {
        assert_eq!(read(&text).unreadable, Some(TOO_LARGE));
    }
    let nested = |open: &str, close: &str, times: usize| {
        format!("x {}x{}", open.repeat(times), close.repeat(times))
    };
    for text in [
        nested("$(", ")", 12),
        nested("${a:-", "}", 12),
        nested("{", "", 9999),
        format!("{}x", "env ".repeat(20)),
    ] {
        assert_eq!(read(&text).unreadable, Some(syntax::TOO_DEEP));
    }
    assert!(
        read(&nested("\"$(", ")\"", 90)).unreadable.is_some()
            && read("x \x01").unreadable.is_some()
    );
    assert_eq!(words("x && ".repeat(400).trim_end_matches("&& ")).len(), 400);
}
