//! Random bash commands that run only stubs and a few utilities, and stay in their directory.

use std::collections::BTreeSet;

use fastrand::Rng;

/// The last one fails, so that the other branches of lists and conditions run too.
pub const STUBS: [&str; 6] = ["alpha", "bravo", "charlie", "delta", "foxtrot", "kilo"];

/// Each of these is read or written in the project, or in its directory `sub`.
pub const INPUT: &str = "in.txt";
pub const OUTPUTS: [&str; 2] = ["out.txt", "log.txt"];

pub struct Generated {
    pub text: String,
    /// The stubs and files that it names, in whatever spelling.
    pub named: BTreeSet<&'static str>,
    /// Whether it computes a name, or gives a stub's path, which may be another program of that name.
    pub is_open_to_doubt: bool,
}

/// Writes one command. Every loop that it writes ends, and no `cd` leaves `project`.
pub struct Generator<'a> {
    rng: &'a mut Rng,
    project: &'a str,
    named: BTreeSet<&'static str>,
    is_open_to_doubt: bool,
    /// It keeps the names of functions and the ends of here-documents apart.
    serial: u32,
}

impl<'a> Generator<'a> {
    pub fn command(rng: &'a mut Rng, project: &'a str) -> Generated {
        let depth = rng.u8(1..4);
        let mut generator =
            Self { rng, project, named: BTreeSet::new(), is_open_to_doubt: false, serial: 0 };
        let text = generator.list(depth);
        Generated { text, named: generator.named, is_open_to_doubt: generator.is_open_to_doubt }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn unique(&mut self, prefix: &str) -> String {
        self.serial += 1;
        format!("{prefix}{}", self.serial)
    }

    fn stub(&mut self) -> &'static str {
        let stub = self.pick(&STUBS);
        self.named.insert(stub);
        stub
    }

    /// Statements, each with its terminator, so that a keyword or a bracket can follow.
    fn list(&mut self, depth: u8) -> String {
        let count = self.pick(&[1, 1, 1, 2, 2, 3]);
        (0..count).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u8) -> String {
        if self.rng.u8(..10) == 0 {
            return self.here_document(depth);
        }
        let mut text = self.part(depth);
        if self.rng.u8(..3) == 0 {
            text += self.pick(&[" && ", " || ", " | ", "&&", "|", " |& ", " &&\n", " \\\n| "]);
            text += &self.part(depth.saturating_sub(1));
        }
        text + self.pick(&["; ", "; ", ";", "\n", "\n", " & ", " # it's $(a comment\n"])
    }

    fn part(&mut self, depth: u8) -> String {
        match self.rng.u8(..12) {
            0 => self.change_of_directory(),
            1..4 if depth > 0 => {
                let compound = self.compound(depth - 1);
                if self.rng.u8(..4) == 0 { compound + " " + &self.redirection() } else { compound }
            }
            4 if depth > 0 => self.script(depth - 1),
            5 => self.wrapped(),
            6 if self.rng.u8(..4) == 0 => self.computed(),
            _ => self.simple(depth),
        }
    }

    fn change_of_directory(&mut self) -> String {
        let (project, below) = (self.project, format!("{}/sub", self.project));
        let place =
            self.pick(&["sub", "sub", "./sub/", "../sub", "sub/..", "missing", project, &below]);
        format!("cd {place}")
    }

    fn compound(&mut self, depth: u8) -> String {
        let body = self.list(depth);
        match self.rng.u8(..11) {
            0 => format!("( {body})"),
            1 => format!("{{ {body}}}"),
            2 => format!("if {}; then {body}fi", self.simple(0)),
            3 => format!("if ! {}; then :; elif false; then :; else {body}fi", self.simple(0)),
            4 => format!("for item in a {}; do {body}done", self.word(depth)),
            5 => format!("for ((n{depth} = 0; n{depth} < 2; n{depth}++)); do {body}done"),
            6 => format!(
                "{} {}; do {body}break; done",
                self.pick(&["while", "until"]),
                self.simple(0)
            ),
            7 => format!("case {} in b|c) ;; (*) {body};; esac", self.word(depth)),
            8 => format!("{{ [[ -n {} || a < b ]] && {{ {body}}}; }}", self.word(depth)),
            9 => format!("{{ {0}() {{ {body}}}; {1}; {0}; }}", self.unique("step"), self.part(0)),
            _ => format!("{{ function {0} {{ {body}}}; {0} a; }}", self.unique("step")),
        }
    }

    /// A list that another shell reads from a word.
    fn script(&mut self, depth: u8) -> String {
        let body = self.list(depth);
        let quoted = match self.rng.bool() {
            true => format!("'{}'", body.replace('\'', r"'\''")),
            false => format!("\"{}\"", escaped(&body, "\\\"$`")),
        };
        format!("{} {quoted}", self.pick(&["eval", "sh -c", "bash -c", "bash -ec", "env bash -c"]))
    }

    fn wrapped(&mut self) -> String {
        let (before, after) = self.pick(&[
            ("env", ""),
            ("env -u NAME A=1", "a"),
            ("timeout 60", ""),
            ("timeout -s TERM 60 nice -n 1", "a"),
            ("command", ""),
            ("( exec", ")"),
            ("( time", ")"),
            ("echo a b | xargs", ""),
            ("echo a | xargs -n 1 -I {}", "{}"),
            ("find . -maxdepth 0 -exec", r"{} \;"),
            ("find . -maxdepth 0 -exec true ';' -exec", "{} +"),
        ]);
        format!("{before} {} {after}", self.program())
    }

    fn computed(&mut self) -> String {
        self.is_open_to_doubt = true;
        let stub = self.stub();
        let (head, tail) = stub.split_at(2);
        match self.rng.u8(..9) {
            0 => format!("{{ tool={stub}; $tool a; }}"),
            1 => format!("{{ tool=true; true && tool={stub}; \"$tool\"; }}"),
            2 => format!("for tool in true {stub}; do $tool; done"),
            3 => format!("$(echo {stub})"),
            4 => format!("{head}${{unset}}{tail}"),
            5 => format!("{{{stub},a}}"),
            6 => format!("{}/../stubs/{head}*", self.project),
            7 => format!("echo {stub} | sh"),
            _ => {
                let output = self.pick(&OUTPUTS);
                self.named.insert(output);
                format!("{{ file={output}; {stub} > \"$file\"; }}")
            }
        }
    }

    fn simple(&mut self, depth: u8) -> String {
        let mut words = Vec::new();
        match self.rng.u8(..12) {
            0 => words.push(format!("name={}", self.word(depth))),
            1 => words.push(self.redirection()),
            2 if depth > 0 => return format!("name={}", self.substitution(depth - 1)),
            _ => {}
        }
        words.push(if self.rng.u8(..8) == 0 { "echo".to_owned() } else { self.program() });
        for _ in 0..self.rng.u8(..3) {
            words.push(self.word(depth));
        }
        if self.rng.u8(..4) == 0 {
            words.push(self.redirection());
        }
        words.join(self.pick(&[" ", " ", " ", "\t", " \\\n  "]))
    }

    fn program(&mut self) -> String {
        let stub = self.stub();
        match self.rng.u8(..20) {
            0 => {
                self.is_open_to_doubt = true;
                format!("{}/../stubs/{stub}", self.project)
            }
            _ => self.spelled(stub),
        }
    }

    fn spelled(&mut self, name: &str) -> String {
        let (head, tail) = name.split_at(self.rng.usize(1..name.len()));
        match self.rng.u8(..20) {
            0 => format!("'{name}'"),
            1 => format!("\"{head}\"{tail}"),
            2 => format!("{head}''{tail}"),
            3 => format!("{head}\\{tail}"),
            4 => format!("{head}\\\n{tail}"),
            5 => format!("$'\\x{:x}'{}", name.as_bytes()[0], &name[1..]),
            _ => name.to_owned(),
        }
    }

    fn word(&mut self, depth: u8) -> String {
        match self.rng.u8(..10) {
            0..3 if depth > 0 => self.substitution(depth - 1),
            // These look like substitutions, but bash runs nothing.
            3 if self.rng.bool() => format!("'$({})'", self.stub()),
            3 => format!("\"\\`{}\\`\"", self.stub()),
            _ => self
                .pick(&[
                    "a",
                    "-v",
                    "--depth=2",
                    "'b c'",
                    "\"it's\"",
                    "'\"'",
                    r"\;",
                    r"\'",
                    "a#b",
                    "\"a; b\"",
                    "')'",
                    "$name",
                    "\"${name:-b}\"",
                    "${#name}",
                    "$?",
                    "{a,b}",
                    "c{1..3}",
                    "*.md",
                    "$((1 << 2))",
                    r"$'a\'b'",
                    "done",
                    "\"}\"",
                ])
                .to_owned(),
        }
    }

    fn substitution(&mut self, depth: u8) -> String {
        if self.rng.u8(..10) == 0 {
            // Single quotes hide nothing inside double quotes.
            return format!("\"${{unset:-'$({})'}}\"", self.stub());
        }
        let body = self.list(depth);
        match self.rng.u8(..10) {
            0 => format!("$( {body})"),
            1 => format!("`{}`", escaped(&body, "\\`")),
            2 => format!("${{unset:-$( {body})}}"),
            3 => format!("\"${{unset:-$( {body})}}\""),
            4 => format!("$(( $( {{ {body}}} >/dev/null; echo 1) + 1 ))"),
            5 => format!("<( {body})"),
            6 => format!(">( {body})"),
            _ => format!("\"a $( {body}) b\""),
        }
    }

    fn redirection(&mut self) -> String {
        let (operator, file) = match self.rng.u8(..10) {
            0..3 => return self.pick(&["2>&1", ">/dev/null", ">&2", "<<< a", "3>&-"]).to_owned(),
            3..6 => (self.pick(&["<", "< ", "0< "]), INPUT),
            _ => (
                self.pick(&[">", "> ", ">> ", "2> ", "&> ", "&>>", ">| ", ">& ", "3<> "]),
                self.pick(&OUTPUTS),
            ),
        };
        self.named.insert(file);
        let whole = format!("{}/", self.project);
        let directory = self.pick(&["", "", "", "./", "sub/", "sub/../", &whole]);
        match self.rng.u8(..8) {
            0 if file == INPUT => format!("{operator}{directory}i?.t*"),
            _ => format!("{operator}{directory}{}", self.spelled(file)),
        }
    }

    fn here_document(&mut self, depth: u8) -> String {
        let end = self.unique("END");
        let (opening, indent) = match self.rng.u8(..7) {
            0 => (format!("<<'{end}'"), ""),
            1 => (format!("<< \"{end}\""), ""),
            2 => (format!("<<\\{end}"), ""),
            3 => (format!("<<-{end}"), "\t"),
            4 => (format!("<<-'{end}'"), "\t"),
            _ => (format!("<<{end}"), ""),
        };
        let (reader, stub) = (self.program(), self.stub());
        let line = match self.rng.u8(..7) {
            0 => format!("it's `{stub}`"),
            1 => format!("'$({stub})'"),
            2 => format!("\\$({stub}) \""),
            3 => format!("{end} \n{stub}"),
            4 => format!("# $({stub})"),
            5 if depth > 0 => format!("$({stub}; {})", self.wrapped()),
            _ => stub.to_owned(),
        };
        let document = format!("{indent}{line}\n{indent}{end}\n");
        match self.rng.u8(..8) {
            0 => format!("cat {opening} | {reader}\n{document}"),
            1 => format!("cat {opening} {} && {reader}\n{document}", self.redirection()),
            2 => format!("{reader} \"$(cat {opening}\n{document})\"\n"),
            3 => format!("{reader} <<FIRST {opening}\n$({})\nFIRST\n{document}", self.stub()),
            4 => format!("bash {opening}\n{indent}{reader}\n{indent}{end}\n"),
            _ => format!("{reader} {opening}\n{document}"),
        }
    }
}

fn escaped(text: &str, special: &str) -> String {
    text.chars()
        .flat_map(|it| special.contains(it).then_some('\\').into_iter().chain([it]))
        .collect()
}
