//! Finding what a program needs in order to run: its runtime and its own code.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::{env, fs};

use gatepost_proto::Secret;

use super::{layout::Layout, system};
use crate::platform::{files, process::Launch};

/// Programs that run the file that their first argument names.
const INTERPRETERS: &str = "bash bun deno java node nodejs perl php python ruby sh tsx";

/// A script's interpreter may be a script, but not without end.
const MAX_DEPTH: usize = 4;
const MAX_FIRST_LINE_BYTES: u64 = 4096;

/// Shows what a server needs.
pub fn show(layout: &mut Layout, launch: &Launch, variables: &BTreeMap<String, Secret>) {
    let directory = launch.directory();
    system::show(layout, |name| variables.get(name).map(Secret::expose));
    show_command(layout, launch);
    if let Some(script) = script_of(launch) {
        show_script(layout, &directory.join(script));
    }
    let values = launch.args.iter().chain(variables.values()).map(Secret::expose);
    let paths = values.map(|value| Path::new(value.rsplit_once('=').map_or(value, |it| it.1)));
    for path in
        paths.filter(|it| it.is_absolute()).chain([&*directory]).chain(env::home_dir().as_deref())
    {
        layout.show_way_to(path);
    }
}

/// Shows the program that a command starts.
pub fn show_command(layout: &mut Layout, launch: &Launch) {
    if let Ok(program) = launch.locate() {
        show_runnable(layout, launch, &launch.directory().join(&program));
        // `uvx` only starts the `uv` beside it.
        if program.ends_with("uvx") {
            layout.show_program(&program.with_file_name("uv"));
        }
    }
}

/// Shows a program, the runtime that it is a part of, and whatever interprets it.
pub fn show_runnable(layout: &mut Layout, launch: &Launch, program: &Path) {
    show_with_interpreters(layout, launch, program, MAX_DEPTH);
}

fn show_with_interpreters(layout: &mut Layout, launch: &Launch, program: &Path, depth: usize) {
    // A script's first line is not trusted, and must not show a file that is no program.
    if depth == 0 || which::which(program).is_err() {
        return;
    }
    let Some(real) = layout.show_program(program) else { return };
    // The Python of a virtual environment is a link, and both of its ends are runtimes.
    show_prefix(layout, program);
    show_prefix(layout, &real);
    show_modules(layout, &real);
    for interpreter in interpreters(&real) {
        if let Ok(found) = (Launch { command: interpreter, ..launch.clone() }).locate() {
            show_with_interpreters(layout, launch, &launch.directory().join(found), depth - 1);
        }
    }
}

/// Shows the code that lies beside a program's `bin`, as under nvm, uv or conda. The rest of such
/// a directory may hold the person's settings and tokens.
pub fn show_prefix(layout: &mut Layout, program: &Path) {
    let Some((programs, prefix)) = program.parent().and_then(|it| Some((it, it.parent()?))) else {
        return;
    };
    let has = |name: &str| prefix.join(name).exists();
    let parts = match programs.file_name().and_then(|name| name.to_str()) {
        _ if layout.holds_real_home(prefix) || layout.shows(prefix) && !has("pyvenv.cfg") => {
            return;
        }
        Some("shims") => "shims bin libexec plugins pyenv.d rbenv.d version versions installs",
        Some("bin" | "condabin") if has("conda-meta") => "bin include lib lib64 libexec share ssl",
        Some("bin") if prefix.ends_with(".local") => "lib",
        // Go, a JDK and Maven.
        Some("bin") if has("pkg/tool") => "VERSION api bin go.env lib misc pkg src",
        Some("bin") if has("lib/modules") || has("jre") => "bin conf include jmods jre lib release",
        Some("bin") if has("boot") && has("bin/m2.conf") => "bin boot conf/logging lib",
        // The `lib` of a project holds its sources.
        Some("bin") if has(".git") && !has("pyvenv.cfg") => return,
        Some("bin") if prefix.starts_with("/opt") => {
            "bin include lib lib64 libexec pyvenv.cfg share"
        }
        Some("bin") if has("lib") => "bin include lib lib64 libexec pyvenv.cfg",
        _ => return,
    };
    let Some(real) = layout.resolve(prefix).map(|it| it.real) else { return };
    for part in parts.split(' ').map(|it| prefix.join(it)) {
        // A sandbox that once could write here may have left a link to the person's files.
        let leads_to = layout.resolve(&part).map(|it| it.real);
        if leads_to.is_some_and(|it| it.starts_with(&real) || layout.shows(&it)) {
            layout.show_program(&part);
        }
    }
    let settings =
        layout.resolve(&prefix.join("pyvenv.cfg")).and_then(|it| files::read_text(&it.real).ok());
    let base =
        settings.iter().flat_map(|it| it.lines()).find_map(|line| line.strip_prefix("home = "));
    if let Some(python) =
        base.map(|it| Path::new(it).join("python3")).filter(|it| which::which(it).is_ok())
    {
        layout.show_program(&python);
        if let Some(prefix) = python.ancestors().nth(2).filter(|it| !layout.holds_real_home(it)) {
            layout.show_program(&prefix.join("lib"));
        }
    }
}

/// Shows a script, and the code of the package that it belongs to.
fn show_script(layout: &mut Layout, script: &Path) {
    let Some(real) = Some(script).filter(|it| it.is_file()).and_then(|it| layout.show_program(it))
    else {
        return;
    };
    show_modules(layout, &real);
    let above = Vec::from_iter(real.ancestors().take_while(|it| !layout.holds_real_home(it)));
    if let Some(at) = above.iter().position(|it| it.join("package.json").is_file()) {
        // The top of a project also holds such things as `.env`.
        for part in [
            above[at].join("package.json"),
            above[at].join("node_modules"),
            above[at - 1].to_owned(),
        ] {
            layout.show_program(&part);
        }
    }
}

fn show_modules(layout: &mut Layout, real: &Path) {
    if let Some(outermost) = real.ancestors().filter(|it| it.ends_with("node_modules")).last() {
        layout.show_program(outermost);
    }
}

fn script_of(launch: &Launch) -> Option<&str> {
    let name = Path::new(&launch.command).file_name()?.to_str()?;
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.split(' ').find(|known| *known == name)?;
    // What follows a module's name or a line of code is not a script.
    let is_inline = |word: &str| ["-m", "-c", "-e", "-p", "--eval", "--print"].contains(&word);
    let mut words = launch.args.iter().map(Secret::expose).take_while(|word| !is_inline(word));
    words.find(|word| !word.starts_with('-') && *word != "run")
}

/// What the system would run for a script: its interpreter, and the program that `env` is given.
fn interpreters(script: &Path) -> Vec<String> {
    let lines = fs::File::open(script)
        .into_iter()
        .flat_map(|file| BufReader::new(file.take(MAX_FIRST_LINE_BYTES)).lines());
    let lines = Vec::from_iter(lines.map_while(Result::ok).take(2));
    let Some(first) = lines.first().and_then(|line| line.strip_prefix("#!")) else {
        return Vec::new();
    };
    let mut words = first.split_whitespace().map(str::to_owned);
    let interpreter = words.next();
    let by_env = words.find(|word| !word.starts_with('-') && !word.contains('='));
    // pip and uv write this where the path of their Python is long or has a space.
    let by_shell = lines
        .get(1)
        .and_then(|line| shlex::split(line.strip_prefix("'''exec' ")?)?.into_iter().next());
    let by_env = by_env.filter(|_| interpreter.as_ref().is_some_and(|it| it.ends_with("/env")));
    interpreter.into_iter().chain(by_env).chain(by_shell).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;
    use crate::platform::sandbox::linux::layout::tests::Disk;

    /// The mounts for a command. `scripts` are executable files with their first lines.
    fn shown(files: &[&str], scripts: &[(&str, &str)], line: &str) -> Vec<String> {
        let disk = Disk::with(&[files, &Vec::from_iter(scripts.iter().map(|it| it.0))].concat());
        let whole = |text: &str| text.replace('@', &format!("{}/", disk.0.display()));
        for (script, first_line) in scripts {
            fs::write(disk.0.join(script), whole(first_line)).unwrap();
            fs::set_permissions(disk.0.join(script), fs::Permissions::from_mode(0o700)).unwrap();
        }
        let line = whole(line);
        let mut words = line.split(' ');
        let env = vec![("PATH".to_owned(), Secret::new(whole("@nvm/bin")))];
        let launch = Launch {
            command: words.next().unwrap().into(),
            args: words.map(Secret::new).collect(),
            env,
            cwd: None,
        };
        let mut layout = disk.layout(&[], &[]).unwrap();
        show(&mut layout, &launch, &BTreeMap::new());
        layout.finish(Path::new("/"));
        disk.listed(&layout).iter().map(|it| it.replace(" Program", "")).collect()
    }

    #[test]
    fn node_under_nvm_brings_its_code_and_a_project_brings_its_own_but_neither_its_settings() {
        let files = [
            "nvm/lib/a",
            "nvm/etc/npmrc",
            "kit/package.json",
            "kit/.env",
            "kit/dist/main.js",
            "kit/node_modules/a",
            "data",
        ];
        let expected = ["kit/dist", "kit/node_modules", "kit/package.json", "nvm/bin", "nvm/lib"];
        assert_eq!(
            shown(&files, &[("nvm/bin/node", "")], "node --no-warnings @kit/dist/main.js @data"),
            expected
        );
        assert_eq!(shown(&files, &[("nvm/bin/node", "")], "node -e code @data"), expected[3..]);
    }

    #[test]
    fn a_script_brings_its_environment_and_the_python_behind_that() {
        let files = [
            "venv/lib/a",
            "venv/bin/python -> ../../uv/3/bin/python",
            "uv/3 -> 3.1",
            "uv/3.1/lib/a",
            "uv/credentials",
        ];
        let scripts = [
            ("venv/bin/kit", "#!/bin/sh\n'''exec' '@venv/bin/python' \"$0\""),
            ("uv/3.1/bin/python", ""),
        ];
        assert_eq!(
            shown(&files, &scripts, "@venv/bin/kit"),
            [r#"uv/3 Link("3.1")"#, "uv/3.1/bin", "uv/3.1/lib", "venv/bin", "venv/lib"]
        );
    }

    #[test]
    fn a_first_line_shows_no_file_that_is_not_a_program() {
        assert_eq!(shown(&["secret"], &[("kit", "#!@secret")], "@kit"), ["kit"]);
    }
}
